"""BAVARDAGE (Hu, Pateux and Gripon, 2023): variational Bayes for a Gaussian mixture."""

import torch
from torch import Tensor

from fsl_helpers.methods.ops import l2_normalize, pad_one_hot_labels
from fsl_helpers.methods.soft_kmeans import compute_soft_kmeans_logits
from fsl_helpers.methods.whitening import whiten

INITIAL_LOGIT_SCALE, INITIAL_STEPS = 10.0, 5  # of the soft k-means that gives the first soft labels
MEAN_PSEUDOCOUNT = 10.0  # the precision of each centroid's prior, which is centred on the origin


def bavardage(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    base_covariance: Tensor | None = None,
    temperature: float = 45.0,
    shrinkage: float = 1.0,
    prior: float = 2.0,
    steps: int = 5,
) -> Tensor:
    """Logits (episodes, n_query, n_way). It estimates the class proportions of the queries.

    The authors project the rows on the span of the centroids' differences at every step. That
    subtracts the same amount from a row's squared distance to every centroid, so the softmax
    cancels it, and it is omitted.

    Args:
        base_mean: The base classes' mean feature (dim,), which is subtracted.
        base_covariance: Their within-class covariance (dim, dim), by which the rows are whitened.
        temperature: The precision (inverse variance) of each cluster.
        shrinkage: As in `whiten`. It limits the scaling of a direction, as the authors' clip does.
        prior: The Dirichlet concentration (pseudocount) of the class proportions.
        steps: Variational updates.
    """
    if steps < 1 or prior <= 0:
        raise ValueError(f"steps must be at least 1, and prior above 0; got {steps=}, {prior=}.")
    X, n_support = l2_normalize(torch.cat([support, query], dim=1), base_mean), support.shape[1]
    K = X @ X.mT
    Y = pad_one_hot_labels(support_labels, K)
    is_query, n_way = 1 - Y.sum(dim=1, keepdim=True), Y.shape[1]
    logits = compute_soft_kmeans_logits(K, Y, INITIAL_LOGIT_SCALE, INITIAL_STEPS)
    if base_covariance is not None:
        X = whiten(X, base_covariance, shrinkage)
        K = X @ X.mT
        # A mean squared norm of 1 lets one temperature suit every shrinkage.
        K = K / K.diagonal(dim1=1, dim2=2).mean(dim=1).clamp(min=1e-30)[:, None, None]

    for _ in range(steps):
        R = is_query * logits.softmax(dim=1)  # (episodes, n_way, n): the queries' soft labels
        precisions = MEAN_PSEUDOCOUNT + (Y + R).sum(dim=2, keepdim=True)
        A = (Y + R) / precisions  # The centroids' posterior means are A X.
        AK = A @ K
        log_likelihoods = temperature * (AK - (A * AK).sum(dim=2, keepdim=True) / 2)
        expected_log_proportions = (prior + R.sum(dim=2, keepdim=True)).digamma()
        logits = log_likelihoods + (expected_log_proportions - (n_way - 1) / (2 * precisions))
    return logits[:, :, n_support:].mT
