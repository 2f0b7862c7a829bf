"""Multi-label corpora: reading, splitting and statistics."""

import random
from collections import Counter
from itertools import chain

import numpy as np
import pytest
from task_schemas import get_schema

from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.split import split_folds, split_train_dev
from nlpkit.corpus.statistics import format_statistics
from nlpkit.errors import NlpkitError

SCHEMA = get_schema("classify")


@pytest.fixture
def read_content(tmp_path):
    def read_file(name, content, **options):
        (tmp_path / name).write_text(content)
        return read_corpus(SCHEMA, tmp_path / name, options=ReadOptions(**options))

    return read_file


@pytest.mark.parametrize(
    ("name", "content", "multi_label", "expected"),
    [
        ("a.jsonl", '{"text":"x","labels":["a"]}\n{"text":"y","labels":[]}', None, [("a",), ()]),
        ("a.jsonl", '{"text":"x","labels":["a"]}\n{"text":"y","labels":[]}', False, ["a"]),
        ("a.jsonl", '{"text":"x","label":["a"]}\n{"text":"y","label":[]}', None, ["a"]),
        ("a.jsonl", '{"text":"x","labels":"a"}', None, ["a"]),
        ("a.jsonl", '{"text":"x","label":["b,c","a","a"]}', True, [("a", "b,c")]),
        ("a.jsonl", '{"text":"x","label":null}\n{"text":"y","label":3}', True, [("3",)]),
        ("a.txt", "__label__b __label__a x\n__label__a y", None, [("a", "b"), ("a",)]),
        ("a.csv", 'text,label\nx,"b, a"\ny,a;b\nz,b|a|\nv,a，b\nw,', True, [("a", "b")] * 4 + [()]),
        ("a.csv", "text,label\nx,\"['b', 'a']\"\ny,[]", None, [("a", "b"), ()]),
        ("a.csv", 'text,label\nx,"[0, 10]"', None, ["[0, 10]"]),
        ("a.csv", "text,label\nx,a|b\ny,a\nz,b", False, ["a|b", "a", "b"]),
        ("a.csv", "text,label\nx,a|b\ny,a", None, ["a|b", "a"]),
    ],
)
def test_file_targets(read_content, name, content, multi_label, expected):
    corpus = read_content(name, content, multi_label=multi_label)
    assert corpus.targets == expected
    assert corpus.is_multi_label == isinstance(expected[0], tuple)


@pytest.mark.parametrize(
    ("name", "content", "multi_label", "pattern"),
    [
        ("a.csv", "text,label\nx,a\ny,a|b\nz,b", None, r"a\.csv:3: .*--multi-label"),
        ("a.csv", "text,label\nx,a\ny,b|A", True, r"a\.csv:3: .*'A'.*'a'"),
        ("a.txt", "__label__a __label__b x", False, r"a\.txt:1: .*'a', 'b'"),
        ("a.jsonl", '{"text":"x","labels":[0,1,0]}', None, r"a\.jsonl:1: .*multi-hot"),
    ],
)
def test_ambiguous_labels_are_rejected(read_content, name, content, multi_label, pattern):
    with pytest.raises(NlpkitError, match=pattern):
        read_content(name, content, multi_label=multi_label)


@pytest.mark.parametrize("collection_type", [list, tuple, set, frozenset, np.array])
def test_collections_in_memory(collection_type):
    corpus = read_corpus(SCHEMA, [("x", collection_type([7, 3])), ("y", collection_type([]))])
    assert (corpus.targets, corpus.label_type) == ([("3", "7"), ()], "int")


def test_splits_are_stratified_and_keep_every_label_in_training():
    rng, rates = random.Random(0), {"a": 0.5, "b": 0.3, "c": 0.05}
    examples = [(f"t{i}", [k for k in rates if rng.random() < rates[k]]) for i in range(400)]
    corpus = read_corpus(SCHEMA, [*examples, ("last", ["a", "d"])])
    totals = Counter(chain(*corpus.targets))
    folds = split_folds(corpus, 5, seed=0)
    for train, dev in [split_train_dev(corpus, 0.2, seed=0), *folds]:
        assert set(chain(*train.targets)) == set(totals)
        counts = Counter(chain(*dev.targets))
        assert abs(counts["c"] - totals["c"] / 5) <= 1
        assert counts["a"] == pytest.approx(totals["a"] / 5, rel=0.25)
    assert sorted(text for _, dev in folds for text in dev.inputs) == sorted(corpus.inputs[:-1])


def test_statistics_count_examples_per_label():
    report = format_statistics(read_corpus(SCHEMA, [("x", ["a", "b"]), ("x", ["a"])]))
    for expected in "2 examples, 2 labels", "100.0%  a", "50.0%  b", "['a', 'b'], ['a']":
        assert expected in report


def test_locations_follow_selection_and_concatenation(read_content):
    first = read_content("a.csv", 'text,label\n"x\ny",a\n,a\nz,b')
    corpus = (first + read_corpus(SCHEMA, [("w", ["a"])])).select([2, 1, 0])
    assert corpus.targets == [("a",), ("b",), ("a",)]
    assert corpus.locations == [("example 1", None), (first.name, 5), (first.name, 2)]
