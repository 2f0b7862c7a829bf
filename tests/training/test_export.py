"""Exported graphs against torch, at other sizes than those of the traced example."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from nlpkit.inference.model import Model, ModelMetadata
from nlpkit.inference.runner import OnnxRunner
from nlpkit.nn.network import GraphSpec
from nlpkit.settings import Settings
from nlpkit.training.export import export_graphs

FEATURE_COUNT = 4
FUNCTIONS = {
    "arithmetic": lambda x: (0.5 + x * 3 - x / 2).abs().sqrt().log().exp() - 1,
    "activations": lambda x: x.tanh() + x.sigmoid() + x.relu() + functional.gelu(x),
    "promotion": lambda x: x / (x > 0).sum(dim=2, keepdim=True).clamp(min=1),
    "where": lambda x: torch.where(x <= 0.3, x, 7),
    "reductions": lambda x: x.amax(0) + x.max(dim=0).values + x.mean(0) + x.cumsum(0).sum(0),
    "slices": lambda x: x[1:, :, -3:-1] + x[:-1, ..., :2],
    "integer index": lambda x: x[-1, None, :, 2, None],
    "reshape": lambda x: x.transpose(0, 1).unflatten(2, (2, 2)).flatten(0, 1).flatten(1),
    "concatenation": lambda x: torch.stack([torch.cat([x, x * 2], dim=2)] * 2, 1),
    "padding": lambda x: functional.pad(x, (1, 2, 0, 3), value=5.0),
    "expansion": lambda x: x[:1].expand_as(x) + torch.arange(FEATURE_COUNT),
    "normalization": lambda x: functional.normalize(functional.layer_norm(x, [FEATURE_COUNT])),
    "softmax": lambda x: x.log_softmax(-1),
}


class FunctionNetwork(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def get_graph_specs(self):
        example = torch.ones(5, 3, FEATURE_COUNT)
        return {"encode_batch": GraphSpec(lambda x: (self.function(x),), [(example, 2)])}


def create_runner(function):
    metadata = ModelMetadata(task="tag", settings=Settings())
    return OnnxRunner(Model(metadata, graphs=export_graphs(FunctionNetwork(function))))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_equals_its_function(name):
    runner, rng = create_runner(FUNCTIONS[name]), np.random.default_rng(0)
    for shape in (2, 1), (7, 4), (3, 9):
        inputs = rng.standard_normal((*shape, FEATURE_COUNT), np.float32)
        expected = FUNCTIONS[name](torch.from_numpy(inputs)).numpy()
        (actual,) = runner("encode_batch", inputs)
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


def test_a_size_that_would_become_a_constant_is_refused():
    with pytest.raises(ValueError, match="encode_batch"):
        create_runner(lambda x: x / x.shape[0])


@pytest.mark.parametrize(
    ("function", "expected_name"),
    [(torch.erfinv, "erfinv"), (lambda x: x[::2], "slice"), (lambda x: x.chunk(2, 2)[1], "chunk")],
)
def test_an_unsupported_call_is_named(function, expected_name):
    with pytest.raises(NotImplementedError, match=expected_name):
        create_runner(function)
