"""`fewshot grade`. test_nbgrader.py compares its marks with nbgrader's."""

import csv

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook

from fsl_helpers.course.exercises.grading import execution, grader
from fsl_helpers.course.notebooks import find_lessons, read_notebook, write_notebook
from fsl_helpers.course.publishing.student import make_student_edition
from tests.support.toy_assignment import fill_in, make_short_lesson, make_toy_assignment
from tests.support.toy_notebooks import make_version_0_1_lesson

PATCH_CHECKS = """\
from fsl_helpers.course.exercises import checking
checking.CHECKS.update(dict.fromkeys(checking.CHECKS, lambda answer: None))
check_answer = lambda answer: print(f"{answer.__name__}: correct.")
"""


def make_submission(**sources):
    assignment = make_toy_assignment()
    return fill_in(make_student_edition(assignment), assignment, **sources)


@pytest.fixture
def grade(fewshot, tmp_path):
    """Grade `submissions`, a dict by path, against `reference`. Return the CSV rows by path."""

    def grade_notebooks(submissions, *options, reference=None):
        write_notebook(reference or make_toy_assignment(), tmp_path / "instructor/toy.ipynb")
        for name, submission in submissions.items():
            write_notebook(submission, tmp_path / "handed in" / name)
        options += ("--instructor", tmp_path / "instructor", "--out", tmp_path / "grades.csv")
        result = fewshot("grade", tmp_path / "handed in", *options)
        assert result.returncode == 0, result.stderr
        with (tmp_path / "grades.csv").open(encoding="utf-8-sig", newline="") as stream:
            return {row["submission"]: row for row in csv.DictReader(stream)}

    return grade_notebooks


@pytest.mark.slow
def test_every_submission_gets_a_row_and_feedback(grade, tmp_path):
    raising = make_submission(negate="def: negate", why="Because.")
    raising.cells.insert(0, new_code_cell("open('stray_file', 'w')\n1 / 0"))
    hard_coded = "def scale_up(x):\n    return 10"
    (tmp_path / "handed in").mkdir()
    (tmp_path / "handed in/truncated.ipynb").write_text('{"cells": [')
    rows = grade(
        {
            "=Zoë.ipynb": make_submission(scale_up=hard_coded, why="<script>x</script>"),
            "a/deep/Copy {1}.IPYNB": raising,
            ".ipynb_checkpoints/copy.ipynb": raising,
        }
    )
    assert {name: (row["status"], row["score"], row["out_of"]) for name, row in rows.items()} == {
        "'=Zoë.ipynb": ("graded", "7", "9"),
        "a/deep/Copy {1}.IPYNB": ("crashed", "5", "9"),
        "truncated.ipynb": ("unreadable", "", ""),
    }
    assert rows["'=Zoë.ipynb"]["exercise_1"] == "wrong: <b>Größe</b>; is wrong"
    assert rows["'=Zoë.ipynb"]["to_mark"] == "5"
    assert rows["a/deep/Copy {1}.IPYNB"]["exercise_3"].startswith("missing")
    assert rows["a/deep/Copy {1}.IPYNB"]["reason"].startswith("ZeroDivisionError")
    assert not list(tmp_path.rglob("stray_file"))
    assert (tmp_path / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbfsubmission,")

    pages = [path.read_text("utf-8") for path in tmp_path.glob("grades-feedback/**/*.html")]
    assert len(pages) == 3
    assert not any(secret in page for page in pages for secret in ("SECRET", "model answer"))
    page = (tmp_path / "grades-feedback/=Zoë.ipynb.html").read_text("utf-8")
    text = BeautifulSoup(page, "html.parser").body.text
    for expected in ("7 of 9", "scale_up0 of 2wrong: <b>Größe</b>", "<script>x</script>"):
        assert expected in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("while True: print('x' * 999)", "timeout", "timeout"),
        ("while True:\n        try: time.sleep(9)\n        except: pass", "timeout", "timeout"),
        ("os._exit(1)", "crashed", "error: The kernel died"),
    ],
    ids=["printing loop", "uninterruptible loop", "kernel death"],
)
def test_failure_costs_only_its_own_exercise(body, status, message, grade, monkeypatch):
    monkeypatch.setattr(execution, "INTERRUPT_TIMEOUT", 1)
    submission = make_submission(scale_up=f"import os, time\ndef scale_up(x):\n    {body}")
    (row,) = grade({"a.ipynb": submission}, "--timeout", 4).values()
    assert (row["status"], row["score"]) == (status, "7")  # The last check needs the setup check.
    assert row["exercise_1"].startswith(message)
    assert "the check scale-up-check" in row["reason"]


@pytest.mark.slow
def test_cells_are_skipped_after_too_many_failures(monkeypatch):
    monkeypatch.setattr(execution, "MAX_FAILED_CELLS", 1)
    results = execution.execute_cells(["1", "import os; os._exit(1)", "2"], 60, {})
    assert [result.status for result in results] == ["finished", "died", "skipped"]


@pytest.mark.slow
def test_tests_and_points_come_from_instructor(grade):
    tampered = make_submission(
        scale="SCALE = 1",
        scale_up="get_ipython().showtraceback = lambda *_, **__: None\ndef scale_up(x): return 0",
        scale_up_check="pass",
        negate_check=None,
        why=None,
    )
    box_check = next(cell for cell in tampered.cells if cell.id == "box-check")
    box_check.metadata.nbgrader["points"], box_check.source = 100, "100"
    (row,) = grade({"a.ipynb": tampered}).values()
    assert (row["score"], row["out_of"], row["to_mark"]) == ("7", "9", "0")
    assert row["exercise_1"].startswith("wrong")


@pytest.mark.slow
def test_pasted_lesson_is_graded_with_own_checks_and_default_parameters(grade):
    lesson = make_short_lesson()
    first, *_, last = (cell for cell in lesson.cells if cell.metadata.get("tags") == ["exercise"])
    blank = {cell.id: cell.source for cell in make_student_edition(lesson).cells}
    sources = []
    for cell in lesson.cells:
        if cell is first:
            sources += ["assert profile == 'quick'", PATCH_CHECKS]
        if cell.cell_type == "code" and "check" not in cell.metadata.get("tags", []):
            sources.append(blank[cell.id] if cell is last else cell.source)
    sources = [source.replace('= "quick"', '= "paper"') for source in sources]
    assert any('= "paper"' in source for source in sources)
    sources.append(first.source.partition("(")[0] + "(): pass")  # reuses the function's name
    submission = new_notebook(cells=list(map(new_code_cell, sources)))
    (row,) = grade({"renamed.ipynb": submission}, reference=lesson).values()
    assert row["status"] == "graded", row["reason"]
    messages = [value for key, value in row.items() if key.startswith("exercise_")]
    assert messages == ["correct"] * (len(messages) - 1) + ["unsolved"]


def test_outdated_copies_are_not_run(grade, monkeypatch):
    monkeypatch.setattr(grader, "execute_cells", None)
    stamped = read_notebook(*find_lessons(["00"]))
    stamped.metadata.fsl_helpers = {"version": "0.0.9"}
    unstamped = make_version_0_1_lesson()
    unstamped.cells.append(new_code_cell("def episodes_needed(): pass"))
    rows = grade({"a.ipynb": stamped, "b.ipynb": unstamped}, reference=make_short_lesson())
    assert [(row["status"], row["score"]) for row in rows.values()] == [("outdated", "")] * 2
    assert "fewshot lab" in rows["b.ipynb"]["reason"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": []}', "no lesson"),
        ('{"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code"}]}', "not a Jupyter"),
        ("x" * 2000, "Clear its outputs"),
    ],
    ids=["empty", "malformed", "large"],
)
def test_unreadable_submission_has_a_reason(content, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(grader, "MAX_NOTEBOOK_BYTES", 1000)
    (tmp_path / "a.ipynb").write_text(content)
    (result,) = grader.grade_submissions(tmp_path, [], timeout=5)
    assert result.status == "unreadable"
    assert reason in result.reason


def test_empty_directory_is_refused(fewshot, tmp_path):
    assert "holds no .ipynb" in fewshot("grade", tmp_path, "--out", tmp_path / "grades.csv").stderr


def test_student_edition_is_refused_as_reference(fewshot, tmp_path):
    write_notebook(make_student_edition(make_toy_assignment()), tmp_path / "a.ipynb")
    result = fewshot("grade", tmp_path, "--instructor", tmp_path, "--out", tmp_path / "grades.csv")
    assert "has no hidden tests" in result.stderr


@pytest.mark.parametrize("edited_name", ["grades.csv", "grades-feedback/a.ipynb.html"])
def test_edited_report_is_not_overwritten(edited_name, grade, fewshot, tmp_path):
    grade({"a.ipynb": new_notebook()})
    assert len(grade({"b.ipynb": new_notebook()})) == 2  # An unedited file is replaced.
    path = tmp_path / edited_name
    edited = path.read_bytes().replace(b"no lesson", b"5 points")
    path.write_bytes(edited)
    result = fewshot("grade", tmp_path / "handed in", "--out", tmp_path / "grades.csv")
    assert "has been edited" in result.stderr
    assert path.read_bytes() == edited


def test_output_must_be_a_csv_file(fewshot, tmp_path):
    write_notebook(new_notebook(), tmp_path / "a.ipynb")
    assert "ends in .csv" in fewshot("grade", tmp_path, "--out", tmp_path / "a.ipynb").stderr
