"""Removing solutions for the student edition."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from fsl_helpers import UserError
from fsl_helpers.course.notebooks import serialize_notebook
from fsl_helpers.course.publishing.student import make_nbgrader_source, make_student_edition
from tests.support.toy_assignment import make_toy_assignment


def get_student_source(cell):
    return make_student_edition(new_notebook(cells=[cell])).cells[0].source


def test_each_solution_becomes_a_stub():
    solution = "def f():\n\t### BEGIN SOLUTION\n\treturn 1\n\t# end  solution\n"
    stub = "def f():\n\t# YOUR CODE HERE\n\traise NotImplementedError()\n"
    assert get_student_source(new_code_cell(solution + solution)) == stub + stub
    answer = new_markdown_cell("Why?\n=== BEGIN SOLUTION ===\nBecause.\n=== END SOLUTION ===")
    assert get_student_source(answer) == "Why?\nYOUR ANSWER HERE"


@pytest.mark.parametrize(
    "delimiters", [[], ["BEGIN"], ["END"], ["END", "BEGIN"], ["BEGIN", "BEGIN", "END"]]
)
def test_unbalanced_delimiters_are_refused(delimiters):
    source = "secret = 1\n" + "".join(f"### {word} SOLUTION\nsecret = 2\n" for word in delimiters)
    with pytest.raises(UserError, match="expected the solution between"):
        get_student_source(new_code_cell(source, metadata={"tags": ["exercise"]}))


def test_misspelled_hidden_test_delimiter_is_refused():
    with pytest.raises(UserError, match="expected the hidden tests between"):
        get_student_source(new_code_cell("### BEGIN HIDEN TESTS\nsecret\n### END HIDDEN TESTS"))


def test_hidden_tests_and_answers_are_removed_once():
    edition = make_student_edition(make_toy_assignment())
    text = serialize_notebook(edition).decode()
    assert not any(secret in text for secret in ("SECRET", "model answer", "instructor's"))
    assert "assert scale_up(1) == 10" in text
    assert make_student_edition(edition) == edition


def test_nbgrader_source_lacks_only_the_answer_cells():
    *kept, _ = make_toy_assignment().cells
    source = make_nbgrader_source(make_toy_assignment())
    assert [cell.source for cell in source.cells] == [cell.source for cell in kept]


def test_version_stamp_is_kept():
    notebook = new_notebook(metadata={"fsl_helpers": {"version": "0.2.0"}, "papermill": {}})
    expected = {"fsl_helpers": {"version": "0.2.0", "edition": "student"}}
    assert make_student_edition(notebook).metadata == expected
