"""Recurrent layers and int8 products, emitted directly as onnxruntime operators."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from nlpkit.nn.tracing import active_tracer

# torch's gates in ONNX's order: i f g o becomes i o f g, and r z n becomes z r n.
_GATE_ORDER = {"lstm": (0, 3, 1, 2), "gru": (1, 0, 2), "rnn": (0,)}
_MAX_WEIGHT = 63  # 7 bits: AVX2 sums two byte products in int16, which 8 bits would overflow
_SATURATING_BIAS = [[30.0, 30.0]] * 3 + [[30.0, -30.0]] + [[0.0, 0.0]] * 4  # [2 * gates, units]


class RNNWeights(NamedTuple):
    input: Tensor  # [directions, gates, hidden_size, input_size]
    recurrent: Tensor  # [directions, gates, hidden_size, hidden_size]
    bias: Tensor  # [directions, 2 * gates, hidden_size]

    @classmethod
    def from_modules(cls, cell: str, directions: Sequence[nn.Module]) -> RNNWeights:
        def stack_gates(name: str) -> Tensor:
            # onnxruntime constant-folds slices at load time; a split would run at every call.
            weight = torch.stack([getattr(direction, f"{name}_l0") for direction in directions])
            size = weight.shape[1] // len(_GATE_ORDER[cell])
            return torch.stack([weight[:, i * size : (i + 1) * size] for i in _GATE_ORDER[cell]], 1)

        bias = torch.cat([stack_gates("bias_ih"), stack_gates("bias_hh")], dim=1)
        return cls(stack_gates("weight_ih"), stack_gates("weight_hh"), bias)


def emit_rnn(
    cell: str,
    nonlinearity: str,
    weights: RNNWeights,
    inputs: Tensor,
    lengths: Tensor | None,
    state: Tensor | None,
) -> list[Tensor]:
    """Return the outputs [steps, batch, directions * hidden_size], then the final states."""
    attributes: dict[str, int | list[str]] = {}
    if cell == "gru":
        attributes["linear_before_reset"] = 1
    if cell == "rnn":
        attributes["activations"] = [nonlinearity.capitalize()] * len(weights.bias)
    state_count = 1 + (cell == "lstm")
    initial_states = [] if state is None else [state[i : i + 1] for i in range(state_count)]
    operands = [inputs, *(weight.flatten(1, 2) for weight in weights), lengths, *initial_states]
    outputs, *states = _emit_rnn_node(cell.upper(), operands, attributes, weights, state_count)
    return [outputs.transpose(1, 2).flatten(2), *states]


def emit_int8_lstm(
    weights: RNNWeights, bound: float, inputs: Tensor, lengths: Tensor | None, state: Tensor | None
) -> list[Tensor]:
    """Like `emit_rnn`, with int8 quantization, for inputs in [-bound, bound].

    onnxruntime quantizes inputs and states by their range over the whole batch, which would make
    a result depend on the other rows. So each row gets two constant inputs at the bounds and two
    saturated units. They have no outgoing weights, and fix the quantization ranges.
    """
    direction_count, _, hidden_size, _ = weights.input.shape
    bias = torch.cat([weights.bias, torch.tensor([_SATURATING_BIAS] * direction_count)], dim=2)
    padded = RNNWeights(
        pad(weights.input, (0, 2, 0, 2)), pad(weights.recurrent, (0, 2, 0, 2)), bias
    )
    input_weight, *input_scaling = _quantize_weight(padded.input.flatten(1, 2))
    state_weight, *state_scaling = _quantize_weight(padded.recurrent.flatten(1, 2))
    operands = [_append_bounds(inputs, bound), input_weight, state_weight, bias.flatten(1), lengths]
    initial_states: list[Tensor | None] = [None, None]
    if state is not None:
        initial_states = [_append_bounds(state[:1], 1.0), _append_bounds(state[1:], 30.0)]
    operands += [*initial_states, None, *input_scaling, *state_scaling]
    results = _emit_rnn_node("com.microsoft::DynamicQuantizeLSTM", operands, {}, padded, 2)
    outputs, *states = (result[..., :hidden_size] for result in results)
    return [outputs.transpose(1, 2).flatten(2), *states]


def int8_linear(inputs: Tensor, weight: Tensor, bias: Tensor, bound: float) -> Tensor:
    """`linear` with int8 quantization, for inputs [rows, size] in [-bound, bound]."""
    scale, zero_point = torch.tensor(bound / 127), torch.tensor(128, dtype=torch.uint8)
    quantized_weight, weight_scales, _ = _quantize_weight(weight)
    example = torch.zeros(inputs.shape, dtype=torch.uint8)
    (quantized_inputs,) = _emit_node("QuantizeLinear", [inputs, scale, zero_point], [example])
    operands = [quantized_inputs, quantized_weight, scale, weight_scales, zero_point, None, bias]
    example = torch.zeros(len(inputs), len(weight))
    return _emit_node("com.microsoft::MatMulIntegerToFloat", operands, [example])[0]


def _append_bounds(inputs: Tensor, bound: float) -> Tensor:
    bounds = torch.ones(1).expand_as(inputs[..., :1]) * torch.tensor([bound, -bound])
    return torch.cat([inputs, bounds], dim=2)


def _quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return [..., outputs, inputs] transposed as int8, with per-output scales and zero points."""
    scales = (weight.abs().amax(dim=-1) + 1e-6) / _MAX_WEIGHT
    rounded = (weight / scales[..., None]).round().transpose(-1, -2)
    return rounded.to(torch.int8), scales, torch.zeros(scales.shape, dtype=torch.int8)


def _emit_rnn_node(
    operator: str,
    operands: Sequence[Tensor | None],
    attributes: dict[str, int | list[str]],
    weights: RNNWeights,
    state_count: int,
) -> Sequence[Tensor]:
    assert operands[0] is not None
    step_count, batch_size, _ = operands[0].shape
    direction_count, _, hidden_size = weights.bias.shape
    direction = "bidirectional" if direction_count == 2 else "forward"
    state_shape = (direction_count, batch_size, hidden_size)
    examples = list(map(torch.zeros, [(step_count, *state_shape)] + [state_shape] * state_count))
    return _emit_node(
        operator, operands, examples, hidden_size=hidden_size, direction=direction, **attributes
    )


def _emit_node(
    operator: str, operands: Sequence[Tensor | None], examples: list[Tensor], **attributes: object
) -> Sequence[Tensor]:
    tracer = active_tracer.get()
    assert tracer is not None
    return tracer.emit_node(operator, operands, examples, **attributes)
