import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch

from nlpkit.inference.lexicon import SparseCounts, fit_lexicon_tables, select_candidates
from nlpkit.nn.decoder import Decoder
from nlpkit.settings import Settings
from nlpkit.text.subwords import BOS_ID


@pytest.fixture(params=range(3))
def pairs(request):
    rng = random.Random(request.param)
    sources = [rng.choices(range(3, 9), k=rng.randint(1, 5)) for _ in range(60)]
    return sources, [[rng.choice([s, s, s, 3]) + 10 for s in source] for source in sources]


def fit_table(sources, targets, mask=None, prior=None):
    masks = [np.ones(len(sources), bool) if mask is None else mask]
    return next(fit_lexicon_tables(sources, targets, (9, 8), masks, prior))


def get_candidates(table, sources):
    return select_candidates([table.look_up(sources)], len(sources))


def test_the_lexicon_matches_a_direct_implementation_of_em(pairs):
    prior = Counter({(4, 14): 1.0, (5, 19): 0.5})
    source_counts = Counter(s for source in pairs[0] for s in (BOS_ID, *source))
    means = defaultdict(lambda: 0.1, {key: 0.1 + count for key, count in prior.items()})
    for _ in range(5):
        counts = prior.copy()
        for source, target in zip(*pairs, strict=True):
            for j, t in enumerate(target):
                distances = [
                    (i + 0.5) / len(source) - (j + 0.5) / len(target) for i in range(len(source))
                ]
                links = zip((BOS_ID, *source), (1 / 3, *distances), strict=True)
                weights = [(s, means[s, t] * math.exp(-2 * abs(distance))) for s, distance in links]
                for s, weight in weights:
                    counts[s, t] += weight / sum(weight for _, weight in weights)
        means = Counter(
            {(s, t): count / (source_counts[s] + 1) for (s, t), count in counts.items()}
        )

    prior_counts = SparseCounts(*np.array(list(prior)).T, np.array(list(prior.values())))
    candidates = get_candidates(fit_table(*pairs, prior=prior_counts), pairs[0])
    for source, candidate_ids, remaining_counts in zip(pairs[0], *candidates, strict=True):
        expected = [sum(means[s, t] for s in source) for t in range(20)]
        actual = np.bincount(candidate_ids, remaining_counts, 20)
        assert actual == pytest.approx(expected, abs=0.006 * len(source))


def test_a_mask_equals_fitting_on_the_selected_pairs(pairs):
    masked = fit_table(*pairs, mask=np.arange(60) < 20)
    selected = fit_table(pairs[0][:20], pairs[1][:20])
    assert masked.target_ids.tolist() == selected.target_ids.tolist()
    assert masked.counts == pytest.approx(selected.counts, abs=1e-3)


def test_candidates_are_independent_of_word_order(pairs):
    source = [3, 4, 5, 4]
    candidate_ids, remaining_counts = get_candidates(fit_table(*pairs), [source, source[::-1]])
    assert (candidate_ids[0] == candidate_ids[1]).all()
    assert (remaining_counts[0] == remaining_counts[1]).all()


@torch.no_grad()
def test_teacher_forcing_equals_stepwise_decoding():
    torch.manual_seed(0)
    decoder = Decoder(Settings(hidden_size=4, embedding_size=6, decoder_size=5), 8, 7).eval()
    context, state = decoder(torch.randn(3, 2, 8), torch.tensor([3, 2]))
    ids, candidate_ids = torch.randint(7, (9, 2)), torch.tensor([[3, 4, 5]] * 2)
    remaining_counts = 2 * torch.rand(2, 3)
    teacher_forced, _, _ = decoder.forward_with_state(
        ids, context, candidate_ids, state, remaining_counts
    )
    for step_ids, expected in zip(ids, teacher_forced.split(2), strict=True):
        logits, state, remaining_counts = decoder.forward_with_state(
            step_ids[None], context, candidate_ids, state, remaining_counts
        )
        assert torch.allclose(logits, expected, atol=1e-4)
