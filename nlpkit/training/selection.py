"""Active learning: selecting uncertain texts that are representative and unlike each other."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from nlpkit.inference.batching import Array
from nlpkit.training.similarity import MAX_BLOCK_SIZE, TextSimilarity

# The most uncertain texts alone are near duplicates, and teach no more than random ones.
CANDIDATE_RATIO = 10
_KERNEL_SHARPNESS = 3
_MIN_WEIGHT = 1e-3  # so that diversity still counts where the model is certain


def select_texts(texts: Sequence[str], uncertainties: Array, count: int) -> list[int]:
    """Return the indices of `count` of the candidate `texts`, or of all, most useful first."""
    similarity, block_count = TextSimilarity(texts), math.ceil(len(texts) / MAX_BLOCK_SIZE)
    rankings = []
    for offset in range(block_count):
        block = slice(offset, None, block_count)
        kernel = np.exp(_KERNEL_SHARPNESS * (similarity.compute_kernels(texts[block])[0] - 1))
        kernel *= uncertainties[block].clip(min=_MIN_WEIGHT)
        selected = maximize_coverage(kernel, len(range(count)[block]))
        rankings += [(rank, offset + i * block_count) for rank, i in enumerate(selected)]
    return [index for _, index in sorted(rankings)]


def maximize_coverage(values: Array, count: int) -> list[int]:
    """Greedily select `count` rows to maximize the sum of the columns' maximums.

    This is the facility location problem. A row's gain can only fall, so it is recomputed lazily.
    """
    covered, selected = np.zeros_like(values[0]), list[int]()
    queue = sorted(zip((-values.sum(axis=1)).tolist(), range(len(values)), strict=True))
    while queue and len(selected) < count:
        index = heapq.heappop(queue)[1]
        gain = float((values[index] - covered).clip(min=0).sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        else:
            selected.append(index)
            covered = np.maximum(covered, values[index])
    return selected
