"""Option validation, and a schema that is defined outside the package."""

import subprocess
import sys

import conllu
import pytest

from nlpkit.corpus import columns, schema
from nlpkit.corpus.formats.conllu import ConlluSentence
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.split import split_train_dev
from nlpkit.corpus.statistics import format_statistics
from nlpkit.corpus.writer import format_corpus
from nlpkit.errors import UsageError


@pytest.mark.parametrize(
    ("schema_type", "options", "flag"),
    [
        (schema.TaggingSchema, {"multi_label": True}, "--multi-label"),
        (schema.TextSchema, {"header": False}, "--header"),
        (schema.ClassificationSchema, {"decimal": "comma"}, "--decimal"),
        (schema.RegressionSchema, {"label_column": 1, "value_column": 2}, "--value-column"),
    ],
)
def test_unsupported_option_is_rejected(schema_type, options, flag):
    with pytest.raises(UsageError, match=flag):
        read_corpus(schema_type(), [], options=ReadOptions(**options))


def test_target_file_requires_parallel_schema():
    with pytest.raises(UsageError, match="--target"):
        read_corpus(schema.ClassificationSchema(), "a.txt", "b.txt")


def test_subclass_defines_its_own_fields(tmp_path):
    class LanguageSchema(schema.ClassificationSchema):
        fields = (columns.TEXT, columns.FieldSpec("language", "label_column", "language locale"))

    path = tmp_path / "a.csv"
    path.write_text("locale,label,text\nde,x,Ja\nde,x,Nein\nen,x,Yes\nen,x,No\n")
    corpus = read_corpus(LanguageSchema(), path)
    assert split_train_dev(corpus, 0.5, seed=0)[1].targets == ["de", "en"]
    assert format_corpus(corpus, "csv").startswith("text,language\nJa,de\n")
    assert "50.0%  de" in format_statistics(corpus)


def test_importing_schema_loads_no_reader():
    code = "import sys, nlpkit.corpus.schema; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"nlpkit.corpus.builder", "nlpkit.corpus.formats"} & set(modules)


def test_conllu_sentence_from_tokens_matches_reference_parser():
    sentence = ConlluSentence.from_tokens(["Oslo", "!"], text="Oslo!\n", space_after=[False, True])
    (words,) = conllu.parse(sentence.with_tags(["B-LOC", "O"], "NER"))
    assert words.metadata == {"text": "Oslo!"}
    assert [word["misc"] for word in words] == [{"SpaceAfter": "No", "NER": "B-LOC"}, {"NER": "O"}]
