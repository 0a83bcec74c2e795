"""The motion, possible replies and caption of each shot type.

Each type has a distinct contact point, swing and flight, so the first 0.4 s after a hit identify it.
"""

from dataclasses import dataclass

from courtside_core.shot_labels import PLAYER_TOKEN

PROBE_TIME_S = 0.4

Direction = tuple[float, float, float]


@dataclass(frozen=True)
class Swing:
    """Racket arm directions as (right, forward, up), before, at and after contact."""

    backswing: Direction
    contact: Direction
    follow_through: Direction


@dataclass(frozen=True)
class StrokeProfile:
    """The parameters of a shot type.

    Contact is `depth_m` from the net at `height_m`. `PROBE_TIME_S` later, the shuttle is at `probe_height_m`.
    """

    depth_m: float
    height_m: float
    probe_height_m: float
    swing: Swing
    replies: tuple[str, ...]
    phrase: str


_OVERHEAD = Swing((0.6, -0.8, 0.3), (0.1, 0.2, 1), (0.2, 0.6, 0.8))
_OVERHEAD_CUT = Swing((0.6, -0.8, 0.3), (0.3, 0.3, 0.9), (0.9, 0.4, 0.2))
_OVERHEAD_FULL = Swing((0.6, -0.8, 0.3), (0.1, 0.4, 0.9), (-0.5, 0.5, -0.7))
_HIGH_TAP = Swing((0.3, -0.1, 1), (0.3, 0.6, 0.6), (0.3, 0.7, -0.5))
_HIGH_SIDE = Swing((0.8, -0.5, 0.5), (0.7, 0.3, 0.7), (0.7, 0.6, -0.3))
_SIDE = Swing((0.8, -0.7, 0.1), (1, 0.2, 0), (-0.7, 0.7, 0.1))
_SIDE_JAB = Swing((0.9, 0.1, 0.1), (0.6, 0.8, 0), (0, 1, 0.3))
_LOW_SIDE = Swing((0.9, 0, -0.4), (0.9, 0.2, -0.5), (0.9, 0.3, -0.4))
_REACH = Swing((0.4, 0.9, -0.3), (0.4, 0.9, -0.2), (0.4, 0.9, -0.1))
_UNDERARM_SHORT = Swing((0.3, 0.3, -0.9), (0.2, 0.8, -0.5), (0.2, 0.9, -0.3))
_UNDERARM_FULL = Swing((0.7, -0.3, -0.6), (0.5, 0.6, -0.6), (-0.2, 0.5, 0.9))

_BACKCOURT_REPLIES = ("clear", "smash", "drop")
_FORECOURT_REPLIES = ("net_shot", "lift", "push")

STROKES = {
    "serve": StrokeProfile(
        2.3, 0.9, 2.0, _UNDERARM_SHORT, ("net_shot", "lift"), "a low serve that floats just over the tape"
    ),
    "flick_serve": StrokeProfile(
        2.3, 0.75, 3.2, _UNDERARM_FULL, _BACKCOURT_REPLIES, "a flick serve that climbs high to the backcourt"
    ),
    "clear": StrokeProfile(
        6.2, 2.55, 4.5, _OVERHEAD, _BACKCOURT_REPLIES, "an overhead clear high to the opposite baseline"
    ),
    "smash": StrokeProfile(
        4.4, 3.05, 1.4, _OVERHEAD_FULL, ("block", "drive"), "a jumping smash steeply into the midcourt"
    ),
    "drop": StrokeProfile(
        5.3, 2.45, 2.9, _OVERHEAD_CUT, _FORECOURT_REPLIES, "a soft drop downward into the forecourt"
    ),
    "net_shot": StrokeProfile(
        0.9, 0.95, 2.15, _REACH, ("net_shot", "net_kill", "lift"), "a gentle net shot tight over the tape"
    ),
    "block": StrokeProfile(
        4.3,
        0.55,
        2.2,
        _LOW_SIDE,
        ("net_kill", *_FORECOURT_REPLIES),
        "a low defensive block into the forecourt",
    ),
    "lift": StrokeProfile(
        1.5, 0.4, 3.9, _UNDERARM_FULL, _BACKCOURT_REPLIES, "an underarm lift high to the backcourt"
    ),
    "drive": StrokeProfile(
        3.5, 1.4, 1.9, _SIDE, ("drive", "press", "push"), "a fast flat drive from the midcourt"
    ),
    "push": StrokeProfile(1.4, 1.4, 2.6, _SIDE_JAB, ("press", "drop"), "a flat push away from the net"),
    "net_kill": StrokeProfile(
        0.5, 2.1, 0.95, _HIGH_TAP, ("block",), "a sharp net kill steeply toward the floor"
    ),
    "press": StrokeProfile(
        2.5, 2.3, 1.5, _HIGH_SIDE, ("block", "drive"), "an attacking press downward into the midcourt"
    ),
}
FINISHING_SHOTS = ("smash", "net_kill", "press")


def format_caption(shot_type: str, from_x: float, to_x: float) -> str:
    """Return the caption of a shot from `from_x` to `to_x`, in meters from the center line."""
    direction = "cross-court" if from_x * to_x < 0 else "straight ahead"
    return f"{PLAYER_TOKEN} plays {STROKES[shot_type].phrase}, sending it {direction}."
