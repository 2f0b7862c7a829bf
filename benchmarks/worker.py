"""Run one action of one system in a new process, and print the result as JSON.

Usage: python -m benchmarks.worker DIRECTORY SYSTEM VARIANT train|pass|single|first [SPLIT]
"""

import json
import statistics
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.systems import read_split

_LATENCY_SAMPLE_COUNT = 500


def run_action(directory: Path, system: str, variant: str, action: str, split: str = "") -> Any:
    module = import_module(f"benchmarks.systems.{system}")
    if action == "train":
        return module.train(directory, variant)
    predict, (inputs, _) = module.load(directory, variant), read_split(directory, split)

    def time_prediction(items: list[Any]) -> tuple[float, list[Any]]:
        start = time.perf_counter()
        outputs = predict(items)
        return time.perf_counter() - start, outputs

    if action == "pass":
        return time_prediction(inputs)
    if action == "single":
        return statistics.median(
            time_prediction([item])[0] for item in inputs[:_LATENCY_SAMPLE_COUNT]
        )
    return predict(inputs[:1])


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = run_action(Path(sys.argv[1]), *sys.argv[2:])
    print(json.dumps(result))
