"""Per-frame positions of the shuttle and both players."""

from dataclasses import dataclass

import numpy as np

from courtside.rendering.camera import PinholeCamera, normalize_vectors
from courtside.rendering.skeleton import RIGHT_SHOULDER, SHOULDER_HEIGHT_M, SHOULDER_OFFSET_M, pose_skeleton
from courtside_core.shot_labels import SIDES

from .simulation import VIEW_SIGNS, RenderedMatch, RenderedRally, RenderedShot
from .strokes import STROKES

_REACH_M = 1.1  # Distance from the shoulder to the center of the racket head.
_BASE_POSITION_M = np.array([0, -3.4])
_READY_ARM_DIRECTION = (0.6, 0.7, 0.2)
_BACKSWING_S, _FOLLOW_THROUGH_S, _HOLD_S, _RECOVERY_S = 0.15, 0.15, 0.3, 0.55

Keyframes = list[tuple[float, np.ndarray]]


@dataclass(frozen=True)
class RenderedTracks:
    """Per-frame pixel positions. The second axis follows `SIDES`; the shuttle is NaN between rallies."""

    shuttle: np.ndarray  # (frames, 2)
    keypoints: np.ndarray  # (frames, 2, 17, 2)
    rackets: np.ndarray  # (frames, 2, 2)
    shadows: np.ndarray  # (frames, 2, 2)
    pixels_per_meter: np.ndarray  # (frames, 2)


def animate_match(match: RenderedMatch, camera: PinholeCamera) -> RenderedTracks:
    """Animate `match` and project it through `camera`. On a hit frame the shuttle is at the racket."""
    skeletons = np.stack([_animate_player(match, side) for side in SIDES], axis=1)
    pixels = camera.project_points(skeletons)
    return RenderedTracks(
        shuttle=camera.project_points(_animate_shuttle(match)),
        keypoints=pixels[:, :, :-2],
        rackets=pixels[:, :, -2],
        shadows=pixels[:, :, -1],
        pixels_per_meter=camera.compute_pixels_per_meter(skeletons[:, :, -1]),
    )


def _animate_shuttle(match: RenderedMatch) -> np.ndarray:
    points = np.full((match.num_frames, 3), np.nan)
    for rally in match.rallies:
        points[rally.start : rally.shots[0].frame] = rally.shots[0].flight.start
        for shot in rally.shots:
            times_s = np.arange(rally.end + 1 - shot.frame) / match.fps
            points[shot.frame : rally.end + 1] = shot.flight.compute_positions(times_s)
        points[rally.end, 2] = 0
    return points


def _animate_player(match: RenderedMatch, side: str) -> np.ndarray:
    """Return world points (frames, 19, 3): the keypoints, the racket head and the floor position."""
    positions: Keyframes = []
    postures: Keyframes = []
    for rally in match.rallies:
        positions += _build_position_keyframes(rally, side, match.fps)
        for shot in rally.shots:
            if shot.side == side:
                postures += _build_swing_keyframes(shot, match.fps)
    times_s = np.arange(match.num_frames) / match.fps
    feet, posture = _interpolate_keyframes(positions, times_s), _interpolate_keyframes(postures, times_s)
    arm_directions = normalize_vectors(posture[:, 1:])
    joints = pose_skeleton(feet, posture[:, 0], arm_directions)
    racket = joints[:, RIGHT_SHOULDER] + _REACH_M * arm_directions
    floor_positions = np.pad(feet, ((0, 0), (0, 1)))
    return np.concatenate([joints, racket[:, None], floor_positions[:, None]], axis=1) * VIEW_SIGNS[side]


def _compute_stance(shot: RenderedShot) -> np.ndarray:
    """Return the hitter's (x, y, vertical offset) at contact, in meters in the hitter's view."""
    arm = normalize_vectors(np.array(STROKES[shot.shot_type].swing.contact))
    shoulder = shot.flight.start * VIEW_SIGNS[shot.side] - _REACH_M * arm
    return shoulder - (SHOULDER_OFFSET_M, 0, SHOULDER_HEIGHT_M)


def _build_position_keyframes(rally: RenderedRally, side: str, fps: int) -> Keyframes:
    serve = rally.shots[0]
    service_court = _compute_stance(serve)[:2]
    start_position = (
        service_court if serve.side == side else np.array([service_court[0], _BASE_POSITION_M[1]])
    )
    positions = [(rally.start / fps, start_position)]
    for shot in rally.shots:
        hit_s = shot.frame / fps
        if shot.side == side:
            positions += [(hit_s + delay_s, _compute_stance(shot)[:2]) for delay_s in (-0.05, _HOLD_S)]
        else:
            # Players do not anticipate: they move toward the base position until the opponent hits.
            last_s, last_position = positions[-1]
            positions.append(
                (
                    hit_s,
                    last_position
                    + (_BASE_POSITION_M - last_position) * min(hit_s - last_s, 0.7) * (shot is not serve),
                )
            )
    return positions


def _build_swing_keyframes(shot: RenderedShot, fps: int) -> Keyframes:
    """Return the (vertical offset, arm direction) keyframes of `shot`."""
    swing, rise, hit_s = STROKES[shot.shot_type].swing, _compute_stance(shot)[2], shot.frame / fps
    phases = (
        (-2 * _BACKSWING_S, 0, _READY_ARM_DIRECTION),
        (-_BACKSWING_S, 0.6 * rise, swing.backswing),
        (0, rise, swing.contact),
        (_FOLLOW_THROUGH_S, 0.8 * rise, swing.follow_through),
        (_HOLD_S, min(0.7 * rise, 0), swing.follow_through),
        (_RECOVERY_S, 0, _READY_ARM_DIRECTION),
    )
    return [(hit_s + delay_s, np.array([height, *arm])) for delay_s, height, arm in phases]


def _interpolate_keyframes(keyframes: Keyframes, times_s: np.ndarray) -> np.ndarray:
    """Return the values of `keyframes` at `times_s`, with smoothstep interpolation."""
    keyframe_times_s, values = (np.array(column) for column in zip(*keyframes, strict=True))
    position = np.interp(times_s, keyframe_times_s, np.arange(len(keyframe_times_s)))
    previous_indices = np.minimum(position.astype(int), len(keyframe_times_s) - 2)
    fraction = (position - previous_indices)[:, None]
    return values[previous_indices] + (
        values[previous_indices + 1] - values[previous_indices]
    ) * fraction**2 * (3 - 2 * fraction)
