"""`fewshot publish`."""

import base64
import html
import io
import json
import re

import pytest
from nbformat.v4 import new_code_cell, new_output
from PIL import Image

from benchmarks.browser import CHROMIUM
from fsl_helpers.course.notebooks import (
    PLOTLY_MIME_TYPE,
    START_PAGE,
    list_lessons,
    read_notebook,
    write_notebook,
)
from fsl_helpers.course.publishing import editions
from tests.support.solution_search import find_private_blocks, list_private_blocks
from tests.support.toy_notebooks import write_toy_lesson

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def skip_wheel(monkeypatch):
    """The wheel takes seconds to build, and the fixture `published` has a real one."""
    monkeypatch.setattr(editions, "build_student_wheel", lambda source: ("toy.whl", b""))


def read_sources(directory):
    return {
        path.name: "\n".join(cell.source for cell in read_notebook(path).cells)
        for path in directory.rglob("*.ipynb")
    }


def test_only_instructors_edition_contains_solutions(published):
    pages = {
        path.name: html.unescape(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")))
        for path in (published / "site").glob("*.html")
    }
    assert "raise NotImplementedError" in pages["00_episodes.slides.html"]
    assert not any("SOLUTION" in page for page in pages.values())
    assert find_private_blocks(pages | read_sources(published / "student")) == []
    found = find_private_blocks(read_sources(published / "instructor"))
    assert {cell_id for _, cell_id in found} == {cell_id for cell_id, _ in list_private_blocks()}


def test_links_between_published_notebooks_resolve(published):
    for path in (published / "student").rglob("*.ipynb"):
        for target in re.findall(r"\]\(([\w./]+\.ipynb)", path.read_text(encoding="utf-8")):
            assert (path.parent / target).exists(), f"{path.name}: {target}"


def test_assignment_is_selected_by_number(fewshot, tmp_path):
    assert fewshot("publish", "a5", "--out", tmp_path).returncode == 0
    assert [path.name for path in tmp_path.glob("student/*/*")] == ["5_audit.ipynb"]
    result = fewshot("publish", tmp_path / "student/assignments/5_audit.ipynb", "--out", tmp_path)
    assert "is a student edition" in result.stderr


def test_student_edition_has_start_page(published):
    assert (published / "student" / START_PAGE.name).read_bytes() == START_PAGE.read_bytes()


def test_site_has_a_note_for_each_lessons_explorer(published):
    for lesson in list_lessons():
        page = (published / "site" / f"{lesson.stem}.html").read_text(encoding="utf-8")
        assert "The controls are in the notebook" in page, lesson.name


def test_republishing_never_overwrites_edited_file(fewshot, tmp_path):
    command = ("publish", "00", "--no-refresh", "--out", tmp_path)
    copy = tmp_path / "student" / "00_episodes.ipynb"
    assert fewshot(*command).returncode == 0
    assert fewshot(*command, "--source", "git+https://example.org/course").returncode == 0
    assert 'course = "git+https://example.org/course"' in read_notebook(copy).cells[1].source
    edited = copy.read_bytes().replace(b"YOUR CODE", b"my answer")
    copy.write_bytes(edited)
    assert "has been edited" in fewshot(*command).stderr
    assert copy.read_bytes() == edited


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_publishing_refreshes_outputs_but_not_sources(fewshot, tmp_path, monkeypatch):
    figure = {"data": [{"type": "bar", "y": [1], "name": "New trace"}], "layout": {"height": 321}}
    body = f"display({{{PLOTLY_MIME_TYPE!r}: {figure!r}}}, raw=True)"
    lesson = write_toy_lesson(tmp_path / "course" / "toy.ipynb", body)
    notebook = read_notebook(lesson)
    stale_bundle = {PLOTLY_MIME_TYPE: {"data": []}, "image/png": "stale"}
    notebook.cells[3].outputs = [new_output("display_data", stale_bundle)]
    notebook.cells.append(
        new_code_cell("# edited", metadata={"tags": ["source:protonet.protonet"]})
    )
    write_notebook(notebook, lesson)
    monkeypatch.setattr(editions, "NOTEBOOK_DIRECTORY", lesson.parent)
    result = fewshot("publish", lesson, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr

    cells = read_notebook(lesson).cells
    assert cells[-1].source == "# edited"
    (output,) = cells[3].outputs
    assert "New trace" in json.dumps(output.data[PLOTLY_MIME_TYPE])
    assert Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).height == 321
    assert '"name":"New trace"' in (tmp_path / "out/site/toy.html").read_text(encoding="utf-8")
