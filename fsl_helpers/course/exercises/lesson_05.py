"""Checks for the exercises of lesson 05."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import require_shape
from fsl_helpers.course.exercises.random_inputs import (
    make_generator,
    sample_labels,
    sample_normal,
    sample_positive,
)
from fsl_helpers.methods.graph_interpolation import knn_graph, propagate_features
from fsl_helpers.methods.ops import normalize_degrees

# episode_count, node_count, kappa, alpha
for_each_graph = for_each_case((2, 9, 2, 0.5), (3, 12, 3, 2.0), (1, 8, 5, 0.25))


def _sample_graphs(generator: torch.Generator, episode_count: int, node_count: int) -> Tensor:
    features = sample_positive(generator, episode_count, node_count, 6)
    return normalize_degrees(knn_graph(features, 3))


@for_each_graph
def check_propagation_matrix(
    answer: Callable[..., Any], episode_count: int, node_count: int, kappa: int, alpha: float
) -> None:
    E = _sample_graphs(make_generator(node_count), episode_count, node_count)
    one_step, expected = (
        propagate_features(E, torch.eye(node_count), n, alpha) for n in (1, kappa)
    )
    mistakes = {
        "`**` raises each entry to a power. This needs a matrix power.": one_step**kappa,
        "Divide by 1 + α before taking the power.": expected * (1 + alpha) ** kappa,
    }
    hint = "P @ V must equal propagate_features(E, V, kappa, alpha) for every V."
    assert_answer(answer(E, kappa, alpha), expected, hint, mistakes)


@for_each_graph
def check_label_propagation(
    answer: Callable[..., Any], episode_count: int, node_count: int, kappa: int, alpha: float
) -> None:
    generator, support_count, way = make_generator(node_count), node_count // 2, node_count // 3
    E = _sample_graphs(generator, episode_count, node_count)
    labels = sample_labels(generator, episode_count, support_count, way)
    # Propagation is linear, so a class's logit is the total influence of its support nodes.
    influence = propagate_features(E, torch.eye(node_count, support_count), kappa, alpha)
    totals = torch.zeros(episode_count, node_count, way)
    totals.scatter_add_(2, labels[:, None].expand_as(influence), influence)
    support_totals, query_totals = totals.tensor_split([support_count], dim=1)
    mistakes = {
        "These are the support's rows. Return the queries'.": support_totals,
        "These are all the rows. Return only the queries'.": totals,
    }
    hint = "Start from one-hot rows for the support and zeros for the queries."
    assert_answer(answer(E, labels, kappa, alpha), query_totals, hint, mistakes)


@for_each_case((2, 9, 3), (3, 12, 5), (1, 7, 2))
def check_mutual_knn_graph(
    answer: Callable[..., Any], episode_count: int, node_count: int, k: int
) -> None:
    features = sample_positive(make_generator(node_count, k), episode_count, node_count, 6) ** 2
    union_graph = knn_graph(features, k)
    rank = union_graph.argsort(dim=2, descending=True).argsort(dim=2)
    is_mutual = torch.maximum(rank, rank.mT) < k
    mistakes = {
        "This keeps an edge that either node chose. Both must choose it.": union_graph,
        "This graph is directed. Both ends must choose an edge.": union_graph * (rank < k),
        "The edges that remain must keep their cosine weights.": is_mutual,
    }
    hint = "Keep an edge if its weight is among the k largest of its row, and of its column."
    assert_answer(answer(features, k), union_graph * is_mutual, hint, mistakes)


@for_each_graph
def check_propagate_with_restart(
    answer: Callable[..., Any], episode_count: int, node_count: int, kappa: int, alpha: float
) -> None:
    generator = make_generator(node_count)
    E = _sample_graphs(generator, episode_count, node_count)
    V = sample_normal(generator, episode_count, node_count, 4)
    actual = require_shape(answer(E, V.clone(), kappa, alpha), *V.shape)
    # The iteration has a fixed point, and each step multiplies the offset from it by E / (1 + α).
    fixed_point = torch.linalg.solve((1 + alpha) * torch.eye(node_count) - E, alpha * V)
    offset = propagate_features(E / (1 + alpha), V - fixed_point, kappa, 0)
    mistakes = {
        "This is `propagate_features`. α must weight the original V at every step.": (
            propagate_features(E, V, kappa, alpha)
        ),
        "Each step must propagate the result of the step before.": (
            propagate_features(E, V, 1, alpha)
        ),
    }
    hint = "Start from V, take `kappa` steps, and keep V itself unchanged."
    assert_answer(actual, fixed_point + offset, hint, mistakes)
