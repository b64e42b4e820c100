"""The classifier of prototypical networks (Snell, Swersky and Zemel, 2017)."""

import torch.nn.functional as F
from torch import Tensor

from fsl_helpers.methods.rows import accept_table_rows, center_rows, inner_products, squared_norms


def compute_prototypes(support: Tensor, support_labels: Tensor) -> Tensor:
    """The mean of each class: (episodes, n_support, dim) -> (episodes, n_way, dim)."""
    one_hot = F.one_hot(support_labels).mT.to(support.dtype)  # (episodes, n_way, n_support)
    return one_hot / one_hot.sum(dim=2, keepdim=True).clamp(min=1) @ support


@accept_table_rows
def protonet(support: Tensor, support_labels: Tensor, query: Tensor) -> Tensor:
    """Negative squared distances from the queries to the prototypes: (episodes, n_query, n_way)."""
    c = compute_prototypes(support, support_labels)
    # Centering preserves distances, and reduces cancellation error in the expansion below.
    c, x = center_rows(c, query)
    # ‖x − c‖² = ‖x‖² − 2 x·c + ‖c‖², so one matrix product covers all pairs.
    return (2 * inner_products(c, x) - squared_norms(x).mT - squared_norms(c)).mT


def episode_loss(logits: Tensor, query_labels: Tensor) -> Tensor:
    """Cross-entropy: the mean of −log p(true class) over `query_labels` (episodes, n_query)."""
    log_p = logits.log_softmax(dim=2)  # (episodes, n_query, n_way)
    return -log_p.gather(2, query_labels[:, :, None]).mean()
