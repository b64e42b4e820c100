"""Tensor operations that several methods share.

Transductive methods store each centroid as a weighted sum of the episode's n rows X, W = A X, with
A of shape (episodes, n_way, n). They then need only the kernel K = X Xᵀ, of shape (episodes, n, n).
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def l2_normalize(x: Tensor, base_mean: Tensor | None = None) -> Tensor:
    """Subtract `base_mean` (dim,), if given, and scale x (episodes, n, dim) to unit-norm rows."""
    if base_mean is not None:
        x = x - torch.as_tensor(base_mean, dtype=x.dtype, device=x.device)
    return x * x.norm(dim=2, keepdim=True).clamp(min=1e-12).reciprocal()


def inverse_norms(squared_norms: Tensor) -> Tensor:
    """1 / ‖x‖ from ‖x‖², which may be 0, or slightly negative after rounding."""
    return squared_norms.clamp(min=1e-12).rsqrt()


def normalize_rows(weights: Tensor) -> Tensor:
    """Scale each row of `weights` (episodes, n_way, n) to sum to 1: the A of a weighted mean."""
    return weights / weights.sum(dim=2, keepdim=True).clamp(min=1e-12)


def normalize_degrees(S: Tensor) -> Tensor:
    """E_ij = S_ij / √(d_i d_j), where d_i is the degree of node i: (episodes, n, n)."""
    scale = S.sum(dim=2).clamp(min=1e-12).rsqrt()
    return scale[:, :, None] * S * scale[:, None, :]


def pad_one_hot_labels(support_labels: Tensor, K: Tensor) -> Tensor:
    """One-hot columns for the support, then zero columns for the queries: (episodes, n_way, n).

    support_labels is (episodes, n_support). The kernel K (episodes, n, n) gives n and the dtype.
    """
    Y = F.one_hot(support_labels).mT.to(K.dtype)
    return F.pad(Y, (0, K.shape[1] - Y.shape[2])).contiguous()


def negative_squared_distance(A: Tensor, AK: Tensor) -> Tensor:
    """−‖x_i − w_k‖² for unit-norm rows, from AK = A @ K = w_k·x_i: (episodes, n_way, n)."""
    return 2 * AK - ((A * AK).sum(dim=2, keepdim=True) + 1)


def estimate_log_proportions(counts: Tensor, pseudocount: float) -> Tensor:
    """Log class proportions, from counts (episodes, n_way, 1) with additive smoothing."""
    return (counts + pseudocount).log() - (counts + pseudocount).sum(dim=1, keepdim=True).log()


def kth_largest(scores: Tensor, k: int) -> Tensor:
    """The k-th largest entry of each row: (..., n) -> (..., 1). It is not differentiable."""
    scores = scores.detach()
    if scores.is_cpu and scores.dtype in (torch.float32, torch.float64):
        # NumPy selects with vector instructions, several times faster than torch on a CPU.
        return torch.from_numpy(np.partition(scores.numpy(), -k)[..., -k, None])
    return scores.topk(k).values[..., -1:]


def find_nearest_neighbors(K: Tensor, k: int) -> Tensor:
    """The indices of each row's k largest off-diagonal entries of K (episodes, n, n).

    Returns (episodes, k, n). For a small k, repeated maxima are several times faster than `topk`.
    """
    K = K.detach().clone()
    K.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
    neighbors = K.new_empty((len(K), k, K.shape[1]), dtype=torch.int64)
    for rank in range(k):
        neighbors[:, rank] = K.max(dim=2).indices
        K.scatter_(2, neighbors[:, rank, :, None], -torch.inf)
    return neighbors


def cluster_each_class(x: Tensor, labels: Tensor, k: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Run k-means on the rows of each class.

    Args:
        x: Features (rows, dim).
        labels: Class labels (rows,).
        k: The number of clusters per class.
        seed: The seed of the initial centroids.

    Returns:
        The centroids (n_classes, k, dim) and the cluster sizes (n_classes, k). A class with fewer
        than k distinct rows repeats its centroids, and the repeats have size 0.
    """
    from sklearn.cluster import KMeans  # Slow to import.

    centroids, sizes = [], []
    for label in labels.unique():
        rows = x[labels == label].cpu().numpy()
        n_clusters = min(k, len({row.tobytes() for row in rows}))
        kmeans = KMeans(n_clusters, init="random", n_init=1, max_iter=20, random_state=seed).fit(
            rows
        )
        centroids.append(torch.from_numpy(kmeans.cluster_centers_)[torch.arange(k) % n_clusters])
        sizes.append(torch.from_numpy(kmeans.labels_).bincount(minlength=k))
    return torch.stack(centroids).to(x), torch.stack(sizes).to(x.device)
