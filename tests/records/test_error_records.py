"""The records of wrong predictions."""

import pytest
import synthetic_data

import nlpkit
from nlpkit.corpus.reader import read_corpus
from nlpkit.tasks.registry import get_task


def get_error_records(model_path, examples):
    pipeline = nlpkit.load(model_path)
    task = get_task(pipeline.task)
    predictions = task.predict_corpus(pipeline, read_corpus(task.schema, examples))
    return task.get_error_records(pipeline, predictions)


def test_only_wrong_labels_are_listed(get_model_path):
    examples = [("The film is great.", "positive"), ("The film is awful.", "positive")]
    score = nlpkit.load(get_model_path("classify"))(examples[1][0]).score
    assert get_error_records(get_model_path("classify"), examples) == [
        {
            "example": 2,
            "text": "The film is awful.",
            "label": "positive",
            "predicted": "negative",
            "score": pytest.approx(score, abs=1e-5),
        }
    ]


def test_missed_and_spurious_entities_are_listed(get_model_path):
    examples = [(["Mira", "Holt", "left", "Oslo", "."], ["B-ORG", "I-ORG", "O", "B-LOC", "O"])]
    (record,) = get_error_records(get_model_path("ner"), examples)
    assert record["missed"] == [{"text": "Mira Holt", "label": "ORG"}]
    assert record["spurious"] == [{"text": "Mira Holt", "label": "PER"}]


def test_the_largest_regression_error_is_first(get_model_path):
    examples = [("great", 1.0), ("great film", 1000.0), ("awful", -100.0)]
    records = get_error_records(get_model_path("regress"), examples)
    assert [record["example"] for record in records] == [2, 3, 1]


def test_a_forecast_is_listed_with_the_values_that_followed(get_model_path):
    series = synthetic_data.create_examples("forecast", 30)
    record = get_error_records(get_model_path("forecast"), series)[0]
    start = record["example"] - 1
    assert record["values"] == pytest.approx(series[start : start + len(record["predicted"])])
