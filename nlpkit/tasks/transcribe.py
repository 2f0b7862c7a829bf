"""Speech recognition on short recordings."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import AudioSchema
from nlpkit.errors import NlpkitError
from nlpkit.evaluation.metrics import score_transcripts
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Result
from nlpkit.records import CommandSpec, PredictionContext
from nlpkit.tasks.shared.seq2seq import Seq2SeqPipeline, Seq2SeqTask
from nlpkit.text.escaping import escape_control_characters
from nlpkit.training.preprocessing import fit_frame_scaling

_FRAMES_PER_STEP = 3


class Transcript(Result, frozen=True):
    audio: str | None  # the path, if the input was one
    transcript: str
    score: float


class Transcriber(Seq2SeqPipeline[Transcript]):
    """Takes the path of a recording, or its log-mel frames."""

    def validate_input(self, item: Any) -> Any:
        return os.fspath(item) if isinstance(item, str | os.PathLike) else np.asarray(item)

    def predict(self, items: list[Any], options: Any) -> list[Transcript]:
        from nlpkit.corpus.audio import read_frames

        frames = (read_frames(item) if isinstance(item, str) else item for item in items)
        sequences = list(map(self.featurizer.validate_input, map(_stack_frames, frames)))
        best_outputs = (outputs[0] for outputs in self.decode(sequences, self.get_beam()))
        return [
            Transcript(item if isinstance(item, str) else None, text, round(math.exp(score), 6))
            for item, (score, text) in zip(items, best_outputs, strict=True)
        ]


class TranscribeTask(Seq2SeqTask[Transcript]):
    name = "transcribe"
    schema = AudioSchema()
    base_epochs = 25
    pipeline_type = Transcriber
    command = CommandSpec(
        "Transcribe each AUDIO file, or each file that the input lists.",
        metavar="[AUDIO]...",
        reads_records=False,
        argument_type="path",
    )

    def format_result(self, result: Transcript) -> dict[str, str]:
        return {"transcript": escape_control_characters(result.transcript)}

    def render_predictions(self, context: PredictionContext) -> Iterator[str | bytes]:
        paths = (list(filter(str.strip, block)) for block in context.read_blocks())
        return context.render_results(paths, self.format_result)

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        fit_frame_scaling(model, self.prepare_pairs(model, corpus)[0])
        self.initialize_targets(model, corpus)

    def prepare_pairs(self, model: Model, corpus: Corpus) -> tuple[list[Any], list[str]]:
        return list(map(_stack_frames, corpus.inputs)), corpus.targets

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return evaluation.score - float(evaluation.details["word_error_rate"])

    def predict_corpus(self, pipeline: Transcriber, corpus: Corpus) -> Predictions:
        return Predictions(corpus, [result.transcript for result in pipeline.pipe(corpus.inputs)])

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        return score_transcripts(predictions.corpus.targets, predictions.outputs)


def _stack_frames(frames: Array) -> Array:
    """Normalize the gain of log-mel `frames`, and stack them to shorten the sequence."""
    if frames.ndim != 2 or not frames.size or frames.dtype.kind != "f":
        raise NlpkitError("this model takes a recording's path or log-mel frames [steps, bands]")
    padded = np.pad(frames - frames.max(), [(0, -len(frames) % _FRAMES_PER_STEP), (0, 0)], "edge")
    return padded.reshape(-1, _FRAMES_PER_STEP * frames.shape[1])


TASK = TranscribeTask()
