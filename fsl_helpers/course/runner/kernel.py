"""Run a notebook under papermill, in a new kernel of this interpreter."""

import os
import re
import sys
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from nbclient.exceptions import CellTimeoutError
from nbformat import NotebookNode

from fsl_helpers.course.notebooks import read_notebook, write_notebook
from fsl_helpers.course.runner.fork_server import ForkServer, is_fork_safe

_MAX_DEFAULT_JOBS = 8  # Each kernel uses about 1 GB.
_KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_FORK_VARIABLE = "FEWSHOT_FORK_KERNELS"
_TORCH_IMPORT_PATTERN = re.compile(r"^(import|from) torch\b", re.MULTILINE)
_fork_server_lock = Lock()


def count_cores() -> int:
    """Count the cores that this process may use, which a container or Slurm may limit."""
    from dask.system import cpu_count

    return cpu_count()


def get_thread_limits(thread_count: int) -> dict[str, str]:
    """Return the environment variables that limit numerical libraries to `thread_count`."""
    return {f"{name}_NUM_THREADS": str(max(1, thread_count)) for name in ("OMP", "MKL", "OPENBLAS")}


def get_batch_environment(thread_count: int) -> dict[str, str]:
    """Return the environment variables of a kernel that is one of many, on `thread_count` cores."""
    return get_thread_limits(thread_count) | {
        "TQDM_DISABLE": "1",  # Progress bars from several kernels would overwrite one another.
        _FORK_VARIABLE: os.environ.get(_FORK_VARIABLE, "on"),
    }


def allocate_cores(task_count: int, jobs: int | None = None) -> tuple[int, dict[str, str]]:
    """Divide the cores among concurrent kernels.

    Args:
        task_count: The number of notebooks to run.
        jobs: The maximum number of concurrent kernels. Default: one for each core.

    Returns:
        The number of concurrent kernels, and the environment variables of each.
    """
    jobs = min(task_count, jobs or min(count_cores(), _MAX_DEFAULT_JOBS))
    if jobs <= 1:
        return 1, {}
    return jobs, get_batch_environment(count_cores() // jobs)


def make_kernel_spec(environment: Mapping[str, str]) -> KernelSpec:
    """Specify a kernel of `sys.executable`, with the additional variables `environment`."""
    argv = [
        sys.executable,
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
        "--IPKernelApp.log_level=CRITICAL",  # It logs the interrupt of a normal shutdown.
    ]
    return KernelSpec(argv=argv, language="python", env=dict(environment))


@lru_cache(maxsize=1)
def _start_fork_server(environment: frozenset[tuple[str, str]]) -> ForkServer:
    return ForkServer(dict(environment))


def _get_fork_server(environment: Mapping[str, str]) -> ForkServer:
    """Return a running server that imported its libraries under the variables `environment`."""
    # Only the package reads the FEWSHOT_ variables, and each fork imports it for itself.
    key = frozenset(item for item in environment.items() if not item[0].startswith("FEWSHOT_"))
    with _fork_server_lock:
        if _start_fork_server(key).process.poll() is not None:
            _start_fork_server.cache_clear()
        return _start_fork_server(key)


class _ForkProvisioner(LocalProvisioner):
    """Starts the command of `make_kernel_spec` as a fork of a `ForkServer`."""

    process: Any
    pid: Any
    pgid: Any

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        environment = kwargs["env"]
        self.process = _get_fork_server(environment).fork(cmd[2:], environment)  # after "-m"
        self.pid = self.pgid = self.process.pid
        return self.connection_info


def _make_kernel_manager_class(
    notebook: NotebookNode, environment: Mapping[str, str]
) -> type[AsyncKernelManager]:
    """The manager ignores the installed kernel specifications."""
    spec = make_kernel_spec(environment)
    should_fork = (
        environment.get(_FORK_VARIABLE) == "on"
        and is_fork_safe()
        and any(_TORCH_IMPORT_PATTERN.search(cell.source) for cell in notebook.cells)
    )

    def initialize(manager: AsyncKernelManager, **options: Any) -> None:
        AsyncKernelManager.__init__(manager, **options)
        if should_fork:
            manager.provisioner = _ForkProvisioner(kernel_spec=spec, parent=manager)

    return type("Manager", (AsyncKernelManager,), {"kernel_spec": spec, "__init__": initialize})


def run_notebook(
    notebook: NotebookNode,
    parameters: Mapping[str, Any],
    environment: Mapping[str, str],
    **options: Any,
) -> tuple[NotebookNode, Exception | None]:
    """Execute a copy of `notebook`.

    Args:
        notebook: The notebook, which is not modified.
        parameters: The values that papermill injects.
        environment: Additional environment variables of the kernel.
        **options: Passed to `papermill.execute_notebook`.

    Returns:
        The copy with its outputs up to any failure, and the exception that stopped it, if any.
    """
    notebook = deepcopy(notebook)
    notebook.metadata.kernelspec = _KERNELSPEC
    in_progress = [notebook]  # papermill's own copy is appended when it starts
    with TemporaryDirectory() as directory:
        path = Path(directory) / "notebook.ipynb"
        write_notebook(notebook, path)
        try:
            executed = papermill.execute_notebook(
                input_path=path,
                output_path=path,
                parameters=dict(parameters),
                kernel_name="python3",
                kernel_manager_class=_make_kernel_manager_class(notebook, environment),
                request_save_on_cell_execute=False,
                progress_bar=False,
                on_notebook_start=lambda notebook: in_progress.append(notebook),
                **options,
            )
        except papermill.PapermillExecutionError as error:
            return read_notebook(path), error
        except (CellTimeoutError, RuntimeError) as error:  # RuntimeError: the kernel died.
            return in_progress[-1], error  # papermill saves nothing after these.
    return executed, None
