"""The mutable state of a scene during scripting, and the actions that logs omit, such as passes."""

import cmath
from typing import Literal

import numpy as np

from .court import (
    HALF_LENGTH_M,
    HALF_WIDTH_M,
    Point3d,
    clamp_distance,
    clamp_to_court,
    get_direction,
    get_polar_position,
    lift_position,
)
from .script import (
    ARM_UP,
    CHEST,
    HIP,
    LEAD_REFEREE,
    OVERHEAD,
    TEAM_SIZE,
    ActorInterval,
    SceneScript,
    get_team,
)

_SPRINT_M_S = 7.0
_PASS_M_S = 11.0


class SceneBuilder:
    """Builds a `SceneScript`. If `ball_state` is "held", `holder` has the ball at `position` at `now_s`.

    Otherwise `ball_state` is "out" before the first play, "rim" after a miss, "net" after a basket, "line"
    between free throws and "dead" after a whistle.
    """

    def __init__(self, hoops: tuple[complex, complex], clock_s: float, rng: np.random.Generator) -> None:
        self.script = SceneScript(hoops, clock=[(0.0, clock_s)])
        self.rng = rng
        self.ball_state: Literal["out", "held", "rim", "net", "line", "dead"] = "out"
        self.now_s = 0.0
        self.team = self.holder = 0
        self.position = 0j
        self.is_clock_stopped = True

    @property
    def hoop(self) -> complex:
        return self.script.hoops[self.team]

    @property
    def clock_s(self) -> float:
        """The game clock at the latest scripted event."""
        return self.script.clock[-1][1]

    def sample_uniform(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def sample_sign(self) -> int:
        return 1 if self.rng.random() < 0.5 else -1

    def sample_player(self, team: int, *excluded: int | None) -> int:
        candidates = [
            actor for actor in range(team * TEAM_SIZE, (team + 1) * TEAM_SIZE) if actor not in excluded
        ]
        return candidates[self.rng.integers(len(candidates))]

    def sample_perimeter_position(self) -> complex:
        return clamp_to_court(
            get_polar_position(self.hoop, self.sample_uniform(6, 9), self.sample_uniform(-1.2, 1.2))
        )

    def start_possession(self, team: int, time_s: float) -> None:
        self.team = team
        if not self.script.possessions or self.script.possessions[-1][1] != team:
            self.script.possessions.append((time_s, team))

    def get_scene_time_s(self, clock_s: float) -> float:
        """Return the scene time at which the game clock reaches `clock_s` if it keeps running."""
        last_time_s, last_clock_s = self.script.clock[-1]
        return last_time_s + last_clock_s - clock_s

    def run_clock(self, clock_s: float, earliest_s: float) -> float:
        """Run the game clock down to `clock_s`, and return the scene time at which it shows that value.

        If that would precede `earliest_s`, the clock is paused first for the difference.
        """
        time_s = max(self.get_scene_time_s(clock_s), earliest_s)
        self.script.clock += [(time_s - (self.clock_s - clock_s), self.clock_s), (time_s, clock_s)]
        return time_s

    def hold_clock(self, until_s: float) -> None:
        self.script.clock.append((until_s, self.clock_s))

    def turn_actor(self, interval: ActorInterval, direction: complex, spin: float = 0.0) -> None:
        """Rotate an actor by `spin` radians during `interval`, ending at `direction`."""
        self.script.turns.append((interval, cmath.phase(direction) - spin, cmath.phase(direction)))

    def catch_ball(
        self, actor: int, time_s: float, position: complex, arc_m: float, point: Point3d = CHEST
    ) -> None:
        self.script.add_path(actor, time_s - 0.1, time_s, position, position)
        self.script.add_ball_keyframe(time_s, actor, point, arc_m)
        self.ball_state, self.holder, self.now_s, self.position = "held", actor, time_s, position

    def carry_ball(self, until_s: float, position: complex, *, dribble: bool = True) -> None:
        """Move the holder to `position` by `until_s`, dribbling if there is enough time."""
        script = self.script
        script.add_path(self.holder, self.now_s, until_s, self.position, position)
        if dribble and until_s - self.now_s > 0.75:
            script.add_ball_keyframe(self.now_s + 0.2, self.holder, HIP, grip="one hand")
            script.add_ball_keyframe(until_s - 0.15, self.holder, HIP, grip="dribble")
        script.add_ball_keyframe(until_s, self.holder, CHEST)
        self.now_s, self.position = max(until_s, self.now_s), position

    def pass_ball(self, actor: int, time_s: float, position: complex, *, lob: bool = False) -> None:
        """Pass at `now_s` to `actor`, who catches the ball at `time_s`."""
        self.turn_actor(
            ActorInterval(self.holder, self.now_s - 0.3, self.now_s + 0.2), position - self.position
        )
        if lob:
            self.catch_ball(actor, time_s, position, 1.5, OVERHEAD)
            return
        if self.rng.random() < 0.2:
            bounce_point = lift_position(self.position + 0.6 * (position - self.position), 0.14)
            self.script.add_ball_keyframe(self.now_s + 0.6 * (time_s - self.now_s), None, bounce_point)
        self.catch_ball(
            actor, time_s, position, min(1.2 * (time_s - self.now_s) ** 2, 1.0) * self.sample_uniform(0.3, 1)
        )

    def secure_possession(self, team: int, clock_s: float) -> None:
        """Transfer the ball to a player of `team`, whose next play is logged at `clock_s`."""
        if self.ball_state == "out":
            self._inbound_from_side(team, self.get_scene_time_s(clock_s))
        elif self.ball_state == "net":
            self._inbound_after_basket(team)
        elif self.ball_state != "held":
            self.catch_ball(
                self.sample_player(team),
                self.now_s + 1.0,
                get_polar_position(self.hoop, 2.5, self.sample_uniform(-1, 1)),
                0.9,
            )
        if self.is_clock_stopped:
            self.hold_clock(self.now_s)
            self.is_clock_stopped = False
        self.start_possession(team, self.now_s)

    def get_earliest_delivery_s(self, receiver: int, position: complex, passer: int | None = None) -> float:
        """Return the earliest feasible `time_s` for `deliver_ball` with these arguments."""
        pass_count = 0 if passer is None else 1 + (passer != self.holder)
        pass_count = max(pass_count, receiver != self.holder)
        return (
            self.now_s
            + 0.6 * pass_count
            + abs(position - self.position) / (_PASS_M_S if pass_count else _SPRINT_M_S)
        )

    def deliver_ball(
        self, receiver: int, time_s: float, position: complex, passer: int | None = None, *, lob: bool = False
    ) -> None:
        """Move the ball to `receiver` at `position`: by a pass from `passer`, or else by a dribble."""
        slack_s = time_s - self.get_earliest_delivery_s(receiver, position, passer)
        if abs(self.position - self.hoop) > 11 and slack_s > 0.5:
            top_of_key = get_polar_position(
                self.hoop, self.sample_uniform(8.5, 10.5), self.sample_uniform(-0.6, 0.6)
            )
            run_s = min(abs(top_of_key - self.position) / self.sample_uniform(3.6, 5.5), 1.3 * slack_s)
            run_s = min(run_s, 0.7 * (time_s - self.now_s))
            self.carry_ball(self.now_s + run_s, clamp_distance(top_of_key, self.position, 6.2 * run_s))
        last_holder = receiver if passer is None else passer
        while time_s - self.now_s > 7:
            next_holder = self.sample_player(self.team, self.holder)
            self._dribble_and_pass(
                next_holder, self.now_s + self.sample_uniform(1.3, 3.6), self.sample_perimeter_position()
            )
        if self.holder != last_holder:
            arrival_s = self.now_s + (time_s - self.now_s) * self.sample_uniform(0.4, 0.6)
            reach_m = (4.0 if passer is None else 9.0) * (time_s - arrival_s)
            self._dribble_and_pass(
                last_holder,
                arrival_s,
                clamp_distance(self._sample_distant_position(position), position, reach_m),
            )
        if passer is None:
            self.carry_ball(time_s, position)
        else:
            self._dribble_and_pass(receiver, time_s, position, lob=lob)

    def stop_play(self, time_s: float, left: Point3d | None = None, right: Point3d | None = ARM_UP) -> None:
        """Stop play. The referee raises a hand, then signals with the wrists at `left` and `right`."""
        raised_s = time_s + self.sample_uniform(0.1, 0.4)
        self.script.add_gesture(LEAD_REFEREE, raised_s, raised_s + 0.8, None, ARM_UP)
        self.script.add_gesture(
            LEAD_REFEREE, raised_s + 0.8, raised_s + self.sample_uniform(2, 3), left, right
        )
        self.script.add_gesture(LEAD_REFEREE + 1, raised_s + 0.1, raised_s + 1.3, None, ARM_UP)
        self.script.whistle_s = time_s
        self.ball_state, self.now_s = "dead", time_s

    def _sample_distant_position(self, position: complex) -> complex:
        return max(
            (self.sample_perimeter_position() for _ in range(2)),
            key=lambda candidate: min(abs(candidate - position), 5),
        )

    def _dribble_and_pass(self, actor: int, time_s: float, position: complex, *, lob: bool = False) -> None:
        flight_s = max(abs(position - self.position) / _PASS_M_S, 0.95 if lob else 0.35)
        release_s = time_s - min(flight_s, 0.8 * (time_s - self.now_s))
        drift = cmath.rect(
            min(release_s - self.now_s, 2.5) * self.sample_uniform(0, 1.2), self.sample_uniform(0, 6.28)
        )
        self.carry_ball(release_s, clamp_to_court(self.position + drift))
        self.pass_ball(actor, time_s, position, lob=lob)

    def _inbound_from_side(self, team: int, time_left_s: float) -> None:
        self.start_possession(team, 0.0)
        depth_fraction = self.sample_uniform(0.3, 0.8) if time_left_s < 12 else self.sample_uniform(-0.8, 0.6)
        inbound_position = complex(depth_fraction * self.hoop.real, self.sample_sign() * (HALF_WIDTH_M + 0.3))
        self.catch_ball(self.sample_player(team), 0.0, inbound_position, 0.0, OVERHEAD)
        self.carry_ball(self.sample_uniform(0.8, 1.6), inbound_position, dribble=False)
        catch_position = inbound_position + 4 * get_direction(
            inbound_position, complex(inbound_position.real + self.sample_uniform(-5, 5))
        )
        self.pass_ball(self.sample_player(team, self.holder), self.now_s + 0.5, catch_position)

    def _inbound_after_basket(self, team: int) -> None:
        hoop, scored_s = self.hoop, self.now_s
        inbound_position = complex(
            np.sign(hoop.real) * (HALF_LENGTH_M + 0.25), self.sample_sign() * self.sample_uniform(1, 2)
        )
        self.start_possession(team, scored_s + 0.5)
        self.script.add_ball_keyframe(scored_s + 0.95, None, lift_position(hoop, 0.14), 0.5)
        self.catch_ball(self.sample_player(team), scored_s + 1.6, hoop + 0.5 * (inbound_position - hoop), 0.6)
        self.carry_ball(self.now_s + self.sample_uniform(0.6, 1.3), inbound_position, dribble=False)
        catch_position = get_polar_position(hoop, self.sample_uniform(3, 5), self.sample_uniform(-1.1, 1.1))
        self.pass_ball(
            self.sample_player(get_team(self.holder), self.holder), self.now_s + 0.5, catch_position
        )
