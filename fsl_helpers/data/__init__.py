"""Data sets, feature banks, episode sampling, users' files, WordNet and word vectors."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.data.bank import Bank, load_bank, save_bank
    from fsl_helpers.data.bundled import (
        characters,
        load_fashion_subset,
        load_reuters_topic_counts,
        mnist_subset,
    )
    from fsl_helpers.data.dataset import Dataset
    from fsl_helpers.data.episodes import Episode, EpisodeConfig, EpisodeSampler
    from fsl_helpers.data.images import compute_slant, image_examples
    from fsl_helpers.data.knowledge import from_word_vectors, from_wordnet, look_up_words
    from fsl_helpers.data.labelled_features import compute_class_means
    from fsl_helpers.data.lexicon import load_known_synsets, load_lexicon
    from fsl_helpers.data.long_tail import load_digit_long_tail
    from fsl_helpers.data.previews import get_image_loader, load_class_sample
    from fsl_helpers.data.store import get_dataset_status, load_dataset
    from fsl_helpers.data.text import (
        Document,
        WordCounts,
        select_unlabelled_rows,
    )
    from fsl_helpers.data.text_features import load_reuters_embeddings
    from fsl_helpers.data.user.collection import read_collection
    from fsl_helpers.data.user.tables import Columns
    from fsl_helpers.data.wordnet import open_wordnet
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
