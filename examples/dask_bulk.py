"""Predict on text files with Dask: `python dask_bulk.py MODEL 'texts/*.txt' OUTPUT_DIRECTORY`.

Writes one line of JSON per input line. Requires `pip install "dask[distributed]"`.
"""

import json
import sys
from collections.abc import Iterable
from typing import Any

import dask.bag
from dask.distributed import Client

import nlpkit


def predict_lines(lines: Iterable[str], pipeline: Any) -> list[str]:
    results = pipeline.pipe(line.removesuffix("\n") for line in lines)
    return [json.dumps(result.to_dict(), ensure_ascii=False) for result in results]


def main(model: str, pattern: str, output_directory: str) -> None:
    # For a real cluster, give Client the address of its scheduler instead.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        pipeline = dask.delayed(nlpkit.load(model), traverse=False)  # sent once to each worker
        lines = dask.bag.read_text(pattern, encoding="utf-8-sig")
        lines.map_partitions(predict_lines, pipeline).to_textfiles(
            f"{output_directory}/*.jsonl", encoding="utf-8"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
