"""The distillation loss of a base encoder."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, normalize

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import TextSchema
from nlpkit.inference.batching import Array, get_padded_indices
from nlpkit.inference.model import Model
from nlpkit.nn.base import TABLE_SIZES, BaseEmbedder, QuantizedEmbedding
from nlpkit.nn.network import Network
from nlpkit.text.base_features import (
    BASE_BIGRAMS,
    BASE_PIECES,
    BASE_SHAPES,
    encode_base_features,
    get_shapes,
)
from nlpkit.text.features import get_token_keys
from nlpkit.text.vocabulary import UNK_ID, Vocabulary
from nlpkit.training.batching import RaggedArray
from nlpkit.training.objectives import Objective
from nlpkit.training.pretraining.segments import Segments
from nlpkit.training.pretraining.targets import COMPONENTS, CachedTarget
from nlpkit.training.pretraining.vocabularies import find_bigrams

_CASE_PROBABILITIES: dict[Callable[[str], str], float] = {
    str: 0.8,
    str.lower: 0.13,
    str.upper: 0.04,
    str.capitalize: 0.03,
}
_MASK_RATE = 0.05
_BIGRAM_DROPOUT = 0.1  # new text has more unknown bigrams than the pretraining text
_SENTENCE_LOSS_WEIGHT = 2.0
_TABLE_GAIN = 8.0  # multiplies the learning rate of a table, whose rows are rarely updated
_DEV_STRIDE = 200
_MOMENT_SAMPLE_SIZE = 20_000


class _TrainableTable(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        """`vectors` are those of the entries after UNK_ID, whose own vector stays zero."""
        super().__init__()
        self.weight = nn.Parameter(nn.functional.pad(vectors, (0, 0, 1, 0)) / _TABLE_GAIN)

    def forward(self, ids: Tensor) -> Tensor:
        return _TABLE_GAIN * nn.functional.embedding(ids, self.weight, UNK_ID)


class PretrainingObjective(Objective):
    """Regresses the teachers' states from text with masked tokens and changed case."""

    def __init__(
        self,
        model: Model,
        network: Network,
        segments: Segments,
        piece_vectors: Tensor,
        token_targets: Sequence[CachedTarget],
        sentence_targets: Sequence[CachedTarget],
    ) -> None:
        nn.Module.__init__(self)  # Objective would build a feature row for every character trigram
        self.network, self.settings, self.recurrent_state = network, model.settings, {}
        self.sequences = RaggedArray(segments.type_ids, np.diff(segments.offsets))
        self._segments = segments
        self._token_targets, self._sentence_targets = token_targets, sentence_targets
        self._target_sizes = [len(target.scales) for target in token_targets]
        self.token_head = nn.Linear(network.encoder.output_size, sum(self._target_sizes))
        self._is_dev = (
            np.arange(len(segments)) % _DEV_STRIDE == min(_DEV_STRIDE, len(segments)) // 2
        )

        vocabularies = {name: Vocabulary(entries) for name, entries in model.vocabularies.items()}
        self.tables = nn.ModuleDict({BASE_PIECES: _TrainableTable(piece_vectors)})
        network.register_state_dict_pre_hook(self._quantize_tables)  # type: ignore[no-untyped-call]
        tokenizer, self._bigram_ids = model.settings.tokenizer or "words", None
        keys = [get_token_keys(tokenizer, [token])[0] for token in segments.types]
        self.features = encode_base_features(vocabularies, keys)
        if BASE_BIGRAMS in vocabularies:
            bigrams, indices = find_bigrams(segments)
            ids = np.fromiter(vocabularies[BASE_BIGRAMS].get_ids(bigrams), np.int32)
            self._bigram_ids = ids[indices]
            shape = len(model.vocabularies[BASE_BIGRAMS]), TABLE_SIZES[BASE_BIGRAMS]
            self.tables[BASE_BIGRAMS] = _TrainableTable(0.1 * torch.randn(shape))
        shapes = [get_shapes(list(map(case, segments.types))) for case in _CASE_PROBABILITIES]
        self._shape_ids = np.array([list(vocabularies[BASE_SHAPES].get_ids(s)) for s in shapes])

        # Each sentence target takes the share `weight` of the vector's mean squared norm.
        sample = np.arange(0, len(segments), len(segments) // _MOMENT_SAMPLE_SIZE + 1)
        self._sentence_moments = []
        for target in sentence_targets:
            variance, mean = torch.var_mean(self._read_target(target, sample), dim=0)
            self._sentence_moments.append((mean, float(variance.sum() / target.weight) ** 0.5 or 1))

    def get_learning_rate_scale(self, parameter_name: str) -> float:
        return 1

    def create_dev_corpus(self) -> Corpus:
        indices = np.flatnonzero(self._is_dev)
        texts = [self._segments.texts[index] for index in indices]
        targets = list(self._read_sentence_vectors(indices).cpu().numpy())
        return Corpus(TextSchema(), "the held-out text", texts, targets)

    def create_batches(self, rng: np.random.Generator) -> list[Array]:
        token_count = round((self.settings.batch_size or 1) * self.sequences.lengths.mean())
        indices, shift = np.flatnonzero(~self._is_dev), int(rng.integers(token_count))
        batches = self._segments.split_batches(indices, token_count, shift)
        return [batches[index] for index in rng.permutation(len(batches))]

    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        lengths = self.sequences.lengths[batch]
        token_indices = self._segments.get_token_indices(batch)
        padded_indices = get_padded_indices(lengths.cumsum() - lengths, lengths)  # [steps, batch]
        columns, steps = np.nonzero(np.arange(len(padded_indices)) < lengths[:, None])
        # Copy everything to the device first, since each copy waits for the running kernels.
        features = self.to_tensor(self._augment_features(token_indices, lengths, rng))
        to_padded, to_flat, length_tensor = map(
            self.to_tensor, (padded_indices.ravel(), steps * len(batch) + columns, lengths)
        )
        token_values = [self._read_target(target, token_indices) for target in self._token_targets]
        sentence_values = self._read_sentence_vectors(batch)

        assert isinstance(self.network.embedder, BaseEmbedder)
        vectors = self.network.embedder.embed_base_features(features, dict(self.tables))
        inputs = vectors.index_select(0, to_padded).view(*padded_indices.shape, -1)
        states = self.network.encoder(inputs, length_tensor)
        (sentence_vectors,) = self.network.head(states, length_tensor)
        cosines = (sentence_vectors * sentence_values).sum(dim=1)
        loss: Tensor = _SENTENCE_LOSS_WEIGHT * (1 - cosines.mean())
        token_outputs = self.token_head(states.flatten(0, 1).index_select(0, to_flat))
        for target, outputs, values in zip(
            self._token_targets,
            token_outputs.split(self._target_sizes, 1),
            token_values,
            strict=True,
        ):
            if target.name == COMPONENTS:
                loss = loss + target.weight * mse_loss(outputs, values)
            else:
                loss = loss + target.weight * cross_entropy(outputs, values.softmax(dim=1))
        return loss

    def _augment_features(
        self, token_indices: Array, lengths: Array, rng: np.random.Generator
    ) -> Array:
        """Return feature ids, with some tokens masked and the case of some segments changed."""
        type_ids = self._segments.type_ids[token_indices]
        features: Array = self.features.take(type_ids, axis=0)
        probabilities = list(_CASE_PROBABILITIES.values())
        cases = rng.choice(len(probabilities), len(lengths), p=probabilities)
        features[:, 0] = self._shape_ids[cases.repeat(lengths), type_ids]
        is_masked = rng.random(len(features)) < _MASK_RATE
        features[is_masked, 1:] = UNK_ID
        if self._bigram_ids is not None:
            is_dropped = rng.random(len(features)) < _BIGRAM_DROPOUT
            is_dropped |= is_masked | np.roll(is_masked, -1)
            features[:, 3] = np.where(is_dropped, UNK_ID, self._bigram_ids[token_indices])
            features[:, 2] = np.roll(features[:, 3], 1)
        return features

    def _read_target(self, target: CachedTarget, indices: Array) -> Tensor:
        codes = self.to_tensor(np.asarray(target.codes).take(indices, axis=0))
        return codes * target.scales.to(codes.device)

    def _read_sentence_vectors(self, indices: Array) -> Tensor:
        parts = []
        for target, (mean, norm) in zip(
            self._sentence_targets, self._sentence_moments, strict=True
        ):
            values = self._read_target(target, indices)
            parts.append((values - mean.to(values.device)) / norm)
        return normalize(torch.cat(parts, dim=1))

    def _quantize_tables(self, network: nn.Module, *_: object) -> None:
        """Update the network's int8 tables before its weights are read."""
        for name, table in self.tables.items():
            quantized = network.get_submodule(f"embedder.tables.{name}")
            assert isinstance(quantized, QuantizedEmbedding)
            quantized.set_vectors(_TABLE_GAIN * table.get_parameter("weight"))
