"""`fewshot lab`, with the server replaced. test_installation.py starts a real one."""

import re

import pytest

from fsl_helpers.course import lab
from fsl_helpers.course.exercises.grading.grader import find_submissions
from fsl_helpers.course.lab import open_lab
from fsl_helpers.course.notebooks import (
    START_PAGE,
    get_course_version,
    list_assignments,
    list_lessons,
    read_notebook,
    write_notebook,
)
from tests.support.toy_notebooks import make_version_0_1_lesson

FILENAMES = [
    *(path.name for path in list_lessons()),
    "assignments",
    "glossary.md",
    "start_here.ipynb",
]
EDITION = "edition-" + ".".join(get_course_version().split(".")[:2])


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """The (directory, options) of each launch of JupyterLab."""
    calls = []
    monkeypatch.setattr(lab, "open_lab", lambda *arguments: calls.append(arguments) or 0)
    return calls


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_edited_copy_is_never_overwritten(fewshot, tmp_path):
    directory = lab.prepare_lab_directory(tmp_path / "course")
    assert sorted(path.name for path in directory.iterdir()) == FILENAMES
    copy = directory / "00_episodes.ipynb"
    copy.write_bytes(copy.read_bytes().replace(b"long tail", b"my notes"))
    before = read_files(directory)
    assert fewshot("lab", directory).stdout == ""
    assert "holds solutions" in fewshot("lab", directory, "--student").stderr
    assert "would overwrite" in fewshot("run", "00", "--out", directory).stderr
    assert read_files(directory) == before


@pytest.mark.parametrize("options", [[], ["--student"]])
def test_new_edition_is_created_beside_outdated_copy(fewshot, launches, tmp_path, options):
    old_copy, new_copy = tmp_path / "00_episodes.ipynb", tmp_path / EDITION / "00_episodes.ipynb"
    write_notebook(make_version_0_1_lesson(), old_copy)
    old_content = old_copy.read_bytes()
    result = fewshot("lab", tmp_path, *options)
    assert result.returncode == 0, result.stderr
    assert "older version" in result.stdout
    assert f"Work in {new_copy.parent}" in result.stdout
    assert launches == [(tmp_path, [])]
    assert old_copy.read_bytes() == old_content
    assert sorted(path.name for path in new_copy.parent.iterdir()) == FILENAMES
    assert (b"BEGIN SOLUTION" in new_copy.read_bytes()) == (not options)
    assignment = new_copy.parent / "assignments" / list_assignments()[0].name
    assert (b"BEGIN HIDDEN TESTS" in assignment.read_bytes()) == (not options)

    new_copy.write_bytes(new_copy.read_bytes().replace(b"long tail", b"my notes"))
    before = read_files(tmp_path)
    assert fewshot("lab", tmp_path, *options).stdout == result.stdout
    assert read_files(tmp_path) == before


def test_older_stamp_is_outdated(fewshot, tmp_path):
    notebook = read_notebook(list_lessons()[0])
    notebook.metadata.fsl_helpers = {"version": "0.0.9"}
    write_notebook(notebook, tmp_path / FILENAMES[0])
    assert "older version" in fewshot("lab", tmp_path).stdout
    assert (tmp_path / EDITION / FILENAMES[0]).exists()


def test_corrupt_copy_is_kept(fewshot, tmp_path):
    (tmp_path / FILENAMES[0]).write_text('{"cells": [')
    assert fewshot("lab", tmp_path).returncode == 0
    assert (tmp_path / FILENAMES[0]).read_text() == '{"cells": ['


@pytest.mark.parametrize(("arguments", "expected"), [([], "notebooks"), (["course"], "course")])
def test_options_are_forwarded(fewshot, launches, monkeypatch, tmp_path, arguments, expected):
    monkeypatch.chdir(tmp_path)
    fewshot("lab", *arguments, "--port=8890", "--no-browser")
    ((directory, options),) = launches
    assert directory.name == expected
    assert options == ["--port=8890", "--no-browser"]


def test_directory_after_options_is_refused(fewshot, tmp_path):
    assert "DIR first" in fewshot("lab", "--no-browser", tmp_path).stderr


def test_start_page_links_to_every_lesson_in_order():
    cells = {cell.id: cell.source for cell in read_notebook(START_PAGE).cells}
    assert re.findall(r"\]\((.+?)\)", cells["lessons"]) == [path.name for path in list_lessons()]
    assert set(re.findall(r"\]\((.+?)\)", "".join(cells.values()))) <= set(FILENAMES)


def test_start_page_is_not_a_submission(tmp_path):
    lab.prepare_lab_directory(tmp_path)
    expected = [path.name for path in (*list_lessons(), *list_assignments())]
    assert [path.name for path in find_submissions(tmp_path)] == expected


@pytest.mark.parametrize(
    ("has_edition", "options", "expected_url"),
    [
        (False, [], "/lab/tree/start_here.ipynb"),
        (True, [], f"/lab/tree/{EDITION}/start_here.ipynb"),
        (False, ["--LabApp.default_url=/doc"], "/doc"),
    ],
)
def test_default_url_is_start_page(monkeypatch, tmp_path, has_edition, options, expected_url):
    calls = []
    monkeypatch.setattr(lab.os, "execve", lambda *_: None)
    monkeypatch.setattr(lab.subprocess, "call", lambda command, env: calls.append((command, env)))
    monkeypatch.setenv("PYTHONSTARTUP", "mine.py")
    lab.prepare_lab_directory(tmp_path / EDITION if has_edition else tmp_path)
    open_lab(tmp_path, options)
    ((command, environment),) = calls
    urls = [argument.partition("=")[2] for argument in command if ".default_url" in argument]
    assert urls == [expected_url]
    assert environment["PYTHONSTARTUP"] == "mine.py"
