"""Coordinate conversion: from caption pixels to the pixels of the match video, and to court meters.

The match video may be a resized copy of the video that was captioned.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from courtside.analysis.court.detector import find_court
from courtside.analysis.court.geometry import DOUBLES_HALF_WIDTH_M, HALF_LENGTH_M, Court
from courtside.analysis.match import Point, Rally, Stroke
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES
from courtside_core.video.reader import Video
from dataset_scripts.motion_masks import FEET
from dataset_scripts.point_alignment import validate_alignment
from dataset_scripts.source_video import FrameSize, build_frame_size, validate_aspect_ratio, validate_duration

from .labels import MatchLabels

_SIZE_HINT = (
    "If the captions were made on a resized copy, set frame_width and frame_height to that copy's size "
    "(one record is enough). Otherwise use the video that was captioned."
)
# Up to this fraction of positions outside the frame is attributed to tracker errors.
_MAX_OUTSIDE_FRACTION, _MARGIN = 0.1, 0.1
# Maximum (x, y) offset from the center of the net. Larger ones are label or tracker errors.
_MAX_OFFSET_M = (6.0, 10.0)
_MIN_OWN_END_FRACTION, _MIN_SCALED_FRACTION = 0.7, 0.85
# Fewer misplaced hitters than this may be tracker errors, which some scale corrects by chance.
_MIN_MISPLACED_COUNT = 3
_SCALES = np.geomspace(1 / 4, 8, 120)
# Tolerances as fractions of the frame height. Manually selected corners are accurate to about 0.01.
_SHAPE_TOLERANCE, _CORNER_TOLERANCE = 0.02, 0.04
# Feet farther than this inside the opponent's half belong to another person or camera view.
_MAX_PAST_NET_M = 0.5
# A 180-degree rotation converts the camera's view of the court to the far player's.
_VIEW_SIGNS = {"top": -1, "bottom": 1, None: np.nan}


def scale_labels(labels: MatchLabels, video: Video | None, source: Path) -> MatchLabels:
    """Return `labels` with the frame size on each shot, if known, and captions scaled to `video`.

    Raises:
        InputError: If `video` is not a copy of the video that `source` describes.
    """
    if video is not None:
        for duration_s in {shot.video_duration_s for shot in labels.shots}:
            if duration_s is not None:
                validate_duration(duration_s, video, source)
        _validate_last_shot(labels.shots, video, source)
    if labels.size is not None:
        size = labels.size
        return replace(
            labels,
            shots=[_scale_shot(shot, size, size) for shot in labels.shots],
            landings={_scale_shot(shot, size, size): point for shot, point in labels.landings.items()},
        )
    sizes = [
        build_frame_size(shot.frame_width, shot.frame_height, f"{source}, the shot at frame {shot.frame}")
        for shot in labels.shots
    ]
    if (default_size := next(filter(None, sizes), None)) is None:
        if video is not None:
            _validate_unsized_shots(labels.shots, video, source)
        return labels
    target_size = default_size if video is None else (video.width, video.height)
    sized_shots = [(shot, size or default_size) for shot, size in zip(labels.shots, sizes, strict=True)]
    for source_size in {size for shot, size in sized_shots if shot.x is not None}:
        validate_aspect_ratio(source_size, target_size, source)
    return replace(labels, shots=[_scale_shot(shot, size, target_size) for shot, size in sized_shots])


def _scale_shot(shot: Shot, size: FrameSize, target_size: FrameSize) -> Shot:
    if size != target_size and shot.x is not None and shot.y is not None:
        x, y = (np.multiply((shot.x, shot.y), target_size) / size).round(1).tolist()
        shot = replace(shot, x=x, y=y)
    return replace(shot, frame_width=target_size[0], frame_height=target_size[1])


def _validate_last_shot(shots: Sequence[Shot], video: Video, source: Path) -> None:
    """Reject a `video` that ends before the last shot, unless the file is truncated.

    A shorter edit may omit any segment, which invalidates all timestamps.
    """
    if (last_s := max(shot.start_s for shot in shots)) > video.duration_s and not video.index.is_truncated:
        end_text, last_shot_text = (
            f"{time_s // 60:.0f}:{time_s % 60:04.1f}" for time_s in (video.duration_s, last_s)
        )
        raise InputError(
            f"{video.path} ends at {end_text}, but {source} has a shot at {last_shot_text}; expected the "
            "complete video on which the shots were timed. Pass that video, or delete the later shots."
        )


def _validate_unsized_shots(shots: Sequence[Shot], video: Video, source: Path) -> None:
    positioned_shots = [shot for shot in shots if shot.x is not None and shot.y is not None]
    feet = np.array([(shot.x, shot.y) for shot in positioned_shots]).reshape(-1, 2) / (
        video.width,
        video.height,
    )
    outside_indices = np.flatnonzero((np.abs(feet - 0.5) > 0.5 + _MARGIN).any(axis=1))
    if len(outside_indices) > _MAX_OUTSIDE_FRACTION * len(feet):
        example_shot = positioned_shots[outside_indices[0]]
        raise InputError(
            f"{source} does not fit {video.path} ({video.width}x{video.height}): {len(outside_indices)} of "
            f"{len(feet)} hitters are outside the frame, such as ({example_shot.x:g}, {example_shot.y:g}). "
            f"{_SIZE_HINT}"
        )
    frames, shot_indices = np.unique(
        video.frames_at([shot.start_s for shot in positioned_shots]), return_index=True
    )
    points = np.full((len(frames), len(SIDES), 2), np.nan)
    points[
        np.arange(len(shot_indices)),
        [int(positioned_shots[shot_index].side == SIDES[1]) for shot_index in shot_indices],
    ] = feet[shot_indices]
    validate_alignment(video, frames, points, FEET, source, _SIZE_HINT)


def select_court(
    labels: MatchLabels, input_court: Court | None, video: Video | None, source: PathLike
) -> Court | None:
    """Return the court in shot pixels: `input_court`, else the labeled one, else one detected in `video`."""
    if input_court is None and labels.corners is not None:
        return Court(labels.corners)
    positioned_shots = [shot for shot in labels.shots if shot.x is not None]
    if not positioned_shots and not labels.landings:
        return None
    first_shot = labels.shots[0]
    shot_size = build_frame_size(first_shot.frame_width, first_shot.frame_height, source)
    court = input_court
    if video is not None and (input_court is None or input_court.frame_size is None):
        video_size = video.width, video.height
        validate_aspect_ratio(shot_size or video_size, video_size, source)
        detected_court = find_court(
            video, video.frames_at([shot.start_s for shot in positioned_shots]).tolist()
        )
        if input_court and detected_court:
            _validate_input_court(input_court, detected_court, video)
        if (court := input_court or detected_court) is not None:
            court = Court(court.corners, video_size)
    if court is None:
        return None
    if target_size := shot_size or (None if video is None else (video.width, video.height)):
        validate_aspect_ratio(court.frame_size or target_size, target_size, "The court")
        court = Court(court.corners * target_size / (court.frame_size or target_size), target_size)
    if (
        input_court is not None
        or _compute_correct_end_fractions(court, positioned_shots, np.ones(1))[0] >= _MIN_OWN_END_FRACTION
    ):
        return court
    if shot_size is None:
        _validate_shot_scale(court, positioned_shots, source)
    # The detected court contradicts the player positions, so a court map would be wrong.
    return None


def _validate_input_court(input_court: Court, detected_court: Court, video: Video) -> None:
    """Reject corners that have the detected court's shape at another scale or position.

    Corners of another shape are accepted, because they are how a user corrects a false detection.
    """
    centered_corners, expected_corners = (
        court.corners - court.corners.mean(axis=0) for court in (input_court, detected_court)
    )
    scale = (centered_corners * expected_corners).sum() / (centered_corners**2).sum()
    has_same_shape = (
        np.abs(scale * centered_corners - expected_corners).max() < _SHAPE_TOLERANCE * video.height
    )
    if (
        has_same_shape
        and np.abs(input_court.corners - detected_court.corners).max() > _CORNER_TOLERANCE * video.height
    ):
        corners_text = ",".join(f"{value:g}" for value in input_court.corners.flat)
        raise InputError(
            f"The corners of --court do not fit {video.path} ({video.width}x{video.height}), whose court is "
            f"at {','.join(f'{value:.0f}' for value in detected_court.corners.flat)}. If they were "
            f"taken from a resized copy (about {video.width / scale:.0f}x{video.height / scale:.0f}), "
            f"specify its size: --court {corners_text}@WIDTHxHEIGHT, or frame_width and frame_height in a "
            "file. Otherwise omit --court."
        )


def _compute_correct_end_fractions(court: Court, shots: Sequence[Shot], scales: np.ndarray) -> np.ndarray:
    """Return the fraction of `shots` whose hitter is at their own end, for each pixel scale in `scales`."""
    if not (shots := [shot for shot in shots if shot.side]):
        return np.ones(len(scales))
    feet = np.array([(shot.x, shot.y) for shot in shots], float) * scales[:, None, None]
    meters = court.to_metres(feet) * np.array([_VIEW_SIGNS[shot.side] for shot in shots])[:, None]
    return _is_in_hitter_half(meters).mean(axis=1)


def _is_in_hitter_half(meters: np.ndarray) -> np.ndarray:
    """Return whether each position in `meters` (..., 2), in the hitter's view, is in the hitter's half."""
    x, y = np.moveaxis(meters, -1, 0)
    return (np.abs(x) <= DOUBLES_HALF_WIDTH_M) & (y >= -HALF_LENGTH_M - 1) & (y < 0)


def _validate_shot_scale(court: Court, shots: Sequence[Shot], source: PathLike) -> None:
    """Reject `shots` that lie outside `court` unscaled, but inside it at another scale."""
    unscaled_fraction, *scaled_fractions = _compute_correct_end_fractions(court, shots, np.r_[1, _SCALES])
    sides = [shot.side for shot in shots if shot.side]
    has_enough_shots = round((1 - unscaled_fraction) * len(sides)) >= _MIN_MISPLACED_COUNT and set(
        sides
    ) == set(SIDES)
    if has_enough_shots and max(scaled_fractions) >= _MIN_SCALED_FRACTION:
        raise InputError(
            f"{source} does not fit the video's court: the hitter is at their own end in "
            f"{unscaled_fraction:.0%} of {len(shots)} shots, but in {max(scaled_fractions):.0%} at another "
            f"scale. {_SIZE_HINT}"
        )


def assign_court_positions(rally: Rally, court: Court | None, landings: dict[Shot, Point]) -> Rally:
    """Return `rally` with `from_m` and `to_m` set on its strokes."""
    if not (shots := [stroke.shot for stroke in rally.strokes]):
        return rally
    feet = np.array([(shot.x, shot.y) for shot in shots], float)
    destinations = [
        landings.get(shot) or ((reply.x, reply.y) if reply and reply.side != shot.side else (None, None))
        for shot, reply in zip_longest(shots, shots[1:])
    ]
    pixels = np.stack([feet, np.array(destinations, float)], axis=1)  # shots x (from, to) x (x, y)
    view_signs = np.array([_VIEW_SIGNS[shot.side] for shot in shots])[:, None, None]
    meters = (court.to_metres(pixels) * view_signs).round(2) if court else np.full_like(pixels, np.nan)
    has_landing = np.array([shot in landings for shot in shots], bool)
    meters[meters[:, 0, 1] > _MAX_PAST_NET_M, 0] = np.nan
    meters[(meters[:, 1, 1] < -_MAX_PAST_NET_M) & ~has_landing, 1] = np.nan
    strokes = []
    for stroke, points in zip(rally.strokes, meters.tolist(), strict=True):
        valid_points = [
            (x, y) if abs(x) <= _MAX_OFFSET_M[0] and abs(y) <= _MAX_OFFSET_M[1] else None for x, y in points
        ]
        strokes.append(Stroke(stroke.shot, stroke.player, *valid_points))
    return replace(rally, strokes=tuple(strokes))


def validate_hitter_positions(court: PathLike, rallies: Sequence[Rally]) -> None:
    """Reject a `court` that puts the hitters outside their own ends.

    Corners taken from an image of another size would produce a plausible but wrong court map.
    """
    strokes = [s for rally in rallies for s in rally.strokes if s.shot.side and s.shot.x is not None]
    feet = [stroke.from_m for stroke in strokes if stroke.from_m]
    correct_end_count = _is_in_hitter_half(np.reshape(feet, (-1, 2))).sum()
    if correct_end_count < _MIN_OWN_END_FRACTION * len(strokes):
        raise InputError(
            f"With --court {court}, the hitter is at their own end in only {correct_end_count} of "
            f"{len(strokes)} shots. Pass the outer corners in video pixels, or append the size of a resized "
            "image, as in x,y,...@1280x720."
        )
