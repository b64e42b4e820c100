"""The real lessons: as files, and under papermill."""

import json
import re
from itertools import pairwise

import numpy as np
import papermill
import pytest
from PIL import Image

from fsl_helpers import evaluate
from fsl_helpers.course.notebooks import (
    PLOTLY_MIME_TYPE,
    find_lessons,
    get_course_version,
    get_exercise_names,
    get_tags,
    list_lessons,
    read_notebook,
    read_parameters,
    write_notebook,
)
from fsl_helpers.course.publishing.refresh import update_sources
from fsl_helpers.course.publishing.student import make_student_edition
from fsl_helpers.evaluation.records import Record
from fsl_helpers.utils.paths import RESULTS_DIRECTORY
from tests.planted_faults import FAULTS, apply_fault

for_each_lesson = pytest.mark.parametrize("path", list_lessons(), ids=lambda path: path.stem)
SMALL_RUN_OPTIONS = [
    "-p",
    "shots",
    "[1]",
    "-p",
    "k",
    "10",
    "-p",
    "alpha",
    "0.5",
    "-p",
    "episodes",
    "1000",
]


def read_metrics(directory, lesson="05_graph_interpolation"):
    record = json.loads((directory / f"{lesson}.json").read_text(encoding="utf-8"))
    return {name: number["value"] for name, number in record["numbers"].items()}


@for_each_lesson
def test_source_cells_are_fresh(path):
    assert update_sources(read_notebook(path)) == [], "Run: fewshot refresh"


@for_each_lesson
def test_papermill_sees_every_parameter(path):
    assert list(papermill.inspect_notebook(path)) == list(read_parameters(path))


def test_refresh_updates_a_stale_cell(fewshot, tmp_path):
    (path,) = find_lessons(["05"])
    notebook = read_notebook(path)
    next(cell for cell in notebook.cells if cell.id == "propagate").source = "# stale"
    write_notebook(notebook, tmp_path / path.name)
    assert "1 source cells updated" in fewshot("refresh", tmp_path / path.name).stdout
    assert read_notebook(tmp_path / path.name) == read_notebook(path)


@for_each_lesson
def test_the_committed_notebook_is_small_and_holds_nothing_private(path, checkout):
    notebook, text = read_notebook(path), path.read_text(encoding="utf-8")
    assert len(text) < 1_000_000
    assert notebook.metadata.kernelspec.name == "python3"
    assert notebook.metadata.fsl_helpers == {"version": get_course_version()}
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert sum("exercise" in get_tags(cell) for cell in notebook.cells) >= 3
    assert text.count(": correct.") == len(get_exercise_names(notebook))
    assert PLOTLY_MIME_TYPE in text
    for forbidden in (
        "image/jpeg",
        "image/webp",
        "widget-view",
        "widget-state",
        '"papermill"',
        '"stderr"',
        str(checkout),
    ):
        assert forbidden not in text


@for_each_lesson
def test_each_figure_has_a_static_image_and_is_followed_by_prose(path):
    cells = read_notebook(path).cells
    for cell, following in pairwise(cells):
        for output in cell.get("outputs", []):
            if PLOTLY_MIME_TYPE in output.get("data", {}):
                assert "image/png" in output.data, "Run: fewshot refresh --outputs"
                assert following.cell_type == "markdown", cell.id
                assert not following.source.startswith("#"), cell.id


def test_every_lesson_begins_with_the_same_install_cell():
    install_cells = [read_notebook(path).cells[1] for path in list_lessons()]
    assert {(*get_tags(cell), cell.source) for cell in install_cells} == {
        ("install", install_cells[0].source)
    }


@for_each_lesson
@pytest.mark.slow
def test_student_edition_is_within_baselines(path, fewshot, tmp_path, cache):
    """The editions differ in the exercises alone, whose solutions test_exercises.py runs."""
    student = tmp_path / "student" / path.name
    write_notebook(make_student_edition(read_notebook(path)), student)
    process = fewshot("run", student, "--check", "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    assert not cache.exists()
    cells = read_notebook(tmp_path / path.name).cells
    for cell in cells:
        if re.search(r"^show_explorer\(", cell.source, re.MULTILINE):
            assert PLOTLY_MIME_TYPE in cell.outputs[-1].data
        if "check" in get_tags(cell):
            assert "".join(output.text for output in cell.outputs).endswith("not solved yet.\n")


def test_the_committed_lesson_shows_no_omniglot():
    (path,) = find_lessons(["01"])
    (cell,) = (cell for cell in read_notebook(path).cells if cell.id == "handwriting-code")
    assert [PLOTLY_MIME_TYPE in output.data for output in cell.outputs] == [False]


@pytest.mark.slow
def test_edited_propagation_cell_fails_the_check(fewshot, tmp_path, bank):
    (path,) = find_lessons(["05"])
    notebook = read_notebook(path)
    cell = next(cell for cell in notebook.cells if cell.id == "propagate")
    cell.source = cell.source.replace("E @ V", "V")
    write_notebook(notebook, tmp_path / path.name)
    process = fewshot(
        "run",
        tmp_path / path.name,
        *SMALL_RUN_OPTIONS,
        "-p",
        "kappa",
        3,
        "--check",
        "--out",
        tmp_path / "out",
    )
    assert process.returncode == 1
    assert "1shot/graph_interpolation is" in process.stderr
    test = bank.part("test")
    unedited = evaluate(test.features, test.names, "graph_interpolation", episodes=1000, kappa=3)
    assert read_metrics(tmp_path / "out")["1shot/graph_interpolation"] < unedited.mean - 3


@pytest.mark.extended
@pytest.mark.slow
def test_edited_loss_cell_retrains(fewshot, tmp_path):
    (path,) = find_lessons(["01"])
    notebook, scores = read_notebook(path), []
    cell = next(cell for cell in notebook.cells if cell.id == "episode-loss")
    options = ["-p", "shots", "[1]", "-p", "episodes", 200, "-p", "train_episodes", 50]
    for source in (cell.source, cell.source.replace("return -", "return ")):
        cell.source = source
        write_notebook(notebook, tmp_path / path.name)
        process = fewshot("run", tmp_path / path.name, *options, "--out", tmp_path / "out")
        assert process.returncode == 0, process.stderr
        scores.append(read_metrics(tmp_path / "out", path.stem)["1shot/protonet"])
    assert scores[1] < scores[0] - 20


@pytest.mark.parametrize("has_splits", [True, False])
@pytest.mark.slow
def test_lessons_run_on_a_user_bank(has_splits, fewshot, tmp_path, blobs):
    names = np.strings.add("<b>$", blobs[1])
    splits = {"split": np.where(names < "<b>$class 4", "val", "test")} if has_splits else {}
    np.savez(tmp_path / "mine.npz", features=blobs[0] - 1, labels=names, **splits)
    options = ["-p", "bank_file", tmp_path / "mine.npz", "-p", "way", 2, *SMALL_RUN_OPTIONS]
    process = fewshot("run", "00", "05", *options, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    # With no splits, lesson 00 tests on every class, and lesson 05 on half of them.
    same = (
        read_metrics(tmp_path)["1shot/protonet"]
        == read_metrics(tmp_path, "00_episodes")["protonet"]
    )
    assert same == has_splits


@pytest.mark.slow
def test_methods_are_tuned_on_a_bank_without_base_classes(fewshot, tmp_path, blobs):
    np.savez(tmp_path / "mine.npz", features=blobs[0] - 1, labels=np.strings.add("<b>$", blobs[1]))
    sizes = {"way": 2, "shots": "[2]", "query": 6, "episodes": 20, "tuning_episodes": 4}
    options = [word for pair in sizes.items() for word in ("-p", *pair)]
    process = fewshot(
        "run", "06", "-p", "bank_file", tmp_path / "mine.npz", *options, "--out", tmp_path
    )
    assert process.returncode == 0, process.stderr
    metrics = Record.read(tmp_path / "06_transductive_methods.json").numbers
    assert metrics["dirichlet-2/2shot/tim"].settings.keys() == {"fit", "sure"}
    assert not any(name.endswith("sib") or number.answers for name, number in metrics.items())
    assert '"name": "<b>' not in (tmp_path / "06_transductive_methods.ipynb").read_text("utf-8")


@pytest.mark.slow
def test_lesson_12_runs_on_an_irregular_directory(fewshot, tmp_path):
    rng = np.random.default_rng(0)
    for level, (name, size) in enumerate({"<script>": 20, "dog": 3, "lone": 1}.items()):
        (tmp_path / "pets" / name).mkdir(parents=True)
        for number in range(size):
            noise = rng.integers(50 + 100 * level, size=(30, 30 + number, 3), dtype=np.uint8)
            Image.fromarray(noise).save(tmp_path / "pets" / name / f"{number}.png")
    (tmp_path / "pets/dog/bad.jpg").write_text("x")
    options = ["12", "-p", "path", tmp_path / "pets", "-p", "episodes", 50, "--out", tmp_path]
    process = fewshot("run", *options)
    assert process.returncode == 0, process.stderr
    assert read_metrics(tmp_path, "12_your_own_data")["pets/default"] > 90
    cells = read_notebook(tmp_path / "12_your_own_data.ipynb").cells
    outputs = [
        output.data for cell in cells for output in cell.get("outputs", []) if "data" in output
    ]
    markup = str([data.get("text/html") or data.get(PLOTLY_MIME_TYPE) for data in outputs])
    assert all(words in markup for words in ("bad.jpg", "only distinct example", "&lt;script&gt;"))
    assert "<script>" not in markup
    error_output = fewshot("run", *options, "-p", "shot", 5).stderr
    assert "needs 6 items (5 support + 1 query), but 'dog' has 4, 'lone' has 1" in error_output


@pytest.mark.slow
def test_bundled_bank_repeats_the_recorded_run(need_data, fewshot, tmp_path):
    need_data("mini-imagenet")
    # Embedding the test classes again would take minutes. test_store.py checks a sample.
    run = Record.read(RESULTS_DIRECTORY / "05_graph_interpolation.json")
    settings = run.numbers["1shot/graph_interpolation"].settings | {
        "shots": "[1]",
        "episodes": 10_000,
    }
    options = [word for pair in settings.items() for word in ("-p", *pair)]
    process = fewshot("run", "05", *options, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    for name in ("1shot/protonet", "1shot/simpleshot", "1shot/graph_interpolation"):
        assert read_metrics(tmp_path)[name] == pytest.approx(run.numbers[name].value, abs=0.3)
    assert "image/webp" in (tmp_path / "05_graph_interpolation.ipynb").read_text(encoding="utf-8")


@pytest.mark.extended
@pytest.mark.slow
def test_paper_profile_trains_a_cub_backbone(need_data, fewshot, tmp_path):
    need_data("cub")
    options = [
        "-p",
        "dataset",
        "cub",
        "-p",
        "train_epochs",
        2,
        "-p",
        "kappa",
        3,
        *SMALL_RUN_OPTIONS,
    ]
    process = fewshot("run", "05", "--profile", "paper", *options, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    rows = json.loads(fewshot("report", "--json", "--results", tmp_path).stdout)
    row = next(row for row in rows if row["id"] == "graph/cub/resnet18/graph_interpolation/1shot")
    assert row["status"] == "scaled"
    assert row["measured"] > 23
    assert "episodes is 1000, not 10000" in row["differences"]


def test_every_lesson_has_an_applicable_fault():
    assert {fault.lesson for fault in FAULTS} == {path.stem[:2] for path in list_lessons()}
    for fault in FAULTS:
        compile(apply_fault(fault), fault.file, "exec")
