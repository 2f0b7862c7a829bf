"""Test scores from a few hundred examples, with and without a base, beside the peers'."""

import random
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

import nlpkit
from benchmarks.measure import ROOT, publish_table
from benchmarks.peer_scores import (
    CACHE_DIRECTORY,
    get_cached,
    score_baseline,
    score_crfsuite,
    score_minilm,
)
from nlpkit.corpus.examples import Corpus
from nlpkit.datasets.catalog import get_dataset, load_dataset

SEEDS = range(3)
_COLUMNS = {
    "auto": "Default",
    "none": "`--base none`",
    "linear": "TF-IDF or CRFsuite",
    "minilm": "MiniLM",
}


class Subset(NamedTuple):
    size: int
    baseline: str | None = None  # a classifier's linear peer; a tagger's is CRFsuite
    is_per_class: bool = False


SUBSETS = {
    "banking77": Subset(10, "tfidf", is_per_class=True),
    "sst2": Subset(500, "tfidf"),
    "trec": Subset(500, "tfidf"),
    "ag-news": Subset(200, "tfidf"),
    "waimai-sentiment": Subset(200, "tfidf-characters"),
    "conll2003-ner": Subset(200),
    "mit-restaurant": Subset(200),
    "resume-ner": Subset(200),
    "cluener": Subset(500),
}
_load_splits = cache(load_dataset)


def sample_examples(corpus: Corpus, subset: Subset, seed: int) -> Corpus:
    generator = random.Random(seed)
    groups: dict[object, list[int]] = {}
    for index, target in enumerate(corpus.targets):
        groups.setdefault(target if subset.is_per_class else None, []).append(index)
    indices = [index for group in groups.values() for index in generator.sample(group, subset.size)]
    generator.shuffle(indices)
    return corpus.select(indices)


def score_system(name: str, system: str, seed: int) -> dict[str, float | None]:
    """Train `system`, a key of _COLUMNS, on one subset of the dataset `name`."""
    full_train, _, test = _load_splits(name)
    train, baseline = sample_examples(full_train, SUBSETS[name], seed), SUBSETS[name].baseline
    directory = CACHE_DIRECTORY / f"small-{name}-{seed}"
    if system == "minilm":
        return {"score": score_minilm(directory, train, test)}
    if system == "linear" and baseline:
        return {"score": score_baseline(baseline, train, test)}
    if system == "linear":
        return {"score": score_crfsuite(directory, train, test)}
    task = get_dataset(name).task
    pipeline = nlpkit.train(task, train, base=system, seed=seed, threads=1, quiet=True)
    report = nlpkit.evaluate(pipeline, test)
    return {"score": report.score, "calibration_error": report.to_dict().get("calibration_error")}


def get_result(name: str, system: str, seed: int) -> dict[str, float]:
    compute = partial(score_system, name, system, seed)
    result: dict[str, float] = get_cached(f"small-{name}-{system}-{seed}", compute)
    return result


def format_row(name: str) -> list[str]:
    def get_mean(system: str, key: str) -> float:
        return fmean(get_result(name, system, seed)[key] for seed in SEEDS)

    size, baseline, is_per_class = SUBSETS[name]
    scores = [
        f"{get_mean(system, 'score'):.1f}" if system != "minilm" or baseline == "tfidf" else ""
        for system in _COLUMNS
    ]
    example_count = f"{size} per class" if is_per_class else str(size)
    return [f"`{name}`", example_count, *scores, f"{get_mean('auto', 'calibration_error'):.3f}"]


def publish_small_data_table() -> None:
    header = ["Dataset", "Examples", *_COLUMNS.values(), "Calibration error"]
    rows = list(map(format_row, SUBSETS))
    publish_table("small-data", header, rows, ROOT / "docs" / "recipes.md")
