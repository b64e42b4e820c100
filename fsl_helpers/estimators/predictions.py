"""The result of `fewshot classify`, as a CSV file and as a summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fsl_helpers.data.user.image_files import read_image
from fsl_helpers.data.user.intensity import IntensityRanges
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import (
    PREDICTION_COLUMNS,
    format_image_path,
    get_label_source,
    is_label_file,
    normalize_item_name,
    read_label_file,
)
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.estimators.audit import AuditReport
from fsl_helpers.utils.tables import write_csv

if TYPE_CHECKING:
    from fsl_helpers.encoders.selection import Encoder
    from fsl_helpers.estimators.classifier import FewShotClassifier

_LISTED_COUNT = 5


class Prediction(NamedTuple):
    """The classifier's answer for `item`. For an example, only a cross-validated `label`."""

    item: Item
    label: str = ""  # empty for an item with an error
    probability: float | None = None
    runner_up: str = ""
    similarity: float | None = None
    is_outlier: bool = False
    is_suspect: bool = False  # whether the user's label, `item.label`, may be wrong


@dataclass(frozen=True, eq=False)
class LabellingResult:
    """The predictions for a pile, and what they were made with."""

    encoder: Encoder
    classifier: FewShotClassifier
    pile: Collection
    predictions: list[Prediction]  # one for each item of the pile, in its order
    examples: list[Prediction]  # one for each example that was fitted in this run
    audit: AuditReport | None  # None if the pile has no audit item
    intensity_ranges: IntensityRanges
    warnings: list[str]  # the skipped items
    notes: list[str]  # assumptions that the user should check

    def sort_by_probability(self) -> list[Prediction]:
        """Return the predictions that stand as labels, the least probable first."""
        standing = (p for p in self.predictions if p.label and p.item.is_predicted)
        return sorted(standing, key=lambda prediction: prediction.probability or 0)

    def load_image(self, item: Item, image_size: int) -> np.ndarray | None:
        """Decode `item` as the encoder saw it, as uint8 (image_size, image_size, 3), or None."""
        return read_image(item.path, image_size, self.intensity_ranges) if item.path else None


def _append_column_names(header: list[str], names: Sequence[str]) -> list[str]:
    """Append `names` to `header`, prefixing "query_" to each that has a meaning in predictions."""
    header = list(header)
    reserved = {name.casefold() for name in names}
    for name in names:
        used = {column.casefold() for column in header} | {"image_path"}
        if name.casefold() in used:
            while name.casefold() in used | reserved:
                name = f"query_{name}"
        header.append(name)
    return header


def _format_cells(prediction: Prediction) -> list[object]:
    """Return the cells of PREDICTION_COLUMNS."""
    item = prediction.item
    cells: dict[str, object] = {"item": item.name, "label_source": get_label_source(item)}
    if not item.is_predicted:
        cells |= {"label": item.label, "label_order": item.label_order}
        cells["probability"] = 1.0 if item.label else None
    elif prediction.label:
        cells |= {
            "label": prediction.label,
            "probability": round(prediction.probability or 0, 4),
            "runner_up": prediction.runner_up,
            "similarity": round(prediction.similarity or 0, 4),
            "outlier": int(prediction.is_outlier),
        }
    if not item.is_example:
        cells["predicted_label"] = prediction.label
    else:
        cells["suspected_error"] = int(prediction.is_suspect)
        cells["runner_up"] = prediction.label if prediction.is_suspect else ""
    return [cells.get(name) for name in PREDICTION_COLUMNS]


def _check_no_labels_are_lost(result: LabellingResult, path: Path) -> None:
    """Refuse to overwrite `path` if it has corrections that `result` does not."""
    if not is_label_file(path, Columns()):
        return
    edited = [i for i in read_label_file(path, Columns()).items if i.label and i.label_order]
    kept = {(normalize_item_name(i.name), i.label) for i in result.pile.items} if edited else set()
    if lost := [
        item for item in edited if (normalize_item_name(item.name), item.label) not in kept
    ]:
        raise UserError(
            f"{path} has {len(lost):,} labels of yours that would be overwritten, such as "
            f"{lost[0].label!r} for {_quote_truncated(lost[0].name)}. Choose another --out. "
            f"To use them, add: --labels {path}"
        )


def write_predictions(result: LabellingResult, path: Path) -> None:
    """Write the CSV file `path`, with one row for each prediction of `result`.

    An image also gets its `image_path`, and an item from a table its `row` and its other cells.
    """
    _check_no_labels_are_lost(result, path)
    has_images, directory = result.pile.kind == "images", path.parent.resolve()
    has_rows = any(item.row_number is not None for item in result.pile.items)
    header = [*PREDICTION_COLUMNS, *(["image_path"] if has_images else [])]
    header = _append_column_names(
        [*header, "row"] if has_rows else header, result.pile.other_columns
    )
    rows = (
        [
            *_format_cells(prediction),
            *([format_image_path(prediction.item, directory)] if has_images else []),
            *([prediction.item.row_number] if has_rows else []),
            *prediction.item.other_cells,
        ]
        for prediction in result.predictions
    )
    write_csv(path, header, rows)


def _quote_truncated(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:59]}…")


def describe_reliability(result: LabellingResult) -> list[str]:
    """Return sentences on the accuracy of `result`: from its audit, and from cross-validation."""
    from fsl_helpers.estimators.reliability import describe_accuracy

    is_correct = result.classifier.held_out_right_
    is_selected = any(example.item.label_order for example in result.examples)
    sentences = [str(result.audit)] if result.audit else []
    if not (result.audit or is_selected):
        sentences.append(describe_accuracy(result.classifier))
    elif len(is_correct):
        sentences.append(
            f"Cross-validation gets {is_correct.sum():,} of {len(is_correct):,} examples right. "
            "That says how hard the chosen examples are, and not how accurate the predictions are."
        )
    if pending_count := sum(p.item.is_audit and not p.item.label for p in result.predictions):
        sentences.append(
            f"Fill in the {pending_count:,} empty labels whose label_source is audit, and give "
            "that file as --labels."
        )
    elif not result.audit and result.sort_by_probability():
        sentences.append("To measure the accuracy of these predictions, add --audit 50.")
    return sentences


def describe_predictions(result: LabellingResult) -> str:
    """Summarise the classes, the accuracy, the suspect labels and the least certain predictions."""
    classifier, standing = result.classifier, result.sort_by_probability()
    class_sizes = Counter(classifier.labels_.tolist())
    classes = format_list(
        f"{_quote_truncated(str(name))} ({class_sizes[index]})"
        for index, name in enumerate(classifier.classes_.tolist())
    )
    lines = [f"{len(classifier.classes_):,} classes: {classes}.", *describe_reliability(result)]
    if suspects := [example for example in result.examples if example.is_suspect]:
        lines.append(f"Suspected label errors, which are left unchanged: {len(suspects):,}.")
        lines += [
            f"  {_quote_truncated(item.label)} may be {_quote_truncated(label)}: {item.location!r}"
            for item, label, *_ in suspects[:_LISTED_COUNT]
        ]
    if user_count := sum(bool(prediction.item.label) for prediction in result.predictions):
        lines.append(f"Kept {user_count:,} labels of yours.")
    if outlier_count := sum(prediction.is_outlier for prediction in standing):
        lines.append(f"Outliers, which may belong to none of the classes: {outlier_count:,}.")
    heading = " The least certain:" if standing else ""
    lines.append(f"Labelled {len(standing):,} of {len(result.predictions):,} items.{heading}")
    lines += [
        f"  {probability:.2f}  {_quote_truncated(label)}  {_quote_truncated(item.name)}"
        for item, label, probability, *_ in standing[:_LISTED_COUNT]
    ]
    return "\n".join(lines)
