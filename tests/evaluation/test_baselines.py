import numpy as np
import pytest

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import ClassificationSchema
from nlpkit.datasets.baselines import BASELINES

REVIEWS = ["a good film", "good food", "a bad film", "bad food"]


def create_ramp(start, end, steps):
    return np.stack([np.linspace(start, end, steps), np.ones(steps)], axis=1).astype(np.float32)


def run_baseline(name, inputs, targets, test_inputs):
    schema = ClassificationSchema()
    return BASELINES[name](
        Corpus(schema, "train", inputs, targets), Corpus(schema, "test", test_inputs, test_inputs)
    )


@pytest.mark.parametrize(
    ("name", "inputs", "targets", "test_inputs", "expected"),
    [
        ("tfidf", REVIEWS, list("++--"), ["so bad", "so good"], ["-", "+"]),
        ("tfidf-characters", ["很好", "很差"], list("+-"), ["太差了", "好吃"], ["-", "+"]),
        (
            "nearest-neighbour",
            [create_ramp(0, 1, 5), create_ramp(1, 0, 9)],
            list("+-"),
            [create_ramp(1, 0, 5)],
            ["-"],
        ),
        ("commonest", list("abc"), list("xyy"), list("de"), ["y", "y"]),
        ("first-words", list("ab"), ["x", "x y z"], ["one two three"], ["one two"]),
    ],
)
def test_baseline_predictions(name, inputs, targets, test_inputs, expected):
    assert run_baseline(name, inputs, targets, test_inputs) == expected


def test_ridge_ranks_texts():
    low, high = run_baseline("ridge", REVIEWS, [4.0, 4.0, 0.0, 0.0], ["so bad", "so good"])
    assert low < 2 < high
