"""The predict commands on tables, JSON Lines and directories."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

import nlpkit

HEADER = ["id", "phone", "review", "author"]
ROWS = [
    ["007", "+44 20 7946 0958", 'Ada said "great",\nin Oslo.', "@maria"],
    ["1.10", "", "", "王"],
    ["3", "-5", "The film is awful.", " padded "],
]
MODEL_NAMES = {"tag": "ner", "classify": "classify", "regress": "regress", "translate": "translate"}
TABLE_COLUMNS = {
    "tag": ["entities"],
    "classify": ["label", "score"],
    "regress": ["value"],
    "translate": ["translation", "score"],
}


@pytest.fixture
def predict(run_cli, get_model_path):
    def run_command(command, *arguments, **options):
        return run_cli(command, "-m", get_model_path(MODEL_NAMES[command]), *arguments, **options)

    return run_command


def write_rows(name, rows):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    elif name.endswith(".jsonl"):
        write_json_lines(name, [dict(zip(rows[0], row, strict=True)) for row in rows[1:]])
    else:
        with Path(name).open("w", newline="") as file:
            csv.writer(file, delimiter="\t" if name.endswith(".tsv") else ",").writerows(rows)


def write_json_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def parse_json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def read_rows(name):
    if name.endswith(".xlsx"):
        rows = openpyxl.load_workbook(name).active.iter_rows(values_only=True)
        return [["" if value is None else value for value in row] for row in rows]
    with Path(name).open(newline="") as file:
        return list(csv.reader(file, delimiter="\t" if name.endswith(".tsv") else ","))


@pytest.mark.parametrize("command", MODEL_NAMES)
@pytest.mark.parametrize("input_format", ["csv", "tsv", "jsonl", "xlsx"])
def test_json_records_are_the_input_and_the_prediction(
    predict, get_model_path, command, input_format
):
    path = f"in.{input_format}"
    write_rows(path, [HEADER, *ROWS])
    predict(command, "-i", path, "-o", "out.jsonl")
    records = parse_json_lines(Path("out.jsonl").read_text())
    pipeline = nlpkit.load(get_model_path(MODEL_NAMES[command]))
    for record, row, result in zip(records, ROWS, pipeline.pipe(r[2] for r in ROWS), strict=True):
        prediction = result.to_dict()
        del prediction["text"]
        assert list(record) == [*HEADER, *prediction]
        assert list(record.values())[:4] == row
        if row[2]:
            assert {name: record[name] for name in prediction} == prediction
        else:
            assert all(record[name] in (None, [], {}) for name in prediction)
    arguments = "--input-format", input_format, "--format", "jsonl"
    assert (
        parse_json_lines(predict(command, *arguments, stdin=Path(path).read_bytes()).stdout)
        == records
    )


@pytest.mark.parametrize("command", MODEL_NAMES)
@pytest.mark.parametrize("output_path", ["out.csv", "out.tsv", "out.xlsx"])
def test_table_output_keeps_every_cell(predict, command, output_path):
    write_rows("in.csv", [HEADER, *ROWS])
    predict(command, "-i", "in.csv", "-o", output_path)
    header, *rows = read_rows(output_path)
    assert header == HEADER + TABLE_COLUMNS[command]
    assert [row[:4] for row in rows] == ROWS
    assert [row[4] != "" for row in rows] == [True, False, True]
    assert set(rows[1][4:]) == {""}


def test_line_breaks_in_a_cell_are_unchanged(predict):
    rows = [["text", "note"], ["so\r\ngreat", "a\rb"], ["awful", "c\nd"]]
    write_rows("in.csv", rows)
    predict("classify", "-i", "in.csv", "-o", "out.csv")
    assert [row[:2] for row in read_rows("out.csv")] == rows


def test_workbook_cells_keep_their_types(predict):
    rows = [["text", "count", "price", "date", "done", "code"]]
    rows += [["great", 12, 0.25, datetime(2024, 2, 1, 9, 30), True, "0012"], [""] * 6]
    rows += [["awful", -1, 1e-9, datetime(2024, 2, 2), False, "1"]]
    write_rows("in.xlsx", rows)
    predict("classify", "-i", "in.xlsx", "-o", "out.xlsx")
    assert [row[:6] for row in read_rows("out.xlsx")] == rows
    record = parse_json_lines(predict("classify", "-i", "in.xlsx", "--format", "jsonl").stdout)[0]
    assert list(record.values())[:6] == ["great", 12, 0.25, "2024-02-01T09:30:00", True, "0012"]


def test_a_formula_stays_text(predict):
    write_rows("in.csv", [["text", "=A1"], ["=1+1", "@SUM(A1)"]])
    predict("classify", "-i", "in.csv", "-o", "out.csv")
    assert [row[:2] for row in read_rows("out.csv")] == [["text", "'=A1"], ["'=1+1", "'@SUM(A1)"]]
    predict("classify", "-i", "in.csv", "-o", "out.xlsx")
    cell = openpyxl.load_workbook("out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_cell_too_long_for_a_workbook_is_an_error(predict):
    write_rows("in.csv", [["text", "note"], ["great", "x" * 32_768]])
    assert "'note'" in predict("classify", "-i", "in.csv", "-o", "out.xlsx", status=1).stderr
    assert not Path("out.xlsx").exists()


def test_json_values_are_unchanged(predict):
    line = '{"id":123456789012345678901234567890,"x":1.10,"meta":{"a":[null,true]},"text":"great"'
    Path("in.jsonl").write_text(line + "}\n")
    assert predict("classify", "-i", "in.jsonl", "--format", "jsonl").stdout.startswith(line + ",")
    predict("classify", "-i", "in.jsonl", "-o", "out.xlsx")
    assert read_rows("out.xlsx")[1][:3] == [
        "123456789012345678901234567890",
        1.1,
        '{"a":[null,true]}',
    ]


def test_a_key_in_one_record_has_a_column_and_is_not_overwritten(predict):
    records = [{"text": "great"}] * 20_000 + [{"text": None, "label": "gold"}, {"id": 1}]
    write_json_lines("in.jsonl", records)
    predict("classify", "-i", "in.jsonl", "-o", "out.csv")
    rows = read_rows("out.csv")
    assert rows[0] == ["text", "label", "id", "predicted_label", "predicted_score"]
    assert rows[-2:] == [["", "gold", "", "", ""], ["", "", "1", "", ""]]
    first, *_, labeled, _ = parse_json_lines(
        predict("classify", "-i", "in.jsonl", "--format", "jsonl", "--threads", 2).stdout
    )
    assert (first["predicted_label"], "label" in first) == ("positive", False)
    assert (labeled["text"], labeled["label"], labeled["predicted_label"]) == (None, "gold", None)


def test_blank_and_repeated_column_names_lose_nothing(predict):
    rows = [["", "a", "a", "a_3", "text"], ["1", "2", "3", "4", "great"]]
    write_rows("in.csv", rows)
    predict("classify", "-i", "in.csv", "-o", "out.csv")
    assert [row[:5] for row in read_rows("out.csv")] == rows
    (record,) = parse_json_lines(predict("classify", "-i", "in.csv", "--format", "jsonl").stdout)
    assert list(record.values())[:5] == rows[1]


def test_a_blank_line_in_a_single_column_is_a_row(predict):
    Path("in.csv").write_text("text\ngreat\n\nawful\n\n")
    labels = [
        line.split("\t")[0] for line in predict("classify", "-i", "in.csv").stdout.splitlines()
    ]
    assert labels == ["positive", "", "negative"]


def test_each_file_of_a_directory_is_one_document(predict):
    Path("docs/inner").mkdir(parents=True)
    Path("docs/a.txt").write_text("Ada left Oslo. " * 4 + "Mira\nHolt left Oslo.\n")
    Path("docs/inner/b.txt").write_text("")
    Path("docs/.DS_Store").write_bytes(b"\xff")
    first, second = parse_json_lines(predict("tag", "-i", "docs", "--format", "jsonl").stdout)
    assert list(first) == ["path", "text", "tokens", "entities"]
    assert (first["path"], first["entities"][-2]["text"]) == ("docs/a.txt", "Mira\nHolt")
    assert (second["path"], second["entities"]) == ("docs/inner/b.txt", [])
    predict("classify", "-i", "docs", "-o", "out.csv")
    assert [row[0] for row in read_rows("out.csv")] == ["path", first["path"], second["path"]]
    assert predict("tag", "-i", "docs").stdout.startswith("docs/a.txt\t[Ada")
    assert "a.txt" in predict("tag", "-i", "docs", "-o", "docs/a.txt", status=2).stderr


def test_tag_writes_conll_from_records(predict):
    write_rows("in.csv", [["id", "text"], ["1", "Ada left Oslo."]])
    predict("tag", "-i", "in.csv", "-o", "out.conll")
    assert Path("out.conll").read_text().split()[:2] == ["Ada", "B-PER"]


def test_format_option_overrides_the_extension(predict):
    predict("classify", "great", "-o", "out.csv", "--format", "text")
    assert Path("out.csv").read_text().startswith("positive\t")


def test_input_that_is_probably_misread_gets_a_notice(predict):
    write_json_lines("in.jsonl", [{"text": "great"}])
    assert "-i in.jsonl" in predict("classify", "in.jsonl").stderr
    assert "--input-format jsonl" in predict("classify", stdin=Path("in.jsonl").read_text()).stderr
    assert predict("classify", "great", ".", "x" * 5000).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "fact"),
    [
        ("--input-format jsonl", '{"text": "a"}\n\n{"text": \n', 1, "standard input:3"),
        ("--input-format jsonl", '{"text": "a"}\n"b"\n', 1, "standard input:2"),
        ("--input-format jsonl", '{"text": "a"}\n{"text": ["b"]}\n', 1, "standard input:2"),
        ("--input-format jsonl", '{"a": "x", "b": "y"}\n', 1, "--text-column"),
        ("--input-format jsonl --text-column c", '{"a": "x"}\n', 1, "'c'"),
        ("--input-format csv", "id,text\n1,a\n2,b,c\n", 1, "standard input:3"),
        ("--input-format jsonl --sheet a", "", 2, "--sheet"),
        ("--text-column a", "a,b\n", 2, "--input-format"),
        ("--input-format csv great", "", 2, "--input-format"),
        ("-o out.conll", "", 2, ".conll"),
        ("-o out.xls", "", 2, ".xlsx"),
    ],
)
def test_errors_give_the_line_or_the_option(predict, arguments, stdin, status, fact):
    assert fact in predict("classify", *arguments.split(), stdin=stdin, status=status).stderr


def test_json_lines_from_a_pipe_are_answered_as_they_arrive(get_model_path):
    command = [sys.executable, "-m", "nlpkit", "classify", "-m", get_model_path("classify")]
    command += ["--input-format", "jsonl", "--format", "jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for record, key in (
            ({"text": "great"}, "label"),
            ({"text": "great", "label": 1}, "predicted_label"),
        ):
            process.stdin.write(json.dumps(record).encode() + b"\n")
            process.stdin.flush()
            output = json.loads(process.stdout.readline())
            assert output[key] == "positive"
            assert record.items() <= output.items()


def test_a_terminal_shows_a_progress_bar(get_model_path, tmp_path):
    write_rows(str(tmp_path / "in.csv"), [["text"], *[["great"]] * 99])
    command = [sys.executable, "-m", "nlpkit", "classify", "-m", get_model_path("classify")]
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(
        [*command, "-i", "in.csv", "-o", "out.csv"], stderr=terminal, cwd=tmp_path, check=True
    )
    os.close(terminal)
    output = io.BytesIO()
    with os.fdopen(reader, "rb", buffering=0) as file, suppress(OSError):  # EIO marks the end
        while data := file.read(4096):
            output.write(data)
    assert b"/100 " in output.getvalue()


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("model_name", MODEL_NAMES.values())
def test_results_are_the_rows_of_a_data_frame(get_model_path, library, model_name):
    pipeline, texts = nlpkit.load(get_model_path(model_name)), ["Ada left Oslo.", None]
    frame = library.DataFrame(pipeline.pipe(library.Series(texts)))
    expected = pipeline(texts[0]).to_dict()
    assert (list(frame.columns), len(frame)) == (list(expected), 2)
    assert frame["text"][0] == texts[0]


@pytest.mark.parametrize("output_path", ["out.csv", "out.jsonl", "out.xlsx"])
def test_redaction_replaces_the_text_field_and_its_copies(predict, output_path):
    text = "Mira Holt left Oslo. Write to mh@example.com"
    write_rows("in.csv", [["id", "body", "copy"], ["1", text, text], ["2", "", ""]])
    result = predict("tag", "--redact", "-i", "in.csv", "-o", output_path)
    assert "id, copy" in result.stderr
    if output_path.endswith(".jsonl"):
        rows = [list(r.values()) for r in parse_json_lines(Path(output_path).read_text())]
    else:
        rows = read_rows(output_path)[1:]
    assert rows[0][1].startswith("[PER] left [LOC].")
    assert (rows[0][2], rows[1][:3]) == (rows[0][1], ["2", "", ""])
    assert not any(word in str(rows) for word in ("Mira", "Holt", "Oslo", "example.com"))


def test_redaction_of_a_directory_and_of_lines_has_no_original_text(predict):
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("Mira Holt left Oslo.")
    for path in "docs", "docs/a.txt":
        for output_format in "text", "jsonl", "csv":
            output = predict("tag", "--redact", "-i", path, "--format", output_format).stdout
            assert "[PER] left [LOC]." in output
            assert "Holt" not in output
    assert "conll" in predict("tag", "--redact", "-i", "docs", "-o", "x.conll", status=2).stderr


def test_withheld_predictions_are_counted(predict):
    result = predict("tag", "--min-score", 1, "Mira Holt left Oslo.", "Ada left.")
    assert ("[" in result.stdout, result.stderr.split()[0]) == (False, "3")


def test_a_rules_file_cannot_be_the_output(predict):
    Path("rules.csv").write_text("label,phrase\nFILM,film\n")
    predict("tag", "--rules", "rules.csv", "-o", "rules.csv", "a film", status=2)
    assert Path("rules.csv").read_text().startswith("label,phrase")
