import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from fsl_helpers import load_bank
from fsl_helpers.cli.app import main
from fsl_helpers.course.notebooks import find_notebooks
from fsl_helpers.course.publishing.editions import publish_course
from fsl_helpers.data.store import get_dataset_status

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Two workers with one thread each finish well before one worker with two. Kernels inherit this.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

DATA_ROOT = os.environ.get("FEWSHOT_DATA")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("extended") and not os.environ.get("FEWSHOT_SLOW_TESTS"):
            item.add_marker(pytest.mark.skip(reason="FEWSHOT_SLOW_TESTS is not set"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Every test starts with an empty cache and no data root."""
    monkeypatch.setenv("FEWSHOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FEWSHOT_DATA", raising=False)
    monkeypatch.delenv("FEWSHOT_CHECKPOINTS", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def decoded_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("decoded")


@pytest.fixture
def need_data(cache, decoded_cache, monkeypatch):
    """Call it with a data set's name to use the real data root, or else skip the test."""

    def require_dataset(name):
        monkeypatch.setenv("FEWSHOT_DATA", DATA_ROOT or "")
        monkeypatch.setenv("FEWSHOT_CACHE", str(decoded_cache))
        if get_dataset_status(name) == "absent":
            pytest.skip(f"FEWSHOT_DATA has no {name}")

    return require_dataset


@pytest.fixture(scope="session")
def bank():
    return load_bank()


@pytest.fixture
def blobs():
    """Eight overlapping classes of 100 non-negative rows, with their names."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(8), 100))
    features = np.abs(rng.normal(size=(8, 24))[labels] + 0.8 * rng.normal(size=(800, 24)))
    return features.astype(np.float32), np.array([f"class {label}" for label in labels])


@pytest.fixture
def fewshot(monkeypatch, capsys):
    """Run the command in this process. An error that would be a traceback fails the test."""

    def run(*arguments):
        arguments = [str(argument) for argument in arguments]
        monkeypatch.setattr(sys, "argv", ["fewshot", *arguments])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return subprocess.CompletedProcess(
            arguments, exit_info.value.code or 0, *capsys.readouterr()
        )

    return run


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Every edition, from the committed outputs."""
    output_directory = tmp_path_factory.mktemp("published")
    publish_course(find_notebooks(None), output_directory, refresh=False)
    return output_directory
