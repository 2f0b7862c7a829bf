"""Selecting and formatting the worst predictions for the report."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nlpkit.evaluation.calibration import Confidences
from nlpkit.evaluation.predictions import Predictions
from nlpkit.text.html import LabeledSegments
from nlpkit.text.tag_schemes import Span, to_spans
from nlpkit.text.tokenizer import compute_cjk_ratio, detokenize_cjk

MAX_ERROR_COUNT = 30
_MAX_TEXT_LENGTH = 1000

Rows = dict[str, LabeledSegments]  # by caption


class PredictionError(NamedTuple):
    example_number: int  # from 1
    measure: str  # the value that it is ranked by
    rows: Rows


class ErrorAnalysis(NamedTuple):
    heading: str
    errors: list[PredictionError]
    confidences: Confidences | None = None
    entity_confusion: dict[str, Counter[str]] | None = None
    charts: Mapping[str, str] = {}  # SVG, by title


def rank_by_confidence(
    predictions: Predictions, format_rows: Callable[[Any, Any, Any], Rows] | None = None
) -> ErrorAnalysis:
    """Rank each example by its most confident wrong class, entity or tag."""
    corpus, outputs, confidences = predictions
    assert confidences is not None
    scores, is_correct, example_indices = confidences
    measures: dict[int, str] = {}
    for index in np.flatnonzero(~is_correct)[np.argsort(-scores[~is_correct], kind="stable")]:
        measures.setdefault(int(example_indices[index]), f"confidence {scores[index]:.3f}")
    for index, (target, output) in enumerate(zip(corpus.targets, outputs, strict=True)):
        if target != output:
            noun = "an entity" if isinstance(target, list) else "a label"
            measures.setdefault(index, f"{noun} was missed")
    errors = _create_errors(predictions, measures, format_rows or _format_text_rows)
    return ErrorAnalysis("Most confident errors", errors, confidences)


def rank_by_chrf(predictions: Predictions) -> ErrorAnalysis:
    from sacrebleu.metrics.chrf import CHRF

    metric = CHRF()
    pairs = enumerate(zip(predictions.outputs, predictions.corpus.targets, strict=True))
    scores = sorted((metric.sentence_score(a, [b]).score, i) for i, (a, b) in pairs if a != b)
    measures = {index: f"chrF {score:.1f}" for score, index in scores}
    return ErrorAnalysis("Worst outputs", _create_errors(predictions, measures, _format_text_rows))


def rank_by_absolute_error(predictions: Predictions) -> ErrorAnalysis:
    errors = abs(np.array(predictions.outputs) - predictions.corpus.targets)
    order = np.argsort(-errors, kind="stable").tolist()
    measures = {index: f"absolute error {errors[index]:.4g}" for index in order}
    return ErrorAnalysis("Largest errors", _create_errors(predictions, measures, _format_text_rows))


def analyze_tag_errors(predictions: Predictions, has_spans: bool) -> ErrorAnalysis:
    def format_rows(tokens: list[str], expected: list[str], predicted: list[str]) -> Rows:
        indices = [i for i, (a, b) in enumerate(zip(expected, predicted, strict=True)) if a != b]
        rows = {}
        for caption, tags in ("expected", expected), ("predicted", predicted):
            spans = to_spans(tags) if has_spans else [(i, i + 1, tags[i]) for i in indices]
            rows[caption] = list(_iter_segments(tokens, spans))
        return rows

    analysis = rank_by_confidence(predictions, format_rows)
    if not has_spans:
        return analysis
    confusion: dict[str, Counter[str]] = {}  # O means no entity with the same bounds
    for pair in zip(predictions.corpus.targets, predictions.outputs, strict=True):
        expected, predicted = ({(a, b): label for a, b, label in to_spans(tags)} for tags in pair)
        for span in expected | predicted:
            confusion.setdefault(expected.get(span, "O"), Counter())[predicted.get(span, "O")] += 1
    return analysis._replace(entity_confusion=confusion)


def _create_errors(
    predictions: Predictions, measures: dict[int, str], format_rows: Callable[[Any, Any, Any], Rows]
) -> list[PredictionError]:
    corpus, outputs, _ = predictions
    errors = []
    for index, measure in list(measures.items())[:MAX_ERROR_COUNT]:
        rows = format_rows(corpus.inputs[index], corpus.targets[index], outputs[index])
        errors.append(PredictionError(index + 1, measure, rows))
    return errors


def _format_text_rows(item: Any, expected: Any, predicted: Any) -> Rows:
    texts = {"input": item} if isinstance(item, str) else {}
    if isinstance(expected, tuple):
        expected, predicted = (", ".join(labels) or "(none)" for labels in (expected, predicted))
    texts["expected"] = str(expected)
    texts["predicted"] = predicted if isinstance(predicted, str) else f"{predicted:.6g}"
    return {caption: [(_truncate_text(text), None)] for caption, text in texts.items()}


def _iter_segments(tokens: list[str], spans: list[Span]) -> Iterator[tuple[str, str | None]]:
    previous_end = 0
    for start, end, label in spans:
        yield f" {_join_tokens(tokens[previous_end:start])} ", None
        yield _join_tokens(tokens[start:end]), label
        previous_end = end
    yield f" {_join_tokens(tokens[previous_end:])}", None


def _join_tokens(tokens: list[str]) -> str:
    is_cjk = compute_cjk_ratio(tokens) > 0.2
    return _truncate_text(detokenize_cjk(tokens) if is_cjk else " ".join(tokens))


def _truncate_text(text: str) -> str:
    excess = len(text) - _MAX_TEXT_LENGTH
    return f"{text[:_MAX_TEXT_LENGTH]} … ({excess:,} more characters)" if excess > 0 else text
