"""Conversion of NBA_Streaming's annotations, in either released layout, to a dataset."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.cells import find_ambiguous_separator, parse_clock, parse_number
from courtside_core.tables.header import normalize_heading
from dataset_scripts.card import DatasetSource
from dataset_scripts.folder import resolve_video_directory
from dataset_scripts.json_files import convert_json, read_json
from dataset_scripts.report import ConversionReport
from dataset_scripts.splits import SplitOptions
from modeling_nbastream.text.parser import MAX_CAPTION_LENGTH, parse_commentary
from modeling_nbastream.text.roster import Roster

from .conversion.period_writer import write_periods
from .conversion.source_files import (
    find_period_files,
    find_roster_candidates,
    list_source_files,
    match_roster_files,
    select_annotation_file,
)
from .game_time import MAX_VIDEO_S, parse_game_clock
from .periods import VIDEO_SUFFIXES, AnnotatedEvent, GamePeriod
from .rosters import read_roster

# A released period's file is about 15 kB.
MAX_ANNOTATION_BYTES = 10_000_000

# The legacy layout's times are minutes:seconds:frames at this rate, regardless of the video's rate.
_TIMECODE_FPS = 60
_TIMECODE = re.compile(r"(\d{1,4}):([0-5]?\d):([0-5]?\d)")
_normalize_field_name = lru_cache(maxsize=256)(normalize_heading)
_BALL_SUFFIXES = (".ball.csv", ".ball.xlsx")
_SOURCE = DatasetSource(
    kind="nba-streaming",
    title="NBA_Streaming",
    sport="basketball",
    license="cc-by-nc-4.0",
    credit="Events and captions in the layout of [NBA_Streaming](https://github.com/wyy-081/NBA_Streaming). "
    "Types, actions and players are parsed from the captions.",
    terms="NBA_Streaming is under CC BY-NC 4.0: research only, with credit to its authors. "
    "Broadcast footage belongs to the NBA.",
)


def convert_nba_streaming(
    source: PathLike,
    out: PathLike,
    *,
    videos: PathLike | None = None,
    rosters: PathLike | None = None,
    splits: SplitOptions | None = None,
) -> ConversionReport:
    """Convert a directory of games, one game's directory, or one period's file.

    Args:
        videos: The directory that contains `<game>/Q1.mp4` and the other videos. The default is `source`.
        rosters: A directory of box scores, logs or roster tables, each with the game ID in its file or
            directory name. Rosters in a game's directory are found without this argument.
    """
    source, report = Path(source), ConversionReport(Path(out))
    if not source.exists():
        raise InputError(f"{source} does not exist. Pass the directory of NBA_Streaming's games.")
    directory = source if source.is_dir() else source.parent
    video_root = resolve_video_directory(videos, directory)
    files = list_source_files(directory)
    annotations = find_period_files(files if source.is_dir() else [source], [".json"])
    if not annotations:
        raise InputError(
            f"{source} contains no annotations. Expected files named like 0022500001/Q1.json or "
            "0022500001_Q1.json; pass the directory that contains them."
        )
    media_files = files if videos is None else list_source_files(video_root)
    video_paths = find_period_files(media_files, VIDEO_SUFFIXES)
    ball_paths = find_period_files(files, _BALL_SUFFIXES) | find_period_files(media_files, _BALL_SUFFIXES)
    game_rosters = _load_rosters({game for game, _ in annotations}, files, rosters)
    unrecognized_files = set(find_roster_candidates(files, any_name=True)) - set(
        find_roster_candidates(files, any_name=False)
    )
    for file in sorted(unrecognized_files) if source.is_dir() else ():
        if file.suffix.lower() == ".json" and not (rosters and file.is_relative_to(rosters)):
            report.skipped["JSON files not named after a period, as Q1.json is"].append(
                file.relative_to(directory).as_posix()
            )
    periods = []
    for (game, period_number), paths in annotations.items():
        path, superseded_paths = select_annotation_file(paths)
        for file in superseded_paths:
            report.skipped["files whose period is also there in the current layout"].append(file.name)
        period = GamePeriod(game, period_number)
        video = video_paths.get((game, period_number), [video_root / f"{period.name}.mp4"])[0]
        ball = next(iter(ball_paths.get((game, period_number), ())), None)
        periods.append(
            GamePeriod(game, period_number, video, ball, game_rosters[game], read_events(path, report))
        )
    return write_periods(out, _SOURCE, periods, video_root=video_root, splits=splits, report=report)


def _load_rosters(games: set[str], source_files: list[Path], rosters: PathLike | None) -> dict[str, Roster]:
    if rosters is not None and not Path(rosters).is_dir():
        raise InputError(f"--rosters {rosters} is not a directory. Pass the directory of the box scores.")
    files = [] if rosters is None else list_source_files(Path(rosters))
    explicit_paths = match_roster_files(games, find_roster_candidates(files, any_name=True))
    if rosters is not None and not explicit_paths:
        raise InputError(
            f"--rosters {rosters} has no JSON or CSV file for any of the games. "
            f"Include the game ID in each file name, as in boxscore_{min(games)}.json."
        )
    paths = match_roster_files(games, find_roster_candidates(source_files, any_name=False)) | explicit_paths
    return {game: read_roster(paths[game]) if game in paths else Roster() for game in games}


class _EventAnnotation(msgspec.Struct):
    caption: str | None
    start_time: float | str | None = None
    end_time: float | str | None = None
    event_start_time: float | str | None = None
    event_end_time: float | str | None = None
    event_id: int | None = None
    game_clock: float | str | None = None


def read_events(path: Path, report: ConversionReport) -> list[AnnotatedEvent]:
    """Read the events of one period's file. Entries without caption or duration go to `report.skipped`."""
    events = []
    for entry_number, fields in enumerate(
        read_json(path, list[dict[str, Any]], max_bytes=MAX_ANNOTATION_BYTES), 1
    ):
        location = f"{path}, entry {entry_number}"
        # Spreadsheet exports write a blank cell as an empty string, and a blank row as an entry with only
        # empty strings.
        fields = {
            _normalize_field_name(name): None if value == "" else value for name, value in fields.items()
        }
        if all(value is None for value in fields.values()):
            continue
        entry = convert_json(fields, _EventAnnotation, location)
        start_s = _parse_time(entry.start_time, entry.event_start_time, "start_time", location)
        end_s = _parse_time(entry.end_time, entry.event_end_time, "end_time", location)
        if len(caption := (entry.caption or "").strip()) > MAX_CAPTION_LENGTH:
            raise InputError(
                f"{location}: the caption has {len(caption):,} characters, and the limit is "
                f"{MAX_CAPTION_LENGTH:,}. Use one entry per event."
            )
        if not caption or end_s <= max(start_s, 0):
            reason = "events that do not end after they start" if caption else "events with no caption"
            report.skipped[reason].append(f"{path.parent.name}/{path.name}, entry {entry_number}")
            continue
        clock_s = None if entry.game_clock is None else parse_game_clock(str(entry.game_clock))
        if clock_s is None and entry.game_clock is not None:
            report.notes["events whose game_clock cannot be read"].append(
                f"{path.name}, entry {entry_number}"
            )
        facts = parse_commentary(caption)
        events.append(AnnotatedEvent(max(start_s, 0), end_s, caption, facts, (), entry.event_id, clock_s))
    return events


def _parse_time(current: float | str | None, legacy: float | str | None, name: str, location: str) -> float:
    value = legacy if current is None else current
    seconds = value
    if isinstance(value, str):
        text = value.strip()
        if timecode := current is None and _TIMECODE.fullmatch(text):
            minutes, whole_seconds, frames = map(int, timecode.groups())
            seconds = round(60 * minutes + whole_seconds + frames / _TIMECODE_FPS, 3)
        elif find_ambiguous_separator(text) == ",":
            raise InputError(
                f"{location}: {name} is {text!r}, whose comma may separate thousands or decimals. Use a "
                "decimal point and no thousands separator."
            )
        else:
            seconds = parse_clock(text) if ":" in text and current is not None else parse_number(text)
    if not isinstance(seconds, float) or not abs(seconds) <= MAX_VIDEO_S:
        raise InputError(
            f"{location}: {name} is {'missing' if value is None else repr(value)[:80]}. Expected up to "
            f"{MAX_VIDEO_S:,} seconds in `{name}`, or minutes:seconds:frames in `event_{name}`. Correct it."
        )
    return seconds
