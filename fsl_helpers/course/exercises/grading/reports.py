"""Write the grades as a CSV file, and a page of feedback for each submission."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from fsl_helpers.course.exercises.grading.marks import Grade
from fsl_helpers.errors import UserError
from fsl_helpers.utils.files import check_writable_directory, check_writable_file
from fsl_helpers.utils.manifest import check_unedited, write_generated_files
from fsl_helpers.utils.tables import encode_csv

_MANIFEST_FILENAME = ".graded"
_COLUMNS = ("submission", "lesson", "status", "score", "out_of", "reason", "to_mark")


def get_feedback_directory(path: Path) -> Path:
    """Return the directory of the feedback that accompanies the grades file `path`."""
    return path.with_name(f"{path.stem}-feedback")


def _get_feedback_name(path: Path, submission: str) -> str:
    return f"{get_feedback_directory(path).name}/{submission}.html"


def check_report_files(path: Path, submissions: Sequence[str]) -> None:
    """Raise `UserError` unless the reports can be written without overwriting an edited file."""
    check_writable_file(path)
    if path.suffix.lower() != ".csv":
        raise UserError(f"--out must be a file that ends in .csv, got {path}.")
    check_writable_directory(get_feedback_directory(path))
    names = [path.name, *(_get_feedback_name(path, submission) for submission in submissions)]
    check_unedited(names, path.with_name(_MANIFEST_FILENAME))


def _simplify_number(value: object) -> object:
    """Write 3.0 as 3, which a spreadsheet reads as a number in every locale."""
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else round(value, 6)


def _encode_table(grades: Sequence[Grade]) -> bytes:
    exercise_count = max(len(grade.marks) for grade in grades)
    rows = []
    for grade in grades:
        points_to_mark = sum(answer.max_points for answer in grade.written_answers if answer.text)
        row = [grade.submission, grade.lesson, grade.status, grade.score, grade.max_score]
        row += [grade.reason, points_to_mark if grade.marks else None]
        row += [mark.message for mark in grade.marks] + [""] * (exercise_count - len(grade.marks))
        rows.append(list(map(_simplify_number, row)))
    header = [*_COLUMNS, *(f"exercise_{index + 1}" for index in range(exercise_count))]
    return encode_csv(header, rows, encoding="utf-8-sig")


def write_reports(grades: Sequence[Grade], path: Path) -> None:
    """Write one CSV row for each of `grades` to `path`, and the feedback beside it."""
    template = Environment(autoescape=True, finalize=_simplify_number).from_string(
        (files(__package__) / "feedback.html").read_text(encoding="utf-8")
    )
    reports = {path.name: _encode_table(grades)}
    for grade in grades:
        page = template.render(grade=grade).encode(errors="backslashreplace")
        reports[_get_feedback_name(path, grade.submission)] = page
    write_generated_files(reports, path.with_name(_MANIFEST_FILENAME))
