"""Checks for the exercises of lesson 08."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.gradients import assert_gradient
from fsl_helpers.course.exercises.properties import assert_property
from fsl_helpers.methods.m2 import unlabelled_negative_elbo
from fsl_helpers.methods.vae import bernoulli_nll


@for_each_case((3, 6, 150), (5, 10, 120), (4, 2, 1000))
def check_tightest_bound(
    answer: Callable[..., Any], row_count: int, class_count: int, magnitude: float
) -> None:
    # The bound is tight at the posterior, where L(x, y) = −log p(x) − log p(y | x).
    expected = magnitude + 5 * torch.rand(row_count)
    losses = expected[:, None] - torch.randn(row_count, class_count).log_softmax(dim=1)
    mistakes = {
        "That is the bound of a classifier that is certain.": losses.amin(dim=1),
        "The exponentials underflowed. Use torch.logsumexp.": expected + torch.inf,
        "`losses` are negative logarithms: negate the input and the result.": losses.logsumexp(1),
    }
    hint = "Substitute q = softmax(−L) into U. The entropy cancels against the weighted sum."
    assert_answer(answer(losses), expected, hint, mistakes)


@for_each_case(([6, 1, 3],), ([1, 5, 2, 9],), ([2, 7],))
def check_estimate_class_prior(answer: Callable[..., Any], class_sizes: list[int]) -> None:
    sizes, class_count = torch.tensor(class_sizes), len(class_sizes)
    posteriors = (2 * torch.randn(9, class_count)).softmax(dim=1)
    losses = 150 + 9 * torch.rand(9, 1) - posteriors.log()
    mistakes = {
        "Average the posteriors, not their most probable labels.": (
            posteriors.argmax(dim=1).bincount(minlength=class_count) / 9
        ),
    }
    hint = "From the uniform prior, one step gives the mean of the posteriors over the rows."
    assert_answer(answer(losses, 1), posteriors.mean(dim=0), hint, mistakes)

    # Each observation is a symbol, and occurs exactly as often as the mixture predicts. The
    # maximum-likelihood prior is then the true one.
    counts = torch.randint(1, 4, (class_count, class_count)) + 6 * torch.eye(class_count).long()
    symbols = torch.arange(class_count).repeat_interleave(sizes @ counts)
    losses = 150 - F.normalize(counts.float(), p=1).log().T[symbols]
    expected = F.normalize((sizes * counts.sum(dim=1)).float(), p=1, dim=0)
    hint = "One step is correct. Each later step must use the previous prior in Bayes' rule."
    assert_answer(answer(losses, 300), expected, hint)


@for_each_case((4, 6, 3), (3, 10, 2), (5, 4, 1), (2, 5, 5))
def check_top_k_negative_elbo(
    answer: Callable[..., Any], row_count: int, class_count: int, k: int
) -> None:
    means, pixel_logits = torch.randn(class_count, 2), torch.randn(class_count, 7)
    label_counts = []

    def encode(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        label_counts.append(y.shape[1])
        return means[y], torch.zeros_like(means[y])

    model = SimpleNamespace(  # The decoder ignores z, so L(x, y) has no sampling noise.
        n_classes=class_count,
        encode=encode,
        decoder=lambda z, y: pixel_logits[y],
        reconstruction_loss=bernoulli_nll,
    )
    x = torch.rand(row_count, 7).round()
    ranks = torch.rand(row_count, class_count).argsort(dim=1)
    logits = 0.4 * torch.rand(row_count, class_count) - 0.5 * ranks
    actual = answer(model, x, logits, k)
    assert_property(max(label_counts, default=0) <= k, "Evaluate L(x, y) for only `k` labels.")
    kept_logits = logits.masked_fill(ranks >= k, -1e4)
    expected = unlabelled_negative_elbo(model, x, kept_logits)
    entropy = torch.special.entr(kept_logits.softmax(dim=1)).sum(dim=1)
    mistakes = {"Check the sign of the entropy: U subtracts it.": expected + 2 * entropy}
    hint = "Renormalize q over the `k` labels, and use it for both the weights and the entropy."
    assert_answer(actual, expected, hint, mistakes)


@for_each_case((4, 3, 5, 0.9), (2, 6, 3, 0.6), (5, 1, 10, 0.75), (0, 4, 4, 0.95))
def check_fixmatch_loss(
    answer: Callable[..., Any],
    confident_count: int,
    uncertain_count: int,
    class_count: int,
    threshold: float,
) -> None:
    row_count = confident_count + uncertain_count
    labels = torch.randint(class_count, (row_count,))
    margins = 0.005 + 0.03 * torch.rand(row_count, 1)
    margins[confident_count:] *= -1
    confidences = threshold + margins
    probabilities = torch.where(
        F.one_hot(labels, class_count).bool(), confidences, (1 - confidences) / (class_count - 1)
    )
    logits = probabilities.log() + 3 * torch.randn(row_count, 1)
    distorted_logits = torch.randn(row_count, class_count, requires_grad=True)
    total = F.cross_entropy(
        distorted_logits[:confident_count], labels[:confident_count], reduction="sum"
    )
    mistakes = {
        "Divide by all the rows, not only by the confident ones.": total / confident_count,
        "Average over the batch; this is the sum.": total,
        "Rows below `threshold` must count as 0.": F.cross_entropy(distorted_logits, labels),
    }
    loss = answer(logits, distorted_logits, threshold)
    hint = "The confidence and the hard label come from `logits`. With no confident row, return 0."
    assert_answer(loss, total / row_count, hint, mistakes)
    if confident_count:
        assert_gradient(loss, total / row_count, distorted_logits, "Train `distorted_logits`.")
