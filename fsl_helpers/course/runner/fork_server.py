"""Start kernels by forking a process that has already imported the numerical libraries.

Those imports are up to a third of a short lesson. The server runs this file as a script, and
imports nothing of `fsl_helpers`, so each kernel still loads the package's current source.
"""

import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from threading import Lock

# None of these may look for a running kernel when it is imported, as plotly and ipywidgets do.
PRELOADED_MODULES: tuple[str, ...] = (
    "ipykernel.kernelapp",
    "torch",
    "torch._dynamo",  # Every optimiser imports it.
    "pandas",
    "scipy.cluster.hierarchy",
    "sklearn.cluster",
)
_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # CUDA, ROCm and WSL


def is_fork_safe() -> bool:
    """Whether a fork is safe. macOS's libraries, and a loaded GPU driver, do not survive one."""
    return sys.platform == "linux" and not any(Path(path).exists() for path in _GPU_DEVICE_FILES)


class ForkServer:
    """A server process, which exits with its kernels when this object or this process does.

    Args:
        environment: The variables under which it imports `PRELOADED_MODULES`.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        client_socket, server_socket = socket.socketpair()
        with server_socket:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, *PRELOADED_MODULES],
                stdin=server_socket.fileno(),
                env=environment,
                start_new_session=True,  # Only the client handles a terminal's interrupt.
            )
        self._socket, self._lock = client_socket, Lock()
        weakref.finalize(self, _stop_server, self.process, client_socket)

    def fork(self, arguments: Sequence[str], environment: Mapping[str, str]) -> ForkedProcess:
        """Run `python -m <arguments>` in a fork, in the current working directory.

        Raises:
            RuntimeError: The server has exited.
        """
        request = json.dumps([list(arguments), dict(environment), str(Path.cwd())])
        try:
            with self._lock, self._socket.makefile("rw", encoding="utf-8") as stream:
                print(request, file=stream, flush=True)
                return ForkedProcess(int(stream.readline()), self)
        except (OSError, ValueError) as error:
            raise RuntimeError("The fork server exited before it started the kernel.") from error


class ForkedProcess:
    """The part of `subprocess.Popen` that Jupyter's provisioner uses. The exit code is unknown."""

    stdin = stdout = stderr = None

    def __init__(self, pid: int, server: ForkServer) -> None:
        self.pid, self._server = pid, server

    def poll(self) -> int | None:
        """Return None while the process runs, and then 0. A kernel exits if its server has."""
        is_running = self._server.process.poll() is None and Path(f"/proc/{self.pid}").exists()
        return None if is_running else 0

    wait = poll  # The provisioner calls it only after `poll` has returned an exit code.

    def send_signal(self, signal_number: int) -> None:
        """Signal the process, unless it has exited."""
        if self.poll() is None:
            os.kill(self.pid, signal_number)


def _stop_server(process: subprocess.Popen[bytes], client_socket: socket.socket) -> None:
    client_socket.close()
    process.kill()
    process.wait()


def _wait_for_fork(module_names: Sequence[str]) -> list[str]:
    """Serve the requests on standard input. Only a fork returns, with its arguments."""
    os.environ["JPY_PARENT_PID"] = str(os.getpid())  # ipykernel reads it when it is imported.
    gc.disable()
    for name in module_names:
        import_module(name)
    gc.freeze()  # A collection in a fork would write to, and so copy, the modules' pages.
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The operating system reaps the forks.
    for line in sys.stdin:
        if pid := os.fork():
            os.write(sys.stdin.fileno(), f"{pid}\n".encode())
            continue
        arguments, environment, working_directory = json.loads(line)
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with Path(os.devnull).open("rb") as null_file:
            os.dup2(null_file.fileno(), sys.stdin.fileno())
        os.environ.update(environment)
        os.chdir(working_directory)
        if "torch" in sys.modules:  # Otherwise all forks would draw the same unseeded numbers.
            sys.modules["torch"].default_generator.seed()
            import_module("numpy.random").seed()
        return list(arguments)
    os._exit(0)  # The client has exited.


if __name__ == "__main__":
    sys.argv = _wait_for_fork(sys.argv[1:])
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
