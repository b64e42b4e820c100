"""Write a comparison as a Markdown, LaTeX or CSV table."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from fsl_helpers.errors import UserError, format_list
from fsl_helpers.evaluation.comparison import Comparison
from fsl_helpers.evaluation.ledger import format_interval
from fsl_helpers.evaluation.statistics import Estimate
from fsl_helpers.utils.files import write_text
from fsl_helpers.utils.paths import RESULTS_DIRECTORY
from fsl_helpers.utils.tables import escape_markdown, format_markdown_table, write_csv

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".md", ".tex", ".csv")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or they extend a preceding \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "α": r"$\alpha$", "\n": " "}
)


def _format_estimate(estimate: Estimate | None) -> str:
    return "" if estimate is None else format_interval(estimate.mean, estimate.stored_ci95)


def format_table_rows(comparison: Comparison, reference: str | None = None) -> list[list[str]]:
    """Return the header and one row for each method, as unescaped text."""
    differences = comparison.compute_differences(reference)
    reference = next(name for name in comparison if name not in differences)
    rows = [["method", "accuracy (%)", f"minus {reference}", "episodes", "settings"]]
    for name, result in comparison.items():
        configuration = comparison.configurations[name]
        settings = [f"{key}={value}" for key, value in configuration.settings.items()]
        settings += ["whitened"] if configuration.whitened else []
        estimates = map(_format_estimate, (result, differences.get(name)))
        rows.append([name, *estimates, str(result.count), ", ".join(settings)])
    return rows


def _format_latex_table(rows: list[list[str]]) -> str:
    header, *lines = (
        " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\" for row in rows
    )
    body = [r"\hline", header, r"\hline", *lines, r"\hline"]
    return "\n".join([r"\begin{tabular}{lrrrl}", *body, r"\end{tabular}"])


def check_table_path(path: Path) -> None:
    """Raise UserError unless the suffix of `path` is one of TABLE_SUFFIXES."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UserError(f"The table {path} must end in one of {format_list(TABLE_SUFFIXES)}.")


def write_comparison(
    comparison: Comparison, path: str | Path, reference: str | None = None
) -> None:
    """Write `comparison` to a .md, .tex or .csv file, with differences from `reference`."""
    path = Path(path).expanduser()
    check_table_path(path)
    if path.suffix.lower() == ".csv":
        frame = comparison.to_frame(reference).reset_index()
        frame["settings"] = [json.dumps(settings, default=str) for settings in frame["settings"]]
        write_csv(path, list(frame), frame.itertuples(index=False))
        return
    rows = format_table_rows(comparison, reference)
    if path.suffix.lower() == ".tex":
        write_text(path, _format_latex_table(rows) + "\n")
    else:
        header, *body = ([escape_markdown(cell) for cell in row] for row in rows)
        write_text(path, format_markdown_table(header, body) + "\n")


def load_recorded_comparison() -> pd.DataFrame:
    """Return the recorded comparison of transductive methods, by data set, shot and method."""
    import pandas as pd

    path = RESULTS_DIRECTORY / "transductive-comparison.csv"
    return pd.read_csv(path, index_col=["dataset", "shot", "method"])
