"""Choose the encoder for a user's images or texts. Its network loads only when it is needed."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsl_helpers.data.encoder_spec import EncoderSpec
from fsl_helpers.data.user.image_files import read_image
from fsl_helpers.data.user.items import Collection, Kind
from fsl_helpers.data.user.language import is_english, is_non_latin
from fsl_helpers.encoders.hub import (
    ENGLISH_MODEL,
    IMAGE_MODEL,
    MULTILINGUAL_MODEL,
    VISION_LANGUAGE_MODEL,
    ModelUnavailableError,
    compute_model_digest,
    get_model_directory,
)
from fsl_helpers.encoders.sentences import SentenceEncoder
from fsl_helpers.encoders.vision import TimmEncoder
from fsl_helpers.encoders.vision_language import SiglipEncoder, read_siglip_image_size
from fsl_helpers.errors import UserError
from fsl_helpers.nets import backbone
from fsl_helpers.nets.cache_key import compute_cache_key
from fsl_helpers.utils.devices import select_device, use_full_float32, uses_bfloat16

DEFAULT_MODELS = {"images": IMAGE_MODEL, "texts": ENGLISH_MODEL}
DEFAULT_IMAGE_SIZE = 224


@dataclass(frozen=True)
class Encoder:
    """An embedding function, with its cache key and its description."""

    name: str
    embed: Callable[[Any], np.ndarray]  # uint8 (n, image_size, image_size, 3), or texts -> (n, dim)
    key: str | None  # covers all that the embeddings depend on; None if they are not cached
    image_size: int = 0  # the height and width of its input in pixels; 0 for texts
    outside_data: bool = False  # whether it was pretrained on data outside the benchmarks
    spec: EncoderSpec | None = None  # what its features, and a saved model, record of it
    embed_names: Callable[[Sequence[str]], np.ndarray] | None = None  # class names -> (n, dim)
    is_restored: bool = False  # whether `spec` fixes the intensity ranges

    def __str__(self) -> str:
        size = f" at {self.image_size} pixels" if self.image_size else ""
        origin = ", pretrained on outside data" if self.outside_data else ""
        return f"{self.name}{size}{origin}"


def choose_encoder(
    name: str | None,
    support: Collection,
    image_size: int | None = None,
    device: str = "auto",
    *,
    queries: Collection | None = None,
    needs_names: bool = False,
) -> Encoder:
    """Return the encoder for `support` and its queries.

    Args:
        name: "bundled", "tfidf", a model on the hub, a directory, or "default" (as is None).
        support: The labelled images or texts.
        image_size: The image size in pixels, for a timm model.
        device: "auto", or a torch device.
        queries: The default for texts is multilingual unless these and `support` are English.
        needs_names: Whether class names will be embedded. The default for images is then SigLIP 2.
    """
    name = name if name and name.lower() != "default" else None
    if support.kind == "images":
        default_name = VISION_LANGUAGE_MODEL if needs_names else IMAGE_MODEL
        encoder = choose_image_encoder(name or default_name, image_size, device)
        if needs_names:
            check_embeds_names(encoder)
        return encoder
    torch_device = select_device(device)
    _reject_image_size(image_size)
    if name and name.lower() in ("bundled", "tfidf"):
        # scikit-learn is slow to import.
        from fsl_helpers.encoders.tfidf import count_document_frequencies

        return _build_tfidf_encoder(count_document_frequencies(_get_texts(support)))
    if not name and is_english(_get_texts(support)) and is_english(_get_texts(queries)):
        return _exclude_non_latin(_build_sentence_encoder(ENGLISH_MODEL, torch_device))
    return _build_sentence_encoder(name or MULTILINGUAL_MODEL, torch_device)


def choose_image_encoder(
    name: str, image_size: int | None = None, device: str = "auto", revision: str = ""
) -> Encoder:
    """Return an encoder for images.

    Args:
        name: "bundled", or a timm or SigLIP model on the hub or in a directory.
        image_size: The image size in pixels, for a timm model.
        device: "auto", or a torch device.
        revision: The commit of a model on the hub.
    """
    torch_device = select_device(device)
    if name.lower() == "tfidf":
        raise UserError("tfidf encodes texts. For images with no download, use: --encoder bundled")
    if name.lower() != "bundled":
        return _build_vision_encoder(name, image_size, torch_device, revision)
    _reject_image_size(image_size)
    return _build_bundled_encoder(torch_device)


def load_encoder(spec: EncoderSpec, device: str = "auto") -> Encoder:
    """Rebuild the encoder of `spec`, with its preprocessing. Raise UserError if it has changed."""
    if spec.is_module:
        raise UserError(
            f"The encoder {spec} is an nn.Module, whose weights are not stored. Pass that module "
            "to embed_items as encoder."
        )
    if spec.document_frequencies:
        encoder = _build_tfidf_encoder(spec.document_frequencies)
    elif spec.kind == "texts":
        encoder = _build_sentence_encoder(spec.name, select_device(device), spec.revision)
        encoder = _exclude_non_latin(encoder) if spec.excludes_non_latin else encoder
    else:
        image_size = None if spec.name == "bundled" else spec.image_size
        encoder = choose_image_encoder(spec.name, image_size, device, spec.revision)
    if encoder.spec != replace(spec, intensity_ranges={}):
        raise UserError(
            f"The encoder has changed: the features came from {spec}, and this is {encoder.spec}. "
            "Restore its files, or embed the examples and fit again."
        )
    return replace(encoder, spec=spec, is_restored=True)


def check_embeds_names(encoder: Encoder) -> None:
    """Raise UserError unless `encoder` can embed class names."""
    if encoder.embed_names is None:
        raise UserError(
            f"{encoder.name} cannot embed class names. For images, use the encoder "
            f"{VISION_LANGUAGE_MODEL}."
        )


def _reject_image_size(image_size: int | None) -> None:
    if image_size is not None:
        raise UserError(f"The image size applies only to a timm model; got {image_size=}.")


def _get_texts(collection: Collection | None) -> list[str]:
    return [item.name for item in collection.items if not item.error] if collection else []


def _exclude_non_latin(encoder: Encoder) -> Encoder:
    """Embed non-Latin texts, which the English model cannot read, as zeros. They get skipped."""

    def embed(texts: Sequence[str]) -> np.ndarray:
        return encoder.embed(texts) * np.array([[not is_non_latin(text)] for text in texts])

    return replace(
        encoder,
        embed=embed,
        embed_names=embed,
        key=compute_cache_key(encoder.key, is_non_latin),
        spec=encoder.spec and replace(encoder.spec, excludes_non_latin=True),
    )


def _hash_image_decoder() -> str:
    """The whole module counts, since methods of `read_image`'s arguments may do some decoding."""
    return compute_cache_key(read_image, inspect.getmodule(read_image))


def _build_tfidf_encoder(document_frequencies: str) -> Encoder:
    from fsl_helpers.encoders.tfidf import TfidfEncoder

    embed = TfidfEncoder(document_frequencies).embed
    digest = hashlib.sha256(document_frequencies.encode()).hexdigest()
    spec = EncoderSpec("tfidf", "texts", digest, document_frequencies=document_frequencies)
    return Encoder("tfidf", embed, None, spec=spec, embed_names=embed)


def _build_bundled_encoder(device: torch.device) -> Encoder:
    model = backbone.load_backbone()

    def embed(images: np.ndarray) -> np.ndarray:
        with use_full_float32():
            return backbone.extract_features(model, images, np.arange(len(images)), str(device))

    key = compute_cache_key(model, backbone.extract_features, _hash_image_decoder())
    image_size = model.recipe.eval_image_size
    digest = hashlib.sha256(backbone.BUNDLED_BACKBONE.read_bytes()).hexdigest()
    spec = EncoderSpec("bundled", "images", digest, image_size=image_size)
    return Encoder("bundled", embed, key, image_size, spec=spec)


def _build_vision_encoder(
    name: str, image_size: int | None, device: torch.device, revision: str
) -> Encoder:
    directory, spec = _find_model(name, "images", revision)
    siglip_size = read_siglip_image_size(directory)
    if siglip_size and image_size != siglip_size:
        _reject_image_size(image_size)
    image_size = siglip_size or image_size or DEFAULT_IMAGE_SIZE
    build = SiglipEncoder if siglip_size else partial(TimmEncoder, image_size=image_size)
    load_model: Callable[[], Any] = cache(partial(build, directory, device=device))
    return Encoder(
        name,
        lambda images: load_model().embed(images),
        compute_cache_key(_hash_model(spec, build, device), _hash_image_decoder()),
        image_size,
        outside_data=True,
        spec=replace(spec, image_size=image_size),
        embed_names=load_model().embed_names if siglip_size else None,
    )


def _build_sentence_encoder(name: str, device: torch.device, revision: str = "") -> Encoder:
    directory, spec = _find_model(name, "texts", revision)
    load_model = cache(partial(SentenceEncoder, directory, device=device))

    def embed(texts: Sequence[str]) -> np.ndarray:
        return load_model().embed(texts)

    key = _hash_model(spec, SentenceEncoder, device)
    return Encoder(name, embed, key, outside_data=True, spec=spec, embed_names=embed)


def _hash_model(spec: EncoderSpec, build: object, device: torch.device) -> str:
    return compute_cache_key(spec.digest, build, device.type, uses_bfloat16(device))


def _find_model(name: str, kind: Kind, revision: str) -> tuple[Path, EncoderSpec]:
    try:
        directory = get_model_directory(name, revision)
    except ModelUnavailableError as error:
        raise UserError(
            f"{error} These encoders need no download: "
            "--encoder bundled for images, --encoder tfidf for texts."
        ) from error
    digest = compute_model_digest(directory)
    if Path(name).expanduser().is_dir():
        return directory, EncoderSpec(str(directory.resolve()), kind, digest)
    # The hub's client names a snapshot's directory after its commit.
    return directory, EncoderSpec(name, kind, digest, revision=directory.name)
