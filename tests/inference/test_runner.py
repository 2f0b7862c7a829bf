"""onnxruntime's telemetry, and the memory that a graph may use."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import nlpkit
from nlpkit import NlpkitError
from nlpkit.inference import runner
from nlpkit.inference.model import Graph
from nlpkit.inference.model_file import load_model, save_model

MODEL_PATH = Path(__file__).parents[1] / "fixtures" / "format-1" / "classify.nlpkit"
ELEMENT_COUNT = 300_000_000  # 1.2 GB of float32


def run_isolated_python(code, home, **variables):
    # Nothing is inherited, since this process has already set ORT_DISABLE_TELEMETRY.
    environment = {"HOME": str(home), "PYTHONPATH": os.pathsep.join(sys.path), **variables}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_prediction_records_no_telemetry(tmp_path):
    code = f"""import os, sys
def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(check_import)
import nlpkit
nlpkit.load({str(MODEL_PATH)!r})("good")"""
    assert run_isolated_python(code, tmp_path).stdout == "1\n"
    assert list(tmp_path.iterdir()) == []


def test_a_users_telemetry_setting_is_kept(tmp_path):
    code = "import os, nlpkit.inference.runner; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert run_isolated_python(code, tmp_path, ORT_DISABLE_TELEMETRY="true").stdout == "true\n"


def create_constant(name, value):
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def save_with_graph(path, nodes, input_shape=None, **graph_fields):
    """Save a model whose `encode_batch` graph sums the tensor that `nodes` name "large"."""
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape or ["steps"])]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    nodes = [*nodes, make_node("ReduceSum", ["large"], ["y"])]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, **graph_fields)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    model = load_model(MODEL_PATH)
    model.graphs["encode_batch"] = Graph(proto.SerializeToString(), {})
    save_model(model, path)
    return path


SIZE = create_constant("size", [ELEMENT_COUNT])
OVERSIZED_GRAPHS = {
    "constant": [SIZE, make_node("ConstantOfShape", ["size"], ["large"])],
    "expanded input": [SIZE, make_node("Expand", ["x", "size"], ["large"])],
    "computed shape": [
        SIZE,
        make_node("Shape", ["x"], ["steps"]),
        make_node("Mul", ["size", "steps"], ["shape"]),
        make_node("ConstantOfShape", ["shape"], ["large"]),
    ],
    "repeated doubling": [
        create_constant("t0", np.ones(1, np.float32)),
        *(make_node("Concat", [f"t{i}"] * 2, [f"t{i + 1}"], axis=0) for i in range(28)),
        make_node("Identity", ["t28"], ["large"]),
    ],
}


@pytest.mark.parametrize("name", OVERSIZED_GRAPHS)
def test_oversized_graph_is_refused_on_loading(tmp_path, name):
    with pytest.raises(NlpkitError, match=r"model\.nlpkit.*128 MiB"):
        nlpkit.load(save_with_graph(tmp_path / "model.nlpkit", OVERSIZED_GRAPHS[name]))


def test_oversized_input_shape_is_refused_on_loading(tmp_path):
    nodes = [make_node("Identity", ["x"], ["large"])]
    with pytest.raises(NlpkitError, match=str(ELEMENT_COUNT)):
        nlpkit.load(save_with_graph(tmp_path / "model", nodes, [ELEMENT_COUNT]))


def test_features_that_allocate_outside_the_arena_are_refused(tmp_path):
    values = numpy_helper.from_array(np.ones(1, np.float32), "large")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0])), [10])
    subgraph = helper.make_graph([], "body", [], [])
    for nodes, graph_fields, message in [
        ([], {"sparse_initializer": [sparse]}, "sparse"),
        ([make_node("Constant", [], ["large"], sparse_value=sparse)], {}, "sparse"),
        ([make_node("Loop", ["", ""], ["large"], body=subgraph)], {}, "subgraph"),
        ([create_constant("large", ["text"])], {}, "string"),
        ([make_node("Constant", [], ["large"], value_string="text")], {}, "string"),
        ([make_node("LabelEncoder", ["x"], ["large"], domain="ai.onnx.ml")], {}, "ai.onnx.ml"),
    ]:
        with pytest.raises(NlpkitError, match=message):
            nlpkit.load(save_with_graph(tmp_path / "model", nodes, **graph_fields))


def test_graph_that_expands_only_on_longer_input_is_stopped(tmp_path):
    nodes = [
        make_node("Shape", ["x"], ["steps"]),
        make_node("Concat", ["steps"] * 9, ["shape"], axis=0),
        make_node("ConstantOfShape", ["shape"], ["large"]),
    ]
    run_graph = nlpkit.load(save_with_graph(tmp_path / "model", nodes)).runner
    with pytest.raises(NlpkitError, match="128 MiB"):
        run_graph("encode_batch", np.ones(9, np.float32))


def test_memory_limit_grows_with_the_input(monkeypatch):
    texts = ["the film is good " * 400] * 20
    expected = list(nlpkit.load(MODEL_PATH).pipe(texts))
    monkeypatch.setattr(runner, "_BASE_MEMORY_BYTES", 1 << 20)  # less than one batch's input
    classifier = nlpkit.load(MODEL_PATH)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(list, map(classifier.pipe, [texts] * 3))) == [expected] * 3
