"""Pairwise similarity of texts, from a bundled base's sentence vectors and from n-grams."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nlpkit.inference.batching import Array, normalize_rows
from nlpkit.inference.runner import OnnxRunner
from nlpkit.inference.tfidf import TfidfFeatures
from nlpkit.tasks.registry import get_task
from nlpkit.text.tokenizer import tokenize_words
from nlpkit.training.bases import find_covering_base

MAX_BLOCK_SIZE = 4000  # texts in one call, whose time and memory are quadratic
_MAX_TEXT_LENGTH = 2000  # characters
_MAX_NGRAM_COUNT = 200_000
_MIN_DENSE_FRACTION = 0.05  # an n-gram in more of the texts is faster in a dense product


class TextSimilarity:
    def __init__(self, texts: Sequence[str]) -> None:
        """`texts` determine the base. If none covers them, only n-grams are used."""
        self._encoder: Any = None
        if base := find_covering_base(texts):
            task = get_task(base.model.metadata.task)
            self._encoder = task.create_pipeline(base.model, OnnxRunner(base.model))

    def compute_kernels(self, texts: Sequence[str]) -> list[Array]:
        """Return cosines [texts, texts]: those of the base if there is one, then of n-grams."""
        texts = [text[:_MAX_TEXT_LENGTH] for text in texts]
        kernels = [_compute_ngram_kernel(texts)]
        if self._encoder:
            vectors = self._encoder.encode(texts)
            vectors = normalize_rows(vectors - vectors.mean(axis=0))
            kernels.insert(0, vectors @ vectors.T)
        return kernels


def _compute_ngram_kernel(texts: list[str]) -> Array:
    sequences = list(map(tokenize_words, texts))
    matrix = TfidfFeatures.from_texts(sequences, _MAX_NGRAM_COUNT).build_matrix(sequences).tocsc()
    is_frequent = np.diff(matrix.indptr) > _MIN_DENSE_FRACTION * len(texts)
    dense, sparse = matrix[:, is_frequent].toarray(), matrix[:, ~is_frequent].tocsr()
    # Word and character n-grams each have unit norm.
    kernel: Array = (dense @ dense.T + (sparse @ sparse.T).toarray()) / 2
    return kernel
