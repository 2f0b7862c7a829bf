"""Embedders map rows of feature ids, subword ids or numbers to vectors, one row at a time."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from nlpkit.settings import Settings
from nlpkit.text.features import PRETRAINED, SPELLING, SPELLING_LENGTH
from nlpkit.text.wordpiece import MAX_PIECE_COUNT

_FEATURE_SIZES = {"word": 64, "character": 64, "left_bigram": 24, "right_bigram": 24}
_DEFAULT_FEATURE_SIZE = 16
_PRETRAINED_NORM = 3  # about the norm of a learned embedding


class FeatureEmbedding(nn.Module):
    """Maps one id [rows, 1] to its embedding."""

    column_count = 1

    def __init__(self, vocab_size: int, output_size: int) -> None:
        super().__init__()
        self.embedding = create_embedding(vocab_size, output_size, 0.1)
        self.output_size = output_size

    def forward(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.embedding(ids[:, 0])
        return vectors


class CharCNN(nn.Module):
    """A width-3 convolution with max pooling over character ids [rows, SPELLING_LENGTH]."""

    column_count, output_size = SPELLING_LENGTH, 96

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.embedding = create_embedding(vocab_size, 24, 0.3)
        self.filters = nn.Linear(3 * 24, self.output_size)

    def forward(self, ids: Tensor) -> Tensor:
        vectors = self.embedding(ids.transpose(0, 1))
        outputs: Tensor = self.filters(torch.cat([vectors[:-2], vectors[1:-1], vectors[2:]], dim=2))
        return outputs.max(dim=0).values


class PretrainedEmbedding(nn.Module):
    """Concatenates a word's first piece with the mean of its others, from [rows, MAX_PIECE_COUNT].

    The embedding is frozen, so that unseen words stay in the same space as the training words.
    """

    column_count = MAX_PIECE_COUNT

    def __init__(self, vocab_size: int, vector_size: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.zeros(vocab_size, vector_size, dtype=torch.int8), False)
        self.output_size = 2 * vector_size

    def set_vectors(self, vectors: Tensor) -> None:
        """Store unit-norm `vectors` as int8, since they are most of the model file."""
        self.embedding[1:] = (127 * vectors).round()

    def forward(self, ids: Tensor) -> Tensor:
        vectors = nn.functional.embedding(ids, self.embedding).float() * (_PRETRAINED_NORM / 127)
        continuation_counts = (ids[:, 1:] > 0).sum(dim=1, keepdim=True).clamp(min=1)
        return torch.cat([vectors[:, 0], vectors[:, 1:].sum(dim=1) / continuation_counts], dim=1)


class FeatureEmbedder(nn.Module):
    """Maps feature ids [rows, columns] to vectors [rows, embedding_size]."""

    def __init__(self, vocab_sizes: Mapping[str, int], settings: Settings) -> None:
        super().__init__()
        modules = {name: _create_module(name, size, settings) for name, size in vocab_sizes.items()}
        self.feature_embedders = nn.ModuleDict(modules)
        self.column_counts = [module.column_count for module in modules.values()]
        self.dropout = nn.Dropout(settings.dropout)
        input_size = sum(module.output_size for module in modules.values())
        self.projection = nn.Linear(input_size, settings.embedding_size)
        self.norm = nn.LayerNorm(settings.embedding_size, elementwise_affine=False)

    def forward(self, features: Tensor) -> Tensor:
        bounds = pairwise(accumulate(self.column_counts, initial=0))
        vectors = [
            module(features[:, start:end])
            for module, (start, end) in zip(self.feature_embedders.values(), bounds, strict=True)
        ]
        outputs: Tensor = self.norm(self.projection(self.dropout(torch.cat(vectors, dim=1))))
        return outputs

    def create_example_input(self, row_count: int) -> Tensor:
        return torch.zeros(row_count, sum(self.column_counts), dtype=torch.int64)


def _create_module(
    feature_name: str, vocab_size: int, settings: Settings
) -> FeatureEmbedding | CharCNN | PretrainedEmbedding:
    if feature_name == SPELLING:
        return CharCNN(vocab_size)
    if feature_name == PRETRAINED:
        return PretrainedEmbedding(vocab_size, settings.vector_size)
    return FeatureEmbedding(vocab_size, _FEATURE_SIZES.get(feature_name, _DEFAULT_FEATURE_SIZE))


class SubwordEmbedder(nn.Module):
    """Maps subword ids to vectors. Decoders tie their output layer to `embedding`."""

    def __init__(self, vocab_size: int, embedding_size: int) -> None:
        super().__init__()
        self.embedding = create_embedding(vocab_size, embedding_size, embedding_size**-0.5)
        self.scale: float = embedding_size**0.5

    def forward(self, token_ids: Tensor) -> Tensor:
        vectors: Tensor = self.embedding(token_ids) * self.scale
        return vectors

    def create_example_input(self, row_count: int) -> Tensor:
        return torch.ones(row_count, dtype=torch.int64)


class FrameEmbedder(nn.Sequential):
    """Maps frames [rows, feature_count] to vectors [rows, embedding_size]."""

    def __init__(self, feature_count: int, embedding_size: int) -> None:
        super().__init__(nn.Linear(feature_count, embedding_size), nn.GELU())
        self.feature_count = feature_count

    def create_example_input(self, row_count: int) -> Tensor:
        return torch.zeros(row_count, self.feature_count)


def create_embedding(vocab_size: int, embedding_size: int, std: float) -> nn.Embedding:
    embedding = nn.Embedding(vocab_size, embedding_size)
    nn.init.normal_(embedding.weight, std=std)
    return embedding
