"""Derive the nbgrader and slideshow metadata of each cell from its tags and source."""

import math
import re
from typing import Any

from nbformat import NotebookNode

from fsl_helpers.course.notebooks import describe_cell, get_tags, is_folded
from fsl_helpers.errors import UserError, make_unknown_name_error

# The nbgrader flags of each tag.
_NBGRADER_ROLES = {
    "exercise": {"grade": False, "solution": True, "locked": False},
    "check": {"grade": True, "solution": False, "locked": True},
    "written": {"grade": True, "solution": True, "locked": False},
    "locked": {"grade": False, "solution": False, "locked": True},
}
_CELL_TYPES = {"exercise": "code", "check": "code", "written": "markdown"}
_SLIDE_TYPES = ("slide", "subslide", "fragment", "-", "notes", "skip")
_DISPLAY_CALL_PATTERN = re.compile(r"^(?!def )\s*(?:[\w.]+\.)?(?:plot|show)_(?!message)\w+\(", re.M)
_DEFINITION_PATTERN = re.compile(r"^(?:def|class) ", re.MULTILINE)


def _get_tag_values(cell: NotebookNode, prefix: str) -> list[str]:
    return [tag.removeprefix(prefix) for tag in get_tags(cell) if tag.startswith(prefix)]


def _parse_points(cell: NotebookNode) -> float:
    try:
        (points,) = map(float, _get_tag_values(cell, "points:"))
    except ValueError:
        points = math.nan
    if not 0 <= points < math.inf:
        raise UserError(f"In {describe_cell(cell)}, expected one tag `points:N`, with N >= 0.")
    return int(points) if points.is_integer() else points


def _derive_nbgrader_metadata(cell: NotebookNode) -> dict[str, Any] | None:
    roles = [tag for tag in _NBGRADER_ROLES if tag in get_tags(cell)]
    if not roles:
        return None
    role = roles[0]
    if len(roles) > 1:
        raise UserError(f"In {describe_cell(cell)}, the tags {roles} exclude one another.")
    if _CELL_TYPES.get(role, cell.cell_type) != cell.cell_type:
        raise UserError(
            f"The tag {role!r} needs a {_CELL_TYPES[role]} cell: {describe_cell(cell)}."
        )
    if "id" not in cell:
        raise UserError("The cells have no ids. Save the notebook in nbformat 4.5 or later.")
    metadata = {"schema_version": 3, "grade_id": cell.id, "task": False, **_NBGRADER_ROLES[role]}
    return metadata | ({"points": _parse_points(cell)} if metadata["grade"] else {})


def update_nbgrader_metadata(notebook: NotebookNode) -> None:
    """Write each tagged cell's nbgrader metadata in place, with its cell id as the `grade_id`.

    An untagged cell keeps metadata that has another `grade_id`, as nbgrader's toolbar writes.
    """
    for cell in notebook.cells:
        if metadata := _derive_nbgrader_metadata(cell):
            cell.metadata["nbgrader"] = metadata
        elif cell.metadata.get("nbgrader", {}).get("grade_id", "") == cell.get("id"):
            del cell.metadata["nbgrader"]


def is_listing(cell: NotebookNode) -> bool:
    """Return whether a slide shows the source of the code `cell`, besides its outputs."""
    if is_folded(cell):
        return False
    is_definition = bool(_DEFINITION_PATTERN.search(cell.source))
    return is_definition and not _DISPLAY_CALL_PATTERN.search(cell.source)


def derive_slide_type(cell: NotebookNode) -> str:
    """Return the slide type of `cell`. A tag such as `slide:skip` overrides the default.

    Headings, equations, tables, definitions, figures and exercises get slides. Other prose
    becomes the speaker's notes.
    """
    for slide_type in _get_tag_values(cell, "slide:"):
        if slide_type not in _SLIDE_TYPES:
            raise make_unknown_name_error("slide type", slide_type, _SLIDE_TYPES)
        return slide_type
    if {"check", "written"} & set(get_tags(cell)):
        return "skip"
    if "exercise" in get_tags(cell):
        return "-"  # on the slide of its task
    if cell.cell_type == "code":
        return (
            "subslide" if is_listing(cell) or _DISPLAY_CALL_PATTERN.search(cell.source) else "skip"
        )
    if "answer" in get_tags(cell):
        return "notes"
    if re.search(r"^##? ", cell.source, re.MULTILINE):
        return "slide"
    return (
        "subslide"
        if re.search(r"^(?:###+ |\||\*\*Exercise)|\$\$", cell.source, re.MULTILINE)
        else "notes"
    )


def update_metadata(notebook: NotebookNode) -> None:
    """Write the nbgrader and slideshow metadata of every cell of `notebook`, in place."""
    update_nbgrader_metadata(notebook)
    for cell in notebook.cells:
        cell.metadata["slideshow"] = {"slide_type": derive_slide_type(cell)}
