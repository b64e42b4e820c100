"""Show that `fewshot run --check` catches realistic errors, and raises no false alarm.

    python -m tests.planted_faults [LESSON...] [--only faults|alarms]

Each fault is planted in a copy of the project. This takes too long for CI, which only tests that
the faults still apply. It exits with 1 if a fault is missed, or an unmodified run fails.
"""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree

from fsl_helpers.course.notebooks import find_lessons, read_notebook, write_notebook
from fsl_helpers.course.publishing.student import make_student_edition
from fsl_helpers.course.runner.baselines import read_baseline
from fsl_helpers.course.runner.kernel import allocate_cores
from fsl_helpers.utils.paths import PROJECT_ROOT


class Fault(NamedTuple):
    lesson: str
    name: str
    file: str
    original: str
    replacement: str


FAULTS = [
    Fault(
        "00",
        "a support example leaks into the queries",
        "data/episodes.py",
        "        labels = np.broadcast_to(",
        "        rows[:, :, config.shot] = rows[:, :, 0]\n        labels = np.broadcast_to(",
    ),
    Fault(
        "01",
        "the softmax runs over the queries",
        "methods/protonet.py",
        "logits.log_softmax(dim=2)",
        "logits.log_softmax(dim=1)",
    ),
    Fault(
        "02",
        "KL's arguments are swapped",
        "methods/distances.py",
        "(x * x.log2()).sum(dim=2)[:, :, None] - x @ c.log2().mT",
        "((c * c.log2()).sum(dim=2)[:, :, None] - c @ x.log2().mT).mT",
    ),
    Fault(
        "03",
        "TF-IDF reads the wrong token feature for the IDF",
        "methods/words.py",
        "* token_features[:, :, 1]",
        "* token_features[:, :, 2]",
    ),
    Fault(
        "04",
        "MAML's inner step ignores its learning rate",
        "methods/maml.py",
        "w - learning_rate * gradients[name]",
        "w - gradients[name]",
    ),
    Fault(
        "05",
        "no degree normalisation",
        "methods/ops.py",
        "return scale[:, :, None] * S * scale[:, None, :]",
        "return S",
    ),
    Fault(
        "06",
        "TIM's marginal entropy has the wrong sign",
        "methods/tim.py",
        "entropy_gradient(p_query) - marginal_gradient",
        "entropy_gradient(p_query) + marginal_gradient",
    ),
    Fault(
        "07",
        "the variance stands in for the deviation",
        "methods/vae.py",
        "(log_var / 2).exp() * torch.randn_like",
        "log_var.exp() * torch.randn_like",
    ),
    Fault(
        "08",
        "the entropy in U has the wrong sign",
        "methods/m2.py",
        ".sum(dim=1) - entropy",
        ".sum(dim=1) + entropy",
    ),
    Fault(
        "09",
        "generated examples get the labels of other sources",
        "evaluation/low_shot.py",
        "LabelledFeatures(generated, shots.labels[source_indices])",
        "LabelledFeatures(generated, shots.labels[source_indices.flip(0)])",
    ),
    Fault(
        "10",
        "the generator is trained with its arguments out of order",
        "methods/analogies.py",
        "predicted = generator(a, c, d)",
        "predicted = generator(c, d, a)",
    ),
    Fault(
        "11",
        "WordNet's relations are shuffled",
        "methods/relatedness.py",
        "depth = ancestors.sum(",
        "ancestors = ancestors[torch.randperm(len(ancestors))]\n    depth = ancestors.sum(",
    ),
    Fault(
        "12",
        "the correction for class size has the wrong sign",
        "methods/unbiased_protonet.py",
        "query) + v /",
        "query) - v /",
    ),
]


def apply_fault(fault):
    source = (PROJECT_ROOT / "fsl_helpers" / fault.file).read_text(encoding="utf-8")
    assert source.count(fault.original) == 1, f"The fault no longer applies: {fault.name}"
    return source.replace(fault.original, fault.replacement)


def run_check(project_root, lesson, environment, *options):
    """The numbers that are outside their baselines, and the error if the lesson did not finish."""
    environment = os.environ | environment | {"PYTHONPATH": str(project_root), "FEWSHOT_DATA": ""}
    with TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "fsl_helpers", "run", lesson, "--check", *options]
        command += ["--out", output_directory]
        subprocess.run(command, cwd=project_root, env=environment, capture_output=True)
        report = ElementTree.parse(Path(output_directory) / "junit.xml")
    return ([e.get("message") for e in report.iter(tag)] for tag in ("failure", "error"))


def check_fault_is_caught(fault, environment):
    with TemporaryDirectory() as directory:
        project_root = Path(directory)
        for part in ("fsl_helpers", "notebooks", "data", "results"):
            shutil.copytree(PROJECT_ROOT / part, project_root / part)
        (project_root / "fsl_helpers" / fault.file).write_text(apply_fault(fault), encoding="utf-8")
        refresh = [sys.executable, "-m", "fsl_helpers", "refresh", fault.lesson]
        subprocess.run(refresh, cwd=project_root, check=True, capture_output=True)
        # A solved exercise could raise on the fault first, which would leave the bands untested.
        (path,) = (project_root / "notebooks").glob(f"{fault.lesson}_*.ipynb")
        write_notebook(make_student_edition(read_notebook(path)), path)
        failures, errors = run_check(project_root, fault.lesson, environment)
    # A crash would show nothing about the bands.
    caught = f"caught by {len(failures)} numbers; {failures[0]}" if failures else None
    return bool(caught), f"{fault.lesson} {fault.name}: {caught or f'MISSED {errors}'}"


def check_unmodified_lesson(lesson, seed, precision, environment):
    environment = environment | {"FEWSHOT_PRECISION": precision}
    failures, errors = run_check(PROJECT_ROOT, lesson, environment, "-p", "seed", str(seed))
    outcome = f"FALSE ALARM {failures + errors}" if failures or errors else "passed"
    return outcome == "passed", f"{lesson} seed {seed}, precision {precision}: {outcome}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*")
    parser.add_argument("--only", choices=("faults", "alarms"))
    options, trials = parser.parse_args(), []
    for lesson in find_lessons(options.lessons):
        number = lesson.stem[:2]
        if options.only != "alarms":
            trials += [
                partial(check_fault_is_caught, fault) for fault in FAULTS if fault.lesson == number
            ]
        if options.only != "faults":
            unseen = max(read_baseline(lesson.stem, "quick").seeds) + 1
            precisions = enumerate(("auto", "auto", "float32"), unseen)
            trials += [partial(check_unmodified_lesson, number, *pair) for pair in precisions]
    jobs, environment = allocate_cores(len(trials))
    pass_count = 0
    with ThreadPool(jobs) as pool:
        for passed, line in pool.imap(lambda trial: trial(environment), trials):
            pass_count += passed
            print(line, flush=True)
    print(f"{pass_count} of {len(trials)} trials ended as they should.")
    return int(pass_count < len(trials))


if __name__ == "__main__":
    sys.exit(main())
