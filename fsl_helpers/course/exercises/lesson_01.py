"""Checks for the exercises of lesson 01."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import (
    assert_descent_step,
    assert_property,
    compute_gradient,
    is_constant,
    is_zero,
    require_shape,
)
from fsl_helpers.course.exercises.random_inputs import make_generator, sample_labels, sample_normal
from fsl_helpers.methods.protonet import protonet

# episode_count, query_count, way
for_each_size = for_each_case((2, 4, 3), (3, 7, 5), (1, 3, 2))


def _sample_points(episode_count: int, query_count: int, way: int) -> tuple[Tensor, ...]:
    """Return queries, prototypes and query labels. The classes overlap."""
    generator = make_generator(episode_count, query_count, way)
    x, c = (0.5 * sample_normal(generator, episode_count, n, 6) for n in (query_count, way))
    return x, c, sample_labels(generator, episode_count, query_count, way)


def _compute_logits(x: Tensor, c: Tensor) -> Tensor:
    return protonet(c, torch.arange(c.shape[1]).expand(c.shape[:2]), x)


@for_each_size
def check_query_gradient(answer: Callable[..., Any], *size: int) -> None:
    x, c, labels = _sample_points(*size)
    expected = compute_gradient(
        lambda x: F.cross_entropy(_compute_logits(x, c).mT, labels, reduction="none"), x
    )
    attraction = compute_gradient(lambda x: -_compute_logits(x, c).gather(2, labels[..., None]), x)
    mistakes = {
        "This is the direction of descent. The gradient has the opposite sign.": -expected,
        "The derivative of a square has a factor of 2.": expected / 2,
        "The softmax's denominator depends on the query too.": attraction,
        "Each query has its own loss here, so do not average.": expected / labels.numel(),
    }
    hint = "Write the loss as a squared distance plus a log-sum-exp, and differentiate each."
    assert_answer(answer(x, c, labels), expected, hint, mistakes)


@for_each_size
def check_linear_logits(answer: Callable[..., Any], *size: int) -> None:
    x, c, _ = _sample_points(*size)
    logits, reflected, bias = (require_shape(answer(t * x, c), *size) for t in (1, -1, 0))
    expected, expected_bias = _compute_logits(x, c), _compute_logits(0 * x, c)
    is_linear = is_zero(logits + reflected - 2 * bias)
    assert_property(is_linear, "These logits are not linear in x. Which term do all classes share?")
    # Adding the same value to every class's logit gives the same classifier.
    mistakes = {
        "The bias is missing, which favours prototypes with a large norm.": is_zero(bias),
        "The cross term of a square has a factor of 2.": is_constant(
            2 * (logits - bias) - (expected - expected_bias), dim=2
        ),
    }
    hint = "The softmax of your logits must equal that of the negative squared distances."
    assert_property(is_constant(logits - expected, dim=2), hint, mistakes)


@for_each_case((5, 2, 4, 3), (2, 3, 7, 5), (1, 1, 3, 2))
def check_refined_prototypes(answer: Callable[..., Any], shot: int, *size: int) -> None:
    x, c, _ = _sample_points(*size)
    responsibilities = _compute_logits(x, c).softmax(dim=2)
    refined = require_shape(answer(x, c, shot), *c.shape)

    def is_stationary(support_weight: int) -> bool:
        """A weighted mean minimises the weighted sum of squared distances."""
        query_term = compute_gradient(lambda w: responsibilities * _compute_logits(x, w), refined)
        support_term = compute_gradient(lambda w: -((w - c) ** 2), refined)
        return is_zero(query_term + support_weight * support_term)

    mistakes = {
        "A prototype is the mean of `shot` examples, so weigh it accordingly.": is_stationary(1),
        "Keep the support in the mean as well.": is_stationary(0),
    }
    hint = "Divide the weighted sum by the total weight, of the support and the queries together."
    assert_property(is_stationary(shot), hint, mistakes)


def _compute_encoder_loss(weights: Tensor, episode: tuple[Tensor, ...]) -> Tensor:
    support, support_labels, query, query_labels = episode
    logits = protonet(F.linear(support, weights.T), support_labels, F.linear(query, weights.T))
    return F.cross_entropy(logits.mT, query_labels)


@for_each_case((3, 6, 4, 0.2), (2, 5, 2, 0.1))
def check_train_linear_encoder(
    answer: Callable[..., Any], way: int, pixel_count: int, dim: int, learning_rate: float
) -> None:
    generator = make_generator(way, pixel_count, dim)
    initial_weights = 0.3 * sample_normal(generator, pixel_count, dim)
    episodes: list[tuple[Tensor, ...]] = []
    before = initial_weights
    for step_index in range(3):
        support, query = sample_normal(generator, 2, 1, 2 * way + 1, pixel_count)
        support_labels, query_labels = sample_labels(generator, 2, 2 * way + 1, way).split(1)
        episodes.append((support, support_labels, query, query_labels))
        result = answer(initial_weights.clone(), list(episodes), learning_rate)
        after = require_shape(result, pixel_count, dim)
        gradient = compute_gradient(partial(_compute_encoder_loss, episode=episodes[-1]), before)
        assert_descent_step(before, after, gradient, learning_rate, step_index)
        before = after
