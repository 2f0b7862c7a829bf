"""`evaluate --errors`."""

import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import nlpkit
from nlpkit.cli.models import evaluate
from nlpkit.errors import UsageError

# Each text has both labels, so any model is wrong exactly once per text.
ROWS = [(text, label) for text in ("Great", "Awful") for label in ("positive", "negative")]


@pytest.fixture(autouse=True)
def write_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("\n".join(map(",".join, [("text", "label"), *ROWS])))


def test_command_and_function_write_each_wrong_prediction():
    arguments = ["en-sentiment", "a.csv", "--errors", "errors.csv"]
    CliRunner().invoke(evaluate, arguments, catch_exceptions=False)
    nlpkit.evaluate("en-sentiment", ROWS, errors="errors.jsonl")
    for records in (
        list(csv.DictReader(Path("errors.csv").read_text("utf-8-sig").splitlines())),
        list(map(json.loads, Path("errors.jsonl").read_text().splitlines())),
    ):
        assert [record["text"] for record in records] == ["Great", "Awful"]
        assert all({x["label"], x["predicted"]} == {"positive", "negative"} for x in records)


@pytest.mark.parametrize("outputs", [{"errors": "a.csv"}, {"errors": "b", "report": "b"}])
def test_errors_file_replaces_no_input_or_report(outputs):
    with pytest.raises(UsageError, match=outputs["errors"]):
        nlpkit.evaluate("en-sentiment", [Path("a.csv")], **outputs)
