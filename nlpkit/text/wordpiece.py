"""Lookup of a word in a pretrained vocabulary, as one entry or as WordPiece pieces."""

import unicodedata
from collections.abc import Container

from nlpkit.text.vocabulary import UNK_ID, Vocabulary

MAX_PIECE_COUNT = 4
# An entry that is present only in tables whose tokenizer strips accents, such as uncased BERT's.
STRIP_ACCENTS_FLAG = "[strip accents]"
CONTINUATION_PREFIX = "##"
MAX_PIECE_LENGTH = 24
MAX_WORD_LENGTH = 48


def get_piece_ids(entries: Vocabulary, word: str) -> list[int]:
    """Return MAX_PIECE_COUNT ids, padded with UNK_ID. Excess pieces before the last are dropped."""
    if not word.isascii() and STRIP_ACCENTS_FLAG in entries:
        word = strip_accents(word)
    ids = _look_up_word(entries, word) or _look_up_pieces(entries, word[:MAX_WORD_LENGTH])
    del ids[MAX_PIECE_COUNT - 1 : -1]
    return ids + [UNK_ID] * (MAX_PIECE_COUNT - len(ids))


def strip_accents(word: str) -> str:
    """Decompose `word` and remove its nonspacing marks, as BERT's normalizer does."""
    return "".join(c for c in unicodedata.normalize("NFD", word) if unicodedata.category(c) != "Mn")


def has_subwords(entries: Container[str]) -> bool:
    return "##s" in entries


def _look_up_word(entries: Vocabulary, word: str) -> list[int]:
    # For an all-caps word, as in a headline, the capitalized form precedes the lowercase one.
    capitalized = word.capitalize() if word.isupper() else word
    word_id = next(filter(None, entries.get_ids([word, capitalized, word.lower()])), UNK_ID)
    return [word_id] if word_id else []


def _look_up_pieces(entries: Vocabulary, word: str) -> list[int]:
    if not has_subwords(entries):
        return []
    if "The" not in entries:
        word = word.lower()
    elif word.isupper():
        word = word.capitalize()
    return list(entries.get_ids(match_pieces(entries, word)))


def match_pieces(entries: Container[str], word: str) -> list[str]:
    """Split `word` by greedy longest match. A character that matches no entry is one piece."""
    pieces, start, prefix = [], 0, ""
    while start < len(word):
        end = min(len(word), start + MAX_PIECE_LENGTH)
        while end > start + 1 and prefix + word[start:end] not in entries:
            end -= 1
        pieces.append(prefix + word[start:end])
        start, prefix = end, CONTINUATION_PREFIX
    return pieces
