"""BD-CSPN (Liu, Song and Qin, 2020): prototypes rectified with pseudo-labelled queries."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.ops import inverse_norms, l2_normalize
from fsl_helpers.methods.protonet import compute_prototypes
from fsl_helpers.methods.rows import (
    accept_table_rows,
    concatenate_rows,
    inner_products,
    map_rows,
    squared_norms,
)


def rectify_prototypes(c: Tensor, labels: Tensor, X: Tensor, logit_scale: float) -> Tensor:
    """Rectify the prototypes c (episodes, n_way, dim) with the unit-norm rows X, support first.

    Each query x is first replaced by (x + shift) / ‖x + shift‖, where shift is the support's mean
    minus the queries', which assumes balance. Only the inner products of those rows are formed.
    """
    episodes, n_support = labels.shape
    n_query = X.shape[1] - n_support
    cosines = inverse_norms(squared_norms(c)) * inner_products(c, X)  # (episodes, n_way, n)
    is_query = F.pad(cosines.new_ones(episodes, 1, n_query), (n_support, 0))
    shift_weights = (1 - is_query) / n_support - is_query / max(1, n_query)

    def shift_queries(products: Tensor) -> Tensor:  # v·x -> v·(x + shift), for the queries x
        return products.addcmul((products * shift_weights).sum(dim=2, keepdim=True), is_query)

    shift = shift_weights @ X
    shift_products = inner_products(shift, X)
    norm_changes = is_query * (shift_products + shift_queries(shift_products))
    scale = inverse_norms(squared_norms(X).mT + norm_changes)  # 1 / ‖x + shift‖
    p = (logit_scale * scale * shift_queries(cosines)).softmax(dim=1)
    # Each row contributes to one class, its label or pseudo-label, weighted by its probability.
    p_query = p[:, :, n_support:]
    is_pseudo_label = p_query >= p_query.amax(dim=1, keepdim=True) - 2e-5  # or tied, to rounding
    weights = p * torch.cat([F.one_hot(labels).mT.bool(), is_pseudo_label], dim=2)
    A = weights / weights.sum(dim=2, keepdim=True).clamp(min=1e-30) * scale
    return (A @ X).addcmul((A * is_query).sum(dim=2, keepdim=True), shift)


@accept_table_rows
def bd_cspn(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    temperature: float = 10.0,
) -> Tensor:
    """Cosines to the rectified prototypes: (episodes, n_query, n_way). Assumes balanced queries.

    Args:
        base_mean: The base classes' mean feature (dim,), which is subtracted.
        temperature: The logit scale (inverse temperature) of the rectification weights.
    """
    S, Q = (map_rows(l2_normalize, x, base_mean) for x in (support, query))
    X = concatenate_rows(S, Q)
    c = rectify_prototypes(compute_prototypes(S, support_labels), support_labels, X, temperature)
    return (inverse_norms(squared_norms(c)) * inner_products(c, X)[:, :, S.shape[1] :]).mT
