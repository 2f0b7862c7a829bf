"""A model's outputs on a labeled corpus."""

from typing import Any, NamedTuple

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.evaluation.calibration import Confidences


class LabelIssue(NamedTuple):
    """An example whose target is probably wrong."""

    example_index: int
    predicted: Any  # in the form of `corpus.targets`
    score: float  # the estimated probability that the target is wrong


class Predictions(NamedTuple):
    corpus: Corpus  # the references, tokenized as `outputs` are
    outputs: list[Any]  # in the form of `corpus.targets`; for a language model, log-probabilities
    confidences: Confidences | None = None

    def concatenate(self, other: Predictions) -> Predictions:
        confidences = None
        if self.confidences and other.confidences:
            indices = other.confidences.example_indices + len(self.outputs)
            parts = zip(self.confidences, (*other.confidences[:2], indices), strict=True)
            confidences = Confidences(*map(np.concatenate, parts))
        return Predictions(self.corpus + other.corpus, self.outputs + other.outputs, confidences)
