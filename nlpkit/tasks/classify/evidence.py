"""The words that support a label, found by deleting each one and predicting again."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from nlpkit.inference.batching import Array, split_windows
from nlpkit.inference.pipeline import Result
from nlpkit.text.tokenizer import find_word_spans

# Deletion is quadratic in the length, so it is applied only in a long text's best windows.
_MAX_WINDOW_LENGTH, _MAX_WINDOW_COUNT = 48, 6
_MAX_EVIDENCE_COUNT = 10
_MIN_RELATIVE_WEIGHT = 0.05  # of the strongest word
_MAX_MERGED_COUNT, _MIN_MERGED_RATIO = 4, 1 / 3

Span = tuple[int, int]


class Evidence(Result, frozen=True):
    text: str
    start: int
    end: int
    weight: float  # the decrease in the label's log-odds when these words are deleted
    label: str | int | None = None  # only from a multi-label model


def find_evidence(
    text: str,
    labels: Mapping[int, str | int | None],
    compute_log_odds: Callable[[list[str]], Array],
) -> list[Evidence]:
    """Return the evidence for `labels`, whose keys index `compute_log_odds` [texts, labels]."""
    if not labels or not (spans := find_word_spans(text)):
        return []
    windows = [spans[part] for part in split_windows(len(spans), _MAX_WINDOW_LENGTH)]
    window_log_odds = compute_log_odds([text[words[0][0] : words[-1][1]] for words in windows])

    @cache
    def compute_weights(window_index: int) -> Array:
        words = windows[window_index]
        first, last = words[0][0], words[-1][1]
        variants = [f"{text[first:start]} {text[end:last]}" for start, end in words]
        weights: Array = window_log_odds[window_index] - compute_log_odds(variants)
        return weights

    evidence = []
    for label_id, label in labels.items():
        best_indices = np.argsort(-window_log_odds[:, label_id], kind="stable")[:_MAX_WINDOW_COUNT]
        indices = sorted(best_indices.tolist())
        words = [span for index in indices for span in windows[index]]
        weights = np.concatenate([compute_weights(index)[:, label_id] for index in indices])
        merged = sorted(_merge_words(text, words, weights), reverse=True)[:_MAX_EVIDENCE_COUNT]
        evidence += [Evidence(text[a:b], a, b, weight, label) for weight, a, b in merged]
    return sorted(evidence, key=lambda item: (-item.weight, item.start))


def _merge_words(text: str, words: list[Span], weights: Array) -> Iterator[tuple[float, int, int]]:
    """Yield the weight and offsets of each supporting word.

    Each Han character is one word, so adjoining words of similar weight are merged.
    """
    min_weight = max(_MIN_RELATIVE_WEIGHT * weights.max(), 1e-3)
    order = np.argsort(-weights, kind="stable").tolist()
    remaining = {index for index in order if weights[index] >= min_weight}

    def is_adjoining(left: int) -> bool:
        end = words[left][1]
        return end == words[left + 1][0] and text[end - 1 : end + 1].isalnum()

    for index in filter(remaining.__contains__, order):
        remaining.remove(index)
        first = last = index
        for _ in range(_MAX_MERGED_COUNT - 1):
            neighbors = [
                neighbor
                for neighbor, left in [(first - 1, first - 1), (last + 1, last)]
                if neighbor in remaining
                and weights[neighbor] >= _MIN_MERGED_RATIO * weights[index]
                and is_adjoining(left)
            ]
            if neighbors:
                remaining.remove(best := max(neighbors, key=weights.__getitem__))
                first, last = min(first, best), max(last, best)
        yield round(float(weights[first : last + 1].sum()), 4), words[first][0], words[last][1]
