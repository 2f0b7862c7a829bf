"""The contract of every task, with every cell: train, save, load, evaluate and predict."""

from itertools import product

import pytest
import torch
from synthetic_data import (
    SYNTHETIC_TASKS,
    assert_close,
    create_examples,
    create_inputs,
    get_train_arguments,
    predict_dicts,
)

import nlpkit
from nlpkit.tasks.registry import get_task
from nlpkit.training.networks import TorchRunner, extract_weights, restore_network

# Each cell is combined with other settings, so that all of them are trained and exported.
ENCODER_SETTINGS = {
    "lstm": {},
    "gru": {"cell": "gru", "layers": 2, "skip_connections": True, "init": "orthogonal"},
    "rnn": {"cell": "rnn"},
}
EXTRA_SETTINGS = {
    ("ner", "gru"): {"crf": True},
    ("ner", "rnn"): {"nonlinearity": "relu", "init": "he"},
    ("pos", "lstm"): {"crf": True, "layers": 2},
    ("regress", "lstm"): {"int8": False},
    ("transcribe", "lstm"): {"int8": False},
    ("classify", "gru"): {"pooling": "mean", "ngrams": False},
    ("classify", "rnn"): {"pooling": "final", "ngrams": False},
    ("regress", "gru"): {"pooling": "final", "bidirectional": False},
    ("translate", "gru"): {"reverse_source": True, "bidirectional": False},
    ("lm", "lstm"): {"layers": 2, "skip_connections": True},
}
TASK_CASES = ["ner", "classify", "regress", "translate", "transcribe", "forecast", "lm"]
SINGLE_CELL_CASES = [("pos", "lstm"), ("chinese", "lstm"), ("motion", "gru")]
ALL_CASES = [*product(TASK_CASES, ENCODER_SETTINGS), *SINGLE_CELL_CASES]


def get_settings(name, cell):
    return ENCODER_SETTINGS[cell] | EXTRA_SETTINGS.get((name, cell), {})


def assert_contract(name, pipeline, path):
    score = nlpkit.evaluate(pipeline, create_examples(name, 40, seed=3)).score
    assert SYNTHETIC_TASKS[name].is_passing_score(score), score

    inputs = create_inputs(name)
    batch_results = predict_dicts(pipeline, inputs)
    pipeline.save(path)
    assert predict_dicts(nlpkit.load(path), inputs) == batch_results

    loaded = nlpkit.load(path)
    assert_close([predict_dicts(loaded, [item])[0] for item in inputs], batch_results)
    for key, array in extract_weights(restore_network(loaded.model)).items():
        assert (array == pipeline.model.weights[key]).all()


@pytest.mark.parametrize(("name", "cell"), ALL_CASES)
def test_contract(train_model, tmp_path, name, cell):
    pipeline = train_model(name, **get_settings(name, cell))
    assert_contract(name, pipeline, tmp_path / "model.nlpkit")

    model, inputs = pipeline.model, create_inputs(name)
    reference = get_task(pipeline.task).create_pipeline(model, TorchRunner(restore_network(model)))
    is_quantized = any(b"Quantize" in graph.onnx for graph in model.graphs.values())
    tolerance = 0.03 if is_quantized else 1e-4
    assert_close(predict_dicts(reference, inputs), predict_dicts(pipeline, inputs), tolerance)
    examples = create_examples(name, 40, seed=3)
    expected_score = pytest.approx(nlpkit.evaluate(pipeline, examples).score, rel=tolerance)
    assert nlpkit.evaluate(reference, examples).score == expected_score


def test_graphs_contain_no_weights_or_paths(train_model):
    model = train_model("translate").model
    assert model.graphs
    for graph, _ in model.graphs.values():
        assert b".py" not in graph
        for array in model.weights.values():
            assert array.astype("float32").tobytes() not in graph


def test_training_restores_global_torch_state():
    rng_state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    nlpkit.train(**get_train_arguments("chinese", epochs=1))
    assert torch.equal(rng_state, torch.get_rng_state())
    assert thread_count == torch.get_num_threads()
