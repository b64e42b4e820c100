"""Graph interpolation beside the published procedure: speed, or accuracy on the same episodes.

It exits with 1 if ours is less than 500 times faster, or differs by more than 0.3 points.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks import reference
from benchmarks.timing import measure_seconds
from fsl_helpers import evaluate, load_bank
from fsl_helpers.evaluation.records import Record
from fsl_helpers.evaluation.statistics import EvaluationResult
from fsl_helpers.utils.paths import RESULTS_DIRECTORY

# shot, k, kappa and alpha
DEFAULT_CASES = ((1, 10, 3, 0.5), (5, 15, 1, 0.5))
AUTHORS_5_SHOT = (5, 10, 3, 0.5)


def load_recorded_cases() -> list[tuple[Any, ...]]:
    """The settings that the full-scale run chose on the validation classes."""
    metrics = Record.read(RESULTS_DIRECTORY / "05_graph_interpolation.json").numbers
    settings = {shot: metrics[f"{shot}shot/graph_interpolation"].settings for shot in (1, 5)}
    return [(shot, s["k"], s["kappa"], s["alpha"]) for shot, s in settings.items()]


def compare_speeds(run_evaluation: Callable[..., EvaluationResult]) -> bool:
    """Print both times of an episode, and return whether ours is at least 500 times faster."""
    run_evaluation(reference.classify_sequentially, episodes=1)  # warm-up
    reference_seconds, our_seconds = (
        measure_seconds(partial(run_evaluation, method, episodes=episodes), 3) / episodes
        for method, episodes in (
            (reference.classify_sequentially, 2),
            ("graph_interpolation", 2000),
        )
    )
    speedup = reference_seconds / our_seconds
    print(
        f"{1000 * reference_seconds:.0f} ms, ours {1000 * our_seconds:.3f} ms, ratio {speedup:,.0f}"
    )
    return speedup >= 500


def compare_accuracies(run_evaluation: Callable[..., EvaluationResult]) -> bool:
    """Print both accuracies, and return whether they are within 0.3 points."""
    reference_result = run_evaluation(reference.classify_batched)
    result = run_evaluation("graph_interpolation")
    print(f"{reference_result}, ours {result}, difference {result - reference_result}")
    return abs((result - reference_result).mean) <= 0.3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accuracy", action="store_true", help="on 10,000 episodes, which is slow")
    if parser.parse_args().accuracy:
        compare, cases = (
            compare_accuracies,
            [*DEFAULT_CASES, AUTHORS_5_SHOT, *load_recorded_cases()],
        )
    else:
        compare, cases = compare_speeds, list(DEFAULT_CASES)
    test = load_bank().part("test")
    torch.manual_seed(0)
    failed = False
    for shot, k, kappa, alpha in dict.fromkeys(cases):
        options: dict[str, Any] = {"shot": shot, "k": k, "kappa": kappa, "alpha": alpha}
        print(f"{options}: published", end=" ", flush=True)
        failed |= not compare(
            partial(evaluate, test.features, test.labels, device="cpu", **options)
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
