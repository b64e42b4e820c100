import errno
import operator
import pickle
from functools import partial

import numpy as np
import pytest

from fsl_helpers import UserError, evaluate, load_bank
from fsl_helpers.data import bank as bank_module
from fsl_helpers.data.bank import Bank, get_cached_bank, save_bank


@pytest.fixture
def write_npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "bank.npz", **arrays)
        return tmp_path / "bank.npz"

    return save


def test_bundled_splits_are_disjoint(bank):
    classes = {split: set(bank.part(split).names) for split in ("train", "heldout", "val", "test")}
    assert [len(names) for names in classes.values()] == [64, 64, 16, 20]
    assert len(set().union(*classes.values())) == 100
    assert len(set(bank.ids)) == len(bank.ids)
    assert len(bank.part("test").labels) == 12_000
    assert not bank.outside_data


def test_save_load_round_trip(bank, tmp_path):
    subset = bank.select_rows(np.arange(0, 20_000, 100))
    save_bank(subset, tmp_path / "copy.npz")
    np.testing.assert_equal(vars(load_bank(tmp_path / "copy.npz")), vars(subset))


def test_failed_write_keeps_existing_file(write_npz):
    path = write_npz(features=np.eye(2), labels=[0, 1])
    with pytest.raises(ValueError, match="allow_pickle"):
        save_bank(Bank(np.eye(2), np.array(["a", "b"], dtype=object)), path)
    assert load_bank(path).labels.tolist() == [0, 1]
    assert [file.name for file in path.parent.iterdir()] == ["bank.npz"]


def test_load_normalizes_arrays(write_npz):
    path = write_npz(
        Features=np.eye(3, dtype=int),
        LABELS=np.array([[0.0], [1.0], [1.0]]),
        class_names=np.array(["é".encode(), b"b"]),
        split=["Base", " NOVEL ", "test"],
        base_mean=np.zeros((1, 3)),
        notes=np.array([{"ignored": "and never unpickled"}]),
    )
    assert load_bank(path).names.tolist() == ["é", "b", "b"]
    assert load_bank(path).get_test_split().labels.tolist() == [1, 1]


def test_duplicate_class_names_get_suffix():
    bank = Bank(np.eye(3), np.arange(3), np.array(["crane", "dog", "crane"]))
    assert bank.names.tolist() == ["crane (0)", "dog", "crane (2)"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": [0]}, r"labels has shape \(1,\)"),
        ({"labels": np.array(["a", "b"], dtype=object)}, "labels holds Python objects"),
        ({"features": np.ones(2)}, r"shape \(rows, dim\)"),
        ({"class_names": ["only one"]}, "labels run from 0 to 1"),
        ({"base_mean": [0, np.nan]}, "base_mean must be finite"),
        ({"format_version": 2}, "newer fsl-helpers"),
        ({"outside_data": "no"}, "single bool"),
        ({"split": ["train", "val"]}, "no split 'test'; it has train, val"),
    ],
)
def test_invalid_bank_error(write_npz, arrays, message):
    path = write_npz(**{"features": np.eye(2), "labels": [0, 1]} | arrays)
    with pytest.raises(UserError, match=message):
        load_bank(path).get_test_split()


def test_invalid_file_error(write_npz, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="needs features and labels; this has X, y"):
        load_bank(write_npz(X=np.eye(2), y=[0, 1]))
    path = write_npz(features=np.eye(2), labels=[0, 1])
    for content in (b"", b"<html>", pickle.dumps({}), path.read_bytes()[:-30]):
        (tmp_path / "other.npz").write_bytes(content)
        with pytest.raises(UserError, match=r"other\.npz: not an \.npz"):
            load_bank(tmp_path / "other.npz")
    monkeypatch.setattr(bank_module, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="exceed the limit"):
        load_bank(path)


def get_default_base_mean(features, labels, **bound_settings):
    """Return the `base_mean` that `evaluate` passes to a method."""
    received = []

    def record_base_mean(support, support_labels, query, *, base_mean=None):
        received.append(base_mean)
        return query[:, :, :5]

    evaluate(features, labels, partial(record_base_mean, **bound_settings), episodes=1)
    return received[0]


def assign_in_place(features):
    features[:] = features - 1
    return features


@pytest.mark.parametrize(
    ("transform", "keeps_base_mean"),
    [
        (lambda x: x[::-1], True),
        (lambda x: x[np.arange(800), :], True),
        (lambda x: x.astype("float64").copy(), True),
        (lambda x: pickle.loads(pickle.dumps(x)), True),
        (lambda x: x[:, ::-1], False),
        (lambda x: x - x.base_mean, False),
        (lambda x: x @ np.eye(24), False),
        (lambda x: operator.imul(x, 2), False),
        (assign_in_place, False),
        (np.sqrt, False),
    ],
)
def test_base_mean_applies_only_to_untransformed_features(blobs, transform, keeps_base_mean):
    features = transform(Bank(*blobs, base_mean=np.ones(24)).features)
    assert (get_default_base_mean(features, blobs[1]) is not None) == keeps_base_mean


def test_bound_base_mean_is_not_overridden(blobs):
    features = Bank(*blobs, base_mean=np.ones(24)).features
    assert get_default_base_mean(features, blobs[1], base_mean=7) == 7
    assert get_default_base_mean(features, blobs[1], base_mean=None) is None


def test_fingerprint_covers_split_and_base_mean(blobs):
    split = np.array(["val", "test"] * 400)
    options = [{}, {"split": split}, {"split": split[::-1]}]
    options += [{"base_mean": np.full(24, value)} for value in (0.0, 1.0)]
    assert len({Bank(*blobs, **option).fingerprint for option in options}) == len(options)


def test_nan_label_error(write_npz):
    with pytest.raises(UserError, match=r"bank\.npz: No label in 1 of 3 rows: 2"):
        load_bank(write_npz(features=np.eye(3), labels=[0, 1, np.nan]))


def test_read_only_cache(blobs, monkeypatch, caplog):
    get_cached_bank("old", lambda: Bank(*blobs))

    def refuse_write(path):
        raise OSError(errno.EROFS, "Read-only file system")

    # File permissions would not stop a test that runs as root.
    monkeypatch.setattr(bank_module, "write_atomically", refuse_write)
    assert np.array_equal(get_cached_bank("old", pytest.fail).features, blobs[0])
    assert np.array_equal(get_cached_bank("new", lambda: Bank(*blobs)).features, blobs[0])
    assert "Read-only file system" in caplog.text


def test_bundled_bank_by_name(bank):
    assert load_bank("mini-imagenet").fingerprint == bank.fingerprint
    assert load_bank("reuters-minilm").dataset == "reuters-subset"
    with pytest.raises(UserError, match="The bundled ones are: mini-imagenet"):
        load_bank("mini-imagent")


@pytest.mark.parametrize(("val", "val_count"), [(0.5, 4), (0.25, 2), (5, 5)])
def test_split_by_class(blobs, val, val_count):
    features, labels = blobs
    bank = Bank(features, np.where(np.arange(800) < 10, "", labels)).split_by_class(val)
    val_classes, test_classes = (set(bank.part(split).labels) for split in ("val", "test"))
    assert (len(val_classes), len(test_classes), len(bank.labels)) == (
        val_count,
        8 - val_count,
        790,
    )
    assert val_classes.isdisjoint(test_classes)


@pytest.mark.parametrize("val", [0.1, 7, 1.0, 2.5])
def test_split_by_class_needs_two_classes_in_each_split(blobs, val):
    with pytest.raises(UserError, match="at least 2"):
        Bank(*blobs).split_by_class(val)
