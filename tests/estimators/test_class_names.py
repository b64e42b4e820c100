"""FewShotClassifier with class names."""

import numpy as np
import pytest

from fsl_helpers import FewShotClassifier, UserError
from fsl_helpers.data.bank import Bank
from fsl_helpers.estimators import describe_accuracy

CLASSES = np.array(list("abcd"))
NAMES = Bank(np.eye(24)[:4], CLASSES)


def draw_rows(count, seed):
    indices = np.arange(count) % 4
    noise = np.random.default_rng(seed).normal(size=(count, 24))
    return 2.5 * np.eye(24)[indices] + noise, CLASSES[indices]


def test_names_alone():
    classifier = FewShotClassifier().fit(names=NAMES.select_rows(np.array([2, 0, 3, 1])))
    details = classifier.predict_details(np.eye(24)[[1, 3]] + 0.5 * np.eye(24)[0])
    assert (details.label.tolist(), details.runner_up.tolist()) == (["b", "d"], ["a", "a"])
    assert not details.is_outlier.any()
    assert describe_accuracy(classifier).startswith("No accuracy estimate")


def test_good_names_improve_one_example():
    support, queries = draw_rows(4, 0), draw_rows(400, 1)
    alone = FewShotClassifier().fit(*support).score(*queries)
    assert FewShotClassifier().fit(*support, names=NAMES).score(*queries) > alone + 0.15


def test_examples_override_wrong_names():
    support, queries = draw_rows(40, 0), draw_rows(400, 1)
    wrong_names = Bank(NAMES.features, np.roll(CLASSES, 1))
    alone = FewShotClassifier().fit(*support).score(*queries)
    assert FewShotClassifier().fit(*support, names=wrong_names).score(*queries) > alone - 0.02


def test_class_with_only_a_name(tmp_path):
    (features, labels), (queries, expected) = draw_rows(20, 0), draw_rows(400, 1)
    classifier = FewShotClassifier().fit(
        features[labels != "b"], labels[labels != "b"], names=NAMES
    )
    assert (classifier.predict(queries[expected == "b"]) == "b").mean() > 0.75
    assert classifier.held_out_probabilities_.shape == (15, 4)
    assert classifier.held_out_probabilities_.sum(axis=1) == pytest.approx(1)
    for original in (classifier, FewShotClassifier().fit(names=NAMES)):
        original.save(tmp_path / "model.safetensors")
        loaded = FewShotClassifier.load(tmp_path / "model.safetensors")
        assert np.array_equal(loaded.predict_proba(queries), original.predict_proba(queries))


@pytest.mark.parametrize(
    ("method", "names", "message"),
    [
        ("protonet", NAMES.select_rows(np.arange(3)), "lacks these labels of y: 'd'"),
        ("protonet", Bank(np.eye(4), CLASSES), "one row of 24 features"),
        ("protonet", ["a", "b"], "embed_names"),
        ("tim", NAMES, "inductive"),
    ],
)
def test_invalid_names(method, names, message):
    with pytest.raises(UserError, match=message):
        FewShotClassifier(method).fit(*draw_rows(8, 0), names=names)
