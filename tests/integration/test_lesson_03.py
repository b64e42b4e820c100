"""Lesson 03 on a user's table."""

import numpy as np
import pytest

from fsl_helpers.evaluation.records import Record
from fsl_helpers.utils.tables import write_csv


@pytest.mark.slow
@pytest.mark.extended
def test_lesson_03_runs_on_a_table(fewshot, tmp_path):
    rng = np.random.default_rng(0)
    topics = ["oil", "tin", "gold", "wheat", "cocoa", "rubber"]
    words = ["price", "rose", "fell", "today", "market", "trade", "week", "report", "export"]
    rows = [[f"{t} {' '.join(rng.choice(words, 3))} {t}", f"about {t}"] for t in topics * 20]
    write_csv(tmp_path / "table.csv", ["text", "label"], rows)
    parameters = {"path": tmp_path / "table.csv", "way": 2, "shots": "[1]", "query": 5}
    options = [word for pair in parameters.items() for word in ("-p", *pair)]
    process = fewshot("run", "03", *options, "-p", "episodes", 20, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    metrics = Record.read(tmp_path / "03_text.json").numbers
    assert metrics["encoder/TF-IDF/1shot"].value > 90
    assert not any(metric.answers for metric in metrics.values())
