"""Conversion between a model's stored weights and its torch network."""

import numpy as np
import torch

from nlpkit.inference.batching import Array
from nlpkit.inference.featurizers import load_subword_tokenizer
from nlpkit.inference.model import Model
from nlpkit.inference.model_schema import TENSOR_KEYS, map_tensor_name
from nlpkit.nn.base import BaseEmbedder, BaseEncoder
from nlpkit.nn.embedders import FeatureEmbedder, FrameEmbedder, SubwordEmbedder
from nlpkit.nn.encoder import Encoder
from nlpkit.nn.network import Embedder, Network
from nlpkit.tasks.registry import get_task


def build_embedder_and_encoder(model: Model, allow_int8: bool = True) -> tuple[Embedder, Encoder]:
    settings, size = model.settings, model.settings.embedding_size
    embedder: Embedder
    match model.metadata.input_type:
        case "tokens":
            vocab_sizes = {name: len(entries) + 1 for name, entries in model.vocabularies.items()}
            if model.has_base:
                return BaseEmbedder(vocab_sizes, settings), BaseEncoder(settings)
            embedder = FeatureEmbedder(vocab_sizes, settings)
        case "subwords":
            embedder = SubwordEmbedder(len(load_subword_tokenizer(model, "source")), size)
        case "frames":  # their range is unknown, so they cannot be clipped for int8
            embedder, allow_int8 = FrameEmbedder(len(model.tables["frame_mean"]), size), False
    return embedder, Encoder(settings, size, clip_inputs=allow_int8)


def restore_network(model: Model) -> Network:
    """Return the trained torch network, in evaluation mode."""
    with torch.random.fork_rng(devices=[]):
        network = get_task(model.metadata.task).build_network(model)
    keys = {name: map_tensor_name(name, TENSOR_KEYS) for name in network.state_dict()}
    network.load_state_dict({name: torch.tensor(model.weights[key]) for name, key in keys.items()})
    return network.eval()


def extract_weights(network: Network) -> dict[str, Array]:
    """Return a copy of the weights, with the keys and dtypes of the model file."""
    weights = {}
    for name, tensor in network.state_dict().items():
        stored = tensor.half() if tensor.is_floating_point() else tensor.clone()
        weights[map_tensor_name(name, TENSOR_KEYS)] = stored.cpu().numpy()
    return weights


class TorchRunner:
    """Runs a pipeline's graphs on the torch network, on its device."""

    def __init__(self, network: Network) -> None:
        self._specs = network.get_graph_specs()
        self._device = next(network.parameters()).device

    @torch.no_grad()
    def __call__(self, graph_name: str, *inputs: Array) -> list[Array]:
        tensors = [torch.from_numpy(np.ascontiguousarray(a)).to(self._device) for a in inputs]
        return [output.cpu().numpy() for output in self._specs[graph_name].method(*tensors)]
