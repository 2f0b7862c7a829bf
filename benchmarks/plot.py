"""Plots of score against throughput, for the docs."""

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from benchmarks.measure import ROOT
from nlpkit.visualization.figures import save_figure

_TITLES = {"tag": "CoNLL-2003 entities", "classify": "SST-2 sentiment"}


def plot_points(task: str, metric: str, points: dict[str, tuple[float, float]]) -> None:
    """`points` holds each system's score and words per second."""
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.add_subplot(
        title=_TITLES[task], xlabel="words per second, one thread", ylabel=metric, xscale="log"
    )
    for title, (score, speed) in points.items():
        axes.scatter(speed, score, 60, "#2563a8" if title.startswith("nlpkit") else "#888888")
        has_overlap = any(0 < other - score < 0.6 for other, _ in points.values())
        offset = (0, -13 if has_overlap else 7)
        axes.annotate(
            title, (speed, score), offset, textcoords="offset points", ha="center", size=8
        )
    axes.margins(0.2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    save_figure(figure, ROOT / "docs" / "images" / f"{task}-speed.png", dpi=90)
