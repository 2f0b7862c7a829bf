"""Training and evaluating a translator."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import ParallelSchema
from nlpkit.evaluation.metrics import score_translations
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array, sigmoid
from nlpkit.inference.lexicon import Candidates
from nlpkit.inference.model import Model
from nlpkit.records import CommandSpec
from nlpkit.tasks.base import Fold, set_table
from nlpkit.tasks.shared.seq2seq import Seq2SeqTask
from nlpkit.tasks.translate.confidence import fit_confidence_weights, label_usable
from nlpkit.tasks.translate.pipeline import Translation, Translator
from nlpkit.text.escaping import escape_control_characters
from nlpkit.text.tokenizer import tokenize_words
from nlpkit.training.preprocessing import are_single_sentences, sample_texts

if TYPE_CHECKING:
    from nlpkit.training.distillation.distiller import Distiller


class TranslateTask(Seq2SeqTask[Translation]):
    name = "translate"
    schema = ParallelSchema()
    defaults: ClassVar = Seq2SeqTask.defaults | dict.fromkeys(
        ["split_sentences", "metric", "min_score", "dev_coverage", "max_dictionary_pairs"]
    )
    base_defaults: ClassVar = {}
    base_epochs = 20
    pipeline_type = Translator
    command = CommandSpec("Translate each TEXT, or each input line.", bundled_models=("zh-en",))

    def format_result(self, result: Translation) -> dict[str, str]:
        texts = [item.translation for item in result.alternatives or []]
        text = "\t".join(texts) or result.translation or ""
        return {"translation": escape_control_characters(text, layout=True)}

    def count_withheld(self, result: Translation) -> int:
        return int(result.translation is None)

    def compute_uncertainties(self, pipeline: Translator, texts: list[str]) -> Array:
        return np.array([1 - result.score for result in pipeline.pipe(texts, min_score=0)])

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        from nlpkit.tasks.translate.preparation import fit_preprocessing, partition_corpus

        sources, targets = zip(*partition_corpus(corpus, model.settings)[0], strict=True)
        # BLEU counts 4-grams, so it is 0 on short targets.
        is_short = np.mean([len(tokenize_words(text)) for text in sample_texts(targets)]) < 4
        model.set_default_settings(
            split_sentences=are_single_sentences(sources), metric="exact" if is_short else "bleu"
        )
        fit_preprocessing(model, corpus)

    def prepare_pairs(self, model: Model, corpus: Corpus) -> tuple[list[Any], list[str]]:
        from nlpkit.tasks.translate.preparation import TrainingPairs

        pairs = TrainingPairs(model, corpus)
        return pairs.encode_pairs(pairs.sentences)[0], [pair.target for pair in pairs.sentences]

    def create_examples(
        self, model: Model, corpus: Corpus
    ) -> tuple[list[Any], list[str], Candidates]:
        from nlpkit.tasks.translate.preparation import TrainingPairs

        return TrainingPairs(model, corpus).create_examples()

    def create_distiller(self) -> Distiller:
        from nlpkit.training.distillation.distiller import SequenceDistiller

        return SequenceDistiller()

    def calibrate_model(self, model: Model, folds: Sequence[Fold]) -> None:
        if not folds[0].pipeline.lexicon.has_word_table:  # an update of a format 1 model
            return
        rows = [row for fold in folds for row in _iter_calibration_rows(*fold)]
        if not rows:
            return
        features, references, translations = map(list, zip(*rows, strict=True))
        is_usable = label_usable(references, translations, model.settings.metric or "bleu")
        weights = fit_confidence_weights(np.array(features), is_usable)
        set_table("confidence_weights", weights, model, folds)
        if coverage := model.settings.dev_coverage:
            logit = np.sort(np.array(features) @ weights)[-math.ceil(coverage * len(rows))]
            probability = float(sigmoid(logit))
            model.set_default_settings(min_score=math.floor(10_000 * probability) / 10_000)
            for fold in folds:
                fold.pipeline.settings = model.settings

    def validate_model(self, pipeline: Translator, dev: Corpus) -> Evaluation:
        """The epoch is selected on all of its translations, so it needs no calibration."""
        outputs = _translate_all(pipeline, dev.inputs)
        return self.score_predictions(pipeline.model, Predictions(dev, outputs))

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return evaluation.score + float(evaluation.details["chrf"]) / 1000  # chrF breaks ties

    def predict_corpus(self, pipeline: Translator, corpus: Corpus) -> Predictions:
        """A withheld translation is scored as an empty one."""
        results = list(pipeline.pipe(corpus.inputs))
        return Predictions(corpus, [result.translation or "" for result in results])

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        metric = model.settings.metric or "bleu"
        return score_translations(predictions.corpus.targets, predictions.outputs, metric)

    def score_corpus(
        self, pipeline: Translator, corpus: Corpus, predictions: Predictions | None = None
    ) -> Evaluation:
        predictions = predictions or self.predict_corpus(pipeline, corpus)
        evaluation = super().score_corpus(pipeline, corpus, predictions)
        if not pipeline.settings.min_score:
            return evaluation
        empty_indices = [index for index, output in enumerate(predictions.outputs) if not output]
        texts = _translate_all(pipeline, [corpus.inputs[index] for index in empty_indices])
        outputs = list(predictions.outputs)
        for index, text in zip(empty_indices, texts, strict=True):
            outputs[index] = text
        complete = self.score_predictions(pipeline.model, Predictions(corpus, outputs))
        return evaluation.with_details(
            withheld=sum(map(bool, texts)), score_with_nothing_withheld=complete.score
        )

    def analyze_errors(self, pipeline: Translator, predictions: Predictions) -> ErrorAnalysis:
        from nlpkit.evaluation.report.charts import plot_score_by_length

        chart = plot_score_by_length(predictions, pipeline.settings.metric or "bleu")
        analysis = super().analyze_errors(pipeline, predictions)
        return analysis._replace(charts={"Score by length": chart})


def _translate_all(pipeline: Translator, texts: list[str]) -> list[str]:
    return [result.translation or "" for result in pipeline.pipe(texts, min_score=0)]


def _iter_calibration_rows(pipeline: Translator, dev: Corpus) -> Iterator[tuple[Any, str, str]]:
    """Yield the confidence features, the reference and the translation of each dev pair."""
    beam = pipeline.get_beam()
    documents = pipeline.map_batches(lambda x: pipeline.decode_texts(x, beam), dev.inputs)
    for sentences, reference in zip(documents, dev.targets, strict=True):
        if (features := pipeline.compute_features(sentences)) is not None:
            yield features, reference, pipeline.rank_translations(sentences, 1)[0].translation


TASK = TranslateTask()
