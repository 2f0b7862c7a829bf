"""The subwords, sizes and output lengths of nlpkit's translator, which the peers reproduce."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from sentencepiece import SentencePieceProcessor


class Reference(NamedTuple):
    source: SentencePieceProcessor
    target: SentencePieceProcessor
    parameter_count: int
    settings: dict[str, Any]
    output_lengths: dict[str, int]  # the length of nlpkit's translation of each test sentence


def load_reference(directory: Path) -> Reference:
    sides = (
        SentencePieceProcessor(str(directory / f"{side}.pieces")) for side in ("source", "target")
    )
    return Reference(*sides, *json.loads((directory / "reference.json").read_bytes()))
