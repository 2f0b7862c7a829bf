"""Property tests: output round-trips, and no input crashes a reader."""

import unicodedata
from pathlib import Path

import conllu
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from task_schemas import get_schema

from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.corpus.writer import format_corpus
from nlpkit.errors import NlpkitError

INPUTS = Path(__file__).parents[1] / "inputs"
quick_settings = settings(derandomize=True, deadline=None, max_examples=40, database=None)

texts = st.text("ab1 ,;\"'#=\t\n\\语\x85\u2028\xa0", min_size=1, max_size=8).filter(str.strip)
tokens = st.text('ab1#"_语\xa0', min_size=1, max_size=3).map(lambda token: token + "x")
tags = st.sampled_from(["O", "B-X", "I-X", "S-Y"])
numbers = st.floats(allow_nan=False, allow_infinity=False)
sentences = st.lists(st.tuples(tokens, tags), min_size=1, max_size=4)
EXAMPLES = {
    "tag": sentences.map(lambda rows: tuple(zip(*rows, strict=True))),
    "classify": st.tuples(texts, st.sampled_from(["a", "01", "NA", '"', "好"])),
    "regress": st.tuples(texts, numbers),
    "translate": st.tuples(texts, texts),
    "forecast": numbers,
    "lm": texts,
}
TASK_FORMATS = [
    *((task, "jsonl") for task in EXAMPLES),
    *((task, file_format) for task in list(EXAMPLES)[1:5] for file_format in ("csv", "tsv")),
    ("tag", "conll"),
    ("tag", "conllu"),
    ("classify", "fasttext"),
]
FRAGMENTS = [
    *(b"\n", b"\r", b"\t", b",", b";", b'"', b" ", b"#", b"{", b"}", b"[", b"]", b":", b"\xff"),
    *(b"1", b"2", b"1,5", b"O", b"B-X", b"text", b"label", b"date", b"2024-01-02", b"__label__"),
    *(b'"text"', b'"tokens"', b"null", b"\x00", b"\x1b", b"\x1f\x8b", b"sep=", b"\xef\xbb\xbf"),
]
fragments = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map(b"".join)
samples = st.sampled_from([path.read_bytes()[:200] for path in sorted(INPUTS.iterdir())])
corrupted_samples = st.builds(
    lambda s, index, fragment: s[:index] + fragment + s[index + 2 :],
    samples,
    st.integers(0, 99),
    fragments,
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize(("task", "file_format"), TASK_FORMATS)
@quick_settings
@given(data=st.data())
def test_output_formats_round_trip(directory, task, file_format, data):
    corpus = read_corpus(
        get_schema(task), data.draw(st.lists(EXAMPLES[task], min_size=1, max_size=4))
    )
    multiline_texts = [text for text in map(str, corpus.inputs + corpus.targets) if "\n" in text]
    if (file_format == "fasttext" and multiline_texts) or (
        file_format == "tsv" and "\t" in "".join(multiline_texts)
    ):
        with pytest.raises(NlpkitError, match=f"example .*{file_format}.*--format jsonl"):
            format_corpus(corpus, file_format)
        return
    path = directory / f"a.{file_format}"
    path.write_bytes(format_corpus(corpus, file_format).encode())
    reread = read_corpus(get_schema(task), path)
    assert (reread.inputs, reread.targets) == (corpus.inputs, corpus.targets)


@pytest.mark.parametrize("token", ["a\tb", " a", "-DOCSTART-", "# a = b"])
def test_conll_rejects_unrepresentable_tokens(token):
    with pytest.raises(NlpkitError, match="--format jsonl"):
        format_corpus(read_corpus(get_schema("tag"), [([token, "b"], ["X", "Y"])]), "conll")


def test_conllu_output_matches_reference_parser():
    corpus = read_corpus(get_schema("tag"), INPUTS / "ranges.conllu")
    (words,) = conllu.parse(format_corpus(corpus, "conllu"))
    assert [[word["form"] for word in words]] == corpus.inputs
    assert [[word["upos"] for word in words]] == corpus.targets


@pytest.mark.parametrize("task", [*EXAMPLES, "transcribe"])
@settings(quick_settings, max_examples=120)
@given(
    st.binary() | fragments | corrupted_samples,
    st.sampled_from(["txt", "csv", "jsonl", "xlsx", "npz", "tmx", "po"]),
)
def test_arbitrary_bytes_yield_corpus_or_printable_error(directory, task, content, suffix):
    path = directory / f"b.{suffix}"
    path.write_bytes(content)
    try:
        corpus = read_corpus(get_schema(task), path)
    except NlpkitError as error:
        message = str(error)
    else:
        assert len(corpus.inputs) == len(corpus.targets) > 0
        message = summarize_corpus(corpus)
    # The path of a missing recording is printed as is, and may contain private-use characters.
    assert all(c.isprintable() or unicodedata.category(c) in ("Co", "Cn") for c in message)
