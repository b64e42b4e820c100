"""Checks for the exercises of lesson 00.

`check_<exercise>` takes the student's function, and raises `IncorrectAnswerError` with a hint.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import assert_property, is_zero, require_shape
from fsl_helpers.course.exercises.random_inputs import (
    make_generator,
    sample_labels,
    sample_normal,
    sample_positive,
)
from fsl_helpers.methods.protonet import compute_prototypes

Z_95 = 1.96


@for_each_case((1,), (2,), (3,), (4,), (5,), (6,))
def check_episodes_needed(answer: Callable[..., Any], seed: int) -> None:
    std, width = (sample_positive(make_generator(seed), 2) * torch.tensor([6, 1])).tolist()
    count = require_shape(answer(std, width))

    def is_sufficient(episode_count: torch.Tensor) -> bool:
        return bool(width * episode_count.sqrt() >= Z_95 * std)

    assert_property(
        is_sufficient(count) and not is_sufficient(count - 1) and bool(count == count.round()),
        "Solve the interval's formula for n. The result must be a whole number.",
        {
            "Round up: this count leaves the interval too wide.": (
                is_sufficient(count + 1) and not is_sufficient(count)
            )
        },
    )


@for_each_case((40, 0.8), (200, -0.5), (15, 2.5))
def check_paired_half_width(answer: Callable[..., Any], episode_count: int, slope: float) -> None:
    a, noise = 10 * sample_normal(make_generator(episode_count), 2, episode_count).double()
    b = slope * a + noise
    correlation = float(np.corrcoef(a.numpy(), b.numpy())[0, 1])
    factor = Z_95 / episode_count**0.5
    mistakes = {
        "That is the interval for separate episodes. Use the correlation.": (
            factor * a.std().hypot(b.std())
        ),
        "That is the interval of a + b. Check the covariance's sign.": factor * (a + b).std(),
        "That is one standard error. A 95% interval takes 1.96.": factor * (a - b).std() / Z_95,
    }
    hint = "Find the standard deviation of one episode's difference, and then that of the mean."
    actual = answer(a.std().item(), b.std().item(), correlation, episode_count)
    assert_answer(actual, factor * (a - b).std(), hint, mistakes)


@for_each_case((3, 11, 6), (5, 17, 9), (2, 7, 4))
def check_fit_class_subspace(
    answer: Callable[..., Any], class_count: int, row_count: int, dim: int
) -> None:
    generator = make_generator(class_count, row_count, dim)
    features = sample_normal(generator, 1, row_count, dim) + 0.5
    labels = sample_labels(generator, 1, row_count, class_count)
    means = compute_prototypes(features, labels)[0]
    P = require_shape(answer(features[0].clone(), labels[0].clone()), dim, dim)
    is_projection = is_zero(P - P.T) and is_zero(P @ P - P)
    assert_property(is_projection, "An orthogonal projection is symmetric, and P @ P equals P.")
    assert_property(is_zero(means @ P - means), "P must leave every class's mean unchanged.")
    hint = "P keeps too many directions. Project onto the class means, and not onto the examples."
    assert_property(is_zero(P.trace() - class_count), hint)


@for_each_case((2, 5, 3, 4), (3, 9, 4, 6), (1, 6, 2, 3))
def check_nearest_neighbour(
    answer: Callable[..., Any], episode_count: int, support_count: int, way: int, query_count: int
) -> None:
    generator = make_generator(episode_count, support_count, way, query_count)
    support = sample_normal(generator, episode_count, support_count, 7)
    query = sample_normal(generator, episode_count, query_count, 7)
    labels = sample_labels(generator, episode_count, support_count, way)
    distances = torch.cdist(query, support)
    logits = require_shape(answer(support, labels, query), episode_count, query_count, way)
    # The logit of each support row's class: (episodes, n_query, n_support).
    row_logits = logits.take_along_dim(labels[:, None], dim=2)

    def is_tight_bound(slack: torch.Tensor) -> bool:
        """No slack is negative, and one row of each class has none."""
        return bool((slack > -1e-4).all() and ((slack < 1e-4).sum(dim=2) == way).all())

    mistakes = {
        "These are distances. A logit is larger when closer, so negate them.": (
            is_tight_bound(distances - row_logits)
        ),
        "These distances are squared. The exercise asks for plain ones.": (
            is_tight_bound(distances**2 + row_logits)
        ),
    }
    hint = "For each class, keep the smallest distance to a support row with that label."
    assert_property(is_tight_bound(distances + row_logits), hint, mistakes)
