"""`base=` with a trained model continues from it, without its training data."""

import pytest
from synthetic_data import create_examples, create_inputs, predict_dicts

import nlpkit
from nlpkit import NlpkitError
from nlpkit.errors import UsageError

QUESTIONS = [(f"{a} can I {b}?", "question") for a in ("Where", "How") for b in "abcdefgh"]


def update_model(path, data, **options):
    return nlpkit.train(nlpkit.load(path).task, data, base=path, quiet=True, **options)


def test_a_new_class_keeps_the_old_ones(get_model_path, run_cli, tmp_path):
    rows = [("text", "label"), *QUESTIONS]
    (tmp_path / "new.csv").write_text("".join(f"{text},{label}\n" for text, label in rows))
    run_cli(
        "train", "classify", "new.csv", "--base", get_model_path("classify"), "-o", "new.nlpkit"
    )
    classifier = nlpkit.load("new.nlpkit")
    assert classifier.labels == ["negative", "positive", "question"]
    assert classifier("Where can I park?").label == "question"
    assert nlpkit.evaluate(classifier, create_examples("classify", 50, seed=3)).score > 95


def test_rows_of_every_class_also_train_the_network(get_model_path):
    data = [
        (f"It is {w} {i}.", y)
        for w, y in (("ace", "positive"), ("naff", "negative"))
        for i in "abcdef"
    ]
    original = nlpkit.load(get_model_path("classify"))
    expected = predict_dicts(original, create_inputs("classify"))
    classifier = nlpkit.train("classify", data, base=original, quiet=True)
    assert [classifier(f"So {word}!").label for word in ("ace", "naff")] == ["positive", "negative"]
    assert classifier.settings.epochs > 0
    assert nlpkit.evaluate(classifier, create_examples("classify", 50, seed=3)).score > 95
    assert predict_dicts(original, create_inputs("classify")) == expected


def test_a_new_entity_type_keeps_the_types_that_the_rows_do_not_annotate(get_model_path):
    data = [
        ([*tokens[:-1], "on", day, "."], ["O"] * len(tokens) + ["B-DAY", "O"])
        for (tokens, _), day in zip(
            create_examples("ner", 60), ["Monday", "Friday"] * 30, strict=True
        )
    ]
    tagger = update_model(get_model_path("ner"), data, dev=data[:10])
    assert tagger.labels == ["LOC", "PER", "DAY"]
    entities = tagger("Mira Holt left Oslo on Friday.").entities
    assert [entity.label for entity in entities] == ["PER", "LOC", "DAY"]


@pytest.mark.parametrize("name", ["chinese", "regress", "motion", "translate", "forecast", "lm"])
def test_every_task_continues_from_its_weights(get_model_path, name):
    data, dev = create_examples(name, 40, seed=5), create_examples(name, 40, seed=3)
    updated = update_model(get_model_path(name), data, dev=dev, epochs=1, learning_rate=1e-5)
    expected = nlpkit.evaluate(get_model_path(name), dev).score
    assert nlpkit.evaluate(updated, dev).score == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    ("task", "options", "fact"),
    [
        ("classify", {"cell": "gru"}, "cell"),
        ("classify", {"preset": "fast"}, "--preset"),
        ("classify", {"vectors": "vectors.txt"}, "--vectors"),
        ("regress", {}, "classify"),
    ],
)
def test_an_incompatible_update_is_a_usage_error(get_model_path, task, options, fact):
    with pytest.raises(UsageError, match=fact):
        nlpkit.train(task, QUESTIONS, base=get_model_path("classify"), **options)


@pytest.mark.parametrize(
    ("name", "data", "fact"),
    [
        ("motion", [pair for pair in create_examples("motion") if pair[1] == "up"], "down"),
        ("translate", [(f"One {i}.", f"一 {i}.") for i in "abcdefghij"], "一"),
        ("ner", create_examples("pos", 20), "--tag-column"),
    ],
)
def test_data_that_the_model_cannot_take_is_rejected(get_model_path, name, data, fact):
    with pytest.raises(NlpkitError, match=fact):
        update_model(get_model_path(name), data)
