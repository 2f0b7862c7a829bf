"""Concatenated training sequences, and padded batches of them."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from nlpkit.inference.batching import Array, batch_by_length, get_lengths, get_padded_indices

_MAX_BATCH_TOKENS = 16_384


class RaggedArray:
    """Integer sequences of different lengths."""

    def __init__(self, values: Array, lengths: Array) -> None:
        self.values, self.lengths = values, lengths
        self._starts = lengths.cumsum() - lengths

    @classmethod
    def from_sequences(cls, sequences: Sequence[Sequence[int]]) -> RaggedArray:
        return cls(np.fromiter(chain.from_iterable(sequences), np.int64), get_lengths(sequences))

    def pad_batch(self, batch: Array) -> Array:
        """Return [steps, batch]."""
        return self.values.take(get_padded_indices(self._starts[batch], self.lengths[batch]))

    def get_mask(self, batch: Array) -> Array:
        """Return [steps, batch], False in the padding."""
        lengths = self.lengths[batch]
        mask: Array = np.arange(lengths.max())[:, None] < lengths
        return mask


def create_shuffled_batches(
    lengths: Array, batch_size: int, rng: np.random.Generator, target_lengths: Array | None = None
) -> list[Array]:
    """Bucket sequences by length into batches of about equal token count, in random order.

    `target_lengths` is the primary sort key, since decoder steps cost more than encoder steps.
    """
    order = (lengths * rng.uniform(0.95, 1.05, len(lengths))).argsort()
    if target_lengths is not None:
        # Buckets of lengths within 4% of each other, so that each can fill a batch.
        order = order[(np.log(target_lengths[order]) // 0.04).argsort(kind="stable")]
        lengths = lengths + target_lengths
    max_tokens = min(round(batch_size * lengths.mean()), _MAX_BATCH_TOKENS)
    batches = batch_by_length(order, lengths, max_tokens, max_rows=4 * batch_size)
    return [batches[index] for index in rng.permutation(len(batches))]
