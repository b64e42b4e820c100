"""Tables that say which labels are the user's: the labelling tool's file, and predictions.

Both have the columns `item`, `label` and `label_source`. In predictions, a row is also the user's
if its `label` differs from its `predicted_label`, so a correction needs only one edited cell.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from fsl_helpers.data.user.collection import read_collection
from fsl_helpers.data.user.image_files import is_image
from fsl_helpers.data.user.image_tables import ROBOFLOW_TABLE
from fsl_helpers.data.user.items import NO_IMAGE, NO_LABEL, Collection, Item
from fsl_helpers.data.user.table_layout import normalize_name
from fsl_helpers.data.user.tables import (
    SUFFIXES,
    TOO_MANY_CELLS,
    Columns,
    fold_label,
    parse_label,
    read_column_names,
    read_table,
)
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.tables import write_csv

LABEL_COLUMNS = ("item", "label", "label_source", "label_order")
PREDICTION_COLUMNS = (
    "item",
    "label",
    "probability",
    "runner_up",
    "similarity",
    "outlier",
    "suspected_error",
    "label_source",
    "label_order",
    "predicted_label",
)
_MAX_NAME_LENGTH = 30_000  # A spreadsheet's cell holds 32,767 characters.


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `write_csv` puts before a formula."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", cell)


def normalize_item_name(name: str) -> str:
    """Return `name` on one line, in a form that is unchanged by writing and reading a table."""
    name = re.sub(r"[\x00-\x1f\x7f\ufeff]", " ", name.encode(errors="backslashreplace").decode())
    name = _unescape_formula(" ".join(normalize("NFC", name).split()))
    return name[:_MAX_NAME_LENGTH].rstrip()


def get_item_key(item: Item) -> str:
    """Return what identifies `item` in every table: its file's real path, or its text."""
    return os.path.realpath(item.path) if item.path else normalize_item_name(item.name)


def get_label_source(item: Item) -> str:
    """Return the `label_source` cell of `item` in predictions."""
    return "audit" if item.is_audit else "user" if item.label else "model"


def get_next_order(items: Iterable[Item]) -> int:
    """Return the `label_order` of a label that is given after those of `items`."""
    return 1 + max((item.label_order for item in items), default=0)


def format_image_path(item: Item, directory: Path) -> str:
    """Return the `image_path` cell of `item`, for a table in the resolved `directory`."""
    if not item.path:
        return ""
    with suppress(ValueError):  # Windows has no relative path between two drives.
        return Path(os.path.relpath(item.path, directory)).as_posix()
    return item.path.absolute().as_posix()


def read_header(path: Path, columns: Columns) -> set[str]:
    """Return the normalized column names of `path`: none if it is not a readable table."""
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        with suppress(UserError):  # The reader of the whole table reports the cause.
            return set(map(normalize_name, read_column_names(path, columns)))
    return set()


def is_label_file(path: Path, columns: Columns) -> bool:
    """Whether `path` is the labelling tool's file or a copy of predictions."""
    header = read_header(path, replace(columns, text="item", label="label"))
    return "item" in header and not header.isdisjoint({"label_source", "predicted_label"})


def _parse_integer(cell: str) -> int | None:
    """pandas writes 7 as 7.0 if its column has empty cells, and a spreadsheet may group digits."""
    digits = re.sub(r"[\s,.'’]", "", re.sub(r"[.,]0{1,2}$", "", cell.strip()))
    return int(digits) if re.fullmatch(r"[0-9]{1,12}", digits) else None


def _parse_record(item: Item, cells: dict[str, str], directory: Path) -> Item:
    """Return `item` with the user's label, if it has one. A missing `label_order` is -1."""
    if item.error == TOO_MANY_CELLS:
        raise UserError(f"Cannot read the label in {item.location}: {item.error}.")
    source = normalize_name(cells.get("label_source", ""))
    predicted_label = _unescape_formula(parse_label(cells.get("predicted_label", "")))
    # Only a row that the user added may have no source.
    if source not in ("user", "audit", "model") and (source or predicted_label):
        raise UserError(
            f"In {item.location}, label_source must be user, audit or model, not {source!r}."
        )
    label = _unescape_formula(item.label)
    was_skipped = "predicted_label" in cells and not cells.get("probability", "").strip()
    if source == "model" and not (predicted_label or was_skipped):
        raise UserError(
            f"{item.location} needs its predicted_label, which tells a correction from a "
            "prediction. Restore it, or set label_source to user in the rows that you checked and "
            "delete the others."
        )
    if source == "model" and label == predicted_label:
        label = ""
    order = _parse_integer(order_cell := cells.get("label_order", ""))
    if order is None and order_cell.strip():
        raise UserError(f"In {item.location}, label_order must be an integer, not {order_cell!r}.")
    if order is None:
        order = -1 if label or source in ("user", "audit") else 0
    item = replace(
        item,
        name=_unescape_formula(item.name),
        label=label,
        error="" if item.error == NO_LABEL else item.error,
        row_number=_parse_integer(cells.get("row", "")),
        is_audit=source == "audit",
        label_order=order,
    )
    if "image_path" not in cells:
        return item
    relative_path = _unescape_formula(cells["image_path"])
    path = Path(os.path.normpath(directory / relative_path)) if relative_path else None
    error = "" if path and path.is_file() else f"{NO_IMAGE} ({path or item.name})"
    return replace(item, path=path, error=error)


def read_label_file(path: Path, columns: Columns, next_order: int = 1) -> Collection:
    """Return one item per row of `path`. Only those that the user labelled have a label.

    Args:
        path: A table for which `is_label_file` is true.
        columns: The worksheet and encoding to read.
        next_order: The lowest `label_order` for a label that has none, such as a correction.
    """
    table = read_table(path, replace(columns, text="item", label="label"), labelled=True)
    names = list(map(normalize_name, table.other_columns))
    if "label_source" not in names:
        raise UserError(
            f"{path} needs its column label_source, which tells your labels from the predictions."
        )
    own_names, directory = {*PREDICTION_COLUMNS, "image_path", "row"}, path.parent.resolve()
    other_indices = [index for index, name in enumerate(names) if name not in own_names]
    items = [
        replace(
            _parse_record(item, dict(zip(names, item.other_cells, strict=True)), directory),
            other_cells=tuple(_unescape_formula(item.other_cells[i]) for i in other_indices),
        )
        for item in table.items
    ]
    next_order = max(next_order, get_next_order(items))
    return Collection(
        "images" if "image_path" in names else "texts",
        [replace(item, label_order=next_order) if item.label_order < 0 else item for item in items],
        notes=table.notes,
        other_columns=tuple(table.other_columns[index] for index in other_indices),
        predicted_classes=frozenset(
            _unescape_formula(row.label)
            for row, item in zip(table.items, items, strict=True)
            if row.label and not item.label
        ),
    )


def write_label_file(labels: Collection, path: Path) -> None:
    """Write the labelling tool's file at `path`, with one row for each item of `labels`."""
    has_images, directory = labels.kind == "images", path.parent.resolve()
    header = [*LABEL_COLUMNS, *(["image_path"] if has_images else []), *labels.other_columns]
    rows = (
        [
            normalize_item_name(item.name),
            item.label,
            "audit" if item.is_audit else "user",
            item.label_order,
            *([format_image_path(item, directory)] if has_images else []),
            *(item.other_cells or [""] * len(labels.other_columns)),
        ]
        for item in labels.items
    )
    write_csv(path, header, rows)


def _has_label_column(path: Path, columns: Columns) -> bool:
    return columns.label != Columns.label or columns.label in read_header(path, columns)


def read_pile(path: Path, columns: Columns, *, use_labels: bool) -> Collection:
    """Read items of which any number have a label. A missing label is not an error.

    Args:
        path: As for `read_collection`, or a table for which `is_label_file` is true.
        columns: How to read a table.
        use_labels: Whether to read a label column or class directories, if there are any. A
            directory that has images at its top level has no class directories.
    """
    path = path.expanduser()
    if is_label_file(path, columns):
        return read_label_file(path, columns)
    if path.is_dir() and not (path / ROBOFLOW_TABLE).is_file():
        use_labels &= not any(is_image(child) and child.is_file() for child in path.iterdir())
    elif is_image(path):
        use_labels = False
    try:
        pile = read_collection(path, columns, labelled=use_labels)
    except UserError:
        if not (use_labels and path.is_file()) or _has_label_column(path, columns):
            raise
        pile = read_collection(path, columns, labelled=False)
    items = [
        replace(item, error=NO_IMAGE if pile.kind == "images" and not item.path else "")
        if item.error == NO_LABEL
        else item
        for item in pile.items
    ]
    return replace(pile, items=items)


def read_examples_or_pile(path: Path, columns: Columns, *, use_labels: bool = True) -> Collection:
    """Read the labelled items of `path`; or all its items, with no labels, if it has none.

    Without `use_labels`, any labels are ignored.
    """
    if use_labels and not is_label_file(path.expanduser(), columns):
        with suppress(UserError):  # If there are labels, the next read raises the error again.
            examples = read_collection(path, columns)
            if any(item.label for item in examples.items):
                return examples
    pile = read_pile(path, columns, use_labels=use_labels)
    if use_labels and any(item.label for item in pile.items):
        items = [i if i.label else replace(i, error=i.error or NO_LABEL) for i in pile.items]
        return replace(pile, items=items)
    items = [replace(item, label="") for item in pile.items]
    return replace(pile, items=items, notes=[*pile.notes, f"{path} was read with no labels"])


def _is_record(item: Item) -> bool:
    """Whether the user labelled or skipped `item`, or it was drawn for the audit."""
    return bool(item.name and (item.label or item.is_audit or item.label_order))


def apply_labels(
    pile: Collection, labels: Collection, *, overwrite: bool = True
) -> tuple[Collection, list[Item]]:
    """Give each item of `pile` the latest label that `labels` has for the same text or file.

    A label whose image file is not found applies to the image of the same name.

    Args:
        pile: The items.
        labels: Items of the same kind.
        overwrite: Whether to replace a label that an item of `pile` already has.

    Returns:
        The updated `pile`, and the labelled items of `labels` that are not in it.
    """
    records = sorted(filter(_is_record, labels.items), key=lambda record: record.label_order)
    if not records:
        return pile, []
    record_keys = [
        normalize_item_name(record.name)
        if record.error.startswith(NO_IMAGE)
        else get_item_key(record)
        for record in records
    ]
    by_key = dict(zip(record_keys, records, strict=True))
    # Copies of a text may have different labels.
    by_row = {
        (key, record.row_number): record for key, record in zip(record_keys, records, strict=True)
    }
    items, matched_keys, replaced_locations = [], set(), []
    for item in pile.items:
        key = get_item_key(item)
        if item.path and key not in by_key:
            key = normalize_item_name(item.name)
        matched_keys.add(key)
        record = by_row.get((key, item.row_number)) or by_key.get(key)
        if record and (item.is_predicted or (overwrite and record.label)):
            if item.label and item.label != record.label:
                replaced_locations.append(record.location)
            if not item.is_audit:  # An audit item stays in the audit.
                item = replace(item, is_audit=record.is_audit, label_order=record.label_order)
            item = replace(item, label=record.label)
        items.append(item)
    notes = list(pile.notes)
    if replaced_locations:
        notes.append(f"these replace earlier labels of yours: {format_list(replaced_locations, 3)}")
    unmatched = [record for key, record in by_key.items() if key not in matched_keys]
    return replace(pile, items=items, notes=notes), [record for record in unmatched if record.label]


def check_label_spellings(items: Sequence[Item]) -> None:
    """Refuse labels of `items`, from any number of files, that may be spellings of one class."""
    first_items: dict[str, Item] = {}
    for label, item in {item.label: item for item in reversed(items) if item.label}.items():
        if (other := first_items.setdefault(fold_label(label), item)).label != label:
            raise UserError(
                f"The labels {other.label!r} ({other.location}) and {label!r} ({item.location}) "
                "may or may not be one class. Spell them alike, or give them different names."
            )
