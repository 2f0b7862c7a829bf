"""Without a dev set, a small corpus is cross-validated and every row is trained on."""

import random
from collections import Counter

import pytest
from synthetic_data import create_examples, get_train_arguments

import nlpkit
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.schema import ClassificationSchema
from nlpkit.corpus.split import split_folds


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_disjoint_stratified_and_keep_duplicates_together(seed):
    rng = random.Random(seed)
    examples = [(f"text {rng.randrange(300)}", rng.choice("aab")) for _ in range(100)]
    examples = [*dict(examples).items(), *list(dict(examples).items())[:5], ("only", "c")]
    folds = split_folds(read_corpus(ClassificationSchema(), examples), 5, seed)
    held_out = Counter(text for _, dev in folds for text in dev.inputs)
    assert held_out == Counter(text for text, label in examples if label != "c")
    for train, dev in folds:
        assert len(train) + len(dev) == len(examples)
        assert set(train.inputs).isdisjoint(dev.inputs)
        assert set(train.targets) == {"a", "b", "c"}
        assert abs(dev.targets.count("b") - sum(y == "b" for _, y in examples) / 5) <= 2


@pytest.mark.parametrize(("name", "ensemble"), [("ner", "linear CRF"), ("classify", "n-gram")])
def test_every_row_is_trained_on_and_the_estimate_has_an_interval(capsys, tmp_path, name, ensemble):
    data = create_examples(name, 40)
    pipeline = nlpkit.train(**get_train_arguments(name, data=data, dev=None, quiet=False))
    metadata, log = pipeline.model.metadata, capsys.readouterr().err
    assert (metadata.training["examples"], metadata.training["folds"]) == (40, 5)
    estimate = metadata.scores["dev"]
    assert 80 < estimate["interval"][0] <= estimate["score"] <= estimate["interval"][1]
    assert f"{estimate['interval'][0]:.2f}" in log
    assert ensemble in log
    nlpkit.evaluate(pipeline, data, report=tmp_path / "report.html")


def test_the_estimate_is_on_unseen_rows():
    rng = random.Random(0)
    data = [("".join(rng.choices("abcdefgh", k=9)), rng.choice("xy")) for _ in range(60)]
    classifier = nlpkit.train(**get_train_arguments("classify", data=data, dev=None))
    assert classifier.model.metadata.scores["dev"]["score"] < 70
    assert nlpkit.evaluate(classifier, data).score > 90


def test_dev_share_selects_a_single_split():
    classifier = nlpkit.train(**get_train_arguments("classify", dev=None, dev_share=0.25))
    assert classifier.model.metadata.training["examples"] < 160
    assert "folds" not in classifier.model.metadata.training
