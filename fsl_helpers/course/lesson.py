"""The state of a running lesson: its parameters, its data and its metrics."""

import html
import platform
import re
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, SupportsFloat

from IPython.display import display

from fsl_helpers.course.notebooks import find_lessons, list_lessons, read_parameters
from fsl_helpers.course.parameters import (
    PARAMETERS_CELL_PATTERN,
    Parameter,
    format_command,
    get_defaults,
    parse_parameters,
    validate_parameters,
)
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.evaluation.records import RECORD_MIME_TYPE, Record, RecordedMetric
from fsl_helpers.evaluation.statistics import Estimate
from fsl_helpers.utils.devices import describe_device, select_device, uses_bfloat16
from fsl_helpers.viz.display import show_message


class Lesson:
    """Validate a notebook's parameters, then collect what the run measures.

    Args:
        name: The stem of the notebook's file name, such as "00_episodes".
        namespace: The notebook's `globals()`. Its parameters are converted in place.

    Attributes:
        parameters: The validated value of each parameter.
        device: The torch device that the parameter `device` selects.
    """

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        self.name = name
        self._start_time = time.monotonic()
        self._history = namespace.get("In", [])  # IPython appends each executed cell's source.
        declared = _read_declared_parameters(name, self._history)
        self._cell_defaults = get_defaults(declared)
        values = {
            key: namespace.get(key) for key in [*declared, *_find_injected_names(self._history)]
        }
        self.parameters = validate_parameters(declared, values)
        namespace.update(self.parameters)
        self.device = select_device(self.parameters["device"])
        # `fewshot run` starts from the course's notebook, or from this one if passed its path.
        course_defaults = self._cell_defaults | _read_course_defaults(name)
        self._overrides = {
            key: value
            for key, value in self.parameters.items()
            if value != course_defaults[key] or value != self._cell_defaults[key]
        }
        self._fingerprints: dict[str, str] = {}
        self._differences: list[str] = []
        self._recipe_differences: list[str] = []
        self._metrics: dict[str, RecordedMetric] = {}
        self._findings: dict[str, bool] = {}

    def record_dataset(self, name: str, fingerprint: str) -> None:
        """Record that the run used the data `name`, whose content hash is `fingerprint`."""
        self._fingerprints[name] = fingerprint

    def record_deviation(self, description: str) -> None:
        """Record a deviation from the published protocol that applies to every metric."""
        self._differences.append(description)

    def record_recipe(self, description: str) -> None:
        """Record a deviation in the training recipe only. A row can still be `replicated`."""
        self._recipe_differences.append(description)

    def set_published_protocol(self, **published: Any) -> None:
        """Declare the published values of parameters. Other values are recorded as deviations."""
        for name, value in published.items():
            if self.parameters[name] != value:
                self.record_deviation(f"{name} is {self.parameters[name]}, not {value}")

    def record_metric(
        self,
        name: str,
        estimate: Estimate,
        *,
        settings: Mapping[str, Any] | None = None,
        published_ids: Sequence[str] = (),
        differences: Sequence[str] = (),
        checked: bool = True,
    ) -> None:
        """Record a metric for the run's JSON, for `--check` and for the ledger.

        Args:
            name: The metric's key in the record and in the regression baseline.
            estimate: Its value and confidence interval.
            settings: The hyperparameters that produced it.
            published_ids: The ledger rows that it measures.
            differences: Deviations from the protocol of those rows, besides the whole lesson's.
            checked: Whether `--check` compares it with the baseline. Pass False for a metric
                that changes discontinuously with a tuned setting.
        """
        self._metrics[name] = RecordedMetric(
            value=round(estimate.mean, 4),
            ci95=None if estimate.stored_ci95 is None else round(estimate.ci95, 4),
            count=estimate.count,
            settings=dict(settings or {}),
            answers={published_id: list(differences) for published_id in published_ids},
            checked=checked,
        )

    def record_exact_value(self, name: str, value: SupportsFloat) -> None:
        """Record the `value` of a worked example as `exact/<name>`, for `--check` only.

        It has no noise, so its tolerance detects errors in a formula that training would hide.
        """
        self._metrics[f"exact/{name}"] = RecordedMetric(
            value=round(float(value), 4), ci95=None, count=0
        )

    def check_finding(self, statement: str, holds: bool) -> None:
        """Check a `statement` that the lesson's prose makes about its results.

        If `holds` is false, this displays a message, and `fewshot run --check` fails. It does not
        raise, because a student's edit may change a result. A later call with the same `statement`
        replaces the earlier one.

        Args:
            statement: A clause that completes "it is not true that", such as "TIM beats ProtoNet".
            holds: Whether the statement is true in this run.
        """
        statement = statement.strip().removesuffix(".")
        self._findings[statement] = bool(holds)
        if not holds:
            show_message(f"In this run it is not true that {statement}.")

    def finish(self) -> None:
        """Display the run's record as a cell output, from which the runner reads it."""
        if self._history:
            latest = get_defaults(_read_declared_parameters(self.name, self._history))
            if stale := [key for key in latest if latest[key] != self._cell_defaults.get(key)]:
                raise UserError(
                    f"The parameters cell changed {format_list(stale)} after the setup cell ran, "
                    "so the results mix old and new values. Run the setup cell and all below it."
                )
        libraries = {name: version(name) for name in ("fsl-helpers", "torch", "numpy")}
        record = Record(
            lesson=self.name,
            profile=self.parameters["profile"],
            command=format_command(self.name, self._overrides),
            parameters=self.parameters,
            seed=self.parameters["seed"],
            data=self._fingerprints,
            libraries={"python": platform.python_version(), **libraries},
            device=describe_device(self.device),
            precision="bfloat16" if uses_bfloat16(self.device) else "float32",
            seconds=round(time.monotonic() - self._start_time, 1),
            differences=list(dict.fromkeys(self._differences)),
            recipe_differences=list(dict.fromkeys(self._recipe_differences)),
            numbers=self._metrics,
            failed_findings=[statement for statement, holds in self._findings.items() if not holds],
        )
        summary = (
            f"This run recorded {len(self._metrics)} numbers. Repeat it with: {record.command}"
        )
        markup = (  # A notebook shows this in place of `summary`.
            '<details class="tex2jax_ignore mathjax_ignore"><summary>Repeat this run in a terminal'
            f"</summary><code>{html.escape(record.command)}</code></details>"
        )
        bundle = {RECORD_MIME_TYPE: record.model_dump(mode="json"), "text/html": markup}
        display(bundle | {"text/plain": summary}, raw=True)


def _read_course_defaults(name: str) -> dict[str, Any]:
    """Return the defaults in the course's notebook `name`, or {} if the course has none."""
    paths = [path for path in list_lessons() if path.stem == name]
    return get_defaults(read_parameters(paths[0])) if paths else {}


def _read_declared_parameters(name: str, history: list[str]) -> dict[str, Parameter]:
    """Parse the parameters cell as it last ran, which includes a student's additions."""
    for source in reversed(history):
        if PARAMETERS_CELL_PATTERN.search(source):
            return parse_parameters(source)
    if history:
        raise UserError("Run the parameters cell first.")
    return read_parameters(find_lessons([name])[0])


def _find_injected_names(history: list[str]) -> list[str]:
    """Return the names that papermill injected. It only warns of an undeclared one."""
    cells = [source for source in history if source.startswith("# Parameters\n")]
    return [name for cell in cells for name in re.findall(r"^(\w+) =", cell, re.MULTILINE)]
