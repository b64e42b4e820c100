"""Score a method that takes its queries one at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.evaluation.scoring import add_base_mean, prepare_episodes
from fsl_helpers.utils.validation import check_integer


def order_in_runs(labels: Tensor, run_length: int) -> Tensor:
    """Return the order (episodes, n) that groups the shuffled `labels` (episodes, n) into runs.

    Each class is cut into runs of `run_length` queries, and a run starts where its first query was.
    """
    by_class = labels.argsort(dim=1, stable=True)
    sorted_labels = labels.gather(1, by_class)
    positions = torch.arange(labels.shape[1])
    rank_in_class = positions - torch.searchsorted(sorted_labels, sorted_labels)
    run_starts = by_class.gather(1, positions - rank_in_class % run_length)
    return by_class.gather(1, run_starts.argsort(dim=1, stable=True))


@torch.no_grad()
def stream_accuracies(
    features: np.ndarray,
    labels: np.ndarray,
    stream: Callable[..., Any],
    protocol: EpisodeConfig,
    episodes: int,
    run_length: int | None = None,
    **settings: Any,
) -> np.ndarray:
    """Return 100 where a query is labelled correctly on arrival, else 0: (episodes, n_query).

    The episodes, and the default `base_mean`, are those of `evaluate`.

    Args:
        features: (rows, dim) finite numbers.
        labels: (rows,) numbers or class names.
        stream: `stream(support, support_labels, **settings)` returns an object whose `push` maps
            one query per episode (episodes, dim) to logits (episodes, n_way), as `Stream` does.
        protocol: the sizes and the seed of the episodes.
        episodes: the number of episodes.
        run_length: the number of consecutive queries of one class; by default, a random order.
        **settings: keyword arguments for `stream`.
    """
    check_integer("episodes", episodes, 1)
    if run_length is not None:
        check_integer("run_length", run_length, 1)
    settings = add_base_mean(stream, settings, features)
    feature_matrix, sampler = prepare_episodes(features, labels, protocol)
    is_correct = []
    for block in sampler.iter_blocks(episodes):
        support, support_labels, query, query_labels = map(torch.from_numpy, block[1:])
        if run_length is not None:
            order = order_in_runs(query_labels, run_length)
            query, query_labels = query.gather(1, order), query_labels.gather(1, order)
        state = stream(feature_matrix[support], support_labels, **settings)
        predictions = [state.push(feature_matrix[rows]).argmax(dim=1) for rows in query.T]
        is_correct.append(torch.stack(predictions, dim=1) == query_labels)
    return 100 * torch.cat(is_correct).double().numpy()
