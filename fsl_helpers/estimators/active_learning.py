"""Choose the next item to label: the one that best represents the items far from every label."""

import numpy as np

_MAX_SAMPLE_SIZE = 1500  # of the candidates, and of the items that they are to cover
# Uncertainty counts only from this many labels. On validation classes, it did harm with fewer.
_MIN_LABEL_COUNT, _MIN_LABELS_PER_CLASS = 40, 4


def compute_uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """1 minus the gap between the two largest probabilities: (items, n_way) -> (items,)."""
    if probabilities.shape[1] < 2:  # One class says nothing about any item.
        return np.ones(len(probabilities))
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def compute_kernel(features: np.ndarray, items: np.ndarray) -> np.ndarray:
    """exp(−cosine distance / its median), between rows of length 1: (rows, items)."""
    distances = 1 - features @ items.T
    return np.exp(-distances / max(np.median(distances[::8]), 1e-3))  # A sample is enough.


def compute_gains(kernel: np.ndarray, is_labelled: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted coverage that labelling each row of `kernel` (rows, items) would add."""
    coverage = kernel[is_labelled].max(axis=0, initial=0)  # (items,): by the nearest label
    return (kernel - coverage).clip(min=0) @ weights.astype(kernel.dtype)


def select_item(
    features: np.ndarray,
    is_candidate: np.ndarray,
    is_labelled: np.ndarray,
    probabilities: np.ndarray | None,
    rng: np.random.Generator,
) -> int:
    """Return the index of the candidate with the largest gain in coverage.

    Args:
        features: (items, dim), with rows of length 1.
        is_candidate: (items,), with at least one True.
        is_labelled: (items,), whether an item is an example or was skipped.
        probabilities: (items, n_classes), or None before the first label.
        rng: Samples the candidates of a large pile.
    """
    candidates = rng.permutation(np.flatnonzero(is_candidate))[:_MAX_SAMPLE_SIZE]
    rows = np.concatenate([candidates, np.flatnonzero(is_labelled)])
    weights, label_count = np.ones(len(candidates)), is_labelled.sum()
    if probabilities is not None and label_count >= max(
        _MIN_LABEL_COUNT, _MIN_LABELS_PER_CLASS * probabilities.shape[1]
    ):
        weights = compute_uncertainty(probabilities[candidates])
    kernel = compute_kernel(features[rows], features[candidates])
    gains = compute_gains(kernel, is_labelled[rows], weights)
    return int(candidates[gains[: len(candidates)].argmax()])
