"""Conversion of play-by-play logs and their videos to a dataset with NBA_Streaming's schema."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from courtside_core.errors import InputError, NoPlayError, VideoError
from courtside_core.files import PathLike, validate_output_directory
from dataset_scripts.card import DatasetSource
from dataset_scripts.folder import MANIFEST_FILENAME
from dataset_scripts.report import ConversionReport
from dataset_scripts.splits import SKIP, SplitOptions
from modeling_nbastream.text.roster import Roster

from .alignment import AlignedEvent, Alignment, align_video
from .alignment.boundaries import DEFAULT_RULES, BoundaryRule, read_boundary_rules
from .conversion.audit import AUDIT_SHEET, AuditedEvent, validate_audit_directory, write_audit
from .conversion.period_writer import write_periods
from .conversion.source_files import GameVideo, LoggedGame, get_game_name, iter_logged_games
from .expander import Expander, load_expander
from .game_time import format_game_time
from .periods import UNTIMED, AnnotatedEvent, GamePeriod, TimeSpan
from .play_by_play import read_game_log, read_game_logs
from .play_by_play.chains import PlayChain, event_chains
from .rosters import read_roster

_SOURCE = DatasetSource(
    kind="nba-pbp",
    title="Basketball events from play-by-play",
    sport="basketball",
    license="other",
    credit="Events from play-by-play logs, placed by the game clock and worded by Courtside, after the "
    "method of [NBA_Streaming](https://github.com/wyy-081/NBA_Streaming).",
    terms="The NBA's play-by-play and broadcast footage belong to the NBA, and its terms of use apply.",
)
_AUDIT_DIRECTORY = "audit"
# Maximum delay between the end of an event and the end of a prediction that still counts as correct.
_END_MARGIN_S = 2.0

_TimedChain = tuple[PlayChain, float, float]


def convert_nba_pbp(
    source: PathLike,
    out: PathLike,
    *,
    video: PathLike | None = None,
    period: int | None = None,
    clock: PathLike | None = None,
    roster: PathLike | None = None,
    boundaries: PathLike | None = None,
    expander: str | None = None,
    audit: int = 0,
    splits: SplitOptions | None = None,
) -> ConversionReport:
    """Convert a log, or a directory of logs and videos. A game without a video gets untimed events.

    Args:
        video: The video of a single log.
        period: The only period to convert.
        clock: The clock file of `video`.
        roster: A box score or a table of players, which supplies full names.
        boundaries: A table of boundary rules that override the defaults.
        expander: A chat model that generates the captions. The default is templates.
        audit: The number of events to cut into `out/audit`, with a sheet for manual review.
    """
    source, out, report = Path(source), Path(out), ConversionReport(Path(out))
    # Validate the arguments first, because a season's videos take hours to process.
    validate_output_directory(out, MANIFEST_FILENAME)
    if audit:
        validate_audit_directory(out / _AUDIT_DIRECTORY)
    if (video and source.is_dir()) or (clock and not video):
        raise InputError(
            "--video requires a single log, and --clock requires --video. In a directory, put Q1.mp4 and "
            "Q1.clock.csv beside each game's playbyplay.json."
        )
    rules = DEFAULT_RULES if boundaries is None else read_boundary_rules(boundaries)
    game_video = (
        None if video is None else GameVideo(Path(video), period, None if clock is None else Path(clock))
    )
    games = _load_games(source, game_video, None if roster is None else read_roster(roster), report)
    if audit and not any(game.videos for game in games):
        raise InputError("--audit cuts clips, but no game has a video. Pass one with --video.")
    if period and not any(logged_play.period == period for game in games for logged_play in game.log.plays):
        raise InputError(f"{source} has no plays in period {period}. Check --period.")
    expand_events = load_expander(expander)
    periods: list[GamePeriod] = []
    auditable_events: list[AuditedEvent] = []
    for game in games:
        for period_number, path, timed_chains, spans in _iter_aligned_periods(
            game, period, rules, report, strict=not source.is_dir()
        ):
            events = _build_events(timed_chains, expand_events)
            periods.append(
                GamePeriod(
                    game.name, period_number, path, None, game.log.roster, events, unlogged_spans=spans
                )
            )
            if path is not None:
                pairs = zip(timed_chains, events, strict=True)
                auditable_events += [
                    AuditedEvent(game.name, path, chain, event) for (chain, _, _), event in pairs
                ]
    if not any(game_period.events for game_period in periods) and (
        skipped_lines := report.skipped.format_lines()
    ):
        raise InputError(f"No event of {source} could be aligned. Skipped: {' '.join(skipped_lines)}")
    write_periods(out, _SOURCE, periods, splits=splits, report=report)
    if audit:
        candidates = [event for event in auditable_events if report.match_splits[event.game_id] != SKIP]
        clip_count = write_audit(out / _AUDIT_DIRECTORY, candidates, audit, (splits or SplitOptions()).seed)
        report.more_sections["Audit"] = [
            f"{clip_count} clips, listed in {out / _AUDIT_DIRECTORY / AUDIT_SHEET}"
        ]
    return report


def _load_games(
    source: Path, game_video: GameVideo | None, roster: Roster | None, report: ConversionReport
) -> list[LoggedGame]:
    if game_video is not None:
        log = read_game_log(source, roster)
        return [LoggedGame(get_game_name(log, source), log, [game_video])]
    if not source.is_dir():
        return [LoggedGame(get_game_name(log, source), log) for log in read_game_logs(source, roster)]
    if not (games := list(iter_logged_games(source, roster, report))):
        skip_details = "".join(f" {line}" for line in report.skipped.format_lines())
        raise InputError(
            f"{source} contains no play-by-play. Pass a JSON or CSV log, or a directory.{skip_details}"
        )
    return games


def _iter_aligned_periods(
    game: LoggedGame,
    selected_period: int | None,
    rules: Mapping[str, BoundaryRule],
    report: ConversionReport,
    strict: bool,
) -> Iterator[tuple[int, Path | None, list[_TimedChain], tuple[TimeSpan, ...]]]:
    """Yield (period number, video, timed chains, unlogged spans of the video) for each period of `game`.

    Unless `strict`, a video that cannot be aligned is added to `report` and skipped.
    """
    if not game.videos:
        chains = [
            chain
            for chain in event_chains(game.log)
            if chain.in_dataset and selected_period in (None, chain.plays[0].period)
        ]
        for period_number, period_chains in groupby(chains, key=lambda chain: chain.plays[0].period):
            yield period_number, None, [(chain, UNTIMED, UNTIMED) for chain in period_chains], ()
    for video, period, clock in game.videos:
        if selected_period and period not in (None, selected_period):
            continue
        try:
            alignment = align_video(
                game.log, video, clock=clock, period=period or selected_period, rules=rules
            )
        except (InputError, NoPlayError, VideoError) as error:
            if strict:
                raise
            report.skipped["videos that cannot be aligned"].append(f"{video}: {error}")
            continue
        events = [event for event in alignment.events if event.chain.in_dataset]
        _report_skipped(game, alignment, events, report)
        spans = tuple(_iter_unlogged_spans(alignment))
        for period_number in alignment.periods:
            timed_events = (
                event
                for event in events
                if event.chain.plays[0].period == period_number and not event.estimated
            )
            yield (
                period_number,
                video,
                [(event.chain, event.start_s, event.end_s) for event in timed_events],
                spans,
            )


def _iter_unlogged_spans(alignment: Alignment) -> Iterator[TimeSpan]:
    """Yield the unlogged spans of `alignment`, minus the windows of the adjacent events."""
    for span in alignment.unlogged:
        start_s, end_s = span.start_s, span.end_s
        for event in alignment.events:
            if event.start_s <= span.start_s:
                start_s = max(start_s, event.end_s + _END_MARGIN_S)
            else:
                end_s = min(end_s, event.start_s)
        if start_s < end_s:
            yield start_s, end_s


def _report_skipped(
    game: LoggedGame, alignment: Alignment, events: Sequence[AlignedEvent], report: ConversionReport
) -> None:
    """Add the plays and spans of `alignment` that the dataset omits to `report`.

    `events` are the aligned events whose types the dataset includes.
    """
    for reason, plays in (
        ("plays whose clock was never on screen", alignment.hidden),
        ("plays before or after the video", alignment.outside),
        (
            "events at an unknown moment of a stoppage",
            [event.chain.plays[0] for event in events if event.estimated],
        ),
    ):
        for play in plays:
            report.skipped[reason].append(f"{game.name} {format_game_time(play.period, play.clock_s)}")
    for span in alignment.unlogged:
        report.skipped["spans of video for which the log has no plays"].append(f"{game.name} {span}")


def _build_events(timed_chains: Sequence[_TimedChain], expand_events: Expander) -> list[AnnotatedEvent]:
    captions = expand_events([chain.facts for chain, _, _ in timed_chains])
    return [
        AnnotatedEvent(
            start_s, end_s, caption, chain.facts, (), chain.plays[0].numbers[0], chain.plays[0].clock_s
        )
        for (chain, start_s, end_s), caption in zip(timed_chains, captions, strict=True)
    ]
