"""Each file format: the parsed examples, or the location and option that its error names."""

import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from task_schemas import get_schema
from text_tables import read_text_table

from nlpkit.corpus.formats.conllu import iter_conllu_sentences
from nlpkit.corpus.options import ReadOptions, create_read_options
from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.errors import NlpkitError, UsageError

REVIEWS = [("Warm, fun", "pos"), ("Dull", "neg"), ("A delight", "pos")]
PAIR = [("Ein Hund.", "A dog.")]
ENTITY_EXAMPLES = [(["Mira", "left"], ["B-PER", "O"])]
SERIES = [(datetime(2024, 1, 12), 1200.5), (datetime(2024, 1, 13), -3.0)]
CONLLU_ROW = "1\tHi\t_\t{}\tUH\t_\t_\t_\t_\t_\n"
LONG_TEXT = "a" * 200_000


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_examples(task, data, content=None, **options):
    if content is not None:
        Path(data).write_bytes(content.encode())
    corpus = read_corpus(get_schema(task), data, options=ReadOptions(**options))
    return list(zip(corpus.inputs, corpus.targets, strict=True))


def format_jsonl(*items):
    return "\n".join(map(json.dumps, items))


# fmt: off
VALID_CASES = [
    ("classify", "a.csv", '"Warm, fun",pos\nDull,neg\nA delight,pos', {}, REVIEWS),
    ("classify", "a.txt", "pos;Warm, fun\nneg;Dull\npos;A delight", {}, REVIEWS),
    ("classify", "a.csv", "sep=|\ntext|label\nWarm, fun|pos\nDull|neg\nA delight|pos", {}, REVIEWS),
    ("classify", "a.csv", 'text, label\n"Warm, fun", pos\nDull, neg\nA delight, pos', {}, REVIEWS),
    ("classify", "a.tsv", '"Warm, fun"\tpos\nDull\tneg\nA delight\tpos', {}, REVIEWS),
    ("classify", "a.csv", "By,Mira\nID,Sentiment,Review Text,\n1,pos,Fun", {}, [("Fun", "pos")]),
    ("classify", "a.csv", "a,b,c\n1,Fun,pos", {"text_column": "B", "label_column": 3},
     [("Fun", "pos")]),
    ("classify", "a.csv", "Dull,neg\nFun,pos", {"header": False},
     [("Dull", "neg"), ("Fun", "pos")]),
    ("classify", "a.csv", "text,label\nFun,a\ntext,label\n,b\nOk, \n", {}, [("Fun", "a")]),
    ("classify", "a.csv", "text,label\n e\u0301 , e\u0301 ", {}, [(" e\u0301 ", "é")]),
    ("classify", "a.csv", f"text,label\n{LONG_TEXT},a", {}, [(LONG_TEXT, "a")]),
    ("classify", "a.tsv", 'text\tlabel\n"A 5"" one"\t1\n"two\nlines"\t0', {},
     [('A 5" one', "1"), ("two\nlines", "0")]),
    ("classify", "a.tsv", '"Best\t1\nA 5"\t0', {}, [('"Best', "1"), ('A 5"', "0")]),
    ("classify", "a.tsv", '"Wow"\t1\nNo way\t0\nYes\t1', {},
     [('"Wow"', "1"), ("No way", "0"), ("Yes", "1")]),
    ("classify", "a.txt", "Fun film __label__pos", {}, [("Fun film", "pos")]),
    ("classify", "a.txt", "1 好吃,快\n0 慢,贵", {}, [("好吃,快", "1"), ("慢,贵", "0")]),
    ("classify", "a.json", '[\n{"Text": "Fun", "label": true}\n]', {}, [("Fun", "true")]),
    ("classify", "a.jsonl",
     format_jsonl({"text": "Fun", "label": ["a"]}, {"text": "x", "label": None}),
     {}, [("Fun", "a")]),
    ("regress", "a.csv", "text;score\nFun;4,5\nBad;(1,25)", {},
     [("Fun", 4.5), ("Bad", -1.25)]),
    ("translate", "a.csv", "id,German,English\n7,Ein Hund.,A dog.", {}, PAIR),
    ("translate", "a.tsv", "en\tde\nA dog.\tEin Hund.", {"source_column": "de"}, PAIR),
    ("translate", "a.txt", "A dog.\tEin Hund.\tnote", {"source_column": 2}, PAIR),
    ("translate", "a.tsv", "12\tEin Hund.\t34\tA dog.", {}, PAIR),
    ("translate", "a.tsv", "dog\tHund\nit\tes", {}, [("dog", "Hund"), ("it", "es")]),
    ("translate", "a.jsonl", format_jsonl({"translation": {"de": "Ein Hund.", "en": "A dog."}}),
     {}, PAIR),
    ("tag", "a.txt", "# sent_id = 1\n  Mira   B-PER \nleft\tO\n. O\n", {},
     [(["Mira", "left", "."], ["B-PER", "O", "O"])]),
    ("tag", "a.tsv", "tag\ttoken\nB-PER\tMira\nO\tleft", {}, ENTITY_EXAMPLES),
    ("tag", "a.txt", "Mira B_PER\nleft O", {}, ENTITY_EXAMPLES),
    ("tag", "a.txt", "Mira B-PER NNP\nleft O VBD", {}, ENTITY_EXAMPLES),
    ("tag", "a.txt", "Hi UH O", {"tag_column": 2}, [(["Hi"], ["UH"])]),
    ("tag", "a.txt", "# O\n\u3000 O\n沪 S-LOC", {}, [(["#", "\u3000", "沪"], ["O", "O", "B-LOC"])]),
    ("tag", "a.txt", CONLLU_ROW.format("INTJ"), {"tag_column": "xpos"}, [(["Hi"], ["UH"])]),
    ("tag", "a.jsonl",
     format_jsonl({"tokens": ["Mira", "left"], "pos_tags": [5, 7], "ner_tags": [1, 0]}),
     {"tag_names": "O,B-PER"}, ENTITY_EXAMPLES),
    ("tag", "a.jsonl", format_jsonl({"text": "Mira left", "label": [[0, 5, "PER"]]}),
     {}, ENTITY_EXAMPLES),
    ("tag", "a.jsonl",
     format_jsonl({"text": "Oslos", "spans": [{"start": 0, "end": 4, "label": "LOC"}]}),
     {}, [(["Oslo", "s"], ["B-LOC", "O"])]),
    ("tag", "a.jsonl",
     format_jsonl({"text": "Hi", "tokens": [{"text": "Hi", "tag": "UH"}], "spans": []}),
     {}, [(["Hi"], ["UH"])]),
    ("forecast", "a.csv", "Umsatz\n\nDatum;Wert\n13.01.2024;-3\n12.01.2024;1.200,5", {}, SERIES),
    ("forecast", "a.csv", '1/12/24,"1,200.5"\n1/13/24,−3\n\n', {}, SERIES),
    ("forecast", "a.csv", "when,shop,n\n12 Jan 2024,a,1200.5\n13 Jan 2024,a,-3", {}, SERIES),
    ("forecast", "a.csv", "date,a,b\n20240112,1,1200.5\n20240113,2,-3", {"value_column": "b"},
     SERIES),
    ("forecast", "a.csv", "date,n\n01/02/2024,1", {"date_order": "day-first"},
     [(datetime(2024, 2, 1), 1)]),
    ("forecast", "a.csv", "Date,Time,n\n2024-01-12,1:30 PM,1", {},
     [(datetime(2024, 1, 12, 13, 30), 1)]),
    ("forecast", "a.csv", "Month,n\n1949-02,1", {}, [(datetime(1949, 2, 1), 1)]),
    ("forecast", "a.csv", "value\n1,5\n2,25\n\n", {}, [(None, 1.5), (None, 2.25)]),
    ("forecast", "a.txt", "1.5\n2\n", {}, [(None, 1.5), (None, 2)]),
    ("lm", "a.txt", " one\n\ntwo\n", {}, [(" one", None), ("", None), ("two", None)]),
]
INVALID_CASES = [
    ("classify", "a.csv", "", "a.csv: .*empty"),
    ("classify", "a.csv", "text,label\n", "a.csv: no examples"),
    ("classify", "a.csv", "text,label\nFun,a\nDull\n", "a.csv:3: expected 2 columns, found 1"),
    ("classify", "a.csv", "text,label\nFun,a\nWarm, fun,a\n", "a.csv:3: .*double quotes"),
    ("classify", "a.csv", 'text,label\nOk,a\n"Fun,a\nDull,b\n', "a.csv:3: .*closing quote"),
    ("classify", "a.csv", "was,wie\nFun,a\n", "--text-column and --label-column.*'was', 2 'wie'"),
    ("classify", "a.csv", "Why?,How was it?\n" + "".join(f"No {i},ok\n" for i in range(20)),
     r"1 'Why\?', 2 'How was it\?'.*--no-header"),
    ("classify", "a.csv", "Why?,Stars (1-5)?\nFun,5\nDull,1", "--text-column"),
    ("classify", "a.csv", "text,topic,intent\nFun,a,b\n", "--label-column"),
    ("classify", "a.csv", "text,label\nFun,1\nDull,1.0\n", "a.csv:3: .*'1.0'.*'1' at a.csv:2"),
    ("classify", "a.txt", "__label__a Fun\nDull", "a.txt:2: .*__label__"),
    ("classify", "a.txt", "".join(f"w{i}x is a word\n" for i in range(30)),
     "a.txt: .*30 .*30 lines"),
    ("classify", "a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"}', "a.jsonl:2: .*'label'"),
    ("classify", "a.jsonl", '{"text": "a", "label": 1}\n{"text"', "a.jsonl:2: .*JSON"),
    ("classify", "a.xlsx", "text,label", "a.xlsx: .*CSV"),
    ("regress", "a.csv", "text,value\nFun,high", "a.csv:2: 'high'"),
    ("translate", "a.de", "Ja, gut.\nNein, danke.\n", "--target"),
    ("translate", "a.tsv", f"Hi.\tTag.\nHi.\t{LONG_TEXT}", "a.tsv:2: .*target.*10,000"),
    ("tag", "a.txt", "to O\nNew York B-LOC\nnow O", "a.txt:2: .*tabs"),
    ("tag", "a.txt", "#Oslo\nrocks\tO", "a.txt:1: expected 2 columns"),
    ("tag", "a.txt", "Mira B-PER\nleft 0\nit 0", "a.txt:2: .*'0'"),
    ("tag", "a.txt", "Mira B-PER\nHolt I-per", "a.txt:2: .*'per'.*'PER'"),
    ("tag", "a.txt", "1\tA\tB-X\tO\n2\tb\tO\tO", "--tag-column"),
    ("tag", "a.txt", "a O\n" * 100_001, "a.txt:100001: .*limit"),
    ("tag", "a.conllu", CONLLU_ROW.format("_"), "a.conllu:1: .*no UPOS"),
    ("tag", "a.conllu", CONLLU_ROW.format("X") * 2, "a.conllu:2: .*blank line"),
    ("tag", "a.conllu", "1\tHi\t_\tX\n", "a.conllu:1: expected 10 columns"),
    ("tag", "a.jsonl", format_jsonl({"tokens": ["a", "b"], "tags": ["O"]}), "2 tokens but 1 tag"),
    ("tag", "a.jsonl", format_jsonl({"tokens": ["a"], "ner_tags": [0]}), "--tag-names"),
    ("tag", "a.jsonl", format_jsonl({"text": "Hi", "entities": [[0, 3, "X"]]}),
     "a.jsonl:1: .*0 to 3"),
    ("forecast", "a.csv", "date,n\n2024-01-12,\n2024-01-13,1", "a.csv:2: .*empty"),
    ("forecast", "a.csv", "date,n\n2024-01-12,NaN\n2024-01-13,1", "a.csv:2: 'NaN'"),
    ("forecast", "a.csv", "n\n1\n\n2", "a.csv:3: .*empty"),
    ("forecast", "a.csv", "date,n\n01/02/2024,1\n01/03/2024,2", "a.csv:2: .*--date-order"),
    ("forecast", "a.csv", "date;n\n2024-01-12;1.234", "a.csv:2: .*--decimal"),
    ("forecast", "a.csv", "date,n\n2024-01-12,1\n2024-01-12,2", "a.csv:3: .*a.csv:2"),
    ("forecast", "a.csv", "date,n\n2024-01-12,1\n2024-02-30,2", "a.csv:3: .*'2024-02-30'"),
    ("forecast", "a.csv", "date,low,high\n2024-01-12,1,2", "--value-column.*'low'"),
]
# fmt: on


def format_case_id(value):
    return value[:40] if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("task", "name", "content", "options", "expected"), VALID_CASES, ids=format_case_id
)
def test_valid_file(task, name, content, options, expected):
    assert read_examples(task, name, content, **options) == expected


@pytest.mark.parametrize(("task", "name", "content", "pattern"), INVALID_CASES, ids=format_case_id)
def test_invalid_file_is_rejected(task, name, content, pattern):
    with pytest.raises(NlpkitError, match=pattern):
        read_examples(task, name, content)


@pytest.mark.parametrize(
    ("task", "content", "notice"),
    [
        ("classify", "text,label\n,a\nFun,b\n ,a", "2 rows skipped (empty text, first at line 2)"),
        ("tag", "A B-X\nb O\nC B-X\nd O\nE I-X", "IOB2 tags; 1 invalid tag"),
        ("forecast", "2024-01-08,1\n2024-01-05,1\n2024-01-04,1", "reversed; 1 irregular interval"),
    ],
)
def test_skips_and_conversions_are_reported(task, content, notice):
    Path("a.txt").write_text(content)
    assert notice in summarize_corpus(read_corpus(get_schema(task), "a.txt"))


def test_workbook_with_a_sheet_of_notes():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title, rows in {
        "Reviews": [["March"], [], ["Text", "Label"], ["Fun", 1], [2024, "01"]],
        "Sales": [["Date", "Sold"], [date(2024, 1, 12), 1200.5], [date(2024, 1, 13), -3]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    assert read_examples("classify", "a.xlsx", sheet="Reviews") == [("Fun", "1"), ("2024", "01")]
    assert read_examples("forecast", "a.xlsx", sheet="Sales") == SERIES
    with pytest.raises(NlpkitError, match=r"--sheet from: .*'Sales'"):
        read_examples("translate", "a.xlsx", sheet="Pairs")
    del book["Sales"]
    book.save("a.xlsx")
    assert read_examples("classify", "a.xlsx") == [("Fun", "1"), ("2024", "01")]
    assert "'Sheet' skipped" in summarize_corpus(read_corpus(get_schema("classify"), "a.xlsx"))


def test_directory_per_class():
    for name in ("pos/1.txt", "neg/1.txt", "neg/.DS_Store", "README"):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(f"{name}\r\nends\n".encode())
    assert read_examples("classify", "data") == [
        ("neg/1.txt\nends", "neg"),
        ("pos/1.txt\nends", "pos"),
    ]
    assert "README" in summarize_corpus(read_corpus(get_schema("classify"), "data"))


@pytest.mark.parametrize(
    ("task", "data", "expected"),
    [
        ("classify", zip("ab", np.array([1, 0]), strict=True), [("a", "1"), ("b", "0")]),
        ("classify", [("a", np.float32("nan")), {"text": "b", "label": 2.0}], [("b", "2")]),
        ("regress", [("a", np.float32(1.5))], [("a", 1.5)]),
        ("tag", [(("Mira", "left"), np.array(["S-PER", "O"]))], ENTITY_EXAMPLES),
        ("tag", [("Mira left", {"entities": [(0, 4, "PER")]})], ENTITY_EXAMPLES),
        ("translate", iter(PAIR), PAIR),
        ("forecast", np.array([1, 2]), [(None, 1), (None, 2)]),
        ("forecast", SERIES[::-1], SERIES),
        ("lm", ["a"], [("a", None)]),
    ],
)
def test_examples_in_memory(task, data, expected):
    assert read_examples(task, data) == expected


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        ([], "no examples"),
        (["ab"], r"example 1: expected \(text, label\)"),
        ([("a", "x"), ("\ud800", "x")], "example 2: .*surrogate"),
        ({"a": "x"}, r"zip\(texts, labels\)"),
    ],
)
def test_invalid_examples_in_memory(data, pattern):
    with pytest.raises(NlpkitError, match=pattern):
        read_corpus(get_schema("classify"), data)


def test_unknown_option_suggests_closest_match():
    with pytest.raises(UsageError, match="'text_column'"):
        create_read_options({"text_col": 1})


@pytest.mark.parametrize(
    ("content", "header", "text_column_index", "rows"),
    [
        ("id;Review\n1;Fun\n\n2;\n", ["id", "Review"], 1, [["1", "Fun"], ["2", ""]]),
        ('text\n"Warm, fun"\nDull\n', ["text"], 0, [["Warm, fun"], ["Dull"]]),
        ("text\nWarm, fun\nOh, dull\n", ["text"], 0, [["Warm, fun"], ["Oh, dull"]]),
        ("1,Fun\n2,Dull\n", None, 1, [["1", "Fun"], ["2", "Dull"]]),
    ],
)
def test_read_text_table(content, header, text_column_index, rows):
    Path("a.csv").write_text(content)
    assert read_text_table("a.csv") == (header, text_column_index, rows)


def test_conllu_with_tags_preserves_other_content():
    text = "# a\n1-2\tHiya" + "\t_" * 8 + "\n" + CONLLU_ROW + "\n\n# b\n" + CONLLU_ROW
    sentences = iter_conllu_sentences(text.format("_", "_").splitlines(), "a.conllu")
    output = "".join(sentence.with_tags(["X"] * len(sentence.words)) for sentence in sentences)
    assert output == text.format("X", "X")
