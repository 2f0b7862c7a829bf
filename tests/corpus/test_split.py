from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from task_schemas import get_schema

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.split import split_train_dev
from nlpkit.errors import NlpkitError


def create_corpus(task, pairs):
    return Corpus(get_schema(task), "data.csv", [x for x, _ in pairs], [y for _, y in pairs])


def create_numbered_corpus(task, targets):
    return create_corpus(task, [(f"text {i}", target) for i, target in enumerate(targets)])


def test_split_is_stratified_and_keeps_every_class_in_training():
    train, dev = split_train_dev(
        create_numbered_corpus("classify", "a" * 70 + "b" * 30 + "c"), 0.1, seed=1
    )
    assert Counter(dev.targets) == {"a": 7, "b": 3}
    assert Counter(train.targets) == {"a": 63, "b": 27, "c": 1}


def test_split_is_determined_by_seed():
    corpus = create_numbered_corpus("regress", range(20))
    assert split_train_dev(corpus, 0.2, seed=0)[1].targets == [3, 7, 12, 15]
    assert split_train_dev(corpus, 0.2, seed=1)[1].targets != [3, 7, 12, 15]


@pytest.mark.parametrize("task", ["forecast", "lm"])
def test_sequential_data_holds_out_the_tail(task):
    train, dev = split_train_dev(create_numbered_corpus(task, range(10)), 0.2, seed=0)
    assert (train.targets, dev.targets) == (list(range(8)), [8, 9])


@pytest.mark.parametrize(
    ("task", "duplicates"),
    [
        ("classify", ["Café’s  OK", "cafe\u0301's ok\u200b"]),
        ("tag", [["New", "York"], ["new", "york"]]),
        ("transcribe", [np.ones((2, 3), np.float32), np.ones((2, 3), np.float32)]),
    ],
)
def test_duplicate_inputs_are_not_separated(task, duplicates):
    with pytest.raises(NlpkitError, match=r"data\.csv: .*--dev"):
        split_train_dev(create_corpus(task, [(x, "a") for x in duplicates]), 0.5, seed=0)


@pytest.mark.parametrize("targets", ["", "a", "ab"])
def test_too_few_examples(targets):
    with pytest.raises(NlpkitError, match="--dev"):
        split_train_dev(create_numbered_corpus("classify", targets), 0.5, seed=0)


def test_oversized_component_goes_to_training():
    chain = [(f"s{i // 2}", f"t{(i + 1) // 2}") for i in range(80)]
    corpus = create_corpus("translate", chain + [(f"x{i}", f"y{i}") for i in range(20)])
    for seed in range(10):
        assert [text[0] for text in split_train_dev(corpus, 0.1, seed)[1].inputs] == ["x"] * 10


def test_closed_target_set_may_occur_in_both_splits():
    train, dev = split_train_dev(
        create_numbered_corpus("translate", ["yes", "no"] * 50), 0.2, seed=0
    )
    assert len(dev) == 20
    assert set(train.targets) == set(dev.targets)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 20)] * 2), min_size=1), st.floats(0.01, 0.99))
def test_no_source_or_target_occurs_in_both_splits(edges, fraction):
    pairs = [(f"s{a}", f"t{b}") for a, b in edges] + [(f"x{i}", f"y{i}") for i in range(7)]
    train, dev = split_train_dev(create_corpus("translate", pairs), fraction, seed=0)
    assert train.inputs and dev.inputs
    assert not {*train.inputs, *train.targets} & {*dev.inputs, *dev.targets}
    assert sorted(
        zip(train.inputs + dev.inputs, train.targets + dev.targets, strict=True)
    ) == sorted(pairs)
