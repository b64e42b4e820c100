"""Turn the results of a submission's cells into marks, by nbgrader's rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from nbgrader.utils import determine_grade, is_grade, is_solution

from fsl_helpers.course.exercises.grading.execution import MAX_FAILED_CELLS, CellResult
from fsl_helpers.course.exercises.grading.matching import Reference, get_grade_id, is_check
from fsl_helpers.course.notebooks import describe_cell, get_defined_names

Status = Literal["graded", "crashed", "timeout", "unreadable", "outdated"]

_MAX_MESSAGE_LENGTH = 400
_ANSWER_ERRORS = ("IncorrectAnswerError", "NotImplementedError")
_ANSI_ESCAPE_PATTERN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FAILURE_MESSAGES = {
    "timeout": "timeout: It did not finish in time.",
    "died": "error: The kernel died.",
    "skipped": f"error: It was not run, since {MAX_FAILED_CELLS} earlier cells did not finish.",
}


@dataclass(frozen=True)
class Mark:
    """The result of one check."""

    exercise: str
    points: float
    max_points: float
    message: str  # "correct", "unsolved", or the kind of failure and its cause


@dataclass(frozen=True)
class WrittenAnswer:
    """An answer that a person must mark."""

    grade_id: str
    max_points: float
    text: str  # empty if the question was not answered, which scores 0


@dataclass(frozen=True)
class Grade:
    """The result of grading one notebook."""

    submission: str  # relative to the directory of submissions
    status: Status
    reason: str = ""
    lesson: str = ""
    marks: list[Mark] = field(default_factory=list)
    written_answers: list[WrittenAnswer] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        """The points from the checks. None, not 0, if they did not run."""
        return sum(mark.points for mark in self.marks) if self.marks else None

    @property
    def max_score(self) -> float | None:
        """The points that the checks can give."""
        return sum(mark.max_points for mark in self.marks) if self.marks else None


def shorten_message(text: str) -> str:
    """Return the beginning of `text`, on one line and without control characters."""
    text = _ANSI_ESCAPE_PATTERN.sub("", text[: 10 * _MAX_MESSAGE_LENGTH])
    words = "".join(character if character.isprintable() else " " for character in text).split()
    return " ".join(words)[:_MAX_MESSAGE_LENGTH]


def _find_error(result: CellResult) -> NotebookNode | None:
    return next((output for output in result.outputs if output.output_type == "error"), None)


def _describe_error(error: NotebookNode) -> str:
    """Omit the traceback, which would show the hidden tests."""
    detail = shorten_message(error.evalue)
    if error.ename == "NotImplementedError":
        return "unsolved"
    if error.ename in ("IncorrectAnswerError", "AssertionError"):
        message = f"wrong: {detail or 'A test failed.'}"
    elif error.ename == "NameError":
        message = f"missing: {detail}"
    else:
        message = f"error: {shorten_message(error.ename)}: {detail}"
    seed = re.search(r"FEWSHOT_TEST_SEED=\d+", "".join(error.traceback))
    return f"{message} ({seed[0]})" if seed else message


def _mark_check(exercise: str, check: NotebookNode, result: CellResult) -> Mark:
    cell = new_code_cell(metadata=check.metadata, outputs=result.outputs)
    points, max_points = determine_grade(cell)
    if result.status != "finished":
        points, message = 0, _FAILURE_MESSAGES[result.status]
    elif error := _find_error(result):
        message = _describe_error(error)
    elif points == max_points:
        message = "correct"
    elif result.outputs[0].output_type == "stream":
        message = f"error: It wrote to stderr: {shorten_message(result.outputs[0].text)}"
    else:
        message = f"partial: {points:g} of {max_points:g}"
    return Mark(exercise, points, max_points, message)


def compute_marks(
    reference: Reference, cells: Sequence[NotebookNode], results: Sequence[CellResult]
) -> Iterator[Mark]:
    """Yield a mark for each check of `reference` that has points, from the executed `cells`."""
    check_results = {
        get_grade_id(cell): result
        for cell, result in zip(cells, results, strict=True)
        if is_check(cell)
    }
    exercise = ""
    for cell in reference.notebook.cells:
        if cell.cell_type == "code" and is_solution(cell):
            exercise = ", ".join(get_defined_names(cell.source))
        elif is_check(cell) and cell.metadata.nbgrader["points"]:
            grade_id = get_grade_id(cell)
            yield _mark_check(exercise or str(grade_id), cell, check_results[grade_id])
            exercise = ""


def collect_written_answers(
    reference: Reference, submission: NotebookNode
) -> Iterator[WrittenAnswer]:
    """Yield the answer in `submission` to each manually marked question of `reference`."""
    submitted_sources = {get_grade_id(cell): cell.source for cell in submission.cells}
    for cell in reference.notebook.cells:
        if is_grade(cell) and is_solution(cell):
            grade_id = get_grade_id(cell)
            text = submitted_sources.get(grade_id, "").strip()
            is_blank = text == reference.blank_sources[grade_id].strip()
            points = cell.metadata.nbgrader["points"]
            yield WrittenAnswer(str(grade_id), points, "" if is_blank else text)


def find_first_failure(
    cells: Sequence[NotebookNode], results: Sequence[CellResult], timeout: int
) -> tuple[Status, str]:
    """Return the status and reason of a submission. A wrong or unsolved answer is not a crash."""
    first_error = ""
    for cell, result in zip(cells, results, strict=True):
        # The source of a check may begin with a hidden test.
        location = f"the check {get_grade_id(cell)}" if is_check(cell) else describe_cell(cell)
        location = shorten_message(location)
        if result.status == "timeout":
            return "timeout", f"Timed out after {timeout} s, in {location}."
        if result.status == "died":
            return "crashed", f"The kernel died in {location}."
        error = _find_error(result)
        has_mark = is_check(cell) and cell.metadata.nbgrader["points"]
        if error and not has_mark and error.ename not in _ANSWER_ERRORS and not first_error:
            first_error = f"{shorten_message(f'{error.ename}: {error.evalue}')} (in {location})"
    return ("crashed" if first_error else "graded"), first_error
