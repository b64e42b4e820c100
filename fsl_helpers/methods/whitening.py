"""Whitening by the within-class covariance of the base classes."""

import torch
from torch import Tensor


def compute_within_class_covariance(x: Tensor, labels: Tensor) -> Tensor:
    """The pooled covariance (dim, dim) of the rows x (rows, dim) about their class means."""
    _, class_indices, counts = labels.unique(return_inverse=True, return_counts=True)
    sums = x.new_zeros(len(counts), x.shape[1]).index_add_(0, class_indices, x)
    residuals = x - (sums / counts[:, None])[class_indices]
    return residuals.T @ residuals / max(1, len(x) - len(counts))


def normalize_covariance(covariance: Tensor, x: Tensor) -> Tensor:
    """Scale `covariance` (dim, dim) to a mean eigenvalue of 1, in the dtype of x (..., dim)."""
    covariance, dim = torch.as_tensor(covariance, dtype=x.dtype, device=x.device), x.shape[-1]
    if covariance.shape != (dim, dim):
        raise ValueError(
            f"base_covariance must have shape {(dim, dim)}; got {tuple(covariance.shape)}."
        )
    return covariance / covariance.diagonal().mean().clamp(min=1e-30)


def whiten(x: Tensor, covariance: Tensor, shrinkage: float = 1.0) -> Tensor:
    """Map x (..., dim) so that its inner products become xᵀ (C + shrinkage · I)⁻¹ x'.

    C is `covariance` (dim, dim), scaled to a mean eigenvalue of 1. The directions that vary most
    within a class are scaled down, and `shrinkage` keeps the others from being amplified.
    """
    if shrinkage <= 0:
        raise ValueError(f"shrinkage must be above 0; got {shrinkage=}.")
    C = normalize_covariance(covariance, x)
    identity = torch.eye(len(C), dtype=x.dtype, device=x.device)
    U = torch.linalg.cholesky_ex(C + shrinkage * identity, upper=True).L  # C + shrinkage I = UᵀU
    rows = x.reshape(-1, len(C))
    return torch.linalg.solve_triangular(U, rows, upper=True, left=False).reshape(x.shape)
