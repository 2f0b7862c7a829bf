"""The modules of a pretrained base encoder."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from nlpkit.nn.embedders import FeatureEmbedder
from nlpkit.nn.encoder import Encoder, VariationalDropout
from nlpkit.nn.heads import pool_states
from nlpkit.nn.losses import fit_linear_model
from nlpkit.settings import Settings
from nlpkit.text.base_features import (
    BASE_BIGRAMS,
    BASE_FEATURES,
    BASE_PIECE_COUNT,
    BASE_PIECES,
    BASE_SHAPES,
)
from nlpkit.text.vocabulary import UNK_ID

TABLE_SIZES = {BASE_PIECES: 128, BASE_BIGRAMS: 64}
_SHAPE_SIZE = 16
_GROUP_WEIGHTS = 1.0, 0.7, 0.7  # the norms of the sentence vector, the mean and the maximum


class QuantizedEmbedding(nn.Module):
    """A frozen int8 table with one scale per row."""

    def __init__(self, vocab_size: int, embedding_size: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.zeros(vocab_size, embedding_size, dtype=torch.int8), False)
        self.scales = nn.Parameter(torch.zeros(vocab_size, 1), False)

    @torch.no_grad()
    def set_vectors(self, vectors: Tensor) -> None:
        self.scales.copy_(vectors.abs().amax(dim=1, keepdim=True) / 127)
        self.codes.copy_((vectors / self.scales.clamp(min=1e-12)).round())

    def forward(self, ids: Tensor) -> Tensor:
        codes = nn.functional.embedding(ids, self.codes)
        return codes.float() * nn.functional.embedding(ids, self.scales)


class BaseEmbedder(nn.Module):
    """Maps feature ids [rows, columns] to vectors [rows, embedding_size].

    The last `column_count` columns are those of `encode_base_features`. Any others are features
    that a task learns, whose embedding is added through a gate that starts at zero.
    """

    def __init__(self, vocab_sizes: Mapping[str, int], settings: Settings) -> None:
        super().__init__()
        self.shapes = nn.Embedding(vocab_sizes[BASE_SHAPES], _SHAPE_SIZE)
        self.tables = nn.ModuleDict(
            {
                name: QuantizedEmbedding(vocab_sizes[name], size)
                for name, size in TABLE_SIZES.items()
                if name in vocab_sizes
            }
        )
        self.column_count = 4 if BASE_BIGRAMS in self.tables else 1 + BASE_PIECE_COUNT
        input_size = _SHAPE_SIZE + 2 * TABLE_SIZES[BASE_PIECES]  # two bigrams equal one piece
        self.projection = nn.Linear(input_size, settings.embedding_size)
        self.norm = nn.LayerNorm(settings.embedding_size, elementwise_affine=False)
        task_sizes = {name: vocab_sizes[name] for name in vocab_sizes if name not in BASE_FEATURES}
        self.task_embedder = FeatureEmbedder(task_sizes, settings) if task_sizes else None
        if task_sizes:
            self.task_gate = nn.Parameter(torch.zeros(settings.embedding_size))

    def forward(self, features: Tensor) -> Tensor:
        vectors = self.embed_base_features(features[:, -self.column_count :], dict(self.tables))
        if self.task_embedder is not None:
            vectors = vectors + self.task_gate * self.task_embedder(features)
        return vectors

    def embed_base_features(
        self, features: Tensor, tables: Mapping[str, Callable[[Tensor], Tensor]]
    ) -> Tensor:
        """Pretraining passes its own trainable `tables`. In each, the vector of UNK_ID is zero."""
        other_ids = features[:, 2:]
        if BASE_BIGRAMS in tables:
            context = tables[BASE_BIGRAMS](other_ids).flatten(1)
        else:
            piece_counts = (other_ids > UNK_ID).sum(dim=1, keepdim=True).clamp(min=1)
            context = tables[BASE_PIECES](other_ids).sum(dim=1) / piece_counts
        parts = [self.shapes(features[:, 0]), tables[BASE_PIECES](features[:, 1]), context]
        vectors: Tensor = self.norm(self.projection(torch.cat(parts, dim=1)))
        return vectors

    def create_example_input(self, row_count: int) -> Tensor:
        task_count = 0 if self.task_embedder is None else sum(self.task_embedder.column_counts)
        return torch.zeros(row_count, task_count + self.column_count, dtype=torch.int64)


class BaseEncoder(Encoder):
    """Outputs the sum of all layers' states, concatenated with the input vector.

    A layer reads only the states of the layer below. Unlike a residual sum, they lie in [-1, 1],
    so every layer runs in int8.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.embedding_size, clip_inputs=True)
        self.output_size += settings.embedding_size
        self.output_dropout = VariationalDropout(settings.dropout)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        states = [self._clip_inputs(inputs)]
        for layer in self.layers:
            states.append(layer(self.dropout(states[-1]), lengths))
        outputs = torch.cat([sum(states[2:], states[1]), states[0]], dim=2)
        dropped: Tensor = self.output_dropout(outputs)
        return dropped


class SentenceHead(nn.Module):
    """Maps states [steps, batch, input_size] to unit vectors [batch, vector_size]."""

    def __init__(self, input_size: int, vector_size: int) -> None:
        super().__init__()
        self.projection = nn.Linear(2 * input_size, vector_size)

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        return (self.compute_features(states, lengths)[0],)

    def compute_features(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the sentence vector, and the mean and maximum of `states`."""
        mean, maximum = (pool_states(pooling, states, lengths, 0) for pooling in ("mean", "max"))
        vector = self.projection(torch.cat([mean, maximum], dim=1))
        return nn.functional.normalize(vector), mean, maximum


class BasePooledHead(SentenceHead):
    """A linear layer on the standardized sentence vector and pooled states."""

    def __init__(self, settings: Settings, input_size: int, output_size: int) -> None:
        super().__init__(input_size, settings.vector_size)
        feature_count = settings.vector_size + 2 * input_size
        self.feature_mean = nn.Parameter(torch.zeros(feature_count), False)
        self.feature_scales = nn.Parameter(torch.ones(feature_count), False)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(feature_count, output_size)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Return the outputs, and the sentence vectors."""
        groups = self.compute_features(states, lengths)
        return self.output(self.dropout(self.standardize_features(groups))), groups[0]

    def standardize_features(self, groups: Sequence[Tensor]) -> Tensor:
        """`groups` is the result of `compute_features`."""
        return (torch.cat(list(groups), dim=1) - self.feature_mean) * self.feature_scales

    def fit_scaling(self, groups: Sequence[Tensor]) -> None:
        self.feature_mean.copy_(torch.cat([group.mean(dim=0) for group in groups]))
        scales = [
            (weight / group.std(dim=0, correction=0).norm().clamp(min=0.01)).expand(group.shape[1])
            for group, weight in zip(groups, _GROUP_WEIGHTS, strict=True)
        ]
        self.feature_scales.copy_(torch.cat(scales))

    def fit_output(
        self, features: Tensor, compute_loss: Callable[[Tensor], Tensor], penalty: float
    ) -> None:
        """Fit the output layer to standardized `features`, with a `penalty` on its change.

        Fine-tuning starts from this solution, since a random head would distort the encoder.
        """
        outputs = self.output(features).detach()
        weight, bias = fit_linear_model(
            features, outputs.shape[1], lambda change: compute_loss(outputs + change), penalty
        )
        self.output.weight.data += weight.T
        self.output.bias.data += bias
