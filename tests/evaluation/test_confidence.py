"""Intervals, paired tests and calibration."""

import json
import math
import pickle
import random

import numpy as np
import pytest
import sacrebleu
import synthetic_data
from scipy import stats
from sklearn.calibration import calibration_curve

import nlpkit
from nlpkit.evaluation import metrics
from nlpkit.evaluation.bootstrap import (
    compute_confidence_interval,
    create_mean_statistics,
    run_paired_test,
)
from nlpkit.evaluation.calibration import Confidences, fit_platt_scaling
from nlpkit.inference.batching import compute_logit


@pytest.mark.parametrize("size", [400, 50_000])
def test_an_interval_has_the_binomial_width_even_when_the_file_is_sorted(size):
    low, high = compute_confidence_interval(create_mean_statistics(np.arange(size) < 0.8 * size))
    assert (low + high) / 2 == pytest.approx(0.8, abs=0.005)
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(0.8 * 0.2 / size), rel=0.1)


def test_autocorrelated_errors_widen_a_series_interval():
    statistics = create_mean_statistics(np.random.default_rng(0).random(40).repeat(40))
    block_interval = compute_confidence_interval(statistics._replace(is_series=True))
    assert np.ptp(block_interval) > 4 * np.ptp(compute_confidence_interval(statistics))


def test_paired_test_matches_t_test_and_gives_p_1_for_equal_systems():
    rng = np.random.default_rng(1)
    first = rng.normal(size=500)
    second = first + rng.normal(0.005, 0.1, size=500)
    expected = stats.ttest_rel(first, second).pvalue
    result = run_paired_test(create_mean_statistics(first), create_mean_statistics(second))
    assert result["p"] == pytest.approx(expected, abs=0.04)
    assert run_paired_test(create_mean_statistics(first), create_mean_statistics(first))["p"] == 1


def test_statistics_of_a_subset_give_its_score():
    rng = random.Random(0)
    references, predictions = (
        [" ".join(rng.choices("abc", k=rng.randint(5, 9))) for _ in range(30)] for _ in range(2)
    )
    for metric, reference_metric in (
        ("bleu", sacrebleu.corpus_bleu),
        ("chrf", sacrebleu.corpus_chrf),
    ):
        statistics = metrics.score_translations(references, predictions, metric).statistics
        subset_score = statistics.score_of(statistics.statistics[5:20].sum(axis=0))
        assert subset_score == pytest.approx(
            reference_metric(predictions[5:20], [references[5:20]]).score
        )

    references, predictions = (
        [rng.choices(["O", "B-X", "I-X"], k=4) for _ in range(30)] for _ in range(2)
    )
    statistics = metrics.score_entities(references, predictions).statistics
    expected = metrics.score_entities(references[5:20], predictions[5:20]).details["classes"]["X"][
        "f1"
    ]
    assert statistics.score_of(statistics.statistics[5:20].sum(axis=0)) == pytest.approx(expected)

    references, predictions = np.random.default_rng(0).normal(1e6, size=(2, 30))
    statistics = metrics.score_values(references, predictions).statistics
    expected = stats.pearsonr(references[5:20], predictions[5:20]).statistic
    assert statistics.score_of(statistics.statistics[5:20].sum(axis=0)) == pytest.approx(expected)


def test_platt_scaling_corrects_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(1, 1.5, 5000)
    is_correct = rng.random(5000) < 1 / (1 + np.exp(-logits))
    overconfident = Confidences(1 / (1 + np.exp(-2 * logits)), is_correct, np.arange(5000))
    accuracy, confidence = calibration_curve(
        is_correct, overconfident.scores, n_bins=10, strategy="uniform"
    )
    bin_fractions = np.histogram(overconfident.scores, 10, (0, 1))[0] / 5000
    assert overconfident.compute_error() == pytest.approx(
        abs(accuracy - confidence) @ bin_fractions
    )

    slope, intercept = fit_platt_scaling(overconfident)
    calibrated = overconfident._replace(
        scores=1 / (1 + np.exp(-slope * compute_logit(overconfident.scores) - intercept))
    )
    assert (slope, intercept) == pytest.approx((0.5, 0), abs=0.06)
    assert calibrated.compute_error() < 0.03 < overconfident.compute_error()


@pytest.mark.parametrize("model_name", synthetic_data.SYNTHETIC_TASKS)
def test_every_task_gets_an_interval_and_a_paired_test(get_model_path, model_name):
    evaluation = nlpkit.evaluate(
        get_model_path(model_name),
        synthetic_data.create_examples(model_name, 60, 3),
        against=get_model_path(model_name),
    )
    low, high = evaluation.details["interval"]
    assert low <= evaluation.score + 1e-9
    assert evaluation.score <= high + 1e-9
    assert evaluation.details["against"]["p"] == 1
    assert ("calibration_error" in evaluation.details) == (
        model_name in ("ner", "classify", "motion")
    )
    assert pickle.loads(pickle.dumps(evaluation)) == evaluation


def test_against_on_the_command_line(run_cli, get_model_path, tmp_path):
    comparison_model = nlpkit.load(get_model_path("classify"))
    comparison_model.model.tables["ensemble_weights"] = -comparison_model.model.tables[
        "ensemble_weights"
    ]
    comparison_model.save("other.nlpkit")
    rows = "".join(
        f"{text}\t{label}\n" for text, label in synthetic_data.create_examples("classify", 40, 3)
    )
    (tmp_path / "test.tsv").write_text("text\tlabel\n" + rows)
    command = ["evaluate", get_model_path("classify"), "test.tsv", "--against"]
    assert json.loads(run_cli(*command, "other.nlpkit", "--json").stdout)["against"]["p"] < 0.01
    assert "against 0.00: difference 100.00" in run_cli(*command, "other.nlpkit").stdout
    message = run_cli(*command, get_model_path("ner"), status=1).stderr
    assert "classify" in message
