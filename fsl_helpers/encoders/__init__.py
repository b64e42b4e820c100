"""Pretrained and bundled encoders, the embedding cache, and banks of whole data sets."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.encoders.dataset_banks import embed_dataset
    from fsl_helpers.encoders.doc2vec import Doc2Vec
    from fsl_helpers.encoders.hub import VISION_LANGUAGE_MODEL
    from fsl_helpers.encoders.selection import DEFAULT_MODELS
    from fsl_helpers.encoders.sentences import SentenceEncoder
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
