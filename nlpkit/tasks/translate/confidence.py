"""The probability that a translation is usable: a logistic regression, fitted on dev data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlpkit.inference.batching import Array

MIN_USABLE_CHRF = 30


class ConfidenceFeatures(NamedTuple):
    log_probability: float  # per subword
    coverage: float  # the fraction of the lexicon's expected subwords that the translation has
    support: float  # the mean count that the lexicon gives to the translation's subwords
    unknown_fraction: float  # of the source's words
    log_length: float  # of the source, in words, relative to the longest training source
    intercept: float = 1.0


# Dev data seldom has input unlike the training data, so the prior decides how that is scored.
_PRIOR_WEIGHTS = ConfidenceFeatures(2.5, 2.5, 1.5, -4.0, -0.3, 0.0)
_PRIOR_STRENGTH = 1.0


def fit_confidence_weights(features: Array, is_usable: Sequence[bool]) -> Array:
    """Each weight keeps the sign of its prior, so a worse feature never raises the score."""
    from scipy.optimize import minimize

    prior, signs = np.array(_PRIOR_WEIGHTS), np.where(is_usable, 1, -1)

    def compute_loss(weights: Array) -> float:
        penalty = _PRIOR_STRENGTH * ((weights - prior) ** 2).sum()
        return float(np.logaddexp(0, -signs * (features @ weights)).sum() + penalty)

    bounds = [(x / 4, None) if x > 0 else (None, x / 4) if x else (None, None) for x in prior]
    weights: Array = minimize(compute_loss, prior, bounds=bounds).x
    return weights


def label_usable(references: Sequence[str], translations: Sequence[str], metric: str) -> list[bool]:
    pairs = zip(references, translations, strict=True)
    if metric == "exact":
        return [reference.strip() == translation for reference, translation in pairs]
    from sacrebleu.metrics.chrf import CHRF

    score = CHRF().sentence_score
    return [score(text, [reference]).score >= MIN_USABLE_CHRF for reference, text in pairs]
