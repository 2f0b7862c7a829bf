"""A linear model over TF-IDF features of hashed n-grams."""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nlpkit.inference.batching import Array, iter_chunks
from nlpkit.inference.tfidf import CHUNK_TOKEN_COUNT, Texts, TfidfFeatures
from nlpkit.settings import Settings
from nlpkit.text.ngrams import CHARACTER_NGRAM_LENGTHS

_MAX_NGRAM_COUNT = 200_000
_MAX_WEIGHT_COUNT = 3_000_000
_MAX_SVM_NONZEROS = 20_000_000  # LinearSVC copies the matrix at 28 bytes per entry; SGD does not
_SVM_COST = 0.2
_MARGIN_TO_LOGIT = 3.5
_REPLAY_COUNT = 30  # pseudo-documents per output, when a model is updated


class NgramModel:
    def __init__(self, tables: dict[str, Array]) -> None:
        self._features, self._bias = TfidfFeatures.from_tables(tables), tables["ngram_bias"]
        self._weights = tables["ngram_weights"].T.astype(np.float32, "C")  # [n-grams, outputs]

    def compute_outputs(self, texts: Texts) -> tuple[Array, Array]:
        """Return the outputs [texts, outputs], and the coverage [texts] of `SparseRows`."""
        outputs, coverages, take_weights = [], [], self._weights.take
        for chunk in iter_chunks(texts, len, CHUNK_TOKEN_COUNT):
            values, columns, offsets, coverage = self._features.compute_rows(chunk)
            bounds = pairwise(offsets.tolist())
            outputs += [values[a:b].dot(take_weights(columns[a:b], 0)) for a, b in bounds]
            coverages.append(coverage)
        return np.array(outputs) + self._bias, np.concatenate(coverages)


def _select_features(texts: Texts, output_count: int, lengths: Sequence[int]) -> TfidfFeatures:
    max_count = min(_MAX_NGRAM_COUNT, _MAX_WEIGHT_COUNT // output_count)
    return TfidfFeatures.from_texts(texts, max_count, lengths)


def _get_ngram_lengths(settings: Settings) -> Sequence[int]:
    return CHARACTER_NGRAM_LENGTHS if settings.extra_ngrams else (3,)


def fit_ngram_classifier(
    texts: Texts, targets: Array, class_count: int, settings: Settings
) -> dict[str, Array]:
    """`targets` are class ids, or indicators [texts, labels] for one binary SVM per label."""
    features = _select_features(texts, class_count, _get_ngram_lengths(settings))
    matrix, tables = features.build_matrix(texts), features.to_tables()
    if targets.ndim == 2:
        fits = [_fit_svm(matrix.copy(), column.astype(np.int64), 2) for column in targets.T]
        return tables | _convert_parameters(*map(np.concatenate, zip(*fits, strict=True)))
    weights, bias = _fit_svm(matrix, targets, class_count)
    if class_count == 2:  # scikit-learn returns only the difference between the two logits
        weights, bias = np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2
    return tables | _convert_parameters(weights, bias)


def _fit_svm(matrix: Any, targets: Array, class_count: int) -> tuple[Array, Array]:
    """Return weights and bias. `matrix` is scaled in place by naive Bayes log-count ratios."""
    from sklearn.linear_model import SGDClassifier
    from sklearn.svm import LinearSVC

    size = matrix.shape[1]
    if np.ptp(targets) == 0:  # every text has the label, or none does
        return np.zeros((1, size)), _MARGIN_TO_LOGIT * (2.0 * targets[:1] - 1)
    counts = [np.bincount(matrix[targets == c].indices, minlength=size) for c in range(class_count)]
    # Smoothing is relative to class size, or an n-gram absent from a small class would favor it.
    totals = np.sum(counts, axis=1, keepdims=True) + 1.0
    scale = np.ptp(np.log(counts / totals + 1 / totals.mean()), axis=0).astype(np.float32) + 0.5
    matrix.data *= scale[matrix.indices]
    if matrix.nnz < _MAX_SVM_NONZEROS:
        svm = LinearSVC(C=_SVM_COST, random_state=0)
    else:
        alpha = 1 / (_SVM_COST * len(targets))
        svm = SGDClassifier("modified_huber", alpha=alpha, max_iter=15, tol=None, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # a nearly converged fit is as accurate
        svm.fit(matrix, targets)
    return _MARGIN_TO_LOGIT * svm.coef_ * scale, _MARGIN_TO_LOGIT * svm.intercept_


def fit_ngram_regressor(texts: Texts, targets: Array, settings: Settings) -> dict[str, Array]:
    from sklearn.linear_model import Ridge

    features = _select_features(texts, 1, _get_ngram_lengths(settings))
    ridge = Ridge(alpha=2).fit(features.build_matrix(texts), targets)
    return features.to_tables() | _convert_parameters(
        ridge.coef_[None], np.atleast_1d(ridge.intercept_)
    )


def update_ngram_model(
    tables: dict[str, Array], texts: Texts, compute_residuals: Callable[[Array], Array]
) -> dict[str, Array]:
    """Fit a correction to a trained model on `texts`, without its training data.

    `compute_residuals` maps the model's outputs on `texts` to the changes to fit. Pseudo-documents
    sampled from the model get a change of zero, which limits forgetting.
    """
    from scipy import sparse
    from sklearn.linear_model import Ridge

    old, output_count = TfidfFeatures.from_tables(tables), len(tables["ngram_bias"])
    hashes = np.union1d(old.hashes, _select_features(texts, output_count, old.lengths).hashes)
    old_columns, old_idf = hashes.searchsorted(old.hashes), old.idf
    idf = np.full(len(hashes), old_idf.max())  # a new n-gram is as rare as any
    weights = np.zeros((output_count, len(hashes)))
    idf[old_columns], weights[:, old_columns] = old_idf, tables["ngram_weights"]
    features = TfidfFeatures(hashes, idf, old.lengths)
    matrix = features.build_matrix(texts)
    residuals = compute_residuals(matrix @ weights.T + tables["ngram_bias"])

    rng, documents = np.random.default_rng(0), []
    frequencies = np.exp(1 - old_idf)  # the fraction of training texts that have each n-gram
    for evidence in tables["ngram_weights"].astype(np.float32).clip(min=0) * frequencies:
        # Half of a document's n-grams follow the corpus, and half favor this output.
        rates = (frequencies + evidence * frequencies.sum() / max(evidence.sum(), 1e-9)) / 2
        for _ in range(_REPLAY_COUNT * evidence.any()):
            columns = old_columns[rng.random(len(rates)) < rates]
            values, is_word = idf[columns], hashes[columns] & 1
            values = values / np.sqrt(np.bincount(is_word, values**2))[is_word]
            documents.append(sparse.csr_array((values, columns, [0, len(columns)]), (1, len(idf))))
    targets = np.pad(residuals, [(0, len(documents)), (0, 0)])
    ridge = Ridge(0.5, fit_intercept=False).fit(sparse.vstack([matrix, *documents]), targets)
    return features.to_tables() | _convert_parameters(weights + ridge.coef_, tables["ngram_bias"])


def _convert_parameters(weights: Array, bias: Array) -> dict[str, Array]:
    return {"ngram_weights": weights.astype(np.float16), "ngram_bias": bias.astype(np.float64)}
