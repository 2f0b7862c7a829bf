"""The contract that every task implements.

A task module must import quickly and without torch, since prediction loads it. Methods that only
training or evaluation calls import what they need.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.errors import NlpkitError, UsageError, create_unknown_name_error
from nlpkit.evaluation.predictions import LabelIssue, Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model, ModelMetadata
from nlpkit.inference.pipeline import Pipeline
from nlpkit.inference.runner import Runner
from nlpkit.records import CommandSpec, PredictionContext
from nlpkit.records.fields import Record
from nlpkit.settings import PRESETS, UPDATABLE_SETTINGS, Settings, validate_settings

if TYPE_CHECKING:
    from nlpkit.corpus.schema import RecordSchema
    from nlpkit.evaluation.report.error_analysis import ErrorAnalysis
    from nlpkit.nn.network import Network
    from nlpkit.training.distillation.distiller import Distiller
    from nlpkit.training.objectives import Objective

_MAX_DEV_SIZE = 5000


class Fold(NamedTuple):
    """A pipeline, and examples that it was not trained on."""

    pipeline: Any
    dev: Corpus


class Task[Result](ABC):
    """Stateless: everything that training determines is stored in the `Model`."""

    name: ClassVar[str]
    schema: ClassVar[RecordSchema]
    defaults: ClassVar[Mapping[str, Any]]  # its keys are the settings that the task accepts
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    # The defaults that differ when fine-tuning a base encoder. None if the task cannot use one.
    base_defaults: ClassVar[Mapping[str, Any] | None] = None
    vector_defaults: ClassVar[Mapping[str, Any]] = {}  # those that differ with pretrained vectors
    is_base_encoder: ClassVar[bool] = False  # its models are fine-tuned by other tasks
    pipeline_type: ClassVar[type[Pipeline[Any]]]
    command: ClassVar[CommandSpec]
    uses_cross_validation: ClassVar[bool] = False  # instead of a dev split, on a small corpus

    def validate_settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return validate_settings(values, self.defaults, self.name)

    def create_settings(
        self, preset: str, overrides: Mapping[str, Any], uses_vectors: bool = False
    ) -> Settings:
        if preset not in PRESETS:
            raise create_unknown_name_error("preset", preset, PRESETS)
        values = {**self.defaults, **(self.vector_defaults if uses_vectors else {})}
        values |= {**PRESETS[preset], **self.presets.get(preset, {})}
        return Settings(**values | self.validate_settings(overrides))

    def create_update_settings(self, model: Model, overrides: Mapping[str, Any]) -> Settings:
        """Return the settings of `model`, with its schedule reset for new data."""
        values = self.validate_settings(overrides)
        for name, value in values.items():
            if name not in UPDATABLE_SETTINGS and value != (
                current := getattr(model.settings, name)
            ):
                raise UsageError(f"--base has {name}={current}, which an update cannot change")
        schedule = ("epochs", "batch_size", "dev_share", "max_minutes", "seed", "learning_rate")
        defaults = {name: self.defaults[name] for name in schedule}
        defaults["learning_rate"] = min(defaults["learning_rate"] / 4, model.settings.learning_rate)
        return msgspec.structs.replace(model.settings, **defaults | values)

    # Prediction

    def create_pipeline(self, model: Model, runner: Runner) -> Pipeline[Result]:
        return self.pipeline_type(model, runner)

    @abstractmethod
    def format_result(self, result: Result) -> dict[str, str]:
        """Return the columns of the text output, with control characters escaped."""

    def count_withheld(self, result: Result) -> int:
        """Return the number of predictions that `min_score` removed from `result`."""
        return 0

    def get_table_columns(self, pipeline: Any, options: Any) -> Sequence[str]:
        """Return the JSON fields of a result that CSV, TSV and workbook output have."""
        return self.command.csv_columns or pipeline.get_result_names(options)

    def render_predictions(self, context: PredictionContext) -> Iterator[str | bytes]:
        """Yield the predict command's output in blocks."""
        return context.render_rows(self.format_result)

    # Training

    def split_corpus(self, corpus: Corpus, settings: Settings) -> tuple[Corpus, Corpus]:
        """Return a training and a dev split, for a run without a dev set."""
        from nlpkit.corpus.split import split_train_dev

        fraction = settings.dev_share or min(0.1, _MAX_DEV_SIZE / len(corpus))
        return split_train_dev(corpus, fraction, settings.seed)

    def is_base_helpful(self, corpus: Corpus, base: Model) -> bool:
        """Return whether `--base auto` should use `base`, which covers the text of `corpus`."""
        return False

    def create_model(self, corpus: Corpus, settings: Settings, base: Model | None = None) -> Model:
        metadata = ModelMetadata(task=self.name, settings=settings, column=corpus.column)
        model = Model(metadata, dict(base.vocabularies) if base else {})
        self.initialize_model(model, corpus)
        return model

    @abstractmethod
    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        """Fit everything but the network: labels, vocabularies, tables and unset settings."""

    def complete_corpus(self, pipeline: Any, corpus: Corpus) -> Corpus:
        """Return the examples to update the trained `pipeline` on, so that it forgets less."""
        return corpus

    def extend_model(self, model: Model, corpus: Corpus) -> None:
        """Prepare a copy of a trained model, including its weights, for training on `corpus`."""
        self.validate_corpus(model, corpus)

    @abstractmethod
    def build_network(self, model: Model) -> Network:
        """Return a randomly initialized network of the shape that `model` describes."""

    def initialize_head(self, model: Model, network: Network, corpus: Corpus) -> None:  # noqa: B027
        """Fit the head before training, if `network` has a base encoder. An update refits it."""

    @abstractmethod
    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective: ...

    def create_distiller(self) -> Distiller:
        raise UsageError(f"the task {self.name} does not support --teacher")

    def calibrate_model(self, model: Model, folds: Sequence[Fold]) -> None:  # noqa: B027
        """Fit the tables that depend on the trained network, for `model` and for every fold."""

    def validate_model(self, pipeline: Any, dev: Corpus) -> Evaluation:
        """Score the current epoch."""
        self.calibrate_model(pipeline.model, [Fold(pipeline, dev)])
        return self.score_corpus(pipeline, dev)

    def describe_ensemble(self, model: Model) -> str | None:
        """Return a log line with the weight of each model that the network is ensembled with."""
        return None

    def get_selection_score(self, evaluation: Evaluation) -> float:
        """Return the score that selects the epoch. Higher is better."""
        return evaluation.score

    def get_score_tolerance(self, evaluation: Evaluation) -> float:
        """Return the maximum drop from the best score at which a later epoch is still selected."""
        return 0

    def refit_model(self, model: Model, corpus: Corpus) -> None:  # noqa: B027
        """After scoring, refit what is cheap on `corpus`, which includes the held-out split."""

    # Evaluation

    def get_read_options(self, model: Model, options: ReadOptions) -> ReadOptions:
        """Return `options`, defaulting to the column that `model` was trained on."""
        return options

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:  # noqa: B027
        """Raise NlpkitError if the score of `model` on `corpus` would be meaningless."""

    def describe_output(self, model: Model) -> str:
        """Two models can be compared only if their descriptions are equal."""
        return self.name

    @abstractmethod
    def predict_corpus(self, pipeline: Any, corpus: Corpus) -> Predictions:
        """Predict through `pipe()`, on the inputs as users give them."""

    @abstractmethod
    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        """Score the predictions of `model`, or of a baseline, with the model's metric."""

    def score_corpus(
        self, pipeline: Any, corpus: Corpus, predictions: Predictions | None = None
    ) -> Evaluation:
        predictions = predictions or self.predict_corpus(pipeline, corpus)
        return self._score_with_calibration(pipeline.model, predictions)

    def predict_folds(self, folds: Sequence[Fold]) -> Predictions:
        return reduce(Predictions.concatenate, (self.predict_corpus(*fold) for fold in folds))

    def score_folds(self, folds: Sequence[Fold]) -> Evaluation:
        return self._score_with_calibration(folds[0].pipeline.model, self.predict_folds(folds))

    def _score_with_calibration(self, model: Model, predictions: Predictions) -> Evaluation:
        evaluation = self.score_predictions(model, predictions)
        if predictions.confidences is None:
            return evaluation
        return evaluation.with_details(
            calibration_error=predictions.confidences.compute_error(),
            coverage=predictions.confidences.compute_coverage(model.settings.min_score),
        )

    def get_error_records(self, pipeline: Any, predictions: Predictions) -> list[Record]:
        """Return a record for each wrong prediction: the example, and then what was predicted."""
        corpus, outputs, confidences = predictions
        input_name, target_name = (field.name for field in self.schema.fields)
        target_name = "labels" if corpus.is_multi_label else target_name
        scores = {}
        if confidences and not isinstance(outputs[0], list | tuple):  # one score per example
            scores = dict(zip(confidences[2].tolist(), confidences[0].tolist(), strict=True))
        records = []
        for index, item in enumerate(corpus.inputs):
            if (target := corpus.targets[index]) != outputs[index]:
                record: Record = {"example": index + 1}
                record |= {input_name: item} if isinstance(item, str | list) else {}
                record |= {target_name: target, "predicted": outputs[index]}
                records.append(record | {"score": scores.get(index)} if scores else record)
        return records

    def analyze_errors(self, pipeline: Any, predictions: Predictions) -> ErrorAnalysis | None:
        """Return the task's sections of the HTML report."""
        return None

    # Labeling

    def find_label_issues(self, corpus: Corpus) -> list[LabelIssue]:
        """Return the examples whose target is probably wrong, most probable first."""
        raise UsageError(f"the task {self.name} does not support --labels")

    def compute_uncertainties(self, pipeline: Any, texts: list[str]) -> Array:
        """Return a value from 0 to 1 for each text. `suggest` prefers the higher ones."""
        raise UsageError(f"`suggest` does not support models of the task {self.name}")


def set_table(name: str, values: Array, model: Model, folds: Sequence[Fold]) -> None:
    for tables in model.tables, *(fold.pipeline.model.tables for fold in folds):
        tables[name] = values


def validate_label_count(labels: Sequence[str], corpus: Corpus, field_name: str) -> None:
    if len(labels) < 2:
        raise NlpkitError(
            f"{corpus.name}: every example has the {field_name} {labels[0]!r}, and training needs "
            f"two or more classes. Add examples, or check --{field_name}-column."
        )


def validate_label_overlap(model: Model, corpus: Corpus, corpus_labels: set[str]) -> None:
    if corpus_labels.isdisjoint(model.metadata.labels):
        raise NlpkitError(
            f"{corpus.name} has none of the model's labels: it has {sorted(corpus_labels)[:8]}, "
            f"and the model has {model.metadata.labels[:8]}. Check the file and its columns."
        )
