"""Time the commands and the lessons, against the standard tool for the task where there is one.

python -m benchmarks.interfaces [commands] [teaching] [lessons] [data_sets]
"""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from benchmarks.timing import measure_seconds
from fsl_helpers.course.notebooks import list_lessons
from fsl_helpers.data.bank import BUNDLED_BANK
from fsl_helpers.data.catalogue import CATALOGUE
from fsl_helpers.data.store import get_dataset_status, load_dataset


def time_module(module: str, *arguments: object, repeats: int = 1) -> float:
    """Return the median wall time of `python -m module arguments`, in seconds."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return measure_seconds(
        partial(subprocess.run, command, check=True, capture_output=True), repeats
    )


time_fewshot = partial(time_module, "fsl_helpers")


def benchmark_commands(_: Path) -> None:
    """Time the start-up of short commands, and `fewshot evaluate`."""
    for arguments in (["--help"], ["run", "--help"], ["data", "list"], ["report"]):
        print(f"fewshot {' '.join(arguments)}: {time_fewshot(*arguments, repeats=5):.2f} s")
    for episodes in (10_000, 100_000):
        duration = time_fewshot(
            "evaluate", BUNDLED_BANK, "--method", "protonet", "--episodes", episodes
        )
        print(f"fewshot evaluate, {episodes:,} episodes of protonet: {duration:.1f} s")


def benchmark_teaching(directory: Path) -> None:
    """Time publishing, grading and sweeping. The last two run the shortest lesson."""
    lessons = list_lessons()
    publish_time = time_fewshot("publish", "--no-refresh", "--out", directory / "published")
    nbconvert_time = time_module(
        "nbconvert", "--to", "html", "--output-dir", directory / "html", *lessons
    )
    print(f"fewshot publish --no-refresh, every edition: {publish_time:.1f} s")
    print(f"nbconvert, the lessons' HTML only: {nbconvert_time:.1f} s")
    papermill_time = time_module("papermill", lessons[0], directory / "executed.ipynb", repeats=2)
    print(f"papermill, one run of {lessons[0].stem}: {papermill_time:.1f} s")
    for run_count in (1, 10):
        subdirectory = directory / str(run_count)
        subdirectory.mkdir()
        for index in range(run_count):
            shutil.copy(lessons[0], subdirectory / f"{index}.ipynb")
        grid_file = subdirectory / "grid.yaml"
        grid_file.write_text(f"seed: {list(range(run_count))}", encoding="utf-8")
        sweep_arguments = ("sweep", "00", "--grid", grid_file, "--out", subdirectory)
        durations = {
            "grade": time_fewshot("grade", subdirectory, "--out", subdirectory / "grades.csv"),
            "sweep": time_fewshot(*sweep_arguments),
            "sweep, all done before": time_fewshot(*sweep_arguments),
        }
        for name, duration in durations.items():
            speedup = run_count * papermill_time / duration
            print(f"fewshot {name}, {run_count}: {duration:.1f} s, ratio {speedup:.1f}")


def benchmark_lessons(directory: Path) -> None:
    """Time every lesson without checkpoints, so that each trains as on a first run."""
    print(f"fewshot run --check: {time_fewshot('run', '--check', '--out', directory):.0f} s")
    for suite in ElementTree.parse(directory / "junit.xml").getroot():
        print(f"  {suite.get('name')}, beside other lessons: {suite.get('time')} s")


def benchmark_datasets(_: Path) -> None:
    """Time loading each data set that is in the cache."""
    for name in CATALOGUE:
        if get_dataset_status(name) == "cached":
            print(f"loading {name}: {1000 * measure_seconds(partial(load_dataset, name)):.0f} ms")


BENCHMARKS = {
    "commands": benchmark_commands,
    "teaching": benchmark_teaching,
    "lessons": benchmark_lessons,
    "data_sets": benchmark_datasets,
}

if __name__ == "__main__":
    os.environ.pop("FEWSHOT_DATA", None)
    for name in sys.argv[1:] or BENCHMARKS:
        with TemporaryDirectory() as directory:
            BENCHMARKS[name](Path(directory))
