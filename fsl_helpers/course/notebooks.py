"""Find, read and write lessons and assignments, and detect copies from older versions."""

import re
from importlib.metadata import version
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from fsl_helpers.course.parameters import Parameter, parse_parameters
from fsl_helpers.errors import UserError, make_unknown_name_error
from fsl_helpers.utils.files import write_atomically
from fsl_helpers.utils.paths import NOTEBOOK_DIRECTORY, PROJECT_ROOT

ASSIGNMENT_DIRECTORY = PROJECT_ROOT / "assignments"
CELL_TIMEOUT = 300  # the default limit for each cell of a submission, in seconds
GLOSSARY = NOTEBOOK_DIRECTORY / "glossary.md"
START_PAGE = NOTEBOOK_DIRECTORY / "start_here.ipynb"
PLOTLY_MIME_TYPE = "application/vnd.plotly.v1+json"
# A notebook's version stamp is `metadata[STAMP_KEY]["version"]`.
STAMP_KEY = "fsl_helpers"
OUTDATED_MESSAGE = (
    "is from an older version of the course, and does not run with this one. Run `fewshot lab DIR` "
    "on the directory of the lessons, and copy the answers into the new edition that it creates."
)
_MALFORMED_NOTEBOOK_ERRORS = (
    AssertionError,
    AttributeError,
    KeyError,
    RecursionError,
    TypeError,
    ValueError,
    nbformat.ValidationError,
)


def list_lessons() -> list[Path]:
    """Return the paths of the course's notebooks, in order."""
    return sorted(NOTEBOOK_DIRECTORY.glob("[0-9][0-9]_*.ipynb"))


def list_assignments() -> list[Path]:
    """Return the paths of the course's assignments, in order."""
    return sorted(ASSIGNMENT_DIRECTORY.glob("[0-9]*.ipynb"))


def is_assignment(path: Path) -> bool:
    """Return whether `path` is in a directory named `assignments`."""
    return path.parent.name == ASSIGNMENT_DIRECTORY.name


def get_relative_path(path: Path) -> str:
    """Return the path of the copy of `path`, relative to the root of an edition."""
    return f"{path.parent.name}/{path.name}" if is_assignment(path) else path.name


def find_lessons(names: list[str] | None) -> list[Path]:
    """Resolve lesson numbers (`5` or `05`), names or notebook paths. None means all lessons."""
    return _resolve_names(names, list_lessons())


def find_notebooks(names: list[str] | None) -> list[Path]:
    """As `find_lessons`, but also resolve assignments, whose numbers are `a1`, `a2` and so on."""
    return _resolve_names(names, [*list_lessons(), *list_assignments()])


def _resolve_names(names: list[str] | None, candidates: list[Path]) -> list[Path]:
    resolved = [_resolve_name(name, candidates) for name in names or []]
    paths = list(dict.fromkeys(resolved)) or candidates
    if len({path.stem for path in paths}) < len(paths):
        raise UserError("Two of these notebooks have the same name. Run them separately.")
    return paths


def _resolve_name(name: str, candidates: list[Path]) -> Path:
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name).resolve()
    for path in candidates:
        number, _, title = path.stem.partition("_")
        number = f"a{number}" if is_assignment(path) else number
        if name.lower().zfill(2) in (number, title, path.stem, path.name):
            return path
    raise make_unknown_name_error("lesson", name, [path.stem for path in candidates])


def read_notebook(path: Path) -> NotebookNode:
    """Read the notebook at `path`. A malformed one is a `UserError`."""
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        # nbformat only logs schema violations. The join fails unless these fields are strings.
        for cell in notebook.cells:
            "".join([cell.cell_type, cell.source, *get_tags(cell)])
    except _MALFORMED_NOTEBOOK_ERRORS as error:
        raise UserError(f"{path} is not a Jupyter notebook.") from error
    return notebook


def read_for_copy(path: Path) -> NotebookNode:
    """Read the notebook at `path`, with its links adjusted to the layout of an edition.

    In an edition, the lessons are in the parent directory of the assignments.
    """
    notebook = read_notebook(path)
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and is_assignment(path):
            cell.source = cell.source.replace(f"](../{NOTEBOOK_DIRECTORY.name}/", "](../")
    return notebook


def serialize_notebook(notebook: NotebookNode) -> bytes:
    """Return the content of the file of `notebook`."""
    return f"{nbformat.writes(notebook)}\n".encode()


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    """Write `notebook` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(serialize_notebook(notebook))


def get_tags(cell: NotebookNode) -> list[str]:
    """Return the tags in the metadata of `cell`."""
    return cell.metadata.get("tags", [])


def is_folded(cell: NotebookNode) -> bool:
    """Return whether JupyterLab hides the source of `cell`."""
    return bool(cell.metadata.get("jupyter", {}).get("source_hidden"))


def describe_cell(cell: NotebookNode) -> str:
    """Identify `cell` by its first line, for a message."""
    first_line = cell.source.strip().partition("\n")[0]
    return f"the cell that begins `{first_line[:60]}`"


def get_defined_names(source: str) -> list[str]:
    """Return the names of the top-level functions and classes in `source`, which may not parse."""
    return re.findall(r"^(?:def|class) (\w+)", source, re.MULTILINE)


def get_tagged_sources(notebook: NotebookNode, tag: str) -> list[str]:
    """Return the source of each cell of `notebook` that has `tag`."""
    return [cell.source for cell in notebook.cells if tag in get_tags(cell)]


def get_exercise_names(notebook: NotebookNode) -> list[str]:
    """Return the names of the functions and classes that a student writes, in order."""
    return get_defined_names("\n".join(get_tagged_sources(notebook, "exercise")))


def is_student_edition(notebook: NotebookNode) -> bool:
    """Return whether the stamp of `notebook` says that its solutions have been removed."""
    stamp = notebook.metadata.get(STAMP_KEY)
    return isinstance(stamp, dict) and stamp.get("edition") == "student"


def read_parameters(path: Path) -> dict[str, Parameter]:
    """Parse the parameters cell of the notebook at `path`. An outdated copy is a `UserError`."""
    notebook = read_notebook(path)
    if path.parent != NOTEBOOK_DIRECTORY and is_outdated(notebook):
        raise UserError(f"{path} {OUTDATED_MESSAGE}")
    sources = get_tagged_sources(notebook, "parameters")
    if len(sources) != 1:
        raise UserError(f"{path.name} needs one cell tagged 'parameters', and has {len(sources)}.")
    return parse_parameters(sources[0])


def get_course_version() -> str:
    """Return the installed version of this package, such as "0.2.0"."""
    return version("fsl-helpers")


def parse_minor_version(text: str) -> tuple[int, ...]:
    """Return (major, minor) of the version `text`, or () if it contains no number."""
    return tuple(map(int, re.findall(r"[0-9]{1,9}", text)[:2]))


def is_outdated(notebook: NotebookNode) -> bool:
    """Return whether `notebook` was written for an older minor version of the package.

    A missing stamp is not sufficient, because pasting cells into a new notebook loses it.
    Version 0.1 had no stamp, and is identified by the module that it imported `Lesson` from.
    """
    stamp = notebook.metadata.get(STAMP_KEY)
    stamped = parse_minor_version(str(stamp.get("version"))) if isinstance(stamp, dict) else ()
    if stamped and stamped < parse_minor_version(get_course_version()):
        return True
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    modules = re.findall(r"^from ([\w.]+) import", code, re.MULTILINE)
    return "fsl_helpers.course.session" in modules and "fsl_helpers.course" not in modules
