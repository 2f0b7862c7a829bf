"""A plot of a series' last values and their forecast."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nlpkit.corpus.examples import Corpus
from nlpkit.files import AnyPath
from nlpkit.inference.pipeline import Pipeline
from nlpkit.visualization.figures import save_figure


def plot_forecast(series: Corpus, forecaster: Pipeline[Any], path: AnyPath) -> None:
    settings = forecaster.settings
    history = series.targets[-max(2 * settings.window, 4 * settings.horizon) :]
    forecast = forecaster(series.targets).values
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes: Any = figure.subplots()
    axes.plot(np.arange(1 - len(history), 1), history, marker=".", label="observed")
    axes.plot([history[-1], *forecast], marker=".", markevery=slice(1, None), label="forecast")
    axes.axvspan(1 - settings.window, 0, color="0.94", zorder=0, label="input window")
    timestamp = series.inputs[-1]
    origin = timestamp.isoformat(" ").removesuffix(" 00:00:00") if timestamp else "the last value"
    axes.set_xlabel(f"steps after {origin}")
    axes.legend()
    save_figure(figure, path, dpi=120)
