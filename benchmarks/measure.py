"""Single-threaded measurement of a command, and output of tables to the docs."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
WORK_DIRECTORY = ROOT / "benchmarks" / "work"
PAGE = ROOT / "docs" / "benchmarks.md"
NLPKIT = Path(sys.executable).with_name("nlpkit")

# A child inherits its parent's peak RSS, so a small intermediate process starts the command.
_MONITOR = """
import os, resource, subprocess, sys, time
limit = int(sys.argv[2])
if limit: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[3:]).pid, 0)
with open(sys.argv[1], "w") as file: print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""


class Measurement(NamedTuple):
    seconds: float  # of the whole process
    megabytes: float  # its peak resident memory
    output: bytes


def measure_command(command: Sequence[object], max_megabytes: int = 0) -> Measurement:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS")}
    environment |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    with tempfile.NamedTemporaryFile() as report:
        arguments = [sys.executable, "-Sc", _MONITOR, report.name, max_megabytes << 20, *command]
        process = subprocess.run(
            list(map(str, arguments)), capture_output=True, env=environment, cwd=ROOT
        )
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{process.stderr.decode()[-3000:]}")
        seconds, kilobytes = map(float, report.read().split())
    return Measurement(seconds, kilobytes / 1024, process.stdout)


def publish_table(
    name: str, header: Sequence[str], rows: Iterable[Sequence[str]], page: Path = PAGE
) -> None:
    """Print a table, and write it between the two `name` markers in `page`."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    print(table, flush=True)
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    text, count = re.subn(
        f"(?s){opening}.*?{closing}", lambda _: opening + table + closing, page.read_text("utf-8")
    )
    if count != 1:
        sys.exit(f"{page} has no markers for the table {name}")
    page.write_text(text, "utf-8")
