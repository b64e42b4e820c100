"""Matching a submission with the instructor's copy."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from fsl_helpers.course.exercises.grading.grader import read_references
from fsl_helpers.course.exercises.grading.matching import (
    assemble_cells,
    identify_reference,
    is_check,
)
from tests.support.toy_notebooks import make_version_0_1_lesson

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def references():
    return read_references()


def test_every_notebook_is_matched_with_and_without_cell_ids(references):
    for reference in references:
        cells = [cell for cell in reference.notebook.cells if cell.cell_type == "code"]
        pasted = [new_code_cell(reference.blank_sources[cell.id]) for cell in cells]
        for submission in (new_notebook(cells=cells), new_notebook(cells=pasted)):
            assert identify_reference(submission, references) is reference
            checks = list(filter(is_check, assemble_cells(submission, reference)))
            assert checks == list(filter(is_check, cells))


def test_version_0_1_is_identified(references):
    assert identify_reference(make_version_0_1_lesson(), references).name == "00_episodes"
