"""The two experiments of lesson 04 that need a data set's images, and not only its bank."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from torch import Tensor

from fsl_helpers.course.lesson import Lesson
from fsl_helpers.data.episodes import EpisodeConfig
from fsl_helpers.data.images import image_examples
from fsl_helpers.data.store import load_dataset
from fsl_helpers.encoders.dataset_banks import embed_dataset
from fsl_helpers.evaluation.comparison import compare_methods
from fsl_helpers.evaluation.scoring import evaluate
from fsl_helpers.evaluation.statistics import EvaluationResult
from fsl_helpers.methods import Method
from fsl_helpers.nets.episodic import train_meta_learner
from fsl_helpers.nets.meta_learners import (
    MAMLClassifier,
    build_resnet18_maml_network,
    build_small_maml_network,
)

_MAX_MAML_EPISODES = 600  # the episode count of MAML's published results
_PRETRAINED_IMAGE_SIZE = 126  # nine of DINOv2's patches, and more pixels than the images have
_PROTOCOL_PARAMETERS = ("way", "query", "seed", "device")


def evaluate_maml_on_images(
    lesson: Lesson, method: Callable[..., Tensor], episodes: int
) -> dict[int, tuple[EvaluationResult, list[str]]]:
    """Train MAML on the images of the lesson's `dataset`, once per shot, and evaluate it.

    Args:
        lesson: supplies `dataset`, `backbone`, `maml_updates`, `shots` and the protocol.
        method: the inner loop, with the signature of `maml`.
        episodes: the number of test episodes, of which at most 600 are run.

    Returns:
        By shot, the test result and the deviations from the published protocol. It is empty if
        `maml_updates` is 0, or None for a data set and backbone with no published result.
    """
    parameters = lesson.parameters
    updates = parameters["maml_updates"]
    if updates is None and parameters["dataset"] == "mini-imagenet":
        updates = {"compact": 1500, "resnet18": 15_000}.get(parameters["backbone"])
    if not updates:
        return {}
    use_resnet, way = parameters["backbone"] == "resnet18", parameters["way"]
    image_size, inner_steps = (84, 5) if use_resnet else (32, 1)
    build_learner = partial(
        MAMLClassifier,
        partial(build_resnet18_maml_network, way)
        if use_resnet
        else partial(build_small_maml_network, channels=3, image_size=image_size, way=way),
        image_size=image_size,
        steps=inner_steps,
        learning_rate=0.01 if use_resnet else 0.1,
        method=method,
    )
    dataset = load_dataset(parameters["dataset"])
    base, test = (image_examples(dataset, image_size, split) for split in ("train", "test"))
    deviation = (
        f"MAML trains {'ResNet-18' if use_resnet else 'four narrow layers'} on {image_size}-pixel "
        f"images with no augmentation: {updates:,} updates, each through {inner_steps} inner "
        f"{'steps' if inner_steps > 1 else 'step'}"
    )
    results = {}
    for shot in parameters["shots"]:
        learner = train_meta_learner(
            build_learner,
            base.items,
            base.labels,
            EpisodeConfig(way, shot, query=16 if use_resnet else 5, seed=parameters["seed"]),
            steps=updates,
            batch_size=4,
            learning_rate=1e-3 if use_resnet else 5e-3,
            name=f"{dataset.name}-maml",
            device=lesson.device,
        ).model
        result = evaluate(
            test.items.reshape(len(test.items), -1),
            test.labels,
            learner.forward,
            shot=shot,
            episodes=min(episodes, _MAX_MAML_EPISODES),
            chunk=4,
            **{name: parameters[name] for name in _PROTOCOL_PARAMETERS},
        )
        results[shot] = result, [deviation]
    return results


def evaluate_pretrained_encoder(
    lesson: Lesson, methods: Mapping[str, Method], episodes: int
) -> dict[tuple[int, str], EvaluationResult]:
    """Evaluate `methods`, with default settings, on the features of the lesson's `outside_model`.

    Returns the test result by (shot, method name); nothing if `outside_model` is empty.
    """
    parameters = lesson.parameters
    if not parameters["outside_model"]:
        return {}
    dataset = load_dataset(parameters["dataset"])
    bank = embed_dataset(
        dataset,
        parameters["outside_model"],
        image_size=_PRETRAINED_IMAGE_SIZE,
        device=str(lesson.device),
        # The base classes are needed only for `base_mean`, so a sample is enough.
        rows=np.concatenate([dataset.rows("train")[::40], dataset.rows("test")]),
    )
    protocol = {name: parameters[name] for name in _PROTOCOL_PARAMETERS}
    return {
        (shot, name): result
        for shot in parameters["shots"]
        for name, result in compare_methods(
            bank, methods, shot=shot, episodes=episodes, tuning_episodes=0, **protocol
        ).items()
    }
