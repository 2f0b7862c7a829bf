"""Time and memory on long and worst-case input at 1x and 10x, under a memory limit.

Usage: python -m benchmarks.load. The last row needs CoNLL-2003 under $NLPKIT_DATA.
"""

import json
from collections.abc import Callable, Iterator

from benchmarks.measure import NLPKIT, WORK_DIRECTORY, measure_command, publish_table
from nlpkit.datasets.catalog import load_dataset

_MAX_MEGABYTES = 2000
_INPUT = WORK_DIRECTORY / "load.txt"
_TEXT_FACTORIES: dict[str, Callable[[int], str]] = {
    "a line of 1 MB": lambda scale: "the old mill near Leeds " * 41_666 * scale,
    "1 MB with no space": lambda scale: "abcdefghi" * 111_111 * scale,
    '20,000 "!"': lambda scale: "!" * 20_000 * scale,
    "10,000 lines of new words": lambda scale: "".join(
        f"We met X{n:x}a and y{n:x}b\n" for n in range(10_000 * scale)
    ),
}


def measure_cli(*arguments: object) -> str:
    run = measure_command([NLPKIT, *arguments], _MAX_MEGABYTES)
    return f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB"


def iter_rows() -> Iterator[list[str]]:
    for command in "tag", "classify":
        for name, create_text in _TEXT_FACTORIES.items():
            cells = []
            for scale in 1, 10:
                _INPUT.write_text(create_text(scale))
                cells.append(measure_cli(command, "-i", _INPUT))
            yield [f"`{command}`: {name}", *cells]

    corpus, path, cells = load_dataset("conll2003-ner").train, WORK_DIRECTORY / "load.jsonl", []
    for scale in 1, 10:
        with path.open("w") as file:
            for copy in range(
                scale
            ):  # each copy has distinct entity names, so the vocabulary grows
                for tokens, tags in zip(corpus.inputs, corpus.targets, strict=True):
                    pairs = zip(tokens, tags, strict=True)
                    renamed = [word + "abcdefghij"[copy] * (tag != "O") for word, tag in pairs]
                    print(json.dumps({"tokens": renamed, "tags": tags}), file=file)
        options = ["--preset", "fast", "--set", "epochs=1"]
        cells.append(
            measure_cli("train", "tag", path, "-o", WORK_DIRECTORY / "load.nlpkit", *options)
        )
    yield ["`train tag --preset fast`: an epoch of CoNLL-2003", *cells]


if __name__ == "__main__":
    WORK_DIRECTORY.mkdir(exist_ok=True)
    publish_table("load", ["Input at 1x", "1x", "10x"], iter_rows())
