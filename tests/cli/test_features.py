"""`fewshot classify` and `fewshot embed`, on directories and tables."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partialmethod

import numpy as np
import pytest
import torch
from PIL import Image
from tqdm import tqdm

from fsl_helpers import load_bank
from fsl_helpers.data.bundled import mnist_subset
from fsl_helpers.data.user import image_files
from fsl_helpers.data.user.image_files import read_image
from fsl_helpers.data.user.label_files import PREDICTION_COLUMNS
from fsl_helpers.errors import UserError
from fsl_helpers.estimators import labelling
from fsl_helpers.nets import backbone
from fsl_helpers.utils import tables
from tests.support.user_data import (
    save_shape,
    save_tiny_timm,
    write_shape_support,
)

SUPPORT_TEXTS = "text,label\nfry the onion,kitchen\nthe ferry was late,travel\n"

ROWS = [
    ['Café prices rose, and "fell"; again', "NA"],
    ["Crude oil\nis dearer – €5", "007"],
    ["Tin is mined", "=1+1"],
]


@pytest.fixture
def support(tmp_path):
    return write_shape_support(tmp_path / "support")


@pytest.fixture
def classify(fewshot, tmp_path):
    def run(support, query, *options, encoder="bundled"):
        output_path = tmp_path / "out.csv"
        result = fewshot(
            "classify", support, query, "--out", output_path, "--encoder", encoder, *options
        )
        if result.returncode == 0:
            lines = output_path.read_text("utf-8").splitlines()
            result.header, *result.rows = csv.reader(lines)
            result.records = list(csv.DictReader(lines))
        return result

    return run


def save_stripes(path, is_horizontal, size=(50, 40), mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, columns = np.indices((64, 64))
    image = Image.fromarray(((rows if is_horizontal else columns) // 6 % 2 * 255).astype(np.uint8))
    image.resize(size).convert(mode).save(path)


@pytest.fixture
def photos(tmp_path):
    save_stripes(tmp_path / "support/cat/1.JPG", True)
    save_stripes(tmp_path / "support/cat/2019/june/кот.png", True, (90, 120), "RGBA")
    save_stripes(tmp_path / "support/dog é/1.bmp", False, mode="L")
    for index in range(7):
        save_stripes(tmp_path / f"query/{index % 2}/{index}.png", index % 2, (60 + index, 70))
    for name in (".DS_Store", "cat/._1.JPG", "cat/Thumbs.db", "__MACOSX/cat/._1.JPG"):
        (tmp_path / "support" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "support" / name).write_bytes(b"\0\5\26\7")
    return tmp_path / "support", tmp_path / "query"


def format_csv(rows):
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    return stream.getvalue()


@pytest.fixture
def table_arguments(tmp_path):
    support = [["Body", "Topic"], *ROWS, ["", "NA"], ["No label", ""]]
    query = [["id", "Body"], [1, "oil is dear"], [2, " "], [3, "-café"], [4, "1987"], [5, "tin"]]
    for name, rows in {"support.csv": support, "query.tsv": query}.items():
        (tmp_path / name).write_text(format_csv(rows), encoding="utf-8", newline="")
    options = ["--text-column", "body", "--label-column", "topic", "--encoder", "tfidf"]
    return ["classify", tmp_path / "support.csv", tmp_path / "query.tsv", *options]


def test_classify_directory_or_file(classify, photos, monkeypatch):
    # On a slow machine, a progress bar would appear on stderr.
    monkeypatch.setattr(tqdm, "__init__", partialmethod(tqdm.__init__, disable=True))
    result = classify(*photos)
    assert result.returncode == 0
    assert result.stderr == ""
    assert {row["item"]: row["label"] for row in result.records} == {
        f"{n % 2}/{n}.png": "cat" if n % 2 else "dog é" for n in range(7)
    }
    assert all(0.5 < float(row["probability"]) <= 1 for row in result.records)
    assert "'cat' (2), 'dog é' (1)" in result.stdout
    (row,) = classify(photos[0], photos[1] / "1/3.png").records
    assert row["item"] == "3.png"
    assert row["label"] == "cat"


def test_unreadable_files_are_reported(classify, photos):
    support, query = photos
    content = (support / "cat/1.JPG").read_bytes()
    (query / "cut.jpg").write_bytes(content[:-80])
    (query / "empty.png").touch()
    (query / "notes.txt").write_text("hello")
    (query / "gone.png").symlink_to(query / "nowhere")
    (query / "loop").symlink_to(query)
    (support / "cat/bad.jpg").write_text("<html>")
    save_stripes(support / "loose.png", True)
    save_stripes(query / ".old/1.png", True)
    result = classify(support, query)
    assert result.returncode == 0
    for name in ("cut.jpg", "empty.png", "notes.txt", "gone.png", "loop", "bad.jpg", "loose.png"):
        assert name in result.stderr
    assert ".old: a hidden directory" in result.stderr
    unlabelled_items = {
        row["item"] for row in result.records if not row["label"] and not row["probability"]
    }
    assert unlabelled_items == {"cut.jpg", "empty.png", "gone.png"}
    assert len(result.records) == 10


def test_size_limits_precede_decoding(classify, photos, monkeypatch):
    Image.new("1", (9000, 9000)).save(photos[1] / "wide.png")
    with (photos[1] / "heavy.jpg").open("wb") as stream:
        stream.truncate(image_files.MAX_FILE_BYTES + 1)
    result = classify(*photos)
    assert "wide.png: more pixels than the limit of 80 million" in result.stderr
    assert "heavy.jpg: larger than the limit of 200 MB" in result.stderr
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(UserError, match="more pixels"):
        read_image(photos[1] / "wide.png", 32)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda support: shutil.rmtree(support),
            "does not exist. Expected one directory for each class",
        ),
        (
            lambda support: (shutil.rmtree(support), support.mkdir()),
            "no directories of images. Expected one directory",
        ),
        (lambda support: shutil.rmtree(support / "cat"), "At least two classes"),
        (
            lambda support: (
                (support / "cat").rename(support / "train"),
                (support / "dog é").rename(support / "Test"),
            ),
            "splits",
        ),
        (lambda support: (support / "bird").mkdir(), "no images: bird"),
        (
            lambda support: (support / "dog é/1.bmp").write_text("x"),
            "'dog é' has no usable example",
        ),
    ],
)
def test_invalid_support_preserves_output(corrupt, message, classify, photos, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    corrupt(photos[0])
    result = classify(*photos)
    assert result.returncode == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert message in result.stderr


@pytest.mark.parametrize("offset", [0, 5000])
def test_dim_16_bit_images_are_classified_by_content(offset, classify, support, tmp_path):
    for shape in ("bar", "ring"):
        save_shape(tmp_path / f"query/{shape}.png", shape, 9, 135 + offset, 365 + offset)
    assert [row[1] for row in classify(support, tmp_path / "query").rows] == ["bar", "ring"]


def test_brightness_separates_classes(classify, tmp_path):
    for seed, (name, low) in enumerate([("bright", 900), ("dark", 300)]):
        save_shape(tmp_path / f"support/{name}/1.png", "ring", seed, low, low + 200)
        save_shape(tmp_path / f"{name}.png", "ring", 9, low, low + 200)
    for name in ("bright", "dark"):
        ((_, label, *_),) = classify(tmp_path / "support", tmp_path / f"{name}.png").rows
        assert label == name


def test_embed_scales_high_depth_images(fewshot, support, tmp_path):
    fewshot("embed", support, "--encoder", "bundled", "--out", tmp_path / "bank.npz")
    features = load_bank(tmp_path / "bank.npz").features
    assert features[0] @ features[1] > features[0] @ features[3] + 0.05


def test_classify_image_table(classify, support, tmp_path):
    rows = [f"{path.name},{path.parent.name}\n" for path in support.glob("*/*")]
    (tmp_path / "support.csv").write_text("image,label\n" + "".join(rows))
    (tmp_path / "test.csv").write_text("image,site\n0.png,north\n")
    save_shape(tmp_path / "test/0.png", "ring", 9)  # support/bar/0.png has the same name
    (row,) = classify(tmp_path / "support.csv", tmp_path / "test.csv").rows
    assert row[:2] + row[-3:] == ["0.png", "ring", "test/0.png", "2", "north"]
    assert classify(tmp_path / "support.csv", tmp_path / "test").rows == [row[:-2]]


def test_query_as_class_directory_is_rejected(classify, photos):
    assert (
        "would count as a class" in classify(photos[0], photos[1].rename(photos[0] / "new")).stderr
    )


@pytest.mark.parametrize("query", ["new/2024/june", "new/2024/june/1.png", "../linked"])
def test_query_inside_support_is_rejected(query, classify, support):
    save_shape(support / "new/2024/june/1.png", "ring", 9)
    (support.parent / "linked").symlink_to(support / "new")
    assert "'new' would count as a class" in classify(support, support / query).stderr


def test_query_linked_from_support_is_rejected(classify, support, tmp_path):
    save_shape(tmp_path / "query/1.png", "ring", 9)
    (support / "new").symlink_to(tmp_path / "query")
    assert "'new' would count as a class" in classify(support, tmp_path / "query").stderr


def test_classify_support_as_query(classify, support):
    assert [row[1] for row in classify(support, support).rows] == ["bar"] * 3 + ["ring"] * 3


def test_mostly_unusable_support_is_rejected(classify, support):
    for index in range(7):
        (support / f"bar/{index}.jpg").write_text(f"not an image {index}")
    result = classify(support, support)
    assert result.returncode == 1
    assert "Most of the support is unusable: 7 of 13" in result.stderr


def test_csv_escapes_formulas_and_surrogates(classify, photos):
    (photos[0] / "cat").rename(photos[0] / "=1+1")
    shutil.copy(photos[1] / "1/1.png", photos[1] / "@SUM(A1).png")
    shutil.copy(photos[1] / "1/1.png", photos[1] / os.fsdecode(b"caf\xe9.png"))
    labels = {row["item"]: row["label"] for row in classify(*photos).records}
    assert labels["'@SUM(A1).png"] == labels["caf\\udce9.png"] == "'=1+1"


@pytest.mark.parametrize("chunk_size", [10_000, 2])
def test_classify_texts_in_row_order(chunk_size, fewshot, table_arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "_QUERY_CHUNK_SIZE", chunk_size)
    result = fewshot(*table_arguments, "--out", tmp_path / "new/out.csv")
    rows = list(csv.reader((tmp_path / "new/out.csv").read_text(encoding="utf-8").splitlines()))
    assert rows[0][:3] + rows[0][-2:] == ["item", "label", "probability", "row", "id"]
    assert [row[-2:] for row in rows[1:]] == [[str(n + 1), str(n)] for n in range(1, 6)]
    assert [row[:2] for row in rows[1:]] == [
        ["oil is dear", "007"],
        ["", ""],
        ["'-café", "NA"],
        ["1987", ""],
        ["tin", "'=1+1"],
    ]
    assert [
        line.removeprefix(f"Skipped {tmp_path}")[1:] for line in result.stderr.splitlines()
    ] == [
        "support.csv, row 5: the text is empty.",
        "support.csv, row 6: it has no label.",
        "query.tsv, row 3: the text is empty.",
        "query.tsv, row 5: tfidf recognises nothing in it.",
    ]


def test_output_keeps_query_columns(classify, tmp_path):
    (tmp_path / "support.csv").write_text(SUPPORT_TEXTS)
    (tmp_path / "query.csv").write_text(
        "id,text,Label,query_label,row\n007,the onion,x,y,-1e-5\n\n008,the ferry,,,\n"
    )
    result = classify(tmp_path / "support.csv", tmp_path / "query.csv", encoder="tfidf")
    other_columns = ["id", "query_query_Label", "query_label", "query_row"]
    assert result.header == [*PREDICTION_COLUMNS, "row", *other_columns]
    assert [row[:2] + row[-5:] for row in result.rows if row[0]] == [
        ["the onion", "kitchen", "2", "007", "x", "y", "-1e-5"],
        ["the ferry", "travel", "4", "008", "", "", ""],
    ]


def test_encoding_applies_to_both_tables(classify, fewshot, tmp_path):
    support, query = tmp_path / "support.csv", tmp_path / "query.csv"
    support.write_text("text,label\nчайник,кухня\nпоезд,дорога\n", "iso8859_5")
    query.write_text("text\nпоезд\n", "iso8859_5")
    (row,) = classify(support, query, "--encoding", "iso8859_5", encoder="tfidf").rows
    assert row[:2] == ["поезд", "дорога"]
    options = ["--encoder", "tfidf", "--encoding", "iso8859_5", "--out", tmp_path / "bank.npz"]
    fewshot("embed", support, *options)
    assert load_bank(tmp_path / "bank.npz").names.tolist() == ["кухня", "дорога"]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["classify", "absent", "absent"], "out.csv"),
        (["embed", "absent"], "out.npz"),
        (["embed", "mnist"], "out.npz"),
        (["run", "00"], "runs"),
        (["sweep", "00", "--grid", "absent"], "sweep"),
        (["publish", "00"], "site"),
        (["grade", "."], "grades.csv"),
    ],
)
def test_unwritable_output_is_rejected_first(arguments, name, fewshot, tmp_path):
    (tmp_path / "file").touch()
    result = fewshot(*arguments, "--out", tmp_path / "file/new" / name)
    assert result.returncode == 1
    assert result.stdout == ""
    assert "Cannot write to" in result.stderr


def test_image_as_output_is_rejected(fewshot, photos):
    result = fewshot("classify", *photos, "--out", photos[1] / "0/0.png", "--encoder", "bundled")
    assert "ends in .csv" in result.stderr


def test_input_as_output_is_rejected(fewshot, table_arguments, tmp_path):
    before = table_arguments[1].read_bytes()
    (tmp_path / "link.csv").symlink_to(table_arguments[1])
    for output_path in (table_arguments[1], tmp_path / "link.csv"):
        assert "is an input" in fewshot(*table_arguments, "--out", output_path).stderr
    assert table_arguments[1].read_bytes() == before


def test_failed_write_preserves_output(fewshot, table_arguments, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    (tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(tables, "_escape_formula", raise_disk_full)
    assert fewshot(*table_arguments, "--out", tmp_path / "out.csv").returncode == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [["classify", "absent", "absent", "--out", "out.csv"], ["embed", "absent", "--out", "out.npz"]],
    ids=["classify", "embed"],
)
def test_invalid_input_is_rejected_without_importing_torch(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "fsl_helpers", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "absent does not exist" in result.stderr
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_cache_is_keyed_by_content(classify, photos, monkeypatch):
    first_records, batch_sizes, forward = classify(*photos).records, [], backbone.ResNet.forward
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda net, inputs, _: (
            batch_sizes.append(len(inputs[0])) if type(net).forward is forward else None
        )
    )
    with hook:
        (photos[1] / "0/0.png").rename(photos[1] / "0/00.png")
        assert [row["probability"] for row in classify(*photos).records] == [
            row["probability"] for row in first_records
        ]
        assert batch_sizes == []
        save_stripes(photos[1] / "0/00.png", True, (33, 33))
        assert classify(*photos).records[0]["label"] == "cat"
        assert batch_sizes == [1, 1]  # the one new image, and its mirror image


def test_corrupt_cache_is_reported(classify, photos, cache):
    classify(*photos)
    next(cache.rglob("*.sqlite")).write_text("not a database" * 100)
    assert "safe to delete" in classify(*photos).stderr


def test_hub_failure_suggests_offline_encoders(classify, photos, monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", raise_connection_error)
    result = classify(*photos, encoder="default")
    assert result.returncode == 1
    assert "--encoder bundled" in result.stderr
    assert "--encoder tfidf" in result.stderr


@pytest.mark.slow
def test_embed_with_timm_directory(fewshot, photos, tmp_path):
    rng = np.random.default_rng(0)
    # `evaluate` counts near duplicates as one item.
    for path in sorted(photos[1].rglob("*.png")):
        noise = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.blend(Image.open(path).resize((32, 32)), Image.fromarray(noise), 0.3).save(path)
    banks = []
    for seed in (0, 1):
        save_tiny_timm(tmp_path / "model", seed)
        options = ["--encoder", tmp_path / "model", "--image-size", 32, "--out", tmp_path / "b.npz"]
        result = fewshot("embed", photos[1], *options)
        assert result.returncode == 0, result.stderr
        banks.append(load_bank(tmp_path / "b.npz"))
    assert banks[0].outside_data
    assert banks[0].names.tolist() == list("0000111")
    assert not np.allclose(banks[0].features, banks[1].features, atol=0.01)
    options = ["--method", "protonet", "--way", 2, "--query", 2, "--episodes", 50, "--json"]
    result = fewshot("evaluate", tmp_path / "b.npz", *options)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["mean"] > 90


@pytest.mark.slow
def test_embed_catalogued_dataset(fewshot, tmp_path, monkeypatch):
    digits = mnist_subset()
    subset = replace(
        digits, name="mnist", split=np.where(np.arange(13_000) % 100, "unused", digits.split)
    )
    monkeypatch.setattr("fsl_helpers.data.store.load_dataset", lambda name: subset)
    save_tiny_timm(tmp_path / "model")
    options = ["--backbone", tmp_path / "model", "--image-size", 32, "--out", tmp_path / "b.npz"]
    result = fewshot("embed", "mnist", *options)
    assert result.returncode == 0, result.stderr
    bank = load_bank(tmp_path / "b.npz")
    assert bank.outside_data
    assert bank.dataset == "mnist"
    assert len(bank.labels) == 130
    assert np.array_equal(bank.labels, digits.labels[::100])
