"""Autoregressive heads over subwords."""

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from nlpkit.inference.lexicon import CANDIDATE_COUNT
from nlpkit.nn.embedders import SubwordEmbedder
from nlpkit.nn.encoder import Encoder
from nlpkit.nn.heads import pool_states
from nlpkit.nn.onnx_ops import int8_linear
from nlpkit.nn.tracing import active_tracer
from nlpkit.settings import Settings

_READOUT_BOUND = 8.0


class Decoder(nn.Module):
    """An attention-free decoder: it sees a fixed-size summary of the source, not its positions.

    The summary includes the lexicon's `candidate_ids`. A candidate's entry in `remaining_counts`
    is decremented whenever it is generated.
    """

    def __init__(self, settings: Settings, source_size: int, vocab_size: int) -> None:
        super().__init__()
        hidden_size, embedding_size = settings.decoder_size, settings.embedding_size
        self.source_hidden_size, self.int8 = settings.hidden_size, settings.int8
        self.embedding_size = embedding_size
        self.embedder = SubwordEmbedder(vocab_size, embedding_size)
        rnn_settings = replace(settings, hidden_size=hidden_size, bidirectional=False, layers=1)
        self.rnn = Encoder(rnn_settings, 2 * embedding_size, clip_inputs=True)
        self.norm = nn.LayerNorm(2 * source_size)
        nn.init.constant_(self.norm.weight, 0.3)  # or tanh saturates the initial state
        self.to_state = nn.Linear(2 * source_size, self.rnn.state_count * hidden_size)
        self.to_context = nn.Linear(2 * source_size, 2 * embedding_size)
        self.coverage_projection = nn.Linear(embedding_size, embedding_size, bias=False)
        self.readout = nn.Linear(hidden_size, embedding_size)
        self.readout_norm = nn.LayerNorm(embedding_size)
        self.lexicon_gate = nn.Linear(hidden_size, 2)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the context [batch, 2 * embedding_size] and the initial state."""
        size = self.source_hidden_size
        pooled = [pool_states(pooling, states, lengths, size) for pooling in ("final", "max")]
        summary = self.norm(torch.cat(pooled, dim=1))
        state = self.to_state(summary).tanh().unflatten(1, self.rnn.state_shape)
        return self.to_context(summary), state

    def forward_with_state(
        self,
        token_ids: Tensor,
        context: Tensor,
        candidate_ids: Tensor,
        state: Tensor,
        remaining_counts: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Map token_ids [steps, batch] to logits [steps * batch, vocab_size], state and counts."""
        size = self.embedding_size
        input_context, output_context = context[:, :size], context[:, size:]
        generated_counts = (token_ids[..., None] == candidate_ids).float().cumsum(0)
        counts = (remaining_counts - generated_counts).clamp(min=0)  # [steps, batch, candidates]
        coverage = (counts.transpose(0, 1) @ self.embedder.embedding(candidate_ids)).transpose(0, 1)
        inputs = [self.embedder(token_ids), input_context + self.coverage_projection(coverage)]
        outputs, state = self.rnn.forward_with_state(torch.cat(inputs, dim=2), state)
        readout = self.readout_norm(self.readout(outputs) + output_context)
        logits = self._compute_logits(readout.flatten(0, 1))
        # lexicon_gate weights a logarithmic and a linear function of remaining_counts; their sum
        # is added to the candidates' logits.
        gate = 0.5 + 0.2 * self.lexicon_gate(outputs)
        offsets = gate[..., :1] * (counts / 0.02 + 1).log() + gate[..., 1:] * counts.clamp(max=1)
        indices = candidate_ids.expand_as(counts).flatten(0, 1)
        logits.scatter_add_(1, indices, offsets.flatten(0, 1).to(logits.dtype))
        return logits, state, counts[-1]

    def create_example_inputs(self, batch_size: int) -> list[Tensor]:
        """Return the arguments of one decoding step, for export."""
        token_ids = torch.ones(batch_size, dtype=torch.int64)
        context = torch.zeros(batch_size, 2 * self.embedding_size)
        candidate_ids = torch.ones(batch_size, CANDIDATE_COUNT, dtype=torch.int64)
        state = torch.zeros(batch_size, *self.rnn.state_shape)
        return [token_ids, context, candidate_ids, state, candidate_ids.float()]

    def _compute_logits(self, readout: Tensor) -> Tensor:
        readout = readout.clamp(-_READOUT_BOUND, _READOUT_BOUND)
        weight = self.embedder.embedding.weight
        if self.int8 and active_tracer.get():
            return int8_linear(readout, weight, self.bias, _READOUT_BOUND)
        return nn.functional.linear(readout, weight, self.bias)


class LMHead(nn.Module):
    """Projects states to the embedding size. The output layer is tied to the input embedding."""

    def __init__(self, settings: Settings, input_size: int, vocab_size: int) -> None:
        super().__init__()
        self.output = nn.Linear(input_size, settings.embedding_size)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(self, states: Tensor) -> Tensor:
        vectors: Tensor = self.output(states)
        return vectors
