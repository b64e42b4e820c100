"""Lesson 08's network, loss and training loop produce its results."""

import pytest

from tests.support.lesson_cells import run_cells

pytestmark = pytest.mark.slow

EDITS = {
    "network": {
        "conditional-mlp": ("x @ self.x_weight + one_hot", "x @ self.x_weight + 0 * one_hot")
    },
    "loss": {"m2-loss": ("alpha * F.cross_entropy", "-alpha * F.cross_entropy")},
    "loop": {"loop": ("loss.backward()", "(0 * loss).backward()")},
}
# The other methods, the exercises' experiments, and the analyses of the bundled models.
SKIPPED_IDS = [
    "baselines-run",
    "attempts",
    "m2-train",
    "styles",
    "style-explorer",
    "analogies",
    "cost",
    "class-prior",
    "fixmatch",
]


def compute_test_error(edits):
    """The value recorded as "M1+M2/100labels", for one epoch of training."""
    parameters = {"epochs": 1, "extension": False, "device": "cpu"}
    namespace = run_cells("08", "test", parameters, edits, SKIPPED_IDS)
    return namespace["errors"]["M1+M2", 100].mean


@pytest.fixture(scope="module")
def unedited_error():
    return compute_test_error({})


def test_unedited_rerun_gives_same_result(unedited_error):
    assert compute_test_error({}) == unedited_error


@pytest.mark.parametrize("component", EDITS)
def test_edit_changes_result(component, unedited_error):
    assert compute_test_error(EDITS[component]) > unedited_error + 2
