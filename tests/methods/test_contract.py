"""The contract that every method satisfies."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from fsl_helpers import METHODS, evaluate
from fsl_helpers.methods import ASSUME_BALANCE, INDUCTIVE
from tests.support.synthetic_episodes import make_episodes

for_each_method = pytest.mark.parametrize("name", METHODS)
# alpha_am's optimiser takes over a second for all the examples of a property test.
METHOD_CASES = [
    pytest.param(name, marks=pytest.mark.slow) if name == "alpha_am" else name for name in METHODS
]
# The Tsallis entropy tolerates mild imbalance, but not queries of a single class.
TSALLIS_METHODS = ("alpha_tim", "alpha_am")


def for_random_episodes(test):
    """Run `test(name, shots, n_query, seed)` for every method, on random episode shapes."""
    with_shapes = given(
        shots=st.lists(st.integers(1, 4), min_size=2, max_size=5),
        n_query=st.integers(1, 25),
        seed=st.integers(0, 10**6),
    )
    return pytest.mark.parametrize("name", METHOD_CASES)(
        settings(max_examples=12)(with_shapes(test))
    )


@for_random_episodes
def test_query_permutation_equivariance(name, shots, n_query, seed):
    support, labels, query, _ = make_episodes(shots, n_query, seed)
    order = torch.randperm(n_query, generator=torch.Generator().manual_seed(seed))
    logits = METHODS[name](support, labels, query)
    assert logits.shape == (3, n_query, len(shots))
    assert_close(METHODS[name](support, labels, query[:, order]), logits[:, order])


@for_random_episodes
def test_support_permutation_equivariance(name, shots, n_query, seed):
    support, labels, query, _ = make_episodes(shots, n_query, seed)
    shifted_labels = (labels + 1) % len(shots)
    expected = METHODS[name](support, labels, query).roll(1, dims=2)
    assert_close(METHODS[name](support.flip(1), shifted_labels.flip(1), query), expected)


@for_random_episodes
def test_batch_independence(name, shots, n_query, seed):
    inputs = make_episodes(shots, n_query, seed)[:3]
    assert_close(METHODS[name](*(x[1:2] for x in inputs)), METHODS[name](*inputs)[1:2])


@for_each_method
def test_inputs_are_not_mutated(name):
    inputs = make_episodes([2, 1, 3], 12)[:3]
    originals = [x.clone() for x in inputs]
    METHODS[name](*inputs)
    assert all(map(torch.equal, inputs, originals, strict=True))


@for_each_method
def test_separable_classes(name):
    support, labels, query, expected = make_episodes([1, 3, 2, 1], 60, noise=0.1)
    assert torch.equal(METHODS[name](support, labels, query).argmax(2), expected)


@for_each_method
def test_single_query(name):
    support, labels, query, expected = make_episodes([2, 2, 2], 3, noise=0.1)
    predictions = [METHODS[name](support, labels, x).argmax(2) for x in query.split(1, dim=1)]
    assert torch.equal(torch.cat(predictions, dim=1), expected)


@for_each_method
def test_inductive_list_matches_behavior(name):
    support, labels, query, _ = make_episodes([2, 2], 9)
    single_logits = METHODS[name](support, labels, query[:, :1])
    batch_logits = METHODS[name](support, labels, query)[:, :1]
    assert torch.allclose(single_logits, batch_logits) == (name in INDUCTIVE)


@pytest.fixture(scope="module")
def evaluate_single_class_queries(bank):
    validation = bank.part("val")
    return partial(
        evaluate, validation.features, validation.labels, shot=5, episodes=30, imbalance=0.001
    )


@pytest.mark.parametrize("name", METHOD_CASES)
def test_assume_balance_list_matches_behavior(evaluate_single_class_queries, name):
    gain = evaluate_single_class_queries(name) - evaluate_single_class_queries("protonet")
    if name in ASSUME_BALANCE or name in TSALLIS_METHODS:
        assert gain.mean < -5
    elif name == "bavardage":  # It starts from soft k-means, and five updates only partly undo it.
        assert gain.mean > -10
    else:
        assert gain.mean > -2


@for_each_method
@pytest.mark.parametrize(
    "transform",
    [torch.zeros_like, torch.ones_like, lambda x: x - 0.5],
    ids=["zeros", "constant", "signed"],
)
def test_degenerate_features_give_finite_logits(name, transform):
    support, labels, query, _ = make_episodes([1, 2], 12)
    logits = METHODS[name](transform(support).float(), labels, transform(query).float())
    assert logits.isfinite().all()


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"alpha_am"}))  # It detaches its inputs.
def test_gradients_reach_features(name):
    support, labels, query, _ = make_episodes([2, 2], 12)
    METHODS[name](support.requires_grad_(), labels, query).square().sum().backward()
    assert 0 < support.grad.norm() < torch.inf


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("laplacianshot", "k", 0),
        ("alpha_tim", "alpha", 0.5),
        ("alpha_am", "beta", 1),
        ("adaptive_graph", "prior", 0),
        ("adaptive_graph", "steps", 0),
        ("pt_map", "steps", -1),
    ],
)
def test_invalid_setting_is_reported(fewshot, tmp_path, blobs, method, name, value):
    np.savez(tmp_path / "bank.npz", features=blobs[0], labels=blobs[1])
    process = fewshot("evaluate", tmp_path / "bank.npz", "--method", method, "-p", name, value)
    assert process.returncode == 1
    assert f"{name}={value}" in process.stderr


@pytest.mark.parametrize("offset", [0, 10_000])
def test_protonet_logits_are_translation_invariant(offset):
    support = torch.tensor([[[1.0, 4.0], [0.0, 0.0], [2.0, 0.0]]]) + offset
    query = torch.tensor([[[1.0, 1.0], [1.0, 4.0]]]) + offset
    logits = METHODS["protonet"](support, torch.tensor([[1, 0, 0]]), query)
    assert_close(logits, torch.tensor([[[-1.0, -9.0], [-16.0, 0.0]]]))
