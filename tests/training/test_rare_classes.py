import random
from collections import Counter

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from untrained_models import create_model, create_objective

from nlpkit.inference.ngram_model import NgramModel, fit_ngram_classifier
from nlpkit.settings import Settings
from nlpkit.text.ngrams import count_ngrams
from nlpkit.training.class_imbalance import compute_class_margins, compute_macro_f1_error


def generate_examples(count, seed):
    """2% have label 1. Topic words are frequent in that class, and also occur in the other."""
    vocabulary_rng, rng = random.Random(0), random.Random(seed)
    words = ["".join(vocabulary_rng.choices("abcdefghijklmnop", k=6)) for _ in range(1000)]
    labels = np.array([int(index % 50 == 0) for index in range(count)])
    texts = [
        [rng.choice(words[:60] if rng.random() < 0.5 * label else words) for _ in range(10)]
        for label in labels
    ]
    return texts, labels


def format_examples(texts, labels):
    return [(" ".join(text), str(label)) for text, label in zip(texts, labels, strict=True)]


def test_ngram_model_predicts_a_rare_class():
    model = NgramModel(
        create_model("classify", format_examples(*generate_examples(2000, 1))).tables
    )
    texts, labels = generate_examples(3000, seed=2)
    assert f1_score(labels, model.compute_outputs(texts)[0].argmax(axis=1)) > 0.4


def test_network_loss_is_minimal_at_the_log_prior_plus_the_margins():
    texts, labels = generate_examples(2000, seed=1)
    objective = create_objective("classify", format_examples(texts, labels), ngrams=False)
    output_layer = objective.network.get_submodule("head.output")

    def compute_bias_gradient(bias):
        output_layer.weight.data.zero_()
        output_layer.bias.data = torch.tensor(bias, dtype=torch.float32)
        loss = objective(np.arange(100), np.random.default_rng(0))  # 2 are in the rare class
        return torch.autograd.grad(loss, output_layer.bias)[0][1].item()

    log_prior = np.log([0.98, 0.02])
    assert compute_bias_gradient(log_prior) < -0.01
    assert abs(compute_bias_gradient(log_prior + compute_class_margins(labels, 2))) < 1e-5


def test_margins_are_zero_on_balanced_data_and_bounded_otherwise():
    def compute_margins(*sizes):
        return compute_class_margins(np.arange(len(sizes)).repeat(sizes), len(sizes))

    assert not compute_margins(500, 500, 500).any()
    single, small, large, largest = compute_margins(1, 32, 400, 20_000)
    assert single == small > large > largest == 0


def test_macro_f1_error_matches_a_bootstrap_over_examples():
    rng = np.random.default_rng(0)
    references = rng.choice(3, 200, p=[0.6, 0.37, 0.03])
    predictions = np.where(rng.random(200) < 0.8, references, rng.choice(3, 200))
    confusion = {label: Counter(predictions[references == label]) for label in range(3)}
    resamples = rng.integers(200, size=(200, 200))
    scores = [100 * f1_score(references[r], predictions[r], average="macro") for r in resamples]
    assert compute_macro_f1_error(confusion) == pytest.approx(np.std(scores), rel=0.2)


@pytest.mark.parametrize("identifier", ["zq@xk.org", "https://xk.org/zq", "4111222233334444"])
def test_ngram_vocabulary_excludes_identifiers(identifier):
    texts = [["good", identifier], ["bad", identifier]] * 4
    hashes = fit_ngram_classifier(texts, np.array([0, 1] * 4), 2, Settings())["ngram_hashes"]
    assert set(hashes) == set(count_ngrams([["good"], ["bad"]]).hashes)
