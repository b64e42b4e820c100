"""The commands that open, run, report on, publish and grade the lessons."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fsl_helpers.cli.common import (
    AsJson,
    ParameterPairs,
    parse_parameters,
    print_error,
    print_progress,
    print_table,
)
from fsl_helpers.errors import UserError
from fsl_helpers.utils.files import check_writable_directory, check_writable_file
from fsl_helpers.utils.paths import IN_CHECKOUT, RESULTS_DIRECTORY

Lessons = Annotated[
    list[str] | None, Argument(help="Numbers, names or paths of notebooks. Default: all.")
]
Notebooks = Annotated[
    list[str] | None,
    Argument(help="Numbers (05, or a5 for an assignment), names or paths. Default: all."),
]
Profile = Annotated[str | None, Option(help="quick (the default) or paper.")]


def _require_checkout() -> None:
    if not IN_CHECKOUT:
        raise UserError("This command changes the course's own files, so it needs a checkout.")


def lab(
    context: typer.Context,
    directory: Annotated[
        str | None, Argument(metavar="[DIR]", help="Copy the lessons and assignments here.")
    ] = None,
    student: Annotated[bool, Option("--student", help="Copy them without solutions.")] = False,
) -> None:
    """Open the course in JupyterLab. Other options, such as --port=8890, go to JupyterLab."""
    from fsl_helpers.course.lab import open_lab, prepare_lab_directory

    options = context.args
    if directory and directory.startswith("-"):  # Click parsed an unknown option as DIR.
        options = [directory, *options]
        directory = None
        if any(not option.startswith("-") for option in options):
            raise UserError("Give DIR first, and JupyterLab's options as --name=value.")
    root = prepare_lab_directory(
        Path(directory) if directory else None, student=student, progress=print_progress
    )
    raise typer.Exit(open_lab(root, options))


def run(
    lessons: Lessons = None,
    profile: Profile = None,
    parameter: ParameterPairs = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the notebooks and JSON.")] = Path("runs"),
    check: Annotated[bool, Option("--check", help="Compare with the baselines.")] = False,
    jobs: Annotated[
        int | None, Option(min=1, help="Lessons at once. Default: one a core if quick, else 1.")
    ] = None,
) -> None:
    """Run lessons headless with papermill."""
    from fsl_helpers.course.notebooks import find_lessons
    from fsl_helpers.course.runner.report import (
        JUNIT_FILENAME,
        SUMMARY_FILENAME,
        clear_report,
        format_totals,
        write_report,
    )
    from fsl_helpers.course.runner.suite import run_suite

    paths = find_lessons(lessons)
    overrides = parse_parameters(parameter, profile)
    check_writable_directory(out)
    if check:
        clear_report(out)
    outcomes = []
    for outcome in run_suite(
        paths, overrides, out, check=check, jobs=jobs, progress=print_progress
    ):
        outcomes.append(outcome)
        name = outcome.lesson
        if outcome.record:
            print_progress(
                f"{name}: {len(outcome.record.numbers)} numbers, written to {out / name}.json"
            )
        for failure in outcome.failures:
            print_error(failure)
        if check and not outcome.failures:
            print_progress(f"{name}: every number is within its baseline")
    if check:
        write_report(outcomes, out)
        print(f"{format_totals(outcomes)} See {out / SUMMARY_FILENAME} and {out / JUNIT_FILENAME}")
    raise typer.Exit(int(any(outcome.failures for outcome in outcomes)))


def sweep(
    lesson: Annotated[str, Argument(help="A number, a name or the path of a notebook.")],
    grid: Annotated[Path, Option(metavar="FILE", help="YAML or JSON: `kappa: [0, 1, 3]`.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: sweeps/LESSON.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Of a Dask cluster. Default: a local one.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Local. Default: fill the cores.")] = None,
    threads: Annotated[int, Option(min=1, help="Cores for each point.")] = 1,
) -> None:
    """Run a lesson at every point of a grid of parameters, on Dask."""
    from fsl_helpers.course.notebooks import find_lessons
    from fsl_helpers.course.sweeps.sweep import run_sweep
    from fsl_helpers.course.sweeps.table import PLOT_FILENAME, TABLE_FILENAME

    (path,) = find_lessons([lesson])
    out = out or Path("sweeps") / path.stem
    check_writable_directory(out)
    failures = run_sweep(
        path,
        grid,
        out,
        scheduler=scheduler,
        workers=workers,
        threads=threads,
        progress=print_progress,
    )
    for failure in failures:
        print_error(failure)
    if failures:
        raise UserError(f"{len(failures)} points failed. The same command tries only those again.")
    print(f"Wrote {out / TABLE_FILENAME} and {out / PLOT_FILENAME}")


def report(
    as_json: AsJson = False,
    results: Annotated[Path | None, Option(metavar="DIR", help="Read runs from here.")] = None,
    show_all: Annotated[bool, Option("--all", help="Show rows that were not run too.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print docs/results.md.")] = False,
    chart: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also write the ledger as a chart.")
    ] = None,
) -> None:
    """Show the ledger: published numbers beside measured ones."""
    from fsl_helpers.evaluation.ledger import LEDGER_COLUMNS, build_ledger, format_status_counts
    from fsl_helpers.evaluation.ledger_page import format_ledger_page

    if markdown and as_json:
        raise UserError("Give --json or --markdown, not both.")
    results = results or RESULTS_DIRECTORY
    if chart:
        from fsl_helpers.course.results import write_ledger_chart

        check_writable_file(chart)
        write_ledger_chart(results, chart)
    if markdown:
        sys.stdout.buffer.write(format_ledger_page(results).encode())  # UTF-8 on Windows too
        return
    rows = build_ledger(results)
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
        return
    print_table(
        LEDGER_COLUMNS,
        (row.format_cells() for row in rows if show_all or row.status != "not_run"),
    )
    print(f"\n{format_status_counts(rows)}")
    print("A scaled number is a stand-in, not a reproduction. --json lists the differences.")


def baseline(
    lessons: Lessons = None,
    profile: Profile = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds to run.")] = 6,
    add: Annotated[bool, Option("--add", help="Pool new seeds with the old ones.")] = False,
) -> None:
    """Measure the regression baselines again, and replace them."""
    from fsl_helpers.course.notebooks import find_lessons
    from fsl_helpers.course.runner.baselines import measure_baseline
    from fsl_helpers.course.runner.execution import assign_parameters

    _require_checkout()
    paths = find_lessons(lessons)
    assigned = assign_parameters(paths, parse_parameters(None, profile))
    for path, parameters in zip(paths, assigned, strict=True):
        baseline_path = measure_baseline(path, parameters, seeds, add=add, progress=print_progress)
        print_progress(f"Wrote {baseline_path}")


def refresh(
    lessons: Notebooks = None,
    outputs: Annotated[bool, Option("--outputs", help="Also rerun the saved outputs.")] = False,
) -> None:
    """Update the notebooks' source cells, and their nbgrader and slideshow metadata."""
    from fsl_helpers.course.notebooks import find_notebooks, is_assignment
    from fsl_helpers.course.publishing.refresh import refresh_outputs, refresh_sources

    _require_checkout()
    for path in find_notebooks(lessons):
        print_progress(f"{path.stem}: {len(refresh_sources(path))} source cells updated")
        if outputs and not is_assignment(path):
            refresh_outputs(path)


def publish(
    out: Annotated[Path, Option(metavar="DIR", help="Receives the editions.")],
    lessons: Notebooks = None,
    refresh: Annotated[
        bool, Option(help="Run the lessons, and in a checkout save their outputs with stills.")
    ] = True,
    source: Annotated[
        str | None, Option(metavar="URL", help="Where a hosted notebook installs the course from.")
    ] = None,
) -> None:
    """Make the student edition and wheel, a site with slides, and the instructor's editions."""
    from fsl_helpers.course.notebooks import find_notebooks
    from fsl_helpers.course.publishing.editions import publish_course

    check_writable_directory(out)
    publish_course(
        find_notebooks(lessons), out, refresh=refresh, source=source, progress=print_progress
    )
    print(f"For students: {out / 'student'}, {out / 'wheel'} and {out / 'site' / 'index.html'}")
    print(f"With solutions, for you alone: {out / 'instructor'} and {out / 'nbgrader'}")


def grade(
    directory: Annotated[Path, Argument(metavar="DIR", help="Holds notebooks, at any depth.")],
    out: Annotated[
        Path, Option(metavar="FILE.csv", help="For one row a notebook. Also: FILE-feedback/.")
    ],
    timeout: Annotated[
        int | None, Option(min=1, help="Seconds for each cell. Default: 300.")
    ] = None,
    jobs: Annotated[int | None, Option(min=1, help="At once. Default: one a core.")] = None,
    instructor: Annotated[
        Path | None,
        Option(metavar="DIR", help="Your copies, with tests and points. Default: the course's."),
    ] = None,
) -> None:
    """Grade lessons and assignments as nbgrader does. This executes the students' code."""
    from fsl_helpers.course.exercises.grading import grader, reports
    from fsl_helpers.course.notebooks import CELL_TIMEOUT

    paths = grader.find_submissions(directory)
    reports.check_report_files(out, [path.relative_to(directory).as_posix() for path in paths])
    references = grader.read_references(instructor)
    grades = []
    for result in grader.grade_submissions(directory, references, timeout or CELL_TIMEOUT, jobs):
        grades.append(result)
        score = f", {result.score:g} of {result.max_score:g}" if result.marks else ""
        print_progress(f"{result.submission}: {result.status}{score}. {result.reason}")
    reports.write_reports(grades, out)
    print(f"Wrote {out} and {reports.get_feedback_directory(out)}")


def install_gensim(
    wheel_dir: Annotated[Path | None, Option(metavar="DIR", help="Keep the wheels here.")] = None,
) -> None:
    """Build and install gensim, for lesson 03. It needs a C++ compiler."""
    from fsl_helpers.utils import gensim_install

    print_progress("Building gensim, which takes a minute or two.")
    gensim_install.install_gensim(wheel_dir)
    print("Installed gensim.")
