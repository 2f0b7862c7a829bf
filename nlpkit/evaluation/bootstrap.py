"""Bootstrap confidence intervals, standard errors and paired significance tests."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

RESAMPLE_COUNT = 1000
_MAX_GROUPS = 5000  # larger sets are resampled in random groups, which preserves the variance


class MetricStatistics(NamedTuple):
    """Additive statistics [examples, columns], and the function from their sums to the score."""

    statistics: FloatArray
    score_of: Callable[[FloatArray], float]
    is_series: bool = False  # adjacent examples are correlated, so use a block bootstrap

    @property
    def score(self) -> float:
        return float(self.score_of(self.statistics.sum(axis=0)))


def create_mean_statistics(values: object, scale: float = 1) -> MetricStatistics:
    column = np.asarray(values, dtype=np.float64)
    return create_ratio_statistics(column, np.ones_like(column), scale)


def create_ratio_statistics(counts: object, totals: object, scale: float = 1) -> MetricStatistics:
    statistics = np.array([counts, totals], dtype=np.float64).T
    return MetricStatistics(statistics, lambda sums: scale * sums[0] / sums[1] if sums[1] else 0.0)


def compute_confidence_interval(metric: MetricStatistics) -> list[float]:
    """Return the 95% percentile interval of the score."""
    return _get_percentile_interval(_resample_scores(metric))


def compute_standard_error(metric: MetricStatistics) -> float:
    return float(_resample_scores(metric).std())


def run_paired_test(first: MetricStatistics, second: MetricStatistics) -> dict[str, object]:
    """Return two systems' score difference on the same examples, its interval and two-sided p."""
    difference = first.score - second.score
    differences = _resample_scores(first) - _resample_scores(second)
    extreme_count = int((abs(differences - difference) >= abs(difference)).sum())
    return {
        "difference": difference,
        "interval": _get_percentile_interval(differences),
        "p": (extreme_count + 1) / (RESAMPLE_COUNT + 1),
    }


def _get_percentile_interval(scores: FloatArray) -> list[float]:
    bounds: list[float] = np.percentile(scores, [2.5, 97.5]).tolist()
    return bounds


def _resample_scores(metric: MetricStatistics) -> FloatArray:
    """Return bootstrap scores. The seed is fixed, so systems on the same examples are paired."""
    rng, size = np.random.default_rng(0), len(metric.statistics)
    if metric.is_series:
        count, rows = round(size**0.5), metric.statistics
    else:
        count, rows = min(size, _MAX_GROUPS), rng.permutation(metric.statistics)
    groups: Any = np.add.reduceat(rows, np.arange(count) * size // count)
    draws = (rng.integers(count, size=count) for _ in range(RESAMPLE_COUNT))
    return np.array([metric.score_of(np.bincount(draw, None, count) @ groups) for draw in draws])
