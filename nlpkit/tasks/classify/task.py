"""Training and scoring a classifier.

Encoded targets are class ids [examples] or, for a multi-label model, indicators [examples, labels].
"""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from msgspec.structs import replace

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.schema import ClassificationSchema
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.evaluation.bootstrap import compute_standard_error
from nlpkit.evaluation.calibration import Confidences, minimize_loss
from nlpkit.evaluation.metrics import score_label_sets, score_labels
from nlpkit.evaluation.predictions import LabelIssue, Predictions
from nlpkit.evaluation.report.error_analysis import ErrorAnalysis, rank_by_confidence
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array, compute_logit, sigmoid
from nlpkit.inference.model import Model
from nlpkit.inference.ngram_model import fit_ngram_classifier
from nlpkit.records import CommandSpec, format_label
from nlpkit.tasks.base import Fold, validate_label_count, validate_label_overlap
from nlpkit.tasks.classify import scoring
from nlpkit.tasks.classify.pipeline import (
    Classification,
    Classifier,
    ClassifyOptions,
    MultiLabelClassification,
    RankedClassification,
)
from nlpkit.tasks.shared.pooled import EnsembleTask, MemberOutputs, build_pooled_network
from nlpkit.training.class_imbalance import compute_class_margins, compute_macro_f1_error
from nlpkit.training.preprocessing import append_rows

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.distillation.distiller import Distiller
    from nlpkit.training.objectives import LossFunction, Objective


# N-gram logits for an update. Wider margins gain less on new classes than they lose on old ones.
_POSITIVE_MARGIN, _NEGATIVE_MARGIN, _NEW_CLASS_BIAS = 1.75, -2.5, -3.8
_NEW_LABEL_LOGIT = -1.5  # of a multi-label network; the n-gram model's margins then decide
_TYPICAL_LABEL_LOGIT = -3.0  # of each member of a multi-label ensemble
_MAX_REHEARSAL_SIZE = 100  # examples per class
_MIN_STORED_COUNT = 20  # the weight of a stored class mean in an update, in examples

AnyClassification = Classification | MultiLabelClassification


class ClassifyTask(EnsembleTask[AnyClassification]):
    name = "classify"
    schema = ClassificationSchema()
    defaults: ClassVar = EnsembleTask.defaults | {"label_smoothing": None, "min_score": None}
    base_defaults: ClassVar = EnsembleTask.base_defaults | {"label_smoothing": 0.0}
    head_penalty = 0.1
    ensemble_prior, base_ensemble_prior = (0.3, 0.9), (0.7, 0.5)
    pipeline_type = Classifier
    command = CommandSpec(
        """Predict a label for each text, or several with a multi-label model.

        The input is each TEXT, line, record or file of a directory. A model of feature sequences
        takes an .npz or .jsonl file.
        """,
        bundled_models=("en-sentiment", "zh-sentiment"),
    )

    def format_result(self, result: AnyClassification) -> dict[str, str]:
        if isinstance(result, MultiLabelClassification):
            groups = [result.labels]
        elif isinstance(result, RankedClassification) and result.label is not None:
            groups = [[label] for label in result.scores]
        else:
            groups = [[] if result.label is None else [result.label]]
        if not groups[0]:
            return {}
        columns = {}
        for suffix, labels in zip(["", *range(2, len(groups) + 1)], groups, strict=True):
            columns[f"label{suffix}"] = "|".join(map(format_label, labels))
            columns[f"score{suffix}"] = "|".join(f"{result.scores[x]:.4f}" for x in labels)
        if result.evidence is not None:
            words = dict.fromkeys(format_label(item.text) for item in result.evidence)
            columns["evidence"] = ", ".join(words)
        return columns

    def count_withheld(self, result: AnyClassification) -> int:
        if isinstance(result, MultiLabelClassification):
            return result.withheld_count
        return result.label is None and bool(result.scores)

    def get_table_columns(self, pipeline: Classifier, options: ClassifyOptions) -> Sequence[str]:
        names = ["labels"] if pipeline.is_multi_label else ["label", "score"]
        return names + ["scores"] * bool(options.top_k) + ["evidence"] * options.explain

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        model.metadata.labels = sorted(_get_labels(corpus))
        model.metadata.label_type = corpus.label_type
        model.metadata.is_multi_label = corpus.is_multi_label
        if not corpus.is_multi_label:
            validate_label_count(model.metadata.labels, corpus, "label")
        elif len(set(corpus.targets)) < 2:
            raise NlpkitError(
                f"{corpus.name}: every example has the labels {list(corpus.targets[0])}, and "
                "training needs examples that differ. Add examples, or check --label-column."
            )
        super().initialize_model(model, corpus)
        # Without smoothing, a network that overfits a small corpus would dominate the ensemble.
        model.set_default_settings(label_smoothing=0.2 * ("ngram_hashes" in model.tables))

    def complete_corpus(self, pipeline: Classifier, corpus: Corpus) -> Corpus:
        return corpus.to_multi_label() if pipeline.is_multi_label else corpus

    def extend_model(self, model: Model, corpus: Corpus) -> None:
        _validate_label_kind(model, corpus)
        labels, corpus_labels = model.metadata.labels, _get_labels(corpus)
        if missing_labels := sorted(set(labels) - corpus_labels):
            if "ngram_hashes" not in model.tables:
                raise NlpkitError(
                    f"{corpus.name} has no example of the class {missing_labels[0]!r}, which a "
                    "model without n-grams would forget. Add examples of every class."
                )
            # The network would forget those classes, so only the n-gram model and a base's
            # linear head are updated.
            model.metadata.settings = replace(model.settings, epochs=0)
            model.tables.pop("max_logit_scale", None)  # a new class's logits would be below it
        if new_labels := sorted(corpus_labels - set(labels)):
            labels += new_labels
            if corpus.label_type != model.metadata.label_type:
                model.metadata.label_type = "str"
        # A new logit of a softmax is the mean of the old ones.
        weight, bias = (0, _NEW_LABEL_LOGIT) if model.metadata.is_multi_label else (None, None)
        for key, value in ("head.output.weight", weight), ("head.output.bias", bias):
            model.weights[key] = append_rows(model.weights[key], len(new_labels), value)
        initial_values = {
            "ngram_weights": 0,
            "ngram_bias": _NEW_CLASS_BIAS,
            "class_means": 0,
            "label_thresholds": None,
        }
        for key in initial_values.keys() & model.tables.keys():
            model.tables[key] = append_rows(model.tables[key], len(new_labels), initial_values[key])
        super().extend_model(model, corpus)

    def complete_head_examples(
        self, model: Model, features: Array, targets: Array
    ) -> tuple[Array, Array]:
        """Store each class's mean features, and rehearse the classes that an update lacks.

        A rehearsal example is a stored mean, plus a new example's deviation from its class mean.
        """
        indicators = _to_indicators(targets, len(model.metadata.labels)).astype(np.float32)
        counts = indicators.sum(axis=0)[:, None]
        means = indicators.T @ features / counts.clip(min=1)
        stored_means = model.tables.get("class_means", np.zeros_like(means))
        is_stored = stored_means.any(axis=1)
        # The old examples stay familiar if their mean keeps at least half of the weight.
        stored_counts = is_stored[:, None] * counts.clip(min=_MIN_STORED_COUNT)
        sums = counts * means + stored_counts * stored_means
        model.tables["class_means"] = (sums / (counts + stored_counts).clip(min=1)).astype(
            np.float16
        )

        labeled_rows = np.flatnonzero(indicators.any(axis=1))
        class_size = min(len(labeled_rows) // max(len(counts.nonzero()[0]), 1), _MAX_REHEARSAL_SIZE)
        extra_ids = np.flatnonzero(is_stored & (counts[:, 0] == 0)).repeat(class_size)
        if not len(extra_ids):
            return features, targets
        rows = np.random.default_rng(0).choice(labeled_rows, len(extra_ids))
        extra_features = (
            stored_means[extra_ids] + features[rows] - means[indicators[rows].argmax(1)]
        )
        extra_targets = extra_ids
        if model.metadata.is_multi_label:  # other old labels may apply too, so the head decides
            weight, bias = (model.weights[f"head.output.{key}"] for key in ("weight", "bias"))
            extra_targets = is_stored * sigmoid(extra_features @ weight.T + bias)
        return np.concatenate([features, extra_features]), np.concatenate([targets, extra_targets])

    def compute_residuals(self, outputs: Array, targets: Array) -> Array:
        """Return the distance to each margin that an output violates, as the hinge loss does."""
        is_target = _to_indicators(targets, outputs.shape[1])
        positive, negative = _POSITIVE_MARGIN - outputs, _NEGATIVE_MARGIN - outputs
        return np.where(is_target, positive.clip(min=0), negative.clip(max=0))

    def encode_targets(self, model: Model, targets: list[Any]) -> Array:
        label_ids = {label: index for index, label in enumerate(model.metadata.labels)}
        if model.metadata.is_multi_label:
            indicators = np.zeros((len(targets), len(label_ids)), np.float32)
            for row, target in zip(indicators, targets, strict=True):
                labels = [target] if isinstance(target, str) else target
                row[[label_ids[label] for label in labels if label in label_ids]] = 1
            return indicators
        return np.array([label_ids.get(label, -1) for label in targets], dtype=np.int64)

    def fit_ngram_model(self, model: Model, texts: list[list[str]], targets: Array) -> None:
        class_count = len(model.metadata.labels)
        model.tables |= fit_ngram_classifier(texts, targets, class_count, model.settings)
        # An SVM's boundary lies too close to a rare class. Class weights hardly move it, because
        # n-grams make the training texts separable.
        if not model.metadata.is_multi_label:  # where a label's threshold does this
            model.tables["ngram_bias"] += compute_class_margins(targets, class_count)

    def build_network(self, model: Model) -> Network:
        return build_pooled_network(model, len(model.metadata.labels))

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        if model.metadata.is_multi_label and not model.weights and not model.has_base:
            import torch

            # Most labels are rare, and the first steps would otherwise be spent on learning that.
            frequencies = self.encode_targets(model, corpus.targets).mean(axis=0).clip(1e-3, 0.999)
            network.get_parameter("head.output.bias").data[:] = torch.from_numpy(
                compute_logit(frequencies)
            )
        return super().create_objective(model, network, corpus)

    def create_loss_function(self, model: Model, targets: Array) -> LossFunction:
        from nlpkit.nn.losses import LogitAdjustedLoss, MultiLabelLoss

        if model.metadata.is_multi_label:
            return MultiLabelLoss(targets.mean(axis=0), model.settings.label_smoothing or 0)
        offsets = compute_class_margins(targets, len(model.metadata.labels))
        return LogitAdjustedLoss(offsets, model.settings.label_smoothing or 0)

    def compute_ensemble_loss(
        self, outputs: Array, targets: Array, familiarity: Array | float = 1.0
    ) -> float:
        scores = scoring.compute_scores(outputs, familiarity, is_multi_label=targets.ndim == 2)
        return scoring.compute_log_loss(scores, targets)

    def fit_calibration(
        self, model: Model, members: MemberOutputs, targets: Array
    ) -> dict[str, Array]:
        """Fit the ensemble under the familiarity, so that the final scores are calibrated."""
        tables = scoring.fit_familiarity(members, model)
        outputs, familiarity = members.outputs, scoring.compute_familiarity(members, tables)
        prior = list(self.get_ensemble_prior(model))
        member_count, lower_bounds = len(prior), [0.0] * len(prior)
        if model.metadata.is_multi_label:  # a constant member, whose weight is the bias
            outputs = np.concatenate([outputs, np.ones_like(outputs[:1])])
            prior.append((1 - sum(prior)) * _TYPICAL_LABEL_LOGIT)
            lower_bounds.append(-np.inf)
        weights = minimize_loss(
            lambda x: self.compute_ensemble_loss(np.tensordot(x, outputs, 1), targets, familiarity),
            prior,
            lower_bounds,
        )
        tables["ensemble_weights"] = np.pad(weights[:member_count], (0, 2 - member_count))
        if model.metadata.is_multi_label:
            scores = scoring.compute_scores(np.tensordot(weights, outputs, 1), familiarity, True)
            tables["ensemble_bias"] = weights[member_count:]
            tables["label_thresholds"] = scoring.fit_label_thresholds(scores, targets)
        return tables

    def create_distiller(self) -> Distiller:
        from nlpkit.training.distillation.distiller import ClassDistiller

        return ClassDistiller()

    def get_selection_score(self, evaluation: Evaluation) -> float:
        if "confusion" not in evaluation.details:
            return evaluation.score
        return float(evaluation.details["macro_f1"])  # accuracy hardly depends on a rare class

    def get_score_tolerance(self, evaluation: Evaluation) -> float:
        if "confusion" not in evaluation.details:
            assert evaluation.statistics
            return compute_standard_error(evaluation.statistics)
        return compute_macro_f1_error(evaluation.details["confusion"])

    def get_read_options(self, model: Model, options: ReadOptions) -> ReadOptions:
        if options.multi_label is not None:
            return options
        return dataclasses.replace(options, multi_label=model.metadata.is_multi_label)

    def validate_corpus(self, model: Model, corpus: Corpus) -> None:
        super().validate_corpus(model, corpus)
        _validate_label_kind(model, corpus)
        if labels := _get_labels(corpus):  # multi-label examples may all have none
            validate_label_overlap(model, corpus, labels)

    def describe_output(self, model: Model) -> str:
        return "multi-label " * model.metadata.is_multi_label + self.name

    def validate_model(self, pipeline: Classifier, dev: Corpus) -> Evaluation:
        """The model's min_score does not take part in selecting the epoch."""
        self.calibrate_model(pipeline.model, [Fold(pipeline, dev)])
        return super().score_corpus(pipeline, dev, _predict_labels(pipeline, dev, min_score=0))

    def predict_corpus(self, pipeline: Classifier, corpus: Corpus) -> Predictions:
        return _predict_labels(pipeline, corpus, pipeline.settings.min_score or 0)

    def score_corpus(
        self, pipeline: Any, corpus: Corpus, predictions: Predictions | None = None
    ) -> Evaluation:
        evaluation = super().score_corpus(pipeline, corpus, predictions)
        if not (min_score := pipeline.settings.min_score):
            return evaluation
        complete = _predict_labels(pipeline, corpus, min_score=0)
        assert complete.confidences
        return evaluation.with_details(
            withheld=int((complete.confidences.scores < min_score).sum()),
            score_with_nothing_withheld=self.score_predictions(pipeline.model, complete).score,
        )

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        score = score_label_sets if predictions.corpus.is_multi_label else score_labels
        return score(predictions.corpus.targets, predictions.outputs)

    def analyze_errors(self, pipeline: Classifier, predictions: Predictions) -> ErrorAnalysis:
        return rank_by_confidence(predictions)

    def find_label_issues(self, corpus: Corpus) -> list[LabelIssue]:
        from nlpkit.tasks.classify.label_issues import find_label_issues

        return find_label_issues(corpus)

    def compute_uncertainties(self, pipeline: Classifier, texts: list[str]) -> Array:
        """Return one minus the margin between the two best classes, or of the least sure label."""
        if pipeline.model.metadata.input_type == "frames":
            raise UsageError("`suggest` needs a model of text, not one of feature sequences")
        members = pipeline.compute_member_outputs(texts)
        # With the familiarity, off-topic texts would have the smallest margins.
        scores = pipeline.compute_scores(members, uses_familiarity=False)
        if pipeline.is_multi_label:
            margins = abs(2 * scores - 1).min(axis=1)
        else:
            margins = np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]
        uncertainties: Array = 1 - margins
        return uncertainties


def _predict_labels(pipeline: Classifier, corpus: Corpus, min_score: float) -> Predictions:
    """The outputs lack the labels below `min_score`. The confidences cover every label."""
    label_names = dict(zip(pipeline.labels, pipeline.model.metadata.labels, strict=True))
    rows = []  # for each example, the score of each predicted label
    for result in pipeline.pipe(corpus.inputs, min_score=0):
        labels = result.labels if isinstance(result, MultiLabelClassification) else [result.label]
        rows.append({label_names[x]: result.scores[x] for x in labels if x is not None})
    pairs = zip(rows, corpus.to_multi_label().targets, strict=True)
    confidences = Confidences.from_examples(
        [row.values() for row in rows], ([name in target for name in row] for row, target in pairs)
    )
    label_sets = [tuple(name for name in sorted(row) if row[name] >= min_score) for row in rows]
    if pipeline.is_multi_label:
        return Predictions(corpus.to_multi_label(), label_sets, confidences)
    return Predictions(corpus, [names[0] if names else "" for names in label_sets], confidences)


def _get_labels(corpus: Corpus) -> set[str]:
    return set(chain.from_iterable(corpus.to_multi_label().targets))


def _to_indicators(targets: Array, label_count: int) -> Array:
    return targets > 0 if targets.ndim == 2 else targets[:, None] == np.arange(label_count)


def _validate_label_kind(model: Model, corpus: Corpus) -> None:
    if corpus.is_multi_label and not model.metadata.is_multi_label:
        raise NlpkitError(
            f"{corpus.name} is multi-label data, but the model predicts one label for each text. "
            "Train a new model on it or, if each example has one label, use --no-multi-label."
        )


TASK = ClassifyTask()
