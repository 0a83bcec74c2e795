"""A reader for BFMD's player boxes, poses and shuttle tracks, as arrays indexed by frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from courtside_core.errors import InputError
from courtside_core.shot_labels import SIDES
from dataset_scripts.json_files import decode_json, read_json, unwrap_singleton

from .bfmd.files import FRAME_OFFSETS, BfmdPackage
from .label_studio.tasks import LabelStudioAnnotation, select_annotation
from .limits import MAX_TRACK_JSON_BYTES, Fps, FrameIndex, PixelLength
from .side_names import parse_side

_Number = float | None
_KEYPOINT_COUNT = 17
# A predicted point may be outside the frame, but by at most one frame width or height.
_MAX_CENTER_OFFSET = 1.5


# gc=False, because a file has millions of boxes and poses, and they have no reference cycles.
class _TrackBox(msgspec.Struct, gc=False):
    frame: FrameIndex
    x: _Number
    y: _Number
    width: _Number
    height: _Number
    enabled: bool = True


class _PoseDetection(msgspec.Struct, gc=False):
    bbox: tuple[_Number, _Number, _Number, _Number]
    keypoints: list[tuple[_Number, _Number, _Number]]


class _BoxTrack(msgspec.Struct):
    sequence: list[_TrackBox] = []
    labels: list[str] | str = []


class _BoxResult(msgspec.Struct):
    value: _BoxTrack


class _BoxAnnotation(LabelStudioAnnotation):
    result: list[_BoxResult] = msgspec.field(default_factory=list)


class _BoxFile(msgspec.Struct):
    annotations: list[_BoxAnnotation] = []
    predictions: list[_BoxAnnotation] = []


class _PoseRally(msgspec.Struct):
    fps: Fps
    width: PixelLength
    height: PixelLength
    frames: dict[FrameIndex, list[_PoseDetection]]


class _PoseFile(msgspec.Struct):
    # Decoded lazily, so that only one rally at a time exists as Python objects.
    videos: dict[str, msgspec.Raw]


@dataclass(frozen=True)
class CueTrack:
    """One cue over time: `values[i]` belongs to `frames[i]`. `frames` are ascending 0-based indices."""

    frames: np.ndarray
    values: np.ndarray

    @classmethod
    def from_unsorted(cls, frames: np.ndarray, values: np.ndarray) -> "CueTrack":
        """Build a track from `frames` in any order. For a duplicate frame, the first value is used."""
        frames, first_indices = np.unique(frames, return_index=True)
        return cls(frames, values[first_indices].astype(np.float32, copy=False))

    def get_values(self, frames: np.ndarray) -> np.ndarray:
        """Return the values on `frames`, NaN where the track has none."""
        if not len(self.frames):
            return np.full((len(frames), *self.values.shape[1:]), np.nan, np.float32)
        row_indices = np.searchsorted(self.frames, frames).clip(max=len(self.frames) - 1)
        values = self.values[row_indices]
        values[self.frames[row_indices] != frames] = np.nan
        return values


@dataclass(frozen=True)
class MatchTracks:
    """The cue tracks of a match, with x and y as fractions of the frame. A cue without a file is None.

    The per-frame shapes are (2, 2) for `positions`, (2, 17, 3) for `poses` and (2,) for `shuttle`. Players
    are ordered (top, bottom), and a keypoint is (x, y, score).
    `fps`, `width` and `height` are the values that the pose file declares for its video.
    """

    positions: CueTrack | None = None
    poses: CueTrack | None = None
    shuttle: CueTrack | None = None
    fps: float | None = None
    width: int | None = None
    height: int | None = None

    def get_cues(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """Return the values on `frames` of each available cue."""
        tracks = {"positions": self.positions, "poses": self.poses, "shuttle": self.shuttle}
        return {name: track.get_values(frames) for name, track in tracks.items() if track is not None}


def read_match_tracks(package: BfmdPackage, match: str) -> MatchTracks:
    """Read all tracks of `match` in `package`."""
    return read_tracks(
        **{
            annotation_type: package.find_file(annotation_type, match)
            for annotation_type in ("player_bbox", "pose", "shuttle")
        }
    )


def read_match_feet(package: BfmdPackage, match: str) -> MatchTracks:
    """Read only the positions. If there are player boxes, only one rally of the pose file is decoded."""
    boxes_path, pose_path = package.find_file("player_bbox", match), package.find_file("pose", match)
    if boxes_path is None:
        return replace(read_tracks(pose=pose_path), poses=None)
    for rally, _ in _iter_pose_rallies(pose_path):
        return MatchTracks(_read_feet(boxes_path), None, None, rally.fps, int(rally.width), int(rally.height))
    return MatchTracks(_read_feet(boxes_path))


def read_tracks(
    *, player_bbox: Path | None = None, pose: Path | None = None, shuttle: Path | None = None
) -> MatchTracks:
    """Read any combination of BFMD's `player_bbox`, `pose` and `shuttle` files."""
    positions = _read_feet(player_bbox) if player_bbox else None
    shuttle_track = _read_shuttle(shuttle) if shuttle else None
    poses, feet, rally = [], [], None
    for rally, location in _iter_pose_rallies(pose):
        rally_poses, rally_feet = _build_rally_tracks(rally, positions, location)
        poses.append(rally_poses)
        feet.append(rally_feet)
    if rally is None:
        return MatchTracks(positions, None, shuttle_track)
    positions = (
        _concatenate_tracks(feet)
        if positions is None
        else _fill_missing_values(positions, _concatenate_tracks(feet))
    )
    return MatchTracks(
        positions, _concatenate_tracks(poses), shuttle_track, rally.fps, int(rally.width), int(rally.height)
    )


def read_track_json(path: Path, schema: Any) -> Any:
    """Read a track file that contains one object of type `schema`, or a list of exactly one."""
    return unwrap_singleton(read_json(path, schema | list[schema], max_bytes=MAX_TRACK_JSON_BYTES), path)


def _iter_pose_rallies(path: Path | None) -> Iterator[tuple[_PoseRally, str]]:
    for name, text in read_track_json(path, _PoseFile).videos.items() if path else ():
        yield decode_json(text, _PoseRally, location := f"{path}, {name}"), location


def _mask_outliers(points: np.ndarray, location: object, expected: str) -> np.ndarray:
    """Return `points` (..., x, y and optionally a score) as float32, with outliers set to NaN."""
    is_outlier = (np.abs(points[..., 0] - 0.5) > _MAX_CENTER_OFFSET) | (
        np.abs(points[..., 1] - 0.5) > _MAX_CENTER_OFFSET
    )
    if is_outlier.sum() > is_outlier.size / 2:
        raise InputError(f"{location}: most points lie far outside the frame; expected {expected}.")
    points[is_outlier | np.isnan(points[..., 0] + points[..., 1])] = np.nan
    return points.astype(np.float32)


def _concatenate_tracks(tracks: list[CueTrack]) -> CueTrack:
    return CueTrack.from_unsorted(
        np.concatenate([track.frames for track in tracks]), np.concatenate([track.values for track in tracks])
    )


def _fill_missing_values(track: CueTrack, fallback: CueTrack) -> CueTrack:
    frames = np.union1d(track.frames, fallback.frames)
    values = track.get_values(frames)
    return CueTrack(frames, np.where(np.isnan(values), fallback.get_values(frames), values))


def _read_box_tracks(path: Path) -> list[_BoxTrack]:
    task = read_track_json(path, _BoxFile)
    annotation = select_annotation(task.annotations) or select_annotation(task.predictions)
    return [result.value for result in annotation.result] if annotation else []


def _compute_box_points(
    boxes: list[_TrackBox], annotation_type: str, height_fraction: float, path: Path
) -> CueTrack:
    """Return the point on each box's vertical center line at `height_fraction` below its top."""
    # Label Studio disables the box at which a track is interrupted, or all boxes if interpolation is off.
    visible_boxes = [box for box in boxes if box.enabled] or boxes
    numbers = chain.from_iterable((box.frame, box.x, box.y, box.width, box.height) for box in visible_boxes)
    table = np.fromiter(numbers, float, 5 * len(visible_boxes)).reshape(-1, 5)
    # TrackNet writes (0, 0) for an undetected shuttle.
    frames, x, y, width, height = table[(table[:, 1] > 0) | (table[:, 2] > 0)].T
    points_percent = np.stack([x + width / 2, y + height * height_fraction], axis=-1)
    return CueTrack.from_unsorted(
        frames.astype(int) + FRAME_OFFSETS[annotation_type],
        _mask_outliers(points_percent / 100, path, "percent of its size"),
    )


def _read_shuttle(path: Path) -> CueTrack:
    return _compute_box_points(
        [box for track in _read_box_tracks(path) for box in track.sequence], "shuttle", 0.5, path
    )


def _read_feet(path: Path) -> CueTrack:
    boxes: dict[str, list[_TrackBox]] = {side: [] for side in SIDES}
    for track in _read_box_tracks(path):
        label = parse_side("".join(track.labels)) or ""
        if track.sequence and label not in boxes:
            raise InputError(
                f"{path} has a track labeled {track.labels!r}; expected Top_Player or Bottom_Player."
            )
        boxes.get(label, []).extend(track.sequence)
    top_track, bottom_track = (
        _compute_box_points(sequence, "player_bbox", 1.0, path) for sequence in boxes.values()
    )
    frames = np.union1d(top_track.frames, bottom_track.frames)
    return CueTrack(frames, np.stack([top_track.get_values(frames), bottom_track.get_values(frames)], axis=1))


def _build_rally_tracks(
    rally: _PoseRally, positions: CueTrack | None, location: str
) -> tuple[CueTrack, CueTrack]:
    """Build the tracks of the poses and of the foot positions in `rally`, with the top player first."""
    frames = np.fromiter(rally.frames, int) + FRAME_OFFSETS["pose"]
    players_by_frame = [_select_players(people) for people in rally.frames.values()]
    people = list(chain.from_iterable(players_by_frame))
    if invalid_counts := {len(person.keypoints) for person in people} - {_KEYPOINT_COUNT}:
        raise InputError(
            f"{location} has a pose of {invalid_counts.pop()} keypoints; expected COCO's {_KEYPOINT_COUNT}."
        )
    numbers = chain.from_iterable(chain.from_iterable(person.keypoints for person in people))
    keypoints = np.fromiter(numbers, float, len(people) * _KEYPOINT_COUNT * 3).reshape(-1, _KEYPOINT_COUNT, 3)
    keypoints[(keypoints[..., 2] <= 0) | (keypoints[..., 2] > 100)] = np.nan
    x1, _, x2, y2 = np.array([person.bbox for person in people], float).reshape(-1, 4).T

    player_counts = np.array([len(people) for people in players_by_frame], int)
    has_player = np.arange(2) < player_counts[:, None]
    poses = np.full((len(frames), 2, _KEYPOINT_COUNT, 3), np.nan, np.float32)
    feet = np.full((len(frames), 2, 2), np.nan, np.float32)
    poses[has_player] = _mask_outliers(keypoints, location, "keypoints from 0 to 1, not in pixels")
    box_bottoms = np.stack([(x1 + x2) / 2 / rally.width, y2 / rally.height], axis=-1)
    feet[has_player] = _mask_outliers(box_bottoms, location, "boxes in pixels of its width and height")

    needs_swap = _is_bottom_player_first(
        feet[..., 1], None if positions is None else positions.get_values(frames)[..., 1]
    )
    poses[needs_swap], feet[needs_swap] = poses[needs_swap, ::-1], feet[needs_swap, ::-1]
    return CueTrack(frames, poses), CueTrack(frames, feet)


def _select_players(people: list[_PoseDetection]) -> list[_PoseDetection]:
    """Select at most two of `people`: those with the highest total keypoint score."""
    people = [person for person in people if person.keypoints]
    if len(people) <= 2:
        return people
    return sorted(people, key=lambda person: -sum(point[2] or 0 for point in person.keypoints))[:2]


def _is_bottom_player_first(feet_y: np.ndarray, tracked_y: np.ndarray | None) -> np.ndarray:
    """Return, for each frame, whether the first person is the near player. Both arguments are N x 2.

    Of two people, the one lower in the frame is nearer. A single person is compared with the midline between
    the players: from `tracked_y` on that frame if available, else the median over the rally.
    """
    midline = feet_y.mean(axis=1)
    is_single = np.isnan(midline)
    # The fallback of 0.6 is the net's typical y in the main broadcast view, as a fraction of the frame.
    reference_y = np.full_like(midline, 0.6 if is_single.all() else np.median(midline[~is_single]))
    if tracked_y is not None:
        reference_y = np.where(
            np.isnan(tracked_midline := tracked_y.mean(axis=1)), reference_y, tracked_midline
        )
    return feet_y[:, 0] > np.where(is_single, reference_y, midline)
