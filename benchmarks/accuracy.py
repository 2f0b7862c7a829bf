"""The recipes' test scores, and a comparison with CRFsuite and TF-IDF on every corpus."""

import json
from typing import Any

import click

from benchmarks.measure import NLPKIT, ROOT, measure_command, publish_table
from benchmarks.peer_scores import CACHE_DIRECTORY, get_cached, score_baseline, score_crfsuite
from benchmarks.small_data import publish_small_data_table
from nlpkit.datasets.catalog import load_dataset
from nlpkit.recipe import load_recipe

_PAGE = ROOT / "docs" / "recipes.md"
_SMALL_DATA = "small-data"

# Each recipe's training data.
_DEFAULTS = {
    "wnut17-ner": "social media",
    "wikigold-ner": "Wikipedia",
    "uner-en-ner": "web text",
    "resume-ner": "Chinese resumes",
    "uner-zh-ner": "Chinese Wikipedia",
    "ewt-pos": "web text",
    "gsd-zh-pos": "Chinese Wikipedia",
    "trec": "questions",
    "ag-news": "news stories",
    "pros-cons": "product reviews",
    "dynasent": "hard review sentences",
    "movie-reviews": "whole film reviews",
    "waimai-sentiment": "Chinese takeaway reviews",
    "hotel-sentiment": "Chinese hotel reviews",
}
_EXTENDED = {
    "conll2003-ner-distilled": "bert-base-cased vectors; AG News labelled by bert-base-NER",
    "wnut17-ner-vectors": "bert-base-uncased vectors",
    "resume-ner-vectors": "bert-base-chinese vectors",
    "ewt-pos-accurate": "nothing else: it has two layers",
    "ewt-pos-vectors": "bert-base-cased vectors, with two layers",
    "sst2-distilled": "SST's phrases; bert-base-uncased vectors; reviews labelled by DistilBERT",
    "trec-vectors": "bert-base-uncased vectors",
}
_RECIPES = _DEFAULTS | _EXTENDED


def run_recipe(name: str) -> dict[str, Any]:
    options = ["--threads", 1, "--json", "-o", CACHE_DIRECTORY / f"{name}.nlpkit"]
    options += ["--base", "none"] * (name in _DEFAULTS)
    run = measure_command([NLPKIT, "recipe", "run", name, *options])
    result: dict[str, Any] = json.loads(run.output)
    return result | {"seconds": run.seconds}


def format_recipe_row(name: str) -> list[str]:
    result = get_cached(name, lambda: run_recipe(name))
    seconds, error = result["seconds"], result.get("calibration_error")
    return [
        f"`{name}`",
        _RECIPES[name],
        f"{seconds / 60:.0f} min" if seconds > 100 else f"{round(seconds, -1):.0f} s",
        "" if error is None else f"{error:.3f}",
        f"{result['score']:.1f}",
    ]


def score_peer(name: str) -> float:
    train, _, test = load_dataset(name)
    if baseline := load_recipe(name).baseline:
        return score_baseline(baseline, train, test)
    return score_crfsuite(CACHE_DIRECTORY / f"{name}-crf", train, test)


def format_row_with_peer(name: str) -> list[str]:
    row = format_recipe_row(name)
    if name in _DEFAULTS:
        row.append(f"{get_cached(f'{name}-peer', lambda: score_peer(name)):.1f}")
    return row


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([_SMALL_DATA, *_RECIPES]))
def main(names: tuple[str, ...]) -> None:
    """Measure NAMES (recipes, or small-data) or, to rewrite docs/recipes.md, all.

    Results are cached.
    """
    if not names or _SMALL_DATA in names:
        publish_small_data_table()
    rows = {n: format_row_with_peer(n) for n in names or _RECIPES if n != _SMALL_DATA}
    if names:
        click.echo("\n".join(map(" | ".join, rows.values())))
        return
    header = ["Recipe", "Training data", "Time", "Calibration error", "Score"]
    publish_table("defaults", [*header, "Peer"], map(rows.__getitem__, _DEFAULTS), _PAGE)
    publish_table("extended", header, map(rows.__getitem__, _EXTENDED), _PAGE)


if __name__ == "__main__":
    main()
