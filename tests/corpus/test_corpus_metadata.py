"""Raw examples, label types and the default CoNLL-U column."""

import numpy as np
import pytest
from task_schemas import get_schema

from nlpkit.corpus.options import OPTION_NAMES, ReadOptions
from nlpkit.corpus.reader import read_corpus


def test_raw_examples_stay_parallel_to_inputs():
    tokenized = read_corpus(get_schema("tag"), [(["Hi"], ["O"])])
    mixed = read_corpus(
        get_schema("tag"), [("", []), (["Hi"], ["O"]), ("See  Mira Ho now", [(4, 13, "PER")])]
    )
    expected = ("See  Mira Ho now", [(5, 12, "PER")])
    assert tokenized.raw_examples == (tokenized + tokenized).raw_examples == []
    assert mixed.raw_examples == [None, expected]
    assert mixed.select([1, 0]).raw_examples == [expected, None]
    assert mixed.select([0]).raw_examples == []
    assert (tokenized + mixed + tokenized).raw_examples == [None, None, expected, None]


@pytest.mark.parametrize(
    ("labels", "label_type", "targets"),
    [
        ([0, 1], "int", ["0", "1"]),
        (np.array([0, -1]), "int", ["0", "-1"]),
        ([0.0, float("nan"), 1.0], "int", ["0", "1"]),
        (np.array([True, False]), "bool", ["true", "false"]),
        ([True, 2], "str", ["true", "2"]),
        ([0.5, 1.0], "str", ["0.5", "1"]),
        (["0", "1"], "str", ["0", "1"]),
    ],
)
def test_label_type_of_examples_in_memory(labels, label_type, targets):
    corpus = read_corpus(get_schema("classify"), zip("abc", labels, strict=False))
    assert (corpus.label_type, corpus.targets) == (label_type, targets)


def test_labels_from_a_file_are_strings(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text('{"text": "a", "label": 1}\n')
    assert read_corpus(get_schema("classify"), path).label_type == "str"


def test_default_tag_column_applies_only_to_conllu_content(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("1\tHi\t_\tINTJ\tUH\t_\t_\t_\t_\t_\n")
    options = ReadOptions(default_tag_column="XPOS")
    assert read_corpus(get_schema("tag"), path, None, options).targets == [["UH"]]
    explicit_options = ReadOptions(default_tag_column="XPOS", tag_column="UPOS")
    assert read_corpus(get_schema("tag"), path, None, explicit_options).targets == [["INTJ"]]
    path.write_text("Hi\tO\n")
    assert read_corpus(get_schema("tag"), path, None, options).targets == [["O"]]
    assert "default_tag_column" not in OPTION_NAMES
