"""The tagger's options min_score, patterns, rules and redact."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpkit
from nlpkit import NlpkitError
from nlpkit.errors import UsageError
from nlpkit.tasks.tag.redaction import ScoredSpan, find_repeated_mentions, redact_text
from nlpkit.text.tag_schemes import count_invalid_spans

TEXT = "Mira Holt visited Oslo. Call +1 415 555 2671 or mira@example.org."
FRAGMENTS = ["Ada", "Mira Holt", "Oslo", "a@b.org", "$5", "5 May", "4155552671", "小明", "5元"]
FRAGMENTS += [" ", " ", ". ", "\n", "\t", "\u200b", "\u0301", "\ud800", "x", "👍🏽", "www."]


@pytest.fixture(scope="module")
def ner(get_model_path):
    return nlpkit.load(get_model_path("ner"))


@pytest.fixture
def write_rules(tmp_path):
    def write_file(content, name="rules.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return write_file


def get_entities(document, labels):
    return [(entity.text, entity.label) for entity in document.entities if entity.label in labels]


def test_min_score_removes_entities_and_their_tags(ner):
    entities = ner(TEXT).entities
    min_score = max(entity.score for entity in entities)
    document = ner(TEXT, min_score=min_score)
    assert document.entities == [entity for entity in entities if entity.score == min_score]
    assert document.withheld_count == len(entities) - len(document.entities) > 0
    assert sum(tag[0] == "B" for tag in document.tags) == len(document.entities)
    assert document.words == ner(TEXT).words
    assert pickle.loads(pickle.dumps(document)).withheld_count == document.withheld_count


def test_the_default_min_score_applies_except_to_redaction(get_model_path):
    tagger = nlpkit.load(get_model_path("ner"))
    tagger.model.set_default_settings(min_score=1.0)
    tagger = type(tagger)(tagger.model, tagger.runner)
    assert not tagger("Ada left.").entities
    assert tagger("Ada left.", min_score=0).entities
    assert tagger("Ada left.", redact=True).text == "[PER] left."


def test_a_redaction_holds_none_of_the_replaced_text(ner):
    result = ner(TEXT, redact=True)
    assert result.text.startswith("[PER] visited [LOC].")
    for value in "Mira", "Holt", "Oslo", "2671", "example":
        assert value not in json.dumps(result.to_dict())
        assert value.encode() not in pickle.dumps(result)
    assert all(result.text[e.start : e.end] == f"[{e.label}]" for e in result.entities)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10))
def test_outputs_are_consistent_on_any_input(ner, fragments):
    for item in "".join(fragments), fragments:
        (document,), (result,) = ner.pipe([item], patterns=True), ner.pipe([item], redact=True)
        assert isinstance(item, str) or document.words == item
        assert count_invalid_spans(document.tags, "IOB2") == 0
        assert all(document.text[t.start : t.end] == t.text for t in document.tokens)
        assert all(sentence[0].tag[0] != "I" for sentence in document.sentences)
        # Redaction replaces at least the entities of --patterns.
        remaining = len(result.text) - sum(e.end - e.start for e in result.entities)
        assert remaining <= len(document.text) - sum(len(e.text) for e in document.entities)


def test_redaction_lowers_the_threshold(ner, monkeypatch):
    assert ner("Ada visited", redact=True).text == "[PER] visited"
    monkeypatch.setattr("nlpkit.tasks.tag.pipeline.REDACTION_THRESHOLD", 1e-12)
    assert "visited" not in ner("Ada visited", redact=True).text


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("Will Jensen. JENSEN will, jensen, Jensens", "Will Jensen", {"JENSEN", "jensen"}),
        ("王小明说，小明在，明天", "王小明", {"小明"}),
    ],
)
def test_other_mentions_of_a_name_are_found(text, name, expected):
    mentions = find_repeated_mentions(text, [ScoredSpan(0, len(name), "PER", 0.9)])
    assert {text[m.start : m.end] for m in mentions if m.start >= len(name)} == expected


def test_a_fragment_does_not_hide_the_name_beside_it():
    predicted = [ScoredSpan(0, 2, "LOC", 0.9), ScoredSpan(2, 3, "ORG", 0.06)]
    assert redact_text("北京花了，回北京", [], predicted, 0).text == "[LOC]了，回[LOC]"


def test_rules_match_phrases_and_regexes(ner, write_rules):
    path = write_rules(
        '\ufeffLabel,phrase,regex\r\nCODE,Café Zeta,\r\n\r\nCODE,蓝鲸,\r\nREF,,"R\\d{2,3}"\r\n'
    )
    document = ner("cafe\u0301\nZETA, Cafe Zetas, 蓝鲸计划 xR12 Ｒ３４５\ud800", rules=path)
    expected = [("cafe\u0301\nZETA", "CODE"), ("蓝鲸", "CODE"), ("R12", "REF"), ("Ｒ３４５", "REF")]
    assert get_entities(document, ["CODE", "REF"]) == expected
    assert "R12" in document.words


def test_rules_are_read_again_after_a_change(ner, write_rules):
    assert ner("zeta", rules=write_rules("label,phrase\nA,zeta"), redact=True).text == "[A]"
    assert ner("zeta", rules=write_rules("label,phrase\nBC,zeta"), redact=True).text == "[BC]"


def test_a_regex_with_nested_repeats_terminates(ner, write_rules):
    path = write_rules("label\tregex\nX\t(a+)+b\nY\tz*\n", "rules.tsv")
    assert get_entities(ner("a" * 5000 + " aab", rules=path), ["X", "Y"]) == [("aab", "X")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,word\nA,b", r"rules\.csv:1.*word"),
        ("A,b\nC,d", r"rules\.csv:1"),
        ("label,regex\nA,b\nA,(b", r"rules\.csv:3.*\(b"),
        ("label,regex\nA,(?<=a)b", r"rules\.csv:2"),
        ("label,phrase\n,b", r"rules\.csv:2"),
        ("label,phrase\nA, ", r"rules\.csv:2"),
        ("label,regex\nA,x{2,3}", r"rules\.csv:2"),
        ("label,phrase\n", r"rules\.csv"),
    ],
)
def test_an_invalid_rules_file_is_reported(ner, write_rules, content, message):
    with pytest.raises(NlpkitError, match=message):
        ner("", rules=write_rules(content))


@pytest.mark.parametrize("option", ["patterns", "redact"])
def test_a_part_of_speech_model_rejects_entity_options(get_model_path, option):
    with pytest.raises(UsageError, match=option):
        nlpkit.load(get_model_path("pos"))("Ada left.", **{option: True})


def test_pattern_entities_in_conll_output(run_cli, get_model_path):
    arguments = "tag", "-m", get_model_path("ner"), "--patterns", "--format", "conll"
    assert "$\tB-MONEY\n5\tI-MONEY\n" in run_cli(*arguments, "Ada paid $5.").stdout
    assert "x$5x\tB-MONEY\n" in run_cli(*arguments, "--pretokenized", "paid x$5x now").stdout


def test_patterns_match_across_chinese_character_tokens():
    (document,) = nlpkit.load("zh-ner").pipe([list("请打13812345678")], patterns=True)
    assert document.tags[3:] == ["I-PHONE"] * 10
