"""Keeping dev and test text out of additional training text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from nlpkit.corpus.split import get_duplicate_key
from nlpkit.text.tokenizer import normalize_text

_NGRAM_LENGTH = 10  # sharing this many consecutive words makes a text a copy
_WORD = re.compile(r"[a-z0-9]+|\w")


def remove_overlapping_texts(inputs: list[Any], references: Iterable[Any]) -> list[Any]:
    """Return the distinct `inputs` that overlap none of `references`."""
    distinct = {get_duplicate_key(item): item for item in inputs}
    return list(filter(create_overlap_filter(references), distinct.values()))


def create_overlap_filter(references: Iterable[Any]) -> Callable[[Any], bool]:
    """Return a predicate that is False for a copy of a reference, or of a long n-gram of one."""
    reference_hashes = {value for item in references for value in _iter_hashes(item)}
    return lambda item: reference_hashes.isdisjoint(_iter_hashes(item))


def _iter_hashes(item: str | list[str]) -> Iterator[int]:
    """Case and punctuation are ignored, since a copy is often tokenized differently."""
    text = item if isinstance(item, str) else " ".join(item)
    words = _WORD.findall(normalize_text(text).casefold())
    yield hash("".join(words))
    for start in range(len(words) - _NGRAM_LENGTH + 1):
        yield hash("".join(words[start : start + _NGRAM_LENGTH]))
