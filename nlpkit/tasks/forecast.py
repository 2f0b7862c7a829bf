"""Forecasting a univariate series. The network predicts offsets from the last value."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.corpus.schema import SeriesSchema
from nlpkit.corpus.split import split_train_dev
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.evaluation.metrics import score_forecasts
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Options, Result
from nlpkit.records import CommandSpec, PredictionContext, format_number
from nlpkit.records.fields import Record
from nlpkit.settings import Settings, create_defaults
from nlpkit.tasks.base import Task
from nlpkit.tasks.shared.pooled import PooledPipeline, build_pooled_network
from nlpkit.training.preprocessing import fit_frame_scaling, fit_target_scaling

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.objectives import Objective


class Forecast(Result, frozen=True):
    values: list[float]  # type: ignore[assignment]  # the field replaces Mapping.values


class Forecaster(PooledPipeline[Forecast]):
    """Takes a series' values, oldest first, and predicts from the last `window` of them."""

    def validate_input(self, item: Any) -> Array:
        window = self.settings.window
        if hasattr(item, "reset_index"):  # pandas: ordered by its time index, as in training
            item = read_corpus(ForecastTask.schema, item).targets
        try:
            values = np.asarray(item, dtype=np.float64)[-window:]
        except TypeError, ValueError, IndexError:
            values = np.empty(0)
        if values.shape != (window,) or not np.isfinite(values).all():
            raise NlpkitError(f"this model takes a series of at least {window} finite numbers")
        return values

    def predict(self, items: list[Any], options: Any) -> list[Forecast]:
        windows = np.array(items)
        offsets = self.compute_network_outputs(_compute_features(windows))
        values = windows[:, -1:] + self.model.tables["target_scale"][1] * offsets
        return list(map(Forecast, values.tolist()))


class _CommandOptions(Options, frozen=True):
    plot: Annotated[
        str | None, Meta(title="FILE", description="Plot the forecast: .png, .jpg, .svg or .pdf.")
    ] = None


class ForecastTask(Task[Forecast]):
    name = "forecast"
    schema = SeriesSchema()
    defaults: ClassVar = create_defaults(
        *("window", "horizon"),
        hidden_size=32,
        embedding_size=32,
        bidirectional=False,
        pooling="final",
        dropout=0.1,
        learning_rate=3e-3,
    )
    presets: ClassVar = {"fast": {"hidden_size": 16}, "accurate": {"hidden_size": 96}}
    pipeline_type = Forecaster
    command = CommandSpec(
        "Predict the next values of the series in FILE.",
        metavar="[FILE]",
        reads_records=False,
        argument_type="data_file",
        read_option_names=schema.option_names,
        options_type=_CommandOptions,
    )

    def format_result(self, result: Forecast) -> dict[str, str]:
        return {"values": "\n".join(map(format_number, result.values))}

    def render_predictions(self, context: PredictionContext) -> Iterator[str | bytes]:
        if len(context.arguments) > 1:
            raise UsageError("forecast takes one file")
        path = context.arguments[0] if context.arguments else context.input_file or "/dev/stdin"
        if plot_path := context.command_options.plot:
            from nlpkit.visualization.figures import validate_figure_path

            validate_figure_path(plot_path)
            context.validate_extra_output(plot_path)
        options = self.get_read_options(context.pipeline.model, context.read_options)
        series = read_corpus(self.schema, path, options=options)
        print(summarize_corpus(series), file=sys.stderr)
        yield from context.render_results([[series.targets]], self.format_result)
        if plot_path:
            from nlpkit.visualization.forecast_plot import plot_forecast

            plot_forecast(series, context.pipeline, plot_path)

    def split_corpus(self, corpus: Corpus, settings: Settings) -> tuple[Corpus, Corpus]:
        _create_windows(corpus, settings)
        fraction = max(settings.dev_share or 0.1, settings.horizon / len(corpus))
        train, _ = split_train_dev(corpus, fraction, settings.seed)
        # The first dev window's inputs are the last training values; its targets are held out.
        dev = corpus.select(range(max(len(train) - settings.window, 0), len(corpus)))
        return replace(train, name=f"the training split of {corpus.name}"), dev

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        inputs, targets = _create_windows(corpus, model.settings)
        fit_target_scaling(model, corpus, targets - inputs[:, -1:], center=0)
        fit_frame_scaling(model, _compute_features(inputs))

    def build_network(self, model: Model) -> Network:
        return build_pooled_network(model, model.settings.horizon)

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        from torch.nn.functional import l1_loss

        from nlpkit.training.objectives import PooledObjective, ScheduleLimits

        inputs, targets = _create_windows(corpus, model.settings)
        offsets = ((targets - inputs[:, -1:]) / model.tables["target_scale"][1]).astype(np.float32)
        limits = ScheduleLimits(20, epochs=(2, 40), batch_size=(8, 64), batches_per_epoch=50)
        return PooledObjective(model, network, _compute_features(inputs), limits, offsets, l1_loss)

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return -evaluation.score

    def get_read_options(self, model: Model, options: ReadOptions) -> ReadOptions:
        return replace(options, value_column=options.value_column or model.metadata.column)

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:
        _create_windows(corpus, model.settings)

    def describe_output(self, model: Model) -> str:
        return f"forecast ({model.settings.horizon} steps from {model.settings.window})"

    def predict_corpus(self, pipeline: Forecaster, corpus: Corpus) -> Predictions:
        inputs, _ = _create_windows(corpus, pipeline.settings)
        return Predictions(corpus, [result.values for result in pipeline.pipe(inputs)])

    def get_error_records(self, pipeline: Forecaster, predictions: Predictions) -> list[Record]:
        """`example` is the number in the series of the first value that is forecast."""
        _, targets = _create_windows(predictions.corpus, pipeline.settings)
        pairs = zip(targets.tolist(), predictions.outputs, strict=True)
        return [
            {"example": number, "values": values, "predicted": predicted}
            for number, (values, predicted) in enumerate(pairs, pipeline.settings.window + 1)
            if values != predicted
        ]

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        inputs, targets = _create_windows(predictions.corpus, model.settings)
        naive_error = float(abs(targets - inputs[:, -1:]).mean())
        baseline = {"name": "repeating the last value", "score": naive_error}
        return score_forecasts(targets, predictions.outputs).with_details(baseline=baseline)


def _create_windows(corpus: Corpus, settings: Settings) -> tuple[Array, Array]:
    """Return every run of `window` values, and the `horizon` values that follow each."""
    length = settings.window + settings.horizon
    if len(corpus) < length:
        raise NlpkitError(
            f"{corpus.name} has {len(corpus)} values, but window={settings.window} and "
            f"horizon={settings.horizon} need {length}. Add rows, or lower those settings."
        )
    runs = np.lib.stride_tricks.sliding_window_view(np.array(corpus.targets, dtype=float), length)
    return runs[:, : settings.window], runs[:, settings.window :]


def _compute_features(windows: Array) -> list[Array]:
    """Return [steps, 2] per window: each value minus the last one, and minus the previous one.

    Neither depends on the series' level, which may leave the range seen in training.
    """
    differences = np.diff(windows, axis=1, prepend=windows[:, :1])
    return list(np.stack([windows - windows[:, -1:], differences], axis=2))


TASK = ForecastTask()
