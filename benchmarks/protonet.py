"""Time a training step of Conv-4 against a reference loop, and Mahalanobis against a dense solve.

With --float32, every library is restricted to AVX2, as on a CPU without bfloat16.
"""

import os
import sys

os.environ |= {"FEWSHOT_CHECKPOINTS": "off", "TQDM_DISABLE": "1"}
if "--float32" in sys.argv:  # The libraries read these as they load.
    names = ("ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS")
    os.environ |= dict.fromkeys(names, "AVX2") | {"ATEN_CPU_CAPABILITY": "avx2"}

from functools import partial

import numpy as np
import torch

from benchmarks.plain_protonet import build_reference_conv4, run_reference_step
from benchmarks.timing import measure_seconds
from fsl_helpers.methods.mahalanobis import compute_covariance_weights, mahalanobis
from fsl_helpers.methods.protonet import compute_prototypes
from fsl_helpers.nets.conv4 import Conv4
from fsl_helpers.nets.episodic import Plan, train_protonet
from fsl_helpers.utils import devices

# channels, image_size, way, shot, query, steps of one timed run (at most 50: one epoch)
CASES = {
    "Omniglot, Snell's 5-shot": (1, 28, 60, 5, 5, 10),
    "Omniglot, short plan": (1, 28, 60, 1, 1, 50),
    "miniImageNet, Snell's 1-shot": (3, 84, 30, 1, 15, 2),
    "miniImageNet at 32 pixels": (3, 32, 10, 3, 3, 50),
}


def time_training_step(
    channels: int, image_size: int, way: int, shot: int, query: int, steps: int, device: str = "cpu"
) -> str:
    """Time one training step of `train_protonet` and of the reference implementation.

    The first includes building the network and sampling episodes. The second reuses one batch.
    """
    image_count = way * (shot + query)
    shape = (image_count, image_size, image_size, channels)
    items = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    labels = np.arange(image_count) % way
    plan = Plan(way=way, shot=shot, query=query, episodes=steps)
    encoder = partial(Conv4, channels, image_size)
    run_optimized = partial(train_protonet, encoder, items, labels, plan, device=device)

    network = build_reference_conv4(channels).to(device)
    optimizer = torch.optim.Adam(network.parameters())
    images = torch.tensor(items).permute(0, 3, 1, 2) / 255
    images = torch.empty(images.shape, device=device).copy_(images)  # NCHW strides
    run_reference = partial(run_reference_step, network, optimizer, images, way, shot)
    run_reference()  # warm-up

    # GPU kernels run asynchronously, so time many steps between synchronizations.
    timed_steps = 1 if device == "cpu" else steps
    repeats = min(steps // timed_steps + 2, 15)
    duration = measure_seconds(
        lambda: [run_reference() for _ in range(timed_steps)], repeats, time_limit=4
    )
    reference_ms = 1000 * duration / timed_steps
    optimized_ms = 1000 * measure_seconds(run_optimized, 3, time_limit=4) / steps
    return (
        f"{image_count} images: reference {reference_ms:.1f} ms, optimized {optimized_ms:.1f} ms, "
        f"ratio {reference_ms / optimized_ms:.1f}"
    )


def time_mahalanobis_step(way: int, shot: int, dim: int = 1600) -> str:
    """Time the forward and backward pass of the head, with 15 queries of each class."""
    support = torch.rand(1, way * shot, dim, requires_grad=True)
    query = torch.rand(1, 15 * way, dim)
    labels = torch.arange(way).repeat(1, shot)

    def run_dense() -> None:
        Q = support.mT[:, None] @ compute_covariance_weights(labels) @ support[:, None] + torch.eye(
            dim
        )
        delta = (query[:, None] - compute_prototypes(support, labels)[:, :, None]).mT
        (delta * torch.cholesky_solve(delta, torch.linalg.cholesky(Q))).sum().backward()

    reference_ms = 1000 * measure_seconds(run_dense, 1)
    optimized_ms = 1000 * measure_seconds(
        lambda: mahalanobis(support, labels, query).sum().backward()
    )
    ratio = reference_ms / optimized_ms
    return f"dense {reference_ms:.0f} ms, optimized {optimized_ms:.1f} ms, ratio {ratio:.0f}"


if __name__ == "__main__":
    if "--float32" in sys.argv:
        os.environ["FEWSHOT_PRECISION"] = "float32"
    print(f"bfloat16: {devices.uses_bfloat16(torch.device('cpu'))}")
    for name, case in CASES.items():
        print(f"{name}, {time_training_step(*case)}", flush=True)
    print(f"Mahalanobis, 5-way 5-shot, 1,600 features: {time_mahalanobis_step(way=5, shot=5)}")
