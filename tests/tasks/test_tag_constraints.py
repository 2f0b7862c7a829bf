"""Decoding rules: selection from training data, and their effect under arbitrary emissions."""

import numpy as np
import pytest
from untrained_models import create_model

from nlpkit.corpus.reader import read_corpus
from nlpkit.tasks.registry import get_task
from nlpkit.tasks.tag.constraints import RULES_TABLE, DecodingRules
from nlpkit.tasks.tag.examples import encode_examples, fit_decoding_rules
from nlpkit.tasks.tag.pipeline import Tagger
from nlpkit.tasks.tag.tagset import TagSet

ENGLISH = [("Ada left Oslo.", [(0, 3, "PER"), (9, 13, "LOC")])]
CHINESE_WORDS = [(["小明", "去", "北京"], ["B-PER", "O", "B-LOC"])]
CHINESE_CHARACTERS = [(list("小明去"), ["B-PER", "I-PER", "O"])]
CHINESE_POS = [(["小明", "去"], ["PROPN", "VERB"])]


def create_fitted_model(examples, **settings):
    model = create_model("tag", examples, linear_crf_weight=0.0, **settings)
    fit_decoding_rules(model, read_corpus(get_task("tag").schema, examples))
    return model


def tag_randomly(examples, item, **settings):
    """Return documents from a network whose outputs are random."""
    model, rng = create_fitted_model(examples, **settings), np.random.default_rng(0)
    state_count = len(TagSet(model.metadata))
    model.weights["head.transitions"] = np.zeros((state_count + 1,) * 2)

    def run_graph(name, inputs, *_):
        size = model.settings.embedding_size if name == "embed_tokens" else state_count
        return [rng.normal(0, 3, (*inputs.shape[:-1], size)).astype(np.float32)]

    return list(Tagger(model, run_graph).pipe([item] * 200))


def get_entity_text(documents):
    entities = [entity for document in documents for entity in document.entities]
    assert all(0 < entity.score <= 1 for entity in entities)
    return {entity.text for entity in entities}


@pytest.mark.parametrize("split_sentences", [True, False])
def test_entities_end_at_tabs_and_list_items(split_sentences):
    documents = tag_randomly(ENGLISH, "Ada Holt\tOslo\nMira", split_sentences=split_sentences)
    assert get_entity_text(documents) == {"Ada", "Holt", "Ada Holt", "Oslo", "Mira"}
    assert documents[0].sentence_ends == [2, 3, 4]


def test_an_entity_can_wrap():
    assert "Ada\nHolt" in get_entity_text(tag_randomly(ENGLISH, "We met Ada\nHolt today."))


@pytest.mark.parametrize("examples", [ENGLISH, CHINESE_WORDS, CHINESE_CHARACTERS])
@pytest.mark.parametrize("token", ["A.Holt@example.org", "HTTPS://A.ORG/B", "a.org/Ada", "👍🏽"])
def test_addresses_and_emoji_are_outside_entities(examples, token):
    for item in f"Ada {token} Oslo", ["Ada", token, "Oslo"]:
        assert get_entity_text(tag_randomly(examples, item)) == {"Ada", "Oslo"}


@pytest.mark.parametrize("examples", [CHINESE_WORDS, CHINESE_CHARACTERS, CHINESE_POS])
def test_latin_words_urls_and_emoji_are_whole_tokens(examples):
    tokens = ["给", "Microsoft", "打", "Ｃａｆé", "看", "https://example.com/a", "联", "😊", "去"]
    for document in tag_randomly(examples, "".join(tokens)):
        assert document.words == tokens


@pytest.mark.parametrize("examples", [CHINESE_WORDS, CHINESE_CHARACTERS])
def test_numbers_are_whole_tokens(examples):
    for document in tag_randomly(examples, "付1,200.50元１２３号"):
        assert document.words == ["付", "1,200.50", "元", "１２３", "号"]


@pytest.mark.parametrize("examples", [CHINESE_WORDS, CHINESE_CHARACTERS])
def test_spaces_separate_chinese_names(examples):
    documents = tag_randomly(examples, "张伟 李娜\u3000王明")
    assert get_entity_text(documents) == {"张伟", "李娜", "王明", *"张伟李娜王明"}
    assert all("".join(document.words) == "张伟李娜王明" for document in documents)
    assert "张 伟" in get_entity_text(tag_randomly(examples, "张 伟"))
    assert "北京 大学" in get_entity_text(tag_randomly(examples, "在 北京 大学 。"))


def test_constraints_hold_across_windows():
    (document, *_) = tag_randomly(CHINESE_WORDS, "给Microsoft" * 60)
    assert document.words == ["给", "Microsoft"] * 60


def test_training_reads_spaces_as_prediction_does():
    examples = [("张伟 李娜", [(0, 2, "PER"), (3, 5, "PER")])]
    corpus = read_corpus(get_task("tag").schema, examples)
    assert encode_examples(create_fitted_model(examples), corpus)[0] == [list("张伟，李娜")]


@pytest.mark.parametrize(
    ("example", "rule_name"),
    [
        (("To 1 Elm Road\nOslo", [(3, 18, "ADDRESS")]), "segments_end_entities"),
        (("Ask a@b.org", [(4, 11, "CONTACT")]), "entities_exclude_non_names"),
        (("单号ID482", [(4, 7, "ORDER")]), "runs_are_whole"),
        (("北京市 海淀区", [(0, 7, "ADDRESS")]), "spaces_end_entities"),
    ],
)
def test_a_rule_is_off_if_a_label_violates_it(example, rule_name):
    rules = DecodingRules(*create_fitted_model(ENGLISH * 100 + [example]).tables[RULES_TABLE])
    assert [name for name, value in rules._asdict().items() if not value] == [rule_name]


def test_a_rare_violation_keeps_the_rule():
    model = create_fitted_model(ENGLISH * 100 + [("Ask a@b.org", [(4, 11, "PER")])])
    assert model.tables[RULES_TABLE].all()
