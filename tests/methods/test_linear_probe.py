import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close

from fsl_helpers import METHODS
from tests.support.synthetic_episodes import make_episodes


def test_matches_scikit_learn():
    support, labels, query, _ = make_episodes([5, 5, 5], 20)
    base_mean = support[0].mean(dim=0)
    S, Q = (F.normalize(x[0] - base_mean) for x in (support, query))
    expected = LogisticRegression(alpha=0.1).fit(S, labels[0]).predict_proba(Q)
    logits = METHODS["logistic"](support, labels, query, base_mean=base_mean)
    assert_close(logits[0].softmax(dim=1), torch.from_numpy(expected), atol=0.03, rtol=0)
