"""Checks for the exercises of lesson 11."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case


@for_each_case((8, 4), (12, 7), (6, 6))
def check_path_similarity(answer: Callable[..., Any], synset_count: int, class_count: int) -> None:
    # A random tree. A new leaf is one step further than its parent from every earlier synset.
    ancestors, path_lengths = torch.eye(synset_count), torch.zeros(synset_count, synset_count)
    for leaf in range(1, synset_count):
        parent = int(torch.randint(leaf, ()))
        ancestors[leaf] += ancestors[parent]
        path_lengths[leaf, :leaf] = path_lengths[:leaf, leaf] = path_lengths[parent, :leaf] + 1
    classes = torch.randperm(synset_count)[:class_count]
    ancestors, path_lengths = ancestors[classes], path_lengths[classes][:, classes]
    mistakes = {
        "Subtract the shared ancestors from both counts.": (
            (path_lengths + ancestors @ ancestors.T + 1).reciprocal()
        ),
        "That is the path length. Convert it to a similarity.": path_lengths,
    }
    hint = "Count the ancestors that only one of the two classes has."
    assert_answer(answer(ancestors), (path_lengths + 1).reciprocal(), hint, mistakes)


@for_each_case((9, 3), (12, 5), (7, 2))
def check_compute_neighbor_overlap(answer: Callable[..., Any], class_count: int, k: int) -> None:
    # Each row of `reference` ranks the other classes as `similarity` does, but rotated by a
    # shift of at most k, which moves that many classes out of its top k.
    shifts = torch.randint(k + 1, (class_count,))
    similarity, reference = torch.ones(2, class_count, class_count)
    for row, shift in enumerate(shifts.tolist()):
        others = (row + 1 + torch.randperm(class_count - 1)) % class_count
        first, second = torch.rand(2, class_count - 1).sort(descending=True).values
        similarity[row, others], reference[row, others] = 2 * first - 1, second.roll(shift) - 1
    expected = 1 - shifts.float().mean() / k
    mistakes = {
        "Return a fraction: divide by `k`.": k * expected,
        "A class is not its own neighbor. Exclude the diagonal.": (
            1 - shifts.clamp(max=k - 1).float().mean() / k
        ),
    }
    hint = "Compare each row's two sets of `k` classes. Their order does not matter."
    assert_answer(answer(similarity, reference, k), expected, hint, mistakes)


@for_each_case((7, 4, 5, 2, 0.5), (6, 5, 3, 1, 2.0), (8, 3, 6, 0, 0.1), (9, 6, 4, 3, 0.2))
def check_predict_by_linear_gcn(
    answer: Callable[..., Any],
    class_count: int,
    base_count: int,
    word_dim: int,
    depth: int,
    weight_decay: float,
) -> None:
    adjacency = (3 * torch.randn(class_count, class_count)).softmax(dim=1)
    vectors = inputs = torch.randn(class_count, word_dim)
    for _ in range(depth):
        inputs = adjacency @ inputs
    # Choose the residuals, and derive the weights and targets at which the gradient is 0.
    residuals = torch.randn(base_count, 2)
    expected = inputs @ inputs[:base_count].T @ residuals / weight_decay
    targets = expected[:base_count] + residuals
    mistakes = {"Return a row for every class, not only for the base ones.": expected[:base_count]}
    hint = "Propagate over all classes, fit on the base rows, and sum the errors: do not average."
    assert_answer(
        answer(adjacency, vectors, targets, depth, weight_decay), expected, hint, mistakes
    )


@for_each_case((6, 4, 5), (9, 8, 3), (7, 3, 6))
def check_select_typical(
    answer: Callable[..., Any], row_count: int, candidate_count: int, dim: int
) -> None:
    origin, directions = 4 * torch.rand(dim), 2 * F.normalize(torch.randn(row_count, dim))
    means = origin + directions
    # One candidate of each row is on the ray from `origin` through the mean. The others are off
    # the ray, but nearer to the mean, and have larger inner products.
    expected = origin + 0.1 * directions
    candidates = means[:, None] + 0.2 * torch.randn(row_count, candidate_count, dim)
    is_typical = F.one_hot(torch.randint(candidate_count, (row_count,)), candidate_count).bool()
    candidates[is_typical] = expected
    mistakes = {
        "Return the candidates, not their indices.": is_typical.nonzero()[:, 1],
        "Return the candidates as they were given, not centered.": expected - origin,
    }
    hint = "Subtract `origin` from the candidates and from the means, and compare their cosines."
    assert_answer(answer(candidates, means, origin), expected, hint, mistakes)
