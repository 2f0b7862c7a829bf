import random
from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from nlpkit.inference.tfidf import TfidfFeatures
from nlpkit.text.ngrams import count_ngrams
from nlpkit.text.subwords import UNK_ID, SubwordTokenizer

rng = random.Random(0)
TEXTS = [rng.choices(["a", "ab", "Ab", "好", "abc", "!"], k=rng.randint(1, 9)) for _ in range(30)]


def get_character_ngrams(tokens, lengths=(2, 3, 4, 5)):
    line = f" {' '.join(tokens).lower()} "
    return [line[i : i + n] for n in lengths for i in range(len(line) - n + 1)]


def get_word_ngrams(tokens):
    words = [*(token.lower() for token in tokens), ""]
    return [*words, *map("|".join, pairwise(words))]


@pytest.mark.parametrize("lengths", [(2, 3, 4, 5), (3,)])
def test_tfidf_gram_matrix_matches_scikit_learn(lengths):
    hashes, frequencies = np.unique(count_ngrams(TEXTS, lengths).hashes, return_counts=True)
    idf = 1 + np.log((1 + len(TEXTS)) / (1 + frequencies))
    actual = TfidfFeatures(hashes, idf, lengths).build_matrix(TEXTS).toarray()
    vectorizers = [
        TfidfVectorizer(analyzer=a, sublinear_tf=True)
        for a in (partial(get_character_ngrams, lengths=lengths), get_word_ngrams)
    ]
    expected = np.hstack([vectorizer.fit_transform(TEXTS).toarray() for vectorizer in vectorizers])
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-5)


def test_ngram_counts_are_independent_of_the_batch():
    batched = count_ngrams(TEXTS)
    for index, tokens in enumerate(TEXTS):
        mask = batched.texts == index
        assert batched.hashes[mask].tolist() == count_ngrams([tokens]).hashes.tolist()
        expected = [
            *Counter(get_character_ngrams(tokens)).values(),
            *Counter(get_word_ngrams(tokens)).values(),
        ]
        assert sorted(batched.counts[mask]) == sorted(expected)


def test_subwords_keep_chinese_punctuation_and_any_alphabet():
    texts = ["你好，世界！真的吗？", "".join(map(chr, range(0x4E00, 0x5200))), "a <unk> </s> b"]
    subwords = SubwordTokenizer.train_model(texts, size=10)
    assert [subwords.decode(subwords.encode(text)) for text in texts] == texts


def test_subword_training_includes_long_lines():
    subwords = SubwordTokenizer.train_model(["zebra " * 2000, "a b"], size=100)
    assert subwords.get_pieces("zebra") == ["▁zebra"]


def test_unseen_characters_are_unknown_without_byte_fallback():
    assert UNK_ID in SubwordTokenizer.train_model(["a b"], 100).encode("é")
    tokenizer = SubwordTokenizer.train_model(["a b"], 100, byte_fallback=True)
    assert tokenizer.decode(tokenizer.encode("é 好")) == "é 好"
