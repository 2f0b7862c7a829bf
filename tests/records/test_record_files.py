"""Reading and writing records, without a model."""

import csv
import json
import random
from contextlib import suppress

import pytest

from nlpkit import NlpkitError
from nlpkit.records.formulas import escape_formula
from nlpkit.records.reader import open_records
from nlpkit.records.writer import write_records

FRAGMENTS = [
    *("word", "two words", "007", "1.10", "北京", "é", "😀", "TRUE", "<r>", "</r>", "&amp;", "'"),
    *(",", ";", '"', '""', "\t", "\n", "\r\n", " ", "\\", "|", "\u2028", "_x0041_", "\x1b"),
]


def create_records(rng):
    def create_cell():
        return "".join(rng.choices(FRAGMENTS, k=rng.randrange(5)))

    return [
        {"id": str(index), "text": create_cell(), "note": create_cell() + "."}
        for index in range(rng.randrange(1, 8))
    ]


def read_records(path):
    with open_records(str(path)) as source:
        return [record for record, _ in source]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_records_are_read_back_equal(tmp_path, suffix):
    rng, path = random.Random(0), tmp_path / f"records.{suffix}"
    for _ in range(40):
        records = create_records(rng)
        write_records(records, path)
        assert read_records(path) == records


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_the_csv_module_reads_records_back_equal(tmp_path, suffix, delimiter):
    rng, path = random.Random(1), tmp_path / f"records.{suffix}"
    for _ in range(100):
        records = create_records(rng)
        write_records(records, path)
        with path.open(newline="") as file:
            assert list(csv.DictReader(file, delimiter=delimiter)) == records


@pytest.mark.parametrize("suffix", ["txt", "csv", "tsv", "jsonl", "json", "xlsx"])
def test_random_bytes_raise_only_nlpkit_error(tmp_path, suffix):
    rng, path = random.Random(2), tmp_path / f"records.{suffix}"
    for _ in range(150):
        records = create_records(rng)
        write_records(records, path)
        content = bytearray(json.dumps(records).encode() if suffix == "json" else path.read_bytes())
        for _ in range(rng.randrange(1, 4)):
            start = rng.randrange(len(content) + 1)
            noise = rng.choice([rng.randbytes(2), b"{}", b"[", b'"', b"\n", b",", b"1e99999", b""])
            content[start : start + rng.randrange(20)] = noise
        path.write_bytes(content if rng.random() < 0.8 else rng.randbytes(rng.randrange(50)))
        with suppress(NlpkitError), open_records(str(path)) as source:
            assert all(isinstance(text, str) for _, text in source)


def test_a_table_has_the_fields_of_every_record(tmp_path):
    records = [{"text": "a", "labels": ["x", "y"]}, {"text": "b", "tags": ["x"], "done": True}]
    write_records(records, tmp_path / "out.csv")
    assert read_records(tmp_path / "out.csv") == [
        {"text": "a", "labels": "x|y", "tags": "", "done": ""},
        {"text": "b", "labels": "", "tags": '["x"]', "done": "true"},
    ]


@pytest.mark.parametrize(
    "cell",
    [
        *("=1+1", " =A1", "\t=A1", "=hello", "+A1", "-2+3", "+1+1", "-A1*2", '+"a"&"b"'),
        *("@SUM(A1)", "@SUM (1,2)", '+hyperlink("http://example.com")', "+Sheet1!A1"),
        *("-2+3+cmd|' /C calc'!A0", "@a b-webservice (A1)", "+44 20 7946 0958+NOW()"),
    ],
)
def test_formulas_are_escaped(cell):
    assert escape_formula(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell",
    [
        *("", "a=b", "-", "--", "-5", "+1.5e-3", "-1,5", "-5%", "-$5.00", "+1", "- good value"),
        *("+44 20 7946 0958", "+1 (555) 123-4567", "+86-138-0013-8000", "+1-555-123-4567 x89"),
        *("@maria", "@al99", "@maria thanks, Bob (really)! 2+2", "@小明 好的(谢谢)", "+1 for this"),
    ],
)
def test_other_cells_are_unchanged(cell):
    assert escape_formula(cell) == cell


def test_nan_is_read_as_null(tmp_path):
    (path := tmp_path / "in.jsonl").write_text(json.dumps({"a": 'NaN" NaN', "text": float("nan")}))
    assert read_records(path) == [{"a": 'NaN" NaN', "text": None}]
