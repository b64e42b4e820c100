"""Write the course's editions to a directory, without overwriting edited files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from nbformat import NotebookNode

from fsl_helpers.course.notebooks import (
    CELL_TIMEOUT,
    GLOSSARY,
    START_PAGE,
    get_relative_path,
    is_assignment,
    is_student_edition,
    read_for_copy,
    serialize_notebook,
)
from fsl_helpers.course.publishing.refresh import execute_on_bundled_data, refresh_outputs
from fsl_helpers.course.publishing.site import build_site
from fsl_helpers.course.publishing.student import make_nbgrader_source, make_student_edition
from fsl_helpers.course.publishing.wheel import build_student_wheel
from fsl_helpers.errors import UserError
from fsl_helpers.utils.manifest import find_changed_files, write_generated_files
from fsl_helpers.utils.paths import IN_CHECKOUT, NOTEBOOK_DIRECTORY

_MANIFEST_FILENAME = ".published"
_NBGRADER_CONFIG = f"""\
c = get_config()
c.CourseDirectory.course_id = "fewshot"
c.Execute.timeout = {CELL_TIMEOUT}  # seconds for each cell; the default is too short to train
c.OverwriteCells.add_missing_cells = True
"""


def publish_course(
    paths: Sequence[Path],
    output_directory: Path,
    *,
    refresh: bool = True,
    source: str | None = None,
    progress: Callable[[str], object] = print,
) -> None:
    """Write `student/`, `site/`, `wheel/`, `instructor/` and `nbgrader/`.

    Nothing is written if that would overwrite an edited file.

    Args:
        paths: The lessons and assignments. The wheel always has the whole course.
        output_directory: Receives the editions.
        refresh: Whether to run the lessons first. A checkout's notebooks also save the outputs.
        source: The URL from which a hosted notebook installs the course.
        progress: Receives a line when a lesson starts.
    """
    manifest = output_directory / _MANIFEST_FILENAME
    notebooks = {path: read_for_copy(path) for path in paths}
    for path, notebook in notebooks.items():
        if is_student_edition(notebook):
            raise UserError(f"{path} is a student edition. Publishing needs the solutions.")
    wheel_name, wheel = build_student_wheel(source)
    files = _build_files(notebooks, source) | {f"wheel/{wheel_name}": wheel}
    # An installed lesson's outputs cannot be stale, and a user's notebook is never modified.
    stale_lessons = [
        path
        for path in paths
        if refresh
        and not is_assignment(path)
        and (IN_CHECKOUT or path.parent != NOTEBOOK_DIRECTORY)
    ]
    if stale_lessons:
        find_changed_files(files, manifest)  # Fail before running.
        for path in stale_lessons:
            progress(f"{path.stem}: running")
            is_course_lesson = path.parent == NOTEBOOK_DIRECTORY
            notebooks[path] = (refresh_outputs if is_course_lesson else execute_on_bundled_data)(
                path
            )
        files |= _build_files(notebooks, source)
    write_generated_files(files, manifest)


def _build_files(notebooks: Mapping[Path, NotebookNode], source: str | None) -> dict[str, bytes]:
    files = {
        f"{edition}/{page.name}": page.read_bytes()
        for edition in ("student", "instructor")
        for page in (GLOSSARY, START_PAGE)
    }
    files["nbgrader/nbgrader_config.py"] = _NBGRADER_CONFIG.encode()
    for path, notebook in notebooks.items():
        editions = {
            f"student/{get_relative_path(path)}": make_student_edition(notebook, source),
            f"instructor/{get_relative_path(path)}": notebook,
            f"nbgrader/source/{path.stem}/{path.name}": make_nbgrader_source(notebook),
        }
        files |= {name: serialize_notebook(edition) for name, edition in editions.items()}
    lessons = {path.stem: lesson for path, lesson in notebooks.items() if not is_assignment(path)}
    return files | {f"site/{name}": content for name, content in build_site(lessons).items()}
