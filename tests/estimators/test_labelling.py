"""Labelling a collection."""

import numpy as np
import pytest

from fsl_helpers import FewShotClassifier
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.task import LabellingTask
from fsl_helpers.encoders.selection import Encoder
from fsl_helpers.estimators import labelling
from tests.support.user_data import (
    write_shape_support,
)


@pytest.fixture
def support(tmp_path):
    return write_shape_support(tmp_path / "support")


def test_transductive_predictions_ignore_query_order(monkeypatch):
    monkeypatch.setattr(labelling, "_QUERY_CHUNK_SIZE", 10)
    vectors = np.random.default_rng(0).random((44, 8), np.float32)
    encoder = Encoder("lookup", lambda texts: vectors[[int(text) for text in texts]], None)
    support = Collection("texts", [Item(str(n), "", "ab"[n % 2]) for n in range(4)])
    results = []
    for order in (range(4, 44), np.random.default_rng(0).permutation(range(4, 44))):
        query = Collection("texts", [Item(str(n), "") for n in order])
        labelled = labelling.label_collection(
            LabellingTask(support, query), encoder, FewShotClassifier("alpha_tim")
        )
        results.append(
            {item.name: probability for item, _, probability, *_ in labelled.predictions}
        )
    assert results[0] == pytest.approx(results[1], abs=1e-5)
