"""Soft k-means, as in EASY (Bendou et al., 2022): EM for equal, isotropic Gaussian clusters."""

import torch
from torch import Tensor

from fsl_helpers.methods.ops import (
    l2_normalize,
    negative_squared_distance,
    normalize_rows,
    pad_one_hot_labels,
)


def compute_soft_kmeans_logits(K: Tensor, Y: Tensor, logit_scale: float, steps: int) -> Tensor:
    """The logits (episodes, n_way, n) of the last of `steps` E-steps.

    K (episodes, n, n) is the kernel of unit-norm rows, and Y (episodes, n_way, n) their padded
    one-hot labels.
    """
    is_query, R = 1 - Y.sum(dim=1, keepdim=True), Y
    for _ in range(steps):
        A = normalize_rows(R)
        logits = logit_scale * negative_squared_distance(A, A @ K)
        R = Y.addcmul(is_query, logits.softmax(dim=1))
    return logits


def soft_kmeans(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    temperature: float = 5.0,
    steps: int = 30,
) -> Tensor:
    """Logits (episodes, n_query, n_way). Its uniform prior assumes balanced queries.

    Args:
        base_mean: The base classes' mean feature (dim,), which is subtracted. The normalised rows
            are then centred on the episode's mean, and normalised again.
        temperature: The logit scale (inverse temperature) of the squared distances.
        steps: The number of E-steps. With 1, it is the nearest prototype.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1; got {steps=}.")
    X = l2_normalize(torch.cat([support, query], dim=1), base_mean)
    X = l2_normalize(X - X.mean(dim=1, keepdim=True))
    K = X @ X.mT
    Y = pad_one_hot_labels(support_labels, K)
    return compute_soft_kmeans_logits(K, Y, temperature, steps)[:, :, support.shape[1] :].mT
