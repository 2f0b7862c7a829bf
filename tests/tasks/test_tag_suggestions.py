"""`suggest` with a tagger."""

import pytest

import nlpkit
from nlpkit.corpus.reader import read_corpus
from nlpkit.errors import UsageError
from nlpkit.tasks.tag import TASK


def test_train_reads_the_most_uncertain_text_back(get_model_path, tmp_path):
    texts = ["Ada left Oslo.", "Tom saw Lima.", "Lima Holt today York and Ada van left"]
    (record,) = nlpkit.suggest(get_model_path("ner"), texts, 1, output=tmp_path / "next.jsonl")
    assert (list(record), record["text"]) == (["text", "entities"], texts[2])
    expected = nlpkit.load(get_model_path("ner"))(texts[2])
    assert read_corpus(TASK.schema, tmp_path / "next.jsonl").targets == [expected.tags]


@pytest.mark.parametrize(
    ("name", "suffix", "fact"), [("pos", "jsonl", "entit"), ("ner", "csv", "jsonl")]
)
def test_what_train_could_not_read_is_refused(get_model_path, tmp_path, name, suffix, fact):
    with pytest.raises(UsageError, match=fact):
        nlpkit.suggest(get_model_path(name), ["Ada left."], output=tmp_path / f"next.{suffix}")
