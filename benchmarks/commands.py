"""Time every command on a small input and on one 100 times larger, and the CLI against pipe().

Usage: python -m benchmarks.commands. It needs the recipes' corpora, and `benchmarks/run tag` first.
"""

import csv
import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import nlpkit
from benchmarks.compare import FAST_TAGGER
from benchmarks.measure import NLPKIT, WORK_DIRECTORY, measure_command, publish_table
from nlpkit.corpus.writer import format_corpus
from nlpkit.datasets.catalog import load_dataset

SMALL, LARGE = 100, 10_000  # examples
_FORMATS = {
    "ewt-pos": ["conll", "conllu", "jsonl"],
    "pros-cons": ["csv", "jsonl", "fasttext"],
    "tatoeba-zh-en": ["tsv", "jsonl"],
}
_COMMANDS = [
    *(f"convert tag ewt-pos.{extension}" for extension in _FORMATS["ewt-pos"]),
    *(f"convert classify pros-cons.{extension}" for extension in _FORMATS["pros-cons"]),
    *(f"convert translate tatoeba-zh-en.{extension}" for extension in _FORMATS["tatoeba-zh-en"]),
    "check tag ewt-pos.conll",
    "check classify pros-cons.csv",
    "check classify pros-cons.csv --labels",
    "evaluate en-pos ewt-pos.conllu",
    "evaluate en-sentiment pros-cons.csv --report report.html",
    "tag -i ewt-pos.txt",
    "tag -i ewt-pos.txt --format jsonl",
    "tag -i ewt-pos.txt --redact",
    "tag -i ewt-pos.document",
    "tag -i tatoeba-zh-en.txt",
    "tag -i tatoeba-zh-en.txt --redact",
    "classify -i pros-cons.csv --format csv",
    "classify -i prompts.txt --explain",
    "classify -i tatoeba-zh-en.txt",
    "encode -i pros-cons.txt",
    "suggest en-sentiment -i pros-cons.txt -n 50",
    "translate -i tatoeba-zh-en.txt",
    "forecast -m forecast.nlpkit series.csv",
    "generate -m lm.nlpkit -i prompts.txt --max-tokens 20",
]
_PIPE_SCRIPT = """
import nlpkit, sys
for document in nlpkit.load("en-ner").pipe(open(sys.argv[1], encoding="utf-8").read().split("\\n")):
    document.entities
"""


def write_inputs(size: int) -> Path:
    directory = WORK_DIRECTORY / f"commands-{size}"
    directory.mkdir(parents=True, exist_ok=True)
    for name, formats in _FORMATS.items():
        train = load_dataset(name).train
        indices = random.Random(0).sample(range(len(train)), len(train))
        corpus = replace(train.select(islice(cycle(indices), size)), column=None)
        for extension in formats:
            content = format_corpus(corpus, extension).encode()
            (directory / f"{name}.{extension}").write_bytes(content)
        texts = [item if isinstance(item, str) else " ".join(item) for item in corpus.inputs]
        (directory / f"{name}.txt").write_text("\n".join(texts), "utf-8")
        (directory / f"{name}.document").write_text(" ".join(texts), "utf-8")
    sentences = (directory / "ewt-pos.txt").read_text("utf-8").split("\n")
    (directory / "prompts.txt").write_text("\n".join(sentences[: size // 20]), "utf-8")
    with (directory / "series.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["value"], *([n % 7 + n / 100] for n in range(size))])
    for task, data in ("forecast", "series.csv"), ("lm", "ewt-pos.txt"):
        small_directory, model = WORK_DIRECTORY / f"commands-{SMALL}", directory / f"{task}.nlpkit"
        if not model.exists():
            nlpkit.train(task, small_directory / data, output=model, epochs=1, quiet=True)
    return directory


def time_command(command: str, directory: Path) -> float:
    arguments = [directory / word if "." in word else word for word in command.split()]
    return measure_command([NLPKIT, *arguments]).seconds


def iter_rows(directories: list[Path]) -> Iterator[list[str]]:
    for command in _COMMANDS:
        yield [f"`{command}`", *(f"{time_command(command, path):.2f}" for path in directories)]
    script = [sys.executable, "-c", _PIPE_SCRIPT]
    runs = (measure_command([*script, path / "ewt-pos.txt"]) for path in directories)
    yield ["`pipe()` on `ewt-pos.txt`, reading entities", *(f"{run.seconds:.2f}" for run in runs)]


def iter_scaling_rows(directory: Path) -> Iterator[list[str]]:
    """Yield the times of tagging three copies of the large input on one thread and on two."""
    text = (directory / "ewt-pos.txt").read_text("utf-8")
    (directory / "copies.txt").write_text("\n".join([text] * 3), "utf-8")
    for title, model in ("`en-ner`", "en-ner"), ("`fast`", FAST_TAGGER.path):
        command = [NLPKIT, "tag", "-m", model, "-i", directory / "copies.txt", "--threads"]
        one, two = (measure_command([*command, count]).seconds for count in (1, 2))
        yield [title, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"]


def iter_training_rows(directory: Path) -> Iterator[list[str]]:
    """One step on the small input, which is also the dev set, leaves only the fixed cost."""
    for task, data in ("classify", "pros-cons.csv"), ("tag", "ewt-pos.conll"):
        options = f"--preset fast --set epochs=1 --set batch_size={SMALL}"
        command = f"train {task} {data} --dev {data} -o fixed.nlpkit {options}"
        yield [f"`train {task}`", f"{time_command(command, directory):.1f} s"]


if __name__ == "__main__":
    small_directory, large_directory = map(write_inputs, (SMALL, LARGE))
    FAST_TAGGER.get_training_seconds()
    header = ["Model", "One thread", "Two threads", "Speedup"]
    publish_table("threads", header, iter_scaling_rows(large_directory))
    publish_table("fixed-cost", ["Command", "Fixed cost"], iter_training_rows(small_directory))
    header = ["Seconds for", f"{SMALL} examples", f"{LARGE:,}"]
    publish_table("commands", header, iter_rows([small_directory, large_directory]))
