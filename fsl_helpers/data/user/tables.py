"""Read texts and labels from CSV, TSV, xlsx, JSON Lines or a file with one text per line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import mode
from unicodedata import normalize

from fsl_helpers.data.user.items import NO_LABEL, Collection, Item
from fsl_helpers.data.user.table_delimited import NO_DELIMITER, split_rows
from fsl_helpers.data.user.table_files import parse_json_rows, read_lines, read_sheet
from fsl_helpers.data.user.table_layout import (
    Columns,
    Layout,
    count_filled_cells,
    find_first_full_row,
    find_header,
    find_layout,
    infer_columns,
    normalize_name,
)
from fsl_helpers.errors import UserError, format_list

__all__ = ["SUFFIXES", "Columns", "fold_label", "parse_label", "read_column_names", "read_table"]

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", *_JSON_SUFFIXES)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(NULL|DIV/0|VALUE|REF|NUM|SPILL|CALC|ERROR)!)")
TOO_MANY_CELLS = "it has too many cells (a text that contains the delimiter needs double quotes)"


@dataclass
class _Table:
    rows: list[list[str]]  # A row's number is its index plus 1.
    delimiter: str | None = None
    keys: list[str] | None = None  # JSON has these in place of a header row.
    errors: dict[int, str] = field(default_factory=dict)  # by row index
    notes: list[str] = field(default_factory=list)


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"Cannot use {path}: {error}") from error


def _load_table(
    path: Path, columns: Columns, required: Sequence[str], max_sheet_rows: int | None = None
) -> _Table:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return _Table(read_sheet(path, required, columns.sheet, max_sheet_rows))
    lines, notes = read_lines(path, columns.encoding)
    first_line = next((line for line in lines if line.strip()), "")
    if suffix in _JSON_SUFFIXES or re.match(r'\s*\{\s*"[^"]*"\s*:.*\}\s*$', first_line):
        keys, rows, errors = parse_json_rows(lines, required)
        return _Table(rows, keys=keys, errors=errors, notes=notes)
    rows, delimiter = split_rows(lines, required, is_text_file=suffix == ".txt")
    return _Table(rows, delimiter, notes=notes)


def _find_json_layout(keys: Sequence[str], required: Sequence[str]) -> Layout:
    names = list(map(normalize_name, keys))
    if missing := [name for name in required if normalize_name(name) not in names]:
        raise UserError(
            f"no object has the key {missing[0]!r}. "
            f"Its keys are {format_list(map(repr, keys), 20)}. "
            "Name them with --text-column and --label-column."
        )
    return Layout(None, 0, [names.index(normalize_name(name)) for name in required])


def _count_used_columns(row: Sequence[str]) -> int:
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip()), 0)


def _get_column_names(table: _Table, layout: Layout) -> list[str]:
    if table.keys is not None:
        return table.keys
    rows = table.rows[layout.first_data_index :]
    header = [] if layout.header_index is None else table.rows[layout.header_index]
    names = [name.strip() for name in header[: _count_used_columns(header)]]
    column_count = max(len(names), max(layout.column_indices) + 1)
    if table.delimiter is None:  # A worksheet's cells cannot overflow into the next column.
        column_count = max([column_count, *map(_count_used_columns, rows)])
    elif not names:
        width = mode(len(row) for row in rows if row)
        used_counts = [_count_used_columns(row) for row in rows if len(row) == width]
        column_count = max(column_count, *used_counts)
    return names + [f"column_{index + 1}" for index in range(len(names), column_count)]


def _select_data_rows(table: _Table, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield the index and cells of each row, except blank rows and repeated headers."""
    header = [] if layout.header_index is None else table.rows[layout.header_index]
    names = list(map(normalize_name, header))
    text_index = layout.column_indices[0]
    for index, row in enumerate(table.rows[layout.first_data_index :], layout.first_data_index):
        is_quoted_empty_text = table.delimiter == NO_DELIMITER and row
        if not ("".join(row).strip() or is_quoted_empty_text or index in table.errors):
            continue
        if len(names) > 1 and text_index < len(row) and row[text_index].strip().lower() in names:
            row_names = list(map(normalize_name, row))
            if row_names == names:
                continue
            if set(row_names) >= {names[i] for i in layout.column_indices} and (
                len(layout.column_indices) > 1 or set(row_names) == set(names)
            ):
                raise UserError(
                    f"row {index + 1} is a second header with a different layout: "
                    f"{format_list(map(repr, row))}. Give all the rows the same columns."
                )
        yield index, row


def _normalize_text(cell: str) -> str:
    text = cell.strip().replace("\r\n", "\n").replace("\r", "\n")
    return normalize("NFC", text).replace("\xa0", " ")


def parse_label(cell: str) -> str:
    """Return the label in `cell`, which is empty for a spreadsheet error such as #N/A."""
    label = _normalize_text(cell)
    return "" if _SPREADSHEET_ERROR.fullmatch(label) else label


def fold_label(label: str) -> str:
    """Return a key that is equal for labels that may be spellings of one class."""
    # Ignore full-width forms, a final period and a zero fraction, as in 1.0.
    key = re.sub(r"(?<=\w)\.$", "", normalize_name(normalize("NFKC", label)))
    return re.sub(r"^([-+]?\d+)[.,]0+$", r"\1", key)


def _find_row_error(text: str, label: str | None) -> str:
    if not text:
        return "the text is empty"
    if _SPREADSHEET_ERROR.fullmatch(text):
        return "the text is a spreadsheet error"
    return NO_LABEL if label == "" else ""


def _build_collection(path: Path, table: _Table, layout: Layout) -> Collection:
    rows = list(_select_data_rows(table, layout))
    if not rows:
        raise UserError("it has a header and no rows.")
    names = _get_column_names(table, layout)
    text_index, *label_index = layout.column_indices
    other_indices = [index for index in range(len(names)) if index not in layout.column_indices]
    if layout.header_index is None:
        max_width = max(len(names), mode(len(row) for _, row in rows))
    else:
        max_width = len(table.rows[layout.header_index])
        if len(rows) > 2 or label_index:  # Some programs end every data row with a delimiter.
            max_width = max(max_width, min(len(row) for _, row in rows))

    items, source, parse_cached_label = [], str(path), cache(parse_label)
    for index, row in rows:
        cells = row + [""] * (len(names) - len(row))
        error = table.errors.get(index, "")
        if table.delimiter and (len(row) > max_width or "".join(row[len(names) :]).strip()):
            # The cells after the text are misaligned, so they are all reported as the text.
            error = TOO_MANY_CELLS
            remainder = f"{table.delimiter} ".join(filter(None, row[text_index:]))
            cells = [*cells[:text_index], remainder, *[""] * len(names)]
        text = _normalize_text(cells[text_index])
        label = parse_cached_label(cells[label_index[0]]) if label_index and not error else None
        items.append(
            Item(
                text,
                f"{source}, row {index + 1}",
                label or "",
                error=error or _find_row_error(text, label),
                row_number=index + 1,
                other_cells=tuple([cells[i] for i in other_indices]),
            )
        )
    notes = [*table.notes, *_describe_layout(path, table, layout)]
    other_columns = tuple(names[index] for index in other_indices)
    return Collection("texts", items, notes=notes, other_columns=other_columns)


def _describe_layout(path: Path, table: _Table, layout: Layout) -> Iterator[str]:
    """Yield a note for each assumption that the user should check."""
    start = layout.first_data_index if layout.header_index is None else layout.header_index
    if any(map(count_filled_cells, table.rows[:start])):
        yield f"the table in {path} starts at row {start + 1}, and the rows above were not read"
    if layout.is_inferred:
        roles = zip(layout.column_indices, ("text", "label"), strict=False)
        choices = " and ".join(f"column {index + 1} as the {role}" for index, role in roles)
        yield f"{path} has no header, so it was read from row {start + 1} with {choices}"
    if table.delimiter == NO_DELIMITER:  # With one column, an unmatched quote cannot be detected.
        numbers = [n for n, row in enumerate(table.rows, 1) if row and "\n" in row[0].strip()]
        if numbers:
            yield (
                f"in {path}, quotes join several lines into one text at row {format_list(numbers)}"
            )


def _check_label_spellings(items: Sequence[Item]) -> None:
    first_items = {item.label: item for item in reversed(items) if item.label}
    seen: dict[str, str] = {}
    for label in dict.fromkeys(item.label for item in items if item.label):
        if (earlier := seen.setdefault(fold_label(label), label)) != label:
            raise UserError(
                f"the labels {earlier!r} and {label!r} (rows {first_items[earlier].row_number} and "
                f"{first_items[label].row_number}) may or may not be one class. Spell them alike, "
                "or give them different names."
            )


def read_table(path: Path, columns: Columns, *, labelled: bool) -> Collection:
    """Return one item per non-blank row. Every cell is text, `NA` and `007` included.

    Args:
        path: A file with one of `SUFFIXES`.
        columns: The columns, worksheet and encoding to read.
        labelled: Whether a label column is required. If not, it is one of the other columns.

    Raises:
        UserError: If the file is unreadable or ambiguous. An unusable row only gets an `error`.
    """
    required = [columns.text, columns.label] if labelled else [columns.text]
    with _prefix_errors(path):
        table = _load_table(path, columns, required)
        if table.keys is None:
            layout = find_layout(table.rows, required, is_text_file=path.suffix.lower() == ".txt")
        else:
            layout = _find_json_layout(table.keys, required)
        collection = _build_collection(path, table, layout)
        _check_label_spellings(collection.items)
    return collection


def read_column_names(path: Path, columns: Columns) -> list[str]:
    """Return the non-empty names in the header row of `path`, or an empty list if it has none.

    Args:
        path: A file with one of `SUFFIXES`.
        columns: The worksheet and encoding to read. The header need not have its text and label.
    """
    with _prefix_errors(path):
        try:
            table = _load_table(path, columns, [columns.text], max_sheet_rows=200)
        except UserError:  # The label column may identify the worksheet.
            table = _load_table(path, columns, [columns.text, columns.label], max_sheet_rows=200)
    if table.keys is not None:
        return table.keys
    if not any(map(count_filled_cells, table.rows)):
        return []
    index = find_header(table.rows, [columns.text])
    if index is None:
        is_line_list = table.delimiter == NO_DELIMITER and path.suffix.lower() == ".txt"
        if is_line_list or infer_columns(table.rows, labelled=False):
            return []
        index = find_first_full_row(table.rows)
    return [name.strip() for name in table.rows[index] if name.strip()]
