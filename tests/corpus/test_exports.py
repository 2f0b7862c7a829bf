"""The files of annotation and translation tools, and several files as one corpus."""

import csv
import io
import json
import lzma
from itertools import starmap
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from babel.messages import Catalog
from babel.messages.pofile import write_po
from hypothesis import given, settings
from hypothesis import strategies as st
from task_schemas import get_schema

from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.errors import NlpkitError, UsageError

MIRA = (["Mira", "left"], ["B-PER", "O"])
RAINED = (["It", "rained"], ["O", "O"])
SPAN = {"start": 0, "end": 4, "text": "Mira", "labels": ["PER"]}
quick_settings = settings(derandomize=True, deadline=None, max_examples=40, database=None)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_content(task, path, content, **options):
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus(get_schema(task), path, options=ReadOptions(**options))


def get_examples(corpus):
    return list(zip(corpus.inputs, corpus.targets, strict=True))


def format_jsonl(*items):
    return "\n".join(map(json.dumps, items))


def format_csv(rows, delimiter=","):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(rows)
    return output.getvalue()


def create_annotation(*values, result_type="choices", control="topic", **fields):
    common = {"from_name": control, "to_name": "text", "type": result_type}
    values = [value if isinstance(value, dict) else {result_type: value} for value in values]
    return {"result": [common | {"value": value} for value in values], **fields}


def create_task(text, *annotations, **data):
    return {"id": 1, "data": {"text": text, **data}, "annotations": annotations}


def create_flat_row(task_id, text, **outputs):
    metadata = {"annotator": 1, "annotation_id": 9, "created_at": "2024-01-02", "lead_time": 1.5}
    return {"text": text, "id": task_id, **outputs, **metadata}


def format_flat_table(rows, delimiter=","):
    names = sorted({name for row in rows for name in row})
    cells = [[row.get(name, "") for name in names] for row in rows]
    cells = [[json.dumps(x) if isinstance(x, list | dict) else x for x in row] for row in cells]
    return format_csv([names, *cells], delimiter)


def create_answer(text, answer, **fields):
    return {"text": text, "_input_hash": 1, "answer": answer, **fields}


def format_tmx(*units, source="en", prolog=""):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    body = "".join(f"<tu>{''.join(starmap(variant, x.items()))}</tu>\n" for x in units)
    return f'{prolog}<tmx version="1.4"><header srclang="{source}"/><body>\n{body}</body></tmx>'


# fmt: off
A, B = create_annotation(["a"]), create_annotation(["b"])
DISAGREEMENTS = json.dumps([create_task("x", A, B, B), create_task("y", A, B)], indent=1)
FLAT_SPANS = [create_flat_row(1, "Mira left", ner=[SPAN], topic="a"),
              create_flat_row(2, "It rained", topic={"choices": ["b", "a"]}),
              create_flat_row(3, "New") | {"annotation_id": None}]
BINARY = format_jsonl(create_answer("x", "accept", label="A"),
                      create_answer("y", "reject", label="A"),
                      create_answer("z", "ignore", label="A"))
EMOJI = format_jsonl({"text": "🎉 Mira", "label": [[3, 7, "PER"]]})
INCLUSIVE = format_jsonl({"text": "Mira saw Oslo", "label": [[0, 3, "PER"], [9, 12, "LOC"]]})
TRILINGUAL = format_tmx({"de-DE": "Ja", "EN-US": "Yes", "fr": "Oui"}, {"en-US": "No", "fr": "Non"})
CATALOG = r'''# A comment
msgid ""
msgstr "Plural-Forms: nplurals=1; plural=0;\n"

msgctxt "menu"
msgid ""
"Say \"hi\"\n"
"now"
msgstr "问好"

#, fuzzy
msgid "Close"
msgstr "打开"

msgid "New"
msgstr ""

msgid "A file"
msgid_plural "Files"
msgstr[0] "文件"

#~ msgid "Old"
#~ msgstr "旧"
'''
VALID_CASES = [
    # Label Studio
    ("classify", "a.json", json.dumps([
        create_task("x", A, A, B | {"was_cancelled": True}, label="imported"), create_task("new"),
        create_task("y", A, B | {"ground_truth": True}), create_task("z", create_annotation()),
    ]), {}, [("x", "a"), ("y", "b")]),
    ("classify", "a.json", DISAGREEMENTS, {"annotations": "majority"}, [("x", "b")]),
    ("classify", "a.json", DISAGREEMENTS, {"annotations": "all"},
     [("x", "a"), ("x", "b"), ("y", "a"), ("y", "b")]),
    ("classify", "a.json", json.dumps([create_task("x", create_annotation(["b", "a"])),
                                       create_task("y", create_annotation())]),
     {}, [("x", ("a", "b")), ("y", ())]),
    ("classify", "a.json",
     json.dumps([create_task("x", create_annotation([["a", "b"]], result_type="taxonomy"))]),
     {}, [("x", "a/b")]),
    ("regress", "a.json",
     json.dumps([create_task("x", create_annotation(4, result_type="rating"))]),
     {}, [("x", 4)]),
    ("translate", "a.json", json.dumps([create_task(
        "Ja", create_annotation({"text": ["Yes", "Yeah"]}, result_type="textarea"))]),
     {}, [("Ja", "Yes"), ("Ja", "Yeah")]),
    ("tag", "a.json", json.dumps([create_task("🎉 Mira\nHolt", create_annotation(
        SPAN | {"start": 3, "end": 7}, result_type="labels"))]),
     {}, [(["🎉", "Mira", "Holt"], ["O", "B-PER", "O"])]),
    ("tag", "a.json", json.dumps([create_task("Mira\nHolt", create_annotation(
        SPAN | {"end": 9, "text": r"Mira\nHolt"}, result_type="labels"))]),
     {}, [(["Mira", "Holt"], ["B-PER", "I-PER"])]),
    *((task, name, content, {}, expected)
      for name, content in [("a.json", json.dumps(FLAT_SPANS)),
                            ("a.csv", format_flat_table(FLAT_SPANS)),
                            ("b.csv", format_flat_table(FLAT_SPANS, ";")),
                            ("a.tsv", format_flat_table(FLAT_SPANS, "\t"))]
      for task, expected in [("tag", [MIRA, RAINED]),
                             ("classify", [("Mira left", ("a",)), ("It rained", ("a", "b"))])]),
    ("classify", "a.csv",
     format_csv([["text", "label"], ["x", json.dumps({"choices": ["😀", "a"]})]]),
     {}, [("x", ("a", "😀"))]),
    # Prodigy
    ("classify", "a.jsonl", BINARY, {"label_column": "answer"}, [("x", "accept"), ("y", "reject")]),
    ("classify", "a.jsonl", BINARY, {"label_column": "label"}, [("x", "A")]),
    ("classify", "a.jsonl", BINARY, {"multi_label": True}, [("x", ("A",)), ("y", ())]),
    ("classify", "a.jsonl", BINARY + "\n" + format_jsonl(create_answer("y", "accept", label="B")),
     {}, [("x", "A"), ("y", "B")]),
    ("classify", "a.jsonl", format_jsonl(
        {"text": "w", "label": "b"}, create_answer("x", "accept", accept=["a"]),
        create_answer("y", "reject", accept=["b"]), create_answer("z", "ignore", accept=[])),
     {}, [("w", "b"), ("x", "a")]),
    ("classify", "a.jsonl",
     format_jsonl(create_answer("x", "accept", accept=["a"], config={"choice_style": "multiple"})),
     {}, [("x", ("a",))]),
    ("classify", "a.jsonl", format_jsonl({"text": "x", "answer": "reject"}), {}, [("x", "reject")]),
    ("tag", "a.jsonl", format_jsonl(
        create_answer("It rained", "accept"), create_answer("It rained", "accept", spans=[]),
        create_answer("Oslo", "reject", spans=[]), create_answer("Oslo", "ignore")), {}, [RAINED]),
    # doccano
    ("tag", "a.jsonl", format_jsonl({"id": 1, "data": "Mira left", "label": [[0, 4, "PER"]]}),
     {}, [MIRA]),
    ("tag", "a.jsonl", format_jsonl({
        "id": 1, "text": "Mira left", "relations": [], "Comments": [],
        "entities": [{"id": 5, "label": "PER", "start_offset": 0, "end_offset": 4}]}), {}, [MIRA]),
    ("tag", "a.jsonl", EMOJI, {"offsets": "utf-16"}, [(["🎉", "Mira"], ["O", "B-PER"])]),
    ("tag", "a.jsonl", INCLUSIVE, {"offsets": "inclusive"},
     [(["Mira", "saw", "Oslo"], ["B-PER", "O", "B-LOC"])]),
    ("tag", "a.jsonl", INCLUSIVE, {"offsets": "code-points"},
     [(["Mir", "a", "saw", "Osl", "o"], ["B-PER", "O", "O", "B-LOC", "O"])]),
    ("classify", "a.csv", "id,text,label,Comments\n1,x,C##Java,\n2,y,C#,\n", {},
     [("x", ("C#", "Java")), ("y", ("C#",))]),
    ("classify", "a.jsonl", format_jsonl({"id": 1, "text": "x", "cats": ["a"], "entities": []}),
     {}, [("x", "a")]),
    ("translate", "a.jsonl",
     format_jsonl({"id": 1, "text": "Ja", "label": ["Yes"], "Comments": []}),
     {}, [("Ja", "Yes")]),
    # spaCy and CLUENER
    ("classify", "a.jsonl", format_jsonl(["x", {"cats": {"a": True, "b": False}}]), {},
     [("x", "a")]),
    ("classify", "a.jsonl", format_jsonl(*({"text": "x", "cats": cats}
                                           for cats in ({"a": 1}, {"a": 0}, {}))),
     {}, [("x", ("a",)), ("x", ())]),
    ("tag", "a.json", format_jsonl(
        {"text": "好", "label": {}}, {"text": "沪", "label": {"LOC": {"沪": [[0, 0]]}}},
        {"text": "北大", "label": {"ORG": {"北大": [[0, 1]]}, "LOC": {"北": [[0, 0]]}}}),
     {}, [(["好"], ["O"]), (["沪"], ["B-LOC"])]),
    # A sentence per line
    ("tag", "a.txt", "Mira\2left\tPER-B\2O\n好\tO\n", {}, [MIRA, (["好"], ["O"])]),
    ("tag", "a.tsv", "labels\ttext\nB-PER O\tMira left\nO O\tIt rained\n", {}, [MIRA, RAINED]),
    ("tag", "a.txt", "1\\/2/CD and/or/CC //SYM\n", {},
     [(["1/2", "and/or", "/"], ["CD", "CC", "SYM"])]),
    ("tag", "a.txt", "New_York_NNP ._.\n", {}, [(["New_York", "."], ["NNP", "."])]),
    ("tag", "a.txt", "[/w  [中国/ns  政府/n]nt  ]/w\n", {},
     [(["[", "中国", "政府", "]"], ["w", "ns", "n", "w"])]),
    ("tag", "a.csv", "id,text,labels\n1,Mira left,B-PER O\n2,It rained,O O\n", {}, [MIRA, RAINED]),
    ("tag", "a.csv", format_csv([["tokens", "tags"], MIRA, RAINED]), {}, [MIRA, RAINED]),
    ("tag", "a.csv", format_csv([["text", "label"], ["Mira left", json.dumps([SPAN])],
                                 ["It rained", "[]"]]), {}, [MIRA, RAINED]),
    # A token per row
    ("tag", "a.csv", "Mira,B-PER\nleft,O\n,\nIt,O\nrained,O\n", {}, [MIRA, RAINED]),
    ("tag", "a.tsv", "7\tMira\tB-PER\n7\tleft\tO\n8\tIt\tO\n8\trained\tO\n", {}, [MIRA, RAINED]),
    ("tag", "a.txt", "sent_id word tag\n7 Mira B-PER\n7 left O\n8 It O\n8 rained O\n", {},
     [MIRA, RAINED]),
    ("tag", "a.csv", "Title\ndoc_id;sentence_id;token_id;token;tag\n"
     "a;1;1;Mira;B-PER\na;1;2;left;O\nb;1;1;It;O\n;;;;\nb;1;2;rained;O\n", {}, [MIRA, RAINED]),
    ("tag", "a.tsv", 'sentence_id\twords\tlabels\n0\t"\tO\n0\tNA\tO\n0\t"\tO\n', {},
     [(['"', "NA", '"'], ["O"] * 3)]),
    # TMX and gettext
    ("translate", "a.tmx", TRILINGUAL, {"target_column": "de"}, [("Yes", "Ja")]),
    ("translate", "a.xml", TRILINGUAL, {"source_column": "fr", "target_column": "en"},
     [("Oui", "Yes"), ("Non", "No")]),
    ("translate", "a.tmx", format_tmx({"en": "Yes", "de": "Ja"}), {"source_column": "de"},
     [("Ja", "Yes")]),
    ("translate", "a.tmx", format_tmx(
        {"de": "Ja", "en": '<bpt i="1">&lt;b></bpt>A &amp; <hi>B</hi><ept i="1">&lt;/b></ept>'},
        prolog='<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">',
     ).encode("utf-16"), {}, [("A & B", "Ja")]),
    ("translate", "a.tmx", format_tmx(
        {"en": "Yes", "zh": "是"}, prolog='<?xml version="1.0" encoding="GBK"?>').encode("gbk"),
     {"encoding": "gbk"}, [("Yes", "是")]),
    ("translate", "a.po.xz", lzma.compress(CATALOG.encode()), {},
     [('Say "hi"\nnow', "问好"), ("A file", "文件"), ("Files", "文件")]),
    ("translate", "a.txt", 'msgid "Yes"\nmsgstr\t"Ja"', {"source_column": "msgstr"},
     [("Ja", "Yes")]),
]
INVALID_CASES = [
    ("classify", "a.json", DISAGREEMENTS, r"a.json:2: .*'x'.*--annotations"),
    ("classify", "a.csv", format_flat_table([create_flat_row(1, "x", topic=x) for x in "ab"]),
     "a.csv:3: .*--annotations"),
    ("classify", "a.json", json.dumps([create_task("x", create_annotation(["a"], control="p")),
                                       create_task("y", create_annotation(["b"], control="q"))]),
     "--label-column.*'p'.*'q'"),
    ("tag", "a.json", json.dumps([create_task("x", A)]), "a.json:1: .*labels"),
    ("tag", "a.json", json.dumps([create_task("x", {"result": 3})]), "a.json:1: .*result"),
    ("classify", "a.jsonl", BINARY, "a.jsonl:2: .*--label-column answer"),
    ("tag", "a.jsonl", format_jsonl(create_answer("x", "accept", _view_id="ner")), "a.jsonl:1: "),
    ("classify", "a.jsonl", format_jsonl({"text": "x", "cats": {"a": 0.7}}), "a.jsonl:1: .*0.7"),
    ("tag", "a.jsonl", EMOJI, "a.jsonl:1: .*--offsets"),
    ("tag", "a.jsonl",
     format_jsonl({"id": 1, "text": "🎉上海很好", "label": [[2, 4, "LOC"]], "Comments": []}),
     "a.jsonl:1: .*--offsets utf-16"),
    ("tag", "a.jsonl", INCLUSIVE, "a.jsonl:1: .*--offsets inclusive"),
    ("tag", "a.json", format_jsonl({"text": "在沪", "label": {"LOC": {"沪": [[0, 0]]}}}),
     "a.json:1: .*'在'.*'沪'"),
    ("tag", "a.tsv", "a\2b\tO\2O\nc\2d\tO\n", "a.tsv:2: 2 tokens but 1 tag"),
    ("tag", "a.csv", "text,label\n很好,pos\n很差,neg\n", "a.csv:1: .*--token-column"),
    ("tag", "a.txt", "a/X b/Y c/Z\nd/X e\n", "a.txt:2: 'e'"),
    ("tag", "a.csv", "sentence_id,word,tag\n1,a,O\n2,b,O\n1,c,O\n", "a.csv:4: .*'1'"),
    ("translate", "a.tsv", "menu.yes\tYes\tJa\nmenu.no\tNo!\tNein!\nok_2\tOK.\tGut.",
     "--source-column"),
    ("translate", "a.tmx", TRILINGUAL, "a.tmx:2: .*--target-column.*'de-de'.*'fr'"),
    ("translate", "a.tmx", TRILINGUAL[:-9], "a.tmx:4: .*XML"),
    ("translate", "a.tmx", format_tmx(prolog='<?xml version="1.0" encoding="GBK"?>'), "--encoding"),
    *(("translate", "a.tmx", format_tmx({"en": "&e;", "de": "Ja"}, prolog=prolog),
       r"a.tmx:\d: .*'e'")
      for prolog in ['<!DOCTYPE tmx [<!ENTITY e "text">]>', '<!DOCTYPE tmx SYSTEM "tmx14.dtd">',
                     '<!DOCTYPE tmx [<!ENTITY e SYSTEM "a.txt">]>']),
    ("translate", "a.po", 'msgid "Yes"\nmsgstr "Ja', "a.po:2: "),
    ("translate", "a.po", 'msgid "Yes"\nmsgstr "Ja"\n\nmsgid "No"', "a.po:4: "),
    ("classify", "a.xz", lzma.compress(b"text,label\n")[:-5], "a.xz: .*corrupt"),
    ("classify", "a.bz2", b"BZh91AY&SY" + bytes(99), "a.bz2: .*corrupt"),
]
# fmt: on


def format_case_id(value):
    return value if isinstance(value, str) and len(value) < 10 else ""


@pytest.mark.parametrize(
    ("task", "name", "content", "options", "expected"), VALID_CASES, ids=format_case_id
)
def test_valid_file(task, name, content, options, expected):
    assert get_examples(read_content(task, name, content, **options)) == expected


@pytest.mark.parametrize(("task", "name", "content", "pattern"), INVALID_CASES, ids=format_case_id)
def test_invalid_file_is_rejected(task, name, content, pattern):
    with pytest.raises(NlpkitError, match=pattern):
        read_content(task, name, content)


def test_skipped_entries_are_counted():
    summary = summarize_corpus(read_content("translate", "a.po", CATALOG))
    assert summary.count("1 row skipped") == 3
    assert all(f"line {number}" in summary for number in (12, 15, 22))


def test_export_in_memory_reads_like_its_file():
    corpus = read_corpus(get_schema("classify"), [create_task("x", A), create_task("y", B)])
    assert corpus.targets == ["a", "b"]


def test_token_table_in_workbook():
    book = openpyxl.Workbook()
    for row in ["Sentence #", "Word", "Tag"], [1, 1999, "B-DATE"], [None, "!", "O"], [2, "A", "O"]:
        book.active.append(row)
    book.save("a.xlsx")
    assert read_corpus(get_schema("tag"), "a.xlsx").inputs == [["1999", "!"], ["A"]]


@pytest.mark.parametrize("terminator", ["\n", "\r\n", "\r\r\n"])
def test_stray_cr_does_not_end_an_aligned_line(terminator):
    Path("a.de").write_bytes("a\rb\nc\n".replace("\n", terminator).encode())
    Path("a.en").write_bytes(b"x\ry\r")
    corpus = read_corpus(get_schema("translate"), "a.de", "a.en")
    assert get_examples(corpus) == [("a\rb", "x"), ("c", "y")]


@pytest.mark.parametrize("path_type", [str, Path])
def test_several_files_form_one_corpus(path_type):
    Path("a.csv").write_text("text,label\nx,a\n,a\n")
    Path("b.json").write_text('[\n{"text": "y",\n"label": "b"},\n{"text": "z", "label": "b"}]')
    corpus = read_corpus(get_schema("classify"), [path_type("a.csv"), path_type("b.json")])
    assert get_examples(corpus) == [("x", "a"), ("y", "b"), ("z", "b")]
    assert corpus.locations == [("a.csv", 2), ("b.json", 2), ("b.json", 4)]
    assert "1 row skipped" in summarize_corpus(corpus)
    assert read_corpus(get_schema("lm"), ["a.csv"]).inputs == ["a.csv"]
    with pytest.raises(UsageError, match="--target"):
        read_corpus(get_schema("translate"), ["a.csv", "b.json"], "c.txt")


@pytest.mark.parametrize(
    ("task", "first", "second", "pattern"),
    [
        ("classify", "text,label\nx,pos", "text,label\ny,Pos", "b: .*'Pos'.*'pos' at a"),
        ("classify", "text,label\nx,a", '{"features": [[1, 2]], "label": "a"}', "b .*2 features"),
        ("tag", "Mira B-PER", "Mira NNP", "a .*entities.* b .*tags"),
        ("translate", "en\tde\nYes\tJa", "de\ten\nJa\tYes", "--source-column"),
        ("forecast", "1\n2", "3\n4", "one file"),
    ],
)
def test_incompatible_files_are_rejected(task, first, second, pattern):
    Path("a").write_text(first)
    Path("b").write_text(second)
    with pytest.raises(NlpkitError, match=pattern):
        read_corpus(get_schema(task), [Path("a"), Path("b")])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


texts = st.text("ab1 ,;\"'<&#\t\n\\语😀\x85\u2028", min_size=1, max_size=8).filter(str.strip)
words = st.text('ab/_#",语😀', max_size=3).map("x{}y".format)
tagged_words = st.tuples(words, st.sampled_from(["O", "B-X", "B-Y"]))
sentences = st.lists(st.lists(tagged_words, min_size=2, max_size=4), min_size=1, max_size=4)


def serialize_tmx(pairs):
    root = ElementTree.Element("tmx")
    body = ElementTree.SubElement(root, "body")
    for pair in pairs:
        unit = ElementTree.SubElement(body, "tu")
        for language, text in zip(("en", "zh"), pair, strict=True):
            variant = ElementTree.SubElement(unit, "tuv", {"xml:lang": language})
            ElementTree.SubElement(variant, "seg").text = text
    return ElementTree.tostring(root, "utf-16")


def serialize_po(pairs):
    catalog, output = Catalog(), io.BytesIO()
    for index, (source, target) in enumerate(pairs):
        catalog.add(source, target, context=str(index))
    write_po(output, catalog)
    return output.getvalue()


@pytest.mark.parametrize(("name", "serialize"), [("a.tmx", serialize_tmx), ("a.po", serialize_po)])
@quick_settings
@given(pairs=st.lists(st.tuples(texts, texts), min_size=1, max_size=4))
def test_pairs_round_trip(directory, name, serialize, pairs):
    assert get_examples(read_content("translate", directory / name, serialize(pairs))) == pairs


def serialize_sentences(file_format, examples):
    if file_format == "inline":
        return "\n".join(" ".join(map("/".join, rows)) for rows in examples)
    if file_format == "paddle":
        return "\n".join("\t".join(map("\2".join, zip(*rows, strict=True))) for rows in examples)
    if file_format == "table":
        rows = [(index, *row) for index, rows in enumerate(examples) for row in rows]
        return format_csv([("sentence_id", "word", "tag"), *rows])
    flat_rows = []
    for index, rows in enumerate(examples):
        text, spans = "", []
        for word, tag in rows:
            start, text = len(text.encode("utf-16-le")) // 2, f"{text}{word} "
            end = len(text.encode("utf-16-le")) // 2 - 1
            if tag != "O":
                spans.append({"start": start, "end": end, "text": word, "labels": [tag[2:]]})
        flat_rows.append(create_flat_row(index, text, label=spans))
    return format_flat_table(flat_rows)


@pytest.mark.parametrize("file_format", ["inline", "paddle", "table"])
@quick_settings
@given(examples=sentences)
def test_tagged_sentences_round_trip(directory, file_format, examples):
    corpus = read_content("tag", directory / "a.txt", serialize_sentences(file_format, examples))
    assert [list(zip(*pair, strict=True)) for pair in get_examples(corpus)] == examples


@quick_settings
@given(examples=sentences)
def test_utf16_spans_round_trip(directory, examples):
    examples = [*examples, [("Mira", "B-X")]]  # an export without spans is an error
    content = serialize_sentences("label-studio", examples)
    corpus = read_content("tag", directory / "a.csv", content, offsets="utf-16")
    entities = [[(text[a:b], f"B-{x}") for a, b, x in spans] for text, spans in corpus.raw_examples]
    assert entities == [[row for row in rows if row[1] != "O"] for rows in examples]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.sampled_from(["", "a", "accept", "[{"]),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "start", "labels", "choices", "text"]), values)
    ),
    max_leaves=4,
)


def replace_random_value(value, data):
    if not value or not isinstance(value, list | dict) or not data.draw(st.integers(0, 5)):
        return data.draw(json_values)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = replace_random_value(value[key], data)
    return value


@settings(quick_settings, max_examples=400)
@given(case=st.sampled_from(VALID_CASES), data=st.data())
def test_corrupt_files_raise_only_nlpkit_errors(directory, case, data):
    task, name, content, options, _ = case
    if ".json" in name:
        is_array = content.startswith(("[{", "[\n"))
        items = json.loads(content) if is_array else list(map(json.loads, content.splitlines()))
        content = json.dumps([replace_random_value(items[0], data), *items[1:]], indent=1)
    else:
        content = content if isinstance(content, bytes) else content.encode()
        index = data.draw(st.integers(0, len(content)))
        content = content[:index] + data.draw(st.binary(max_size=3)) + content[index + 2 :]
    try:
        corpus = read_content(task, directory / name, content, **options)
    except NlpkitError as error:
        assert name in str(error)
    else:
        assert len(corpus.inputs) == len(corpus.targets) == len(corpus.locations) > 0
