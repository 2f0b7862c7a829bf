"""Evaluation metrics. Every function takes the references first, then the predictions.

Scores range from 0 to 100, except Pearson's r, perplexity, and errors in the data's unit.
Libraries are imported where they are used, since some take over a second to load.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence, Sized
from itertools import chain
from operator import eq
from types import SimpleNamespace
from typing import Any
from unicodedata import category

import numpy as np
from numpy.typing import ArrayLike

from nlpkit.errors import NlpkitError, create_unknown_name_error
from nlpkit.evaluation.bootstrap import (
    FloatArray,
    MetricStatistics,
    create_mean_statistics,
    create_ratio_statistics,
)
from nlpkit.evaluation.result import Evaluation as Evaluation
from nlpkit.text.tag_schemes import Span
from nlpkit.text.tokenizer import compute_cjk_ratio, normalize_text, split_graphemes, tokenize_words

TRANSLATION_METRICS = ("bleu", "chrf", "exact", "rouge")


def score_labels(references: Sequence[str], predictions: Sequence[str]) -> Evaluation:
    """Accuracy, with macro F1, scores by class, and `confusion[reference][prediction]` counts."""
    _validate_lengths(references, predictions)
    pairs = Counter(zip(references, predictions, strict=True))
    correct = Counter({label: n for (label, predicted), n in pairs.items() if label == predicted})
    classes = _score_classes(Counter(references), Counter(predictions), correct)
    confusion: dict[str, dict[str, int]] = {label: {} for label in classes}
    for (label, predicted), count in sorted(pairs.items()):
        confusion[str(label)][str(predicted)] = count
    if "" not in references:  # an empty prediction is a withheld one, not a class
        classes.pop("", None)
    macro_f1 = _compute_macro_f1(classes)
    details = {"macro_f1": macro_f1, "classes": classes, "confusion": confusion}
    is_correct = list(map(eq, references, predictions, strict=True))
    return _create_evaluation("accuracy", create_mean_statistics(is_correct, 100), details)


def score_label_sets(
    references: Sequence[Collection[str]], predictions: Sequence[Collection[str]]
) -> Evaluation:
    """Micro F1 over sets of labels, with macro F1, exact matches and scores by label."""
    _validate_lengths(references, predictions)
    correct = [set(a) & set(b) for a, b in zip(references, predictions, strict=True)]
    sides = references, predictions, correct
    classes = _score_classes(*(Counter(chain.from_iterable(side)) for side in sides))
    gold_counts, predicted_counts, correct_counts = (np.array(list(map(len, x))) for x in sides)
    total = _compute_prf(*(sum(map(len, side)) for side in sides))
    totals = gold_counts + predicted_counts
    details = {
        "precision": total["precision"],
        "recall": total["recall"],
        "macro_f1": _compute_macro_f1(classes),
        "exact": 100 * float(np.mean(totals == 2 * correct_counts)),
        "classes": classes,
    }
    return _create_evaluation(
        "micro_f1", create_ratio_statistics(correct_counts, totals, 200), details
    )


def score_plain_tags(
    references: Sequence[Sequence[str]], predictions: Sequence[Sequence[str]]
) -> Evaluation:
    """Accuracy over tokens, for tags such as parts of speech. The examples are the sentences."""
    _validate_sentences(references, predictions)
    tokens = score_labels(*(list(chain.from_iterable(side)) for side in (references, predictions)))
    details = {"tokens": tokens.examples, **tokens.details}
    pairs = zip(references, predictions, strict=True)
    correct_counts = [sum(map(eq, *pair, strict=True)) for pair in pairs]
    statistics = create_ratio_statistics(correct_counts, list(map(len, references)), 100)
    return _create_evaluation("accuracy", statistics, details)


def score_entities(
    references: Sequence[Sequence[str]], predictions: Sequence[Sequence[str]]
) -> Evaluation:
    """Exact-match F1 over the entities that seqeval extracts from IOB2 tags, as in conlleval."""
    from seqeval.metrics.sequence_labeling import get_entities

    _validate_sentences(references, predictions)
    # seqeval's own report extracts the entities four times, and fails when there are none.
    gold, predicted = (
        set(get_entities([tag for tags in side for tag in (*tags, "O")]))
        for side in (references, predictions)
    )
    correct = gold & predicted
    total = _compute_prf(len(gold), len(predicted), len(correct))
    entity_sets = gold, predicted, correct
    classes = _score_classes(*(Counter(label for label, _, _ in side) for side in entity_sets))
    details = {
        "precision": total["precision"],
        "recall": total["recall"],
        "entities": len(gold),
        "classes": classes,
    }
    example_indices = np.arange(len(references)).repeat([len(tags) + 1 for tags in references])
    gold_counts, predicted_counts, correct_counts = (
        np.bincount(example_indices[[start for _, start, _ in side]], minlength=len(references))
        for side in entity_sets
    )
    statistics = create_ratio_statistics(correct_counts, gold_counts + predicted_counts, 200)
    return _create_evaluation("f1", statistics, details)


def score_segmentation(
    references: Sequence[Iterable[Span]], predictions: Sequence[Iterable[Span]]
) -> dict[str, float]:
    """F1 over words as (start, end, tag): by boundaries alone, and by boundaries and tag."""
    _validate_lengths(references, predictions)

    def compute_f1(field_count: int) -> float:
        gold, predicted = (
            {(i, *word[:field_count]) for i, sentence in enumerate(side) for word in sentence}
            for side in (references, predictions)
        )
        return _compute_prf(len(gold), len(predicted), len(gold & predicted))["f1"]

    return {"segmentation_f1": compute_f1(field_count=2), "tagged_f1": compute_f1(field_count=3)}


def score_translations(
    references: Sequence[str], predictions: Sequence[str], metric: str = "bleu"
) -> Evaluation:
    """BLEU and chrF by sacrebleu, exact matches and, when it is the `metric`, ROUGE."""
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    if metric not in TRANSLATION_METRICS:
        raise create_unknown_name_error("metric", metric, TRANSLATION_METRICS)
    _validate_lengths(references, predictions)
    # `force` silences a warning about pretokenized references.
    bleu = BLEU(tokenize="zh" if _is_cjk(references) else "13a", force=True)
    details: dict[str, Any] = {}
    by_metric = {"exact": _compute_exact_match(references, predictions)}
    for name, scorer in (("bleu", bleu), ("chrf", CHRF())):
        by_metric[name] = _compute_sacrebleu_statistics(scorer, references, predictions)
        details[f"{name}_signature"] = str(scorer.get_signature())
    if metric == "rouge":
        by_metric |= _compute_rouge(references, predictions)
    details = {name: statistics.score for name, statistics in by_metric.items()} | details
    return _create_evaluation(metric, by_metric["rougeL" if metric == "rouge" else metric], details)


def _compute_sacrebleu_statistics(
    scorer: Any, references: Sequence[str], predictions: Sequence[str]
) -> MetricStatistics:
    """Split `corpus_score` into statistics and aggregation, as sacrebleu's paired tests do."""

    def compute_score(sums: FloatArray) -> float:
        score = scorer._compute_score_from_stats(sums.astype(int).tolist()).score
        return min(float(score), 100.0)  # rounding can take a perfect score past 100

    statistics = scorer._extract_corpus_statistics(list(predictions), [list(references)])
    return MetricStatistics(np.array(statistics, dtype=np.float64), compute_score)


def score_transcripts(references: Sequence[str], predictions: Sequence[str]) -> Evaluation:
    """Exact matches, with the word error rate (over characters for Chinese and Japanese)."""
    _validate_lengths(references, predictions)
    split: Callable[[str], list[str]] = split_graphemes if _is_cjk(references) else str.split
    gold, predicted = (
        [split(normalize_text(text)) for text in side] for side in (references, predictions)
    )
    edit_count = sum(map(_compute_edit_distance, gold, predicted, strict=True))
    details = {"word_error_rate": 100 * edit_count / max(sum(map(len, gold)), 1)}
    return _create_evaluation("exact", _compute_exact_match(references, predictions), details)


def score_values(references: ArrayLike, predictions: ArrayLike) -> Evaluation:
    """Pearson's r, defined as 0 when either side is constant, with MAE and RMSE."""
    gold, predicted = _convert_to_arrays(references, predictions)
    x, y = ((side - side.mean()) / (np.ptp(side) or np.inf) for side in (gold, predicted))
    moments = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)
    statistics = MetricStatistics(moments, _compute_pearson)
    return _create_evaluation("pearson", statistics, _summarize_errors(gold - predicted))


def _compute_pearson(sums: FloatArray) -> float:
    _, x, y, xx, yy, xy = sums / sums[0]
    variances = xx - x * x, yy - y * y
    return float((xy - x * y) / math.prod(variances) ** 0.5) if min(variances) > 1e-14 else 0.0


def score_forecasts(references: ArrayLike, predictions: ArrayLike) -> Evaluation:
    """The mean absolute error of [windows, horizon] forecasts, with RMSE and MAE by step."""
    gold, predicted = _convert_to_arrays(references, predictions)
    errors = np.abs(gold - predicted)
    details = {"rmse": _summarize_errors(errors)["rmse"], "mae_by_step": errors.mean(0).tolist()}
    statistics = create_mean_statistics(errors.mean(1))._replace(is_series=True)
    return _create_evaluation("mae", statistics, details)


def score_perplexity(lines: Sequence[str], log_probabilities: Sequence[float]) -> Evaluation:
    """Perplexity per word (per character for Chinese and Japanese), counting each line end."""
    unit = "character" if _is_cjk(lines[:1000]) else "word"
    split: Callable[[str], list[str]] = split_graphemes if unit == "character" else str.split
    counts = [len(split(line)) + 1 for line in lines]
    rows = np.array([log_probabilities, counts], dtype=np.float64).T
    statistics = MetricStatistics(
        rows, lambda sums: math.exp(min(-sums[0] / sums[1], 700)), is_series=True
    )
    return _create_evaluation("perplexity", statistics, {f"{unit}s": sum(counts)})


def _create_evaluation(name: str, metric: MetricStatistics, details: dict[str, Any]) -> Evaluation:
    return Evaluation(name, metric.score, len(metric.statistics), details, metric)


def _validate_lengths(references: Sized, predictions: Sized) -> None:
    if len(references) != len(predictions):
        raise NlpkitError(
            f"cannot score {len(predictions)} predictions against {len(references)} references"
        )
    if not len(references):
        raise NlpkitError("there are no examples to score")


def _validate_sentences(references: Sequence[Sized], predictions: Sequence[Sized]) -> None:
    _validate_lengths(references, predictions)
    for number, (gold, predicted) in enumerate(zip(references, predictions, strict=True), 1):
        if len(gold) != len(predicted):
            raise NlpkitError(
                f"sentence {number}: cannot score {len(predicted)} tags against {len(gold)}"
            )


def _convert_to_arrays(references: ArrayLike, predictions: ArrayLike) -> list[FloatArray]:
    gold, predicted = (np.asarray(side, dtype=np.float64) for side in (references, predictions))
    _validate_lengths(gold, predicted)
    if gold.shape != predicted.shape:  # numpy would broadcast them silently
        raise NlpkitError(f"cannot score values of shape {predicted.shape} against {gold.shape}")
    return [gold, predicted]


def _summarize_errors(errors: FloatArray) -> dict[str, float]:
    return {"mae": float(np.abs(errors).mean()), "rmse": float(np.sqrt((errors**2).mean()))}


def _compute_prf(gold: int, predicted: int, correct: int) -> dict[str, float]:
    return {
        "precision": 100 * correct / max(predicted, 1),
        "recall": 100 * correct / max(gold, 1),
        "f1": 200 * correct / max(gold + predicted, 1),
        "support": gold,
    }


def _score_classes(
    gold: Counter[str], predicted: Counter[str], correct: Counter[str]
) -> dict[str, dict[str, float]]:
    return {
        str(label): _compute_prf(gold[label], predicted[label], correct[label])
        for label in sorted(gold | predicted)
    }


def _compute_macro_f1(classes: dict[str, dict[str, float]]) -> float:
    return math.fsum(scores["f1"] for scores in classes.values()) / max(len(classes), 1)


def _is_cjk(references: Iterable[str]) -> bool:
    return compute_cjk_ratio(references) > 0.3


def _compute_exact_match(references: Sequence[str], predictions: Sequence[str]) -> MetricStatistics:
    pairs = zip(references, predictions, strict=True)
    is_match = [normalize_text(a).split() == normalize_text(b).split() for a, b in pairs]
    return create_mean_statistics(is_match, 100)


def _tokenize_for_rouge(text: str) -> list[str]:
    """Return lowercased runs of letters and digits, as rouge-score does, but in any script."""
    spaced = "".join(c if category(c)[0] in "LMN" else " " for c in normalize_text(text).lower())
    runs = spaced.split()
    return [token for run in runs for token in ([run] if run.isascii() else tokenize_words(run))]


def _compute_rouge(
    references: Sequence[str], predictions: Sequence[str]
) -> dict[str, MetricStatistics]:
    from rouge_score.rouge_scorer import RougeScorer

    names = ["rouge1", "rouge2", "rougeL"]
    scorer = RougeScorer(names, tokenizer=SimpleNamespace(tokenize=_tokenize_for_rouge))
    scores = list(map(scorer.score, references, predictions, strict=True))
    return {name: create_mean_statistics([s[name].fmeasure for s in scores], 100) for name in names}


def _compute_edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    row = list(range(len(second) + 1))
    for i, token in enumerate(first, 1):
        previous_row, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(previous_row[j] + (token != other), previous_row[j + 1] + 1, row[j] + 1))
    return row[-1]
