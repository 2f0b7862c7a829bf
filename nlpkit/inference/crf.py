"""Viterbi and forward-backward for a batch of linear-chain CRF lattices.

Emissions are [steps, batch, states]. Transitions are [states + 1, states + 1], from row to
column, with -inf for a forbidden transition; the extra state is the sentence boundary.
"""

from itertools import pairwise

import numpy as np

from nlpkit.inference.batching import Array


def decode_viterbi(emissions: Array, transitions: Array, lengths: Array) -> Array:
    """Return the best path's states [steps, batch]. Padding has the boundary state."""
    step_count, batch_size, boundary = emissions.shape
    scores = emissions.transpose(0, 2, 1).copy()  # batch last, so that NumPy vectorizes over it
    scores[0] += transitions[boundary, :boundary, None]
    inner_transitions = transitions[:boundary, :boundary, None]
    for previous, current in pairwise(scores):
        current += np.maximum.reduce(previous[:, None] + inner_transitions)

    # Recomputing the best path's back-pointers is cheaper than storing all of them.
    path = np.full((step_count + 1, batch_size), boundary)
    incoming, mask = transitions[:boundary].T.copy(), np.arange(step_count)[:, None] < lengths
    for step in range(step_count - 1, -1, -1):
        best_states = (scores[step].T + incoming.take(path[step + 1], axis=0)).argmax(axis=1)
        np.copyto(path[step], best_states, where=mask[step])
    return path[:-1]


def decode_constrained(emissions: Array, constraints: Array, lengths: Array) -> Array:
    """Viterbi for transitions of 0 or -inf. It runs only where the argmax path is invalid."""
    step_count, batch_size, boundary = emissions.shape
    path = np.full((step_count + 2, batch_size), boundary)
    steps = np.arange(step_count + 1)[:, None]
    np.copyto(path[1:-1], emissions.argmax(axis=2), where=steps[:-1] < lengths)
    is_invalid = constraints[path[:-1], path[1:]].any(axis=0, where=steps <= lengths)
    if (columns := np.flatnonzero(is_invalid)).size:
        path[1:-1, columns] = decode_viterbi(emissions[:, columns], constraints, lengths[columns])
    return path[1:-1]


class Posterior:
    """The distribution over paths, by forward-backward with each step scaled to sum to 1."""

    def __init__(self, emissions: Array, transitions: Array, lengths: Array) -> None:
        step_count, batch_size, boundary = emissions.shape
        potentials = np.exp(transitions, dtype=np.float64)
        self._transitions = potentials[:boundary, :boundary].copy()
        max_emissions = emissions.max(axis=2, keepdims=True)
        self._emissions = np.exp(emissions - max_emissions, dtype=np.float64)

        self._forward = np.empty_like(self._emissions)
        scales, ones = np.empty((step_count, batch_size, 1)), np.ones((boundary, 1))
        incoming = potentials[boundary, :boundary]
        for forward, emission, scale in zip(self._forward, self._emissions, scales, strict=True):
            np.multiply(incoming, emission, out=forward)
            forward /= np.dot(forward, ones, out=scale)
            incoming = forward.dot(self._transitions)
        self._emissions /= scales

        self._last = (lengths - 1, np.arange(batch_size))
        final_scales = self._forward[self._last] @ potentials[:boundary, boundary:]
        self._backward = np.zeros_like(self._forward)  # stays zero in the padding
        self._backward[self._last] = potentials[:boundary, boundary] / final_scales
        for step in range(step_count - 1, 0, -1):
            outgoing = self._emissions[step] * self._backward[step]
            self._backward[step - 1] += outgoing.dot(self._transitions.T)
        self._normalizers = scales, max_emissions, final_scales

    def compute_log_partition(self) -> Array:
        """Return the log partition function [batch]."""
        scales, max_emissions, final_scales = self._normalizers
        log_scales = (np.log(scales) + max_emissions).cumsum(axis=0)[self._last]
        log_partition: Array = (log_scales + np.log(final_scales))[:, 0]
        return log_partition

    def compute_marginals(self) -> Array:
        """Return the probability of each state [steps, batch, states]; zero in the padding."""
        marginals: Array = self._forward * self._backward
        return marginals

    def compute_expected_transitions(self) -> Array:
        """Return each transition's expected count, summed over the batch."""
        boundary = len(self._transitions)
        sources = self._forward[:-1].reshape(-1, boundary)
        targets = (self._emissions[1:] * self._backward[1:]).reshape(-1, boundary)
        counts = np.zeros((boundary + 1, boundary + 1))
        counts[:-1, :-1] = sources.T @ targets * self._transitions
        counts[-1, :-1] = (self._forward[0] * self._backward[0]).sum(axis=0)
        counts[:-1, -1] = (self._forward[self._last] * self._backward[self._last]).sum(axis=0)
        return counts

    def compute_span_probabilities(self, is_allowed: Array, starts_span: Array) -> Array:
        """Return [steps, batch]: the probability that the path uses only `is_allowed` states
        [steps, batch, states] from the latest step with `starts_span` [steps, batch] to each step.
        """
        constrained = self._forward * (is_allowed & starts_span[..., None])
        continuing = self._emissions * (is_allowed & ~starts_span[..., None])
        for step in np.flatnonzero(~starts_span[1:].all(axis=1)).tolist():
            constrained[step + 1] += constrained[step].dot(self._transitions) * continuing[step + 1]
        probabilities: Array = np.einsum("sbk,sbk->sb", constrained, self._backward)
        return probabilities
