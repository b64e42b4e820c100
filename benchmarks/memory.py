"""The time of `evaluate`, and its peak memory above the import of torch, on Linux.

glibc keeps freed blocks, by an amount that varies from run to run. So each case runs twice: with
the defaults, and with a fixed mmap threshold, which releases large blocks and shows live memory.
"""

import os
import resource
import subprocess
import sys
from functools import partial

from benchmarks.timing import measure_seconds

ALLOCATORS = {"in use": {"MALLOC_MMAP_THRESHOLD_": "262144"}, "by default": {}}


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure_peak_memory(episodes: int) -> str:
    import torch  # noqa: F401

    baseline = get_peak_megabytes()
    from fsl_helpers import evaluate, load_bank

    test = load_bank().part("test")
    run = partial(evaluate, test.features, test.labels, "graph_interpolation", device="cpu")
    run(episodes=1)  # It finds the duplicates, once in a process.
    seconds = measure_seconds(partial(run, episodes=episodes), 1)
    return f"{get_peak_megabytes() - baseline:.0f} MB, {seconds:.1f} s"


def main() -> None:
    for name, settings in ALLOCATORS.items():
        for episodes in (1000, 10_000):
            command = [sys.executable, "-m", "benchmarks.memory", str(episodes)]
            output = subprocess.check_output(command, env=os.environ | settings, text=True)
            print(f"{name}, {episodes:,} episodes: {output.strip()}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure_peak_memory(int(sys.argv[1])))
    else:
        main()
