"""Matching of a video's periods to a log: period numbers, game validation, and spans that the log lacks."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from courtside_core.errors import InputError, NoPlayError
from dataset_scripts.basketball.clock.clock_file import ClockRow
from dataset_scripts.basketball.game_time import (
    FIRST_OVERTIME,
    OVERTIME_S,
    QUARTER_COUNT,
    format_game_time,
    format_period,
)
from dataset_scripts.basketball.play_by_play.game_log import GameLog

from .period_clock import ClockInterval, PeriodClock, split_period_intervals
from .play_times import WHISTLE_TOLERANCE_S, find_nearest_stoppage, is_whistle_play

logger = logging.getLogger(__name__)

# A period with fewer intervals, among longer periods, is a misread or footage of another game.
_MIN_INTERVALS = 5
_LEAGUE_ID = re.compile(r"(?<!\d)00[1-6]\d{7}(?!\d)")
# Maximum gaps of a complete log, in game clock seconds. In 124 periods of real logs, the first play was at
# most 28 s after the start, the last at most 24 s before the end, and consecutive plays at most 33 s apart.
_MAX_EDGE_GAP_S = 35
_MAX_INNER_GAP_S = 60
# Minimum visible part of a gap, in game clock seconds. A shorter part is within the `lead_s` or `tail_s` of
# the adjacent play.
_MIN_VISIBLE_GAP_S = 5
# The quarter duration of the WNBA and FIBA.
_MIN_QUARTER_S = 10 * 60


class _WhistleMatch(NamedTuple):
    """Of `whistle_count` verifiable whistles in a log, `matched_count` coincide with a clock stoppage."""

    matched_count: int
    whistle_count: int

    # The correct log matches nearly all whistles, and a wrong log about one sixth by chance.
    @property
    def is_mismatch(self) -> bool:
        return self.whistle_count >= 5 and self.matched_count < 0.45 * self.whistle_count

    @property
    def is_weak(self) -> bool:
        # One undetected stoppage, such as at a cut to a replay, is common with the correct log.
        return self.whistle_count - self.matched_count >= 2 and self.matched_count < 0.6 * self.whistle_count

    @property
    def is_confident(self) -> bool:
        return self.whistle_count >= 4 and self.matched_count >= 0.75 * self.whistle_count


def build_period_clocks(log: GameLog, rows: Iterable[ClockRow], period: int | None) -> dict[int, PeriodClock]:
    """Return the clock of each period in `rows`, or only of `period`. At least one is a period of `log`."""
    logged_periods = sorted({play.period for play in log.plays})
    if period is not None and period not in logged_periods:
        raise InputError(
            f"The log has no plays in period {period}, only in {_format_period_list(logged_periods)}. "
            "Check --period."
        )
    runs = split_period_intervals(rows)
    if not runs:
        raise NoPlayError(
            "No game clock was read from the video, so the plays cannot be aligned. Use a broadcast "
            "that displays the clock, or pass a clock file with --clock."
        )
    visible_periods = _assign_periods(runs, log, logged_periods, period)
    max_interval_count = max(map(len, visible_periods.values()))
    visible_periods = {
        period_number: intervals
        for period_number, intervals in visible_periods.items()
        if len(intervals) >= min(max_interval_count, _MIN_INTERVALS)
    }
    if min(visible_periods) == FIRST_OVERTIME:
        offset = _find_overtime_offset(visible_periods, log, logged_periods[-1], period)
        visible_periods = {
            period_number + offset: intervals for period_number, intervals in visible_periods.items()
        }
    expected_periods = logged_periods if period is None else [period]
    if visible_periods.keys().isdisjoint(expected_periods):
        expectation = (
            f"the log contains {_format_period_list(logged_periods)}"
            if period is None
            else f"--period is {period}"
        )
        raise InputError(
            f"The video's clock shows period {_format_period_list(visible_periods)}, but {expectation}. "
            "Pass the matching video, log and period, or correct the periods in the output of "
            "`courtside clock` and pass it as --clock."
        )
    return {
        period_number: PeriodClock(visible_periods[period_number])
        for period_number in sorted(visible_periods)
        if period in (None, period_number)
    }


def validate_video_game_id(log: GameLog, video: Path) -> None:
    """Raise `InputError` if the name of `video`, or else of its directory, has another game's ID."""
    game_ids = _LEAGUE_ID.findall(video.name) or _LEAGUE_ID.findall(video.absolute().parent.name)
    if game_ids and _LEAGUE_ID.fullmatch(log.game_id or "") and log.game_id not in game_ids:
        raise InputError(
            f"{video} is named after game {game_ids[0]}, but the log is of game {log.game_id}. Pass the "
            "matching log, or rename the video."
        )


def validate_log_whistles(log: GameLog, clocks: Mapping[int, PeriodClock]) -> None:
    """Raise `InputError` if too many whistles in `log` have no matching stoppage in `clocks`."""
    matches = {(period,): _match_whistles(log, period, clock) for period, clock in clocks.items()}
    total = _WhistleMatch(
        sum(match.matched_count for match in matches.values()),
        sum(match.whistle_count for match in matches.values()),
    )
    # Periods are also validated separately, because matching periods would outweigh a mislabeled one.
    failures = [(periods, match) for periods, match in matches.items() if match.is_mismatch]
    if total.is_weak or failures:
        periods, match = (tuple(clocks), total) if total.is_weak else failures[0]
        raise InputError(
            f"The video's clock stops for only {match.matched_count} of {match.whistle_count} fouls and "
            f"other whistles that the log has in period {_format_period_list(periods)}, so the log appears "
            "to be of another game or period. Check the log and --period, or correct the output of "
            "`courtside clock` and pass it as --clock."
        )
    if total.matched_count < 2:
        game = f"{log.away} at {log.home}" if log.away and log.home else "the log's game"
        logger.warning(
            "The video shows too few stoppages to verify that it is %s. Check this manually.", game
        )


def _match_whistles(log: GameLog, period: int, clock: PeriodClock) -> _WhistleMatch:
    whistle_clocks_s = {
        play.clock_s for play in log.plays if play.period == period and is_whistle_play(play.play)
    }
    visible_clocks_s = [clock_s for clock_s in whistle_clocks_s if clock.find_video_time(clock_s) is not None]
    matched_count = sum(find_nearest_stoppage(clock, clock_s) is not None for clock_s in visible_clocks_s)
    # A stoppage at either end of the video may be too short to detect.
    low_s, high_s = clock.lowest_s + WHISTLE_TOLERANCE_S, clock.highest_s - WHISTLE_TOLERANCE_S
    visible_clocks_s = [
        clock_s
        for clock_s in visible_clocks_s
        if low_s < clock_s < high_s or find_nearest_stoppage(clock, clock_s)
    ]
    # `whistle_count` is capped at the stoppage count, so that a video without its stoppages is not rejected.
    return _WhistleMatch(matched_count, max(matched_count, min(len(visible_clocks_s), len(clock.stoppages))))


def _assign_periods(
    runs: list[list[ClockInterval]], log: GameLog, logged_periods: Sequence[int], period: int | None
) -> dict[int, list[ClockInterval]]:
    labeled_runs = [(index, run[0].period) for index, run in enumerate(runs) if run[0].period]
    first_period = (
        labeled_runs[0][1] - labeled_runs[0][0]
        if labeled_runs
        else _infer_first_period(runs, log, logged_periods, period)
    )
    return {run[0].period or period_number: run for period_number, run in enumerate(runs, first_period)}


def _infer_first_period(
    runs: list[list[ClockInterval]], log: GameLog, logged_periods: Sequence[int], period: int | None
) -> int:
    """Infer the first period of a video whose scoreboard displays no period."""
    if len(runs) == len(logged_periods):
        return logged_periods[0]
    if period is not None:
        return period
    clock = PeriodClock(runs[0])
    candidates = [
        candidate for candidate in logged_periods if _match_whistles(log, candidate, clock).is_confident
    ]
    if len(candidates) != 1:
        raise InputError(
            f"The period cannot be read from the video, and the log contains "
            f"{_format_period_list(logged_periods)}. Specify the video's first period with --period."
        )
    logger.info("The video displays no period. Its stoppages match period %d.", candidates[0])
    return candidates[0]


def _find_overtime_offset(
    visible_periods: Mapping[int, list[ClockInterval]], log: GameLog, last_period: int, period: int | None
) -> int:
    """Return the number of overtimes before a video that starts in an overtime displayed as `OT`."""
    offsets = range(max(last_period - max(visible_periods), 0) + 1)
    candidates = [offset for offset in offsets if period is None or period - offset in visible_periods]
    if len(candidates) <= 1:
        return candidates[0] if candidates else 0
    clock = PeriodClock(visible_periods[FIRST_OVERTIME])
    matches = [
        offset for offset in candidates if _match_whistles(log, FIRST_OVERTIME + offset, clock).is_confident
    ]
    if len(matches) == 1:
        logger.info("The video shows OT. Its stoppages match %s.", format_period(FIRST_OVERTIME + matches[0]))
        return matches[0]
    if period is not None:
        return candidates[-1]
    raise InputError(
        f"The video starts in an overtime shown as OT, and the log has {last_period - FIRST_OVERTIME + 1} "
        "overtimes. Specify the one in which it starts: "
        f"{' or '.join(f'--period {format_period(FIRST_OVERTIME + offset)}' for offset in candidates)}."
    )


def _format_period_list(periods: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(periods)))


@dataclass(frozen=True)
class UnloggedSpan:
    """The video span from `start_s` to `end_s`, whose (period, clock_s) runs from `first` to `last`."""

    start_s: float
    end_s: float
    first: tuple[int, float]
    last: tuple[int, float]

    def __str__(self) -> str:
        return (
            f"{self.start_s:.1f} s to {self.end_s:.1f} s of the video "
            f"({format_game_time(*self.first)} to {format_game_time(*self.last)})"
        )


def find_unlogged_spans(log: GameLog, clocks: Mapping[int, PeriodClock]) -> list[UnloggedSpan]:
    """Return the spans in which the clock runs without a play for longer than in a complete log.

    `clocks` contains each period of the video. Spans of consecutive periods are merged.
    """
    spans: list[UnloggedSpan] = []
    is_open = False
    for period, clock in sorted(clocks.items()):
        logged_clocks_s = [logged_play.clock_s for logged_play in log.plays if logged_play.period == period]
        was_open, is_open = is_open, False
        for high_s, low_s in _iter_gaps(logged_clocks_s, period, clock):
            intervals = clock.get_intervals_between(high_s, low_s)
            if not intervals:
                continue
            first_interval, last_interval = intervals[0], intervals[-1]
            if logged_clocks_s and first_interval.clock_s - last_interval.clock_s < _MIN_VISIBLE_GAP_S:
                continue
            span = UnloggedSpan(
                first_interval.first_s,
                last_interval.last_s,
                (period, first_interval.clock_s),
                (period, last_interval.clock_s),
            )
            if was_open and first_interval.clock_s == clock.highest_s:
                span = replace(spans.pop(), end_s=span.end_s, last=span.last)
            spans.append(span)
            is_open = last_interval.clock_s == clock.lowest_s
    return spans


def _iter_gaps(
    logged_clocks_s: list[float], period: int, clock: PeriodClock
) -> Iterator[tuple[float, float]]:
    """Yield the exclusive (high, low) clock bounds of each gap in one period of the log."""
    if not logged_clocks_s:
        yield float("inf"), -1
        return
    first_s, last_s = logged_clocks_s[0], logged_clocks_s[-1]
    min_period_s = _MIN_QUARTER_S if period <= QUARTER_COUNT else OVERTIME_S
    if max(clock.highest_s, min_period_s) - first_s > _MAX_EDGE_GAP_S:
        yield float("inf"), first_s
    yield from (gap for gap in pairwise(logged_clocks_s) if gap[0] - gap[1] > _MAX_INNER_GAP_S)
    if last_s > _MAX_EDGE_GAP_S:
        yield last_s, -1
