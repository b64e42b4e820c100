"""Open the course in JupyterLab."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from fsl_helpers.course.notebooks import (
    GLOSSARY,
    START_PAGE,
    find_notebooks,
    get_course_version,
    get_relative_path,
    is_assignment,
    is_outdated,
    parse_minor_version,
    read_for_copy,
    read_notebook,
    write_notebook,
)
from fsl_helpers.course.publishing.student import make_student_edition
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.files import write_atomically
from fsl_helpers.utils.paths import IN_CHECKOUT, NOTEBOOK_DIRECTORY

DEFAULT_DIRECTORY = Path("fewshot-course")
_KERNEL_STARTUP_SCRIPT = Path(__file__).with_name("kernel_startup.py")
# These packages are installed for other purposes. Their extensions would add menus that need an
# nbgrader course, slow the start, and print notices. The directory disables their front ends.
_JUPYTER_CONFIG_DIRECTORY = Path(__file__).with_name("jupyter_config")
_DISABLED_SERVER_EXTENSIONS = (
    "nbclassic",
    "notebook",
    "nbgrader.server_extensions.assignment_list",
    "nbgrader.server_extensions.course_list",
    "nbgrader.server_extensions.formgrader",
    "nbgrader.server_extensions.validate_assignment",
)


def prepare_lab_directory(
    directory: Path | None, *, student: bool = False, progress: Callable[[str], object] = print
) -> Path:
    """Copy the lessons, assignments and pages that `directory` lacks. No file is overwritten.

    If `directory` holds copies from an older version of the course, the lessons go to its
    subdirectory `edition-MAJOR.MINOR`, where the links between them still resolve.

    Args:
        directory: The destination. None means the lessons of a checkout, which are not copied,
            or else `DEFAULT_DIRECTORY`.
        student: Whether to copy the student edition, which has no solutions.
        progress: Receives the upgrade instructions, if any copy is outdated.

    Returns:
        The root directory for JupyterLab.
    """
    if directory is None and IN_CHECKOUT and not student:
        return NOTEBOOK_DIRECTORY
    directory = directory or DEFAULT_DIRECTORY
    notebooks = find_notebooks(None)
    names = map(get_relative_path, notebooks)
    outdated = [name for name in names if _is_outdated_copy(directory / name)]
    edition = _get_edition()
    destination = directory / f"edition-{edition}" if outdated else directory
    for original in [*notebooks, GLOSSARY, START_PAGE]:
        copy = destination / get_relative_path(original)
        if os.path.lexists(copy):
            if student and b"BEGIN SOLUTION" in copy.read_bytes():
                raise UserError(f"{copy} holds solutions. For --student, choose another directory.")
        elif student and original in notebooks:
            write_notebook(make_student_edition(read_for_copy(original)), copy)
        elif is_assignment(original):
            write_notebook(read_for_copy(original), copy)
        else:
            with write_atomically(copy) as temporary_path:
                shutil.copyfile(original, temporary_path)
    if outdated:
        progress(
            f"{directory} holds notebooks from an older version of the course, which do not run "
            f"with version {edition}: {format_list(outdated, 3)}. They are unchanged. Work in "
            f"{destination}, and copy the functions that you wrote into its exercise cells."
        )
    return directory


def _get_edition() -> str:
    return ".".join(map(str, parse_minor_version(get_course_version())))


def _is_outdated_copy(path: Path) -> bool:
    try:
        return is_outdated(read_notebook(path))
    except UserError, OSError:  # missing, or not a notebook
        return False


def open_lab(directory: Path, options: list[str]) -> int:
    """Run this environment's JupyterLab in `directory`, and return its exit status.

    It opens on the start page, unless `options` set a default URL.
    """
    edition_page = f"edition-{_get_edition()}/{START_PAGE.name}"
    start_page = edition_page if (directory / edition_page).exists() else START_PAGE.name
    if not any(".default_url" in option for option in options):
        options = [*options, f"--LabApp.default_url=/lab/tree/{start_page}"]
    # Kernels inherit this variable. The user's own startup script takes precedence.
    environment = {"PYTHONSTARTUP": str(_KERNEL_STARTUP_SCRIPT), **os.environ}
    config_paths = [os.environ.get("JUPYTER_CONFIG_PATH"), str(_JUPYTER_CONFIG_DIRECTORY)]
    environment["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, config_paths))
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--ServerApp.root_dir={directory}",
        *options,
        *(f"--ServerApp.jpserver_extensions={name}=False" for name in _DISABLED_SERVER_EXTENSIONS),
    ]
    if os.name == "posix":
        os.execve(sys.executable, command, environment)  # Only the server then receives SIGINT.
    return subprocess.call(command, env=environment)
