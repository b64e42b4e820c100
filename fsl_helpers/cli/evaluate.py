"""The `evaluate` command."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fsl_helpers.cli.common import AsJson, ParameterPairs, parse_parameters, print_table
from fsl_helpers.errors import UserError


def evaluate(
    bank_path: Annotated[
        str, Argument(metavar="BANK", help="A feature bank's file, or a bundled bank's name.")
    ],
    method_names: Annotated[
        list[str],
        Option("--method", help="Such as protonet, or your module:function. May be repeated."),
    ],
    way: Annotated[int, Option(help="Classes in an episode.")] = 5,
    shot: Annotated[int, Option(help="Labelled items of each class.")] = 1,
    query: Annotated[int, Option(help="Unlabelled items of each class.")] = 15,
    episodes: int = 10_000,
    seed: int = 0,
    imbalance: Annotated[float | None, Option(help="Dirichlet concentration of queries.")] = None,
    split: Annotated[str | None, Option(help="Default: test, or all if there are none.")] = None,
    against: Annotated[str | None, Option(help="A method to compare with, paired.")] = None,
    tuning_episodes: Annotated[
        int, Option(help="Tune every method, on this many validation episodes for each candidate.")
    ] = 0,
    grid: Annotated[
        list[tuple[str, str]] | None,
        Option(metavar="NAME A,B,C", help="Candidates for the first method. May be repeated."),
    ] = None,
    whiten: Annotated[
        bool | None, Option(help="Whiten by the base classes. Default: tuned, or else no.")
    ] = None,
    output_path: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write a .md, .tex or .csv table.")
    ] = None,
    per_class: Annotated[bool, Option("--per-class", help="Print each class's accuracy.")] = False,
    device: str = "auto",
    parameter: ParameterPairs = None,
    as_json: AsJson = False,
) -> None:
    """Measure methods on the same random episodes from a feature bank. -p sets the first's."""
    from fsl_helpers.data.bank import load_bank
    from fsl_helpers.evaluation import comparison_tables
    from fsl_helpers.evaluation.comparison import compare_methods
    from fsl_helpers.evaluation.summary import (
        format_summary,
        load_method,
        parse_setting,
        summarize_comparison,
    )

    if output_path:
        comparison_tables.check_table_path(output_path)
    methods = {name: load_method(name) for name in method_names}
    first_name, first_method = next(iter(methods.items()))
    parse_parameters([*(parameter or []), *(grid or [])])  # A setting is fixed or tuned, not both.
    settings = {name: parse_setting(first_method, name, text) for name, text in parameter or []}
    first_grid = {
        name: [parse_setting(first_method, name, text) for text in texts.split(",")]
        for name, texts in grid or []
    }
    methods[first_name] = partial(first_method, **settings)
    reference = f"{against} (without -p)" if against == first_name else against
    if against and reference:
        methods[reference] = load_method(against)

    bank = load_bank(bank_path)
    protocol = {"way": way, "shot": shot, "query": query, "seed": seed, "imbalance": imbalance}
    try:
        comparison = compare_methods(
            bank,
            methods,
            episodes=episodes,
            tuning_episodes=tuning_episodes,
            grids={first_name: first_grid} if first_grid else None,
            whiten=whiten,
            split=split,
            device=device,
            **protocol,  # type: ignore[arg-type]
        )
    except ValueError as error:  # A method raises ValueError for an invalid setting.
        raise UserError(str(error)) from error

    summary: dict[str, Any] = {**summarize_comparison(comparison, reference), **protocol}
    summary["outside_data"] = bank.outside_data
    print(json.dumps(summary) if as_json else format_summary(summary))
    if not as_json and (len(method_names) > 1 or tuning_episodes):
        header, *rows = comparison_tables.format_table_rows(comparison, reference)
        print_table(header, rows)
    if not as_json and per_class:
        accuracies = sorted(summary["per_class"].items(), key=lambda pair: pair[1])
        print_table(("class", "accuracy"), ((name, f"{value:.2f}") for name, value in accuracies))
    if output_path:
        comparison_tables.write_comparison(comparison, output_path, reference)
