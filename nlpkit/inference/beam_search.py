"""Batched beam search. A beam size of 1 is greedy search."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nlpkit.inference.batching import Array
from nlpkit.text.subwords import BOS_ID, EOS_ID, FIRST_SYMBOL_ID, UNK_ID

# (token_ids [rows], *context, *state) -> log-probabilities [rows, vocab_size], *state
StepFunction = Callable[..., Sequence[Array]]

_CONTINUATION_BONUS = 3.0  # added to a logit


class Beam(NamedTuple):
    size: int
    # A hypothesis is pruned if its log-probability is this far below that of the best one. A
    # finished one counts too, scaled to the same length.
    pruning_margin: float = np.inf


class Hypothesis(NamedTuple):
    score: float  # log-probability / (length including EOS) ** length_penalty
    token_ids: list[int]


def beam_search(
    decode_step: StepFunction,
    context: Sequence[Array],
    state: Sequence[Array],
    beam: Beam,
    length_penalty: float,
    max_output_length: int,
) -> list[list[Hypothesis]]:
    """Return the best non-empty hypotheses, best first, for each row of the `context` arrays.

    A sentence leaves the batch once `beam.size` hypotheses are finished and no active one has a
    higher normalized score than the worst of them, or once all active ones are pruned.
    """
    beam_size, pruning_margin = beam
    sentence_indices = np.arange(len(context[0]))  # the sentences still in the batch
    finished: list[list[Hypothesis]] = [[] for _ in sentence_indices]
    min_finished_scores = np.full(len(finished), -np.inf)
    max_finished_scores = min_finished_scores.copy()
    beam_scores = np.zeros((len(finished), 1))  # [sentences, hypotheses]
    # Only the hypotheses with a finite score have a row in `prefixes` and `state`.
    prefixes = np.full((len(finished), 1), BOS_ID)  # [rows, length]

    for length in range(1, max_output_length + 2):
        is_live = beam_scores > -np.inf
        rows = is_live.cumsum().reshape(is_live.shape) - 1
        context_rows = sentence_indices[is_live.nonzero()[0]]
        inputs = prefixes[:, -1].copy(), *(array[context_rows] for array in context), *state
        log_probs, *state = decode_step(*inputs)
        eos_scores = beam_scores + log_probs[rows, EOS_ID]
        log_probs[:, [UNK_ID, BOS_ID, EOS_ID]] = -np.inf
        token_ids, token_scores = _pop_top_k(log_probs, beam_size)
        candidates = (beam_scores[..., None] + token_scores[rows]).reshape(len(rows), -1)
        if length > max_output_length:
            candidates[:] = -np.inf
        selected, beam_scores = _pop_top_k(candidates, beam_size)

        # EOS finishes a hypothesis only if it ranks among this step's top `beam_size` candidates.
        cutoff = np.sort(np.hstack([beam_scores, eos_scores]), axis=1)[:, -beam_size, None]
        is_finished = (eos_scores >= cutoff) & (eos_scores > -np.inf) & (length > 1)
        length_norm = length**length_penalty
        for row, column in np.argwhere(is_finished).tolist():
            hypotheses = finished[index := sentence_indices[row]]
            output_ids = prefixes[rows[row, column], 1:].tolist()
            hypotheses.append(Hypothesis(float(eos_scores[row, column]) / length_norm, output_ids))
            hypotheses.sort(reverse=True)
            del hypotheses[beam_size:]
            max_finished_scores[index] = hypotheses[0].score
            if len(hypotheses) == beam_size:
                min_finished_scores[index] = hypotheses[-1].score

        best_scores = np.fmax(
            beam_scores[:, 0], length_norm * max_finished_scores[sentence_indices]
        )
        is_active = beam_scores[:, 0] / length_norm > min_finished_scores[sentence_indices]
        is_kept = is_active[:, None] & (beam_scores > best_scores[:, None] - pruning_margin)
        if not is_kept.any():
            break
        columns, ranks = np.divmod(selected[is_kept], beam_size)
        parents = rows[is_kept.nonzero()[0], columns]
        prefixes = np.hstack([prefixes[parents], token_ids[parents, ranks, None]])
        is_active = is_kept[:, 0]
        sentence_indices = sentence_indices[is_active]
        beam_scores = np.where(is_kept, beam_scores, -np.inf)[is_active]
        state = [array[parents] for array in state]
    return finished


def constrain_symbols(decode_step: StepFunction) -> StepFunction:
    """Return a step function whose outputs have each required symbol once, and no other symbol.

    It has two more state arrays: the symbols that are still required [rows, symbol_count], and the
    number of tokens that may still be generated [rows].
    """

    def decode_constrained_step(token_ids: Array, *arrays: Array) -> Sequence[Array]:
        *inputs, is_required, remaining_lengths = arrays
        log_probs, *state = decode_step(token_ids, *inputs)
        columns = slice(FIRST_SYMBOL_ID, FIRST_SYMBOL_ID + is_required.shape[1])
        is_required = is_required & (token_ids[:, None] != np.r_[columns])
        # The probability of ending moves to the required symbols. Otherwise, a decoder that has
        # omitted one would invent words until the length limit.
        symbol_scores = np.logaddexp(log_probs[:, columns], log_probs[:, EOS_ID, None])
        required_counts = is_required.sum(axis=1)
        log_probs[required_counts > 0, EOS_ID] = -np.inf
        log_probs[required_counts >= remaining_lengths.clip(1)] = -np.inf
        log_probs[:, columns] = np.where(is_required, symbol_scores, -np.inf)
        return [log_probs, *state, is_required, remaining_lengths - 1]

    return decode_constrained_step


def favor_continuations(decode_step: StepFunction) -> StepFunction:
    """Return a step function that favors finishing a word whose spelling the lexicon knows.

    Its context starts with one more array: the subword that precedes each candidate in such a word.
    """

    def decode_biased_step(ids: Array, predecessors: Array, *arrays: Array) -> Sequence[Array]:
        log_probs, *state = decode_step(ids, *arrays)
        candidate_ids, remaining_counts = arrays[1], state[1]
        rows, columns = np.nonzero((predecessors == ids[:, None]) & (remaining_counts > 0))
        indices = rows, candidate_ids[rows, columns]
        gains = np.exp(log_probs[indices]) * np.expm1(_CONTINUATION_BONUS)
        log_probs[indices] += _CONTINUATION_BONUS
        log_probs[rows] -= np.log1p(np.bincount(rows, gains))[rows, None]  # normalize again
        return [log_probs, *state]

    return decode_biased_step


def _pop_top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return the columns and values of each row's `k` highest scores, and set those to -inf.

    For small `k`, repeated argmax is several times faster than argpartition.
    """
    rows = np.arange(len(scores))
    columns, values = np.empty((len(scores), k), np.int64), np.empty((len(scores), k))
    for rank in range(k):
        columns[:, rank] = best_columns = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best_columns]
        scores[rows, best_columns] = -np.inf
    return columns, values
