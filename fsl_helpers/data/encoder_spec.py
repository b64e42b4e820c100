"""The record of which encoder and preprocessing produced a set of features."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from fsl_helpers.errors import UserError


@dataclass(frozen=True, repr=False)
class EncoderSpec:
    """What is needed to rebuild an encoder. Two are equal if their features are interchangeable.

    Attributes:
        name: A repository on the hub, a directory, "bundled", "tfidf", or a module's class.
        kind: What it embeds.
        digest: Of its weights, configuration and tokenizer.
        revision: The commit of a repository on the hub.
        image_size: The height and width of its input, in pixels. 0 if it resizes nothing.
        intensity_ranges: (low, high) of high-depth images, by sample type.
        is_module: Whether it is the user's `nn.Module`, which cannot be rebuilt.
        excludes_non_latin: Whether it skips texts in other scripts, as the English default does.
        document_frequencies: The state of "tfidf", as text.
    """

    name: str = field(compare=False)
    kind: Literal["images", "texts"]
    digest: str
    revision: str = field(default="", compare=False)
    image_size: int = 0
    intensity_ranges: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    is_module: bool = False
    excludes_non_latin: bool = field(default=False, compare=False)
    document_frequencies: str = field(default="", compare=False)  # `digest` covers it.

    def __str__(self) -> str:
        details = [self.kind, f"digest {self.digest[:8]}"]
        details += [f"{self.image_size} pixels"] if self.image_size else []
        details += [
            f"{sample_type} intensities {low:g} to {high:g}"
            for sample_type, (low, high) in self.intensity_ranges.items()
        ]
        return f"{self.name} ({', '.join(details)})"

    def __repr__(self) -> str:
        return f"<EncoderSpec: {self}>"

    def to_json(self) -> str:
        """Return the text that `from_json` parses."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse the `text` that `to_json` returned."""
        try:
            values = json.loads(text)
            ranges = {key: (low, high) for key, (low, high) in values["intensity_ranges"].items()}
            return cls(**values | {"intensity_ranges": ranges})
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"The record of the encoder is damaged ({error!r}).") from error
