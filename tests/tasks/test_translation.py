"""A user's translator, trained on pairs without numbers or markup."""

import random
from itertools import product

import pytest

import nlpkit

NOUNS = {"dog": "hund", "cat": "katze", "bird": "vogel", "fish": "fisch", "horse": "pferd"}
NOUNS |= {"cow": "kuh", "goat": "ziege", "mouse": "maus", "bear": "bär", "duck": "ente"}
VERBS = {"sees": "sieht", "finds": "findet", "likes": "mag", "hears": "hört", "bites": "beißt"}
PAIRS = [
    (f"The {a} {verb} a {b}.", f"Der {NOUNS[a]} {VERBS[verb]} ein {NOUNS[b]}.")
    for a, verb, b in product(NOUNS, VERBS, NOUNS)
]
random.Random(0).shuffle(PAIRS)
SETTINGS = {"hidden_size": 32, "embedding_size": 32, "decoder_size": 48, "dropout": 0, "epochs": 7}


def train_translator(pairs, dev, **settings):
    options = SETTINGS | {"threads": 1, "quiet": True, "learning_rate": 0.015} | settings
    return nlpkit.train("translate", pairs, dev=dev, **options)


@pytest.fixture(scope="module")
def translator():
    return train_translator(PAIRS[60:], PAIRS[:60], epochs=11)


@pytest.mark.parametrize("beam", [1, 5])
@pytest.mark.parametrize("value", ["{total}", "%s", "412", "mira@example.com", "北京", "😊"])
def test_a_value_comes_through_once(translator, value, beam):
    for text in f"The {value} sees a cat.", f"The dog finds {value}", f"Zork {value} grue blorb.":
        assert translator(text, beam=beam).translation.count(value) == 1


def test_a_slot_takes_the_position_of_its_word(translator):
    assert translator("The {name} sees a cat.").translation == "Der {name} sieht ein katze."
    actual = translator("The <b>dog</b> sees a cat.").translation
    assert actual == "Der <b>hund</b> sieht ein katze."


def test_a_sentence_can_have_more_slots_than_slot_tokens(translator):
    values = [f"{{v{index}}}" for index in range(30)]
    for item in translator(" dog ".join(values), n_best=3).alternatives:
        assert [item.translation.count(value) for value in values] == [1] * 30


def test_the_final_stop_does_not_change_the_translation(translator):
    sources = [source for source, _ in PAIRS[:20]]
    with_stop, without_stop = (
        [(result.translation, result.score) for result in translator.pipe(texts)]
        for texts in (sources, [source[:-1] for source in sources])
    )
    assert with_stop == without_stop


def test_a_single_word_gets_a_word(translator):
    assert [translator(word).translation for word in NOUNS] == list(NOUNS.values())


def test_clauses_and_lines_are_kept(translator):
    first, second = "The dog sees a cat", "The bird finds a fish"
    expected = "Der hund sieht ein katze", "Der vogel findet ein fisch"
    assert translator(f"{first}\n{second}").translation == "{}.\n{}.".format(*expected)
    assert translator(f"{first}, {second}.").translation == "{}, {}.".format(*expected)


def test_unfamiliar_input_is_withheld(translator):
    texts = ["The dog sees a cat.", "Quarterly revenue exceeded analysts' forecasts.", ""]
    familiar, unfamiliar, empty = translator.pipe(texts, min_score=0.5, n_best=2)
    assert familiar.translation == familiar.alternatives[0].translation
    assert (unfamiliar.translation, unfamiliar.alternatives) == (None, [])
    assert empty.translation == ""
    assert translator(texts[1]).translation


def test_the_stop_follows_the_source_in_a_corpus_of_interface_strings():
    pairs = [pair if i % 2 else (pair[0][:-1], pair[1][:-1]) for i, pair in enumerate(PAIRS)]
    translator = train_translator(pairs[60:], pairs[:60], epochs=4)
    without_stop = translator("The dog sees a cat").translation
    assert not without_stop.endswith(".")
    assert translator("The dog sees a cat.").translation == f"{without_stop}."


def test_dev_coverage_sets_the_default_and_evaluate_reports_both_scores():
    dev = PAIRS[:40] + [(f"Zork grue {noun} blorb.", "Ganz andere Worte hier.") for noun in NOUNS]
    translator = train_translator(PAIRS[60:], dev, epochs=4, dev_coverage=0.8)
    sources = [source for source, _ in dev]
    assert [r.translation is None for r in translator.pipe(sources)] == [False] * 40 + [True] * 10
    outputs = [result.translation for result in translator.pipe(sources, min_score=0)]
    evaluation = nlpkit.evaluate(translator, zip(sources, outputs, strict=True))
    assert evaluation.details["withheld"] == 10
    assert evaluation.score < evaluation.details["score_with_nothing_withheld"] == 100


def test_dictionary_entries_beyond_the_limit_are_translated():
    entries = [(f"{a}{b}", f"{NOUNS[a]} {NOUNS[b]}") for a, b in product(NOUNS, repeat=2)]
    translator = train_translator(
        PAIRS[60:] + entries, PAIRS[:60], max_dictionary_pairs=5, epochs=1
    )
    assert [(word, translator(word).translation) for word, _ in entries] == entries
