"""Decoding constraints from the form of a text, which a network sees too rarely to learn.

A model stores the rules that its training data follows. Each rule sets flags on input steps, and
each flag forbids some states.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nlpkit.inference.batching import Array
from nlpkit.tasks.tag.tagset import TagSet
from nlpkit.text.alignment import Offsets, find_token_offsets
from nlpkit.text.graphemes import CJK, CharacterTable, build_skeleton
from nlpkit.text.layout import find_segment_spans
from nlpkit.text.tag_schemes import Span
from nlpkit.text.tokenizer import EMOJI_RANGES, find_word_spans

RULES_TABLE = "decoding_rules"
_FLAG_COUNT = 6
WORD_START, INSIDE_WORD, _SPAN_START, _OUTSIDE, _NOT_FIRST, _NOT_LAST = (
    1 << bit for bit in range(_FLAG_COUNT)
)
_MAX_VIOLATION_FRACTION = 0.03  # of the entities of any one label

_NON_NAME_HINT = re.compile(f"[@/{EMOJI_RANGES}]|[wW]\\.")
_NON_NAME = re.compile(
    rf"[{EMOJI_RANGES}]|(?:https?://|ftp://|mailto:|www\.)\w"
    r"|[\w.+-]{1,64}@[\w-]{1,63}\.\w|[\w.-]{1,253}\.[a-z]{2,4}/",
    re.IGNORECASE,
)
_RUN_CHARACTER = re.compile(f"[A-Za-z0-9{EMOJI_RANGES}]")
_CHUNK = re.compile(r"\S+")


class DecodingRules(NamedTuple):
    segments_end_entities: bool = False  # no entity crosses a tab or a non-wrapping line break
    entities_exclude_non_names: bool = False  # e-mail addresses, URLs and emoji
    runs_are_whole: bool = False  # no boundary is inside a Latin word, a number or a URL
    spaces_end_entities: bool = False  # between Han characters

    @classmethod
    def from_tables(cls, tables: dict[str, Array]) -> DecodingRules:
        return cls(*map(bool, np.ravel(tables.get(RULES_TABLE, ()))[: len(cls._fields)]))

    def mark_spaces(self, text: str) -> str:
        """Replace each space that separates Han text with a comma, which a network can see."""
        if not self.spaces_end_entities or not (spaces := _find_separating_spaces(text)):
            return text
        characters = list(text)
        for start, _ in spaces:
            characters[start] = "，"
        return "".join(characters)


def select_decoding_rules(examples: Iterable[tuple[str, Sequence[Span]]]) -> DecodingRules:
    """Return the rules that nearly all entities of each label follow, given texts and spans."""
    label_counts: Counter[str] = Counter()
    violation_counts: Counter[tuple[int, str]] = Counter()
    for text, entities in examples:
        if not entities:
            continue
        separators = _find_separators(text) if not text.isprintable() else []
        runs, spaces = _find_runs(text), _find_separating_spaces(text)
        non_names = [run for run in runs if _NON_NAME.match(text, *run)]
        for start, end, label in entities:
            label_counts[label] += 1
            violations = (
                _overlaps(separators, start, end),
                _overlaps(non_names, start, end),
                _overlaps(runs, start, start) or _overlaps(runs, end, end),
                _overlaps(spaces, start, end),
            )
            violation_counts.update((i, label) for i, value in enumerate(violations) if value)
    violated = {
        index
        for (index, label), count in violation_counts.items()
        if count > _MAX_VIOLATION_FRACTION * label_counts[label]
    }
    return DecodingRules(*(index not in violated for index in range(len(DecodingRules._fields))))


class Constraints:
    """Computes the flags of a sequence's steps, and applies them to emissions."""

    def __init__(self, rules: DecodingRules, tagset: TagSet) -> None:
        self._has_spans, self._has_words = tagset.has_spans, not tagset.starts_word.all()
        # Without spans or words, each step has its own tag.
        self.rules = rules if self._has_spans or self._has_words else DecodingRules()
        is_entity = tagset.is_entity
        is_forbidden = [  # by flag
            ~tagset.starts_word,
            tagset.starts_word & self._has_words,
            ~tagset.starts_span,
            is_entity,
            is_entity & tagset.starts_span,
            is_entity & tagset.ends_span,
        ]
        has_flag = np.arange(1 << _FLAG_COUNT)[:, None] >> np.arange(_FLAG_COUNT) & 1
        self._penalties = np.where(has_flag @ is_forbidden, -np.inf, 0).astype(np.float32)

    def apply_flags(self, emissions: Array, flags: list[Sequence[int]]) -> None:
        """Set `emissions` [steps, batch, states] to -inf where a sequence's `flags` forbid them."""
        if not (columns := [column for column, values in enumerate(flags) if values]):
            return
        padded = np.zeros((len(emissions), len(columns)), np.intp)
        for index, column in enumerate(columns):
            padded[: len(flags[column]), index] = flags[column]
        padded[0] &= ~(INSIDE_WORD | _NOT_FIRST)  # a window may start inside a word
        emissions[:, columns] += self._penalties[padded]

    def flag_tokens(self, text: str, tokens: list[str]) -> list[int]:
        """Return the flags of the `tokens` of `text`, or an empty list if none has any."""
        if not self.rules.entities_exclude_non_names or not _NON_NAME_HINT.search(text):
            return []
        flags = [_OUTSIDE if _NON_NAME.match(token) else 0 for token in tokens]
        return flags if any(flags) else []

    def flag_words(self, text: str, words: list[str]) -> list[int]:
        """Like `flag_tokens`, for the `words` that the tokenizer found in the raw `text`."""
        flags = self.flag_tokens(text, words)
        if self.rules.segments_end_entities and not text.isprintable():
            flags = flags or [0] * len(words)
            starts = [start for start, _ in find_token_offsets(text, words)]
            _flag_span_starts(flags, starts, _find_separators(text))
        return flags

    def flag_graphemes(self, text: str, offsets: list[Offsets]) -> list[int]:
        """Return the flags of the graphemes at `offsets`, which may be spaces, in raw `text`."""
        rules, starts = self.rules, [start for start, _ in offsets]
        flags = [0] + [
            WORD_START if end < start and any(map(str.isspace, text[end:start])) else 0
            for (_, end), (start, _) in pairwise(offsets)
        ]
        if rules.segments_end_entities and not text.isprintable():
            _flag_span_starts(flags, starts, _find_separators(text))
        if " " in text or not text.isprintable():
            for index, start in enumerate(starts):
                if text[start].isspace():
                    flags[index] |= WORD_START | _OUTSIDE
                    flags[index + 1] |= WORD_START
        for start, end in _find_runs(text):
            first, stop = bisect_left(starts, start), bisect_left(starts, end)
            is_non_name = _NON_NAME.match(text, start, end)
            if is_non_name and rules.entities_exclude_non_names:
                flags[first:stop] = [flag | _OUTSIDE for flag in flags[first:stop]]
            if not rules.runs_are_whole:
                continue
            for index in range(first + 1, stop):
                flags[index - 1] |= _NOT_LAST
                flags[index] |= INSIDE_WORD | _NOT_FIRST
            # T恤 is one word, and so is 1998年 in some treebanks.
            is_word = stop - first > 1 and (self._has_spans or not text[start].isdigit())
            for index, neighbor in (first, text[start - 1 : start]), (stop, text[end : end + 1]):
                if index < len(flags) and (is_non_name or (is_word and not neighbor.isascii())):
                    flags[index] |= WORD_START
        return flags


def _flag_span_starts(flags: list[int], starts: list[int], gaps: list[Offsets]) -> None:
    for _, end in gaps:
        if (index := bisect_left(starts, end)) < len(flags):
            flags[index] |= _SPAN_START


def _overlaps(regions: list[Offsets], start: int, end: int) -> bool:
    """Return whether one of the sorted `regions` ends after `start` and starts before `end`."""
    index = bisect_right(regions, start, key=lambda region: region[1])
    return index < len(regions) and regions[index][0] < end


def _find_separators(text: str) -> list[Offsets]:
    gaps = ((end, start) for (_, end), (start, _) in pairwise(find_segment_spans(text)))
    return [(start, end) for start, end in gaps if not text[start:end].isprintable()]


def _find_separating_spaces(text: str) -> list[Offsets]:
    """Return the spaces between Han characters, unless they only segment words or pad a name."""
    chunks = [chunk.span() for chunk in _CHUNK.finditer(text)] if not text.isascii() else []
    single_count = sum(end - start == 1 for start, end in chunks)
    if single_count >= max(2, len(chunks) / 4):
        return []
    return [
        (end, next_start)
        for (start, end), (next_start, next_end) in pairwise(chunks)
        if build_skeleton(text[end - 1] + text[next_start]).text == CJK * 2
        and end - start + next_end - next_start > 2
        and len(text[end - 1 : next_start + 1].splitlines()) == 1
    ]


def _mask_character(character: str) -> str:
    """Convert full-width letters and digits to ASCII, and non-Latin letters to a Han character."""
    if character.isascii() or not character.isalnum():
        return "." if character == "．" else character
    base = unicodedata.normalize("NFKD", character)[0]
    if base.isascii() and unicodedata.category(character) in ("Lu", "Ll", "Nd"):
        return base
    return "x" if unicodedata.name(character, "").startswith("LATIN") else "一"


_MASK_TABLE = CharacterTable(_mask_character)


def _find_runs(text: str) -> list[Offsets]:
    """Return the Latin words, numbers, addresses and emoji of `text`."""
    masked = text if text.isascii() else text.translate(_MASK_TABLE)
    if not _RUN_CHARACTER.search(masked):
        return []
    return [span for span in find_word_spans(masked) if _RUN_CHARACTER.match(masked, span[0])]
