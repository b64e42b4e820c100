"""Small piles of texts on three topics, for the labelling workflow."""

import numpy as np

from fsl_helpers.utils.tables import write_csv

TOPIC_WORDS = {
    "kitchen": ["onion", "garlic", "oven", "butter", "spoon", "pepper", "roast", "flour"],
    "travel": ["ferry", "ticket", "airport", "hotel", "luggage", "train", "visa", "beach"],
    "sport": ["goal", "referee", "tennis", "league", "coach", "medal", "sprint", "match"],
}


def make_topic_texts(count):
    """Return {text: topic}, with `count` distinct texts."""
    rng, texts = np.random.default_rng(0), {}
    while len(texts) < count:
        topic = list(TOPIC_WORDS)[len(texts) % 3]
        texts[" ".join(sorted(rng.choice(TOPIC_WORDS[topic], 4, replace=False)))] = topic
    return texts


def write_pile(path, count=60, label_count=None):
    """Write a table whose first `label_count` texts are labelled. Return {text: topic}."""
    texts = make_topic_texts(count)
    rows = [
        [text, f"id{index}", *([] if label_count is None else [topic * (index < label_count)])]
        for index, (text, topic) in enumerate(texts.items())
    ]
    write_csv(path, ["text", "id", "label"][: len(rows[0])], rows)
    return texts
