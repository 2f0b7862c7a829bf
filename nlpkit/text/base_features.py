"""The input features of a base encoder: a shape, WordPiece ids and, for characters, bigrams.

Pieces and bigrams are lowercase. Only the shape carries case, so a word keeps its vector in
lowercase and uppercase text.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpkit.text.features import extract_features
from nlpkit.text.tokenizer import normalize_text
from nlpkit.text.vocabulary import UNK_ID, Vocabulary
from nlpkit.text.wordpiece import MAX_WORD_LENGTH, match_pieces

BASE_FEATURES = BASE_SHAPES, BASE_PIECES, BASE_BIGRAMS = "base_shape", "base_piece", "base_bigram"
BASE_PIECE_COUNT = 6
_WORD_PART = re.compile(r"[!-/:-@\[-`{-~]|[^ -/:-@\[-`{-~]+")  # ASCII punctuation separates parts


def fold_case(token: str) -> str:
    return normalize_text(token).lower()


def split_word_parts(word: str) -> list[str]:
    """Split `word` at punctuation: "u.s" gives ["u", ".", "s"]."""
    return _WORD_PART.findall(word[:MAX_WORD_LENGTH])


def get_shapes(tokens: Sequence[str]) -> list[str]:
    return extract_features("words", tokens, ["shape"])["shape"]


def encode_pieces(pieces: Vocabulary, word: str) -> list[int]:
    """Return BASE_PIECE_COUNT ids, padded with UNK_ID. A longer word keeps its last piece."""
    if word and unicodedata.category(word[0]) == "So":  # teachers lack emoji, so use their names
        word = unicodedata.name(word[0], word).lower()
    matches = [word]
    if word not in pieces:
        matches = [match for part in split_word_parts(word) for match in match_pieces(pieces, part)]
        del matches[BASE_PIECE_COUNT - 1 : -1]
    return [*pieces.get_ids(matches), *[UNK_ID] * (BASE_PIECE_COUNT - len(matches))]


def encode_base_features(
    vocabularies: Mapping[str, Vocabulary], keys: Sequence[Any]
) -> NDArray[np.int64]:
    """Return [keys, columns]: the shape, then a word's pieces or a character and its bigrams."""
    shapes, pieces = vocabularies[BASE_SHAPES], vocabularies[BASE_PIECES]
    if BASE_BIGRAMS not in vocabularies:
        piece_ids = [encode_pieces(pieces, fold_case(word)) for word in keys]
        return np.column_stack([list(shapes.get_ids(get_shapes(keys))), piece_ids])
    columns = list(zip(*keys, strict=True))
    characters = list(set().union(*columns))
    shape_ids = dict(zip(characters, shapes.get_ids(get_shapes(characters)), strict=True))
    folded = {character: fold_case(character) for character in characters}
    left, center, right = (list(map(folded.__getitem__, column)) for column in columns)
    ids = (
        map(shape_ids.__getitem__, columns[1]),
        pieces.get_ids(center),
        vocabularies[BASE_BIGRAMS].get_ids(map(str.__add__, left, center, strict=True)),
        vocabularies[BASE_BIGRAMS].get_ids(map(str.__add__, center, right, strict=True)),
    )
    return np.column_stack([np.fromiter(column, np.int64) for column in ids])
