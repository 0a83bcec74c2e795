"""Metric statistics and confidence intervals.

A corpus score is a function of additive per-row counts, so a bootstrap resample is one matrix product.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SCALE = 100
CONFIDENCE = 0.95
RESAMPLE_COUNT = 1000
RESAMPLING_SEED = 0
# The confidence level at which z is exactly 1.96, the value used for all published Wilson intervals.
_WILSON_CONFIDENCE = math.erf(1.96 / math.sqrt(2))

MetricValues = dict[str, np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, if defined. Proportions and text scores are multiplied by 100."""

    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class MetricStatistics:
    """Sufficient statistics of one or more metrics.

    Attributes:
        counts: (rows, k) counts, which are additive over rows.
        score: Maps summed counts (..., k) to metric values (...) by name.
        scale: Factor applied to the reported values.
    """

    counts: np.ndarray
    score: Callable[[np.ndarray], MetricValues]
    scale: float = SCALE

    def compute_scaled_scores(self, sums: np.ndarray) -> MetricValues:
        return {name: self.scale * values for name, values in self.score(sums).items()}

    def select_rows(self, row_mask: np.ndarray) -> "MetricStatistics":
        """Return the statistics of the rows in `row_mask`. An empty selection scores NaN."""

        def compute_scores(sums: np.ndarray) -> MetricValues:
            scores = self.score(sums[..., 1:])
            return {name: np.where(sums[..., 0] > 0, values, np.nan) for name, values in scores.items()}

        return MetricStatistics(
            np.insert(self.counts, 0, 1, axis=1) * row_mask[:, None], compute_scores, self.scale
        )


def build_mean_statistics(
    name: str, values: np.ndarray, case_counts: np.ndarray | None = None, scale: float = SCALE
) -> MetricStatistics:
    """Return statistics that score `sum(values) / sum(case_counts)`, or NaN if there are no cases.

    `case_counts` defaults to one per row.
    """
    counts = np.stack([values, np.ones_like(values) if case_counts is None else case_counts], 1, dtype=float)
    return MetricStatistics(
        counts, lambda sums: {name: sums[..., 0] / np.where(sums[..., 1], sums[..., 1], np.nan)}, scale
    )


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return `numerator / denominator`, or 0 where `denominator` is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def compute_corpus_scores(statistics: Iterable[MetricStatistics]) -> dict[str, float]:
    """Return each metric computed over all rows."""
    return {
        name: float(value)
        for metric in statistics
        for name, value in metric.compute_scaled_scores(metric.counts.sum(axis=0)).items()
    }


class ClusterBootstrap:
    """A fixed set of resamples. All systems use the same set, so their differences are paired.

    Groups such as rallies are resampled as units. Their rows are correlated through players and phrasing, so
    resampling single rows would underestimate the interval width.
    """

    def __init__(self, row_groups: Sequence[Hashable]) -> None:
        indices = {group: index for index, group in enumerate(dict.fromkeys(row_groups))}
        self.group_count = len(indices)
        self._group_indices = np.array([indices[group] for group in row_groups])
        self._draw_counts = np.random.default_rng(RESAMPLING_SEED).multinomial(
            self.group_count, np.full(self.group_count, 1 / self.group_count), RESAMPLE_COUNT
        )

    def resample_scores(self, statistics: Iterable[MetricStatistics]) -> MetricValues:
        """Return each metric's values on the resamples, with shape (RESAMPLE_COUNT,)."""
        scores: MetricValues = {}
        for metric_statistics in statistics:
            group_counts = np.zeros((self.group_count, metric_statistics.counts.shape[1]))
            np.add.at(group_counts, self._group_indices, metric_statistics.counts)
            scores |= metric_statistics.compute_scaled_scores(self._draw_counts @ group_counts)
        return scores

    def compute_interval(self, resampled: np.ndarray) -> tuple[float, float] | None:
        """Return the percentile interval, or None if there is one group or no defined value."""
        if self.group_count < 2 or np.isnan(resampled).all():
            return None
        low, high = np.nanquantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return float(low), float(high)

    def compute_estimates(
        self,
        metrics: Iterable[str],
        statistics: Sequence[MetricStatistics],
        baseline: Sequence[MetricStatistics] | None = None,
    ) -> dict[str, Estimate]:
        """Estimate each defined metric in `metrics`, or its paired difference from `baseline` if given."""
        values, resampled_scores = compute_corpus_scores(statistics), self.resample_scores(statistics)
        if baseline is not None:
            baseline_values, baseline_resampled_scores = (
                compute_corpus_scores(baseline),
                self.resample_scores(baseline),
            )
            values = {name: values[name] - baseline_values[name] for name in values.keys() & baseline_values}
            resampled_scores = {
                name: resampled_scores[name] - baseline_resampled_scores[name] for name in values
            }
        return {
            name: Estimate(values[name], self.compute_interval(resampled_scores[name]))
            for name in metrics
            if not np.isnan(values.get(name, np.nan))
        }


def describe_interval_method(unit: str) -> dict[str, Any]:
    """Return the score file's description of the bootstrap, which resamples by `unit`."""
    return {
        "kind": "percentile bootstrap of the corpus score, with CIDEr's word frequencies held fixed",
        "unit": unit,
        "confidence": CONFIDENCE,
        "resamples": RESAMPLE_COUNT,
        "seed": RESAMPLING_SEED,
    }


@dataclass
class Proportion:
    """A binomial proportion: `success_count` successes in `case_count` cases."""

    success_count: int = 0
    case_count: int = 0

    def add(self, success_count: int, case_count: int = 1) -> None:
        self.success_count += int(success_count)
        self.case_count += case_count

    @property
    def value(self) -> float:
        return self.success_count / self.case_count if self.case_count else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval. It assumes independent cases, so it is too narrow for video frames."""
        if not self.case_count:
            return 0.0, 1.0
        from scipy.stats import binomtest  # Slow to import, and most evaluations report no proportion.

        low, high = binomtest(self.success_count, self.case_count).proportion_ci(_WILSON_CONFIDENCE, "wilson")
        return float(low), float(high)


@dataclass
class DetectionCounts:
    """The counts that determine precision, recall and F1."""

    matched_count: int = 0
    predicted_count: int = 0
    expected_count: int = 0

    def add(self, matched_count: int, predicted_count: int, expected_count: int) -> None:
        self.matched_count, self.predicted_count, self.expected_count = (
            self.matched_count + matched_count,
            self.predicted_count + predicted_count,
            self.expected_count + expected_count,
        )

    @property
    def f1(self) -> float:
        return 2 * self.matched_count / max(self.predicted_count + self.expected_count, 1)
