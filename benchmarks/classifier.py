"""Measure FewShotClassifier: python -m benchmarks.classifier [SECTION...] [--split val]

All sections but `speed` and `tfidf` need CUB, CIFAR-100 and CLINC150 under FEWSHOT_DATA, and the
default encoders. `names` also downloads SigLIP 2. Embeddings are cached. Choose constants with
`--split val`; the default is the test classes. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks.classifier_banks import (
    DATASETS,
    NAMED_DATASETS,
    OUT_OF_SCOPE,
    load_benchmark_bank,
    load_named_bank,
)
from fsl_helpers import METHODS, FewShotClassifier, embed_items
from fsl_helpers.data.bank import Bank
from fsl_helpers.data.bundled import load_reuters_subset
from fsl_helpers.estimators import CalibrationTrials
from fsl_helpers.evaluation.statistics import Estimate

UNEVEN = "1 to 30"
_MIN_QUERIES_PER_CLASS = 3
_MAX_QUERIES_PER_CLASS = 20


def draw_tasks(
    bank: Bank, shot: int | str, count: int, class_fraction: float = 1
) -> Iterator[tuple[Bank, Bank, Bank]]:
    """Yield the support, the queries, and the items of the classes that were left out.

    UNEVEN class sizes are log-uniform.
    """
    rng, classes = np.random.default_rng(0), np.setdiff1d(bank.labels, [OUT_OF_SCOPE])
    for _ in range(count):
        chosen = rng.permutation(classes)[: round(class_fraction * len(classes))]
        support, queries = [], []
        for label in chosen:
            rows = rng.permutation(np.flatnonzero(bank.labels == label))
            size = shot if isinstance(shot, int) else int(31 ** rng.random())
            size = min(size, len(rows) - _MIN_QUERIES_PER_CLASS)
            support += rows[:size].tolist()
            queries += rows[size : size + _MAX_QUERIES_PER_CLASS].tolist()
        others = np.flatnonzero(np.isin(bank.labels, np.setdiff1d(classes, chosen)))
        yield (
            bank.select_rows(np.array(support, int)),
            bank.select_rows(np.array(queries)),
            bank.select_rows(rng.permutation(others)[:500]),
        )


def count_trials(bank: Bank, shot: int | str) -> int:
    """More classes and more examples give a less noisy trial, and a slower one."""
    return max(3, (80 if shot == 20 else 200) // len(np.unique(bank.labels)))


def score_labels(queries: Bank, predictions: np.ndarray) -> float:
    return 100 * recall_score(queries.labels, predictions, average="macro")


def predict_baselines(support: Bank, queries: Bank) -> list[np.ndarray]:
    classes, labels = np.unique(support.labels, return_inverse=True)
    task = (torch.tensor(array)[None] for array in (support.features, labels, queries.features))
    regression = LogisticRegression(alpha=0.01, class_weight="balanced", max_iter=1000)
    return [
        classes[METHODS["unbiased_protonet"](*task)[0].argmax(dim=1).numpy()],
        classes[regression.fit(support.features, labels).predict(queries.features)],
    ]


def measure_accuracy(split: str, datasets: list[str]) -> bool:
    print("data, examples: unbiased_protonet, logistic, default; lead; calibration error")
    leads = []
    for name in datasets:
        bank = load_benchmark_bank(name, split)
        for shot in (1, 5, 20, UNEVEN):
            rows, confidence, is_correct = [], [], []
            for support, queries, _ in draw_tasks(bank, shot, count_trials(bank, shot)):
                classifier = FewShotClassifier(outlier_rate=0).fit(support.features, support.labels)
                probabilities = classifier.predict_proba(queries.features)
                labels = classifier.classes_[probabilities.argmax(axis=1)]
                predictions = [*predict_baselines(support, queries), labels]
                rows.append([score_labels(queries, predicted) for predicted in predictions])
                confidence.append(probabilities.max(axis=1))
                is_correct.append(labels == queries.labels)
            scores = np.array(rows)
            lead = Estimate(scores[:, 2] - scores[:, scores[:, :2].mean(axis=0).argmax()])
            trials = CalibrationTrials(*(np.hstack(x)[:, None] for x in (confidence, is_correct)))
            leads.append(lead.mean)
            error = trials.compute_calibration_error().mean
            print(
                f"{name}, {shot}: {scores.mean(axis=0).round(1)}; {lead}; {error:.1f}", flush=True
            )
    print(f"Lead: mean {np.mean(leads):.2f} (target 1), least {min(leads):.2f} (target -1)")
    return bool(np.mean(leads) >= 1 and min(leads) >= -1)


def measure_outliers(split: str, datasets: list[str]) -> bool:
    """Half the classes are outliers. For CLINC150, so are its out-of-scope queries."""
    print("data, examples: AUROC; % of members flagged; % of outliers flagged")
    aurocs = []
    cases = [(name, False) for name in datasets] + [("clinc150", True)] * ("clinc150" in datasets)
    for name, is_out_of_scope in cases:
        bank = load_benchmark_bank(name, split)
        for shot in (1, 5, 20, UNEVEN):
            rows, fraction = [], 1 if is_out_of_scope else 0.5
            for support, queries, others in draw_tasks(
                bank, shot, count_trials(bank, shot), fraction
            ):
                if is_out_of_scope:
                    others = bank.select_rows(bank.labels == OUT_OF_SCOPE)
                classifier = FewShotClassifier().fit(support.features, support.labels)
                scores = [classifier.score_samples(part.features) for part in (queries, others)]
                is_member = np.repeat([True, False], [len(part) for part in scores])
                flagged = [100 * (part < classifier.outlier_threshold_).mean() for part in scores]
                rows.append([roc_auc_score(is_member, np.hstack(scores)), *flagged])
            auroc, members, outliers = np.mean(rows, axis=0)
            aurocs.append(auroc)
            title = f"{name} out of scope" if is_out_of_scope else name
            print(f"{title}, {shot}: {auroc:.3f}; {members:.1f}; {outliers:.1f}", flush=True)
    print(f"Mean AUROC: {np.mean(aurocs):.3f} (target 0.9)")
    return bool(np.mean(aurocs) >= 0.9)


def measure_names(split: str, datasets: list[str]) -> bool:
    print("data, examples: names, examples, both; lead over the better")
    is_met = True
    for name in (name for name in NAMED_DATASETS if name in datasets):
        bank, names = load_named_bank(name, split)
        by_name = FewShotClassifier().fit(names=names)
        for shot in (1, 2, 5):
            rows = []
            for support, queries, _ in draw_tasks(bank, shot, count_trials(bank, shot)):
                examples = support.features, support.labels
                classifiers = [
                    by_name,
                    FewShotClassifier(outlier_rate=0).fit(*examples),
                    FewShotClassifier(outlier_rate=0).fit(*examples, names=names),
                ]
                rows.append(
                    [score_labels(queries, c.predict(queries.features)) for c in classifiers]
                )
            scores = np.array(rows)
            lead = Estimate(scores[:, 2] - scores[:, scores[:, :2].mean(axis=0).argmax()])
            is_met &= lead.mean + lead.ci95 >= 0
            print(f"{name}, {shot}: {scores.mean(axis=0).round(1)}; {lead}", flush=True)
    return is_met


def make_clusters(class_count: int, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes of unit vectors, as wide as the default encoders' features."""
    rng, labels = np.random.default_rng(0), np.arange(row_count) % class_count
    means = rng.standard_normal((class_count, 384), np.float32)
    features = means[labels] + 2 * rng.standard_normal((row_count, 384), np.float32)
    return features / np.linalg.norm(features, axis=1, keepdims=True), labels


def time_call(title: str, function: Callable[[], object], repeats: int = 1) -> float:
    """Return the least wall time of `repeats` calls; on one thread, the least CPU time."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    durations = []
    for _ in range(repeats):
        start = clock()
        function()
        durations.append(clock() - start)
    print(f"{title}: {min(durations):.2f} s", flush=True)
    return min(durations)


def classify_with_tfidf(support: list[tuple[str, int]], queries: list[str]) -> None:
    examples = embed_items(support, "tfidf")
    classifier = FewShotClassifier().fit(examples.features, examples.labels)
    assert examples.encoder
    classifier.predict_details(embed_items(queries, examples.encoder).features)


def measure_speed() -> bool:
    features, labels = make_clusters(20, 11_000)
    refit = time_call(
        "Fit 1,000 labels, and predict_details of 10,000 items",
        lambda: (
            FewShotClassifier().fit(features[:1000], labels[:1000]).predict_details(features[1000:])
        ),
        repeats=3,
    )
    fits = []
    # 300 classes are just within MAX_KERNEL_ROWS, where the cost grows fastest.
    for count in (60, 300, 400, 2000):
        examples = make_clusters(count, 5 * count)
        fit = partial(FewShotClassifier().fit, *examples)
        fits.append(time_call(f"Fit {count:,} classes of 5", fit, 3 if count < 300 else 1))
    # With 2,000 classes, the initial gradient is below the default tolerance of 1e-4, so
    # nothing is learned. With a smaller one, five iterations are a lower bound on the time.
    for tolerance in (1e-4, 1e-6):
        regression = LogisticRegression(alpha=0.01, tol=tolerance, max_iter=5)
        rival = time_call(f"LogisticRegression, {tolerance=}", partial(regression.fit, *examples))
        accuracy = regression.score(examples[0][:500], examples[1][:500])
        print(f"  {regression.n_iter_[0]} iterations, training accuracy {accuracy:.1%}")
    growth = max(fits[1] / fits[0], fits[3] / fits[2])
    print(f"5 times the classes: at most {growth:.1f} times as long (target 25)")
    return refit < 1 and growth <= 25 and fits[-1] < rival


def measure_tfidf() -> bool:
    # Each text is the start of a story and a run of words from another, so that all differ.
    rng, stories = np.random.default_rng(0), [str(x).split() for x in load_reuters_subset().items]
    pairs = rng.integers(len(stories), size=(20_000, 2))
    texts = [" ".join(stories[a][:15] + stories[b][:15]) for a, b in pairs]
    tfidf = []
    for count in (1000, 10_000):
        support = list(zip(texts[:count], (pairs[:count, 0] % 20).tolist(), strict=True))
        classify = partial(classify_with_tfidf, support, texts[-count:])
        tfidf.append(time_call(f"tfidf, {count:,} examples and as many queries", classify))
    print(f"10 times the texts: {tfidf[1] / tfidf[0]:.1f} times as long (target 10)")
    return tfidf[1] <= 10 * tfidf[0]


SECTIONS: dict[str, Callable[[str, list[str]], bool]] = {
    "accuracy": measure_accuracy,
    "outliers": measure_outliers,
    "names": measure_names,
    "speed": lambda *_: measure_speed(),
    "tfidf": lambda *_: measure_tfidf(),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    arguments = parser.parse_args()
    sections = arguments.sections or SECTIONS
    results = [SECTIONS[name](arguments.split, arguments.datasets) for name in sections]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
