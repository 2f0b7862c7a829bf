"""Training and evaluating a tagger."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from operator import eq
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.schema import TaggingSchema
from nlpkit.errors import NlpkitError
from nlpkit.evaluation.bootstrap import compute_standard_error
from nlpkit.evaluation.calibration import Confidences, fit_platt_scaling, tune_entity_bias
from nlpkit.evaluation.metrics import score_entities, score_plain_tags, score_segmentation
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis, analyze_tag_errors
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.linear_crf import LinearCRF, fit_linear_crf, pad_transitions
from nlpkit.inference.model import Model
from nlpkit.settings import create_defaults
from nlpkit.tasks.base import Fold, set_table, validate_label_count, validate_label_overlap
from nlpkit.tasks.tag import examples, output
from nlpkit.tasks.tag.pipeline import Tagger, split_tokens
from nlpkit.tasks.tag.tagset import TagSet
from nlpkit.text.alignment import align_tags, find_token_offsets, split_at_boundaries
from nlpkit.text.features import SPELLING
from nlpkit.text.tag_schemes import Span, detect_scheme, to_spans
from nlpkit.text.tokenizer import detokenize_cjk, split_graphemes
from nlpkit.training.preprocessing import append_rows, build_vocabularies, extend_vocabularies

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.distillation.distiller import Distiller
    from nlpkit.training.objectives import Objective

_MAX_STATE_COUNT = 4096
_MAX_LINEAR_CRF_TOKENS = 40_000  # on more, its gain is not worth its time at prediction
_LINEAR_CRF_WEIGHT, _BASE_LINEAR_CRF_WEIGHT = 0.6, 0.3
_WORD_FEATURES = ("word", "shape", "prefix3", "suffix2", "suffix3")
_EXTRA_AFFIXES = ("prefix2", "suffix1", "suffix4")


class TagTask(output.TagOutput):
    name = "tag"
    schema = TaggingSchema()
    defaults: ClassVar = create_defaults(
        *("bidirectional", "int8", "tokenizer", "spelling", "extra_affixes", "crf"),
        *("word_substitution_rate", "vector_size", "vector_words", "split_sentences"),
        *("linear_crf_weight", "recase_rate"),
        hidden_size=94,  # int8 export adds two units, and multiples of 16 suit the kernels
        embedding_size=62,
        dropout=0.25,
        weight_decay=None,
        word_dropout_alpha=None,
        lm_loss_weight=0.2,
    )
    presets: ClassVar = {
        "fast": {
            "hidden_size": 46,
            "embedding_size": 46,
            "dropout": 0.15,
            "learning_rate": 0.016,
            "spelling": False,
            "extra_affixes": False,
            "lm_loss_weight": 0.0,  # its heads would cost as much as this network
        },
        "accurate": {"hidden_size": 160, "embedding_size": 160, "layers": 2, "dropout": 0.4},
    }
    base_defaults: ClassVar = {
        "dropout": 0.3,
        "crf": True,
        "lm_loss_weight": 0.0,
        "learning_rate": 0.012,
    }
    # A narrower embedding would discard most of the vectors' dimensions.
    vector_defaults: ClassVar = {"hidden_size": 128, "embedding_size": 128, "dropout": 0.33}
    pipeline_type = Tagger
    uses_cross_validation = True

    def is_base_helpful(self, corpus: Corpus, base: Model) -> bool:
        return examples.select_tokenizer(corpus) == base.settings.tokenizer

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        metadata = model.metadata
        tags = sorted(set(chain.from_iterable(corpus.targets)))
        validate_label_count(tags, corpus, "tag")
        metadata.has_span_labels = has_spans = detect_scheme(corpus.targets) is not None
        metadata.labels = sorted({tag[2:] for tag in tags if tag != "O"}) if has_spans else tags
        model.set_default_settings(tokenizer=examples.select_tokenizer(corpus))
        uses_words = model.settings.tokenizer == "words"
        # Most names in new text are unseen, so entity models are regularized more.
        model.set_default_settings(
            split_sentences=examples.should_split_sentences(corpus, model.settings),
            crf=not uses_words,
            weight_decay=0.3 if has_spans else 0.12,
            word_dropout_alpha=2.0 if has_spans else 1.0,
            word_substitution_rate=0.5 if has_spans and uses_words else 0.0,
        )
        settings = model.settings
        metadata.predicts_word_boundaries = not uses_words and any(
            len(graphemes) > 1
            for tokens, _ in examples.iter_sentences(corpus, settings)
            for graphemes in split_tokens(tokens, settings.tokenizer)
        )
        states_per_label = 4 ** (has_spans + metadata.predicts_word_boundaries)
        if len(metadata.labels) * states_per_label > _MAX_STATE_COUNT:
            raise NlpkitError(
                f"{corpus.name} has {len(tags):,} tags, such as {tags[len(tags) // 2]!r}: "
                "too many to learn. Check --tag-column."
            )
        model.tables["calibration"] = np.array([1.0, 0.0])
        examples.fit_decoding_rules(model, corpus)
        features = _WORD_FEATURES + _EXTRA_AFFIXES * settings.extra_affixes
        sequences, states = examples.encode_examples(model, corpus)
        build_vocabularies(model, sequences, features + (SPELLING,) * settings.spelling)
        is_small = sum(map(len, sequences)) <= _MAX_LINEAR_CRF_TOKENS
        weight = _BASE_LINEAR_CRF_WEIGHT if model.has_base else _LINEAR_CRF_WEIGHT
        model.set_default_settings(linear_crf_weight=weight * is_small)
        if model.settings.linear_crf_weight:
            model.tables |= fit_linear_crf(sequences, states, TagSet(metadata).constraints)

    def extend_model(self, model: Model, corpus: Corpus) -> None:
        metadata = model.metadata
        if metadata.has_span_labels != (detect_scheme(corpus.targets) is not None):
            raise NlpkitError(
                f"only one of --base and {corpus.name} has entity tags. Check --tag-column."
            )
        old_count, tags = len(TagSet(metadata)), set(chain.from_iterable(corpus.targets))
        labels = {tag[2:] for tag in tags - {"O"}} if metadata.has_span_labels else tags
        metadata.labels += sorted(labels - set(metadata.labels))
        tagset, weights = TagSet(metadata), model.weights
        for key in "head.output.weight", "head.output.bias":
            weights[key] = append_rows(weights[key], len(tagset) - old_count)
        weights["head.transitions"] = pad_transitions(weights["head.transitions"], len(tagset))
        examples.fit_decoding_rules(model, corpus)
        sequences, states = examples.encode_examples(model, corpus)
        extend_vocabularies(model, sequences)
        if "crf_hashes" in model.tables:
            initial = LinearCRF(model.tables)
            model.tables |= fit_linear_crf(sequences, states, tagset.constraints, initial)

    def complete_corpus(self, pipeline: Tagger, corpus: Corpus) -> Corpus:
        return examples.add_unannotated_types(pipeline, corpus)

    def build_network(self, model: Model) -> Network:
        from nlpkit.nn.heads import TaggingHead
        from nlpkit.nn.network import Network
        from nlpkit.training.networks import build_embedder_and_encoder

        embedder, encoder = build_embedder_and_encoder(model)
        state_count, crf = len(TagSet(model.metadata)), bool(model.settings.crf)
        return Network(embedder, encoder, TaggingHead(encoder.output_size, state_count, crf))

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        from nlpkit.training.objectives import ScheduleLimits, TaggingObjective

        sequences, states = examples.encode_examples(model, corpus)
        limits = ScheduleLimits(base_epochs=21, epochs=(3, 22), batch_size=(8, 64))
        if model.settings.linear_crf_weight:  # fewer steps leave time for cross-validation
            limits = limits._replace(batch_size=(8, 24), batches_per_epoch=25)
        if model.has_base:
            limits = ScheduleLimits(1.8, epochs=(6, 24), batch_size=(8, 16), batches_per_epoch=12)
        constraints = TagSet(model.metadata).constraints
        return TaggingObjective(model, network, sequences, limits, states, constraints)

    def create_distiller(self) -> Distiller:
        from nlpkit.training.distillation.distiller import TagDistiller

        return TagDistiller()

    def calibrate_model(self, model: Model, folds: Sequence[Fold]) -> None:
        if model.metadata.has_span_labels:
            self._tune_entity_bias(model, folds, lambda: self.score_folds(folds))
            set_table("calibration", np.array([1.0, 0.0]), model, folds)
            confidences = self.predict_folds(folds).confidences
            assert confidences is not None
            set_table("calibration", fit_platt_scaling(confidences), model, folds)

    def validate_model(self, pipeline: Tagger, dev: Corpus) -> Evaluation:
        evaluate = partial(self.score_corpus, pipeline, dev)
        is_tuned = pipeline.tagset.has_spans
        return self._tune_entity_bias(pipeline.model, [], evaluate) if is_tuned else evaluate()

    def _tune_entity_bias(
        self, model: Model, folds: Sequence[Fold], evaluate: Callable[[], Evaluation]
    ) -> Evaluation:
        def evaluate_bias(bias: float) -> Evaluation:
            set_table("entity_bias", np.array([bias], np.float32), model, folds)
            return evaluate()

        evaluation, bias = tune_entity_bias(evaluate_bias)
        set_table("entity_bias", np.array([bias], np.float32), model, folds)
        return evaluation

    def describe_ensemble(self, model: Model) -> str | None:
        weight = model.settings.linear_crf_weight
        return f"network {1 - weight:.2f}, linear CRF {weight:.2f}" if weight else None

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return evaluation.score + float(evaluation.details.get("segmentation_f1", 0))

    def get_score_tolerance(self, evaluation: Evaluation) -> float:
        assert evaluation.statistics
        return compute_standard_error(evaluation.statistics)

    def get_read_options(self, model: Model, options: ReadOptions) -> ReadOptions:
        return replace(options, default_tag_column=output.get_conllu_column(model))

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:
        if not model.metadata.has_span_labels:
            validate_label_overlap(model, corpus, set(chain.from_iterable(corpus.targets)))
        elif detect_scheme(corpus.targets) is None:
            raise NlpkitError(
                f"{corpus.name} has plain tags, but the model finds entities. Check --tag-column."
            )

    def describe_output(self, model: Model) -> str:
        return self.name + " (entities)" * model.metadata.has_span_labels

    def predict_corpus(self, pipeline: Tagger, corpus: Corpus) -> Predictions:
        """Entities in raw text are predicted from that text, and compared by character offsets."""
        if not pipeline.tagset.has_spans:
            return Predictions(corpus, [document.tags for document in pipeline.pipe(corpus.inputs)])
        documents = list(pipeline.pipe(examples.get_user_inputs(corpus)))
        inputs, references = list(corpus.inputs), list(corpus.targets)
        outputs = [document.tags for document in documents]
        for index, raw in enumerate(corpus.raw_examples):
            if raw and documents[index].words != inputs[index]:
                entities = [(e.start, e.end, e.label) for e in documents[index].entities]
                offsets = split_at_boundaries(find_token_offsets(raw.text, inputs[index]), entities)
                inputs[index] = [raw.text[start:end] for start, end in offsets]
                references[index] = align_tags(offsets, raw.spans)
                outputs[index] = align_tags(offsets, entities)
        confidences = Confidences.from_examples(
            [[entity.score for entity in document.entities] for document in documents],
            map(_match_spans, references, outputs, strict=True),
        )
        return Predictions(replace(corpus, inputs=inputs, targets=references), outputs, confidences)

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        score = score_entities if model.metadata.has_span_labels else score_plain_tags
        return score(predictions.corpus.targets, predictions.outputs)

    def score_corpus(
        self, pipeline: Tagger, corpus: Corpus, predictions: Predictions | None = None
    ) -> Evaluation:
        """Also score word segmentation from raw text, if the corpus has gold words."""
        evaluation = super().score_corpus(pipeline, corpus, predictions)
        if not pipeline.model.metadata.predicts_word_boundaries or corpus.raw_examples:
            return evaluation
        documents = pipeline.pipe(map(detokenize_cjk, corpus.inputs))
        references = list(map(_get_word_spans, corpus.inputs, corpus.targets, strict=True))
        outputs = [_get_word_spans(document.words, document.tags) for document in documents]
        return evaluation.with_details(**score_segmentation(references, outputs))

    def analyze_errors(self, pipeline: Tagger, predictions: Predictions) -> ErrorAnalysis:
        corpus, outputs, _ = predictions
        if not pipeline.tagset.has_spans:
            marginals = pipeline.compute_tag_probabilities(corpus.inputs)
            confidences = Confidences.from_examples(
                [probabilities.max(axis=1) for probabilities in marginals],
                (map(eq, *pair, strict=True) for pair in zip(corpus.targets, outputs, strict=True)),
            )
            predictions = Predictions(corpus, outputs, confidences)
        return analyze_tag_errors(predictions, pipeline.tagset.has_spans)


def _match_spans(reference: list[str], predicted: list[str]) -> Iterator[bool]:
    return map(set(to_spans(reference)).__contains__, to_spans(predicted))


def _get_word_spans(words: list[str], tags: list[str]) -> list[Span]:
    bounds = pairwise(accumulate((len(split_graphemes(word)) for word in words), initial=0))
    return [(start, end, tag) for (start, end), tag in zip(bounds, tags, strict=True)]


TASK = TagTask()
