"""Checks for the exercises of lesson 06."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import (
    assert_property,
    is_constant,
    is_zero,
    require_shape,
)
from fsl_helpers.course.exercises.random_inputs import (
    make_generator,
    sample_labels,
    sample_normal,
    sample_positive,
)
from fsl_helpers.methods.distances import cosine
from fsl_helpers.methods.ops import l2_normalize


@for_each_case((2, 5, 3, 2.0), (3, 7, 4, 0.7), (1, 3, 2, 4.0))
def check_compute_log_likelihood(
    answer: Callable[..., Any], episode_count: int, support_count: int, way: int, scale: float
) -> None:
    generator = make_generator(episode_count, support_count, way)
    support, query = (
        l2_normalize(sample_normal(generator, episode_count, row_count, 6))
        for row_count in (support_count, support_count + 4)
    )
    labels = sample_labels(generator, episode_count, support_count, way)
    actual, support_terms, query_terms = torch.zeros(3, 2, episode_count)
    # The answer may leave out constants, so compare its values at two sets of centroids.
    for index, centroids in enumerate(0.4 * sample_normal(generator, 2, episode_count, way, 6)):
        result = answer(support, labels, query, centroids, scale)
        actual[index] = require_shape(result, episode_count)
        std = (2 * scale) ** -0.5
        own_class = Normal(centroids.take_along_dim(labels[:, :, None], dim=1), std)
        mixture = MixtureSameFamily(
            Categorical(torch.ones(episode_count, way)), Independent(Normal(centroids, std), 1)
        )
        support_terms[index] = own_class.log_prob(support).sum(dim=(1, 2))
        query_terms[index] = mixture.log_prob(query.transpose(0, 1)).sum(dim=0)
    mistakes = {
        "The support's terms are missing.": is_constant(actual - query_terms, dim=0),
        "The queries' terms are missing.": is_constant(actual - support_terms, dim=0),
    }
    hint = "A query's class is unknown, so add its densities, and take the logarithm afterwards."
    assert_property(is_constant(actual - support_terms - query_terms, dim=0), hint, mistakes)


@for_each_case((4, 3, 10), (3, 4, 5), (5, 6, 7))
def check_balanced_ceiling(
    answer: Callable[..., Any], episode_count: int, way: int, quota: int
) -> None:
    proportions = sample_positive(make_generator(way, quota), episode_count, way) ** 3
    quotas = quota + torch.arange(episode_count)  # Each episode has its own number of queries.
    counts = way * quotas[:, None] * proportions / proportions.sum(dim=1, keepdim=True)
    # The least error is the total variation distance from equal proportions.
    error = (counts / counts.sum(dim=1, keepdim=True) - 1 / way).abs().sum(dim=1) / 2
    mistakes = {
        "A class's correct predictions are at most its quota, and at most its count.": 1 + error,
        "That is the error. Return the accuracy.": error,
        "Divide by the number of queries.": (1 - error) * way * quotas,
    }
    hint = "Each class is predicted exactly total / n_way times. How many of those can be correct?"
    assert_answer(answer(counts), 1 - error, hint, mistakes)


@for_each_case((2, 8, 3), (3, 11, 4), (1, 5, 2))
def check_assign_with_counts(
    answer: Callable[..., Any], episode_count: int, query_count: int, way: int
) -> None:
    generator = make_generator(episode_count, query_count, way)
    logits = sample_normal(generator, episode_count, query_count, way)
    weights = sample_positive(generator, episode_count, way)
    counts = query_count * weights / weights.sum(dim=1, keepdim=True)
    for iteration_count in (1, 40):
        R = require_shape(answer(logits.clone(), counts, iteration_count), *logits.shape)
        hint = "Every row must sum to 1, so rescale the rows last."
        assert_property(is_zero(R.sum(dim=2) - 1), hint)
        # log R = logits + log u + log v, so its differences between classes ignore the query.
        hint = "Start from the softmax of the logits, and only rescale whole rows and columns."
        assert_property(is_constant((R.log() - logits).diff(dim=2), dim=1), hint)
        has_converged = is_zero(R.sum(dim=1) - counts)
        if iteration_count == 1:
            assert_property(not has_converged, "Take exactly `iteration_count` iterations.")
    mistakes = {"These columns have equal sums. Use `counts`.": is_constant(R.sum(dim=1), dim=1)}
    assert_property(has_converged, "Column k must converge to the sum counts[:, k].", mistakes)


@for_each_case((3, 4, 5.0, 0.5), (4, 6, 2.0, 0.9))
def check_classify_stream(
    answer: Callable[..., Any], way: int, query_count: int, scale: float, decay: float
) -> None:
    generator = make_generator(way, query_count)
    sums, queries = sample_normal(generator, way, 7), sample_normal(generator, query_count, 7)
    R = require_shape(answer(sums.clone(), queries.clone(), scale, decay), query_count, way)

    def predict_query(index: int, decay: float) -> Tensor:
        """Weigh the support and the answer's earlier pseudo-labels by their ages."""
        ages = torch.arange(index - 1, -1, -1)
        history = torch.einsum("i,ik,id->kd", decay**ages, R[:index], queries[:index])
        distances = cosine(queries[None, [index]], (decay**index * sums + history)[None])
        return (-scale * distances).softmax(dim=2)[0, 0]

    hint = "Label a query before it enters the sums, by the softmax of scale × cosine."
    assert_answer(R[0], predict_query(0, decay), hint)
    for index in range(1, query_count):
        mistakes = {
            "Multiply only the old sums by `decay`, and add the query at full weight.": (
                predict_query(index, 1.0)
            )
        }
        hint = f"Query {index} is wrong, so check the update of the sums."
        assert_answer(R[index], predict_query(index, decay), hint, mistakes)
