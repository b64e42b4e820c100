"""Preconditioned L-BFGS for convex objectives.

`torch.optim.LBFGS` takes no preconditioner, discards its history between problems, and has as
much overhead per iteration as a small softmax regression has arithmetic.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

Objective = Callable[[Tensor], tuple[Tensor, Tensor]]  # parameters -> loss and gradient

_MAX_ITERATIONS = 1000
_MIN_STEP_SIZE = 1e-10
_SUFFICIENT_DECREASE = 1e-4  # The constant of Armijo's condition.


def _dot(a: Tensor, b: Tensor) -> float:
    return a.flatten().dot(b.flatten()).item()


class LBFGS:
    """A minimiser that keeps its curvature estimate from one call of `minimize` to the next.

    Args:
        history_size: The number of past steps from which the curvature is estimated.
        precondition: Returns an approximation of the inverse Hessian times its argument.
    """

    def __init__(
        self, history_size: int, precondition: Callable[[Tensor], Tensor] = torch.clone
    ) -> None:
        # Each entry is a step s, its change of gradient y, and s · y.
        self._history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=history_size)
        self._precondition = precondition

    def minimize(
        self, objective: Objective, w: Tensor, tolerance: float, min_decrease: float = 0
    ) -> Tensor:
        """Minimise `objective` from the parameters `w`, which are not modified.

        It stops when no entry of the gradient exceeds `tolerance`, or when the next step would
        lower the loss by at most `min_decrease`, to first order.
        """
        loss, gradient = objective(w)
        for _ in range(_MAX_ITERATIONS):
            if gradient.abs().max() <= tolerance:
                break
            direction = self._compute_direction(gradient)
            slope, step_size = _dot(gradient, direction), 1.0
            if -slope <= min_decrease:
                break
            while True:
                candidate = w.add(direction, alpha=step_size)
                new_loss, new_gradient = objective(candidate)
                new_slope = _dot(new_gradient, direction)
                # By convexity, a negative slope proves a decrease that rounding may hide.
                if new_slope < 0 or new_loss <= loss + _SUFFICIENT_DECREASE * step_size * slope:
                    break
                secant_fraction = slope / (slope - new_slope) if new_slope > 0 else 0
                step_size *= min(max(0.1, secant_fraction), 0.5)
                if step_size < _MIN_STEP_SIZE:
                    return w
            if new_slope <= slope:  # The step is below the precision of w.
                break
            curvature = step_size * (new_slope - slope)
            self._history.append((step_size * direction, new_gradient - gradient, curvature))
            w, loss, gradient = candidate, new_loss, new_gradient
        return w

    def _compute_direction(self, gradient: Tensor) -> Tensor:
        """The two-loop recursion: −(the estimate of the inverse Hessian) × `gradient`."""
        direction, coefficients = -gradient, []
        for step, change, curvature in reversed(self._history):
            coefficients.append(_dot(step, direction) / curvature)
            direction.sub_(change, alpha=coefficients[-1])
        direction = self._precondition(direction)
        if self._history:
            _, change, curvature = self._history[-1]
            direction *= curvature / _dot(change, self._precondition(change))
        for step, change, curvature in self._history:
            direction.add_(step, alpha=coefficients.pop() - _dot(change, direction) / curvature)
        return direction
