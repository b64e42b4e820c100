import torch
import torch.nn.functional as F
from torch.testing import assert_close

from fsl_helpers import METHODS
from tests.support.synthetic_episodes import make_episodes


def test_matches_em_in_feature_space():
    support, labels, query, _ = make_episodes([1, 3, 2], 20)
    base_mean = torch.full((12,), 0.3).double()
    X = F.normalize(torch.cat([support[0], query[0]]) - base_mean)
    S, Q = F.normalize(X - X.mean(dim=0)).split([6, 20])
    Y, R = F.one_hot(labels[0]).double(), torch.zeros(20, 3).double()
    for _ in range(30):
        centroids = (Y.T @ S + R.T @ Q) / (Y.sum(dim=0) + R.sum(dim=0))[:, None]
        logits = -5 * torch.cdist(Q, centroids) ** 2
        R = logits.softmax(dim=1)
    assert_close(METHODS["soft_kmeans"](support, labels, query, base_mean=base_mean)[0], logits)
