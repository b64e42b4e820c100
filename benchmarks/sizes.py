"""Time methods at the usual size, and with each size in turn ten times as large.

If EasyFSL can be imported, its methods are timed on the same episodes, and the exit status is 1
if ours are less than twice as fast at any size. Our times include the set-up of `evaluate`, and
EasyFSL's do not.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import measure_seconds
from fsl_helpers import METHODS, evaluate
from fsl_helpers.evaluation.scoring import get_method_settings

MAX_EPISODES = 10_000
DEFAULT_SIZES: dict[str, Any] = {"way": 5, "shot": 1, "query": 15, "dimensions": 512, "classes": 60}
CASES: dict[str, Any] = {"usual": DEFAULT_SIZES}
CASES |= {f"{name} × 10": DEFAULT_SIZES | {name: 10 * size} for name, size in DEFAULT_SIZES.items()}
# By method: EasyFSL's class, and its parameter for the number of steps.
EASYFSL = {
    "protonet": ("PrototypicalNetworks", None),
    "simpleshot": ("SimpleShot", None),
    "baseline_pp": ("Finetune", "fine_tuning_steps"),
    "bd_cspn": ("BDCSPN", None),
    "laplacianshot": ("LaplacianShot", "inference_steps"),
    "pt_map": ("PTMAP", "fine_tuning_steps"),
    "tim": ("TIM", "fine_tuning_steps"),
}


def make_evaluation(
    dimensions: int, classes: int, device: str = "cpu", **protocol: Any
) -> Callable[..., object]:
    """Return `evaluate` bound to overlapping random clusters, to which no setting was tuned."""
    rng = np.random.default_rng(0)
    labels = np.arange(classes).repeat(protocol["shot"] + protocol["query"] + 10)
    centers = rng.standard_normal((classes, dimensions), np.float32)
    noise = rng.standard_normal((len(labels), dimensions), np.float32)
    features = np.abs(0.6 * centers[labels] + noise)
    return partial(evaluate, features, labels, device=device, **protocol)


def make_easyfsl_method(name: str) -> Callable[..., Tensor]:
    """Wrap EasyFSL's method for `evaluate`, with the step count of METHODS[name]."""
    class_name, steps_parameter = EASYFSL[name]
    options = (
        {steps_parameter: get_method_settings(METHODS[name])["steps"].default}
        if steps_parameter
        else {}
    )
    model = getattr(import_module("easyfsl.methods"), class_name)(**options)

    def predict_episode(support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
        model.process_support_set(support, labels)
        return model(query).detach().nan_to_num()

    return lambda *batch: torch.stack(
        [predict_episode(*episode) for episode in zip(*batch, strict=True)]
    )


def time_per_episode(
    evaluation: Callable[..., object], min_seconds: float, deducted_seconds: float = 0
) -> float:
    """Return the seconds per episode of a run that takes `min_seconds`, or has 10,000 episodes."""
    episodes = 1
    while True:
        elapsed = measure_seconds(partial(evaluation, episodes=episodes), 1) - deducted_seconds
        if elapsed >= min_seconds or episodes == MAX_EPISODES:
            return elapsed / episodes
        growth = min(16, 1.4 * min_seconds / max(elapsed, 1e-6))
        episodes = min(math.ceil(growth * episodes), MAX_EPISODES)


def print_table(
    cases: dict[str, Any],
    device: str = "cpu",
    names: Iterable[str] = METHODS,
    min_seconds: float = 0.8,
) -> float:
    """Print a row for each method in `names`, and return the smallest speed-up over EasyFSL."""
    evaluations = [make_evaluation(**sizes, device=device) for sizes in cases.values()]
    # The first call searches for duplicates, which is cached. The median is the rest of the set-up.
    setup_seconds = [
        measure_seconds(partial(evaluation, "protonet", episodes=1), 3)
        for evaluation in evaluations
    ]
    print(
        f"ms an episode (and speed-up over EasyFSL), from {DEFAULT_SIZES}\n"
        f"method | {' | '.join(cases)}"
    )
    speedups = []
    for name in names:
        has_peer = name in EASYFSL and find_spec("easyfsl")
        peer = make_easyfsl_method(name) if has_peer else None
        for method in filter(None, (name, peer)):  # A first call may import a part of torch.
            evaluations[0](method, episodes=1)
        cells = []
        for evaluation, setup in zip(evaluations, setup_seconds, strict=True):
            elapsed = time_per_episode(partial(evaluation, name), min_seconds)
            cells.append(f"{1000 * elapsed:.3g}")
            if peer:
                speedups.append(time_per_episode(partial(evaluation, peer), 0.3, setup) / elapsed)
                cells[-1] += f" ({speedups[-1]:,.1f}×)"
        print(f"{name} | {' | '.join(cells)}", flush=True)
    return min(speedups, default=math.inf)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", choices=METHODS, help="default: those of EasyFSL")
    parser.add_argument("--seconds", type=float, default=0.8, help="the least time of our runs")
    arguments = parser.parse_args()
    names = arguments.methods or EASYFSL
    return int(print_table(CASES, names=names, min_seconds=arguments.seconds) < 2)


if __name__ == "__main__":
    sys.exit(main())
