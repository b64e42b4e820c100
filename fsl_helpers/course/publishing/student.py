"""The student edition, made with nbgrader's preprocessors."""

import json
import re
from copy import deepcopy
from urllib.parse import unquote

from nbformat import NotebookNode

from fsl_helpers.course.notebooks import STAMP_KEY, describe_cell, get_tags, is_student_edition
from fsl_helpers.course.publishing.metadata import update_nbgrader_metadata
from fsl_helpers.errors import UserError

# As in nbgrader, a delimiter matches anywhere in a line.
_DELIMITER_PATTERNS = {
    region: re.compile(rf"(BEGIN|END)[ \t]+{region.replace(' ', r'[ \t]+')}", re.IGNORECASE)
    for region in ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
}
_RETAINED_METADATA_KEYS = ("kernelspec", "language_info", STAMP_KEY)


def _normalize_delimiters(cell: NotebookNode) -> None:
    """Spell the delimiters of `cell` as nbgrader requires, in place.

    Unbalanced ones are a `UserError`. nbgrader ignores a stray END, and would publish the lines
    above it.
    """
    for region, pattern in _DELIMITER_PATTERNS.items():
        words = [word.upper() for word in pattern.findall(cell.source)]
        is_required = region == "SOLUTION" and bool({"exercise", "written"} & set(get_tags(cell)))
        if words != ["BEGIN", "END"] * (len(words) // 2) or (is_required and not words):
            raise UserError(
                f"In {describe_cell(cell)}, expected the {region.lower()} between "
                f"### BEGIN {region} and ### END {region}."
            )
        cell.source = pattern.sub(
            lambda match, region=region: f"{match[1].upper()} {region}",  # type: ignore[misc]
            cell.source,
        )


def _apply_preprocessors(notebook: NotebookNode, *names: str) -> None:
    """Apply the nbgrader preprocessors `names` to `notebook`, in place."""
    from nbgrader import preprocessors  # The import takes over a second.

    for name in names:
        preprocessor = getattr(preprocessors, name)()
        if preprocessor.has_trait("enforce_metadata"):
            preprocessor.enforce_metadata = False  # Also clear the regions of untagged cells.
        preprocessor.preprocess(notebook, {})


def _clear_outputs(notebook: NotebookNode) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None


def _copy_without_answers(notebook: NotebookNode) -> NotebookNode:
    copy = deepcopy(notebook)
    copy.metadata = {
        key: value for key, value in copy.metadata.items() if key in _RETAINED_METADATA_KEYS
    }
    copy.cells = [cell for cell in copy.cells if "answer" not in get_tags(cell)]
    update_nbgrader_metadata(copy)
    for cell in copy.cells:
        _normalize_delimiters(cell)
    return copy


def make_nbgrader_source(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of `notebook` for `nbgrader generate_assignment`.

    It has the solutions and hidden tests, but no `answer` cells, which nbgrader would release.
    """
    source = _copy_without_answers(notebook)
    _clear_outputs(source)
    return source


def remove_solutions(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of `notebook` with no solutions, hidden tests or `answer` cells.

    A cell that loses a part of its source also loses its outputs, which could reveal that part.
    """
    edition = _copy_without_answers(notebook)
    sources = [cell.source for cell in edition.cells]
    _apply_preprocessors(edition, "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme")
    for cell, source in zip(edition.cells, sources, strict=True):
        for name in list(cell.get("attachments", {})):
            if name not in unquote(cell.source):  # an image that was pasted into a solution
                del cell.attachments[name]
        if cell.cell_type == "code" and cell.source != source:
            cell.outputs = []
    return edition


def make_student_edition(notebook: NotebookNode, source: str | None = None) -> NotebookNode:
    """Return a copy of `notebook` with no solutions, hidden tests, `answer` cells or outputs.

    `source` is the URL from which the install cell installs the course on a hosted service.
    """
    if is_student_edition(notebook):
        edition = deepcopy(notebook)
    else:
        edition = remove_solutions(notebook)
        _apply_preprocessors(edition, "LockCells", "ComputeChecksums")
        edition.metadata[STAMP_KEY] = {**edition.metadata.get(STAMP_KEY, {}), "edition": "student"}
    _clear_outputs(edition)
    for cell in edition.cells:
        if source and "install" in get_tags(cell):
            cell.source = cell.source.replace('course = ""', f"course = {json.dumps(source)}", 1)
    return edition
