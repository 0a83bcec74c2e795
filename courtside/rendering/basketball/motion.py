"""Joint and ball trajectories of a scene script, sampled independently of the output frame rate."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from courtside.rendering.skeleton import LEFT_ELBOW, LEFT_SHOULDER, LEFT_WRIST, RIGHT_WRIST, pose_skeleton

from .court import BALL_RADIUS_M, HALF_LENGTH_M, HALF_WIDTH_M
from .script import ACTOR_COUNT, PLAYER_COUNT, ActorInterval, SceneScript
from .trajectories import STEP_S, simulate_trajectories

MOTION_RATE_HZ = 30
_EASE_S = 0.18
_DRIBBLE_S = 0.52


@dataclass(frozen=True)
class SceneMotion:
    """`joints` (steps, actors, 17, 3) and `ball` (steps, 3), in meters, sampled at `MOTION_RATE_HZ`."""

    joints: np.ndarray
    ball: np.ndarray


def interpolate_track(track: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Linearly interpolate `track`, which is sampled at `MOTION_RATE_HZ`, at `times_s`."""
    position = np.clip(times_s * MOTION_RATE_HZ, 0, len(track) - 1.001)
    step = position.astype(int)
    fraction = (position - step).reshape(-1, *[1] * (track.ndim - 1))
    return track[step] * (1 - fraction) + track[step + 1] * fraction


def smooth_track(track: np.ndarray, sigma_s: float) -> np.ndarray:
    radius = int(3 * sigma_s * MOTION_RATE_HZ)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma_s * MOTION_RATE_HZ)) ** 2)
    return np.convolve(np.pad(track, radius, mode="edge"), kernel / kernel.sum(), mode="valid")


def animate_script(script: SceneScript, sizes: np.ndarray, rng: np.random.Generator) -> SceneMotion:
    """Compute the motion of `script`. `sizes` (actors,) are heights relative to the standard skeleton."""
    times_s = np.arange(int(script.length_s * MOTION_RATE_HZ) + 2) / MOTION_RATE_HZ
    coarse_tracks = simulate_trajectories(script, rng)
    coarse_times_s = np.arange(len(coarse_tracks)) * STEP_S
    feet = np.stack(
        [smooth_track(np.interp(times_s, coarse_times_s, path), 0.09) for path in coarse_tracks.T], axis=1
    )
    bodies = _BodyKinematics(script, times_s, feet, sizes)
    joints = np.stack([bodies.compute_pose(actor) for actor in range(ACTOR_COUNT)], axis=1)
    for interval, *wrists in script.gestures:
        steps, weight = _compute_envelope(interval, len(times_s))
        for side, wrist in enumerate(wrists):
            if wrist is not None:
                target = np.array(wrist) * (2 * side - 1, 1, 1)
                wrist_positions = joints[steps, interval.actor, LEFT_WRIST + side]
                wrist_positions += weight[:, None] * (target - wrist_positions)
    ball = _compute_ball_track(script, times_s, bodies, joints)
    for side in (0, 1):
        shoulder, hand = joints[:, :, LEFT_SHOULDER + side], joints[:, :, LEFT_WRIST + side]
        elbow_offset_m = np.maximum(0.62 - np.linalg.norm(hand - shoulder, axis=-1, keepdims=True), 0)
        joints[:, :, LEFT_ELBOW + side] = (shoulder + hand) / 2 + elbow_offset_m * (side - 0.5, -0.5, -0.6)
    world_joints = [
        bodies.transform_to_world(actor, slice(None), joints[:, actor]) for actor in range(ACTOR_COUNT)
    ]
    return SceneMotion(np.stack(world_joints, axis=1, dtype=np.float32), ball)


class _BodyKinematics:
    """Each actor's position, heading, lean and jump height, as arrays of shape (steps, actors)."""

    def __init__(self, script: SceneScript, times_s: np.ndarray, feet: np.ndarray, sizes: np.ndarray) -> None:
        self.feet, self.sizes = feet, sizes
        velocity = np.gradient(feet, axis=0) * MOTION_RATE_HZ
        self.speed = np.abs(velocity)
        self.facing = self._compute_facing(script, times_s, velocity)
        self.lean, self.lift = 0.035 * np.minimum(self.speed, 7), np.zeros(feet.shape)
        for interval, lean in script.leans:
            steps, weight = _compute_envelope(interval, len(feet))
            self.lean[steps, interval.actor] += weight * (lean - self.lean[steps, interval.actor])
        for interval, height_m in script.jumps:
            fraction = (times_s - interval.start_s) / (interval.end_s - interval.start_s)
            self.lift[:, interval.actor] = np.maximum(
                self.lift[:, interval.actor], 4 * height_m * fraction * (1 - fraction)
            )

    def compute_pose(self, actor: int) -> np.ndarray:
        """Return the running pose of `actor`, (steps, 17, 3), in body coordinates."""
        is_on_floor = self.lift[:, actor] == 0
        speed = self.speed[:, actor] * is_on_floor
        # The factor 0.6 lengthens the skeleton's default stride for running.
        distance_m = np.cumsum(speed) / MOTION_RATE_HZ * 0.6 + actor
        track = np.stack([np.zeros_like(speed), distance_m], axis=1)
        crouch = -0.06 * is_on_floor * (actor < PLAYER_COUNT)
        arm_directions = np.tile((0.0, 0.0, -1.0), (len(speed), 1))
        joints = pose_skeleton(track, crouch, arm_directions)
        joints[:, :, 1] -= distance_m[:, None]
        rest_pose = pose_skeleton(np.zeros((1, 2)), crouch[:1], arm_directions[:1])
        amplitude = np.minimum(speed / 3, 1.3)
        joints = rest_pose + (joints - rest_pose) * amplitude[:, None, None]
        swing = 0.25 * amplitude * np.sin(2 * np.pi * distance_m / 1.6)
        for wrist, sign in ((LEFT_WRIST, -1), (RIGHT_WRIST, 1)):
            lateral_offsets_m = np.full_like(swing, 0.33 * sign)
            joints[:, wrist] = np.stack(
                [lateral_offsets_m, 0.15 - sign * swing, 0.88 + 0.15 * amplitude], axis=1
            )
        return joints

    def transform_to_world(self, actor: int, steps: slice, points: np.ndarray) -> np.ndarray:
        """Transform `points` (steps, n, 3) from the body coordinates of `actor` to arena coordinates."""
        right, forward, up = np.moveaxis(points * self.sizes[actor], -1, 0)
        lean = self.lean[steps, actor, None]
        forward, up = forward * np.cos(lean) + up * np.sin(lean), up * np.cos(lean) - forward * np.sin(lean)
        floor = self.feet[steps, actor, None] + self.facing[steps, actor, None] * (forward - 1j * right)
        return np.stack([floor.real, floor.imag, np.maximum(up, 0.04) + self.lift[steps, actor, None]], -1)

    def _compute_facing(self, script: SceneScript, times_s: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """Return unit headings: runners face forward, the ball handler the hoop, and the others the ball."""
        last_step = len(times_s) - 1
        positions = [
            complex(*keyframe.point[:2])
            if keyframe.actor is None
            else self.feet[min(int(keyframe.time_s * MOTION_RATE_HZ), last_step), keyframe.actor]
            for keyframe in script.ball
        ]
        ball = np.interp(times_s, [keyframe.time_s for keyframe in script.ball], positions)
        starts_s, teams = zip(*script.possessions, strict=True)
        team = np.array(teams)[np.maximum(np.searchsorted(starts_s, times_s, "right") - 1, 0)]
        gaze_target = ball + 0.6 * np.exp(1j * np.angle(np.array(script.hoops)[team] - ball))
        direction = np.exp(1j * np.angle(gaze_target[:, None] - self.feet)) + velocity * self.speed / 6
        headings = np.stack(
            [smooth_track(np.exp(1j * np.angle(column)), 0.12) for column in direction.T], axis=1
        )
        for interval, initial_angle, final_angle in script.turns:
            steps, weight = _compute_envelope(interval, len(times_s))
            angle = np.interp(
                times_s[steps], (interval.start_s, interval.end_s), (initial_angle, final_angle)
            )
            headings[steps, interval.actor] += weight * (np.exp(1j * angle) - headings[steps, interval.actor])
        return np.exp(1j * np.angle(headings))


def _compute_envelope(interval: ActorInterval, step_count: int) -> tuple[slice, np.ndarray]:
    """Return the steps around `interval`, and weights that ramp up to 1 before it and down after it."""
    first_step, end_step = np.clip(
        [(interval.start_s - _EASE_S) * MOTION_RATE_HZ, (interval.end_s + _EASE_S) * MOTION_RATE_HZ + 1],
        0,
        step_count,
    )
    times_s = np.arange(int(first_step), max(int(end_step), int(first_step))) / MOTION_RATE_HZ
    weight = np.clip(1 + np.minimum(times_s - interval.start_s, interval.end_s - times_s) / _EASE_S, 0, 1)
    return slice(int(first_step), int(first_step) + len(times_s)), weight


def _compute_ball_track(
    script: SceneScript, times_s: np.ndarray, bodies: _BodyKinematics, joints: np.ndarray
) -> np.ndarray:
    """Return the ball positions (steps, 3), and move the holder's wrists in `joints` onto the ball."""

    def get_world_point(actor: int | None, point: tuple[float, ...], step: int) -> np.ndarray:
        step = min(step, len(times_s) - 1)
        if actor is None:
            return np.array(point)
        return bodies.transform_to_world(actor, slice(step, step + 1), np.array([[point]]))[0, 0]

    ball = np.zeros((len(times_s), 3))
    keyframes = [
        *script.ball,
        script.ball[-1]._replace(time_s=script.ball[-1].time_s + script.length_s, arc_m=0),
    ]
    for previous_keyframe, keyframe in pairwise(keyframes):
        steps = slice(*np.searchsorted(times_s, (previous_keyframe.time_s, keyframe.time_s)))
        duration_s = keyframe.time_s - previous_keyframe.time_s
        fraction = ((times_s[steps] - previous_keyframe.time_s) / duration_s)[:, None]
        if keyframe.actor is None or keyframe.actor != previous_keyframe.actor:
            start = get_world_point(previous_keyframe.actor, previous_keyframe.point, steps.start)
            ball[steps] = start + fraction * (
                get_world_point(keyframe.actor, keyframe.point, steps.stop) - start
            )
            ball[steps, 2:] += 4 * keyframe.arc_m * fraction * (1 - fraction)
            continue
        held_point = previous_keyframe.point + fraction * np.subtract(keyframe.point, previous_keyframe.point)
        joints[steps, keyframe.actor, RIGHT_WRIST] = np.add(held_point, (0.08, -0.05, -0.04))
        if keyframe.grip == "two hands":
            joints[steps, keyframe.actor, LEFT_WRIST] = np.add(held_point, (-0.1, -0.05, -0.04))
        elif keyframe.grip == "dribble":
            height = np.abs(np.cos(np.pi * max(1, round(duration_s / _DRIBBLE_S)) * fraction[:, 0]))
            joints[steps, keyframe.actor, RIGHT_WRIST, 2] += 0.15 * height
            held_point[:, 2] = BALL_RADIUS_M + (held_point[:, 2] - BALL_RADIUS_M) * height
        ball[steps] = bodies.transform_to_world(keyframe.actor, steps, held_point[:, None])[:, 0]
    bounds_m = np.array([HALF_LENGTH_M + 2, HALF_WIDTH_M + 2, np.inf])
    return np.clip(ball, -bounds_m, bounds_m)
