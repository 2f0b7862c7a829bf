"""The migration from format 1, and files from a newer release."""

import io
import json
import zipfile
import zlib
from pathlib import Path

import pytest
import safetensors.numpy
import synthetic_data

import nlpkit
from nlpkit import NlpkitError
from nlpkit.inference.model_schema import FORMAT_VERSION

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1"


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def convert_to_current_format(name, directory):
    nlpkit.load(FORMAT_1_DIRECTORY / f"{name}.nlpkit").save(directory / "model.nlpkit")
    return directory / "model.nlpkit"


def update_metadata(path, changes):
    """Rewrite model.json, and write the checksum as docs/model-file.md specifies it."""
    members, buffer = read_members(path), io.BytesIO()
    metadata = json.loads(members["model.json"])
    settings = metadata["settings"] | changes.get("settings", {})
    members["model.json"] = json.dumps(metadata | changes | {"settings": settings})
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(8)
        for name, content in members.items():
            archive.writestr(name, content)
    body = buffer.getvalue()[:-8]
    path.write_bytes(body + b"%08x" % zlib.crc32(body))


@pytest.mark.parametrize("name", synthetic_data.SYNTHETIC_TASKS)
def test_saving_format_1_gives_format_2_with_the_same_predictions(tmp_path, name):
    record = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text("utf-8"))
    path = convert_to_current_format(name, tmp_path)
    assert json.loads(read_members(path)["model.json"])["format"] == 2
    expected, actual = (
        synthetic_data.predict_dicts(nlpkit.load(model_path), record["inputs"])
        for model_path in (FORMAT_1_DIRECTORY / f"{name}.nlpkit", path)
    )
    assert actual == expected
    synthetic_data.assert_close(actual, record["results"])


@pytest.mark.parametrize(
    ("name", "input_type"),
    [("ner", "tokens"), ("chinese", "tokens"), ("translate", "subwords"), ("motion", "frames")],
)
def test_migration_renames_metadata_keys(tmp_path, name, input_type):
    old, new = (
        json.loads(read_members(path)["model.json"])
        for path in (
            FORMAT_1_DIRECTORY / f"{name}.nlpkit",
            convert_to_current_format(name, tmp_path),
        )
    )
    for old_key, new_key in [
        ("spans", "has_span_labels"),
        ("segments", "predicts_word_boundaries"),
        ("longest_source", "max_source_length"),
        ("longest_target", "max_target_length"),
    ]:
        assert new[new_key] == old[old_key]
        assert old_key not in new
    assert new["input_type"] == input_type
    assert new["settings"]["word_dropout_alpha"] == old["settings"].pop("word_dropout")
    assert new["settings"]["extra_affixes"] == old["settings"]["spelling"]
    assert new["settings"]["epoch_multiplier"] is None  # format 1 did not record it
    assert new["settings"].items() >= old["settings"].items()


@pytest.mark.parametrize(
    ("name", "member", "old_key", "new_key"),
    [
        ("translate", "weights", "embedder.table.weight", "embedder.embedding.weight"),
        ("translate", "weights", "head.from_owed.weight", "head.coverage_projection.weight"),
        ("translate", "weights", "head.trust.bias", "head.lexicon_gate.bias"),
        ("translate", "tables", "lexicon_pieces", "lexicon_ids"),
        ("classify", "tables", "blend", "ensemble_weights"),
        ("motion", "tables", "frame_deviation", "frame_std"),
    ],
)
def test_migration_renames_tensors(tmp_path, name, member, old_key, new_key):
    paths = FORMAT_1_DIRECTORY / f"{name}.nlpkit", convert_to_current_format(name, tmp_path)
    old, new = (safetensors.numpy.load(read_members(p)[f"{member}.safetensors"]) for p in paths)
    assert new[new_key].tolist() == old[old_key].tolist()
    assert old_key not in new


def test_migration_renames_graphs_and_keeps_their_content(tmp_path):
    old = read_members(FORMAT_1_DIRECTORY / "translate.nlpkit")
    new = read_members(convert_to_current_format("translate", tmp_path))
    names = {"embed": "embed_tokens", "read": "encode_batch", "step": "decode_step"}
    for old_name, new_name in names.items():
        assert new[f"graphs/{new_name}"] == old[f"graphs/{old_name}"]


@pytest.mark.parametrize(
    ("changes", "feature"),
    [
        ({"format": FORMAT_VERSION + 1}, f"format {FORMAT_VERSION + 1}"),
        ({"task": "parse"}, "parse"),
        ({"input_type": "images"}, "images"),
        ({"future_key": 1}, "future_key"),
        ({"settings": {"future_setting": 1}}, "future_setting"),
        ({"settings": {"cell": "future_cell"}}, "future_cell"),
    ],
)
def test_file_from_a_newer_release_is_not_reported_as_damaged(run_cli, changes, feature):
    path = convert_to_current_format("classify", Path())
    update_metadata(path, changes)
    with pytest.raises(NlpkitError) as error:
        nlpkit.load(path)
    commands = ["classify", "-m", path, "great"], ["info", path]
    for message in str(error.value), *(run_cli(*c, status=1).stderr for c in commands):
        assert str(path) in message
        assert feature in message
        assert "newer" in message
        assert "damaged" not in message
