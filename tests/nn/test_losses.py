import numpy as np
import pytest
import torch
from torch.distributions import Categorical, kl_divergence
from torch.nn.functional import cross_entropy

from nlpkit.nn.encoder import RecurrentLayer
from nlpkit.nn.losses import (
    AuxiliaryLMLoss,
    compute_rdrop_loss,
    compute_smoothed_cross_entropy,
    get_token_classes,
)
from nlpkit.settings import Settings


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_smoothed_cross_entropy_matches_torch(smoothing):
    generator = torch.Generator().manual_seed(0)
    logits = (3 * torch.randn(40, 11, generator=generator)).requires_grad_()
    targets = torch.randint(-1, 11, (40,), generator=generator)
    actual = compute_smoothed_cross_entropy(logits, targets, smoothing)
    smoothed = cross_entropy(logits, targets, ignore_index=-1, label_smoothing=smoothing)
    torch.testing.assert_close(actual, cross_entropy(logits, targets, ignore_index=-1))
    gradients = [torch.autograd.grad(2 * loss, logits) for loss in (actual, smoothed)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("seed", range(3))
def test_rdrop_loss_is_the_mean_of_both_kl_divergences(seed):
    torch.manual_seed(seed)
    logits = (3 * torch.randn(5, 6, 7) + 10 * torch.randn(5, 6, 1)).requires_grad_()
    mask = torch.arange(5)[:, None] < torch.tensor([5, 1, 3])
    first, second = Categorical(logits=logits[:, :3]), Categorical(logits=logits[:, 3:])
    expected = (kl_divergence(first, second) + kl_divergence(second, first))[mask].mean() / 2
    actual = compute_rdrop_loss(logits.flatten(0, 1), mask.repeat(1, 2))
    assert actual.item() == pytest.approx(expected.item(), rel=1e-4)
    gradients = [torch.autograd.grad(loss, logits)[0] for loss in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_each_direction_predicts_its_next_token(bidirectional):
    torch.manual_seed(0)
    layer = RecurrentLayer(Settings(hidden_size=4, bidirectional=bidirectional), 3, None)
    lm_loss, lengths = AuxiliaryLMLoss(layer), [4, 1, 2]
    classes = torch.randint(1, 400, (4, 3))
    states = layer(torch.randn(4, 3, 3), torch.tensor(lengths))
    expected_sum = 0
    for column, length in enumerate(lengths):
        tokens = [0, *classes[:length, column].tolist(), 0]
        for step in range(length):
            direction_states = states[step, column].split(4)
            targets = [tokens[step + 2], tokens[step]]
            for head, state, target in zip(
                lm_loss.lm_heads, direction_states, targets, strict=False
            ):
                expected_sum += cross_entropy(head(state), torch.tensor(target)).item()
    actual = lm_loss(classes, torch.arange(4)[:, None] < torch.tensor(lengths))
    assert actual.item() == pytest.approx(expected_sum / sum(lengths), rel=1e-5)


def test_rare_and_unknown_words_are_predicted_by_their_shape():
    features = np.array([[7, 2], [0, 2], [9000, 2], [9000, 900]])
    frequent, unknown, rare, rare_shape = get_token_classes(features)
    assert 0 < frequent < unknown == rare < rare_shape < 400
