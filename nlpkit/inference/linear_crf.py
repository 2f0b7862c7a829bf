"""A linear-chain CRF over hashed sparse features, which is ensembled with a tagger's network.

From a few hundred sentences it generalizes better than a network trained from scratch.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, count
from operator import iadd

import numpy as np

from nlpkit.inference.batching import Array, batch_by_length, get_lengths, get_padded_indices
from nlpkit.inference.crf import Posterior
from nlpkit.text.features import extract_features
from nlpkit.text.vocabulary import hash_strings

# A template is a conjunction of token features, each with its offset from the current token.
# A template's index and the hash function are part of the model format.
_TEMPLATES = [
    *([(name, offset)] for name in ("word", "shape") for offset in range(-2, 3)),
    *([(f"{side}{length}", 0)] for side in ("prefix", "suffix") for length in range(1, 5)),
    *([("suffix3", offset)] for offset in (-1, 1)),
    *([("word", offset), ("word", offset + 1)] for offset in (-1, 0)),
    [("shape", -1), ("shape", 0), ("shape", 1)],
]
_WINDOW_RADIUS = 2
_HASH_BITS = 22
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_MAX_WEIGHT_COUNT = 8_000_000  # features times states, since prediction uses a dense matrix
_L2_PENALTY = 0.005
_MAX_ITERATIONS = 35
_BATCH_TOKEN_COUNT = 4096

Sequences = Sequence[Sequence[str]]


class LinearCRF:
    def __init__(self, tables: dict[str, Array]) -> None:
        self.transitions, self.hashes = tables["crf_transitions"], tables["crf_hashes"]
        # A bitmap of the sorted hashes, with a running count per word, stays in the CPU cache.
        self._bitmap = np.zeros(1 << _HASH_BITS - 5, np.uint32)
        np.bitwise_or.at(self._bitmap, self.hashes >> 5, np.uint32(1) << (self.hashes & 31))
        self._counts = np.bitwise_count(self._bitmap).cumsum(dtype=np.int32)
        self._weights = np.zeros((len(self.hashes) + 1, len(self.transitions) - 1), np.float32)
        self._weights[1:].flat[tables["crf_indices"]] = tables["crf_weights"]

    def get_weights(self, hashes: Array) -> Array:
        """Return [hashes, states], with zeros for unseen features."""
        words = hashes >> 5
        high_bits = self._bitmap.take(words) >> (hashes & 31)  # the lowest is that of the hash
        rows = self._counts.take(words) - np.bitwise_count(high_bits >> 1)
        return self._weights.take(rows * (high_bits & 1), axis=0)  # row 0 is zero

    def compute_emissions(self, sequences: Sequences) -> Array:
        """Return [tokens, states] for the concatenated `sequences`."""
        emissions: Array = reduce(iadd, map(self.get_weights, _iter_feature_hashes(sequences)))
        return emissions


def _iter_feature_hashes(sequences: Sequences) -> Iterator[Array]:
    """Yield one array [tokens] per template."""
    padding = [""] * _WINDOW_RADIUS
    tokens = [*padding, *chain.from_iterable([*sequence, *padding] for sequence in sequences)]
    type_ids = dict(zip(dict.fromkeys(tokens), count()))
    token_types = np.fromiter(map(type_ids.__getitem__, tokens), np.intp, len(tokens))
    names = {name for template in _TEMPLATES for name, _ in template}
    token_hashes = {
        name: np.fromiter(hash_strings(values), np.uint32, len(values))[token_types]
        for name, values in extract_features("words", list(type_ids), names).items()
    }
    sequence_indices = np.arange(len(sequences)).repeat(get_lengths(sequences))
    positions = np.arange(len(sequence_indices)) + _WINDOW_RADIUS * (sequence_indices + 1)
    for index, template in enumerate(_TEMPLATES, 1):
        hashes = np.full(len(positions), index * int(_HASH_MULTIPLIER) % 2**32, np.uint32)
        for name, offset in template:
            hashes = (hashes ^ token_hashes[name].take(positions + offset)) * _HASH_MULTIPLIER
        yield hashes >> 32 - _HASH_BITS


class _Likelihood:
    """The negative log-likelihood of fixed state sequences, as a function of the scores."""

    def __init__(self, targets: Sequence[Sequence[int]], constraints: Array) -> None:
        lengths, boundary = get_lengths(targets), len(constraints) - 1
        starts, self._constraints = lengths.cumsum() - lengths, constraints
        self.states = np.fromiter(chain.from_iterable(targets), np.intp)
        self._batches = [
            (get_padded_indices(starts[batch], lengths[batch]), lengths[batch])
            for batch in batch_by_length(
                lengths.argsort(), lengths, _BATCH_TOKEN_COUNT, len(lengths)
            )
        ]
        path = np.r_[boundary, np.insert(self.states, lengths.cumsum(), boundary)]
        self.transition_counts = np.zeros(constraints.shape)
        np.add.at(self.transition_counts, (path[:-1], path[1:]), 1)

    def __call__(self, emissions: Array, transitions: Array) -> tuple[float, Array, Array]:
        """Return the loss and its gradients, for emissions [tokens, states]."""
        gold = np.arange(len(self.states)), self.states
        loss = -emissions[gold].sum() - (transitions * self.transition_counts).sum()
        emission_gradient, transition_gradient = np.empty(emissions.shape), -self.transition_counts
        for indices, lengths in self._batches:
            posterior = Posterior(emissions[indices], transitions + self._constraints, lengths)
            mask = np.arange(len(indices))[:, None] < lengths
            loss += posterior.compute_log_partition().sum()
            emission_gradient[indices[mask]] = posterior.compute_marginals()[mask]
            transition_gradient += posterior.compute_expected_transitions()
        emission_gradient[gold] -= 1
        return float(loss), emission_gradient, transition_gradient


def fit_linear_crf(
    sequences: Sequences,
    targets: Sequence[Sequence[int]],
    constraints: Array,
    initial: LinearCRF | None = None,
) -> dict[str, Array]:
    """Fit by L-BFGS, with an L2 penalty toward `initial`, whose states come first, or toward zero.

    Only the feature-state pairs that occur in the data are fitted.
    """
    from scipy import optimize, sparse

    likelihood, state_count = _Likelihood(targets, constraints), len(constraints) - 1
    token_hashes = np.stack(list(_iter_feature_hashes(sequences)), axis=1)
    hashes, counts = np.unique(token_hashes, return_counts=True)
    hashes = np.sort(hashes[np.argsort(-counts, kind="stable")[: _MAX_WEIGHT_COUNT // state_count]])
    hashes = np.union1d(hashes, initial.hashes) if initial else hashes
    rows, templates = np.nonzero(np.isin(token_hashes, hashes))
    columns = hashes.searchsorted(token_hashes[rows, templates])
    features = sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), (len(token_hashes), len(hashes))
    )
    indices, counts = np.unique(columns * state_count + likelihood.states[rows], return_counts=True)
    weights, transitions = np.zeros((len(hashes), state_count)), np.zeros(constraints.shape)
    if initial:
        weights[:, : len(initial.transitions) - 1] = initial.get_weights(hashes)
        transitions = pad_transitions(initial.transitions, state_count)
    prior = np.r_[weights.flat[indices], transitions.ravel()]
    # Diagonal preconditioning. Without it, many states need hundreds of iterations.
    scales = (1 + np.r_[counts, likelihood.transition_counts.ravel()]) ** -0.27

    def set_parameters(scaled_offsets: Array) -> None:
        parameters = prior + scales * scaled_offsets
        weights.flat[indices], transitions.flat = np.split(parameters, [len(indices)])

    def compute_objective(scaled_offsets: Array) -> tuple[float, Array]:
        set_parameters(scaled_offsets)
        loss, emission_gradient, transition_gradient = likelihood(features @ weights, transitions)
        gradient = np.r_[
            (features.T @ emission_gradient).flat[indices], transition_gradient.ravel()
        ]
        offsets = scales * scaled_offsets
        return loss + _L2_PENALTY * offsets @ offsets, scales * (
            gradient + 2 * _L2_PENALTY * offsets
        )

    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 5}
    result = optimize.minimize(compute_objective, 0 * prior, (), "L-BFGS-B", True, options=options)
    set_parameters(result.x)
    return {
        "crf_hashes": hashes,
        "crf_indices": np.flatnonzero(weights).astype(np.int32),
        "crf_weights": weights[weights != 0].astype(np.float16),
        "crf_transitions": transitions.astype(np.float32),
    }


def pad_transitions(transitions: Array, state_count: int) -> Array:
    """Insert zero rows and columns for new states, before the boundary state."""
    indices = np.r_[: len(transitions) - 1, state_count]
    padded = np.zeros((state_count + 1,) * 2)
    padded[np.ix_(indices, indices)] = transitions
    return padded
