"""TIM (Boudiaf et al., 2020) and α-TIM (Veilleux et al., 2021): information maximisation."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from fsl_helpers.methods.ops import (
    l2_normalize,
    negative_squared_distance,
    normalize_rows,
    pad_one_hot_labels,
)


def compute_tim_gradient(
    p: Tensor,
    Y: Tensor,
    cross_entropy_weight: float = 1.0,
    conditional_entropy_weight: float = 1.0,
    alpha: float = 1.0,
) -> Tensor:
    """∂loss/∂p, for loss = weighted cross-entropy + weighted mean H(p) − H(mean p).

    p (episodes, n_way, n) has the support first, and Y (episodes, n_way, n_support) its labels.
    H is the Shannon entropy if alpha is 1, else the Tsallis entropy of order alpha.
    """
    p_support, p_query = (p + 1e-12).split([Y.shape[2], p.shape[2] - Y.shape[2]], dim=2)

    def entropy_gradient(q: Tensor) -> Tensor:  # without constants, which the softmax cancels
        return -q.log() if alpha == 1 else -alpha / (alpha - 1) * q.pow(alpha - 1)

    marginal_gradient = entropy_gradient(p_query.mean(dim=2, keepdim=True))
    query_gradient = conditional_entropy_weight * entropy_gradient(p_query) - marginal_gradient
    support_gradient = -cross_entropy_weight * Y / p_support
    return torch.cat([support_gradient / Y.shape[2], query_gradient / p_query.shape[2]], dim=2)


def optimize_centroids(
    X: Tensor,
    labels: Tensor,
    gradient_fn: Callable[[Tensor, Tensor], Tensor],
    logit_scale: float,
    steps: int,
    learning_rate: float,
) -> Tensor:
    """Optimise the centroids of X (episodes, n, dim) by Adam, and return the queries' logits.

    `gradient_fn(p, Y)` returns ∂loss/∂p, as `compute_tim_gradient` does.
    """
    K, n_support = X @ X.mT, labels.shape[1]
    Y = pad_one_hot_labels(labels, K)
    A = normalize_rows(Y)
    exp_avg, mean_square = torch.zeros_like(Y), torch.zeros_like(Y[:, :, :1])  # Adam's moments
    # A @ K and exp_avg @ K follow the same updates, which saves one of a step's two products.
    AK, exp_avg_K = A @ K, torch.zeros_like(Y)
    for step in range(1, steps + 1):
        biases = -logit_scale / 2 * (A * AK).sum(dim=2, keepdim=True)
        p = biases.add(AK, alpha=logit_scale).softmax(dim=1)  # It cancels the term in ‖x‖².
        weighted_gradient = p * gradient_fn(p, Y[:, :, :n_support])
        D = weighted_gradient.addcmul(p, -weighted_gradient.sum(dim=1, keepdim=True))  # ∂/∂logits
        G = D.addcmul(-D.sum(dim=2, keepdim=True), A)  # The gradient Σ_i D_ki (x_i − w_k) is G X.
        # Adam, with one step size per centroid instead of one per feature.
        GK = G @ K
        exp_avg, exp_avg_K = exp_avg.lerp(G, 0.1), exp_avg_K.lerp(GK, 0.1)
        squared_norms = (GK.add(G, alpha=1e-4) * G).sum(dim=2, keepdim=True)  # ‖G X‖² + ε
        mean_square = mean_square.lerp(squared_norms, 1 / step)
        step_size = -learning_rate / (1 - 0.9**step) * mean_square.clamp(min=1e-20).rsqrt()
        A, AK = A.addcmul(step_size, exp_avg), AK.addcmul(step_size, exp_avg_K)
    return (logit_scale / 2 * negative_squared_distance(A, AK))[:, :, n_support:].mT


def tim(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    temperature: float = 15.0,
    fit: float = 0.1,
    sure: float = 0.1,
    steps: int = 100,
    rate: float = 0.02,
) -> Tensor:
    """Logits (episodes, n_query, n_way). The marginal entropy term assumes balanced queries.

    Args:
        temperature: The logit scale (inverse temperature).
        fit: The weight of the support's cross-entropy.
        sure: The weight of the queries' conditional entropy.
        steps, rate: Adam's number of steps and learning rate.
    """
    if query.shape[1] <= support_labels.max():  # Fewer queries than classes cannot be balanced.
        steps = 0
    X = l2_normalize(torch.cat([support, query], dim=1))
    gradient_fn = partial(
        compute_tim_gradient, cross_entropy_weight=fit, conditional_entropy_weight=sure
    )
    return optimize_centroids(X, support_labels, gradient_fn, temperature, steps, rate)


def alpha_tim(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    alpha: float | None = None,
    temperature: float = 15.0,
    steps: int = 100,
    rate: float = 0.02,
) -> Tensor:
    """Logits (episodes, n_query, n_way). The Tsallis entropy favours balance only mildly.

    Args:
        alpha: The entropy's order: by default 2 at one shot, else 2.5.
        temperature: The logit scale (inverse temperature).
        steps, rate: Adam's number of steps and learning rate.
    """
    if alpha is None:
        alpha = 2 if support.shape[1] <= support_labels.max() + 1 else 2.5
    if alpha < 1:
        raise ValueError(f"alpha must be at least 1; got {alpha=}.")
    X = l2_normalize(torch.cat([support, query], dim=1))
    gradient_fn = partial(compute_tim_gradient, alpha=alpha)
    return optimize_centroids(X, support_labels, gradient_fn, temperature, steps, rate)
