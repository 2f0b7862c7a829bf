"""Viterbi, forward-backward and the CRF's loss against a sum over every path."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch

from nlpkit.inference.crf import Posterior, decode_constrained, decode_viterbi
from nlpkit.inference.model import ModelMetadata
from nlpkit.nn.losses import compute_crf_loss
from nlpkit.settings import Settings
from nlpkit.tasks.tag.tagset import TagSet
from nlpkit.text.tag_schemes import count_invalid_spans, to_spans

LENGTHS = np.array([3, 1, 4, 2])


def create_tagset(labels, has_spans, has_boundaries):
    return TagSet(
        ModelMetadata(
            task="tag",
            settings=Settings(),
            labels=labels,
            has_span_labels=has_spans,
            predicts_word_boundaries=has_boundaries,
        )
    )


TAGSETS = [
    create_tagset(["A", "B", "C"], has_spans=False, has_boundaries=False),
    create_tagset(["PER", "LOC"], has_spans=True, has_boundaries=False),
    create_tagset(["N", "V"], has_spans=False, has_boundaries=True),
    create_tagset([""], has_spans=True, has_boundaries=True),
]


@pytest.fixture(params=product(range(len(TAGSETS)), range(2)))
def lattice(request):
    tagset, rng = TAGSETS[request.param[0]], np.random.default_rng(request.param)
    emissions = 2 * rng.standard_normal((4, len(LENGTHS), len(tagset)), dtype=np.float32)
    transitions = tagset.constraints + rng.standard_normal(tagset.constraints.shape, "f")
    return tagset, emissions, transitions


@pytest.mark.parametrize("tagset", TAGSETS)
def test_constrained_decoding_equals_viterbi(tagset):
    rng = np.random.default_rng(0)
    lengths, emissions = rng.integers(1, 4, 500), rng.standard_normal((3, 500, len(tagset)), "f")
    actual = decode_constrained(emissions, tagset.constraints, lengths)
    assert (actual == decode_viterbi(emissions, tagset.constraints, lengths)).all()


def list_valid_paths(tagset, length):
    is_allowed, paths = np.isfinite(tagset.constraints), [(len(tagset),)]
    for _ in range(length):
        paths = [(*p, s) for p in paths for s in range(len(tagset)) if is_allowed[p[-1], s]]
    return [path[1:] for path in paths if is_allowed[path[-1], -1]]


def compute_path_score(emissions, transitions, path):
    state_pairs = pairwise([-1, *path, -1])
    return sum(transitions[pair] for pair in state_pairs) + emissions[range(len(path)), path].sum()


def test_viterbi_finds_the_best_valid_path(lattice):
    tagset, emissions, transitions = lattice
    actual = decode_viterbi(emissions, transitions, LENGTHS)
    for row, length in enumerate(LENGTHS):
        paths = list_valid_paths(tagset, length)
        best = max(paths, key=lambda path: compute_path_score(emissions[:, row], transitions, path))
        assert tuple(actual[:length, row]) == best


def get_entity_spans(tagset, path):
    """Return the entity spans of `path`, as step indices."""
    word_starts = [*np.flatnonzero(tagset.starts_word[list(path)]), len(path)]
    word_tags = [tagset.tags[path[word_start]] for word_start in word_starts[:-1]]
    assert count_invalid_spans(word_tags, "IOB2") == 0
    return {
        (word_starts[start], word_starts[end], label) for start, end, label in to_spans(word_tags)
    }


def test_span_probabilities(lattice):
    tagset, emissions, transitions = lattice
    posterior = Posterior(emissions, transitions, LENGTHS)
    best = decode_viterbi(emissions, transitions, LENGTHS) % len(tagset)
    actual = posterior.compute_span_probabilities(
        tagset.is_equivalent[best], tagset.starts_span[best]
    )
    for row, length in enumerate(LENGTHS):
        paths = list_valid_paths(tagset, length)
        weights = np.exp(
            [compute_path_score(emissions[:, row], transitions, path) for path in paths]
        )
        assert posterior.compute_log_partition()[row] == pytest.approx(
            np.log(weights.sum()), rel=1e-5
        )
        for span in get_entity_spans(tagset, best[:length, row]) if tagset.has_spans else []:
            probability = (
                weights[[span in get_entity_spans(tagset, path) for path in paths]].sum()
                / weights.sum()
            )
            assert actual[span[1] - 1, row] == pytest.approx(probability, rel=1e-4)


def test_crf_loss_and_gradients(lattice):
    tagset, *arrays = lattice
    emissions, transitions = (torch.tensor(array, requires_grad=True) for array in arrays)
    reference_states, expected = np.zeros((4, len(LENGTHS)), dtype=int), 0
    for row, length in enumerate(LENGTHS):
        paths = list_valid_paths(tagset, length)
        scores = torch.stack(
            [compute_path_score(emissions[:, row], transitions, path) for path in paths]
        )
        reference_states[:length, row] = paths[len(paths) // 2]
        expected = expected - scores.log_softmax(0)[len(paths) // 2]
    actual = compute_crf_loss(emissions, transitions, reference_states, LENGTHS)
    assert actual.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = [torch.autograd.grad(loss, [emissions, transitions]) for loss in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_valid_paths_are_exactly_the_well_formed_tag_sequences(length):
    tagset = TAGSETS[1]
    all_sequences = product(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"], repeat=length)
    well_formed = [list(tags) for tags in all_sequences if not count_invalid_spans(tags, "IOB2")]
    encoded = [tuple(tagset.encode(tags, [1] * length)) for tags in well_formed]
    assert sorted(encoded) == sorted(list_valid_paths(tagset, length))
    assert [tagset.tags[list(path)].tolist() for path in encoded] == well_formed
