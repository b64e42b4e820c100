"""The state of the labelling tool: what to label next, the saved labels and the classifier."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from fsl_helpers.data.user.collection import check_output
from fsl_helpers.data.user.image_files import read_image
from fsl_helpers.data.user.items import Collection, Item
from fsl_helpers.data.user.label_files import (
    apply_labels,
    check_label_spellings,
    get_item_key,
    get_next_order,
    is_label_file,
    read_header,
    read_label_file,
    read_pile,
    write_label_file,
)
from fsl_helpers.data.user.tables import Columns, fold_label, parse_label
from fsl_helpers.encoders.embedding import EmbeddedCollection, embed_collection
from fsl_helpers.encoders.selection import choose_encoder
from fsl_helpers.errors import UserError, format_list
from fsl_helpers.estimators.active_learning import select_item
from fsl_helpers.estimators.audit import (
    AuditReport,
    audit_predictions,
    find_suspected_errors,
    get_held_out_labels,
)
from fsl_helpers.estimators.classifier import FewShotClassifier, PredictionDetails


@dataclass(frozen=True)
class Suggestion:
    """An item to label."""

    index: int  # in `LabellingSession.items`
    is_audit: bool = False  # whether it was drawn at random for the audit


def _read_saved_labels(path: Path | None, pile: Collection) -> Collection:
    """Read the labelling tool's file at `path`. Refuse any other file, which it would overwrite."""
    if path is None or not path.exists():
        return Collection(pile.kind, [])
    if not is_label_file(path, Columns()) or "predicted_label" in read_header(
        path, Columns("item")
    ):
        raise UserError(
            f"{path} is not a file of the labelling tool, and would be overwritten. Choose a new "
            "labels_path. A table with labels can be the source."
        )
    labels = read_label_file(path, Columns(), get_next_order(pile.items))
    if labels.kind != pile.kind:
        raise UserError(f"{path} has labels of {labels.kind}, but the items are {pile.kind}.")
    return labels


class LabellingSession:
    """Suggest items to label, save each label, and refit. `show_labelling_tool` displays it.

    Args:
        pile: The embedded items, of which any number have a label.
        labels_path: The CSV file of the labels, read now if it exists. None saves nothing.
        classes: Class names to offer from the start.
        audit_fraction: The fraction of the labels, from 0 to 1, that go to the audit sample.
        seed: For the audit sample.

    Attributes:
        items: The distinct, usable items, with their current labels.
        features: (items, dim).
        classes: The class names, in order of first use.
        warnings: The skipped items, and assumptions that the user should check.
    """

    def __init__(
        self,
        pile: EmbeddedCollection,
        labels_path: str | Path | None = None,
        *,
        classes: Iterable[str] = (),
        audit_fraction: float = 0.25,
        seed: int = 0,
    ) -> None:
        if not 0 <= audit_fraction <= 1:
            raise UserError(f"audit_fraction must be from 0 to 1, not {audit_fraction}.")
        if isinstance(classes, str):
            raise UserError(f"classes must be a list of names, not the text {classes!r}.")
        usable_items = pile.usable_items
        if not usable_items:
            raise UserError(f"No item can be used. {format_list(pile.collection.warnings, 3)}.")
        # Of several copies, keep the first that has a label.
        rows: dict[str, int] = {}
        for row, item in enumerate(usable_items):
            key = get_item_key(item)
            if key not in rows or (item.label and not usable_items[rows[key]].label):
                rows[key] = row
        self._pile = replace(pile.collection, items=[usable_items[row] for row in rows.values()])
        self.features = pile.features[list(rows.values())]
        self.labels_path = Path(labels_path).expanduser().absolute() if labels_path else None
        self.audit_fraction, self.seed = audit_fraction, seed
        self._intensity_ranges = pile.intensity_ranges
        self._pile_warnings = pile.collection.warnings + pile.notes
        self.classes: list[str] = []
        self._load_labels(_read_saved_labels(self.labels_path, self._pile))
        # The given names come first, so that their keys are the same in every session.
        saved_classes, self.classes = self.classes, []
        spellings = {fold_label(name): name for name in saved_classes}
        for name in [*map(str, classes), *saved_classes]:
            self.add_class(spellings.get(fold_label(name), name))

    @classmethod
    def from_path(
        cls,
        source: str | Path,
        labels_path: str | Path,
        *,
        classes: Iterable[str] = (),
        encoder: str | None = None,
        columns: Columns | None = None,
        audit_fraction: float = 0.25,
        seed: int = 0,
        image_size: int | None = None,
        device: str = "auto",
    ) -> Self:
        """Read and embed `source`: a directory of images, or a table with or without labels.

        `encoder` and `image_size` are as for `embed_items`, and `columns` says how to read a
        table. The other arguments are the constructor's.
        """
        source = Path(source).expanduser()
        labels_path = check_output(Path(labels_path), ".csv", source)
        pile = read_pile(source, columns or Columns(), use_labels=not source.is_dir())
        _read_saved_labels(labels_path, pile)  # Fail before the embedding, which may take minutes.
        embedded = embed_collection(pile, choose_encoder(encoder, pile, image_size, device))
        return cls(embedded, labels_path, classes=classes, audit_fraction=audit_fraction, seed=seed)

    def _read_file_bytes(self) -> bytes | None:
        path = self.labels_path
        return path.read_bytes() if path and path.exists() else None

    def _load_labels(self, labels: Collection) -> None:
        pile, unmatched = apply_labels(self._pile, labels)
        check_label_spellings(pile.items)
        self._labels, self._file_bytes = labels, self._read_file_bytes()
        self.items = list(pile.items)
        self.warnings = list(dict.fromkeys(self._pile_warnings + pile.notes + labels.notes))
        if unmatched:
            self.warnings.append(f"saved labels of other items are not used: {len(unmatched):,}")
        for item in sorted(self.items, key=lambda item: item.label_order):
            if item.label and item.label not in self.classes:
                self.classes.append(item.label)
        self._discard_fit()

    def _reload_changed_file(self) -> None:
        """A spreadsheet or another notebook may have written the file since this session did."""
        if self._read_file_bytes() != self._file_bytes:
            self._load_labels(_read_saved_labels(self.labels_path, self._pile))

    def _save_labels(self, records: list[Item]) -> None:
        labels = replace(self._labels, items=records)
        if self.labels_path and records:
            write_label_file(labels, self.labels_path)
        elif self.labels_path:
            self.labels_path.unlink(missing_ok=True)
        self._labels, self._file_bytes = labels, self._read_file_bytes()

    def _discard_fit(self) -> None:
        for name in ("classifier", "predictions"):
            vars(self).pop(name, None)

    def add_class(self, name: str) -> str:
        """Add the class `name`, unless it is a spelling of another. Return the class's name."""
        if not (label := parse_label(" ".join(name.split()))):
            raise UserError(f"{name!r} cannot be the name of a class.")
        matches = [known for known in self.classes if fold_label(known) == fold_label(label)]
        if not matches:
            self.classes.append(label)
        return matches[0] if matches else label

    @property
    def example_indices(self) -> np.ndarray:
        """The indices in `items` of the labelled examples, which exclude the audit sample."""
        return np.flatnonzero([item.is_example for item in self.items])

    @cached_property
    def classifier(self) -> FewShotClassifier | None:
        """The default classifier, fitted to the current examples. None if there are none."""
        indices = self.example_indices
        labels = [self.items[index].label for index in indices]
        return FewShotClassifier().fit(self.features[indices], labels) if labels else None

    @cached_property
    def predictions(self) -> PredictionDetails | None:
        """The predictions of `classifier` for all of `items`."""
        return self.classifier.predict_details(self.features) if self.classifier else None

    def _make_generator(self) -> np.random.Generator:
        """It depends only on the saved labels, so a restart cannot replace a hard audit item."""
        return np.random.default_rng([self.seed, get_next_order(self.items)])

    def draw_audit_item(self) -> Suggestion | None:
        """Draw uniformly from the items that have no label. None if there are none."""
        indices = np.flatnonzero([item.is_predicted for item in self.items])
        rng = self._make_generator()
        return Suggestion(int(rng.choice(indices)), is_audit=True) if len(indices) else None

    def suggest_item(self) -> Suggestion | None:
        """Return the next item to label, or None if every item is labelled or skipped."""
        is_candidate = np.array([item.is_predicted and not item.label_order for item in self.items])
        if not is_candidate.any():
            return None
        audit_count = sum(item.is_audit for item in self.items)
        label_count = audit_count + len(self.example_indices)
        if audit_count + 1 <= self.audit_fraction * (label_count + 1):
            return self.draw_audit_item()
        is_labelled = ~is_candidate & [not item.is_audit for item in self.items]
        features, rng = np.asarray(self.features), self._make_generator()
        probabilities = self.predictions.probabilities if self.predictions else None
        return Suggestion(select_item(features, is_candidate, is_labelled, probabilities, rng))

    def record_label(self, suggestion: Suggestion, label: str | None) -> None:
        """Save `label` for the item of `suggestion`, or skip that item if `label` is None.

        An item that already has a label keeps its role, as an example or in the audit.
        """
        self._reload_changed_file()
        item = self.items[suggestion.index]
        if item.is_predicted:
            order = get_next_order([*self.items, *self._labels.items])
            item = replace(item, is_audit=suggestion.is_audit, label_order=order)
        elif label is None:
            return
        item = replace(item, label="" if label is None else self.add_class(label))
        self._save_labels([*self._labels.items, replace(item, other_cells=())])
        self.items[suggestion.index] = item
        if item.is_example:
            self._discard_fit()

    def undo_label(self) -> Item | None:
        """Remove the last row of the labels file. Return its item, or None if there is none."""
        self._reload_changed_file()
        if not self._labels.items:
            return None
        *records, last_record = self._labels.items
        self._save_labels(records)
        self._load_labels(self._labels)
        return last_record

    def audit_predictions(self) -> AuditReport:
        """Estimate the accuracy of the current predictions from the audit sample."""
        labels = np.full(len(self.items), "", object)
        if self.classifier and self.predictions:
            labels[:] = self.predictions.label
            labels[self.example_indices] = get_held_out_labels(self.classifier)
        return audit_predictions(self.items, labels.tolist())

    def find_suspected_errors(self) -> list[tuple[int, str]]:
        """Return the index and the cross-validated label of each example with a suspect label."""
        if not (classifier := self.classifier):
            return []
        rows = find_suspected_errors(classifier.held_out_probabilities_, classifier.labels_)
        indices, labels = self.example_indices[rows], get_held_out_labels(classifier)[rows]
        return list(zip(indices.tolist(), labels.tolist(), strict=True))

    def load_image(self, item: Item, image_size: int) -> np.ndarray | None:
        """Decode `item` as the encoder saw it, as uint8 (image_size, image_size, 3), or None."""
        return read_image(item.path, image_size, self._intensity_ranges) if item.path else None
