"""Find the submissions in a directory, and grade them concurrently."""

from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory

from fsl_helpers.course.exercises.grading.execution import execute_cells
from fsl_helpers.course.exercises.grading.marks import (
    Grade,
    collect_written_answers,
    compute_marks,
    find_first_failure,
    shorten_message,
)
from fsl_helpers.course.exercises.grading.matching import (
    Reference,
    assemble_cells,
    identify_reference,
)
from fsl_helpers.course.notebooks import (
    OUTDATED_MESSAGE,
    START_PAGE,
    find_notebooks,
    is_outdated,
    read_notebook,
)
from fsl_helpers.course.runner.kernel import allocate_cores
from fsl_helpers.errors import UserError

MAX_NOTEBOOK_BYTES = 50_000_000
_KERNEL_ENVIRONMENT = {"FEWSHOT_DATA": "", "NBGRADER_EXECUTION": "autograde"}


def find_submissions(directory: Path) -> list[Path]:
    """Return the notebooks at any depth of `directory`, except hidden files and the start page."""
    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory. Pass the directory of the notebooks.")
    paths = [
        path
        for path in sorted(directory.rglob("*.ipynb", case_sensitive=False))
        if not path.is_dir()
        and path.name != START_PAGE.name
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]
    if not paths:
        raise UserError(f"{directory} holds no .ipynb file. Unpack any archives first.")
    return paths


def read_references(instructor_directory: Path | None = None) -> list[Reference]:
    """Read the notebooks in `instructor_directory`, or else the course's own."""
    paths = find_submissions(instructor_directory) if instructor_directory else find_notebooks(None)
    return list(map(Reference.read, paths))


def grade_submissions(
    directory: Path, references: Sequence[Reference], timeout: int, jobs: int | None = None
) -> Iterator[Grade]:
    """Run and grade each notebook in `directory`, in the order of their paths.

    Args:
        directory: Holds the submissions, at any depth.
        references: The instructor's copies, which supply the checks, hidden tests and points.
        timeout: The limit for each cell, in seconds.
        jobs: The number of concurrent kernels. Default: one for each core.
    """
    paths = find_submissions(directory)
    jobs, environment = allocate_cores(len(paths), jobs)

    def grade_submission(path: Path) -> Grade:
        name = path.relative_to(directory).as_posix()
        try:
            return _grade_notebook(path, name, references, timeout, environment)
        except Exception as error:  # A failure in one submission must not stop the others.
            reason = f"It could not be run: {type(error).__name__}: {error}"
            return Grade(name, "crashed", shorten_message(reason))

    # The submissions share one temporary cache, so that a lesson's networks are trained once.
    with TemporaryDirectory(ignore_cleanup_errors=True) as cache_root, ThreadPool(jobs) as pool:
        environment |= _KERNEL_ENVIRONMENT | {"FEWSHOT_CACHE": cache_root}
        yield from pool.imap(grade_submission, paths)


def _grade_notebook(
    path: Path,
    name: str,
    references: Sequence[Reference],
    timeout: int,
    environment: Mapping[str, str],
) -> Grade:
    try:
        if path.stat().st_size > MAX_NOTEBOOK_BYTES:
            raise UserError(f"{path} is over {MAX_NOTEBOOK_BYTES // 10**6} MB. Clear its outputs.")
        submission = read_notebook(path)
        reference = identify_reference(submission, references)
    except (UserError, OSError) as error:
        return Grade(name, "unreadable", str(error).replace(str(path), "The file"))
    if is_outdated(submission):
        reason = f"It {OUTDATED_MESSAGE} Or grade it with the version that it came from."
        return Grade(name, "outdated", reason, reference.name)
    cells = assemble_cells(submission, reference)
    results = execute_cells([cell.source for cell in cells], timeout, environment)
    status, reason = find_first_failure(cells, results, timeout)
    return Grade(
        name,
        status,
        reason,
        reference.name,
        marks=list(compute_marks(reference, cells, results)),
        written_answers=list(collect_written_answers(reference, submission)),
    )
