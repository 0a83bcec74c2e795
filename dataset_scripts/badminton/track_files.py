"""The reader for a video's track files: Courtside's table, TrackNet's table, or BFMD's JSON."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.shot_labels import SIDES
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.motion_masks import BALL, FEET, MotionTarget
from dataset_scripts.point_alignment import validate_alignment
from dataset_scripts.point_tables import PointTable
from dataset_scripts.source_video import validate_aspect_ratio

from .bfmd.files import FRAME_OFFSETS
from .bfmd_tracks import CueTrack, read_track_json, read_tracks
from .frame_clock import FrameClock
from .limits import MAX_TRACK_TABLE_BYTES

_LIMB_JOINTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
# In COCO order. Left and right are from the player's perspective.
JOINTS = ("nose", *(f"{hand}_{joint}" for joint in _LIMB_JOINTS for hand in ("left", "right")))
# The column names of each cue, in the cue's per-frame shape.
CUE_COLUMNS = {
    "shuttle": np.array(["shuttle_x", "shuttle_y"]),
    "positions": np.array([[f"{side}_{axis}" for axis in "xy"] for side in SIDES]),
    "poses": np.array(
        [[[f"{side}_{joint}_{part}" for part in ("x", "y", "score")] for joint in JOINTS] for side in SIDES]
    ),
}
_ALIASES = {f"{name}_{axis}": f"shuttle_{axis}" for name in ("ball", "shuttlecock") for axis in "xy"}
# In fractions of the frame: about one pixel at 720p, which covers rounding differences between files.
_POINT_TOLERANCE = 0.001
_CUE_BY_ANNOTATION_TYPE = {"shuttle": "shuttle", "player_bbox": "positions", "pose": "poses"}

# The name of a file for error messages, and its tracks by cue.
_TrackSource = tuple[str, dict[str, CueTrack]]


class _TrackFileOutline(msgspec.Struct):
    """The fields at any nesting level of a BFMD track file that identify its annotation type."""

    videos: msgspec.Raw = msgspec.Raw()
    annotations: list["_TrackFileOutline"] = []
    predictions: list["_TrackFileOutline"] = []
    result: list["_TrackFileOutline"] = []
    value: "_TrackFileOutline | None" = None
    sequence: msgspec.Raw = msgspec.Raw()
    labels: list[str] | str = []


def read_tracks_file(paths: PathLike | Sequence[PathLike], video: Video) -> Tracks:
    """Read and merge the tracks in one or more files, with a row for each frame that any file lists.

    A table has `frame` and any of `CUE_COLUMNS` in pixels, or TrackNet's columns in pixels or fractions. A
    `.json` file is BFMD's `shuttle`, `player_bbox` or `pose`. Tracks made on another copy of `video` are
    converted to its size and frame rate if the file declares them, and rejected if they do not fit it. Files
    that have different values for one point raise `InputError`.
    """
    path_list = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = list(dict.fromkeys(map(Path, path_list)))
    json_paths = [path for path in files if path.suffix.lower() == ".json"]
    sources = [(str(path), _read_track_table(path, video)) for path in files if path not in json_paths]
    bfmd_sources, fallback_positions = _read_bfmd_sources(json_paths, video)
    sources += bfmd_sources
    if not sources:
        raise InputError("No tracks file was specified; expected a table or BFMD's JSON.")
    for name, cues in sources:
        if not any(len(track.frames) for track in cues.values()):
            raise InputError(f"{name} holds no tracks; expected at least one frame. Export it again.")

    frames = np.unique(np.concatenate([track.frames for _, cues in sources for track in cues.values()]))
    shuttle, positions = (_merge_cue(cue, sources, frames) for cue in ("shuttle", "positions"))
    if fallback_positions is not None:
        positions = np.where(np.isnan(positions), fallback_positions.get_values(frames), positions)
    poses = _merge_cue("poses", sources, frames) if any("poses" in cues for _, cues in sources) else None
    return Tracks(frames, video.times_s[frames], shuttle, positions, poses)


def _read_track_table(path: Path, video: Video) -> dict[str, CueTrack]:
    """Read each cue that the table has columns for, on the frames of `video` and in frame fractions."""
    names = [str(name) for columns in CUE_COLUMNS.values() for name in columns.flat]
    size = video.width, video.height
    reader = PointTable(path, names, size, video, aliases=_ALIASES, max_bytes=MAX_TRACK_TABLE_BYTES)
    table_columns = set(reader.table.columns)
    cues = {
        cue: CueTrack(*reader.read_points(columns))
        for cue, columns in CUE_COLUMNS.items()
        if not table_columns.isdisjoint(columns.flat)
    }
    if not cues and not table_columns.isdisjoint({"x", "y"}):
        cues = {"shuttle": CueTrack(*reader.read_tracknet_points())}
    if not cues:
        raise InputError(
            f"{path} has the columns {', '.join(reader.table.columns[:12])}; expected frame with shuttle_x, "
            "shuttle_y, top_x, top_y, bottom_x, bottom_y, or TrackNet's Frame, Visibility, X, Y. Rename them."
        )
    reader.validate_alignment(*_select_alignment_points(cues))
    return cues


def _select_alignment_points(cues: dict[str, CueTrack]) -> tuple[np.ndarray, np.ndarray, MotionTarget]:
    """Return the frames, points (N x K x 2) and target of the best cue for `validate_alignment`."""
    if (shuttle := cues.get("shuttle")) and (len(cues) == 1 or np.isfinite(shuttle.values).any()):
        return shuttle.frames, shuttle.values[:, None], BALL
    if positions := cues.get("positions"):
        return positions.frames, positions.values, FEET
    return cues["poses"].frames, cues["poses"].values[:, :, JOINTS.index("left_ankle"), :2], FEET


def _read_bfmd_sources(paths: list[Path], video: Video) -> tuple[list[_TrackSource], CueTrack | None]:
    """Return the tracks of each file, and fallback foot positions from the boxes of the pose file."""
    files: dict[str, Path] = {}
    for path in paths:
        if (other_path := files.setdefault(annotation_type := _detect_annotation_type(path), path)) != path:
            raise InputError(f"{other_path} and {path} are both BFMD {annotation_type} files. Pass only one.")
    match_tracks, clock = read_tracks(**files), FrameClock.from_video(video)
    if match_tracks.fps and not clock.has_fps(match_tracks.fps):
        raise InputError(
            f"{files['pose']} was made at {match_tracks.fps:g} fps, but the video has {clock.fps:.4g}. "
            "Use the video that the tracks were made from."
        )
    if match_tracks.width and match_tracks.height:
        validate_aspect_ratio(
            (match_tracks.width, match_tracks.height), (video.width, video.height), files["pose"]
        )
    sources: list[_TrackSource] = []
    for annotation_type, path in files.items():
        track = getattr(match_tracks, cue := _CUE_BY_ANNOTATION_TYPE[annotation_type])
        cues = (
            {} if track is None else {cue: _clip_to_video(track, clock, path, FRAME_OFFSETS[annotation_type])}
        )
        sources.append((str(path), cues))
        # Only a pose file declares the size and the frame rate of the labeled video.
        if cues and "pose" not in files:
            error_hint = "Use the video on which it was made, or a resized copy at the same frame rate."
            validate_alignment(video, *_select_alignment_points(cues), path, error_hint)
    return sources, None if "player_bbox" in files else match_tracks.positions


def _detect_annotation_type(path: Path) -> str:
    task = read_track_json(path, _TrackFileOutline)
    if len(task.videos):
        return "pose"
    values = [result.value for entry in (*task.annotations, *task.predictions) for result in entry.result]
    labels = ["".join(value.labels).lower() for value in values if value and len(value.sequence)]
    if not labels:
        raise InputError(
            f"{path} holds no tracks. Expected a file from BFMD's shuttle, player_bbox or pose directory."
        )
    return "player_bbox" if any("player" in label for label in labels) else "shuttle"


def _clip_to_video(track: CueTrack, clock: FrameClock, path: Path, offset: int) -> CueTrack:
    """Drop the frames that `offset` moved outside the video. Other outside frames raise `InputError`."""
    is_outside = (track.frames < 0) | (track.frames > clock.last_frame)
    for frame in track.frames[is_outside].tolist():
        clock.validate_frame(frame - offset, str(path))
    return CueTrack(track.frames[~is_outside], track.values[~is_outside])


def _merge_cue(cue: str, sources: list[_TrackSource], frames: np.ndarray) -> np.ndarray:
    merged_values = np.full((len(frames), *CUE_COLUMNS[cue].shape), np.nan, np.float32)
    tracks = [(name, cues[cue]) for name, cues in sources if cue in cues]
    for index, (name, track) in enumerate(tracks):
        values = track.get_values(frames)
        if len(conflicts := np.argwhere(np.abs(values - merged_values)[..., :2] > _POINT_TOLERANCE)):
            row_index, *column_index = conflicts[0]
            raise InputError(
                f"{name} and {' or '.join(source_name for source_name, _ in tracks[:index])} give different "
                f"{CUE_COLUMNS[cue][tuple(column_index)]} for frame {frames[row_index]}. "
                "Keep those columns in one file only."
            )
        np.copyto(merged_values, values, where=np.isnan(merged_values))
    return merged_values
