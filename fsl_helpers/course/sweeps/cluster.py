"""A sweep's connection to Dask, and the task that a worker runs."""

import hashlib
import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat
from distributed import Client, LocalCluster, Semaphore

from fsl_helpers.course.runner.execution import execute_notebook
from fsl_helpers.course.runner.kernel import count_cores, get_batch_environment
from fsl_helpers.errors import UserError
from fsl_helpers.utils.paths import BUNDLED_DATA_DIRECTORY


def compute_code_digest() -> str:
    """Hash the package's source and data, so that results of different code are never mixed."""
    sources = sorted(Path(str(files("fsl_helpers"))).rglob("*.py"), key=Path.as_posix)
    text = "\0".join(path.read_text(encoding="utf-8") for path in sources)
    digest = hashlib.sha256(text.encode())
    for path in sorted(BUNDLED_DATA_DIRECTORY.rglob("*"), key=Path.as_posix):
        name = path.relative_to(BUNDLED_DATA_DIRECTORY).as_posix()
        # The wheel omits the build scripts, and must have the same digest as a checkout.
        if path.is_file() and path.suffix not in (".py", ".pyc") and not path.name.startswith("."):
            digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


@contextmanager
def connect_cluster(scheduler: str | None, workers: int) -> Iterator[Client]:
    """Yield a client of `scheduler`, or else of a new local cluster with `workers` processes."""
    with ExitStack() as stack:
        target: str | LocalCluster | None = scheduler
        if not scheduler:
            # Any client of a scheduler can run code on it, so the local one listens on loopback
            # with temporary TLS keys. Dask serves HTTP even without a dashboard.
            target = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                security=True,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(target)
        try:
            client = stack.enter_context(Client(target, timeout=20))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        yield client


def run_point(
    parameters: Mapping[str, Any],
    *,
    name: str,
    notebook_json: str,
    threads: int,
    code_digest: str,
    precision: str,
) -> str:
    """Run one point of a sweep on a worker, which needs no file system in common with the client.

    Args:
        parameters: The point's validated overrides.
        name: The lesson's name, for error messages.
        notebook_json: The serialized notebook.
        threads: The number of cores to use.
        code_digest: The client's `compute_code_digest()`, which must equal the worker's.
        precision: The client's FEWSHOT_PRECISION, or "" if that is not set.

    Returns:
        The run's record, as JSON.
    """
    host, core_count = socket.gethostname(), count_cores()
    if code_digest != compute_code_digest():
        raise UserError(f"The worker on {host} has another version of fsl-helpers.")
    if threads > core_count:
        raise UserError(f"--threads is {threads}, and the worker on {host} has {core_count} cores.")
    # Workers with the same CPU affinity share a semaphore, so that they do not oversubscribe it.
    affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else core_count
    max_leases = core_count // threads
    # Dask sets this for its workers' own memory. A kernel that inherits it runs at half speed.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    environment = get_batch_environment(threads)
    environment |= {"FEWSHOT_PRECISION": precision} if precision else {}
    with Semaphore(max_leases, name=f"fewshot {host} {affinity} {max_leases}"):
        try:
            _, record = execute_notebook(
                name, nbformat.reads(notebook_json, as_version=4), parameters, **environment
            )
        except UserError as error:
            raise UserError(str(error)) from None  # Do not send the failed notebook to the client.
    return record.model_dump_json()
