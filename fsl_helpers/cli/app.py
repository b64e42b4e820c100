"""The `fewshot` command. Commands import their dependencies lazily, to keep start-up fast."""

import atexit
import gc
import sys

import typer

from fsl_helpers.cli import data, evaluate, features, lessons
from fsl_helpers.cli.common import print_error
from fsl_helpers.errors import UserError

app = typer.Typer(
    help="A course on learning from few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# `--help` lists the commands in the order of their registration.
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    lessons.lab
)
for command in (
    lessons.run,
    lessons.sweep,
    evaluate.evaluate,
    features.classify,
    features.embed,
    lessons.report,
    lessons.baseline,
    lessons.refresh,
    lessons.publish,
    lessons.grade,
    lessons.install_gensim,
):
    app.command()(command)
app.add_typer(data.app, name="data")


def _skip_final_collection() -> None:
    # Triton's bindings report every object that is not collected at exit as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Run the command in `sys.argv`, and print an expected error without a traceback."""
    # A redirected Windows console cannot encode every class name or Greek letter.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Importing torch creates many long-lived objects. Garbage collection of them, during the
    # import and again at exit, would take over a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)
    try:
        app()
    except (UserError, OSError, MemoryError) as error:
        print_error(error)
        sys.exit(1)
