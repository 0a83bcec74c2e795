"""Augmentation of clean tracks with camera changes and tracker errors."""

from dataclasses import replace

import numpy as np

from courtside_core.shot_labels import CUE_SHAPES
from courtside_core.tracks import Tracks, resample_track

_MIRRORED_JOINTS = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
_TOP_EDGE_MARGIN = 0.025
_POSE_PROBABILITY = 0.5


def augment_camera(tracks: Tracks, rng: np.random.Generator) -> Tracks:
    """Return `tracks` randomly scaled per axis, shifted and, with probability 0.5, mirrored."""
    is_mirrored = rng.random() < 0.5
    scale = np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.04, 2)) * (-1 if is_mirrored else 1, 1)
    shift = (0.5, 0.6) - scale * (0.5, 0.6) + rng.normal(0, (0.015, 0.04))
    scale, shift = scale.astype(np.float32), shift.astype(np.float32)
    # Labeled points along the top edge were interpolated; a tracker reports none there.
    shuttle = tracks.shuttle * scale + shift
    if rng.random() < 0.7:
        shuttle[(tracks.shuttle[:, 1] < _TOP_EDGE_MARGIN) | (shuttle[:, 1] < 0)] = np.nan
    poses = tracks.poses
    if poses is not None:
        poses = poses[:, :, _MIRRORED_JOINTS] if is_mirrored else poses.copy()
        poses[..., :2] = poses[..., :2] * scale + shift
        # Pose models differ in the calibration of their confidence scores.
        poses[..., 2] *= rng.uniform(rng.uniform(0.3, 1), 1, poses.shape[1:3])
    return replace(tracks, shuttle=shuttle, positions=tracks.positions * scale + shift, poses=poses)


def add_tracking_noise(tracks: Tracks, rng: np.random.Generator, strength: float = 1) -> Tracks:
    """Return `tracks` with jitter, gaps and false detections, or unchanged with probability 0.33.

    `strength` scales the rate of gaps and false detections.
    """
    if rng.random() < 0.33:
        return tracks
    frame_count, scaled_duration_s = len(tracks.times_s), strength * (tracks.times_s[-1] - tracks.times_s[0])
    shuttle = tracks.shuttle + rng.normal(0, rng.uniform(0, 0.002), (frame_count, 2)).astype(np.float32)
    for start, length in zip(*_sample_spans(rng, frame_count, 0.5 * scaled_duration_s, 6), strict=True):
        shuttle[start : start + length] = np.nan
    for start, length in zip(*_sample_spans(rng, frame_count, 0.15 * scaled_duration_s, 3), strict=True):
        point_near_player = tracks.positions[start, rng.integers(2)] - rng.uniform((-0.05, 0), (0.05, 0.2))
        shuttle[start : start + length] = point_near_player if rng.random() < 0.7 else rng.random(2)

    # The tracker detects feet in every third frame, with an error, and interpolates the rest.
    knots = np.arange(0, frame_count + 3, 3).clip(max=frame_count - 1)
    feet = tracks.positions[knots] + rng.normal(0, 0.003, (len(knots), 2, 2)) + rng.normal(0, 0.005, (2, 2))
    knot_indices, remainder = np.divmod(np.arange(frame_count), 3)
    positions = feet[knot_indices] + (remainder / 3)[:, None, None] * (
        feet[knot_indices + 1] - feet[knot_indices]
    )
    for start, length in zip(*_sample_spans(rng, frame_count, 0.08 * scaled_duration_s, 20), strict=True):
        positions[start : start + length, int(rng.random() < 0.3)] = np.nan
    if rng.random() < 0.06:  # Simulates input with only a shuttle track.
        positions[:] = np.nan
    return replace(tracks, shuttle=shuttle, positions=positions.astype(np.float32))


def augment_cues(
    cues: dict[str, np.ndarray], offsets_s: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return one shot's `cues` with simulated camera, tracker and hit timing errors, often without poses.

    `offsets_s` are the cues' times relative to the hit.
    """
    missing_cues = {
        name: np.full((len(offsets_s), *CUE_SHAPES[name]), np.nan, np.float32)
        for name in ("shuttle", "positions")
    }
    input_cues = missing_cues | {
        name: cue for name, cue in cues.items() if name != "poses" or rng.random() < _POSE_PROBABILITY
    }
    # Hits are labeled up to three frames late, and detected within two frames in either direction.
    query_offsets_s = offsets_s * np.exp(rng.normal(0, 0.03)) + rng.triangular(-0.06, 0, 0.1)
    # Labeled tracks start just before the serve and end after the last hit. At inference they may start or
    # end anywhere, or include the pause before the serve, so their bounds must not leak the shot type.
    if rng.random() < 0.5:
        query_offsets_s = query_offsets_s.clip(
            min=offsets_s[np.isfinite(input_cues["shuttle"][:, 0]).argmax()]
        )
    if rng.random() < 0.08:
        query_offsets_s[offsets_s < rng.uniform(-0.5, 0)] = np.inf
    if rng.random() < 0.08:
        query_offsets_s[offsets_s > rng.uniform(0.4, 1.2)] = np.inf
    shifted_cues = {
        name: resample_track(offsets_s, cue, query_offsets_s.clip(max=1e3))
        for name, cue in input_cues.items()
    }
    tracks = Tracks(
        np.arange(len(offsets_s)),
        offsets_s,
        shifted_cues["shuttle"],
        shifted_cues["positions"],
        shifted_cues.get("poses"),
    )
    tracks = add_tracking_noise(augment_camera(tracks, rng), rng, strength=0.7)
    augmented_cues = {name: getattr(tracks, name) for name in cues if name in shifted_cues}
    return augmented_cues if any(np.isfinite(cue).all(-1).any() for cue in augmented_cues.values()) else cues


def _sample_spans(
    rng: np.random.Generator, frame_count: int, mean_count: float, mean_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and geometric lengths of a Poisson-distributed number of spans."""
    span_count = rng.poisson(mean_count)
    return rng.integers(frame_count, size=span_count), rng.geometric(1 / mean_length, span_count)
