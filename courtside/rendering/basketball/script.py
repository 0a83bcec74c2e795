"""The script of one continuous scene: actor paths, body animations and ball keyframes.

Times are seconds from the start of the scene. Actors 0-4 are the home team, 5-9 the away team and 10-12 the
referees. A body point is (right, forward, up) on the standard skeleton.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .court import BALL_RADIUS_M, Point3d, lift_position

TEAM_SIZE = 5
PLAYER_COUNT = 10
ACTOR_COUNT = 13
LEAD_REFEREE = 10

CHEST: Point3d = (0.0, 0.38, 1.2)
OVERHEAD: Point3d = (0.05, 0.2, 2.08)
HIP: Point3d = (0.36, 0.3, 0.9)
ARM_UP: Point3d = (0.2, 0.1, 2.08)
ARM_OUT: Point3d = (0.8, 0.05, 1.45)
ARM_AHEAD: Point3d = (0.15, 0.62, 1.4)

Grip = Literal["dribble", "one hand", "two hands"]


class BallKeyframe(NamedTuple):
    """The ball's position at `time_s`, in the body coordinates of `actor` or, if None, in the arena.

    If the previous keyframe has the same actor, the ball is carried with `grip`. Otherwise it follows a
    parabola that peaks `arc_m` above the straight line.
    """

    time_s: float
    actor: int | None
    point: Point3d
    arc_m: float = 0.0
    grip: Grip = "two hands"


class ActorInterval(NamedTuple):
    actor: int
    start_s: float
    end_s: float


@dataclass
class SceneScript:
    """The constraints of a scene. `paths` (exact) and `targets` (approximate) override the formation.

    Attributes:
        hoops: The hoop that each team attacks.
        possessions: The start time and team of each possession.
        gestures: Left and right wrist targets. The left target is mirrored, as if it were the right.
        leans: Forward lean, in radians.
        turns: Initial and final heading, in radians.
        clock: (scene time, game clock) at each start or stop of the clock.
    """

    hoops: tuple[complex, complex]
    possessions: list[tuple[float, int]] = field(default_factory=list)
    paths: list[tuple[ActorInterval, complex, complex]] = field(default_factory=list)
    targets: list[tuple[ActorInterval, complex]] = field(default_factory=list)
    gestures: list[tuple[ActorInterval, Point3d | None, Point3d | None]] = field(default_factory=list)
    jumps: list[tuple[ActorInterval, float]] = field(default_factory=list)
    leans: list[tuple[ActorInterval, float]] = field(default_factory=list)
    turns: list[tuple[ActorInterval, float, float]] = field(default_factory=list)
    ball: list[BallKeyframe] = field(default_factory=list)
    clock: list[tuple[float, float]] = field(default_factory=list)
    whistle_s: float | None = None
    length_s: float = 0.0

    def add_path(self, actor: int, start_s: float, end_s: float, start: complex, end: complex) -> None:
        self.paths.append((ActorInterval(actor, start_s, end_s), start, end))

    def add_gesture(
        self, actor: int, start_s: float, end_s: float, left: Point3d | None, right: Point3d | None
    ) -> None:
        self.gestures.append((ActorInterval(actor, start_s, end_s), left, right))

    def add_jump(self, actor: int, peak_s: float, height_m: float) -> None:
        half_duration_s = 0.2 + 0.25 * height_m
        self.jumps.append(
            (ActorInterval(actor, peak_s - half_duration_s, peak_s + half_duration_s), height_m)
        )

    def add_ball_keyframe(
        self, time_s: float, actor: int | None, point: Point3d, arc_m: float = 0.0, grip: Grip = "two hands"
    ) -> None:
        earliest_s = self.ball[-1].time_s + 0.02 if self.ball else time_s
        self.ball.append(BallKeyframe(max(time_s, earliest_s), actor, point, arc_m, grip))

    def add_bounces(
        self, start_s: float, end_s: float, start: complex, end: complex, height_m: float
    ) -> None:
        """Land the ball at `start`, then bounce it with decaying height to `end`."""
        self.add_ball_keyframe(start_s, None, lift_position(start, BALL_RADIUS_M), 0.25)
        bounce_count = max(1, round((end_s - start_s) / 0.7))
        for bounce_number in range(1, bounce_count + 1):
            fraction = bounce_number / bounce_count
            landing = lift_position(start + fraction * (end - start), BALL_RADIUS_M)
            self.add_ball_keyframe(
                start_s + fraction * (end_s - start_s), None, landing, height_m * 0.65 ** (bounce_number - 1)
            )


def get_team(actor: int) -> int:
    return actor // TEAM_SIZE


def get_matchup(actor: int) -> int:
    return (actor + TEAM_SIZE) % PLAYER_COUNT
