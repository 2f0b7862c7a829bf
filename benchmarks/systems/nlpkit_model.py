"""nlpkit. A variant is a model name with an optional beam size or mode: translate:1, tag:raw."""

from pathlib import Path
from typing import Any

import nlpkit
from benchmarks.systems import Predict, read_split


def train(directory: Path, variant: str) -> None:
    """A model's name is its task, optionally with a preset and an epoch count: tag-fast-3."""
    task, *options = variant.split("-")
    training, dev = (
        list(zip(*read_split(directory, f"{task}-{p}"), strict=True)) for p in ("train", "dev")
    )
    settings: dict[str, Any] = dict(zip(("preset", "epochs"), options, strict=False))
    output = directory / f"nlpkit_model-{variant}"
    nlpkit.train(task, training, dev=dev or None, output=output, threads=1, **settings)


def load(directory: Path, variant: str) -> Predict:
    name, _, mode = variant.partition(":")
    pipeline = nlpkit.load(directory / f"nlpkit_model-{name}")
    if pipeline.task == "translate":
        return lambda texts: [r.translation for r in pipeline.pipe(texts, beam=int(mode))]
    if pipeline.task == "classify":
        return lambda texts: [result.label for result in pipeline.pipe(texts)]
    if mode == "raw":
        return lambda texts: [
            [(e.start, e.end, e.label, e.score) for e in document.entities]
            for document in pipeline.pipe(texts)
        ]
    if mode == "scores":
        return lambda sentences: [(d.tags, len(d.entities)) for d in pipeline.pipe(sentences)]
    return lambda sentences: [document.tags for document in pipeline.pipe(sentences)]
