"""One self-contained HTML page on which to review and correct predictions."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment

from fsl_helpers.data.user.label_files import normalize_item_name
from fsl_helpers.errors import UserError
from fsl_helpers.estimators.predictions import LabellingResult, Prediction, describe_reliability
from fsl_helpers.viz.theme import encode_data_uri

_IMAGE_SIZE = 144
_MAX_SECTION_SIZE = 100
_MAX_CLASS_ITEMS = 1000  # in all class sections together


def _make_card(result: LabellingResult, prediction: Prediction) -> dict[str, Any]:
    item = prediction.item
    try:
        image = result.load_image(item, _IMAGE_SIZE)
    except UserError:  # The file has changed since it was embedded.
        image = None
    if item.is_audit:
        label, caption = "", ""
    elif item.is_example:
        label, caption = item.label, f"Your other labels suggest {prediction.label}."
    else:
        label = prediction.label
        caption = (
            f"{prediction.probability:.0%}; runner-up: {prediction.runner_up}. "
            f"Similarity {prediction.similarity:.2f}."
        )
    return {
        "item": item,
        "name": normalize_item_name(item.name),
        "image": None if image is None else encode_data_uri(image),
        "image_path": item.path.absolute().as_posix() if item.path else "",
        "label": label,
        "caption": caption,
    }


def _select_sections(result: LabellingResult) -> list[tuple[str, Sequence[Prediction], int]]:
    """Return each section's title, its predictions and how many of them to show."""
    standing = result.sort_by_probability()
    audit = [p for p in result.predictions if p.item.is_audit and not p.item.label]
    outliers = sorted((p for p in standing if p.is_outlier), key=lambda p: p.similarity or 0)
    inliers = sorted((p for p in standing if not p.is_outlier), key=lambda p: p.label)
    class_size = max(3, _MAX_CLASS_ITEMS // len(result.classifier.classes_))
    return [
        ("Audit: label every one", audit, len(audit)),
        ("Suspected label errors", [p for p in result.examples if p.is_suspect], _MAX_SECTION_SIZE),
        ("Possibly none of the classes", outliers, _MAX_SECTION_SIZE),
        *(
            (f"Predicted as {label}", list(group), class_size)
            for label, group in groupby(inliers, key=lambda p: p.label)
        ),
    ]


def format_review_sheet(result: LabellingResult) -> str:
    """Return the page for `result`. It loads nothing, and downloads its corrections as CSV."""
    sections = [
        {
            "title": title,
            "count": len(predictions),
            "cards": [_make_card(result, prediction) for prediction in predictions[:limit]],
        }
        for title, predictions, limit in _select_sections(result)
        if predictions
    ]
    template = (files("fsl_helpers.viz") / "review_sheet.html").read_text("utf-8")
    page = (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            sentences=describe_reliability(result),
            class_table=result.audit.format_class_table() if result.audit else ([], []),
            classes=result.classifier.classes_.tolist(),
            sections=sections,
            kind=result.pile.kind,
        )
    )
    return page.encode(errors="backslashreplace").decode()  # A file name may not be valid Unicode.
