"""The command `inspect`."""

import warnings

import click

from nlpkit.cli.options import threads_option
from nlpkit.inference.bundled import resolve_model_path


@click.command()
@click.argument("model")
@click.argument("text")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default="inspect.png",
    show_default=True,
    help="A .png, .jpg, .svg or .pdf file.",
)
@click.option("--layer", type=int, metavar="N", help="The layer, from 1 [the top one].")
@click.option(
    "--direction", type=click.Choice(["forward", "backward"]), default="forward", show_default=True
)
@click.option(
    "--token",
    type=int,
    metavar="N",
    help="Backpropagate from this token, from 1 [the last one].",
)
@click.option("--font", metavar="FILE", help="A font for the tokens [an installed one].")
@threads_option
def inspect(
    model: str,
    text: str,
    output: str,
    layer: int | None,
    direction: str,
    token: int | None,
    font: str | None,
    threads: int,
) -> None:
    """Plot the gates, states and gradients of MODEL on TEXT."""
    from nlpkit.api import load
    from nlpkit.visualization.figures import save_figure, validate_figure_path
    from nlpkit.visualization.fonts import MissingFont
    from nlpkit.visualization.trace import trace_layer
    from nlpkit.visualization.trace_figure import plot_trace

    validate_figure_path(output, [resolve_model_path(model), font])
    trace = trace_layer(load(model), text, layer, direction, token, threads)
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", MissingFont)
        save_figure(plot_trace(trace, font), output)
    for notice in notices:
        click.echo(str(notice.message), err=True)
    click.echo(f"saved {output}", err=True)
