"""A table of each source token's likely translations, and the bag of candidates that it gives."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nlpkit.inference.batching import Array, get_lengths
from nlpkit.text.subwords import BOS_ID

CANDIDATE_COUNT = 48
_EM_ITERATIONS = 5
_MAX_ALIGNMENT_LINKS = 12_000_000  # a larger corpus is subsampled
_DIAGONAL_TENSION = 2.0

TokenIds = Sequence[Sequence[int]]


class SparseCounts(NamedTuple):
    """Parallel arrays: a count of the target token `target_ids[i]` in the row `rows[i]`."""

    rows: Array
    target_ids: Array
    counts: Array

    @classmethod
    def from_sequences(cls, rows: Array, sequences: TokenIds, counts: Array) -> SparseCounts:
        """Give each token of `sequences[i]` the count `counts[i]` in the row `rows[i]`."""
        lengths = get_lengths(sequences)
        return cls(rows.repeat(lengths), concatenate_ids(sequences), counts.repeat(lengths))


class LexiconTable(NamedTuple):
    target_ids: Array  # [source vocabulary, translations per token]
    counts: Array  # the expected count of each, per occurrence of the source token

    def look_up(self, sources: TokenIds, weights: Array | None = None) -> SparseCounts:
        """Return a row per source. `weights` has an entry per concatenated source token."""
        token_ids = concatenate_ids(sources)
        rows = np.arange(len(sources)).repeat(get_lengths(sources) * self.counts.shape[1])
        counts = self.counts[token_ids] * (1 if weights is None else weights[:, None])
        return SparseCounts(rows, self.target_ids[token_ids].ravel(), counts.ravel())


class Candidates(NamedTuple):
    target_ids: Array  # [sources, CANDIDATE_COUNT]
    counts: Array  # the expected count of each in the target


def select_candidates(parts: Sequence[SparseCounts], row_count: int) -> Candidates:
    """Sum `parts`, and return the target tokens of each row that have the highest counts."""
    target_ids = np.zeros((row_count, CANDIDATE_COUNT), dtype=np.int64)
    counts = np.zeros((row_count, CANDIDATE_COUNT), dtype=np.float32)
    if parts:
        merged = SparseCounts(*map(np.concatenate, zip(*parts, strict=True)))
        keys, key_indices = np.unique(merged.rows << 32 | merged.target_ids, return_inverse=True)
        _fill_top_k(keys, np.bincount(key_indices, merged.counts), target_ids, counts)
    return Candidates(target_ids, counts)


def fit_lexicon_tables(
    sources: TokenIds,
    targets: TokenIds,
    shape: tuple[int, int],
    masks: Sequence[Array],
    prior: SparseCounts | None = None,
) -> Iterator[LexiconTable]:
    """Yield a table for the pairs that each of `masks` selects. `prior` counts as one occurrence.

    This is IBM Model 1 with Poisson counts, so that a token may have no translation or several, and
    with a preference for the diagonal (Dyer et al., 2013).
    """
    stride = int((get_lengths(sources) + 1) @ get_lengths(targets)) // _MAX_ALIGNMENT_LINKS + 1
    # BOS_ID serves as the NULL word, to which unaligned target tokens align.
    sources, targets = [[BOS_ID, *ids] for ids in sources[::stride]], targets[::stride]
    source_ids, source_lengths = concatenate_ids(sources), get_lengths(sources)
    target_lengths = get_lengths(targets)

    # A link pairs a target token with a source token. A target token's links are contiguous.
    group_sizes = source_lengths.repeat(target_lengths)
    group_starts = group_sizes.cumsum() - group_sizes
    positions = get_positions(group_sizes)
    offsets = (source_lengths.cumsum() - source_lengths).repeat(target_lengths).repeat(group_sizes)
    links = source_ids[offsets + positions] << 32 | concatenate_ids(targets).repeat(group_sizes)
    diagonal = (get_positions(target_lengths) + 0.5) / target_lengths.repeat(target_lengths)
    distances = (positions - 0.5) / (group_sizes - 1).clip(1).repeat(group_sizes)
    distances = np.where(positions, abs(distances - diagonal.repeat(group_sizes)), 1 / 3)
    link_weights = np.exp(-_DIAGONAL_TENSION * distances)

    prior = prior or SparseCounts(*np.zeros((3, 0), np.int64))
    keys = np.concatenate([links, prior.rows << 32 | prior.target_ids])
    keys, key_indices = np.unique(keys, return_inverse=True)
    link_keys = key_indices[: len(links)]
    prior_counts = np.bincount(key_indices[len(links) :], prior.counts, len(keys))
    for mask in (mask[::stride] for mask in masks):
        frequencies = np.bincount(source_ids, mask.repeat(source_lengths), shape[0])
        divisors, group_weights = frequencies[keys >> 32] + 1, mask.repeat(target_lengths)
        means = 0.1 + prior_counts
        for _ in range(_EM_ITERATIONS):
            weights = means[link_keys] * link_weights
            totals = np.add.reduceat(weights, group_starts) + 1e-12
            weights *= (group_weights / totals).repeat(group_sizes)
            means = (np.bincount(link_keys, weights, len(keys)) + prior_counts) / divisors
        dtype = np.min_scalar_type((keys & 0xFFFFFFFF).max())
        table = LexiconTable(np.zeros(shape, dtype), np.zeros(shape, np.float16))
        is_likely = means > 0.005  # most keys are not, and sorting them would be slow
        _fill_top_k(keys[is_likely], means[is_likely], *table)
        yield table


def concatenate_ids(sequences: TokenIds) -> Array:
    return np.fromiter(chain.from_iterable(sequences), np.int64)


def get_positions(lengths: Array) -> Array:
    """Return the index of each concatenated token within its sequence."""
    positions: Array = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    return positions


def _fill_top_k(keys: Array, values: Array, target_ids: Array, counts: Array) -> None:
    """`keys` is sorted, and holds `row << 32 | target id`."""
    rows, ranks, indices = select_top_k(keys >> 32, values, counts.shape[1])
    target_ids[rows, ranks], counts[rows, ranks] = keys[indices] & 0xFFFFFFFF, values[indices]


def select_top_k(rows: Array, values: Array, k: int) -> tuple[Array, Array, Array]:
    """Return the row, rank and index of the `k` highest values of each row. `rows` is sorted."""
    order = np.lexsort((-values, rows))
    ranks = np.arange(len(rows)) - rows.searchsorted(rows)
    mask = ranks < k
    return rows[mask], ranks[mask], order[mask]
