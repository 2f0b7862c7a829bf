"""The long-memory recipe's measurements, and their figure."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlpkit.inference.batching import Array
from nlpkit.visualization.gradient_flow import GradientFlow

GAINS = (0.5, 1.0, 4.0)  # scale factors for the Elman RNN's recurrent weights
_COLORS = {"rnn": "#d55e00", "lstm": "#0072b2", "gru": "#009e73"}
_MARKERS = {"rnn": "o", "lstm": "s", "gru": "^"}
_DISTANCE_LABEL = "steps before the output"


@dataclass
class Measurements:
    gaps: list[int]
    chance: float
    clip_norm: float
    accuracy: dict[str, list[float]] = field(default_factory=dict)  # by cell, then gap
    untrained: dict[str, Array] = field(default_factory=dict)  # gradient norms by distance
    trained: dict[str, tuple[int, Array]] = field(default_factory=dict)  # longest gap learned
    scaled: dict[float, GradientFlow] = field(default_factory=dict)  # the untrained RNN's, by gain
    # The RNN's run with the largest gradient: each update's norm before and after clipping.
    update_norms: Array = field(default_factory=lambda: np.empty((0, 2)))
    update_norms_gap: int = 0


def plot_long_memory(results: Measurements) -> Figure:
    figure = Figure((10, 7), layout="constrained")
    grid = figure.subplots(2, 2, gridspec_kw={"hspace": 0.08, "wspace": 0.05})
    draw_functions = _draw_accuracy, _draw_vanishing, _draw_exploding, _draw_updates
    for panel, draw in zip(grid.flat, draw_functions, strict=True):
        draw(panel, results)
        panel.legend(fontsize=8, framealpha=0.9, edgecolor="none")
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_accuracy(panel: Axes, results: Measurements) -> None:
    for size, (cell, values) in zip((9, 7, 5), results.accuracy.items(), strict=True):
        style = f"{_MARKERS[cell]}-"
        panel.plot(values, style, color=_COLORS[cell], ms=size, label=cell.upper())
    panel.axhline(results.chance, color="0.4", linestyle=":", label="chance")
    panel.set(title="Recall accuracy", xlabel="gap in words", ylabel="accuracy, %")
    panel.set_xticks(range(len(results.gaps)), list(map(str, results.gaps)))
    panel.set_ylim(0, 105)


def _draw_vanishing(panel: Axes, results: Measurements) -> None:
    for cell, norms in results.untrained.items():
        name, color = cell.upper(), _COLORS[cell]
        panel.semilogy(norms / norms[0], "--", color=color, label=f"{name}, untrained")
        if cell in results.trained:
            gap, norms = results.trained[cell]
            panel.semilogy(norms / norms[0], color=color, label=f"{name}, trained on gap {gap}")
    panel.set(title="Gradient norm by cell type", xlabel=_DISTANCE_LABEL)
    panel.set_ylabel("gradient norm (last step = 1)")


def _draw_exploding(panel: Axes, results: Measurements) -> None:
    for (gain, flow), color in zip(results.scaled.items(), ("0.6", "#d55e00", "0.1"), strict=True):
        panel.semilogy(flow.norms, color=color, label=f"recurrent weights × {gain:g}")
    clipped = results.scaled[GAINS[-1]].clipped
    panel.semilogy(clipped, "--", color="0.1", label=f"× {GAINS[-1]:g}, clipped")
    panel.set(title="Untrained RNN: vanishing, exploding, clipped", xlabel=_DISTANCE_LABEL)
    panel.set_ylabel("gradient norm")


def _draw_updates(panel: Axes, results: Measurements) -> None:
    before, after = results.update_norms.T
    panel.semilogy(before, color="#d55e00", linewidth=0.8, label="unclipped")
    panel.semilogy(after, color="0.1", linewidth=0.8, label=f"clipped to {results.clip_norm:g}")
    panel.set(title=f"Clipping while the RNN trains on gap {results.update_norms_gap}")
    panel.set(xlabel="update", ylabel="norm of the weights' gradient")
