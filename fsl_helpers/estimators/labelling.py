"""Label a user's files, keeping the labels that the user gave. This is `fewshot classify`.

Importing this module does not import torch, so that invalid input is rejected without that delay.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fsl_helpers.data.user.collection import check_classes
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import check_label_spellings, get_item_key, get_next_order
from fsl_helpers.data.user.task import LabellingTask, Source, read_labelling_task
from fsl_helpers.encoders.embedding import EmbeddedCollection, embed_collection, embed_labelled
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.estimators.audit import (
    AuditReport,
    audit_predictions,
    find_suspected_errors,
    get_held_out_labels,
)
from fsl_helpers.estimators.predictions import LabellingResult, Prediction

if TYPE_CHECKING:
    from fsl_helpers.encoders.selection import Encoder
    from fsl_helpers.estimators.classifier import FewShotClassifier

MODEL_SUFFIX = ".safetensors"
_QUERY_CHUNK_SIZE = 10_000  # queries whose features are in memory at once, for an inductive method


def classify_files(
    support: Source | None,
    query: Source,
    label_sources: Sequence[Source] = (),
    *,
    class_names: Sequence[str] = (),
    method: str | None = None,
    encoder_name: str | None = None,
    image_size: int | None = None,
    device: str = "auto",
) -> LabellingResult:
    """Fit a classifier to the user's labels and class names, and predict the other items.

    Args:
        support: As for `read_labelling_task`, as are `query` and `label_sources`.
        class_names: Names to classify by, with or without examples.
        method: A key of `METHODS`, or None for the default.
        encoder_name: As for `choose_encoder`.
        image_size: In pixels, for a timm model.
        device: "auto", or a torch device.
    """
    task = read_labelling_task(support, query, label_sources, has_other_classes=bool(class_names))
    named_items = [Item("", "--classes", name) for name in class_names]
    check_label_spellings(task.examples.items + task.pile.items + named_items)
    if not class_names:
        check_classes(task.examples)
    elif len({item.label for item in task.examples.items + named_items} - {""}) < 2:
        raise UserError(f"--classes needs at least two names, not only {class_names[0]!r}.")

    from fsl_helpers.encoders.selection import choose_encoder
    from fsl_helpers.estimators.classifier import DEFAULT_METHOD, FewShotClassifier
    from fsl_helpers.evaluation.scoring import find_method

    find_method(method := method or DEFAULT_METHOD)
    encoder = choose_encoder(
        encoder_name,
        task.examples if task.examples.items else task.pile,
        image_size,
        device,
        queries=task.pile,
        needs_names=bool(class_names),
    )
    result = label_collection(task, encoder, FewShotClassifier(method, device=device), class_names)
    if method != DEFAULT_METHOD:
        result.notes.append("only the default method's probabilities are known to be calibrated")
    return result


def apply_saved_model(
    model_path: Path, query: Source, label_sources: Sequence[Source] = (), device: str = "auto"
) -> LabellingResult:
    """Predict with the classifier at `model_path`. The other arguments are as above."""
    task = read_labelling_task(None, query, label_sources, has_other_classes=True)

    from fsl_helpers.encoders.selection import load_encoder
    from fsl_helpers.estimators.classifier import FewShotClassifier

    classifier = FewShotClassifier.load(model_path, device=device)
    if classifier.encoder_ is None:
        raise UserError(
            f"{model_path} does not record its encoder, so it cannot embed files. Make a model "
            "with --save-model, or fit it to the features of embed_items."
        )
    encoder = load_encoder(classifier.encoder_, device)
    result = _predict_pile(task.pile, encoder, classifier, None)
    result.notes.extend(task.examples.notes)
    if task.examples.items:
        result.notes.append("your labels are kept, but a saved model does not learn from them")
    return result


def label_collection(
    task: LabellingTask,
    encoder: Encoder,
    classifier: FewShotClassifier,
    class_names: Sequence[str] = (),
) -> LabellingResult:
    """Fit `classifier` to the examples of `task` and to `class_names`, and predict its pile."""
    if not class_names:
        examples = embed_labelled(task.examples, encoder)
        classifier.fit(examples.features, examples.labels)
        return _predict_pile(task.pile, encoder, classifier, examples)

    from fsl_helpers.encoders.items import embed_names

    labels = [item.label for item in task.examples.items if item.label]
    names = embed_names(dict.fromkeys([*class_names, *labels]).keys(), encoder)
    examples = (embed_labelled if len(set(labels)) > 1 else embed_collection)(
        task.examples, encoder
    )
    if examples.usable_items:
        classifier.fit(examples.features, examples.labels, names=names)
    else:
        classifier.fit(names=names)
    return _predict_pile(task.pile, encoder, classifier, examples)


def _iterate_predictions(
    chunk: EmbeddedCollection, classifier: FewShotClassifier
) -> Iterator[Prediction]:
    rows: Iterator[tuple[str, float, str, float, bool]] = iter(())
    if chunk.usable_items:
        details = classifier.predict_details(chunk.features)
        rows = zip(
            details.label.astype(str).tolist(),
            details.probability.tolist(),
            details.runner_up.astype(str).tolist(),
            details.similarity.tolist(),
            details.is_outlier.tolist(),
            strict=True,
        )
    for item in chunk.collection.items:
        yield Prediction(item) if item.error else Prediction(item, *next(rows))


def _predict_pile(
    pile: Collection,
    encoder: Encoder,
    classifier: FewShotClassifier,
    examples: EmbeddedCollection | None,
) -> LabellingResult:
    ranges = examples.intensity_ranges if examples and examples.usable_items else None
    predictions: list[Prediction] = []
    # A transductive method needs all queries in one call, or their order would affect the result.
    chunk_size = len(pile.items) if classifier.is_transductive_ else _QUERY_CHUNK_SIZE
    for items in batched(pile.items, chunk_size, strict=False):
        chunk = embed_collection(replace(pile, items=list(items)), encoder, ranges)
        ranges = chunk.intensity_ranges
        predictions += _iterate_predictions(chunk, classifier)
    pile = replace(pile, items=[prediction.item for prediction in predictions])
    if all(item.error for item in pile.items):
        raise UserError(f"No query could be used. {format_list(pile.warnings, 3)}.")
    held_out: list[Prediction] = []
    warnings, notes = pile.warnings, list(pile.notes)
    if examples:
        held_out = _cross_validate_examples(examples.usable_items, classifier)
        warnings, notes = examples.collection.warnings + warnings, examples.notes + notes
    # An example's own prediction is meaningless, so it gets the cross-validated one.
    by_key = {(get_item_key(example.item), example.item.label): example for example in held_out}
    for index, item in enumerate(pile.items):
        if item.is_example and (example := by_key.get((get_item_key(item), item.label))):
            predictions[index] = example._replace(item=item)
    return LabellingResult(
        encoder,
        classifier,
        pile,
        predictions,
        held_out,
        _audit_pile(predictions),
        ranges or {},
        list(dict.fromkeys(warnings)),
        list(dict.fromkeys(notes)),
    )


def _cross_validate_examples(items: list[Item], classifier: FewShotClassifier) -> list[Prediction]:
    if not items:
        return []
    probabilities = classifier.held_out_probabilities_
    suspect_rows = set(find_suspected_errors(probabilities, classifier.labels_).tolist())
    return [
        Prediction(item, label, is_suspect=row in suspect_rows)
        for row, (item, label) in enumerate(
            zip(items, get_held_out_labels(classifier).tolist(), strict=True)
        )
    ]


def _select_distinct(predictions: Sequence[Prediction]) -> list[int]:
    """Return the index of one usable copy of each item, preferring one in the audit."""
    order = sorted(range(len(predictions)), key=lambda index: predictions[index].item.is_audit)
    usable = (index for index in order if not predictions[index].item.error)
    return sorted({get_item_key(predictions[index].item): index for index in usable}.values())


def _audit_pile(predictions: list[Prediction]) -> AuditReport | None:
    if not any(prediction.item.is_audit for prediction in predictions):
        return None
    distinct = [predictions[index] for index in _select_distinct(predictions)]
    return audit_predictions([p.item for p in distinct], [p.label for p in distinct])


def draw_audit_sample(result: LabellingResult, count: int) -> LabellingResult:
    """Mark `count` random predictions of `result`, or all if there are fewer, for the audit."""
    predictions, order = list(result.predictions), get_next_order(result.pile.items)
    indices = [i for i in _select_distinct(predictions) if predictions[i].item.is_predicted]
    for index in np.random.default_rng(order).permutation(indices)[:count]:
        item = replace(predictions[index].item, is_audit=True, label_order=order)
        predictions[index] = predictions[index]._replace(item=item)
    return replace(result, predictions=predictions)
