"""NumPy .npz archives of feature sequences. NumPy is imported only for such a file."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise
from tokenize import TokenError
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Record
from nlpkit.corpus.columns import LABEL, create_column_error, find_selected_column
from nlpkit.corpus.lines import InputFile, format_value, open_binary
from nlpkit.errors import NlpkitError

LABEL_KEYS = {*LABEL.aliases.split(), "value", "values", "targets"}
_PARSE_ERRORS = ValueError, EOFError, OSError, RuntimeError, MemoryError, SyntaxError, TokenError


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    if file.suffix != ".npz":
        return None
    arrays, field = load_arrays(file), builder.fields[1]
    names = list(arrays)
    index = find_selected_column(field, names, file.name)
    keys = [key for key in names if key.lower() in LABEL_KEYS] if index is None else [names[index]]
    if len(keys) != 1:
        raise create_column_error([field], names, file.name)
    labels = arrays.pop(keys[0])
    sequences = unpack_sequences(arrays, file.name)
    if labels.shape not in [(len(sequences),), (len(sequences), 1)]:
        raise NlpkitError(
            f"{file.name}: {len(sequences):,} sequences, but {format_value(keys[0])} has shape "
            f"{labels.shape}. Provide one {field.name} per sequence."
        )
    builder.notices.append("NumPy arrays")
    targets = labels.ravel().tolist()
    targets = [t.decode(errors="backslashreplace") if isinstance(t, bytes) else t for t in targets]
    return ((f"{file.name}, sequence {i + 1}", sequences[i], t) for i, t in enumerate(targets))


def load_arrays(file: InputFile) -> dict[str, Any]:
    import numpy as np

    with open_binary(file.path) as stream:
        content = io.BytesIO(stream.read())
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (*_PARSE_ERRORS, zipfile.BadZipFile, zlib.error):
        raise NlpkitError(
            f"{file.name}: not an .npz file of plain arrays. Object arrays need pickle, which can "
            "execute code. Save it with numpy.savez(path, *sequences, labels=labels)."
        ) from None


def unpack_sequences(arrays: dict[str, Any], file_name: str) -> list[Any]:
    """Return the sequences of one array each, or of one padded or concatenated array."""
    lengths = arrays.pop("lengths", None)
    if lengths is None and all(re.search(r"[0-9]$", key) for key in arrays):
        keys = sorted(arrays, key=lambda key: (len(key), key))  # arr_2 precedes arr_10
        if len(keys) != 1 or arrays[keys[0]].ndim < 3:
            return [arrays[key] for key in keys]
    batches = [array for array in arrays.values() if array.ndim > 1]
    if len(batches) == 1 and lengths is None:
        return list(batches[0])
    if len(batches) == 1 and lengths is not None and lengths.dtype.kind in "iu":
        batch, sizes = batches[0], lengths.ravel().tolist()
        if batch.ndim == 2 and sum(sizes) == len(batch) and min(sizes, default=0) > 0:
            return [batch[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        if len(sizes) == len(batch) and all(0 < size <= batch.shape[1] for size in sizes):
            return [frames[:size] for frames, size in zip(batch, sizes, strict=True)]
    raise NlpkitError(
        f"{file_name}: unknown layout of the arrays {format_value(list(arrays))}. Save an array "
        'per sequence, or one [sequences, steps, features] array with matching "lengths".'
    )
