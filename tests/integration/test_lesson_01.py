"""Lesson 01's visible network, loss and loop produce the result that it records."""

from functools import cache
from unittest.mock import patch

import pytest

from fsl_helpers.course.lesson import Lesson
from fsl_helpers.data import image_examples
from tests.support.lesson_cells import run_cells

pytestmark = pytest.mark.slow

PARAMETERS = {"train_episodes": 8, "episodes": 100, "shots": [1], "query": 5, "device": "cpu"}
SKIPPED_CELL_IDS = [
    "linear-encoder-code",
    "explorer-code",
    "handwriting-code",
    "handwriting-figure",
]


def load_first_classes(*args, **kwargs):
    """`image_examples`, reduced to 30 classes, which is the training way."""
    examples = image_examples(*args, **kwargs)
    return type(examples)(examples.items[:600], examples.labels[:600])


def run_lesson(edits=None):
    """Return the 1-shot accuracy that the lesson records after `edits`."""
    with (
        patch("fsl_helpers.data.image_examples", load_first_classes),
        patch.object(Lesson, "record_metric") as record_metric,
    ):
        run_cells("01", "record", PARAMETERS, edits, SKIPPED_CELL_IDS)
    return dict(call.args for call in record_metric.call_args_list)["1shot/protonet"].mean


get_unedited_accuracy = cache(run_lesson)


def test_unedited_rerun_records_the_same_accuracy():
    assert run_lesson() == get_unedited_accuracy()


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param({"network": ("nn.ReLU()", "nn.Tanh()")}, id="network"),
        pytest.param({"episode-loss": ("return -", "return ")}, id="loss"),
        pytest.param({"train-code": ("optimizer.zero_grad()", "pass")}, id="loop"),
    ],
)
def test_edit_changes_the_recorded_accuracy(edits):
    assert run_lesson(edits) != pytest.approx(get_unedited_accuracy(), abs=0.05)
