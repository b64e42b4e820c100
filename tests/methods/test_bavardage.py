import torch
import torch.nn.functional as F
from torch.testing import assert_close

from fsl_helpers import METHODS
from tests.support.synthetic_episodes import make_episodes


def test_matches_updates_with_explicit_projection():
    support, labels, query, _ = make_episodes([2, 2, 2], 20)
    X = F.normalize(torch.cat([support[0], query[0]]))
    Y = F.one_hot(labels[0]).double()
    R = F.pad(Y, (0, 0, 0, 20))
    for _ in range(5):
        centroids = R.T @ X / R.sum(dim=0)[:, None]
        R = torch.cat([Y, (-10 * torch.cdist(X[6:], centroids) ** 2).softmax(dim=1)])

    variances = torch.linspace(0.1, 1.9, 12).double()
    Z = X / (variances / variances.mean() + 1).sqrt()
    Z = Z / Z.square().sum(dim=1).mean().sqrt()
    for _ in range(5):
        precisions = 10 + R.sum(dim=0)
        centroids = R.T @ Z / precisions[:, None]
        basis = torch.linalg.qr((centroids[1:] - centroids[0]).T).Q
        squared_distances = torch.cdist(Z[6:] @ basis, centroids @ basis) ** 2
        logits = (2 + R[6:].sum(dim=0)).digamma() - 45 / 2 * squared_distances - 1 / precisions
        R = torch.cat([Y, logits.softmax(dim=1)])

    actual = METHODS["bavardage"](support, labels, query, base_covariance=variances.diag())
    assert_close(actual[0].log_softmax(dim=1), logits.log_softmax(dim=1))
