from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from fsl_helpers import METHODS, UserError, evaluate
from fsl_helpers.evaluation.scoring import get_method_settings


def fail_if_called(support, support_labels, query):
    raise AssertionError("The input should have been rejected before the method was called.")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_result_is_independent_of_chunk(blobs, method):
    episode_count = 20 if "steps" in get_method_settings(METHODS[method]) else 300
    first, *others = (
        evaluate(*blobs, method, episodes=episode_count, chunk=chunk)
        for chunk in (None, 1, 7, 5000)
    )
    assert all(np.array_equal(first.accuracies, other.accuracies) for other in others)


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="no GPU")
@pytest.mark.parametrize("method", METHODS)
def test_accelerator_matches_cpu(blobs, method):
    cpu_result, accelerator_result = (
        evaluate(*blobs, method, episodes=300, device=device) for device in ("cpu", "auto")
    )
    assert abs((cpu_result - accelerator_result).mean) < 0.1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_noise_scores_chance(blobs, method):
    noise = np.random.default_rng(1).random((4000, 24))
    result = evaluate(
        noise, np.arange(4000) % 8, method, episodes=150 if method == "alpha_am" else 1000
    )
    assert result.mean == pytest.approx(20, abs=2 * result.ci95)


def test_input_types_agree(blobs):
    features, names = blobs
    expected = evaluate(features, names, "protonet", episodes=20).accuracies
    class_indices = torch.from_numpy(np.unique(names, return_inverse=True)[1])
    for inputs in (
        (features.tolist(), names.tolist()),
        (torch.tensor(features, dtype=torch.float64, requires_grad=True), class_indices),
        (pd.DataFrame(features), pd.Series(names)),
        (np.asfortranarray(features).astype(">f8"), class_indices.double().numpy()),
    ):
        assert np.array_equal(evaluate(*inputs, "protonet", episodes=20).accuracies, expected)


def test_small_class_error():
    names = ["cat"] * 20 + ["dog"] * 20 + ["okapi"] * 3
    with pytest.raises(UserError, match=r"needs 20 items .* 'okapi' has 3\."):
        evaluate(np.ones((43, 2)), names, fail_if_called, way=2, shot=5)


def test_too_few_classes_error():
    with pytest.raises(UserError, match="need 5 classes, but there are 2: cat, dog"):
        evaluate(np.ones((40, 2)), ["cat", "dog"] * 20, fail_if_called)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_non_finite_features_error(blobs, value):
    features, names = blobs[0].astype(float), blobs[1]
    features[np.flatnonzero(names == "class 3")[:2], 5] = value
    with pytest.raises(UserError, match="in 2 of 800 rows: 2 of 'class 3'"):
        evaluate(features, names, fail_if_called)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("protnet", {}, "Did you mean 'protonet'"),
        ("graph_interpolation", {"kapa": 2}, "Did you mean 'kappa'"),
        ("protonet", {"shots": 2}, "Did you mean 'shot'"),
        ("graph_interpolation", {"k": 2.5}, "k cannot be 2.5"),
        (fail_if_called, {"episodes": 0}, "episodes must be"),
        (fail_if_called, {"device": "cuda:99"}, "not present"),
        (lambda s, y, q: q, {}, "must return logits of shape"),
        (lambda s, y, q: q[:, :, :5] * torch.nan, {}, "not finite"),
    ],
)
def test_invalid_argument_error(blobs, method, options, message):
    with pytest.raises(UserError, match=message):
        evaluate(*blobs, method, **options)


def test_missing_or_mismatched_labels_error(blobs):
    features, names = blobs
    for missing_label in (None, np.nan, pd.NA):
        with pytest.raises(UserError, match="No label in 1 of 800 rows: 0"):
            evaluate(features, [missing_label, *names[1:]], fail_if_called)
    with pytest.raises(UserError, match="799 labels need features"):
        evaluate(features, names[1:], fail_if_called)


def test_transductive_row_limit():
    labels = np.arange(6000) % 100
    features = np.random.default_rng(0).normal(size=(6000, 2))
    options = {"way": 100, "query": 50, "episodes": 1}
    for method in ("pt_map", METHODS["alpha_am"], partial(METHODS["tim"], steps=1)):
        with pytest.raises(UserError, match=r"limited to 5,000 rows .* has 5,100"):
            evaluate(features, labels, method, **options)
    assert evaluate(features, labels, "protonet", **options).mean == pytest.approx(1, abs=1)


@pytest.mark.parametrize("n_classes", [20, 200])
def test_confusion_is_diagonal_for_separable_classes(n_classes):
    labels = np.arange(n_classes).repeat(4)
    features = np.eye(n_classes)[labels]
    result = evaluate(
        features, labels, "protonet", query=3, episodes=600, groups=range(len(labels))
    )
    counts = result.confusion.to_numpy()
    assert counts.trace() == counts.sum() == 600 * 5 * 3
    assert counts.diagonal().all()
