"""The recurrent encoder. Sequences are time-major: [steps, batch, size]."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from nlpkit.nn.onnx_ops import RNNWeights, emit_int8_lstm, emit_rnn
from nlpkit.nn.tracing import active_tracer
from nlpkit.settings import Settings

_INITIALIZERS: dict[str, Callable[[Tensor], Tensor]] = {
    "xavier": nn.init.xavier_uniform_,
    "he": partial(nn.init.kaiming_uniform_, nonlinearity="relu"),
    "orthogonal": nn.init.orthogonal_,
}
_INPUT_BOUND = 4.0  # text embeddings have a standard deviation of about 1


class VariationalDropout(nn.Dropout):
    """Dropout with one mask for all steps of a sequence."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        return input * super().forward(torch.ones_like(input[:1]))


class RecurrentLayer(nn.Module):
    """One unidirectional or bidirectional layer.

    Its state is [state_count, batch, hidden_size]: the hidden state and an LSTM's cell state.
    """

    def __init__(self, settings: Settings, input_size: int, input_bound: float | None) -> None:
        """An LSTM with an `input_bound` is exported with int8 quantization."""
        super().__init__()
        self.input_bound = input_bound if settings.int8 and settings.cell == "lstm" else None
        self.cell, self.nonlinearity = settings.cell, settings.nonlinearity
        self.hidden_size = settings.hidden_size
        self.directions = nn.ModuleList(
            _create_rnn(settings, input_size) for _ in range(1 + settings.bidirectional)
        )

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Run padded sequences from a zero state. Outputs in the padding are undefined."""
        if active_tracer.get():
            return self._emit_onnx_op(inputs, lengths.int(), None)[0]
        inputs = inputs.float()  # autocast casts input, state and weights together
        outputs: Tensor = self.directions[0](inputs)[0]
        if len(self.directions) == 1:
            return outputs
        # Packed sequences bypass the fused kernels, so reverse each sequence within its length.
        backward = self.directions[1](reverse_sequences(inputs, lengths))[0]
        return torch.cat([outputs, reverse_sequences(backward, lengths)], dim=-1)

    def forward_with_state(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Run the forward direction from `state`. Return the outputs and the final state."""
        inputs, state = inputs.float(), state.float()
        if active_tracer.get():
            outputs, *final_states = self._emit_onnx_op(inputs, None, state)
        elif self.cell == "lstm":
            outputs, final_states = self.directions[0](inputs, (state[:1], state[1:]))
        else:
            outputs, *final_states = self.directions[0](inputs, state)
        return outputs, torch.cat(list(final_states))

    def _emit_onnx_op(
        self, inputs: Tensor, lengths: Tensor | None, state: Tensor | None
    ) -> list[Tensor]:
        weights = RNNWeights.from_modules(self.cell, list(self.directions))
        if self.input_bound:
            return emit_int8_lstm(weights, self.input_bound, inputs, lengths, state)
        return emit_rnn(self.cell, self.nonlinearity, weights, inputs, lengths, state)


class Encoder(nn.Module):
    """Stacked layers, with dropout before each and after the last, and skip connections."""

    def __init__(self, settings: Settings, input_size: int, clip_inputs: bool = False) -> None:
        """`clip_inputs` bounds the inputs, which int8 quantization requires."""
        super().__init__()
        self.input_size, self.hidden_size = input_size, settings.hidden_size
        self.output_size = output_size = settings.hidden_size * (1 + settings.bidirectional)
        self.state_count = 1 + (settings.cell == "lstm")
        sizes = [input_size] + [output_size] * (settings.layers - 1)
        self.input_bound = _INPUT_BOUND if clip_inputs else None
        hidden_bound = 1.0 if clip_inputs and not settings.skip_connections else None
        bounds = [self.input_bound] + [hidden_bound] * (settings.layers - 1)
        create_layer = partial(RecurrentLayer, settings)
        self.layers = nn.ModuleList(map(create_layer, sizes, bounds, strict=True))
        self.skips = nn.ModuleList(
            nn.Identity() if size == output_size else nn.Linear(size, output_size, bias=False)
            for size in sizes
            if settings.skip_connections
        )
        self.dropout = VariationalDropout(settings.dropout)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        inputs = self._clip_inputs(inputs)
        for index, layer in enumerate(self.layers):
            inputs = self.dropout(inputs)
            inputs = self._add_skip(index, inputs, layer(inputs, lengths))
        outputs: Tensor = self.dropout(inputs)
        return outputs

    def forward_with_state(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Run a unidirectional encoder from `state` [batch, *state_shape]."""
        inputs, final_states = self._clip_inputs(inputs), []
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, RecurrentLayer)
            inputs = self.dropout(inputs)
            initial_state = state[:, index].transpose(0, 1).contiguous()
            outputs, final_state = layer.forward_with_state(inputs, initial_state)
            inputs = self._add_skip(index, inputs, outputs)
            final_states.append(final_state.transpose(0, 1))
        return self.dropout(inputs), torch.stack(final_states, dim=1)

    @property
    def state_shape(self) -> tuple[int, int, int]:
        return len(self.layers), self.state_count, self.hidden_size

    def _clip_inputs(self, inputs: Tensor) -> Tensor:
        return inputs.clamp(-self.input_bound, self.input_bound) if self.input_bound else inputs

    def _add_skip(self, layer_index: int, inputs: Tensor, outputs: Tensor) -> Tensor:
        return outputs + self.skips[layer_index](inputs) if self.skips else outputs


def reverse_sequences(sequences: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each sequence within its length, leaving the padding at the end."""
    step_count, batch_size, size = sequences.shape
    steps = torch.arange(step_count, device=lengths.device)[:, None]
    source_steps = torch.where(steps < lengths, lengths - 1 - steps, steps)
    rows = source_steps * batch_size + torch.arange(batch_size, device=lengths.device)
    return sequences.reshape(-1, size).index_select(0, rows.flatten()).view(sequences.shape)


def _create_rnn(settings: Settings, input_size: int) -> nn.RNNBase:
    hidden_size = settings.hidden_size
    rnn: nn.RNNBase
    if settings.cell == "rnn":
        rnn = nn.RNN(input_size, hidden_size, nonlinearity=settings.nonlinearity)
    else:
        rnn = {"lstm": nn.LSTM, "gru": nn.GRU}[settings.cell](input_size, hidden_size)
    with torch.no_grad():
        for name, parameter in rnn.named_parameters():
            if name.startswith("bias"):
                parameter.zero_()
            else:
                for gate in torch.split(parameter, hidden_size):
                    _INITIALIZERS[settings.init](gate)
        if settings.cell != "rnn":  # a forget or update gate bias of 1 retains the state at first
            rnn.get_parameter("bias_hh_l0")[hidden_size : 2 * hidden_size] = 1
    return rnn
