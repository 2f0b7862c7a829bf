"""Beam search against exhaustive search over the outputs of a small random decoder."""

from itertools import product

import numpy as np
import pytest

from nlpkit.inference.batching import softmax
from nlpkit.inference.beam_search import Beam, beam_search, constrain_symbols, favor_continuations
from nlpkit.text.subwords import BOS_ID, EOS_ID, UNK_ID

VOCAB_SIZE, MAX_LENGTH, SENTENCE_COUNT = 6, 3, 5
REGULAR_IDS = range(3, VOCAB_SIZE)


@pytest.fixture(params=range(5))
def decoder(request):
    rng = np.random.default_rng(request.param)
    embedding, recurrent_weights, output = rng.normal(size=(3, VOCAB_SIZE, VOCAB_SIZE))
    bias = 2.0 * (np.arange(VOCAB_SIZE) == UNK_ID)  # often the likeliest, and never allowed

    def decode_step(ids, context, state):
        state = np.tanh(embedding[ids] + context + state @ recurrent_weights)
        return np.log(softmax(state @ output + bias)), state

    return decode_step, *rng.normal(size=(2, SENTENCE_COUNT, VOCAB_SIZE))


def run_search(decode_step, context, state, beam_size, *options, margin=np.inf):
    return beam_search(decode_step, [context], [state], Beam(beam_size, margin), *options)


def compute_log_probs(decoder, row, prefix):
    decode_step, context, state = decoder
    state = state[[row]]
    for token_id in BOS_ID, *prefix:
        scores, state = decode_step(np.array([token_id]), context[[row]], state)
    return scores[0]


@pytest.mark.parametrize("penalty", [0, 0.6, 1])
def test_a_wide_beam_ranks_every_output(decoder, penalty):
    outputs = [
        list(ids) for n in range(1, MAX_LENGTH + 1) for ids in product(REGULAR_IDS, repeat=n)
    ]
    for row, actual in enumerate(run_search(*decoder, 60, penalty, MAX_LENGTH)):
        expected = [
            sum(
                compute_log_probs(decoder, row, ids[:i])[token_id]
                for i, token_id in enumerate([*ids, EOS_ID])
            )
            / (len(ids) + 1) ** penalty
            for ids in outputs
        ]
        assert [h.token_ids for h in actual] == [outputs[i] for i in np.argsort(expected)[::-1]]
        assert [h.score for h in actual] == pytest.approx(sorted(expected, reverse=True))


def test_a_beam_of_one_is_greedy(decoder):
    for row, (actual,) in enumerate(run_search(*decoder, 1, 1.0, 8)):
        ids = []
        while len(ids) < 8:
            choices = [*REGULAR_IDS, EOS_ID] if ids else REGULAR_IDS
            token_id = max(choices, key=compute_log_probs(decoder, row, ids).__getitem__)
            if token_id == EOS_ID:
                break
            ids.append(token_id)
        assert actual.token_ids == ids


@pytest.mark.parametrize("margin", [0.5, 1.5])
def test_pruning_equals_a_search_of_one_hypothesis_at_a_time(decoder, margin):
    for row, actual in enumerate(run_search(*decoder, 60, 1, MAX_LENGTH, margin=margin)):
        active, finished = [(0, [])], []
        for length in range(1, MAX_LENGTH + 2):
            scored = [(score + compute_log_probs(decoder, row, ids), ids) for score, ids in active]
            finished += [(scores[EOS_ID] / length, ids) for scores, ids in scored if ids]
            active = [(scores[i], [*ids, i]) for scores, ids in scored for i in REGULAR_IDS]
            best_score = max([s for s, _ in active] + [s * length for s, _ in finished])
            active = [item for item in active if item[0] > best_score - margin]
        assert [h.token_ids for h in actual] == [ids for _, ids in sorted(finished, reverse=True)]


def test_finished_sentences_leave_the_batch(decoder):
    decode_step, context, state = decoder
    row_counts = []

    def count_rows(ids, *arrays):
        row_counts.append(len(ids))
        return decode_step(ids, *arrays)

    batched = run_search(count_rows, context, state, 3, 1.0, 12)
    batched_row_count = sum(row_counts)
    row_counts.clear()
    unbatched = [
        run_search(count_rows, context[[i]], state[[i]], 3, 1.0, 12)[0]
        for i in range(SENTENCE_COUNT)
    ]
    assert [[h.token_ids for h in hypotheses] for hypotheses in batched] == [
        [h.token_ids for h in hypotheses] for hypotheses in unbatched
    ]
    assert batched_row_count == sum(row_counts)


SYMBOL_IDS = [3, 4]
REQUIRED_SYMBOLS = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [1, 1]], bool)


def run_constrained_search(decode_step, context, state, beam_size, max_length):
    states = [state, REQUIRED_SYMBOLS, np.full(SENTENCE_COUNT, max_length)]
    return beam_search(
        constrain_symbols(decode_step), [context], states, Beam(beam_size, np.inf), 1, max_length
    )


def has_required_symbols(ids, row):
    return [ids.count(symbol_id) for symbol_id in SYMBOL_IDS] == REQUIRED_SYMBOLS[row].tolist()


def test_a_wide_constrained_beam_ranks_every_valid_output(decoder):
    def compute_score(row, ids):
        total = 0
        for index, token_id in enumerate([*ids, EOS_ID]):
            probabilities = np.exp(compute_log_probs(decoder, row, ids[:index]))
            total += np.log(
                probabilities[token_id] + probabilities[EOS_ID] * (token_id in SYMBOL_IDS)
            )
        return total / (len(ids) + 1)

    outputs = [list(ids) for n in range(1, 5) for ids in product(REGULAR_IDS, repeat=n)]
    for row, actual in enumerate(run_constrained_search(*decoder, 90, 4)):
        valid = [ids for ids in outputs if has_required_symbols(ids, row)]
        expected = sorted(((compute_score(row, ids), ids) for ids in valid), reverse=True)
        assert [h.token_ids for h in actual] == [ids for _, ids in expected]
        assert [h.score for h in actual] == pytest.approx([score for score, _ in expected])


@pytest.mark.parametrize("beam_size", [1, 2, 5])
@pytest.mark.parametrize("max_length", [2, 3, 12])
def test_every_constrained_output_has_each_required_symbol_once(decoder, beam_size, max_length):
    for row, hypotheses in enumerate(run_constrained_search(*decoder, beam_size, max_length)):
        assert hypotheses
        assert all(has_required_symbols(h.token_ids, row) for h in hypotheses)


def test_a_continuation_bonus_equals_a_higher_logit():
    logits = np.random.default_rng(0).normal(size=(3, VOCAB_SIZE))
    candidate_ids, predecessors = np.array([[4, 5]] * 3), np.array([[3, 3], [3, -1], [3, 3]])
    step = favor_continuations(lambda *arrays: (np.log(softmax(logits)), *arrays[-2:]))
    remaining_counts = np.array([[1, 0.5], [1, 1], [0, 1]])
    arrays = predecessors, None, candidate_ids, None, remaining_counts
    actual, _, _ = step(np.array([3, 4, 3]), *arrays)
    logits[[0, 0, 2], [4, 5, 5]] += 3
    assert actual == pytest.approx(np.log(softmax(logits)))
