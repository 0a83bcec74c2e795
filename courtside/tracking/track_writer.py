"""Writing of tracks as a CSV table with one row per frame, or as a video overlay."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import InputError, NoPlayError
from courtside_core.files import PathLike
from courtside_core.tracks import Tracks
from courtside_core.versions import FORMAT_VERSIONS
from courtside_core.video.reader import Video
from courtside_core.writers.formats import TextFormat
from courtside_core.writers.outputs import OutputFile, TextOutput, open_outputs
from dataset_scripts.badminton.bfmd_tracks import CueTrack
from dataset_scripts.badminton.track_files import CUE_COLUMNS
from dataset_scripts.source_video import DURATION_COLUMN, SIZE_COLUMNS

from .overlay import OverlayOutput

_BLOCK_FRAMES = 2000


def write_tracks(
    path: PathLike | Sequence[PathLike],
    tracks: Iterable[Tracks],
    video: Video,
    *,
    inputs: Sequence[PathLike] = (),
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> int:
    """Write the segments in `tracks`, which must be in order, and return the number of tracked frames.

    A `.csv` path gets a row for every frame of `video`, in its pixels; an `.mp4` path gets the video with the
    tracks drawn on it. All paths are validated before `tracks` is read, and none may be `video` or one of
    `inputs`. Raises `NoPlayError`, and writes nothing, if no frame has a track.
    """

    def create_output(path: Path) -> OutputFile:
        if path.suffix.lower() == ".mp4":
            return OverlayOutput(path, video, checkpoint)
        return TextOutput(path, _TrackCsvFormat(video))

    paths = [path] if isinstance(path, str | os.PathLike) else path
    tracked_count = 0
    with open_outputs(paths, (".csv", ".mp4"), create_output, [video.path, *inputs]) as writers:
        for block in _iter_dense_blocks(tracks, video):
            writers.write(block)
            tracked_count += int(get_visibility_mask(block).sum())
    return tracked_count


def get_visibility_mask(tracks: Tracks) -> np.ndarray:
    """Return a mask of the rows of `tracks` that contain at least one point."""
    cues = _get_cue_arrays(tracks).values()
    return np.any([~np.isnan(values).all(axis=tuple(range(1, values.ndim))) for values in cues], axis=0)


def _get_cue_arrays(tracks: Tracks) -> dict[str, np.ndarray]:
    return {cue: values for cue in CUE_COLUMNS if (values := getattr(tracks, cue)) is not None}


def _iter_dense_blocks(segments: Iterable[Tracks], video: Video) -> Iterator[Tracks]:
    """Yield blocks that cover every frame of `video`, with NaN outside `segments`."""
    start, previous_segment = 0, None
    for segment in segments:
        if not get_visibility_mask(segment).any():
            continue
        if (np.diff([start - 1, *segment.frames, video.frame_count]) <= 0).any():
            raise InputError(
                f"A segment has frames {segment.frames[0]} to {segment.frames[-1]}; expected "
                f"ascending frames from {start} to {video.frame_count - 1}. "
                f"Pass the segments of {video.path}, in order."
            )
        if previous_segment is not None and (previous_segment.poses is None) != (segment.poses is None):
            raise InputError("Only some segments have poses; expected all or none. Fill the rest with NaN.")
        yield from _iter_blocks(segment, start, segment.frames[-1] + 1, video)
        start, previous_segment = segment.frames[-1] + 1, segment
    if previous_segment is None:
        raise NoPlayError(
            f"No shuttle and no player was found in {video.path}. "
            "Expected badminton singles, seen from behind the court."
        )
    yield from _iter_blocks(previous_segment, start, video.frame_count, video)


def _iter_blocks(segment: Tracks, start: int, stop: int, video: Video) -> Iterator[Tracks]:
    for block_start in range(start, stop, _BLOCK_FRAMES):
        frames = np.arange(block_start, min(block_start + _BLOCK_FRAMES, stop))
        cues = {
            cue: CueTrack(segment.frames, values).get_values(frames)
            for cue, values in _get_cue_arrays(segment).items()
        }
        yield Tracks(frames, video.times_s[frames], **cues)


class _TrackCsvFormat(TextFormat):
    """The tracks CSV. The header is written with the first block, which determines the pose columns."""

    def __init__(self, video: Video) -> None:
        self._scale = np.array([video.width, video.height, 1])
        self._constants = {
            **dict(zip(SIZE_COLUMNS, (video.width, video.height), strict=True)),
            DURATION_COLUMN: f"{video.duration_s:.4f}",
            "format_version": FORMAT_VERSIONS["records"],
        }

    def format_record(self, block: Tracks) -> str:
        cues = _get_cue_arrays(block)
        columns = [column for cue in cues for column in CUE_COLUMNS[cue].flat]
        header = (
            ",".join(["frame", *columns, "time_s", *self._constants]) + "\r\n" if block.frames[0] == 0 else ""
        )
        cell_formats = ["%.2f" if column.endswith("_score") else "%.1f" for column in columns]
        row_format = ",".join(["%d", *cell_formats, "%.4f", *map(str, self._constants.values())]) + "\r\n"
        pixels = [
            (values * self._scale[: values.shape[-1]]).reshape(len(values), -1) for values in cues.values()
        ]
        rows = np.column_stack([block.frames, *pixels, block.times_s]).tolist()
        return header + "".join(row_format % tuple(row) for row in rows).replace("nan", "")
