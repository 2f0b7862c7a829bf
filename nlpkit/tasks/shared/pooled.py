"""Tasks with one output per sequence: a pooled network, ensembled with a linear n-gram model."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.evaluation.calibration import fit_ensemble_weights
from nlpkit.inference.batching import Array, get_lengths, iter_chunks, split_windows
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.inference.model import Model
from nlpkit.inference.ngram_model import NgramModel, update_ngram_model
from nlpkit.inference.pipeline import Pipeline
from nlpkit.inference.runner import Runner
from nlpkit.settings import create_defaults
from nlpkit.tasks.base import Fold, Task, set_table
from nlpkit.text.tokenizer import compute_cjk_ratio
from nlpkit.training.preprocessing import (
    build_vocabularies,
    extend_vocabularies,
    fit_frame_scaling,
    sample_texts,
)

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.objectives import LossFunction, Objective

MAX_WINDOW_LENGTH = 2000  # a longer sequence is split into windows, whose outputs are averaged
MAX_PIECE_LENGTH = 1 << 17  # in characters
_WORD_FEATURES = ("word", "shape", "prefix4", "suffix3")
_MAX_HEAD_TOKEN_COUNT, _MAX_HEAD_TEXT_LENGTH = 300_000, 1000
_MAX_REFIT_SIZE = 33_000  # in a larger corpus, the held-out examples add little


class MemberOutputs(NamedTuple):
    outputs: Array  # [members, sequences, outputs]: the network's, then any n-gram model's
    similarities: Array  # [sequences, measures]: to the training data, if the task measures it
    lengths: Array  # [sequences]


class PooledPipeline[Result](Pipeline[Result]):
    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        super().__init__(model, runner, threads)
        self.ngram_model = NgramModel(model.tables) if "ngram_hashes" in model.tables else None
        self._output_size = len(model.weights["head.output.bias"])

    def compute_network_outputs(self, sequences: Sequence[Any]) -> Array:
        return average_windows(self, sequences, self._output_size)

    def compute_member_outputs(self, items: Sequence[Any]) -> MemberOutputs:
        """`items` are texts or feature sequences."""
        (similarities, *outputs), lengths = average_pieces(self, items, self._run_members)
        return MemberOutputs(np.stack(outputs), similarities, lengths)

    def _run_members(self, sequences: list[Any]) -> list[Array]:
        """Return the similarities, then the outputs of each member."""
        arrays = [np.empty((len(sequences), 0)), self.compute_network_outputs(sequences)]
        if self.ngram_model:
            arrays.append(self.ngram_model.compute_outputs(sequences)[0])
        return arrays

    def combine_members(self, members: MemberOutputs) -> Array:
        """Return the weighted sum of the network's and the n-gram model's outputs."""
        weights = self.model.tables["ensemble_weights"][: len(members.outputs)]
        return np.tensordot(weights, members.outputs, 1)


def average_pieces(
    pipeline: Pipeline[Any], items: Sequence[Any], compute: Callable[[list[Any]], list[Array]]
) -> tuple[list[Array], Array]:
    """Apply `compute` to the tokenized `items`. Return its arrays [items, *], and the lengths.

    A long text is tokenized a piece at a time, which bounds memory. Its row is the mean over those.
    """
    pieces: list[Any] = []
    starts = []
    for item in items:
        starts.append(len(pieces))
        if len(item) > MAX_PIECE_LENGTH:
            pieces += [item[window] for window in split_windows(len(item), MAX_PIECE_LENGTH)]
        else:
            pieces.append(item)
    parts = []
    for chunk in iter_chunks(pieces, len, MAX_PIECE_LENGTH):
        sequences = list(map(pipeline.featurizer.tokenize_input, chunk))
        parts.append([*compute(sequences), get_lengths(sequences)])
    *arrays, lengths = map(np.concatenate, zip(*parts, strict=True))
    if len(pieces) == len(items):
        return arrays, lengths
    weights = lengths[:, None] + 1e-9  # an item may have no tokens
    totals = np.add.reduceat(weights, starts)
    means = [np.add.reduceat(weights * array, starts) / totals for array in arrays]
    return means, np.add.reduceat(lengths, starts)


def average_windows(pipeline: Pipeline[Any], sequences: Sequence[Any], output_size: int) -> Array:
    """Return the first `output_size` columns of the head's concatenated outputs.

    An empty sequence gets zeros.
    """
    windows, sequence_indices = split_sequences(sequences)
    window_outputs = np.empty((len(windows), output_size))
    for rows, _, outputs in pipeline.encode_batches(windows):
        window_outputs[rows] = np.hstack(outputs)[:, :output_size]
    if np.array_equal(sequence_indices, np.arange(len(sequences))):
        return window_outputs
    sums = np.zeros((len(sequences), output_size))
    np.add.at(sums, sequence_indices, window_outputs)
    window_counts = np.bincount(sequence_indices, minlength=len(sums))
    means: Array = sums / window_counts.clip(min=1)[:, None]
    return means


def split_sequences(sequences: Sequence[Any]) -> tuple[list[Any], Array]:
    """Return windows of at most MAX_WINDOW_LENGTH, and the index of each one's sequence."""
    if all(0 < len(sequence) <= MAX_WINDOW_LENGTH for sequence in sequences):
        return list(sequences), np.arange(len(sequences))
    slices = [split_windows(len(sequence), MAX_WINDOW_LENGTH) for sequence in sequences]
    windows = [sequences[i][window] for i, parts in enumerate(slices) for window in parts]
    return windows, np.arange(len(slices)).repeat(list(map(len, slices)))


def build_pooled_network(model: Model, output_size: int) -> Network:
    from nlpkit.nn.base import BaseEncoder, BasePooledHead
    from nlpkit.nn.heads import PooledHead
    from nlpkit.nn.network import Network
    from nlpkit.training.networks import build_embedder_and_encoder

    embedder, encoder = build_embedder_and_encoder(model)
    arguments = model.settings, encoder.output_size, output_size
    if isinstance(encoder, BaseEncoder):
        encoder.output_dropout.p = 0  # the head applies dropout after it centers the features
        return Network(embedder, encoder, BasePooledHead(*arguments))
    return Network(embedder, encoder, PooledHead(*arguments))


class EnsembleTask[Result](Task[Result]):
    """The inputs are texts or feature sequences. The ensemble weights are fitted on dev data."""

    defaults: ClassVar = create_defaults(
        *("bidirectional", "int8", "tokenizer", "word_dropout_alpha"),
        *("vector_size", "vector_words", "pooling", "ngrams", "extra_ngrams"),
        hidden_size=46,  # ensembled with n-grams, twice this size scored no better on dev data
        embedding_size=46,
        dropout=0.4,
        learning_rate=4e-3,
    )
    presets: ClassVar = {
        "fast": {
            "hidden_size": 14,
            "embedding_size": 14,
            "dropout": 0.2,
            "extra_ngrams": False,
            "batch_size": 64,  # a step of this network takes about as long on fewer examples
            "learning_rate": 0.025,
        },
        "accurate": {"hidden_size": 192, "embedding_size": 160, "dropout": 0.5},
    }
    base_defaults: ClassVar = {"dropout": 0.2, "learning_rate": 4e-3}
    uses_cross_validation = True
    head_penalty: ClassVar[float]  # on the squared weights of the head that a base starts with
    ensemble_prior: ClassVar[tuple[float, float]]  # network weight, n-gram weight
    base_ensemble_prior: ClassVar[tuple[float, float]]

    @abstractmethod
    def encode_targets(self, model: Model, targets: list[Any]) -> Array: ...

    @abstractmethod
    def create_loss_function(self, model: Model, targets: Array) -> LossFunction: ...

    @abstractmethod
    def compute_ensemble_loss(self, outputs: Array, targets: Array) -> float:
        """Return the summed negative log-likelihood that the ensemble weights minimize."""

    @abstractmethod
    def fit_ngram_model(self, model: Model, texts: list[list[str]], targets: Array) -> None: ...

    @abstractmethod
    def compute_residuals(self, outputs: Array, targets: Array) -> Array:
        """Return the change in the n-gram model's `outputs` that would fit `targets`."""

    def extend_model(self, model: Model, corpus: Corpus) -> None:
        """A subclass first adds its new outputs."""
        create_featurizer(model).validate_input(corpus.inputs[0])
        if model.metadata.input_type == "frames":
            return
        texts, targets = _tokenize_corpus(model, corpus), self.encode_targets(model, corpus.targets)
        if model.settings.epochs != 0:
            extend_vocabularies(model, texts)
        if "ngram_hashes" in model.tables:
            model.tables |= update_ngram_model(
                model.tables, texts, lambda outputs: self.compute_residuals(outputs, targets)
            )

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        """A subclass first stores what `encode_targets` needs."""
        if not isinstance(corpus.inputs[0], str):
            fit_frame_scaling(model, corpus.inputs)
            return
        is_cjk = compute_cjk_ratio(sample_texts(corpus.inputs)) > 0.5
        model.set_default_settings(tokenizer="characters" if is_cjk else "words")
        texts = _tokenize_corpus(model, corpus)
        if not model.has_base:
            build_vocabularies(model, texts, _WORD_FEATURES)
        if model.settings.ngrams:
            self.fit_ngram_model(model, texts, self.encode_targets(model, corpus.targets))

    def is_base_helpful(self, corpus: Corpus, base: Model) -> bool:
        return True

    def initialize_head(self, model: Model, network: Network, corpus: Corpus) -> None:
        import torch

        from nlpkit.nn.base import BasePooledHead
        from nlpkit.training.objectives import compute_head_features

        texts, targets = _tokenize_corpus(model, corpus), self.encode_targets(model, corpus.targets)
        indices = [index for index, text in enumerate(texts) if text]
        # An evenly spaced sample of a large corpus suffices, since fine-tuning follows.
        token_count = sum(min(len(text), _MAX_HEAD_TEXT_LENGTH) for text in texts)
        indices = indices[:: token_count // _MAX_HEAD_TOKEN_COUNT + 1]
        sequences = [texts[index][:_MAX_HEAD_TEXT_LENGTH] for index in indices]
        features = compute_head_features(model, network, sequences)
        features, targets = self.complete_head_examples(model, features, targets[indices])
        loss_function = self.create_loss_function(model, targets)
        assert isinstance(network.head, BasePooledHead)
        network.head.fit_output(
            torch.from_numpy(features),
            lambda outputs: loss_function(outputs, torch.from_numpy(targets)),
            self.head_penalty,
        )

    def complete_head_examples(
        self, model: Model, features: Array, targets: Array
    ) -> tuple[Array, Array]:
        """Return the features and targets to fit the head of a base to."""
        return features, targets

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        from nlpkit.training.objectives import PooledObjective, ScheduleLimits

        limits = ScheduleLimits(base_epochs=7, epochs=(2, 12), batch_size=(8, 64))
        if model.metadata.input_type == "frames":
            limits = ScheduleLimits(base_epochs=25, epochs=(3, 60), batch_size=(8, 64))
        elif model.has_base:
            limits = ScheduleLimits(base_epochs=2, epochs=(2, 4), batch_size=(16, 32))
        windows, example_indices = split_sequences(_tokenize_corpus(model, corpus))
        targets = self.encode_targets(model, corpus.targets)
        loss_function = self.create_loss_function(model, targets)
        targets = targets[example_indices]
        return PooledObjective(model, network, windows, limits, targets, loss_function)

    def calibrate_model(self, model: Model, folds: Sequence[Fold]) -> None:
        if model.settings.epochs == 0:  # an update whose rows lack some classes keeps the weights
            return
        parts = [pipeline.compute_member_outputs(dev.inputs) for pipeline, dev in folds]
        outputs, *others = zip(*parts, strict=True)
        members = MemberOutputs(np.concatenate(outputs, axis=1), *map(np.concatenate, others))
        targets = np.concatenate([self.encode_targets(p.model, dev.targets) for p, dev in folds])
        for name, values in self.fit_calibration(model, members, targets).items():
            set_table(name, values, model, folds)

    def fit_calibration(
        self, model: Model, members: MemberOutputs, targets: Array
    ) -> dict[str, Array]:
        """Return the tables that are fitted to the held-out examples."""
        weights = fit_ensemble_weights(
            members.outputs,
            lambda outputs: self.compute_ensemble_loss(outputs, targets),
            self.get_ensemble_prior(model),
        )
        return {"ensemble_weights": np.pad(weights, (0, 2 - len(weights)))}

    def get_ensemble_prior(self, model: Model) -> tuple[float, ...]:
        prior = self.base_ensemble_prior if model.has_base else self.ensemble_prior
        return prior if "ngram_hashes" in model.tables else (1.0,)

    def describe_ensemble(self, model: Model) -> str | None:
        text = "network {:.2f}, n-gram model {:.2f}".format(*model.tables["ensemble_weights"])
        return text if "ngram_hashes" in model.tables else None

    def refit_model(self, model: Model, corpus: Corpus) -> None:
        if "ngram_hashes" in model.tables and len(corpus) <= _MAX_REFIT_SIZE:
            targets = self.encode_targets(model, corpus.targets)
            self.fit_ngram_model(model, _tokenize_corpus(model, corpus), targets)

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:
        create_featurizer(model).validate_input(corpus.inputs[0])


def _tokenize_corpus(model: Model, corpus: Corpus) -> list[Any]:
    return list(map(create_featurizer(model).tokenize_input, corpus.inputs))
