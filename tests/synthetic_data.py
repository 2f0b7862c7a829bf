"""Small synthetic corpora that a tiny model learns in a second or two."""

import math
import random
from typing import NamedTuple

import numpy as np

from nlpkit.corpus.audio import compute_log_mel

PEOPLE = [["Ada"], ["Mira", "Holt"], ["Tom"], ["Zoë", "van", "Berg"], ["Kofi"]]
LOCATIONS = [["Oslo"], ["New", "York"], ["Lima"], ["Cape", "Town"]]
VERBS = ["left", "visited", "likes", "saw"]
POSITIVE_WORDS = ["great", "lovely", "superb"]
NEGATIVE_WORDS = ["awful", "dull", "broken"]
NOUNS = ["film", "phone", "hotel", "book"]
GERMAN_NUMBERS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf"}
TONE_FREQUENCIES = {"low": 300, "middle": 1000, "high": 3000}
CHINESE_WORDS = {
    "PROPN": ["小明", "王老师", "李华"],
    "VERB": ["喜欢", "买", "看见"],
    "NOUN": ["苹果", "书", "自行车", "猫"],
    "PUNCT": ["。", "！"],
}


def _create_ner_example(rng):
    def create_span(choices, label):
        name = rng.choice(choices)
        return [(word, f"{'I' if i else 'B'}-{label}") for i, word in enumerate(name)]

    rows = [*create_span(PEOPLE, "PER"), (rng.choice(VERBS), "O"), *create_span(LOCATIONS, "LOC")]
    rows += [("today", "O")] * rng.randint(0, 1) + [(".", "O")]
    return [word for word, _ in rows], [tag for _, tag in rows]


def _create_pos_example(rng):
    adjectives = rng.sample(POSITIVE_WORDS + NEGATIVE_WORDS, rng.randint(0, 2))
    words = [rng.choice(PEOPLE)[0], rng.choice(VERBS), "the", *adjectives, rng.choice(NOUNS)]
    return words, ["PROPN", "VERB", "DET", *["ADJ"] * len(adjectives), "NOUN"]


def _create_chinese_example(rng):
    return [rng.choice(words) for words in CHINESE_WORDS.values()], list(CHINESE_WORDS)


def _create_review(rng):
    label = rng.choice(["positive", "negative"])
    adjective = rng.choice(POSITIVE_WORDS if label == "positive" else NEGATIVE_WORDS)
    start = rng.choice(["The", "This", "My", "Honestly, that"])
    return f"{start} {rng.choice(NOUNS)} is {'very ' * rng.randint(0, 2)}{adjective}.", label


def _create_rating(rng):
    text, label = _create_review(rng)
    return text, (1 + text.count("very")) * (1.0 if label == "positive" else -1.0)


def _create_motion_example(rng):
    label, steps = rng.choice(["up", "down"]), rng.randint(4, 12)
    slope = 1 if label == "up" else -1
    return np.array([[slope * i + rng.random(), rng.random()] for i in range(steps)]), label


def _create_translation_pair(rng):
    words = rng.choices(list(GERMAN_NUMBERS), k=rng.randint(1, 3))
    return " ".join(words).capitalize() + ".", " ".join(
        GERMAN_NUMBERS[word] for word in words
    ) + "."


def create_tone(name, seconds=0.2):
    return 0.5 * np.sin(
        2 * math.pi * TONE_FREQUENCIES[name] * np.arange(int(16000 * seconds)) / 16000
    )


def _create_audio_example(rng):
    name = rng.choice(list(TONE_FREQUENCIES))
    return compute_log_mel(create_tone(name, rng.uniform(0.1, 0.3)), 16000), name


def _create_text_line(rng):
    return f"{rng.choice(PEOPLE)[0]} {rng.choice(VERBS)} the {rng.choice(NOUNS)} today."


class SyntheticTask(NamedTuple):
    task: str
    create_example: object
    settings: dict
    is_passing_score: object  # whether a dev score shows that the model has learned


_DECODER_SETTINGS = {"decoder_size": 48, "batch_size": 16}
SYNTHETIC_TASKS = {
    "ner": SyntheticTask("tag", _create_ner_example, {}, lambda score: score > 95),
    "pos": SyntheticTask("tag", _create_pos_example, {}, lambda score: score > 95),
    "chinese": SyntheticTask("tag", _create_chinese_example, {}, lambda score: score > 95),
    "classify": SyntheticTask("classify", _create_review, {}, lambda score: score > 95),
    "motion": SyntheticTask("classify", _create_motion_example, {}, lambda score: score > 95),
    "regress": SyntheticTask("regress", _create_rating, {}, lambda score: score > 0.9),
    "translate": SyntheticTask(
        "translate",
        _create_translation_pair,
        {**_DECODER_SETTINGS, "epochs": 14, "metric": "chrf"},
        lambda s: s > 70,
    ),
    "transcribe": SyntheticTask(
        "transcribe", _create_audio_example, _DECODER_SETTINGS, lambda score: score > 95
    ),
    # Repeating the last value has an error of 7.
    "forecast": SyntheticTask(
        "forecast", None, {"window": 8, "horizon": 3}, lambda score: score < 2
    ),
    # The true perplexity is 2.1; a uniform distribution over the words has 16.
    "lm": SyntheticTask(
        "lm", _create_text_line, {"bptt": 12, "batch_size": 8}, lambda score: score < 3.5
    ),
}
TINY_SETTINGS = {
    "hidden_size": 24,
    "embedding_size": 24,
    "epochs": 5,
    "dropout": 0.05,
    "learning_rate": 0.01,
}


def create_examples(name, count=200, seed=0):
    if name == "forecast":
        return [50 + 10 * math.sin(math.pi * step / 6 + seed) for step in range(count)]
    rng = random.Random(seed)
    return [SYNTHETIC_TASKS[name].create_example(rng) for _ in range(count)]


def create_inputs(name, count=12):
    """Return inputs for prediction."""
    if name == "forecast":
        return [create_examples(name, 8 + extra, extra) for extra in range(count)]
    if name == "lm":
        return [line[: 4 + 3 * i] for i, line in enumerate(create_examples(name, count, 2))]
    return [item for item, _ in create_examples(name, count, 2)]


def predict_dicts(pipeline, inputs):
    options = {"temperature": 0} if pipeline.task == "lm" else {}
    return [result.to_dict() for result in pipeline.pipe(inputs, **options)]


def get_train_arguments(name, **settings):
    """Return the keyword arguments of `nlpkit.train`."""
    spec = SYNTHETIC_TASKS[name]
    data = {
        "task": spec.task,
        "data": create_examples(name),
        "dev": create_examples(name, 30, seed=1),
    }
    return (
        data
        | TINY_SETTINGS
        | spec.settings
        | {"threads": 1, "quiet": True, "device": "cpu"}
        | settings
    )


def assert_close(actual, expected, tolerance=1e-4):
    """Assert that two results are equal, with floats compared within `tolerance`."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        actual, expected = list(actual.values()), [expected[key] for key in actual]
    if isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_close(actual_item, expected_item, tolerance)
    elif isinstance(expected, float):
        assert math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance)
    else:
        assert actual == expected
