"""A parser for hit lists that are tables with a frame or a time in each row."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.shot_labels import Hit, parse_shot_type
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import Table, TableRow
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.limits import validate_hit_count
from dataset_scripts.badminton.side_names import normalize_player_name, parse_side
from dataset_scripts.badminton.video_names import find_video_names, validate_video_name
from dataset_scripts.source_video import DURATION_COLUMN, read_constant_column, validate_duration

from .dartfish import DARTFISH_ALIASES
from .entries import HitEntry

_ALIASES = {
    **dict.fromkeys(("frame_number", "frame_num", "frame_index", "hit_frame"), "frame"),
    **dict.fromkeys(("time", "seconds"), "time_s"),
    **dict.fromkeys(("video_name", "video_file", "video_path"), "video"),
    **dict.fromkeys(("type", "shot", "stroke"), "shot_type"),
    **DARTFISH_ALIASES,
}
_OPTIONAL_COLUMNS = (("frame", "time_s"), "side", "player", "game", "rally", "video")
_SECONDS_PER_DAY = 86_400
# Lower bounds on the time of the last hit and on the frame interval. Smaller values indicate fractions of a
# day instead of seconds.
_MIN_LAST_HIT_S, _MIN_FRAME_INTERVAL_S = 0.05, 0.003
# The rounding error of `start_s`, and the maximum offset of a user-corrected `frame` from `start_s`.
_START_ROUNDING_S, _MAX_CORRECTION_S = 0.0006, 0.3


def read_hit_table(path: Path) -> Table:
    """Read the table at `path`, which may be a Dartfish export."""
    return read_table(path, [("frame", "time_s", "position")], optional=_OPTIONAL_COLUMNS, aliases=_ALIASES)


def select_video_rows(table: Table, video_path: Path) -> list[TableRow]:
    """Select the rows for `video_path` by the column `video`, or all rows if that column is absent."""
    cells = table.cells("video")
    names = list(dict.fromkeys(filter(None, cells)))
    validate_video_name(video_path, names, table.path, "the column video")
    indices: Sequence[int] = range(len(table))
    if len(names) > 1:
        if "" in cells:
            raise InputError(
                f"{table[cells.index('')].where} has a blank video cell, but other rows name several videos. "
                "Enter its video name."
            )
        if len(matches := find_video_names(video_path, names)) > 1:
            raise InputError(
                f"{table.path} has the hits of {' and '.join(map(repr, sorted(matches)[:2]))}, and either "
                f"may be {video_path.name!r}. Keep this video's rows only, or write its exact name."
            )
        indices = [index for index, cell in enumerate(cells) if cell in matches]
    validate_hit_count(len(indices), table.path)
    return [table[index] for index in indices]


def iter_table_entries(table: Table, rows: Sequence[TableRow], clock: FrameClock) -> Iterator[HitEntry]:
    """Yield an entry for each of `rows`. A row with both `frame` and `time_s` uses `frame`."""
    if {"frame", "time_s"}.isdisjoint(table.columns):
        raise InputError(
            f"{table.path} has no column frame or time_s. Add one or, if it is a Dartfish export, keep its "
            "column Duration beside Position."
        )
    if "frame" not in table.columns:
        table.validate_time_column("time_s")
    time_column = "time_s"
    frames = [row.integer("frame") for row in rows]
    if _has_frames_of_another_rate(table, rows, clock):
        time_column = "start_s"
        frames = [None if row.text("start_s") else frame for row, frame in zip(rows, frames, strict=True)]
    times_s = [
        row.seconds(time_column) if frame is None else None for row, frame in zip(rows, frames, strict=True)
    ]
    _validate_times(
        [(time_s, row) for time_s, row in zip(times_s, rows, strict=True) if time_s is not None], clock
    )
    for row, frame, time_s in zip(rows, frames, times_s, strict=True):
        if frame is not None:
            frame = clock.validate_frame(frame, row.where)
        elif time_s is not None:
            frame = clock.find_nearest_frame(time_s, row.where)
        else:
            raise InputError(f"{row.where}: this hit has no frame and no time_s. Add one, or delete the row.")
        hit = Hit(
            frame,
            _read_side(row),
            normalize_player_name(row.text("player")),
            row.integer("game"),
            row.integer("rally"),
        )
        yield HitEntry(row.where, hit, time_s, parse_shot_type(row.text("shot_type") or ""))


def _has_frames_of_another_rate(table: Table, rows: Sequence[TableRow], clock: FrameClock) -> bool:
    """Return whether `table` has Courtside captions made at another frame rate, so only `start_s` applies.

    If `start_s` is a timestamp of this video and `frame` is near it, the user has corrected `frame`.
    """
    duration_s = read_constant_column(table, DURATION_COLUMN)
    if not (duration_s and clock.video and "start_s" in table.columns):
        return False
    validate_duration(duration_s, clock.video, table.path)
    agreements = []
    for row in rows:
        if (start_s := row.seconds("start_s")) is not None and (frame := row.integer("frame")) is not None:
            nearest_frame = clock.find_nearest_frame(start_s, row.where)
            is_frame_time = abs(clock.get_time_s(nearest_frame) - start_s) <= _START_ROUNDING_S
            max_offset = _MAX_CORRECTION_S * clock.fps if is_frame_time else 0
            agreements.append(abs(frame - nearest_frame) <= max_offset)
    return 2 * sum(agreements) < len(agreements)


def _validate_times(timed_rows: list[tuple[float, TableRow]], clock: FrameClock) -> None:
    """Reject times that are fractions of a day, and times that are too coarse to separate two hits."""
    if not timed_rows:
        return
    timed_rows = sorted(timed_rows, key=lambda pair: pair[0])
    max_time, last_row = timed_rows[-1]
    intervals = [(next_s - previous_s, row) for (previous_s, _), (next_s, row) in pairwise(timed_rows)]
    if 0 < max_time < 1 and ":" not in (last_row.text("time_s") or ""):
        # A spreadsheet parses 1:23 as hours and minutes, so the stored fraction is 60 times too large.
        fits_video = max_time * _SECONDS_PER_DAY <= 60 * (clock.duration_s or 0)
        is_finer_than_milliseconds = round(max_time, 3) != max_time
        is_too_early = fits_video and is_finer_than_milliseconds and max_time < _MIN_LAST_HIT_S
        if is_too_early or any(0 < gap < _MIN_FRAME_INTERVAL_S for gap, _ in intervals):
            raise InputError(
                f"{last_row.where}: the latest time is {last_row.text('time_s')!r}; expected seconds. These "
                "look like fractions of a day, which is how a spreadsheet stores a time (this one would be "
                f"{max_time * _SECONDS_PER_DAY:.2f} s). Format the column as a time such as mm:ss.000, or "
                f"multiply it by {_SECONDS_PER_DAY}."
            )
    repeated_row = next((row for gap, row in intervals if gap == 0), None)
    if repeated_row and all(time_s.is_integer() for time_s, _ in timed_rows):
        raise InputError(
            f"{repeated_row.where}: the time {repeated_row.text('time_s')!r} is also in an earlier row, and "
            "all times are integer seconds, so these may be two hits. Add tenths of a second, or delete one."
        )


def _read_side(row: TableRow) -> str | None:
    label = row.text("side") or ""
    if label and not parse_side(label):
        raise InputError(f"{row.where}: the side is {label!r}; expected top (or far) or bottom (or near).")
    return parse_side(label)
