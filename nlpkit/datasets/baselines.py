"""Baselines that a recipe reports next to its score.

Each takes the training and test corpora and returns predictions of the type of `test.targets` (for
a language model, log-probabilities). Its docstring is its display name.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import make_union

from nlpkit.corpus.examples import Corpus

_RESAMPLED_STEPS = 32
_DISCOUNT = 0.75
_create_classifier = partial(LogisticRegression, alpha=0.1, max_iter=1000)


def _create_vectorizer(analyzer: str, min_n: int, max_n: int) -> Any:
    return TfidfVectorizer(analyzer=analyzer, ngram_range=(min_n, max_n), sublinear_tf=True)


def _create_feature_union() -> Any:
    return make_union(_create_vectorizer("word", 1, 2), _create_vectorizer("char_wb", 2, 5))


def _fit_and_predict(features: Any, estimator: Any, train: Corpus, test: Corpus) -> list[Any]:
    estimator.fit(features.fit_transform(train.inputs), train.targets)
    return list(estimator.predict(features.transform(test.inputs)).tolist())


def predict_tfidf(train: Corpus, test: Corpus) -> list[Any]:
    """logistic regression on TF-IDF of word and character n-grams"""
    return _fit_and_predict(_create_feature_union(), _create_classifier(), train, test)


def predict_character_tfidf(train: Corpus, test: Corpus) -> list[Any]:
    """logistic regression on TF-IDF of character n-grams"""
    return _fit_and_predict(_create_vectorizer("char", 1, 3), _create_classifier(), train, test)


def predict_ridge(train: Corpus, test: Corpus) -> list[Any]:
    """ridge regression on TF-IDF of word and character n-grams"""
    return _fit_and_predict(_create_feature_union(), Ridge(), train, test)


def _resample_sequence(sequence: NDArray[np.float32]) -> NDArray[np.float64]:
    steps = np.arange(len(sequence))
    times = np.linspace(0, steps[-1], _RESAMPLED_STEPS)
    return np.stack([np.interp(times, steps, feature) for feature in sequence.T], axis=1)


def predict_nearest_neighbor(train: Corpus, test: Corpus) -> list[Any]:
    """the nearest training sequence, after resampling to one length"""
    # [examples, steps, features]
    keys, queries = (np.stack([*map(_resample_sequence, split.inputs)]) for split in (train, test))
    mean, std = keys.mean(axis=(0, 1)), keys.std(axis=(0, 1))
    std[std == 0] = 1
    keys, queries = (((split - mean) / std).reshape(len(split), -1) for split in (keys, queries))
    return [train.targets[index] for index in pairwise_distances_argmin(queries, keys)]


def predict_majority_class(train: Corpus, test: Corpus) -> list[Any]:
    """always the most frequent target in training"""
    return [Counter(train.targets).most_common(1)[0][0]] * len(test)


def predict_first_words(train: Corpus, test: Corpus) -> list[Any]:
    """the first words of the source, as many as an average target has"""
    count = max(round(fmean(len(target.split()) for target in train.targets)), 1)
    return [" ".join(source.split()[:count]) for source in test.inputs]


def score_word_bigrams(train: Corpus, test: Corpus) -> list[Any]:
    """word bigrams with Kneser-Ney smoothing"""

    def iter_bigrams(line: str) -> Iterator[tuple[str, str]]:
        return pairwise(["", *line.split(), ""])

    counts = Counter(pair for line in train.inputs for pair in iter_bigrams(line))
    context_counts = Counter(word for word, _ in counts.elements())
    successors, predecessors = (Counter(pair[side] for pair in counts) for side in (0, 1))

    def get_probability(context: str, word: str) -> float:
        continuation = (predecessors[word] + 1) / (len(counts) + len(predecessors) + 1)
        if not context_counts[context]:
            return continuation
        discounted = max(counts[context, word] - _DISCOUNT, 0)
        backoff = _DISCOUNT * successors[context] * continuation
        return (discounted + backoff) / context_counts[context]

    return [
        sum(math.log(get_probability(*pair)) for pair in iter_bigrams(line)) for line in test.inputs
    ]


BASELINES: dict[str, Callable[[Corpus, Corpus], list[Any]]] = {
    "tfidf": predict_tfidf,
    "tfidf-characters": predict_character_tfidf,
    "ridge": predict_ridge,
    "nearest-neighbour": predict_nearest_neighbor,
    "commonest": predict_majority_class,
    "first-words": predict_first_words,
    "word-bigrams": score_word_bigrams,
}
