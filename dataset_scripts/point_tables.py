"""A reader for tables of per-frame points, such as shuttle or ball positions."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.reader import MAX_TABLE_BYTES, read_table
from courtside_core.tables.table import Table
from courtside_core.tracks import resample_track
from courtside_core.versions import validate_format_version
from courtside_core.video.reader import Video

from .motion_masks import MotionTarget
from .point_alignment import validate_alignment
from .source_video import (
    DURATION_COLUMN,
    SIZE_COLUMNS,
    FrameSize,
    read_constant_column,
    read_frame_size,
    validate_aspect_ratio,
    validate_duration,
)

# The headings that TrackNet's forks use for `frame`, `visibility`, `x` and `y`.
_ALIASES = {
    **{f"frame_{suffix}": "frame" for suffix in ("num", "number", "no", "id", "idx", "index")},
    **dict.fromkeys(("filename", "frame_name"), "file_name"),
    **dict.fromkeys(("visible", "vis", "visibility_class", "ball"), "visibility"),
    **{f"{axis}_{suffix}": axis for axis in "xy" for suffix in ("coordinate", "coord")},
}
_IMAGE_NAME = re.compile(r"(?:.*\D)?(\d{1,9})(?:\.(?:jpe?g|png|bmp))?", re.IGNORECASE)
_BOOLEAN_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_SIZE_HINT = (
    "If it was made on a resized copy, declare that copy's size in the columns frame_width and frame_height "
    "(one row is enough). Otherwise use the video on which it was made."
)
# The fraction of the frame size by which estimated feet and joints may lie outside the frame. By comparison,
# 1080p coordinates exceed a 720p frame by up to 0.5.
_MARGIN = 0.15
_MAX_SCORE = 100
_TIME_TOLERANCE_S = 0.002


class PointTable:
    """A table with a frame index in each row, read for a video of `video_size`.

    Args:
        point_columns: The columns of points that the caller reads, apart from TrackNet's `x` and `y`.
        video: None for a live source, of which only `video_size` is known.
        aliases: Maps additional headings to column names.
    """

    def __init__(
        self,
        path: PathLike,
        point_columns: Sequence[str],
        video_size: FrameSize,
        video: Video | None,
        *,
        aliases: Mapping[str, str] | None = None,
        max_bytes: int = MAX_TABLE_BYTES,
    ) -> None:
        self.table = table = read_table(
            path,
            required=[("frame", "file_name")],
            optional=[*point_columns, "visibility", *SIZE_COLUMNS, DURATION_COLUMN],
            aliases={**_ALIASES, **(aliases or {})},
            max_bytes=max_bytes,
        )
        for version in {value for value in table.numbers("format_version") if value is not None}:
            validate_format_version("records", int(version) if version.is_integer() else version, table.path)
        self._video, self._declared_size = video, read_frame_size(table)
        self._size = self._declared_size or video_size
        validate_aspect_ratio(self._size, video_size, table.path)
        self._row_frames = _read_frame_indices(table)
        self._times_s = None if video is None else _read_source_times(table, self._row_frames, video)
        frame_count = video.frame_count if video and self._times_s is None else None
        self._validate_frame_range(frame_count)

    def read_points(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ascending video frame indices, and the values of `columns` on each frame.

        The last axis of `columns` is x, y and optionally a score. x and y are read as pixels and returned as
        fractions of the frame, NaN where missing.
        """
        return self._index_by_frame(self._normalize_points(columns, self._read_values(columns), self._size))

    def read_tracknet_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `read_points` of the columns `x` and `y`, which may contain pixels or fractions."""
        if "side" in self.table.columns:
            raise InputError(
                f"{self.table.path} has the columns side, x and y, as captions do; expected tracks. "
                "Pass the output of `courtside track`, or a tracker's table."
            )
        values = self._read_values(columns := np.array(["x", "y"]))
        visible_points = values[np.isfinite(values).all(axis=(1, 2))]
        is_in_fractions = (
            len(visible_points) and np.median(np.abs(visible_points).max(axis=(1, 2))) <= 1 + _MARGIN
        )
        size = (1, 1) if is_in_fractions else self._size
        return self._index_by_frame(self._normalize_points(columns, values, size))

    def validate_alignment(self, frames: np.ndarray, points: np.ndarray, target: MotionTarget) -> None:
        """Check `points` (N x K x 2) against the video's pixels, unless the table declares a frame size."""
        if self._video is not None and self._declared_size is None:
            validate_alignment(self._video, frames, points, target, self.table.path, _SIZE_HINT)

    def _validate_frame_range(self, frame_count: int | None) -> None:
        frames = self._row_frames
        if len(outside_indices := np.flatnonzero((frames < 0) | (frames >= (frame_count or np.inf)))):
            raise InputError(
                f"{self.table[outside_indices[0]].where}: frame {frames[outside_indices[0]]} is outside the "
                f"video; expected 0 {f'to {frame_count - 1}' if frame_count else 'or more'}. Use the video "
                "on which the table was made, at the same frame rate and length."
            )

    def _read_values(self, columns: np.ndarray) -> np.ndarray:
        """Read `columns` into an array of shape rows x points x (x, y and optionally a score)."""
        table = self.table
        for x, y in columns[..., :2].reshape(-1, 2).tolist():
            if (x in table.columns) != (y in table.columns):
                raise InputError(f"{table.path} has only one of the columns {x} and {y}. Add the other.")
        values = np.stack([_read_numbers(table, column) for column in columns.ravel().tolist()], axis=-1)
        values = values.reshape(len(table), columns.size // columns.shape[-1], columns.shape[-1])
        if columns.ndim == 1:
            # TrackNet marks an undetected ball with a flag, with (0, 0) or with (-1, -1).
            is_sentinel = (values[:, 0] == 0).all(axis=1) | (values[:, 0] == -1).all(axis=1)
            values[is_sentinel | ~_read_visibility(table)] = np.nan
        return values

    def _normalize_points(self, columns: np.ndarray, values: np.ndarray, size: FrameSize) -> np.ndarray:
        self._validate_points(columns[..., :2].reshape(-1, 2), values[..., :2], np.array(size))
        values[..., :2] /= size
        values[..., 2:] = np.nan_to_num(values[..., 2:], nan=1).clip(0, _MAX_SCORE)
        values[np.isnan(values[..., 0]) | (values[..., 2:] <= 0).any(axis=-1)] = np.nan
        return values.reshape(len(self.table), *columns.shape)

    def _validate_points(self, pairs: np.ndarray, points: np.ndarray, size: np.ndarray) -> None:
        """Reject incomplete or out-of-frame `points` (rows x pairs x 2) for a frame of `size`."""
        table, is_blank = self.table, np.isnan(points)
        if len(incomplete_indices := np.argwhere(is_blank & ~is_blank[..., ::-1])):
            row_index, pair_index, axis = incomplete_indices[0]
            raise InputError(
                f"{table[row_index].where}: {pairs[pair_index, axis]} is blank, but "
                f"{pairs[pair_index, 1 - axis]} is not. Fill or clear both."
            )
        is_in_pixels = size.max() > 1
        if len(outside_indices := np.argwhere(np.abs(points / size - 0.5) > 0.5 + _MARGIN)):
            row_index, pair_index, axis = outside_indices[0]
            if not is_in_pixels:
                error_hint = "Most rows contain fractions of the frame; use one unit in every row."
            elif self._declared_size:
                error_hint = "Correct the point, or frame_width and frame_height."
            else:
                error_hint = f"The video is {size[0]}x{size[1]}. {_SIZE_HINT}"
            raise InputError(
                f"{table[row_index].where}: {pairs[pair_index, axis]} is "
                f"{points[row_index, pair_index, axis]:g}, far outside the frame; expected 0 to "
                f"{size[axis]:g}. {error_hint}"
            )
        if is_in_pixels and not is_blank.all() and np.nanmax(points) <= 1 + _MARGIN:
            raise InputError(
                f"{table.path}: {' and '.join(pairs[0])} lie between 0 and 1; expected pixels. "
                f"Multiply x by {size[0]} and y by {size[1]}."
            )

    def _index_by_frame(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort `values` by video frame. Duplicate rows for a frame must have equal points."""
        frames, first_indices, group_indices = np.unique(
            self._row_frames, return_index=True, return_inverse=True
        )
        duplicate_indices = np.flatnonzero(first_indices[group_indices] != np.arange(len(values)))
        is_equal = np.isclose(
            values[first_indices[group_indices[duplicate_indices]]], values[duplicate_indices], equal_nan=True
        )
        if len(conflicts := np.argwhere(~is_equal)):
            row_index = duplicate_indices[conflicts[0, 0]]
            raise InputError(
                f"{self.table[row_index].where}: frame {self._row_frames[row_index]} is also on row "
                f"{self.table[first_indices[group_indices[row_index]]].line}, with other points. "
                "Keep one of them."
            )
        values = values[first_indices].astype(np.float32)
        if self._video is None or self._times_s is None:
            return frames, values
        return _resample_to_video(frames, self._times_s[first_indices], values, self._video)


def _read_numbers(table: Table, column: str) -> np.ndarray:
    """Read `column` as floats, NaN where blank or absent."""
    return np.array(table.numbers(column), float) if column in table.columns else np.full(len(table), np.nan)


def _read_visibility(table: Table) -> np.ndarray:
    """Return False for each row whose flag is 0 or false. TrackNet's classes 1 to 3 all have a position."""
    cells = table.cells("visibility")
    flags = {
        cell: _BOOLEAN_FLAGS[cell.lower()]
        if cell.lower() in _BOOLEAN_FLAGS
        else table[index].number("visibility") != 0
        for cell, index in reversed({cell: index for index, cell in enumerate(cells)}.items())
    }
    return np.array([flags[cell] for cell in cells], bool)


def _read_frame_indices(table: Table) -> np.ndarray:
    """Read the column `frame`, or else parse the number in each `file_name`, such as `0042.jpg`."""
    if "frame" in table.columns:
        indices = table.numbers("frame", whole=True)
    else:
        matches = map(_IMAGE_NAME.fullmatch, table.cells("file_name"))
        indices = [int(match[1]) if match else None for match in matches]
    if None in indices:
        raise InputError(f"{table[indices.index(None)].where} has no frame. Add one, or delete the row.")
    return np.array(indices, int)


def _read_source_times(table: Table, frames: np.ndarray, video: Video) -> np.ndarray | None:
    """Return each row's `time_s` if the table was made on a copy of `video` with other frames, else None."""
    if (duration_s := read_constant_column(table, DURATION_COLUMN)) is None:
        return None
    validate_duration(duration_s, video, table.path)
    if "time_s" not in table.columns:
        return None
    times_s = _read_numbers(table, "time_s")
    # A user-added row without `time_s` has an error of NaN, which does not exceed the tolerance.
    errors_s = np.abs(times_s - video.times_s[frames.clip(0, video.frame_count - 1)])
    if not (errors_s > _TIME_TOLERANCE_S).any():
        return None
    row_indices = np.unique(frames, return_index=True)[1]
    if len(invalid_indices := row_indices[~(np.diff(times_s[row_indices], prepend=-np.inf) > 0)]):
        raise InputError(
            f"{table[invalid_indices[0]].where}: time_s is blank or not after that of the previous frame; "
            f"expected ascending times, because the table's frames are not those of {video.path}. "
            "Correct the row."
        )
    return times_s


def _resample_to_video(
    frames: np.ndarray, times_s: np.ndarray, values: np.ndarray, video: Video
) -> tuple[np.ndarray, np.ndarray]:
    """Resample `values` to each frame of `video` whose nearest source frame is in `frames`."""
    interval_s = np.median(np.diff(times_s) / np.diff(frames)) if len(frames) > 1 else 1 / video.fps
    # Extended by one frame, so that times outside the table map to frames that it does not list.
    source_frames = np.interp(
        video.times_s,
        [times_s[0] - interval_s, *times_s, times_s[-1] + interval_s],
        [frames[0] - 1, *frames, frames[-1] + 1],
    )
    video_frames = np.flatnonzero(np.isin(np.rint(source_frames), frames))
    return video_frames, resample_track(
        times_s, values, video.times_s[video_frames], max_gap_s=2.5 * interval_s
    )
