"""Backpropagation through time for the Elman RNN, without autograd."""

from typing import NamedTuple

import torch
from torch import Tensor

from nlpkit.nn.cells import RNNCell


class Gradients(NamedTuple):
    weights: dict[str, Tensor]  # by parameter name
    inputs: Tensor  # [steps, batch, input_size]
    states: Tensor  # [steps, batch, hidden], including the gradient from later steps


@torch.no_grad()
def backpropagate(cell: RNNCell, inputs: Tensor, grad_output: Tensor) -> Gradients:
    """Return a loss's gradients, given its gradient for the outputs [steps, batch, hidden]."""
    h = torch.stack([step["hidden"] for step in cell(inputs)])
    h_previous = torch.cat([torch.zeros_like(h[:1]), h[:-1]])
    derivative = 1 - h**2 if cell.activation is torch.tanh else h > 0

    # h[t] = activation(a[t]), where a[t] = W x[t] + U h[t - 1] + b.
    grad_h, grad_a = torch.empty_like(h), torch.empty_like(h)
    grad_next = torch.zeros_like(h[0])
    for t in reversed(range(len(h))):
        grad_h[t] = grad_output[t] + grad_next
        grad_a[t] = grad_h[t] * derivative[t]
        # Repeated multiplication by the same U makes the gradient vanish or explode.
        grad_next = grad_a[t] @ cell.hidden_projection.weight

    # Every step uses the same weights, so their gradients are sums over the steps.
    weights = {
        "input_projection.weight": torch.einsum("tbh,tbx->hx", grad_a, inputs),
        "input_projection.bias": grad_a.sum((0, 1)),
        "hidden_projection.weight": torch.einsum("tbh,tbg->hg", grad_a, h_previous),
        "hidden_projection.bias": grad_a.sum((0, 1)),
    }
    return Gradients(weights, grad_a @ cell.input_projection.weight, grad_h)
