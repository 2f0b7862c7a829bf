"""Training, updating and evaluating a classifier that predicts several labels for a text."""

import json
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import nlpkit
from nlpkit import NlpkitError
from nlpkit.corpus.reader import read_corpus
from nlpkit.tasks.classify import TASK
from nlpkit.tasks.classify.scoring import fit_label_thresholds, sigmoid

PHRASES = {
    "billing": ["I was charged twice", "the invoice is wrong", "I want a refund"],
    "delivery": ["the parcel is late", "the courier never came", "my package is lost"],
    "login": ["I forgot my password", "my account is locked", "I cannot sign in"],
}
NEW_PHRASES = {"damage": ["the screen is cracked", "the glass arrived broken", "the lid is dented"]}
TEXT = "Hello, the parcel is late and I want a refund."


def create_tickets(count, seed, phrases=PHRASES):
    rng, examples = random.Random(seed), []
    for _ in range(count):
        labels = [label for label in phrases if rng.random() < 0.45]
        parts = [rng.choice(phrases[label]) for label in rng.sample(labels, len(labels))]
        opening = rng.choice(["Hello", "Hi", "Dear team", "Sorry", "Good morning"])
        examples.append((f"{opening}, {' and '.join(parts) or 'thank you'}.", labels))
    return examples


@cache
def train_ticket_model(**options):
    return nlpkit.train("classify", create_tickets(150, 0), quiet=True, **options)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("multi-label") / "tickets.nlpkit"
    nlpkit.train(
        "classify", create_tickets(150, 0), output=path, base="en-base", epochs=1, quiet=True
    )
    return path


@pytest.mark.parametrize(
    "options", [{"base": "none"}, {"preset": "fast"}, {"base": "none", "ngrams": False}]
)
def test_a_model_from_scratch_learns(options):
    evaluation = nlpkit.evaluate(train_ticket_model(**options), create_tickets(60, 1))
    assert (evaluation.metric, list(evaluation.details["classes"])) == ("micro_f1", list(PHRASES))
    assert evaluation.score > 90


def test_the_labels_are_those_that_reach_their_thresholds(model_path):
    classifier = nlpkit.load(model_path)
    result = classifier(TEXT)
    assert list(result.to_dict()) == ["text", "labels", "scores"]
    assert sorted(result.labels) == ["billing", "delivery"]
    for result in classifier.pipe(text for text, _ in create_tickets(30, 2)):
        expected = [x for x, score in result.scores.items() if score >= classifier.thresholds[x]]
        assert result.labels == sorted(expected, key=lambda label: -result.scores[label])
    assert (
        classifier("Hi, thank you.").labels
        == classifier("Boil spaghetti for nine minutes").labels
        == []
    )
    assert classifier("").to_dict() == {"text": "", "labels": [], "scores": {}}
    assert len(classifier(TEXT, top_k=1).labels) == 1


def test_evidence_names_its_label(model_path):
    evidence = nlpkit.load(model_path)(TEXT, explain=True).evidence
    strongest = {item.label: item for item in reversed(evidence)}
    assert strongest["delivery"].end < TEXT.index("and") < strongest["billing"].start


def test_suggestions_read_back_as_multi_label(model_path, tmp_path):
    nlpkit.suggest(model_path, [TEXT, "Hi, thank you."], output=tmp_path / "next.csv")
    corpus = read_corpus(TASK.schema, tmp_path / "next.csv")
    assert sorted(corpus.targets) == [(), ("billing", "delivery")]


def test_the_commands(model_path, run_cli):
    labels, scores = run_cli("classify", "-m", model_path, TEXT).stdout.split("\t")
    assert (sorted(labels.split("|")), len(scores.split("|"))) == (["billing", "delivery"], 2)
    result = run_cli("classify", "-m", model_path, "--min-score", 1, "--format", "jsonl", TEXT)
    assert list(json.loads(result.stdout)) == ["text", "labels", "scores"]
    assert json.loads(result.stdout)["labels"] == []
    assert " 2 " in f" {result.stderr}"
    Path("test.tsv").write_text(f"text\tlabel\n{TEXT}\tbilling;delivery;login\nHi, thank you.\t\n")
    output = run_cli("evaluate", model_path, "test.tsv", "--report", "report.html").stdout
    assert output.startswith("micro_f1 80.00 on 2 examples")
    assert "billing, delivery, login" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("base", ["none", "en-base"])
@pytest.mark.parametrize("has_old_labels", [False, True])
def test_an_update_adds_a_label_and_keeps_the_old_ones(base, has_old_labels, model_path):
    original = train_ticket_model(base="none") if base == "none" else model_path
    data = create_tickets(60, 3, NEW_PHRASES | (PHRASES if has_old_labels else {}))
    if not has_old_labels:  # single-label rows, none of which is a negative example
        data = [(text, labels[0]) for text, labels in data if labels]
    classifier = nlpkit.train("classify", data, base=original, dev_share=0.2, quiet=True)
    assert classifier.labels == [*PHRASES, "damage"]
    assert classifier("Hi, the screen is cracked.").labels == ["damage"]
    assert nlpkit.evaluate(classifier, create_tickets(60, 1)).score > 90


def test_a_single_label_model_rejects_multi_label_data(get_model_path):
    data = [("good and bad", ["positive", "negative"]), ("good", ["positive"]), ("so", [])]
    with pytest.raises(NlpkitError, match=r"example 1: .*'positive', 'negative'"):
        nlpkit.train("classify", data, base=get_model_path("classify"), quiet=True)


@pytest.mark.parametrize("labels", [[], ["a", "b"]])
def test_training_needs_different_label_sets(labels):
    with pytest.raises(NlpkitError, match="every example"):
        nlpkit.train(
            "classify", [(x, labels) for x in "abcdef"], multi_label=True, base="none", quiet=True
        )


def test_thresholds_reach_the_best_micro_f1_of_miscalibrated_scores():
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1.5, (4000, 3))
    targets = rng.random(logits.shape) < sigmoid(logits)
    scores = sigmoid(logits + np.array([-1.5, 0, 1.5]))
    best_f1 = max(f1_score(targets, logits > x, average="micro") for x in np.linspace(-2, 0, 11))
    thresholds = fit_label_thresholds(scores, targets)
    assert list(thresholds) == sorted(thresholds)
    assert f1_score(targets, scores >= thresholds, average="micro") > best_f1 - 0.01
