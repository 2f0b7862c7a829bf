"""Containers, missing values and label types, as Python callers pass them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import synthetic_data

import nlpkit
from nlpkit import NlpkitError

TEXTS = ["cheap thai food", "pizza near me"]


@pytest.mark.parametrize("model_name", ["ner", "classify", "translate"])
@pytest.mark.parametrize(
    "batch",
    [
        TEXTS,
        ["hello", "thanks", "pizza near me"],
        ["我爱北京天安门", "他在上海工作"],
        np.array(TEXTS),
        pd.Series(["good", "bad"]),
        pl.Series(["good", "bad"]),
        {"text": "good"},
        pd.DataFrame({"text": TEXTS}),
    ],
)
def test_calling_on_several_texts_is_an_error_that_names_pipe(get_model_path, model_name, batch):
    with pytest.raises(NlpkitError, match="pipe"):
        nlpkit.load(get_model_path(model_name))(batch)


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_pipe_rejects_containers_that_iterate_over_columns(get_model_path, container):
    with pytest.raises(NlpkitError, match="pipe"):
        nlpkit.load(get_model_path("ner")).pipe(container({"text": TEXTS}))


def test_a_token_may_contain_a_space(get_model_path):
    tokens = ["Ada", "left", "New York", "."]
    assert nlpkit.load(get_model_path("ner"))(tokens).words == tokens


@pytest.mark.parametrize("model_name", ["ner", "classify", "regress", "translate"])
def test_numpy_strings_and_missing_values_are_texts(get_model_path, model_name):
    pipeline = nlpkit.load(get_model_path(model_name))
    items = [np.str_("good"), None, float("nan"), pd.NA, np.float32("nan")]
    actual = [result.to_dict() for result in pipeline.pipe(items)]
    assert json.loads(json.dumps(actual)) == synthetic_data.predict_dicts(
        pipeline, ["good", "", "", "", ""]
    )
    assert pipeline(None).to_dict() == actual[1]


def test_an_invalid_input_is_reported_with_its_index(get_model_path):
    with pytest.raises(NlpkitError, match="index 2"):
        list(nlpkit.load(get_model_path("classify")).pipe(["good", "bad", 3.5]))


def test_a_dated_series_is_forecast_in_time_order(get_model_path):
    forecaster, values = (
        nlpkit.load(get_model_path("forecast")),
        synthetic_data.create_examples("forecast", 20),
    )
    series = pd.Series(values, pd.date_range("2024-01-01", periods=20))
    assert forecaster(series[::-1]) == forecaster(values)


@pytest.mark.parametrize(("negative", "positive"), [(0, 10), (False, True)])
def test_labels_keep_their_type(run_cli, negative, positive):
    data = [
        (t, positive if y == "positive" else negative)
        for t, y in synthetic_data.create_examples("classify")
    ]
    nlpkit.train(
        **synthetic_data.get_train_arguments("classify", data=data, dev=None, output="model.nlpkit")
    )
    classifier = nlpkit.load("model.nlpkit")
    result = classifier("The film is awful.")
    assert (type(result.label), result.label) == (type(negative), negative)
    assert list(result.scores) == classifier.labels == [negative, positive]
    assert nlpkit.evaluate(classifier, data).score == 100
    output = run_cli("classify", "-m", "model.nlpkit", "--format", "jsonl", result.text).stdout
    assert json.loads(output)["label"] == negative
