"""A user's images or texts, with the reason why each unusable item is skipped."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["images", "texts"]

NO_LABEL = "it has no label"
NO_IMAGE = "the image file is not found"
_MAX_LISTED_PER_CAUSE = 5


@dataclass(frozen=True)
class Item:
    """One image or text."""

    name: str  # an image's path within its directory, its name in a table, or the text itself
    location: str  # the file, or the table and row, as messages name it
    label: str = ""
    path: Path | None = None  # of an image
    error: str = ""  # why the item is skipped; empty if it is usable
    row_number: int | None = None  # in the source table, as a spreadsheet numbers it
    other_cells: tuple[str, ...] = ()  # one for each of Collection.other_columns
    is_audit: bool = False  # drawn at random to measure accuracy, and never trained on
    label_order: int = 0  # when it was labelled, skipped or drawn for the audit; 0: at the start

    @property
    def is_example(self) -> bool:
        """Whether it has a label to train on."""
        return bool(self.label) and not self.is_audit

    @property
    def is_predicted(self) -> bool:
        """Whether its label is left to the classifier."""
        return not (self.label or self.is_audit)


@dataclass(frozen=True)
class Collection:
    """The items of one directory or table, including the unusable ones."""

    kind: Kind
    items: list[Item]
    ignored: list[tuple[str, str]] = field(default_factory=list)  # (path, reason) of non-items
    notes: list[str] = field(default_factory=list)  # assumptions that the user should check
    other_columns: tuple[str, ...] = ()  # the source table's columns, except the item's own
    predicted_classes: frozenset[str] = frozenset()  # of a table's uncorrected predictions

    @property
    def warnings(self) -> list[str]:
        """One message for each skipped item, or one for all that share a frequent cause."""
        skipped = self.ignored + [(item.location, item.error) for item in self.items if item.error]
        groups = defaultdict(list)
        for location, error in skipped:
            # The details in parentheses and the numbers vary between items with one cause.
            groups[re.sub(r" \(.*\)$|\d+", "", error, flags=re.DOTALL)].append((location, error))
        messages = []
        for group in groups.values():
            if len(group) <= _MAX_LISTED_PER_CAUSE:
                messages += [
                    f"{location}: {error}" if location else error for location, error in group
                ]
                continue
            locations, errors = zip(*group, strict=True)
            cause = errors[0] if len(set(errors)) == 1 else f"for example, {errors[0]}"
            examples = f"{'; '.join(locations[:3])}; and {len(group) - 3:,} more"
            messages.append(f"{len(group):,} items ({examples}): {cause}")
        return messages
