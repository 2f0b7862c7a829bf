"""From logits to calibrated scores, which are low for text unlike the training data."""

from collections.abc import Mapping

import numpy as np

from nlpkit.evaluation.calibration import minimize_loss
from nlpkit.inference.batching import Array, compute_logit, sigmoid, softmax
from nlpkit.inference.model import Model
from nlpkit.tasks.shared.pooled import MemberOutputs

# The familiarity is a product of two logistic functions, of values in standard deviations below
# the held-out examples' mean. Each is 0.5 at its limit.
_SIMILARITY_LIMIT, _MAX_LOGIT_LIMIT, _FAMILIARITY_SLOPE = 3.0, 2.1, 3.0
_MIN_FAMILIARITY = 0.01  # keeps the rounded scores in the order of the logits
# On templated data, any variation would otherwise be an outlier.
_MIN_SIMILARITY_STD, _MIN_MAX_LOGIT_STD = 0.1, 1.5
_THRESHOLD_RANGE = 0.1, 0.5


def fit_familiarity(members: MemberOutputs, model: Model) -> dict[str, Array]:
    """Return the tables for `compute_familiarity`: means and stds over held-out examples."""

    def compute_scale(values: Array, min_std: float) -> Array:
        return np.stack([values.mean(axis=0), values.std(axis=0).clip(min=min_std)])

    tables = {}
    if members.similarities.size:
        tables["similarity_scale"] = compute_scale(members.similarities, _MIN_SIMILARITY_STD)
    if model.has_base:
        tables["median_length"] = np.median(members.lengths, keepdims=True)
    if tables and not model.metadata.is_multi_label:  # whose scores already fall with their logits
        tables["max_logit_scale"] = compute_scale(_get_max_logits(members), _MIN_MAX_LOGIT_STD)
    return tables


def compute_familiarity(members: MemberOutputs, tables: Mapping[str, Array]) -> Array | float:
    """Return [texts, 1]: near 1 for a text like the held-out examples, and near 0 for another.

    Low similarities indicate another domain. A low maximum logit, which the softmax hides,
    indicates a new class of the same domain.
    """
    if "similarity_scale" not in tables:
        return 1.0
    mean, std = tables["similarity_scale"]
    deficits = ((mean - members.similarities) / std).clip(min=0)
    if "median_length" in tables:
        # A phrase is far from the mean vector of long documents even if it is on their topic.
        deficits[:, 0] *= np.sqrt(2 * members.lengths / tables["median_length"].clip(min=1)).clip(
            max=1
        )
    deficits = np.linalg.norm(deficits, axis=1)
    familiarity = sigmoid(_FAMILIARITY_SLOPE * (_SIMILARITY_LIMIT - deficits))
    if "max_logit_scale" in tables:
        mean, std = tables["max_logit_scale"]
        deficits = (mean - _get_max_logits(members)) / std
        familiarity *= sigmoid(_FAMILIARITY_SLOPE * (_MAX_LOGIT_LIMIT - deficits))
    column: Array = familiarity.clip(min=_MIN_FAMILIARITY)[:, None]
    return column


def _get_max_logits(members: MemberOutputs) -> Array:
    """The members have equal weights here, since the ensemble weights depend on the result."""
    max_logits: Array = members.outputs.mean(axis=0).max(axis=1)
    return max_logits


def compute_scores(logits: Array, familiarity: Array | float, is_multi_label: bool) -> Array:
    """Interpolate toward zeros, or toward the uniform distribution. Neither changes the order."""
    scores: Array = familiarity * (sigmoid(logits) if is_multi_label else softmax(logits))
    if not is_multi_label:
        scores += (1 - familiarity) / logits.shape[1]
    return scores


def compute_log_loss(scores: Array, targets: Array) -> float:
    """Return the summed loss. `targets` are class ids (-1 is ignored) or indicator rows."""
    if targets.ndim == 2:
        likelihoods = np.where(targets, scores, 1 - scores)
    else:
        rows = np.flatnonzero(targets >= 0)
        likelihoods = scores[rows, targets[rows]]
    return -float(np.log(likelihoods + 1e-12).sum())


def fit_label_thresholds(scores: Array, targets: Array) -> Array:
    """Return each label's threshold for the best micro F1. Both arguments are [examples, labels].

    For calibrated scores, the best threshold is half of the best F1 (Lipton et al., 2014). Each
    label's threshold is shifted by its calibration error, under a prior of no shift. A direct
    search would overfit a label with a few held-out examples.
    """
    logits = compute_logit(scores)

    def fit_offset(label_id: int) -> float:
        column, expected = logits[:, [label_id]], targets[:, [label_id]]
        offset = minimize_loss(
            lambda x: compute_log_loss(sigmoid(column + x), expected), [0], [-np.inf]
        )
        return float(offset[0])

    offsets = np.array([fit_offset(label_id) for label_id in range(scores.shape[1])])
    true_positives = targets.ravel()[np.argsort(-(logits + offsets), axis=None)].cumsum()
    f1_scores = 2 * true_positives / (np.arange(1, targets.size + 1) + true_positives[-1])
    return sigmoid(compute_logit((f1_scores.max() / 2).clip(*_THRESHOLD_RANGE)) - offsets)
