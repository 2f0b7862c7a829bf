"""The cases in tests/inputs, through the commands `convert` and `check`."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import pytest
from click.testing import CliRunner
from task_schemas import get_schema

from nlpkit.cli.data import check, convert
from nlpkit.corpus.reader import read_corpus
from nlpkit.errors import NlpkitError, UsageError

INPUTS = Path(__file__).parents[1] / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_text(encoding="utf-8"))
REENCODINGS = {
    "unchanged": lambda data: data,
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "crlf": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r"),
}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(command, *arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("case", "reencoding"),
    [
        pytest.param(case, reencoding, id=f"{case['file']}-{reencoding}")
        for case in CASES
        for reencoding in REENCODINGS
        if (case["file"], reencoding) != ("stray-cr.de", "cr")  # every CR would be a line break
    ],
)
def test_input_case(case, reencoding):
    for name in (case["file"], *case["args"]):
        if (INPUTS / name).exists():
            Path(name).write_bytes(REENCODINGS[reencoding]((INPUTS / name).read_bytes()))
    arguments = (case["task"], case["file"], *case["args"])
    if "examples" in case:
        lines = run_command(convert, *arguments).stdout.splitlines()
        assert list(map(json.loads, lines)) == case["examples"]
    else:
        with pytest.raises(NlpkitError) as error_info:
            run_command(convert, *arguments)
        assert all(fact in str(error_info.value) for fact in case["error_mentions"])


def test_convert_writes_output_but_does_not_overwrite_input():
    result = run_command(
        convert, "tag", str(INPUTS / "bilou.conll"), "--format", "conllu", "-o", "out"
    )
    assert (result.stdout, "BILOU" in result.stderr) == ("", True)
    assert read_corpus(get_schema("tag"), "out").targets == [
        ["B-PER", "I-PER", "O", "B-LOC", "B-LOC"]
    ]
    with pytest.raises(UsageError, match="out"):
        run_command(convert, "tag", "out", "-o", "out")


def test_check_reports_labels_conflicts_and_overlap():
    Path("train.csv").write_text("text,label\nGood fun,pos\nGood  fun,neg\nBad\x1b[2J,neg\n")
    Path("dev.csv").write_text("text,label\nBad\x1b[2J,neg\nSo so,mixed\n")
    report = run_command(check, "classify", "train.csv", "--dev", "dev.csv").stdout
    for expected in (
        "train.csv: 3 examples, 2 labels",
        "2  66.7%  neg",
        "length in tokens: min 2",
        "conflicting labels: 1\n    'Good fun': 'pos', 'neg'",
        "overlap: 1 of 2 dev examples (50.0%)",
        "labels only in dev: 'mixed'",
        r"'Bad\x1b[2J'",
    ):
        assert expected in report


@pytest.mark.parametrize(
    ("task", "content", "expected"),
    [
        ("tag", "Mira I-PER\nHolt I-PER\nleft O\n", "entities:\n          1 100.0%  PER"),
        ("translate", "Hi.\tHallo.\nHi.\tTag.\n", "more than one target: 1"),
        ("regress", "text,value\nGood,4\nBad,1\n", "values: min 1, median 2.5"),
        ("forecast", "date,sales\n2024-01-02,4\n2024-01-03,5\n", "dates: 2024-01-02"),
        ("classify", '{"features": [[1], [2]], "label": "a"}', "length in steps: min 2"),
        ("lm", "one two\none two\n", "1 repeat"),
    ],
)
def test_check_supports_each_schema(task, content, expected):
    Path("data").write_text(content)
    report = run_command(check, task, "data", "--dev", "data").stdout
    assert expected in report
    assert "(100.0%) also in the training data" in report
