"""R-Drop and the auxiliary LM loss, as terms of the training objective."""

import numpy as np
import pytest
from synthetic_data import create_examples, get_train_arguments
from untrained_models import create_tiny_objective

import nlpkit


def compute_loss(name, **settings):
    return create_tiny_objective(name, **settings)(np.arange(8), np.random.default_rng(0)).item()


def test_lm_loss_weight_scales_the_auxiliary_loss():
    losses = [compute_loss("pos", dropout=0, lm_loss_weight=weight) for weight in (0, 0.2, 0.4)]
    # Both untrained directions predict about uniformly over 400 classes.
    assert np.diff(losses) == pytest.approx(0.2 * 2 * np.log(400), rel=0.05)


def test_rdrop_weight_scales_the_divergence_between_dropout_masks():
    losses = [compute_loss("translate", dropout=0.3, rdrop_weight=weight) for weight in (1, 2, 4)]
    first_increase, second_increase = np.diff(losses)
    assert first_increase > 0.01
    assert second_increase == pytest.approx(2 * first_increase, rel=1e-3)


def test_rdrop_adds_nothing_without_dropout():
    losses = [compute_loss("translate", dropout=0, rdrop_weight=weight) for weight in (0, 4)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_translator_learns_with_the_accurate_preset():
    translator = nlpkit.train(**get_train_arguments("translate", preset="accurate"))
    assert translator.settings.rdrop_weight > 0
    assert nlpkit.evaluate(translator, create_examples("translate", 40, seed=3)).score > 70
