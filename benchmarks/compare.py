"""Compare nlpkit with its peers on the same data and one thread. benchmarks/run starts this."""

import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

import nlpkit
from benchmarks.benchmark_system import BenchmarkSystem, write_split
from benchmarks.measure import WORK_DIRECTORY, measure_command, publish_table
from benchmarks.plot import plot_points
from benchmarks.small_data import SUBSETS, sample_examples
from benchmarks.systems import read_split
from nlpkit.datasets.catalog import get_dataset, load_dataset
from nlpkit.evaluation import metrics
from nlpkit.text.tag_schemes import to_iob2

SMALL_DIRECTORY = WORK_DIRECTORY / "small"
TAGGER = BenchmarkSystem("nlpkit", "nlpkit_model", "tag")
FAST_TAGGER = BenchmarkSystem("nlpkit, fast", "nlpkit_model", "tag-fast")
CRF = BenchmarkSystem("CRFsuite", "crf", "full")
SPACY = BenchmarkSystem("spaCy", "spacy_ner", "ner")
MINILM_TAGGER = BenchmarkSystem("MiniLM, fine-tuned", "minilm_tagger", "ner")
CLASSIFIER = BenchmarkSystem("nlpkit", "nlpkit_model", "classify")
FAST_CLASSIFIER = BenchmarkSystem("nlpkit, fast", "nlpkit_model", "classify-fast")
TFIDF = BenchmarkSystem("TF-IDF", "tfidf", "both")
_EPOCH_COUNTS = range(3, 13)


def write_splits(dataset: str, is_small: bool = False) -> None:
    """Write the splits, and "unseen" (dev and test), on which speed is measured.

    With `is_small`, the training split is a subset and the dev split is empty.
    """
    task, (train, dev, test) = get_dataset(dataset).task, load_dataset(dataset)
    corpora = {"train": train, "dev": dev, "test": test, "unseen": dev + test if dev else test}
    if is_small:
        corpora |= {"train": sample_examples(train, SUBSETS[dataset], 0), "dev": test.select([])}
    splits = {f"{task}-{name}": (data.inputs, data.targets) for name, data in corpora.items()}
    if task == "tag":
        splits["tag-raw"] = list(map(" ".join, corpora["unseen"].inputs)), []
        splits["tag-one"] = ["Ada Lovelace was born in London."], []
    for name, content in splits.items():
        write_split(SMALL_DIRECTORY if is_small else WORK_DIRECTORY, name, *content)


def score_system(system: BenchmarkSystem, split: str) -> float:
    predictions, (_, targets) = system.predict_split(split), read_split(system.directory, split)
    if split.startswith("tag"):
        return metrics.score_entities(targets, list(map(to_iob2, predictions))).score
    return metrics.score_labels(targets, predictions).score


def measure_throughput(system: BenchmarkSystem, split: str) -> float:
    inputs, _ = read_split(system.directory, split)
    word_count = sum(len(item.split() if isinstance(item, str) else item) for item in inputs)
    return word_count / system.time_prediction(split)


def format_throughput(words_per_second: float) -> str:
    return f"{words_per_second / 1000:,.{int(words_per_second < 1e5)}f}k"


def compare_systems(
    table: str, task: str, systems: list[BenchmarkSystem], directory: Path = WORK_DIRECTORY
) -> dict[str, tuple[float, float]]:
    """Publish `table`. Return each system's score and words per second."""
    points, rows = {}, []
    for system in (replace(system, directory=directory) for system in systems):
        score = score_system(system, f"{task}-test")
        speed = measure_throughput(system, f"{task}-unseen")
        points[system.title] = score, speed
        costs = f"{system.get_training_seconds():.0f} s", f"{system.megabytes:.1f} MB"
        rows.append([system.title, f"{score:.1f}", format_throughput(speed), *costs])
    metric = "F1" if task == "tag" else "Accuracy"
    publish_table(table, ["", metric, "Words/s", "Training", "File"], rows)
    return points


def compare_small_taggers() -> None:
    write_splits("conll2003-ner", is_small=True)
    systems = [TAGGER, FAST_TAGGER, MINILM_TAGGER, SPACY, CRF]
    compare_systems("small-tag", "tag", systems, SMALL_DIRECTORY)
    rows = []
    for system in TAGGER, MINILM_TAGGER, SPACY:
        raw = replace(system, variant=f"{system.variant}:raw", directory=SMALL_DIRECTORY)
        rows.append(
            [
                system.title,
                format_throughput(measure_throughput(raw, "tag-raw")),
                f"{1000 * json.loads(raw.run('single', 'tag-raw').output):.2f} ms",
                f"{statistics.median(raw.run('first', 'tag-one').seconds for _ in range(5)):.2f} s",
                f"{raw.run('pass', 'tag-raw').megabytes:.0f} MB",
            ]
        )
    script = "import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'; import onnxruntime"
    import_seconds = [measure_command([sys.executable, "-c", script]).seconds for _ in range(5)]
    rows.append(["`import onnxruntime`", "", "", f"{statistics.median(import_seconds):.2f} s", ""])
    publish_table("raw", ["", "Words/s", "One sentence", "Cold start", "Peak memory"], rows)


def compare_small_classifiers() -> None:
    write_splits("banking77", is_small=True)
    minilm = BenchmarkSystem("MiniLM, logistic regression", "minilm", "int8")
    systems = [
        CLASSIFIER,
        FAST_CLASSIFIER,
        minilm,
        BenchmarkSystem("SetFit", "set_fit", "2"),
        TFIDF,
    ]
    compare_systems("small-classify", "classify", systems, SMALL_DIRECTORY)


def compare_taggers() -> None:
    write_splits("conll2003-ner")
    basic_crf = BenchmarkSystem("CRFsuite, fewer features", "crf", "basic")
    points = compare_systems("tag", "tag", [TAGGER, FAST_TAGGER, CRF, basic_crf, SPACY])
    plot_points("tag", "F1", points)
    rows = []
    for system in TAGGER, FAST_TAGGER:
        speed = measure_throughput(
            replace(system, variant=f"{system.variant}:scores"), "tag-unseen"
        )
        rows.append([system.title, format_throughput(speed)])
    publish_table("scores", ["With entities and their scores", "Words/s"], rows)
    header = ["Peer", "Its dev F1", "Its time", "nlpkit's time"]
    publish_table("race", header, map(measure_time_to_score, (CRF, SPACY)))


def measure_time_to_score(peer: BenchmarkSystem) -> list[str]:
    """Return the table row for the fast preset's shortest run that reaches the peer's dev F1."""
    target_score, result = score_system(peer, "tag-dev"), "not reached"
    for epochs in _EPOCH_COUNTS:
        system = BenchmarkSystem("", "nlpkit_model", f"tag-fast-{epochs}")
        if (score := score_system(system, "tag-dev")) >= target_score:
            result = f"{system.get_training_seconds():.0f} s (`epochs={epochs}`: {score:.1f})"
            break
    return [peer.title, f"{target_score:.1f}", f"{peer.get_training_seconds():.0f} s", result]


def compare_classifiers() -> None:
    write_splits("sst2")
    fast_text = BenchmarkSystem("fastText", "fast_text", "bigrams")
    points = compare_systems(
        "classify", "classify", [CLASSIFIER, FAST_CLASSIFIER, TFIDF, fast_text]
    )
    plot_points("classify", "Accuracy", points)


def compare_translators() -> None:
    write_splits("multi30k-de-en")
    translator = BenchmarkSystem("nlpkit", "nlpkit_model", "translate")
    texts, _ = read_split(WORK_DIRECTORY, "translate-test")
    translator.get_training_seconds()
    write_reference(nlpkit.load(translator.path), texts)
    rows = []
    for system in translator, BenchmarkSystem("CTranslate2", "ctranslate", "int8"):
        beams = (replace(system, variant=f"{system.variant}:{beam}") for beam in (1, 5))
        speeds = [f"{len(texts) / beam.time_prediction('translate-test'):,.0f}" for beam in beams]
        rows.append([system.title, *speeds])
    publish_table("translate", ["", "Greedy, sentences/s", "Beam 5"], rows)


def write_reference(translator: Any, texts: list[str]) -> None:
    model = translator.model
    for side, content in model.subwords.items():
        (WORK_DIRECTORY / f"{side}.pieces").write_bytes(content)
    encode = translator.target_tokenizer.encode
    lengths = {r.text: len(encode(r.translation)) for r in translator.pipe(texts)}
    parameters = sum(array.size for array in model.weights.values())
    (WORK_DIRECTORY / "reference.json").write_bytes(
        msgspec.json.encode([parameters, translator.settings, lengths])
    )


COMPARISONS: dict[str, Callable[[], None]] = {
    "small-tag": compare_small_taggers,
    "small-classify": compare_small_classifiers,
    "tag": compare_taggers,
    "classify": compare_classifiers,
    "translate": compare_translators,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(COMPARISONS)))
def main(names: tuple[str, ...]) -> None:
    """Run NAMES, or all comparisons. Models are cached in benchmarks/work: delete it to retrain."""
    try:
        for name in names or COMPARISONS:
            COMPARISONS[name]()
    except nlpkit.NlpkitError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
