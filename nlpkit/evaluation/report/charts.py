"""The report's charts, as SVG. They contain no user text, so no font can be missing."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nlpkit.evaluation.calibration import Confidences
from nlpkit.evaluation.metrics import score_translations
from nlpkit.evaluation.predictions import Predictions
from nlpkit.text.tokenizer import tokenize_words

_BLUE, _GRAY = "#2563a8", "#999999"
_LENGTH_BUCKET_COUNT = 6


def plot_training_curve(history: list[dict[str, Any]], metric: str) -> str:
    axes = _create_axes("epoch", f"dev {metric}")
    epochs = [point["epoch"] for point in history]
    axes.plot(epochs, [point.get("dev", np.nan) for point in history], "o-", color=_BLUE)
    axes.yaxis.label.set_color(_BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    loss_axes = axes.twinx()
    loss_axes.plot(epochs, [point["loss"] for point in history], ".--", color=_GRAY)
    loss_axes.set_ylabel("training loss", color=_GRAY)
    return _render_svg(axes)


def plot_calibration(confidences: Confidences) -> str:
    axes = _create_axes("confidence (marker area is the fraction of predictions)", "accuracy")
    sizes, scores, accuracies = confidences.compute_bins()
    axes.plot([0, 1], [0, 1], "--", color=_GRAY)
    axes.scatter(scores, accuracies, 8 + 500 * sizes / sizes.sum(), _BLUE, alpha=0.7, clip_on=False)
    return _render_svg(axes)


def plot_score_by_length(predictions: Predictions, metric: str) -> str:
    """Bucket the examples by quantiles of source length."""
    corpus, outputs, _ = predictions
    lengths = np.array([len(tokenize_words(text)) for text in corpus.inputs])
    edges = np.quantile(lengths, np.linspace(0, 1, _LENGTH_BUCKET_COUNT + 1)[1:-1])
    buckets = edges.searchsorted(lengths)
    axes = _create_axes("source length in words (example count)", metric)
    for bucket in np.unique(buckets):
        rows = np.flatnonzero(buckets == bucket).tolist()
        result = score_translations(corpus.select(rows).targets, [outputs[i] for i in rows], metric)
        name = f"{lengths[rows].min()}–{lengths[rows].max()}\n({len(rows):,})"
        axes.bar_label(axes.bar(name, result.score, color=_BLUE), fmt="%.1f")
    axes.margins(y=0.12)
    return _render_svg(axes)


def _create_axes(xlabel: str, ylabel: str) -> Axes:
    return Figure((4.8, 3.2), layout="constrained").add_subplot(xlabel=xlabel, ylabel=ylabel)


def _render_svg(axes: Axes) -> str:
    buffer, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    figure.savefig(buffer, format="svg", metadata=metadata)
    return "<svg" + buffer.getvalue().partition("<svg")[2]
