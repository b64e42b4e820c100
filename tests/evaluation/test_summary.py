import json
import sys
from functools import partial

import pandas as pd
import pytest

from fsl_helpers import evaluate, load_bank
from fsl_helpers.data.bank import BUNDLED_BANK, Bank, save_bank


def test_json_uses_test_split_and_base_mean(fewshot, bank):
    process = fewshot(
        "evaluate", BUNDLED_BANK, "--method", "simpleshot", "--episodes", 50, "--json"
    )
    test = bank.part("test")
    expected = evaluate(
        test.features, test.labels, "simpleshot", episodes=50, base_mean=bank.base_mean
    )
    summary = json.loads(process.stdout)
    assert summary["mean"] == expected.mean
    assert summary["ci95"] == expected.ci95
    assert summary["episodes"] == 50
    assert "golden retriever" in summary["per_class"]


def test_settings_and_paired_difference(fewshot, tmp_path, blobs):
    path = tmp_path / "bank.npz"
    save_bank(Bank(*blobs, outside_data=True), path)
    options = ["--episodes", 40, "--imbalance", 2, "--against", "protonet", "--per-class"]
    process = fewshot("evaluate", path, "--method", "graph_interpolation", "-p", "k", "4", *options)
    expected = evaluate(*blobs, "graph_interpolation", episodes=40, imbalance=2, k=4)
    assert str(expected) in process.stdout
    assert str(expected - evaluate(*blobs, "protonet", episodes=40, imbalance=2)) in process.stdout
    assert "outside data" in process.stdout
    assert "class 7" in process.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-p", "k", "ten"], "k cannot be 'ten'"),
        (["-p", "k", "0"], "k must be"),
        (["-p", "kapa", "1"], "Did you mean 'kappa'"),
        (["--against", "absent_module:f"], "No module named 'absent_module'"),
        (["--against", "math:pi"], "must be a function"),
        (["--out", "table.xlsx"], ".md, .tex, .csv"),
        (["--way", "21"], "there are 20"),
        (["--split", "exam"], "no split 'exam'"),
    ],
)
def test_invalid_option_error_is_one_line(fewshot, options, message):
    process = fewshot("evaluate", BUNDLED_BANK, "--method", "graph_interpolation", *options)
    assert process.returncode == 1
    assert process.stdout == ""
    assert process.stderr.count("\n") == 1
    assert message in process.stderr


@pytest.mark.parametrize("method", ["simpleshot", "bd_cspn", "laplacianshot", "adaptive_graph"])
def test_default_base_mean_matches_python(fewshot, tmp_path, blobs, method):
    path = tmp_path / "bank.npz"
    save_bank(Bank(*blobs, base_mean=blobs[0].mean(axis=0)), path)
    loaded = load_bank(path)
    evaluate_bank = partial(evaluate, loaded.features, loaded.names, method, episodes=20)
    output = fewshot("evaluate", path, "--method", method, "--episodes", 20, "--json").stdout
    assert (
        json.loads(output)["mean"]
        == evaluate_bank().mean
        == evaluate_bank(base_mean=loaded.base_mean).mean
    )
    assert (
        evaluate_bank(base_mean=None).mean
        == evaluate(*blobs, method, episodes=20).mean
        != evaluate_bank().mean
    )


def test_user_function_is_tuned_and_written_to_table(fewshot, tmp_path, monkeypatch):
    (tmp_path / "user_methods.py").write_text(
        "from fsl_helpers import METHODS\n"
        "def signed(support, labels, query, sign=-1):\n"
        "    return sign * METHODS['protonet'](support, labels, query)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = ["--episodes", 20, "--tuning-episodes", 10, "--grid", "sign", "-1,1", "--no-whiten"]
    methods = ["--method", "user_methods:signed", "--method", "protonet"]
    process = fewshot("evaluate", BUNDLED_BANK, *methods, *options, "--out", "table.csv")
    assert "sign=1" in process.stdout
    table = pd.read_csv("table.csv")
    assert table["method"].tolist() == ["user_methods:signed", "protonet"]
    assert table["accuracy"][0] == table["accuracy"][1] > 40


def test_against_same_method_uses_default_settings(fewshot, tmp_path, blobs):
    path = tmp_path / "bank.npz"
    save_bank(Bank(*blobs), path)
    options = ["--episodes", 20, "--against", "matching", "--json", "-p", "scale", 100, "--shot", 5]
    summary = json.loads(fewshot("evaluate", path, "--method", "matching", *options).stdout)
    run = partial(evaluate, *blobs, "matching", episodes=20, shot=5)
    assert summary["difference"]["mean"] == (run(scale=100) - run()).mean != 0
