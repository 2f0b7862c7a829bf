"""The ONNX nodes for each torch function that a network may call at prediction.

A converter takes the tracer and the call's result, then the call's own arguments. It may read only
static sizes from a shape: the dynamic dimensions, such as steps and batch, always come first.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor

from nlpkit.nn.tracing import Converter, Operand, Tracer

ONNX_TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.int8: TensorProto.INT8,
    torch.int32: TensorProto.INT32,
    torch.int64: TensorProto.INT64,
    torch.bool: TensorProto.BOOL,
}
_MAX_INDEX = 2**63 - 1


def _cast(tracer: Tracer, value: Tensor | float, dtype: torch.dtype) -> Operand:
    if not isinstance(value, Tensor):
        return torch.tensor(value, dtype=dtype)
    return value if value.dtype == dtype else tracer.add_node("Cast", value, to=ONNX_TYPES[dtype])


def _convert_cast(tracer: Tracer, result: Tensor, input: Tensor, *_: Any) -> str:
    return tracer.get_name(_cast(tracer, input, result.dtype))


def _convert_elementwise(operator: str, tracer: Tracer, result: Tensor, *operands: Any) -> str:
    dtype = torch.result_type(*operands) if result.dtype == torch.bool else result.dtype
    return tracer.add_node(operator, *(_cast(tracer, operand, dtype) for operand in operands))


def _convert_reduction(
    operator: str, tracer: Tracer, result: Tensor, input: Tensor, dim: int, keepdim: bool = False
) -> str:
    return tracer.add_node(operator, _cast(tracer, input, result.dtype), [dim], keepdims=keepdim)


def _convert_clamp(
    tracer: Tracer, result: Tensor, input: Tensor, min: Any = None, max: Any = None
) -> str:
    bounds = (None if x is None else _cast(tracer, x, result.dtype) for x in (min, max))
    return tracer.add_node("Clip", input, *bounds)


def _convert_where(tracer: Tracer, result: Tensor, condition: Tensor, *values: Any) -> str:
    return tracer.add_node("Where", condition, *(_cast(tracer, x, result.dtype) for x in values))


def _convert_index(tracer: Tracer, result: Tensor, input: Tensor, index: Any) -> str:
    """Supports integers, slices without a step, None and Ellipsis."""
    items = list(index) if isinstance(index, tuple) else [index]
    if ... in items:
        count = input.ndim - sum(item is not None for item in items) + 1
        items[items.index(...) : items.index(...) + 1] = [slice(None)] * count
    value = tracer.get_name(input)
    for axis, item in reversed(list(enumerate(item for item in items if item is not None))):
        if isinstance(item, int):
            value = tracer.add_node("Gather", value, torch.tensor(item), axis=axis)
        elif not isinstance(item, slice) or item.step:
            raise NotImplementedError(f"cannot export the index {item!r}")
        elif item != slice(None):
            stop = _MAX_INDEX if item.stop is None else item.stop
            value = tracer.add_node("Slice", value, [item.start or 0], [stop], [axis])
    kept_items = [item for item in items if not isinstance(item, int)]
    new_axes = [axis for axis, item in enumerate(kept_items) if item is None]
    return tracer.add_node("Unsqueeze", value, new_axes) if new_axes else value


def _convert_flatten(tracer: Tracer, result: Tensor, input: Tensor, dim: int, *_: Any) -> str:
    """Also converts `unflatten`. In Reshape, 0 copies a size and -1 is inferred."""
    dim %= input.ndim
    return tracer.add_node("Reshape", input, [*[0] * dim, -1, *result.shape[dim + 1 :]])


def _convert_transpose(tracer: Tracer, result: Tensor, input: Tensor, dim0: int, dim1: int) -> str:
    order = list(range(input.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return tracer.add_node("Transpose", input, perm=order)


def _convert_stack(tracer: Tracer, result: Tensor, tensors: Sequence[Tensor], dim: int = 0) -> str:
    parts = [tracer.add_node("Unsqueeze", tensor, [dim]) for tensor in tensors]
    return tracer.add_node("Concat", *parts, axis=dim)


def _convert_pad(tracer: Tracer, result: Tensor, input: Tensor, pad: Any, **options: Any) -> str:
    axes = [-1 - index for index in range(len(pad) // 2)]
    value = _cast(tracer, options["value"] or 0, result.dtype)
    return tracer.add_node("Pad", input, [*pad[::2], *pad[1::2]], value, axes)


def _convert_expand_as(tracer: Tracer, result: Tensor, input: Tensor, other: Tensor) -> str:
    return tracer.add_node("Expand", input, tracer.add_node("Shape", other))


def _convert_linear(
    tracer: Tracer, result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None
) -> str:
    product = tracer.add_node("MatMul", input, tracer.add_node("Transpose", weight, perm=[1, 0]))
    return product if bias is None else tracer.add_node("Add", product, bias)


def _convert_layer_norm(
    tracer: Tracer, result: Tensor, input: Tensor, shape: Sequence[int], **options: Any
) -> str:
    weight, bias = options["weight"], options["bias"]
    if weight is None:  # ONNX's bias is optional, but onnxruntime 1.32 crashes without one
        weight, bias = torch.ones(shape), torch.zeros(shape)
    attributes = {"axis": -len(shape), "epsilon": options["eps"]}
    return tracer.add_node("LayerNormalization", input, weight, bias, **attributes)


def _convert_normalize(tracer: Tracer, result: Tensor, input: Tensor, **options: Any) -> str:
    return tracer.add_node("LpNormalization", input, axis=options["dim"], p=int(options["p"]))


def _convert_scatter_add(
    tracer: Tracer, result: Tensor, input: Tensor, dim: int, index: Tensor, source: Tensor
) -> str:
    return tracer.add_node("ScatterElements", input, index, source, axis=dim, reduction="add")


_ELEMENTWISE_OPERATORS = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "abs", "round", "log")},
    **{name: name.capitalize() for name in ("tanh", "sigmoid", "relu", "exp", "sqrt")},
    **{"eq": "Equal", "gt": "Greater", "le": "LessOrEqual", "matmul": "MatMul"},
}
_REDUCTION_OPERATORS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "amax": "ReduceMax",
    "max": "ReduceMax",  # only its values
}

# By function name, without leading and trailing underscores.
CONVERTERS: dict[str, Converter] = {
    **{name: partial(_convert_elementwise, op) for name, op in _ELEMENTWISE_OPERATORS.items()},
    **{name: partial(_convert_reduction, op) for name, op in _REDUCTION_OPERATORS.items()},
    **dict.fromkeys(["to", "float", "int", "contiguous"], _convert_cast),
    **dict.fromkeys(["flatten", "unflatten"], _convert_flatten),
    "clamp": _convert_clamp,
    "where": _convert_where,
    "getitem": _convert_index,
    "transpose": _convert_transpose,
    "stack": _convert_stack,
    "pad": _convert_pad,
    "expand_as": _convert_expand_as,
    "linear": _convert_linear,
    "layer_norm": _convert_layer_norm,
    "normalize": _convert_normalize,
    "scatter_add": _convert_scatter_add,
    "cat": lambda tracer, _, tensors, dim=0: tracer.add_node("Concat", *tensors, axis=dim),
    "cumsum": lambda tracer, _, x, dim: tracer.add_node("CumSum", x, torch.tensor(dim)),
    "embedding": lambda tracer, _, ids, weight, **__: tracer.add_node("Gather", weight, ids),
    "gather": lambda tracer, _, x, dim, ids: tracer.add_node("GatherElements", x, ids, axis=dim),
    "gelu": lambda tracer, _, x, **options: tracer.add_node("Gelu", x, **options),
    "log_softmax": lambda tracer, _, x, dim: tracer.add_node("LogSoftmax", x, axis=dim),
}
