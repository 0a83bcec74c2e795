"""Animation parameters of shots, composed from the terms of the shot's action."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from .court import Point3d
from .script import OVERHEAD, Grip


@dataclass(frozen=True)
class ShotStyle:
    """Animation parameters of a shot. The defaults describe a standing jump shot.

    Attributes:
        distance_m: The range of distances from the hoop at the release.
        run_m, run_s: Length and duration of the run-up toward the hoop.
        stop_s, hop_m: Duration of the stop after the run-up, and length of a step back.
        drift_m: Distance that the shooter moves toward the hoop in the air.
        catch: When the shooter receives the ball: before the run-up, after it, or in the air.
        spin: Rotation from the end of the run-up to the release, in radians.
    """

    distance_m: tuple[float, float] = (3.2, 6.2)
    run_m: float = 0.0
    run_s: float = 0.3
    stop_s: float = 0.25
    hop_m: float = 0.0
    drift_m: float = 0.1
    jump_m: float = 0.4
    lean: float = 0.0
    spin: float = 0.0
    release: Point3d = OVERHEAD
    grip: Grip = "two hands"
    arc_m: float = 1.5
    flight_s: float = 1.05
    catch: Literal["before", "after", "air"] = "before"
    banked: bool = False


_AT_RIM: dict[str, Any] = {"stop_s": 0.0, "grip": "one hand", "run_m": 0.8, "run_s": 0.5, "drift_m": 0.5}
# Later entries override earlier ones: release types come first, then approach types.
_OVERRIDES_BY_TERM: dict[str, dict[str, Any]] = {
    "layup": _AT_RIM
    | {"distance_m": (0.8, 1.3), "jump_m": 0.6, "arc_m": 0.35, "flight_s": 0.55, "banked": True},
    "finger roll": _AT_RIM
    | {"distance_m": (1.3, 1.8), "jump_m": 0.65, "arc_m": 0.75, "flight_s": 0.7, "banked": False}
    | {"release": (0.15, 0.68, 1.8)},
    "dunk": _AT_RIM
    | {"distance_m": (0.5, 0.6), "jump_m": 1.0, "arc_m": 0.0, "flight_s": 0.08, "grip": "two hands"}
    | {"release": (0.0, 0.4, 2.05)},
    "hook": {"distance_m": (1.8, 3.2), "jump_m": 0.3, "arc_m": 0.9, "flight_s": 0.8, "grip": "one hand"}
    | {"release": (0.35, 0.0, 2.12), "run_s": 0.6},
    "float": _AT_RIM | {"distance_m": (2.4, 4.2), "jump_m": 0.35, "arc_m": 1.9, "flight_s": 1.15},
    "driving": {"run_m": 5.0, "run_s": 1.3},
    "pull": {"run_m": 3.0, "run_s": 1.0, "stop_s": 0.3, "jump_m": 0.5},
    "running": {"run_m": 9.0, "run_s": 1.6},
    "cutting": {"run_m": 5.0, "run_s": 1.1, "catch": "after"},
    "alley": {"run_m": 4.0, "run_s": 1.0, "catch": "air", "jump_m": 0.95},
    "step": {"run_m": 1.6, "run_s": 0.9, "hop_m": 1.4, "stop_s": 0.4},
    "turnaround": {"run_m": 1.0, "run_s": 1.3, "stop_s": 0.35, "spin": 3.14},
    "fade": {"drift_m": -0.8, "lean": -0.42},
    "reverse": {"drift_m": 0.9, "lean": -0.25, "release": (0.2, -0.25, 2.08)},
    "putback": {"run_m": 0.0, "run_s": 0.25, "stop_s": 0.1, "drift_m": 0.1},
    "tip": {"run_m": 0.0, "run_s": 0.0, "drift_m": 0.1, "catch": "air", "banked": False, "grip": "one hand"},
    "bank": {"banked": True},
}


def get_shot_style(action: str, points: int | None) -> ShotStyle:
    style = ShotStyle()
    for term, overrides in _OVERRIDES_BY_TERM.items():
        if term in action:
            style = replace(style, **overrides)
    if points == 3:
        return replace(style, distance_m=(7.55, 8.6), arc_m=2.1, flight_s=1.3)
    return style
