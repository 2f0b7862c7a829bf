"""Heads map encoder states [steps, batch, input_size] to a task's outputs."""

import torch
from torch import Tensor, nn

from nlpkit.settings import Settings


class TaggingHead(nn.Module):
    """Emission scores for each step, and a CRF's transition scores."""

    def __init__(self, input_size: int, tag_count: int, crf: bool) -> None:
        super().__init__()
        self.output = nn.Linear(input_size, tag_count)
        # The extra row and column are the sentence boundary.
        self.transitions = nn.Parameter(torch.zeros(tag_count + 1, tag_count + 1), crf)

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor]:
        return (self.output(states),)


class PooledHead(nn.Module):
    """One output vector per sequence."""

    def __init__(self, settings: Settings, input_size: int, output_size: int) -> None:
        super().__init__()
        self.pooling, self.hidden_size = settings.pooling, settings.hidden_size
        self.output = nn.Linear(input_size, output_size)

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor]:
        return (self.output(pool_states(self.pooling, states, lengths, self.hidden_size)),)


def pool_states(pooling: str, states: Tensor, lengths: Tensor, hidden_size: int) -> Tensor:
    """Reduce [steps, batch, size] to [batch, size], ignoring the padding."""
    if pooling == "final":
        last_steps = (lengths - 1)[None, :, None].expand_as(states[:1, :, :hidden_size])
        # The backward direction, if any, ends at the first step.
        return torch.cat([states.gather(0, last_steps)[0], states[0, :, hidden_size:]], dim=1)
    # Counted by cumsum, since an exported graph cannot read the step count from the shape.
    steps = torch.ones(1, device=states.device).expand_as(states[:, :1, :1]).cumsum(0)
    mask = steps <= lengths[:, None]
    if pooling == "max":
        return torch.where(mask, states, -torch.inf).amax(0)
    return torch.where(mask, states, 0).sum(0) / lengths[:, None]
