"""The audit's confidence interval, and suspected label errors."""

import numpy as np
import pytest
from scipy.stats import binomtest

from fsl_helpers.data.user.items import Item
from fsl_helpers.estimators.audit import (
    audit_predictions,
    compute_binomial_interval,
    find_suspected_errors,
)


def make_items(count, label="", is_audit=False, order=0):
    return [Item("", "", label, is_audit=is_audit, label_order=order)] * count


@pytest.mark.parametrize(("correct_count", "count"), [(0, 5), (7, 10), (40, 40)])
def test_interval_matches_scipy(correct_count, count):
    expected = binomtest(correct_count, count).proportion_ci()
    assert compute_binomial_interval(correct_count / count, count) == pytest.approx(expected)


def test_later_examples_are_subtracted_from_the_audit():
    """The pool of 100 was 60% correct, and its 20 examples were all errors: 60 of 80 remain."""
    audit = make_items(12, "a", True, 1) + make_items(8, "b", True, 1)
    for example_order, expected in [(0, 0.6), (2, 0.75)]:
        items = audit + make_items(20, "b", order=example_order) + make_items(60)
        report = audit_predictions(items, ["a"] * 100)
        assert report.overall.estimate == pytest.approx(expected)
        assert report.by_class == {"a": report.overall}
        assert report.recall_counts == {"a": (12, 12), "b": (0, 8)}


def test_unanswered_audit_items_widen_both_bounds():
    answered = make_items(15, "a", True) + make_items(5, "b", True) + make_items(500)
    narrow, wide = (
        audit_predictions(items, ["a"] * len(items)).overall
        for items in (answered, answered + make_items(20, "", True))
    )
    assert wide.estimate == narrow.estimate == 0.75
    assert wide.low < 0.375 < narrow.low
    assert wide.high > narrow.high


@pytest.mark.parametrize("chooses_errors", [True, False])
def test_interval_covers_the_rest_whatever_is_chosen(chooses_errors):
    covered_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        truth = np.where(rng.random(300) < 0.6, "a", "b")
        items, remaining = make_items(300), np.arange(300)
        for order in range(1, 121):
            is_audit = order % 3 == 0
            is_chosen = (truth[remaining] == "b") == chooses_errors
            index = remaining[rng.integers(len(remaining)) if is_audit else is_chosen.argmax()]
            items[index] = Item("", "", truth[index], is_audit=is_audit, label_order=order)
            remaining = remaining[remaining != index]
        interval = audit_predictions(items, ["a"] * 300).overall
        covered_count += interval.low <= np.mean(truth[remaining] == "a") <= interval.high
        assert interval.high - interval.low < 0.5
    assert covered_count >= 92


def test_suspected_errors_are_improbable_and_contradicted():
    probabilities = np.array([[0.9, 0.1], [0.99, 0.01], [np.nan] * 2, [0.001, 0.999], [0.6, 0.4]])
    assert find_suspected_errors(probabilities, np.array([0, 1, 0, 0, 1])).tolist() == [3, 1]
