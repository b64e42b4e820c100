"""`fewshot classify` with the user's labels, class names and saved models."""

import csv
import shutil

import pytest

from fsl_helpers import load_bank
from fsl_helpers.estimators import LabellingSession, Suggestion
from fsl_helpers.utils.tables import write_csv
from tests.support.piles import write_pile
from tests.support.user_data import save_shape, write_shape_support


@pytest.fixture
def classify(fewshot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, output_name="out.csv", encoder="bundled"):
        options = ["--out", output_name, *(["--encoder", encoder] if encoder else [])]
        result = fewshot("classify", *arguments.split(), *options)
        if result.returncode == 0:
            lines = (tmp_path / output_name).read_text("utf-8-sig").splitlines()
            result.records = list(csv.DictReader(lines))
        return result

    return run


def write_records(path, records):
    write_csv(path, list(records[0]), [list(record.values()) for record in records])


def get_user_labels(result):
    return {row["item"]: row["label"] for row in result.records if row["label_source"] != "model"}


def test_partly_labelled_sheet_keeps_a_wrong_label_and_flags_it(classify, tmp_path):
    truth = write_pile(tmp_path / "sheet.csv", label_count=30)
    with (tmp_path / "sheet.csv").open("a") as stream:
        stream.write("onion oven,a,sport\n1987,b,travel\nzebra quartz,c,\nonion oven,d,\n")
    result = classify("sheet.csv")
    *records, wrong, unusable, outlier, copy = result.records
    assert {row["item"]: row["label"] for row in records} == truth
    assert [row["label_source"] for row in records] == ["user"] * 30 + ["model"] * 30
    assert [wrong[name] for name in ("label", "suspected_error", "runner_up")] == [
        "sport",
        "1",
        "kitchen",
    ]
    assert "'sport' may be 'kitchen'" in result.stdout
    assert (unusable["label"], copy["label"], outlier["outlier"]) == ("travel", "sport", "1")
    assert float(outlier["similarity"]) < min(float(row["similarity"]) for row in records[30:])
    assert all(row["runner_up"] in set(truth.values()) - {row["label"]} for row in records[30:])


def test_corrections_survive_two_rounds_and_sorting(classify, tmp_path):
    write_pile(tmp_path / "sheet.csv", label_count=6)
    result = classify("sheet.csv")
    expected = get_user_labels(result)
    for index in (10, 20):
        row = result.records[index]
        row["label"] = expected[row["item"]] = f"new {index}"
        write_records(tmp_path / "corrected.csv", result.records[::-1])
        result = classify("corrected.csv", f"round-{index}.csv")
        assert get_user_labels(result) == expected
    assert all(int(row["row"]) == int(row["id"][2:]) + 2 for row in result.records)
    assert "95% interval" not in result.stdout


def test_corrected_image_predictions_join_the_support(classify, tmp_path):
    write_shape_support(tmp_path / "support")
    for seed in (7, 8):
        save_shape(tmp_path / f"pile/{seed}.png", "ring", seed)
    records = classify("support pile").records
    records[0]["label"] = "oval"
    write_records(tmp_path / "out.csv", records)
    assert "labels of yours that would be overwritten" in classify("support pile").stderr
    assert "no label of yours: 'ring'" in classify("out.csv", "next.csv").stderr
    for arguments in ("support pile --labels out.csv", "support out.csv"):
        result = classify(arguments, "next.csv")
        assert get_user_labels(result) == {"7.png": "oval"}
        assert "'bar' (3), 'oval' (1), 'ring' (3)" in result.stdout


def test_audit_is_requested_then_reported(classify, tmp_path):
    truth = write_pile(tmp_path / "sheet.csv", label_count=9)
    records = classify("sheet.csv --audit 20").records
    audit = [row for row in records if row["label_source"] == "audit"]
    assert [row["label"] for row in audit] == [""] * 20
    for index, row in enumerate(audit):
        row["label"] = "other" if index < 5 else row["predicted_label"]
    write_records(tmp_path / "audited.csv", records)
    output = classify("sheet.csv --labels audited.csv", "next.csv").stdout
    assert f"{len(set(truth.values()))} classes: 'kitchen' (3)" in output
    assert "Audited accuracy of the 31 predictions: 75% (95% interval" in output
    assert "0 of 5" in output


@pytest.mark.parametrize("arguments", ["pile.csv --labels labels.csv", "labels.csv pile.csv"])
def test_labelling_tool_file_is_accepted(arguments, classify, tmp_path):
    truth = write_pile(tmp_path / "pile.csv")
    session = LabellingSession.from_path("pile.csv", "labels.csv", encoder="tfidf")
    for index, topic in enumerate(list(truth.values())[:20]):
        session.record_label(Suggestion(index, is_audit=index >= 9), topic)
    result = classify(arguments)
    assert get_user_labels(result) == dict(list(truth.items())[:20])
    assert "from 11 random items" in result.stdout


def test_saved_model_repeats_the_predictions(classify, tmp_path):
    write_pile(tmp_path / "support.csv", 9, label_count=9)
    (tmp_path / "new.txt").write_text("roast the onion\nthe ferry was late\n")
    expected = classify("support.csv new.txt --save-model model.safetensors").records
    (tmp_path / "support.csv").unlink()
    assert classify("model.safetensors new.txt", encoder=None).records == expected
    save_shape(tmp_path / "ring.png", "ring", 0)
    assert "takes texts, not images" in classify("model.safetensors ring.png", encoder=None).stderr
    assert "fixes --encoder" in classify("model.safetensors new.txt").stderr


def test_class_names_work_alone_and_with_examples(classify, tmp_path):
    (tmp_path / "new.txt").write_text("roast the onion\nthe ferry was late\na late goal\n")
    records = classify("new.txt --classes onion,ferry,goal").records
    assert [row["label"] for row in records] == ["onion", "ferry", "goal"]
    (tmp_path / "support.csv").write_text(
        "text,label\nonion soup roast,kitchen\nthe ferry was slow,travel\n"
    )
    records = classify("support.csv new.txt --classes goal").records
    assert [row["label"] for row in records] == ["kitchen", "travel", "goal"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pile.csv", "has no labels to learn from"),
        ("pile.csv --classes one", "at least two names"),
        ("sheet.csv --classes Sport,other", "may or may not be one class"),
        ("sheet.csv --review page.txt", "ends in .html"),
        ("model.safetensors", "Give the items to label"),
    ],
)
def test_invalid_arguments_are_explained(arguments, message, classify, tmp_path):
    write_pile(tmp_path / "pile.csv")
    write_pile(tmp_path / "sheet.csv", label_count=6)
    assert message in classify(arguments).stderr
    assert not (tmp_path / "out.csv").exists()


def test_embed_takes_an_unlabelled_pile(fewshot, tmp_path):
    write_pile(tmp_path / "pile.csv")
    write_pile(tmp_path / "sheet.csv", label_count=6)
    shutil.copytree(write_shape_support(tmp_path / "support") / "bar", tmp_path / "images")
    for name, options, row_count, has_labels in [
        ("pile.csv", [], 60, False),
        ("images", [], 3, False),
        ("sheet.csv", [], 6, True),
        ("sheet.csv", ["--unlabelled"], 60, False),
    ]:
        output_path = tmp_path / "bank.npz"
        fewshot("embed", tmp_path / name, "--encoder", "bundled", "--out", output_path, *options)
        labels = load_bank(output_path).labels.tolist()
        assert [bool(label) for label in labels] == [has_labels] * row_count
