"""Pipelines on long, unusual and infinite input, and in threads and processes."""

import multiprocessing
import pickle
import unicodedata
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, islice

import pytest
import synthetic_data
from hypothesis import given, settings
from hypothesis import strategies as st

import nlpkit
from nlpkit import NlpkitError
from nlpkit.inference import featurizers
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS
from nlpkit.tasks.tag import pipeline as tag_pipeline
from nlpkit.text.tag_schemes import count_invalid_spans

SENTENCE = "Mira Holt visited New York today."
UNUSUAL_CHARACTERS = "aZé .\n\t\u00a0\u200b\u0301\x00\x1b’“👍\u200d好小明。\ud800"


@pytest.fixture(scope="module")
def ner(get_model_path):
    return nlpkit.load(get_model_path("ner"))


@pytest.fixture(scope="module")
def chinese(get_model_path):
    return nlpkit.load(get_model_path("chinese"))


def get_entities(document):
    return [(entity.text, entity.label) for entity in document.entities]


def test_a_document_is_one_result_with_its_own_offsets(ner):
    document = ner(f"  {SENTENCE}\n\nAda left Oslo. " * 50)
    assert len(document.sentences) == 100
    expected = [("Mira Holt", "PER"), ("New York", "LOC"), ("Ada", "PER"), ("Oslo", "LOC")]
    assert get_entities(document) == expected * 50
    assert document.entities[-1].end == len(document.text) - 2
    assert all(0.5 < entity.score <= 1 for entity in document.entities)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.text(st.sampled_from(UNUSUAL_CHARACTERS), max_size=30)
    | st.lists(st.text(UNUSUAL_CHARACTERS[:-1], max_size=3))
)
def test_offsets_index_the_original_text(ner, chinese, item):
    for document in *ner.pipe([item]), *chinese.pipe([item]):
        assert document.text == (item if isinstance(item, str) else " ".join(item))
        assert isinstance(item, str) or document.words == item
        for span in document.tokens + document.entities:
            assert document.text[span.start : span.end] == span.text
    assert count_invalid_spans(next(ner.pipe([item])).tags, "IOB2") == 0


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("i", "i\u200b"),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("'", "’"),
        lambda text: f"\ufeff{text}\x00".replace(" ", " \x07"),
    ],
)
def test_predictions_are_invariant_to_unicode_variants(ner, get_model_path, transform):
    text = "Zoë van Berg didn't visit Lima. One film is great."
    assert ner(transform(text)).tags == ner(text).tags
    classifier, translator = (
        nlpkit.load(get_model_path("classify")),
        nlpkit.load(get_model_path("translate")),
    )
    assert classifier(transform(text)).scores == classifier(text).scores
    assert translator(transform(text)).translation == translator(text).translation


@pytest.mark.parametrize("model_name", ["ner", "chinese"])
def test_windowed_decoding_equals_full_decoding(get_model_path, monkeypatch, model_name):
    pipeline = nlpkit.load(get_model_path(model_name))
    tokens = [
        token for sentence in synthetic_data.create_inputs(model_name, 300) for token in sentence
    ]
    assert len(tokens) > 2 * tag_pipeline.MAX_WINDOW_LENGTH
    windowed = pipeline(tokens)
    monkeypatch.setattr(tag_pipeline, "MAX_WINDOW_LENGTH", 10**6)
    assert windowed.words == tokens
    assert windowed.tags == pipeline(tokens).tags
    synthetic_data.assert_close(windowed.to_dict(), pipeline(tokens).to_dict(), 0.01)


def test_chinese_tagger_segments_text_and_accepts_tokens(chinese):
    document = chinese("王老师喜欢自行车。小明买书！")
    assert document.words == ["王老师", "喜欢", "自行车", "。", "小明", "买", "书", "！"]
    assert document.tags == ["PROPN", "VERB", "NOUN", "PUNCT"] * 2
    assert chinese(["小明", "喜", "欢", "苹果"]).words == ["小明", "喜", "欢", "苹果"]
    assert 4 in [token.start for token in chinese("小明喜 欢苹果").tokens]  # a space ends a word


def test_a_long_text_is_classified_whole(get_model_path):
    classifier, filler = nlpkit.load(get_model_path("classify")), "The film is . " * 2000
    positive, negative = (classifier(filler + word * 2000) for word in ("great ", "awful "))
    assert (positive.label, negative.label) == ("positive", "negative")


def test_document_is_translated_by_sentence_without_truncation(get_model_path):
    translator = nlpkit.load(get_model_path("translate"))
    first, second = (translator(text).translation for text in ("Three.", "Four."))
    assert translator("Three. Four.\n\nThree.").translation == f"{first} {second}\n\n{first}"
    assert translator("two three, " * 200).translation.count("zwei") >= 50
    best = translator("Three. Four.", n_best=4)
    scores = [alternative.score for alternative in best.alternatives]
    assert len({alternative.translation for alternative in best.alternatives}) == 4
    assert scores == sorted(scores, reverse=True)
    assert best.alternatives[0].translation == best.translation == f"{first} {second}"


def test_generation_follows_its_seed_and_temperature(get_model_path):
    model = nlpkit.load(get_model_path("lm"))
    assert model("Ada", seed=1) == model("Ada", seed=1)
    assert len({model("Ada", seed=seed).text for seed in range(8)}) > 1
    assert len({model("Ada", temperature=0, seed=seed).text for seed in range(8)}) == 1
    assert model("Ada likes", temperature=0).text.startswith("Ada likes the ")


@pytest.mark.parametrize(
    ("model_name", "item", "message"),
    [
        ("ner", 7, "int"),
        ("classify", 1.5, "float"),
        ("classify", "a" * (MAX_DOCUMENT_CHARACTERS + 1), f"{MAX_DOCUMENT_CHARACTERS:,}"),
        ("motion", "words", r"\[steps, 2\]"),
        ("motion", [[1.0, float("nan")]], "NaN"),
        ("forecast", [1.0, 2.0], r"\b8\b"),
        ("transcribe", "missing.wav", "missing.wav"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_invalid_input_raises_nlpkit_error(get_model_path, model_name, item, message):
    with pytest.raises(NlpkitError, match=message):
        nlpkit.load(get_model_path(model_name))(item)


def test_pipe_is_lazy_and_its_embedding_cache_is_bounded(get_model_path, monkeypatch):
    monkeypatch.setattr(featurizers, "MAX_CACHED_TOKENS", 4000)
    pipeline = nlpkit.load(get_model_path("ner"))
    documents = pipeline.pipe(f"Ada left Oslo w{index}x" for index in count())
    for index, document in enumerate(islice(documents, 10_000)):
        assert document.words[-1] == f"w{index}x"
        assert document.tags[0] == "B-PER"
    embeddings, _ = pipeline.featurizer.embed_tokens([["Ada"]], pipeline.runner)
    assert len(embeddings) <= 4000


def test_threads_share_a_pipeline(get_model_path, monkeypatch):
    monkeypatch.setattr(featurizers, "MAX_CACHED_TOKENS", 8)  # forces frequent cache resets
    sentences = synthetic_data.create_inputs("ner", 300)
    expected = synthetic_data.predict_dicts(nlpkit.load(get_model_path("ner")), sentences)
    with ThreadPoolExecutor(4) as pool:
        documents = pool.map(nlpkit.load(get_model_path("ner")), sentences)
    synthetic_data.assert_close([document.to_dict() for document in documents], expected)


@pytest.mark.parametrize("model_name", synthetic_data.SYNTHETIC_TASKS)
def test_pipelines_can_be_pickled(get_model_path, model_name):
    pipeline, items = (
        nlpkit.load(get_model_path(model_name)),
        synthetic_data.create_inputs(model_name, 3),
    )
    expected = synthetic_data.predict_dicts(pipeline, items)
    assert synthetic_data.predict_dicts(pickle.loads(pickle.dumps(pipeline)), items) == expected


def test_another_process_takes_a_pipeline_and_returns_its_result(ner):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert get_entities(pool.submit(ner, SENTENCE).result()) == get_entities(ner(SENTENCE))


def test_notebook_html_is_escaped(ner):
    html = ner("<script>Ada</script> left Oslo.")._repr_html_()
    assert "<script>" not in html
    assert "Oslo <small><b>LOC" in html


def test_predicting_needs_no_torch_and_changes_no_global_state(run_python, get_model_path):
    script = f"""
import logging, os, random, signal, sys, warnings
import numpy
def get_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return repr([handlers, dict(os.environ), logging.root.handlers, logging.root.level,
                 random.getstate(), numpy.random.get_state(), numpy.geterr(), warnings.filters])
before = get_state()
import nlpkit
nlpkit.load({get_model_path("ner")!r})("Ada left.").entities
nlpkit.load({get_model_path("classify")!r})("Great.")
nlpkit.load({get_model_path("translate")!r})("One.")
print(get_state() == before, [name for name in ("torch", "onnx", "sklearn") if name in sys.modules])
"""
    assert run_python("-c", script).strip() == "True []"
