import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from fsl_helpers import METHODS, UserError, evaluate
from fsl_helpers.data.bank import Bank
from fsl_helpers.evaluation import SEARCH_GRIDS, estimate_base_covariance, write_comparison
from fsl_helpers.evaluation.comparison import (
    Configuration,
    compare_methods,
    compute_paired_difference,
    grid_search,
)
from fsl_helpers.evaluation.scoring import get_method_settings


def signed_protonet(support, labels, query, sign=1):
    return sign * METHODS["protonet"](support, labels, query)


def test_grid_search_uses_only_validation_rows(bank):
    validation_rows = {row.tobytes() for row in bank.part("val").features.astype("float32")}
    seen_rows = set()

    def spy(support, labels, query, sign):
        seen_rows.update(row.tobytes() for row in query.cpu().flatten(0, 1).numpy())
        return signed_protonet(support, labels, query, sign)

    ranking = grid_search(bank, spy, {"sign": [-1, 1]}, episodes=10)
    assert [settings for settings, _ in ranking] == [{"sign": 1}, {"sign": -1}]
    assert seen_rows
    assert seen_rows <= validation_rows


def test_grid_search_rejects_shared_classes(blobs):
    bank = Bank(*blobs, split=np.array(["val", "test"] * 400))
    with pytest.raises(UserError, match="splits share class 0"):
        grid_search(bank, "protonet", {})


@pytest.fixture(scope="module")
def split_bank():
    """15 classes whose noise is largest along one shared direction, which whitening removes."""
    rng = np.random.default_rng(0)
    labels = np.arange(15).repeat(30)
    features = rng.normal(size=(15, 24))[labels] + rng.normal(size=(450, 24))
    features[:, 0] = rng.normal(scale=8, size=450)
    split = np.array(["train", "val", "test"])[labels // 5]
    return Bank(features, labels, split=split, base_mean=features[:150].mean(axis=0))


compare_briefly = partial(compare_methods, episodes=20, tuning_episodes=10)


def test_untuned_results_match_evaluate(split_bank):
    protocol = {"way": 3, "shot": 2, "query": 4, "seed": 7}
    comparison = compare_briefly(
        split_bank,
        ["protonet", "simpleshot", "bavardage"],
        tuning_episodes=0,
        max_episodes={"simpleshot": 5},
        **protocol,
    )
    test = split_bank.part("test")
    run = partial(evaluate, test.features, test.names, episodes=20, **protocol)
    expected = {
        "protonet": run("protonet"),
        "simpleshot": run("simpleshot", episodes=5, base_mean=split_bank.base_mean),
        "bavardage": run("bavardage", base_covariance=estimate_base_covariance(split_bank)),
    }
    frame = comparison.to_frame()
    for name, result in expected.items():
        assert np.array_equal(comparison[name].values, result.values)
        difference = compute_paired_difference(result, expected["protonet"])
        assert frame.loc[name, "accuracy":"episodes"].tolist() == pytest.approx(
            [result.mean, result.ci95, difference.mean, difference.ci95, result.count]
        )


def test_tuning_chooses_settings_and_whitening(split_bank):
    grids = {"signed_protonet": {"sign": [-1, 1]}}
    comparison = compare_briefly(split_bank, [signed_protonet, "matching"], grids=grids)
    assert comparison.configurations["signed_protonet"] == Configuration({"sign": 1}, True, 4)
    assert comparison.configurations["matching"].candidate_count == 12
    unwhitened = compare_briefly(split_bank, [signed_protonet], whiten=False)
    assert (comparison["signed_protonet"] - unwhitened["signed_protonet"]).mean > 5


def test_tuning_has_a_budget_and_sees_no_test_rows(split_bank):
    test_rows = {row.tobytes() for row in split_bank.part("test").features.astype("float32")}
    calls = []

    def spy(support, labels, query, index):
        calls.append((index, query[0, 0].cpu().numpy().tobytes() in test_rows))
        return signed_protonet(support, labels, query)

    compare_briefly(split_bank, [spy], grids={"spy": {"index": range(50)}}, whiten=False)
    assert [is_test for _, is_test in calls] == [False] * 6 + [True]
    assert len({index for index, _ in calls}) == 6


def test_default_grids_fill_the_budget():
    assert all(math.prod(map(len, grid.values())) == 6 for grid in SEARCH_GRIDS.values())
    tunable = {n for n, f in METHODS.items() if get_method_settings(f).keys() - {"base_mean"}}
    assert SEARCH_GRIDS.keys() == tunable
    for name, grid in SEARCH_GRIDS.items():
        assert grid.keys() <= get_method_settings(METHODS[name]).keys()


def test_bound_setting_is_not_tuned(split_bank):
    methods = {"graph": partial(METHODS["graph_interpolation"], k=4)}
    configuration = compare_briefly(split_bank, methods, whiten=False).configurations["graph"]
    assert (configuration.settings["k"], configuration.candidate_count) == (4, 2)


def test_variant_receives_chosen_settings_and_overrides(split_bank):
    grids = {"signed_protonet": {"sign": [-1]}}
    comparison = compare_briefly(split_bank, [signed_protonet], grids=grids)

    def negated(support, labels, query, sign):
        return -signed_protonet(support, labels, query, sign)

    run = partial(comparison.evaluate_method, "signed_protonet", variant=negated)
    assert run(sign=1).mean < 20 < run().mean


def test_base_covariance_excludes_novel_classes(split_bank):
    split = split_bank.split.copy()
    split[-10:] = "train"  # rows of a test class
    expected = estimate_base_covariance(split_bank)
    assert estimate_base_covariance(replace(split_bank, split=split)).equal(expected)


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("protonet", {}, "non-empty list"),
        (["protonet", "protonet"], {}, "Several methods are named protonet"),
        (["tim"], {"grids": {"timm": {}}}, "Did you mean 'tim'"),
        (["tim"], {"grids": {"tim": {"fit": 1}}}, "non-empty list"),
        (["tim"], {"grids": {"tim": {"shot": [1, 5]}}}, "cannot vary the protocol"),
        (["tim"], {"grids": {"tim": {"fit": [1]}}, "tuning_episodes": 0}, "only if tuning"),
        (["tim"], {"split": "val"}, "has the tuning classes"),
    ],
)
def test_invalid_arguments_are_rejected(split_bank, methods, options, message):
    with pytest.raises(UserError, match=message):
        compare_briefly(split_bank, methods, **options)


def test_bank_without_splits(blobs):
    with pytest.raises(UserError, match="no val split"):
        compare_briefly(Bank(*blobs), ["protonet"])
    with pytest.raises(UserError, match="whiten needs a train split"):
        compare_briefly(Bank(*blobs), ["protonet"], tuning_episodes=0, whiten=True)


def test_results_format_as_numbers(blobs):
    result = evaluate(*blobs, "protonet", episodes=20)
    assert (float(result), f"{result:6.1f}") == (result.mean, f"{result.mean:6.1f}")
    assert f"{result}" == f"{result.mean:.2f} ± {result.ci95:.2f}"


def test_tables_escape_method_names(split_bank, tmp_path):
    methods = {"protonet": "protonet", "=a_b|5%": "simpleshot"}
    comparison = compare_briefly(split_bank, methods, tuning_episodes=0)
    result = comparison["=a_b|5%"]
    difference = result - comparison["protonet"]
    for suffix in ("md", "tex", "csv"):
        write_comparison(comparison, tmp_path / f"table.{suffix}")
    markdown, latex = ((tmp_path / f"table.{s}").read_text("utf-8") for s in ("md", "tex"))
    assert rf"| =a_b\|5% | {result} | {difference} | 20 |" in markdown
    assert rf"=a\_b$|$5\% & {result:.2f} $\pm$ {result.ci95:.2f} &" in latex
    row = pd.read_csv(tmp_path / "table.csv").iloc[1]
    assert (row["method"], row["difference"]) == ("'=a_b|5%", pytest.approx(difference.mean))


def test_paired_difference_uses_common_episodes(blobs):
    longer, shorter = (evaluate(*blobs, "protonet", episodes=n) for n in (300, 40))
    assert np.array_equal(compute_paired_difference(longer, shorter).values, np.zeros(40))


def test_paired_difference_rejects_different_seeds(blobs):
    first, second = (evaluate(*blobs, "protonet", episodes=40, seed=seed) for seed in (0, 1))
    with pytest.raises(UserError, match="different episodes"):
        compute_paired_difference(first, second)
