from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nlpkit.nn import GRUCell, LSTMCell, RNNCell, backpropagate, written_out

LAYERS = {
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
    "lstm": nn.LSTM,
    "gru": nn.GRU,
}


@pytest.fixture(autouse=True)
def seed_torch():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def sample_normal(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("cell_type", LAYERS)
def test_outputs_and_gradients_match_torch(cell_type):
    fused = LAYERS[cell_type](5, 7).double()
    cell = written_out(fused)
    inputs, grad_output = sample_normal(11, 3, 5), sample_normal(11, 3, 7)

    expected = fused(inputs)[0]
    actual = torch.stack([step["hidden"] for step in cell(inputs)])

    assert_close(actual, expected)
    weights = [cell.input_projection.weight, cell.hidden_projection.weight]
    biases = [cell.input_projection.bias, cell.hidden_projection.bias]
    assert_close(
        torch.autograd.grad(actual, [inputs, *weights, *biases], grad_output),
        torch.autograd.grad(expected, [inputs, *fused.parameters()], grad_output),
    )


def test_lstm_starts_from_an_initial_state():
    fused = nn.LSTM(5, 7).double()
    inputs, hidden, cell = sample_normal(4, 3, 5), sample_normal(1, 3, 7), sample_normal(1, 3, 7)
    last = written_out(fused)(inputs, {"hidden": hidden[0], "cell": cell[0]})[-1]
    assert_close((last["hidden"][None], last["cell"][None]), fused(inputs, (hidden, cell))[1])


@pytest.mark.parametrize(
    ("cell_type", "gates"),
    [(LSTMCell, ["input", "forget", None, "output"]), (GRUCell, ["reset", "update", None])],
)
def test_gate_names_follow_torch_order(cell_type, gates):
    cell = cell_type(2, 1)
    for parameter in cell.parameters():
        nn.init.zeros_(parameter)
    cell.input_projection.bias.data = torch.arange(float(len(gates)))
    (step,) = cell(torch.ones(1, 1, 2))
    for block, name in enumerate(gates):
        assert name is None or step[name].logit().item() == pytest.approx(block, abs=1e-5)


def test_written_out_preserves_the_layer_and_the_rng_state():
    fused = nn.GRU(2, 3)
    state = torch.get_rng_state()
    nn.init.zeros_(written_out(fused).input_projection.weight)
    assert fused.weight_ih_l0.all()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "option", [{"num_layers": 2}, {"bidirectional": True}, {"bias": False}, {"proj_size": 2}]
)
def test_written_out_rejects_unsupported_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        written_out(nn.LSTM(2, 3, **option))


@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
@pytest.mark.parametrize("steps", [1, 12])
def test_backpropagation_through_time_matches_autograd(nonlinearity, steps):
    cell = RNNCell(5, 7, nonlinearity).double()
    inputs, grad_output = sample_normal(steps, 3, 5), sample_normal(steps, 3, 7)
    states = [step["hidden"] for step in cell(inputs)]
    for state in states:
        state.retain_grad()
    torch.stack(states).backward(grad_output)

    gradients = backpropagate(cell, inputs, grad_output)

    assert_close(gradients.weights, {name: p.grad for name, p in cell.named_parameters()})
    assert_close(gradients.inputs, inputs.grad)
    assert_close(gradients.states, torch.stack([state.grad for state in states]))
