"""Tasks that generate text with the attention-free decoder."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis, rank_by_chrf
from nlpkit.inference.batching import Array
from nlpkit.inference.beam_search import (
    Beam,
    StepFunction,
    beam_search,
    constrain_symbols,
    favor_continuations,
)
from nlpkit.inference.featurizers import load_subword_tokenizer
from nlpkit.inference.lexicon import Candidates, select_candidates
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Pipeline
from nlpkit.inference.runner import Runner
from nlpkit.limits import MAX_EXAMPLE_TOKENS
from nlpkit.settings import create_defaults
from nlpkit.tasks.base import Task
from nlpkit.text.subwords import UNK_ID, SubwordTokenizer, normalize_target_text

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.objectives import Objective

ScoredText = tuple[float, str]  # a length-normalized log-probability, and the text

_HYPOTHESES_PER_BATCH = 192  # keeps their logits in the CPU cache


class Seq2SeqPipeline[Result](Pipeline[Result]):
    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        super().__init__(model, runner, threads)
        self.target_tokenizer = load_subword_tokenizer(model, "target")

    def get_beam(self, size: int | None = None, n_best: int = 1) -> Beam:
        """Pruning would leave fewer than `n_best` alternatives, so it applies only to one."""
        margin = self.settings.beam_margin if n_best == 1 else None
        return Beam(size or max(self.settings.beam, n_best), margin or math.inf)

    def decode(
        self,
        sequences: Sequence[Any],
        beam: Beam,
        candidates: Candidates | None = None,
        required_symbols: Array | None = None,
        predecessors: Array | None = None,
    ) -> list[list[ScoredText]]:
        """Return each sequence's distinct outputs, best first. An empty one gives empty text.

        `required_symbols` is [sequences, symbol_count]: see `constrain_symbols`.
        `predecessors` has the shape of the candidates: see `favor_continuations`.
        """
        if (length := max(map(len, sequences), default=0)) > MAX_EXAMPLE_TOKENS:
            raise NlpkitError(
                f"an input of {length:,} subwords or frames exceeds the limit of "
                f"{MAX_EXAMPLE_TOKENS:,} for a model that does not split sentences. Split it."
            )
        # Sorted by length, so that the sentences of a batch finish at about the same step.
        indices = [index for index, sequence in enumerate(sequences) if len(sequence)]
        indices.sort(key=lambda index: len(sequences[index]))
        direction = -1 if self.settings.reverse_source else 1
        sources = [sequences[index][::direction] for index in indices]
        candidates = candidates or select_candidates([], len(sequences))
        decode_step: StepFunction = partial(self.runner, "decode_step")
        max_length, constraints = 2 * self.model.metadata.max_target_length + 10, []
        if predecessors is not None:
            decode_step = favor_continuations(decode_step)
        if required_symbols is not None:
            decode_step = constrain_symbols(decode_step)
            constraints = [required_symbols, np.full(len(sequences), max_length)]
        outputs: list[list[ScoredText]] = [[(-math.inf, "")] for _ in sequences]
        max_rows, penalty = _HYPOTHESES_PER_BATCH // beam.size, self.settings.length_penalty
        for rows, _, (context, state) in self.encode_batches(sources, max_rows):
            batch = [indices[row] for row in rows]
            target_ids, *states = (array[batch] for array in (*candidates, *constraints))
            leading = [] if predecessors is None else [predecessors[batch]]
            arrays = [*leading, context, target_ids], [state, *states]
            results = beam_search(decode_step, *arrays, beam, penalty, max_length)
            for index, hypotheses in zip(batch, results, strict=True):
                scores: dict[str, float] = {}
                for score, token_ids in hypotheses:  # different subwords can spell the same text
                    scores.setdefault(self.target_tokenizer.decode(token_ids).strip(), score)
                outputs[index] = [(score, text) for text, score in scores.items()]
        return outputs


class Seq2SeqTask[Result](Task[Result]):
    defaults: ClassVar = create_defaults(
        *("bidirectional", "int8", "subwords", "decoder_size", "reverse_source"),
        *("label_smoothing", "rdrop_weight", "beam", "length_penalty"),
        hidden_size=128,
        embedding_size=128,
        dropout=0.15,
        learning_rate=5e-3,
        weight_decay=0.08,
        beam_margin=1.5,
    )
    presets: ClassVar = {
        "fast": {"hidden_size": 64, "embedding_size": 96, "decoder_size": 160, "dropout": 0.1},
        "accurate": {
            "hidden_size": 160,
            "embedding_size": 160,
            "decoder_size": 288,
            "dropout": 0.22,
            "weight_decay": 0.1,
            "rdrop_weight": 1.0,  # doubles the cost of a step, which pays off only in a long run
        },
    }
    base_epochs: ClassVar[int]

    @abstractmethod
    def prepare_pairs(self, model: Model, corpus: Corpus) -> tuple[list[Any], list[str]]:
        """Return the source sequences and the target texts to train on."""

    def create_examples(
        self, model: Model, corpus: Corpus
    ) -> tuple[list[Any], list[str], Candidates]:
        """Like `prepare_pairs`, with any augmented pairs, and with the lexicon's candidates."""
        sources, targets = self.prepare_pairs(model, corpus)
        return sources, targets, select_candidates([], len(sources))

    def initialize_targets(self, model: Model, corpus: Corpus) -> None:
        """Train the target tokenizer, once the source side of `model` is initialized."""
        targets = self.prepare_pairs(model, corpus)[1]
        train_subword_tokenizer(model, "target", list(map(normalize_target_text, targets)))
        Seq2SeqTask.extend_model(self, model, corpus)

    def extend_model(self, model: Model, corpus: Corpus) -> None:
        sources, targets = self.prepare_pairs(model, corpus)
        target_ids, metadata = _encode_targets(model, targets), model.metadata
        for text, token_ids in zip(targets, target_ids, strict=True):
            if UNK_ID in token_ids:
                raise NlpkitError(
                    f"{corpus.name}: the target {text[:80]!r} has a character that the subwords of "
                    "--base cannot spell. Remove it, or train a new model."
                )
        metadata.max_source_length = max(metadata.max_source_length, *map(len, sources))
        metadata.max_target_length = max(metadata.max_target_length, *map(len, target_ids))

    def build_network(self, model: Model) -> Network:
        from nlpkit.nn.decoder import Decoder
        from nlpkit.nn.network import Seq2SeqNetwork
        from nlpkit.training.networks import build_embedder_and_encoder

        embedder, encoder = build_embedder_and_encoder(model)
        vocab_size = len(load_subword_tokenizer(model, "target"))
        decoder = Decoder(model.settings, encoder.output_size, vocab_size)
        return Seq2SeqNetwork(embedder, encoder, decoder)

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        from nlpkit.training.objectives import ScheduleLimits, Seq2SeqObjective

        sources, targets, candidates = self.create_examples(model, corpus)
        # Augmented pairs must not lengthen the run on a small corpus.
        max_epochs = int(np.clip(30 * len(corpus) // len(sources), 15, 30))
        limits = ScheduleLimits(self.base_epochs, epochs=(3, max_epochs), batch_size=(16, 64))
        return Seq2SeqObjective(
            model, network, sources, limits, _encode_targets(model, targets), candidates
        )

    def analyze_errors(self, pipeline: Any, predictions: Predictions) -> ErrorAnalysis:
        return rank_by_chrf(predictions)


def select_subword_count(texts: list[str]) -> int:
    """About one subword per 500 characters, so that each is frequent enough to learn."""
    return int(np.clip(sum(map(len, texts)) // 500, 600, 8000))


def train_subword_tokenizer(
    model: Model, side: str, texts: list[str], symbols: Sequence[str] = ()
) -> None:
    model.set_default_settings(subwords=select_subword_count(texts))
    assert model.settings.subwords
    tokenizer = SubwordTokenizer.train_model(texts, model.settings.subwords, symbols=symbols)
    model.subwords[side] = tokenizer.serialized


def _encode_targets(model: Model, targets: list[str]) -> list[list[int]]:
    tokenizer = load_subword_tokenizer(model, "target")
    return [tokenizer.encode(normalize_target_text(text)) for text in targets]
