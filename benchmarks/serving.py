"""Load on `nlpkit serve` and on spaCy behind the same stack: 32 clients, one sentence a request.

Usage: python -m benchmarks.serving SPACY_MODEL, such as the directory of en_core_web_sm. It needs
Linux, the peers' environment that benchmarks/run creates, and the corpus ewt-pos.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.measure import NLPKIT, ROOT, WORK_DIRECTORY, measure_command, publish_table
from nlpkit.datasets.catalog import load_dataset

_CLIENT_COUNT = 32
_WARMUP_FRACTION = 1 / 6  # of the run, after which memory is first read


def create_request(text: str) -> bytes:
    body = json.dumps({"texts": [text]}).encode()
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_megabytes(process_id: int) -> float:
    pages = int(Path(f"/proc/{process_id}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def read_cpu_seconds(process_id: int) -> float:
    fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def run_client(
    port: int, requests: Iterator[tuple[str, bytes]], deadline: float
) -> list[tuple[float, bool]]:
    """Return the latency of each request, and whether its response had the result for its text."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    samples = []
    while (start := time.perf_counter()) < deadline:
        text, request = next(requests)
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        is_correct = head[9:12] == b"200" and json.loads(body)["results"][0]["text"] == text
        samples.append((time.perf_counter() - start, is_correct))
    writer.close()
    return samples


async def measure_load(process_id: int, port: int, texts: list[str], seconds: float) -> list[str]:
    requests = cycle([(text, create_request(text)) for text in texts])
    start_cpu_seconds, deadline = read_cpu_seconds(process_id), time.perf_counter() + seconds
    clients = asyncio.gather(*(run_client(port, requests, deadline) for _ in range(_CLIENT_COUNT)))
    await asyncio.sleep(_WARMUP_FRACTION * seconds)
    early_megabytes = read_megabytes(process_id)
    samples = [sample for client_samples in await clients for sample in client_samples]
    percentiles = statistics.quantiles((latency for latency, _ in samples), n=100)
    return [
        f"{len(samples) / seconds:,.0f}",
        f"{len(samples) / (read_cpu_seconds(process_id) - start_cpu_seconds):,.0f}",
        f"{1000 * percentiles[49]:.0f} ms, {1000 * percentiles[98]:.0f} ms",
        str(sum(not is_correct for _, is_correct in samples)),
        f"{early_megabytes:.0f} MB, {read_megabytes(process_id):.0f} MB",
    ]


def measure_server(command: list[object], texts: list[str], seconds: float) -> list[str]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS")}
    environment |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    with subprocess.Popen(
        list(map(str, command)), stderr=subprocess.PIPE, text=True, env=environment, cwd=ROOT
    ) as process:
        try:
            log = ""
            while not (match := re.search(r"http://127\.0\.0\.1:(\d+)", log)):
                if not (line := process.stderr.readline()):
                    raise SystemExit(f"{command} failed:\n{log}")
                log += line
            return asyncio.run(measure_load(process.pid, int(match[1]), texts, seconds))
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spacy_model")
    parser.add_argument("--peer-python", default=ROOT / "benchmarks" / ".venv" / "bin" / "python")
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    texts = list(map(" ".join, load_dataset("ewt-pos").train.inputs))
    peer = [arguments.peer_python, "-m", "benchmarks.systems.spacy_server", arguments.spacy_model]
    models = {"en-ner": "en-ner", "en-ner-fast": WORK_DIRECTORY / "en-ner-fast.nlpkit"}
    if not Path(models["en-ner-fast"]).exists():
        measure_command([NLPKIT, "recipe", "run", "en-ner-fast", "-o", models["en-ner-fast"]])
    commands = {f"`{name}`": [NLPKIT, "serve", path, "--port", 0] for name, path in models.items()}
    commands["spaCy"] = peer
    header = ["Model", "Requests/s", "Per CPU second", "Latency: median, 99%", "Errors"]
    header.append("Memory: at 10 s, at 60 s")
    rows = [[name, *measure_server(c, texts, arguments.seconds)] for name, c in commands.items()]
    publish_table("serving", header, rows, ROOT / "docs" / "serving.md")


if __name__ == "__main__":
    main()
