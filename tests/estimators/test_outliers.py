import numpy as np
import pytest

from fsl_helpers import FewShotClassifier, UserError


def draw_rows(rng, labels):
    return 4 * np.eye(32)[labels] + rng.normal(size=(len(labels), 32))


@pytest.mark.parametrize(("shot", "rate"), [(3, 0.05), (20, 0.05), (20, 0.2)])
def test_flagged_fraction_of_members(shot, rate):
    rng, labels, fractions = np.random.default_rng(0), np.arange(4 * shot) % 4, []
    for _ in range(15):
        classifier = FewShotClassifier(outlier_rate=rate).fit(draw_rows(rng, labels), labels)
        members, others = (draw_rows(rng, np.arange(200) % 4 + offset) for offset in (0, 4))
        fractions.append(
            [classifier.predict_details(rows).is_outlier.mean() for rows in (members, others)]
        )
    member_fraction, other_fraction = np.mean(fractions, axis=0)
    assert rate / 5 < member_fraction < 1.3 * rate
    assert other_fraction > 0.3


def test_similarity_example():
    # The origin is (0.25, 0.25), and the unit class means are (3, -1) / √10 and (-1, 3) / √10.
    classifier = FewShotClassifier().fit(np.eye(2), ["a", "b"])
    assert classifier.score_samples([[5, 0], [1, 1], [-1, -1]]) == pytest.approx(
        [1, 5**-0.5, -(5**-0.5)]
    )


def test_no_threshold_without_held_out_examples_or_rate(blobs):
    assert FewShotClassifier().fit(np.eye(9), np.arange(9)).outlier_threshold_ == -np.inf
    features, labels = (array[:40] for array in blobs)
    assert FewShotClassifier(outlier_rate=0).fit(features, labels).outlier_threshold_ == -np.inf
    with pytest.raises(UserError, match="outlier_rate"):
        FewShotClassifier(outlier_rate=5).fit(features, labels)
