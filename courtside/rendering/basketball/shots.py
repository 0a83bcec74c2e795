"""Scripting of shots, blocks, free throws and rebounds."""

import math

from .court import (
    BOARD_X_M,
    FREE_THROW_M,
    RIM_HEIGHT_M,
    clamp_distance,
    clamp_to_court,
    get_direction,
    get_polar_position,
    lift_position,
)
from .scene_builder import SceneBuilder
from .script import (
    ARM_AHEAD,
    ARM_UP,
    CHEST,
    LEAD_REFEREE,
    OVERHEAD,
    PLAYER_COUNT,
    TEAM_SIZE,
    ActorInterval,
    get_matchup,
    get_team,
)
from .shot_styles import ShotStyle, get_shot_style

_RISE_S = 0.35
_FREE_THROW_STYLE = ShotStyle(arc_m=1.4, flight_s=1.0)


def script_shot(
    builder: SceneBuilder,
    clock_s: float,
    shooter: int,
    action: str,
    *,
    points: int | None = 2,
    made: bool = False,
    passer: int | None = None,
    blocker: int | None = None,
    fouler: int | None = None,
) -> float:
    """Script a field goal attempt, and return the time at which the ball reaches the rim or the blocker."""
    builder.secure_possession(get_team(shooter), clock_s)
    script, style = builder.script, get_shot_style(action, points)
    is_putback = builder.holder == shooter and ("tip" in action or "putback" in action)
    if passer is None and style.catch != "before" and not is_putback:
        passer = builder.sample_player(builder.team, shooter)
    start, stop, takeoff, position = _sample_footwork(builder, style, action, is_putback)
    duration_factor = builder.sample_uniform(0.85, 1.2)
    flight_s = 0.15 if blocker is not None else style.flight_s * builder.sample_uniform(0.92, 1.1)
    rise_s = 0.05 if is_putback and style.catch == "air" else _RISE_S
    lead_s = flight_s + rise_s + duration_factor * (style.stop_s + style.run_s)
    ready_s = builder.now_s if is_putback else builder.get_earliest_delivery_s(shooter, start, passer)
    time_s = builder.run_clock(clock_s, ready_s + lead_s)
    start_s, release_s = time_s - lead_s, time_s - flight_s
    stop_s, takeoff_s = start_s + duration_factor * style.run_s, release_s - rise_s

    if is_putback:
        if takeoff_s - builder.now_s > 0.3:
            builder.carry_ball(takeoff_s, takeoff, dribble=False)
    elif style.catch == "before":
        builder.deliver_ball(shooter, start_s, start, passer)
        builder.carry_ball(stop_s, stop)
        builder.carry_ball(takeoff_s, takeoff, dribble=False)
    else:
        is_airborne = style.catch == "air"
        builder.deliver_ball(
            shooter, release_s - 0.15 if is_airborne else takeoff_s, takeoff, passer, lob=is_airborne
        )
        script.add_path(shooter, start_s, takeoff_s, start, takeoff)

    hoop_direction = get_direction(position, builder.hoop)
    script.add_path(shooter, takeoff_s, release_s, takeoff, position)
    script.add_path(shooter, release_s, release_s + 0.5, position, position + 0.6 * (position - takeoff))
    script.add_jump(shooter, release_s, style.jump_m * builder.sample_uniform(0.9, 1.1))
    script.leans.append((ActorInterval(shooter, takeoff_s, release_s + 0.4), style.lean))
    script.add_ball_keyframe(release_s, shooter, style.release, grip=style.grip)
    other_hand = ARM_UP if style.grip == "two hands" else None
    script.add_gesture(shooter, release_s, release_s + 0.45, other_hand, style.release)
    heading = (
        hoop_direction * 1j
        if "hook" in action
        else -hoop_direction
        if "reverse" in action
        else hoop_direction
    )
    if style.spin:
        builder.turn_actor(ActorInterval(shooter, start_s, stop_s), -hoop_direction)
    builder.turn_actor(ActorInterval(shooter, stop_s, takeoff_s + 0.1), heading, style.spin)
    builder.turn_actor(ActorInterval(shooter, takeoff_s + 0.1, release_s + 0.4), heading)
    if points == 3:
        script.add_gesture(LEAD_REFEREE + 1, release_s, time_s, None, ARM_UP)
        if made:
            script.add_gesture(LEAD_REFEREE + 1, time_s + 0.2, time_s + 1.5, ARM_UP, ARM_UP)

    _script_contest(builder, shooter, position, release_s, blocker, fouler)
    if blocker is None:
        _script_flight(builder, style, position, release_s, time_s, made)
    else:
        script.add_ball_keyframe(time_s, blocker, (0.2, 0.25, 2.15))
        builder.position = clamp_to_court(
            position - hoop_direction * builder.sample_uniform(1.5, 3) + 1j * builder.sample_uniform(-2, 2)
        )
        script.add_ball_keyframe(time_s + 0.4, None, lift_position(builder.position, 0.14))
        builder.ball_state, builder.now_s = "rim", time_s + 0.4
    return time_s


def script_free_throw(builder: SceneBuilder, shooter: int, made: bool, is_last: bool) -> float:
    script = builder.script
    builder.start_possession(get_team(shooter), builder.now_s)
    free_throw_position = get_polar_position(builder.hoop, FREE_THROW_M + 0.25, 0)
    start_s = 0.0 if builder.ball_state == "out" else builder.now_s + 1.3
    builder.catch_ball(shooter, start_s, free_throw_position, 0.5)
    builder.carry_ball(start_s + builder.sample_uniform(0.8, 1.4), free_throw_position)
    release_s = builder.now_s + 0.4
    time_s = release_s + _FREE_THROW_STYLE.flight_s
    script.add_ball_keyframe(release_s, shooter, OVERHEAD)
    script.add_gesture(shooter, release_s, release_s + 0.6, ARM_UP, ARM_UP)
    until_s = time_s if is_last else time_s + 1.4
    script.add_path(shooter, release_s - 0.4, until_s, free_throw_position, free_throw_position)
    # (distance_m, angle) from the hoop. Teams alternate along the lane, with the defense nearest the hoop;
    # the other players stand behind the arc.
    lane_positions = [
        (2.8, 1.3),
        (2.8, -1.3),
        (3.9, 0.75),
        (8.0, 0.45),
        (8.2, -0.5),
        (3.2, 0.98),
        (3.2, -0.98),
        (8.8, 0.2),
        (9.0, -0.3),
    ]
    defense = [(get_team(get_matchup(shooter)) * TEAM_SIZE + offset) for offset in range(TEAM_SIZE)]
    other_players = defense + [actor for actor in range(PLAYER_COUNT) if actor not in (*defense, shooter)]
    for actor, polar_position in zip(other_players, lane_positions, strict=True):
        script.targets.append(
            (ActorInterval(actor, start_s, until_s), get_polar_position(builder.hoop, *polar_position))
        )
    _script_flight(builder, _FREE_THROW_STYLE, free_throw_position, release_s, time_s, made)
    builder.hold_clock(time_s)
    builder.is_clock_stopped = made
    if not is_last:
        script.add_ball_keyframe(
            time_s + 0.85,
            None,
            lift_position(get_polar_position(builder.hoop, 0.1 if made else 1.5, 0.4), 0.14),
            0.7,
        )
        builder.ball_state = "line"
    return time_s


def script_rebound(builder: SceneBuilder, clock_s: float, actor: int, *, at_rim: bool) -> float:
    """Script a rebound and return its time. `at_rim` keeps the ball near the hoop, for a tip or putback."""
    script = builder.script
    time_s = builder.run_clock(clock_s, builder.now_s + 0.7)
    distance_m = (
        builder.sample_uniform(0.8, 1.2)
        if at_rim
        else builder.sample_uniform(1.2, 2 + min(time_s - builder.now_s, 2))
    )
    position = get_polar_position(builder.hoop, distance_m, builder.sample_uniform(-1.4, 1.4))
    if script.ball[-1].point[2] < 1 and not at_rim:
        position = clamp_to_court(clamp_distance(position, builder.position, 2))
    is_airborne = script_loose_ball(builder, time_s, position)
    for other_actor in (
        get_matchup(actor),
        builder.sample_player(1 - get_team(actor)),
        builder.sample_player(get_team(actor), actor),
    ):
        target = clamp_to_court(
            position + builder.sample_uniform(0.8, 1.8) * 1j ** builder.sample_uniform(0, 4)
        )
        script.targets.append((ActorInterval(other_actor, time_s - 1.8, time_s), target))
    script.add_gesture(actor, time_s - 0.35, time_s, *(2 * [ARM_UP if is_airborne else ARM_AHEAD]))
    if is_airborne:
        script.add_jump(actor, time_s, builder.sample_uniform(0.4, 0.7))
        script.add_jump(
            get_matchup(actor), time_s + builder.sample_uniform(-0.3, 0.2), builder.sample_uniform(0.1, 0.45)
        )
        script.add_gesture(get_matchup(actor), time_s - 0.4, time_s + 0.1, None, ARM_UP)
    arc_m = min(1.2 * (time_s - script.ball[-1].time_s) ** 2, 1.3)
    builder.catch_ball(actor, time_s, position, arc_m, OVERHEAD if is_airborne else CHEST)
    builder.start_possession(get_team(actor), time_s)
    if not at_rim:
        builder.carry_ball(time_s + 0.45, position)
    return time_s


def script_loose_ball(builder: SceneBuilder, time_s: float, position: complex) -> bool:
    """Move the loose ball toward `position` until just before `time_s`. Return whether it is airborne."""
    last_keyframe = builder.script.ball[-1]
    start, interval_s = complex(*last_keyframe.point[:2]), time_s - last_keyframe.time_s
    if last_keyframe.point[2] < 1:
        if interval_s > 1.2:
            builder.script.add_bounces(
                last_keyframe.time_s, time_s - 0.5, start, start + 0.8 * (position - start), 1.2
            )
        return False
    if interval_s > 2.3:
        builder.script.add_ball_keyframe(
            last_keyframe.time_s + 1.2, None, lift_position(start + 0.5 * (position - start), 0.14), 1.7
        )
        return script_loose_ball(builder, time_s, position)
    if interval_s > 1.3:
        rim = lift_position(builder.hoop + 0.25 * get_direction(builder.hoop, position), RIM_HEIGHT_M + 0.14)
        builder.script.add_ball_keyframe(time_s - 0.8, None, rim, 1.2 * (interval_s - 0.8) ** 2 * 0.6)
    return True


def _sample_footwork(
    builder: SceneBuilder, style: ShotStyle, action: str, is_putback: bool
) -> tuple[complex, complex, complex, complex]:
    """Return the positions of the run-up's start and end, the takeoff and the release."""
    distance_m = builder.sample_uniform(*style.distance_m)
    angle = builder.sample_uniform(-1, 1) * (
        0.55 if "running" in action else 1.05 if style.run_m > 2 else 1.5
    )
    if "reverse" in action:
        angle = builder.sample_sign() * builder.sample_uniform(1.2, 1.45)
    position = clamp_to_court(get_polar_position(builder.hoop, distance_m, angle))
    if is_putback:
        position = clamp_distance(builder.position, builder.hoop, distance_m)
    hoop_direction = get_direction(position, builder.hoop)
    if "reverse" in action:
        position = builder.hoop + 0.8 * hoop_direction
    takeoff = position - style.drift_m * hoop_direction
    stop = takeoff + style.hop_m * hoop_direction
    approach_rotation = 1j ** builder.sample_uniform(-0.25, 0.25)
    return (
        clamp_to_court(
            stop - style.run_m * builder.sample_uniform(0.8, 1.15) * hoop_direction * approach_rotation
        ),
        stop,
        takeoff,
        position,
    )


def _script_contest(
    builder: SceneBuilder,
    shooter: int,
    position: complex,
    release_s: float,
    blocker: int | None,
    fouler: int | None,
) -> None:
    script, hoop_direction = builder.script, get_direction(position, builder.hoop)
    if blocker is not None:
        script.add_path(
            blocker,
            release_s - 0.2,
            release_s + 0.4,
            position + 0.8 * hoop_direction,
            position + 0.7 * hoop_direction,
        )
        script.add_jump(blocker, release_s + 0.15, 0.85)
        script.add_gesture(blocker, release_s - 0.2, release_s + 0.35, None, ARM_UP)
    elif fouler is not None:
        side = hoop_direction * 1j ** builder.sample_uniform(-1, 1)
        script.add_path(
            fouler, release_s - 0.5, release_s + 0.1, position + 1.5 * side, position + 0.35 * side
        )
        script.add_jump(fouler, release_s, 0.35)
        script.add_gesture(fouler, release_s - 0.3, release_s + 0.1, ARM_UP, ARM_UP)
        script.add_gesture(fouler, release_s + 0.1, release_s + 0.6, ARM_AHEAD, ARM_AHEAD)
        script_contact(builder, shooter, release_s + 0.25, position, -side)
    elif builder.rng.random() < 0.7:
        script.add_jump(get_matchup(shooter), release_s + 0.1, builder.sample_uniform(0.05, 0.5))
        script.add_gesture(get_matchup(shooter), release_s - 0.25, release_s + 0.4, None, ARM_UP)


def script_contact(
    builder: SceneBuilder, actor: int, time_s: float, position: complex, push: complex
) -> None:
    """Script the fouled `actor` staggering or, with probability 0.5, falling."""
    is_falling = builder.rng.random() < 0.5
    builder.script.add_path(actor, time_s, time_s + 0.5, position, position + 0.9 * push)
    builder.script.add_path(actor, time_s + 0.5, time_s + 2.5, position + 0.9 * push, position + 0.9 * push)
    interval = ActorInterval(
        actor, time_s + 0.15, time_s + (builder.sample_uniform(1.6, 2.6) if is_falling else 0.8)
    )
    builder.script.leans.append((interval, -1.35 if is_falling else -0.55))
    builder.turn_actor(interval, -push)


def _script_flight(
    builder: SceneBuilder, style: ShotStyle, position: complex, release_s: float, time_s: float, made: bool
) -> None:
    script, hoop = builder.script, builder.hoop
    arc_m = style.arc_m * builder.sample_uniform(0.88, 1.15)
    if style.banked:
        board_position = complex(
            math.copysign(BOARD_X_M - 0.14, hoop.real), 0.3 * get_direction(hoop, position).imag
        )
        script.add_ball_keyframe(
            max(time_s - 0.22, release_s),
            None,
            lift_position(board_position, RIM_HEIGHT_M + 0.55),
            arc_m * 0.8,
        )
        arc_m = 0.05
    contact_position = hoop if made else hoop + 0.27 * 1j ** builder.sample_uniform(0, 4)
    script.add_ball_keyframe(
        time_s, None, lift_position(contact_position, RIM_HEIGHT_M + (0.05 if made else 0.14)), arc_m
    )
    if made:
        script.add_ball_keyframe(time_s + 0.3, None, lift_position(hoop, RIM_HEIGHT_M - 0.5))
    builder.ball_state, builder.now_s, builder.position = "net" if made else "rim", time_s, hoop
