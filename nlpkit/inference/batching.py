"""Batching and array helpers, shared by training and prediction."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The measured cost of running and decoding one more batch, in units of one token's cost.
_BATCH_COST, _STEP_COST = 30, 3


def iter_chunks[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], chunk_size: int
) -> Iterator[list[Item]]:
    """Yield consecutive items in lists, each ending once its sizes sum to `chunk_size`."""
    chunk, total_size = [], 0
    for item in items:
        chunk.append(item)
        total_size += get_size(item)
        if total_size >= chunk_size:
            yield chunk
            chunk, total_size = [], 0
    if chunk:
        yield chunk


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Map lazily on `threads` threads. onnxruntime releases the GIL while it computes."""
    if threads == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as executor:
        yield from executor.map(function, items, buffersize=threads)


def get_lengths(sequences: Sequence[Sized]) -> Array:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def batch_by_length(order: Array, lengths: Array, max_tokens: int, max_rows: int) -> list[Array]:
    """Split `order` into batches of at most `max_rows` and, with padding, about `max_tokens`."""
    boundaries, max_length = [0], 0
    for index, length in enumerate(lengths[order].tolist()):
        max_length = max(max_length, length)
        row_count = index - boundaries[-1]
        if row_count and (row_count == max_rows or (row_count + 1) * max_length > max_tokens):
            boundaries.append(index)
            max_length = length
    return [order[start:end] for start, end in pairwise([*boundaries, len(order)])]


def split_padded_batch(batch: Array, lengths: Array) -> list[Array]:
    """Split `batch`, which is sorted by length, wherever its padding costs more than a batch.

    The few texts of a server's batch differ so much in length that most of it would be padding.
    """
    steps = lengths[batch]
    padding_counts = np.arange(1, len(batch) + 1) * (steps[-1] - steps)
    savings = padding_counts - (_BATCH_COST + _STEP_COST * steps)
    if savings.max() <= 0:
        return [batch]
    end = savings.argmax() + 1
    return split_padded_batch(batch[:end], lengths) + split_padded_batch(batch[end:], lengths)


def get_padded_indices(starts: Array, lengths: Array) -> Array:
    """Return indices [steps, batch] into a flat array. Padding repeats a sequence's last index."""
    indices: Array = starts + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
    return indices


def split_windows(length: int, max_length: int) -> list[slice]:
    """Tile `length` steps with the fewest near-equal windows of at most `max_length`."""
    count = -(-length // max_length)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    probabilities: Array = weights / weights.sum(axis=-1, keepdims=True)
    return probabilities


def sigmoid(logits: Array) -> Array:
    probabilities: Array = np.exp(-np.logaddexp(0, -logits))
    return probabilities


def normalize_rows(vectors: Array) -> Array:
    """Scale each row to unit L2 norm. A row of zeros is unchanged."""
    normalized: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    return normalized


def compute_logit(probabilities: Array) -> Array:
    clipped = probabilities.clip(1e-6, 1 - 1e-6)
    logits: Array = np.log(clipped / (1 - clipped))
    return logits
