"""The commands under `nlpkit recipe`."""

from typing import Any

import click

from nlpkit.cli.group import StrictGroup
from nlpkit.cli.options import json_option, pop_settings, print_report, training_options
from nlpkit.files import is_stdout, validate_distinct_outputs
from nlpkit.recipe import get_recipe_names, load_recipe


@click.group(cls=StrictGroup)
def recipe() -> None:
    """Train and score a model on a public corpus, in one command."""


@recipe.command("list")
def list_recipes() -> None:
    """List the recipes."""
    for name in get_recipe_names():
        click.echo(f"{name:<25}{load_recipe(name).summary}")


@recipe.command("show")
@click.argument("name")
def show_recipe(name: str) -> None:
    """Show the data, licence and settings of a recipe."""
    click.echo(load_recipe(name))


@recipe.command("run")
@click.argument("name")
@click.option("-o", "--output", metavar="MODEL", help="The model file to write [NAME.nlpkit].")
@click.option("--data-dir", metavar="DIR", help="A directory of <corpus>/<file> [$NLPKIT_DATA].")
@json_option
@training_options
def run_recipe(name: str, as_json: bool, output: str | None, **values: Any) -> None:
    """Find or download the corpus, train, score the test split and save the model."""
    if output:
        validate_distinct_outputs(output, None)
    if evaluation := load_recipe(name).run(pop_settings(values), output, **values):
        use_stderr = output is not None and is_stdout(output)
        print_report(evaluation.to_dict(), str(evaluation), as_json, use_stderr)
