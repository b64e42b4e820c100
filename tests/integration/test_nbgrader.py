"""The published course under nbgrader's own commands, whose marks `fewshot grade` must match."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from nbformat.v4 import new_code_cell
from nbgrader.api import Gradebook

from fsl_helpers.course.exercises.grading.grader import grade_submissions
from fsl_helpers.course.exercises.grading.matching import Reference
from fsl_helpers.course.notebooks import (
    CELL_TIMEOUT,
    find_notebooks,
    get_relative_path,
    read_notebook,
    write_notebook,
)
from fsl_helpers.course.publishing.student import make_nbgrader_source, make_student_edition
from tests.support.toy_assignment import fill_in, make_short_lesson, make_toy_assignment

pytestmark = pytest.mark.slow


def run_nbgrader(course, command):
    """Run nbgrader's `command` on every assignment in the directory `course`."""
    arguments = [sys.executable, "-m", "nbgrader", command, "*"]
    # nbgrader runs `alembic`, so it needs the PATH of an activated environment.
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    result = subprocess.run(
        arguments,
        cwd=course,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def write_submission(course, student, name, notebook):
    write_notebook(notebook, course / "submitted" / student / name / f"{name}.ipynb")


def read_scores(course, name):
    """Return each student's (points, maximum points) from the checks."""
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as gradebook:
        return {
            submission.student_id: (submission.code_score, submission.max_code_score)
            for submission in gradebook.assignment_submissions(name)
        }


@pytest.fixture(scope="module")
def course(published, tmp_path_factory):
    """The published nbgrader course and two small notebooks, after `generate_assignment`."""
    directory = tmp_path_factory.mktemp("nbgrader")
    shutil.copytree(published / "nbgrader", directory, dirs_exist_ok=True)
    for name, notebook in {"toy": make_toy_assignment(), "short": make_short_lesson()}.items():
        write_notebook(make_nbgrader_source(notebook), directory / f"source/{name}/{name}.ipynb")
    run_nbgrader(directory, "generate_assignment")
    return directory


def test_generate_assignment_gives_the_student_edition(course, published):
    for path in find_notebooks(None):
        released = read_notebook(course / "release" / path.stem / path.name)
        student = read_notebook(published / "student" / get_relative_path(path))
        assert [(cell.source, cell.metadata) for cell in released.cells] == [
            (cell.source, cell.metadata) for cell in student.cells
        ], path.name


def test_autograde_and_grade_give_the_same_marks(course):
    toy, lesson = make_toy_assignment(), make_short_lesson()
    blank = make_student_edition(toy)
    flawed = fill_in(
        blank,
        toy,
        scale_up="import warnings\ndef scale_up(x):\n    warnings.warn('w')\n    return 10 * x",
        box="class Box:\n    def count(self):\n        return 1.5",
    )
    flawed.cells.append(new_code_cell("def negate(): pass"))
    for student, submission in {"a": fill_in(blank, toy), "b": blank, "c": flawed}.items():
        write_submission(course, student, "toy", submission)
    write_submission(course, "a", "short", fill_in(make_student_edition(lesson), lesson))
    write_submission(course, "b", "short", make_student_edition(lesson))
    run_nbgrader(course, "autograde")
    expected = read_scores(course, "toy")
    assert expected == {"a": (9, 9), "b": (0, 9), "c": (5.5, 9)}
    lesson_scores = read_scores(course, "short")
    assert lesson_scores["a"][0] == lesson_scores["a"][1] > 0
    assert lesson_scores["b"][0] == 0

    for directory in course.glob("submitted/*/short"):
        shutil.rmtree(directory)
    references = [Reference.read(course / "source/toy/toy.ipynb")]
    grades = list(grade_submissions(course / "submitted", references, CELL_TIMEOUT))
    assert {grade.submission[0]: (grade.score, grade.max_score) for grade in grades} == expected
    assert [bool(grade.written_answers[0].text) for grade in grades] == [True, False, True]


@pytest.mark.extended
@pytest.mark.parametrize("path", find_notebooks(None), ids=lambda path: path.stem)
def test_solution_gets_full_marks_and_blank_none(path, course, tmp_path):
    copy = tmp_path / "course"
    shutil.copytree(course, copy, ignore=shutil.ignore_patterns("submitted", "autograded"))
    blank = read_notebook(copy / "release" / path.stem / path.name)
    write_submission(copy, "a", path.stem, fill_in(blank, read_notebook(path)))
    write_submission(copy, "b", path.stem, blank)
    run_nbgrader(copy, "autograde")
    scores = read_scores(copy, path.stem)
    assert scores["a"][0] == scores["a"][1] > 0
    assert scores["b"][0] == 0
    grades = grade_submissions(copy / "submitted", [Reference.read(path)], CELL_TIMEOUT)
    assert {grade.submission[0]: (grade.score, grade.max_score) for grade in grades} == scores
