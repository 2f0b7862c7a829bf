"""Regression on texts or feature sequences."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import RegressionSchema
from nlpkit.evaluation.metrics import score_values
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis, rank_by_absolute_error
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.inference.ngram_model import fit_ngram_regressor
from nlpkit.inference.pipeline import Result
from nlpkit.records import CommandSpec, format_number
from nlpkit.records.fields import Record
from nlpkit.tasks.shared.pooled import EnsembleTask, PooledPipeline, build_pooled_network
from nlpkit.training.preprocessing import fit_target_scaling

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.objectives import LossFunction


class Regression(Result, frozen=True):
    text: str | None  # None for a feature sequence
    value: float | None  # None for an empty text


class Regressor(PooledPipeline[Regression]):
    """Takes a text or, if it was trained on them, an array [steps, features]."""

    def predict(self, items: list[Any], options: Any) -> list[Regression]:
        members = self.compute_member_outputs(items)
        mean, std = self.model.tables["target_scale"]
        values = (mean + std * self.combine_members(members)[:, 0]).tolist()
        return [
            Regression(item if isinstance(item, str) else None, value if length else None)
            for item, length, value in zip(items, members.lengths, values, strict=True)
        ]


class RegressTask(EnsembleTask[Regression]):
    name = "regress"
    schema = RegressionSchema()
    head_penalty = 2.0
    ensemble_prior, base_ensemble_prior = (0.4, 0.7), (0.7, 0.4)
    pipeline_type = Regressor
    command = CommandSpec(
        "Predict a number for each text. The input is as for classify.", csv_columns=("value",)
    )

    def format_result(self, result: Regression) -> dict[str, str]:
        return {} if result.value is None else {"value": format_number(result.value)}

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        values = np.array(corpus.targets, dtype=np.float64)
        fit_target_scaling(model, corpus, values, center=values.mean())
        super().initialize_model(model, corpus)

    def encode_targets(self, model: Model, targets: list[Any]) -> Array:
        mean, std = model.tables["target_scale"]
        scaled: Array = (np.array(targets, dtype=np.float64) - mean) / std
        return scaled.astype(np.float32)

    def fit_ngram_model(self, model: Model, texts: list[list[str]], targets: Array) -> None:
        model.tables |= fit_ngram_regressor(texts, targets, model.settings)

    def compute_residuals(self, outputs: Array, targets: Array) -> Array:
        residuals: Array = targets[:, None] - outputs
        return residuals

    def build_network(self, model: Model) -> Network:
        return build_pooled_network(model, 1)

    def create_loss_function(self, model: Model, targets: Array) -> LossFunction:
        from torch.nn.functional import mse_loss

        return lambda outputs, values: mse_loss(outputs[:, 0], values)

    def compute_ensemble_loss(self, outputs: Array, targets: Array) -> float:
        return float(((outputs[:, 0] - targets) ** 2).sum())

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return -float(evaluation.details["rmse"])

    def predict_corpus(self, pipeline: Regressor, corpus: Corpus) -> Predictions:
        mean = pipeline.model.tables["target_scale"][0]
        values = (result.value for result in pipeline.pipe(corpus.inputs))
        return Predictions(corpus, [mean if value is None else value for value in values])

    def get_error_records(self, pipeline: Regressor, predictions: Predictions) -> list[Record]:
        """Almost every prediction is inexact, so the largest errors come first."""
        records = super().get_error_records(pipeline, predictions)
        return sorted(records, key=lambda record: -abs(record["predicted"] - record["value"]))

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        return score_values(predictions.corpus.targets, predictions.outputs)

    def analyze_errors(self, pipeline: Regressor, predictions: Predictions) -> ErrorAnalysis:
        return rank_by_absolute_error(predictions)


TASK = RegressTask()
