"""A linear probe: logistic regression on normalised features (Tian et al., 2020)."""

import torch
from torch import Tensor

from fsl_helpers.methods.logistic import logistic_regression
from fsl_helpers.methods.ops import l2_normalize


def logistic(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    *,
    base_mean: Tensor | None = None,
    penalty: float | None = None,
) -> Tensor:
    """The logits (episodes, n_query, n_way) of a softmax regression that is fitted to the support.

    Args:
        base_mean: The base classes' mean feature (dim,), which is subtracted.
        penalty: The weight decay (L2 penalty), beside the mean cross-entropy: by default
            0.1 / n_support, which is scikit-learn's C=10.
    """
    penalty = 0.1 / support.shape[1] if penalty is None else penalty
    if penalty < 0:
        raise ValueError(f"penalty must be at least 0; got {penalty=}.")
    X = l2_normalize(torch.cat([support, query], dim=1), base_mean)
    return logistic_regression(X @ X[:, : support.shape[1]].mT, support_labels, penalty)
