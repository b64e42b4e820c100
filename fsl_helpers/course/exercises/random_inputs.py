"""Seeded random inputs for the checks. They leave the global random state unchanged."""

import torch
from torch import Tensor


def make_generator(*case: int) -> torch.Generator:
    """Return a generator whose seed depends on every size in `case`."""
    seed = sum(size * 101**index for index, size in enumerate(case))
    return torch.Generator().manual_seed(seed)


def sample_normal(generator: torch.Generator, *shape: int) -> Tensor:
    """Return standard normal values of `shape`."""
    return torch.randn(shape, generator=generator)


def sample_positive(generator: torch.Generator, *shape: int) -> Tensor:
    """Return values of `shape` that are uniform between 0.2 and 2."""
    return 0.2 + 1.8 * torch.rand(shape, generator=generator)


def sample_labels(
    generator: torch.Generator, episode_count: int, row_count: int, way: int
) -> Tensor:
    """Return shuffled labels (episode_count, row_count), with every class in every episode."""
    return torch.rand(episode_count, row_count, generator=generator).argsort(dim=1) % way
