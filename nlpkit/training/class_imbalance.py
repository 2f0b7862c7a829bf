"""Logit offsets and a selection score that make a classifier predict rare classes."""

import numpy as np

from nlpkit.inference.batching import Array

_MIN_CLASS_SIZE = 32  # caps the margin: a larger one would mostly add false positives
# For 40 examples among 2,000, half the log prior ratio. The whole ratio costs accuracy.
_MARGIN_SCALE = 8
_RESAMPLE_COUNT = 200


def compute_class_margins(targets: Array, class_count: int) -> Array:
    """Return each class's margin in logits, linear in size ** -1/4 (LDAM; Cao et al., 2019).

    The margins are zero on balanced data. Unlike log priors, they are bounded, and they shrink
    as a class gains examples and its decision boundary needs less correction.
    """
    sizes = np.bincount(targets, minlength=class_count).clip(min=_MIN_CLASS_SIZE)
    margins: Array = _MARGIN_SCALE * (sizes**-0.25 - sizes.max() ** -0.25)
    return margins


def compute_macro_f1_error(confusion: dict[str, dict[str, int]]) -> float:
    """Return the bootstrap standard error of macro F1, given `confusion[reference][prediction]`."""
    from scipy import sparse

    ids = {label: index for index, label in enumerate(confusion)}
    cells = [(ids[r], ids[p], n) for r, row in confusion.items() for p, n in row.items()]
    references, predictions, counts = np.array(cells).T
    rng = np.random.default_rng(0)
    resamples = rng.multinomial(counts.sum(), counts / counts.sum(), _RESAMPLE_COUNT)
    one_hot = sparse.eye_array(len(ids), format="csr")
    true_positives = (resamples * (references == predictions)) @ one_hot[references]
    totals = resamples @ (one_hot[references] + one_hot[predictions])
    f1_sums = (200 * true_positives / totals.clip(min=1)).sum(axis=1)
    return float((f1_sums / np.count_nonzero(totals, axis=1)).std())
