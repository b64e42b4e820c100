"""Row operations that work on tensors, and on rows that are still indices into a feature table.

Episodes sample the same rows many times, and the closed-form methods do so little arithmetic that
copying and normalising those rows takes most of their time. `evaluate` therefore passes them
`TableRows`: preprocessing then runs once on the whole table, and inner products are looked up in
its Gram matrix when that is cheaper than computing them.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

MAX_GRAM_BYTES = 400_000_000  # 10,000 rows
# Approximate costs, in multiply-adds of a matrix product.
_GATHER_COST = 16  # of one feature
_LOOKUP_COST = 60  # of one entry of the Gram matrix

TABLE_METHODS: set[Callable[..., Tensor]] = set()


def accept_table_rows[M: Callable[..., Tensor]](method: M) -> M:
    """Declare that `method` touches its features only through this module, `shape` and `@`."""
    TABLE_METHODS.add(method)
    return method


def gather_rows(features: Tensor, indices: Tensor) -> Tensor:
    """Index float32 `features` (rows, dim) by `indices` (episodes, n): (episodes, n, dim)."""
    # glibc reuses NumPy's blocks but not torch's aligned ones, which accumulate in a long run.
    shape = (indices.numel(), features.shape[1])
    out = torch.from_numpy(np.empty(shape, np.float32)) if features.is_cpu else None
    return torch.index_select(features, 0, indices.flatten(), out=out).unflatten(0, indices.shape)


def _compute_gram(x: Tensor) -> Tensor:
    """x xᵀ, on a CPU. NumPy computes only one triangle, in half of torch's time."""
    array = x.numpy()
    return torch.from_numpy(array @ array.mT)


class FeatureTable:
    """Float32 CPU `features` (rows, dim), from which `episode_count` episodes will be sampled."""

    def __init__(self, features: Tensor, episode_count: int) -> None:
        self.features, self.episode_count = features, episode_count
        self._mapped: dict[tuple[object, ...], tuple[FeatureTable, object]] = {}

    @cached_property
    def squared_norms(self) -> Tensor:
        """(rows,)"""
        return self.features.norm(dim=1) ** 2

    @cached_property
    def gram(self) -> Tensor:
        """(rows, rows)"""
        return _compute_gram(self.features)

    def map(self, function: Callable[..., Tensor], *arguments: object) -> FeatureTable:
        """Return the table of `function(features[None], *arguments)`, which is computed once."""
        key = (function, *map(id, arguments))
        if key not in self._mapped:
            table = FeatureTable(function(self.features[None], *arguments)[0], self.episode_count)
            self._mapped[key] = table, arguments  # The reference keeps their ids from being reused.
        return self._mapped[key][0]


class TableRows:
    """Stands in for the tensor `table.features[indices]` (episodes, n, dim)."""

    def __init__(self, table: FeatureTable, indices: Tensor) -> None:
        self.table, self.indices = table, indices
        self.shape, self.dtype = (*indices.shape, table.features.shape[1]), table.features.dtype
        self.kernel: Tensor | None = None  # The rows' inner products, once they are looked up.

    @cached_property
    def features(self) -> Tensor:
        """(episodes, n, dim)"""
        return gather_rows(self.table.features, self.indices)

    def __rmatmul__(self, weights: Tensor) -> WeightedSums:
        return WeightedSums(weights, self)

    def prefers_gram(self, other: TableRows, sum_count: int = 0) -> bool:
        """Whether `look_up` is the cheaper way to the inner products with `other`.

        `sum_count` is the number of weighted sums of these rows, or 0 for the rows themselves.
        """
        row_count, dim = self.table.features.shape
        if self.table is not other.table or 4 * row_count**2 > MAX_GRAM_BYTES:
            return False
        n, m = self.shape[1], other.shape[1]
        build_cost = row_count**2 * dim / 2 / self.table.episode_count
        lookup_cost = 0 if other is self and self.kernel is not None else _LOOKUP_COST
        direct_cost = dim * ((sum_count or n) * m + _GATHER_COST * (n + m))
        return build_cost + n * m * (lookup_cost + sum_count) < direct_cost

    def look_up(self, other: TableRows) -> Tensor:
        """Return the inner products with `other` (episodes, n, m) from the Gram matrix."""
        if other is self and self.kernel is not None:
            return self.kernel
        gram = self.table.gram
        offsets = len(gram) * self.indices.int()[:, :, None] + other.indices.int()[:, None]
        products = gram.flatten().index_select(0, offsets.flatten()).view_as(offsets)
        if other is self:
            self.kernel = products
        return products


class WeightedSums:
    """Stands in for the tensor `weights @ rows`, with `weights` (episodes, k, n)."""

    def __init__(
        self, weights: Tensor, rows: TableRows, compute_features: Callable[[], Tensor] | None = None
    ) -> None:
        self.weights, self.rows, self._compute_features = weights, rows, compute_features

    @cached_property
    def features(self) -> Tensor:
        """(episodes, k, dim). Class means have few non-zero weights, and only those are read."""
        if self._compute_features:
            return self._compute_features()
        episodes, k, n = self.weights.shape
        weights = self.weights.flatten()
        nonzero = torch.from_numpy(np.flatnonzero(weights.numpy() != 0))
        return F.embedding_bag(
            self.rows.indices[nonzero // (k * n), nonzero % n],
            self.rows.table.features,
            offsets=torch.searchsorted(nonzero, n * torch.arange(episodes * k)),
            mode="sum",
            per_sample_weights=weights[nonzero],
        ).view(episodes, k, -1)

    @cached_property
    def row_products(self) -> Tensor:
        """The inner products with `rows` (episodes, k, n), from the Gram matrix."""
        return self.weights @ self.rows.look_up(self.rows)

    def addcmul(self, scale: Tensor, other: WeightedSums) -> WeightedSums:
        """`self + scale * other`, for `scale` (episodes, k, 1) and sums of the same rows."""
        weights = self.weights.addcmul(scale, other.weights)
        return WeightedSums(
            weights, self.rows, lambda: self.features.addcmul(scale, other.features)
        )


type Rows = Tensor | TableRows | WeightedSums


def _get_features(x: Rows) -> Tensor:
    return x if isinstance(x, Tensor) else x.features


def map_rows(function: Callable[..., Tensor], x: Tensor | TableRows, *arguments: object) -> Any:
    """`function(x, *arguments)`, for a `function` that transforms each row independently."""
    if isinstance(x, Tensor):
        return function(x, *arguments)
    return TableRows(x.table.map(function, *arguments), x.indices)


def concatenate_rows(x: Any, y: Any) -> Any:
    """The rows of x (episodes, n, dim), then those of y: (episodes, n + m, dim)."""
    if isinstance(x, Tensor):
        return torch.cat([x, y], dim=1)
    return TableRows(x.table, torch.cat([x.indices, y.indices], dim=1))


def _subtract_median(x: Tensor) -> Tensor:
    # Unlike a mean, the median of a sample stays among the rows if some of them are outliers.
    return x - x[:, :: max(1, x.shape[1] // 16)].median(dim=1, keepdim=True).values


def center_rows(means: Tensor | WeightedSums, x: Any) -> tuple[Any, Any]:
    """Subtract one nearby point from `means` (episodes, k, dim), which average rows, and from x."""
    if isinstance(means, Tensor):
        origin = means.mean(dim=1, keepdim=True)
        return means - origin, x - origin
    centered_means = WeightedSums(means.weights, map_rows(_subtract_median, means.rows))
    return centered_means, map_rows(_subtract_median, x)


def inner_products(x: Rows, y: Tensor | TableRows) -> Tensor:
    """x yᵀ, for x (episodes, n, dim) and y (episodes, m, dim). The result must not be modified."""
    if isinstance(y, TableRows):
        if isinstance(x, TableRows) and x.prefers_gram(y):
            return x.look_up(y)
        if isinstance(x, WeightedSums) and x.rows.prefers_gram(y, x.weights.shape[1]):
            return x.row_products if y is x.rows else x.weights @ x.rows.look_up(y)
        if x is y:
            return _compute_gram(y.features)
    return _get_features(x) @ _get_features(y).mT


def squared_norms(x: Rows) -> Tensor:
    """‖x‖² of each row: (episodes, n, dim) -> (episodes, n, 1)."""
    if isinstance(x, TableRows):
        return x.table.squared_norms.take(x.indices)[:, :, None]
    if isinstance(x, WeightedSums) and x.rows.prefers_gram(x.rows, x.weights.shape[1]):
        return (x.weights * x.row_products).sum(dim=2, keepdim=True)
    return _get_features(x).norm(dim=2, keepdim=True) ** 2
