"""TF-IDF embeddings of texts in any script."""

import base64
import html
import unicodedata
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import regex
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from fsl_helpers.errors import UserError

DIMENSION = 4096
_HASH_BUCKET_COUNT = 2**20  # Enough that terms rarely share a document frequency.
_NGRAM_LENGTH = 5

# Scripts without spaces between words, and Korean, whose particles are attached to words.
_UNSPACED = "".join(
    rf"\p{{{script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
# Unlike re's, this \w matches combining marks. "ー" is the long vowel of both Japanese kana.
_TOKEN = regex.compile(rf"[{_UNSPACED}ー]+|[^\W_{_UNSPACED}]+|\p{{Extended_Pictographic}}")
_UNSPACED_START = regex.compile(rf"[{_UNSPACED}ー]")


def _count_terms(texts: Sequence[str]) -> csr_array:
    """The term frequencies (len(texts), _HASH_BUCKET_COUNT)."""
    return HashingVectorizer(
        analyzer=extract_terms,
        n_features=_HASH_BUCKET_COUNT,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    ).transform(texts)


def count_document_frequencies(texts: Sequence[str]) -> str:
    """Return the number of `texts` and each hash bucket's document frequency, encoded as text."""
    counts = np.bincount(_count_terms(texts or [""]).indices, minlength=_HASH_BUCKET_COUNT)
    table = np.append(counts, max(len(texts), 1)).astype("<u4")
    return base64.b64encode(zlib.compress(table.tobytes())).decode()


class TfidfEncoder:
    """Sublinear TF-IDF of words and character n-grams, hashed to `DIMENSION` features.

    Args:
        document_frequencies: From `count_document_frequencies` of the support, so that no query
            affects another.
    """

    def __init__(self, document_frequencies: str) -> None:
        size = _HASH_BUCKET_COUNT + 1
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(document_frequencies), 4 * size)
            table = np.frombuffer(data, "<u4", count=size)
        except (ValueError, zlib.error) as error:
            raise UserError(f"The document frequencies of tfidf are damaged ({error}).") from error
        self._idf = (np.log((table[-1] + 1.0) / (table[:-1] + 1.0)) + 1).astype(np.float32)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32 (len(texts), DIMENSION). Rows have norm 1, or 0 if a text has no term."""
        counts = _count_terms(texts)
        weights = (1 + np.log(counts.data)) * self._idf[counts.indices]
        # Buckets that share a feature alternate in sign, so collisions cancel on average.
        block, feature = np.divmod(counts.indices, DIMENSION)
        values = np.where(block % 2, weights, -weights)
        folded = csr_array((values, feature, counts.indptr), shape=(len(texts), DIMENSION))
        return normalize(folded.toarray(), copy=False).astype(np.float32, copy=False)


def extract_terms(text: str) -> list[str]:
    """Return the words, emoji and character n-grams of `text`, with repeats and without numbers."""
    normalized = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    return [term for token in _TOKEN.findall(normalized) for term in _split_token(token)]


@lru_cache(maxsize=2**15)
def _split_token(token: str) -> list[str]:
    if token.isdecimal():
        return []
    if _UNSPACED_START.match(token):
        graphemes = regex.findall(r"\X", token)
        return [*graphemes, *(first + second for first, second in pairwise(graphemes))]
    # The n-grams relate inflected forms in any language. The whole word keeps them distinct.
    word = f" {token} "
    starts = range(len(word) - _NGRAM_LENGTH + 1) if len(word) > _NGRAM_LENGTH else ()
    return [word, *(word[start : start + _NGRAM_LENGTH] for start in starts)]
