"""The pretraining text, cut into tokenized segments and sorted by length."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, count
from random import Random

import numpy as np

from nlpkit.inference.batching import Array, split_windows
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tokenizer import find_grapheme_spans, find_word_spans

MAX_SEGMENT_LENGTH = 96
_SENTENCE_COUNTS = (1, 1, 1, 2, 3, 4)  # a tagger reads one sentence, and a classifier several


@dataclass(frozen=True)
class Segments:
    """Texts, and their tokens laid end to end."""

    texts: list[str]
    offsets: Array  # [texts + 1], the index of each text's first token
    spans: Array  # [tokens, 2], character offsets into the token's text
    types: list[str]  # the distinct tokens
    type_ids: Array  # [tokens]

    def __len__(self) -> int:
        return len(self.texts)

    def get_lengths(self, indices: Array) -> Array:
        lengths: Array = self.offsets[indices + 1] - self.offsets[indices]
        return lengths

    def get_token_indices(self, indices: Array) -> Array:
        """Return the indices of all tokens of the segments at `indices`."""
        return concatenate_ranges(self.offsets[indices], self.get_lengths(indices))

    def select_segments(self, indices: Array) -> Segments:
        token_indices = self.get_token_indices(indices)
        return Segments(
            [self.texts[index] for index in indices.tolist()],
            np.append(0, self.get_lengths(indices).cumsum()),
            self.spans[token_indices],
            self.types,
            self.type_ids[token_indices],
        )

    def split_batches(self, indices: Array, token_count: int, shift: int = 0) -> list[Array]:
        """Cut `indices` into consecutive batches of about `token_count` tokens."""
        batch_ids = (self.get_lengths(indices).cumsum() + shift) // token_count
        return np.split(indices, np.flatnonzero(np.diff(batch_ids)) + 1)


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    indices: Array = (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(
        lengths.sum()
    )
    return indices


def create_segments(tokenized_texts: Iterable[tuple[str, list[tuple[int, int]]]]) -> Segments:
    texts, offsets, all_spans, type_ids = [], [0], array("i"), array("i")
    ids_by_type: dict[str, int] = defaultdict(count().__next__)
    for text, spans in tokenized_texts:
        texts.append(text)
        offsets.append(offsets[-1] + len(spans))
        all_spans.extend(chain.from_iterable(spans))
        type_ids.extend([ids_by_type[text[start:end]] for start, end in spans])
    return Segments(
        texts,
        np.array(offsets),
        np.asarray(all_spans).reshape(-1, 2),
        list(ids_by_type),
        np.asarray(type_ids),
    )


def segment_passages(passages: Iterable[str], tokenizer: str, seed: int) -> Segments:
    """Return segments sorted by length, so that a batch is one contiguous read of the cache."""
    segments = create_segments(_iter_tokenized_texts(passages, tokenizer, Random(seed)))
    order = np.random.default_rng(seed).permutation(len(segments))
    return segments.select_segments(order[segments.get_lengths(order).argsort(kind="stable")])


def _iter_tokenized_texts(
    passages: Iterable[str], tokenizer: str, rng: Random
) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    find_spans = find_word_spans if tokenizer == "words" else find_grapheme_spans
    for passage in passages:
        for group in batched(
            find_sentence_spans(passage), rng.choice(_SENTENCE_COUNTS), strict=False
        ):
            text = passage[group[0][0] : group[-1][1]]
            spans = find_spans(text)
            if 0 < len(spans) <= MAX_SEGMENT_LENGTH:
                yield text, spans
                continue
            for window in split_windows(len(spans), MAX_SEGMENT_LENGTH):
                start, end = spans[window][0][0], spans[window][-1][1]
                yield text[start:end], [(a - start, b - start) for a, b in spans[window]]
