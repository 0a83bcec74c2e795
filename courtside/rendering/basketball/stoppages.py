"""Scripting of steals, turnovers, fouls, violations and jump balls. Functions return the play's time."""

import math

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
from .scene_builder import SceneBuilder
from .script import (
    ARM_AHEAD,
    ARM_OUT,
    ARM_UP,
    HIP,
    LEAD_REFEREE,
    PLAYER_COUNT,
    ActorInterval,
    get_matchup,
    get_team,
)
from .shots import script_contact, script_loose_ball, script_shot

_HEAD: Point3d = (0.1, -0.1, 1.72)
_FOULED_SHOTS = ("driving layup", "driving layup", "layup", "driving floating", "pullup", "cutting layup")


def script_steal(builder: SceneBuilder, clock_s: float, stealer: int, loser: int, action: str) -> float:
    script = builder.script
    if "pass" in action:
        time_s, position = _script_intercepted_pass(builder, clock_s, loser, stealer)
        script.add_gesture(stealer, time_s - 0.35, time_s, ARM_AHEAD, ARM_AHEAD)
        builder.catch_ball(stealer, time_s, position, 0.15)
    else:
        time_s, direction_to_hoop = _script_drive(builder, clock_s, loser, 2.0, 0.5)
        side = direction_to_hoop * 1j ** (builder.sample_sign() * 0.6)
        reach_position, position = (
            builder.position + 0.7 * side,
            clamp_to_court(builder.position + 2 * side - direction_to_hoop),
        )
        script.add_path(stealer, time_s - 0.9, time_s - 0.5, reach_position + side, reach_position)
        script.add_gesture(stealer, time_s - 0.8, time_s, None, (0.1, 0.65, 0.9))
        script.leans.append((ActorInterval(stealer, time_s - 0.8, time_s), 0.4))
        script.add_ball_keyframe(time_s - 0.2, None, lift_position((reach_position + position) / 2, 0.14))
        builder.catch_ball(stealer, time_s, position, 0.1)
    builder.start_possession(get_team(stealer), time_s)
    return time_s


def script_turnover(builder: SceneBuilder, clock_s: float, loser: int, action: str) -> float:
    script = builder.script
    if "pass" in action or "lost" in action:
        is_pass = "pass" in action
        side = builder.sample_sign()
        builder.secure_possession(get_team(loser), clock_s)
        position = get_polar_position(
            builder.hoop, builder.sample_uniform(5.5, 8), side * builder.sample_uniform(0.4, 0.9)
        )
        time_s = _script_delivery(builder, clock_s, loser, position, 0.7 if is_pass else 1.1)
        boundary_position = _project_to_sideline(builder.position) + builder.sample_uniform(-2, 2)
        if is_pass:
            builder.turn_actor(
                ActorInterval(loser, time_s - 1.1, time_s), boundary_position - builder.position
            )
            script.add_ball_keyframe(time_s, None, lift_position(boundary_position, 1.9), 0.5)
        else:
            script.add_bounces(
                time_s - 0.9,
                time_s,
                builder.position + 0.2 * (boundary_position - builder.position),
                boundary_position,
                0.4,
            )
            script.targets.append(
                (ActorInterval(loser, time_s - 1.1, time_s + 0.5), clamp_to_court(boundary_position))
            )
        _script_roll(builder, time_s, boundary_position, get_direction(builder.position, boundary_position))
    elif "bounds" in action:
        builder.secure_possession(get_team(loser), clock_s)
        boundary_position = complex(
            builder.hoop.real * builder.sample_uniform(0.5, 0.9), builder.sample_sign() * (HALF_WIDTH_M + 0.2)
        )
        time_s = _script_delivery(
            builder, clock_s, loser, boundary_position + 3 * get_direction(boundary_position, 0), 1.1
        )
        builder.carry_ball(time_s, boundary_position)
        builder.carry_ball(time_s + 2, boundary_position, dribble=False)
    else:
        time_s, direction_to_hoop = _script_drive(
            builder, clock_s, loser, 3.0, 0.0, dribble="travel" not in action
        )
        builder.carry_ball(time_s + 2, builder.position + 0.5 * direction_to_hoop, dribble=False)
    if "travel" in action:
        builder.stop_play(time_s, ARM_AHEAD, ARM_AHEAD)
    else:
        builder.stop_play(time_s, None, ARM_OUT)
    return time_s


def script_team_rebound(builder: SceneBuilder, clock_s: float) -> float:
    """Script a miss that goes out of bounds, which is logged as a team rebound."""
    time_s = builder.run_clock(clock_s, builder.now_s + 1.0)
    boundary_position = complex(
        math.copysign(HALF_LENGTH_M, builder.hoop.real), builder.sample_sign() * builder.sample_uniform(2, 5)
    )
    script_loose_ball(builder, time_s, boundary_position)
    builder.script.add_ball_keyframe(time_s, None, lift_position(boundary_position, 0.6), 0.9)
    _script_roll(builder, time_s, boundary_position, get_direction(builder.hoop, boundary_position))
    builder.stop_play(time_s, None, ARM_OUT)
    return time_s


def script_foul(builder: SceneBuilder, clock_s: float, fouler: int, fouled_player: int, action: str) -> float:
    script = builder.script
    if "shooting" in action:
        shot_action = _FOULED_SHOTS[builder.rng.integers(len(_FOULED_SHOTS))]
        time_s = script_shot(builder, clock_s, fouled_player, shot_action, fouler=fouler)
        script_stoppage_after_shot(builder)
        return time_s
    if "technical" in action or "second" in action:
        builder.secure_possession(get_team(fouled_player), clock_s)
        return script_off_ball_stoppage(builder, clock_s, ARM_AHEAD, ARM_UP)
    is_offensive = "offensive" in action or "charge" in action
    if builder.ball_state == "rim":
        time_s = builder.run_clock(clock_s, builder.now_s + 0.8)
        position, push_direction = (
            get_polar_position(builder.hoop, 2.2, builder.sample_uniform(-1.3, 1.3)),
            1j ** builder.sample_uniform(0, 4),
        )
        script_loose_ball(builder, time_s, position)
        script.add_ball_keyframe(time_s, None, lift_position(position, 2.3), 0.7)
        script.add_path(fouled_player, time_s - 0.4, time_s, position, position)
        script.add_gesture(fouled_player, time_s - 0.5, time_s, ARM_UP, ARM_UP)
    else:
        time_s, direction_to_hoop = _script_drive(
            builder, clock_s, fouler if is_offensive else fouled_player, 3.5, 0.0
        )
        push_direction = (
            direction_to_hoop if is_offensive else -direction_to_hoop * 1j ** builder.sample_uniform(-1, 1)
        )
        position = builder.position + (0.45 * direction_to_hoop if is_offensive else 0)
    if is_offensive and builder.ball_state == "held":
        script.add_path(fouled_player, time_s - 0.7, time_s, position, position)
        script.leans.append((ActorInterval(fouler, time_s - 0.3, time_s + 0.3), 0.4))
        builder.carry_ball(time_s + 2, builder.position + 0.3 * push_direction, dribble=False)
    else:
        script.add_path(
            fouler, time_s - 0.5, time_s, position - 1.7 * push_direction, position - 0.4 * push_direction
        )
        script.add_path(
            fouler, time_s, time_s + 1, position - 0.4 * push_direction, position - 0.3 * push_direction
        )
        script.add_gesture(fouler, time_s - 0.3, time_s + 0.4, ARM_AHEAD, ARM_AHEAD)
        _script_roll(builder, time_s, position, push_direction * 1j)
    script_contact(builder, fouled_player, time_s, position, push_direction)
    builder.stop_play(time_s, *((_HEAD, ARM_OUT) if is_offensive else (ARM_AHEAD, ARM_UP)))
    return time_s


def script_stoppage_after_shot(builder: SceneBuilder) -> None:
    """Stop play for a foul or goaltending on the shot that has just reached the rim."""
    bounce_direction = get_direction(
        builder.hoop, get_polar_position(builder.hoop, 1, builder.sample_uniform(-1.3, 1.3))
    )
    landing = builder.position + (0 if builder.ball_state == "net" else 1.5 * bounce_direction)
    builder.script.add_ball_keyframe(
        builder.now_s + 1.0, None, lift_position(landing, 0.14), 0.5 if builder.ball_state == "net" else 1.4
    )
    builder.script.add_bounces(
        builder.now_s + 1.0, builder.now_s + 3.5, landing, landing + 1.5 * bounce_direction, 1.2
    )
    builder.stop_play(builder.now_s, ARM_AHEAD, ARM_UP)


def script_kicked_ball(builder: SceneBuilder, clock_s: float, kicker: int) -> float:
    time_s, position = _script_intercepted_pass(
        builder, clock_s, builder.sample_player(1 - get_team(kicker)), kicker
    )
    builder.script.add_ball_keyframe(time_s, kicker, (0.2, 0.4, 0.2))
    builder.script.leans.append((ActorInterval(kicker, time_s - 0.2, time_s + 0.3), -0.35))
    bounce_direction = get_direction(position, builder.position) * 1j ** (builder.sample_sign() * 0.7)
    builder.script.add_ball_keyframe(
        time_s + 0.9, None, lift_position(position + 4 * bounce_direction, 0.14), 1.6
    )
    builder.script.add_bounces(
        time_s + 0.9, time_s + 3, position + 4 * bounce_direction, position + 6 * bounce_direction, 0.9
    )
    builder.stop_play(time_s, ARM_OUT, ARM_OUT)
    return time_s


def script_off_ball_stoppage(
    builder: SceneBuilder, clock_s: float, left: Point3d = ARM_OUT, right: Point3d = ARM_OUT
) -> float:
    """Script an off-ball whistle, or the end of the period, while a player holds the ball."""
    actor = (
        builder.holder
        if builder.get_scene_time_s(clock_s) - builder.now_s < 5
        else builder.sample_player(builder.team)
    )
    time_s = _script_delivery(builder, clock_s, actor, builder.sample_perimeter_position(), 0.0)
    builder.carry_ball(time_s + 2, builder.position, dribble=False)
    builder.stop_play(time_s, left, right)
    return time_s


def script_jump_ball(builder: SceneBuilder, clock_s: float, first: int, second: int, receiver: int) -> float:
    """Script a jump ball. The clock starts at the tip, and the play's time is that of the recovery."""
    script, tip_s = builder.script, builder.sample_uniform(2.2, 3.0)
    builder.start_possession(get_team(receiver), 0.0)
    script.add_path(LEAD_REFEREE, 0, tip_s, 0.7j, 0.7j)
    script.add_ball_keyframe(0, LEAD_REFEREE, HIP)
    script.add_ball_keyframe(tip_s - 0.9, LEAD_REFEREE, (0, 0.5, 1.4))
    script.add_gesture(LEAD_REFEREE, tip_s - 0.9, tip_s - 0.3, None, ARM_UP)
    script.add_ball_keyframe(tip_s, None, (0, 0, 3.3), 1.3)
    for jumper in (first, second):
        position = -0.45 * get_direction(0, script.hoops[get_team(jumper)])
        script.add_path(jumper, 0, tip_s + 0.4, position, position)
        script.add_jump(jumper, tip_s, builder.sample_uniform(0.7, 0.9))
        script.add_gesture(jumper, tip_s - 0.35, tip_s + 0.2, None, ARM_UP)
    circle_players = [actor for actor in range(PLAYER_COUNT) if actor not in (first, second)]
    positions = {
        int(actor): builder.sample_uniform(2.6, 4) * 1j ** (index / 2 + 0.25)
        for index, actor in enumerate(builder.rng.permutation(circle_players))
    }
    script.targets += [
        (ActorInterval(actor, 0, tip_s + 0.6), position) for actor, position in positions.items()
    ]
    builder.hold_clock(tip_s)
    time_s, catch_position = builder.run_clock(clock_s, tip_s + 0.8), positions.get(receiver, 2 + 2j)
    if time_s - tip_s > 2.3:
        script_loose_ball(builder, time_s, catch_position)
    builder.catch_ball(receiver, time_s, catch_position, min(1.2 * (time_s - script.ball[-1].time_s) ** 2, 2))
    builder.is_clock_stopped = False
    return time_s


def _script_delivery(
    builder: SceneBuilder, clock_s: float, actor: int, position: complex, lead_s: float
) -> float:
    """Deliver the ball to `actor`, `lead_s` seconds before the play, and return the play's time.

    The ball ends at `position`, or at the nearest position that is reachable in the available time.
    """
    position = clamp_distance(
        position,
        builder.position,
        max(4.5 * (builder.get_scene_time_s(clock_s) - lead_s - builder.now_s), 1.5),
    )
    time_s = builder.run_clock(clock_s, builder.get_earliest_delivery_s(actor, position) + lead_s)
    builder.deliver_ball(actor, time_s - lead_s, position)
    return time_s


def _script_drive(
    builder: SceneBuilder, clock_s: float, actor: int, run_m: float, lead_s: float, *, dribble: bool = True
) -> tuple[float, complex]:
    """Move `actor` toward the hoop with the ball until `lead_s` seconds before the play.

    Returns:
        The play's time, and the direction of the drive.
    """
    builder.secure_possession(get_team(actor), clock_s)
    time_s = _script_delivery(builder, clock_s, actor, builder.sample_perimeter_position(), lead_s + 1.0)
    direction_to_hoop = get_direction(builder.position, builder.hoop) * 1j ** builder.sample_uniform(
        -0.5, 0.5
    )
    builder.carry_ball(
        time_s - lead_s,
        clamp_to_court(builder.position + run_m * builder.sample_uniform(0.6, 1.1) * direction_to_hoop),
        dribble=dribble,
    )
    return time_s, direction_to_hoop


def _script_intercepted_pass(
    builder: SceneBuilder, clock_s: float, passer: int, defender: int
) -> tuple[float, complex]:
    """Script a pass that `defender` intercepts, and return the interception's time and position."""
    builder.secure_possession(get_team(passer), clock_s)
    time_s = _script_delivery(builder, clock_s, passer, builder.sample_perimeter_position(), 0.45)
    direction_to_hoop = get_direction(builder.position, builder.hoop) * 1j ** builder.sample_uniform(
        -0.7, 0.7
    )
    position = clamp_to_court(builder.position + builder.sample_uniform(3, 5) * direction_to_hoop)
    builder.turn_actor(ActorInterval(passer, time_s - 0.8, time_s), direction_to_hoop)
    receiver = builder.sample_player(get_team(passer), passer, get_matchup(passer))
    builder.script.targets.append(
        (ActorInterval(receiver, time_s - 2.5, time_s), clamp_to_court(position + 1.8 * direction_to_hoop))
    )
    builder.script.add_path(
        defender, time_s - 0.5, time_s, position + 1.8j * direction_to_hoop * builder.sample_sign(), position
    )
    return time_s, position


def _project_to_sideline(position: complex) -> complex:
    return complex(position.real, math.copysign(HALF_WIDTH_M, position.imag))


def _script_roll(builder: SceneBuilder, time_s: float, position: complex, direction: complex) -> None:
    builder.script.add_bounces(
        time_s + 0.45, time_s + 2.8, position + direction, position + 2.4 * direction, 0.8
    )
