"""The statistics of a bank's base classes, which a comparison offers to every method."""

import numpy as np
import torch
from torch import Tensor

from fsl_helpers.data.bank import Bank
from fsl_helpers.methods.ops import l2_normalize
from fsl_helpers.methods.whitening import compute_within_class_covariance, whiten

MAX_COVARIANCE_DIM = 4096  # 67 MB in float32


def _normalize_features(bank: Bank) -> Tensor:
    features = torch.from_numpy(np.array(bank.features, np.float32))
    return l2_normalize(features[None], bank.base_mean)[0]  # type: ignore[arg-type]


def estimate_base_covariance(bank: Bank) -> Tensor | None:
    """Return the within-class covariance (dim, dim) of the train split's centred unit vectors.

    Classes that are also in the val or test split, and rows that are not finite, are excluded.
    It is None if no class with two rows remains, or if dim exceeds MAX_COVARIANCE_DIM.
    """
    if bank.split is None or bank.features.shape[1] > MAX_COVARIANCE_DIM:
        return None
    novel_labels = bank.labels[np.isin(bank.split, ["val", "test"])]
    base = bank.select_rows((bank.split == "train") & ~np.isin(bank.labels, novel_labels))
    base = base.select_rows(np.isfinite(base.features).all(axis=1))
    classes, class_indices = np.unique(base.labels, return_inverse=True)
    if len(classes) == len(class_indices):
        return None
    return compute_within_class_covariance(
        _normalize_features(base), torch.from_numpy(class_indices)
    )


def whiten_features(bank: Bank, base_covariance: Tensor) -> Tensor:
    """Return the features (rows, dim), centred on `bank.base_mean`, whitened and normalised."""
    return l2_normalize(whiten(_normalize_features(bank), base_covariance)[None])[0]
