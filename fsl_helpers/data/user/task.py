"""Combine the files of `fewshot classify` into examples to train on, and a pile to label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fsl_helpers.data.user.collection import check_pair, read_collection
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
)
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.errors import UserError, format_list


@dataclass(frozen=True)
class Source:
    """A directory or a table, and how to read it if it is a table."""

    path: Path
    columns: Columns


@dataclass(frozen=True)
class LabellingTask:
    """The examples, which exclude the audit sample, and the pile with the user's labels."""

    examples: Collection
    pile: Collection


def _read_labels(source: Source, pile: Collection) -> Collection:
    """Read a label file, or a plain table whose labels are all the user's."""
    path, columns, next_order = source.path, source.columns, get_next_order(pile.items)
    if is_label_file(path, columns):
        labels = read_label_file(path, columns, next_order)
    else:
        if {"item", "label"} <= read_header(path, replace(columns, text="item")):
            columns = replace(columns, text="item", label="label")
        table = read_collection(path, columns)
        items = [replace(item, label_order=next_order) for item in table.items if item.label]
        note = f"{path} has no column label_source, so every label in it counts as yours"
        labels = replace(table, items=items, notes=[*table.notes, note])
    if labels.items and labels.kind != pile.kind:
        raise UserError(f"{path} has labels of {labels.kind}, but the items are {pile.kind}.")
    return labels


def read_labelling_task(
    support: Source | None,
    query: Source,
    label_sources: Sequence[Source] = (),
    *,
    has_other_classes: bool = False,
) -> LabellingTask:
    """Read the inputs. No image is decoded yet.

    Args:
        support: Class directories, a labelled table, or a label file.
        query: The pile. With no `support`, its own label column or class directories count.
        label_sources: Labels for items of the pile. A later source overrides an earlier one.
        has_other_classes: Whether class names or a saved model define classes too.
    """
    examples = None
    if support and is_label_file(support.path, support.columns):
        label_sources = [support, *label_sources]
    elif support:
        examples = read_collection(support.path, support.columns)
    # The subdirectories of a pile are classes only if nothing else can be.
    is_bare = not (label_sources or has_other_classes)
    use_labels = not support and (is_bare or not query.path.is_dir())
    pile = read_pile(query.path, query.columns, use_labels=use_labels)
    if support and examples:
        check_pair(support.path, examples, query.path, pile)
    pile, _ = apply_labels(pile, pile, overwrite=False)  # Copies of a text share its label.

    outside_items: dict[str, Item] = {}
    notes, predicted_classes = [], set(pile.predicted_classes)
    for source in label_sources:
        labels = _read_labels(source, pile)
        pile, unmatched = apply_labels(pile, labels)
        outside_items |= {get_item_key(item): item for item in unmatched if item.is_example}
        notes += labels.notes
        predicted_classes |= labels.predicted_classes
        if unmatched:
            notes.append(
                f"labels of {source.path} for items that are not in {query.path}: "
                f"{len(unmatched):,}. They serve as examples, except for audit items"
            )
    new_examples = [item for item in pile.items if item.is_example] + [*outside_items.values()]
    if examples:
        known_classes = {item.label for item in examples.items}
        if new_classes := sorted({item.label for item in new_examples} - known_classes):
            notes.append(f"your labels add the classes {format_list(map(repr, new_classes))}")
        labelled_keys = {get_item_key(item) for item in pile.items if not item.is_predicted}
        labelled_keys |= outside_items.keys()
        retained = [item for item in examples.items if get_item_key(item) not in labelled_keys]
        pile, _ = apply_labels(pile, examples, overwrite=False)
        examples = replace(examples, items=retained + new_examples, notes=examples.notes + notes)
    else:
        if not has_other_classes:
            _check_examples_are_complete(new_examples, predicted_classes, query.path)
            if predicted_classes:
                notes.append(
                    "only the labels marked as yours, and your corrections, are examples. If the "
                    "predictions came from a separate SUPPORT, repeat that command with --labels"
                )
        examples = Collection(pile.kind, new_examples, notes=notes)
    check_label_spellings(examples.items + pile.items)
    return LabellingTask(examples, pile)


def _check_examples_are_complete(
    examples: list[Item], predicted_classes: set[str], pile_path: Path
) -> None:
    """Predictions do not hold the separate SUPPORT, class names or model that they came from."""
    if missing := sorted(predicted_classes - {item.label for item in examples}):
        raise UserError(
            "The predictions have classes with no label of yours: "
            f"{format_list(map(repr, missing))}. Repeat the command that made them, and add: "
            "--labels CORRECTED.csv"
        )
    if not examples:
        raise UserError(
            f"{pile_path} has no labels to learn from. Give examples (fewshot classify SUPPORT "
            "QUERY), a file of labels (--labels FILE), or class names (--classes a,b). The "
            "labelling tool of lesson 12 suggests what to label."
        )
