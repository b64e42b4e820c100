import importlib

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from fsl_helpers.methods import kernel_discriminant

module = importlib.import_module("fsl_helpers.methods.kernel_discriminant")


def make_task(sizes, dim, seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    means, noise, query = (
        torch.randn(count, dim, generator=generator, dtype=torch.float64)
        for count in (len(sizes), len(labels), 7)
    )
    return means[labels] + noise, labels, query


def compute_logits(support, labels, query, **settings):
    return kernel_discriminant(support[None], labels[None], query[None], **settings)[0]


def compute_reference_logits(support, labels, query, gamma):
    """The default settings, with explicit features and a scatter refitted without each row."""

    def compute_means(x, y):
        return torch.stack([x[y == k].mean(dim=0) for k in range(labels.max() + 1)])

    def compute_precision(x, y):
        residuals = x - compute_means(x, y)[y]
        return (torch.eye(x.shape[1]) + residuals.T @ residuals / ridge).inverse()

    x, count, n = torch.cat([support, query]), len(labels), labels.bincount().double()
    x = x - compute_means(support, labels).mean(dim=0)
    x = x / x[:count].square().sum(dim=1).mean().sqrt()
    if gamma:
        x = torch.linalg.cholesky((-gamma * torch.cdist(x, x) ** 2).exp() / (2 * gamma))
        x = x - compute_means(x[:count], labels).mean(dim=0)
    support, query = x[:count], x[count:]
    means = compute_means(support, labels)
    ridge = (support - means[labels]).square().sum() / (count - len(n))
    variances = []
    for row in torch.where(n[labels] > 1)[0]:
        others = support[torch.arange(count) != row], labels[torch.arange(count) != row]
        error = support[row] - compute_means(*others)[labels[row]]
        variances.append(error @ compute_precision(*others) @ error * (1 - 1 / n[labels[row]]))
    noise, precision = torch.stack(variances).mean(), compute_precision(support, labels)
    products = means @ precision @ means.T
    norms = products.diagonal().sqrt()
    signal = max((n * norms**2 - noise).sum() / count, 0.05 * noise)
    mixing = (torch.eye(len(n)) + 0.3 * products / norms / norms[:, None]).inverse()
    return (query @ precision @ means.T / norms) @ mixing / (signal / (signal + noise / n)) ** 0.75


@pytest.mark.parametrize(("gamma", "dim"), [(0, 3), (0.25, 6)])
@settings(max_examples=15)
@given(sizes=st.lists(st.integers(1, 5), min_size=1, max_size=3), seed=st.integers(0, 10**6))
def test_matches_explicit_features(gamma, dim, sizes, seed):
    task = make_task([4, *sizes], dim, seed)
    assert_close(compute_logits(*task, gamma=gamma), compute_reference_logits(*task, gamma))


def test_wide_linear_form_matches_explicit_features(monkeypatch):
    monkeypatch.setattr(module, "_MAX_SCATTER_RANK", 12)
    task = make_task([5, 1, 4], 20, 0)
    assert_close(compute_logits(*task, gamma=0), compute_reference_logits(*task, 0))


def test_large_support_uses_linear_kernel(monkeypatch):
    task = make_task([5, 5], 4, 0)
    expected = compute_logits(*task, gamma=0)
    assert not torch.allclose(compute_logits(*task), expected)
    monkeypatch.setattr(module, "MAX_KERNEL_ROWS", 9)
    assert_close(compute_logits(*task), expected)


def test_invariant_to_origin_and_scale():
    support, labels, query = make_task([3, 1, 6], 5, 0)
    moved = compute_logits(1e3 * support + 1e4, labels, 1e3 * query + 1e4)
    assert_close(moved, compute_logits(support, labels, query))


def test_ignores_direction_of_variation_within_classes():
    labels = torch.arange(200) % 2
    nuisance = torch.linspace(-10, 10, 200) + 4 * labels
    support = F.pad(torch.stack([nuisance, labels.float()], dim=1), (0, 1))
    query = torch.tensor([[8.0, 0, 0], [-4, 1, 0]])  # Each is nearer the other class's mean.
    assert compute_logits(support, labels, query, gamma=0).argmax(dim=1).tolist() == [0, 1]


def test_invalid_setting():
    with pytest.raises(ValueError, match="shrinkage=0"):
        compute_logits(*make_task([2, 2], 3, 0), shrinkage=0)
