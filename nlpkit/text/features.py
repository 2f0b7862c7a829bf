"""Token features: strings that are each looked up in a separate vocabulary.

Features depend only on a token's key, so they are computed once per distinct key.
A word is its own key. A character's key includes the adjacent characters, for the bigrams.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from nlpkit.text.graphemes import CharacterTable
from nlpkit.text.tokenizer import normalize_text, restore_apostrophes

PRETRAINED = "pretrained"  # looked up per WordPiece piece
SPELLING = "spelling"  # looked up per character, for the character CNN
SPELLING_LENGTH = 14
CHARACTER_FEATURES = ("character", "shape", "left_bigram", "right_bigram")

_AFFIXES = {f"prefix{n}": slice(n) for n in range(1, 5)} | {
    f"suffix{n}": slice(-n, None) for n in range(1, 5)
}
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")
_LONG_RUN = re.compile(r"(.)\1\1+")
_SHAPE_BY_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Nd": "0", "So": "*"}


def get_token_keys(tokenizer: str, tokens: Sequence[str]) -> Sequence[Hashable]:
    if tokenizer == "words":
        return restore_apostrophes(tokens)
    return list(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False))


def extract_features(
    tokenizer: str, keys: Sequence[Any], feature_names: Iterable[str]
) -> dict[str, list[str]]:
    """Return, for each of `feature_names`, the feature's value for each of `keys`."""
    if tokenizer == "characters":
        values = _extract_character_features(keys)
        return {name: values[name] for name in feature_names}
    words = list(map(normalize_text, keys))
    forms = [word.translate(_DIGITS_TO_ZERO) for word in words]
    lowered = list(map(str.lower, forms))
    return {name: _get_feature(name, words, forms, lowered) for name in feature_names}


def _get_feature(name: str, words: list[str], forms: list[str], lowered: list[str]) -> list[str]:
    if name == PRETRAINED:
        return words
    if name == "word":
        return lowered
    if name == "shape":
        return list(map(_get_shape, forms))
    if name == SPELLING:
        return list(map(_pad_spelling, forms))
    return list(map(itemgetter(_AFFIXES[name]), lowered))


def _pad_spelling(form: str) -> str:
    """Return SPELLING_LENGTH characters. A longer word keeps its prefix and suffix."""
    if len(form) > SPELLING_LENGTH - 2:
        form = form[:5] + form[7 - SPELLING_LENGTH :]
    return f"\t{form}\n".ljust(SPELLING_LENGTH)


def _extract_character_features(keys: Sequence[tuple[str, str, str]]) -> dict[str, list[str]]:
    left, center, right = ([_normalize_character(key[i]) for key in keys] for i in range(3))
    return {
        "character": center,
        PRETRAINED: center,
        "shape": [character[:1].translate(_SHAPE_TABLE) for character in center],
        "left_bigram": list(map(str.__add__, left, center, strict=True)),
        "right_bigram": list(map(str.__add__, center, right, strict=True)),
    }


@lru_cache(maxsize=1 << 14)
def _normalize_character(character: str) -> str:
    return normalize_text(character).translate(_DIGITS_TO_ZERO)


_SHAPE_TABLE = CharacterTable(lambda c: _SHAPE_BY_CATEGORY.get(unicodedata.category(c), c))


def _get_shape(form: str) -> str:
    """Return the word shape: XxXxx'x for McDonald's."""
    return _truncate_runs(form[:40].translate(_SHAPE_TABLE))


@lru_cache(maxsize=1 << 12)
def _truncate_runs(shape: str) -> str:
    return _LONG_RUN.sub(r"\1\1\1", shape)
