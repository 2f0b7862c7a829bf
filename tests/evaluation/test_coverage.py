"""Accuracy against coverage, and the metric of multi-label classification."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from nlpkit.evaluation.calibration import Confidences
from nlpkit.evaluation.metrics import score_label_sets, score_labels

CONFIDENCES = Confidences.from_examples([[0.4, 0.5], [0.85], [0.9]], [[0, 1], [0], [1]])


def test_coverage_counts_the_predictions_at_or_above_each_threshold():
    rows = {row["min_score"]: row for row in CONFIDENCES.compute_coverage()}
    assert rows[0] == {"min_score": 0, "coverage": 100, "accuracy": 50}
    assert (rows[0.5]["coverage"], rows[0.5]["accuracy"]) == pytest.approx((75, 200 / 3))
    assert (rows[0.9]["coverage"], rows[0.9]["accuracy"]) == (25, 100)
    assert max(rows) == 0.9


@pytest.mark.parametrize(("min_score", "expected"), [(0.45, ["75.00", "66.67"]), (0.97, ["0.00"])])
def test_the_default_threshold_is_printed_even_if_it_keeps_nothing(min_score, expected):
    coverage = CONFIDENCES.compute_coverage(min_score)
    text = str(score_labels(["a"], ["a"]).with_details(coverage=coverage))
    (line,) = (line for line in text.splitlines() if "default" in line)
    assert line.split() == [str(min_score), "(default)", *expected]


def test_label_set_scores_match_scikit_learn():
    references, predictions = np.random.default_rng(0).random((2, 60, 4)) < 0.3
    label_sets = (
        [tuple(np.array(list("abcd"))[row]) for row in x] for x in (references, predictions)
    )
    result = score_label_sets(*label_sets)
    expected = {
        name: 100 * f1_score(references, predictions, average=name) for name in ("micro", "macro")
    }
    assert (result.score, result.details["macro_f1"]) == pytest.approx(tuple(expected.values()))
    assert result.details["exact"] == pytest.approx(100 * accuracy_score(references, predictions))
    assert [row["f1"] for row in result.details["classes"].values()] == pytest.approx(
        100 * f1_score(references, predictions, average=None)
    )


def test_label_sets_may_all_be_empty():
    assert score_label_sets([(), ()], [(), ()]).details["exact"] == 100
