"""Time an epoch of M2 against the reference implementation, and M2 against an M1 of its size."""

import os

os.environ |= {"FEWSHOT_CHECKPOINTS": "off", "TQDM_DISABLE": "1"}

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks.plain_m2 import PlainM2
from benchmarks.timing import measure_seconds
from fsl_helpers.nets.supervised import LABELLED_BATCH_SIZE
from fsl_helpers.nets.vae import M2
from fsl_helpers.nets.vae_training import VAE_PRESETS, VAEConfig, train_m1, train_m2

# config, row_count, inputs, n_classes; 784 inputs are pixels
CASES = {
    "M1+M2, our sizes": (VAE_PRESETS["M1+M2"], 50_000, 15, 10),
    "M1+M2, the paper's sizes": (
        replace(VAE_PRESETS["M1+M2"], hidden_dim=500, latent_dim=50),
        50_000,
        19,
        10,
    ),
    "M1+M2, 100 classes": (VAE_PRESETS["M1+M2"], 10_000, 50, 100),
    "M2 on pixels": (VAE_PRESETS["M2"], 10_000, 784, 10),
}


def _make_labels(row_count: int, n_classes: int) -> Tensor:
    return torch.where(
        torch.arange(row_count) < LABELLED_BATCH_SIZE, torch.arange(row_count) % n_classes, -1
    )


def compare_with_reference(
    config: VAEConfig, row_count: int, dim: int, n_classes: int, device: str = "cpu"
) -> str:
    """Time one epoch of each. Ours includes building the network. Both resample every batch."""
    binary = dim == 784
    labels = _make_labels(row_count, n_classes).to(device)
    x = torch.rand(row_count, dim, device=device)
    log_var = torch.full((row_count, dim), -4.0, device=device)
    m2 = M2(dim, n_classes, config.hidden_dim, config.latent_dim, binary)
    model = PlainM2(m2, binary).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1 / row_count)

    def sample_inputs(indices: Tensor) -> Tensor:
        if binary:
            return torch.bernoulli(x[indices])
        noise = torch.randn(len(indices), dim, device=device)
        return x[indices] + torch.exp(0.5 * log_var[indices]) * noise

    def run_reference_epoch() -> None:
        labelled = torch.arange(LABELLED_BATCH_SIZE, device=device)
        for unlabelled in torch.randperm(row_count, device=device).split(config.batch_size):
            optimizer.zero_grad()
            batch = sample_inputs(labelled), labels[labelled], sample_inputs(unlabelled)
            model.compute_loss(batch, labelled_fraction=0.1, alpha=config.alpha).backward()
            optimizer.step()

    one_epoch = replace(config, epochs=1, learning_rate=1e-3)
    run_epoch = partial(train_m2, x if binary else (x, log_var), labels, one_epoch, device=device)
    reference_seconds = measure_seconds(run_reference_epoch, 3, time_limit=4)
    our_seconds = measure_seconds(run_epoch, 3, time_limit=4)
    return (
        f"{row_count:,} rows: plain {reference_seconds:.2f} s, ours {our_seconds:.2f} s, "
        f"ratio {reference_seconds / our_seconds:.1f}"
    )


def compare_with_m1(n_classes: int, row_count: int = 10_000) -> str:
    config = replace(VAE_PRESETS["M2"], epochs=1, n_hidden_layers=1)
    x = torch.rand(row_count, 784)
    m1 = measure_seconds(lambda: train_m1(x, config, device="cpu"), 3, time_limit=2)
    m2 = measure_seconds(
        lambda: train_m2(x, _make_labels(row_count, n_classes), config, device="cpu"),
        3,
        time_limit=2,
    )
    return f"M1 {m1:.2f} s, M2 {m2:.2f} s, ratio {m2 / m1:.1f}"


if __name__ == "__main__":
    for name, case in CASES.items():
        print(f"{name}, {compare_with_reference(*case)}", flush=True)
    print(f"Pixels, 10 classes: {compare_with_m1(n_classes=10)}")
