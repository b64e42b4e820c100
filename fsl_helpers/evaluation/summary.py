"""The inputs and the summary of `fewshot evaluate`: methods and settings as text, and JSON."""

import ast
import pkgutil
import sys
from pathlib import Path
from typing import Any

from fsl_helpers.errors import UserError, make_unknown_name_error
from fsl_helpers.evaluation.comparison import Comparison
from fsl_helpers.evaluation.ledger import format_interval
from fsl_helpers.evaluation.scoring import find_method, get_method_settings
from fsl_helpers.evaluation.statistics import Estimate
from fsl_helpers.methods import Method
from fsl_helpers.utils.parsing import LITERAL_ERRORS, parse_value


def load_method(name: str) -> Method:
    """Return the method of that name in METHODS, or import `module:function`.

    The module may be installed, or in the working directory.
    """
    if ":" not in name:
        return find_method(name)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that it cannot shadow an installed package
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import {name!r} as module:function ({error}).") from error
    if not callable(function):
        raise UserError(f"{name} must be a function, not a {type(function).__name__}.")
    return function


def parse_setting(method: Method, name: str, text: str) -> Any:
    """Parse `text` as the annotated type of a setting of `method`; with none, as a literal."""
    parameters = get_method_settings(method)
    if name not in parameters:
        raise make_unknown_name_error("setting", name, parameters)
    annotation = parameters[name].annotation
    if annotation is not parameters[name].empty and not isinstance(annotation, str):
        return parse_value(name, text, annotation)
    try:
        return ast.literal_eval(text)
    except LITERAL_ERRORS:
        return text


def _format_estimate(estimate: Estimate) -> dict[str, float | None]:
    return {"mean": estimate.mean, "ci95": estimate.stored_ci95}


def summarize_comparison(comparison: Comparison, against: str | None) -> dict[str, Any]:
    """Return the results in `evaluate --json`: the first method's, and all under `methods`."""
    entries = [
        {
            **_format_estimate(result),
            "episodes": result.count,
            "method": name,
            "settings": comparison.configurations[name].settings,
            "whitened": comparison.configurations[name].whitened,
            "per_class": result.per_class,
        }
        for name, result in comparison.items()
    ]
    if against:
        for entry, result in zip(entries, comparison.values(), strict=True):
            difference = _format_estimate(result - comparison[against])
            entry["difference"] = {"against": against, **difference}
    return entries[0] | {"methods": entries}


def format_summary(summary: dict[str, Any]) -> str:
    """Return the first method's result in the document of `evaluate --json`, as lines of text."""
    imbalance_text = (
        f", Dirichlet({summary['imbalance']:g}) queries" if summary["imbalance"] else ""
    )
    lines = [
        f"{summary['method']}, {summary['way']}-way {summary['shot']}-shot{imbalance_text}: "
        f"{format_interval(summary['mean'], summary['ci95'])} % "
        f"(95% interval, {summary['episodes']:,} episodes)"
    ]
    if difference := summary.get("difference"):
        interval_text = format_interval(difference["mean"], difference["ci95"])
        lines.append(f"minus {difference['against']}, on the same episodes: {interval_text} points")
    if summary["outside_data"]:
        lines.append("The backbone was pretrained on outside data.")
    return "\n".join(lines)
