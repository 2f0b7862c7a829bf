"""The systems that are compared. Each module runs in its own process, and has two functions:

    train(directory: Path, variant: str) -> None
    load(directory: Path, variant: str) -> Predict

`directory` holds the data as JSON, and the models.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Predict = Callable[[list[Any]], list[Any]]


def read_split(directory: Path, name: str) -> tuple[list[Any], list[Any]]:
    """Return the inputs and targets of a split such as tag-train."""
    inputs, targets = json.loads((directory / f"{name}.json").read_bytes())
    return inputs, targets
