"""Checks for the exercises of lesson 10."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.gradients import assert_gradient


# Each mapping is label -> (number of correct rows, number of rows).
@for_each_case(
    (2, 6, {0: (1, 4), 1: (6, 7), 2: (1, 2)}),
    (1, 4, {0: (5, 8), 1: (0, 1), 2: (2, 3), 3: (2, 2)}),
    (5, 9, {3: (2, 9), 7: (3, 4)}),
)
def check_balanced_top_k_accuracy(
    answer: Callable[..., Any], k: int, class_count: int, counts: dict[int, tuple[int, int]]
) -> None:
    correct_counts, class_sizes = torch.tensor([*counts.values()]).T
    labels = torch.tensor([*counts]).repeat_interleave(class_sizes)
    # The 0-based rank of the true class is k − 1 in a correct row, and k in an incorrect one.
    ranks = torch.cat([k - (torch.arange(n) < correct).long() for correct, n in counts.values()])
    all_ranks = (torch.arange(class_count) + (ranks - labels)[:, None]) % class_count
    logits = 0.9 * torch.rand(all_ranks.shape) - all_ranks
    order = torch.randperm(len(labels))
    expected = 100 * (correct_counts / class_sizes).mean()
    mistakes = {
        "Average within each class first, then over the classes.": (
            100 * correct_counts.sum() / len(labels)
        ),
        "Return a percentage.": expected / 100,
    }
    hint = "Average over the classes that occur in `labels`. `logits.topk(k).indices` may help."
    assert_answer(answer(logits[order], labels[order], k), expected, hint, mistakes)


@for_each_case((4, 3), (7, 5), (12, 8), (6, 4))
def check_best_pair(answer: Callable[..., Any], centroid_count: int, dim: int) -> None:
    centroids, direction = 3 * torch.randn(centroid_count, dim), torch.randn(dim)
    c, d, distant, *_ = torch.randperm(centroid_count).tolist()
    # c − d is short and exactly parallel. The pairs with `distant` have larger inner products.
    centroids[c] = centroids[d] + 0.3 * direction
    centroids[distant] += 20 * direction + 5 * torch.randn(dim)
    mistakes = {
        "Normalize each difference, or the inner product favors long ones.": (
            distant,
            int((centroids @ direction).argmin()),
        ),
        "c and d are swapped: c − d must have the direction of `difference`.": (d, c),
    }
    hint = "Try every ordered pair. A pair with c = d has no direction: do not divide by its 0."
    assert_answer(answer(2 * direction, centroids), (c, d), hint, mistakes)


@for_each_case((4, 6), (9, 2), (5, 5))
def check_fit_analogy_weights(answer: Callable[..., Any], row_count: int, dim: int) -> None:
    # Each input occurs twice, with opposite residuals, so `expected` has the least squared error.
    expected = torch.randn(3)
    inputs = (torch.randn(3, row_count, dim) + torch.rand(row_count, dim)).repeat(1, 2, 1)
    residuals = torch.randn(row_count, dim)
    b = torch.tensordot(expected, inputs, dims=1) + torch.cat([residuals, -residuals])
    a, c, d = inputs
    mistakes = {
        "a, c and d are correlated, so fit their weights together.": (
            (inputs * b).sum(dim=(1, 2)) / inputs.square().sum(dim=(1, 2))
        ),
        "The order of the weights is a, c, d.": expected[[0, 2, 1]],
    }
    hint = "It is a linear regression with three inputs, no intercept, and rows × dim observations."
    assert_answer(answer(a, b, c, d), expected, hint, mistakes)


@for_each_case((5, 6, 4), (8, 3, 7), (3, 4, 4))
def check_batch_sgm(answer: Callable[..., Any], row_count: int, dim: int, class_count: int) -> None:
    features = (3 * torch.rand(row_count, dim)).requires_grad_()
    weights = (0.3 * torch.randn(dim, class_count)).requires_grad_()
    logits = features @ weights
    labels = torch.randint(class_count - 1, (row_count,))  # The last class has no row.
    # Autograd gives the gradient of the mean cross-entropy, which the answer has in closed form.
    (gradient,) = torch.autograd.grad(F.cross_entropy(logits, labels), weights, create_graph=True)
    expected = gradient.norm() ** 2
    mistakes = {
        "Average over the batch; this is the sum.": row_count**2 * expected,
        "Sum the squares; this is their mean.": expected / weights.numel(),
    }
    penalty = answer(features, logits, labels)
    hint = "The mean gradient is one (classes, dim) matrix. Square it only after averaging."
    assert_answer(penalty, expected, hint, mistakes)
    assert_gradient(penalty, expected, features, "Detach neither `features` nor `logits`.")
