"""A translator's lexicon: tables for source subwords and words, a dictionary and a copy prior."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, count, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from nlpkit.inference.batching import Array, get_lengths
from nlpkit.inference.lexicon import (
    Candidates,
    LexiconTable,
    SparseCounts,
    concatenate_ids,
    fit_lexicon_tables,
    get_positions,
    select_candidates,
)
from nlpkit.tasks.translate.slots import SLOT_PATTERN, UNSPACED
from nlpkit.text.privacy import is_identifier
from nlpkit.text.subwords import UNK_ID, SubwordTokenizer

_PUNCTUATION = r"!-/:-@\[-`{-~¡«»¿،؟।\u2010-\u205e\u3001-\u3004\u3008-\u3011\ue000-\uf8ff"
_WORD = re.compile(rf"([{UNSPACED}]+)|([^\s{UNSPACED}{_PUNCTUATION}]+|\S)")
_FIRST_WORD_ID = 2  # after UNK_ID and the NULL word
_MAX_UNSPACED_WORD_LENGTH = 4
_MIN_WORD_FREQUENCY = 2  # the row of a rarer name would list the subwords that spell it
_SUBWORD_TABLE_WIDTH, _WORD_TABLE_WIDTH = 16, 6  # a dictionary gives the word table many rows
_SUBWORD_WEIGHT = 0.5  # the word table has the rest
_POSITION_COUNT = 64
_MIN_SAME_LANGUAGE_OVERLAP = 0.3  # the fraction of target words that are in their source


class LexiconInput(NamedTuple):
    subword_ids: Sequence[int]
    words: list[str]


def split_words(text: str, hashes: Container[int]) -> list[str]:
    """Split at spaces and punctuation, and Chinese by backward longest match with `hashes`."""
    words = []
    for unspaced, word in _WORD.findall(text):
        end, matches = len(unspaced), []
        while end:
            start = max(end - _MAX_UNSPACED_WORD_LENGTH, 0)
            while start < end - 1 and hash_word(unspaced[start:end]) not in hashes:
                start += 1
            matches.append(unspaced[start:end])
            end = start
        words += matches[::-1] or [word]
    return words


def hash_word(word: str) -> int:
    return crc32(word.lower().encode())


class Lexicon:
    """Reads the tables `lexicon_*`. A format 1 model has only the subword table."""

    def __init__(self, tables: dict[str, Array], target_tokenizer: SubwordTokenizer) -> None:
        self._tables, self._target_tokenizer = tables, target_tokenizer
        self.has_word_table = "lexicon_word_hashes" in tables
        hashes = tables.get("lexicon_word_hashes", np.zeros(0))
        self._id_by_hash = dict(zip(hashes.tolist(), count(_FIRST_WORD_ID)))

    def split_words(self, text: str) -> list[str]:
        return split_words(text, self._id_by_hash)

    def get_word_ids(self, words: Iterable[str]) -> list[int]:
        return [self._id_by_hash.get(hash_word(word), UNK_ID) for word in words]

    def compute_unknown_fraction(self, words: Iterable[str]) -> float:
        """Return the fraction of the alphanumeric `words` that the word table lacks."""
        word_ids = self.get_word_ids(word for word in words if word[0].isalnum())
        return word_ids.count(UNK_ID) / max(len(word_ids), 1)

    def get_gloss(self, word: str) -> list[int]:
        """Return the subwords of the dictionary's translation of `word`, if it has one."""
        if "lexicon_gloss_offsets" not in self._tables:
            return []
        (word_id,) = self.get_word_ids([word])
        start, end = self._tables["lexicon_gloss_offsets"][word_id : word_id + 2]
        gloss: list[int] = self._tables["lexicon_gloss_ids"][start:end].tolist()
        return gloss

    def get_translation(self, word: str) -> tuple[str, float, float]:
        """Return the likeliest target subword of `word`, its count, and the next one's count."""
        (word_id,) = self.get_word_ids([word])
        counts = self._tables["lexicon_word_counts"][word_id, :2] / (1 - _SUBWORD_WEIGHT)
        target_id = int(self._tables["lexicon_word_ids"][word_id, 0])
        return self._target_tokenizer.decode([target_id]), float(counts[0]), float(counts[1])

    def get_candidates(self, inputs: Sequence[LexiconInput]) -> Candidates:
        tables = self._tables
        subword_table = LexiconTable(tables["lexicon_ids"], tables["lexicon_counts"])
        parts = [subword_table.look_up([item.subword_ids for item in inputs])]
        if self.has_word_table and inputs:
            parts += self._look_up_words([item.words for item in inputs])
        return select_candidates(parts, len(inputs))

    def get_predecessors(self, sentences: Sequence[list[str]], candidate_ids: Array) -> Array:
        """Return the subword that precedes each candidate in a gloss or a copied word, or -1."""
        rows, tokenizer = [], self._target_tokenizer
        predecessor_pairs = {
            word: [
                (b, a) for a, b in pairwise(self.get_gloss(word) or _spell_word(word, tokenizer))
            ]
            for word in set(chain.from_iterable(sentences))
        }
        for words, target_ids in zip(sentences, candidate_ids.tolist(), strict=True):
            predecessors = dict(chain.from_iterable(map(predecessor_pairs.__getitem__, words)))
            rows.append([predecessors.get(target_id, -1) for target_id in target_ids])
        return np.array(rows, np.int64).reshape(candidate_ids.shape)

    def _look_up_words(self, sentences: list[list[str]]) -> list[SparseCounts]:
        tables, lengths = self._tables, get_lengths(sentences)
        words, word_ids = list(chain(*sentences)), list(map(self.get_word_ids, sentences))
        weights = tables["lexicon_position_weights"].take(get_positions(lengths), mode="clip")
        table = LexiconTable(tables["lexicon_word_ids"], tables["lexicon_word_counts"])
        # An unknown word may be copied, and a slot token is copied for certain.
        indices = np.flatnonzero(table.counts[concatenate_ids(word_ids), 0] == 0)
        is_slot = np.array([SLOT_PATTERN.match(words[i]) is not None for i in indices], bool)
        copies = SparseCounts.from_sequences(
            np.arange(len(sentences)).repeat(lengths)[indices],
            [_spell_word(words[index], self._target_tokenizer) for index in indices],
            np.where(is_slot, 1, tables["lexicon_copy_rate"] * weights[indices]),
        )
        return [table.look_up(word_ids, weights), copies]


def fit_lexicon(
    inputs: Sequence[LexiconInput],
    targets: Sequence[str],
    dictionary: dict[str, str],
    subword_count: int,
    target_tokenizer: SubwordTokenizer,
    masks: Sequence[Array],
) -> Iterator[dict[str, Array]]:
    """Yield the tables of a `Lexicon` for the pairs that each of `masks` selects."""
    sentences = [item.words for item in inputs]
    target_ids = [target_tokenizer.encode(SLOT_PATTERN.sub("", target)) for target in targets]
    distinct_words = (dict.fromkeys(words) for words in dict.fromkeys(map(tuple, sentences)))
    counts = Counter(chain.from_iterable(distinct_words))
    spellings = {hash_word(word): word for word, _ in reversed(counts.most_common())}
    hash_counts: Counter[int] = Counter()
    for word, word_count in counts.items():
        if not SLOT_PATTERN.match(word) and not is_identifier(word):
            hash_counts[hash_word(word)] += word_count
    glosses = {hash_word(word): gloss for word, gloss in dictionary.items()}
    hashes = sorted({*glosses, *(k for k, n in hash_counts.items() if n >= _MIN_WORD_FREQUENCY)})
    shared = {"lexicon_word_hashes": np.array(hashes, np.uint32)}
    word_ids = list(map(Lexicon(shared, target_tokenizer).get_word_ids, sentences))

    # A word's prior is its gloss, or else a copy of it.
    lengths, flat_ids = get_lengths(sentences), concatenate_ids(word_ids)
    target_words = [set(split_words(target.lower(), ())) for target in targets]
    pairs = zip(sentences, target_words, strict=True)
    is_copied = np.array([word.lower() in found for words, found in pairs for word in words], bool)
    is_word = np.array([word.isalpha() for word in chain(*sentences)], bool)
    copy_rate = is_copied[is_word & (flat_ids == UNK_ID)].sum() / (
        (is_word & (flat_ids == UNK_ID)).sum() + 1
    )
    has_gloss = np.array([False] * _FIRST_WORD_ID + [key in glosses for key in hashes])
    prior = SparseCounts.from_sequences(
        np.arange(_FIRST_WORD_ID, len(has_gloss)),
        [_spell_word(glosses.get(key) or spellings[key], target_tokenizer) for key in hashes],
        np.where(has_gloss, 1, copy_rate)[_FIRST_WORD_ID:],
    )
    if dictionary:
        is_gloss = has_gloss[prior.rows]
        offsets = prior.rows[is_gloss].searchsorted(np.arange(len(has_gloss) + 1))
        shared["lexicon_gloss_offsets"] = offsets.astype(np.uint32)
        dtype = np.min_scalar_type(len(target_tokenizer))
        shared["lexicon_gloss_ids"] = prior.target_ids[is_gloss].astype(dtype)

    # In a summary, early words are copied more often, and subwords of unknown words add nothing.
    position_weights, subword_weight = np.ones(1), _SUBWORD_WEIGHT
    overlap = is_copied[is_word].sum() / max(sum(map(len, target_words)), 1)
    if overlap > _MIN_SAME_LANGUAGE_OVERLAP:
        positions = get_positions(lengths).clip(max=_POSITION_COUNT - 1)
        copy_counts = np.bincount(positions, is_copied) / is_copied.mean()
        position_weights, subword_weight = (copy_counts + 20) / (np.bincount(positions) + 20), 0
    shared["lexicon_position_weights"] = position_weights.astype(np.float32)
    shared["lexicon_copy_rate"] = np.array([copy_rate], np.float32)

    subword_ids = [item.subword_ids for item in inputs]
    subword_tables = fit_lexicon_tables(
        subword_ids, target_ids, (subword_count, _SUBWORD_TABLE_WIDTH), masks
    )
    word_tables = fit_lexicon_tables(
        word_ids, target_ids, (len(has_gloss), _WORD_TABLE_WIDTH), masks, prior
    )
    for mask, subword_table, word_table in zip(masks, subword_tables, word_tables, strict=True):
        frequencies = np.bincount(flat_ids, mask.repeat(lengths), len(has_gloss))
        is_known = has_gloss | (frequencies >= _MIN_WORD_FREQUENCY)
        is_known[UNK_ID] = False
        yield shared | {
            "lexicon_ids": subword_table.target_ids,
            "lexicon_counts": subword_table.counts * subword_weight,
            "lexicon_word_ids": word_table.target_ids * is_known[:, None],
            "lexicon_word_counts": word_table.counts * is_known[:, None] * (1 - subword_weight),
        }


def _spell_word(word: str, tokenizer: SubwordTokenizer) -> list[int]:
    token_ids = tokenizer.encode(word)
    if UNK_ID in token_ids:
        return []
    return token_ids[-1:] if SLOT_PATTERN.match(word) else token_ids  # without the space before it
