"""Recording the torch calls of a forward pass as ONNX nodes.

`torch.onnx.export` takes longer than most training runs, mostly to import a compiler.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.overrides import TorchFunctionMode

# A tensor, the name of a node's output, a list of int64 constants, or None for an omitted input.
type Operand = Tensor | str | list[int] | None
# Takes the tracer, the call's result and its arguments. Returns the name of the result.
type Converter = Callable[..., str]

active_tracer: ContextVar[Tracer | None] = ContextVar("active_tracer", default=None)


class Tracer(TorchFunctionMode):
    """Within `trace_call`, adds nodes for each call that reads an input or a weight."""

    def __init__(self, weights: Mapping[str, Tensor], converters: Mapping[str, Converter]) -> None:
        super().__init__()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[bytes, onnx.TensorProto] = {}  # by content, so each is stored once
        self._converters = converters
        # Each entry keeps its tensor alive, so that no other tensor gets the same id.
        self._values = {id(tensor): (name, tensor) for name, tensor in weights.items()}

    def trace_call(
        self, method: Callable[..., Iterable[Tensor]], inputs: Mapping[str, Tensor]
    ) -> list[Tensor]:
        for name, tensor in inputs.items():
            self.set_name(tensor, name)
        with torch.no_grad(), active_tracer.set(self), self:
            return list(method(*inputs.values()))

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        value = result[0] if isinstance(result, tuple) and result else result
        if not isinstance(value, Tensor) or not self._is_traced([*args, *kwargs.values()]):
            return result
        if value is args[0] and not func.__name__.endswith("_"):  # as from dropout or float()
            return result
        if (convert := self._converters.get(func.__name__.strip("_"))) is None:
            raise NotImplementedError(f"nlpkit.nn.converters has no entry for {func.__name__}")
        self.set_name(value, convert(self, value, *args, **kwargs))
        return result

    def _is_traced(self, value: object) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self._is_traced, value))
        return id(value) in self._values

    def set_name(self, tensor: Tensor, name: str) -> None:
        self._values[id(tensor)] = name, tensor

    def get_name(self, operand: Operand) -> str:
        """A tensor that depends on no input or weight becomes a constant."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        if id(operand) in self._values:
            return self._values[id(operand)][0]
        tensor = operand if isinstance(operand, Tensor) else torch.tensor(operand)
        constant = numpy_helper.from_array(tensor.numpy())
        constant = self.constants.setdefault(constant.SerializeToString(), constant)
        constant.name = constant.name or f"constant{len(self.constants)}"
        return constant.name

    def add_node(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        return self._add_node(operator, operands, 1, attributes)[0]

    def emit_node(
        self,
        operator: str,
        operands: Sequence[Operand],
        examples: Sequence[Tensor],
        **attributes: Any,
    ) -> Sequence[Tensor]:
        """Add a node that has no torch equivalent. Return `examples`, which denote its outputs."""
        names = self._add_node(operator, operands, len(examples), attributes)
        for tensor, name in zip(examples, names, strict=True):
            self.set_name(tensor, name)
        return examples

    def _add_node(
        self,
        operator: str,
        operands: Sequence[Operand],
        output_count: int,
        attributes: Mapping[str, Any],
    ) -> list[str]:
        domain, _, operator = operator.rpartition("::")
        inputs = list(map(self.get_name, operands))
        outputs = [f"value{len(self.nodes)}_{index}" for index in range(output_count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return outputs
