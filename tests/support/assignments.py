"""Run an assignment's cells in this process, with some of its answers edited."""

import re
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

import nbformat

from fsl_helpers.utils.paths import PROJECT_ROOT

SOLUTION = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)


def read_assignment(name: str) -> nbformat.NotebookNode:
    return nbformat.read(PROJECT_ROOT / "assignments" / f"{name}.ipynb", as_version=4)


def read_code_cells(name: str) -> dict[str, str]:
    """Return cell id -> source, for the code cells that run without IPython."""
    cells = read_assignment(name).cells
    return {c.id: c.source for c in cells if c.cell_type == "code" and c.id != "install"}


def run_cells(cells: dict[str, str], skipped_ids: Iterable[str] = ()) -> dict[str, Exception]:
    """Execute `cells` in order, and return check cell id -> exception, for those that fail."""
    namespace: dict[str, Any] = {}
    failures = {}
    with patch("plotly.basedatatypes.BaseFigure.show"):
        for cell_id in (key for key in cells if key not in skipped_ids):
            try:
                exec(compile(cells[cell_id], cell_id, "exec"), namespace)
            except Exception as error:
                if not cell_id.endswith("-check"):
                    raise
                failures[cell_id] = error
    return failures
