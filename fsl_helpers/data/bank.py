"""Feature banks: an `.npz` with `features`, `labels` and optional metadata."""

import hashlib
import logging
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fsl_helpers.data.archives import ARCHIVE_ERRORS
from fsl_helpers.data.encoder_spec import EncoderSpec
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.files import write_atomically
from fsl_helpers.utils.paths import BUNDLED_DATA_DIRECTORY, get_checkpoint_path
from fsl_helpers.utils.validation import check_integer, check_no_missing_labels

FORMAT_VERSION = 1
MAX_BYTES = 8 << 30
BUNDLED_BANK = BUNDLED_DATA_DIRECTORY / "mini-imagenet-bank.npz"
BUNDLED_BANKS = {
    "mini-imagenet": BUNDLED_BANK,
    "fashion-mnist-dinov2": BUNDLED_DATA_DIRECTORY / "fashion-mnist-dinov2.npz",
    "reuters-minilm": BUNDLED_DATA_DIRECTORY / "reuters-minilm.npz",
}

# The few-shot literature has two names for each split.
_SPLIT_SYNONYMS = {"base": "train", "valid": "val", "validation": "val", "novel": "test"}


class BankFeatures(np.ndarray):
    """The (rows, dim) features of a bank, with the bank's `base_mean` (dim,) and `encoder`.

    Row selection, `copy` and `astype` to a float type keep both. Every other operation discards
    them, since they do not describe the transformed features.
    """

    base_mean: np.ndarray | None = None
    encoder: EncoderSpec | None = None

    def __getitem__(self, index: Any) -> Any:
        selected = np.asarray(self)[index]
        column_index = index[1:] if isinstance(index, tuple) else ()
        keeps_columns = all(
            i is ... or (isinstance(i, slice) and i == slice(None)) for i in column_index
        )
        if keeps_columns and self.ndim == np.ndim(selected) == 2:
            return _attach_metadata(selected, vars(self))
        return selected

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        vars(self).clear()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # an in-place operation
            vars(self).clear()
        return array[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _attach_metadata, (np.asarray(self), vars(self))

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def copy(self, order: Any = "C") -> Any:
        return _attach_metadata(np.asarray(self).copy(order), vars(self))

    __copy__ = copy

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        converted = np.asarray(self).astype(*args, **kwargs)
        return _attach_metadata(converted, vars(self) if converted.dtype.kind == "f" else {})


def _attach_metadata(features: np.ndarray, metadata: dict[str, Any]) -> np.ndarray:
    """Return a view of `features` with the attributes `metadata`; a plain one if all are None."""
    if all(value is None for value in metadata.values()):
        return np.asarray(features)
    view = features.view(BankFeatures)
    vars(view).update(metadata)
    return view


def attach_encoder(features: np.ndarray, encoder: EncoderSpec | None) -> np.ndarray:
    """Return a view of `features` (rows, dim) that records `encoder` as their origin."""
    return _attach_metadata(features, getattr(features, "__dict__", {}) | {"encoder": encoder})


def get_encoder_spec(features: object) -> EncoderSpec | None:
    """Return the encoder that `features` record as their origin, if they record one."""
    return features.encoder if isinstance(features, BankFeatures) else None


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    """The feature vectors of a labelled data set, with optional splits and metadata."""

    features: np.ndarray  # (rows, dim)
    labels: np.ndarray  # (rows,) integers or text
    class_names: np.ndarray | None = None  # (n_classes,) indexed by integer labels
    split: np.ndarray | None = None  # (rows,) "train", "heldout", "val" or "test"
    ids: np.ndarray | None = None  # (rows,) the items' names in their data set
    base_mean: np.ndarray | None = None  # (dim,) the mean feature of the training images
    outside_data: bool = False  # whether the backbone saw more than the base classes
    dataset: str = ""
    backbone: str = ""
    encoder: EncoderSpec | None = None  # of a user's items, as `embed_items` records it

    def __post_init__(self) -> None:
        if self.features.ndim != 2 or self.features.dtype.kind not in "fiub":
            raise UserError(
                "features must be numbers of shape (rows, dim), not "
                f"{self.features.dtype} of shape {self.features.shape}."
            )
        row_count, dim = self.features.shape
        sizes = {"labels": row_count, "split": row_count, "ids": row_count, "base_mean": dim}
        for name, size in sizes.items():
            array = getattr(self, name)
            if array is not None and array.shape != (size,):
                raise UserError(f"{name} has shape {array.shape}; these features need ({size},).")
        check_no_missing_labels(self.labels)
        mean = self.base_mean
        if mean is not None and not (mean.dtype.kind in "fiu" and np.isfinite(mean).all()):
            raise UserError("base_mean must be finite numbers.")
        metadata = {"base_mean": mean, "encoder": self.encoder}
        object.__setattr__(self, "features", _attach_metadata(self.features, metadata))
        if self.class_names is not None and self.labels.dtype.kind in "iu":
            is_out_of_range = (self.labels < 0) | (self.labels >= self.class_names.size)
            if self.class_names.ndim != 1 or is_out_of_range.any():
                raise UserError(
                    f"class_names must list the name of each label, counting from 0. It has shape "
                    f"{self.class_names.shape}, and labels run from {self.labels.min()} to "
                    f"{self.labels.max()}."
                )

    def __repr__(self) -> str:
        return (
            f"<Bank: {len(self.labels):,} items, {len(np.unique(self.labels))} classes, "
            f"{self.features.shape[1]} features>"
        )

    @property
    def names(self) -> np.ndarray:
        """Each row's class name: (rows,). A name that classes share gets the label as a suffix."""
        if self.class_names is None or self.labels.dtype.kind not in "iu":
            return self.labels
        names = self.class_names.astype(str)
        counts = Counter(names)
        unique_names = [
            f"{name} ({label})" if counts[name] > 1 else name for label, name in enumerate(names)
        ]
        return np.array(unique_names)[self.labels]

    @property
    def fingerprint(self) -> str:
        """A digest of every array that affects a score: features, labels, split and base_mean."""
        digest = hashlib.sha256(np.ascontiguousarray(self.features).data)
        digest.update("\0".join(self.labels.astype(str).tolist()).encode())
        if self.split is not None:
            digest.update("\0".join(["\0split", *self.split.astype(str).tolist()]).encode())
        if self.base_mean is not None:
            digest.update(b"\0base_mean" + self.base_mean.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def select_rows(self, rows: np.ndarray) -> Bank:
        """Return the bank restricted to `rows`: indices, or a boolean mask."""
        columns = {name: getattr(self, name) for name in ("features", "labels", "split", "ids")}
        return replace(
            self, **{name: array[rows] for name, array in columns.items() if array is not None}
        )

    def part(self, split: str) -> Bank:
        """Return the rows of `split`: "train", "heldout", "val", "test" or a synonym."""
        split_names = [] if self.split is None else np.unique(self.split).tolist()
        if self.split is None or _normalize_split_name(split) not in split_names:
            raise UserError(
                f"The bank has no split {split!r}; it has {format_list(split_names) or 'none'}."
            )
        return self.select_rows(self.split == _normalize_split_name(split))

    def split_by_class(self, val: float | int = 0.5, seed: int = 0) -> Bank:
        """Return the labelled rows, with each class assigned at random to "val" or "test".

        Args:
            val: The number of validation classes, or as a float their fraction of all classes.
            seed: Of the assignment, which does not depend on the order of the rows.
        """
        check_integer("seed", seed, 0)
        labelled = self.select_rows(self.labels.astype(str) != "")
        classes = np.unique(labelled.labels)
        count = round(val * len(classes)) if isinstance(val, float) and 0 < val < 1 else val
        if count not in range(2, len(classes) - 1):
            raise UserError(
                f"Each split needs at least 2 whole classes, which {val=} of {len(classes)} "
                "classes does not give."
            )
        val_classes = np.random.default_rng(seed).permutation(classes)[: int(count)]
        split = np.where(np.isin(labelled.labels, val_classes), "val", "test")
        return replace(labelled, split=split)

    def get_test_split(self) -> Bank:
        """Return the test split, or every row if the bank has no splits."""
        return self if self.split is None else self.part("test")


def _normalize_split_name(name: str) -> str:
    normalized = name.strip().lower()
    return _SPLIT_SYNONYMS.get(normalized, normalized)


def save_bank(bank: Bank, path: str | Path) -> None:
    """Write `bank` to `path` as a compressed `.npz`, atomically."""
    arrays = {name: value for name, value in vars(bank).items() if value is not None}
    if bank.encoder:
        arrays["encoder"] = np.array(bank.encoder.to_json().encode())
    with write_atomically(Path(path)) as temporary_path, temporary_path.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def load_bank(path: str | Path | None = None) -> Bank:
    """Read the bank at `path`, or the bundled one of that name. Nothing is unpickled.

    The default is "mini-imagenet". A file takes precedence over a bundled bank of the same name.
    """
    file_path = BUNDLED_BANK if path is None else Path(path).expanduser()
    if not file_path.is_file():
        if str(path) not in BUNDLED_BANKS:
            raise UserError(
                f"There is no feature bank at {file_path}. "
                f"The bundled ones are: {format_list(BUNDLED_BANKS)}."
            )
        file_path = BUNDLED_BANKS[str(path)]
    try:
        return _parse_bank(_read_arrays(file_path))
    except UserError as error:
        raise UserError(f"{file_path.name}: {error}") from error


def get_cached_bank(key: str, build_bank: Callable[[], Bank]) -> Bank:
    """Return the bank cached under `key`; else `build_bank()`, cached if that is possible."""
    path = get_checkpoint_path(f"{key}.npz")
    if path and path.exists():
        return load_bank(path)
    bank = build_bank()
    if path:
        try:
            save_bank(bank, path)
        except OSError as error:
            logging.getLogger(__name__).warning("Features are not cached at %s: %s", path, error)
    return bank


def _read_arrays(file_path: Path) -> dict[str, np.ndarray]:
    field_names = {"format_version", *(field.name for field in fields(Bank))}
    arrays: dict[str, np.ndarray] = {}
    try:
        with zipfile.ZipFile(file_path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            selected = {name: info for name, info in members.items() if name.lower() in field_names}
            if sum(info.file_size for info in selected.values()) > MAX_BYTES:
                raise UserError(f"its arrays exceed the limit of {MAX_BYTES >> 30} GiB.")
            for name, info in selected.items():
                if name.lower() in arrays:
                    raise UserError(f"it has two arrays named {name.lower()}, in different case.")
                arrays[name.lower()] = _read_array(archive, info, name)
    except ARCHIVE_ERRORS as error:
        raise UserError(f"not an .npz file, or a damaged one ({error}).") from error
    if not {"features", "labels"} <= arrays.keys():
        raise UserError(
            f"a bank needs features and labels; this has {format_list(members) or 'nothing'}."
        )
    return arrays


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> np.ndarray:
    try:
        with archive.open(info) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        if "allow_pickle" not in str(error):
            raise UserError(f"{name} is damaged ({error}).") from error
        raise UserError(
            f"{name} holds Python objects, which only unpickling could read. Save it as numbers "
            f"or text, for example np.array({name}, dtype=str)."
        ) from error
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array


def _parse_bank(arrays: dict[str, Any]) -> Bank:
    for name, kind in {"format_version": int, "outside_data": bool}.items():
        if name in arrays:
            if arrays[name].size != 1 or arrays[name].dtype.kind not in "biu":
                raise UserError(f"{name} must be a single {kind.__name__}.")
            arrays[name] = kind(arrays[name].item())
    if arrays.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError("it was written by a newer fsl-helpers. Upgrade to read it.")
    for name in arrays.keys() & {"dataset", "backbone"}:
        arrays[name] = str(arrays[name])
    # Another program's bank may have an array of this name, such as the name of a model.
    if (encoder := str(arrays.pop("encoder", ""))).startswith('{"name"'):
        arrays["encoder"] = EncoderSpec.from_json(encoder)
    # Flatten shapes (n, 1) and (1, n), which a data frame or `keepdims=True` produces.
    for name in arrays.keys() & {"labels", "class_names", "split", "ids", "base_mean"}:
        if arrays[name].ndim == 2 and 1 in arrays[name].shape:
            arrays[name] = arrays[name].ravel()
    labels = arrays["labels"]
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1 == 0).all():
        arrays["labels"] = labels.astype(np.int64)
    if "split" in arrays:
        names, inverse = np.unique(arrays["split"].astype(str), return_inverse=True)
        arrays["split"] = np.array([_normalize_split_name(name) for name in names])[inverse]
    return Bank(**arrays)
