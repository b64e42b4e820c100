"""Embed a user's collection a chunk at a time, computing only the uncached embeddings.

Importing this module does not import torch, so that invalid input is rejected without that delay.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from PIL import Image
from tqdm import tqdm

from fsl_helpers.data.bank import Bank, attach_encoder, get_encoder_spec, save_bank
from fsl_helpers.data.catalogue import is_catalogued
from fsl_helpers.data.user.collection import check_classes, check_output
from fsl_helpers.data.user.image_decoding import get_orientation
from fsl_helpers.data.user.image_files import (
    check_file,
    measure_intensity_ranges,
    read_image,
    render_image,
)
from fsl_helpers.data.user.intensity import IntensityRange, IntensityRanges
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import read_examples_or_pile
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.encoders.cache import EmbeddingStore, open_store
from fsl_helpers.errors import UserError, format_list

if TYPE_CHECKING:
    from fsl_helpers.encoders.selection import Encoder

_CHUNK_SIZES = {"images": 32, "texts": 256}  # items between two commits to the cache
_MAX_DECODER_THREADS = 4  # Each may hold an image of the largest size allowed.


@dataclass(frozen=True)
class MemoryImage(Item):
    """An image that has no file."""

    image: Image.Image = field(kw_only=True, compare=False)


@dataclass(frozen=True, eq=False)
class EmbeddedCollection:
    """A collection, and the features of its usable items."""

    collection: Collection  # with the errors that occurred in reading
    features: np.ndarray  # (usable items, dim), with rows of norm 1 and the encoder's spec
    intensity_ranges: IntensityRanges = field(default_factory=dict)  # of high-depth images

    @property
    def usable_items(self) -> list[Item]:
        return [item for item in self.collection.items if not item.error]

    @property
    def labels(self) -> np.ndarray:
        return np.array([item.label for item in self.usable_items])

    @property
    def notes(self) -> list[str]:
        return self.collection.notes + [
            f"high-depth {sample_type} images are scaled from the range {low:g} to {high:g}"
            for sample_type, (low, high) in self.intensity_ranges.items()
        ]


def embed_collection(
    collection: Collection, encoder: Encoder, intensity_ranges: IntensityRanges | None = None
) -> EmbeddedCollection:
    """Embed `collection` with `encoder`. An unreadable item gets an error, and no row of features.

    High-depth images are scaled to `intensity_ranges`, which default to those of `collection`.
    For queries, pass the support's. An encoder from `load_encoder` has its own.
    """
    if intensity_ranges is None:
        intensity_ranges = _get_intensity_ranges(collection, encoder)
    items, digests = _compute_digests(collection.items)
    return _embed_items(replace(collection, items=items), digests, encoder, intensity_ranges)


def embed_labelled(support: Collection, encoder: Encoder) -> EmbeddedCollection:
    """Embed `support`, skipping every image that has two labels, and check its classes."""
    items, digests = _compute_digests(support.items)
    if support.kind == "images":
        items = _mark_label_conflicts(items, digests)
    support = replace(support, items=items)
    check_classes(support)
    embedded = _embed_items(support, digests, encoder, _get_intensity_ranges(support, encoder))
    check_classes(embedded.collection)
    return embedded


def build_bank(examples: EmbeddedCollection, encoder: Encoder) -> Bank:
    """Make a feature bank of the usable `examples`, marked with the name of `encoder`."""
    ids = np.array([item.name if item.path else item.location for item in examples.usable_items])
    return Bank(
        examples.features,
        examples.labels,
        ids=ids,
        outside_data=encoder.outside_data,
        backbone=str(encoder),
        encoder=get_encoder_spec(examples.features),
    )


def embed_source(
    source: Path,
    output_path: Path,
    columns: Columns,
    *,
    encoder_name: str | None = None,
    backbone: str | None = None,
    epochs: int | None = None,
    unlabelled: bool = False,
    image_size: int | None = None,
    device: str = "auto",
) -> tuple[Bank, EmbeddedCollection | None]:
    """Write the feature bank of `source`. This is `fewshot embed`.

    Args:
        source: A directory of class directories, a table, or the name of a catalogued data set.
        output_path: The .npz file to write.
        columns: How to read a table.
        encoder_name: As for `choose_encoder`.
        backbone: For a data set, instead of `encoder_name`: a network to train, or an encoder.
        epochs: For a backbone that is trained.
        unlabelled: Whether to embed every item without its label, as for a source that has none.
        image_size: In pixels, for a timm model.
        device: "auto", or a torch device.

    Returns:
        The bank, and the embedded collection with its warnings (None for a data set).
    """
    if backbone and encoder_name:
        raise UserError("Give --backbone or --encoder, not both.")
    # A local path takes precedence over a data set of the same name, unless `backbone` is set.
    is_dataset_name = len(source.parts) == 1 and is_catalogued(source.name)
    output_path = check_output(output_path, ".npz", source)
    if is_dataset_name and (backbone or not source.exists()):
        from fsl_helpers.data.store import load_dataset
        from fsl_helpers.encoders.dataset_banks import embed_dataset

        name, embedded = backbone or encoder_name or "compact", None
        bank = embed_dataset(
            load_dataset(str(source)), name, epochs=epochs, image_size=image_size, device=device
        )
    elif backbone or epochs:
        raise UserError("--backbone and --epochs need a data set's name. See: fewshot data list")
    else:
        examples = read_examples_or_pile(source, columns, use_labels=not unlabelled)
        if has_labels := any(item.label for item in examples.items):
            check_classes(examples)

        from fsl_helpers.encoders.selection import choose_encoder

        encoder = choose_encoder(encoder_name, examples, image_size, device)
        embedded = (embed_labelled if has_labels else embed_collection)(examples, encoder)
        if not embedded.usable_items:
            raise UserError(f"No item can be used. {format_list(embedded.collection.warnings, 3)}.")
        bank = build_bank(embedded, encoder)
    save_bank(bank, output_path)
    return bank, embedded


def _get_intensity_ranges(collection: Collection, encoder: Encoder) -> IntensityRanges:
    if not (encoder.spec and encoder.is_restored):
        return measure_intensity_ranges(collection)
    ranges = encoder.spec.intensity_ranges.items()
    return cast(IntensityRanges, {key: IntensityRange(*bounds) for key, bounds in ranges})


def _call_or_get_error[T](function: Callable[[Item], T], item: Item) -> T | str:
    try:
        return item.error or function(item)
    except UserError as error:
        return str(error)
    except OSError as error:
        return f"cannot be read ({error.strerror})"


def _compute_digest(item: Item) -> bytes:
    if isinstance(item, MemoryImage):
        image = item.image
        header = [image.mode, image.size, image.getpalette(None), get_orientation(image)]
        header += [image.info.get(key) for key in ("icc_profile", "transparency")]
        return hashlib.sha256(image.tobytes() + repr(header).encode()).digest()
    if item.path is None:
        return hashlib.sha256(item.name.encode(errors="surrogatepass")).digest()
    check_file(item.path)
    return hashlib.sha256(item.path.read_bytes()).digest()


def _compute_digests(items: list[Item]) -> tuple[list[Item], list[bytes]]:
    """The items with any new error, and each one's content digest (empty if it has an error)."""
    updated_items, digests = [], []
    for item in tqdm(items, desc="Hashing", leave=False, delay=3):
        result = _call_or_get_error(_compute_digest, item)
        updated_items.append(replace(item, error=result) if isinstance(result, str) else item)
        digests.append(b"" if isinstance(result, str) else result)
    return updated_items, digests


def _mark_label_conflicts(items: list[Item], digests: list[bytes]) -> list[Item]:
    labels = defaultdict(set)
    for item, digest in zip(items, digests, strict=True):
        labels[digest].add(item.label)
    error = "the same image has several labels ({})"
    return [
        replace(item, error=error.format(format_list(map(repr, sorted(labels[digest])))))
        if digest and len(labels[digest]) > 1
        else item
        for item, digest in zip(items, digests, strict=True)
    ]


def _embed_items(
    collection: Collection, digests: list[bytes], encoder: Encoder, ranges: IntensityRanges
) -> EmbeddedCollection:
    from torch import get_num_threads

    spec = encoder.spec
    if spec and spec.kind != collection.kind:
        raise UserError(f"The encoder {spec.name} takes {spec.kind}, not {collection.kind}.")
    items = list(collection.items)
    key_suffix = repr(sorted(ranges.items())).encode() if ranges else b""
    indices: dict[bytes, list[int]] = defaultdict(list)
    for index, (item, digest) in enumerate(zip(items, digests, strict=True)):
        if not item.error:
            indices[digest + key_suffix].append(index)
    # Rounding depends on the batch, so batches are formed by content and not by input order.
    # Texts of similar length also need less padding.
    is_text = collection.kind == "texts"
    keys = sorted(
        indices, key=lambda key: (len(items[indices[key][0]].name) if is_text else 0, key)
    )
    features = np.empty((len(items), 0), np.float32)
    with (
        open_store(encoder.key) as store,
        ThreadPoolExecutor(min(get_num_threads(), _MAX_DECODER_THREADS)) as pool,
        tqdm(desc="Embedding", total=len(keys), leave=False, delay=3) as progress,
    ):
        for chunk_keys in batched(keys, _CHUNK_SIZES[collection.kind], strict=False):
            chunk = {key: items[indices[key][0]] for key in chunk_keys}
            for key, result in _embed_chunk(chunk, encoder, ranges, store, pool).items():
                if isinstance(result, str):
                    for index in indices[key]:
                        items[index] = replace(items[index], error=result)
                    continue
                if not features.size:
                    features = np.empty((len(items), len(result)), np.float32)
                features[indices[key]] = result
            progress.update(len(chunk))
    if any(item.error for item in items):  # Indexing copies the array.
        features = features[[not item.error for item in items]]
    if spec:
        bounds = {str(key): (low, high) for key, (low, high) in ranges.items()}
        features = attach_encoder(features, replace(spec, intensity_ranges=bounds))
    return EmbeddedCollection(replace(collection, items=items), features, ranges)


def _read_pixels(item: Item, image_size: int, ranges: IntensityRanges) -> np.ndarray:
    if isinstance(item, MemoryImage):
        return render_image(item.image, image_size, ranges)
    assert item.path
    return read_image(item.path, image_size, ranges)


def _embed_chunk(
    items: Mapping[bytes, Item],
    encoder: Encoder,
    ranges: IntensityRanges,
    store: EmbeddingStore,
    pool: ThreadPoolExecutor,
) -> dict[bytes, np.ndarray | str]:
    """The vector or the error of each item, by its cache key."""
    results: dict[bytes, np.ndarray | str] = dict(store.get(list(items)))
    uncached = {key: item for key, item in items.items() if key not in results}
    inputs: dict[bytes, np.ndarray | str] = {key: item.name for key, item in uncached.items()}
    if encoder.image_size:
        read = partial(
            _call_or_get_error, partial(_read_pixels, image_size=encoder.image_size, ranges=ranges)
        )
        images = dict(zip(uncached, pool.map(read, uncached.values()), strict=True))
        results |= {key: error for key, error in images.items() if isinstance(error, str)}
        inputs = {key: image for key, image in images.items() if key not in results}
    if inputs:
        vectors = encoder.embed(
            np.stack(list(inputs.values())) if encoder.image_size else list(inputs.values())
        )
        norms = np.linalg.norm(vectors, axis=1)
        computed = {
            key: vector / norm
            for key, vector, norm in zip(inputs, vectors, norms, strict=True)
            if norm > 0
        }
        store.put(computed)
        results |= dict.fromkeys(inputs, f"{encoder.name} recognises nothing in it") | computed
    return results
