import numpy as np
import pytest
from untrained_models import create_tiny_objective

from nlpkit.text.vocabulary import UNK_ID
from nlpkit.training.word_dropout import WordDropout

WORD, SHAPE, SUFFIX, FROZEN = range(4)
FEATURES = np.array([[1, 1, 1, 1], [2, 1, 2, 2], [3, 2, 3, 3], [4, 2, 4, 4], [5, 1, 5, 5]])
# Rows 0 to 3 occur in 1, 3, 9 and 20 segments of 1,000 tokens. Row 4 fills the rest.
SEGMENT_COUNTS = np.array([1, 3, 9, 20, 20])
SEGMENTS = np.full((20, 1000), 4)
SEGMENTS[:, :4] = np.where(np.arange(20)[:, None] < SEGMENT_COUNTS[:4], np.arange(4), 4)
SEGMENTS[0, 500:] = 0  # repetitions within a segment do not count


def sample_features(alpha, substitution_rate=0):
    """Return [samples, rows, columns]."""
    dropout = WordDropout(FEATURES, FROZEN, SEGMENTS.ravel(), alpha, substitution_rate)
    rows = np.tile(np.arange(len(FEATURES)), 20_000)
    return dropout(rows, np.random.default_rng(0)).reshape(-1, *FEATURES.shape)


@pytest.mark.parametrize("alpha", [0, 0.5, 2])
def test_drop_probability_decreases_with_segment_frequency(alpha):
    drop_rates = (sample_features(alpha) == UNK_ID).mean(axis=0)
    assert drop_rates[:, WORD] == pytest.approx(alpha / (alpha + SEGMENT_COUNTS), abs=0.015)
    # Each feature has its own frequency: both shapes occur in all 20 segments.
    assert drop_rates[:, SHAPE] == pytest.approx(alpha / (alpha + 20), abs=0.015)
    assert not drop_rates[:, FROZEN].any()


def test_substitution_uses_a_word_of_the_same_shape():
    features = FEATURES.copy()
    features[:, SUFFIX] = features[
        :, SHAPE
    ]  # frequent, so it mostly remains when a word is dropped
    features[0, SUFFIX] = 2  # except that row 0 has the suffix of the other shape
    dropout = WordDropout(features, FROZEN, SEGMENTS.ravel(), alpha=1, substitution_rate=0.5)
    samples = dropout(np.zeros(20_000, dtype=int), np.random.default_rng(0))
    assert set(samples[:, SHAPE]) == {UNK_ID, 1}
    assert set(samples[:, FROZEN]) == {1}
    is_substituted = samples[:, SUFFIX] == 1
    assert set(samples[is_substituted, WORD]) == {UNK_ID}
    # Substitution takes draws below 0.5 * 1/2, the suffix is dropped below 1/21, and 2 of the 3
    # words with this shape have suffix 1.
    assert is_substituted.mean() == pytest.approx((0.25 - 1 / 21) * 2 / 3, abs=0.01)


@pytest.mark.parametrize("alpha", [0, 5])
def test_word_dropout_alpha_applies_to_training_batches(alpha):
    objective, batches = create_tiny_objective("pos", word_dropout_alpha=alpha), []
    embedder = objective.network.embedder
    embedder.register_forward_pre_hook(lambda _, inputs: batches.append(inputs[0].numpy()))
    objective(np.arange(40), np.random.default_rng(0))
    drop_rate = (batches[0][:, WORD] == UNK_ID).mean()
    assert drop_rate == pytest.approx(alpha / (alpha + 1), abs=0.2)  # the corpus is one segment
