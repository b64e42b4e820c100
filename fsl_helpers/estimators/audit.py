"""Estimate the accuracy of predictions from a random audit sample, and find suspect labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fsl_helpers.data.user.items import Item

if TYPE_CHECKING:
    from fsl_helpers.estimators.classifier import FewShotClassifier

MIN_AUDIT_COUNT = 10  # With fewer answers, an interval spans most of 0 to 1.
_MAX_SUSPECT_PROBABILITY = 0.05


@dataclass(frozen=True)
class AccuracyInterval:
    """An estimated accuracy with its 95% confidence interval, all from 0 to 1."""

    estimate: float
    low: float
    high: float
    audit_count: int  # the audit labels that it rests on
    prediction_count: int  # the predictions that it describes

    def __str__(self) -> str:
        return f"{self.estimate:.0%} (95% interval {self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class AuditReport:
    """The accuracy of the predictions for the items that the user has not labelled."""

    overall: AccuracyInterval | None  # None with no audit label, or no prediction
    by_class: dict[str, AccuracyInterval]  # of the predictions of each class: its precision
    recall_counts: dict[str, tuple[int, int]]  # of each class's audit items: (correct, all)
    unanswered_count: int  # audit items with no label

    def __str__(self) -> str:
        if not self.overall or self.overall.audit_count < MIN_AUDIT_COUNT:
            count = sum(total for _, total in self.recall_counts.values())
            if count >= MIN_AUDIT_COUNT:
                return "No prediction is left to audit."
            return f"No audited accuracy yet: it takes {MIN_AUDIT_COUNT} audit labels, not {count}."
        sentence = (
            f"Audited accuracy of the {self.overall.prediction_count:,} predictions: "
            f"{self.overall}, from {self.overall.audit_count:,} random items not trained on."
        )
        if self.unanswered_count:
            sentence += f" Audit items with no label widen the interval: {self.unanswered_count:,}."
        return sentence

    def format_class_table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of a table with one row for each audited class."""
        rows = []
        for name in sorted(self.by_class.keys() | self.recall_counts.keys()):
            correct_count, count = self.recall_counts.get(name, (0, 0))
            precision = str(self.by_class.get(name, "-"))
            rows.append([name, precision, f"{correct_count} of {count}" if count else "-"])
        return ["class", "accuracy of its predictions", "its audit items found"], rows


def compute_binomial_interval(accuracy: float, count: float) -> tuple[float, float]:
    """The 95% Clopper-Pearson interval of an `accuracy` that was measured on `count` items."""
    from scipy.special import betaincinv  # the quantile function of the beta distribution

    correct_count, error_count = accuracy * count, (1 - accuracy) * count
    low = betaincinv(correct_count, error_count + 1, 0.025) if correct_count else 0.0
    high = betaincinv(correct_count + 1, error_count, 0.975) if error_count else 1.0
    return float(low), float(high)


def _estimate_accuracy(pairs: Sequence[tuple[Item, str]]) -> AccuracyInterval | None:
    """Estimate the accuracy on the predicted items, from (item, predicted label) `pairs`."""
    audit = [(item, label) for item, label in pairs if item.is_audit]
    answer_count = sum(bool(item.label) for item, _ in audit)
    prediction_count = sum(item.is_predicted for item, _ in pairs)
    if not answer_count or not prediction_count:
        return None
    correct_count = sum(item.label == label for item, label in audit)
    # Each audit item was drawn from a pool that still held the examples labelled after it. Those
    # may be harder or easier than the rest, so their cross-validated share is subtracted:
    # the audit's expected accuracy is slope * (the predictions' accuracy) + offset.
    examples = [(item, label) for item, label in pairs if item.is_example]
    audit_orders = np.array([item.label_order for item, _ in audit])[:, None]
    is_later = np.array([item.label_order for item, _ in examples]) > audit_orders
    is_correct = np.array([item.label == label for item, label in examples], bool)
    pool_sizes = prediction_count + (audit_orders <= audit_orders.T).sum(1) + is_later.sum(1)
    slope = 1 - (is_later.sum(1) / pool_sizes).mean()
    offset = ((is_later & is_correct).sum(1) / pool_sizes).mean()
    # The predicted items are a finite sample too, so their variance adds to the audit's.
    effective_count = 1 / (1 / len(audit) + slope**2 / prediction_count)
    # An unanswered item counts as an error in the lower bound, and as correct in the upper one.
    best_count = correct_count + len(audit) - answer_count
    low, _ = compute_binomial_interval(correct_count / len(audit), effective_count)
    _, high = compute_binomial_interval(best_count / len(audit), effective_count)
    values = (np.array([correct_count / answer_count, low, high]) - offset) / slope
    estimate, low, high = values.clip(0, 1).tolist()
    return AccuracyInterval(estimate, low, high, answer_count, prediction_count)


def audit_predictions(items: Sequence[Item], predicted_labels: Sequence[str]) -> AuditReport:
    """Estimate the accuracy on the unlabelled `items`, however the examples were chosen.

    Args:
        items: The distinct, usable items of a pile. Each audit item was drawn uniformly from those
            that had no label at its `label_order`.
        predicted_labels: One for each item. For an example, the cross-validated one, or "".
    """
    pairs = list(zip(items, predicted_labels, strict=True))
    audit = [(item, label) for item, label in pairs if item.is_audit]
    by_class = {
        name: _estimate_accuracy([pair for pair in pairs if pair[1] == name])
        for name in {label for _, label in audit}
    }
    recall_counts: dict[str, tuple[int, int]] = {}
    for item, label in audit:
        correct_count, count = recall_counts.get(item.label, (0, 0))
        recall_counts[item.label] = correct_count + (item.label == label), count + 1
    _, unanswered_count = recall_counts.pop("", (0, 0))
    return AuditReport(
        _estimate_accuracy(pairs),
        {name: interval for name, interval in by_class.items() if interval},
        recall_counts,
        unanswered_count,
    )


def get_held_out_labels(classifier: FewShotClassifier) -> np.ndarray:
    """Return the cross-validated label (examples,) of each example, or "" if it was not tested."""
    probabilities = classifier.held_out_probabilities_
    labels = classifier.classes_[probabilities.argmax(axis=1)].astype(str)
    return np.where(np.isnan(probabilities[:, 0]), "", labels)


def find_suspected_errors(held_out_probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the indices of the examples whose label is improbable, the least probable first.

    Args:
        held_out_probabilities: (examples, n_classes), with NaN for an example that is not tested.
        labels: (examples,) class indices.
    """
    own = held_out_probabilities[np.arange(len(labels)), labels]
    is_suspect = (own < _MAX_SUSPECT_PROBABILITY) & (held_out_probabilities.max(axis=1) > 0.5)
    return np.flatnonzero(is_suspect)[np.argsort(own[is_suspect])]
