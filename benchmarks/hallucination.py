"""Time Table 1 against independently fitted classifiers, and mining against brute force.

Everything runs on one thread. `--full` uses all of miniImageNet in place of the bundled bank.
"""

import os

os.environ |= {"TQDM_DISABLE": "1"}
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
import typer
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from benchmarks.timing import measure_seconds
from fsl_helpers import load_bank
from fsl_helpers.data.knowledge import from_word_vectors, from_wordnet
from fsl_helpers.data.labelled_features import LabelledFeatures, concatenate_features
from fsl_helpers.data.lexicon import load_known_synsets
from fsl_helpers.data.store import load_dataset
from fsl_helpers.encoders.dataset_banks import embed_dataset
from fsl_helpers.evaluation.low_shot import Generator, ShotCount
from fsl_helpers.evaluation.novel_classes import BalancedLowShotBenchmark, Problem
from fsl_helpers.methods.analogies import mine_analogies
from fsl_helpers.methods.ops import cluster_each_class
from fsl_helpers.methods.relatedness import (
    find_most_related,
    generate_from_group,
    generate_from_related,
    word_similarity,
    wu_palmer,
)
from fsl_helpers.nets.analogy_net import ANALOGY_PRESETS, AnalogyConfig, train_analogy_generator


class LBFGSBenchmark(BalancedLowShotBenchmark):
    """Float32 L-BFGS on all rows, in whitened coordinates, to the precision of `SharedSoftmax`."""

    @cached_property
    def whitened_base(self) -> tuple[Tensor, Tensor]:
        """The whitening basis, and the base features in it."""
        x, n_classes = F.pad(self.base.features, (0, 1), value=1.0), self.pool.labels.max() + 1
        eigenvalues, eigenvectors = torch.linalg.eigh(x.T @ x / len(x))
        basis = eigenvectors / (eigenvalues / (4 * n_classes) + self.weight_decay).sqrt()
        return basis, x @ basis

    def fit_classifier(
        self, generator: Generator | None, n_shot: ShotCount, n_generated: int, trial: int
    ) -> tuple[Tensor, Tensor]:
        assert generator
        assert isinstance(n_shot, int)
        shots = self.sample_shots(n_shot, trial)
        generated = self.generate_examples(generator, shots, n_generated - n_shot, trial)
        novel = concatenate_features(shots, generated)
        base_weight = self.n_base / (self.pool.labels.max().item() + 1)
        n_base_rows, n_novel_rows = len(self.base.labels), len(novel.labels)
        sample_weights = [base_weight / n_base_rows] * n_base_rows
        sample_weights += [(1 - base_weight) / n_novel_rows] * n_novel_rows
        weights = self.fit_weights(
            F.pad(novel.features, (0, 1), value=1.0),
            torch.cat([self.base.labels, novel.labels]),
            torch.tensor(sample_weights),
        )
        return weights[:-1], weights[-1]

    @torch.no_grad()
    def fit_weights(self, novel: Tensor, labels: Tensor, sample_weights: Tensor) -> Tensor:
        basis, base = self.whitened_base
        x = torch.cat([base, novel @ basis])
        weight_decay = self.weight_decay * basis.square().sum(dim=0)
        w = torch.zeros(int(labels.max()) + 1, len(basis))

        def closure() -> Tensor:
            log_p = (w @ x.T).log_softmax(dim=0)
            cross_entropy = -log_p.gather(0, labels[None])[0] @ sample_weights
            errors = log_p.exp_().mul_(sample_weights)
            errors.scatter_add_(0, labels[None], -sample_weights[None])
            w.grad = errors @ x + weight_decay * w
            return (weight_decay * w * w).sum() / 2 + cross_entropy

        torch.optim.LBFGS(
            [w], max_iter=200, tolerance_grad=1e-3, history_size=8, line_search_fn="strong_wolfe"
        ).step(closure)
        return basis @ w.T


class ScikitLearnBenchmark(LBFGSBenchmark):
    def fit_weights(self, novel: Tensor, labels: Tensor, sample_weights: Tensor) -> Tensor:
        x = torch.cat([F.pad(self.base.features, (0, 1), value=1.0), novel])
        model = LogisticRegression(alpha=self.weight_decay, fit_intercept=False, max_iter=1000)
        model.fit(x.numpy(), labels, sample_weights.numpy())
        return torch.from_numpy(model.coef_.T).float()


def build_generators(problem: Problem, centroids: Tensor, config: AnalogyConfig) -> list[Generator]:
    """The five methods of Table 1: random donors, then RG and GG for each knowledge source."""
    analogies, _ = mine_analogies(centroids)
    network = train_analogy_generator(problem.base, centroids, analogies, config).model
    names, senses = problem.class_names, load_known_synsets("mini-imagenet")
    wordnet = wu_palmer(torch.from_numpy(from_wordnet(names, senses).vectors))
    word2vec = word_similarity(torch.from_numpy(from_word_vectors(names, senses).vectors))

    def generate_features(
        relatedness: Tensor,
        generate: Callable[..., Tensor],
        shots: LabelledFeatures,
        source_indices: Tensor,
    ) -> Tensor:
        classes = problem.tasks["test"].classes[shots.labels[source_indices]]
        donors = find_most_related(relatedness[classes, : problem.n_base], k=3)
        return generate(network, shots.features[source_indices], centroids, donors)

    guided = [
        partial(generate_features, relatedness, generate)
        for relatedness in (wordnet, word2vec)
        for generate in (generate_from_related, generate_from_group)
    ]
    return [partial(generate_features, torch.zeros_like(word2vec), generate_from_related), *guided]


def time_table(
    benchmark: BalancedLowShotBenchmark, generators: list[Generator], n_trials: int
) -> tuple[float, np.ndarray]:
    """Return the seconds, including the solver's setup, and the 40 accuracies."""
    start = time.perf_counter()
    runs = [
        benchmark.run(generator, size=n_shot, count=5, draws=n_trials).at(0)
        for generator in generators
        for n_shot in (1, 2)
    ]
    cells = [[value.mean for name, value in run.items() if "base" not in name] for run in runs]
    return time.perf_counter() - start, np.array(cells)


def mine_by_brute_force(centroids: Tensor) -> Tensor:
    """Compare each unordered pair's direction with those of other classes, by matrix products."""
    i, j = torch.triu_indices(centroids.shape[1], centroids.shape[1], 1)
    directions = F.normalize(centroids[:, i] - centroids[:, j], dim=2)
    best_cosines = []
    for label, queries in enumerate(directions):
        others = (other for index, other in enumerate(directions) if index != label)
        cosines = [(queries @ other.T).abs().max(dim=1).values for other in others]
        best_cosines.append(torch.stack(cosines).amax(dim=0))
    return torch.cat(best_cosines)


def main(full: bool = False, draws: int = 4, scikit_learn: bool = False) -> None:
    problem = Problem.of(embed_dataset(load_dataset("mini-imagenet")) if full else load_bank())
    config, base = ANALOGY_PRESETS["scaled" if full else "brief"], problem.base
    centroids, _ = cluster_each_class(base.features, base.labels, config.n_clusters)
    reference_time = measure_seconds(partial(mine_by_brute_force, centroids), 1)
    our_time = measure_seconds(partial(mine_analogies, centroids), 1)
    print(
        f"Mining {tuple(centroids.shape)}: brute force {reference_time:.2f} s, "
        f"ours {our_time:.2f} s",
        flush=True,
    )

    generators = build_generators(problem, centroids, config)
    benchmark = problem.tasks["test"].benchmark
    our_time, accuracies = time_table(replace(benchmark), generators, draws)
    print(
        f"Table 1, {len(base.labels):,} base rows, {draws} trials: ours {our_time:.1f} s",
        flush=True,
    )
    reference_class = ScikitLearnBenchmark if scikit_learn else LBFGSBenchmark
    reference = reference_class(benchmark.base, benchmark.pool, benchmark.scored)
    reference_time, reference_accuracies = time_table(reference, generators, draws)
    print(
        f"{reference_class.__name__}: {reference_time:.1f} s, "
        f"ratio {reference_time / our_time:.1f}, "
        f"largest difference {np.abs(accuracies - reference_accuracies).max():.2f}"
    )


if __name__ == "__main__":
    typer.run(main)
