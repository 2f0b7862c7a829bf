"""Fitting a translator's text rules, subwords and lexicon, and encoding its training examples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.inference.batching import Array
from nlpkit.inference.featurizers import (
    LEXICON_ID_OFFSET,
    SubwordFeaturizer,
    create_featurizer,
    load_subword_tokenizer,
)
from nlpkit.inference.lexicon import Candidates, select_candidates
from nlpkit.inference.model import Model
from nlpkit.settings import Settings
from nlpkit.tasks.shared.seq2seq import select_subword_count, train_subword_tokenizer
from nlpkit.tasks.translate.examples import Pair, augment_pairs, build_dictionary, prepare_pairs
from nlpkit.tasks.translate.lexicon import (
    Lexicon,
    LexiconInput,
    fit_lexicon,
    hash_word,
    split_words,
)
from nlpkit.tasks.translate.pipeline import encode_source
from nlpkit.tasks.translate.rules import TextRules, fit_text_rules, is_one_word
from nlpkit.tasks.translate.slots import SLOT_TOKENS
from nlpkit.text.base_features import BASE_PIECES
from nlpkit.text.subwords import UNK_ID

_FOLD_COUNT = 5


def partition_corpus(corpus: Corpus, settings: Settings) -> tuple[list[tuple[str, str]], ...]:
    """Return the sentence pairs and, with `max_dictionary_pairs`, the pairs of one word."""
    pairs = list(zip(corpus.inputs, corpus.targets, strict=True))
    sentences = [pair for pair in pairs if not is_one_word(pair[0])]
    if not settings.max_dictionary_pairs or not sentences:
        return pairs, []
    return sentences, [pair for pair in pairs if is_one_word(pair[0])]


def fit_preprocessing(model: Model, corpus: Corpus) -> None:
    rules = fit_text_rules(partition_corpus(corpus, model.settings)[0])
    rules.store_in_model(model)
    pairs = TrainingPairs(model, corpus)
    sources, targets, _ = map(list, zip(*pairs.sentences, strict=True))
    model.set_default_settings(subwords=max(map(select_subword_count, (sources, targets))))
    symbols = SLOT_TOKENS if rules.is_translation else []
    if not model.has_base:
        model.metadata.input_type = "subwords"
        train_subword_tokenizer(model, "source", [*sources, "."], symbols)
    glosses = list(islice(pairs.dictionary.values(), model.settings.max_dictionary_pairs))
    train_subword_tokenizer(model, "target", targets + glosses, symbols)
    model.tables |= next(pairs.fit_lexicons([np.ones(len(sources), bool)]))
    encode = load_subword_tokenizer(model, "target").encode
    model.metadata.max_source_length = max(map(len, pairs.encoded_sentences[0]))
    model.metadata.max_target_length = max(len(encode(target)) for target in targets)


class TrainingPairs:
    """A corpus as `model` reads it."""

    def __init__(self, model: Model, corpus: Corpus) -> None:
        self._model, self._rules = model, TextRules.from_model(model)
        sentences, entries = partition_corpus(corpus, model.settings)
        self.sentences = prepare_pairs(sentences, self._rules, model.settings)
        self.dictionary = build_dictionary(entries, self.sentences, self._rules)

    @cached_property
    def _word_hashes(self) -> set[int]:
        """The words into which Chinese is split: the dictionary's, or else the source subwords."""
        if "lexicon_word_hashes" in self._model.tables:
            return set(self._model.tables["lexicon_word_hashes"].tolist())
        featurizer = create_featurizer(self._model)
        if self.dictionary or not isinstance(featurizer, SubwordFeaturizer):
            return set(map(hash_word, self.dictionary))
        subwords = featurizer.subwords
        return {hash_word(subwords.decode([index])) for index in range(len(subwords))}

    @cached_property
    def encoded_sentences(self) -> tuple[list[Any], list[LexiconInput]]:
        return self.encode_pairs(self.sentences)

    def encode_pairs(self, pairs: Sequence[Pair]) -> tuple[list[Any], list[LexiconInput]]:
        featurizer = create_featurizer(self._model)
        inputs = [
            encode_source(source, split_words(source, self._word_hashes), self._rules, featurizer)
            for source, _, _ in pairs
        ]
        return [sequence for sequence, _ in inputs], [item for _, item in inputs]

    def fit_lexicons(self, masks: Sequence[Array]) -> Iterator[dict[str, Array]]:
        model = self._model
        if model.has_base:
            subword_count = LEXICON_ID_OFFSET + 1 + len(model.vocabularies[BASE_PIECES])
        else:
            subword_count = len(load_subword_tokenizer(model, "source"))
        inputs, targets = self.encoded_sentences[1], [pair.target for pair in self.sentences]
        tokenizer = load_subword_tokenizer(model, "target")
        return fit_lexicon(inputs, targets, self.dictionary, subword_count, tokenizer, masks)

    def create_examples(self) -> tuple[list[Any], list[str], Candidates]:
        """Return the sources, targets and lexicon candidates, including those of added pairs."""
        model, tokenizer = self._model, load_subword_tokenizer(self._model, "target")
        lexicon, sources = Lexicon(model.tables, tokenizer), {p.source for p in self.sentences}
        entries = islice(self.dictionary.items(), model.settings.max_dictionary_pairs)
        added = [
            Pair(word, gloss, "")
            for word, gloss in entries
            if word not in sources and UNK_ID not in tokenizer.encode(gloss)
        ]
        if self._rules.is_translation:
            added += augment_pairs(self.sentences, lexicon, model.settings.seed, bool(added))
        pairs, (sequences, inputs) = self.sentences + added, self.encode_pairs(added)
        sequences, inputs = (
            self.encoded_sentences[0] + sequences,
            self.encoded_sentences[1] + inputs,
        )

        # A pair's candidates come from a lexicon that was fitted without it, as in prediction.
        # Single words, and the pairs of an update, use the model's own lexicon.
        folds = np.array([hash_word(p.origin) % _FOLD_COUNT if p.origin else -1 for p in pairs])
        lexicons = {-1: lexicon}
        if model.weights:
            folds[:] = -1
        else:
            masks = [folds[: len(self.sentences)] != fold for fold in range(_FOLD_COUNT)]
            lexicons |= enumerate(Lexicon(t, tokenizer) for t in self.fit_lexicons(masks))
        candidates = select_candidates([], len(pairs))
        for fold, fold_lexicon in lexicons.items():
            rows = np.flatnonzero(folds == fold)
            fold_candidates = fold_lexicon.get_candidates([inputs[row] for row in rows])
            candidates.target_ids[rows], candidates.counts[rows] = fold_candidates
        return sequences, [pair.target for pair in pairs], candidates
