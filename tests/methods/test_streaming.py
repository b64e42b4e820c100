from functools import partial

import pytest
import torch
from torch.testing import assert_close

from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.evaluation.stream import order_in_runs, stream_accuracies
from fsl_helpers.methods.streaming import Stream
from tests.support.synthetic_episodes import make_episodes


def test_state_size_is_constant():
    support, labels, query, _ = make_episodes([1, 2], 50)
    stream = Stream(support, labels, query_weight=1)
    initial_shapes = [value.shape for value in vars(stream).values() if torch.is_tensor(value)]
    for x in query.unbind(1):
        stream.push(x)
    shapes = [value.shape for value in vars(stream).values() if torch.is_tensor(value)]
    assert shapes == initial_shapes
    assert_close(stream.posterior.sum(dim=(1, 2)), torch.ones(3).double())
    assert_close(stream.counts.sum(dim=(1, 2)), torch.full((3,), 50.0).double())


@pytest.mark.slow
def test_accuracy_increases_with_queries_seen(bank):
    validation = bank.part("val")
    accuracies = stream_accuracies(
        validation.features, validation.labels, Stream, EpisodeConfig(query=16), episodes=1000
    )
    assert accuracies.shape == (1000, 80)
    assert accuracies[:, -10:].mean() > accuracies[:, :5].mean() + 3


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_non_finite_query_leaves_state_unchanged(value):
    support, labels, query, _ = make_episodes([1, 2], 1)
    stream = Stream(support, labels)
    with pytest.raises(ValueError, match="query must be finite"):
        stream.push(query[:, 0].index_fill(1, torch.tensor([3]), value))
    assert_close(stream.push(query[:, 0]), Stream(support, labels).push(query[:, 0]))


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_non_finite_support_is_rejected(value):
    support, labels, _, _ = make_episodes([1, 2], 1)
    with pytest.raises(ValueError, match="support and base_mean must be finite"):
        Stream(support * value, labels)


def test_order_in_runs():
    labels = torch.tensor([[1, 0, 1, 1, 0, 0, 1]])
    assert order_in_runs(labels, 2).tolist() == [[0, 2, 1, 4, 3, 6, 5]]
    assert order_in_runs(labels, 1).tolist() == [list(range(7))]


@pytest.mark.slow
@pytest.mark.parametrize("shot", [1, 5])
def test_runs_are_exploited_at_no_cost_in_random_order(bank, shot):
    validation, protocol = bank.part("val"), EpisodeConfig(shot=shot, query=20)
    run = partial(stream_accuracies, validation.features, validation.labels, Stream, protocol, 150)
    assert run(run_length=20).mean() > run(run_length=20, detect_runs=False).mean() + 4
    assert run().mean() > run(detect_runs=False).mean() - 0.7
    assert run(base_mean=None).mean() > run().mean() - 3
