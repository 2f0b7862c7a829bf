"""Conversion of inputs to network features, shared by training and prediction.

An input (a text or an array) is tokenized into a sequence. Sequences are encoded as one feature
row per distinct token, plus the row index of each token.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count
from typing import TYPE_CHECKING, Any

import numpy as np

from nlpkit.corpus.builder import is_missing
from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.inference.runner import Runner
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS
from nlpkit.text.base_features import (
    BASE_FEATURES,
    BASE_PIECES,
    encode_base_features,
    encode_pieces,
    fold_case,
)
from nlpkit.text.features import PRETRAINED, SPELLING, extract_features, get_token_keys
from nlpkit.text.tokenizer import normalize_text, split_graphemes, tokenize_words
from nlpkit.text.vocabulary import Vocabulary
from nlpkit.text.wordpiece import get_piece_ids

if TYPE_CHECKING:
    from nlpkit.text.subwords import SubwordTokenizer

LEXICON_ID_OFFSET = 4  # lower ids are special subwords, one of which is the lexicon's NULL word
MAX_CACHED_TOKENS = 1 << 16
_MAX_CACHED_CHARACTERS = 1 << 21
_EMBEDDING_BATCH_SIZE = 128  # keeps the embedder's activations in the CPU cache


class Featurizer(ABC):
    def validate_input(self, item: Any) -> Any:
        return validate_text(item)

    @abstractmethod
    def tokenize_input(self, item: Any) -> Any:
        """Return tokens, subword ids or frames."""

    @abstractmethod
    def encode_features(self, sequences: Sequence[Any]) -> tuple[Array, Array]:
        """Return the embedder's input rows, and the row index of each concatenated token."""

    def embed_tokens(self, sequences: Sequence[Any], runner: Runner) -> tuple[Array, Array]:
        """Like `encode_features`, but return embeddings instead of feature rows."""
        features, row_indices = self.encode_features(sequences)
        return runner("embed_tokens", features)[0], row_indices

    def get_lexicon_ids(self, sequence: Any) -> Any:
        """Return the ids under which a translator's lexicon lists the tokens of `sequence`."""
        return sequence


class TokenFeaturizer(Featurizer):
    """Words or graphemes, with a bounded cache of embeddings."""

    def __init__(self, model: Model) -> None:
        self.tokenizer = model.settings.tokenizer or "words"
        self.vocabularies = {name: Vocabulary(v) for name, v in model.vocabularies.items()}
        self._embedding_size = model.settings.embedding_size
        self._lock = threading.Lock()
        self._reset_cache(0)

    def tokenize_input(self, item: Any) -> list[str]:
        return (tokenize_words if self.tokenizer == "words" else split_graphemes)(item)

    def encode_features(self, sequences: Sequence[Sequence[str]]) -> tuple[Array, Array]:
        keys = self._get_keys(sequences)
        row_by_key = dict(zip(dict.fromkeys(keys), count()))
        return self._get_feature_ids(list(row_by_key)), _get_row_indices(row_by_key, keys)

    def embed_tokens(
        self, sequences: Sequence[Sequence[str]], runner: Runner
    ) -> tuple[Array, Array]:
        keys = self._get_keys(sequences)
        distinct_keys = dict.fromkeys(keys)
        with self._lock:
            new_keys = [key for key in distinct_keys if key not in self._row_by_key]
            is_full = len(self._row_by_key) + len(new_keys) > len(self._embeddings)
            if is_full or self._character_count > _MAX_CACHED_CHARACTERS:
                self._reset_cache(max(MAX_CACHED_TOKENS, len(distinct_keys)))
                new_keys = list(distinct_keys)
            if new_keys:
                offset, ids = len(self._row_by_key), self._get_feature_ids(new_keys)
                for start in range(0, len(new_keys), _EMBEDDING_BATCH_SIZE):
                    (block,) = runner("embed_tokens", ids[start : start + _EMBEDDING_BATCH_SIZE])
                    self._embeddings[offset + start : offset + start + len(block)] = block
                self._row_by_key.update(zip(new_keys, count(offset)))
                self._character_count += sum(map(len, new_keys))  # type: ignore[arg-type]
            return self._embeddings, _get_row_indices(self._row_by_key, keys)

    def get_lexicon_ids(self, sequence: Sequence[str]) -> list[int]:
        """Only a translator with a base reads tokens. Each is listed under its first piece."""
        pieces = self.vocabularies[BASE_PIECES]
        return [LEXICON_ID_OFFSET + encode_pieces(pieces, fold_case(t))[0] for t in sequence]

    def _reset_cache(self, capacity: int) -> None:
        # Allocate a new array, since another thread may still be reading the old one.
        self._embeddings = np.empty((capacity, self._embedding_size), dtype=np.float32)
        self._row_by_key: dict[Hashable, int] = {}
        self._character_count = 0

    def _get_keys(self, sequences: Sequence[Sequence[str]]) -> list[Hashable]:
        return list(chain.from_iterable(get_token_keys(self.tokenizer, s) for s in sequences))

    def _get_feature_ids(self, keys: list[Hashable]) -> Array:
        columns, names = [], [name for name in self.vocabularies if name not in BASE_FEATURES]
        features = extract_features(self.tokenizer, keys, names) if names else {}
        for name, values in features.items():
            vocabulary = self.vocabularies[name]
            ids: Iterable[int] = vocabulary.get_ids("".join(values) if name == SPELLING else values)
            if name == PRETRAINED:
                ids = chain.from_iterable(get_piece_ids(vocabulary, value) for value in values)
            columns.append(np.fromiter(ids, np.int64).reshape(len(keys), -1))
        if BASE_PIECES in self.vocabularies:
            columns.append(encode_base_features(self.vocabularies, keys))
        return np.hstack(columns)


class SubwordFeaturizer(Featurizer):
    def __init__(self, model: Model) -> None:
        self.subwords = load_subword_tokenizer(model, "source")

    def tokenize_input(self, item: Any) -> list[int]:
        return self.subwords.encode(normalize_text(item))

    def encode_features(self, sequences: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        ids = np.fromiter(chain.from_iterable(sequences), np.int64)
        return np.unique(ids, return_inverse=True)


class FrameFeaturizer(Featurizer):
    """Sequences of feature vectors, standardized with the training data's mean and std."""

    def __init__(self, model: Model) -> None:
        self.mean, self.std = model.tables["frame_mean"], model.tables["frame_std"]

    def validate_input(self, item: Any) -> Array:
        expected = f"this model takes numeric arrays of shape [steps, {len(self.mean)}]"
        try:
            frames = np.asarray(item, dtype=np.float64)
        except TypeError, ValueError:
            raise NlpkitError(f"{expected}, not this {type(item).__name__}") from None
        if frames.ndim == 1 and len(self.mean) == 1:
            frames = frames[:, None]
        if frames.ndim != 2 or frames.shape[1] != len(self.mean) or not len(frames):
            raise NlpkitError(f"{expected}, not {list(frames.shape)}")
        if not np.isfinite(frames).all():
            raise NlpkitError("a sequence contains NaN or infinity. Impute or drop those steps.")
        return frames

    def tokenize_input(self, item: Any) -> Array:
        return np.asarray(item, dtype=np.float64)

    def encode_features(self, sequences: Sequence[Array]) -> tuple[Array, Array]:
        frames = (np.concatenate(sequences) - self.mean) / self.std
        return frames.astype(np.float32), np.arange(len(frames))


def create_featurizer(model: Model) -> Featurizer:
    match model.metadata.input_type:
        case "tokens":
            return TokenFeaturizer(model)
        case "subwords":
            return SubwordFeaturizer(model)
        case "frames":
            return FrameFeaturizer(model)


def load_subword_tokenizer(model: Model, side: str) -> SubwordTokenizer:
    from nlpkit.text.subwords import SubwordTokenizer  # would slow a tagger's cold start

    return SubwordTokenizer(model.subwords[side])


def validate_text(item: object) -> str:
    """Return `item` as a plain str. None, NaN and pandas.NA are empty texts."""
    if not isinstance(item, str):
        if is_missing(item):
            return ""
        hint = ". For several texts, use pipe(texts)." * isinstance(item, Iterable)
        raise NlpkitError(f"this model takes text, not {type(item).__name__}{hint}")
    if len(item) > MAX_DOCUMENT_CHARACTERS:
        raise NlpkitError(
            f"a text of {len(item):,} characters exceeds the limit of "
            f"{MAX_DOCUMENT_CHARACTERS:,}. Split it."
        )
    return str.__str__(item)  # numpy.str_ and other subclasses cannot be serialized


def _get_row_indices(row_by_key: dict[Hashable, int], keys: list[Hashable]) -> Array:
    return np.fromiter(map(row_by_key.__getitem__, keys), np.intp, len(keys))
