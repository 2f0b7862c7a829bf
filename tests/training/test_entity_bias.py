"""Trading precision for recall when a tagger finds too few entities."""

import numpy as np
import pytest

import nlpkit
from nlpkit.evaluation.calibration import tune_entity_bias
from nlpkit.evaluation.result import Evaluation


@pytest.mark.parametrize(
    ("precisions", "recalls", "step_count"),
    [
        ([80], [78], 0),  # recall is already near precision
        ([80, 70, 60], [40, 50, 59], 2),
        ([80, 70, 62], [40, 50, 50], 1),
        ([0, 0], [0, 0], 0),
    ],
)
def test_the_bias_rises_while_recall_is_low_and_f1_improves(precisions, recalls, step_count):
    def evaluate_bias(bias):
        precision, recall = (values[round(bias / 0.7)] for values in (precisions, recalls))
        f1 = 2 * precision * recall / (precision + recall or 1)
        return Evaluation("f1", f1, 1, {"precision": precision, "recall": recall})

    evaluation, bias = tune_entity_bias(evaluate_bias)
    assert evaluation.details["recall"] == recalls[step_count]
    assert bias == pytest.approx(0.7 * step_count)


def test_a_saved_model_applies_its_entity_bias(get_model_path, tmp_path):
    tagger, tokens = nlpkit.load(get_model_path("ner")), ["Ada", "left", "Oslo", "today", "."]
    assert "O" in tagger(tokens).tags
    tagger.model.tables["entity_bias"] = np.array([100], np.float32)
    tagger.save(tmp_path / "model.nlpkit")
    assert "O" not in nlpkit.load(tmp_path / "model.nlpkit")(tokens).tags
