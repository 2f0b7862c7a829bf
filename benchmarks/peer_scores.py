"""The peers' scores on any corpus, and the cache of accuracy results."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.benchmark_system import BenchmarkSystem, write_split
from benchmarks.measure import WORK_DIRECTORY
from nlpkit.corpus.examples import Corpus
from nlpkit.datasets.baselines import BASELINES
from nlpkit.evaluation import metrics
from nlpkit.text.tag_schemes import detect_scheme, to_iob2

CACHE_DIRECTORY = WORK_DIRECTORY / "accuracy"


def get_cached(name: str, compute: Callable[[], Any]) -> Any:
    """Return the result cached as `name`, calling `compute` if there is none."""
    path = CACHE_DIRECTORY / f"{name}.json"
    if not path.exists():
        print(f"computing {name}", file=sys.stderr)
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_bytes())


def score_baseline(baseline: str, train: Corpus, test: Corpus) -> float:
    return metrics.score_labels(test.targets, BASELINES[baseline](train, test)).score


def _predict_test(system: BenchmarkSystem, task: str, train: Corpus, test: Corpus) -> list[Any]:
    write_split(system.directory, f"{task}-train", train.inputs, train.targets)
    write_split(system.directory, f"{task}-test", test.inputs, test.targets)
    return system.predict_split(f"{task}-test")


def score_minilm(directory: Path, train: Corpus, test: Corpus) -> float:
    system = BenchmarkSystem("", "minilm", "int8", directory)
    return metrics.score_labels(test.targets, _predict_test(system, "classify", train, test)).score


def score_crfsuite(directory: Path, train: Corpus, test: Corpus) -> float:
    has_spans = detect_scheme(train.targets) is not None
    predictions = _predict_test(BenchmarkSystem("", "crf", "full", directory), "tag", train, test)
    if not has_spans:
        return metrics.score_plain_tags(test.targets, predictions).score
    return metrics.score_entities(test.targets, list(map(to_iob2, predictions))).score
