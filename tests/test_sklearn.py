"""TextClassifier in scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from synthetic_data import create_examples

from nlpkit.errors import UsageError
from nlpkit.sklearn import TextClassifier

TEXTS, LABELS = zip(*create_examples("classify", 80), strict=True)
IS_POSITIVE = np.array(LABELS) == "positive"


def create_classifier(**parameters):
    return TextClassifier(preset="fast", epochs=1, dev_share=0.2, **parameters)


@pytest.mark.parametrize(
    "y",
    [
        IS_POSITIVE,
        np.where(IS_POSITIVE, 10, 2).astype(np.int16),
        IS_POSITIVE * 1.0,
        np.where(IS_POSITIVE, "10", "2"),
    ],
)
def test_labels_keep_their_type_and_match_the_columns(y):
    classifier = create_classifier().fit(pd.DataFrame({"review": TEXTS}), y)
    predictions, probabilities = classifier.predict(TEXTS), classifier.predict_proba([*TEXTS, ""])
    assert predictions.dtype == classifier.classes_.dtype == y.dtype
    assert (predictions == y).mean() > 0.9
    assert list(classifier.classes_[probabilities[:-1].argmax(axis=1)]) == list(predictions)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_pipelines_cross_validation_and_grid_search():
    pipeline = make_pipeline(
        FunctionTransformer(lambda texts: map(str.lower, texts)), create_classifier()
    )
    assert is_classifier(pipeline)
    assert min(cross_val_score(pipeline, TEXTS, LABELS, cv=2, scoring="roc_auc")) > 0.9
    grid = {"textclassifier__ngrams": [False, True], "textclassifier__learning_rate": [1e-9]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.best_params_["textclassifier__ngrams"]
    assert search.best_estimator_[-1].pipeline_.settings.learning_rate == 1e-9


def test_an_indicator_matrix_is_multi_label():
    y = np.stack([IS_POSITIVE, ["film" in text for text in TEXTS], [False] * len(TEXTS)], axis=1)
    assert create_classifier().fit(TEXTS, y.astype(int)).score(TEXTS, y) > 0.8


def test_a_fitted_classifier_can_be_pickled_and_cloned():
    classifier = create_classifier(random_state=3).fit(TEXTS, LABELS)
    assert classifier.pipeline_.settings.seed == 3
    restored = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(restored.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    assert clone(classifier).get_params() == classifier.get_params()
    assert "epochs=1" in repr(classifier)
    with pytest.raises(NotFittedError):
        clone(classifier).predict(TEXTS)


def test_invalid_parameters_and_data_are_rejected():
    with pytest.raises(ValueError, match="epoch"):
        TextClassifier().set_params(epoch=1)
    with pytest.raises(UsageError, match="epochs"):
        TextClassifier(epoch=1).fit(TEXTS, LABELS)
    for texts, y in [
        (np.ones((2, 3)), [0, 1]),
        ("ab", [0, 1]),
        (["a", "b"], [0.5, 0.7]),
        (["a"], [0, 1]),
    ]:
        with pytest.raises(ValueError):
            TextClassifier().fit(texts, y)
