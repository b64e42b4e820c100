"""Tune methods on validation classes, and compare them on the same test episodes."""

import inspect
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from fsl_helpers.data.bank import Bank
from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.errors import UserError, format_list, make_unknown_name_error
from fsl_helpers.evaluation.base_statistics import (
    MAX_COVARIANCE_DIM,
    estimate_base_covariance,
    whiten_features,
)
from fsl_helpers.evaluation.duplicates import get_cached_groups
from fsl_helpers.evaluation.scoring import (
    evaluate,
    find_method,
    get_method_name,
    prepare_episodes,
    validate_settings,
)
from fsl_helpers.evaluation.search_grids import SEARCH_GRIDS, Grid
from fsl_helpers.evaluation.statistics import Estimate, EvaluationResult
from fsl_helpers.methods import METHODS, Method
from fsl_helpers.utils.validation import check_integer

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Configuration:
    """How one method of a comparison runs."""

    settings: dict[str, Any]
    whitened: bool  # whether its features are whitened by the base classes' covariance
    candidate_count: int = 1  # the configurations that it was chosen from


class _SplitEvaluator:
    """Evaluates methods on the rows of `split`, with the base statistics of `bank`."""

    def __init__(self, bank: Bank, split: Bank, protocol: dict[str, Any]) -> None:
        self.bank, self.split, self.protocol = bank, split, protocol
        # Invalid features and sizes are reported before any method runs.
        config = EpisodeConfig(**{k: v for k, v in protocol.items() if k != "device"})
        feature_matrix, sampler = prepare_episodes(split.features, split.names, config)
        # Detected once, so that the original and the whitened features have the same episodes.
        self.groups = get_cached_groups(feature_matrix.numpy(), sampler.class_indices)

    @cached_property
    def base_covariance(self) -> Tensor | None:
        return estimate_base_covariance(self.bank)

    @cached_property
    def whitened_features(self) -> Tensor:
        if self.base_covariance is None:
            raise UserError(
                "whiten needs a train split with two rows of a class that is in neither val nor "
                f"test, and at most {MAX_COVARIANCE_DIM:,} features."
            )
        return whiten_features(self.split, self.base_covariance)

    def evaluate_method(
        self, method: Method, configuration: Configuration, **options: Any
    ) -> EvaluationResult:
        options = self.protocol | configuration.settings | options
        # Whitened features already include both statistics. `evaluate` supplies `base_mean`.
        if not configuration.whitened and "base_covariance" in inspect.signature(method).parameters:
            options.setdefault("base_covariance", self.base_covariance)
        features = self.whitened_features if configuration.whitened else self.split.features
        return evaluate(features, self.split.names, method, groups=self.groups, **options)


class Comparison(Mapping[str, EvaluationResult]):
    """The result of `compare_methods`: each method's test result, by name.

    Attributes:
        configurations: each method's settings and features, by name.
    """

    def __init__(
        self,
        evaluator: _SplitEvaluator,
        methods: dict[str, Method],
        configurations: dict[str, Configuration],
        episode_counts: dict[str, int],
    ) -> None:
        self.configurations = configurations
        self._evaluator, self._methods, self._episode_counts = evaluator, methods, episode_counts
        self._results = {name: self.evaluate_method(name) for name in methods}

    def __getitem__(self, name: str) -> EvaluationResult:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return self.to_frame().round(2).to_string()

    def _check_name(self, name: str) -> None:
        if name not in self._methods:
            raise make_unknown_name_error("method", name, self._methods)

    def evaluate_method(
        self, name: str, *, variant: Method | None = None, **overrides: Any
    ) -> EvaluationResult:
        """Evaluate a method on the test classes again, in its chosen configuration.

        Args:
            name: A method of this comparison.
            variant: A function to run in place of the method, such as an ablation of it.
            **overrides: Keyword arguments of `evaluate` that replace those of the comparison.
        """
        self._check_name(name)
        options = {"episodes": self._episode_counts[name]} | overrides
        return self._evaluator.evaluate_method(
            variant or self._methods[name], self.configurations[name], **options
        )

    def compute_differences(self, reference: str | None = None) -> dict[str, Estimate]:
        """Return each other method's paired difference from `reference`, by default the first."""
        reference = next(iter(self)) if reference is None else reference
        self._check_name(reference)
        return {
            name: compute_paired_difference(result, self[reference])
            for name, result in self.items()
            if name != reference
        }

    def to_frame(self, reference: str | None = None) -> pd.DataFrame:
        """Return a row for each method. `difference` is as in `compute_differences`."""
        import pandas as pd

        differences = self.compute_differences(reference)
        rows = [
            {
                "accuracy": result.mean,
                "ci95": result.ci95,
                "difference": differences[name].mean if name in differences else 0.0,
                "difference_ci95": differences[name].ci95 if name in differences else 0.0,
                "episodes": result.count,
                "candidates": self.configurations[name].candidate_count,
                "whitened": self.configurations[name].whitened,
                "settings": self.configurations[name].settings,
            }
            for name, result in self.items()
        ]
        return pd.DataFrame(rows, index=pd.Index(self, name="method"))


def compare_methods(
    bank: Bank,
    methods: Sequence[str | Method] | Mapping[str, str | Method],
    *,
    way: int = 5,
    shot: int = 1,
    query: int = 15,
    imbalance: float | None = None,
    episodes: int = 10_000,
    tuning_episodes: int = 400,
    grids: Mapping[str, Grid] | None = None,
    max_candidates: int = 6,
    whiten: bool | None = None,
    max_episodes: Mapping[str, int] | None = None,
    split: str | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Comparison:
    """Tune every method equally on validation classes, then score all on the same test episodes.

    Args:
        bank: The features. Its val split tunes, and its train split gives the base statistics.
        methods: Names in METHODS or functions, or a mapping from labels to those. A setting
            that `functools.partial` binds is not tuned.
        way, shot, query, imbalance, episodes, seed, device: As in `evaluate`.
        tuning_episodes: Validation episodes for each candidate. 0 keeps the default settings.
        grids: The candidate values of each setting, by method; by default, SEARCH_GRIDS.
        max_candidates: A method's budget of settings. A larger grid is sampled at random.
        whiten: Whether every method gets features that are centred and whitened by the base
            statistics. None tries each candidate both ways, if there is tuning and a train split.
        max_episodes: A lower number of test episodes for a slow method, by name.
        split: The split to score; by default the test split, or every row if there are no splits.
    """
    if not isinstance(bank, Bank):
        raise UserError(f"bank must be a Bank, as load_bank returns, not {type(bank).__name__}.")
    functions, grids, max_episodes = _resolve_methods(methods), grids or {}, max_episodes or {}
    for name in (grids.keys() | max_episodes.keys()) - functions.keys():
        raise make_unknown_name_error("method", name, functions)
    episode_counts = {name: min(episodes, max_episodes.get(name, episodes)) for name in functions}
    for episode_count in episode_counts.values():
        check_integer("episodes", episode_count, 1)
    check_integer("tuning_episodes", tuning_episodes, 0)
    check_integer("max_candidates", max_candidates, 1)
    if grids and not tuning_episodes:
        raise UserError("grids are searched only if tuning_episodes is at least 1; got 0.")

    protocol: dict[str, Any] = {"way": way, "shot": shot, "query": query, "imbalance": imbalance}
    protocol |= {"seed": seed, "device": device}
    test = _SplitEvaluator(bank, bank.part(split) if split else bank.get_test_split(), protocol)
    configurations = {
        name: Configuration(_get_bound_settings(method), bool(whiten))
        for name, method in functions.items()
    }
    if tuning_episodes:
        validation = _SplitEvaluator(bank, _select_validation_split(bank), protocol)
        if np.isin(test.split.labels, validation.split.labels).any():
            raise UserError(f"split={split!r} has the tuning classes; set tuning_episodes=0.")
        can_choose = whiten is None and validation.base_covariance is not None
        whitening_options = [False, True] if can_choose else [bool(whiten)]
        candidates = {
            name: _list_candidates(name, method, grids.get(name), max_candidates, seed)
            for name, method in functions.items()
        }
        for name, method in functions.items():
            configurations[name] = _choose_configuration(
                validation, method, candidates[name], whitening_options, tuning_episodes
            )
    return Comparison(test, functions, configurations, episode_counts)


def _resolve_methods(
    methods: Sequence[str | Method] | Mapping[str, str | Method],
) -> dict[str, Method]:
    if isinstance(methods, str) or callable(methods) or not methods:
        raise UserError(f"methods must be a non-empty list or mapping; got {methods!r}.")
    if not isinstance(methods, Mapping):
        names = [get_method_name(method) for method in methods]
        if repeated_names := sorted({name for name in names if names.count(name) > 1}):
            raise UserError(
                f"Several methods are named {format_list(repeated_names)}. Pass a mapping from "
                "distinct labels to the methods."
            )
        methods = dict(zip(names, methods, strict=True))
    return {name: find_method(method) for name, method in methods.items()}


def _get_bound_settings(method: Method) -> dict[str, Any]:
    return dict(method.keywords) if isinstance(method, partial) else {}


def _expand_grid(grid: Grid) -> list[dict[str, Any]]:
    for name, values in grid.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise UserError(f"The grid of {name} must be a non-empty list; got {values!r}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _list_candidates(
    name: str, method: Method, grid: Grid | None, max_candidates: int, seed: int
) -> list[dict[str, Any]]:
    """Return at most `max_candidates` validated settings from `grid`, or from SEARCH_GRIDS."""
    if grid is None:
        function, bound_settings = getattr(method, "func", method), _get_bound_settings(method)
        default_grid = next((g for n, g in SEARCH_GRIDS.items() if METHODS[n] is function), {})
        grid = {key: values for key, values in default_grid.items() if key not in bound_settings}
    if reserved_names := sorted(grid.keys() & vars(EpisodeConfig()).keys()):
        raise UserError(f"The grid of {name} cannot vary the protocol: {reserved_names}.")
    candidates = [validate_settings(method, settings) for settings in _expand_grid(grid)]
    if len(candidates) > max_candidates:
        return random.Random(seed).sample(candidates, max_candidates)
    return candidates


def _choose_configuration(
    validation: _SplitEvaluator,
    method: Method,
    candidates: list[dict[str, Any]],
    whitening_options: list[bool],
    episodes: int,
) -> Configuration:
    candidate_count = len(candidates) * len(whitening_options)
    configurations = [
        Configuration(_get_bound_settings(method) | settings, whitened, candidate_count)
        for whitened, settings in product(whitening_options, candidates)
    ]
    if candidate_count == 1:
        return configurations[0]
    return max(
        configurations, key=lambda c: validation.evaluate_method(method, c, episodes=episodes).mean
    )


def _select_validation_split(bank: Bank) -> Bank:
    if bank.split is None or "val" not in bank.split:
        raise UserError(
            "Tuning needs validation classes, and the bank has no val split. Use "
            "bank.split_by_class(), or tuning_episodes=0 for the default settings."
        )
    validation = bank.part("val")
    shared_classes = np.intersect1d(validation.names, bank.names[bank.split == "test"])
    if len(shared_classes):
        raise UserError(
            f"Settings would be tuned on test classes: the val and test splits share "
            f"{format_list(shared_classes)}. Split the bank by class, not by row."
        )
    return validation


def grid_search(
    bank: Bank, method: str | Method, grid: Grid, **protocol: Any
) -> list[tuple[dict[str, Any], EvaluationResult]]:
    """Evaluate every combination of settings on the bank's validation classes.

    Args:
        bank: A bank whose val and test splits have no class in common.
        method: A name in METHODS, or a function.
        grid: The candidate values of each setting.
        **protocol: Keyword arguments of `evaluate`, the same for every combination.

    Returns:
        Pairs of (settings, result), by decreasing mean accuracy.
    """
    validation, candidates = _select_validation_split(bank), _expand_grid(grid)
    features, labels = validation.features.astype("float32"), validation.names
    results = [evaluate(features, labels, method, **protocol, **c) for c in candidates]
    return sorted(zip(candidates, results, strict=True), key=lambda pair: -pair[1].mean)


def compute_paired_difference(first: EvaluationResult, second: EvaluationResult) -> Estimate:
    """Return `first - second`, over the leading episodes that both results contain."""
    if first.signature != second.signature:
        return first - second  # Raises the error for results from different episodes.
    episode_count = min(first.count, second.count)
    return Estimate(first.values[:episode_count] - second.values[:episode_count])
