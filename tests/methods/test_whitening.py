import pytest
import torch
from torch.testing import assert_close

from fsl_helpers.methods.whitening import compute_within_class_covariance, whiten


def test_within_class_covariance_ignores_class_means():
    x = torch.tensor([[0.0, 0.0], [2.0, 0.0], [50.0, 10.0], [50.0, 14.0]])
    covariance = compute_within_class_covariance(x, torch.tensor([7, 7, 3, 3]))
    assert_close(covariance, torch.tensor([[1.0, 0.0], [0.0, 4.0]]))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_inner_products_use_shrunk_inverse_at_any_scale(scale):
    x, factor = torch.randn(2, 5, 6, generator=torch.Generator().manual_seed(0)).double()
    covariance = factor.T @ factor  # singular
    precision = (covariance / covariance.diagonal().mean() + 2 * torch.eye(6)).inverse()
    whitened = whiten(x[None], scale * covariance, shrinkage=2)[0]
    assert_close(whitened @ whitened.T, x @ precision @ x.T)


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match=r"shape \(3, 3\)"):
        whiten(torch.ones(2, 3), torch.eye(4))
    with pytest.raises(ValueError, match="shrinkage=0"):
        whiten(torch.ones(2, 3), torch.eye(3), shrinkage=0)
