"""The result of an evaluation, and its text format."""

from dataclasses import dataclass, field, replace
from typing import Any

from nlpkit.evaluation.bootstrap import (
    MetricStatistics,
    compute_confidence_interval,
    run_paired_test,
)
from nlpkit.text.escaping import escape_control_characters, get_display_width

_COLUMNS = ("precision", "recall", "f1", "support")
# Metrics that are not percentages.
_FOUR_DECIMAL_METRICS = ("pearson", "mae", "rmse", "mae_by_step", "calibration_error")
_NON_SUMMARY_KEYS = (
    "interval",
    "against",
    "baseline",
    "classes",
    "confusion",
    "coverage",
    "notices",
)


@dataclass(frozen=True)
class Evaluation:
    """The primary metric's score, and secondary results as JSON types."""

    metric: str
    score: float
    examples: int
    details: dict[str, Any] = field(default_factory=dict)
    statistics: MetricStatistics | None = field(default=None, compare=False, repr=False)

    def with_details(self, **details: Any) -> Evaluation:
        return replace(self, details=details | self.details)

    def with_interval(self, other: Evaluation | None = None) -> Evaluation:
        """Return a copy with the 95% confidence interval and a paired test against `other`."""
        assert self.statistics
        details: dict[str, Any] = {"interval": compute_confidence_interval(self.statistics)}
        if other and other.statistics:
            paired_test = run_paired_test(self.statistics, other.statistics)
            details["against"] = {"score": other.score, **paired_test}
        # `statistics` holds functions, and users may want to pickle the result.
        return replace(self.with_details(**details), statistics=None)

    def to_dict(self) -> dict[str, Any]:
        """Return metric, score and examples, then the details, as one flat dict."""
        primary = {"metric": self.metric, "score": self.score, "examples": self.examples}
        return primary | {key: value for key, value in self.details.items() if key not in primary}

    def format_summary(self) -> list[str]:
        """Return a line for the score, then one for each detail that is not a table."""
        examples = f"{self.examples:,} example{'s' * (self.examples != 1)}"
        lines = [f"{self.metric} {_format_score(self.metric, self.score)} on {examples}"]
        if bounds := self.details.get("interval"):
            lines[0] += f" ({self._format_interval(bounds)})"
        if against := self.details.get("against"):
            other = _format_score(self.metric, against["score"])
            difference = _format_score(self.metric, against["difference"])
            lines.append(
                f"against {other}: difference {difference} "
                f"({self._format_interval(against['interval'])}), p = {against['p']:.3f}"
            )
        lines += [
            f"{name} {_format_score(name, value)}"
            for name, value in self.details.items()
            if name not in (self.metric, *_NON_SUMMARY_KEYS)
        ]
        if baseline := self.details.get("baseline"):
            score = _format_score(self.metric, baseline["score"])
            lines.insert(1, f"baseline {score}: {baseline['name']}")
        return lines

    def format_coverage(self) -> list[list[str]]:
        """Return the cells of the table of accuracy against coverage, or none without scores."""
        rows = [
            [
                f"{row['min_score']:g}" + " (default)" * row.get("is_default", False),
                f"{row['coverage']:.2f}",
                "" if row["accuracy"] is None else f"{row['accuracy']:.2f}",
            ]
            for row in self.details.get("coverage", [])
        ]
        return [["--min-score", "coverage", "accuracy"], *rows] if rows else []

    def __str__(self) -> str:
        lines = self.format_summary()
        if coverage_rows := self.format_coverage():
            lines += ["", *_format_table(coverage_rows)]
        if classes := self.details.get("classes"):
            rows = [
                [escape_control_characters(label), *(_format_score(k, row[k]) for k in _COLUMNS)]
                for label, row in classes.items()
            ]
            lines += ["", *_format_table([["", *_COLUMNS], *rows])]
        return "\n".join(lines)

    def _format_interval(self, bounds: list[float]) -> str:
        return "95% interval " + " to ".join(_format_score(self.metric, bound) for bound in bounds)


def _format_score(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.{4 if name in _FOUR_DECIMAL_METRICS else 2}f}"
    if isinstance(value, list):
        return " ".join(_format_score(name, item) for item in value)
    if isinstance(value, dict):
        return ", ".join(f"{key} {_format_score(key, item)}" for key, item in value.items())
    return str(value)


def _format_table(rows: list[list[str]]) -> list[str]:
    width = max(get_display_width(row[0]) for row in rows)
    return [
        label + " " * (width - get_display_width(label)) + "".join(f"{cell:>11}" for cell in cells)
        for label, *cells in rows
    ]
