"""Checks for the exercises of lesson 03."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfVectorizer

from fsl_helpers.course.exercises.assertions import assert_answer, for_each_case
from fsl_helpers.course.exercises.random_inputs import (
    make_generator,
    sample_normal,
    sample_positive,
)
from fsl_helpers.methods.words import bag_of_words


@for_each_case((9, 3), (14, 5), (6, 1))
def check_rarity(answer: Callable[..., Any], document_count: int, word_index: int) -> None:
    words = np.array(["oil", "tin", "price", "gold", "wheat", "ship", "rate", "bank"])
    corpus = np.random.default_rng(document_count).choice(words, (document_count, 6)).tolist()
    word = str(words[word_index])
    corpus[0] += [word, word]
    vectorizer = TfidfVectorizer(analyzer=list, smooth_idf=False).fit(corpus)
    expected = vectorizer.idf_[vectorizer.vocabulary_[word]] - 1  # scikit-learn adds 1.
    occurrence_count = sum(tokens.count(word) for tokens in corpus)
    mistakes = {
        "Count each document once.": np.log(document_count / occurrence_count),
        "The ratio is inverted: a rare word has a large IDF.": -expected,
        "Use the natural logarithm.": expected / np.log(10),
    }
    hint = "Use log(N / df), with no smoothing, where df of the N documents contain the word."
    assert_answer(answer(word, corpus), expected, hint, mistakes)


@for_each_case((2, 4, 1.5), (3, 7, 0.4), (1, 5, 3.0))
def check_saturating_weights(
    answer: Callable[..., Any], text_count: int, word_count: int, k: float
) -> None:
    features = sample_positive(make_generator(text_count, word_count), text_count, word_count, 6)
    log_count, idf, *_ = features.unbind(dim=2)
    saturation = torch.sigmoid(log_count - np.log(k))
    mistakes = {
        "Token feature 0 is the logarithm of the count.": (log_count / k).log().sigmoid() * idf,
        "Multiply by the IDF.": saturation,
    }
    hint = "Which token features hold the count and the IDF, and in what form?"
    assert_answer(answer(features, k), saturation * idf, hint, mistakes)


@for_each_case((3, 5, 4), (2, 7, 6), (4, 3, 2))
def check_masked_mean(
    answer: Callable[..., Any], text_count: int, word_count: int, dim: int
) -> None:
    generator = make_generator(text_count, word_count, dim)
    states = sample_normal(generator, text_count, word_count, dim)
    lengths = (1 + torch.randperm(word_count, generator=generator)).repeat(2)[:text_count]
    token_ids = torch.randint(1, 9, (text_count, word_count), generator=generator)
    token_ids[:, 0] = 1
    token_ids[torch.arange(word_count) >= lengths[:, None]] = 0
    expected = torch.stack([rows[:n].mean(dim=0) for rows, n in zip(states, lengths, strict=True)])
    mistakes = {
        "The padding is still in the mean.": states.mean(dim=1),
        "Divide by each text's own number of tokens.": expected * lengths[:, None] / word_count,
    }
    hint = "Which positions hold a real word, and how many does each text have?"
    assert_answer(answer(states, token_ids), expected, hint, mistakes)


@for_each_case((2, 5, 8), (3, 7, 16), (1, 4, 5))
def check_LogLinearWeights(
    answer: Callable[..., Any], text_count: int, word_count: int, dim: int
) -> None:
    generator = make_generator(text_count, word_count, dim)
    hashes = torch.randint(-40, 40, (text_count, word_count), generator=generator).float()
    features = sample_positive(generator, text_count, word_count, 6)
    coefficients = sample_normal(generator, 6).requires_grad_()
    table = torch.cat([hashes[:, :, None], features], dim=2)
    embeddings = torch.func.functional_call(answer(dim), {"coefficients": coefficients}, table)
    scores = F.linear(features, coefficients)
    expected = bag_of_words(hashes, scores.softmax(dim=1), dim)  # The normaliser cancels.
    mistakes = {"A weight must be positive. Is exp missing?": bag_of_words(hashes, scores, dim)}
    hint = "Column 0 of the table is the hash, and the other six are the signature."
    assert_answer(embeddings, expected, hint, mistakes)
    assert_answer(embeddings.requires_grad, True, "The gradient must reach the coefficients.")
