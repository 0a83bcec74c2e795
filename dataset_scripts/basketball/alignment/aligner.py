"""Alignment of a log to clock rows: the timed events, and the plays that cannot be aligned."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import InputError, NoPlayError
from courtside_core.files import PathLike
from courtside_core.tables.reader import read_table
from courtside_core.video.reader import Video
from dataset_scripts.basketball.clock import ClockRow, read_clock, read_clock_file
from dataset_scripts.basketball.game_time import format_game_time, format_period
from dataset_scripts.basketball.play_by_play.chains import PlayChain, event_chains
from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.facts import Play

from .boundaries import DEFAULT_RULES, BoundaryRule, compute_event_window
from .period_matching import (
    UnloggedSpan,
    build_period_clocks,
    find_unlogged_spans,
    validate_log_whistles,
    validate_video_game_id,
)
from .play_times import PlayTime, compute_play_times

logger = logging.getLogger(__name__)

_MAX_LISTED_PLAYS = 20
# A truncated event ends this many seconds before the video's end, so that its subtitle is displayed.
_END_MARGIN_S = 1.0
_MAX_UNREAD_END_S = 10.0


@dataclass(frozen=True)
class AlignedEvent:
    """An event with its window in the video. `times_s` is the video time of each play of `chain`.

    `estimated` is True for an event inside a stoppage, such as a free throw. The clock identifies the
    stoppage, but not the time within it.
    """

    chain: PlayChain
    times_s: tuple[float, ...]
    start_s: float
    end_s: float
    estimated: bool


@dataclass(frozen=True)
class Alignment:
    """The result of aligning a log to a video.

    Attributes:
        periods: The periods that are in both the log and the video.
        events: The aligned events, in game order.
        hidden: Plays within the video's clock range whose clock was not displayed.
        outside: Plays of `periods` from before the video's start or after its end.
        unlogged: Spans of the video for which the log has no plays.
    """

    periods: tuple[int, ...]
    events: tuple[AlignedEvent, ...]
    hidden: tuple[LoggedPlay, ...]
    outside: tuple[LoggedPlay, ...]
    unlogged: tuple[UnloggedSpan, ...] = ()


def align_video(
    log: GameLog,
    video: PathLike,
    *,
    clock: PathLike | None = None,
    period: int | None = None,
    rules: Mapping[str, BoundaryRule] = DEFAULT_RULES,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Alignment:
    """Align `log` to `video`, using the clock file `clock`, or else OCR that resumes from `checkpoint`."""
    validate_video_game_id(log, Path(video))
    with Video(video) as reader:
        duration_s = reader.duration_s
    rows = (
        read_clock(video, checkpoint=checkpoint)
        if clock is None
        else _read_matching_clock(clock, video, duration_s)
    )
    return align(log, rows, period=period, duration_s=duration_s, rules=rules)


def _read_matching_clock(clock: PathLike, video: PathLike, duration_s: float) -> list[ClockRow]:
    """Read the file `clock`, and validate its time range against the `duration_s` of `video`."""
    rows = read_clock_file(clock)
    end_s = rows[-1].time_s
    ends_early = end_s < duration_s - _MAX_UNREAD_END_S
    # `courtside clock` writes a version column, and a row for the last frame of its video.
    if end_s > duration_s + _END_MARGIN_S or (
        ends_early and "format_version" in read_table(clock, []).columns
    ):
        raise InputError(
            f"{clock} runs to {end_s:.1f} s, but {video} ends at {duration_s:.1f} s. Pass the clock file of "
            "this video, or omit --clock."
            + (f" If the file is correct, add a row with time_s {int(duration_s)} and no clock." * ends_early)
        )
    if ends_early:
        logger.warning(
            "%s has no rows for %.1f s to %.1f s of %s, so that span has no events.",
            clock,
            end_s,
            duration_s,
            video,
        )
    return rows


def align(
    log: GameLog,
    rows: Iterable[ClockRow],
    *,
    period: int | None = None,
    duration_s: float = float("inf"),
    rules: Mapping[str, BoundaryRule] = DEFAULT_RULES,
) -> Alignment:
    """Align the events of `log`, or only those of `period`, to the video with the clock `rows`.

    Plays that cannot be aligned are returned separately and logged as a warning.

    Raises:
        InputError: If the log does not match the video.
        NoPlayError: If the video has no clock, or contains no play of the log.
    """
    clocks = build_period_clocks(log, rows, period)
    validate_log_whistles(log, clocks)
    # Keyed by object identity, because two plays can be equal in every field.
    times: dict[int, PlayTime] = {}
    for period_number, clock in clocks.items():
        plays = [logged_play for logged_play in log.plays if logged_play.period == period_number]
        timed_plays = zip(plays, compute_play_times(plays, clock), strict=True)
        times |= {id(logged_play): time for logged_play, time in timed_plays if time}
    events = []
    hidden_plays: list[LoggedPlay] = []
    outside_plays: list[LoggedPlay] = []
    for chain in event_chains(log):
        if (period_clock := clocks.get(chain.plays[0].period)) is None:
            continue
        for logged_play in chain.plays:
            if id(logged_play) not in times:
                is_hidden = period_clock.lowest_s < logged_play.clock_s < period_clock.highest_s
                (hidden_plays if is_hidden else outside_plays).append(logged_play)
        for subchain in _iter_visible_subchains(chain, times):
            times_s = tuple(min(times[id(logged_play)].time_s, duration_s) for logged_play in subchain.plays)
            start_s, end_s = compute_event_window(subchain, times_s, rules)
            is_estimated = any(times[id(logged_play)].estimated for logged_play in subchain.plays)
            end_s = round(min(end_s, max(duration_s - _END_MARGIN_S, times_s[-1]) or duration_s), 3)
            if candidates := times[id(subchain.plays[0])].candidates:
                subchain = PlayChain((_merge_free_throws(candidates),))
            events.append(AlignedEvent(subchain, times_s, start_s, end_s, is_estimated))
    periods = tuple(sorted(clocks.keys() & {logged_play.period for logged_play in log.plays}))
    unlogged_spans = tuple(find_unlogged_spans(log, clocks))
    alignment = Alignment(periods, tuple(events), tuple(hidden_plays), tuple(outside_plays), unlogged_spans)
    _report_alignment(alignment, log)
    return alignment


def _merge_free_throws(throws: Sequence[LoggedPlay]) -> LoggedPlay:
    """Return a free throw with only the fields common to all `throws`, and no ordinal or score."""
    player, points, made, team = (
        values[0] if len(set(values)) == 1 else None
        for values in zip(
            *((throw.play.player, throw.play.points, throw.play.made, throw.team) for throw in throws),
            strict=True,
        )
    )
    play = Play("free_throw", player, "free throw", points, made)
    return replace(throws[-1], play=play, team=team, score_known=False)


def _iter_visible_subchains(chain: PlayChain, times: Mapping[int, PlayTime]) -> Iterator[PlayChain]:
    """Yield the prefix of `chain` that has `times`, then each later timed play as a separate chain."""
    prefix = tuple(takewhile(lambda logged_play: id(logged_play) in times, chain.plays))
    if prefix:
        yield PlayChain(prefix)
    yield from (
        PlayChain((logged_play,)) for logged_play in chain.plays[len(prefix) :] if id(logged_play) in times
    )


def _report_alignment(alignment: Alignment, log: GameLog) -> None:
    for span in alignment.unlogged:
        first_game_time, last_game_time = (
            format_game_time(logged_play.period, logged_play.clock_s)
            for logged_play in (log.plays[0], log.plays[-1])
        )
        logger.warning(
            "The log has no plays for %s, so that span has no events. The log runs from %s to %s.",
            span,
            first_game_time,
            last_game_time,
        )
    if alignment.hidden:
        lines = [
            f"  {format_game_time(logged_play.period, logged_play.clock_s)}  "
            f"{logged_play.play.kind.replace('_', ' ')}, "
            f"{logged_play.play.player or logged_play.team or 'team'} (number {logged_play.numbers[0]})"
            for logged_play in alignment.hidden[:_MAX_LISTED_PLAYS]
        ]
        omitted_count = len(alignment.hidden) - len(lines)
        lines += [f"  and {omitted_count} more"] if omitted_count else []
        logger.warning(
            "Plays skipped because their clock was never on screen: %d\n%s",
            len(alignment.hidden),
            "\n".join(lines),
        )
    if alignment.outside:
        logger.warning(
            "Plays skipped because they precede the first or follow the last displayed clock: %d",
            len(alignment.outside),
        )
    if not alignment.events:
        raise NoPlayError(
            f"No play of the log is within the video's clock range in "
            f"{', '.join(map(format_period, alignment.periods))}. Check the log and --period."
        )
