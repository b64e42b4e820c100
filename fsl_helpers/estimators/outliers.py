"""Score how similar queries are to the labelled examples, and choose a threshold for outliers."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import stats
from torch import Tensor

_MAX_HELD_OUT_COUNT = 1000
_CENTERING = 0.5  # of the mean of the class means; chosen on validation classes


class SimilarityScorer:
    """The cosine to the nearest class mean, after part of what all classes share is subtracted.

    Args:
        support: (rows, dim).
        labels: (rows,) consecutive class indices.
    """

    def __init__(self, support: Tensor, labels: np.ndarray) -> None:
        sizes = np.bincount(labels)
        means = support.new_zeros(len(sizes), support.shape[1])
        means.index_add_(0, torch.tensor(labels, device=support.device), F.normalize(support))
        means /= torch.from_numpy(sizes).to(means)[:, None]
        self._origin = _CENTERING * means.mean(dim=0)
        self._means = F.normalize(means - self._origin)

    def __call__(self, queries: Tensor) -> Tensor:
        """(rows, dim) -> (rows,), from -1 to 1."""
        x = F.normalize(F.normalize(queries) - self._origin)
        return (x @ self._means.T).amax(dim=1).clamp(-1, 1)


def estimate_outlier_threshold(
    support: Tensor, labels: np.ndarray, folds: np.ndarray, is_scored: np.ndarray, rate: float
) -> float:
    """Return the similarity that a fraction `rate` of new members fall below, or else -inf.

    Args:
        support: (rows, dim).
        labels: (rows,) consecutive class indices.
        folds: (rows,) from `assign_folds`.
        is_scored: (rows,) from `assign_folds`.
        rate: From 0, which flags nothing, to below 1.
    """
    rows = np.flatnonzero(is_scored)
    if len(rows) < 3 or rate == 0:
        return -math.inf
    rows = np.random.default_rng(0).permutation(rows)[:_MAX_HELD_OUT_COUNT]
    scores = np.empty(len(rows))
    for fold in np.unique(folds[rows]):
        is_retained, is_query = folds != fold, folds[rows] == fold
        scorer = SimilarityScorer(support[torch.from_numpy(is_retained)], labels[is_retained])
        scores[is_query] = scorer(support[torch.from_numpy(rows[is_query])]).cpu().numpy()
    # Every class counts equally, as it does in the classifier.
    weights = 1 / np.bincount(labels[rows])[labels[rows]]
    sample_size = weights.sum() ** 2 / np.square(weights).sum()
    if (sample_size + 1) * rate >= 1:
        # A new member is below the k-th smallest of n scores with probability k / (n + 1).
        level = max(rate - (1 - rate) / sample_size, 0)
        return float(np.quantile(scores, level, weights=weights, method="inverted_cdf"))
    # With too few scores for that quantile, use a normal prediction bound.
    margin = stats.t.ppf(rate, len(scores) - 1) * math.sqrt(1 + 1 / len(scores))
    return float(min(scores.mean() + margin * scores.std(ddof=1), scores.min()))
