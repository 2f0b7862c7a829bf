"""Prediction: from a text to its translation and a confidence."""

import heapq
import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from nlpkit.errors import UsageError
from nlpkit.inference.batching import Array, sigmoid
from nlpkit.inference.beam_search import Beam
from nlpkit.inference.featurizers import Featurizer
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import MinScore, Options, Result
from nlpkit.inference.runner import Runner
from nlpkit.tasks.shared.seq2seq import ScoredText, Seq2SeqPipeline
from nlpkit.tasks.translate.confidence import ConfidenceFeatures
from nlpkit.tasks.translate.lexicon import Lexicon, LexiconInput
from nlpkit.tasks.translate.rules import FINAL_PUNCTUATION, TextRules
from nlpkit.tasks.translate.segments import Clause, SourceText, Span, join_clauses
from nlpkit.tasks.translate.slots import SLOT_PATTERN, SLOT_TOKENS
from nlpkit.text.tokenizer import compute_cjk_ratio, tokenize_words

BeamSize = Annotated[int, Meta(ge=1, le=100)] | None

_MIN_EXPECTED_COUNT = 0.1  # a candidate with a lower count is not missed
_COVERAGE_WEIGHT = 1.0  # relative to the beam score, in ranking the outputs of a search
_MIN_WHOLE_COVERAGE = 0.55  # below it, a sentence is also translated clause by clause
_LOG_PROBABILITY_WEIGHT = 0.3  # relative to coverage, in choosing between the two
_SPLIT_PREFERENCE = 0.05  # for a network that has seen few commas
_MIN_PASSAGE_WORD_COUNT = 4  # fewer words in another script are a name


class Alternative(Result, frozen=True):
    translation: str
    score: float


class Translation(Result, frozen=True):
    text: str
    translation: str | None  # None if `score` is below min_score
    score: float  # the probability that the translation is usable
    alternatives: list[Alternative] | None = None  # with n_best, best first


class TranslateOptions(Options, frozen=True):
    beam: Annotated[BeamSize, Meta(description="Beam size; 1 is greedy [the model's].")] = None
    n_best: Annotated[BeamSize, Meta(description="The number of alternatives to output.")] = None
    min_score: MinScore = None

    def __post_init__(self) -> None:
        if self.beam and self.n_best and self.n_best > self.beam:
            raise UsageError(
                f"n_best={self.n_best} exceeds beam={self.beam}. Set beam to {self.n_best} or more."
            )


class DecodedClause(NamedTuple):
    clause: Clause
    outputs: list[ScoredText]  # best first
    words: list[str]  # of the source
    token_count: int = 0  # of the best output, with EOS; 0 if the clause is only copied
    log_probability: float = 0  # of the best output
    expected_count: float = 0  # the total count of the lexicon's likely candidates
    covered_count: float = 0  # the part of it that the best output has
    support_count: float = 0  # the total count of the best output's subwords among the candidates


class DecodedSentence(NamedTuple):
    layout: str  # the line breaks and tabs before it
    clauses: list[DecodedClause]


def encode_source(
    source: str, words: list[str], rules: TextRules, featurizer: Featurizer
) -> tuple[Any, LexiconInput]:
    """Return the inputs of the encoder and the lexicon. Only a single word gets no final stop."""
    needs_stop = rules.is_translation and len(words) > 1 and not FINAL_PUNCTUATION.search(source)
    sequence = featurizer.tokenize_input(source + "." * needs_stop)
    return sequence, LexiconInput(featurizer.get_lexicon_ids(sequence), words)


class Translator(Seq2SeqPipeline[Translation]):
    """Takes a text. With the setting `split_sentences`, each sentence is translated separately."""

    options_type = TranslateOptions

    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        super().__init__(model, runner, threads)
        self.rules = TextRules.from_model(model)
        self.lexicon = Lexicon(model.tables, self.target_tokenizer)

    def predict(self, items: list[Any], options: TranslateOptions) -> list[Translation]:
        n_best, min_score = options.n_best or 1, self.get_min_score(options)
        documents = self.decode_texts(items, self.get_beam(options.beam, n_best))
        results = []
        for text, sentences in zip(items, documents, strict=True):
            ranked = self.rank_translations(sentences, n_best)
            is_withheld = bool(sentences) and ranked[0].score < min_score
            translation = None if is_withheld else ranked[0].translation
            accepted = [item for item in ranked if item.score >= min_score]
            alternatives = accepted if options.n_best else None
            results.append(Translation(text, translation, ranked[0].score, alternatives))
        return results

    def decode_texts(self, texts: Sequence[str], beam: Beam) -> list[list[DecodedSentence]]:
        is_split = bool(self.settings.split_sentences)
        sources = [SourceText(text, self.rules, self._is_too_long) for text in texts]
        documents = [list(source.iter_sentences(is_split)) for source in sources]
        spans = [(s, span) for s, doc in zip(sources, documents, strict=True) for _, span in doc]
        sentences = [
            source.split_sentence(span, at_major_breaks=is_split) for source, span in spans
        ]
        decoded = self._decode_clauses(sentences, beam)
        if self.rules.is_translation:
            self._restore_dropped_clauses(decoded, spans, beam)
        remaining = iter(decoded)
        return [[DecodedSentence(layout, next(remaining)) for layout, _ in d] for d in documents]

    def _is_too_long(self, source: str) -> bool:
        """The end of a sentence far longer than any in training would not be translated."""
        max_length = max(self.model.metadata.max_source_length * 3 // 2, 40)
        is_split = bool(self.settings.split_sentences)
        return is_split and len(self.featurizer.tokenize_input(source)) > max_length

    def _restore_dropped_clauses(
        self,
        decoded: list[list[DecodedClause]],
        spans: list[tuple[SourceText, Span]],
        beam: Beam,
    ) -> None:
        """Translate clause by clause where that gives a more complete or more probable output."""
        split_sentences, has_many_clauses = {}, self.rules.has_many_clauses
        for index, (clauses, (source, span)) in enumerate(zip(decoded, spans, strict=True)):
            is_complete = has_many_clauses and _compute_coverage(clauses) >= _MIN_WHOLE_COVERAGE
            split = [] if is_complete else source.split_clauses(span)
            if len(split) > len(clauses):
                split_sentences[index] = split
        results = self._decode_clauses(list(split_sentences.values()), beam)
        for index, result in zip(split_sentences, results, strict=True):
            gain = _compute_quality(result) - _compute_quality(decoded[index])
            if gain > (0 if has_many_clauses else -_SPLIT_PREFERENCE):
                decoded[index] = result

    def _decode_clauses(
        self, sentences: list[list[Clause]], beam: Beam
    ) -> list[list[DecodedClause]]:
        clauses = list(chain.from_iterable(sentences))
        words = [self.lexicon.split_words(clause.source) for clause in clauses]
        inputs = [
            encode_source(clause.source, clause_words, self.rules, self.featurizer)
            for clause, clause_words in zip(clauses, words, strict=True)
        ]
        candidates = self.lexicon.get_candidates([lexicon_input for _, lexicon_input in inputs])
        required = None
        if self.rules.is_translation:
            required = np.zeros((len(clauses), len(SLOT_TOKENS)), bool)
            for row, clause in enumerate(clauses):
                required[row, list(map(SLOT_TOKENS.index, SLOT_PATTERN.findall(clause.source)))] = 1
        # A dictionary word needs no search, in which a rare one could be misspelled.
        glosses = [self.lexicon.get_gloss(w[0]) if len(w) == 1 else [] for w in words]
        sequences: list[Any] = [
            [] if gloss else x for (x, _), gloss in zip(inputs, glosses, strict=True)
        ]
        predecessors = None
        if self.lexicon.has_word_table:
            predecessors = self.lexicon.get_predecessors(words, candidates.target_ids)
        outputs = self.decode(sequences, beam, candidates, required, predecessors)
        results = list(map(self._rank_outputs, clauses, words, outputs, *candidates, strict=True))
        for row, gloss in enumerate(glosses):
            if count := len(gloss):  # the gloss is all that the lexicon expects
                entry = [(0.0, self.target_tokenizer.decode(gloss))]
                results[row] = DecodedClause(
                    clauses[row], entry, words[row], count + 1, 0, *[count] * 3
                )
        remaining = iter(results)
        return [list(islice(remaining, len(sentence))) for sentence in sentences]

    def _rank_outputs(
        self,
        clause: Clause,
        words: list[str],
        outputs: list[ScoredText],
        target_ids: Array,
        counts: Array,
    ) -> DecodedClause:
        """Favor the outputs that have more of the lexicon's candidates, and measure the best."""
        if outputs[0][0] == -math.inf:
            return DecodedClause(clause, outputs, words)
        token_ids = [self.target_tokenizer.encode(text) for _, text in outputs]
        generated = np.array([np.equal.outer(ids, target_ids).sum(axis=0) for ids in token_ids])
        supported, is_expected = np.minimum(counts, generated), counts >= _MIN_EXPECTED_COUNT
        expected_count, covered_counts = counts @ is_expected, supported @ is_expected
        weight = _COVERAGE_WEIGHT * self.rules.is_translation / (expected_count + 0.1)
        scores = [score for score, _ in outputs] + weight * (covered_counts - expected_count)
        best, *_ = order = np.argsort(-scores, kind="stable")
        token_count = len(token_ids[best]) + 1
        log_probability = outputs[best][0] * token_count**self.settings.length_penalty
        totals = log_probability, expected_count, covered_counts[best], supported[best].sum()
        ranked = [(float(scores[index]), outputs[index][1]) for index in order]
        return DecodedClause(clause, ranked, words, token_count, *map(float, totals))

    def rank_translations(self, sentences: list[DecodedSentence], n_best: int) -> list[Alternative]:
        """Return the `n_best` highest-scoring combinations of one output per clause."""
        if not sentences:
            return [Alternative("", 0.0)]
        clauses = [clause for sentence in sentences for clause in sentence.clauses]
        translated = [index for index, item in enumerate(clauses) if item.token_count]
        # A combination is its total score and, by clause index, each output rank other than 0.
        combinations: list[tuple[float, dict[int, int]]] = [(0.0, {})]
        for index in translated:
            extended = [
                (total + score, ranks | {index: rank} if rank else ranks)
                for total, ranks in combinations
                for rank, (score, _) in enumerate(clauses[index].outputs[:n_best])
            ]
            combinations = heapq.nlargest(n_best, extended, key=lambda combination: combination[0])
        mean_scores = [total / max(len(translated), 1) for total, _ in combinations]
        texts = [
            self._join_outputs(
                sentences, [c.outputs[r.get(i, 0)][1] for i, c in enumerate(clauses)]
            )
            for _, r in combinations
        ]
        scores = self._compute_scores(sentences, np.array(mean_scores))
        return list(map(Alternative, texts, scores.round(6).tolist(), strict=True))

    def _join_outputs(self, sentences: list[DecodedSentence], outputs: list[str]) -> str:
        is_cjk = len(outputs) > 1 and compute_cjk_ratio(outputs) >= 0.5
        space = "" if is_cjk or self.rules.has_cjk_target else " "
        remaining, parts = iter(outputs), []
        next_layouts = [*(sentence.layout for sentence in sentences[1:]), "\n"]
        for index, (layout, decoded) in enumerate(sentences):
            texts = list(islice(remaining, len(decoded)))
            is_alone = len(decoded) == 1 and (layout or not index) and next_layouts[index]
            if self.rules.is_translation and not is_alone:
                texts = list(map(self._complete_sentence, decoded, texts, strict=True))
            clauses = [item.clause for item in decoded]
            parts += [layout or space, join_clauses(clauses, texts, space, self.rules.common_words)]
        return "".join(parts[1:])

    def _complete_sentence(self, item: DecodedClause, text: str) -> str:
        """In running text, a single word's translation needs a capital and a final stop."""
        if len(item.words) != 1 or item.clause.source.islower() or FINAL_PUNCTUATION.search(text):
            return text
        stop = "" if self.rules.final_stop else "。" if self.rules.has_cjk_target else "."
        return text[:1].upper() + text[1:] + stop

    def _compute_scores(self, sentences: list[DecodedSentence], mean_scores: Array) -> Array:
        """`mean_scores` has the mean beam score of each alternative, best first."""
        scores: Array
        if (features := self.compute_features(sentences)) is None:
            scores = np.full(len(mean_scores), float(self.rules.is_translation))
        elif (weights := self.model.tables.get("confidence_weights")) is None:
            scores = np.exp(mean_scores)
        else:
            logits = features @ weights + weights[0] * (mean_scores - mean_scores[0])
            scores = sigmoid(logits)
        scores *= 1 - sum(map(_is_foreign_passage, sentences)) / len(sentences)
        return scores

    def compute_features(self, sentences: list[DecodedSentence]) -> Array | None:
        """Return the sentences' mean features, weighted by length, or None if all are copied."""
        rows, lengths = [], []
        for sentence in sentences:
            if not (clauses := [clause for clause in sentence.clauses if clause.token_count]):
                continue
            words = [word for clause in clauses for word in clause.words]
            token_count = sum(clause.token_count for clause in clauses)
            features = ConfidenceFeatures(
                log_probability=_compute_log_probability(clauses),
                coverage=_compute_coverage(clauses),
                support=sum(clause.support_count for clause in clauses) / token_count,
                unknown_fraction=self.lexicon.compute_unknown_fraction(words),
                log_length=math.log((len(words) + 1) / (self.model.metadata.max_source_length + 1)),
            )
            rows.append(features)
            lengths.append(len(words) + 1)
        return np.array(lengths) @ np.array(rows) / sum(lengths) if rows else None


def _compute_coverage(clauses: list[DecodedClause]) -> float:
    return sum(c.covered_count for c in clauses) / (sum(c.expected_count for c in clauses) + 0.1)


def _compute_log_probability(clauses: list[DecodedClause]) -> float:
    """Return the mean over subwords."""
    return sum(c.log_probability for c in clauses) / max(sum(c.token_count for c in clauses), 1)


def _compute_quality(clauses: list[DecodedClause]) -> float:
    return _compute_coverage(clauses) + _LOG_PROBABILITY_WEIGHT * _compute_log_probability(clauses)


def _is_foreign_passage(sentence: DecodedSentence) -> bool:
    """A sentence in another language is copied, which does not translate it."""
    clauses = [item.clause for item in sentence.clauses]
    slots = (slot for c in clauses for slot in c.slots if slot.kind in ("latin", "foreign"))
    word_count = len(tokenize_words(" ".join(slot.text for slot in slots)))
    return word_count >= _MIN_PASSAGE_WORD_COUNT and not any(c.source for c in clauses)
