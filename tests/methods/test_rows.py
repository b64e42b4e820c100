"""Rows that are indices into a feature table give the same logits as tensors."""

from functools import partial, wraps

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from fsl_helpers import METHODS, evaluate
from fsl_helpers.methods import rows
from fsl_helpers.methods.ops import l2_normalize
from fsl_helpers.methods.rows import TABLE_METHODS, FeatureTable, TableRows
from tests.support.synthetic_episodes import make_normal

TABLE_METHOD_NAMES = [name for name, method in METHODS.items() if method in TABLE_METHODS]


@pytest.mark.parametrize("uses_gram", [False, True])
@pytest.mark.parametrize("name", TABLE_METHOD_NAMES)
@settings(max_examples=8)
@given(
    shots=st.lists(st.integers(1, 3), min_size=2, max_size=4),
    n_query=st.integers(1, 12),
    seed=st.integers(0, 10**6),
)
def test_table_rows_match_tensors(name, uses_gram, shots, n_query, seed):
    features = make_normal(seed, 40, 256).float() + 0.5
    labels = torch.arange(len(shots)).repeat_interleave(torch.tensor(shots)).expand(3, -1)
    order = make_normal(seed + 1, 3, 40).argsort()
    support, query = order[:, : sum(shots)], order[:, -n_query:]
    options = {} if name == "protonet" else {"base_mean": features.mean(dim=0)}
    table = FeatureTable(features, episode_count=10**6)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(TableRows, "prefers_gram", lambda *_: uses_gram)
        actual = METHODS[name](
            TableRows(table, support), labels, TableRows(table, query), **options
        )
    expected = METHODS[name](features[support], labels, features[query], **options)
    assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_table_is_preprocessed_once_for_each_argument():
    table, mean = FeatureTable(torch.rand(6, 3), episode_count=1), torch.rand(3)
    assert table.map(l2_normalize, mean) is table.map(l2_normalize, mean)
    assert_close(table.map(l2_normalize, None).squared_norms, torch.ones(6))
    assert table.map(l2_normalize, None) is not table.map(l2_normalize, mean)


def test_gram_matrix_needs_enough_episodes_and_memory(monkeypatch):
    def prefers_gram(episode_count):
        x = TableRows(FeatureTable(torch.empty(2000, 512), episode_count), torch.arange(80)[None])
        return x.prefers_gram(x)

    assert prefers_gram(10_000)
    assert not prefers_gram(10)
    monkeypatch.setattr(rows, "MAX_GRAM_BYTES", 4 * 2000**2 - 1)
    assert not prefers_gram(10_000)


@pytest.mark.parametrize("name", TABLE_METHOD_NAMES)
def test_evaluate_matches_wrapped_method(name):
    """A wrapper gets tensors. The features have a large offset."""

    @wraps(METHODS[name])
    def wrapper(support, support_labels, query):
        assert isinstance(query, torch.Tensor)
        return METHODS[name](support, support_labels, query)

    labels = np.arange(200) % 8
    features = (make_normal(0, 200, 256) + 0.3 * make_normal(1, 8, 256)[labels]).numpy()
    features += 1000 if name == "protonet" else 1
    run = partial(evaluate, features, labels, episodes=60)
    assert np.array_equal(run(name).accuracies, run(wrapper).accuracies)


def test_outlier_does_not_affect_other_episodes():
    labels = np.arange(400) % 20
    features = (make_normal(0, 400, 256) + 0.3 * make_normal(1, 20, 256)[labels]).numpy()
    expected = evaluate(features, labels, "protonet", episodes=100).accuracies
    features[0] = 1e7
    actual = evaluate(features, labels, "protonet", episodes=100).accuracies
    assert np.mean(actual == expected) > 0.7  # A quarter of the episodes contain its class.


def test_kernel_without_gram_matrix():
    features, indices = make_normal(0, 400, 8).float(), make_normal(1, 2, 400).argsort()[:, :301]
    x = TableRows(FeatureTable(features, episode_count=1), indices)
    assert_close(rows.inner_products(x, x), features[indices] @ features[indices].mT)
