"""TF-IDF features of hashed n-grams."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nlpkit.inference.batching import Array, iter_chunks
from nlpkit.text.ngrams import CHARACTER_NGRAM_LENGTHS, count_ngrams, count_runs
from nlpkit.text.privacy import is_identifier

CHUNK_TOKEN_COUNT = 1 << 13  # keeps the arrays in the CPU cache
_MAX_CANDIDATE_COUNT = 4_000_000  # n-grams tracked while counting

Texts = Sequence[Sequence[str]]


class SparseRows(NamedTuple):
    """A matrix in CSR format. In each row, word and character n-grams each have unit L2 norm."""

    values: Array
    columns: Array
    offsets: Array  # [texts + 1]
    coverage: Array  # [texts]: the known fraction of the n-grams, weighted by squared IDF


class TfidfFeatures:
    def __init__(self, hashes: Array, idf: Array, lengths: Sequence[int]) -> None:
        """`hashes` are sorted. `lengths` are those of the character n-grams."""
        self.hashes, self.idf, self.lengths = hashes, idf.astype(np.float32), lengths
        self._unknown_idf = self.idf.max(initial=0)

    @classmethod
    def from_texts(
        cls, texts: Texts, max_count: int, lengths: Sequence[int] = CHARACTER_NGRAM_LENGTHS
    ) -> TfidfFeatures:
        """Select the `max_count` n-grams that occur in the most texts."""
        hashes: Array = np.empty(0, np.uint32)
        frequencies: Array = np.empty(0)
        redacted = ([token for token in text if not is_identifier(token)] for text in texts)
        for chunk in iter_chunks(redacted, len, 16 * CHUNK_TOKEN_COUNT):
            chunk_hashes, counts = count_runs(count_ngrams(chunk, lengths).hashes)
            hashes, indices = np.unique(np.concatenate([hashes, chunk_hashes]), return_inverse=True)
            frequencies = np.bincount(indices, np.concatenate([frequencies, counts]))
            if len(hashes) > _MAX_CANDIDATE_COUNT:
                hashes, frequencies = _select_frequent(hashes, frequencies, len(hashes) // 2)
        hashes, frequencies = _select_frequent(hashes, frequencies, max_count)
        idf = 1 + np.log((1 + len(texts)) / (1 + frequencies))
        return cls(hashes, idf.astype(np.float16), lengths)

    @classmethod
    def from_tables(cls, tables: dict[str, Array]) -> TfidfFeatures:
        lengths = tables.get("ngram_lengths", np.array(CHARACTER_NGRAM_LENGTHS)).tolist()
        return cls(tables["ngram_hashes"], tables["ngram_idf"], lengths)

    def to_tables(self) -> dict[str, Array]:
        idf, lengths = self.idf.astype(np.float16), np.array(self.lengths, np.uint8)
        return {"ngram_hashes": self.hashes, "ngram_idf": idf, "ngram_lengths": lengths}

    def compute_rows(self, texts: Texts) -> SparseRows:
        ngrams, text_count = count_ngrams(texts, self.lengths), len(texts)
        distinct, repeats = count_runs(ngrams.hashes)  # so that each hash is searched for once
        indices = self.hashes.searchsorted(distinct).clip(max=len(self.hashes) - 1)
        is_known = (self.hashes[indices] == distinct).repeat(repeats)
        entries = np.flatnonzero(is_known)
        # A stable sort of a narrow integer type is a radix sort.
        keys = ngrams.texts.take(entries).astype(np.min_scalar_type(text_count))
        entries = entries.take(keys.argsort(kind="stable"))
        rows, columns = ngrams.texts.take(entries), indices.repeat(repeats).take(entries)
        values = (1 + np.log(ngrams.counts.take(entries), dtype=np.float32)) * self.idf[columns]
        groups = 2 * rows + (ngrams.hashes.take(entries) & 1)
        squared_norms = np.bincount(groups, values**2, 2 * text_count)
        values /= np.sqrt(squared_norms, dtype=np.float32).take(groups)
        known_mass = squared_norms[::2] + squared_norms[1::2]
        unknown_mass = np.bincount(ngrams.texts[~is_known], None, text_count) * self._unknown_idf**2
        coverage = known_mass / (known_mass + unknown_mass).clip(min=1e-9)
        return SparseRows(values, columns, rows.searchsorted(np.arange(text_count + 1)), coverage)

    def build_matrix(self, texts: Texts) -> Any:
        """Return a CSR array [texts, n-grams], with the int32 indices that liblinear needs."""
        from scipy import sparse

        blocks = []
        for chunk in iter_chunks(texts, len, CHUNK_TOKEN_COUNT):
            values, columns, offsets, _ = self.compute_rows(chunk)
            arrays = values, columns.astype(np.int32), offsets.astype(np.int32)
            blocks.append(sparse.csr_array(arrays, (len(chunk), len(self.hashes))))
        return sparse.vstack(blocks, format="csr")


def _select_frequent(hashes: Array, frequencies: Array, max_count: int) -> tuple[Array, Array]:
    indices = np.sort(np.argsort(-frequencies, kind="stable")[:max_count])
    return hashes[indices], frequencies[indices]
