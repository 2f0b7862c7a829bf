"""Training objectives: the encoded training data, and the loss for each kind of head."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from nlpkit.inference.batching import Array, batch_by_length, get_lengths
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.inference.lexicon import Candidates
from nlpkit.inference.model import Model
from nlpkit.nn.base import BaseEmbedder, BasePooledHead
from nlpkit.nn.encoder import RecurrentLayer
from nlpkit.nn.losses import (
    AuxiliaryLMLoss,
    compute_crf_loss,
    compute_rdrop_loss,
    compute_smoothed_cross_entropy,
    get_token_classes,
)
from nlpkit.nn.network import LanguageModelNetwork, Network, Seq2SeqNetwork
from nlpkit.text.features import PRETRAINED
from nlpkit.text.subwords import BOS_ID, EOS_ID
from nlpkit.text.vocabulary import UNK_ID
from nlpkit.text.wordpiece import MAX_PIECE_COUNT
from nlpkit.training.batching import RaggedArray, create_shuffled_batches
from nlpkit.training.word_dropout import WordDropout

LossFunction = Callable[[Tensor, Tensor], Tensor]  # from outputs and targets to the mean loss
_BASE_PARAMETERS = tuple(
    f"network.{name}."
    for name in ("embedder.shapes", "embedder.projection", "encoder", "head.projection")
)
_BASE_LEARNING_RATE_SCALE = 0.25
_BASE_MASK_RATE = 0.1
_FREQUENT_TOKEN_COUNT = 500  # always in the sampled softmax
_NEGATIVE_SAMPLE_COUNT = 500


class ScheduleLimits(NamedTuple):
    """How the default epoch count and batch size depend on the corpus size."""

    base_epochs: float  # for 100,000 tokens or frames; four times as many get half the epochs
    epochs: tuple[int, int]  # min and max
    batch_size: tuple[int, int]
    batches_per_epoch: int = 200


class Objective(nn.Module):
    """Holds the encoded training data; `forward` returns the mean loss of a batch of it.

    Submodules other than `network` are trained and checkpointed, but not saved in the model.
    """

    validation_cost_ratio: ClassVar[int] = 8  # minimum training examples per dev example scored

    def __init__(
        self, model: Model, network: Network, sequences: Sequence[Any], limits: ScheduleLimits
    ) -> None:
        super().__init__()
        self.network = network
        self.recurrent_state: dict[str, Tensor] = {}  # carried from one batch to the next
        self.features, row_indices = create_featurizer(model).encode_features(sequences)
        self.sequences = RaggedArray(row_indices, get_lengths(sequences))
        epochs = np.clip(limits.base_epochs * (100_000 / len(row_indices)) ** 0.5, *limits.epochs)
        model.set_default_settings(
            epochs=max(round(epochs * (model.settings.epoch_multiplier or 1)), 1),
            batch_size=int(np.clip(len(sequences) // limits.batches_per_epoch, *limits.batch_size)),
        )
        self.settings = settings = model.settings
        self.batch_size = settings.batch_size or 1
        # Pretrained vectors are reliable however rare the word is, so their drop rate is constant.
        self._base_column_count, self._word_dropout = 0, None
        if isinstance(network.embedder, BaseEmbedder):
            self._base_column_count = network.embedder.column_count
        if model.metadata.input_type == "tokens":
            frozen_count = MAX_PIECE_COUNT * (PRETRAINED in model.vocabularies)
            if column_count := self.features.shape[1] - frozen_count - self._base_column_count:
                self._word_dropout = WordDropout(
                    self.features,
                    column_count,
                    row_indices,
                    alpha=settings.word_dropout_alpha or 0,
                    substitution_rate=settings.word_substitution_rate or 0,
                )

    def get_learning_rate_scale(self, parameter_name: str) -> float:
        is_pretrained = self._base_column_count and parameter_name.startswith(_BASE_PARAMETERS)
        return _BASE_LEARNING_RATE_SCALE if is_pretrained else 1

    @abstractmethod
    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        """`batch` holds indices into `sequences`."""

    def create_batches(self, rng: np.random.Generator) -> list[Array]:
        """Return the batches of one epoch."""
        return create_shuffled_batches(self.sequences.lengths, self.batch_size, rng)

    def to_tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(next(self.network.parameters()).device)

    def encode_batch(self, batch: Array, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Return the head's outputs. Each distinct token of the batch is embedded once."""
        padded = self.sequences.pad_batch(batch)
        rows, inverse = np.unique(padded, return_inverse=True)
        features = self._word_dropout(rows, rng) if self._word_dropout else self.features[rows]
        if self._base_column_count:  # a masked token keeps its shape, which is the first column
            features[rng.random(len(rows)) < _BASE_MASK_RATE, 1 - self._base_column_count :] = (
                UNK_ID
            )
        (embeddings,) = self.network.embed_tokens(self.to_tensor(features))
        inputs = embeddings.index_select(0, self.to_tensor(inverse.ravel())).view(*padded.shape, -1)
        return self.network.encode_batch(inputs, self.to_tensor(self.sequences.lengths[batch]))


class PooledObjective(Objective):
    def __init__(
        self,
        model: Model,
        network: Network,
        sequences: Sequence[Any],
        limits: ScheduleLimits,
        targets: Array,
        loss_function: LossFunction,
    ) -> None:
        super().__init__(model, network, sequences, limits)
        self.targets, self.loss_function = targets, loss_function

    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        outputs, *_ = self.encode_batch(batch, rng)
        return self.loss_function(outputs, self.to_tensor(self.targets[batch]))


def compute_head_features(model: Model, network: Network, sequences: Sequence[Any]) -> Array:
    """Return the standardized inputs of a base's pooled head. A new head first fits its scaling."""
    assert isinstance(network.head, BasePooledHead)
    features, row_indices = create_featurizer(model).encode_features(sequences)
    rows = RaggedArray(row_indices, get_lengths(sequences))
    batches = batch_by_length(rows.lengths.argsort(), rows.lengths, 2048, len(sequences))
    results = []
    with torch.no_grad():
        network.eval()
        for batch in batches:
            padded, lengths = rows.pad_batch(batch), torch.from_numpy(rows.lengths[batch])
            inputs = network.embedder(torch.from_numpy(features[padded.ravel()]))
            states = network.encoder(inputs.view(*padded.shape, -1), lengths)
            results.append(network.head.compute_features(states, lengths))
        network.train()
    order = np.concatenate(batches).argsort()
    groups = [torch.cat(parts)[order] for parts in zip(*results, strict=True)]
    if not model.weights:
        network.head.fit_scaling(groups)
    return network.head.standardize_features(groups).numpy()


class TaggingObjective(Objective):
    def __init__(
        self,
        model: Model,
        network: Network,
        sequences: list[list[str]],
        limits: ScheduleLimits,
        targets: list[list[int]],
        constraints: Array,
    ) -> None:
        super().__init__(model, network, sequences, limits)
        self.targets, self._constraints = RaggedArray.from_sequences(targets), constraints
        if self.settings.lm_loss_weight:
            first_layer = network.encoder.layers[0]
            assert isinstance(first_layer, RecurrentLayer)
            self.lm_loss = AuxiliaryLMLoss(first_layer)
            self._token_classes = get_token_classes(self.features)

    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        (emissions,) = self.encode_batch(batch, rng)
        targets, mask = self.targets.pad_batch(batch), self.targets.get_mask(batch)
        if self.settings.crf:
            transitions = self.network.head.transitions + self.to_tensor(self._constraints)  # type: ignore[operator]
            lengths = self.targets.lengths[batch]
            loss = compute_crf_loss(emissions, transitions, targets, lengths) / int(lengths.sum())
        else:
            flat_targets = self.to_tensor(np.where(mask, targets, -1).ravel())
            loss = cross_entropy(emissions.flatten(0, 1), flat_targets, ignore_index=-1)
        if weight := self.settings.lm_loss_weight:
            classes = self.to_tensor(self._token_classes[self.sequences.pad_batch(batch)])
            loss = loss + weight * self.lm_loss(classes, self.to_tensor(mask))
        return loss


class Seq2SeqObjective(Objective):
    network: Seq2SeqNetwork
    validation_cost_ratio = 40  # beam search is slow

    def __init__(
        self,
        model: Model,
        network: Network,
        sources: list[Any],
        limits: ScheduleLimits,
        targets: list[list[int]],
        candidates: Candidates,
    ) -> None:
        direction = -1 if model.settings.reverse_source else 1
        super().__init__(model, network, [source[::direction] for source in sources], limits)
        self._candidates = candidates
        self.targets = RaggedArray.from_sequences([[BOS_ID, *ids, EOS_ID] for ids in targets])

    def create_batches(self, rng: np.random.Generator) -> list[Array]:
        lengths = self.sequences.lengths
        return create_shuffled_batches(lengths, self.batch_size, rng, self.targets.lengths)

    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        if rdrop_weight := self.settings.rdrop_weight:
            batch = np.tile(batch, 2)
        context, state = self.encode_batch(batch, rng)
        token_ids, mask = self.targets.pad_batch(batch), self.targets.get_mask(batch)[1:]
        candidate_ids, counts = (self.to_tensor(array[batch]) for array in self._candidates)
        logits, _, _ = self.network.head.forward_with_state(
            self.to_tensor(token_ids[:-1]), context, candidate_ids, state, counts
        )
        targets = self.to_tensor(np.where(mask, token_ids[1:], -1).ravel())
        loss = compute_smoothed_cross_entropy(logits, targets, self.settings.label_smoothing or 0)
        if rdrop_weight:
            loss = loss + rdrop_weight * compute_rdrop_loss(logits, self.to_tensor(mask))
        return loss


class LanguageModelObjective(Objective):
    """The text is split into `batch_size` streams, and batch n holds the nth segment of each."""

    network: LanguageModelNetwork

    def __init__(self, model: Model, network: Network, token_ids: Array) -> None:
        bptt = model.settings.bptt
        segments = [token_ids[start : start + bptt] for start in range(0, len(token_ids) - 1, bptt)]
        super().__init__(model, network, segments, ScheduleLimits(22, (1, 12), (4, 32)))
        self._token_ids = token_ids
        counts = np.bincount(token_ids, minlength=len(self.network.head.bias))
        self._frequent_ids = np.argsort(-counts, kind="stable")[:_FREQUENT_TOKEN_COUNT]
        # Initialize the output bias to the unigram distribution.
        self.network.head.bias.data[:] = torch.from_numpy(np.log((counts + 0.1) / counts.mean()))

    def create_batches(self, rng: np.random.Generator) -> list[Array]:
        segment_count = len(self.sequences.lengths)
        stream_count = min(self.batch_size, segment_count)
        batch_count = -(-segment_count // stream_count)
        # The text is treated as circular, and each epoch starts at a random offset.
        self._offset = int(rng.integers(len(self._token_ids)))
        return list(
            np.arange(stream_count * batch_count).reshape(stream_count, -1).T % segment_count
        )

    def forward(self, batch: Array, rng: np.random.Generator) -> Tensor:
        bptt = self.settings.bptt
        indices = self._offset + batch * bptt + np.arange(bptt + 1)[:, None]
        token_ids = self._token_ids.take(indices % (len(self._token_ids) - 1))
        state = self.recurrent_state.get("state")
        if state is None or len(state) != len(batch):
            state = torch.zeros(len(batch), *self.network.encoder.state_shape)
        inputs = self.to_tensor(token_ids[:-1])
        outputs, state = self.network.forward_with_state(inputs, state.to(inputs.device))
        self.recurrent_state["state"] = state.detach().float()
        return self._compute_sampled_softmax_loss(outputs.flatten(0, 1), token_ids[1:].ravel(), rng)

    def _compute_sampled_softmax_loss(
        self, outputs: Tensor, targets: Array, rng: np.random.Generator
    ) -> Tensor:
        """A full softmax would dominate the cost, so a weighted sample replaces rare tokens."""
        bias, embedding = self.network.head.bias, self.network.embedder.embedding
        exact_ids = np.union1d(self._frequent_ids, targets)
        rare_ids = np.setdiff1d(np.arange(len(bias)), exact_ids, assume_unique=True)
        sample = rng.choice(rare_ids, min(_NEGATIVE_SAMPLE_COUNT, len(rare_ids)), replace=False)
        weights = np.ones(len(exact_ids) + len(sample), dtype=np.float32)
        weights[len(exact_ids) :] = len(rare_ids) / max(len(sample), 1)
        ids = self.to_tensor(np.concatenate([exact_ids, sample]))
        logits = linear(outputs, embedding(ids), bias[ids] + self.to_tensor(np.log(weights)))
        return cross_entropy(logits, self.to_tensor(exact_ids.searchsorted(targets)))
