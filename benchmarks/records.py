"""The predict commands on records: CPU time relative to pipe(), and memory on a million rows.

Usage: python -m benchmarks.records. It needs the corpus pros-cons.
"""

import resource
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.measure import NLPKIT, ROOT, WORK_DIRECTORY, measure_command, publish_table
from nlpkit.datasets.catalog import load_dataset
from nlpkit.records.writer import write_records

_TIMED_ROW_COUNT, _LARGE_ROW_COUNT = 50_000, 1_000_000
# pipe() computes a document's fields lazily, so the script reads those that the command writes.
_PIPE_SCRIPT = """
import nlpkit, operator, sys
model, path, *fields = sys.argv[1:]
lines = (line.rstrip("\\n") for line in open(path, encoding="utf-8"))
for values in map(operator.attrgetter(*fields), nlpkit.load(model).pipe(lines)): pass
"""
_CASES = [
    ("classify", "en-sentiment", "csv", "csv", ["label"]),
    ("classify", "en-sentiment", "jsonl", "jsonl", ["label"]),
    ("classify", "en-sentiment", "csv", "xlsx", ["label"]),
    ("tag", "en-ner", "csv", "csv", ["entities"]),
    ("tag", "en-ner", "jsonl", "jsonl", ["tokens", "entities"]),
]


def write_input(texts: list[str], row_count: int, extension: str) -> Path:
    path = WORK_DIRECTORY / f"records-{row_count}.{extension}"
    rows = enumerate(islice(cycle(texts), row_count))
    if extension == "txt":
        path.write_text("".join(f"{text}\n" for _, text in rows), "utf-8")
    else:
        write_records(({"id": i, "user": f"@user{i}", "text": text} for i, text in rows), path)
    return path


def measure_usage(*command: object) -> tuple[float, float]:
    """Return CPU seconds, which other processes affect less than elapsed time, and megabytes."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    megabytes = measure_command(command).megabytes
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start, megabytes


def iter_rows() -> Iterator[list[str]]:
    texts = [" ".join(text.split()) for text in load_dataset("pros-cons").train.inputs]
    lines_path = write_input(texts, _TIMED_ROW_COUNT, "txt")
    for index, (command, model, input_format, output_format, fields) in enumerate(_CASES):
        pipe_seconds, _ = measure_usage(
            sys.executable, "-c", _PIPE_SCRIPT, model, lines_path, *fields
        )
        arguments = NLPKIT, command, "-o", WORK_DIRECTORY / f"records-output.{output_format}", "-i"
        seconds, megabytes = measure_usage(
            *arguments, write_input(texts, _TIMED_ROW_COUNT, input_format)
        )
        cells = [f"{seconds:.1f} s", f"{seconds / pipe_seconds:.2f}", f"{megabytes:.0f} MB", ""]
        if index == 0:
            path = write_input(texts, _LARGE_ROW_COUNT, input_format)
            cells[-1] = f"{measure_usage(*arguments, path)[1]:.0f} MB"
        yield [f"`{command}`, .{input_format} to .{output_format}", *cells]


if __name__ == "__main__":
    WORK_DIRECTORY.mkdir(exist_ok=True)
    header = [f"{_TIMED_ROW_COUNT:,} rows", "CPU time", "Relative to `pipe()`", "Memory"]
    header.append(f"Memory on {_LARGE_ROW_COUNT:,} rows")
    publish_table("records", header, iter_rows(), ROOT / "docs" / "predicting.md")
