"""A run's state on disk, as safetensors, for exact resumption."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError
from nlpkit.files import AnyPath, open_output, remove_temporary_files
from nlpkit.training.objectives import Objective


class TrainerState(msgspec.Struct):
    """The batches and random numbers are determined by the seed, `epoch` and `batch_index`."""

    epoch: int = 0
    batch_index: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0  # over the `loss_count` batches since the last validation
    loss_count: int = 0
    best_score: float | None = None
    best_epoch: int = 0
    history: list[dict[str, float]] = []


class _Header(msgspec.Struct):
    data_digest: str
    settings: dict[str, Any]
    state: TrainerState


CheckpointContents = tuple[TrainerState, dict[str, Tensor]]


def get_checkpoint_path(output: AnyPath) -> Path:
    return Path(f"{os.fspath(output)}.checkpoint")


class Checkpoint:
    """MODEL.checkpoint, valid only for the same data and settings."""

    def __init__(self, output: AnyPath, corpora: list[Corpus], objective: Objective) -> None:
        self.output, self.path = output, get_checkpoint_path(output)
        self._settings = msgspec.structs.asdict(objective.settings)
        digest = hashlib.sha256()
        for parameter in objective.network.parameters():
            if not parameter.requires_grad:  # pretrained vectors
                digest.update(parameter.numpy().tobytes())
        for corpus in corpora:
            digest.update(f"{type(corpus.schema).__name__} {len(corpus)}".encode())
            for item in *corpus.inputs, *corpus.targets:
                digest.update(item.tobytes() if hasattr(item, "tobytes") else ascii(item).encode())
            digest.update(ascii(corpus.raw_examples).encode())
        self._data_digest = digest.hexdigest()

    def save(self, state: TrainerState, tensors: dict[str, Tensor]) -> None:
        header = msgspec.json.encode(_Header(self._data_digest, self._settings, state))
        tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        tensors["header"] = torch.frombuffer(bytearray(header), dtype=torch.uint8)
        with open_output(self.path) as file:
            file.write(safetensors.torch.save(tensors))

    def load(self) -> CheckpointContents:
        hint = f"or delete {self.path} to start a new run"
        try:
            tensors = safetensors.torch.load(self.path.read_bytes())
            header = msgspec.json.decode(tensors.pop("header").numpy().tobytes(), type=_Header)
        except (OSError, KeyError, safetensors.SafetensorError, msgspec.DecodeError) as error:
            raise NlpkitError(
                f"cannot resume: the checkpoint is damaged or is from another version ({error}). "
                f"Restore it, {hint}."
            ) from None
        if header.data_digest != self._data_digest:
            raise NlpkitError(f"cannot resume: the data has changed. Use the same files, {hint}.")
        changes = [
            f"{name} was {header.settings.get(name)} and is now {value}"
            for name, value in self._settings.items()
            if header.settings.get(name) != value
        ]
        if changes:
            raise NlpkitError(
                f"cannot resume: the settings have changed ({'; '.join(changes)}). "
                f"Use the same settings, {hint}."
            )
        return header.state, tensors

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        remove_temporary_files(self.path)
        remove_temporary_files(self.output)
