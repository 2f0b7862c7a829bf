import json
import random
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import synthetic_data

import nlpkit
from nlpkit import NlpkitError
from nlpkit.inference.model import Graph
from nlpkit.inference.model_file import load_model, save_model
from nlpkit.tasks.registry import get_task_names

FIXTURES = sorted(Path(__file__).parents[1].glob("fixtures/format-*/*.nlpkit"))


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_format_gives_its_recorded_predictions(path):
    from nlpkit.training.networks import restore_network

    record = json.loads(path.with_suffix(".json").read_text("utf-8"))
    pipeline = nlpkit.load(path)
    synthetic_data.assert_close(
        synthetic_data.predict_dicts(pipeline, record["inputs"]), record["results"]
    )
    assert restore_network(pipeline.model).state_dict().keys() == pipeline.model.weights.keys()


@pytest.mark.parametrize("version", [1, 2])
def test_each_released_format_has_a_fixture_for_every_task(version):
    paths = [path for path in FIXTURES if path.parent.name == f"format-{version}"]
    assert {load_model(path).metadata.task for path in paths} == set(get_task_names()) - {"encode"}


def get_load_error(path):
    with pytest.raises(NlpkitError) as caught:
        nlpkit.load(path)
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def rewrite_archive(source, path, **members):
    with (
        zipfile.ZipFile(source) as reader,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as writer,
    ):
        for name, content in (
            {name: reader.read(name) for name in reader.namelist()} | members
        ).items():
            writer.writestr(name, content)
    return path


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(get_model_path, tmp_path, fraction):
    content = Path(get_model_path("ner")).read_bytes()
    (tmp_path / "truncated").write_bytes(content[: int(fraction * len(content))])
    assert "damaged" in get_load_error(tmp_path / "truncated")


def test_a_flipped_bit_anywhere_is_refused(get_model_path, tmp_path):
    content, rng = Path(get_model_path("translate")).read_bytes(), random.Random(0)
    edge_indices = [*range(60), *range(len(content) - 600, len(content), 3)]
    for index in edge_indices + rng.sample(range(len(content)), 100):
        flipped = bytearray(content)
        flipped[index] ^= 1 << rng.randrange(8)
        (tmp_path / "flipped").write_bytes(flipped)
        get_load_error(tmp_path / "flipped")


def test_missing_foreign_and_oversized_files_are_refused(get_model_path, tmp_path):
    path = tmp_path / "model"
    get_load_error(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", b"\x80\x04N.")
    assert "not an nlpkit model" in get_load_error(path)
    assert "too large" in get_load_error(
        rewrite_archive(get_model_path("ner"), path, padding=bytes(30_000_000))
    )


def test_inconsistent_weight_shapes_are_refused(get_model_path, tmp_path):
    model = load_model(get_model_path("ner"))
    model.weights["head.output.weight"] = model.weights["head.output.weight"][:2]
    save_model(model, tmp_path / "model")
    assert "damaged" in get_load_error(tmp_path / "model")


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_graph_cannot_name_a_file_outside_the_model(
    get_model_path, tmp_path, monkeypatch, is_absolute
):
    monkeypatch.chdir(tmp_path)
    model = load_model(get_model_path("ner"))
    name, external_path = "head.output.bias", tmp_path / "external"
    external_path.write_bytes(model.weights[name].astype(np.float32).tobytes())
    serialized, initializers = model.graphs["encode_batch"]
    graph = onnx.load_from_string(serialized)
    (tensor,) = [tensor for tensor in graph.graph.initializer if tensor.name == name]
    tensor.external_data[0].value = str(external_path) if is_absolute else external_path.name
    del initializers[name]
    model.graphs["encode_batch"] = Graph(graph.SerializeToString(), initializers)
    save_model(model, tmp_path / "model")
    get_load_error(tmp_path / "model")


def test_non_contiguous_arrays_round_trip(get_model_path, tmp_path):
    model = load_model(get_model_path("ner"))
    model.tables["transposed"] = np.arange(6.0).reshape(2, 3).T
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").tables["transposed"].tolist() == [[0, 3], [1, 4], [2, 5]]
