"""Frequency-dependent word dropout, which makes the network rely on context."""

import numpy as np

from nlpkit.inference.batching import Array
from nlpkit.text.vocabulary import UNK_ID

_SEGMENT_TOKEN_COUNT = 1000
_WORD_COLUMN, _SHAPE_COLUMN = 0, 1


class WordDropout:
    """Replaces a feature with UNK_ID with probability alpha / (alpha + its segment frequency)."""

    def __init__(
        self,
        features: Array,
        column_count: int,
        row_indices: Array,
        alpha: float,
        substitution_rate: float,
    ) -> None:
        """`features` has a row per distinct token, of which the first `column_count` columns may
        be dropped. `row_indices` is the training text.

        A fraction `substitution_rate` of dropped words take the features of another word of the
        same shape. Otherwise the network would memorize names by their spelling.
        """
        self._features, self._column_count = features, column_count
        self._substitution_rate = substitution_rate
        # A name repeated in one article is still rare, so segments are counted, not occurrences.
        size = len(row_indices)
        pairs = np.unique(row_indices * size + np.arange(size) // _SEGMENT_TOKEN_COUNT)
        rows, segments = np.divmod(pairs, size)
        counts = [
            np.bincount(np.unique(ids[rows] * size + segments) // size)[ids]
            for ids in features.T[:column_count]
        ]
        self._probabilities = (alpha / (alpha + np.stack(counts, axis=1))).astype(np.float32)
        self._rows_by_shape = features[:, _SHAPE_COLUMN].argsort(kind="stable")
        self._sorted_shapes = features[self._rows_by_shape, _SHAPE_COLUMN]

    def __call__(self, rows: Array, rng: np.random.Generator) -> Array:
        """Return the features of `rows` for one batch."""
        features, probabilities = self._features[rows], self._probabilities[rows]
        draws = rng.random((len(rows), 1))
        is_substituted = draws[:, 0] < self._substitution_rate * probabilities[:, _WORD_COLUMN]
        shapes = features[is_substituted, _SHAPE_COLUMN]
        low, high = (self._sorted_shapes.searchsorted(shapes, side) for side in ("left", "right"))
        substitutes = self._rows_by_shape[rng.integers(low, high)]
        droppable = features[:, : self._column_count]
        droppable[is_substituted] = self._features[substitutes, : self._column_count]
        droppable[draws < probabilities] = UNK_ID
        return features
