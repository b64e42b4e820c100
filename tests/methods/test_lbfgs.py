"""L-BFGS, on convex problems whose minimum is known."""

import pytest
import torch
from torch.testing import assert_close

from fsl_helpers.methods.lbfgs import LBFGS
from tests.support.synthetic_episodes import make_normal


def make_quadratic(hessian, target, calls):
    def objective(w):
        calls.append(w)
        gradient = (w - target) @ hessian
        return (gradient * (w - target)).sum() / 2, gradient

    return objective


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_minimizes_quadratic_at_any_scale(scale):
    factor, target = make_normal(0, 30, 12), make_normal(1, 3, 12)
    initial = torch.zeros_like(target)
    objective = make_quadratic(scale * factor.T @ factor, target, [])
    assert_close(LBFGS(4).minimize(objective, initial, 1e-9 * scale), target)
    assert not initial.any()


def test_exact_preconditioner_needs_one_step():
    factor, target, calls = make_normal(0, 30, 12), make_normal(1, 3, 12), []
    hessian = factor.T @ factor
    optimizer = LBFGS(4, lambda gradient: gradient @ hessian.inverse())
    assert_close(
        optimizer.minimize(make_quadratic(hessian, target, calls), 0 * target, 1e-9), target
    )
    assert len(calls) == 2


def test_backtracks_from_overflow_and_stops_at_float32_precision():
    def objective(w):
        return (w.exp() - 1000 * w).sum(), w.exp() - 1000

    assert_close(LBFGS(4).minimize(objective, torch.zeros(2), 0).exp(), torch.full((2,), 1000.0))
