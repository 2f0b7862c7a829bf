"""A scikit-learn estimator over the task `classify`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from nlpkit.api import train
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.inference.batching import Array
from nlpkit.tasks.classify import TASK

__all__ = ["TextClassifier"]


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains with `nlpkit.train("classify", ...)` on raw texts.

    Any setting of that task is also a parameter, as in `TextClassifier(epochs=3)`. `y` has one
    label per text, or is a binary indicator matrix. `pipeline_` is the trained nlpkit pipeline.
    """

    def __init__(
        self,
        *,
        base: Any = "auto",
        preset: str | None = None,
        random_state: int | None = None,
        threads: int = 1,
        quiet: bool = True,
        **settings: Any,
    ) -> None:
        self.base, self.preset, self.random_state = base, preset, random_state
        self.threads, self.quiet = threads, quiet
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), **self._settings}

    def set_params(self, **params: Any) -> Self:
        settings = {name: params.pop(name) for name in params.keys() & TASK.defaults.keys()}
        self._settings = self._settings | settings
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        texts = _convert_texts(X)
        check_consistent_length(texts, y)
        self._is_multi_label = type_of_target(y) == "multilabel-indicator"
        if self._is_multi_label:
            indicators = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            self.classes_, self._priors = (
                np.arange(indicators.shape[1]),
                np.zeros(indicators.shape[1]),
            )
            targets = [np.flatnonzero(row).tolist() for row in indicators]
        else:
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            self.classes_, counts = np.unique(y, return_counts=True)
            self._priors, targets = counts / counts.sum(), y.tolist()
        # The reader normalizes labels, as in 1.0 to "1", so it gives each class's stored name.
        examples = [("text", label) for label in self.classes_.tolist()]
        options = ReadOptions(multi_label=False)
        self._label_names = read_corpus(TASK.schema, examples, options=options).targets
        if len(set(self._label_names)) != len(self.classes_):
            raise ValueError(
                f"y has classes that are blank or differ only in form: {self.classes_}"
            )
        seed = {} if self.random_state is None else {"seed": self.random_state}
        self.pipeline_ = train(
            TASK.name,
            zip(texts, targets, strict=True),
            multi_label=self._is_multi_label,
            base=self.base,
            preset=self.preset,
            threads=self.threads,
            quiet=self.quiet,
            **TASK.validate_settings(seed | self._settings),
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return [texts, classes]. An empty text gets the class priors, or no label."""
        scores = self._compute_scores(X)
        if self._is_multi_label:
            return scores
        totals = scores.sum(axis=1, keepdims=True)  # an updated model may have further classes
        return np.where(totals > 0, scores / totals.clip(min=1e-12), self._priors)

    def predict(self, X: Any) -> Array:
        """Return labels of the type that `fit` received. Nothing is withheld."""
        scores = self.predict_proba(X)
        if self._is_multi_label:
            thresholds = self._select_columns(self.pipeline_.thresholds, default=np.inf)
            return (scores >= thresholds).astype(np.int64)
        labels: Array = self.classes_[scores.argmax(axis=1)]
        return labels

    def _compute_scores(self, X: Any) -> Array:
        check_is_fitted(self, "pipeline_")
        rows = [
            self._select_columns(x.scores, default=0)
            for x in self.pipeline_.pipe(_convert_texts(X))
        ]
        return np.array(rows, dtype=np.float64).reshape(-1, len(self.classes_))

    def _select_columns(self, values: dict[Any, float], default: float) -> list[float]:
        """Return `values` in the order of `classes_`. They are in the model's order, or empty."""
        by_name = dict(zip(self.pipeline_.model.metadata.labels, values.values(), strict=False))
        return [by_name.get(name, default) for name in self._label_names]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags


def _convert_texts(X: Any) -> list[Any]:
    if isinstance(X, str):
        raise ValueError("X must be an iterable of texts, not one str")
    texts = np.asarray(X if hasattr(X, "shape") else list(X), dtype=object)
    if texts.ndim != 1 and texts.shape[1:] != (1,):
        raise ValueError(f"X must be one column of raw texts, not an array of shape {np.shape(X)}")
    return list(texts.ravel())
