"""The student wheel. test_installation.py installs it."""

import json
import re
import zipfile

import pytest

from fsl_helpers.course.publishing import wheel
from tests.support.solution_search import find_private_blocks

pytestmark = pytest.mark.slow


def test_wheel_contains_no_solution_or_hidden_test(published):
    (path,) = (published / "wheel").glob("*.whl")
    texts = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".ipynb"):
                notebook = archive.read(name).decode()
                assert not re.search("BEGIN (SOLUTION|HIDDEN)", notebook), name
                cells = json.loads(notebook)["cells"]
                assert not any(cell.get("outputs") for cell in cells), name
                texts[name] = "\n".join("".join(cell["source"]) for cell in cells)
            elif not name.endswith((".npz", ".safetensors", ".xz")):
                texts[name] = archive.read(name).decode()
    assert sum("_bundled/assignments/" in name for name in texts) == 5
    assert find_private_blocks(texts) == []


def test_executed_notebooks_and_hidden_files_are_left_out(tmp_path):
    for name in ("run.json", "run.ipynb", ".env", ".ipynb_checkpoints/run.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(wheel._list_files(tmp_path)) == [tmp_path / "run.json"]
