"""The networks, losses and loops that lesson 09 shows produce the accuracies that it records."""

import numpy as np
import pytest

from tests.support.lesson_cells import run_cells

pytestmark = pytest.mark.slow

PARAMETERS = {"draws": 1, "generated": 30, "device": "cpu"}
SUBSAMPLED_TAILS = """
def subsample(images, stride):
    return replace(images, items=images.items[::stride], labels=images.labels[::stride])

tails = {
    split: replace(tail, base=subsample(tail.base, 8), pool=subsample(tail.pool, 30))
    for split, tail in load_lesson_long_tail(lesson).items()
}"""
SMALL_RUN_EDITS = {
    "tails": ("tails = load_lesson_long_tail(lesson)", SUBSAMPLED_TAILS),
    "step-counts": ("}", "}\nstep_counts = dict.fromkeys(step_counts, 4)"),
}
SKIPPED_IDS = ("baselines-run", "embeddings", "residual", "combine")
METHOD_NAMES = ("none", "VAE", "GAN")


def compute_test_accuracies(edits=None):
    """Method name -> its test accuracies at every logit bias, from which the record is read."""
    namespace = run_cells("09", "test", PARAMETERS, SMALL_RUN_EDITS | (edits or {}), SKIPPED_IDS)
    return {name: namespace["results"][name, 1]["plain"].scores.values for name in METHOD_NAMES}


@pytest.fixture(scope="module")
def unedited_accuracies():
    return compute_test_accuracies()


@pytest.mark.parametrize(
    ("edits", "expected_changed"),
    [
        pytest.param({}, [], id="unedited"),
        pytest.param(
            {"conv-block": ("nn.ReLU(inplace=True)", "nn.Softplus()")},
            ["none", "VAE", "GAN"],
            id="embedding network",
        ),
        pytest.param(
            {"decoder": ("source + f_z - f_minus_z", "f_z")}, ["VAE", "GAN"], id="decoder"
        ),
        pytest.param({"vae-loss": ("return (loss", "return (-loss")}, ["VAE"], id="VAE loss"),
        pytest.param(
            {"loop": ("loss.backward()", "(loss / 2).backward()")},
            ["none", "VAE", "GAN"],
            id="loop",
        ),
        pytest.param({"generator-loss": ("return F", "return -F")}, ["GAN"], id="GAN loss"),
        pytest.param({"gan-loop": ("generator_optimizer.step()", "pass")}, ["GAN"], id="GAN loop"),
    ],
)
def test_edit_changes_only_the_dependent_results(unedited_accuracies, edits, expected_changed):
    accuracies = compute_test_accuracies(edits)
    changed = [
        name
        for name in METHOD_NAMES
        if not np.array_equal(accuracies[name], unedited_accuracies[name])
    ]
    assert changed == expected_changed
