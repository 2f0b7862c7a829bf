"""The vocabularies of a new base encoder, and the initial vectors of its pieces."""

from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse, islice

import numpy as np
import torch
from torch import Tensor

from nlpkit.inference.batching import Array
from nlpkit.nn.base import TABLE_SIZES
from nlpkit.text.base_features import (
    BASE_BIGRAMS,
    BASE_PIECES,
    BASE_SHAPES,
    fold_case,
    get_shapes,
    split_word_parts,
)
from nlpkit.text.privacy import is_identifier
from nlpkit.text.wordpiece import CONTINUATION_PREFIX, MAX_PIECE_LENGTH
from nlpkit.training.pretraining.segments import Segments
from nlpkit.training.pretraining.targets import fit_principal_components
from nlpkit.training.pretraining.teacher import EncoderTeacher

_MAX_SHAPE_COUNT = 300
_MIN_COUNT = 3
_MAX_TABLE_BYTES = 5_950_000  # keeps a base of the default size under 8 MB
_PIECE_SIZE = TABLE_SIZES[BASE_PIECES]
# An entry takes its int8 vector, a float16 scale and about four bytes of compressed text.
_ENTRY_BYTES = {name: size + 6 for name, size in TABLE_SIZES.items()}


def build_vocabularies(
    segments: Segments, tokenizer: str, teacher: EncoderTeacher
) -> dict[str, list[str]]:
    """Return the most frequent shapes, pieces and bigrams whose tables fit in _MAX_TABLE_BYTES."""
    type_counts = np.bincount(segments.type_ids).tolist()
    shape_counts = _sum_counts(get_shapes(segments.types), type_counts)
    word_counts = _sum_counts(map(fold_case, segments.types), type_counts)
    piece_limit = _MAX_TABLE_BYTES // _ENTRY_BYTES[BASE_PIECES]
    vocabularies = {BASE_SHAPES: [shape for shape, _ in shape_counts.most_common(_MAX_SHAPE_COUNT)]}
    words = _select_entries(word_counts, piece_limit)
    # A small text leaves room for entries that it lacks, which keep their initial vectors.
    teacher_ids = teacher.tokenizer.get_vocab()
    teacher_entries = map(fold_case, sorted(teacher_ids, key=teacher_ids.__getitem__))
    if tokenizer == "words":
        # The teacher's pieces cover rare words. Frequent words fill the remaining entries.
        pieces = dict.fromkeys(_count_teacher_pieces(word_counts, teacher, piece_limit * 2 // 3))
        pieces |= dict.fromkeys(word for word in words if len(word) <= MAX_PIECE_LENGTH)
        alphabet = set("".join(words))
        for entry in teacher_entries:
            text = entry.removeprefix(CONTINUATION_PREFIX)
            if text.isalnum() and alphabet.issuperset(text):
                pieces[entry] = None
        return vocabularies | {BASE_PIECES: list(pieces)[:piece_limit]}
    letters = (entry for entry in teacher_entries if len(entry) == 1 and entry.isalpha())
    words = list(dict.fromkeys([*words, *letters]))[: piece_limit // 4]
    remaining_bytes = _MAX_TABLE_BYTES - len(words) * _ENTRY_BYTES[BASE_PIECES]
    bigrams, bigram_indices = find_bigrams(segments)
    bigram_counts = _sum_counts(bigrams, np.bincount(bigram_indices).tolist())
    del bigram_counts[""]
    bigram_limit = remaining_bytes // _ENTRY_BYTES[BASE_BIGRAMS]
    entries = _select_entries(bigram_counts, bigram_limit)
    return vocabularies | {BASE_PIECES: words, BASE_BIGRAMS: entries}


def find_bigrams(segments: Segments) -> tuple[list[str], Array]:
    """Return the distinct bigrams, and the index of the one that starts at each token.

    The last token of a segment starts the bigram "".
    """
    types, type_ids = segments.types, segments.type_ids.astype(np.int64)
    codes = type_ids * len(types) + np.roll(type_ids, -1)
    codes[segments.offsets[1:] - 1] = -1
    distinct_codes, indices = np.unique(codes, return_inverse=True)
    pairs = (divmod(code, len(types)) for code in distinct_codes[1:].tolist())
    return ["", *(fold_case(types[left] + types[right]) for left, right in pairs)], indices


def compute_initial_vectors(pieces: list[str], teacher: EncoderTeacher) -> Tensor:
    """Return [pieces, _PIECE_SIZE]: the principal components of the teacher's input embeddings."""
    table = teacher.model.get_input_embeddings().weight.detach().float().cpu()
    teacher_ids = teacher.tokenizer.get_vocab()
    texts = [piece.removeprefix(CONTINUATION_PREFIX) for piece in pieces]
    encodings = teacher.tokenizer(texts, add_special_tokens=False)["input_ids"]
    vectors = torch.zeros(len(pieces), table.shape[1])
    for index, (piece, ids) in enumerate(zip(pieces, encodings, strict=True)):
        if piece.startswith(CONTINUATION_PREFIX) and piece in teacher_ids:
            vectors[index] = table[teacher_ids[piece]]
        elif ids:
            vectors[index] = table[ids].mean(dim=0)
    affine_map = fit_principal_components(vectors, _PIECE_SIZE)
    components = vectors @ affine_map[:-1] + affine_map[-1]
    return torch.nn.functional.pad(components, (0, _PIECE_SIZE - components.shape[1]))


def _select_entries(counts: Counter[str], max_count: int) -> list[str]:
    """Return the most frequent entries, other than e-mail addresses and similar identifiers."""
    frequent = (entry for entry, count in counts.most_common() if count >= _MIN_COUNT)
    return list(islice(filterfalse(is_identifier, frequent), max_count))


def _sum_counts(keys: Iterable[str], counts: Iterable[int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for key, count in zip(keys, counts, strict=True):
        totals[key] += count
    return totals


def _count_teacher_pieces(
    word_counts: Counter[str], teacher: EncoderTeacher, limit: int
) -> list[str]:
    """Return the most frequent substrings into which the teacher's tokenizer cuts the words."""
    part_counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        for part in split_word_parts(word):
            part_counts[part] += count
    backend = teacher.tokenizer.backend_tokenizer
    backend.no_padding()
    encodings = backend.encode_batch(list(part_counts), add_special_tokens=False)
    piece_counts: Counter[str] = Counter()
    for (part, count), encoding in zip(part_counts.items(), encodings, strict=True):
        for start, end in encoding.offsets:
            if start < end:
                piece_counts[CONTINUATION_PREFIX * (start > 0) + part[start:end]] += count
    return _select_entries(piece_counts, limit)
