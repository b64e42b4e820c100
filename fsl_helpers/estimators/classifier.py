"""Any few-shot method as a scikit-learn classifier, with calibrated probabilities."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from fsl_helpers.data.bank import Bank, get_encoder_spec
from fsl_helpers.data.encoder_spec import EncoderSpec
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.estimators.folds import assign_folds
from fsl_helpers.estimators.outliers import SimilarityScorer, estimate_outlier_threshold
from fsl_helpers.evaluation.duplicates import hash_rows
from fsl_helpers.evaluation.scoring import (
    check_episode_size,
    find_method,
    get_method_name,
    get_method_settings,
    validate_settings,
)
from fsl_helpers.methods import INDUCTIVE, METHODS, Method
from fsl_helpers.methods.calibration import estimate_initial_temperature, fit_temperature
from fsl_helpers.methods.class_names import NameClassifier
from fsl_helpers.methods.kernel_discriminant import (
    MAX_KERNEL_ROWS,
    fit_discriminant,
    kernel_discriminant,
)
from fsl_helpers.utils.devices import select_device
from fsl_helpers.utils.tensor_files import read_tensors, write_tensors
from fsl_helpers.utils.validation import check_no_missing_labels

DEFAULT_METHOD = "kernel_discriminant"
REFERENCE_METHOD = "unbiased_protonet"  # calibrates a transductive method, and is its fallback
_BATCH_SIZE = 1000  # queries per call: a transductive method's cost is quadratic in their number
_MAX_CALIBRATION_LOGITS = 200_000  # More would not change a temperature.
_INPUT_OPTIONS: dict[str, Any] = {"dtype": [np.float64, np.float32], "accept_sparse": "csr"}
# On validation classes, smaller random batches are too uneven for the methods that force balance.
_MIN_QUERIES_PER_CLASS = {"pt_map": 5, "tim": 5}
# The prior temperature of the cosines to class names. That of texts fits validation classes.
_NAME_TEMPERATURES = {"images": 0.01, "texts": 0.05}
_FILE_VERSION = 3  # Version 1 files have no "version" entry.

type _Predictor = Callable[[Tensor], Tensor]  # (1, rows, dim) -> logits (1, rows, n_classes)


class PredictionDetails(NamedTuple):
    """All that a classifier says of its queries. Each array but the first has shape (rows,)."""

    probabilities: np.ndarray  # (rows, n_classes)
    label: np.ndarray
    probability: np.ndarray
    runner_up: np.ndarray  # the second most probable label; `label` if there is only one class
    runner_up_probability: np.ndarray
    similarity: np.ndarray  # as `score_samples`
    is_outlier: np.ndarray


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Label feature vectors from a few examples of each class, from class names, or from both.

    Args:
        method: a name in METHODS, or a function with the same interface.
        settings: keyword arguments for `method`.
        outlier_rate: the expected fraction of the classes' members that are flagged as outliers.
        device: "auto", or a torch device. Inputs and outputs are NumPy arrays on any device.

    Attributes:
        classes_: (n_classes,) the labels, sorted.
        encoder_: the EncoderSpec that `X` carried, if it came from `embed_items`; else None.
        is_transductive_: whether a query's logits depend on the other queries.
        held_out_probabilities_: (rows, n_classes) the cross-validated probabilities of each row
            of `X`. They are NaN for a row that cannot be held out, and after `load`.
        held_out_right_: (n_scored,) whether cross-validation labelled each example correctly.
            Duplicates count once, and a class with one distinct example is not scored. It is
            empty for a transductive method, whose accuracy depends on the queries.
        outlier_threshold_: a query with a lower `score_samples` is an outlier. It is -inf if
            fewer than three examples can be held out.
        temperature_: the divisor of the logits before the softmax. For a transductive method it
            is only a prior: `predict_proba` fits the temperature to the probabilities that
            REFERENCE_METHOD gives the same queries.
        min_query_count_: with fewer distinct queries, REFERENCE_METHOD labels them instead.
    """

    def __init__(
        self,
        method: str | Method = DEFAULT_METHOD,
        settings: dict[str, Any] | None = None,
        *,
        outlier_rate: float = 0.05,
        device: str | torch.device = "cpu",
    ) -> None:
        self.method = method
        self.settings = settings
        self.outlier_rate = outlier_rate
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, *, names: Bank | None = None
    ) -> Self:
        """Fit the examples `X` (rows, dim) with their labels `y` (rows,), and cross-validate.

        `names`, from `embed_names`, has every class of `y`. A class in it needs no example.
        """
        if not 0 <= self.outlier_rate < 1:
            raise UserError(f"outlier_rate must be from 0 to below 1, not {self.outlier_rate}.")
        name_features = self._store_examples(X, y, names)
        check_episode_size(self.method, len(self.labels_) + _BATCH_SIZE)
        self._requires_encoder = False
        self._names: NameClassifier | None = None
        if name_features is not None:
            kind = self.encoder_.kind if self.encoder_ else "texts"
            self._set_names(torch.from_numpy(name_features), temperature=_NAME_TEMPERATURES[kind])
        self._prepare_prediction()
        self.is_transductive_ = self._detect_transduction()
        if self.is_transductive_ and names is not None:
            raise UserError(f"names needs an inductive method: {format_list(INDUCTIVE)}.")
        self._configure_reference(enabled=self.is_transductive_)
        self.temperature_, self.outlier_threshold_ = 1.0, -math.inf
        self.held_out_right_ = np.empty(0, bool)
        if len(self.labels_):
            folds, is_scored = assign_folds(self.support_, self._example_labels)
            self.outlier_threshold_ = self._estimate_threshold(folds, is_scored)
            self._estimate_initial_temperatures()
            if not self.is_transductive_ and is_scored.any():
                self._cross_validate(folds, is_scored)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return probabilities (rows, n_classes) for the queries `X` (rows, dim), in any order."""
        queries = self._validate_queries(X)
        if not self.is_transductive_:
            return self._compute_probabilities(queries)
        # Sorting by content makes the batches independent of the order of the queries.
        batches = gen_batches(queries.shape[0], _BATCH_SIZE)
        digests = np.concatenate([hash_rows(_to_dense(queries[batch])) for batch in batches])
        _, distinct_rows, inverse = np.unique(digests, return_index=True, return_inverse=True)
        return self._compute_probabilities(queries[distinct_rows])[inverse]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable label (rows,) of each query in `X` (rows, dim)."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return a cosine similarity (rows,) for each query. Higher is more like the examples.

        With no examples, it is the similarity to the nearest class name.
        """
        queries = self._validate_queries(X)
        batches = gen_batches(queries.shape[0], _BATCH_SIZE)
        scores = [self._scorer(self._to_device(queries[batch])) for batch in batches]
        return torch.cat(scores).cpu().double().numpy()

    def predict_details(self, X: ArrayLike) -> PredictionDetails:
        """Return each query's two most probable labels, its similarity and its outlier flag."""
        probabilities, similarity = self.predict_proba(X), self.score_samples(X)
        rows, best = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        others = probabilities.copy()
        others[rows, best] = -1
        second = others.argmax(axis=1)
        return PredictionDetails(
            probabilities=probabilities,
            label=self.classes_[best],
            probability=probabilities[rows, best],
            runner_up=self.classes_[second],
            runner_up_probability=others[rows, second].clip(min=0),
            similarity=similarity,
            is_outlier=similarity < self.outlier_threshold_,
        )

    def _store_examples(self, X: Any, y: Any, names: Bank | None) -> np.ndarray | None:
        """Validate and store the arguments of `fit`. Return the names' features, by class."""
        self.encoder_ = get_encoder_spec(X)
        if names is not None and not isinstance(names, Bank):
            raise UserError(f"names must be the Bank that embed_names returns, not {names!r:.60}.")
        if names is not None and (y is None or not len(y)) and (X is None or not np.shape(X)[0]):
            features = validate_data(self, names.features, **_INPUT_OPTIONS)[:0]
            labels, self.encoder_ = names.names[:0], names.encoder
        else:
            if y is not None:
                check_no_missing_labels(y)
            features, labels = validate_data(self, X, y, **_INPUT_OPTIONS)
            # Integers and strings are classes. The full check would warn about their number.
            check_classification_targets(labels[:1] if labels.dtype.kind in "iuUb" else labels)
            if self.encoder_ and labels.dtype.kind in "UO" and (labels == "").any():
                raise UserError(
                    f"{(labels == '').sum():,} of {len(labels):,} rows have no label. Fit the "
                    "others: bank.select_rows(bank.labels != '')."
                )
        self.support_ = _to_dense(features)
        self.classes_, self.labels_ = np.unique(labels, return_inverse=True)
        if names is None:
            return None

        classes, rows = np.unique(names.names, return_index=True)
        if unnamed := sorted(set(self.classes_.tolist()) - set(classes.tolist())):
            raise UserError(f"names lacks these labels of y: {format_list(map(repr, unnamed))}.")
        if len(classes) < len(names.labels) or names.features.shape[1] != self.n_features_in_:
            raise UserError(
                f"names must have one row of {self.n_features_in_} features for each class; its "
                f"features have shape {names.features.shape}, for {len(classes)} classes."
            )
        if self.encoder_ and names.encoder:
            _check_same_encoder("names", self.encoder_, names.encoder, ignore_ranges=True)
        self.classes_, self.labels_ = classes, np.searchsorted(classes, labels)
        return normalize(check_array(names.features[rows], dtype=self.support_.dtype))

    def _validate_queries(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        if self.encoder_ and ((encoder := get_encoder_spec(X)) or self._requires_encoder):
            _check_same_encoder("X", self.encoder_, encoder, ignore_ranges=not len(self.labels_))
        return validate_data(self, X, reset=False, **_INPUT_OPTIONS)

    def _set_names(self, name_features: Tensor, **parameters: float) -> None:
        has_examples = np.isin(np.arange(len(self.classes_)), self.labels_)
        self._names = NameClassifier(name_features, torch.from_numpy(has_examples), **parameters)

    def _prepare_prediction(self) -> None:
        """Build the state that follows from `support_` and `labels_`, and is not saved."""
        self._device = select_device(self.device)
        # A method needs consecutive labels, which a class with only a name would interrupt.
        self._example_labels = np.unique(self.labels_, return_inverse=True)[1]
        self.held_out_probabilities_ = np.broadcast_to(
            np.nan, (len(self.labels_), len(self.classes_))
        )
        if self._names and not len(self.labels_):
            rows, labels = self._names.name_features.numpy(), np.arange(len(self.classes_))
        else:
            rows, labels = self.support_, self._example_labels
            self._predictor = self._fit_method(slice(None))
        self._scorer = SimilarityScorer(self._to_device(rows), labels)

    def _to_device(self, features: Any) -> Tensor:
        """An accelerator computes in float32: MPS has no float64, and most GPUs' is slow."""
        dtype = self.support_.dtype if self._device.type == "cpu" else np.dtype(np.float32)
        return torch.from_numpy(_to_dense(features).astype(dtype, copy=False)).to(self._device)

    def _get_settings(self) -> dict[str, Any]:
        """The validated settings. The default method's include its defaults, to be saved too."""
        method = find_method(self.method)
        settings = validate_settings(method, self.settings or {})
        if method is not kernel_discriminant:
            return settings
        if len(self.labels_) > MAX_KERNEL_ROWS:  # The smaller folds must use the same kernel.
            settings["gamma"] = 0.0
        return {name: p.default for name, p in get_method_settings(method).items()} | settings

    def _fit_method(self, rows: np.ndarray | slice) -> _Predictor:
        support = self._to_device(self.support_[rows])[None]
        labels = torch.tensor(self._example_labels[rows], device=self._device)[None]
        if (method := find_method(self.method)) is kernel_discriminant:
            return fit_discriminant(support, labels, **self._get_settings())
        return partial(method, support, labels, **self._get_settings())

    def _detect_transduction(self) -> bool:
        if self.method in METHODS or self.method in METHODS.values():
            names = [name for name, method in METHODS.items() if self.method in (name, method)]
            return names[0] not in INDUCTIVE
        if not len(self.labels_):
            return False
        # A custom function is transductive if replacing some queries changes the others' logits.
        probe = self.support_[np.linspace(0, len(self.support_) - 1, 32).astype(int)]
        original_logits = self._compute_logits(probe)[:16]
        probe[16:] = probe[0]
        changed_logits = self._compute_logits(probe)[:16]
        return bool(
            (changed_logits - original_logits).abs().max()
            > 1e-5 * (original_logits.max() - original_logits.min())
        )

    def _configure_reference(self, *, enabled: bool) -> None:
        """Fit the inductive classifier that calibrates a transductive one, and is its fallback."""
        self._reference, self.min_query_count_ = None, 1
        if enabled:
            reference = FewShotClassifier(REFERENCE_METHOD, outlier_rate=0, device=self.device)
            self._reference = reference.fit(self.support_, self.labels_)
            per_class = _MIN_QUERIES_PER_CLASS.get(get_method_name(self.method), 0)
            self.min_query_count_ = max(1, per_class * len(self.classes_))

    def _estimate_threshold(self, folds: np.ndarray, is_scored: np.ndarray) -> float:
        support, labels = self._to_device(self.support_), self._example_labels
        return estimate_outlier_threshold(support, labels, folds, is_scored, self.outlier_rate)

    def _sample_calibration_rows(self, rows: np.ndarray) -> np.ndarray:
        count = max(_MAX_CALIBRATION_LOGITS // len(self.classes_), 500)
        return np.sort(np.random.default_rng(0).permutation(rows)[:count])

    def _estimate_initial_temperatures(self) -> None:
        rows = self._sample_calibration_rows(np.arange(len(self.labels_)))
        self.temperature_ = estimate_initial_temperature(
            self._compute_logits(self.support_[rows]), torch.from_numpy(self._example_labels[rows])
        )
        if self._names:
            cosines = self._names.compute_cosines(torch.from_numpy(self.support_[rows]))
            self._names = self._names.calibrate(cosines, torch.from_numpy(self.labels_[rows]))

    def _cross_validate(self, folds: np.ndarray, is_scored: np.ndarray) -> None:
        labels = torch.from_numpy(self._example_labels)
        logits = torch.full((len(folds), int(labels.max()) + 1), math.nan, dtype=torch.float64)
        # Duplicates would inflate the class sizes, and bias each fold against its held-out classes.
        is_distinct = is_scored | (folds < 0)
        for fold in np.unique(folds[is_scored]):
            predictor = self._fit_method(is_distinct & (folds != fold))
            logits[folds == fold] = self._compute_logits(self.support_[folds == fold], predictor)
        rows = self._sample_calibration_rows(np.flatnonzero(is_scored))
        self.temperature_ = fit_temperature(logits[rows], labels[rows], self.temperature_)
        logits /= self.temperature_
        if self._names:
            cosines = self._names.compute_cosines(torch.from_numpy(self.support_))
            self._names = self._names.fit_weights(cosines[rows], logits[rows], labels[rows])
            probabilities = self._names.combine(cosines, logits).numpy()
            probabilities[folds < 0] = math.nan
        else:
            for batch in logits.split(_BATCH_SIZE):  # in place, since it may be very large
                batch.copy_(batch.softmax(dim=1))
            probabilities = logits.numpy()
        self.held_out_probabilities_ = probabilities
        self.held_out_right_ = (probabilities.argmax(axis=1) == self.labels_)[is_scored]

    def _compute_probabilities(self, queries: np.ndarray) -> np.ndarray:
        if self._names:
            return self._combine_with_names(self._names, queries)
        if self._reference is None:
            return self._compute_logits(queries).div_(self.temperature_).softmax(dim=1).numpy()
        reference = self._reference._compute_probabilities(queries)
        if len(reference) < self.min_query_count_:
            return reference
        # A method that contradicts a confident reference, as on skewed queries, loses confidence.
        logits = self._compute_logits(queries)
        sample = slice(None, None, math.ceil(len(logits) / _BATCH_SIZE))
        targets = torch.from_numpy(reference[sample])
        temperature = fit_temperature(logits[sample], targets, self.temperature_)
        return logits.div_(temperature).softmax(dim=1).numpy()

    def _combine_with_names(self, names: NameClassifier, queries: np.ndarray) -> np.ndarray:
        batches = gen_batches(queries.shape[0], _BATCH_SIZE)
        cosines = torch.cat(
            [names.compute_cosines(torch.from_numpy(_to_dense(queries[rows]))) for rows in batches]
        )
        logits = self._compute_logits(queries) if len(self.labels_) else cosines[:, :0]
        return names.combine(cosines, logits / self.temperature_).numpy()

    @torch.no_grad()
    def _compute_logits(self, queries: np.ndarray, predictor: _Predictor | None = None) -> Tensor:
        """Return float64 (rows, classes that have examples), on the CPU."""
        predictor = predictor or self._predictor
        shape = (queries.shape[0], int(self._example_labels.max()) + 1)
        logits = torch.empty(shape, dtype=torch.float64)
        batch_count = math.ceil(len(logits) / _BATCH_SIZE)
        # Interleaved, so that rows sorted by class still give each batch every class.
        for start in range(batch_count):
            batch = self._to_device(queries[start::batch_count])
            logits[start::batch_count] = predictor(batch[None])[0].cpu()
        if not torch.stack(logits.aminmax()).isfinite().all():
            raise UserError("The method returned logits that are not finite (NaN or infinity).")
        return logits

    def save(self, path: str | Path) -> None:
        """Write a safetensors file at `path`, with the support's features and `encoder_`."""
        check_is_fitted(self)
        names = [name for name, method in METHODS.items() if self.method in (name, method)]
        if not names:
            raise UserError(f"method must be one of METHODS to be saved, not {self.method!r}.")
        if self.classes_.dtype.kind not in "biufUO":
            raise UserError(
                f"Labels must be text or numbers to be saved, not {self.classes_.dtype}."
            )
        arrays = {"support": self.support_, "labels": self.labels_, "right": self.held_out_right_}
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        metadata = {
            "version": _FILE_VERSION,
            "method": names[0],
            "settings": {
                name: np.asarray(value).tolist() for name, value in self._get_settings().items()
            },
            "classes": self.classes_.tolist(),
            "columns": list(getattr(self, "feature_names_in_", [])),
            "temperature": self.temperature_,
            "uses_reference": self._reference is not None,
            "outlier_rate": float(self.outlier_rate),
            "outlier_threshold": self.outlier_threshold_,
            "encoder": self.encoder_ and self.encoder_.to_json(),
        }
        if self._names:
            tensors["names"] = self._names.name_features
            metadata["names"] = {
                name: getattr(self._names, name)
                for name in ("temperature", "name_weight", "example_weight")
            }
        write_tensors(Path(path).expanduser(), tensors, metadata)

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device = "cpu") -> Self:
        """Read the classifier that `save` wrote at `path`, in this version or an earlier one.

        If it has an `encoder_`, it accepts only features that record the same encoder.
        """
        tensors, metadata = read_tensors(Path(path).expanduser(), "a saved FewShotClassifier.")
        if "classes" not in metadata:
            raise UserError(f"{path} is not a saved FewShotClassifier.")
        version, method = metadata.get("version", 1), metadata["method"]
        if version > _FILE_VERSION:
            raise UserError(f"{path} was written by a newer fsl-helpers. Upgrade to read it.")
        settings, labels = metadata["settings"], tensors["labels"].numpy()
        if version == 1:
            settings = _pin_version_1_defaults(method, settings, labels)
        self = cls(method, settings or None, device=device)
        self.outlier_rate = metadata.get("outlier_rate", self.outlier_rate)
        self.support_, self.labels_ = tensors["support"].numpy(), labels
        self.classes_, self.n_features_in_ = np.array(metadata["classes"]), self.support_.shape[1]
        self.encoder_ = EncoderSpec.from_json(text) if (text := metadata.get("encoder")) else None
        self._requires_encoder, self._names = True, None
        if "names" in metadata:
            self._set_names(tensors["names"], **metadata["names"])
        self._prepare_prediction()
        self.is_transductive_, self.temperature_ = method not in INDUCTIVE, metadata["temperature"]
        # Version 1 stored a cross-validation result for transductive methods too.
        self.held_out_right_ = (
            np.empty(0, bool) if self.is_transductive_ else tensors["right"].numpy()
        )
        self._configure_reference(enabled=metadata.get("uses_reference", False))
        if "outlier_threshold" in metadata:
            self.outlier_threshold_ = metadata["outlier_threshold"]
        else:
            self.outlier_threshold_ = self._estimate_threshold(*assign_folds(self.support_, labels))
        if metadata["columns"]:
            self.feature_names_in_ = np.array(metadata["columns"], dtype=object)
        return self


def _check_same_encoder(
    argument: str, expected: EncoderSpec, actual: EncoderSpec | None, *, ignore_ranges: bool
) -> None:
    """Raise UserError unless `actual`, the encoder of `argument`, equals `expected`."""
    if actual and ignore_ranges:  # Class names are embedded without intensity ranges.
        actual = replace(actual, intensity_ranges=expected.intensity_ranges)
    if actual != expected:
        origin = f"comes from {actual}" if actual else "does not record its encoder"
        raise UserError(
            f"This classifier takes features from {expected}, and {argument} {origin}. Embed the "
            "items with the classifier's `encoder_`, or the examples' `encoder`, as encoder."
        )


def _pin_version_1_defaults(
    method: str, settings: dict[str, Any], labels: np.ndarray
) -> dict[str, Any]:
    """Add to `settings` the defaults that have changed since version 1, at their former values."""
    is_one_shot = len(labels) <= labels.max() + 1
    former_defaults: dict[str, dict[str, Any]] = {
        "matching": {"scale": 100.0},
        "laplacianshot": {"weight": 0.7},
        "alpha_tim": {"alpha": 2.0 if is_one_shot else 7.0},
        "alpha_am": {"alpha": 2.0 if is_one_shot else 5.0},
    }
    explicit = {name: value for name, value in settings.items() if value is not None}
    return former_defaults.get(method, {}) | explicit


def _to_dense(features: Any) -> np.ndarray:
    """Return a writable, C-contiguous copy, as torch requires."""
    return features.toarray() if issparse(features) else np.array(features, order="C")
