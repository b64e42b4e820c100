"""Time the low-shot classifier against scikit-learn, and a generator's work for one trial.

Both run on one thread. With more, scikit-learn's two thread pools contend and it is slower.
"""

import os

os.environ |= {"FEWSHOT_CHECKPOINTS": "off", "TQDM_DISABLE": "1"}
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import itertools

import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression

from benchmarks.timing import measure_seconds
from fsl_helpers import load_bank
from fsl_helpers.data.labelled_features import LabelledFeatures
from fsl_helpers.evaluation.low_shot import Benchmark
from fsl_helpers.methods.generative import vae_loss
from fsl_helpers.methods.logistic import fit_softmax
from fsl_helpers.nets.generator_training import GeneratorConfig, LearnedGenerator


def load_bank_rows(dim: int) -> LabelledFeatures:
    """Real features that no hyperparameter was tuned on, scaled as in lesson 09."""
    bank = load_bank()
    roots = torch.tensor(bank.features[:, :dim]).float().sqrt()
    return LabelledFeatures(
        F.normalize(roots - roots.mean(dim=0)) * dim**0.5, torch.tensor(bank.labels).long()
    )


def time_classifier(row_count: int, n_classes: int, dim: int, weight_decay: float = 0.01) -> str:
    rows = load_bank_rows(dim)
    rows = rows[rows.labels < n_classes]
    rows = rows[torch.randint(len(rows.labels), (row_count,))]
    x, y = rows.features, rows.labels
    reference = LogisticRegression(alpha=weight_decay * row_count, max_iter=1000)
    reference_time = measure_seconds(lambda: reference.fit(x, y), 3, time_limit=4)
    our_time = measure_seconds(lambda: fit_softmax(x, y, weight_decay), 3, time_limit=4)
    weights, biases = fit_softmax(x, y, weight_decay)
    agreement = ((x @ weights + biases).argmax(dim=1).numpy() == reference.predict(x)).mean()
    return (
        f"scikit-learn {reference_time:.3f} s, ours {our_time:.3f} s, "
        f"ratio {reference_time / our_time:.1f}, {agreement:.1%} agree"
    )


def time_generation(n_generated: int) -> float:
    rows = load_bank_rows(128)
    base, pool = rows[rows.labels < 80], rows[rows.labels >= 80]
    generator = LearnedGenerator(base, vae_loss, GeneratorConfig(steps=100), device="cpu")
    benchmark = Benchmark(base, pool, rows)
    trials = itertools.count()  # New shots in each repeat, so that no adaptation is cached.

    def generate_examples() -> None:
        shots = benchmark.sample_shots(1, next(trials))
        benchmark.generate_examples(generator, shots, n_generated, trial=0)

    return measure_seconds(generate_examples, time_limit=2)


if __name__ == "__main__":
    torch.manual_seed(0)
    for row_count, n_classes, dim in ((1600, 10, 128), (12_000, 100, 128)):
        summary = time_classifier(row_count, n_classes, dim)
        print(f"{row_count:,} rows, {n_classes} classes, {dim} features: {summary}", flush=True)
    for n_generated in (300, 3000):
        elapsed = time_generation(n_generated)
        print(f"Adapting the VAE, and {n_generated:,} examples of 20 classes: {elapsed:.2f} s")
