"""Data that could be misread is read correctly, or rejected with its location and the fix."""

import csv
import io
import json
import os
import pty
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import soundfile
from click.testing import CliRunner
from task_schemas import get_schema
from text_tables import read_text_table

from nlpkit.cli.data import check, convert
from nlpkit.corpus.audio import read_frames
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.corpus.writer import format_corpus
from nlpkit.errors import NlpkitError, UsageError

REVIEW_ROWS = [["text", "label"], ["good", "pos"], ["bad", "neg"]]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_content(task, content, file_name="a.csv", **options):
    Path(file_name).write_bytes(content.encode())
    return read_corpus(get_schema(task), file_name, options=ReadOptions(**options))


def format_series(name, times):
    rows = (f"{time},{value}\n" for value, time in enumerate(times.split(), 5))
    return f"{name},sales\n" + "".join(rows)


def save_workbook(sheets, hidden=(), extra_cells=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for reference, value in (extra_cells or {}).items():
            sheet[reference] = value
    book.active = len(sheets) - 1
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("month", "2023.9 2023.10 2023.11", [5, 6, 7]),
        ("month", "2024.1 2023.10 2023.9", [7, 6, 5]),
        ("year", "2023.25 2023.5 2023.75", [5, 6, 7]),
        ("week", "3 2 1", [7, 6, 5]),
        ("when", "Mar Feb Jan", [7, 6, 5]),
        ("when", "2024Q1 2023Q4 2023Q3", [7, 6, 5]),
        ("time", "1700000060 1700000000 1700000120", [6, 5, 7]),
        ("date", "12/30/23 12/31/23 01/01/24", [5, 6, 7]),
    ],
)
def test_series_is_sorted_chronologically(name, times, expected):
    assert read_content("forecast", format_series(name, times)).targets == expected


@pytest.mark.parametrize(
    ("name", "times", "line_number"),
    [
        ("month", "11 12 1 2", 4),
        ("week", "2 1 52 51", 4),
        ("week", "52 1 2 3", 4),
        ("month", "Nov Dec Jan Feb", 4),
        ("month", "112023 122023 012024 022024", 4),
        ("month", "2023.9 2023.1 2023.11 2023.12", 4),
        ("when", "2024-W02 2024-W01 2023-W52 2023-W51", 2),
        ("date", "23-12-30 23-12-31 24-01-01 24-01-02", 2),
        ("date", "12/30/68 12/31/68 01/01/69 01/02/69", 2),
    ],
)
def test_ambiguous_time_order_is_rejected_unless_dates_are_ignored(name, times, line_number):
    content = format_series(name, times)
    with pytest.raises(NlpkitError, match=f"a.csv:{line_number}: .*--date-column none"):
        read_content("forecast", content)
    assert read_content("forecast", content, date_column="none").targets == [5, 6, 7, 8]


def test_dates_can_be_ignored_in_memory():
    options = ReadOptions(date_column="none")
    for items in ([(12, 5), (1, 6)], [{"month": 12, "n": 5}, {"month": 1, "n": 6}]):
        assert read_corpus(get_schema("forecast"), items, options=options).targets == [5, 6]


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=3),
        pd.date_range("2024-01-01", periods=3, tz="UTC", name="observed"),
        pd.period_range("2024-01-01", periods=3, freq="W"),
        pd.Index(["2024-01-01", "2024-01-02", "2024-01-03"]),
        pd.Index([2020, 2021, 2023]),
        pd.Index([1, 2, 3], name="week"),
    ],
)
def test_pandas_time_index_orders_the_series(index):
    newest_first = pd.Series([5, 6, 7], index, name="sales").iloc[::-1]
    assert read_corpus(get_schema("forecast"), newest_first).targets == [5, 6, 7]
    assert read_corpus(get_schema("forecast"), newest_first.to_frame()).targets == [5, 6, 7]


def test_pandas_row_numbers_do_not_order_the_series():
    assert read_corpus(get_schema("forecast"), pd.Series([7, 6, 5]).iloc[::-1]).targets == [5, 6, 7]


@pytest.mark.parametrize("delimiter", "\t;,")
def test_ambiguous_thousands_require_decimal_option(delimiter):
    content = "date|sales\n13.01.2024|1.234\n14.01.2024|1.301\n15.01.2024|987\n"
    content = content.replace("|", delimiter)
    with pytest.raises(NlpkitError, match=r"a\.csv:2: .*--decimal"):
        read_content("forecast", content)
    assert read_content("forecast", content, decimal="comma").targets == [1234, 1301, 987]


def test_delimiter_implies_decimal_mark_present_in_every_cell():
    for content in ("date;n\n2024-01-13;1,234", "date,n\n2024-01-13,1.234"):
        assert read_content("forecast", content).targets == [1.234]
    for content in ("date\tn\n2024-01-13\t1.234", "date,n\n13.01.2024,1.234", "n\n1.234"):
        with pytest.raises(NlpkitError, match="--decimal"):
            read_content("forecast", content)


def test_numbers_from_workbooks_and_convert_are_unambiguous():
    path = save_workbook({"a": [["value"], [1.234], [1.301]]})
    corpus = read_corpus(get_schema("forecast"), path, options=ReadOptions(decimal="comma"))
    assert corpus.targets == read_corpus(get_schema("forecast"), path).targets == [1.234, 1.301]
    assert read_content("forecast", format_corpus(corpus, "csv")).targets == corpus.targets


@pytest.mark.parametrize(
    "content",
    [
        "good; really good,pos\nbad; really bad,neg\nfine; quite fine,pos\n",
        "good, really good;pos\nbad, really bad;neg\nfine, quite fine;pos\n",
        "good, really good\tpos\nbad, really bad\tneg\nfine, quite fine\tpos\n",
    ],
)
def test_punctuation_is_not_the_delimiter(content):
    assert read_content("classify", content).targets == ["pos", "neg", "pos"]


@pytest.mark.parametrize("character", ";\t")
def test_ambiguous_delimiter_requires_option(character):
    content = "good|really,pos\nbad|really,neg\nfine|quite,pos\n".replace("|", character)
    with pytest.raises(NlpkitError, match=r"a\.csv:1: .*--delimiter"):
        read_content("classify", content)
    assert read_content("classify", content, delimiter="comma").targets == ["pos", "neg", "pos"]


def test_delimiter_is_one_character():
    assert read_content("translate", "Ja|Yes\n", "a.txt", delimiter="|").targets == ["Yes"]
    with pytest.raises(UsageError, match="--delimiter"):
        ReadOptions(delimiter="||")


def test_total_row_is_rejected_only_for_numeric_targets():
    content = "text,label\nlate parcel,1\nkind staff,0\ncold food,1\nTotal,2\n"
    assert len(read_content("classify", content)) == 4
    for task in ("regress", "forecast"):
        with pytest.raises(NlpkitError, match=r"a\.csv:5: .*'Total'"):
            read_content(task, content)


def test_multiple_data_sheets_require_option():
    path = save_workbook({"first": REVIEW_ROWS, "second": [["fine", "pos"]]})
    with pytest.raises(NlpkitError, match=r"--sheet.*'first', 'second'"):
        read_corpus(get_schema("classify"), path)


def test_hidden_sheet_is_read_only_when_selected():
    path = save_workbook({"old": REVIEW_ROWS, "new": [["text", "Stimmung"], ["a", "b"]]}, ["old"])
    assert read_corpus(get_schema("classify"), path).inputs == ["a"]
    assert read_corpus(get_schema("classify"), path, options=ReadOptions(sheet="old")).inputs == [
        "good",
        "bad",
    ]


@pytest.mark.parametrize("reference", ["Z1048576", "XFD1048576", "A1048576", "XFD900"])
def test_outlier_cell_is_reported(reference):
    path = save_workbook({"a": REVIEW_ROWS}, extra_cells={reference: "x"})
    with pytest.raises(NlpkitError, match=f"a.xlsx: cell {reference} "):
        read_corpus(get_schema("classify"), path)


def test_blank_cell_adds_no_rows_or_columns():
    header, _, rows = read_text_table(save_workbook({"a": REVIEW_ROWS}, extra_cells={"Z900": " "}))
    assert [header, *rows] == REVIEW_ROWS


def test_error_cells_are_kept_for_output_and_skipped_in_training():
    rows = [*REVIEW_ROWS, ["b", "#N/A"], ["#NAME?", "neg"]]
    path = save_workbook({"a": rows})
    assert read_text_table(path)[2] == rows[1:]
    assert "2 examples" in (summary := summarize_corpus(read_corpus(get_schema("classify"), path)))
    assert "2 rows skipped" in summary


@pytest.mark.parametrize(
    "content",
    ["id,amount\n1,1200.5\n2,17", "id,price\n1,$5\n2,$7", "id,on\n1,2024-01-02", "12\n17"],
)
def test_numeric_column_is_not_inferred_as_text(content):
    Path("a.csv").write_text(content)
    with pytest.raises(NlpkitError, match=r"a\.csv:1: .*--text-column"):
        read_text_table("a.csv")
    assert read_text_table("a.csv", text_column=1)[1] == 0


def test_numeric_key_is_not_inferred_as_text():
    with pytest.raises(NlpkitError, match="--text-column"):
        read_corpus(get_schema("classify"), [{"amount": 12.5, "label": "a"}])


@pytest.mark.parametrize(
    ("prefix", "shift"), [("Hello,\r\n\r\n", -2), ("Hi,\n\n", 2), ("🎉🎉 ", 2), ("Grüße ", 2)]
)
def test_offsets_in_another_unit_are_rejected(prefix, shift):
    def read_spans(start):
        spans = [[start, start + 9, "PER"], [start + 15, start + 19, "LOC"]]
        item = {"text": prefix + "Mira Holt left Oslo today", "label": spans}
        return read_content("tag", json.dumps(item), "a.jsonl")

    assert read_spans(len(prefix)).targets[0][-5:] == ["B-PER", "I-PER", "O", "B-LOC", "O"]
    with pytest.raises(NlpkitError, match=r"a\.jsonl:1: "):
        read_spans(len(prefix) + shift)


def test_one_span_that_fits_another_unit_by_chance_is_accepted():
    coincidence = ("Hi\nMira Holt", [(4, 8, "PER")])
    with pytest.raises(NlpkitError, match="example 1"):
        read_corpus(get_schema("tag"), [coincidence])
    assert (
        len(read_corpus(get_schema("tag"), [coincidence, ("Hi\nTom left", [(3, 6, "PER")])])) == 2
    )


def test_conllu_keeps_entities_in_misc_and_xpos_in_its_column():
    text = format_corpus(read_corpus(get_schema("tag"), [(["Mira"], ["B-PER"])]), "conllu")
    assert text == "1\tMira" + "\t_" * 7 + "\tNER=B-PER\n\n"
    assert read_content("tag", text, "a.conllu").targets == [["B-PER"]]
    text = "1\tHi\t_\t_\tUH" + "\t_" * 5 + "\n\n"
    assert format_corpus(read_content("tag", text, tag_column="XPOS"), "conllu") == text


def test_unseekable_and_unknown_length_audio():
    samples = np.sin(np.arange(80_000) / 5) / 2
    for subtype in ("GSM610", "G721_32"):
        soundfile.write("a.wav", samples, 8000, subtype)
        assert len(read_frames("a.wav")) == pytest.approx(1000, abs=10)
    soundfile.write("a.flac", samples, 16_000)
    content = bytearray(Path("a.flac").read_bytes())
    content[22:26] = bytes(4)  # the sample count in STREAMINFO; 0 means unknown
    np.testing.assert_array_equal(read_frames(io.BytesIO(content)), read_frames("a.flac"))


def test_audio_over_duration_limit_is_rejected():
    soundfile.write("a.wav", np.zeros(100_100), 100)
    with pytest.raises(NlpkitError, match="limit"):
        read_frames("a.wav")


@pytest.mark.parametrize(
    "missing_value",
    [None, float("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), "\u200b", " \u2060\xad"],
)
@pytest.mark.parametrize(
    ("task", "example"),
    [
        ("classify", ("a", "b")),
        ("regress", ("a", 1)),
        ("translate", ("a", "b")),
        ("tag", (["a"], ["O"])),
        ("tag", ("a", [])),
        ("transcribe", (np.zeros((2, 40)), "a")),
    ],
)
def test_empty_values_are_skipped_and_counted(task, example, missing_value):
    for incomplete in ((missing_value, example[1]), (example[0], missing_value)):
        corpus = read_corpus(get_schema(task), [example, incomplete])
        assert len(corpus) == 1
        assert "1 row skipped" in summarize_corpus(corpus)
        assert "example 2" in summarize_corpus(corpus)


def test_invisible_lines_and_sentences_are_skipped():
    assert read_corpus(get_schema("lm"), ["a", "", pd.NA, float("nan"), "\u200b"]).inputs == [
        "a",
        "",
    ]
    assert read_content("tag", "\u200b O\n\na O\n").inputs == [["a"]]


def test_data_frames():
    columns = {"text": ["a", "b", "c"], "label": [0, None, 1]}
    for frame in (
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pl.DataFrame(columns),
    ):
        corpus = read_corpus(get_schema("classify"), frame)
        assert (corpus.targets, corpus.label_type) == (["0", "1"], "int")
    with pytest.raises(NlpkitError, match="'label', 'label'"):
        read_corpus(
            get_schema("classify"),
            pd.DataFrame([["a", "b", "c"]], columns=["text", "label", "label"]),
        )


@pytest.mark.parametrize(("file_format", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_formulas_are_escaped_and_read_back(file_format, delimiter):
    corpus = read_corpus(get_schema("classify"), [("=1+1", "+"), ("'=1+1", "-1"), ("'tis", "-1")])
    text = format_corpus(corpus, file_format)
    assert list(csv.reader(io.StringIO(text), delimiter=delimiter)) == [
        ["text", "label"],
        ["'=1+1", "'+"],
        ["''=1+1", "-1"],
        ["'tis", "-1"],
    ]
    reread = read_content("classify", text, f"a.{file_format}")
    assert (reread.inputs, reread.targets) == (corpus.inputs, corpus.targets)


def test_apostrophes_in_other_tables_are_text():
    assert read_content("classify", "text,label\n'@mira said',a\n").inputs == ["'@mira said'"]


def test_convert_escapes_control_characters_only_on_a_terminal():
    Path("a.csv").write_text(content := "text,label\nBad\x1b[2J,neg\n")
    arguments = ["classify", "a.csv", "--format", "csv", "-o"]
    assert CliRunner().invoke(convert, [*arguments, "-"]).stdout_bytes == content.encode()
    assert not Path("-").exists()
    controller, terminal = pty.openpty()
    assert CliRunner().invoke(convert, [*arguments, os.ttyname(terminal)]).exit_code == 0
    output = b""
    while b"neg" not in output:
        output += os.read(controller, 1000)
    os.close(controller)
    os.close(terminal)
    assert rb"Bad\x1b[2J" in output


def test_check_escapes_control_characters():
    Path("a.csv").write_text("text,label\na,\x1b[2Jb\n")
    assert rb"\x1b[2Jb" in CliRunner().invoke(check, ["classify", "a.csv"]).stdout_bytes
