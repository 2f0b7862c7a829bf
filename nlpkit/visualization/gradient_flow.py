"""The norm of a classifier's gradient at each step of backpropagation through time."""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nlpkit.corpus.examples import Corpus
from nlpkit.inference.batching import Array
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.inference.model import Model
from nlpkit.nn.cells import StepOutput, written_out
from nlpkit.nn.network import Network


class GradientFlow(NamedTuple):
    norms: Array  # of d(loss) / d(state), at 0, 1, 2... steps before the output
    clipped: Array  # `norms` times the factor that gradient clipping applies


class _RecordingLayer(nn.Module):
    """Replaces a unidirectional layer, and records the state after each step."""

    def __init__(self, layer: Any, gain: float) -> None:
        super().__init__()
        self.cell = written_out(layer.directions[0])
        self.cell.hidden_projection.weight.data *= gain

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        self.steps: list[StepOutput] = self.cell(inputs)
        return torch.stack([step["hidden"] for step in self.steps])


def compute_flow(model: Model, network: Network, corpus: Corpus, gain: float = 1) -> GradientFlow:
    """Measure the top layer on equal-length texts, with the recurrent weights scaled by `gain`."""
    network, featurizer = deepcopy(network), create_featurizer(model)
    layers = [_RecordingLayer(layer, gain) for layer in network.encoder.layers]
    network.encoder.layers = nn.ModuleList(layers)
    network.double().eval()  # float32 would overflow and underflow

    rows, indices = featurizer.encode_features(list(map(featurizer.tokenize_input, corpus.inputs)))
    (table,) = network.embed_tokens(torch.from_numpy(rows))
    embeddings = table[torch.tensor(indices.reshape(len(corpus), -1).T)]
    logits = network.encode_batch(embeddings, torch.full((len(corpus),), len(embeddings)))[0]
    targets = torch.tensor(list(map(model.metadata.labels.index, corpus.targets)))
    loss = nn.functional.cross_entropy(logits, targets)

    steps = layers[-1].steps
    states = [step[name] for step in reversed(steps) for name in layers[-1].cell.state_names]
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(loss, [*states, *weights], materialize_grads=True)
    norms = torch.stack(gradients[: len(states)]).view(len(steps), -1).norm(dim=1).numpy()
    total_norm = float(nn.utils.get_total_norm(gradients[len(states) :]))
    return GradientFlow(norms, norms * min(1, model.settings.clip_norm / (total_norm + 1e-6)))
