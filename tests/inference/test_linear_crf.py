import random
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from nlpkit.inference.linear_crf import LinearCRF, fit_linear_crf

WORDS = ["Ada", "ada", "left", "Oslo", "猫", "42", "!"]


def create_examples(seed, state_count):
    rng = random.Random(seed)
    sequences = [rng.choices(WORDS, k=rng.randint(1, 4)) for _ in range(12)]
    return sequences, [[WORDS.index(word) % state_count for word in words] for words in sequences]


def compute_path_probability(crf, words, states):
    """Enumerate every path."""
    emissions, boundary = crf.compute_emissions([words]), len(crf.transitions) - 1

    def score_path(path):
        moves = crf.transitions[[boundary, *path], [*path, boundary]]
        return emissions[np.arange(len(path)), list(path)].sum() + moves.sum()

    paths = product(range(boundary), repeat=len(words))
    return np.exp(score_path(states) - logsumexp(list(map(score_path, paths))))


@pytest.mark.parametrize("seed", range(3))
def test_fitting_makes_the_training_paths_probable(seed):
    sequences, targets = create_examples(seed, 3)
    crf = LinearCRF(fit_linear_crf(sequences, targets, np.zeros((4, 4))))
    for words, states in zip(sequences, targets, strict=True):
        assert compute_path_probability(crf, words, states) > 0.95


def test_an_ambiguous_word_gets_its_empirical_distribution():
    crf = LinearCRF(fit_linear_crf([["a"]] * 40, [[0]] * 30 + [[1]] * 10, np.zeros((3, 3))))
    assert compute_path_probability(crf, ["a"], [0]) == pytest.approx(0.75, abs=0.01)


def test_emissions_do_not_depend_on_the_batch():
    sequences, targets = create_examples(0, 3)
    crf = LinearCRF(fit_linear_crf(sequences, targets, np.zeros((4, 4))))
    expected = np.concatenate([crf.compute_emissions([words]) for words in sequences])
    np.testing.assert_array_equal(crf.compute_emissions(sequences), expected)


def test_an_update_adds_a_state_and_keeps_the_old_weights():
    sequences, targets = create_examples(0, 2)
    initial = LinearCRF(fit_linear_crf(sequences, targets, np.zeros((3, 3))))
    crf = LinearCRF(fit_linear_crf([["$$"]], [[2]], np.zeros((4, 4)), initial))
    assert compute_path_probability(crf, ["$$"], [2]) > 0.9
    for words, states in zip(sequences, targets, strict=True):
        assert compute_path_probability(crf, words, states) > 0.5


def test_weights_are_found_by_hash():
    rng = np.random.default_rng(0)
    hashes = np.unique(np.r_[0, 31, 32, 2**22 - 1, rng.integers(300, size=100)]).astype(np.uint32)
    values = np.arange(1, len(hashes) + 1)
    tables = {"crf_hashes": hashes, "crf_indices": values - 1, "crf_weights": values}
    crf = LinearCRF(tables | {"crf_transitions": np.zeros((2, 2))})
    queries = np.r_[:400, 2**22 - 2, 2**22 - 1].astype(np.uint32)
    value_by_hash = dict(zip(hashes.tolist(), values.tolist(), strict=True))
    expected = [[value_by_hash.get(query, 0)] for query in queries.tolist()]
    assert crf.get_weights(queries).tolist() == expected
