"""Word 1-2-grams and character n-grams as 32-bit hashes, vectorized over texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nlpkit.text.tokenizer import normalize_text, restore_apostrophes

_PRIME = np.uint64(0x100000001B3)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.cumprod(np.full(64, _PRIME, dtype=np.uint64))
_HIGH_BITS = np.uint64(0xFFFFFFFE00000000)
_IS_WORD = np.uint64(1 << 32)  # the lowest bit of a hash
_SPACE = ord(" ")
CHARACTER_NGRAM_LENGTHS = (2, 3, 4, 5)


class Ngrams(NamedTuple):
    """A row for each distinct n-gram of each text, sorted by hash. Odd hashes are of words."""

    hashes: NDArray[np.uint32]
    texts: NDArray[np.intp]
    counts: NDArray[np.intp]


def count_ngrams(
    texts: Sequence[Sequence[str]], lengths: Sequence[int] = CHARACTER_NGRAM_LENGTHS
) -> Ngrams:
    """Count the n-grams of tokenized texts, ignoring case. `lengths` are in characters."""
    # Each word follows a space; the last space of a text starts an empty word.
    lines = [
        f" {normalize_text(' '.join(restore_apostrophes(tokens))).lower()} " for tokens in texts
    ]
    code_points = np.frombuffer("".join(lines).encode("utf-32-le"), "<u4").astype(np.uint64)
    text_indices = np.repeat(np.arange(len(lines), dtype=np.uint64), list(map(len, lines)))

    def pack_keys(hashes: NDArray[np.uint64], indices: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Pack hash and text index, so one sort counts them. Drop n-grams that cross texts."""
        first, last = indices[: len(hashes)], indices[len(indices) - len(hashes) :]
        keys: NDArray[np.uint64] = ((hashes * _MULTIPLIER) & _HIGH_BITS | first)[first == last]
        return keys

    key_arrays, hashes = [], code_points
    for length in range(2, max(lengths) + 1):
        hashes = hashes[:-1] * _PRIME + code_points[length - 1 :]
        if length in lengths:
            key_arrays.append(pack_keys(hashes, text_indices))

    starts = np.flatnonzero(code_points == _SPACE)
    word_lengths = np.diff(starts, append=len(code_points))
    offsets = np.arange(len(code_points)) - np.repeat(starts, word_lengths)
    word_hashes = np.add.reduceat(code_points * _POWERS[offsets % len(_POWERS)], starts)
    for hashes in word_hashes, word_hashes[:-1] * _MULTIPLIER + word_hashes[1:]:
        key_arrays.append(pack_keys(hashes, text_indices[starts]) | _IS_WORD)

    keys = np.concatenate(key_arrays)
    keys.sort()
    unique_keys, counts = count_runs(keys)
    return Ngrams(
        hashes=(unique_keys >> np.uint64(32)).astype(np.uint32),
        texts=unique_keys.astype(np.uint32).astype(np.intp),
        counts=counts,
    )


def count_runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct values of a sorted array, and the count of each."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return values.take(edges[:-1]), edges[1:] - edges[:-1]
