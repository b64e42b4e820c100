"""Update the committed notebooks from the package: source cells, metadata and outputs."""

import inspect
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from nbformat import NotebookNode

from fsl_helpers.course.notebooks import (
    STAMP_KEY,
    get_course_version,
    get_tags,
    read_notebook,
    read_parameters,
    write_notebook,
)
from fsl_helpers.course.publishing.metadata import update_metadata
from fsl_helpers.errors import UserError
from fsl_helpers.evaluation.records import RECORD_MIME_TYPE

# The parameter values with which a lesson reads only the bundled data.
BUNDLED_DATA_PARAMETERS = {"profile": "quick", "path": "", "pile": "", "bank_file": ""}
_BUNDLED_DATA_MESSAGE = "Published outputs come from the bundled data only."
_SOURCE_TAG_PREFIX = "source:"
_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def _get_tagged_definition(tag: str) -> str:
    """Return the source of the object that a tag such as `source:protonet.protonet` names.

    A module outside `methods/` is named with its package: `source:nets.text.LSTMEncoder`.
    """
    module, _, name = tag.removeprefix(_SOURCE_TAG_PREFIX).rpartition(".")
    module = module if "." in module else f"methods.{module}"
    try:
        definition = getattr(import_module(f"fsl_helpers.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise UserError(f"The tag {tag!r} names no function of fsl_helpers.") from error
    return inspect.getsource(definition).rstrip()


def update_sources(notebook: NotebookNode) -> list[str]:
    """Rewrite the stale source cells of `notebook` in place, and return their tags."""
    stale_tags = []
    for cell in notebook.cells:
        for tag in get_tags(cell):
            if tag.startswith(_SOURCE_TAG_PREFIX) and cell.source != _get_tagged_definition(tag):
                cell.source = _get_tagged_definition(tag)
                stale_tags.append(tag)
    return stale_tags


def refresh_sources(lesson: Path) -> list[str]:
    """Update the source cells, cell metadata and version stamp of a lesson or an assignment.

    Returns:
        The tags of the source cells that were stale.
    """
    notebook = read_notebook(lesson)
    stale_tags = update_sources(notebook)
    update_metadata(notebook)
    notebook.metadata[STAMP_KEY] = {"version": get_course_version()}
    if notebook != read_notebook(lesson):
        write_notebook(notebook, lesson)
    return stale_tags


def refresh_outputs(lesson: Path) -> NotebookNode:
    """Replace the saved outputs of `lesson`, with a PNG for each figure. Its code is unchanged."""
    from fsl_helpers.course.publishing.static_images import add_static_images

    previous = read_notebook(lesson)
    notebook = execute_on_bundled_data(lesson)
    add_static_images(notebook, previous)
    if read_notebook(lesson) != previous:
        raise UserError(f"{lesson} was edited while it ran, so it was not updated. Try again.")
    write_notebook(notebook, lesson)
    return notebook


def execute_on_bundled_data(lesson: Path) -> NotebookNode:
    """Return `lesson` with the outputs of its quick profile. Other data is a `UserError`."""
    from fsl_helpers.course.runner.execution import execute_lesson

    notebook = read_notebook(lesson)
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in get_tags(cell)
    ]
    notebook.metadata.pop("widgets", None)
    for name, parameter in read_parameters(lesson).items():
        if parameter.default != BUNDLED_DATA_PARAMETERS.get(name, parameter.default):
            raise UserError(
                f"{_BUNDLED_DATA_MESSAGE} In {lesson.name}, set {name} to "
                f"{BUNDLED_DATA_PARAMETERS[name]!r}."
            )
    # With no data root and an empty cache, no photograph can reach a committed notebook.
    with TemporaryDirectory() as directory:
        copy, cache_root = Path(directory) / lesson.name, Path(directory) / "cache"
        write_notebook(notebook, copy)
        executed, _ = execute_lesson(
            copy, {}, FEWSHOT_CHECKPOINTS="off", FEWSHOT_DATA="", FEWSHOT_CACHE=str(cache_root)
        )
        if cache_root.exists():
            raise UserError(
                f"{_BUNDLED_DATA_MESSAGE} {lesson.name} downloaded other data: see its parameters."
            )
    for cell, executed_cell in zip(notebook.cells, executed.cells, strict=True):
        if cell.cell_type != "code":
            continue
        cell.execution_count = executed_cell.execution_count
        # Progress bars and the record contain timings, and widgets need a running kernel.
        cell.outputs = [
            output
            for output in executed_cell.outputs
            if output.get("name") != "stderr"
            and not {_WIDGET_MIME_TYPE, RECORD_MIME_TYPE} & output.get("data", {}).keys()
        ]
    return notebook
