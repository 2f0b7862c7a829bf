"""The test scores of the bundled models with int8 and with float32 arithmetic."""

from typing import Any

from msgspec.structs import replace

import nlpkit
from benchmarks.bundled import TEST_SETS, TestSet, map_labels
from benchmarks.measure import publish_table
from nlpkit.datasets.catalog import load_dataset
from nlpkit.inference.runner import OnnxRunner
from nlpkit.training.export import export_graphs
from nlpkit.training.networks import restore_network

_DATASETS = ("wikigold-ner", "ewt-pos", "amazon-sentences", "uner-zh-ner", "waimai-sentiment")


def create_pipeline(name: str, int8: bool) -> Any:
    pipeline = nlpkit.load(name)
    model = pipeline.model.copy(replace(pipeline.settings, int8=int8, min_score=None))
    model.graphs = export_graphs(restore_network(model))
    return type(pipeline)(model, OnnxRunner(model))


def format_row(test_set: TestSet) -> list[str]:
    corpus = load_dataset(test_set.dataset).test
    corpus = map_labels(corpus, test_set.label_map) if test_set.label_map else corpus
    pipelines = (create_pipeline(test_set.model, int8) for int8 in (True, False))
    scores = [f"{nlpkit.evaluate(pipeline, corpus).score:.2f}" for pipeline in pipelines]
    return [f"`{test_set.model}`", f"`{test_set.dataset}`", *scores]


if __name__ == "__main__":
    test_sets = [item for item in TEST_SETS if item.dataset in _DATASETS and not item.case]
    rows = map(format_row, [*test_sets, TestSet("zh-en", "tatoeba-zh-en")])
    publish_table("int8", ["Model", "Test split", "int8", "float32"], rows)
