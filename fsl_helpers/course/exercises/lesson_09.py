"""Checks for the exercises of lesson 09."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.gradients import assert_gradient
from fsl_helpers.course.exercises.properties import assert_property, require_shape


@for_each_case((3, 6), (5, 4), (2, 9))
def check_adjust_logits(answer: Callable[..., Any], row_count: int, class_count: int) -> None:
    # The posterior of a joint table of counts. Under a uniform prior it is the likelihood.
    class_scales = 2 ** torch.randperm(class_count)[:, None]
    joint_counts = class_scales * torch.randint(1, 9, (class_count, row_count))
    logits = joint_counts.T.log() + torch.randn(row_count, 1)
    expected = F.normalize(joint_counts.float(), p=1).T.log()
    mistakes = {"That favors the common classes even more. Subtract.": 2 * logits - expected}
    assert_answer(
        answer(logits, joint_counts.sum(dim=1).float()),
        expected,
        "Each logit is log p(x | y) + log p(y), up to a constant for each row. Remove log p(y).",
        mistakes,
        canonicalize=partial(torch.log_softmax, dim=1),
    )


@for_each_case(([0, 1, 0, 1, 1], 400, 6), ([2, 0, 1, 2, 0, 1, 0], 600, 4), ([1, 1, 0, 0], 300, 9))
def check_add_base_differences(
    answer: Callable[..., Any], base_labels: list[int], source_count: int, dim: int
) -> None:
    labels = torch.tensor(base_labels)
    sources, features = torch.randn(source_count, dim), torch.randn(len(labels), dim)
    generated = require_shape(answer(sources.clone(), features, labels), source_count, dim)
    first, second = torch.cartesian_prod(*[torch.arange(len(labels))] * 2).T
    changes = (generated - sources)[:, None]
    is_match = (changes - (features[second] - features[first])).norm(dim=2) < 1e-3
    is_same_class = labels[first] == labels[second]
    assert_property(
        bool(is_match.any(dim=1).all()),
        "Each output is its source plus a difference of two base rows.",
    )
    assert_property(
        bool(is_match[:, is_same_class].any(dim=1).all()),
        "Both rows of a pair must have the same label.",
    )
    assert_property(
        bool(is_match[:, is_same_class & (first != second)].any(dim=0).all()),
        "Some pairs never occur. Sample a new pair for each source.",
    )


@for_each_case((20, 6, 3), (30, 4, 4), (25, 5, 8))
def check_ResidualDecoder(
    answer: Callable[..., Any], row_count: int, dim: int, latent_dim: int
) -> None:
    decoder = answer(dim, latent_dim)
    decoder.net = nn.Linear(dim + latent_dim, 2 * dim, bias=False)
    weight = nn.init.normal_(decoder.net.weight, std=2)  # Many log-variances are out of range.
    source, embedding = torch.randn(2, row_count, dim)
    z = torch.randn(row_count, latent_dim)
    source_effect, latent_effect = embedding @ weight[:, :dim].T, z @ weight[:, dim:].T
    unclipped = source_effect + latent_effect + F.pad(source, (0, dim))
    is_log_var = torch.arange(2 * dim) >= dim
    expected = torch.where(is_log_var, F.hardtanh(unclipped, -6, 2), unclipped)
    mistakes = {
        "Clip the log-variance, as `FeatureDecoder` does.": unclipped,
        "f is a change: add `source` to it.": expected - F.pad(source, (0, dim)),
        "That is still f(x, z) − f(x, −z).": (
            expected + ~is_log_var * (latent_effect - source_effect)
        ),
    }
    output = decoder(source, embedding, z)
    hint = "`self.net` maps [embedding, z] to [f, log_var]. Return [mean, log_var]."
    assert_answer(output, expected, hint, mistakes)
    assert_gradient(output, expected, weight, "Both halves of the output must train `self.net`.")


# (k, positions of the generated examples on a line, number of covered real examples)
@for_each_case(
    (1, [3.5, 40.0], 2),
    (2, [-2.5, 90.0, 91.0], 1),
    (2, [12.0], 2),
    (3, [-0.5, 60.0], 3),
    (1, [0.4, 3.5, 9.0, 17.0, -70.0, 80.0], 5),
)
def check_compute_coverage(
    answer: Callable[..., Any], k: int, positions: list[float], covered_count: int
) -> None:
    # Coverage is invariant to rotation, scale, translation and the order of the rows.
    direction, offset = torch.randn(2, 4 + k)
    real = torch.tensor([0.0, 1, 3, 7, 15])[torch.randperm(5), None] * direction + offset
    generated = torch.tensor(positions)[:, None] * direction + offset
    mistakes = {"Return a fraction, between 0 and 1.": 100 * covered_count / 5}
    hint = "A radius is the distance to the k-th nearest other real example: skip the row itself."
    assert_answer(answer(real, generated, k), covered_count / 5, hint, mistakes)
