"""Score a method on many episodes, a chunk at a time."""

import inspect
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fsl_helpers.data.bank import BankFeatures
from fsl_helpers.data.episodes import (
    Episode,
    EpisodeConfig,
    EpisodeIndices,
    EpisodeSampler,
)
from fsl_helpers.errors import UserError, format_list, make_unknown_name_error
from fsl_helpers.evaluation.duplicates import get_cached_groups
from fsl_helpers.evaluation.statistics import MAX_CONFUSION_CLASSES, EvaluationResult
from fsl_helpers.methods import INDUCTIVE, METHODS, Method
from fsl_helpers.methods.rows import TABLE_METHODS, FeatureTable, TableRows, gather_rows
from fsl_helpers.utils.devices import reserve_allocator_arena, select_device
from fsl_helpers.utils.validation import check_integer, find_missing_labels

# Tensor elements per chunk. On a CPU, small chunks stay in the cache and fragment the heap less.
_CPU_CHUNK_ELEMENTS = 1_000_000
_ACCELERATOR_CHUNK_ELEMENTS = 50_000_000
# A `FeatureTable` holds up to two preprocessed copies of the features: 200 MB each at this limit.
_MAX_TABLE_ELEMENTS = 50_000_000
# A transductive method holds several (rows, rows) matrices: 100 MB each at this limit.
MAX_TRANSDUCTIVE_ROWS = 5000


def evaluate(
    features: ArrayLike | Tensor,
    labels: ArrayLike | Tensor,
    method: str | Method,
    *,
    way: int = 5,
    shot: int = 1,
    query: int = 15,
    episodes: int = 10_000,
    seed: int = 0,
    imbalance: float | None = None,
    device: str | torch.device = "auto",
    chunk: int | None = None,
    groups: ArrayLike | None = None,
    **settings: Any,
) -> EvaluationResult:
    """Return the accuracy of `method` on random episodes.

    One seed gives the same episodes for every method, `chunk` and device, so results can be
    subtracted for a paired difference. No query is an exact or near duplicate of a support row.

    Args:
        features: (rows, dim) finite numbers.
        labels: (rows,) numbers or class names.
        method: a name in METHODS, or a function with the same interface.
        way: classes per episode.
        shot: support rows per class.
        query: query rows per class; their mean, with `imbalance`.
        episodes: the number of episodes.
        seed: of the episode sampler.
        imbalance: the concentration of the Dirichlet distribution of the queries' class
            proportions. Smaller is more skewed, and None is balanced.
        device: "auto", or a PyTorch device.
        chunk: episodes per call of `method`; by default, chosen from the episode size.
        groups: (rows,) values that duplicates share; by default, detected from `features`.
        **settings: keyword arguments for `method`. For the features of a bank, `base_mean`
            defaults to the bank's, as in `fewshot evaluate`; `base_mean=None` disables it.
    """
    function = find_method(method)
    settings = add_base_mean(function, validate_settings(function, settings), features)
    check_integer("episodes", episodes, 1)
    protocol = EpisodeConfig(way, shot, query, imbalance, seed)
    row_count = way * (shot + query)
    check_episode_size(method, row_count)
    target_device = select_device(device)
    feature_matrix, sampler = prepare_episodes(features, labels, protocol, groups)
    feature_matrix = feature_matrix.to(target_device)
    uses_table = _should_use_table(function, feature_matrix, episodes * row_count)
    select_rows: Callable[[Tensor], object] = (
        partial(TableRows, FeatureTable(feature_matrix, episodes))
        if uses_table
        else partial(gather_rows, feature_matrix)
    )
    if chunk is None:
        max_elements = _CPU_CHUNK_ELEMENTS if feature_matrix.is_cpu else _ACCELERATOR_CHUNK_ELEMENTS
        # Per-call overhead dominates these methods' time, so they get larger chunks.
        if feature_matrix.is_cpu and (uses_table or "steps" in get_method_settings(function)):
            max_elements *= 4
        chunk = max(1, max_elements // (row_count * max(row_count, feature_matrix.shape[1])))
    check_integer("chunk", chunk, 1)

    reserve_allocator_arena()

    n_classes = len(sampler.class_names)
    pair_counts = (
        np.zeros((n_classes, n_classes), np.int64) if n_classes <= MAX_CONFUSION_CLASSES else None
    )
    class_counts = np.zeros((2, n_classes), np.int64)
    accuracies = np.empty(episodes)
    offset = 0
    for block in sampler.iter_blocks(episodes):
        predictions, chunk = _predict_with_oom_retry(
            partial(function, **settings), select_rows, block, chunk, target_device
        )
        true_classes, predicted_classes = (
            np.take_along_axis(block.classes, episode_labels, axis=1)
            for episode_labels in (block.query_labels, predictions)
        )
        is_correct = true_classes == predicted_classes
        accuracies[offset : offset + len(is_correct)] = 100 * is_correct.mean(axis=1)
        offset += len(is_correct)
        class_counts += [
            np.bincount(classes, minlength=n_classes)
            for classes in (true_classes.ravel(), true_classes[is_correct])
        ]
        if pair_counts is not None:
            np.add.at(
                pair_counts.reshape(-1), (true_classes * n_classes + predicted_classes).ravel(), 1
            )
    return EvaluationResult(
        accuracies, sampler.signature, sampler.class_names, class_counts, pair_counts
    )


def find_method(method: str | Method) -> Method:
    """Return `method` if it is a function, else the function of that name in METHODS."""
    if callable(method):
        return method
    if method not in METHODS:
        raise make_unknown_name_error("method", str(method), METHODS)
    return METHODS[method]


def get_method_name(method: str | Method) -> str:
    """Return `method` if it is a name, else the name of the function, inside any `partial`."""
    function = getattr(method, "func", method)
    return method if isinstance(method, str) else getattr(function, "__name__", "the method")


def check_episode_size(method: str | Method, row_count: int) -> None:
    """Raise UserError if `method` is transductive and `row_count` exceeds MAX_TRANSDUCTIVE_ROWS."""
    name = get_method_name(method)
    if name in METHODS and name not in INDUCTIVE and row_count > MAX_TRANSDUCTIVE_ROWS:
        raise UserError(
            f"{name} is transductive, so an episode is limited to {MAX_TRANSDUCTIVE_ROWS:,} rows "
            f"(support + queries), and this one has {row_count:,}. Use fewer rows, or an "
            f"inductive method: {format_list(INDUCTIVE)}."
        )


def add_base_mean(method: Method, settings: dict[str, Any], features: object) -> dict[str, Any]:
    """Return `settings` with the bank's `base_mean`, if `method` takes one and is given none."""
    parameter = inspect.signature(method).parameters.get("base_mean")
    if parameter is None or not isinstance(features, BankFeatures) or features.base_mean is None:
        return settings
    has_default = parameter.default is not None and parameter.default is not parameter.empty
    is_bound = has_default or "base_mean" in getattr(method, "keywords", {})
    return settings if is_bound else {"base_mean": features.base_mean} | settings


def prepare_episodes(
    features: ArrayLike | Tensor,
    labels: ArrayLike | Tensor,
    protocol: EpisodeConfig,
    groups: ArrayLike | None = None,
) -> tuple[Tensor, EpisodeSampler]:
    """Return validated float32 features (rows, dim), and a sampler that separates duplicates.

    `features`, `labels` and `groups` are as in `evaluate`.
    """
    sampler = EpisodeSampler(
        labels.cpu().numpy() if isinstance(labels, Tensor) else labels, protocol
    )
    feature_matrix = _validate_features(features, sampler)
    if groups is None:
        groups = get_cached_groups(feature_matrix.cpu().numpy(), sampler.class_indices)
    elif np.shape(groups) != (len(feature_matrix),) or len(find_missing_labels(groups)):
        raise UserError(f"groups must have shape ({len(feature_matrix)},), and no NaN or None.")
    sampler.separate_duplicates(np.asarray(groups))
    return feature_matrix, sampler


def get_method_settings(method: Method) -> dict[str, inspect.Parameter]:
    """Return the parameters of `method` after `support`, `support_labels` and `query`."""
    return dict(list(inspect.signature(method).parameters.items())[3:])


def validate_settings(method: Method, settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with numeric ones parsed. Raise UserError for an unknown name."""
    parameters, validated = get_method_settings(method), dict(settings)
    accepts_any_keyword = any(
        p.kind is p.VAR_KEYWORD for p in inspect.signature(method).parameters.values()
    )
    for name, value in settings.items():
        if name not in parameters and not accepts_any_keyword:
            raise make_unknown_name_error("setting", name, [*parameters, *vars(EpisodeConfig())])
        annotation = parameters[name].annotation if name in parameters else None
        if annotation in (int, float, int | None, float | None) and not isinstance(
            value, annotation
        ):
            from fsl_helpers.utils.parsing import parse_value  # slow to import

            validated[name] = parse_value(name, value, annotation)
    return validated


def _validate_features(features: ArrayLike | Tensor, sampler: EpisodeSampler) -> Tensor:
    """Return `features` as contiguous float32 (rows, dim). Raise UserError unless finite."""
    if not isinstance(features, Tensor):
        array = np.asarray(features)
        if array.dtype.kind not in "fiub":
            raise UserError(f"features must be real numbers, not {array.dtype}.")
        with np.errstate(over="ignore"):  # An overflow becomes infinity, which is rejected below.
            features = torch.from_numpy(np.require(array, np.float32, ["C", "W"]))
    feature_matrix = features.detach().float().contiguous()
    row_count = len(sampler.class_indices)
    if feature_matrix.ndim != 2 or len(feature_matrix) != row_count or feature_matrix.shape[1] == 0:
        raise UserError(
            f"{row_count:,} labels need features of shape ({row_count}, dim), not "
            f"{tuple(feature_matrix.shape)}."
        )
    if not torch.stack(feature_matrix.aminmax()).isfinite().all():
        invalid_rows = np.flatnonzero(~feature_matrix.isfinite().all(dim=1).cpu().numpy())
        counts = Counter(np.sort(sampler.class_indices[invalid_rows]))
        by_class = (f"{count} of {sampler.class_names[index]!r}" for index, count in counts.items())
        raise UserError(
            f"Features are not finite (NaN or infinity) in {len(invalid_rows):,} of {row_count:,} "
            f"rows: {format_list(by_class)}. The first is row {invalid_rows[0]}, counting from 0."
        )
    return feature_matrix


def _should_use_table(method: Method, feature_matrix: Tensor, sampled_row_count: int) -> bool:
    """Whether `method` accepts `TableRows`, and preprocessing every row once would save time."""
    function = method.func if isinstance(method, partial) else method
    return (
        any(function is table_method for table_method in TABLE_METHODS)
        and feature_matrix.is_cpu
        and feature_matrix.numel() <= _MAX_TABLE_ELEMENTS
        and sampled_row_count >= 2 * len(feature_matrix)
    )


def _predict_with_oom_retry(
    method: Method,
    select_rows: Callable[[Tensor], object],
    block: EpisodeIndices,
    chunk: int,
    device: torch.device,
) -> tuple[np.ndarray, int]:
    """Return the predicted labels, and `chunk` halved until the method fits in memory."""
    while chunk:
        try:
            return _predict_labels(method, select_rows, block, chunk, device), chunk
        except RuntimeError as error:
            if "out of memory" not in str(error):  # the message of both CUDA and MPS
                raise
        chunk = min(chunk, len(block.classes)) // 2
    raise UserError(f"One episode does not fit in the memory of {device}. Try device='cpu'.")


@torch.no_grad()
def _predict_labels(
    method: Method,
    select_rows: Callable[[Tensor], object],
    block: EpisodeIndices,
    chunk: int,
    device: torch.device,
) -> np.ndarray:
    """Return the predicted episode label of each query: (episodes, n_query)."""
    episode_count, way = block.classes.shape
    # Chunks have equal sizes, since a small last chunk would take nearly as long as a full one.
    chunks = (
        torch.from_numpy(array).to(device).tensor_split(math.ceil(episode_count / chunk))
        for array in (block.support, block.support_labels, block.query)
    )
    outputs = []
    for support, labels, query in zip(*chunks, strict=True):
        logits = method(select_rows(support), labels, select_rows(query))
        if not isinstance(logits, Tensor) or logits.shape != (*query.shape, way):
            actual = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise UserError(
                f"The method must return logits of shape (episodes, n_query, n_way) = "
                f"{(*query.shape, way)}, not {actual}."
            )
        outputs.append(logits.max(dim=2))
    max_logits, predictions = map(torch.cat, zip(*outputs, strict=True))
    if not max_logits.isfinite().all():
        raise UserError("The method returned logits that are not finite (NaN or infinity).")
    return predictions.cpu().numpy()


def sample_episode(
    features: np.ndarray,
    labels: np.ndarray,
    index: int = 0,
    groups: ArrayLike | None = None,
    **protocol: Any,
) -> Episode:
    """Return the episode at `index` among those that `evaluate` scores.

    Args:
        features: (rows, ...) numbers, such as feature vectors or images.
        labels: (rows,) numbers or class names.
        index: of the episode, from 0.
        groups: as in `evaluate`.
        **protocol: `way`, `shot`, `query`, `imbalance` and `seed`, as in `evaluate`.
    """
    check_integer("index", index, 0)
    _, sampler = prepare_episodes(
        features.reshape(len(features), -1), labels, EpisodeConfig(**protocol), groups
    )
    classes, support, support_labels, query, query_labels = (
        array[index] for array in sampler.sample_episodes(index + 1)
    )
    return Episode(
        support=torch.from_numpy(features[support]).float()[None],
        support_labels=torch.from_numpy(support_labels)[None],
        query=torch.from_numpy(features[query]).float()[None],
        query_labels=torch.from_numpy(query_labels)[None],
        class_names=[sampler.class_names[class_index] for class_index in classes],
        rows=np.concatenate([support, query]),
    )
