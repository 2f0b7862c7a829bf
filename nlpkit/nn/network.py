"""Networks: an embedder, the encoder and a head."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nlpkit.nn.base import BaseEmbedder
from nlpkit.nn.decoder import Decoder, LMHead
from nlpkit.nn.embedders import FeatureEmbedder, FrameEmbedder, SubwordEmbedder
from nlpkit.nn.encoder import Encoder

type Embedder = BaseEmbedder | FeatureEmbedder | SubwordEmbedder | FrameEmbedder

_EXAMPLE_STEPS, _EXAMPLE_BATCH = 5, 3


class GraphSpec(NamedTuple):
    """A method that is exported as an ONNX graph."""

    method: Callable[..., tuple[Tensor, ...]]
    inputs: list[tuple[Tensor, int]]  # an example, and how many leading dimensions are dynamic


class Network(nn.Module):
    def __init__(self, embedder: Embedder, encoder: Encoder, head: nn.Module) -> None:
        super().__init__()
        self.embedder, self.encoder, self.head = embedder, encoder, head

    def embed_tokens(self, features: Tensor) -> tuple[Tensor]:
        """Separate from `encode_batch`, so that each distinct token is embedded once."""
        return (self.embedder(features),)

    def encode_batch(self, embeddings: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Return the head's outputs for embeddings [steps, batch, embedding_size]."""
        outputs: tuple[Tensor, ...] = self.head(self.encoder(embeddings, lengths), lengths)
        return outputs

    def get_graph_specs(self) -> dict[str, GraphSpec]:
        """The keys are the graph names in the model file."""
        features = self.embedder.create_example_input(_EXAMPLE_STEPS)
        embeddings = torch.zeros(_EXAMPLE_STEPS, _EXAMPLE_BATCH, self.encoder.input_size)
        lengths = torch.ones(_EXAMPLE_BATCH, dtype=torch.int64)
        return {
            "embed_tokens": GraphSpec(self.embed_tokens, [(features, 1)]),
            "encode_batch": GraphSpec(self.encode_batch, [(embeddings, 2), (lengths, 1)]),
        }


class Seq2SeqNetwork(Network):
    head: Decoder

    def decode_step(
        self,
        token_ids: Tensor,
        context: Tensor,
        candidate_ids: Tensor,
        state: Tensor,
        remaining_counts: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return next-token log-probabilities [batch, vocab_size], state and remaining_counts."""
        logits, state, remaining_counts = self.head.forward_with_state(
            token_ids[None], context, candidate_ids, state, remaining_counts
        )
        return logits.log_softmax(-1), state, remaining_counts

    def get_graph_specs(self) -> dict[str, GraphSpec]:
        inputs = [(tensor, 1) for tensor in self.head.create_example_inputs(_EXAMPLE_BATCH)]
        return super().get_graph_specs() | {"decode_step": GraphSpec(self.decode_step, inputs)}


class LanguageModelNetwork(Network):
    embedder: SubwordEmbedder
    head: LMHead

    def forward_with_state(self, token_ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, state = self.encoder.forward_with_state(self.embedder(token_ids), state)
        return self.head(outputs), state

    def decode_step(self, token_ids: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return next-token log-probabilities [steps, batch, vocab_size], and the new state."""
        outputs, state = self.forward_with_state(token_ids, state)
        logits = nn.functional.linear(outputs, self.embedder.embedding.weight, self.head.bias)
        return logits.log_softmax(-1), state

    def get_graph_specs(self) -> dict[str, GraphSpec]:
        token_ids = torch.ones(_EXAMPLE_STEPS, _EXAMPLE_BATCH, dtype=torch.int64)
        state = torch.zeros(_EXAMPLE_BATCH, *self.encoder.state_shape)
        return {"decode_step": GraphSpec(self.decode_step, [(token_ids, 2), (state, 1)])}
