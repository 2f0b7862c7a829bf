"""Spelling variants of one text reach every model as the same features."""

import pytest

from nlpkit.text.features import extract_features, get_token_keys
from nlpkit.text.ngrams import count_ngrams
from nlpkit.text.tokenizer import restore_apostrophes, tokenize_words


def get_features(text):
    tokens = tokenize_words(text)
    features = extract_features("words", get_token_keys("words", tokens), ["pretrained", "shape"])
    return features, count_ngrams([tokens]).hashes.tolist()


@pytest.mark.parametrize("apostrophe", "’‘ʼ´`′＇")
@pytest.mark.parametrize("text", ["It isn't good.", "O'Neil's sure we'll go", "I CAN'T, I'M OUT"])
def test_apostrophe_variants(text, apostrophe):
    assert get_features(text.replace("'", apostrophe)) == get_features(text)


@pytest.mark.parametrize(
    "text", ["I don't, won't and haven't.", "DON'T BUY", "That's what they're for", "Shouldn't"]
)
def test_missing_apostrophes(text):
    assert get_features(text.replace("'", "")) == get_features(text)


@pytest.mark.parametrize("text", ["Windows NT", "re : size S", "were well", "` s ` or `` so"])
def test_words_that_resemble_contractions_are_unchanged(text):
    assert restore_apostrophes(tokenize_words(text)) == text.split()


@pytest.mark.parametrize(
    ("variant", "expected"),
    [("👍🏽👎🏿", "👍👎"), ("❤\ufe0f", "❤"), ("🤦🏻\u200d♀\ufe0f", "🤦"), ("✌\ufe0f🏾", "✌")],
)
def test_emoji_variants(variant, expected):
    assert get_features(f"So {variant}!") == get_features(f"So {expected}!")
