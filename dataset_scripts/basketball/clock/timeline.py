"""Filtering of raw OCR values into a monotonic game clock, without misreads, replays and highlights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dataset_scripts.basketball.game_time import FIRST_OVERTIME, MAX_CLOCK_S, MAX_PERIOD, OVERTIME_S
from dataset_scripts.scoreboard.images import find_true_runs

DROP_TOLERANCE_S = 1.05
"""Maximum excess of a clock decrease over the elapsed time, since the display changes in whole seconds."""

_MAX_GAP_S = 1.5
_MAX_FLICKER_S = 1.0
_MIN_STOP_S = 1.7
_MIN_REVIEW_S = 8
_MAX_CORRECTION_S = 10
_LAST_MINUTE_S = 60
_TIP_OFF_S = OVERTIME_S - 5
# Path costs, in seconds of play, of a further overtime that is also displayed as `OT`. It costs more if its
# tip-off is missing, because it then resembles highlights of the previous overtime.
_TIP_OFF_COST, _LATE_OVERTIME_COST = 3, 45
_HIGHLIGHT_FRACTION = 0.15
# Path cost, in seconds of play, of a clock jump that only a cut in the video explains.
_CUT_COST = 2.5
# A sample has weight _STALE_WEIGHT if its clock second has been displayed for over _FRESH_S, or was also
# displayed in the last _MEMORY_S.
_STALE_WEIGHT, _FRESH_S, _MEMORY_S = 0.05, 2, 240
_RECENT_NODE_COUNT, _BEST_NODE_COUNT = 40, 10


class ClockSeries:
    """The clock (NaN if unread) and the period (0 if unread) at each of `times_s`; all of shape (N,)."""

    def __init__(self, times_s: NDArray[np.float64]) -> None:
        self.times_s = times_s
        self.clock_s = np.full(len(times_s), np.nan)
        self.period = np.zeros(len(times_s), np.int8)

    @property
    def is_read(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.clock_s)

    def compute_running_s(self) -> float:
        """Return the total number of seconds by which the clock was observed to count down."""
        return sum(segment.clock_s[0] - segment.clock_s[-1] for segment in _iter_segments(self))


@dataclass(frozen=True)
class _ClockSegment:
    """Consecutive samples with a consistent clock, and their majority `period`.

    `durations_s` is the display duration of each sample. `weights[i]` is the total weight from sample i to
    the end.
    """

    indices: NDArray[np.intp]
    times_s: NDArray[np.float64]
    clock_s: NDArray[np.float64]
    durations_s: NDArray[np.float64]
    weights: NDArray[np.float64]
    period: int

    def compute_display_s(self, clock_s: float) -> float:
        return float(self.durations_s[self.clock_s == clock_s].sum())


@dataclass(frozen=True)
class _PathNode:
    """The last `segment` of a path, used from the index `start`. `period` may be inferred; 0 is unknown.

    `period_start_s` is the path's first clock value in `period`. `has_overtime_numbers` is whether the
    scoreboard has displayed the number of an overtime after the first.
    """

    segment: _ClockSegment
    start: int
    period: int
    score: float
    period_start_s: float
    has_overtime_numbers: bool
    previous: "_PathNode | None" = None
    starts_period: bool = False


def filter_live_clock(series: ClockSeries) -> ClockSeries:
    """Return the subset of `series` that contains the most play while game time only advances."""
    live_series = ClockSeries(series.times_s)
    path = _find_best_path(_remove_flicker(series))
    period_start_index = 0
    for node in path:
        segment, start = node.segment, node.start
        if node.starts_period:
            period_start_index = int(segment.indices[0])
        elif node.previous and segment.clock_s[start] > node.previous.segment.clock_s[-1]:
            # The officials added time to the clock. The lower values displayed earlier are invalid, and
            # absent from the log.
            period_clock_s = live_series.clock_s[period_start_index:]
            period_clock_s[period_clock_s < segment.clock_s[start]] = np.nan
        live_series.clock_s[segment.indices[start:]] = segment.clock_s[start:]
        live_series.period[period_start_index : segment.indices[-1] + 1] = node.period
    live_series.period[~live_series.is_read] = 0
    return live_series


def _remove_flicker(series: ClockSeries) -> ClockSeries:
    """Return `series` with each brief deviation from a constant clock value replaced by that value."""
    filtered_series = ClockSeries(series.times_s)
    filtered_series.period, filtered_series.clock_s = series.period, series.clock_s.copy()
    for run_start, run_stop in find_true_runs(series.is_read):
        clock_s, times_s = filtered_series.clock_s[run_start:run_stop], series.times_s[run_start:run_stop]
        change_indices = np.flatnonzero(np.diff(clock_s)) + 1
        for start, stop in pairwise(change_indices):
            if clock_s[start - 1] == clock_s[stop] and times_s[stop] - times_s[start] < _MAX_FLICKER_S:
                clock_s[start:stop] = clock_s[stop]
    return filtered_series


def _iter_segments(series: ClockSeries) -> Iterator[_ClockSegment]:
    indices = np.flatnonzero(series.is_read)
    drops_s, gaps_s = -np.diff(series.clock_s[indices]), np.diff(series.times_s[indices])
    is_interrupted = (np.diff(indices) > 1) & (gaps_s > _MAX_GAP_S) & (drops_s != 0)
    break_indices = np.flatnonzero((drops_s < 0) | (drops_s > gaps_s + DROP_TOLERANCE_S) | is_interrupted) + 1
    steps_s = np.minimum(np.diff(series.times_s, append=series.times_s[-1:] + 0.2), _FRESH_S)
    last_displayed_s = np.full((MAX_PERIOD + 1, MAX_CLOCK_S + 1), -np.inf)
    for segment_indices in np.split(indices, break_indices) if len(indices) else ():
        times_s, clock_s = series.times_s[segment_indices], series.clock_s[segment_indices]
        votes = np.bincount(series.period[segment_indices])
        votes[0] = 0
        period, seconds = int(votes.argmax()), clock_s.astype(int)
        is_tip_off = clock_s[0] >= _TIP_OFF_S and times_s[-1] - times_s[0] >= _TIP_OFF_COST
        if (
            period == FIRST_OVERTIME
            and is_tip_off
            and np.isfinite(last_displayed_s[period, :_LAST_MINUTE_S]).any()
        ):
            last_displayed_s[period] = -np.inf  # A new overtime is not a replay.
        # Only the first display of a clock second is live, regardless of a replay's duration.
        first_displayed_s = times_s[np.searchsorted(-seconds, -seconds)]
        is_fresh = (times_s - first_displayed_s < _FRESH_S) & (
            times_s - last_displayed_s[period, seconds] > _MEMORY_S
        )
        last_displayed_s[period, seconds] = times_s
        weights = steps_s[segment_indices] * np.where(is_fresh, 1, _STALE_WEIGHT)
        yield _ClockSegment(
            segment_indices, times_s, clock_s, steps_s[segment_indices], weights[::-1].cumsum()[::-1], period
        )


def _find_best_path(series: ClockSeries) -> list[_PathNode]:
    recent_nodes: list[_PathNode] = []
    best_nodes: list[_PathNode] = []
    for segment in _iter_segments(series):
        is_numbered = segment.period > FIRST_OVERTIME
        candidates = [
            _PathNode(segment, 0, segment.period, segment.weights[0], segment.clock_s[0], is_numbered)
        ]
        candidates += filter(
            None, (_link_segment(previous, segment) for previous in best_nodes + recent_nodes)
        )
        if segment.period == FIRST_OVERTIME:
            candidates += filter(
                None, (_link_next_overtime(previous, segment) for previous in best_nodes + recent_nodes)
            )
        node = max(candidates, key=lambda candidate: candidate.score)
        recent_nodes = [*recent_nodes[1 - _RECENT_NODE_COUNT :], node]
        best_nodes = nlargest(_BEST_NODE_COUNT, [*best_nodes, node], key=lambda candidate: candidate.score)
    path = best_nodes[:1]
    while path and path[-1].previous:
        path.append(path[-1].previous)
    return path[::-1]


def _link_segment(previous: _PathNode, segment: _ClockSegment) -> _PathNode | None:
    """Append `segment` to the path `previous`, without any repeated prefix; None if nothing remains."""
    previous_clock_s = float(previous.segment.clock_s[-1])
    is_reset = previous_clock_s < _LAST_MINUTE_S and segment.clock_s[0] > OVERTIME_S - 30
    period = segment.period or (previous.period and min(previous.period + int(is_reset), MAX_PERIOD))
    if segment.period == FIRST_OVERTIME and not previous.has_overtime_numbers:
        period = max(period, previous.period)
    if period < previous.period:
        return None
    starts_period = period > previous.period if previous.period else bool(is_reset)
    start_index = 0
    if (
        not starts_period
        and segment.clock_s[0] > previous_clock_s
        and not _is_clock_correction(previous_clock_s, segment)
    ):
        start_index = int((segment.clock_s > previous_clock_s).sum())
    if start_index == len(segment.indices):
        return None
    return _extend_path(previous, segment, start_index, period, starts_period)


def _link_next_overtime(previous: _PathNode, segment: _ClockSegment) -> _PathNode | None:
    """Append `segment`, displayed as `OT`, as the overtime after that of `previous`; None if impossible."""
    previous_clock_s, first_s = float(previous.segment.clock_s[-1]), float(segment.clock_s[0])
    # A scoreboard may display `OT 0:00` between the fourth quarter and the first overtime.
    was_played = FIRST_OVERTIME <= previous.period < MAX_PERIOD and previous.period_start_s > previous_clock_s
    if previous.has_overtime_numbers or not was_played or first_s - previous_clock_s <= _MAX_CORRECTION_S:
        return None
    node = _extend_path(previous, segment, 0, previous.period + 1, starts_period=True)
    cost: float = _LATE_OVERTIME_COST
    if previous_clock_s < _LAST_MINUTE_S and first_s >= _TIP_OFF_S:
        cost = _TIP_OFF_COST
    elif previous_clock_s < _LAST_MINUTE_S and first_s > 2 * _LAST_MINUTE_S:
        # The highlights of an overtime in a condensed video are proportional to its live footage.
        cost = min(cost, _TIP_OFF_COST + _HIGHLIGHT_FRACTION * _get_period_score(previous))
    return replace(node, score=node.score - cost)


def _get_period_score(node: _PathNode) -> float:
    """Return the seconds of play that the path ending at `node` contains of its last period."""
    first_node = node
    while first_node.previous and not first_node.starts_period:
        first_node = first_node.previous
    return node.score - first_node.score + float(first_node.segment.weights[first_node.start])


def _extend_path(
    previous: _PathNode, segment: _ClockSegment, start: int, period: int, starts_period: bool
) -> _PathNode:
    previous_clock_s = float(previous.segment.clock_s[-1])
    played_s = previous_clock_s if starts_period else previous_clock_s - segment.clock_s[start]
    skipped_s = played_s - (segment.times_s[start] - previous.segment.times_s[-1] + DROP_TOLERANCE_S)
    score = previous.score + segment.weights[start] - min(max(2 * skipped_s, 0), _CUT_COST)
    period_start_s = segment.clock_s[0] if starts_period else previous.period_start_s
    has_overtime_numbers = previous.has_overtime_numbers or segment.period > FIRST_OVERTIME
    return _PathNode(
        segment, start, period, score, period_start_s, has_overtime_numbers, previous, starts_period
    )


def _is_clock_correction(previous_clock_s: float, segment: _ClockSegment) -> bool:
    """Return whether `segment` follows a correction by the officials, and is not a replay.

    After a correction, the clock has a long stoppage or runs past `previous_clock_s`. A replay ends at
    that value.
    """
    first_s, last_s = segment.clock_s[0], segment.clock_s[-1]
    if (
        first_s - previous_clock_s > _MAX_CORRECTION_S
        or (stopped_s := segment.compute_display_s(first_s)) < _MIN_STOP_S
    ):
        return False
    passes_previous_clock = (
        last_s < previous_clock_s and segment.compute_display_s(previous_clock_s) < _MIN_STOP_S
    )
    return passes_previous_clock or (stopped_s >= _MIN_REVIEW_S and last_s < first_s)
