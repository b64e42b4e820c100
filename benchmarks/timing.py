"""Timing that the benchmarks share."""

import math
import statistics
import sys
import time
from collections.abc import Callable


def measure_seconds(
    function: Callable[[], object], repeats: int = 5, time_limit: float = math.inf
) -> float:
    """Return the median wall time of `repeats` calls of `function`, in seconds.

    No further call starts once the calls have taken `time_limit` seconds in total.
    """
    durations: list[float] = []
    while len(durations) < repeats and sum(durations) < time_limit:
        start = time.perf_counter()
        function()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()  # CUDA kernels run asynchronously.
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)
