"""Reported scores equal the scores of the predictions that users get from the same input."""

import json
import random
from pathlib import Path

import pytest
import synthetic_data
from sacrebleu import corpus_bleu

import nlpkit
from nlpkit.corpus.reader import read_corpus
from nlpkit.settings import Settings
from nlpkit.tasks.registry import get_task
from nlpkit.tasks.tag.examples import iter_sentences, select_tokenizer, should_split_sentences
from nlpkit.text.alignment import align_tags, split_at_boundaries
from nlpkit.text.tag_schemes import to_spans

FAULTS = Path(__file__).parents[1] / "faults"
TAG_SCHEMA = get_task("tag").schema
WORD_SETTINGS = Settings(tokenizer="words", split_sentences=True)


def compute_span_f1(tagger, examples):
    expected = {(i, *span) for i, (_, spans) in enumerate(examples) for span in spans}
    documents = tagger.pipe(text for text, _ in examples)
    actual = {(i, e.start, e.end, e.label) for i, d in enumerate(documents) for e in d.entities}
    return 200 * len(expected & actual) / (len(expected) + len(actual))


@pytest.mark.parametrize("name", ["thai-spans.jsonl", "two-sentence-spans.jsonl"])
def test_training_reports_the_f1_of_raw_text(name):
    lines = (FAULTS / name).read_text("utf-8").splitlines()
    examples = [tuple(json.loads(line).values()) for line in lines]
    settings = synthetic_data.TINY_SETTINGS | {
        "epochs": 12,
        "word_dropout_alpha": 0,
        "quiet": True,
        "threads": 1,
    }
    tagger = nlpkit.train("tag", FAULTS / name, dev=FAULTS / name, **settings)
    assert tagger.model.metadata.scores["dev"]["score"] == compute_span_f1(tagger, examples) == 100
    if name.startswith("two"):
        document = tagger("Which order? Use 48213.")
        assert [(entity.text, entity.label) for entity in document.entities] == [("48213", "ORDER")]
        assert list(map(len, document.sentences)) == [3, 3]


@pytest.mark.parametrize("seed", range(3))
def test_evaluate_compares_character_offsets(get_model_path, tmp_path, seed):
    rng, examples = random.Random(seed), []
    for _ in range(40):
        text, spans = "", []
        for tokens, tags in synthetic_data.create_examples("ner", rng.randint(1, 3), rng.random()):
            for start, end, label in to_spans(tags):
                offset = len(text) + len(" ".join([*tokens[:start], ""]))
                length = len(" ".join(tokens[start:end])) - (rng.random() < 0.3)
                spans.append((offset, offset + length, label))
            text += " ".join(tokens) + " "
        examples.append((text, spans))
    tagger = nlpkit.load(get_model_path("ner"))
    evaluation = nlpkit.evaluate(tagger, examples, against=tagger, report=tmp_path / "report.html")
    assert 50 < evaluation.score == pytest.approx(compute_span_f1(tagger, examples))
    assert evaluation.details["against"]["score"] == evaluation.score < 90


def test_a_word_tagger_trains_on_the_tokens_of_prediction():
    examples = [("Ada left.", [(0, 3, "PER")])] * 20 + [("Hi. Adas left.", [(4, 7, "PER")])]
    corpus = read_corpus(TAG_SCHEMA, examples)
    assert select_tokenizer(corpus) == "words"
    assert should_split_sentences(corpus, WORD_SETTINGS)
    assert list(iter_sentences(corpus, WORD_SETTINGS))[-2:] == [
        (["Hi", "."], ["O", "O"]),
        (["Adas", "left", "."], ["B-PER", "O", "O"]),
    ]


@pytest.mark.parametrize(
    "example",
    [("서울에서 왔다", [(0, 2, "LOC")]), (["แม่", "มา", "พัทยา"], ["O", "O", "B-LOC"])],
)
def test_characters_are_selected_when_words_cannot_reproduce_the_tokens(example):
    assert select_tokenizer(read_corpus(TAG_SCHEMA, [example])) == "characters"


def test_sentences_are_not_split_if_that_cuts_entities():
    examples = [("Ada left.", [(0, 3, "PER")])] * 20 + [("Play Go! Team now", [(5, 13, "BAND")])]
    assert not should_split_sentences(read_corpus(TAG_SCHEMA, examples), WORD_SETTINGS)


def test_aligned_tags_recover_the_entity_offsets():
    entities = [(1, 3, "A"), (3, 7, "A"), (9, 10, "B")]
    tokens = split_at_boundaries([(0, 4), (5, 8), (9, 10)], entities)
    spans = to_spans(align_tags(tokens, entities))
    assert [(tokens[a][0], tokens[b - 1][1], label) for a, b, label in spans] == entities


def test_bleu_is_computed_on_the_output_of_translate():
    corpus = read_corpus(get_task("translate").schema, FAULTS / "two-sentence-pairs.tsv")
    translator = nlpkit.load("zh-en")
    outputs = [translator(source).translation for source in corpus.inputs]
    expected = corpus_bleu(outputs, [corpus.targets]).score
    assert nlpkit.evaluate(translator, corpus).score == pytest.approx(expected)
    assert nlpkit.evaluate(translator, zip(corpus.inputs, outputs, strict=True)).score == 100


@pytest.mark.parametrize("name", ["test.conllu", "test.txt"])
def test_conllu_is_scored_on_the_training_column(get_model_path, tmp_path, name):
    tagger = nlpkit.load(get_model_path("pos"))
    tagger.model.metadata.column = "XPOS"
    rows = zip(*synthetic_data.create_examples("pos", 1)[0], strict=True)
    lines = [f"{i}\t{word}\t_\tNOUN\t{tag}" + "\t_" * 5 for i, (word, tag) in enumerate(rows, 1)]
    (tmp_path / name).write_text("\n".join(lines) + "\n\n", "utf-8")
    assert nlpkit.evaluate(tagger, tmp_path / name).score == 100
