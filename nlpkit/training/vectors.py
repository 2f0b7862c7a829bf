"""Loading of pretrained vectors, with vocabulary pruning and PCA to fit them in a model file."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nlpkit.corpus.lines import format_value, read_lines
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import Array, normalize_rows
from nlpkit.settings import Settings
from nlpkit.text.tokenizer import normalize_text
from nlpkit.text.wordpiece import STRIP_ACCENTS_FLAG, has_subwords, strip_accents
from nlpkit.training.hub import VectorSource, read_hub_embeddings

_TORCHTEXT_NAME = re.compile(r"(glove\.[\w.]+|fasttext\.\w+\.\d+)d")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin", ".zip")


class Vectors(NamedTuple):
    name: str  # stored in the model's metadata, so never a path
    entries: list[str]
    values: Array  # [entries, vector_size]
    public_count: int  # entries[public_count:] are kept only because the training text has them


def load_vectors(source: Any, training_words: Iterable[str], settings: Settings) -> Vectors:
    """Load the first (most frequent) `vector_words` entries, and those of `training_words`."""
    forms = set(map(normalize_text, training_words))
    words = forms | set(map(str.lower, forms))
    name, rows, strips_accents = _open_source(source, words, settings)
    if strips_accents:
        words |= set(map(strip_accents, words))
    # With subwords, a word that has no entry can fall back to its characters.
    characters = {prefix + c for c in set("".join(words)) for prefix in ("", "##")}
    table: dict[str, Array] = {}
    public_count = 0
    for index, (entry, values) in enumerate(rows):
        entry = normalize_text(entry)
        if index < settings.vector_words:
            table.setdefault(entry, values)
            public_count = len(table)
        elif entry in words or (entry in characters and has_subwords(table)):
            table.setdefault(entry, values)
    if words.isdisjoint(table) and (characters.isdisjoint(table) or not has_subwords(table)):
        raise NlpkitError(f"{name} has a vector for none of the training words. Check --vectors.")
    entries, values = list(table), np.stack(list(table.values()), dtype=np.float32)
    values = _reduce_dimension(values, settings.vector_size)
    if strips_accents:
        entries.insert(public_count, STRIP_ACCENTS_FLAG)
        values = np.insert(values, public_count, 0, axis=0)
        public_count += 1
    return Vectors(name, entries, values, public_count)


def _open_source(source: Any, words: set[str], settings: Settings) -> VectorSource:
    if hasattr(source, "itos") and hasattr(source, "vectors"):
        rows = zip(source.itos, source.vectors.numpy(), strict=True)
        return VectorSource("torchtext vectors", rows)
    if not isinstance(source, str | os.PathLike):
        expected = "a path, a name or torchtext vectors"
        raise UsageError(f"vectors must be {expected}, not {format_value(source)}")
    path, name = Path(source), os.fspath(source)
    is_hub_name = _HUB_NAME.fullmatch(name) and path.suffix not in _FILE_SUFFIXES
    if path.is_dir() or (is_hub_name and not path.exists()):
        return read_hub_embeddings(name, prefers_characters=settings.tokenizer == "characters")
    if not path.exists() and _TORCHTEXT_NAME.fullmatch(name):
        from nlpkit.torchtext import load_named_vectors

        return VectorSource(name, _open_source(load_named_vectors(name), words, settings).rows)
    return VectorSource(path.name, _read_rows(name, words, settings.vector_words))


def _read_rows(path: str, words: Container[str], top_count: int) -> Iterator[tuple[str, Array]]:
    """Read GloVe, word2vec or fastText text, parsing only the rows that `load_vectors` may keep."""
    if Path(path).suffix in (".bin", ".zip"):
        raise NlpkitError(f"{path}: vectors must be text (.txt or .vec), plain or gzipped.")
    dimension = row_count = 0
    declared_count = None
    for line_number, line in enumerate(read_lines(path), 1):
        line = line.replace("\t", " ").rstrip(" ")
        if not line:
            continue
        if not dimension and re.fullmatch(r"\d+ \d+", line):  # word2vec's and fastText's header
            declared_count, dimension = map(int, line.split())
            continue
        dimension, row_count = dimension or line.count(" "), row_count + 1
        if row_count > top_count and normalize_text(line.partition(" ")[0]) not in words:
            continue
        entry, *numbers = line.rsplit(" ", dimension)  # an entry may contain spaces
        try:
            values = np.array(numbers, dtype=np.float32)
        except ValueError:
            values = np.empty(0, np.float32)
        if not 0 < len(values) == dimension or not np.isfinite(values).all():
            raise NlpkitError(
                f"{path}, line {line_number}: expected a word and {dimension or 'its'} numbers, "
                f"found {format_value(line)}"
            )
        yield entry, values
    if declared_count not in (None, row_count):
        raise NlpkitError(
            f"{path}: the header declares {declared_count:,} vectors, but {row_count:,} follow"
        )


def _reduce_dimension(values: Array, dimension: int) -> Array:
    """Center, apply PCA and L2-normalize `values`, whose norms otherwise encode frequency."""
    values = values - values.mean(axis=0)
    if values.shape[1] > dimension:
        values = values @ np.linalg.eigh(values.T @ values)[1][:, -dimension:]
    return normalize_rows(values)
