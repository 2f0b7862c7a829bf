"""Grapheme segmentation. A text's skeleton has one ASCII character per grapheme cluster.

Tokenization rules are written for ASCII and run on the skeleton. It omits accents, emoji
modifiers and invisible characters, so they cannot affect tokenization.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

# A skeleton contains no literal control characters, so their codes denote character classes.
CJK = "\x01"  # Han and kana
SYMBOL = "\x02"
_EMOJI = "\x03"
_REGIONAL = "\x04"  # a regional indicator; a pair forms a flag
_MARK = "\x05"  # combines with the preceding character
_SELECTOR = "\x06"  # selects a variant of the preceding character
_JOINER = "\x07"
_INVISIBLE = "\x08"

STRAIGHT_QUOTES = dict.fromkeys("‘’‚‛ʼ´′＇", "'") | dict.fromkeys("“”„‟", '"')
_ASCII_EQUIVALENTS = STRAIGHT_QUOTES | dict.fromkeys("\u2010\u2011", "-")

# Classes that the Unicode general category does not determine. The first matching range applies.
_CLASS_RANGES = {
    _JOINER: [(0x200D, 0x200D)],
    _SELECTOR: [(0x180B, 0x180F), (0xFE00, 0xFE0F), (0xE0020, 0xE007F), (0xE0100, 0xE01EF)],
    _INVISIBLE: [(0x34F, 0x34F), (0x115F, 0x1160), (0x3164, 0x3164), (0xFFA0, 0xFFA0)],
    _MARK: [(0x1161, 0x11FF), (0x3099, 0x309A), (0xFF9E, 0xFF9F), (0x1F3FB, 0x1F3FF)],
    _REGIONAL: [(0x1F1E6, 0x1F1FF)],
    _EMOJI: [(0x2190, 0x21FF), (0x2600, 0x27BF), (0x2B00, 0x2BFF), (0x1F000, 0x1FAFF)],
    CJK: [
        *[(0x2E80, 0x2FDF), (0x3005, 0x3007), (0x3021, 0x3029), (0x3041, 0x312F), (0x31F0, 0x31FF)],
        *[(0x3400, 0x9FFF), (0xF900, 0xFAFF), (0xFF66, 0xFF9D), (0x20000, 0x3FFFF)],
    ],
}

_IGNORABLE = _SELECTOR + _JOINER + _INVISIBLE
_CLUSTER_PART = re.compile(f"[{_REGIONAL}{_MARK}{_IGNORABLE}]")
_TRAILING = f"(?:[{_JOINER}{_INVISIBLE}]*[{_MARK}{_SELECTOR}])*"
_CLUSTER = re.compile(
    f" |(?:{_REGIONAL}[{_IGNORABLE}]*{_REGIONAL}"
    f"|{_EMOJI}(?:{_TRAILING}{_INVISIBLE}*{_JOINER}[{_JOINER}{_INVISIBLE}]*{_EMOJI})*"
    f"|[^{_IGNORABLE}]){_TRAILING}"
)


class CharacterTable(dict[int, str]):
    """A table for `str.translate` that is filled lazily, since a full one is slow to build."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        converted = self._convert(chr(code))
        if len(self) < 50_000:  # bounds memory use
            self[code] = converted
        return converted


def _classify_character(character: str) -> str:
    if character.isspace():
        return " "
    if "!" <= character <= "~":
        return character
    if character in _ASCII_EQUIVALENTS:
        return _ASCII_EQUIVALENTS[character]
    for character_class, ranges in _CLASS_RANGES.items():
        if any(low <= ord(character) <= high for low, high in ranges):
            return character_class
    category = unicodedata.category(character)
    if category in ("Cc", "Cf"):
        return _INVISIBLE
    if category[0] == "M":
        return _MARK
    if category == "Nd":
        return "0"
    base = unicodedata.normalize("NFD", character)[0]
    if base != character:  # so that composed and decomposed accents have the same skeleton
        return _classify_character(base)
    if category[0] == "L":
        return "Q" if character.isupper() else "q"  # no rule matches a literal q
    return SYMBOL


_CLASS_TABLE = CharacterTable(_classify_character)


def is_invisible(character: str) -> bool:
    """Return whether `character` is a control or zero-width character other than whitespace."""
    return _CLASS_TABLE[ord(character)] in _IGNORABLE


class Skeleton(NamedTuple):
    """`text[i]` represents the slice `starts[i]:ends[i]` of the original text."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def map_spans(self, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Convert non-empty spans of the skeleton to spans of the original text."""
        starts, ends = self.starts, self.ends
        if isinstance(starts, range):
            return list(spans)
        return [(starts[start], ends[end - 1]) for start, end in spans]


def build_skeleton(text: str) -> Skeleton:
    """Return the skeleton of `text`, in which all whitespace is U+0020."""
    is_ascii = text.isascii() and text.isprintable()
    classes = text if is_ascii else text.translate(_CLASS_TABLE)
    if is_ascii or not _CLUSTER_PART.search(classes):
        return Skeleton(classes, range(len(text)), range(1, len(text) + 1))
    starts, ends = [], []
    for cluster in _CLUSTER.finditer(classes):
        starts.append(cluster.start())
        ends.append(cluster.end())
    return Skeleton("".join([classes[start] for start in starts]), starts, ends)
