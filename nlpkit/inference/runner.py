"""Running a model's graphs on onnxruntime, without telemetry and in bounded memory."""

import math
import os
import threading
from typing import Protocol

import numpy as np

from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import Array
from nlpkit.inference.graph_validation import validate_graph
from nlpkit.inference.model import Model

# onnxruntime reads this once, on import. Its API for the same purpose leaves a device id on disk.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_GRAPH_NAMES = ("embed_tokens", "encode_batch", "decode_step")
_BASE_MEMORY_BYTES = 128 << 20
_MIN_FOLDED_BYTES = 4096  # enough for shapes and scalars
_ARENA_EXHAUSTED = "Available memory of"  # onnxruntime has no exception type for it
_arena_lock = threading.RLock()


class Runner(Protocol):
    """Runs a named graph on NumPy arrays."""

    def __call__(self, graph_name: str, *inputs: Array) -> list[Array]: ...


class OnnxRunner:
    def __init__(self, model: Model) -> None:
        self._sessions = {name: _BoundedSession(model, name) for name in model.graphs}

    def __call__(self, graph_name: str, *inputs: Array) -> list[Array]:
        return self._sessions[graph_name].run_graph(inputs)


class _BoundedSession:
    """One graph, whose memory is limited in proportion to its weights and its inputs."""

    def __init__(self, model: Model, graph_name: str) -> None:
        if graph_name not in _GRAPH_NAMES:
            raise ValueError(f"unknown graph {graph_name!r}")
        self._graph_name, (self._graph, initializers) = graph_name, model.graphs[graph_name]
        self._weights = {name: model.weights[key] for name, key in initializers.items()}
        sizes = [4 * weight.size for weight in self._weights.values()]  # as float32
        # Constant folding bypasses the arena and has only a per-node limit. Nodes over that limit
        # run in the arena instead. A real graph folds each weight a few dozen times.
        budget = (_BASE_MEMORY_BYTES + 256 * sum(sizes)) // max(validate_graph(self._graph), 1)
        self._max_folded_bytes = max(min(2 * max(sizes, default=0), budget), _MIN_FOLDED_BYTES)
        self._base_bytes = _BASE_MEMORY_BYTES + 8 * sum(sizes)
        # Activations are about as wide as a weight; 64 such float32 rows per step is ample.
        widths = (size for weight in self._weights.values() for size in weight.shape)
        self._bytes_per_step = 256 * max(widths, default=0)
        self._max_step_count = 0
        self._create_session(self._base_bytes)
        self._input_names = [value.name for value in self._session.get_inputs()]
        self.run_graph(self._create_minimal_inputs())  # so that an oversized graph fails on loading

    def run_graph(self, inputs: tuple[Array, ...]) -> list[Array]:
        feed = dict(zip(self._input_names, inputs, strict=True))
        step_counts = (math.prod(a.shape[:-1]) if a.dtype.kind == "f" else a.size for a in inputs)
        self._max_step_count = max([self._max_step_count, *step_counts])
        while True:
            session = self._session
            try:
                outputs: list[Array] = session.run(None, feed)
                return outputs
            except Exception as error:  # onnxruntime's errors have no narrower base
                if _ARENA_EXHAUSTED not in str(error):
                    raise
            with _arena_lock:
                if session is self._session:  # otherwise, another thread has already replaced it
                    self._raise_memory_limit()

    def _raise_memory_limit(self) -> None:
        """Replace the session if the inputs justify a larger arena, since none can be resized."""
        input_bytes = self._bytes_per_step * self._max_step_count * threading.active_count()
        if self._memory_limit >= input_bytes:
            raise NlpkitError(
                f"the graph {self._graph_name!r} needs over {self._memory_limit >> 20:,} MiB "
                "of memory, which is out of proportion to its weights and input"
            )
        self._create_session(self._base_bytes + 2 * input_bytes)

    def _create_minimal_inputs(self) -> tuple[Array, ...]:
        """Return one step of one sequence. Id 0 is in every vocabulary; a length must be 1."""
        inputs = []
        for value in self._session.get_inputs():
            shape = [size if isinstance(size, int) else 1 for size in value.shape]
            if 8 * math.prod(shape) > self._base_bytes // len(self._input_names):
                raise ValueError(f"graph {self._graph_name!r} has an input of shape {shape}")
            dtype = np.int64 if value.type == "tensor(int64)" else np.float32
            inputs.append(np.full(shape, self._graph_name != "embed_tokens", dtype))
        return tuple(inputs)

    def _create_session(self, memory_limit: int) -> None:
        import onnxruntime  # here, so that commands without a model start faster

        weights = [
            w.astype(np.float32) if w.dtype.kind == "f" else w for w in self._weights.values()
        ]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights]
        options = onnxruntime.SessionOptions()
        options.add_external_initializers(list(self._weights), values)
        config = {
            # No file exists under this path, so a graph cannot load external data.
            "session.model_external_initializers_file_folder_path": os.devnull,
            "session.load_model_format": "ONNX",  # the format that validate_graph reads
            "session.use_env_allocators": "1",
            "optimization.constant_folding_max_output_size_in_bytes": str(self._max_folded_bytes),
        }
        for key, value in config.items():
            options.add_session_config_entry(key, value)
        options.intra_op_num_threads = 1  # running whole batches in parallel scales better
        options.enable_mem_pattern = False  # it would keep a plan for every batch shape
        options.log_severity_level = 4
        # Only the process-wide arena takes a limit. A session keeps the one registered at its
        # creation, so each gets its own, and an unlimited one is left for other libraries.
        with _arena_lock:
            _register_arena({"max_mem": memory_limit})
            try:
                self._session = onnxruntime.InferenceSession(
                    self._graph, options, ["CPUExecutionProvider"]
                )
                self._memory_limit = memory_limit
            finally:
                _register_arena({})


def _register_arena(config: dict[str, int]) -> None:
    import onnxruntime as ort

    allocator_type = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    arena = ort.OrtMemoryInfo("Cpu", allocator_type, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(arena, ort.OrtArenaCfg(config))
