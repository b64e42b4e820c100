from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from fsl_helpers import evaluate
from fsl_helpers.evaluation.base_statistics import estimate_base_covariance, whiten_features
from fsl_helpers.methods.adaptive_graph import leave_one_out_cosine
from tests.support.synthetic_episodes import make_reference_episode


def test_leave_one_out_cosine():
    Q = make_reference_episode().Q
    R = torch.rand(3, len(Q), generator=torch.Generator().manual_seed(0)).double()
    sums = R @ Q
    expected = F.cosine_similarity(sums[:, None] - R[:, :, None] * Q, Q, dim=2)
    assert_close(leave_one_out_cosine(sums @ Q.T, sums.square().sum(1, keepdim=True), R), expected)


@pytest.mark.slow
@pytest.mark.parametrize("shot", [1, 5])
def test_beats_baselines_under_imbalance(bank, shot):
    validation = bank.part("val")
    run = partial(evaluate, validation.features, validation.labels, shot=shot, episodes=400)
    for imbalance in (2, 0.001):
        accuracy = run("adaptive_graph", imbalance=imbalance).mean
        assert accuracy > run("simpleshot", imbalance=imbalance).mean + 1
        assert accuracy > run("graph_interpolation", imbalance=imbalance).mean + 1
    assert run("pt_map", imbalance=0.001).mean < 25


def test_base_covariance_is_equivalent_to_whitened_features(bank):
    validation, covariance = bank.part("val"), estimate_base_covariance(bank)
    run = partial(evaluate, labels=validation.labels, method="adaptive_graph", episodes=30)
    actual = run(validation.features, base_covariance=covariance)
    assert abs((actual - run(whiten_features(validation, covariance))).values).mean() < 0.2
    assert abs((actual - run(validation.features)).values).mean() > 2
