"""Execute untrusted cells, so that one that hangs or kills the kernel affects no other cell."""

import queue
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any, Literal

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode
from nbformat.v4 import new_output

from fsl_helpers.course.runner.kernel import make_kernel_spec

MAX_FAILED_CELLS = 10  # after this many timeouts and kernel deaths, the other cells are skipped
INTERRUPT_TIMEOUT = 5  # seconds; a kernel that is still busy after an interrupt is killed
_STARTUP_TIMEOUT = 120
_POLL_INTERVAL = 0.5


@dataclass(frozen=True)
class CellResult:
    """How a cell ended, and its first stderr stream, result and error, which decide its mark."""

    status: Literal["finished", "timeout", "died", "skipped"]
    outputs: list[NotebookNode] = field(default_factory=list)


@dataclass
class _Kernel:
    manager: KernelManager
    client: BlockingKernelClient
    is_responsive: bool = True

    def execute(self, source: str, timeout: float) -> CellResult:
        request_id = self.client.execute(source, allow_stdin=False, stop_on_error=False)
        outputs: dict[str, NotebookNode] = {}
        if self._wait_until_idle(request_id, timeout, outputs):
            reply = self._get_reply(request_id)
            if reply["status"] == "error":  # The reply has it even if tracebacks are disabled.
                fields = {key: reply[key] for key in ("ename", "evalue", "traceback")}
                outputs.setdefault("error", new_output("error", **fields))
            return CellResult("finished", list(outputs.values()))
        if not self.manager.is_alive():
            self.is_responsive = False
            return CellResult("died")
        self.manager.interrupt_kernel()
        self.is_responsive = self._wait_until_idle(request_id, INTERRUPT_TIMEOUT, outputs)
        return CellResult("timeout")

    def _wait_until_idle(
        self, request_id: str, timeout: float, outputs: dict[str, NotebookNode]
    ) -> bool:
        """Collect `outputs`, and return whether the request finished within `timeout` seconds.

        Other output is discarded, so that a loop that prints cannot exhaust the grader's memory.
        """
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            try:
                message = self.client.get_iopub_msg(timeout=_POLL_INTERVAL)
            except queue.Empty:
                if not self.manager.is_alive():
                    break
                continue
            if message["parent_header"].get("msg_id") != request_id:
                continue
            match message["msg_type"], message["content"]:
                case "status", {"execution_state": "idle"}:
                    return True
                case "stream", {"name": "stderr", "text": text}:
                    outputs.setdefault("stream", new_output("stream", name="stderr", text=text))
                case "execute_result", {"data": {"text/plain": text}}:
                    result = new_output("execute_result", {"text/plain": text})
                    outputs.setdefault("execute_result", result)
        return False

    def _get_reply(self, request_id: str) -> dict[str, Any]:
        while True:  # The replies to interrupted requests come first.
            message = self.client.get_shell_msg(timeout=_STARTUP_TIMEOUT)
            if message["parent_header"].get("msg_id") == request_id:
                return message["content"]


@contextmanager
def _start_kernel(environment: Mapping[str, str]) -> Iterator[_Kernel]:
    """Yield a new kernel, whose working directory is empty."""
    manager = type("Manager", (KernelManager,), {"kernel_spec": make_kernel_spec(environment)})()
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        manager.start_kernel(
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            extra_arguments=["--HistoryManager.hist_file=:memory:"],
        )
        client = manager.client()
        try:
            client.start_channels(stdin=False, hb=False)
            client.wait_for_ready(timeout=_STARTUP_TIMEOUT)
            yield _Kernel(manager, client)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def execute_cells(
    sources: Sequence[str], timeout: float, environment: Mapping[str, str]
) -> list[CellResult]:
    """Execute `sources` in order, continuing after errors, and return one result for each.

    A cell is interrupted after `timeout` seconds. If the kernel ignores that or dies, a new one
    repeats the cells that finished, to restore its state, and continues with the next.
    """
    results: list[CellResult] = []

    def is_complete() -> bool:
        failure_count = sum(result.status != "finished" for result in results)
        return len(results) == len(sources) or failure_count >= MAX_FAILED_CELLS

    while not is_complete():
        with _start_kernel(environment) as kernel:
            for index, result in enumerate(results):
                if result.status == "finished":
                    repeated = kernel.execute(sources[index], timeout)
                    if not kernel.is_responsive:
                        results[index] = repeated
                        break
            while kernel.is_responsive and not is_complete():
                results.append(kernel.execute(sources[len(results)], timeout))
    return results + [CellResult("skipped")] * (len(sources) - len(results))
