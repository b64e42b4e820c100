"""Choosing the next item to label."""

import numpy as np
import pytest

from fsl_helpers.estimators.active_learning import compute_gains, compute_uncertainty, select_item


def test_uncertainty_is_one_minus_the_margin():
    assert compute_uncertainty(np.array([[0.2, 0.7, 0.1], [0.5, 0, 0.5]])) == pytest.approx(
        [0.5, 1]
    )


def test_gain_is_the_increase_in_weighted_coverage():
    rng = np.random.default_rng(0)
    kernel, weights = rng.random((6, 9)), rng.random(9)
    before = kernel[:2].max(axis=0) @ weights
    expected = [kernel[[0, 1, row]].max(axis=0) @ weights - before for row in range(6)]
    assert compute_gains(kernel, np.arange(6) < 2, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("label_count", "confidence", "expected_cluster"), [(40, 0.5, 1), (40, 0.99, 2), (5, 0.99, 1)]
)
def test_larger_cluster_is_chosen_unless_many_labels_make_it_certain(
    label_count, confidence, expected_cluster
):
    clusters = np.repeat([0, 1, 2], [45, 20, 10])
    p = np.where(clusters == 1, confidence, 0.5)
    is_labelled, rng = np.arange(75) < label_count, np.random.default_rng(0)
    index = select_item(np.eye(3)[clusters], ~is_labelled, is_labelled, np.c_[p, 1 - p], rng)
    assert clusters[index] == expected_cluster
