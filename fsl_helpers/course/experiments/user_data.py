"""A user's labelled collection, embedded and deduplicated for lesson 12, or split for 03."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from fsl_helpers.course.lesson import Lesson
from fsl_helpers.data.bank import load_bank
from fsl_helpers.data.bundled import load_fashion_subset, load_reuters_subset
from fsl_helpers.data.dataset import Dataset
from fsl_helpers.data.episodes import EpisodeConfig, EpisodeSampler
from fsl_helpers.data.store import load_dataset
from fsl_helpers.data.text import tokenize_text
from fsl_helpers.data.text_features import load_reuters_embeddings
from fsl_helpers.data.user.collection import check_classes
from fsl_helpers.data.user.image_files import read_image
from fsl_helpers.data.user.intensity import IntensityRanges
from fsl_helpers.data.user.items import Collection, Item, Kind
from fsl_helpers.data.user.label_files import read_examples_or_pile
from fsl_helpers.data.user.tables import Columns
from fsl_helpers.encoders.embedding import EmbeddedCollection, build_bank, embed_labelled
from fsl_helpers.encoders.selection import DEFAULT_MODELS, Encoder, choose_encoder
from fsl_helpers.errors import UserError
from fsl_helpers.estimators.session import LabellingSession
from fsl_helpers.evaluation.duplicates import find_duplicate_groups
from fsl_helpers.evaluation.scoring import find_method
from fsl_helpers.methods import Method
from fsl_helpers.utils.paths import BUNDLED_DATA_DIRECTORY
from fsl_helpers.viz.display import show_message

if TYPE_CHECKING:
    import pandas as pd

FASHION_FEATURES = BUNDLED_DATA_DIRECTORY / "fashion-mnist-dinov2.npz"
_SKEWED_EPISODE_COUNT = 200
_MAX_SAMPLES_PER_CLASS = 50
_BASELINE_IMAGE_SIZE = 28


@dataclass(frozen=True, eq=False)
class LabelledPredictions:
    """Predictions for items whose true labels are known."""

    items: list[Item]
    predicted_labels: np.ndarray  # (items,)
    confidence: np.ndarray  # (items,): the probability of each predicted label

    @property
    def is_correct(self) -> np.ndarray:
        return self.predicted_labels == np.array([item.label for item in self.items])

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each true class and a column for each predicted class."""
        import pandas as pd

        counts = pd.crosstab(np.array([item.label for item in self.items]), self.predicted_labels)
        return counts.reindex(columns=counts.index, fill_value=0)

    def format_caption(self, index: int) -> str:
        """Return the predicted label and its probability, and the true label if that differs."""
        label, true_label = self.predicted_labels[index], self.items[index].label
        correction = "" if label == true_label else f", labelled {true_label}"
        return f"{label} ({self.confidence[index]:.0%}){correction}"


def _choose_protocol(collection: Collection, shot: int | None) -> tuple[Collection, dict[str, int]]:
    """Choose way, shot and query. If `shot` is None, skip the classes that have one example."""
    class_sizes = Counter(item.label for item in collection.items if not item.error)
    if shot is None:
        error = "the only distinct example of its class, which leaves none to test on"
        items = [
            replace(item, label="", error=item.error or error)
            if class_sizes[item.label] == 1
            else item
            for item in collection.items
        ]
        collection = replace(collection, items=items)
        class_sizes = Counter(item.label for item in items if not item.error)
    if len(class_sizes) < 2:
        raise UserError("Measuring needs two classes with at least two distinct examples each.")
    min_class_size = min(class_sizes.values())
    shot = shot or min(5, min_class_size // 2)
    protocol = {
        "way": min(5, len(class_sizes)),
        "shot": shot,
        "query": min(15, max(1, min_class_size - shot)),
    }
    # The constructor raises an error that names any class that is too small.
    EpisodeSampler(list(class_sizes.elements()), EpisodeConfig(**protocol))
    return collection, protocol


def _exclude_duplicates(embedded: EmbeddedCollection) -> Collection:
    """Set the error of every item that is an exact or near duplicate of an earlier one."""
    groups = find_duplicate_groups(embedded.features, embedded.labels)
    items = list(embedded.collection.items)
    usable_indices = [index for index, item in enumerate(items) if not item.error]
    for row in np.flatnonzero(groups != np.arange(len(groups))):
        index, original = usable_indices[row], items[usable_indices[groups[row]]]
        error = f"an exact or near duplicate of an earlier item ({original.location})"
        items[index] = replace(items[index], error=error)
    return replace(embedded.collection, items=items)


def _load_sample_encoder(kind: Kind) -> Encoder:
    """Return an encoder that looks up the bundled features of the quick samples by item name."""
    if kind == "images":
        bank = load_bank(FASHION_FEATURES)
        assert bank.ids is not None
        names = bank.ids.tolist()
    else:
        bank, articles = load_reuters_embeddings().part("test"), load_reuters_subset()
        names = [str(articles.items[row]) for row in articles.rows("test")]
    # The table reader changes white space.
    rows = {tuple(name.split()): row for row, name in enumerate(names)}
    features = np.asarray(bank.features, np.float32)

    def look_up_features(item_names: Sequence[str]) -> np.ndarray:
        return features[[rows[tuple(name.split())] for name in item_names]]

    # With no `image_size`, an encoder receives the items' names instead of their pixels.
    name = f"{DEFAULT_MODELS[kind]} (precomputed)"
    return Encoder(name, look_up_features, key=None, outside_data=True)


def _select_encoder(name: str | None, collection: Collection, lesson: Lesson) -> Encoder:
    if not name and lesson.parameters["profile"] == "quick":
        if not lesson.parameters["path"]:
            return _load_sample_encoder(collection.kind)
        name = "bundled"
    return choose_encoder(name, collection, device=str(lesson.device))


def _compute_baseline_features(embedded: EmbeddedCollection, encoder: Encoder) -> np.ndarray | None:
    """Return L2-normalized pixels or TF-IDF (items, dim), or None if `encoder` is TF-IDF."""
    items = embedded.usable_items
    if embedded.collection.kind == "images":
        images = [
            read_image(item.path, _BASELINE_IMAGE_SIZE, embedded.intensity_ranges)
            for item in items
            if item.path
        ]
        return F.normalize(torch.from_numpy(np.stack(images)).flatten(1).float(), dim=1).numpy()
    if not encoder.outside_data:
        return None
    return choose_encoder("tfidf", embedded.collection).embed([item.name for item in items])


@dataclass(frozen=True, eq=False)
class UserDataExperiment:
    """The usable, distinct items of a collection, with their features and an episode protocol."""

    items: list[Item]
    features: np.ndarray  # (items, dim), with rows of norm 1
    labels: np.ndarray  # (items,)
    baseline_name: str  # "raw pixels" or "TF-IDF"
    baseline_features: np.ndarray | None  # (items, any); None if the encoder is TF-IDF itself
    encoder: Encoder
    intensity_ranges: IntensityRanges  # with which high-depth images were embedded
    protocol: dict[str, int]  # way, shot, query and seed
    warnings: list[str]  # the skipped items

    @classmethod
    def from_collection(
        cls, collection: Collection, encoder_name: str | None, shot: int | None, lesson: Lesson
    ) -> Self:
        """Embed and deduplicate `collection`.

        Args:
            collection: Labelled images or texts.
            encoder_name: As for `choose_encoder`, except for None in the quick profile. That means
                "bundled" if the lesson has a `path`, and else the samples' precomputed features.
            shot: Support examples per class. None means 5, or fewer if a class is small.
            lesson: Supplies the device and the seed, and records the data and the encoder.
        """
        check_classes(collection)
        _choose_protocol(collection, shot)  # Fail before the embedding, which may take minutes.
        encoder = _select_encoder(encoder_name, collection, lesson)
        embedded = embed_labelled(collection, encoder)
        collection, protocol = _choose_protocol(_exclude_duplicates(embedded), shot)
        pairs = zip(embedded.collection.items, collection.items, strict=True)
        is_retained = np.array([not after.error for before, after in pairs if not before.error])
        embedded = replace(embedded, collection=collection, features=embedded.features[is_retained])

        lesson.record_dataset(
            f"{collection.kind} features", build_bank(embedded, encoder).fingerprint
        )
        lesson.record_deviation(f"{collection.kind} are encoded by {encoder}")
        return cls(
            items=embedded.usable_items,
            features=embedded.features,
            labels=embedded.labels,
            baseline_name="raw pixels" if collection.kind == "images" else "TF-IDF",
            baseline_features=_compute_baseline_features(embedded, encoder),
            encoder=encoder,
            intensity_ranges=embedded.intensity_ranges,
            protocol=protocol | {"seed": lesson.parameters["seed"]},
            warnings=collection.warnings,
        )

    @property
    def protocol_name(self) -> str:
        return f"{self.protocol['way']}-way {self.protocol['shot']}-shot"

    def load_images(self, items: Sequence[Item], image_size: int = 96) -> list[np.ndarray]:
        """Decode `items` as for the encoder, as uint8 (image_size, image_size, 3). [] for texts."""
        return [
            read_image(item.path, image_size, self.intensity_ranges) for item in items if item.path
        ]

    def split_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `shot` random examples of each class, and all the other rows."""
        protocol = self.protocol | {"way": len(set(self.labels)), "query": 1}
        support_rows = (
            EpisodeSampler(self.labels, EpisodeConfig(**protocol)).sample_episodes(1).support[0]
        )
        return support_rows, np.setdiff1d(np.arange(len(self.labels)), support_rows)

    def build_predictions(
        self, rows: np.ndarray, predicted_labels: np.ndarray, confidence: np.ndarray
    ) -> LabelledPredictions:
        """Pair the items of `rows` with their predictions. All three arrays have shape (n,)."""
        return LabelledPredictions([self.items[row] for row in rows], predicted_labels, confidence)

    @torch.no_grad()
    def evaluate_skewed(self, method: str | Method) -> np.ndarray:
        """Return the accuracies (episodes,) in percent when all classes but one have one query."""
        episodes = EpisodeSampler(self.labels, EpisodeConfig(**self.protocol)).sample_episodes(
            _SKEWED_EPISODE_COUNT
        )
        way, query = self.protocol["way"], self.protocol["query"]
        # With the queries sorted by class: all of the first class, and the first of each other.
        positions = [*range(query), *range(query, way * query, query)]
        indices = np.argsort(episodes.query_labels, axis=1, kind="stable")[:, positions]
        logits = find_method(method)(
            torch.from_numpy(self.features[episodes.support]),
            torch.from_numpy(episodes.support_labels),
            torch.from_numpy(self.features[np.take_along_axis(episodes.query, indices, axis=1)]),
        )
        query_labels = np.take_along_axis(episodes.query_labels, indices, axis=1)
        return 100 * (logits.argmax(dim=2).numpy() == query_labels).mean(axis=1)


def _select_sample_rows(dataset: Dataset, split: str) -> list[int]:
    rows = dataset.rows(split)
    labels = dataset.labels[rows]
    return [
        row for label in np.unique(labels) for row in rows[labels == label][:_MAX_SAMPLES_PER_CLASS]
    ]


def write_image_directory(dataset: Dataset, split: str, directory: Path) -> Path:
    """Write up to 50 images per class of `split` to `directory`/<class>/. Return `directory`."""
    for row in _select_sample_rows(dataset, split):
        path = directory / dataset.class_names[dataset.labels[row]] / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(dataset.images[row].squeeze()).save(path, compress_level=1)
    return directory


def _write_table(dataset: Dataset, split: str, path: Path) -> Path:
    rows = [
        (dataset.items[row], dataset.class_names[dataset.labels[row]])
        for row in _select_sample_rows(dataset, split)
    ]
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *rows])
    return path


def write_samples(lesson: Lesson, directory: Path) -> list[Path]:
    """Write a sample image directory and a sample table below `directory`, and return their paths.

    The images are from Fashion-MNIST (quick profile) or miniImageNet, and the texts from Reuters.
    """
    is_quick = lesson.parameters["profile"] == "quick"
    images = load_fashion_subset() if is_quick else load_dataset("mini-imagenet")
    texts = load_reuters_subset()
    for dataset in (images, texts):
        lesson.record_dataset(dataset.name, dataset.fingerprint)
    return [
        write_image_directory(images, "test", directory / images.name.removesuffix("-subset")),
        _write_table(texts, "test", directory / "reuters.csv"),
    ]


def load_lesson_pile(
    lesson: Lesson, sample: UserDataExperiment, directory: Path
) -> LabellingSession:
    """Open the lesson's `pile` for labelling; or else the items of `sample`, without their labels.

    The labels of a `pile` are saved beside it, and those of `sample` in `directory`.
    """
    parameters = lesson.parameters
    if not parameters["pile"]:
        items = [replace(item, label="") for item in sample.items]
        collection = Collection("images" if items[0].path else "texts", items)
        embedded = EmbeddedCollection(collection, sample.features, sample.intensity_ranges)
        classes = np.unique(sample.labels).tolist()
        return LabellingSession(embedded, directory / "labels.csv", classes=classes)
    source = Path(parameters["pile"]).expanduser().resolve()
    return LabellingSession.from_path(
        source,
        source.with_name(f"{source.name if source.is_dir() else source.stem}-labels.csv"),
        encoder=parameters["encoder"] or ("bundled" if parameters["profile"] == "quick" else None),
        columns=_get_columns(lesson),
        device=str(lesson.device),
    )


def _get_columns(lesson: Lesson) -> Columns:
    return Columns(*(lesson.parameters[name] for name in ("text_column", "label_column", "sheet")))


def read_lesson_collections(lesson: Lesson, directory: Path) -> dict[str, Collection]:
    """Read the lesson's labelled `path`; or else the samples, which are written to `directory`."""
    path, columns = lesson.parameters["path"], _get_columns(lesson)
    paths = [Path(path)] if path else write_samples(lesson, directory)
    collections = {source.stem: read_examples_or_pile(source, columns) for source in paths}
    if path and not any(item.label for item in collections[paths[0].stem].items):
        raise UserError(f"{path} has no labels. Give it as the parameter pile, and not as path.")
    return collections


def load_lesson_table(lesson: Lesson) -> Dataset:
    """Read the lesson's `path` as texts, with their classes dealt at random to three splits.

    A class that is too small for the lesson's episodes is in the split "unused".
    """
    path, parameters = Path(lesson.parameters["path"]), lesson.parameters
    table = read_examples_or_pile(path, _get_columns(lesson))
    if table.kind != "texts":
        raise UserError(f"{path} holds images, and this lesson needs texts. Use lesson 12.")
    error = "it has no word of two letters"
    items = [
        i if tokenize_text(i.name) else replace(i, error=i.error or error) for i in table.items
    ]
    for message in Collection("texts", items).warnings + table.notes:
        show_message(f"Note: {message}.")
    items = [item for item in items if item.label and not item.error]
    # The lesson separates an article's topics by spaces.
    topics = np.array(["_".join(item.label.split()) for item in items], str)
    classes, sizes = np.unique(topics, return_counts=True)
    way, min_size = parameters["way"], max(4, max(parameters["shots"]) + parameters["query"])
    eligible = np.random.default_rng(parameters["seed"]).permutation(classes[sizes >= min_size])
    if len(eligible) < 3 * way:
        advice = (
            f"Set way to {len(eligible) // 3}, or" if len(eligible) >= 6 else "Use lesson 12, or"
        )
        raise UserError(
            f"This lesson trains, tunes and tests on separate classes, so way={way} needs "
            f"{3 * way} classes of {min_size} texts (shots + query), and {path} has "
            f"{len(eligible)}. {advice} lower way, shots and query."
        )
    held_out_count = max(way, len(eligible) // 4)
    parts = np.split(eligible, [held_out_count, 2 * held_out_count])
    split = np.select([np.isin(topics, part) for part in parts], ["test", "val", "train"], "unused")
    ids = np.array([item.location for item in items])
    dataset = Dataset.from_rows(path.stem, [item.name for item in items], topics, split, ids, {})
    lesson.record_dataset(dataset.name, dataset.fingerprint)
    lesson.record_deviation("texts from the user's table")
    return dataset
