"""Fitting vocabularies and scaling to the training data."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.text.base_features import BASE_FEATURES
from nlpkit.text.features import (
    CHARACTER_FEATURES,
    PRETRAINED,
    SPELLING,
    extract_features,
    get_token_keys,
)
from nlpkit.text.privacy import is_identifier
from nlpkit.text.vocabulary import UNK_ID, hash_strings

MIN_VOCAB_SIZE = 8000  # singletons fill a smaller vocabulary up to this size
_MAX_VOCAB_SIZE = 50_000
_SAMPLE_SIZE = 2000
_MIN_SINGLE_SENTENCE_FRACTION = 0.9


def sample_texts(texts: Sequence[str]) -> Sequence[str]:
    """Return an evenly spaced, truncated sample, for detecting properties of a corpus."""
    return [text[:1000] for text in texts[:: len(texts) // _SAMPLE_SIZE + 1]]


def are_single_sentences(texts: Sequence[str]) -> bool:
    from nlpkit.text.sentences import find_sentence_spans

    is_single = [len(find_sentence_spans(text)) <= 1 for text in sample_texts(texts)]
    return sum(is_single) >= _MIN_SINGLE_SENTENCE_FRACTION * len(is_single)


def build_vocabularies(
    model: Model, sequences: Sequence[Sequence[str]], word_features: Sequence[str]
) -> None:
    tokenizer = model.settings.tokenizer or "words"
    names = word_features if tokenizer == "words" else CHARACTER_FEATURES
    key_counts = Counter(key for tokens in sequences for key in get_token_keys(tokenizer, tokens))
    for name, values in extract_features(tokenizer, list(key_counts), names).items():
        counts: Counter[str] = Counter()
        for value, count in zip(values, key_counts.values(), strict=True):
            for entry in value if name == SPELLING else [value]:
                counts[entry] += count
        entries = _select_entries(counts)
        # Hashing would not protect single letters, and they are looked up most often.
        model.vocabularies[name] = list(entries if name == SPELLING else hash_strings(entries))


def extend_vocabularies(model: Model, sequences: Sequence[Sequence[str]]) -> None:
    """Add the new features of `sequences` to a trained model. Each starts as a copy of UNK_ID."""
    names = [name for name in model.vocabularies if name not in (PRETRAINED, *BASE_FEATURES)]
    if not names:
        return
    prefix = "embedder.task_embedder" if model.has_base else "embedder"
    additions = Model(model.metadata)
    build_vocabularies(additions, sequences, names)
    for name in names:
        entries = model.vocabularies[name]
        if name != SPELLING:  # a format 1 model has unhashed entries
            entries = [e if isinstance(e, int) else next(hash_strings([e])) for e in entries]
        existing = set(entries)
        new_entries = [entry for entry in additions.vocabularies[name] if entry not in existing]
        model.vocabularies[name] = entries + new_entries
        embedding = model.weights[key := f"{prefix}.feature_embedders.{name}.embedding.weight"]
        model.weights[key] = append_rows(embedding, len(new_entries), embedding[UNK_ID])


def append_rows(array: Array, count: int, value: Array | float | None = None) -> Array:
    """Append `count` copies of `value`, which defaults to the mean row."""
    value = array.mean(axis=0, dtype=np.float32) if value is None else value
    return np.concatenate([array, np.full((count, *array.shape[1:]), value, array.dtype)])


def _select_entries(counts: Counter[str]) -> list[str]:
    """Return entries by descending count. In a small corpus, most names are singletons."""
    hashes = dict(zip(counts, hash_strings(counts), strict=True))
    # Ties are ordered by hash, since the order of first occurrence would spell the training text.
    entries = sorted(counts, key=lambda entry: (-counts[entry], hashes[entry]))
    # Features replace every digit with 0, so a number or a date reveals nothing.
    entries = [entry for entry in entries if not is_identifier(entry.replace("0", "x"))]
    repeated = [entry for entry in entries if counts[entry] > 1][:_MAX_VOCAB_SIZE]
    singletons = [entry for entry in entries if counts[entry] == 1 and entry.isalpha()]
    return repeated + singletons[: max(MIN_VOCAB_SIZE - len(repeated), 0)]


def fit_frame_scaling(model: Model, sequences: Sequence[Array]) -> None:
    frames = np.concatenate(sequences, dtype=np.float64)
    std = frames.std(axis=0)
    model.metadata.input_type = "frames"
    model.tables |= {"frame_mean": frames.mean(axis=0), "frame_std": np.where(std > 0, std, 1)}


def fit_target_scaling(model: Model, corpus: Corpus, values: Array, center: float) -> None:
    if min(corpus.targets) == max(corpus.targets):
        raise NlpkitError(
            f"{corpus.name}: every value is {corpus.targets[0]}, so there is nothing to learn. "
            "Check --value-column."
        )
    model.tables["target_scale"] = np.array([center, np.sqrt(((values - center) ** 2).mean()) or 1])
