"""The scores of the bundled taggers and classifiers, on their own test splits and on others."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

import nlpkit
from benchmarks.measure import ROOT, publish_table
from nlpkit.corpus.examples import Corpus
from nlpkit.datasets.catalog import load_dataset

_NAME_TYPES = {"PER": "PER", "ORG": "ORG", "LOC": "LOC"}
_CLUENER_TYPES = {"name": "PER", "address": "LOC", "scene": "LOC"} | dict.fromkeys(
    ("company", "government", "organization"), "ORG"
)
_WEIBO_TYPES = {"PER.NAM": "PER", "ORG.NAM": "ORG", "LOC.NAM": "LOC", "GPE.NAM": "LOC"}
_POLARITIES = {"0": "negative", "1": "positive"}


class TestSet(NamedTuple):
    model: str
    dataset: str
    label_map: Mapping[str, str] | None = None  # an entity of any other type is read as O
    case: str | None = None


TEST_SETS = [
    TestSet("en-ner", "wikigold-ner"),
    TestSet("en-ner", "wikigold-ner", case="lower"),
    TestSet("en-ner", "wikigold-ner", case="upper"),
    TestSet("en-ner", "conll2003-ner", _NAME_TYPES),
    TestSet("en-pos", "ewt-pos"),
    TestSet("en-pos", "gum-pos"),
    TestSet("en-sentiment", "dynasent"),
    TestSet("en-sentiment", "amazon-sentences"),
    TestSet("en-sentiment", "sst2", _POLARITIES),
    TestSet("zh-ner", "uner-zh-ner"),
    TestSet("zh-ner", "cluener", _CLUENER_TYPES),
    TestSet("zh-ner", "weibo-ner", _WEIBO_TYPES),
    TestSet("zh-sentiment", "waimai-sentiment", _POLARITIES),
    TestSet("zh-sentiment", "hotel-sentiment", _POLARITIES),
]


def map_labels(corpus: Corpus, label_map: Mapping[str, str]) -> Corpus:
    def map_target(target: str | list[str]) -> str | list[str]:
        if isinstance(target, str):
            return label_map.get(target, target)
        return [tag[:2] + label_map[tag[2:]] if tag[2:] in label_map else "O" for tag in target]

    return replace(corpus, targets=list(map(map_target, corpus.targets)))


def score_model(model: str | Path, test_set: TestSet, corpus: Corpus) -> list[str]:
    corpus = map_labels(corpus, test_set.label_map) if test_set.label_map else corpus
    if case := test_set.case:
        inputs = [list(map(getattr(str, case), tokens)) for tokens in corpus.inputs]
        corpus = replace(corpus, inputs=inputs)
    evaluation = nlpkit.evaluate(model, corpus)
    calibration_error = evaluation.details.get("calibration_error")
    return [
        f"`{test_set.model}`",
        f"`{test_set.dataset}`" + f", in {test_set.case} case" * bool(test_set.case),
        f"{evaluation.score:.1f}",
        "" if calibration_error is None else f"{calibration_error:.3f}",
    ]


@click.command()
@click.option("--dev", nargs=2, metavar="NAME MODEL", help="Score a candidate on dev splits.")
def main(dev: tuple[str, str] | None) -> None:
    """Rewrite the table in docs/models.md."""
    if dev is None:
        rows = [score_model(s.model, s, load_dataset(s.dataset).test) for s in TEST_SETS]
        header = ["Model", "Test split", "Score", "Calibration error"]
        publish_table("bundled", header, rows, ROOT / "docs" / "models.md")
        return
    for test_set in TEST_SETS:
        if test_set.model == dev[0] and (corpus := load_dataset(test_set.dataset).dev):
            click.echo(" | ".join(score_model(dev[1], test_set, corpus)))


if __name__ == "__main__":
    main()
