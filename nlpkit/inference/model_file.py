"""Saving and loading a model as one zip file. docs/model-file.md describes the format."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from nlpkit.errors import NlpkitError
from nlpkit.files import AnyPath, open_output
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Graph, Model, ModelMetadata
from nlpkit.inference.model_schema import (
    FORMAT_VERSION,
    METADATA_KEYS,
    SETTING_KEYS,
    map_tensor_name,
)

MAX_MODEL_BYTES = 1 << 30
_CHECKSUM_SIZE = 8  # the zip comment, which ends the file
_MAX_COMPRESSION_RATIO = 50  # tensors are stored uncompressed, so a valid file is far below this
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError, safetensors.SafetensorError),
    *(EOFError, KeyError, OSError, RuntimeError, ValueError, TypeError, AttributeError),
)


class _Contents(msgspec.Struct):
    """A file's members, decoded but still under the file's own keys."""

    metadata: dict[str, Any]
    vocabularies: dict[str, list[str | int]]
    weights: dict[str, Array]
    tables: dict[str, Array]
    subwords: dict[str, bytes]
    graphs: dict[str, bytes]


def save_model(model: Model, path: AnyPath) -> None:
    initializers = {name: graph.initializers for name, graph in model.graphs.items()}
    metadata = encode_metadata(model.metadata) | {"graphs": initializers}
    members = {
        "model.json": msgspec.json.format(msgspec.json.encode(metadata)),
        "vocabularies.json": msgspec.json.encode(model.vocabularies),
        "weights.safetensors": _serialize_arrays(model.weights),
        "tables.safetensors": _serialize_arrays(model.tables),
        **{f"subwords/{side}": content for side, content in model.subwords.items()},
        **{f"graphs/{name}": graph.onnx for name, graph in model.graphs.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(_CHECKSUM_SIZE)
        for name, content in members.items():
            is_stored = name.endswith(".safetensors")  # decompression would slow every load
            method = zipfile.ZIP_STORED if is_stored else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    if max(sum(map(len, members.values())), buffer.tell()) > MAX_MODEL_BYTES:
        raise NlpkitError(f"cannot write {path}: the model exceeds 1 GiB. Reduce its layer sizes.")
    with open_output(path) as file:
        body = buffer.getbuffer()[:-_CHECKSUM_SIZE]
        file.write(body)
        file.write(_compute_checksum(body))


def encode_metadata(metadata: ModelMetadata) -> dict[str, Any]:
    """Return `metadata` under the keys of model.json."""
    fields = {key: getattr(metadata, name) for name, key in METADATA_KEYS.items()}
    settings = {key: getattr(metadata.settings, name) for name, key in SETTING_KEYS.items()}
    return {"format": FORMAT_VERSION, **fields, "settings": settings}


def load_model(path: AnyPath) -> Model:
    if not Path(path).is_file():
        raise NlpkitError(
            f"{path}: no such model file. `nlpkit train` creates one, and `nlpkit models` lists "
            "the bundled models."
        )
    try:
        contents = _read_contents(path)
        if contents.metadata["format"] == 1:
            _migrate_format_1(contents)
        return _decode_model(contents, path)
    except PermissionError as error:
        raise NlpkitError(f"cannot read {path}: {error.strerror}") from None
    except _CORRUPTION_ERRORS as error:
        raise NlpkitError(f"{path} is damaged or is not an nlpkit model ({error})") from None


def create_newer_model_error(path: AnyPath, feature: str) -> NlpkitError:
    return NlpkitError(f"{path} is from a newer release: it uses {feature}. Upgrade nlpkit.")


def _read_contents(path: AnyPath) -> _Contents:
    _validate_size(path, Path(path).stat().st_size, MAX_MODEL_BYTES)
    content = Path(path).read_bytes()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        _validate_size(path, size, min(MAX_MODEL_BYTES, _MAX_COMPRESSION_RATIO * len(content)))
        metadata = msgspec.json.decode(_read_member(archive, "model.json"), type=dict[str, Any])
        if metadata["format"] > FORMAT_VERSION:
            raise create_newer_model_error(path, f"model format {metadata['format']}")
        if not content.endswith(_compute_checksum(memoryview(content)[:-_CHECKSUM_SIZE])):
            raise ValueError("checksum mismatch")
        members = {name: _read_member(archive, name) for name in archive.namelist()}

    def get_directory(prefix: str) -> dict[str, bytes]:
        return {key.removeprefix(prefix): members[key] for key in members if key.startswith(prefix)}

    return _Contents(
        metadata,
        msgspec.json.decode(members["vocabularies.json"], type=dict[str, list[str | int]]),
        weights=safetensors.numpy.load(members["weights.safetensors"]),
        tables=safetensors.numpy.load(members["tables.safetensors"]),
        subwords=get_directory("subwords/"),
        graphs=get_directory("graphs/"),
    )


def _decode_model(contents: _Contents, path: AnyPath) -> Model:
    stored = contents.metadata
    # The checksum is valid here, so an unknown key or value was written by a newer release.
    unknown_keys = stored.keys() - {"format", "graphs", *METADATA_KEYS.values()}
    if unknown_keys := unknown_keys | stored["settings"].keys() - SETTING_KEYS.values():
        raise create_newer_model_error(path, f"the key {min(unknown_keys)!r}")
    fields = _rename_keys(stored, {key: name for name, key in METADATA_KEYS.items()})
    fields["settings"] = _rename_keys(stored["settings"], {v: k for k, v in SETTING_KEYS.items()})
    try:
        metadata = msgspec.convert(fields, ModelMetadata)
    except msgspec.ValidationError as error:
        raise create_newer_model_error(path, f"an unsupported value ({error})") from None
    graphs = {name: Graph(onnx, stored["graphs"][name]) for name, onnx in contents.graphs.items()}
    members = contents.vocabularies, contents.subwords, contents.tables, contents.weights
    return Model(metadata, *members, graphs)


def _migrate_format_1(contents: _Contents) -> None:
    """Rename format 1's keys, and add the values that it left implicit. Graphs are unchanged."""
    tensor_keys = {
        "table": "embedding",
        "mix": "projection",
        "parts": "feature_embedders",
        "recurrence": "rnn",
        "from_owed": "coverage_projection",
        "trust": "lexicon_gate",
    }
    metadata_keys = {
        "spans": "has_span_labels",
        "segments": "predicts_word_boundaries",
        "longest_source": "max_source_length",
        "longest_target": "max_target_length",
    }
    table_keys = {
        "blend": "ensemble_weights",
        "frame_deviation": "frame_std",
        "lexicon_pieces": "lexicon_ids",
    }
    graph_keys = {"embed": "embed_tokens", "read": "encode_batch", "step": "decode_step"}
    contents.weights = {map_tensor_name(k, tensor_keys): v for k, v in contents.weights.items()}
    contents.tables = _rename_keys(contents.tables, table_keys)
    contents.graphs = _rename_keys(contents.graphs, graph_keys)
    contents.metadata = metadata = _rename_keys(contents.metadata, metadata_keys)
    metadata["graphs"] = {
        graph_keys[graph]: {name: map_tensor_name(name, tensor_keys) for name in names}
        for graph, names in metadata.pop("graph_weights").items()
    }
    text_type = "subwords" if contents.subwords else "tokens"
    metadata["input_type"] = "frames" if "frame_mean" in contents.tables else text_type
    settings = _rename_keys(metadata["settings"], {"word_dropout": "word_dropout_alpha"})
    unrecorded = dict.fromkeys(["epoch_multiplier", "lm_loss_weight", "rdrop_weight"])
    metadata["settings"] = settings | unrecorded | {"extra_affixes": settings["spelling"]}


def _rename_keys[Value](mapping: dict[str, Value], new_keys: dict[str, str]) -> dict[str, Value]:
    return {new_keys.get(key, key): value for key, value in mapping.items()}


def _compute_checksum(content: memoryview) -> bytes:
    """Covers the whole file, since zip's own checksums exclude member names and sizes."""
    return b"%08x" % zlib.crc32(content)


def _validate_size(path: AnyPath, size: int, max_size: int) -> None:
    if size > max_size:
        raise NlpkitError(f"{path} holds {size:,} bytes: too large for an nlpkit model")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unsupported compression method")
    with archive.open(entry) as file:
        return file.read(entry.file_size)  # without a size, decompression would be unbounded


def _serialize_arrays(arrays: dict[str, Array]) -> bytes:
    # safetensors saves wrong values for a non-contiguous array.
    return safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})
