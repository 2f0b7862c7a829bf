"""Sentence segmentation, with offsets into the original text."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

import sentencex  # type: ignore[import-untyped]

from nlpkit.text.graphemes import STRAIGHT_QUOTES, CharacterTable, build_skeleton
from nlpkit.text.tokenizer import NAME_PREFIXES, find_word_spans

# sentencex takes quadratic time on Chinese and on unclosed quotes, so its input is windowed.
_WINDOW_SIZE = 2000
_LOOKAHEAD = 500  # the end of a window is only context, which can close a quotation

# Fast path: ASCII text with no sentence terminator before its final punctuation.
_ONE_SENTENCE = re.compile(r"""[ "-\-/->@-~]*(?:[.!?][.!?"') ]*)?""")
_BLANK_LINE = re.compile(r"\n( +)\n")  # sentencex sees a paragraph break only without the spaces

_ABBREVIATION_END = re.compile(r"\.(?<=[A-Za-z]\.)\s")  # a fast test for the next two patterns
# Abbreviations that do not end a sentence: Ft. Worth, 5 p.m. Monday. But "the rep. He" does.
_INNER_ABBREVIATION = re.compile(
    rf"(?<![\w.'])(?<!\d )(?:(?i:{NAME_PREFIXES})\.(?: +|\n)(?=[^\WA-Z])"
    rf"|(?=[A-Z])(?i:{NAME_PREFIXES})\.(?: +|\n)(?=\w))"
    r"|[ap]\.m\. (?=(?:[A-Z][a-z]{2,5}day|Eastern|Central|Mountain|Pacific|[A-Z]{2,3}T|UTC)\b)"
)
# An abbreviation that can end a clause, then a possible subject and the word after it.
_FINAL_ABBREVIATION = re.compile(
    r"(?:(?:,|\b(?:the|in|to|from|at|near|of|and))\s(?:[A-Z]\.){2,4}"
    r"|(?:\bon|\d)\s(?!Mount|Lake|Port|Fort)[A-Z][a-z]{1,20}\sSt\."
    r"|\b(?:[ap]\.m|etc|Inc|Corp|Co|Ltd|Jr|Sr|Ave|Blvd)\.)\s+"
    r"(?=(?P<subject>(?:[A-Z][a-z]{1,20}\s){1,2})(?P<verb>[a-z]{2,20})\b)"
)
_FINITE_VERB = re.compile(
    r"\b(?:[a-z]{2,20}(?:ed|[^\Wsu]s)|(?:is|was|are|were|has|have|had|does|did|would|could)(?:n)?"
    r"|am|will|can|may|said|went|came|left|took|made|got|met|told|flew|drove|wrote|sent|saw|ran"
    r"|won|lost|paid|knew|gave|found|thought|bought|sold|kept|grew|spoke|became|began)\b"
)
_PREDICATE = re.compile(rf"{_FINITE_VERB.pattern}|\b(?:I|[Ww]e|[Yy]ou|[Tt]hey|[Hh]e|[Ss]he)\b")
# Words that continue a name or a time after such an abbreviation: U.S. Army, 5 p.m. Monday.
_CONTINUATION = re.compile(
    r"\b(?:Army|Navy|Air|Force|Marine|Corps|Guard|Military|Senate|Congress|House|Court|Government"
    r"|Department|Embassy|Treasury|Federal|Reserve|Bank|Bureau|Service|Office|Agency|Commission"
    r"|Council|Committee|Assembly|Constitution|Census|Customs|Capitol|Mint|Open|Island|National"
    r"|President|Secretary|Senator|Ambassador|Attorney|General|Chairman|Chief|Director|Police"
    r"|Eastern|Central|Mountain|Pacific|Cup|Olympic|[A-Z][a-z]+(?:day|[st]ion|ment|ity))s?\b"
)


def _normalize_character(character: str) -> str:
    if character in "\n\r":
        return "\n"
    if character.isspace():
        return " "
    if "\ud800" <= character <= "\udfff":  # sentencex raises on a lone surrogate
        return "\ufffd"
    return STRAIGHT_QUOTES.get(character) or unicodedata.normalize("NFD", character)[0]


_NORMALIZATION_TABLE = CharacterTable(_normalize_character)


def find_sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of each sentence. Every word is inside exactly one."""
    skeleton = build_skeleton(text)
    normalized = text
    if skeleton.text != text:
        converted = text.replace("\r\n", " \n").translate(_NORMALIZATION_TABLE)
        normalized = "".join([converted[start] for start in skeleton.starts])
        normalized = _BLANK_LINE.sub(r"\1\n\n", normalized)
    boundaries = [] if _ONE_SENTENCE.fullmatch(normalized) else _find_boundaries(normalized)
    if any(not normalized[i - 1].isspace() for i in boundaries):  # as in Ada.Lovelace@example.org
        word_ends = {end for _, end in find_word_spans(normalized)}
        boundaries = [i for i in boundaries if normalized[i - 1].isspace() or i in word_ends]
    spans = []
    for start, end in pairwise([0, *boundaries, len(normalized)]):
        if sentence := normalized[start:end].lstrip():
            first = end - len(sentence)
            spans.append((first, first + len(sentence.rstrip())))
    return skeleton.map_spans(spans)


def _find_boundaries(normalized: str) -> list[int]:
    """Return the boundaries of sentencex, corrected after abbreviations."""
    boundaries = [0, *_iter_sentencex_boundaries(normalized)]
    if not _ABBREVIATION_END.search(normalized):
        return boundaries[1:]
    matches = _INNER_ABBREVIATION.finditer(normalized)
    excluded = {offset for match in matches for offset in range(match.start() + 1, match.end() + 1)}
    boundaries = [offset for offset in boundaries if offset not in excluded]
    clause_ends = []
    for match in _FINAL_ABBREVIATION.finditer(normalized):
        # The abbreviation ends a sentence if there is a verb on each side of it.
        start = max(boundaries[bisect_right(boundaries, match.start()) - 1], match.start() - 200)
        if (
            _FINITE_VERB.fullmatch(match["verb"])
            and not _CONTINUATION.search(match["subject"])
            and _PREDICATE.search(normalized, start, match.start())
        ):
            clause_ends.append(match.end())
    return sorted({*boundaries[1:], *clause_ends})


def _iter_sentencex_boundaries(normalized: str) -> Iterator[int]:
    """Yield the end offset of each sentence but the last. The English rules also cover Chinese."""
    start = 0
    while True:
        window = normalized[start : start + _WINDOW_SIZE]
        is_last = start + _WINDOW_SIZE >= len(normalized)
        limit = len(window) if is_last else _WINDOW_SIZE - _LOOKAHEAD
        sentences = sentencex.get_sentence_boundaries("en", window)
        ends = [end for sentence in sentences if 0 < (end := sentence["end_index"]) < limit]
        yield from (start + end for end in ends)
        if is_last:
            return
        start += ends[-1] if ends else window.rfind(" ", limit // 2, limit) + 1 or limit
