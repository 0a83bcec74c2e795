"""Mapping from one period's game clock to video time, and detection of clock stoppages."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from dataset_scripts.basketball.clock.clock_file import ClockRow
from dataset_scripts.basketball.clock.timeline import ClockSeries, filter_live_clock

# Maximum gap between displayed clock values. The clock may have stopped within a larger gap, so plays in that
# gap are not aligned.
MAX_HIDDEN_S = 3.0
# Minimum excess of video time over clock time for a stoppage. A smaller excess may be sampling error.
_MIN_STOP_S = 1.0
_SAMPLING_S = 0.5
_TENTHS_BELOW_S = 60


@dataclass(frozen=True, slots=True)
class ClockInterval:
    """The video interval from `first_s` to `last_s`, in which the clock displays `clock_s`."""

    period: int | None
    clock_s: float
    first_s: float
    last_s: float


def split_period_intervals(rows: Iterable[ClockRow]) -> list[list[ClockInterval]]:
    """Return the intervals of each period in order, without any replays and misreads in `rows`."""
    rows = list(rows)
    series = ClockSeries(np.array([row.time_s for row in rows], float))
    series.clock_s[:] = [math.nan if row.clock_s is None else row.clock_s for row in rows]
    series.period[:] = [row.period or 0 for row in rows]
    live_series = filter_live_clock(series)
    columns = (
        column[live_series.is_read].tolist()
        for column in (live_series.period, live_series.clock_s, live_series.times_s)
    )
    periods: list[list[ClockInterval]] = []
    for (period, clock_s), run in groupby(zip(*columns, strict=True), key=lambda row: row[:2]):
        times_s = [time_s for _, _, time_s in run]
        interval = ClockInterval(period or None, clock_s, times_s[0], times_s[-1])
        if not periods or interval.period != periods[-1][-1].period or clock_s > periods[-1][-1].clock_s:
            periods.append([])
        periods[-1].append(interval)
    return periods


@dataclass(frozen=True)
class ClockStoppage:
    """A stoppage at `clock_s`. `halt_s` and `restart_s` are video times, or None if not visible.

    `visible_s` is the (first, last) video time at which the stopped clock is displayed.
    """

    clock_s: float
    halt_s: float | None
    restart_s: float | None
    visible_s: tuple[float, float]


class PeriodClock:
    """One period's `intervals`, by descending clock. `stoppages` maps clock values to their stoppages."""

    def __init__(self, intervals: Sequence[ClockInterval]) -> None:
        self._intervals = intervals
        self._has_tenths = any(interval.clock_s % 1 for interval in intervals)
        self.highest_s, self.lowest_s = intervals[0].clock_s, intervals[-1].clock_s
        stoppages = (self._detect_stoppage(index) for index in range(len(intervals)))
        self.stoppages = {stoppage.clock_s: stoppage for stoppage in stoppages if stoppage}

    def find_video_time(self, clock_s: float) -> float | None:
        """Return the video time at which the running clock reaches `clock_s`; None if it is not visible."""
        is_rounded = not self._has_tenths or clock_s >= _TENTHS_BELOW_S
        if is_rounded and self.lowest_s - 1 < clock_s < self.highest_s + 1:
            # A display in whole seconds rounds `clock_s` to a value within the visible range.
            clock_s = min(max(clock_s, self.lowest_s), self.highest_s)
        if not self.lowest_s <= clock_s <= self.highest_s:
            return None
        index = bisect_left(self._intervals, -clock_s, key=lambda interval: -interval.clock_s)
        next_interval = self._intervals[index]
        if next_interval.clock_s == clock_s:
            return self._get_tick_time(index, "first")
        previous_interval = self._intervals[index - 1]
        if previous_interval.clock_s - next_interval.clock_s > MAX_HIDDEN_S:
            return None
        if self._compute_stopped_s(
            previous_interval, next_interval
        ) < _MIN_STOP_S or self._are_intervals_contiguous(previous_interval, next_interval):
            start_s, end_s = self._get_tick_time(index - 1, "last"), self._get_tick_time(index, "first")
            fraction = (previous_interval.clock_s - clock_s) / (
                previous_interval.clock_s - next_interval.clock_s
            )
            return start_s + fraction * (end_s - start_s)
        # The clock stopped while hidden, so extrapolate from the side on which it was running.
        if previous_interval.clock_s not in self.stoppages:
            return self._get_tick_time(index - 1, "last") + previous_interval.clock_s - clock_s
        return self._get_tick_time(index, "first") - (clock_s - next_interval.clock_s)

    def get_intervals_between(self, high_s: float, low_s: float) -> list[ClockInterval]:
        """Return the intervals with `low_s` < clock < `high_s`."""
        return [interval for interval in self._intervals if low_s < interval.clock_s < high_s]

    def _get_tick_s(self, interval: ClockInterval) -> float:
        return 0.1 if self._has_tenths and interval.clock_s < _TENTHS_BELOW_S else 1.0

    def _get_tick_time(self, index: int, side: str) -> float:
        """Return the center time of the first or last tick (`side`) of the interval at `index`."""
        interval = self._intervals[index]
        half_s = min(self._get_tick_s(interval), interval.last_s - interval.first_s) / 2
        return interval.first_s + half_s if side == "first" else interval.last_s - half_s

    def _are_intervals_contiguous(self, before: ClockInterval, after: ClockInterval) -> bool:
        return after.first_s - before.last_s <= _SAMPLING_S

    def _compute_stopped_s(self, before: ClockInterval, after: ClockInterval) -> float:
        """Return the excess of elapsed video time over elapsed clock time between two intervals."""
        return after.first_s - before.last_s - (before.clock_s - after.clock_s)

    def _detect_stoppage(self, index: int) -> ClockStoppage | None:
        interval = self._intervals[index]
        previous_interval = self._intervals[index - 1] if index else None
        next_interval = self._intervals[index + 1] if index + 1 < len(self._intervals) else None
        is_visible_stop = interval.last_s - interval.first_s >= self._get_tick_s(interval) + _MIN_STOP_S
        # If the scoreboard disappears at the whistle, only the excess video time reveals the stoppage.
        is_hidden_stop = (
            next_interval is not None
            and interval.clock_s - next_interval.clock_s <= self._get_tick_s(interval) + _SAMPLING_S
            and self._compute_stopped_s(interval, next_interval) >= _MIN_STOP_S
            and next_interval.last_s - next_interval.first_s < self._get_tick_s(next_interval) + _MIN_STOP_S
        )
        if not (is_visible_stop or is_hidden_stop or interval.clock_s == 0):
            return None
        half_s = self._get_tick_s(interval) / 2
        halt_s = restart_s = None
        if previous_interval is not None and previous_interval.clock_s - interval.clock_s <= MAX_HIDDEN_S:
            extrapolated_halt_s = (
                self._get_tick_time(index - 1, "last") + previous_interval.clock_s - interval.clock_s
            )
            halt_s = min(extrapolated_halt_s, interval.first_s + half_s)
            if (
                previous_interval.last_s - previous_interval.first_s > MAX_HIDDEN_S
                and not self._are_intervals_contiguous(previous_interval, interval)
            ):
                halt_s = None
        if next_interval is not None and interval.clock_s - next_interval.clock_s <= MAX_HIDDEN_S:
            extrapolated_restart_s = self._get_tick_time(index + 1, "first") - (
                interval.clock_s - next_interval.clock_s
            )
            restart_s = max(extrapolated_restart_s, interval.last_s - half_s)
        return ClockStoppage(interval.clock_s, halt_s, restart_s, (interval.first_s, interval.last_s))
