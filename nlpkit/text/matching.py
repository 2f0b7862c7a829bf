"""Searching text regardless of width, accents and invisible characters."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from nlpkit.text.graphemes import STRAIGHT_QUOTES, CharacterTable, Skeleton, build_skeleton
from nlpkit.text.tag_schemes import Span

# Scripts from Thai onward may omit the spaces between words, so each character is a token.
_TOKEN = re.compile(r"[^\W_\u0e00-\u1dff\u2000-\U0010ffff]+|\S")
_LABEL_KEY = ""  # of the trie node at which a phrase ends


def _fold_character(character: str) -> str:
    if character.isspace():
        return character if character in "\t\n" else "\n" if character in "\r\u2028" else " "
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if character == "−" or unicodedata.category(character) == "Pd":
        return "-"
    if "\ud800" <= character <= "\udfff":
        return "\ufffd"
    if character in "，；！？":  # unlike their ASCII forms, these are never in a number or a URL
        return character
    base = STRAIGHT_QUOTES.get(character) or unicodedata.normalize("NFKD", character)[0]
    return base if base.isascii() or unicodedata.category(character) == "Sc" else character


_FOLDING_TABLE = CharacterTable(_fold_character)


def fold_text(text: str) -> Skeleton:
    """Return one character per grapheme of `text`, in ASCII where there is an equivalent."""
    skeleton = build_skeleton(text)
    folded = text.translate(_FOLDING_TABLE)
    if len(skeleton.text) < len(text):
        folded = "".join([folded[start] for start in skeleton.starts])
    return skeleton._replace(text=folded)


def unfold_spans(folded: Skeleton, spans: Iterable[Span]) -> list[Span]:
    """Convert non-empty spans of `folded.text` to spans of the original text."""
    return [(folded.starts[start], folded.ends[end - 1], label) for start, end, label in spans]


class PhraseMatcher:
    """Finds phrases as whole words, ignoring case and spacing, with a trie of tokens."""

    def __init__(self, labeled_phrases: Iterable[tuple[str, str]]) -> None:
        """Take (phrase, label) pairs. A repeated phrase keeps its first label."""
        self._root: dict[str, Any] = {}
        for phrase, label in labeled_phrases:
            node = self._root
            for token in _TOKEN.findall(fold_text(phrase).text):
                node = node.setdefault(token.casefold(), {})
            node.setdefault(_LABEL_KEY, label)

    def find_spans(self, folded: str) -> Iterator[Span]:
        """Yield every match in the text of `fold_text`, including overlapping ones."""
        active: list[tuple[int, dict[str, Any]]] = []  # the start and node of each partial match
        for match in _TOKEN.finditer(folded) if self._root else ():
            token = match[0].casefold()
            if active or token in self._root:
                active.append((match.start(), self._root))
                active = [(start, node[token]) for start, node in active if token in node]
                for start, node in active:
                    if _LABEL_KEY in node:
                        yield start, match.end(), node[_LABEL_KEY]
