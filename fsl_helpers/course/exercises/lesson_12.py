"""Checks for the exercises of lesson 12."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score, precision_score
from torch import Tensor

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.random_inputs import make_generator, sample_normal
from fsl_helpers.methods.unbiased_protonet import unbiased_protonet


@for_each_case((23,), (40,), (15,))
def check_accuracy_above(answer: Callable[..., Any], item_count: int) -> None:
    rng = np.random.default_rng(item_count)
    confidence, is_correct = rng.random(item_count), rng.random(item_count) < 0.7
    ranking, kept_count = np.argsort(-confidence), item_count // 2
    threshold = confidence[ranking[kept_count - 1]]

    def compute_precision(count: int) -> float:
        return precision_score(is_correct, ranking.argsort() < count)

    expected = compute_precision(kept_count)
    mistakes = {
        "Divide by the number of answers kept, not by all of them.": (
            expected * kept_count / item_count
        ),
        "Keep an answer whose probability equals the threshold.": compute_precision(kept_count - 1),
    }
    hint = "Which answers are accepted, and what fraction of those is correct?"
    assert_answer(answer(confidence, is_correct, threshold), expected, hint, mistakes)


@for_each_case((40, 3), (70, 5), (25, 2))
def check_balanced_accuracy(answer: Callable[..., Any], item_count: int, class_count: int) -> None:
    rng = np.random.default_rng(item_count)
    names = np.array(["coat", "bag", "shirt", "dress", "boot"][:class_count])
    true = np.concatenate([names, rng.choice(names, item_count), [names[0]] * item_count])
    predicted = np.where(rng.random(len(true)) < 0.5, true, rng.choice(names, len(true)))
    mistakes = {
        "That is overall accuracy, in which a large class counts for more.": (
            np.mean(true == predicted)
        ),
        "Group by the true class, not by the predicted one.": (
            precision_score(true, predicted, average="macro")
        ),
    }
    hint = "Average each true class's own accuracy."
    assert_answer(answer(true, predicted), balanced_accuracy_score(true, predicted), hint, mistakes)


@for_each_case((4, 3), (3, 5), (6, 2))
def check_with_prior(answer: Callable[..., Any], item_count: int, class_count: int) -> None:
    generator = make_generator(item_count, class_count)
    logits = sample_normal(generator, item_count, class_count).double()
    prior = sample_normal(generator, class_count).double().softmax(dim=0)
    log_joint = logits.log_softmax(dim=1) + prior.log()
    mistakes = {
        "Each row must add up to 1 again.": log_joint.exp(),
        "Normalise over the classes, not over the items.": log_joint.softmax(dim=0),
    }
    posterior = answer(logits.softmax(dim=1).numpy(), prior.numpy())
    assert_answer(posterior, log_joint.softmax(dim=1), "Apply Bayes' rule to each row.", mistakes)


@for_each_case((3, 12, 2.0), (4, 17, 0.7), (2, 9, 4.0))
def check_self_train(
    answer: Callable[..., Any], way: int, query_count: int, temperature: float
) -> None:
    generator = make_generator(way, query_count)
    support, query = (sample_normal(generator, n, 5) for n in (2 * way, query_count))
    labels = torch.randperm(2 * way, generator=generator) % way

    def predict(examples: Tensor, example_labels: Tensor, items: Tensor) -> Tensor:
        logits = unbiased_protonet(examples[None], example_labels[None], items[None])[0]
        return (logits / temperature).softmax(dim=1)

    first_pass = predict(support, labels, query)
    ranking = first_pass.amax(dim=1).argsort(descending=True)

    def refit(count: int) -> Tensor:
        """The probabilities after the `count` most confident queries have joined the support."""
        rows = ranking[:count]
        pairs = [(support, query[rows]), (labels, first_pass[rows].argmax(dim=1))]
        examples, example_labels = map(torch.cat, pairs)
        return predict(examples, example_labels, query)

    count = query_count // 2
    mistakes = {
        "These are the first probabilities. Predict again, from the larger support.": first_pass,
        "Only the confident queries join the support.": refit(query_count),
        "Keep a query whose confidence equals the threshold.": refit(count - 1),
    }
    threshold = first_pass[ranking[count - 1]].max().item()
    hint = "The new support has the old examples, and the confident queries with their predictions."
    assert_answer(answer(predict, support, labels, query, threshold), refit(count), hint, mistakes)
