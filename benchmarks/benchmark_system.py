"""The main process's interface to a benchmarked system, and the data splits that systems share."""

import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import ROOT, WORK_DIRECTORY, Measurement, measure_command

_PEERS_PYTHON = ROOT / "benchmarks" / ".venv" / "bin" / "python"
_MAX_PASS_COUNT, _MAX_PASS_SECONDS = 5, 20  # a slow system gets fewer passes


@dataclass(frozen=True)
class BenchmarkSystem:
    title: str
    module: str  # a module of benchmarks.systems
    variant: str
    directory: Path = WORK_DIRECTORY  # holds the data and the model

    @property
    def path(self) -> Path:
        return self.directory / f"{self.module}-{self.variant.partition(':')[0]}"

    @property
    def megabytes(self) -> float:
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        return sum(file.stat().st_size for file in files if file.is_file()) / 1e6

    def run(self, action: str, split: str = "") -> Measurement:
        python = sys.executable if self.module == "nlpkit_model" else _PEERS_PYTHON
        variant = self.variant.partition(":")[0] if action == "train" else self.variant
        arguments = [self.directory, self.module, variant, action, split]
        return measure_command([python, "-m", "benchmarks.worker", *arguments])

    def get_training_seconds(self) -> float:
        """Return the training time. Train the model first, unless it is cached in `directory`."""
        seconds_path = self.path.with_name(f"{self.path.name}.seconds")
        if not seconds_path.exists():
            print(f"training {self.path.name}", file=sys.stderr)
            seconds_path.write_text(str(self.run("train").seconds))
        return float(seconds_path.read_text())

    def predict_split(self, split: str) -> list[Any]:
        self.get_training_seconds()
        outputs: list[Any] = json.loads(self.run("pass", split).output)[1]
        return outputs

    def time_prediction(self, split: str) -> float:
        """Return the median seconds of a first pass over `split`, each in a new process."""
        self.get_training_seconds()
        seconds: list[float] = []
        while len(seconds) < _MAX_PASS_COUNT and sum(seconds) < _MAX_PASS_SECONDS:
            seconds.append(json.loads(self.run("pass", split).output)[0])
        return statistics.median(seconds)


def write_split(directory: Path, name: str, inputs: list[Any], targets: list[Any]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{name}.json").write_text(json.dumps([inputs, targets]))
