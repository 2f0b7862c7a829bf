"""Sequences of feature vectors, such as sensor readings, as float32 [steps, features]."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpkit.corpus.columns import TEXT, create_column_error, find_selected_column
from nlpkit.corpus.formats.jsonl import iter_json_items
from nlpkit.corpus.formats.npz import LABEL_KEYS, load_arrays, unpack_sequences
from nlpkit.corpus.lines import InputFile, format_limit, format_value
from nlpkit.corpus.options import DEFAULT_OPTIONS, ReadOptions
from nlpkit.errors import NlpkitError
from nlpkit.files import AnyPath
from nlpkit.limits import MAX_EXAMPLE_TOKENS

Frames = NDArray[np.float32]


def parse_sequence(value: Any, location: str, feature_count: int | None = None) -> Frames:
    """Return a validated [steps, features] array. A flat list has one feature per step."""
    try:
        array = np.asarray(value)
    except ValueError, TypeError:
        array = np.empty(0)
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        expected = "numbers of shape [steps, features]"
        raise NlpkitError(f"{location}: expected {expected}, found {format_value(value)}.")
    with np.errstate(over="ignore"):
        frames = np.ascontiguousarray(array.reshape(len(array), -1), dtype=np.float32)
    if len(frames) > MAX_EXAMPLE_TOKENS:
        raise NlpkitError(f"{location}: {format_limit('sequence', MAX_EXAMPLE_TOKENS, 'steps')}")
    if feature_count not in (None, frames.shape[1]):
        cause = f"each step has {frames.shape[1]} features, expected {feature_count}"
        raise NlpkitError(f"{location}: {cause}. Use the shape [steps, features].")
    if not (is_finite := np.isfinite(frames).all(axis=1)).all():
        step = is_finite.argmin() + 1
        raise NlpkitError(f"{location}: step {step} has NaN or overflows float32. Correct it.")
    return frames


def read_sequences(path: AnyPath, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[Frames]:
    """Yield the sequences of an .npz or JSON Lines file for prediction, ignoring any labels."""
    file, field = InputFile(path, options.encoding), replace(TEXT, column=options.text_column)
    if file.suffix == ".npz":
        arrays = {key: a for key, a in load_arrays(file).items() if key.lower() not in LABEL_KEYS}
        for number, frames in enumerate(unpack_sequences(arrays, file.name), 1):
            yield parse_sequence(frames, f"{file.name}, sequence {number}")
        return
    for location, item in iter_json_items(file):
        location = f"{file.name}:{location}" if isinstance(location, int) else location
        if isinstance(item, Mapping):
            keys = list(item)
            index = find_selected_column(field, keys, location)
            list_indices = [i for i, key in enumerate(keys) if isinstance(item[key], list)]
            matches = [i for i in field.match_names(keys) if i in list_indices] or list_indices
            if index is None and len(matches) != 1:
                raise create_column_error([field], keys, location)
            item = item[keys[matches[0] if index is None else index]]
        yield parse_sequence(item, location)
