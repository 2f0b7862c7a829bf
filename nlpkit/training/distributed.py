"""Data-parallel training under torchrun. A single process is a world of size 1."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed, nn

from nlpkit.errors import NlpkitError, create_unknown_name_error
from nlpkit.inference.batching import Array

_DEVICE_NAMES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """Only the main process logs and writes files."""
        return self.rank == 0

    def wrap_ddp(self, module: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(module) if self.world_size > 1 else module

    def shard_batch(self, batch: Array) -> Array:
        """Every rank gets at least one example, or the others would block on its gradients."""
        return batch[self.rank % len(batch) :: self.world_size]

    def all_reduce_max(self, values: list[float]) -> list[float]:
        if self.world_size == 1:
            return values
        tensor = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return tensor.tolist()

    def all_gather[Value](self, value: Value) -> list[Value]:
        values: list[Any] = [value] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(values, value)
        return values


def is_worker_process() -> bool:
    """Return whether torchrun started this process with a rank other than 0."""
    return _is_distributed() and os.environ["RANK"] != "0"


@contextmanager
def init_distributed(device_name: str) -> Iterator[DistributedContext]:
    if device_name not in _DEVICE_NAMES:
        raise create_unknown_name_error("device", device_name, _DEVICE_NAMES)
    if device_name == "cuda" and not torch.cuda.is_available():
        raise NlpkitError("torch finds no CUDA device. Use --device cpu.")
    device = torch.device("cpu")
    if device_name != "cpu" and torch.cuda.is_available():
        device_index = int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
        device = torch.device("cuda", device_index)
        torch.cuda.set_device(device)
    if not _is_distributed():
        yield DistributedContext(device)
        return
    with ExitStack() as stack:
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(distributed.destroy_process_group)
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_torchelastic_launched()
