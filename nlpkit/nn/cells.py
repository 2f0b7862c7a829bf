"""Reference implementations of the RNN, LSTM and GRU cells.

Training uses torch's fused layers, which compute the same values but do not expose their gates.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

StepOutput = dict[str, Tensor]  # a cell's states and gates after one input, each [batch, hidden]


class Cell(nn.Module, ABC):
    """Uses torch's weight layout: a block of `hidden_size` rows per gate."""

    block_count: ClassVar[int]
    state_names: ClassVar[tuple[str, ...]] = ("hidden",)  # the outputs that the next step reads

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.input_projection = nn.Linear(input_size, self.block_count * hidden_size)  # W x + b
        self.hidden_projection = nn.Linear(hidden_size, self.block_count * hidden_size)  # U h + b'

    @abstractmethod
    def forward_step(self, x: Tensor, previous: StepOutput) -> StepOutput:
        """Return the states and gates after the input x [batch, input_size]."""

    def forward(self, inputs: Tensor, start: StepOutput | None = None) -> list[StepOutput]:
        """Run over inputs [steps, batch, input_size], from `start` or from zero states."""
        zeros = inputs.new_zeros(inputs.shape[1], self.hidden_size)
        steps = [start or dict.fromkeys(self.state_names, zeros)]
        for x in inputs:
            steps.append(self.forward_step(x, steps[-1]))
        return steps[1:]


class RNNCell(Cell):
    """The Elman cell, which overwrites its state at every step."""

    block_count = 1

    def __init__(self, input_size: int, hidden_size: int, nonlinearity: str = "tanh") -> None:
        super().__init__(input_size, hidden_size)
        self.activation = {"tanh": torch.tanh, "relu": torch.relu}[nonlinearity]

    def forward_step(self, x: Tensor, previous: StepOutput) -> StepOutput:
        preactivation = self.input_projection(x) + self.hidden_projection(previous["hidden"])
        return {"hidden": self.activation(preactivation)}


class LSTMCell(Cell):
    """The cell state is only scaled and added to, which keeps its gradient from vanishing."""

    block_count = 4
    state_names = ("cell", "hidden")

    def forward_step(self, x: Tensor, previous: StepOutput) -> StepOutput:
        gates = self.input_projection(x) + self.hidden_projection(previous["hidden"])
        i, f, g, o = gates.chunk(4, dim=1)
        i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
        c = f * previous["cell"] + i * g
        h = o * c.tanh()
        return {"forget": f, "input": i, "output": o, "cell": c, "hidden": h}


class GRUCell(Cell):
    """The update gate z interpolates between states. As in torch, z = 1 keeps the previous one."""

    block_count = 3

    def forward_step(self, x: Tensor, previous: StepOutput) -> StepOutput:
        x_r, x_z, x_n = self.input_projection(x).chunk(3, dim=1)
        h_r, h_z, h_n = self.hidden_projection(previous["hidden"]).chunk(3, dim=1)
        r = (x_r + h_r).sigmoid()
        z = (x_z + h_z).sigmoid()
        n = (x_n + r * h_n).tanh()
        h = z * previous["hidden"] + (1 - z) * n
        return {"update": z, "reset": r, "hidden": h}


def written_out(fused: nn.RNNBase) -> Cell:
    """Return a Cell with a copy of the weights of a one-layer, unidirectional RNN, LSTM or GRU."""
    if fused.num_layers > 1 or fused.bidirectional or fused.proj_size or not fused.bias:
        raise ValueError(
            "a cell needs num_layers=1, bidirectional=False, bias=True and proj_size=0"
        )
    sizes = fused.input_size, fused.hidden_size
    weights = {
        f"{module}.{name}": fused.get_parameter(f"{name}_{suffix}_l0").detach().clone()
        for module, suffix in [("input_projection", "ih"), ("hidden_projection", "hh")]
        for name in ("weight", "bias")
    }
    cell: Cell
    with torch.device("meta"):  # skips random initialization
        if isinstance(fused, nn.RNN):
            cell = RNNCell(*sizes, fused.nonlinearity)
        else:
            cell = LSTMCell(*sizes) if isinstance(fused, nn.LSTM) else GRUCell(*sizes)
    cell.load_state_dict(weights, assign=True)
    return cell
