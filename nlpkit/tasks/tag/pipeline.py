"""The tagger: tokenization, windowing and constrained decoding."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from nlpkit.corpus.builder import is_missing
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import Array, compute_logit, get_padded_indices, iter_chunks, sigmoid
from nlpkit.inference.crf import Posterior, decode_constrained, decode_viterbi
from nlpkit.inference.featurizers import validate_text
from nlpkit.inference.linear_crf import LinearCRF
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import MinScore, Options, Pipeline
from nlpkit.inference.runner import Runner
from nlpkit.tasks.tag import redaction
from nlpkit.tasks.tag.constraints import INSIDE_WORD, WORD_START, Constraints, DecodingRules
from nlpkit.tasks.tag.document import Document, TaggedSequence
from nlpkit.tasks.tag.tagset import TagSet
from nlpkit.text.layout import find_segment_spans
from nlpkit.text.tag_schemes import to_iob2
from nlpkit.text.tokenizer import find_grapheme_spans, split_graphemes, tokenize_words

if TYPE_CHECKING:
    from nlpkit.tasks.tag.rules import EntityRules

MAX_WINDOW_LENGTH = 400  # a longer sequence is decoded in overlapping windows
_WINDOW_OVERLAP = 80
_MAX_LATTICE_CELLS = 1 << 20  # in one Viterbi step over a batch
_MAX_CHUNK_CELLS = 1 << 22  # tokens times states, in the linear CRF's emissions
REDACTION_THRESHOLD = 0.05  # a token is redacted if it is in an entity with this probability


class TagOptions(Options, frozen=True):
    min_score: MinScore = None
    patterns: Annotated[
        bool, Meta(description="Add EMAIL, PHONE, URL, DATE, MONEY and ID_NUMBER entities.")
    ] = False
    rules: Annotated[
        str | None,
        Meta(title="FILE", description="Add entities from a table of label and phrase or regex."),
    ] = None
    redact: Annotated[
        bool, Meta(description="Replace each entity with [LABEL]. Implies --patterns.")
    ] = False

    @property
    def replaces_text(self) -> bool:
        return self.redact


class _Sequence(NamedTuple):
    units: list[str]  # the network's input: words or graphemes
    flags: Sequence[int] = ()  # each unit's decoding constraints, or empty
    text: str = ""  # the remaining fields apply only to graphemes
    offsets: Sequence[tuple[int, int]] = ()  # of each grapheme in `text`
    tokens: list[str] | None = None  # the words, if the input was pretokenized


class _Path(NamedTuple):
    states: list[int]
    get_scores: Callable[[], list[float]]  # each entity's probability, at its last step


class _SpanScores:
    """The entity scores of a batch, computed only when an entity is read."""

    def __init__(self, tagger: Tagger, emissions: Array, states: Array, lengths: Array) -> None:
        self._tagset, self._transitions = tagger.tagset, tagger.transitions
        self._calibration = tagger.model.tables["calibration"]
        self._emissions, self._states, self._lengths = emissions, states, lengths

    def get_column(self, column: int) -> list[float]:
        scores: list[float] = self._scores[: self._lengths[column], column].tolist()
        return scores

    @cached_property
    def _scores(self) -> Array:
        tagset, scores = self._tagset, np.zeros(self._states.shape)
        columns = np.flatnonzero(tagset.is_entity[self._states].any(axis=0))
        if not columns.size:
            return scores
        states = self._states[:, columns]
        emissions = self._emissions.take(columns, axis=1)
        posterior = Posterior(emissions, self._transitions, self._lengths[columns])
        masks = tagset.is_equivalent[states], tagset.starts_span[states]
        logits = compute_logit(posterior.compute_span_probabilities(*masks))
        slope, intercept = self._calibration
        scores[:, columns] = sigmoid(slope * logits + intercept)
        return scores


class Tagger(Pipeline[Document]):
    """Takes a text of any length, or one sentence as a list of tokens.

    With `redact=True`, a result is a `Redaction` instead of a `Document`.
    """

    options_type = TagOptions

    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        super().__init__(model, runner, threads)
        self.tagset = tagset = TagSet(model.metadata)
        self.linear_crf = LinearCRF(model.tables) if "crf_hashes" in model.tables else None
        transitions = model.weights["head.transitions"].astype(np.float32)
        if self.linear_crf:
            transitions = self._interpolate(transitions, self.linear_crf.transitions)
        self.transitions = tagset.constraints + transitions
        self._uses_graphemes = self.settings.tokenizer == "characters"
        self._state_tags: list[str] = tagset.tags.tolist()
        self.tag_names = sorted(set(self._state_tags))
        self._constraints = Constraints(DecodingRules.from_tables(model.tables), tagset)

    def __call__(self, item: Any, **options: Any) -> Any:
        tokens = self.validate_input(item)
        if isinstance(tokens, list) and (hasattr(item, "to_frame") or _are_texts(tokens)):
            raise UsageError(
                f"this {type(item).__name__} appears to hold several texts: use pipe(texts). "
                "If it holds the tokens of one sentence, use pipe([tokens])."
            )
        return self.predict([tokens], self._parse_options(options))[0]

    def validate_input(self, item: Any) -> str | list[str]:
        if not isinstance(item, list):
            if isinstance(item, str) or is_missing(item):
                return validate_text(item)
            is_ordered = not isinstance(item, Mapping | Set) and not hasattr(item, "columns")
            item = list(item) if is_ordered and isinstance(item, Iterable) else item
        if isinstance(item, list):
            with suppress(TypeError):  # raised for a token that is not a string
                return list(map(str.__str__, item))
        raise NlpkitError(
            f"a tagger takes a text or a list of strings, not this {type(item).__name__}. "
            "For several texts, use pipe(texts)."
        )

    def predict(self, items: list[Any], options: Any) -> list[Any]:
        names = [name for name in options.__struct_fields__ if getattr(options, name)]
        if names and not self.tagset.has_spans:
            raise UsageError(
                f"--{names[0].replace('_', '-')} needs a model that finds entities, such as "
                "en-ner. This model gives each word a tag."
            )
        documents = self._tag_items(items, options.redact)
        # A model's default min_score would leave names in a redacted text.
        min_score = options.min_score or 0 if options.redact else self.get_min_score(options)
        if not (min_score or options.patterns or options.redact or options.rules is not None):
            return documents
        postprocess = partial(self._postprocess, options=options, min_score=min_score)
        if options.rules is not None:
            from nlpkit.tasks.tag.rules import load_rules  # would slow every cold start

            postprocess = partial(postprocess, rules=load_rules(options.rules))
        return list(map(postprocess, documents, items, strict=True))

    def _postprocess(
        self,
        document: Document,
        item: str | list[str],
        options: TagOptions,
        min_score: float,
        rules: EntityRules | None = None,
    ) -> Document | redaction.Redaction:
        """Drop entities below `min_score`, add the matches of patterns and rules, and redact."""
        entities = [entity for entity in document.entities if entity.score >= min_score]
        withheld_count = len(document.entities) - len(entities)
        spans, patterns = [], options.patterns or options.redact
        if (patterns or rules) and isinstance(item, str):
            spans = redaction.find_matches(item, patterns, rules)
        elif patterns or rules:
            spans = redaction.find_token_matches(document, self._uses_graphemes, patterns, rules)
        if not (spans or withheld_count or options.redact):
            return document
        predicted = [redaction.ScoredSpan(e.start, e.end, e.label, e.score) for e in entities]
        if options.redact:
            return redaction.redact_text(document.text, spans, predicted, withheld_count)
        document = document.replace_entities(redaction.merge_spans(spans + predicted))
        document.withheld_count = withheld_count
        return document

    def _tag_items(self, items: list[Any], favors_recall: bool) -> list[Document]:
        inputs = list(map(self._split_input, items))
        sequences = [sequence for _, parts, _ in inputs for sequence in parts]
        paths = self._decode(sequences, favors_recall)
        tagged = map(self._convert_path, sequences, paths, strict=True)
        return [
            Document(text, list(islice(tagged, len(parts))), self.tagset.has_spans, is_unsplit)
            for text, parts, is_unsplit in inputs
        ]

    def compute_tag_probabilities(self, sentences: list[list[str]]) -> list[Array]:
        """Return marginals [words, tag_names] per sentence, taken at each word's first step."""
        units = [split_tokens(tokens, self.settings.tokenizer) for tokens in sentences]
        state_to_tag = self.tagset.tags[:, None] == np.array(self.tag_names, dtype=object)
        probabilities: list[Any] = [None] * len(sentences)
        for rows, lengths, emissions in self._iter_emissions([list(chain(*u)) for u in units]):
            marginals = Posterior(emissions, self.transitions, lengths).compute_marginals()
            for column, row in enumerate(rows):
                word_starts = np.cumsum([0, *map(len, units[row][:-1])])
                probabilities[row] = marginals[word_starts, column] @ state_to_tag
        return probabilities

    def _iter_emissions(
        self, sequences: list[list[str]]
    ) -> Iterator[tuple[list[int], Array, Array]]:
        """Yield each batch's indices, lengths and emissions [steps, batch, states]."""
        state_count = len(self.tagset)
        max_rows, offset = max(_MAX_LATTICE_CELLS // state_count**2, 1), 0
        entity_bias = self.model.tables.get("entity_bias", [0])[0] * (self.tagset.tags != "O")
        for chunk in iter_chunks(sequences, len, _MAX_CHUNK_CELLS // state_count):
            if self.linear_crf:
                linear_emissions = self.linear_crf.compute_emissions(chunk)
                starts = np.cumsum([0, *map(len, chunk)])
            for rows, lengths, (emissions,) in self.encode_batches(chunk, max_rows):
                if self.linear_crf:
                    indices = get_padded_indices(starts[rows], lengths)
                    emissions = self._interpolate(emissions, linear_emissions[indices])
                if entity_bias.any():
                    emissions += entity_bias
                yield [offset + row for row in rows], lengths, emissions
            offset += len(chunk)

    def _interpolate(self, network_scores: Array, linear_scores: Array) -> Array:
        weight = self.settings.linear_crf_weight or 0
        scores: Array = (1 - weight) * network_scores + weight * linear_scores
        return scores

    def _split_input(self, item: str | list[str]) -> tuple[str, list[_Sequence], bool]:
        """Return the text, its sequences, and whether a sequence may hold several sentences."""
        if not isinstance(item, str):
            text = validate_text(" ".join(item))
            return text, [self._create_from_tokens(text, item)] if item else [], False
        is_unsplit = self.settings.split_sentences is False
        texts = [item] if is_unsplit else [item[a:b] for a, b in find_segment_spans(item)]
        return item, [s for s in map(self._create_from_text, texts) if s.units], is_unsplit

    def _create_from_tokens(self, text: str, tokens: list[str]) -> _Sequence:
        token_flags = self._constraints.flag_tokens(text, tokens)
        if not self._uses_graphemes:
            return _Sequence(tokens, token_flags)
        graphemes = split_tokens(tokens, "characters")
        flags = [
            flag | (INSIDE_WORD if index else WORD_START)
            for units, flag in zip(graphemes, token_flags or [0] * len(tokens), strict=True)
            for index in range(len(units))
        ]
        return _Sequence(list(chain.from_iterable(graphemes)), flags, tokens=tokens)

    def _create_from_text(self, text: str) -> _Sequence:
        if not self._uses_graphemes:
            words = tokenize_words(text)
            return _Sequence(words, self._constraints.flag_words(text, words))
        marked = self._constraints.rules.mark_spaces(text)
        offsets = find_grapheme_spans(marked)
        flags = self._constraints.flag_graphemes(text, offsets)
        return _Sequence([marked[start:end] for start, end in offsets], flags, text, offsets)

    def _decode(self, sequences: list[_Sequence], favors_recall: bool) -> list[_Path]:
        if all(len(sequence.units) <= MAX_WINDOW_LENGTH for sequence in sequences):
            return self._decode_windows(sequences, favors_recall)
        stride = MAX_WINDOW_LENGTH - _WINDOW_OVERLAP
        starts = [range(0, max(len(s.units) - _WINDOW_OVERLAP, 1), stride) for s in sequences]
        windows = [
            _Sequence(sequence.units[window], sequence.flags[window])
            for sequence, window_starts in zip(sequences, starts, strict=True)
            for window in (slice(start, start + MAX_WINDOW_LENGTH) for start in window_starts)
        ]
        paths = iter(self._decode_windows(windows, favors_recall))
        return [self._merge_paths(list(islice(paths, len(offsets)))) for offsets in starts]

    def _decode_windows(self, windows: list[_Sequence], favors_recall: bool) -> list[_Path]:
        paths: list[Any] = [None] * len(windows)
        decode = decode_viterbi if self.settings.crf or self.linear_crf else decode_constrained
        for rows, lengths, emissions in self._iter_emissions([w.units for w in windows]):
            self._constraints.apply_flags(emissions, [windows[row].flags for row in rows])
            states = decode(emissions, self.transitions, lengths) % len(self.tagset)
            if favors_recall:
                forced = self._force_entities(emissions, states, lengths)
                states = decode(forced, self.transitions, lengths) % len(self.tagset)
            scores = _SpanScores(self, emissions, states, lengths)
            columns = zip(rows, lengths.tolist(), states.T.tolist(), strict=True)
            for column, (row, length, path) in enumerate(columns):
                paths[row] = _Path(path[:length], partial(scores.get_column, column))
        return paths

    def _force_entities(self, emissions: Array, states: Array, lengths: Array) -> Array:
        """Return `emissions` that keep the entities of `states`, and forbid O at likely others."""
        is_entity = self.tagset.is_entity
        marginals = Posterior(emissions, self.transitions, lengths).compute_marginals()
        is_likely = marginals @ is_entity >= REDACTION_THRESHOLD
        is_other_state = states[..., None] != np.arange(len(is_entity))
        is_forbidden = np.where(
            is_entity[states, None], is_other_state, is_likely[..., None] & ~is_entity
        )
        return np.where(is_forbidden, -np.inf, emissions)

    def _merge_paths(self, paths: list[_Path]) -> _Path:
        """Join overlapping paths at the shared span start nearest the middle of the overlap."""
        states, scores = paths[0].states, paths[0].get_scores()
        for path in paths[1:]:
            start = len(states) - _WINDOW_OVERLAP
            overlap = enumerate(zip(states[start:], path.states, strict=False))
            candidates = [i for i, (a, b) in overlap if a == b and self.tagset.starts_span[a]]
            index = min(candidates, key=lambda i: abs(i - _WINDOW_OVERLAP // 2), default=0)
            states[start + index :] = path.states[index:]
            scores[start + index :] = path.get_scores()[index:]
        return _Path(states, scores.copy)

    def _convert_path(self, sequence: _Sequence, path: _Path) -> TaggedSequence:
        tags = list(map(self._state_tags.__getitem__, path.states))
        if not self._uses_graphemes:
            return sequence.units, tags, path.get_scores
        if sequence.tokens:
            starts = [index for index, flag in enumerate(sequence.flags) if flag & WORD_START]
        else:
            steps = np.flatnonzero(self.tagset.starts_word[path.states]).tolist()
            starts = [index for index in steps if not sequence.flags[index] & INSIDE_WORD]
        bounds, offsets = list(pairwise([*starts, len(tags)])), sequence.offsets
        if not sequence.tokens:  # omit the spaces that the network read as commas
            bounds = [(a, b) for a, b in bounds if not sequence.text[offsets[a][0]].isspace()]
        words = sequence.tokens or [
            sequence.text[offsets[a][0] : offsets[b - 1][1]] for a, b in bounds
        ]
        if not self.tagset.has_spans:
            return words, [tags[start] for start, _ in bounds], list
        # A model without word boundaries may start an entity inside a pretokenized word.
        firsts = [next((i for i in range(a, b) if tags[i] != "O"), a) for a, b in bounds]
        lasts = [max(i for i in range(a, b) if i == a or tags[i] != "O") for a, b in bounds]
        return words, to_iob2([tags[i] for i in firsts]), partial(_select_scores, path, lasts)


def split_tokens(tokens: Sequence[str], tokenizer: str | None) -> list[list[str]]:
    """Return each token's input steps. Every token has at least one, so that it gets a tag."""
    if tokenizer != "characters":
        return [[token] for token in tokens]
    return [[token] if len(token) == 1 else split_graphemes(token) or [token] for token in tokens]


def _are_texts(tokens: list[str]) -> bool:
    """A token may contain a space or several Han characters, but few tokens of a sentence do."""
    text_count = 0
    for token in tokens:
        if (part_count := len(token.split())) > 2:
            return True
        text_count += part_count > 1 or (not token.isascii() and len(tokenize_words(token)) > 4)
    return 2 * text_count >= len(tokens) > 0


def _select_scores(path: _Path, indices: list[int]) -> list[float]:
    return list(map(path.get_scores().__getitem__, indices))
