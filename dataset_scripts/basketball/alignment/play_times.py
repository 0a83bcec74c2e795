"""Computation of the video time of each play in a period, including plays within one stoppage."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple

from dataset_scripts.basketball.play_by_play.game_log import LoggedPlay, is_team_rebound
from modeling_nbastream.facts import Play

from .period_clock import ClockStoppage, PeriodClock

# Maximum difference between a logged clock value and the value at which the arena clock stopped.
WHISTLE_TOLERANCE_S = 1.5
_BALL_TRAVEL_S = 0.6
# Typical intervals within a stoppage, measured from the wall-clock times of a liveData log.
_WHISTLE_TO_FREE_THROW_S = 25.0
_BETWEEN_FREE_THROWS_S = 16.0
_MADE_TO_RESTART_S = 4.0
_MISSED_TO_RESTART_S = 1.0
# Scorers enter plays a few seconds late. A larger difference implies a cut in the video.
_WALL_CLOCK_TOLERANCE_S = 6.0
# Minimum time between an estimated play and a start or end of the video that lies within its stoppage.
_EDGE_MARGIN_S = 1.0
_LONG_STOPPAGE_S = 1000.0


class PlayTime(NamedTuple):
    """The video time of a play. `estimated` is True inside a stoppage, where the clock is constant.

    If `candidates` is not empty, the video contains one of these free throws, but which one is unknown.
    """

    time_s: float
    estimated: bool = False
    candidates: tuple[LoggedPlay, ...] = ()


def is_whistle_play(play: Play) -> bool:
    # After goaltending, the basket counts and the clock keeps running.
    is_whistled = play.kind in ("foul", "free_throw", "turnover", "violation")
    return is_whistled and "goaltending" not in (play.action or "")


def find_nearest_stoppage(clock: PeriodClock, clock_s: float) -> ClockStoppage | None:
    candidates = [value for value in clock.stoppages if abs(value - clock_s) <= WHISTLE_TOLERANCE_S]
    return clock.stoppages[min(candidates, key=lambda value: abs(value - clock_s))] if candidates else None


def compute_play_times(plays: Sequence[LoggedPlay], clock: PeriodClock) -> list[PlayTime | None]:
    """Return non-decreasing times for one period's `plays`; None for a play whose clock is not visible."""
    groups = [list(group) for _, group in groupby(plays, key=lambda logged_play: logged_play.clock_s)]
    whistle_clocks_s = {group[0].clock_s for group in groups if _has_whistle(group)}
    log_has_tenths = any(logged_play.clock_s % 1 for logged_play in plays)
    times: list[PlayTime | None] = []
    for index, group in enumerate(groups):
        stoppage = _match_stoppage(group, clock, whistle_clocks_s, log_has_tenths)
        if stoppage is not None:
            next_play = groups[index + 1][0] if index + 1 < len(groups) else None
            times += _compute_stoppage_times(group, stoppage, next_play, clock)
        elif (time_s := clock.find_video_time(group[0].clock_s)) is None:
            times += [None] * len(group)
        else:
            # The stoppage, including its free throws, was cut from the video.
            times += [
                None if logged_play.play.kind == "free_throw" else PlayTime(time_s) for logged_play in group
            ]
    return _enforce_min_spacing(plays, times)


def _enforce_min_spacing(plays: Sequence[LoggedPlay], times: list[PlayTime | None]) -> list[PlayTime | None]:
    """Delay each live play to at least `_BALL_TRAVEL_S` after the previous one.

    A log can list a miss, its rebound and the tip at the same clock value.
    """
    latest_s, previous_play = 0.0, None
    for index, (logged_play, time) in enumerate(zip(plays, times, strict=True)):
        if time is None:
            continue
        play = logged_play.play
        if not is_team_rebound(play):
            is_live = (
                previous_play is not None and not previous_play.made and not is_whistle_play(previous_play)
            )
            latest_s += _BALL_TRAVEL_S if is_live and play.kind != "free_throw" else 0
            previous_play = play
        latest_s = max(latest_s, time.time_s)
        times[index] = time._replace(time_s=round(latest_s, 3))
    return times


def _has_whistle(group: Sequence[LoggedPlay]) -> bool:
    return any(is_whistle_play(logged_play.play) for logged_play in group)


def _match_stoppage(
    group: Sequence[LoggedPlay], clock: PeriodClock, whistle_clocks_s: set[float], log_has_tenths: bool
) -> ClockStoppage | None:
    clock_s = group[0].clock_s
    # V2 logs and some scoreboards omit the tenths.
    matches = [clock_s] if clock_s in clock.stoppages else []
    matches += [
        value
        for value in clock.stoppages
        if (int(clock_s) == value or not log_has_tenths) and int(value) == int(clock_s)
    ]
    if matches and (matches[0] == clock_s or not log_has_tenths or _has_whistle(group)):
        return clock.stoppages[matches[0]]
    stoppage = find_nearest_stoppage(clock, clock_s) if _has_whistle(group) else None
    return stoppage if stoppage and stoppage.clock_s not in whistle_clocks_s else None


def _compute_stoppage_times(
    group: Sequence[LoggedPlay], stoppage: ClockStoppage, following: LoggedPlay | None, clock: PeriodClock
) -> list[PlayTime | None]:
    """Return the video times of the plays in `group`, which start, occur within, or end `stoppage`."""
    plays = [logged_play.play for logged_play in group]
    halting_count = _count_halting_plays(plays)
    restart_index = _find_restart_index(plays, halting_count)
    halt, restart = (
        None if time_s is None else PlayTime(time_s) for time_s in (stoppage.halt_s, stoppage.restart_s)
    )
    if stoppage.clock_s == 0:
        restart_index = len(plays)
    dead_ball_plays = group[halting_count:restart_index]
    lacks_start, lacks_end = stoppage.clock_s == clock.highest_s, stoppage.clock_s == clock.lowest_s
    estimates: Sequence[PlayTime | None]
    if lacks_start and lacks_end:
        estimates = _estimate_single_free_throw(dead_ball_plays, stoppage)
    elif lacks_start:
        long_stoppage = replace(stoppage, halt_s=stoppage.visible_s[0] - _LONG_STOPPAGE_S)
        estimates = [
            PlayTime(time_s, True) if time_s >= stoppage.visible_s[0] + _EDGE_MARGIN_S else None
            for time_s in _estimate_from_default_gaps(dead_ball_plays, long_stoppage)
        ]
    elif lacks_end and stoppage.clock_s > 0:
        estimates = [
            PlayTime(time_s, True) if time_s <= stoppage.visible_s[1] - _EDGE_MARGIN_S else None
            for time_s in _estimate_from_whistle(
                group[0] if halting_count else None, dead_ball_plays, stoppage
            )
        ]
    else:
        times_s = (
            _estimate_from_wall_clock(group[0], dead_ball_plays, following, stoppage)
            if halting_count
            else None
        )
        estimates = [
            PlayTime(time_s, True)
            for time_s in times_s or _estimate_from_default_gaps(dead_ball_plays, stoppage)
        ]
    return [*[halt] * halting_count, *estimates, *[restart] * (len(plays) - restart_index)]


def _estimate_single_free_throw(
    dead_ball_plays: Sequence[LoggedPlay], stoppage: ClockStoppage
) -> list[PlayTime | None]:
    """Return the times of `dead_ball_plays` for a video that lies entirely within `stoppage`.

    Only the last free throw gets a time. It represents any of the free throws.
    """
    throws = tuple(logged_play for logged_play in dead_ball_plays if logged_play.play.kind == "free_throw")
    if not throws:
        return [None] * len(dead_ball_plays)
    time = PlayTime(
        _estimate_from_default_gaps(throws[-1:], stoppage)[0], True, throws if len(throws) > 1 else ()
    )
    return [time if logged_play is throws[-1] else None for logged_play in dead_ball_plays]


def _estimate_from_whistle(
    whistle: LoggedPlay | None, dead_ball_plays: Sequence[LoggedPlay], stoppage: ClockStoppage
) -> list[float]:
    """Estimate times for a video that ends before the restart, from wall-clock times or default gaps."""
    halt_s = stoppage.visible_s[0] if stoppage.halt_s is None else stoppage.halt_s
    times_s, delay_s = [], 0.0
    for logged_play in dead_ball_plays:
        if whistle is not None and whistle.wall_s is not None and logged_play.wall_s is not None:
            delay_s = max(delay_s, logged_play.wall_s - whistle.wall_s)
        elif logged_play.play.kind == "free_throw":
            delay_s = max(delay_s + _BETWEEN_FREE_THROWS_S, _WHISTLE_TO_FREE_THROW_S)
        times_s.append(halt_s + delay_s)
    return times_s


def _count_halting_plays(plays: Sequence[Play]) -> int:
    """Count the leading `plays` that occur as the clock stops, such as a basket and its foul."""
    for index, play in enumerate(plays):
        previous_plays = plays[:index]
        whistles = [earlier_play for earlier_play in previous_plays if is_whistle_play(earlier_play)]
        if play.kind in ("free_throw", "jump_ball"):
            return index
        if play.kind in ("shot", "steal") and (
            whistles
            or any(earlier_play.made or is_team_rebound(earlier_play) for earlier_play in previous_plays)
        ):
            return index
        if play.kind == "foul" and whistles and "double" not in (play.action or ""):
            return index
    return len(plays)


def _find_restart_index(plays: Sequence[Play], halting_count: int) -> int:
    """Return the index of the first of `plays` that requires a live ball, else `len(plays)`."""
    last_throw_index = max(
        (index for index, play in enumerate(plays) if play.kind == "free_throw"), default=-1
    )
    for index in range(max(halting_count, last_throw_index + 1), len(plays)):
        if plays[index].kind in ("shot", "steal", "jump_ball") or (
            plays[index].kind == "rebound" and plays[index].player
        ):
            return index
    return len(plays)


def _estimate_from_wall_clock(
    whistle: LoggedPlay,
    dead_ball_plays: Sequence[LoggedPlay],
    following: LoggedPlay | None,
    stoppage: ClockStoppage,
) -> list[float] | None:
    """Estimate times from liveData's wall-clock times; None unless the video has the complete stoppage."""
    if stoppage.halt_s is None or stoppage.restart_s is None or following is None:
        return None
    wall_times_s = [
        logged_play.wall_s
        for logged_play in (whistle, *dead_ball_plays, following)
        if logged_play.wall_s is not None
    ]
    if len(wall_times_s) < len(dead_ball_plays) + 2:
        return None
    stopped_s = wall_times_s[-1] - wall_times_s[0] - (whistle.clock_s - following.clock_s)
    times_s = [stoppage.halt_s + wall_s - wall_times_s[0] for wall_s in wall_times_s[1:-1]]
    is_complete = abs(stopped_s - (stoppage.restart_s - stoppage.halt_s)) <= _WALL_CLOCK_TOLERANCE_S
    # A play that was added later has the wall-clock time of its entry.
    is_ordered = times_s == sorted(times_s) and all(
        stoppage.halt_s <= time_s <= stoppage.restart_s + _WALL_CLOCK_TOLERANCE_S for time_s in times_s
    )
    return [min(time_s, stoppage.restart_s) for time_s in times_s] if is_complete and is_ordered else None


def _estimate_from_default_gaps(
    dead_ball_plays: Sequence[LoggedPlay], stoppage: ClockStoppage
) -> list[float]:
    """Estimate the video times of `dead_ball_plays`, backward from the end of `stoppage`.

    The end is the reference because reviews and most timeouts precede the free throws.
    """
    start_s = stoppage.visible_s[0] if stoppage.halt_s is None else stoppage.halt_s
    time_s = stoppage.visible_s[1] if stoppage.restart_s is None else stoppage.restart_s
    throws = [logged_play.play for logged_play in dead_ball_plays if logged_play.play.kind == "free_throw"]
    last_gap_s = _MISSED_TO_RESTART_S if throws and not throws[-1].made else _MADE_TO_RESTART_S
    time_s -= min(last_gap_s, (time_s - start_s) / (len(throws) + 1))
    if any(logged_play.timeout_follows for logged_play in dead_ball_plays[-1:]):
        time_s = min(
            time_s, start_s + _WHISTLE_TO_FREE_THROW_S + _BETWEEN_FREE_THROWS_S * (len(dead_ball_plays) - 1)
        )
    gap_s = min(_BETWEEN_FREE_THROWS_S, (time_s - start_s) / max(len(dead_ball_plays), 1))
    times_s = []
    for logged_play in reversed(dead_ball_plays):
        times_s.append(time_s)
        time_s -= 0 if is_team_rebound(logged_play.play) else gap_s
    # A second foul, such as a technical foul for protesting, immediately follows the first.
    foul_count = sum(
        1 for _ in takewhile(lambda logged_play: logged_play.play.kind == "foul", dead_ball_plays)
    )
    return [start_s] * foul_count + times_s[::-1][foul_count:]
