"""Per-clip counts, and their aggregation into measures with bootstrap intervals over clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from courtside.evaluation.metrics.statistics import ClusterBootstrap, MetricStatistics, build_mean_statistics


class CountRatio(NamedTuple):
    """One clip's contribution to a measure: the sum of all numerators divided by that of all denominators."""

    numerator: int
    denominator: int


ClipCounts = dict[str, CountRatio | int]
"""A clip's counts by measure name. An `int` is summed over clips. Every clip must have the same keys."""


@dataclass(frozen=True)
class AccuracyMeasure:
    """`value` is None if `denominator` is 0. `denominator` is None for a total."""

    value: float | None
    interval: tuple[float, float] | None
    numerator: int
    denominator: int | None


def count_detections(name: str, matched_count: int, predicted_count: int, expected_count: int) -> ClipCounts:
    """Return the counts of `name`'s F1, precision and recall."""
    return {
        f"{name}_f1": CountRatio(2 * matched_count, predicted_count + expected_count),
        f"{name}_precision": CountRatio(matched_count, predicted_count),
        f"{name}_recall": CountRatio(matched_count, expected_count),
    }


def count_true(outcomes: Sequence[bool]) -> CountRatio:
    return CountRatio(sum(outcomes), len(outcomes))


def aggregate_counts(clip_counts: Sequence[Mapping[str, CountRatio | int]]) -> dict[str, AccuracyMeasure]:
    """Pool the counts of one or more clips. All measures share one seeded set of resamples."""
    bootstrap = ClusterBootstrap(range(len(clip_counts)))
    return {
        name: _compute_measure(name, np.array([counts[name] for counts in clip_counts]), bootstrap)
        for name in clip_counts[0]
    }


def _compute_measure(name: str, counts: np.ndarray, bootstrap: ClusterBootstrap) -> AccuracyMeasure:
    """Aggregate `counts`, of the shape (clips, 2) for a ratio and (clips,) for a total."""
    if counts.ndim == 2:
        statistics = build_mean_statistics(name, counts[:, 0], counts[:, 1], scale=1)
        numerator, denominator = counts.sum(axis=0).tolist()
    else:
        statistics = MetricStatistics(counts[:, None], lambda sums: {name: sums[..., 0]}, scale=1)
        numerator, denominator = int(counts.sum()), None
    if (estimate := bootstrap.compute_estimates([name], [statistics]).get(name)) is None:
        return AccuracyMeasure(None, None, numerator, denominator)
    return AccuracyMeasure(estimate.value, estimate.interval, numerator, denominator)
