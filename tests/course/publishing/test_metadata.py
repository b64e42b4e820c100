"""The nbgrader and slideshow metadata that `fewshot refresh` derives."""

from copy import deepcopy

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from fsl_helpers import UserError
from fsl_helpers.course.notebooks import find_notebooks, get_tags, read_notebook
from fsl_helpers.course.publishing.metadata import derive_slide_type, update_metadata
from tests.support.toy_assignment import make_toy_assignment


@pytest.mark.parametrize("path", find_notebooks(None), ids=lambda path: path.stem)
def test_metadata_is_fresh_and_each_exercise_has_a_check(path):
    notebook = read_notebook(path)
    committed = deepcopy([cell.metadata for cell in notebook.cells])
    update_metadata(notebook)
    assert [cell.metadata for cell in notebook.cells] == committed, "Run: fewshot refresh"
    for index, cell in enumerate(notebook.cells):
        if "exercise" in get_tags(cell):
            assert "check" in get_tags(notebook.cells[index + 1]), cell.id


def test_metadata_follows_the_tags():
    notebook = make_toy_assignment()
    update_metadata(notebook)
    cells = {cell.id: cell for cell in notebook.cells}
    cells["box-check"].metadata.tags = ["check", "points:0.5"]
    cells["scale"].metadata.tags = []
    cells["aside"].metadata.nbgrader = {"grade_id": "from-the-toolbar"}
    update_metadata(notebook)
    assert cells["box-check"].metadata.nbgrader.points == 0.5
    assert "nbgrader" not in cells["scale"].metadata
    assert "nbgrader" in cells["aside"].metadata


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (["check"], "points:N"),
        (["check", "points:-1"], "points:N"),
        (["check", "points:inf"], "points:N"),
        (["check", "points:1", "points:2"], "points:N"),
        (["check", "exercise"], "exclude one another"),
        (["written", "points:1"], "needs a markdown cell"),
        (["slide:skipp"], "Did you mean 'skip'"),
    ],
)
def test_invalid_tags_are_refused(tags, message):
    with pytest.raises(UserError, match=message):
        update_metadata(new_notebook(cells=[new_code_cell("x", metadata={"tags": tags})]))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (new_markdown_cell("## Section\nProse"), "slide"),
        (new_markdown_cell("Therefore $$x$$"), "subslide"),
        (new_markdown_cell("Prose"), "notes"),
        (new_markdown_cell("Prose", metadata={"tags": ["slide:fragment"]}), "fragment"),
        (new_code_cell("def f(): pass"), "subslide"),
        (new_code_cell("def f(): pass", metadata={"jupyter": {"source_hidden": True}}), "skip"),
        (new_code_cell("x = 1\nplot_bars(x)"), "subslide"),
        (new_code_cell("show_message('x')"), "skip"),
    ],
)
def test_slide_type(cell, expected):
    assert derive_slide_type(cell) == expected
