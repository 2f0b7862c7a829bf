"""Process-wide state that training sets and restores: threads, seeds and signal handlers."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from nlpkit.errors import get_stop_signals


def limit_thread_pools(threads: int) -> Any:
    """Return a context manager that limits the OpenMP and BLAS pools of the loaded libraries."""
    # NumPy's products here are small, and its idle threads would spin against torch's.
    return threadpool_limits({"blas": 1, "openmp": threads})


@contextmanager
def configure_torch(
    threads: int, seed: int, device: torch.device, *, load_sklearn: bool = False
) -> Iterator[None]:
    if load_sklearn:  # it bundles its own OpenMP runtime, which must be loaded to be limited
        import_module("sklearn")
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(limit_thread_pools(threads))
        torch.set_num_threads(threads)
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.enter_context(torch.enable_grad())
        seed_torch(seed, device)
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Other CPUs emulate bfloat16 slowly, and on AVX2 torch's LSTM rejects it."""
    if device.type == "cuda":  # cuDNN already runs float32 layers on the tensor cores
        return False
    has_instructions = torch.cpu.get_capabilities().get("avx512_bf16", False)
    # ONEDNN_MAX_CPU_ISA can restrict oneDNN to older instructions.
    return bool(has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported())


@contextmanager
def defer_signals() -> Iterator[list[int]]:
    """Append stop signals to the yielded list instead of raising, so that a step completes."""
    received: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for signal_number in get_stop_signals():
                previous = signal.signal(signal_number, lambda number, _: received.append(number))
                stack.callback(signal.signal, signal_number, previous or signal.SIG_DFL)
        yield received
