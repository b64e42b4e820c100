"""LaplacianShot (Ziko, Dolz, Granger and Ben Ayed, 2020): Laplacian-regularised inference."""

from torch import Tensor

from fsl_helpers.methods.bd_cspn import rectify_prototypes
from fsl_helpers.methods.ops import find_nearest_neighbors, l2_normalize
from fsl_helpers.methods.protonet import compute_prototypes
from fsl_helpers.methods.rows import (
    accept_table_rows,
    concatenate_rows,
    inner_products,
    map_rows,
    squared_norms,
)


@accept_table_rows
def laplacianshot(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    k: int = 2,
    weight: float | None = None,
    rectify: bool = True,
    steps: int = 20,
) -> Tensor:
    """Logits (episodes, n_query, n_way), regularised over the queries' nearest-neighbour graph.

    Args:
        base_mean: The base classes' mean feature (dim,), which is subtracted.
        k: Neighbours per query.
        weight: The weight λ of the Laplacian term: by default 0.7 at one shot, else 0.3.
        rectify: Whether to use BD-CSPN's prototypes, which assume balanced queries.
        steps: Updates of the soft labels.
    """
    if weight is None:
        weight = 0.7 if support.shape[1] <= support_labels.max() + 1 else 0.3
    if k < 1:
        raise ValueError(f"k must be at least 1; got {k=}.")
    S, Q = (map_rows(l2_normalize, x, base_mean) for x in (support, query))
    X, n_support = concatenate_rows(S, Q), S.shape[1]
    cosines = inner_products(X, X)[:, n_support:, n_support:]
    c = compute_prototypes(S, support_labels)
    if rectify:
        c = rectify_prototypes(c, support_labels, X, logit_scale=10.0)
    unary = 2 * inner_products(c, X)[:, :, n_support:] - (squared_norms(c) + 1)  # −‖x − c‖²

    neighbors = find_nearest_neighbors(cosines, min(k, Q.shape[1] - 1))  # (episodes, k, n_query)
    neighbors = neighbors.flatten(1)[:, None].expand(-1, unary.shape[1], -1)  # one copy per class
    logits = unary  # (episodes, n_way, n_query)
    for _ in range(steps):
        soft_labels = logits.softmax(dim=1).gather(2, neighbors).unflatten(2, (-1, Q.shape[1]))
        logits = unary.add(soft_labels.sum(dim=2), alpha=weight)
    return logits.mT
