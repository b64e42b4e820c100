"""Measure the calibration of a classifier, and describe its cross-validated accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.estimators.classifier import DEFAULT_METHOD, REFERENCE_METHOD, FewShotClassifier
from fsl_helpers.estimators.folds import assign_folds
from fsl_helpers.evaluation.scoring import get_method_name, prepare_episodes
from fsl_helpers.evaluation.statistics import Estimate
from fsl_helpers.methods import ASSUME_BALANCE

_MIN_SCORED_COUNT = 10


def _get_bin_index(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((10 * confidence).astype(int), 9)


@dataclass(frozen=True, eq=False)
class CalibrationTrials:
    """The confidence of each prediction, and whether it is correct: both (episodes, n_query)."""

    confidence: np.ndarray
    is_correct: np.ndarray

    def compute_calibration_error(self) -> Estimate:
        """Return the expected calibration error over ten bins, in percentage points.

        Giving each prediction's error the sign of its bin's error makes it a mean over episodes.
        """
        bin_indices, gaps = _get_bin_index(self.confidence), self.confidence - self.is_correct
        signs = np.sign(np.bincount(bin_indices.ravel(), gaps.ravel()))
        return Estimate(100 * (signs[bin_indices] * gaps).mean(axis=1))


def run_calibration_trials(
    features: np.ndarray, labels: np.ndarray, episode_count: int, **protocol: Any
) -> CalibrationTrials:
    """Fit the default classifier on the support of each episode, and predict its queries.

    Args:
        features: (rows, dim) finite numbers.
        labels: (rows,) numbers or class names.
        episode_count: the number of episodes, which are the first ones of `evaluate`.
        **protocol: `way`, `shot`, `query`, `imbalance` and `seed`, as in `evaluate`.
    """
    _, sampler = prepare_episodes(features, labels, EpisodeConfig(**protocol))
    episodes = sampler.sample_episodes(episode_count)
    probabilities = np.stack(
        [
            FewShotClassifier()
            .fit(features[support], support_labels)
            .predict_proba(features[query])
            for support, support_labels, query in zip(
                episodes.support, episodes.support_labels, episodes.query, strict=True
            )
        ]
    )
    return CalibrationTrials(
        probabilities.max(axis=2), probabilities.argmax(axis=2) == episodes.query_labels
    )


def describe_accuracy(classifier: FewShotClassifier) -> str:
    """Return the accuracy of the fitted `classifier` with its interval, or why there is none."""
    if classifier.is_transductive_:
        return _describe_transductive(classifier)
    if not len(classifier.labels_):
        return "No accuracy estimate: the classes have names, and no labelled examples."
    is_correct = classifier.held_out_right_
    if len(is_correct) < _MIN_SCORED_COUNT:
        sentences = [
            f"Too few labels to estimate the accuracy: it takes {_MIN_SCORED_COUNT} distinct ones "
            "in classes of two or more. Sort by the probabilities, but do not take them literally."
        ]
    else:
        low, high = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci(method="wilson")
        sentences = [
            f"Cross-validated accuracy: {is_correct.mean():.1%} (95% interval {low:.1%} to "
            f"{high:.1%}), on {len(is_correct):,} labelled examples."
        ]
    folds, is_scored = assign_folds(classifier.support_, classifier.labels_)
    if untested_count := len(np.unique(classifier.labels_[folds < 0])):
        sentences.append(f"Classes with one distinct example are not tested: {untested_count:,}.")
    if duplicate_count := len(folds) - is_scored.sum() - untested_count:
        sentences.append(f"Exact and near copies are not counted: {duplicate_count:,}.")
    if len(is_correct) >= _MIN_SCORED_COUNT:
        sentences.append("It applies to other items only if the examples were chosen at random.")
    return " ".join(sentences)


def _describe_transductive(classifier: FewShotClassifier) -> str:
    name = get_method_name(classifier.method)
    sentences = [
        f"No accuracy estimate: {name} is transductive, so its accuracy depends on the number and "
        "the class proportions of the queries, which cross-validation cannot reproduce."
    ]
    if name in ASSUME_BALANCE:
        sentences.append("It assumes equally many queries of each class, and can fail otherwise.")
    if classifier.min_query_count_ > 1:
        sentences.append(
            f"With fewer than {classifier.min_query_count_:,} distinct queries, "
            f"{REFERENCE_METHOD} labels them instead."
        )
    return " ".join([*sentences, f"For an estimate, use the method {DEFAULT_METHOD}."])
