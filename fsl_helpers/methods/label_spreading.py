"""Label spreading (Zhou et al. 2004): label propagation on a k-nearest-neighbor graph."""

import torch
import torch.nn.functional as F
from torch import Tensor


def spread_labels(
    neighbor_indices: Tensor, labels: Tensor, steps: int = 50, alpha: float = 0.99
) -> Tensor:
    """neighbor_indices (rows, k), labels (rows,) with −1 for unlabelled -> (rows, n_classes)"""
    Y = (labels[:, None] == torch.arange(int(labels.max()) + 1)).float()
    rows = torch.arange(len(labels)).repeat_interleave(neighbor_indices.shape[1])
    edges = torch.stack([rows, neighbor_indices.flatten()])
    edges = torch.cat([edges, edges.flip(0)], dim=1)  # Make the graph undirected.
    target, source = edges[:, edges[0].argsort(stable=True)]  # grouped by target
    degree = target.bincount()
    offsets = degree.cumsum(0) - degree  # the index of each target's first edge
    edge_weights = (degree[source] * degree[target]).rsqrt()
    scores = Y
    for _ in range(steps):
        # E @ scores: for each target, the weighted sum of its sources' rows.
        propagated = F.embedding_bag(
            source, scores, offsets, mode="sum", per_sample_weights=edge_weights
        )
        scores = alpha * propagated + (1 - alpha) * Y
    return scores
