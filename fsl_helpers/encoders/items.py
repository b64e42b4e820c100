"""Embed a user's images, texts or class names from Python."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from fsl_helpers.data.bank import Bank
from fsl_helpers.data.encoder_spec import EncoderSpec
from fsl_helpers.data.user.image_files import is_image
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import read_pile
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.encoders.embedding import MemoryImage, build_bank, embed_collection
from fsl_helpers.encoders.modules import build_module_encoder
from fsl_helpers.encoders.selection import (
    DEFAULT_IMAGE_SIZE,
    Encoder,
    check_embeds_names,
    choose_encoder,
    load_encoder,
)
from fsl_helpers.encoders.sources import convert_to_item, iterate_examples
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.validation import check_integer, find_missing_labels

type EncoderSource = str | PathLike[str] | nn.Module | EncoderSpec | Encoder

_CHUNK_SIZE = 32  # images of a Dataset that are in memory at once


def embed_items(
    source: Any,
    encoder: EncoderSource = "default",
    *,
    labels: Iterable[Any] | Literal[False] | None = None,
    image_size: int | None = None,
    text_column: str = "text",
    label_column: str = "label",
    sheet: str | None = None,
    encoding: str | None = None,
    skip_unusable: bool = False,
    device: str = "auto",
) -> Bank:
    """Embed images or texts, with or without labels, as `fewshot classify` does.

    Args:
        source: A directory; the path of a table; or a sequence or torch Dataset of paths, PIL
            images, image tensors or texts, or of (item, label) pairs.
        encoder: "default", "bundled", "tfidf", a model on the hub, a directory, an nn.Module, or
            the `encoder` of a bank or `encoder_` of a classifier, which fixes the preprocessing.
        labels: One for each item, in place of those in `source`. False ignores those.
        image_size: In pixels, for a timm model or an nn.Module. The default is 224.
        text_column: Of a table: the name, or position from 1, of its texts or image names.
        label_column: Likewise, of its labels.
        sheet: Of an xlsx workbook.
        encoding: Of a table in a text file. By default, it is detected.
        skip_unusable: Whether an item that cannot be read is a warning and not an error.
        device: "auto", or a torch device. An nn.Module runs where its parameters are.

    Returns:
        One row of norm 1 for each item, in order. An unlabelled row has the label "".
    """
    if image_size is not None:
        check_integer("image_size", image_size, 1)
    resolve_encoder = partial(_resolve_encoder, encoder, image_size=image_size, device=device)
    source_labels: list[Any] = []
    if isinstance(source, str | PathLike):
        columns = Columns(text_column, label_column, sheet, encoding)
        collection = read_pile(Path(source), columns, use_labels=labels is None)
        source_labels = [item.label for item in collection.items]
        bank, is_usable = _embed_collections([collection], resolve_encoder, skip_unusable)
    else:
        values = _separate_labels(iterate_examples(source), source_labels)
        if (first := next(values, None)) is None:
            raise UserError("source is empty, or starts with None.")
        values = chain([first], values)
        if isinstance(encoder, nn.Module) and isinstance(first, Tensor):
            if image_size is not None:
                raise UserError(f"An nn.Module gets tensors as they are; got {image_size=}.")
            bank = _embed_tensors(values, encoder)
            is_usable = np.ones(len(bank.labels), bool)
        else:
            bank, is_usable = _embed_collections(_collect(values), resolve_encoder, skip_unusable)
    if labels is not None:
        source_labels = [""] * len(is_usable) if labels is False else list(labels)
    return replace(bank, labels=_convert_labels(source_labels, len(is_usable))[is_usable])


def embed_names(
    names: Iterable[Any] | Mapping[Any, str], encoder: EncoderSpec | Encoder, device: str = "auto"
) -> Bank:
    """Embed class names, for the `names` of `FewShotClassifier.fit`.

    Args:
        names: The classes' labels, or a mapping from each label to a description.
        encoder: The `encoder` of the items' bank: any for texts, and a SigLIP model for images.
        device: "auto", or a torch device.
    """
    if not isinstance(encoder, EncoderSpec | Encoder):
        raise UserError(f"encoder must be the `encoder` of a bank, not {encoder!r:.60}.")
    if isinstance(names, str):
        raise UserError(f"names must be a list or a mapping, not the text {names!r}.")
    if not isinstance(names, Mapping):
        names = {name: str(name).replace("_", " ") for name in names}
    if not names or not all(isinstance(text, str) and text.strip() for text in names.values()):
        raise UserError("names must have at least one class, and a non-empty text for each.")
    encoder = load_encoder(encoder, device) if isinstance(encoder, EncoderSpec) else encoder
    check_embeds_names(encoder)
    assert encoder.embed_names
    features, labels = encoder.embed_names(list(names.values())), np.array(list(names))
    if len(unknown := labels[~features.any(axis=1)].tolist()):
        raise UserError(
            f"{encoder.name} recognises nothing in the names {format_list(map(repr, unknown))}."
        )
    return Bank(normalize(features), labels, backbone=str(encoder), encoder=encoder.spec)


def _resolve_encoder(
    encoder: EncoderSource, collection: Collection, image_size: int | None, device: str
) -> Encoder:
    if isinstance(encoder, str | PathLike):
        return choose_encoder(str(encoder), collection, image_size, device)
    if isinstance(encoder, nn.Module) and collection.kind == "images":
        return build_module_encoder(encoder, "images", image_size or DEFAULT_IMAGE_SIZE)
    if not isinstance(encoder, nn.Module | EncoderSpec | Encoder):
        raise UserError(f"encoder must be a name, a directory or an nn.Module, not {encoder!r}.")
    if image_size is not None:
        raise UserError(f"The image size of this encoder cannot be set; got {image_size=}.")
    if isinstance(encoder, nn.Module):
        return build_module_encoder(encoder, "texts", 0)
    return load_encoder(encoder, device) if isinstance(encoder, EncoderSpec) else encoder


def _separate_labels(examples: Iterable[tuple[Any, Any]], labels: list[Any]) -> Iterator[Any]:
    """Yield each value and append its label to `labels`, so that a Dataset is read only once."""
    for value, label in examples:
        labels.append(label)
        yield value


def _convert_labels(labels: list[Any], item_count: int) -> np.ndarray:
    """None and NaN become "", and the other labels then become text."""
    if len(labels) != item_count:
        raise UserError(f"labels has {len(labels):,} entries, and source {item_count:,} items.")
    labels = [label.item() if isinstance(label, Tensor) else label for label in labels]
    missing = set(find_missing_labels(labels).tolist())
    return np.array(["" if index in missing else label for index, label in enumerate(labels)])


def _collect(values: Iterator[Any]) -> Iterator[Collection]:
    """Yield texts or paths as one collection, and images in memory a chunk at a time."""
    first = next(values)
    values, is_path = chain([first], values), isinstance(first, Path)
    if not isinstance(first, str | Path):
        items = (
            convert_to_item(value, index, strings_are_paths=True)
            for index, value in enumerate(values)
        )
        for chunk in batched(items, _CHUNK_SIZE, strict=False):
            yield Collection("images", list(chunk))
        return
    entries = list(values)
    # A text may end in ".png", and a list of paths may have a stray file.
    image_name_count = sum(isinstance(entry, str) and is_image(Path(entry)) for entry in entries)
    is_path = is_path or 2 * image_name_count > len(entries)
    all_items = [
        convert_to_item(entry, index, strings_are_paths=is_path)
        for index, entry in enumerate(entries)
    ]
    if not is_path and any(map(_is_image_item, all_items)):
        raise UserError("source has both texts and images. Embed each kind separately.")
    yield Collection("images" if is_path else "texts", all_items)


def _is_image_item(item: Item) -> bool:
    return item.path is not None or isinstance(item, MemoryImage)


def _embed_collections(
    collections: Iterable[Collection],
    resolve_encoder: Callable[[Collection], Encoder],
    skip_unusable: bool,
) -> tuple[Bank, np.ndarray]:
    """Return the bank of the usable items, and their mask (items,)."""
    encoder, ranges, banks, is_usable, messages = None, None, [], [], []
    for collection in collections:
        encoder = encoder or resolve_encoder(collection)
        embedded = embed_collection(collection, encoder, ranges)
        items, ranges = embedded.collection.items, embedded.intensity_ranges
        if not skip_unusable and (errors := Collection(collection.kind, items).warnings):
            raise UserError(
                f"Cannot embed {format_list(errors, 3)}. Pass skip_unusable=True to omit those."
            )
        is_usable += [not item.error for item in items]
        messages += embedded.collection.warnings + embedded.notes
        banks += [build_bank(embedded, encoder)] if embedded.usable_items else []
    if not banks:
        raise UserError(f"No item could be embedded. {format_list(messages, 3)}.")
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=3)
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(bank, name) for bank in banks])
        for name in ("features", "labels", "ids")
    }
    return replace(banks[0], **columns), np.array(is_usable)


def _embed_tensors(tensors: Iterator[Any], module: nn.Module) -> Bank:
    encoder, batches = build_module_encoder(module, "images", 0), []
    for chunk in batched(tensors, _CHUNK_SIZE, strict=False):
        if not all(isinstance(x, Tensor) and x.shape == chunk[0].shape for x in chunk):
            raise UserError(f"Every item must be a tensor of shape {tuple(chunk[0].shape)}.")
        batches.append(encoder.embed(torch.stack(chunk)))
    features = np.concatenate(batches)
    if len(invalid_rows := np.flatnonzero(~np.isfinite(features).all(axis=1))):
        raise UserError(f"The encoder returned NaN or infinity for source[{invalid_rows[0]}].")
    ids = np.array([f"source[{index}]" for index in range(len(features))])
    return Bank(
        normalize(features),
        np.full(len(features), ""),
        ids=ids,
        outside_data=encoder.outside_data,
        backbone=str(encoder),
        encoder=encoder.spec,
    )
