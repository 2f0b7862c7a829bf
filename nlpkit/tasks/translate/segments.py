"""Splitting a text into sentences and clauses, and joining the clauses' translations."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from nlpkit.tasks.translate.rules import FINAL_STOP, TextRules
from nlpkit.tasks.translate.slots import (
    SLOT_TOKENS,
    UNSPACED,
    Slot,
    assign_tokens,
    fill_slots,
)
from nlpkit.text.sentences import find_sentence_spans

Span = tuple[int, int]

_TAG, _EMOJI, _OTHER_SLOT = SLOT_TOKENS[:3]  # each stands for one slot in a masked text
_MARKERS = {"tag": _TAG, "emoji": _EMOJI}
_SPLITTER_VIEW = str.maketrans({_TAG: " ", _EMOJI: " ", _OTHER_SLOT: "0"})
_QUOTES, _BRACKETS, _SEPARATORS = '"“”„«»「」『』', "()（）", ",;:，；：、"
_TERMINATORS = ".!?。！？"
# A long line that continues in lowercase is a wrapped paragraph.
_LINE_BREAK = re.compile(r"\t|(?<![^\n]{50}[^.!?\n])\n|\n(?![a-z])|\r(?!\n)|[\u2028\u2029]")
_SENTENCE_END = rf"[。！？]+[”」』）]*|(?<=[a-z]{{4}})[.!?](?= [A-Z])|(?<=[{UNSPACED}])[.!?]+"
_MAJOR_BREAK = re.compile(rf"{_SENTENCE_END}|[;；]|[:：](?= ?[{_QUOTES}])")
_CLAUSE_BREAK = re.compile(
    rf"[,:](?=\s)|[，：]|(?<=[{UNSPACED}])(?:[,:]|\s(?=[{UNSPACED}]))|{_MAJOR_BREAK.pattern}"
)
_HALVING_BREAKS = [re.compile(r"[,;:]\s+|[，；：、]"), re.compile(r"\s+"), re.compile(r"(?s).")]
_BULLET = re.compile(r"(?:[-*•·–—>]|#+) ")
_TO_ASCII = str.maketrans("。、，；：！？（）“”「」『』", '.,,;:!?()""""""')
_TO_FULL_WIDTH = str.maketrans(",;:", "，；：")


class Clause(NamedTuple):
    """What the network translates at once, and the text around it that is only copied."""

    prefix: str
    source: str  # normalized, with slot tokens; empty if there is nothing to translate
    suffix: str = ""
    slots: Sequence[Slot] = ()
    is_open: bool = False  # its translation must lose its final punctuation
    is_continued: bool = False  # the next clause belongs to the same sentence


class SourceText:
    """A text in which each slot is masked as one character, so that no split can cut it."""

    def __init__(self, text: str, rules: TextRules, is_too_long: Callable[[str], bool]) -> None:
        self._rules, self._is_too_long = rules, is_too_long
        self._slot_by_index: dict[int, Slot] = {}
        parts, end, length = [], 0, 0
        for slot in rules.find_copied_slots(text):
            parts += [text[end : slot.start], _MARKERS.get(slot.kind, _OTHER_SLOT)]
            length += slot.start - end + 1
            self._slot_by_index[length - 1], end = slot, slot.end
        self._masked = "".join(parts) + text[end:]

    def iter_sentences(self, split_sentences: bool) -> Iterator[tuple[str, Span]]:
        """Yield the line breaks and tabs before each sentence, and its span."""
        text, previous_end = self._masked, 0
        breaks = _LINE_BREAK.finditer(text) if self._rules.is_translation else ()
        for offset, line_end in pairwise([0, *(match.end() for match in breaks), len(text)]):
            line = text[offset:line_end]
            spans = [(len(line) - len(line.lstrip()), len(line.rstrip()))] if line.strip() else []
            if split_sentences and spans:
                view = line.translate(_SPLITTER_VIEW) if self._slot_by_index else line
                spans = _extend_spans(find_sentence_spans(view), line) or spans * bool(
                    self._slot_by_index
                )
            for start, end in spans:
                gap = re.sub("\r\n?|[\u2028\u2029]", "\n", text[previous_end : offset + start])
                layout = re.sub("[^\n\t]" if self._rules.is_translation else "[^\n]", "", gap)
                yield layout if previous_end else "", (offset + start, offset + end)
                previous_end = offset + end

    def split_sentence(self, span: Span, *, at_major_breaks: bool = False) -> list[Clause]:
        """Split `span` as little as possible."""
        is_split = at_major_breaks and self._rules.is_translation
        return self._split_at(span, _MAJOR_BREAK if is_split else None)

    def split_clauses(self, span: Span) -> list[Clause]:
        return self._split_at(span, _CLAUSE_BREAK)

    def _split_at(self, span: Span, pattern: re.Pattern[str] | None) -> list[Clause]:
        start, end = span
        matches = pattern.finditer(self._masked, start, end) if pattern else ()
        offsets = [start, *(match.end() for match in matches if match.end() < end), end]
        return [clause for a, b in pairwise(offsets) for clause in self._iter_halves(a, b, end)]

    def _iter_halves(self, start: int, end: int, sentence_end: int) -> Iterator[Clause]:
        """Halve a span that is far longer than any in training, or that has too many slots."""
        clause = self._create_clause(start, end, is_last=end == sentence_end)
        if clause and not self._is_too_long(clause.source):
            yield clause
            return
        window = start + (end - start) // 3, start + 2 * (end - start) // 3
        middle = next(
            filter(None, (p.search(self._masked, *window) for p in _HALVING_BREAKS))
        ).end()
        yield from self._iter_halves(start, middle, sentence_end)
        yield from self._iter_halves(middle, end, sentence_end)

    def _create_clause(self, start: int, end: int, is_last: bool) -> Clause | None:
        """Return None if there are more slots than slot tokens."""
        rules, text = self._rules, self._masked
        if not rules.is_translation:
            return Clause("", rules.normalize_source(text[start:end]))
        if not any(map(str.isalnum, text[start:end])):
            is_continued = not is_last and text[start:end].rstrip()[-1:] not in _TERMINATORS
            slots = self._get_slots(start, end)
            return Clause(self._copy_span(start, end).strip(), "", "", slots, False, is_continued)
        first, last = self._find_core(start, end)
        slots = self._get_slots(first, last)
        tokens = assign_tokens(slot.group for slot in slots)
        if None in tokens:
            return None
        remaining_tokens = iter(tokens)
        source = "".join(
            next(remaining_tokens) or "" if index in self._slot_by_index else text[index]
            for index in range(first, last)
        )
        edge = text[last:end]
        is_continued = not is_last and not set(text[last - 1 : end]).intersection(_TERMINATORS)
        has_stop = any(map(FINAL_STOP.match, edge))
        is_open = is_continued or bool(
            set(edge) & set(_SEPARATORS) or (has_stop and rules.final_stop)
        )
        suffix = self._copy_span(last, end, stop=rules.final_stop).rstrip()
        prefix = self._copy_span(start, first).lstrip()
        return Clause(prefix, rules.normalize_source(source), suffix, slots, is_open, is_continued)

    def _find_core(self, start: int, end: int) -> Span:
        """Exclude the final stop or separator, and the emoji, tags and quotes at the edges."""
        text = self._masked[start:end]
        edge_sets = [_TAG, _QUOTES, _BRACKETS]
        while True:
            edges = "".join(edge_sets) + _EMOJI + "".join(filter(str.isspace, set(text)))
            first = len(text) - len(text.lstrip(edges))
            first = match.end() if (match := _BULLET.match(text, first)) else first
            head = FINAL_STOP.sub("", text.rstrip(edges + _SEPARATORS)).rstrip(edges)
            # One that has a partner inside must move with the words between them.
            unpaired = [chars for chars in edge_sets if set(chars).isdisjoint(head[first:])]
            if unpaired == edge_sets:
                return start + first, start + len(head)
            edge_sets = unpaired

    def _get_slots(self, start: int, end: int) -> list[Slot]:
        return list(filter(None, map(self._slot_by_index.get, range(start, end))))

    def _copy_span(self, start: int, end: int, stop: str | None = None) -> str:
        """Return the original text in the target's punctuation. `stop` replaces its stops."""
        table = _TO_FULL_WIDTH if self._rules.has_cjk_target else _TO_ASCII
        parts = []
        for index, character in enumerate(self._masked[start:end], start):
            if slot := self._slot_by_index.get(index):
                parts.append(slot.text)
            elif stop is not None and FINAL_STOP.match(character):
                parts.append(stop)
            else:
                parts.append(character.translate(table))
        return "".join(parts)


def _extend_spans(spans: list[Span], line: str) -> list[Span]:
    """Add to the sentences' `spans` the tags and emoji between them, which the splitter skipped."""
    if not spans or (_TAG not in line and _EMOJI not in line):
        return spans
    boundaries = [0]
    for (_, end), (next_start, _) in pairwise(spans):
        gap = line[end:next_start]
        boundaries.append(end + len(gap.rstrip(_TAG)) if " " in gap else next_start)
    return [
        (end - len(line[start:end].lstrip()), start + len(line[start:end].rstrip()))
        for start, end in pairwise([*boundaries, len(line)])
    ]


def join_clauses(
    clauses: Sequence[Clause],
    translations: Sequence[str],
    space: str,
    common_words: Container[str],
) -> str:
    """Inside a sentence, a clause loses its capital if it starts with one of `common_words`."""
    parts, is_inside_sentence = [], False
    for clause, translation in zip(clauses, translations, strict=True):
        text = translation.rstrip(_TERMINATORS) or translation if clause.is_open else translation
        first_word = re.split(r"\W", text, maxsplit=1)[0]
        is_initial = not is_inside_sentence or set(clause.prefix) & set(_QUOTES)
        if not is_initial and first_word in common_words:
            text = text[0].lower() + text[1:]
        if clause.source:
            text = fill_slots(text, clause.slots)
        suffix = clause.suffix
        if suffix and unicodedata.category(suffix[0]) == "So":
            suffix = space + suffix
        parts.append(clause.prefix + text + suffix)
        is_inside_sentence = clause.is_continued
    return space.join(filter(None, parts))
