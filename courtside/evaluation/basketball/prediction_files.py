"""Basketball prediction files: those of `courtside evaluate`, `courtside commentate` and other systems."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from courtside.evaluation.shared.prediction_files import (
    EXTENSIONS,
    TEXT_FIELDS,
    find_text_field,
    format_problems,
    is_json_file,
    iter_json_items,
    normalize_entry_fields,
    write_json_lines,
)
from courtside_core.errors import InputError
from courtside_core.tables.reader import read_table
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from dataset_scripts.json_files import convert_json

from .predicted_events import CommentaryPredictions, PredictedEvent, build_predicted_event
from .recordings import (
    Recording,
    filter_recordings,
    format_recording_names,
    infer_game_and_period,
    parse_period_number,
)

logger = logging.getLogger(__name__)

# Allows ten events per second in a long period, and bounds the (predicted, true) matrix used in matching.
MAX_EVENTS_PER_VIDEO = 25_000
_FIELD_ALIASES = {
    "start_s": ("start_s", "start_time", "start"),
    "end_s": ("end_s", "end_time", "end"),
    "game": ("game", "game_id"),
    "period": ("period", "quarter"),
}
_OPTIONAL_COLUMNS = (
    *(_FIELD_ALIASES["game"], _FIELD_ALIASES["period"], "video", "window", "system"),
    *("emitted_s", "event_type", "action", "players", "confidence"),
)
_STREAMED, _GIVEN = "streamed", "given"

BoundedSeconds = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]


class EventEntry(msgspec.Struct, kw_only=True):
    """One entry of a predictions file, before it is assigned to a recording."""

    location: str
    start_s: BoundedSeconds
    end_s: BoundedSeconds
    text: str | None
    emitted_s: BoundedSeconds | None = None
    event_type: str | None = None
    action: str | None = None
    players: list[str] | str | None = None
    confidence: float | None = None
    game: str | int | None = None
    period: str | int | None = None
    video: str | None = None
    window: str | None = None
    system: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.players, str):
            self.players = self.players.split(";")
        self.window = (self.window or _STREAMED).strip().lower()
        if self.window not in (_STREAMED, _GIVEN):
            raise ValueError(f"window is {self.window!r:.60}; expected {_STREAMED}, {_GIVEN} or a blank")
        if self.end_s < self.start_s:
            raise ValueError(f"the event ends at {self.end_s} s, before its start at {self.start_s} s")


def write_predictions(
    recordings: Sequence[Recording], path: Path, system: str, predictions: CommentaryPredictions
) -> None:
    """Write one JSONL line per event, with the `Commentary` fields and its game, period and window type."""

    def build_line(recording: Recording, window: str, prediction: PredictedEvent) -> dict[str, Any]:
        identifiers = {"game": recording.game, "period": recording.periods[0], "window": window}
        return {
            "format_version": FORMAT_VERSIONS["records"],
            "system": system,
            **identifiers,
            **asdict(prediction),
        }

    streamed_by_recording = zip(recordings, predictions.streamed or (), strict=False)
    lines = [
        build_line(recording, _STREAMED, prediction)
        for recording, detected_events in streamed_by_recording
        for prediction in detected_events
    ]
    events = ((recording, event) for recording in recordings for event in recording.events)
    for (recording, event), prediction in zip(events, predictions.on_true_windows or (), strict=False):
        window = {"start_s": event.start_s, "end_s": event.end_s, "reference": event.caption}
        lines.append(build_line(recording, _GIVEN, prediction) | window)
    write_json_lines(path, lines)


def list_prediction_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, else the prediction files in `path` and its direct subdirectories."""
    if not path.is_dir():
        return [path]
    # The patterns skip hidden files and Excel's lock files, which start with `~`.
    paths = (file for pattern in ("[!.~]*", "[!.]*/[!.~]*") for file in path.glob(pattern))
    if not (files := sorted(file for file in paths if file.suffix.lower() in EXTENSIONS)):
        raise InputError(
            f"{path} contains no predictions. Expected files such as GAME/Q1.jsonl or GAME_Q1.csv."
        )
    return files


def read_predictions(
    path: Path, split: Sequence[Recording], scored: Sequence[Recording]
) -> tuple[CommentaryPredictions, str | None]:
    """Read the predictions at `path` for the `scored` recordings of `split`, and the system's name."""
    grouped_entries: dict[tuple[str | None, Recording], list[EventEntry]] = defaultdict(list)
    origins: dict[tuple[str | None, Recording], Path] = {}
    for file in list_prediction_files(path):
        for recording, entry in _assign_entries(file, split, scored):
            if (other_file := origins.setdefault((entry.window, recording), file)) != file:
                raise InputError(
                    f"{other_file} and {file} both contain events of {recording.name}. Keep one of them."
                )
            grouped_entries[entry.window, recording].append(entry)
    windows = {window for window, _ in grouped_entries} or {_STREAMED}
    system_name = next((entries[0].system for entries in grouped_entries.values()), None)
    streamed_events = (
        _build_streamed_events(
            path, {recording: grouped_entries[_STREAMED, recording] for recording in scored}
        )
        if _STREAMED in windows
        else None
    )
    true_window_events = (
        [
            prediction
            for recording in scored
            for prediction in _match_true_windows(path, recording, grouped_entries[_GIVEN, recording])
        ]
        if _GIVEN in windows
        else None
    )
    return CommentaryPredictions(streamed_events, true_window_events), system_name


def _assign_entries(
    file: Path, split: Sequence[Recording], scored: Sequence[Recording]
) -> Iterator[tuple[Recording, EventEntry]]:
    """Yield (recording, entry), identified by the entry's fields, else the file name, else by elimination."""

    @cache
    def find_candidates(game: str | int | None, period: int | None, video: str | None) -> list[Recording]:
        named_game, named_period = infer_game_and_period(split, video or str(file.absolute()))
        is_unnamed = game is None and named_game is None
        if video and is_unnamed:
            return []
        candidates = filter_recordings(
            split, named_game if game is None else str(game), named_period if period is None else period
        )
        candidates = [recording for recording in candidates if recording in scored] or candidates
        if is_unnamed and len(candidates) == 1:
            logger.info("%s names no game of the split; assuming %s.", file, candidates[0].name)
        return candidates

    for entry in _iter_json_entries(file) if is_json_file(file) else _iter_table_entries(file):
        period = None if entry.period is None else parse_period_number(entry.period, entry.location)
        candidates = find_candidates(entry.game, period, entry.video)
        if len(candidates) != 1:
            problem = (
                f"could belong to any of {format_recording_names(candidates)}"
                if candidates
                else f"matches none of {format_recording_names(split)}"
            )
            raise InputError(
                f"{entry.location} {problem}. Add a game and period to each event, or name the file like "
                "GAME_Q1.jsonl; also check --split, and --only."
            )
        yield candidates[0], entry


def _build_streamed_events(
    path: Path, entries: dict[Recording, list[EventEntry]]
) -> list[list[PredictedEvent]]:
    if (max_count := max(map(len, entries.values()))) > MAX_EVENTS_PER_VIDEO:
        raise InputError(
            f"{path} has {max_count:,} events in one video; the limit is {MAX_EVENTS_PER_VIDEO:,}. "
            "Write one row per event, not per frame."
        )
    if empty_recordings := [
        recording for recording, recording_entries in entries.items() if not recording_entries
    ]:
        logger.warning(
            "%s has no events in %d of the %d scored videos (%s), so their true events count as missed. "
            "To score a subset of the videos, use --only.",
            *(path, len(empty_recordings), len(entries), format_recording_names(empty_recordings)),
        )
    return [
        [build_predicted_event(entry, entry.location) for entry in recording_entries]
        for recording_entries in entries.values()
    ]


def _match_true_windows(path: Path, recording: Recording, entries: list[EventEntry]) -> list[PredictedEvent]:
    def format_window(event_or_entry: Any) -> str:
        return f"{event_or_entry.start_s:.2f} to {event_or_entry.end_s:.2f} s"

    entries_by_window = defaultdict(list)
    for entry in entries:
        entries_by_window[format_window(entry)].append(entry)
    predictions, missing_windows = [], []
    for event in recording.events:
        if pending_entries := entries_by_window[format_window(event)]:
            predictions.append(build_predicted_event(pending_entries[0], pending_entries.pop(0).location))
        else:
            missing_windows.append(format_window(event))
    problems = {
        "Missing": missing_windows,
        "Unknown or repeated": [
            entry.location for unmatched_entries in entries_by_window.values() for entry in unmatched_entries
        ],
    }
    if details := format_problems(problems):
        raise InputError(
            f"{path} must have one row with window {_GIVEN!r} for each true event of {recording.name}, with "
            f"that event's start and end. Correct the file, or use --only.{details}"
        )
    return predictions


def _iter_json_entries(path: Path) -> Iterator[EventEntry]:
    for location, item in iter_json_items(path):
        fields = normalize_entry_fields(item, location, "records", "a start_s, an end_s and a text")
        for name, aliases in _FIELD_ALIASES.items():
            fields[name] = next((fields[alias] for alias in aliases if alias in fields), None)
        yield _build_entry(fields)


def _iter_table_entries(path: Path) -> Iterator[EventEntry]:
    table = read_table(
        path,
        required=[TEXT_FIELDS, _FIELD_ALIASES["start_s"], _FIELD_ALIASES["end_s"]],
        optional=_OPTIONAL_COLUMNS,
    )
    columns = {
        name: next((alias for alias in aliases if alias in table.columns), name)
        for name, aliases in _FIELD_ALIASES.items()
    }
    columns["text"] = find_text_field(table.columns, path)
    string_columns = (
        "text",
        "event_type",
        "action",
        "players",
        "game",
        "period",
        "video",
        "window",
        "system",
    )
    for row in table:
        if (version := row.integer("format_version")) is not None:
            validate_format_version("records", version, path)
        fields = {
            **{name: row.text(columns.get(name, name)) for name in string_columns},
            **{name: row.seconds(columns.get(name, name)) for name in ("start_s", "end_s", "emitted_s")},
        }
        yield _build_entry({**fields, "confidence": row.number("confidence"), "location": row.where})


def _build_entry(fields: dict[str, Any]) -> EventEntry:
    if missing_fields := [name for name in ("start_s", "end_s") if fields[name] is None]:
        raise InputError(
            f"{fields['location']} has no {' and no '.join(missing_fields)}; expected seconds in the video. "
            "Add the time, or delete the event."
        )
    return convert_json(fields, EventEntry, fields["location"])
