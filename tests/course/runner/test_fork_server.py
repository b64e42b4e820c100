"""Kernels that are forks of one server behave like separately started ones."""

import json
import os
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from fsl_helpers.course.runner import fork_server, kernel

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not fork_server.is_fork_safe(), reason="needs Linux without a GPU"),
]

REPORT = """\
import json, os, random, subprocess, sys
print(json.dumps({
    "parent_pid": os.getppid(),
    "pid": os.getpid(),
    "precision": os.environ.get("FEWSHOT_PRECISION"),
    "directory": os.getcwd(),
    "was_modified": hasattr(json, "is_modified"),
    "exit_code": subprocess.call([sys.executable, "-c", "exit(3)"]),
    "random": random.random(),
}))
json.is_modified = True
'''
import torch
'''
"""


@pytest.fixture(autouse=True)
def preload_only_ipykernel(monkeypatch):
    monkeypatch.setattr(fork_server, "PRELOADED_MODULES", ("ipykernel.kernelapp",))
    monkeypatch.delenv("FEWSHOT_FORK_KERNELS", raising=False)
    monkeypatch.delenv("FEWSHOT_PRECISION", raising=False)
    yield
    kernel._start_fork_server.cache_clear()


def run_cells(*sources, **environment):
    notebook = new_notebook(cells=[new_code_cell(source) for source in (REPORT, *sources)])
    executed, error = kernel.run_notebook(
        notebook, {}, kernel.get_batch_environment(1) | environment, execution_timeout=60
    )
    return json.loads(executed.cells[0].outputs[0].text), error


def test_forks_share_a_server_but_no_state(tmp_path, monkeypatch):
    first, _ = run_cells(FEWSHOT_PRECISION="float32")
    monkeypatch.chdir(tmp_path)
    second, error = run_cells()
    assert error is None
    assert first["parent_pid"] == second["parent_pid"] != os.getpid()
    assert (first["precision"], second["precision"]) == ("float32", None)
    assert second["directory"] == str(tmp_path)
    assert (second["was_modified"], second["exit_code"]) == (False, 3)
    assert first["random"] != second["random"]
    assert not Path(f"/proc/{first['pid']}").exists()


@pytest.mark.parametrize("process", ["getpid", "getppid"], ids=["kernel", "server"])
def test_killed_process_fails_only_its_run(process):
    _, error = run_cells(f"import time; os.kill(os.{process}(), 9); time.sleep(60)")
    assert "died" in str(error)
    assert run_cells()[1] is None


def test_variable_disables_forking(monkeypatch):
    monkeypatch.setenv("FEWSHOT_FORK_KERNELS", "off")
    assert run_cells()[0]["parent_pid"] == os.getpid()
