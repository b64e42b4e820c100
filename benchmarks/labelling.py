"""The labelling tool: its audit's coverage, its saving in labels, its label check and its latency.

python -m benchmarks.labelling [coverage|efficiency|errors|latency] [--split val] [--trials N]
The labels come from the data sets of `benchmarks.classifier_banks`, through a simulated user.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binomtest

from benchmarks.classifier_banks import DATASETS, OUT_OF_SCOPE, load_benchmark_bank
from fsl_helpers import FewShotClassifier
from fsl_helpers.data import Bank
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.encoders.embedding import EmbeddedCollection
from fsl_helpers.estimators import LabellingSession, Suggestion
from fsl_helpers.estimators.audit import find_suspected_errors
from fsl_helpers.evaluation.statistics import TrialEstimate
from fsl_helpers.viz.labelling_tool import LabellingTool

WAYS = ("random", "least certain", "mistakes", "most certain")
_CLASS_COUNT, _PILE_SIZE = 8, 300
_ROUND_COUNT, _EXAMPLES_PER_ROUND, _AUDIT_ITEMS_PER_ROUND = 2, 32, 20


def sample_classes(bank: Bank, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the shuffled features and labels of 8 random classes."""
    names = bank.names.astype(str)
    classes = rng.permutation(np.setdiff1d(names, [OUT_OF_SCOPE]))[:_CLASS_COUNT]
    rows = rng.permutation(np.flatnonzero(np.isin(names, classes)))
    features = np.asarray(bank.features[rows], np.float32)
    return features / np.linalg.norm(features, axis=1, keepdims=True), names[rows]


def open_session(
    features: np.ndarray,
    labels: dict[int, str],
    seed: int,
    audit_fraction: float = 0,
    labels_path: Path | None = None,
) -> LabellingSession:
    items = [Item(str(index), "", labels.get(index, "")) for index in range(len(features))]
    pile = EmbeddedCollection(Collection("texts", items), features)
    return LabellingSession(pile, labels_path, audit_fraction=audit_fraction, seed=seed)


def run_audit_trial(bank: Bank, way: str, seed: int) -> list[float]:
    """From two labels a class, alternate audit items and examples that are chosen by `way`."""
    rng = np.random.default_rng(seed)
    features, truth = (array[:_PILE_SIZE] for array in sample_classes(bank, rng))
    first_rows = [row for name in set(truth) for row in np.flatnonzero(truth == name)[:2]]
    session = open_session(features, {int(row): truth[row] for row in first_rows}, seed)
    for _ in range(_ROUND_COUNT):
        for _ in range(_AUDIT_ITEMS_PER_ROUND):
            suggestion = session.draw_audit_item()
            assert suggestion
            session.record_label(suggestion, truth[suggestion.index])
        predictions = session.predictions
        assert predictions
        priority = {
            "random": rng.random(len(truth)),
            "least certain": predictions.probability,
            "mistakes": (predictions.label == truth) + rng.random(len(truth)),  # then random ones
            "most certain": -predictions.probability,
        }[way]
        rows = [row for row in np.argsort(priority) if session.items[row].is_predicted]
        for row in rows[:_EXAMPLES_PER_ROUND]:
            session.record_label(Suggestion(row), truth[row])
    interval = session.audit_predictions().overall
    assert interval
    assert session.predictions
    assert session.classifier
    is_predicted = [item.is_predicted for item in session.items]
    accuracy = (session.predictions.label == truth)[is_predicted].mean()
    held_out = session.classifier.held_out_right_
    low, high = binomtest(int(held_out.sum()), len(held_out)).proportion_ci(method="wilson")
    is_covered = interval.low <= accuracy <= interval.high
    width = interval.high - interval.low
    return [
        is_covered,
        low <= accuracy <= high,
        accuracy,
        interval.estimate,
        held_out.mean(),
        width,
    ]


def measure_coverage(name: str, bank: Bank, trial_count: int | None) -> bool:
    coverages = []
    for way in WAYS:
        trials = [run_audit_trial(bank, way, seed) for seed in range(trial_count or 100)]
        means = 100 * np.mean(trials, axis=0)
        coverages.append(means[0])
        line = (
            "covered by the audit {:.0f}%, by cross-validation {:.0f}%; true accuracy {:.1f}, "
            "audit {:.1f}, cross-validation {:.1f}; audit interval {:.0f} points wide"
        )
        print(f"{name}, {way}: {line.format(*means)}", flush=True)
    return bool(min(coverages) >= 90)


def measure_efficiency(name: str, bank: Bank, trial_count: int | None) -> bool:
    """Compare n suggested labels with n and 2n random ones, on items outside the pile."""
    budgets, trials = (10, 20, 40), []
    for seed in range(trial_count or 12):
        features, truth = sample_classes(bank, np.random.default_rng(seed))
        session, accuracies = open_session(features[:_PILE_SIZE], {}, seed), []
        for budget in budgets:
            while len(session.example_indices) < budget:
                suggestion = session.suggest_item()
                assert suggestion
                session.record_label(suggestion, truth[suggestion.index])
            for rows in (session.example_indices, np.arange(budget), np.arange(2 * budget)):
                classifier = FewShotClassifier().fit(features[rows], truth[rows])
                accuracies.append(100 * classifier.score(features[_PILE_SIZE:], truth[_PILE_SIZE:]))
        trials.append(np.reshape(accuracies, (-1, 3)))
    for budget, (suggested, same, double) in zip(
        budgets, np.transpose(trials, (1, 2, 0)), strict=True
    ):
        print(
            f"{name}, {budget} labels: suggested {suggested.mean():.1f}, random {same.mean():.1f}, "
            f"twice as many random {double.mean():.1f}; suggested minus that "
            f"{TrialEstimate(suggested - double)}",
            flush=True,
        )
    return True  # Half the labels is an aim, and no requirement.


def measure_error_detection(name: str, bank: Bank, trial_count: int | None) -> bool:
    """Give 8 of 80 random examples another class's label."""
    found_count = flagged_count = 0
    for seed in range(trial_count := trial_count or 30):
        rng = np.random.default_rng(seed)
        features, labels = (array[:80] for array in sample_classes(bank, rng))
        labels[:8] = [rng.choice(np.setdiff1d(labels, [label])) for label in labels[:8]]
        classifier = FewShotClassifier().fit(features, labels)
        flagged = find_suspected_errors(classifier.held_out_probabilities_, classifier.labels_)
        found_count += int((flagged < 8).sum())
        flagged_count += len(flagged)
    print(
        f"{name}: {found_count / (8 * trial_count):.0%} of the wrong labels are flagged, and "
        f"{found_count / max(flagged_count, 1):.0%} of the flagged ones are wrong"
    )
    return True


def measure_latency() -> bool:
    """From a key to the next item: save, refit, predict, select and report. Synthetic features."""
    rng = np.random.default_rng(0)
    truth = rng.integers(20, size=10_000)
    features = (rng.normal(size=(20, 384))[truth] + 3 * rng.normal(size=(10_000, 384))).astype("f4")
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    with TemporaryDirectory() as directory:
        session = open_session(features, {}, 0, labels_path=Path(directory) / "labels.csv")
        for row in range(1000):
            session.record_label(Suggestion(row), f"class {truth[row]}")
        tool, timings = LabellingTool(session), []
        for _ in range(5):
            start = np.array([time.perf_counter(), time.process_time()])
            tool.key_box.value = "1"
            timings.append([time.perf_counter(), time.process_time()] - start)
    assert len(session.example_indices) == 1005
    seconds, cpu_seconds = np.median(timings, axis=0)
    print(f"1,000 labels, 10,000 items: {seconds:.2f} s for a key ({cpu_seconds:.2f} CPU s)")
    return bool(seconds < 1)


def main() -> int:
    measures: dict[str, Callable[[str, Bank, int | None], bool]] = {
        "coverage": measure_coverage,
        "efficiency": measure_efficiency,
        "errors": measure_error_detection,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*measures, "latency"])
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--datasets", nargs="+", default=DATASETS, choices=DATASETS)
    parser.add_argument("--trials", type=int)
    options = parser.parse_args()
    outcomes = []
    for part in options.parts or [*measures, "latency"]:
        if part == "latency":
            outcomes.append(measure_latency())
            continue
        for name in options.datasets:
            bank = load_benchmark_bank(name, options.split)
            outcomes.append(measures[part](name, bank, options.trials))
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
