"""Sample few-shot episodes as row indices, the same for every method, chunk size and device."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fsl_helpers.errors import UserError, format_list
from fsl_helpers.utils.validation import check_integer, check_no_missing_labels

# Each block has its own random stream, so a longer run starts with the episodes of a shorter one.
# Changing this number changes every episode.
_BLOCK_SIZE = 250
_MAX_CAPPED_FRACTION = 0.05


class EpisodeIndices(NamedTuple):
    """A batch of episodes, as indices into the labelled rows."""

    classes: np.ndarray  # (episodes, way) the class index of each episode label
    support: np.ndarray  # (episodes, way * shot) row indices
    support_labels: np.ndarray  # (episodes, way * shot) in 0..way-1
    query: np.ndarray  # (episodes, way * query) row indices, shuffled
    query_labels: np.ndarray  # (episodes, way * query)


@dataclass(frozen=True)
class EpisodeConfig:
    """The sizes, the query distribution and the random seed of the episodes."""

    way: int = 5
    shot: int = 1
    query: int = 15  # per class; on average, with imbalance
    imbalance: float | None = None  # the Dirichlet concentration: smaller is more skewed
    seed: int = 0

    def __post_init__(self) -> None:
        for name, minimum in {"way": 2, "shot": 1, "query": 1, "seed": 0}.items():
            check_integer(name, getattr(self, name), minimum)
        is_number = isinstance(self.imbalance, Real) and not isinstance(self.imbalance, bool)
        if self.imbalance is not None and not (is_number and 0 < self.imbalance < np.inf):
            raise UserError(f"imbalance must be a positive number or None, not {self.imbalance!r}.")


class EpisodeSampler:
    """Samples episodes from `labels` (rows,). A class too small for `protocol` is a UserError."""

    def __init__(self, labels: ArrayLike, protocol: EpisodeConfig) -> None:
        self.protocol = protocol
        self.class_names, self.class_indices = _encode_classes(labels)
        self._class_sizes = np.bincount(self.class_indices)
        self._class_starts = self._class_sizes.cumsum() - self._class_sizes
        self._rows_by_class = np.argsort(self.class_indices, kind="stable")
        self._groups: np.ndarray | None = None
        self._check_class_sizes()

    def separate_duplicates(self, groups: np.ndarray) -> None:
        """Keep rows that share a value of `groups` (rows,) from straddling support and query.

        Episodes are still drawn from the labels alone. A query that duplicates a support row is
        then replaced by another row of its class, so results on two feature sets stay paired.
        """
        _, groups, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._has_duplicate = group_sizes[groups] > 1
        if not self._has_duplicate.any():
            return
        group_counts = np.bincount(
            np.unique(self.class_indices * len(groups) + groups) // len(groups)
        )
        shot = self.protocol.shot
        if len(too_small := np.flatnonzero(group_counts <= shot)):
            counts = (
                f"{self.class_names[index]!r} has {group_counts[index]}" for index in too_small
            )
            raise UserError(
                f"Each class needs {shot + 1} distinct items ({shot} support + 1 query), but "
                f"{format_list(counts)}. Exact and near duplicates count as one item."
            )
        self._groups = groups

    @property
    def signature(self) -> tuple[EpisodeConfig, str]:
        """Equal when two samplers draw the same episodes, except for replaced duplicates."""
        return self.protocol, hashlib.sha256(self.class_indices.data).hexdigest()

    def iter_blocks(self, count: int) -> Iterator[EpisodeIndices]:
        """Yield the first `count` episodes in blocks, so that memory use is independent of it."""
        for start in range(0, count, _BLOCK_SIZE):
            rng = np.random.default_rng([self.protocol.seed, start // _BLOCK_SIZE])
            block = EpisodeIndices(*(array[: count - start] for array in self._sample_block(rng)))
            if self._groups is not None:
                self._replace_leaked_queries(block, self._groups, rng)
            yield block

    def sample_episodes(self, count: int) -> EpisodeIndices:
        """Return the first `count` episodes."""
        return EpisodeIndices(*map(np.concatenate, zip(*self.iter_blocks(count), strict=True)))

    def _check_class_sizes(self) -> None:
        config = self.protocol
        if len(self._class_sizes) < config.way:
            raise UserError(
                f"{config.way}-way episodes need {config.way} classes, but there are "
                f"{len(self.class_names)}: {format_list(self.class_names)}."
            )
        self._check_min_class_size(
            config.shot + config.query, f"{config.shot} support + {config.query} query"
        )
        if config.imbalance is None:
            return
        # A class's proportion of the queries is Beta-distributed. Queries beyond its size go to
        # other classes, which reduces the imbalance, so that may happen in only a few episodes.
        proportions = np.random.default_rng(0).beta(
            config.imbalance, (config.way - 1) * config.imbalance, 10_000
        )
        query_counts = np.sort((proportions * config.way * config.query).round())
        capped_fractions = 1 - np.searchsorted(
            query_counts, self._class_sizes - config.shot, side="right"
        ) / len(query_counts)
        if config.way * capped_fractions.mean() > _MAX_CAPPED_FRACTION:
            max_query_count = int(
                np.quantile(query_counts, 1 - _MAX_CAPPED_FRACTION / config.way, method="higher")
            )
            self._check_min_class_size(
                config.shot + max_query_count,
                f"{config.shot} support + up to {max_query_count} imbalanced queries",
            )

    def _check_min_class_size(self, min_size: int, reason: str) -> None:
        too_small = np.flatnonzero(self._class_sizes < min_size)
        if len(too_small):
            counts = (
                f"{self.class_names[index]!r} has {self._class_sizes[index]}" for index in too_small
            )
            raise UserError(
                f"Each class needs {min_size} items ({reason}), but {format_list(counts)}."
            )

    def _sample_block(self, rng: np.random.Generator) -> EpisodeIndices:
        config = self.protocol
        classes = _sample_distinct(
            rng, np.full(_BLOCK_SIZE, len(self._class_sizes)), np.full(_BLOCK_SIZE, config.way)
        )
        sizes = self._class_sizes[classes]
        counts = self._sample_query_counts(rng, capacity=sizes - config.shot)
        # Support and query come from one draw without replacement, so they cannot overlap.
        offsets = _sample_distinct(rng, sizes.ravel(), config.shot + counts.ravel()).reshape(
            _BLOCK_SIZE, config.way, -1
        )
        rows = self._rows_by_class[self._class_starts[classes][:, :, None] + offsets]
        labels = np.broadcast_to(np.arange(config.way)[:, None], rows.shape)
        is_query = offsets[:, :, config.shot :] >= 0
        order = rng.permuted(
            np.tile(np.arange(config.way * config.query), (_BLOCK_SIZE, 1)), axis=1
        )
        support, support_labels = (
            array[:, :, : config.shot].reshape(_BLOCK_SIZE, -1).copy() for array in (rows, labels)
        )
        query, query_labels = (
            np.take_along_axis(array[:, :, config.shot :][is_query].reshape(order.shape), order, 1)
            for array in (rows, labels)
        )
        return EpisodeIndices(classes, support, support_labels, query, query_labels)

    def _replace_leaked_queries(
        self, block: EpisodeIndices, groups: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Replace, in place, each query that is in the same group as a support row."""
        in_support, in_query = np.zeros((2, len(groups)), bool)  # indexed by group, and by row
        for index in np.flatnonzero(self._has_duplicate[block.support].any(axis=1)):
            query, support_groups = block.query[index], groups[block.support[index]]
            in_support[support_groups] = in_query[query] = True
            original_query, is_leaked = query.copy(), in_support[groups[query]]
            query_classes = self.class_indices[query]
            for class_index in np.unique(query_classes[is_leaked]):
                rows = self._rows_by_class[self._class_starts[class_index] :][
                    : self._class_sizes[class_index]
                ]
                rows = rng.permutation(rows[~in_support[groups[rows]]])
                if not len(rows):
                    raise UserError(
                        f"Every item of {self.class_names[class_index]!r} duplicates an item in "
                        "the support of an episode. Remove items that appear under two labels."
                    )
                # Unused rows come first. A class that has too few of them repeats a query.
                rows = rows[np.argsort(in_query[rows], kind="stable")]
                positions = np.flatnonzero(is_leaked & (query_classes == class_index))
                query[positions] = rows[np.arange(len(positions)) % len(rows)]
            in_support[support_groups] = in_query[original_query] = False

    def _sample_query_counts(self, rng: np.random.Generator, capacity: np.ndarray) -> np.ndarray:
        config = self.protocol
        if config.imbalance is None:
            return np.full_like(capacity, config.query)
        total = config.way * config.query
        expected_counts = total * rng.dirichlet(np.full(config.way, config.imbalance), _BLOCK_SIZE)
        counts = expected_counts.astype(np.int64)
        # The largest remainders are rounded up, until the counts add up to the total.
        rank = np.argsort(counts - expected_counts, axis=1, kind="stable").argsort(axis=1)
        counts += rank < total - counts.sum(axis=1, keepdims=True)
        counts = np.minimum(counts, capacity)
        spare_capacity, excess = capacity - counts, total - counts.sum(axis=1, keepdims=True)
        return counts + np.clip(
            excess - (spare_capacity.cumsum(axis=1) - spare_capacity), 0, spare_capacity
        )


def _encode_classes(labels: ArrayLike) -> tuple[list[str], np.ndarray]:
    """Return the class names, and each row's class index (rows,).

    Classes are indexed by first appearance, so that renaming them does not change the episodes.
    """
    # Without dtype=object, NumPy converts a NaN in a list of strings to the class "nan".
    labels = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if labels.ndim != 1:
        raise UserError(f"labels must have one entry per row, not the shape {labels.shape}.")
    check_no_missing_labels(labels)
    if labels.dtype.kind in "fO":
        labels = labels.astype(str)
    names, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return [str(name) for name in names[order]], np.argsort(order)[inverse]


def _sample_distinct(rng: np.random.Generator, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return, in row i, counts[i] distinct integers below sizes[i], shuffled and padded with -1.

    This is Floyd's algorithm, run on all rows at once. Its cost does not depend on the sizes.
    """
    steps = np.arange(counts.max())[:, None]
    upper_bounds = sizes - counts + steps
    # The comparisons below are quadratic in the counts, and faster on narrow integers.
    offsets = rng.integers(upper_bounds + 1).astype(np.min_scalar_type(-sizes.max() - len(steps)))
    for step in range(1, len(steps)):
        is_duplicate = (offsets[:step] == offsets[step]).any(axis=0)
        offsets[step, is_duplicate] = upper_bounds[step, is_duplicate]
    is_padding = steps >= counts
    offsets[is_padding] = -1
    return np.take_along_axis(
        offsets, (rng.random(offsets.shape) + is_padding).argsort(axis=0), 0
    ).T.astype(np.int64)


@dataclass(frozen=True)
class Episode:
    """One episode. Its tensors have a batch axis of length 1, so that any method accepts them."""

    support: Tensor  # (1, n_support, dim)
    support_labels: Tensor  # (1, n_support)
    query: Tensor  # (1, n_query, dim)
    query_labels: Tensor  # (1, n_query)
    class_names: list[str]  # indexed by episode label
    rows: np.ndarray  # (n,) the row indices of the support, then of the queries

    @property
    def features(self) -> Tensor:
        """Support, then query: (1, n, dim)."""
        return torch.cat([self.support, self.query], dim=1)

    @property
    def labels(self) -> Tensor:
        """The true label of each row of `features`: (n,)."""
        return torch.cat([self.support_labels, self.query_labels], dim=1)[0]

    def compute_accuracy(self, logits: Tensor) -> float:
        """Return the query accuracy of `logits` (1, n_query, n_way), in percent."""
        return 100 * (logits.argmax(dim=2) == self.query_labels).double().mean().item()
