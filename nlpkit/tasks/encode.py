"""Sentence vectors from a base encoder, which `nlpkit pretrain` creates."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import TextSchema
from nlpkit.errors import UsageError
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array, normalize_rows
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Pipeline, Result
from nlpkit.records import CommandSpec
from nlpkit.settings import create_defaults
from nlpkit.tasks.base import Task
from nlpkit.tasks.shared.pooled import average_pieces, average_windows

if TYPE_CHECKING:
    from nlpkit.nn.network import Network


class SentenceVector(Result, frozen=True):
    text: str
    vector: list[float]  # L2-normalized; all zeros for an empty text


class SentenceEncoder(Pipeline[SentenceVector]):
    def encode(self, texts: Iterable[str]) -> Array:
        """Return float32 [texts, dimension]. Rows are L2-normalized, or zero for an empty text."""
        vectors = self.map_batches(self._compute_vectors, texts)
        return np.fromiter(vectors, np.dtype((np.float32, self.settings.vector_size)))

    def predict(self, items: list[Any], options: Any) -> list[SentenceVector]:
        vectors = self._compute_vectors(items).round(6).tolist()
        return list(map(SentenceVector, items, vectors, strict=True))

    def _compute_vectors(self, texts: list[str]) -> Array:
        size = self.settings.vector_size
        (means,), _ = average_pieces(self, texts, lambda x: [average_windows(self, x, size)])
        return normalize_rows(means)


class EncodeTask(Task[SentenceVector]):
    """The targets of a corpus are the teachers' sentence vectors, which only pretraining has."""

    name = "encode"
    schema = TextSchema()
    defaults: ClassVar = {
        name: value
        for name, value in create_defaults(
            "int8",
            "tokenizer",
            layers=2,
            hidden_size=126,  # int8 export adds two units, and 128 suits the kernels
            embedding_size=128,
            dropout=0.0,
            learning_rate=3e-3,
        ).items()
        if name not in ("skip_connections", "dev_share")
    }
    is_base_encoder = True
    pipeline_type = SentenceEncoder
    command = CommandSpec(
        "Print a base encoder's sentence vector for each TEXT, or each input line.",
        bundled_models=("en-base", "zh-base"),
        mixes_models=False,  # their vectors are in different spaces
    )

    def format_result(self, result: SentenceVector) -> dict[str, str]:
        return {"vector": " ".join(map("{:.6f}".format, result.vector))}

    def initialize_model(self, model: Model, corpus: Corpus) -> NoReturn:
        raise UsageError("`nlpkit train` cannot create a base encoder. Use `nlpkit pretrain`.")

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> NoReturn:
        self.initialize_model(model, corpus)

    def build_network(self, model: Model) -> Network:
        from nlpkit.nn.base import SentenceHead
        from nlpkit.nn.network import Network
        from nlpkit.training.networks import build_embedder_and_encoder

        embedder, encoder = build_embedder_and_encoder(model)
        head = SentenceHead(encoder.output_size, model.settings.vector_size)
        return Network(embedder, encoder, head)

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:
        if corpus.targets[0] is None:
            raise UsageError(
                "a base encoder predicts no labels, so it has no score. "
                "Train a model with --base, and evaluate that model."
            )

    def predict_corpus(self, pipeline: SentenceEncoder, corpus: Corpus) -> Predictions:
        return Predictions(corpus, list(pipeline.encode(corpus.inputs)))

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        cosines = np.vecdot(predictions.corpus.targets, predictions.outputs)
        return Evaluation("cosine", float(cosines.mean()), len(cosines))


TASK = EncodeTask()
