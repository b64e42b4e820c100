import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fsl_helpers import METHODS, FewShotClassifier, UserError
from fsl_helpers.estimators.reliability import (
    describe_accuracy,
)
from fsl_helpers.methods import INDUCTIVE
from fsl_helpers.nets.backbone import BUNDLED_BACKBONE


@parametrize_with_checks([FewShotClassifier(), FewShotClassifier("protonet")])
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_string_labels_and_any_query_count(method, blobs):
    features, names = blobs
    classifier = FewShotClassifier(method).fit(features[:60], names[:60])
    assert (classifier.predict(features[60:]) == names[60:]).mean() > 0.55  # Chance is 1/8.
    for count in (1, 7):
        assert classifier.predict_proba(features[:count]).sum(axis=1) == pytest.approx([1] * count)


def test_pipeline_and_grid_search(blobs):
    pipeline = make_pipeline(StandardScaler(), FewShotClassifier())
    assert cross_val_score(pipeline, *blobs).mean() > 0.7
    grid = {"fewshotclassifier__method": ["protonet", "simpleshot"]}
    assert GridSearchCV(pipeline, grid).fit(*blobs).best_score_ > 0.7


def test_default_method_is_inductive(blobs):
    classifier = FewShotClassifier().fit(*blobs)
    queries = np.concatenate([blobs[0], np.repeat(blobs[0][:1], 2500, axis=0)])
    assert np.allclose(
        classifier.predict_proba(queries)[:9], classifier.predict_proba(queries[:9]), atol=1e-5
    )


def test_cross_validation_skips_singleton_classes():
    rng = np.random.default_rng(0)
    labels = np.array(["singleton", *"abcd" * 25])
    classifier = FewShotClassifier().fit(rng.normal(size=(101, 500)), labels)
    assert len(classifier.held_out_right_) == 100
    assert classifier.held_out_right_.mean() < 0.4  # On its own support it would be near 1.
    assert "one distinct example are not tested: 1" in describe_accuracy(classifier)
    assert np.median(classifier.predict_proba(rng.normal(size=(50, 500))).max(axis=1)) < 0.4


def test_cross_validation_counts_duplicates_once():
    features, labels = np.random.default_rng(0).normal(size=(40, 500)), np.arange(40) % 4
    classifier = FewShotClassifier().fit(features.repeat(2, axis=0), labels.repeat(2))
    assert len(classifier.held_out_right_) == 40
    assert classifier.held_out_right_.mean() < 0.5
    assert "copies are not counted: 40" in describe_accuracy(classifier)


def test_sparse_input():
    pipeline = make_pipeline(TfidfVectorizer(), FewShotClassifier())
    assert pipeline.fit(["oil up", "tin down"], ["a", "b"]).predict(["tin"]).tolist() == ["b"]


def test_one_shot_has_no_accuracy_estimate():
    classifier = FewShotClassifier().fit(np.eye(30), [f"c{n:02}" for n in range(30)])
    assert classifier.predict(np.eye(30)[[4]]).tolist() == ["c04"]
    assert "Too few labels" in describe_accuracy(classifier)


@pytest.mark.parametrize("labels", [["NA", "007", "é"], [3, -1, 8], [True, False, True]])
def test_save_load_round_trip(labels, blobs, tmp_path):
    table = pd.DataFrame(blobs[0][:30], columns=[f"f{n}" for n in range(24)])
    classifier = FewShotClassifier("simpleshot", {"base_mean": blobs[0].mean(axis=0)})
    classifier.fit(table, labels * 10).save(tmp_path / "mine.safetensors")
    loaded = FewShotClassifier.load(tmp_path / "mine.safetensors")
    assert loaded.predict(table).tolist() == classifier.predict(table).tolist()
    assert np.array_equal(loaded.predict_proba(table), classifier.predict_proba(table))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(table[table.columns[::-1]])


def test_load_rejects_other_files(blobs, tmp_path):
    (tmp_path / "mine.pkl").write_bytes(pickle.dumps(FewShotClassifier().fit(*blobs)))
    for path in (tmp_path / "mine.pkl", BUNDLED_BACKBONE):
        with pytest.raises(UserError, match="not a saved FewShotClassifier"):
            FewShotClassifier.load(path)


TRANSDUCTIVE = [name for name in METHODS if name not in INDUCTIVE]


def make_clusters(labels, seed=0):
    """Return a well-separated, non-negative feature vector for each of `labels`, in 0..2."""
    return np.eye(12)[labels] + 0.2 * np.random.default_rng(seed).random((len(labels), 12))


def fit_on_clusters(method):
    labels = np.arange(30) % 3
    return FewShotClassifier(method).fit(make_clusters(labels), labels)


@pytest.mark.parametrize("method", METHODS)
def test_few_queries_of_one_class(method):
    classifier = fit_on_clusters(method)
    for label in range(3):
        queries = make_clusters([label] * 4, seed=1)
        for rows in ([0], [0, 1], [0, 1, 2, 3], [0] * 40):
            assert set(classifier.predict(queries[rows])) == {label}


@pytest.mark.parametrize("method", TRANSDUCTIVE)
def test_transductive_has_no_accuracy_estimate(method):
    classifier = fit_on_clusters(method)
    assert len(classifier.held_out_right_) == 0
    assert describe_accuracy(classifier).startswith(f"No accuracy estimate: {method} ")


@pytest.mark.parametrize("method", METHODS)
def test_detects_custom_transductive_method(method):
    classifier = fit_on_clusters(lambda *episode: METHODS[method](*episode))
    assert classifier.is_transductive_ == (method in TRANSDUCTIVE)


@pytest.mark.parametrize("method", ["pt_map", "tim"])
def test_skewed_queries_reduce_confidence(method, tmp_path):
    fit_on_clusters(method).save(tmp_path / "classifier.safetensors")
    classifier = FewShotClassifier.load(tmp_path / "classifier.safetensors")
    balanced, skewed = np.arange(90) % 3, np.array([0, 1] + [2] * 88)
    assert classifier.predict_proba(make_clusters(balanced, 1)).max(axis=1).mean() > 0.95
    probabilities = classifier.predict_proba(make_clusters(skewed, 1))
    accuracy = (probabilities.argmax(axis=1) == skewed).mean()
    assert accuracy < 0.7
    # The highest of three probabilities cannot be below 1/3.
    assert probabilities.max(axis=1).mean() < max(accuracy, 1 / 3) + 0.15


@pytest.mark.parametrize("to_input", [np.asarray, csr_array])
def test_result_is_independent_of_query_order(to_input):
    classifier = fit_on_clusters("pt_map")
    queries = make_clusters(np.arange(1200) % 2, seed=1)
    order = np.random.default_rng(0).permutation(1200)
    expected = classifier.predict_proba(queries)[order]
    assert np.array_equal(classifier.predict_proba(to_input(queries[order])), expected)


def test_transductive_row_limit():
    with pytest.raises(UserError, match="limited to 5,000 rows"):
        FewShotClassifier("tim").fit(np.ones((20_000, 2)), np.arange(20_000) % 2)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", np.nan, "b"],
        ["a", None, "b"],
        np.array([0, np.nan, 1]),
        np.array([0, np.nan, 1]).astype(str),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Series(["a", None, "b"], dtype="category"),
    ],
)
def test_missing_label_error(labels):
    with pytest.raises(UserError, match="No label in 1 of 3 rows: 1"):
        FewShotClassifier().fit(np.eye(3), labels)


def test_string_nan_is_valid_label():
    classifier = FewShotClassifier().fit(np.eye(2), np.array(["eng", "nan"]))
    assert classifier.predict(np.eye(2)).tolist() == ["eng", "nan"]


def test_held_out_probabilities_expose_a_wrong_label():
    labels = np.append(np.arange(30) % 3, 3)
    features = make_clusters(labels)
    labels[4] = 0
    probabilities = FewShotClassifier().fit(features, labels).held_out_probabilities_
    assert np.isnan(probabilities).any(axis=1).tolist() == [False] * 30 + [True]
    assert np.flatnonzero(probabilities[:30].argmax(axis=1) != labels[:30]).tolist() == [4]


def test_details_agree_with_other_methods(blobs):
    classifier = FewShotClassifier().fit(blobs[0][:60], blobs[1][:60])
    details = classifier.predict_details(blobs[0])
    order = classifier.predict_proba(blobs[0]).argsort(axis=1)
    assert np.array_equal(details.label, classifier.classes_[order[:, -1]])
    assert np.array_equal(details.runner_up, classifier.classes_[order[:, -2]])
    assert np.array_equal(details.runner_up_probability, np.sort(details.probabilities)[:, -2])
    assert np.array_equal(details.similarity, classifier.score_samples(blobs[0]))


def test_single_class():
    classifier = FewShotClassifier().fit(make_clusters([0] * 9), ["only"] * 9)
    details = classifier.predict_details(make_clusters([0, 1], seed=1))
    assert details.probability.tolist() == [1, 1]
    assert details.runner_up_probability.tolist() == [0, 0]
    assert details.is_outlier[1]


def test_saved_default_records_its_settings_and_threshold(blobs, tmp_path):
    classifier = FewShotClassifier(outlier_rate=0.2).fit(blobs[0][:60], blobs[1][:60])
    classifier.save(tmp_path / "model.safetensors")
    loaded = FewShotClassifier.load(tmp_path / "model.safetensors")
    assert loaded.settings.keys() == {"gamma", "shrinkage", "decorrelation", "size_correction"}
    pairs = zip(loaded.predict_details(blobs[0]), classifier.predict_details(blobs[0]), strict=True)
    assert all(np.array_equal(actual, expected) for actual, expected in pairs)
