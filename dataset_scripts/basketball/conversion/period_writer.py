"""Writing of periods as a dataset, for both converters: names, flags, splits, files and the card."""

import csv
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.reader import read_table
from courtside_core.tables.workbooks import WORKBOOK_SUFFIX
from dataset_scripts.basketball.periods import (
    PLAYS_SUFFIX,
    RENDERED_MARKER,
    AnnotatedEvent,
    GamePeriod,
    read_container_duration,
)
from dataset_scripts.card import DatasetSource
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow
from dataset_scripts.splits import SKIP, SPLITS, SplitOptions, split_matches
from dataset_scripts.writer import DatasetWriter, write_dataset
from modeling_nbastream.text.parser import find_names
from modeling_nbastream.text.roster import Roster

from .labels import FLAG_DESCRIPTIONS, CaptionNameResolver, compute_event_flags, unify_roster_spellings
from .schema import CONFIGS, UNITS, build_event_rows, build_period_row
from .source_files import normalize_path
from .statistics import compute_statistics, score_granularity


def write_periods(
    output_path: PathLike,
    source: DatasetSource,
    periods: Iterable[GamePeriod],
    *,
    video_root: Path | None = None,
    splits: SplitOptions | None = None,
    report: ConversionReport | None = None,
) -> ConversionReport:
    """Write a dataset with the configs `events` and `periods`, split by game.

    This also resolves names and sets flags. An empty roster is replaced by one built from the captions.

    Args:
        video_root: The directory that contains all videos. The default is their closest common ancestor.
        report: An existing report to extend.
    """
    splits = splits or SplitOptions()
    if splits.by == "shot":
        raise InputError("Basketball is split by game, so that no game is in two splits. Remove --split-by.")
    splits, report = replace(splits, by="game"), report or ConversionReport(Path(output_path))
    games = defaultdict(list)
    for period in sorted(periods, key=lambda period: (period.game, period.period)):
        games[period.game].append(period)
    report.match_splits = split_matches(dict.fromkeys(games, ""), splits)
    report.split_method = splits.method + ("" if splits.file else "; this is not the paper's official split")
    for game in (game for game, split in report.match_splits.items() if split == SKIP):
        report.skipped["games that the split file leaves out"].append(game)
        del games[game]
    videos = [period.video for game in games.values() for period in game]
    video_root = video_root or _find_common_directory(list(filter(None, videos)))
    report.rendered_video = all(map(_is_rendered_video, videos))
    rows: dict[str, list[DatasetRow]] = {"events": [], "periods": []}
    with write_dataset(output_path, replace(source, units=UNITS), CONFIGS, report, video_root) as writer:
        for period, has_input_roster in _iter_labeled_periods(games, report):
            video = period.video and _get_relative_path(video_root, period.video)
            common_columns = {
                "source": source.kind,
                "game": period.game,
                "period": period.period,
                "video": video,
            }
            events = build_event_rows(period, common_columns)
            file_columns = _build_file_columns(period, video_root, writer, report)
            rows["periods"].append(
                build_period_row(period, common_columns, events)
                | file_columns
                | {"roster_given": has_input_roster}
            )
            rows["events"] += events
        for config, config_rows in rows.items():
            for split in SPLITS:
                writer.add_rows(
                    config, split, [row for row in config_rows if report.match_splits[row["game"]] == split]
                )
        for row in rows["events"]:
            for flag in row["flags"]:
                report.notes[f"{FLAG_DESCRIPTIONS[flag]} (flag {flag})"].append(row["id"])
        report.statistics = compute_statistics(rows["periods"], rows["events"])
        report.more_sections["Semantic granularity"] = score_granularity(rows["events"])
    return report


def _is_rendered_video(video: Path | None) -> bool:
    return (
        video is not None
        and video.with_suffix(PLAYS_SUFFIX).is_file()
        and (video.resolve().parent.parent / RENDERED_MARKER).is_file()
    )


def _iter_labeled_periods(
    games: dict[str, list[GamePeriod]], report: ConversionReport
) -> Iterator[tuple[GamePeriod, bool]]:
    """Yield each period with resolved names and flags, and whether its game had an input roster."""
    captions = {event.caption for game in games.values() for period in game for event in period.events}
    mentions = {caption: find_names(caption) for caption in captions}
    game_mentions = {
        game: [name for period in periods for event in period.events for name in mentions[event.caption]]
        for game, periods in games.items()
    }
    input_rosters = {game: periods[0].roster for game, periods in games.items() if periods[0].roster.entries}
    game_rosters = {game: input_rosters.get(game) or Roster.from_names(game_mentions[game]) for game in games}
    for game, roster in unify_roster_spellings(game_rosters).items():
        if game not in input_rosters:
            report.notes["games with no roster to check names against (see --rosters)"].append(game)
        resolver = CaptionNameResolver(game_rosters[game], roster, game_mentions[game])
        for period in games[game]:
            events = [_label_event(event, resolver, mentions[event.caption]) for event in period.events]
            events.sort(key=lambda event: (event.start_s, event.end_s) if event.is_timed else (math.inf, 0))
            yield replace(period, roster=roster, events=events), game in input_rosters


def _label_event(event: AnnotatedEvent, resolver: CaptionNameResolver, mentions: list[str]) -> AnnotatedEvent:
    facts, flags = resolver.resolve_names(event.facts, mentions)
    flags |= compute_event_flags(event, resolver.roster)
    return replace(event, facts=facts, flags=tuple(sorted(flags.union(event.flags))))


def _build_file_columns(
    period: GamePeriod, video_root: Path | None, writer: DatasetWriter, report: ConversionReport
) -> DatasetRow:
    duration_s = None
    if period.video and period.video.is_file():
        duration_s = read_container_duration(period.video)
        if duration_s and any(event.start_s >= duration_s for event in period.events):
            report.notes["periods whose events go on after their video ends"].append(period.name)
    else:
        report.notes["periods with no video"].append(period.name)
    ball = period.ball and (
        _get_relative_path(video_root, period.ball)
        or _copy_ball_table(period.ball, f"ball/{period.name}.ball.csv", writer)
    )
    return {"duration_s": duration_s, "ball": ball}


def _copy_ball_table(path: Path, name: str, writer: DatasetWriter) -> str:
    """Copy the table at `path` into the dataset as `name`, converting a workbook to CSV."""
    if path.suffix.lower() != WORKBOOK_SUFFIX:
        return writer.copy_file(path, name)
    table = read_table(path, ["frame"])
    with TemporaryDirectory() as directory:
        csv_path = Path(directory, "ball.csv")
        with csv_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([table.headings, *(row.cells for row in table)])
        return writer.copy_file(csv_path, name)


def _find_common_directory(files: list[Path]) -> Path | None:
    return Path(os.path.commonpath([normalize_path(file).parent for file in files])) if files else None


def _get_relative_path(root: Path | None, file: Path) -> str | None:
    if root is None or not normalize_path(file).is_relative_to(normalize_path(root)):
        return None
    return normalize_path(file).relative_to(normalize_path(root)).as_posix()
