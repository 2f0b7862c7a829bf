"""Tabs and line breaks that separate text, as opposed to line breaks that wrap a paragraph."""

import re
from collections.abc import Iterator
from itertools import pairwise

from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tokenizer import tokenize_words

_LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
_SEPARATOR = re.compile(f"[\t{_LINE_BREAKS}]")
_LINE = re.compile(f"[^{_LINE_BREAKS}]+")
_WHITESPACE = re.compile(r"\s*")
_TERMINATOR = re.compile(r"[.!?…。！？]\W{0,3}\Z")
# A bullet, an item number or a field name.
_ITEM_START = re.compile(r"[-*•·–]\s|\d{1,3}(?:[.)]\s|、)|[A-Z][\w-]{0,20}:\s|\w{1,6}：")
_OPEN_PHRASE_ENDS = {"of", "the", "and", "for", "to", "in", "at", "from", "with", "by", "&"}
# The words on each side of a line break that may divide a name: "met Angela", "Merkel in".
_LAST_WORD = re.compile(r"(?:\A|\b[a-z]+ |[.!?] )(\w+)\Z")
_FIRST_WORD = re.compile(r"([\w'’-]+)(?:[.,]| [a-z])")
_MIN_WRAP_WIDTH = 39  # in characters; a narrower paragraph needs other evidence
_MIN_FILL_FRACTION = 0.4  # a wrapped line's length, relative to the next line's


def find_segment_spans(text: str) -> list[tuple[int, int]]:
    """Return the offsets of each sentence, split further at tabs and non-wrapping line breaks."""
    sentences = find_sentence_spans(text)
    if text.isprintable():
        return sentences
    lines = (line for line in _LINE.finditer(text) if not line[0].isspace())
    adjacent_lines = {
        line.start() + len(line[0].rstrip()): (line[0].strip(), next_line[0].strip())
        for line, next_line in pairwise(lines)
    }
    segments = []
    for start, end in sentences:
        is_terminated = _TERMINATOR.search(text, max(start, end - 4), end) is not None
        for gap_start, gap_end in _find_gaps(text, start, end):
            pair = adjacent_lines.get(gap_start)  # None for a tab
            if not pair or not _is_wrapped(*pair, is_terminated):
                segments.append((start, gap_start))
                start = gap_end
        segments.append((start, end))
    return segments


def _find_gaps(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield each run of whitespace in `text[start:end]` that has a tab or a line break."""
    while match := _SEPARATOR.search(text, start, end):
        gap_start = start + len(text[start : match.start()].rstrip())
        start = _WHITESPACE.match(text, match.end()).end()  # type: ignore[union-attr]
        yield gap_start, start


def _is_wrapped(line: str, next_line: str, is_terminated: bool) -> bool:
    """Return whether `next_line` continues `line`. `is_terminated`: its sentence has a final stop.

    A wrapped line reads as prose, and is not much shorter than the next. A list item, a heading or
    a line of a signature is short, or has few lowercase words.
    """
    words = [word for word in tokenize_words(line[-200:]) if word[0].isalpha() or word == "&"]
    if not words or _ITEM_START.match(next_line):
        return False
    if words[-1] in _OPEN_PHRASE_ENDS and line.endswith(words[-1]):
        return True
    if is_terminated and next_line[0].islower() and not line.islower():
        return True
    matches = _LAST_WORD.search(line[-200:]), _FIRST_WORD.match(next_line[:200])
    if is_terminated and all(match and match[1][0].isupper() for match in matches):
        return True
    unwrapped_width = len(line) + 1 + len(next_line[:30].split()[0])
    if unwrapped_width < _MIN_FILL_FRACTION * len(next_line):
        return False
    if is_terminated and unwrapped_width > max(len(next_line), _MIN_WRAP_WIDTH):
        return True
    lowercase_count = sum(map(str.islower, words))
    if is_terminated:
        return len(words) >= (3 if lowercase_count else 5)
    return unwrapped_width > _MIN_WRAP_WIDTH and 2 * lowercase_count >= len(words)
