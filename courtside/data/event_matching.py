"""One-to-one matching of predicted and true events, by window overlap or by time difference."""

from collections.abc import Sequence

import numpy as np

TimeWindow = tuple[float, float]

CLOSE_S = 2.0
# Floating-point tolerance: 10.3 - 8.3 is slightly greater than 2.
_ROUNDING_S = 1e-6


def compute_temporal_iou(predicted: Sequence[TimeWindow], expected: Sequence[TimeWindow]) -> np.ndarray:
    """Return the temporal IoU of every pair of windows, with shape (predicted, expected)."""
    predicted_bounds, expected_bounds = np.reshape(predicted, (-1, 1, 2)), np.reshape(expected, (1, -1, 2))
    min_bounds, max_bounds = (
        np.minimum(predicted_bounds, expected_bounds),
        np.maximum(predicted_bounds, expected_bounds),
    )
    intersection, union = min_bounds[..., 1] - max_bounds[..., 0], max_bounds[..., 1] - min_bounds[..., 0]
    return np.divide(intersection, union, out=np.zeros(intersection.shape), where=intersection > 0)


def match_windows(predicted: Sequence[TimeWindow], expected: Sequence[TimeWindow]) -> dict[int, int]:
    """Map indices in `expected` to indices in `predicted`, maximizing the total IoU of overlapping pairs.

    The pairing does not depend on the order of either list.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only basketball needs it.

    predicted_order, expected_order = (
        sorted(range(len(windows)), key=windows.__getitem__) for windows in (predicted, expected)
    )
    iou = compute_temporal_iou(
        [predicted[row] for row in predicted_order], [expected[column] for column in expected_order]
    )
    pairs = zip(*linear_sum_assignment(iou, maximize=True), strict=True)
    return {expected_order[column]: predicted_order[row] for row, column in pairs if iou[row, column] > 0}


def are_boundaries_close(errors_s: np.ndarray) -> np.ndarray:
    """Return whether both boundary errors, along the last axis of `errors_s`, are within `CLOSE_S`."""
    return (np.abs(errors_s) <= CLOSE_S + _ROUNDING_S).all(axis=-1)


def count_close_matches(predicted: Sequence[TimeWindow], expected: Sequence[TimeWindow]) -> int:
    """Count the pairs from `match_windows` that have both boundaries within `CLOSE_S`."""
    pairs = match_windows(predicted, expected).items()
    return sum(
        bool(are_boundaries_close(np.subtract(predicted[row], expected[column]))) for column, row in pairs
    )


def match_events(
    predicted: Sequence[float], expected: Sequence[float], tolerance: float
) -> list[tuple[int, int]]:
    """Return a maximum matching of (predicted index, expected index) pairs at most `tolerance` apart.

    Both sequences must be sorted.
    """
    pairs, predicted_index, expected_index = [], 0, 0
    while predicted_index < len(predicted) and expected_index < len(expected):
        gap = predicted[predicted_index] - expected[expected_index]
        if abs(gap) <= tolerance:
            pairs.append((predicted_index, expected_index))
        predicted_index, expected_index = (
            predicted_index + (gap <= tolerance),
            expected_index + (gap >= -tolerance),
        )
    return pairs
