"""Compare the gradient of an answer's loss with the expected one."""

import torch
from torch import Tensor

from fsl_helpers.course.exercises.assertions import IncorrectAnswerError, assert_answer


def assert_gradient(loss: object, expected_loss: Tensor, parameter: Tensor, hint: str) -> None:
    """Raise `IncorrectAnswerError` unless both losses have the same gradient in `parameter`."""
    if not (isinstance(loss, Tensor) and loss.requires_grad):
        raise IncorrectAnswerError("The result has no gradient. Do not detach or convert it.")
    actual, expected = (
        torch.autograd.grad(value.sum(), parameter, retain_graph=True, materialize_grads=True)[0]
        for value in (loss, expected_loss)
    )
    assert_answer(actual, expected, f"The value is correct, but its gradient is not. {hint}")
