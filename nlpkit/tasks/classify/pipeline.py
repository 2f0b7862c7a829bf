"""The classifier's pipeline, options and results."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from nlpkit.errors import UsageError
from nlpkit.inference.batching import Array, normalize_rows
from nlpkit.inference.pipeline import MinScore, Options, Result
from nlpkit.tasks.classify.evidence import Evidence, find_evidence
from nlpkit.tasks.classify.scoring import compute_familiarity, compute_scores
from nlpkit.tasks.shared.pooled import MemberOutputs, PooledPipeline, average_windows

Label = str | int


class ClassifyOptions(Options, frozen=True):
    min_score: MinScore = None
    top_k: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(title="N", description="Give only the N best labels and their scores, best first."),
    ] = None
    explain: Annotated[bool, Meta(description="Add the words that support the label.")] = False


class Classification(Result, frozen=True):
    text: str | None  # None for a feature sequence
    label: Label | None  # None for an empty text, or if `score` is below min_score
    score: float
    scores: dict[Label, float]
    evidence: list[Evidence] | None = None


class RankedClassification(Classification, frozen=True):
    """`scores` has the top_k labels, best first."""


class MultiLabelClassification(Result, frozen=True, dict=True):
    text: str | None
    labels: list[Label]  # best first
    scores: dict[Label, float]
    evidence: list[Evidence] | None = None
    withheld_count: ClassVar[int] = 0  # set per instance; as a field, it would be a JSON key


class Classifier(PooledPipeline[Classification | MultiLabelClassification]):
    """Takes a text or, if it was trained on them, an array [steps, features]."""

    options_type = ClassifyOptions

    @property
    def is_multi_label(self) -> bool:
        return self.model.metadata.is_multi_label

    @property
    def thresholds(self) -> dict[Label, float]:
        """The score from which a multi-label model predicts each label. Empty for another."""
        thresholds = self.model.tables.get("label_thresholds", np.empty(0))
        return dict(zip(self.labels, thresholds.tolist(), strict=self.is_multi_label))

    def predict(
        self, items: list[Any], options: ClassifyOptions
    ) -> list[Classification | MultiLabelClassification]:
        if options.explain and self.model.metadata.input_type == "frames":
            raise UsageError("--explain needs a model of text, not one of feature sequences")
        members = self.compute_member_outputs(items)
        scores, min_score = self.compute_scores(members), self.get_min_score(options)
        if options.top_k or self.is_multi_label:
            rankings = np.argsort(-scores, axis=1, kind="stable")[:, : options.top_k]
        else:
            rankings = scores.argmax(axis=1)[:, None]
        create_result = self._create_label_set if self.is_multi_label else self._create_label
        lengths = members.lengths.tolist()
        rows = zip(items, lengths, scores.round(6).tolist(), rankings.tolist(), strict=True)
        return [
            create_result(item if isinstance(item, str) else None, row, ranking, min_score, options)
            if length
            else create_result(item, [], [], min_score, options)
            for item, length, row, ranking in rows
        ]

    def _run_members(self, sequences: list[Any]) -> list[Array]:
        """The similarities are the cosine to the best class's mean, and the n-gram coverage."""
        model, label_count = self.model, len(self.labels)
        vector_size = self.settings.vector_size * model.has_base
        outputs = average_windows(self, sequences, label_count + vector_size)
        members, similarities = [outputs[:, :label_count]], []
        if vector_size:
            means = self._class_vectors[members[0].argmax(axis=1)]
            similarities.append(np.vecdot(normalize_rows(outputs[:, label_count:]), means))
        if self.ngram_model:
            ngram_outputs, coverage = self.ngram_model.compute_outputs(sequences)
            members.append(ngram_outputs)
            similarities.append(coverage)
        columns = np.reshape(similarities, (len(similarities), len(sequences))).T
        return [columns, *members]

    @cached_property
    def _class_vectors(self) -> Array:
        """Each class's mean sentence vector. Without centering, it separates domains better."""
        size, weights = self.settings.vector_size, self.model.weights
        means = self.model.tables["class_means"][:, :size].astype(np.float32)
        means = means / weights["head.feature_scales"][:size] + weights["head.feature_mean"][:size]
        return normalize_rows(means)

    def compute_scores(self, members: MemberOutputs, uses_familiarity: bool = True) -> Array:
        """Return the unrounded scores [texts, labels]."""
        tables = self.model.tables
        logits = self.combine_members(members) + tables.get("ensemble_bias", 0)
        familiarity = compute_familiarity(members, tables) if uses_familiarity else 1.0
        return compute_scores(logits, familiarity, self.is_multi_label)

    def _compute_log_odds(self, texts: list[str]) -> Array:
        """Return [texts, labels], up to a constant. It omits familiarity, which favors no label."""
        logits = self.combine_members(self.compute_member_outputs(texts))
        if self.is_multi_label:
            return logits
        # The log-sum-exp of the other classes, from a prefix and a suffix of them.
        padded = np.pad(logits, [(0, 0), (1, 1)], constant_values=-np.inf)
        prefixes = np.logaddexp.accumulate(padded[:, :-2], axis=1)
        suffixes = np.logaddexp.accumulate(padded[:, :1:-1], axis=1)[:, ::-1]
        log_odds: Array = logits - np.logaddexp(prefixes, suffixes)
        return log_odds

    def _create_label(
        self,
        text: Any,
        row: list[float],
        ranking: list[int],
        min_score: float,
        options: ClassifyOptions,
    ) -> Classification:
        score = row[ranking[0]] if row else 0.0
        label_ids = ranking[:1] if score >= min_score else []
        return (RankedClassification if options.top_k else Classification)(
            text,
            self.labels[label_ids[0]] if label_ids else None,
            score,
            self._select_scores(row, ranking, options),
            find_evidence(text, dict.fromkeys(label_ids), self._compute_log_odds)
            if options.explain
            else None,
        )

    def _create_label_set(
        self,
        text: Any,
        row: list[float],
        ranking: list[int],
        min_score: float,
        options: ClassifyOptions,
    ) -> MultiLabelClassification:
        thresholds = self.model.tables["label_thresholds"].tolist()
        label_ids = [index for index in ranking if row[index] >= thresholds[index]]
        labels = {index: self.labels[index] for index in label_ids if row[index] >= min_score}
        result = MultiLabelClassification(
            text,
            list(labels.values()),
            self._select_scores(row, ranking, options),
            find_evidence(text, labels, self._compute_log_odds) if options.explain else None,
        )
        if withheld_count := len(label_ids) - len(labels):
            vars(result)["withheld_count"] = withheld_count
        return result

    def _select_scores(
        self, row: list[float], ranking: list[int], options: ClassifyOptions
    ) -> dict[Label, float]:
        if options.top_k or not row:
            return {self.labels[index]: row[index] for index in ranking}
        return dict(zip(self.labels, row, strict=True))
