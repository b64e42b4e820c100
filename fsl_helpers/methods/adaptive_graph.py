"""This course's graph method, which estimates the class proportions of the queries."""

import torch
from torch import Tensor

from fsl_helpers.methods.ops import (
    estimate_log_proportions,
    kth_largest,
    l2_normalize,
    normalize_degrees,
    pad_one_hot_labels,
)
from fsl_helpers.methods.whitening import whiten


def leave_one_out_cosine(inner_products: Tensor, squared_norms: Tensor, R: Tensor) -> Tensor:
    """cos(x_i, m_k − R_ki x_i), from x_i·m_k (episodes, n_way, n) and ‖m_k‖², for ‖x_i‖ = 1."""
    inverse_norms = (squared_norms - 2 * R * inner_products + R * R).clamp(min=1e-6).rsqrt()
    return (inner_products - R) * inverse_norms


def build_soft_graph(K: Tensor, k: int) -> Tensor:
    """A k-nearest-neighbour graph with weights exp(5 K), doubled if mutual: (episodes, n, n)."""
    masked_K = K - 3 * torch.eye(K.shape[1], dtype=K.dtype, device=K.device)  # no self-loops
    is_neighbor = (masked_K >= kth_largest(masked_K, min(k, K.shape[1] - 1))).to(K.dtype)
    return normalize_degrees((5 * K).exp() * (is_neighbor + is_neighbor.mT))


def adaptive_graph(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    base_covariance: Tensor | None = None,
    shrinkage: float = 1.0,
    k: int = 10,
    temperature: float = 13.0,
    weight: float = 1.5,
    prior: float = 5.0,
    steps: int = 10,
) -> Tensor:
    """Logits (episodes, n_query, n_way). It does not assume balanced queries.

    Args:
        base_mean: The base classes' mean feature (dim,). It is subtracted if `base_covariance`
            is given, and otherwise half of it is.
        base_covariance: Their within-class covariance (dim, dim), by which the rows are whitened.
        shrinkage: As in `whiten`.
        k: Neighbours per node.
        temperature: The logit scale (inverse temperature) of the cosine term.
        weight: The weight of the graph term.
        prior: The Dirichlet concentration (pseudocount) of the class proportions.
        steps: Updates of the soft labels.
    """
    if min(k, steps) < 1 or prior <= 0:
        raise ValueError(
            f"k and steps must be at least 1, and prior above 0; got {k=}, {steps=}, {prior=}."
        )
    X = torch.cat([support, query], dim=1)
    if base_covariance is None:
        X = l2_normalize(X, None if base_mean is None else torch.as_tensor(base_mean) / 2)
    else:
        X = l2_normalize(whiten(l2_normalize(X, base_mean), base_covariance, shrinkage))
    K = X @ X.mT
    E, Y = build_soft_graph(K, k), pad_one_hot_labels(support_labels, K)
    is_query = 1 - Y.sum(dim=1, keepdim=True)

    R = torch.zeros_like(Y)  # (episodes, n_way, n): the queries' soft labels
    for _ in range(steps):
        inner_products = (Y + R) @ K
        squared_norms = ((Y + R) * inner_products).sum(dim=2, keepdim=True)
        cosine = leave_one_out_cosine(inner_products, squared_norms, R)
        votes = (3 * Y + R) @ E  # A support label has 3 times the weight of a soft label.
        log_proportions = estimate_log_proportions(R.sum(dim=2, keepdim=True), prior)
        logits = temperature * cosine + weight * votes + log_proportions
        R = R.lerp(is_query * logits.softmax(dim=1), 0.35)  # Damping limits confirmation bias.
    return logits[:, :, support.shape[1] :].mT
