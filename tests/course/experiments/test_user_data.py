"""Lesson 12's experiment on a user's collection."""

from unittest.mock import Mock

import numpy as np
import pytest

from fsl_helpers import evaluate, load_bank
from fsl_helpers.course.experiments.user_data import (
    FASHION_FEATURES,
    UserDataExperiment,
    load_lesson_table,
    read_lesson_collections,
    write_samples,
)
from fsl_helpers.data.user.collection import read_collection
from fsl_helpers.errors import UserError
from tests.support.user_data import save_shape


def test_load_images_uses_shared_intensity_range(tmp_path):
    for label, low in {"bright": 3000, "dark": 300}.items():
        for seed, shape in enumerate(["bar", "ring"]):
            save_shape(tmp_path / f"images/{label}/{shape}.png", shape, seed, low, low + 200)
    lesson = Mock(device="cpu", parameters={"seed": 0})
    experiment = UserDataExperiment.from_collection(
        read_collection(tmp_path / "images"), "bundled", 1, lesson
    )
    bright, *_, dark = experiment.load_images(experiment.items, image_size=32)
    assert bright.shape == (32, 32, 3)
    assert bright.min() > dark.max()


def test_user_path_defaults_to_the_bundled_encoder(tmp_path):
    for label in ("bar", "ring"):
        for seed, shape in enumerate(["bar", "ring"]):
            low = 3000 if label == "bar" else 300
            save_shape(tmp_path / f"images/{label}/{shape}.png", shape, seed, low, low + 200)
    lesson = Mock(device="cpu", parameters={"seed": 0, "profile": "quick", "path": "images"})
    collection = read_collection(tmp_path / "images")
    experiment = UserDataExperiment.from_collection(collection, None, 1, lesson)
    assert experiment.encoder.name == "bundled"
    assert experiment.baseline_features.shape == (4, 28 * 28 * 3)
    assert np.linalg.norm(experiment.baseline_features, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("index", "baseline_name"), [(0, "raw pixels"), (1, "TF-IDF")])
def test_precomputed_sample_features_beat_the_baseline(index, baseline_name, tmp_path, cache):
    lesson = Mock(device="cpu", parameters={"seed": 0, "profile": "quick", "path": ""})
    collection = read_collection(write_samples(lesson, tmp_path)[index])
    experiment = UserDataExperiment.from_collection(collection, None, None, lesson)
    result, baseline = (
        evaluate(features, experiment.labels, "protonet", episodes=100, **experiment.protocol)
        for features in (experiment.features, experiment.baseline_features)
    )
    assert (result - baseline).mean > 3
    assert experiment.baseline_name == baseline_name
    assert "pretrained on outside data" in str(experiment.encoder)
    assert not cache.exists()


def test_fashion_features_are_marked_as_outside_data():
    bank = load_bank(FASHION_FEATURES)
    assert bank.outside_data
    assert bank.features.shape == (500, 384)


def make_table_lesson(path, **parameters):
    columns = {"text_column": "text", "label_column": "label", "sheet": None}
    return Mock(
        parameters={"path": path, "seed": 0, "shots": [1], "query": 3} | columns | parameters
    )


def test_table_classes_are_dealt_to_separate_splits(tmp_path):
    rows = [f"some words {n},class {n % 7}\n" for n in range(28)] + [
        "few words,rare\n",
        "42,rare\n",
    ]
    (tmp_path / "table.csv").write_text("text,label\n" + "".join(rows))
    dataset = load_lesson_table(make_table_lesson(tmp_path / "table.csv", way=2))
    class_splits = set(zip(dataset.classes[dataset.labels], dataset.split, strict=True))
    expected = ["test"] * 2 + ["train"] * 3 + ["unused"] + ["val"] * 2
    assert sorted(split for _, split in class_splits) == expected
    with pytest.raises(UserError, match=r"needs 15 classes .* has 7\. Set way to 2"):
        load_lesson_table(make_table_lesson(tmp_path / "table.csv", way=5))


def test_unlabelled_path_is_referred_to_pile(tmp_path):
    (tmp_path / "inbox.txt").write_text("one text\nanother text\n")
    with pytest.raises(UserError, match="as the parameter pile"):
        read_lesson_collections(make_table_lesson(tmp_path / "inbox.txt"), tmp_path)
