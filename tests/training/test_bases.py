import numpy as np
import pytest
from synthetic_data import (
    SYNTHETIC_TASKS,
    assert_close,
    create_examples,
    create_inputs,
    predict_dicts,
)

import nlpkit
from nlpkit.errors import UsageError
from nlpkit.training import bases
from nlpkit.training.networks import TorchRunner, restore_network

OPTIONS = {"quiet": True, "device": "cpu"}
GERMAN_EXAMPLES = [
    ("Die Lieferung kam leider viel zu spät und war beschädigt.", "negativ"),
    ("Sehr gute Qualität, ich würde wieder hier bestellen.", "positiv"),
]
FRENCH_EXAMPLES = [
    ("La livraison est arrivée trop tard et le colis était abîmé.", "négatif"),
    ("Très bonne qualité, je recommande ce produit à tout le monde.", "positif"),
]
JAPANESE_EXAMPLES = [
    ("配達がとても遅かったです。", "悪い"),
    ("品質がよくて、また買いたいです。", "良い"),
]
ENGLISH_EXAMPLES = [("My card has not arrived yet.", "card"), ("How do I reset my PIN?", "pin")]
CHINESE_EXAMPLES = [("送餐太慢了，菜都凉了。", "差"), ("味道很好，下次还来。", "好")]


def train_small_model(name, count=60, **options):
    data = {"data": create_examples(name, count), "dev": create_examples(name, 20, seed=1)}
    return nlpkit.train(SYNTHETIC_TASKS[name].task, **data | OPTIONS | options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ner", {"epochs": 4}),
        ("chinese", {"epochs": 6}),
        ("classify", {}),
        (
            "translate",
            {"base": "en-base", "count": 200, "epochs": 10, "decoder_size": 48, "metric": "chrf"},
        ),
    ],
)
def test_a_fine_tuned_model_learns_and_is_self_contained(name, options, tmp_path):
    model = train_small_model(name, output=tmp_path / "model.nlpkit", **options).model
    assert model.metadata.data["base"] == ("zh-base" if name == "chinese" else "en-base")
    assert SYNTHETIC_TASKS[name].is_passing_score(model.metadata.scores["dev"]["score"])
    pipeline, inputs = nlpkit.load(tmp_path / "model.nlpkit"), create_inputs(name)
    torch_pipeline = type(pipeline)(pipeline.model, TorchRunner(restore_network(pipeline.model)))
    assert_close(predict_dicts(pipeline, inputs), predict_dicts(torch_pipeline, inputs), 0.15)


def test_a_base_generalizes_to_words_outside_the_training_data():
    animals = ["dog", "cat", "horse", "sheep", "lion", "bird", "rabbit", "monkey"]
    countries = ["France", "Spain", "Japan", "Brazil", "Egypt", "Canada", "India", "Poland"]
    examples = [(word, "animal") for word in animals] + [(w.lower(), "country") for w in countries]
    classifier = nlpkit.train("classify", examples, **OPTIONS)
    labels = [result.label for result in classifier.pipe(["tiger", "wolf", "italy", "mexico"])]
    assert labels == ["animal", "animal", "country", "country"]


def test_a_regressor_fine_tunes_a_base():
    model = train_small_model("regress").model
    assert model.has_base
    assert model.metadata.scores["dev"]["score"] > 0.9


@pytest.mark.parametrize(
    ("examples", "options", "expected_base"),
    [
        (ENGLISH_EXAMPLES, {}, "en-base"),
        (ENGLISH_EXAMPLES, {"cell": "lstm", "dropout": 0.1}, "en-base"),
        (CHINESE_EXAMPLES, {}, "zh-base"),
        (ENGLISH_EXAMPLES, {"base": "none"}, None),
        (ENGLISH_EXAMPLES, {"cell": "gru"}, None),
        (ENGLISH_EXAMPLES, {"preset": "fast"}, None),
        (GERMAN_EXAMPLES, {}, None),
        (GERMAN_EXAMPLES, {"base": "en-base"}, "en-base"),
        (FRENCH_EXAMPLES, {}, None),
        (JAPANESE_EXAMPLES, {}, None),
    ],
)
def test_the_choice_of_base(capsys, examples, options, expected_base):
    model = nlpkit.train(
        "classify", examples, dev=examples, epochs=1, device="cpu", **options
    ).model
    assert model.metadata.data.get("base") == expected_base
    assert model.has_base == bool(expected_base)
    assert model.settings.dropout == options.get("dropout", model.settings.dropout)
    assert f"base: {expected_base or 'none'}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options", "fact"),
    [
        ("classify", {"cell": "gru"}, "cell=gru"),
        ("classify", {"preset": "fast"}, "fast"),
        ("ner", {"tokenizer": "characters"}, "tokenizer=characters"),
        ("lm", {}, "lm"),
        ("motion", {}, "feature sequences"),
    ],
)
def test_an_explicit_base_rejects_what_it_cannot_honor(name, options, fact):
    with pytest.raises(UsageError, match=fact):
        train_small_model(name, base="en-base", **options)


def test_a_large_corpus_trains_from_scratch(monkeypatch):
    monkeypatch.setattr(bases, "_MAX_AUTO_TOKEN_COUNT", 50)
    assert not train_small_model("classify", epochs=1).model.has_base


def test_a_new_class_is_learned_without_the_old_examples():
    words = {
        "animal": ["dog", "cat", "horse", "sheep", "lion", "bird", "rabbit", "monkey", "tiger"],
        "country": [
            "france",
            "spain",
            "japan",
            "brazil",
            "egypt",
            "canada",
            "india",
            "peru",
            "italy",
        ],
        "color": ["red", "blue", "green", "black", "white", "pink", "brown", "gray", "yellow"],
    }
    examples = [(word, label) for label in words for word in words[label][:-1]]
    classifier = nlpkit.train("classify", examples[:16], **OPTIONS)
    updated = nlpkit.train("classify", examples[16:], base=classifier, **OPTIONS)
    assert [updated(words[label][-1]).label for label in words] == list(words)


def test_a_fine_tuned_tagger_can_be_updated():
    tagger = train_small_model("ner", epochs=3)
    examples = [
        (["Ada", "joined", name, "."], ["B-PER", "O", "B-ORG", "O"]) for name in ("Acme", "Initech")
    ]
    updated = nlpkit.train("tag", examples * 10, dev=examples, base=tagger, **OPTIONS)
    assert updated(examples[0][0]).tags == examples[0][1]
    key = "embedder.tables.base_piece.codes"
    assert np.array_equal(updated.model.weights[key], nlpkit.load("en-base").model.weights[key])


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("en-base", ["I lost my credit card", "My bank card is missing", "The team won the match"]),
        ("zh-base", ["这家餐厅的菜很好吃", "饭店的食物味道不错", "大学生参加了数学考试"]),
    ],
)
def test_similar_sentences_have_similar_vectors(name, texts):
    query, related, unrelated = nlpkit.load(name).encode(texts)
    assert query @ related > query @ unrelated + 0.1
