"""Checks for the exercises of lesson 02."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Exponential, Normal, kl_divergence

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import (
    assert_property,
    is_constant,
    require_shape,
)
from fsl_helpers.course.exercises.random_inputs import (
    make_generator,
    sample_labels,
    sample_normal,
    sample_positive,
)
from fsl_helpers.methods.bregman import bregman
from fsl_helpers.methods.distances import cosine, i_divergence
from fsl_helpers.methods.protonet import protonet


@for_each_case((2, 4, 3), (3, 2, 5), (1, 6, 2))
def check_itakura_saito_phi(
    answer: Callable[..., Any], episode_count: int, query_count: int, way: int
) -> None:
    generator = make_generator(episode_count, query_count, way)
    x, c = (sample_positive(generator, episode_count, n, 7) for n in (query_count, way))
    require_shape(answer(x), episode_count, query_count)
    require_shape(answer(x[0]), query_count)
    # It is the KL divergence between exponential distributions with the means x and c.
    expected = kl_divergence(Exponential(1 / x[:, :, None]), Exponential(1 / c[:, None])).sum(dim=3)
    mistakes = {
        "That φ is concave, and a potential must be convex. Check the sign.": -expected,
        "That φ gives the I-divergence.": i_divergence(x, c),
    }
    hint = "Which term of the divergence depends on x alone? `bregman` must give the divergence."
    # Adding 0 × z keeps a constant answer differentiable.
    distance = bregman(lambda z: answer(z) + 0 * z[..., 0])
    assert_answer(distance(x, c), expected, hint, mistakes)


@for_each_case((2, 4, 3, 0.5), (3, 2, 5, 2.0), (1, 6, 2, 0.1))
def check_diagonal_mahalanobis(
    answer: Callable[..., Any], episode_count: int, query_count: int, way: int, beta: float
) -> None:
    generator = make_generator(episode_count, query_count, way)
    x, c = (sample_normal(generator, episode_count, n, 7) for n in (query_count, way))
    variances = sample_positive(generator, *c.shape)

    def compute_deviance(variance: Tensor) -> Tensor:
        """Twice the fall of each class's Gaussian log-density, from its mean to x."""
        gaussian = Normal(c, variance.sqrt())
        fall = gaussian.log_prob(c) - gaussian.log_prob(x.transpose(0, 1)[:, :, None])
        return 2 * fall.sum(dim=3).transpose(0, 1)

    expected = compute_deviance(variances + beta)
    mistakes = {
        "Divide by the variance: a high-variance feature gets a lower weight.": (
            compute_deviance(1 / (variances + beta))
        ),
        "Add beta to the variances.": compute_deviance(variances),
        "Return distances, and not logits.": -expected,
    }
    hint = "The inverse of a diagonal matrix has the reciprocals on its diagonal."
    assert_answer(answer(x, c, variances, beta), expected, hint, mistakes)


@for_each_case((5,), (60,), (2,), (13,))
def check_best_probability(answer: Callable[..., Any], way: int) -> None:
    scale = 2 * sample_positive(make_generator(way)).item()

    def compute_probability(prototypes: Tensor) -> Tensor:
        """The probability of class 0, for a query that lies on its prototype."""
        logits = -scale * cosine(prototypes[None, :1], prototypes[None])
        return logits.softmax(dim=2)[0, 0, 0]

    opposite_prototypes = 2 * torch.eye(way, 1) - 1
    mistakes = {
        "There are way − 1 wrong classes, not way.": compute_probability(torch.eye(way + 1)),
        "Non-negative features give cosines ≥ 0.": compute_probability(opposite_prototypes),
    }
    hint = "What are the largest and the smallest cosine between non-negative vectors?"
    assert_answer(answer(way, scale), compute_probability(torch.eye(way)), hint, mistakes)


@for_each_case((2, 7, 3, 0.7), (3, 9, 4, 3.0), (1, 5, 2, 1.5))
def check_classify_on_sphere(
    answer: Callable[..., Any], episode_count: int, row_count: int, way: int, radius: float
) -> None:
    generator = make_generator(episode_count, row_count, way)
    shape = (2, episode_count, row_count)  # the support and the queries
    angles = 2 * sample_normal(generator, *shape, 3)
    directions = torch.cat([angles.cos(), angles.sin()], dim=3) / 3**0.5  # rows of length 1
    support, query = directions * sample_positive(generator, *shape, 1)
    labels = sample_labels(generator, episode_count, row_count, way)
    logits = require_shape(answer(support, labels, query, radius), episode_count, row_count, way)
    unit_logits = protonet(directions[0], labels, directions[1])

    def matches(expected: Tensor) -> bool:
        return is_constant(logits - expected, dim=2)

    mistakes = {
        "These are distances. Negate them to get logits.": matches(-(radius**2) * unit_logits),
        "The embeddings have length 1, and should have length `radius`.": matches(unit_logits),
        "`radius` scales the embeddings, and not the logits.": matches(radius * unit_logits),
    }
    hint = "Rescale every support row and every query first, and average the support afterwards."
    assert_property(matches(radius**2 * unit_logits), hint, mistakes)
