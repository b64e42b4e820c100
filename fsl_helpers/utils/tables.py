"""Write tables as Markdown or CSV, escaping users' text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fsl_helpers.utils.files import write_atomically

# An underscore inside a word is not markup, so identifiers stay unescaped.
_MARKUP = re.compile(r"[\\`*\[\]<>|$&~]|(?<!\w)_|_(?!\w)")
_SIGNED_NUMBER = r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def escape_markdown(text: str) -> str:
    """Collapse whitespace in `text` and escape Markdown syntax, so that it renders literally."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format `header` and `rows` as a Markdown table. The cells must already be escaped."""
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def _escape_formula(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not re.fullmatch(_SIGNED_NUMBER, cell) else cell


def encode_csv(
    header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> bytes:
    """Return the content of a CSV file, escaping spreadsheet formulas.

    Excel detects UTF-8 only by the byte order mark that the `encoding` "utf-8-sig" adds.
    """
    stream = io.StringIO()
    csv.writer(stream).writerow(map(_escape_formula, header))
    # Quoted, so that a spreadsheet that splits at semicolons cannot start a cell mid-text.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return stream.getvalue().encode(encoding, errors="backslashreplace")


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    """Write the result of `encode_csv` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_csv(header, rows, encoding))
