"""Shrunk discriminant analysis in the feature space of a Gaussian kernel.

With class means m_k, within-class scatter S and variance v, let ⟨a, b⟩ = aᵀ(I + S / γv)⁻¹b. A query
x scores ⟨x, m_k⟩ / ‖m_k‖ for class k, with the mean of the class means as the origin. The scores
are decorrelated, which is the step from discriminant analysis to kernel ridge regression, and
then corrected for the noise in the means of small classes.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

# Beyond this many rows the kernel is linear, whose cost is proportional to the row count.
MAX_KERNEL_ROWS = 1536
# Wider features have their scatter estimated from a sample of this many rows.
_MAX_SCATTER_RANK = 1024
_MAX_LEVERAGE_COUNT = 256  # of the rows from which the noise is estimated
_MIN_GAMMA = 0.01  # A wider kernel is nearly linear, and would lose precision in float32.
_MIN_RIDGE = 1e-3  # relative to the total variance
_MIN_SIGNAL_RATIO = 0.05  # of the variance between classes to that within them


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A fitted classifier for each of a batch of episodes. Call it on queries for their logits."""

    origin: Tensor  # (episodes, 1, dim)
    scale: Tensor  # (episodes, 1, 1)
    support: Tensor | None  # (episodes, n_support, dim), standardized; None for a linear kernel
    gamma: float
    weights: Tensor  # (episodes, n_support or dim, n_way)
    bias: Tensor  # (episodes, 1, n_way)

    def __call__(self, query: Tensor) -> Tensor:
        """(episodes, n_query, dim) -> (episodes, n_query, n_way)."""
        x = (query - self.origin) / self.scale
        if self.support is not None:
            x = _compute_kernel(x, self.support, self.gamma)
        return torch.baddbmm(self.bias, x, self.weights)


def kernel_discriminant(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    gamma: float = 0.25,
    shrinkage: float = 1.0,
    decorrelation: float = 0.3,
    size_correction: float = 0.75,
) -> Tensor:
    """Logits (episodes, n_query, n_way). They do not depend on the features' origin or scale.

    Args:
        support: (episodes, n_support, dim).
        support_labels: (episodes, n_support).
        query: (episodes, n_query, dim).
        gamma: Of the kernel exp(−gamma ‖a − b‖²), for a support of total variance 1. 0 is linear.
        shrinkage: Of the within-class scatter. A large value ignores the scatter.
        decorrelation: How much evidence for one class counts against similar classes.
        size_correction: The exponent of the correction for class size. 0 disables it.
    """
    settings = (gamma, shrinkage, decorrelation, size_correction)
    return fit_discriminant(support, support_labels, *settings)(query)


def fit_discriminant(
    support: Tensor,
    labels: Tensor,
    gamma: float,
    shrinkage: float,
    decorrelation: float,
    size_correction: float,
) -> Discriminant:
    """Do the part of `kernel_discriminant` that is independent of the queries."""
    if shrinkage <= 0 or min(gamma, decorrelation, size_correction) < 0:
        raise ValueError(
            f"shrinkage must be positive, and the other settings at least 0; got {gamma=}, "
            f"{shrinkage=}, {decorrelation=}, {size_correction=}."
        )
    n_way, row_count = int(labels.max()) + 1, labels.shape[1]
    n = _sum_by_class(torch.ones_like(support[:, :, :1]), labels, n_way).clamp(min=1)
    row_sizes = _select_rows(n, labels)  # (episodes, n_support, 1): the size of each row's class
    origin = (support / row_sizes).sum(dim=1, keepdim=True) / n_way
    x = support - origin
    scale = (x.square().sum(dim=(1, 2), keepdim=True) / row_count).clamp(min=1e-30).sqrt()
    x = x / scale

    if gamma < _MIN_GAMMA or row_count > MAX_KERNEL_ROWS:
        whitened = _whiten_linear(x, labels, n, shrinkage)
        weights = _adjust_weights(*whitened, n, decorrelation, size_correction)
        return Discriminant(origin, scale, None, 0, weights, torch.zeros_like(n.mT))
    kernel = _compute_kernel(x, x, gamma)
    origin_weights = 1 / (n_way * row_sizes)
    offsets = origin_weights.mT @ kernel  # (episodes, 1, n_support): each row · the origin
    centered = (kernel - offsets).sub_(offsets.mT - offsets @ origin_weights)
    whitened = _whiten_kernel(centered, labels, n, shrinkage)
    weights = _adjust_weights(*whitened, n, decorrelation, size_correction)
    weights = weights - origin_weights * weights.sum(dim=1, keepdim=True)
    return Discriminant(origin, scale, x, gamma, weights, -offsets @ weights)


def _adjust_weights(
    weights: Tensor,
    means: Tensor,
    noise: Tensor,
    n: Tensor,
    decorrelation: float,
    size_correction: float,
) -> Tensor:
    """Normalize and decorrelate `weights` (episodes, dim, n_way), and correct for class size.

    `means` is (episodes, n_way, dim), such that `means` @ `weights` holds every ⟨m_j, m_k⟩.
    """
    squared_norms = (means * weights.mT).sum(dim=2, keepdim=True).clamp(min=1e-12)
    # The fraction of a mean's squared norm that is signal. A noisy mean has smaller cosines.
    signal = (n * squared_norms - noise).sum(dim=1, keepdim=True) / n.sum(dim=1, keepdim=True)
    signal = torch.maximum(signal, _MIN_SIGNAL_RATIO * noise) + 1e-12
    reliability = signal / (signal + noise / n)  # (episodes, n_way, 1)

    W, M = weights / squared_norms.sqrt().mT, means / squared_norms.sqrt()
    # W (I + βMW)⁻¹ = (I + βWM)⁻¹ W, so the smaller system will do.
    if M.shape[1] <= M.shape[2]:
        W = torch.cholesky_solve(W.mT, _factorize(decorrelation * M @ W, 1.0)).mT
    else:
        identity = torch.eye(W.shape[1], dtype=W.dtype, device=W.device)
        W = torch.linalg.solve_ex(identity + decorrelation * W @ M, W).result
    return W / reliability.mT**size_correction


def _compute_kernel(a: Tensor, b: Tensor, gamma: float) -> Tensor:
    """The Gaussian kernel, shifted and scaled to −‖a − b‖² / 2 at small distances."""
    b_terms, a_terms = (-gamma * x.square().sum(dim=2, keepdim=True) for x in (b, a))
    exponents = torch.baddbmm(b_terms.mT, a, b.mT, alpha=2 * gamma).add_(a_terms)
    return (exponents.exp_() - 1).div_(2 * gamma)


def _sum_by_class(rows: Tensor, labels: Tensor, n_way: int) -> Tensor:
    """(episodes, n_support, dim) -> (episodes, n_way, dim), with no one-hot matrix."""
    sums = rows.new_zeros(len(rows), n_way, rows.shape[2])
    return sums.scatter_add(1, labels[:, :, None].expand_as(rows), rows)


def _select_rows(matrix: Tensor, labels: Tensor) -> Tensor:
    """The row of each label: (episodes, n_way, dim) -> (episodes, n_support, dim)."""
    return matrix.gather(1, labels[:, :, None].expand(-1, -1, matrix.shape[2]))


def _factorize(matrix: Tensor, ridge: Tensor | float) -> Tensor:
    """The Cholesky factor of `matrix` + `ridge` I. The `_ex` form does not synchronize."""
    identity = torch.eye(matrix.shape[1], dtype=matrix.dtype, device=matrix.device)
    return torch.linalg.cholesky_ex(matrix + ridge * identity).L


def _compute_ridge(scatter: Tensor, row_sizes: Tensor, shrinkage: float) -> Tensor:
    """γv, from the residuals' `scatter` or their Gram matrix, which have the same trace."""
    degrees_of_freedom = (1 - 1 / row_sizes).sum(dim=1, keepdim=True).clamp(min=1e-3)
    trace = scatter.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]
    return (shrinkage * trace / degrees_of_freedom).clamp(min=_MIN_RIDGE)


def _estimate_noise(leverages: Tensor, ridge: Tensor, row_sizes: Tensor) -> Tensor:
    """The whitened variance within classes, of rows that are left out of the scatter.

    Sherman and Morrison's formula gives it from the `leverages` rᵀ(S + ridge I)⁻¹r of the
    residuals r. The variance of the support's own rows would be too small.
    """
    is_scored = (row_sizes > 1).to(leverages.dtype)
    h = is_scored * leverages * row_sizes / (row_sizes - 1).clamp(min=1)
    total = (h / (1 - h).clamp(min=1e-3)).sum(dim=1, keepdim=True)
    return (ridge * total / is_scored.sum(dim=1, keepdim=True).clamp(min=1)).clamp(min=0)


def _solve_dual(
    gram: Tensor, targets: Tensor, row_sizes: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor]:
    """Return (`gram` + γv I)⁻¹ `targets`, and the noise, from the residuals' Gram matrix."""
    ridge = _compute_ridge(gram, row_sizes, shrinkage)
    factor, step = _factorize(gram, ridge), math.ceil(gram.shape[1] / _MAX_LEVERAGE_COUNT)
    unit_vectors = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)[:, ::step]
    columns = torch.linalg.solve_triangular(factor, unit_vectors, upper=False)
    leverages = 1 - ridge * columns.square().sum(dim=1)[:, :, None]
    noise = _estimate_noise(leverages, ridge, row_sizes[:, ::step])
    return torch.cholesky_solve(targets, factor), noise


def _whiten_kernel(
    kernel: Tensor, labels: Tensor, n: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (I + S / γv)⁻¹m_k as weights of the rows, each m_k · each row, and the noise."""
    n_way = n.shape[1]

    def subtract_class_means(rows: Tensor) -> Tensor:
        return rows - _select_rows(_sum_by_class(rows, labels, n_way) / n, labels)

    mean_products = _sum_by_class(kernel, labels, n_way) / n  # (episodes, n_way, n_support)
    gram = subtract_class_means((kernel - _select_rows(mean_products, labels)).mT.contiguous())
    row_sizes = _select_rows(n, labels)
    solution, noise = _solve_dual(
        gram, subtract_class_means(mean_products.mT), row_sizes, shrinkage
    )
    mean_weights = torch.zeros_like(solution).scatter(2, labels[:, :, None], 1 / row_sizes)
    weights = mean_weights - subtract_class_means(solution)
    return weights, mean_products, noise


def _whiten_linear(
    x: Tensor, labels: Tensor, n: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (I + S / γv)⁻¹m_k as columns (episodes, dim, n_way), the means, and the noise."""
    means = _sum_by_class(x, labels, n.shape[1]) / n
    residuals, row_sizes = x - _select_rows(means, labels), _select_rows(n, labels)
    if x.shape[2] > _MAX_SCATTER_RANK:
        step = math.ceil(x.shape[1] / _MAX_SCATTER_RANK)
        # Sorting by class gives every class its share of the sample.
        sample = labels.argsort(dim=1, stable=True)[:, ::step]
        residuals, row_sizes = _select_rows(residuals, sample), _select_rows(row_sizes, sample)
        gram = residuals @ residuals.mT
        solution, noise = _solve_dual(gram, residuals @ means.mT, row_sizes, shrinkage)
        weights = means.mT - residuals.mT @ solution
    else:
        scatter = residuals.mT @ residuals
        ridge = _compute_ridge(scatter, row_sizes, shrinkage)
        inverse = torch.cholesky_inverse(_factorize(scatter, ridge))
        step = math.ceil(x.shape[1] / _MAX_LEVERAGE_COUNT)
        residuals, row_sizes = residuals[:, ::step], row_sizes[:, ::step]
        leverages = (residuals @ inverse * residuals).sum(dim=2, keepdim=True)
        weights, noise = ridge * inverse @ means.mT, _estimate_noise(leverages, ridge, row_sizes)
    return weights, means, noise
