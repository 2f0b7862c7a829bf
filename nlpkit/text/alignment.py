"""Conversion between character offsets and tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from nlpkit.text.tag_schemes import Span, spans_to_iob2

Offsets = tuple[int, int]


def find_token_offsets(text: str, tokens: Iterable[str]) -> list[Offsets]:
    """Return the offsets of `tokens`, which only whitespace and invisible characters separate."""
    end, find = 0, text.find
    return [(start := find(token, end), end := start + len(token)) for token in tokens]


def split_at_boundaries(tokens: Iterable[Offsets], entities: Iterable[Span]) -> list[Offsets]:
    """Split each token that contains the start or end offset of an entity."""
    boundaries = sorted({offset for start, end, _ in entities for offset in (start, end)})
    offsets: list[Offsets] = []
    for start, end in tokens:
        inner = boundaries[bisect_right(boundaries, start) : bisect_left(boundaries, end)]
        offsets += pairwise([start, *inner, end])
    return offsets


def align_tags(tokens: Sequence[Offsets], entities: Iterable[Span]) -> list[str]:
    """Return IOB2 tags. A token belongs to the first of the sorted `entities` that overlaps it."""
    starts, ends = [start for start, _ in tokens], [end for _, end in tokens]
    spans, next_index = [], 0
    for start, end, label in entities:
        first, stop = max(bisect_right(ends, start), next_index), bisect_left(starts, end)
        if first < stop:
            spans.append((first, stop, label))
            next_index = stop
    return spans_to_iob2(spans, len(tokens))
