"""The feature banks of `benchmarks.classifier`, each with validation and test classes."""

import json
from dataclasses import replace

import numpy as np

from fsl_helpers import embed_items, embed_names
from fsl_helpers.data.bank import Bank, get_cached_bank
from fsl_helpers.data.dataset import Dataset
from fsl_helpers.data.store import load_dataset
from fsl_helpers.data.text_features import load_reuters_embeddings
from fsl_helpers.encoders import SentenceEncoder, embed_dataset
from fsl_helpers.encoders.hub import ENGLISH_MODEL, VISION_LANGUAGE_MODEL
from fsl_helpers.errors import UserError
from fsl_helpers.utils.paths import get_data_root

DATASETS = ("cub", "cifar-100", "reuters", "clinc150")
NAMED_DATASETS = ("cub", "reuters", "clinc150")
OUT_OF_SCOPE = "oos"  # CLINC150's label for a query of no intent
_ROWS_PER_CLASS = 40
_IMAGE_CLASS_COUNT = 20
_IMAGE_SIZE = 126
_SIGLIP_ROWS_PER_CLASS = 8


def load_benchmark_bank(name: str, split: str) -> Bank:
    """Return the `split` ("val" or "test") of one of DATASETS, labelled by class name."""
    if name == "reuters":
        bank = load_reuters_embeddings().part(split)
        return replace(bank, features=bank.features.astype(np.float32))
    build_bank = _embed_clinc150 if name == "clinc150" else _embed_images
    return get_cached_bank(f"benchmark-1-{name}-{split}", lambda: build_bank(name, split))


def load_named_bank(name: str, split: str) -> tuple[Bank, Bank]:
    """Return the `split` of one of NAMED_DATASETS, and the embeddings of its class names."""
    if name == "cub":
        bank = get_cached_bank(f"benchmark-1-siglip-{split}", lambda: _embed_with_siglip(split))
    else:
        bank = load_benchmark_bank(name, split)

    def build_names() -> Bank:
        encoder = bank.encoder or embed_items(["text"], ENGLISH_MODEL).encoder
        assert encoder
        return embed_names(np.setdiff1d(bank.labels, [OUT_OF_SCOPE]).tolist(), encoder)

    return bank, get_cached_bank(f"benchmark-1-{name}-{split}-names", build_names)


def _embed_with_siglip(split: str) -> Bank:
    dataset = load_dataset("cub")
    rows = select_image_rows(dataset, split, class_step=2, count=_SIGLIP_ROWS_PER_CLASS)
    labels = dataset.class_names[dataset.labels[rows]]
    return embed_items(dataset.images[rows], VISION_LANGUAGE_MODEL, labels=labels)


def select_image_rows(dataset: Dataset, split: str, class_step: int, count: int) -> np.ndarray:
    """The first `count` rows of every `class_step`-th of the last 20 classes of `split`.

    CUB is ordered by family, so these are similar: sparrows, terns, vireos, warblers and wrens.
    """
    classes = np.unique(dataset.labels[dataset.rows(split)])[-_IMAGE_CLASS_COUNT::class_step]
    return np.concatenate([np.flatnonzero(dataset.labels == label)[:count] for label in classes])


def _embed_images(name: str, split: str) -> Bank:
    dataset = load_dataset(name)
    rows = select_image_rows(dataset, split, class_step=1, count=_ROWS_PER_CLASS)
    bank = embed_dataset(dataset, "default", image_size=_IMAGE_SIZE, rows=rows)
    features = bank.features / np.linalg.norm(bank.features, axis=1, keepdims=True)
    return replace(bank, features=features, labels=bank.names, class_names=None)


def _embed_clinc150(name: str, split: str) -> Bank:
    """Alternate intents, in alphabetical order, are validation and test classes."""
    root = get_data_root()
    if not root or not (path := root / name / "data_full.json").is_file():
        raise UserError(
            f"Put data/data_full.json of github.com/clinc/oos-eval in FEWSHOT_DATA/{name}."
        )
    corpus = json.loads(path.read_text("utf-8"))
    queries: dict[str, list[str]] = {}
    for text, intent in corpus["test"] + corpus["val"]:  # 50 of each intent
        queries.setdefault(intent, []).append(text)
    intents = sorted(queries)[0 if split == "val" else 1 :: 2]
    rows = [(text, intent) for intent in intents for text in queries[intent]]
    rows += corpus["oos_train"] + corpus["oos_val"] if split == "val" else corpus["oos_test"]
    texts, labels = zip(*rows, strict=True)
    features = SentenceEncoder(ENGLISH_MODEL).embed(texts)
    return Bank(features, np.array(labels), outside_data=True, dataset=name, backbone=ENGLISH_MODEL)
