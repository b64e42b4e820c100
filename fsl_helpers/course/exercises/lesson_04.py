"""Checks for the exercises of lesson 04."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.properties import (
    assert_descent_step,
    assert_property,
    compute_gradient,
    is_zero,
    require_shape,
)
from fsl_helpers.course.exercises.random_inputs import make_generator, sample_labels, sample_normal
from fsl_helpers.methods.s2m2 import manifold_mixup_loss


@for_each_case((2, 3), (5, 6), (3, 2))
def check_two_heads(answer: Callable[..., Any], row_count: int, class_count: int) -> None:
    generator = make_generator(row_count, class_count)
    class_logits, rotation_logits = (
        sample_normal(generator, row_count, n) for n in (class_count, 4)
    )
    logits = require_shape(answer(class_logits, rotation_logits), row_count, class_count, 4)
    joint = logits.flatten(1).softmax(dim=1).view_as(logits)
    independent = torch.einsum("nc,nr->ncr", class_logits.softmax(1), rotation_logits.softmax(1))
    products = torch.einsum("nc,nr->ncr", class_logits, rotation_logits)
    assert_property(
        is_zero(joint - independent),
        "The softmax over all pairs must give p(class) × p(rotation).",
        {"The probabilities multiply. What does that mean for logits?": is_zero(logits - products)},
    )


@for_each_case((5, 4, 0.7), (7, 6, 0.2), (4, 3, 0.55))
def check_mixed_targets(
    answer: Callable[..., Any], row_count: int, class_count: int, mixup_lambda: float
) -> None:
    # The last class is absent, so the labels alone do not give the number of classes.
    labels = sample_labels(make_generator(row_count), 1, row_count, class_count - 1)[0]

    def infer_targets(labels: Tensor, weight: float) -> Tensor:
        """The gradient of a mean cross-entropy is (softmax − targets) / n."""
        gradient = compute_gradient(
            lambda logits: manifold_mixup_loss([nn.Identity()], logits, labels, -1, weight),
            torch.zeros(row_count, class_count),
        )
        return 1 / class_count - row_count * gradient

    mistakes = {
        "Each row's partner is the row before it.": (
            infer_targets(labels.flip(0), mixup_lambda).flip(0)
        ),
        "λ weights the row's own label.": infer_targets(labels, 1 - mixup_lambda),
    }
    hint = "Cross-entropy is linear in its targets. Which labels do the two terms use?"
    expected = infer_targets(labels, mixup_lambda)
    assert_answer(answer(labels, mixup_lambda, class_count), expected, hint, mistakes)


@for_each_case((1, 0.25), (2, 0.6), (3, 1.4))
def check_maml_slope(answer: Callable[..., Any], seed: int, learning_rate: float) -> None:
    w, support, query = 2 * sample_normal(make_generator(seed), 3)
    w = w.clone().requires_grad_()
    (inner_gradient,) = torch.autograd.grad(F.mse_loss(w, support) / 2, w, create_graph=True)
    adapted = w.add(inner_gradient, alpha=-learning_rate)
    expected, first_order = torch.autograd.grad(F.mse_loss(adapted, query) / 2, (w, adapted))
    mistakes = {
        "This is first-order MAML. Multiply by the derivative of w′ with respect to w.": first_order
    }
    hint = "Find w′, then the gradient of the query loss at w′, then use the chain rule."
    assert_answer(answer(w.detach(), support, query, learning_rate), expected, hint, mistakes)


def _get_weights(net: nn.Module, names: list[str]) -> Tensor:
    return parameters_to_vector(map(net.get_parameter, names)).detach()


@for_each_case((3, 7, ["2.weight", "2.bias"], 0.4), (2, 5, ["0.weight", "2.bias"], 0.15))
def check_fine_tune(
    answer: Callable[..., Any], way: int, row_count: int, names: list[str], learning_rate: float
) -> None:
    generator = make_generator(way, row_count)
    x, labels = (
        sample_normal(generator, row_count, 6),
        sample_labels(generator, 1, row_count, way)[0],
    )
    net = nn.Sequential(nn.Linear(6, 4), nn.Tanh(), nn.Linear(4, way))
    all_names = [name for name, _ in net.named_parameters()]
    frozen_names = [name for name in all_names if name not in names]
    initial_weights = sample_normal(generator, len(_get_weights(net, all_names)))
    vector_to_parameters(initial_weights.clone(), net.parameters())
    previous = deepcopy(net)
    for step_index in range(3):
        adapted = answer(net, list(names), x, labels, step_index + 1, learning_rate)
        assert_property(isinstance(adapted, nn.Module), "Return the fine-tuned network.")
        assert_property(
            is_zero(_get_weights(net, all_names) - initial_weights),
            "`net` has changed, so the next episode would start from other weights. Train a copy.",
        )
        assert_property(
            is_zero(_get_weights(adapted, frozen_names) - _get_weights(net, frozen_names)),
            "A parameter that is not in `names` has changed.",
        )
        gradients = torch.autograd.grad(
            F.nll_loss(previous(x).log_softmax(dim=1), labels),
            [*map(previous.get_parameter, names)],
        )
        before, after = _get_weights(previous, names), _get_weights(adapted, names)
        gradient = parameters_to_vector(gradients)
        assert_descent_step(before, after, gradient, learning_rate, step_index)
        previous.load_state_dict(adapted.state_dict())
