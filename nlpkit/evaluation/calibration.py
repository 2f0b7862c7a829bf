"""Measuring calibration, and fitting the parameters that calibrate a model on dev data."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array, compute_logit, get_lengths

_BIN_COUNT = 10
_COVERAGE_THRESHOLDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_BIAS_STEP = 0.7  # doubles the odds
_MIN_RECALL_RATIO = 0.9  # recall over precision, which is predicted over reference entities
_PRIOR_STRENGTH = 5  # roughly the number of dev examples that outweigh the prior


class Confidences(NamedTuple):
    """One entry per predicted label, entity or tag."""

    scores: Array
    is_correct: Array
    example_indices: Array

    @classmethod
    def from_examples(
        cls, scores: Sequence[Any], is_correct: Iterable[Iterable[bool]]
    ) -> Confidences:
        """Both arguments hold one sequence per example."""
        return cls(
            np.fromiter(chain.from_iterable(scores), np.float64),
            np.fromiter(chain.from_iterable(is_correct), bool),
            np.arange(len(scores)).repeat(get_lengths(scores)),
        )

    def compute_bins(self) -> tuple[Array, Array, Array]:
        """Return the size, mean score and accuracy of each non-empty equal-width bin."""
        bin_ids = np.minimum((self.scores * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
        _, bins, sizes = np.unique(bin_ids, return_inverse=True, return_counts=True)
        scores, accuracies = (np.bincount(bins, x) / sizes for x in (self.scores, self.is_correct))
        return sizes, scores, accuracies

    def compute_error(self) -> float:
        """Return the expected calibration error."""
        sizes, scores, accuracies = self.compute_bins()
        return float(sizes @ abs(scores - accuracies) / max(sizes.sum(), 1))

    def compute_coverage(self, default_min_score: float | None = None) -> list[dict[str, Any]]:
        """Return, for each `min_score`, the percentage of predictions kept and their accuracy.

        The row of `default_min_score` has the key `is_default`, and is listed even if it keeps
        no prediction. Its accuracy is then None.
        """
        rows: list[dict[str, Any]] = []
        for min_score in sorted({*_COVERAGE_THRESHOLDS, default_min_score or 0.0}):
            is_correct = self.is_correct[self.scores >= min_score]
            row = {
                "min_score": min_score,
                "coverage": 100 * len(is_correct) / max(len(self.scores), 1),
                "accuracy": 100 * float(is_correct.mean()) if len(is_correct) else None,
            }
            if min_score and min_score == default_min_score:
                rows.append(row | {"is_default": True})
            elif len(is_correct):
                rows.append(row)
        return rows


def fit_ensemble_weights(
    outputs: Array, compute_loss: Callable[[Array], float], prior: Sequence[float]
) -> Array:
    """Return the weights of `outputs` [models, examples, outputs] that minimize a summed loss."""
    return minimize_loss(
        lambda w: compute_loss(np.tensordot(w, outputs, 1)), prior, [0] * len(prior)
    )


def fit_platt_scaling(confidences: Confidences) -> Array:
    """Return a slope and an intercept for the logits of the scores."""
    logits, signs = compute_logit(confidences.scores), np.where(confidences.is_correct, 1, -1)

    def compute_loss(parameters: Array) -> float:
        return float(np.logaddexp(0, -signs * (parameters[0] * logits + parameters[1])).sum())

    return minimize_loss(compute_loss, (1, 0), [0.05, -np.inf])


def tune_entity_bias(evaluate: Callable[[float], Evaluation]) -> tuple[Evaluation, float]:
    """Raise the bias of entity states while recall is low and F1 improves. Return the best.

    Unseen names tend to be tagged O.
    """
    best, bias = evaluate(0), 0.0
    while best.details["recall"] <= _MIN_RECALL_RATIO * best.details["precision"]:
        if (candidate := evaluate(bias + _BIAS_STEP)).score <= best.score:
            break
        best, bias = candidate, bias + _BIAS_STEP
    return best, bias


def minimize_loss(
    compute_loss: Callable[[Array], float], prior: Sequence[float], lower_bounds: list[float]
) -> Array:
    """An L2 penalty toward `prior` keeps a small dev set from overfitting the parameters."""
    from scipy.optimize import minimize

    def compute_objective(parameters: Array) -> float:
        return compute_loss(parameters) + _PRIOR_STRENGTH * float(((parameters - prior) ** 2).sum())

    parameters: Array = minimize(
        compute_objective, prior, bounds=[(x, None) for x in lower_bounds]
    ).x
    return parameters
