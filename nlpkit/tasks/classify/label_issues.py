"""Finding wrong labels by leave-one-out cross-validation, which has a closed form here."""

import math
from collections import Counter

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.split import get_duplicate_key
from nlpkit.errors import UsageError
from nlpkit.evaluation.predictions import LabelIssue
from nlpkit.inference.batching import Array
from nlpkit.tasks.classify.scoring import compute_scores
from nlpkit.training.similarity import MAX_BLOCK_SIZE, TextSimilarity

_NOISE_RATE = 0.05  # the assumed fraction of wrong labels
_RIDGE_PENALTY = 1.0
_MIN_RUN_LENGTH = 20  # examples of one class that are assigned to the same block
_INITIAL_WEIGHTS = 5.0, 5.0, 0.5, 0.0  # of the results of compute_held_out_features


def find_label_issues(corpus: Corpus) -> list[LabelIssue]:
    """Return the examples whose held-out prediction differs from their target."""
    if not isinstance(corpus.inputs[0], str):
        raise UsageError(f"--labels needs text, but {corpus.name} has feature sequences")
    # Copies of an example would confirm each other, so only the first of them is used.
    copies: dict[tuple[str, object], list[int]] = {}
    for index, (text, target) in enumerate(zip(corpus.inputs, corpus.targets, strict=True)):
        copies.setdefault((get_duplicate_key(text), target), []).append(index)
    groups = list(copies.values())
    distinct = corpus.select(group[0] for group in groups)
    similarity = TextSimilarity(distinct.inputs)
    issues = [
        issue._replace(example_index=index)
        for block in _split_blocks(distinct)
        for issue in _find_block_issues(distinct.select(block), similarity)
        for index in groups[block[issue.example_index]]
    ]
    return sorted(issues, key=lambda issue: (-issue.score, issue.example_index))


def _split_blocks(corpus: Corpus) -> list[list[int]]:
    """Return blocks of up to about MAX_BLOCK_SIZE indices. A rare class stays in one block."""
    counts, label_sets = corpus.schema.count_labels(corpus)[1], corpus.to_multi_label().targets
    classes: dict[str, list[int]] = {}
    for index in np.random.default_rng(0).permutation(len(corpus)).tolist():
        rarest_label = min(label_sets[index], key=counts.__getitem__, default="")
        classes.setdefault(rarest_label, []).append(index)
    blocks: list[list[int]] = [[] for _ in range(math.ceil(len(corpus) / MAX_BLOCK_SIZE))]
    for indices in classes.values():
        run_count = max(len(indices) // _MIN_RUN_LENGTH, 1)
        for offset in range(run_count):
            min(blocks, key=len).extend(indices[offset::run_count])
    return blocks


def _find_block_issues(corpus: Corpus, similarity: TextSimilarity) -> list[LabelIssue]:
    counts: Counter[str] = corpus.schema.count_labels(corpus)[1]
    labels, is_multi_label = sorted(counts), corpus.is_multi_label
    if len(corpus) < 2 or len(labels) < (1 if is_multi_label else 2):
        return []
    label_sets = corpus.to_multi_label().targets
    targets = np.array([[label in label_set for label in labels] for label_set in label_sets])
    features = compute_held_out_features(similarity.compute_kernels(corpus.inputs), targets)
    scores = _fit_scores(features, targets, is_multi_label)
    if is_multi_label:
        predictions = scores > 0.5
        likelihoods = np.where(targets, scores, 1 - scores).min(axis=1)
    else:
        predictions = np.arange(len(labels)) == scores.argmax(axis=1)[:, None]
        likelihoods = scores[targets]
    # Bayes' rule, if a wrong label is drawn uniformly from the other labels.
    noise = _NOISE_RATE * (1 - likelihoods) / max(len(labels) - 1, 1)
    error_probabilities = noise / (noise + (1 - _NOISE_RATE) * likelihoods)
    issues = []
    for index in np.flatnonzero((predictions != targets).any(axis=1)).tolist():
        predicted = tuple(labels[i] for i in np.flatnonzero(predictions[index]))
        score = float(error_probabilities[index])
        issues.append(LabelIssue(index, predicted if is_multi_label else predicted[0], score))
    return issues


def compute_held_out_features(kernels: list[Array], targets: Array) -> Array:
    """Return [4, examples, labels], in which no example's own target is used.

    Ridge regression separates similar classes, but is noise for all others. The cosine to each
    class's mean shows how implausible those are. The last two are the log prior and a constant.
    """
    kernel, values = np.mean(kernels, axis=0), targets.astype(np.float32)
    inverse = np.linalg.inv(kernel + _RIDGE_PENALTY * np.eye(len(kernel), dtype=np.float32))
    ridge_outputs = values - inverse @ values / inverse.diagonal()[:, None]
    sums, own_terms = kernels[0] @ values, values * kernels[0].diagonal()[:, None]
    squared_norms = np.vecdot(values.T, sums.T) - 2 * values * sums + own_terms
    cosines = (sums - own_terms) / np.sqrt(squared_norms.clip(min=1e-3))
    log_priors = np.log((values.sum(axis=0) - values + 1) / len(values))
    return np.stack([ridge_outputs, cosines, log_priors, np.ones_like(values)])


def _fit_scores(features: Array, targets: Array, is_multi_label: bool) -> Array:
    """Fit the weights of `features` to the targets, of which _NOISE_RATE are taken as random."""
    from scipy.optimize import minimize

    def predict_scores(weights: Array) -> Array:
        return compute_scores(np.tensordot(weights, features, 1), 1.0, is_multi_label)

    def compute_loss(weights: Array) -> float:
        scores = predict_scores(weights)
        likelihoods = np.where(targets, scores, 1 - scores) if is_multi_label else scores[targets]
        loss = -np.log((1 - _NOISE_RATE) * likelihoods + _NOISE_RATE / targets.shape[1]).sum()
        return float(loss + 0.01 * np.square(weights - _INITIAL_WEIGHTS).sum())

    # A class's count without the example depends on its target, so its weight must be positive.
    bounds = [(0, None)] * 3 + [(None, None)]
    return predict_scores(minimize(compute_loss, _INITIAL_WEIGHTS, bounds=bounds).x)
