"""The figure of a trace: a column per token, and a panel per gate and state."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.ticker import NullLocator
from matplotlib.transforms import offset_copy

from nlpkit.files import AnyPath
from nlpkit.inference.batching import Array
from nlpkit.visualization.fonts import select_fonts
from nlpkit.visualization.trace import Trace

_GATE_CAPTIONS = {
    "forget": "1 keeps the cell",
    "input": "1 writes to the cell",
    "output": "1 outputs the cell",
    "update": "1 keeps the state",
    "reset": "0 ignores the state",
}
_MAX_LABEL_LENGTH = 24


def plot_trace(trace: Trace, font: AnyPath | None = None) -> Figure:
    """Warns with MissingFont if no font has a token's characters."""
    labels = select_fonts([_truncate_label(token) for token in trace.tokens], font)
    token_count, panel_count = len(labels), len(trace.values) + 1
    size = max(7, 2.6 + 0.3 * token_count), 1.6 + 1.15 * panel_count
    figure = Figure(size, layout="constrained")
    figure.suptitle(trace.title)
    axes = list(figure.subplots(panel_count, sharex=True))
    # All panels order their units by the first panel's mean activation, highest on top.
    units = np.argsort(-next(iter(trace.values.values())).mean(axis=0))
    for panel, (name, values) in zip(axes, trace.values.items(), strict=False):
        _draw_units(figure, panel, name, values[:, units])
    _draw_gradients(axes[-1], trace)
    axes[0].set(xticks=[], xlim=(-0.5, token_count - 0.5))
    _draw_tokens(figure, axes[0], labels, above=True)
    _draw_tokens(figure, axes[-1], labels, above=False)
    figure.align_ylabels()
    return figure


def _draw_units(figure: Figure, panel: Axes, name: str, values: Array) -> None:
    is_gate = name in _GATE_CAPTIONS
    # A few cell states grow without bound, and would otherwise dominate the color scale.
    limit = 1 if is_gate else max(float(np.quantile(abs(values), 0.98)), 1e-6)
    image = panel.imshow(
        values.T,
        cmap="Blues" if is_gate else "RdBu_r",
        vmin=0 if is_gate else -limit,
        vmax=limit,
        extent=(-0.5, len(values) - 0.5, 0, 1),
        aspect="auto",
        interpolation="nearest",
    )
    colorbar = figure.colorbar(image, ax=panel, aspect=8, pad=0.1 / figure.get_figwidth())
    colorbar.ax.tick_params(labelsize=8)
    if is_gate:  # plot the mean on the color bar's scale
        stroke = [withStroke(linewidth=3, foreground="white")]
        panel.plot(values.mean(axis=1), "o-", color="#d94801", markersize=3, path_effects=stroke)
    panel.set_yticks([])
    _set_label(
        panel, f"{name} gate\n{_GATE_CAPTIONS[name]}\nline: mean" if is_gate else f"{name} state"
    )


def _draw_gradients(panel: Axes, trace: Trace) -> None:
    gradients = trace.gradients
    colors = ["#d94801" if i == trace.source_index else "#6b7a8c" for i in range(len(gradients))]
    panel.bar(range(len(gradients)), gradients, color=colors, zorder=2)
    if len(nonzero := gradients[gradients > 0]):  # with ReLU, every gradient may be zero
        panel.set_yscale("log")
        panel.set_ylim(10 ** np.floor(np.log10(nonzero.min() / 2)), 2 * nonzero.max())
        panel.yaxis.set_minor_locator(NullLocator())
    panel.yaxis.tick_right()
    panel.tick_params(labelsize=8)
    panel.grid(axis="y", color="0.9")
    _set_label(panel, "gradient norm\nfrom the\norange token")


def _set_label(panel: Axes, label: str) -> None:
    panel.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)


def _draw_tokens(figure: Figure, panel: Axes, labels: list[tuple[str, Path]], above: bool) -> None:
    transform = offset_copy(
        panel.get_xaxis_transform(), figure, y=4 if above else -4, units="points"
    )
    for index, (text, font) in enumerate(labels):
        is_upright = len(text) == 1
        panel.text(
            index,
            int(above),
            text,
            transform=transform,
            fontproperties=FontProperties(fname=font, size=11 if is_upright else 10),
            rotation=0 if is_upright else 65,
            rotation_mode="anchor",
            ha="center" if is_upright else "left" if above else "right",
            va=("bottom" if above else "top") if is_upright else "center",
            parse_math=False,
            usetex=False,
        )


def _truncate_label(token: str) -> str:
    return token if len(token) <= _MAX_LABEL_LENGTH else token[: _MAX_LABEL_LENGTH - 1] + "…"
