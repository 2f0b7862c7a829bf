import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from nlpkit.errors import NlpkitError, UsageError
from nlpkit.evaluation import metrics

EXAMPLES = {
    metrics.score_labels: ["a", "b"],
    metrics.score_plain_tags: [["VB"], ["NN"]],
    metrics.score_entities: [["O"], ["O"]],
    metrics.score_translations: ["a b", ""],
    metrics.score_transcripts: ["", ""],
    metrics.score_values: np.float32([1, 1]),
    metrics.score_forecasts: np.float32([[1, 2], [3, 4]]),
}


@pytest.mark.parametrize("score", EXAMPLES)
def test_results_are_strict_json_and_lengths_are_validated(score):
    examples = EXAMPLES[score]
    result = score(examples, examples)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert result.examples == 2
    assert str(result).startswith(result.metric)
    with pytest.raises(NlpkitError, match=r"\b1\b.*\b2\b"):
        score(examples, examples[:1])
    with pytest.raises(NlpkitError):
        score([], [])


def test_label_scores_match_scikit_learn():
    from sklearn.metrics import classification_report, confusion_matrix

    rng = random.Random(0)
    gold, predicted = rng.choices("abcd", k=200), rng.choices("bcde", k=200)
    result = metrics.score_labels(gold, predicted).to_dict()
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    assert result["score"] == approx(100 * report["accuracy"])
    assert result["macro_f1"] == approx(100 * report["macro avg"]["f1-score"])
    for label, row in zip("abcde", confusion_matrix(gold, predicted).tolist(), strict=True):
        *ratios, support = report[label].values()
        assert [*result["classes"][label].values()] == approx([*(100 * x for x in ratios), support])
        assert [result["confusion"][label].get(other, 0) for other in "abcde"] == row


def test_entity_scores_match_seqeval():
    from seqeval.metrics import classification_report

    rng = random.Random(0)
    tags = ["O", "B-A", "I-A", "B-X-Y", "I-X-Y"]
    gold, predicted = ([rng.choices(tags, k=4) for _ in range(200)] for _ in range(2))
    result = metrics.score_entities(gold, predicted)
    report = classification_report(gold, predicted, output_dict=True)
    assert result.score == approx(100 * report["micro avg"]["f1-score"])
    assert result.details["precision"] == approx(100 * report["micro avg"]["precision"])
    assert result.details["classes"]["X-Y"]["recall"] == approx(100 * report["X-Y"]["recall"])


@pytest.mark.skipif("NLPKIT_DATA" not in os.environ, reason="needs the corpora")
def test_entity_f1_matches_conlleval():
    text = Path(os.environ["NLPKIT_DATA"], "conlleval", "output.txt").read_text()
    blocks = [[row.split() for row in block.splitlines()] for block in text.strip().split("\n\n")]
    gold, predicted = ([[row[column] for row in block] for block in blocks] for column in (-2, -1))
    assert round(metrics.score_entities(gold, predicted).score, 2) == 74.35


def test_plain_tags_are_not_scored_as_spans():
    from seqeval.metrics import f1_score

    with pytest.warns(UserWarning):
        assert f1_score([["VB"]], [["RB"]]) == 1
    assert metrics.score_plain_tags([["VB", "NN"]], [["RB", "NN"]]).score == 50
    with pytest.raises(NlpkitError, match="sentence 1"):
        metrics.score_plain_tags([["A"], ["A", "B"]], [["A", "A"], ["B"]])


def test_segmentation_f1():
    scores = metrics.score_segmentation(
        [[(0, 2, "N"), (2, 3, "V")], [(0, 2, "N")]],
        [[(0, 2, "N"), (2, 3, "N")], [(0, 1, "N"), (1, 2, "N")]],
    )
    assert scores == approx({"segmentation_f1": 400 / 7, "tagged_f1": 200 / 7})


def test_bleu_matches_its_formula():
    result = metrics.score_translations(["a b c d e", "f g h i"], ["a b c d x", "f g h i"])
    assert result.score == approx(100 * (8 / 9 * 6 / 7 * 4 / 5 * 2 / 3) ** 0.25)
    assert result.details["exact"] == 50
    assert "tok:13a" in result.details["bleu_signature"]
    assert "rougeL" not in result.details


@pytest.mark.parametrize("metric", metrics.TRANSLATION_METRICS)
def test_a_perfect_chinese_translation_scores_100(metric):
    assert metrics.score_translations(["我爱你们。"], ["我爱你们。"], metric).score == approx(100)


def test_default_rouge_and_bleu_tokenizers_score_chinese_as_zero():
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer
    from sacrebleu import corpus_bleu

    scorer = RougeScorer(["rougeL"], tokenizer=DefaultTokenizer())
    assert scorer.score("我爱你们。", "我爱你们。")["rougeL"].fmeasure == 0
    assert corpus_bleu(["我爱你们。"], [["我爱你们。"]]).score == 0


def test_english_rouge_matches_the_default_tokenizer():
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    gold = "U.S. stocks don't fall 3.5 percent"
    predicted = "u.s. shares fall , don't rise 3 percent"
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=DefaultTokenizer())
    details = metrics.score_translations([gold], [predicted], "rouge").details
    for name, score in scorer.score(gold, predicted).items():
        assert details[name] == approx(100 * score.fmeasure)


def test_exact_match_scores_one_word_outputs_and_unknown_metrics_raise():
    result = metrics.score_translations(["garden"], ["garden "], "exact")
    assert (result.score, result.details["bleu"]) == (100, 0)
    with pytest.raises(UsageError, match=r"'blue'.*'bleu'"):
        metrics.score_translations(["a"], ["a"], "blue")


@pytest.mark.parametrize(
    ("gold", "predicted", "rate"),
    [("a b c d", "a c d e", 50), ("a b", "", 100), ("a", "b a c", 200), ("你好", "你们", 50)],
)
def test_word_error_rate(gold, predicted, rate):
    assert metrics.score_transcripts([gold], [predicted]).details["word_error_rate"] == rate


def test_regression_and_forecast_scores():
    result = metrics.score_values([1, 2, 3], [1, 3, 2])
    assert result.score == approx(0.5)
    assert result.details == approx({"mae": 2 / 3, "rmse": (2 / 3) ** 0.5})
    assert metrics.score_values([1, 2, 3], [0.1, 0.1, 0.1]).score == 0
    result = metrics.score_forecasts([[0, 0], [0, 0]], [[1, -3], [1, 3]])
    assert (result.score, result.details["mae_by_step"]) == (2, [1, 3])
    with pytest.raises(NlpkitError, match=r"\(1, 1\).*\(1, 2\)"):
        metrics.score_forecasts([[0, 0]], [[0]])


def test_table_is_aligned_and_escapes_control_characters():
    labels = ["好评", "e\u0301", "\x1b"]
    assert [row[:15] for row in str(metrics.score_labels(labels, labels)).splitlines()[-4:]] == [
        "      precision",
        "\\x1b     100.00",
        "e\u0301        100.0",
        "好评     100.00  ",
    ]
