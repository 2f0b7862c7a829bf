"""Preparing tagging examples so that training sees the sequences that prediction will see."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from random import Random

import numpy as np

from nlpkit.corpus.examples import Corpus, RawExample
from nlpkit.inference.model import Model
from nlpkit.settings import Settings
from nlpkit.tasks.tag.constraints import RULES_TABLE, DecodingRules, select_decoding_rules
from nlpkit.tasks.tag.pipeline import MAX_WINDOW_LENGTH, Tagger, split_tokens
from nlpkit.tasks.tag.tagset import TagSet
from nlpkit.text.alignment import align_tags, find_token_offsets, split_at_boundaries
from nlpkit.text.layout import find_segment_spans
from nlpkit.text.tag_schemes import to_spans
from nlpkit.text.tokenizer import detokenize_cjk, find_word_spans, requires_character_tokens
from nlpkit.training.preprocessing import sample_texts

# Above these fractions of entities, a tokenizer or a sentence splitter limits recall too much.
_MAX_MISALIGNED_FRACTION = 0.1
_MAX_SPLIT_FRACTION = 0.01
_MAX_MULTI_SEGMENT_FRACTION = 0.1  # of the examples

TaggedTokens = tuple[list[str], list[str]]
_CASE_FUNCTIONS = str.lower, str.lower, str.upper  # lowercase text is the more common


def select_tokenizer(corpus: Corpus) -> str:
    """Return "characters" for unspaced scripts, or if entities often end inside a word."""
    if requires_character_tokens(sample_texts(list(map(" ".join, corpus.inputs)))):
        return "characters"
    is_misaligned = []
    for text, entities in filter(None, corpus.raw_examples):
        boundaries = {offset for word in find_word_spans(text) for offset in word}
        is_misaligned += [not boundaries.issuperset(entity[:2]) for entity in entities]
    return "characters" if np.mean(is_misaligned or [False]) > _MAX_MISALIGNED_FRACTION else "words"


def should_split_sentences(corpus: Corpus, settings: Settings) -> bool:
    """Return False if splitting would remove context that the examples have, or cut entities."""
    join = detokenize_cjk if settings.tokenizer == "characters" else " ".join
    texts = [item if isinstance(item, str) else join(item) for item in get_user_inputs(corpus)]
    is_split = []
    for text, entities in filter(None, corpus.raw_examples):
        ends = [end for _, end in find_segment_spans(text)]
        is_split += [bisect_left(ends, a + 1) < bisect_left(ends, b) for a, b, _ in entities]
    has_segments = [len(find_segment_spans(text)) > 1 for text in sample_texts(texts)]
    return bool(
        np.mean(has_segments or [False]) <= _MAX_MULTI_SEGMENT_FRACTION
        and np.mean(is_split or [False]) <= _MAX_SPLIT_FRACTION
    )


def fit_decoding_rules(model: Model, corpus: Corpus) -> None:
    """Store the rules that `corpus` follows. In an update, the model must have had them too."""
    join: Callable[[list[str]], str] = " ".join
    if model.settings.tokenizer == "characters":
        join = detokenize_cjk if model.metadata.predicts_word_boundaries else "".join
    texts = []
    raw_examples = corpus.raw_examples or [None] * len(corpus)
    for tokens, tags, raw in zip(corpus.inputs, corpus.targets, raw_examples, strict=True):
        if raw is None:
            text = join(tokens)
            offsets = find_token_offsets(text, tokens)
            spans = [(offsets[a][0], offsets[b - 1][1], label) for a, b, label in to_spans(tags)]
            raw = RawExample(text, spans)
        texts.append(raw)
    rules = (
        select_decoding_rules(texts)
        if model.metadata.has_span_labels
        else DecodingRules(runs_are_whole=True)
    )
    model.tables[RULES_TABLE] = np.array(rules, np.int32) & model.tables.get(RULES_TABLE, 1)


def get_user_inputs(corpus: Corpus) -> list[str | list[str]]:
    """Return each example as the user gave it: raw text, or tokens."""
    pairs = zip(corpus.inputs, corpus.raw_examples or [None] * len(corpus), strict=True)
    return [raw.text if raw else tokens for tokens, raw in pairs]


def iter_sentences(
    corpus: Corpus, settings: Settings, rules: DecodingRules | None = None
) -> Iterator[TaggedTokens]:
    """Yield tokens and tags. Raw text is segmented as the tagger segments it at prediction."""
    raw_examples = corpus.raw_examples or [None] * len(corpus)
    for tokens, tags, raw in zip(corpus.inputs, corpus.targets, raw_examples, strict=True):
        yield from (
            _segment_example(raw, settings, rules or DecodingRules()) if raw else [(tokens, tags)]
        )


def encode_examples(model: Model, corpus: Corpus) -> tuple[list[list[str]], list[list[int]]]:
    """Return input sequences and their states. A long sentence is split between spans."""
    tagset, sequences, targets = TagSet(model.metadata), [], []
    for tokens, tags in iter_sentences(
        corpus, model.settings, DecodingRules.from_tables(model.tables)
    ):
        word_units = split_tokens(tokens, model.settings.tokenizer)
        units = list(chain.from_iterable(word_units))
        if len(units) > len(tokens) and not model.metadata.predicts_word_boundaries:
            tags = _repeat_tags(tags, list(map(len, word_units)), tagset.has_spans)  # in an update
            word_units = [[unit] for unit in units]
        states, start = tagset.encode(tags, list(map(len, word_units))), 0
        for end in range(MAX_WINDOW_LENGTH, len(states)):
            if end - start >= MAX_WINDOW_LENGTH and tagset.starts_span[states[end]]:
                sequences.append(units[start:end])
                targets.append(states[start:end])
                start = end
        sequences.append(units[start:])
        targets.append(states[start:])
    rng, count = Random(model.settings.seed), len(sequences)
    for index in rng.sample(range(count), round(model.settings.recase_rate * count)):
        sequences.append(list(map(rng.choice(_CASE_FUNCTIONS), sequences[index])))
        targets.append(targets[index])
    return sequences, targets


def add_unannotated_types(tagger: Tagger, corpus: Corpus) -> Corpus:
    """Add the tagger's own predictions for the entity types that `corpus` does not annotate.

    An update would otherwise learn to tag those entities as O.
    """
    if not tagger.tagset.has_spans:
        return corpus
    missing_types = set(tagger.labels) - {tag[2:] for tags in corpus.targets for tag in tags}
    sentences = list(
        iter_sentences(corpus, tagger.settings, DecodingRules.from_tables(tagger.model.tables))
    )
    inputs, targets = [tokens for tokens, _ in sentences], [list(tags) for _, tags in sentences]
    for tags, document in zip(targets, tagger.pipe(inputs), strict=True):
        for start, end, label in to_spans(document.tags):
            if label in missing_types and set(tags[start:end]) == {"O"}:
                tags[start:end] = document.tags[start:end]
    completed = replace(corpus, inputs=inputs, targets=targets, raw_examples=[])
    return completed if missing_types else corpus


def _segment_example(
    example: RawExample, settings: Settings, rules: DecodingRules
) -> Iterator[TaggedTokens]:
    text, entities = example
    starts, ends = [entity[0] for entity in entities], [entity[1] for entity in entities]
    for start, end in find_segment_spans(text) if settings.split_sentences else [(0, len(text))]:
        segment = text[start:end]
        if settings.tokenizer == "characters":
            segment = rules.mark_spaces(segment)
        offsets = [(start + a, start + b) for a, b in find_word_spans(segment)]
        overlapping = entities[bisect_left(ends, start + 1) : bisect_left(starts, end)]
        if settings.tokenizer == "characters":  # such a model can put a boundary inside a word
            offsets = split_at_boundaries(offsets, overlapping)
        if offsets:
            tokens = [segment[a - start : b - start] for a, b in offsets]
            yield tokens, align_tags(offsets, overlapping)


def _repeat_tags(tags: list[str], lengths: list[int], has_spans: bool) -> list[str]:
    """Return a tag for each character of words with `lengths`."""
    inner_tags = [f"I{tag[1:]}" if has_spans and tag != "O" else tag for tag in tags]
    words = zip(tags, inner_tags, lengths, strict=True)
    return [tag for first, inner, length in words for tag in [first] + [inner] * (length - 1)]
