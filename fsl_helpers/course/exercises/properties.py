"""Check an answer by its properties, where computing the expected value would reveal it."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from fsl_helpers.course.exercises.assertions import IncorrectAnswerError, assert_answer


def require_shape(answer: Any, *shape: int) -> Tensor:
    """Return `answer` as a float32 tensor. Raise `IncorrectAnswerError` unless it has `shape`."""
    if answer is None or answer is ...:
        raise IncorrectAnswerError("The function returned nothing. Is a `return` missing?")
    actual = torch.as_tensor(answer).detach().float()
    if actual.shape != shape:
        raise IncorrectAnswerError(f"Expected the shape {shape}, not {tuple(actual.shape)}.")
    return actual


def is_zero(residual: Tensor) -> bool:
    """Return whether every entry of `residual` is within rounding error of 0. NaN is not."""
    return bool((residual.abs() < 1e-3).all())


def is_constant(values: Tensor, dim: int) -> bool:
    """Return whether `values` does not vary along the axis `dim`."""
    return is_zero(values.diff(dim=dim))


def assert_property(holds: bool, hint: str, mistakes: Mapping[str, bool] | None = None) -> None:
    """Raise `IncorrectAnswerError` unless `holds`.

    Args:
        holds: Whether the answer has the property.
        hint: The message for an answer that shows none of `mistakes`.
        mistakes: Maps a specific hint to whether the answer shows that typical mistake.
    """
    if not holds:
        specific_hints = (text for text, is_shown in (mistakes or {}).items() if is_shown)
        raise IncorrectAnswerError(next(specific_hints, hint))


def assert_descent_step(
    before: Tensor, after: Tensor, gradient: Tensor, learning_rate: float, step_index: int
) -> None:
    """Raise `IncorrectAnswerError` unless one step against `gradient` takes `before` to `after`."""
    mistakes = {
        f"Step {step_index + 1} leaves the weights unchanged.": torch.zeros_like(gradient),
        "The step increases the loss. Subtract the gradient.": -gradient,
        "Multiply the gradient by `learning_rate`.": gradient / learning_rate,
    }
    hint = (
        "The first step is correct, and a later one is not. Does an old gradient accumulate?"
        if step_index
        else "The first step is not `learning_rate` times the gradient of the mean cross-entropy."
    )
    assert_answer((before - after) / learning_rate, gradient, hint, mistakes)


def compute_gradient(function: Callable[[Tensor], Tensor], point: Tensor) -> Tensor:
    """Return the gradient of the sum of `function`'s values at `point`."""
    point = point.detach().requires_grad_()
    return torch.autograd.grad(function(point).sum(), point)[0]
