"""min_score, top_k and explain, and the scores of unfamiliar text."""

import json
import math
import pickle
import random
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace
from synthetic_data import create_inputs

import nlpkit
from nlpkit.errors import UsageError
from nlpkit.tasks.classify.evidence import find_evidence
from nlpkit.text.tokenizer import find_word_spans

TEXT = "Honestly, that phone is very awful."
TOPICS = {
    "card": ["my card was declined", "I lost my card", "the card has not arrived"],
    "transfer": ["my transfer is pending", "the transfer failed", "I sent money to a friend"],
    "password": ["I forgot my password", "I cannot log in", "my passcode is wrong"],
}
OPENINGS = ["", "Hello, ", "Help me, ", "I think that ", "Yesterday ", "It seems "]
CLOSINGS = [".", ", what can I do?", " again.", " this morning."]


@pytest.fixture
def classifier(get_model_path):
    return nlpkit.load(get_model_path("classify"))


@cache
def train_topic_model(base):
    data = [
        (opening + text + closing, label)
        for label, texts in TOPICS.items()
        for text in texts
        for opening in OPENINGS
        for closing in CLOSINGS
    ]
    random.Random(0).shuffle(data)
    return nlpkit.train("classify", data[:150], dev=data[150:], base=base, epochs=1, quiet=True)


def test_min_score_withholds_only_the_label(classifier):
    expected = classifier("The film is.")
    assert classifier(expected.text, min_score=expected.score) == expected
    assert classifier(expected.text, min_score=expected.score + 1e-6) == replace(
        expected, label=None
    )


def test_a_stored_min_score_is_the_default_of_prediction_and_evaluation(classifier, tmp_path):
    classifier.model.metadata.settings = replace(classifier.settings, min_score=1.0)
    classifier.save(tmp_path / "model")
    classifier = nlpkit.load(tmp_path / "model")
    assert classifier("The film is.").label is None
    assert classifier("The film is.", min_score=0).label is not None
    examples = [("The film is.", classifier("The film is.", min_score=0).label), (TEXT, "negative")]
    classifier.settings = replace(classifier.settings, min_score=classifier(TEXT).score)
    classifier.model.metadata.settings = classifier.settings
    report = nlpkit.evaluate(classifier, examples).to_dict()
    assert [report[key] for key in ("score", "withheld", "score_with_nothing_withheld")] == [
        50,
        1,
        100,
    ]
    assert "" not in report["classes"]
    (row,) = (row for row in report["coverage"] if "is_default" in row)
    assert (row["coverage"], row["accuracy"]) == (50, 100)


def test_the_command_prints_an_empty_line_and_the_count(run_cli, get_model_path, classifier):
    min_score = classifier(TEXT).score
    arguments = "classify", "-m", get_model_path("classify"), "--min-score", min_score
    result = run_cli(*arguments, stdin=f"is\n\n{TEXT}\n")
    assert [line.split("\t")[0] for line in result.stdout.splitlines()] == ["", "", "negative"]
    assert " 1 " in f" {result.stderr}"


def test_top_k_gives_the_best_scores_in_order(run_cli, get_model_path, classifier):
    text = "The film is great."
    scores = classifier(text).scores
    assert classifier(text, top_k=1).scores == {"positive": scores["positive"]}
    assert list(classifier(text, top_k=9).scores) == ["positive", "negative"]
    cells = run_cli("classify", "-m", get_model_path("classify"), "--top-k", 2, text).stdout.split()
    assert cells[::2] == ["positive", "negative"]


@pytest.mark.parametrize("options", [{"top_k": 0}, {"min_score": 1.5}, {"min_score": math.nan}])
def test_an_option_out_of_range_is_a_usage_error(classifier, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        classifier(TEXT, **options)


@pytest.mark.parametrize("base", ["none", "en-base"])
def test_unfamiliar_text_scores_low(base):
    classifier = train_topic_model(base)
    assert classifier("Hello, I lost my card again.").score > 0.8
    for text in "Who won the football match?", "Boil spaghetti for nine minutes", "qzx vbnk":
        result = classifier(text)
        assert result.score < 0.5
        assert result.score == result.scores[result.label] == max(result.scores.values())
        assert sum(result.scores.values()) == pytest.approx(1, abs=1e-5)
    assert classifier("").label is None


def test_a_phrase_is_familiar_to_a_model_of_long_documents():
    rng = random.Random(0)
    data = [
        (
            " ".join(
                rng.choice(OPENINGS) + rng.choice(texts) + rng.choice(CLOSINGS) for _ in range(12)
            ),
            label,
        )
        for label, texts in list(TOPICS.items()) * 12
    ]
    classifier = nlpkit.train(
        "classify", data[:27], dev=data[27:], base="en-base", epochs=1, quiet=True
    )
    assert classifier("I cannot log in").score > 0.6
    assert classifier("Boil spaghetti for nine minutes").score < 0.4


def test_a_weight_is_the_change_in_log_odds_from_deleting_the_word(classifier):
    def compute_log_odds(text):
        score = classifier(text).scores["negative"]
        return math.log(score / (1 - score))

    evidence = classifier(TEXT, explain=True).evidence
    assert evidence[0].text == "awful"
    assert sorted(evidence, key=lambda item: -item.weight) == evidence
    for item in evidence:
        assert TEXT[item.start : item.end] == item.text
        change = compute_log_odds(TEXT) - compute_log_odds(TEXT[: item.start] + TEXT[item.end :])
        assert item.weight == pytest.approx(change, abs=0.02)


def test_evidence_is_a_json_field_only_on_request(run_cli, get_model_path, classifier):
    arguments = "classify", "-m", get_model_path("classify"), "--explain"
    lines = run_cli(*arguments, "--format", "jsonl", TEXT, "").stdout.splitlines()
    evidence, empty_evidence = (json.loads(line)["evidence"] for line in lines)
    assert (list(evidence[0]), empty_evidence) == (["text", "start", "end", "weight"], [])
    assert run_cli(*arguments, TEXT).stdout.split("\t")[2].startswith("awful")
    assert "evidence" not in classifier(TEXT).to_dict()
    result = classifier(TEXT, explain=True, top_k=1)
    assert pickle.loads(pickle.dumps(result)) == result


def test_feature_sequences_have_no_evidence(get_model_path):
    with pytest.raises(UsageError, match="--explain"):
        nlpkit.load(get_model_path("motion"))(create_inputs("motion", 1)[0], explain=True)


def test_a_long_text_is_read_about_once_and_its_evidence_is_found():
    text, word_counts = "plain " * 15_000 + "signal " + "plain " * 5000, []

    def compute_log_odds(texts):
        word_counts.extend(len(find_word_spans(text)) for text in texts)
        return np.array([[text.count("signal")] for text in texts], float)

    (item,) = find_evidence(text, {0: None}, compute_log_odds)
    assert (item.start, item.text, item.weight) == (text.index("signal"), "signal", 1)
    assert sum(word_counts) < 2 * 20_000


def test_adjoining_han_characters_are_merged():
    def compute_log_odds(texts):
        return np.array([[2 * ("好吃" in text) + ("快" in text)] for text in texts], float)

    evidence = find_evidence("😀菜很好吃，快递也行", {0: None}, compute_log_odds)
    assert [(item.text, item.start, item.end) for item in evidence] == [
        ("好吃", 3, 5),
        ("快", 6, 7),
    ]


def test_a_long_text_gets_the_weighted_mean_of_its_pieces(classifier, monkeypatch):
    pieces = ["The film is great.  ", "It is so very dull. ", " " * 20]
    separate = classifier.compute_member_outputs([TEXT[:20], *pieces])
    monkeypatch.setattr("nlpkit.tasks.shared.pooled.MAX_PIECE_LENGTH", 20)
    joined = classifier.compute_member_outputs([TEXT[:20], "".join(pieces), ""])
    assert joined.lengths.tolist() == [separate.lengths[0], 11, 0]
    expected = np.average(separate.outputs[:, 1:], axis=1, weights=[5, 6, 0])
    np.testing.assert_allclose(joined.outputs[:, 1], expected, atol=1e-5)
    np.testing.assert_allclose(joined.outputs[:, 0], separate.outputs[:, 0], atol=1e-5)
    assert np.isfinite(joined.outputs).all()
