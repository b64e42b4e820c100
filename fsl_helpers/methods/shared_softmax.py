"""Many logistic regressions that share most of their training rows.

Passes over the shared rows dominate the run time. Each fit therefore minimizes a cheap surrogate
of their loss, and a full pass only corrects the surrogate's gradient (as in DANE; Shamir et al.,
2014). At a fixed point of the correction, the surrogate's minimum is the exact one. With a small
weight decay this converges slowly, and the fit falls back to L-BFGS on the exact loss.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.lbfgs import LBFGS
from fsl_helpers.methods.ops import cluster_each_class

_CLUSTERS_PER_CLASS = 8  # The surrogate replaces the rows of a class by this many centroids,
_SURROGATE_DIM = 96  # projected onto this many principal components.
_CHUNK_SIZE = 2048  # rows
_HISTORY_SIZE = 3
_PRECONDITIONER_RANK = 8  # for each class
_MAX_PRECONDITIONER_DRIFT = 0.2  # in logits
_MIN_LABEL_VARIANCE = 0.1
_MAX_CORRECTIONS = 14
_LOGIT_TOLERANCE = 0.02  # The corrections stop when the logits change by less than this.
# Of the surrogate's minimization. The first is rough, since a correction always follows it.
_FIRST_GRADIENT_TOLERANCE, _GRADIENT_TOLERANCE = 5e-3, 6e-4

WeightedRows = tuple[Tensor, Tensor, Tensor]  # features, labels and sample weights
LossAndGradient = tuple[Tensor, Tensor]


class SoftmaxSolution(NamedTuple):
    """The result of `SharedSoftmax.fit`, which can also warm-start another fit."""

    weights: Tensor  # (classes, dim + 1), in whitened coordinates
    correction: Tensor | None  # exact gradient − surrogate gradient; None after a fallback


def _cross_entropy(w: Tensor, x: Tensor, labels: Tensor, sample_weights: Tensor) -> LossAndGradient:
    log_p = (w @ x.T).log_softmax(dim=0)
    loss = -(log_p.gather(0, labels[None]) * sample_weights).sum()
    errors = log_p.exp_().mul_(sample_weights).scatter_add_(0, labels[None], -sample_weights[None])
    return loss, errors @ x


class SharedSoftmax:
    """A solver for softmax regressions that all train on the shared rows `x`.

    Args:
        x: The features of the shared rows (rows, dim).
        labels: Their labels (rows,).
        n_classes: The number of classes, including those that only `fit` adds.
        shared_weight: The weight of the mean cross-entropy of the shared rows. That of the rows
            passed to `fit` has the weight 1 − `shared_weight`.
        weight_decay: The coefficient of ‖weights and biases‖² / 2.
    """

    def __init__(
        self, x: Tensor, labels: Tensor, n_classes: int, shared_weight: float, weight_decay: float
    ) -> None:
        centroids, cluster_sizes = cluster_each_class(x, labels, _CLUSTERS_PER_CLASS)
        x = F.pad(x, (0, 1), value=1.0)
        eigenvalues, eigenvectors = torch.linalg.eigh((x.T @ x / len(x)).cpu().double())
        # In this basis the curvature is nearly isotropic, and the weight decay stays diagonal.
        curvature = eigenvalues.clamp(min=0) / (4 * n_classes) + weight_decay
        self._basis = (eigenvectors / curvature.sqrt()).to(x)
        self._weight_decay = weight_decay * self._basis.square().sum(dim=0)
        x, proportions = x @ self._basis, cluster_sizes.flatten() / len(x)
        centroids = (
            F.pad(centroids.flatten(0, 1), (0, 1), value=1.0) @ self._basis[:, -_SURROGATE_DIM:]
        )
        self._shared_rows = (x, labels, x.new_full((len(x),), shared_weight / len(x)))
        self._surrogate_rows = (
            centroids,
            labels.unique().repeat_interleave(_CLUSTERS_PER_CLASS),
            shared_weight * proportions,
        )
        # A quadratic term supplies the curvature of the variance that the centroids omit.
        residual_variance = x.square().mean(dim=0)
        residual_variance[-_SURROGATE_DIM:] -= proportions @ centroids.square()
        self._residual_curvature = 0.5 * residual_variance.clamp(min=0) / n_classes
        self._probe_rows = x[:: math.ceil(len(x) / 256)]  # for the convergence test
        self._n_classes, self._shared_weight = n_classes, shared_weight

    @torch.no_grad()
    def fit(
        self, x: Tensor, labels: Tensor, warm_start: SoftmaxSolution | None = None
    ) -> SoftmaxSolution:
        """Fit on the shared rows and on the extra rows `x` (rows, dim) with `labels` (rows,)."""
        sample_weights = x.new_full((len(x),), (1 - self._shared_weight) / len(x))
        extra = (F.pad(x, (0, 1), value=1.0) @ self._basis, labels, sample_weights)
        zeros = x.new_zeros(self._n_classes, len(self._basis))
        w, correction = warm_start or SoftmaxSolution(zeros, zeros)
        if correction is not None:
            best_loss, damping = torch.inf, 1
            optimizer = LBFGS(_HISTORY_SIZE, self._build_preconditioner(w, extra))
            candidate = self._minimize_surrogate(
                optimizer, w, correction, extra, damping, _FIRST_GRADIENT_TOLERANCE
            )
            # A correction leaves the curvature unchanged, so the optimizer is kept unless w moved.
            if self._measure_logit_change(candidate - w) > _MAX_PRECONDITIONER_DRIFT:
                optimizer = LBFGS(_HISTORY_SIZE, self._build_preconditioner(candidate, extra))
            for _ in range(_MAX_CORRECTIONS):
                loss, gradient = self._exact_loss(candidate, extra)
                if loss < best_loss:
                    w, best_loss = candidate, loss.item()
                    correction = gradient - self._surrogate_loss(w, extra, zeros, 0)[1]
                else:  # The step increased the exact loss.
                    damping *= 2
                candidate = self._minimize_surrogate(optimizer, w, correction, extra, damping)
                if damping * self._measure_logit_change(candidate - w) < _LOGIT_TOLERANCE:
                    return SoftmaxSolution(candidate, correction)
                if damping > 4:
                    break
        w = LBFGS(_HISTORY_SIZE).minimize(lambda w: self._exact_loss(w, extra), w, tolerance=2e-5)
        return SoftmaxSolution(w, None)

    def get_parameters(self, solution: SoftmaxSolution) -> tuple[Tensor, Tensor]:
        """Return the weights (dim, classes) and biases (classes,) in the original coordinates."""
        weights = self._basis @ solution.weights.T
        return weights[:-1], weights[-1]

    def _measure_logit_change(self, weight_change: Tensor) -> float:
        return (self._probe_rows @ weight_change.T).std(dim=1).mean().item()

    def _exact_loss(self, w: Tensor, extra: WeightedRows) -> LossAndGradient:
        gradient = self._weight_decay * w
        loss = (gradient * w).sum() / 2
        chunks = zip(*(column.split(_CHUNK_SIZE) for column in self._shared_rows), strict=True)
        for rows in (extra, *chunks):
            chunk_loss, chunk_gradient = _cross_entropy(w, *rows)
            loss, gradient = loss + chunk_loss, gradient.add_(chunk_gradient)
        return loss, gradient

    def _surrogate_loss(
        self, w: Tensor, extra: WeightedRows, linear: Tensor, proximal: Tensor | float
    ) -> LossAndGradient:
        """The surrogate, plus the terms `linear` · w and `proximal` · w² / 2."""
        loss, gradient = _cross_entropy(w, *extra)
        shared_loss, shared_gradient = _cross_entropy(w[:, -_SURROGATE_DIM:], *self._surrogate_rows)
        gradient[:, -_SURROGATE_DIM:] += shared_gradient
        penalty_gradient = torch.addcmul(
            linear, self._weight_decay + self._residual_curvature + proximal, w
        )
        penalty = ((penalty_gradient + linear) * w).sum() / 2
        return loss + shared_loss + penalty, gradient.add_(penalty_gradient)

    def _build_preconditioner(self, w: Tensor, extra: WeightedRows) -> Callable[[Tensor], Tensor]:
        """Invert each class's block of the surrogate's Hessian, as diagonal plus low rank.

        The low-rank part holds the rows with the most curvature, which are mostly the class's own.
        """
        centroids, *centroid_columns = self._surrogate_rows
        padded = (F.pad(centroids, (w.shape[1] - centroids.shape[1], 0)), *centroid_columns)
        x, labels, sample_weights = map(torch.cat, zip(extra, padded, strict=True))
        p = (w @ x.T).softmax(dim=0)  # (classes, rows)
        variances = p * (1 - p)
        # Far from the solution a row's own class has p ≈ 0, which would hide its curvature.
        label_variances = variances.gather(0, labels[None]).clamp(min=_MIN_LABEL_VARIANCE)
        curvatures = variances.scatter(0, labels[None], label_variances) * sample_weights
        largest, rows = curvatures.topk(_PRECONDITIONER_RANK)
        diagonal = curvatures.scatter(1, rows, 0) @ x.square()
        scale = (diagonal + self._weight_decay + self._residual_curvature).rsqrt()
        U = x[rows] * largest.sqrt()[:, :, None] * scale[:, None]  # (classes, rank, dim + 1)
        # Woodbury: (I + Uᵀ U)⁻¹ = I − Vᵀ V, where V = L⁻¹ U and L Lᵀ = I + U Uᵀ.
        L = torch.linalg.cholesky_ex(U @ U.mT + torch.eye(U.shape[1]).to(U)).L
        V = torch.linalg.inv_ex(L).inverse @ U

        def precondition(gradient: Tensor) -> Tensor:
            scaled = (scale * gradient)[:, None]
            direction = scale * (scaled - scaled @ V.mT @ V)[:, 0]
            # The optimal weights sum to 0 over the classes, which only the penalty enforces.
            return direction - direction.mean(dim=0)

        return precondition

    def _minimize_surrogate(
        self,
        optimizer: LBFGS,
        initial: Tensor,
        correction: Tensor,
        extra: WeightedRows,
        damping: int,
        tolerance: float = _GRADIENT_TOLERANCE,
    ) -> Tensor:
        """A `damping` above 1 adds a proximal term, which keeps the result near `initial`."""
        proximal = (damping - 1) * (self._residual_curvature + self._weight_decay)
        linear = correction - proximal * initial
        return optimizer.minimize(
            lambda w: self._surrogate_loss(w, extra, linear, proximal),
            initial,
            tolerance,
        )
