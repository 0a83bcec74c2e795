"""Floor trajectories of players and referees, from formations, man-to-man defense and scripted paths."""

import numpy as np

from .court import HALF_LENGTH_M, HALF_WIDTH_M, get_polar_position
from .script import ACTOR_COUNT, LEAD_REFEREE, PLAYER_COUNT, TEAM_SIZE, SceneScript

STEP_S = 0.1
_FORMATION = ((8.4, 0.0), (7.6, 0.8), (7.6, -0.8), (6.7, 1.42), (2.8, -1.0))
_CATCH_UP_SPEED_M_S = 5.0
_MIN_SEPARATION_M = 0.8
# Each referee moves parallel to the sideline, at an x offset of its gain times the x position of the play.
_REFEREE_POSITIONS = (1j * (HALF_WIDTH_M - 0.6), -1j * (HALF_WIDTH_M - 1.4), 1j * (HALF_WIDTH_M + 0.4) + 2)
_REFEREE_FOLLOW_GAINS = np.array([0.9, 0.45, 1.3])


def simulate_trajectories(script: SceneScript, rng: np.random.Generator) -> np.ndarray:
    """Return each actor's floor position (steps, actors), sampled every `STEP_S`."""
    times_s = np.arange(int(script.length_s / STEP_S) + 3) * STEP_S
    goals, is_guarding, hoops = _sample_formations(script, times_s, rng)
    for interval, position in script.targets:
        is_active = (times_s >= interval.start_s) & (times_s <= interval.end_s)
        goals[is_active, interval.actor], is_guarding[is_active, interval.actor] = position, False
    anchors, slack_m = _compute_anchors(script, times_s)
    max_step_m = np.tile(rng.uniform(3.8, 5.6, ACTOR_COUNT) * STEP_S, (len(times_s), 1))
    if script.whistle_s is not None:
        max_step_m *= np.interp(times_s, (script.whistle_s, script.whistle_s + 0.8), (1, 0.08))[:, None]
    gaps_m = rng.uniform(1.1, 1.9, ACTOR_COUNT)
    matchups = np.r_[np.roll(np.arange(PLAYER_COUNT), TEAM_SIZE), PLAYER_COUNT:ACTOR_COUNT]
    first_holder = script.ball[0].actor or 0

    positions, velocities = goals[0].copy(), np.zeros(ACTOR_COUNT, complex)
    track = np.empty_like(goals)
    # Repeat step 0 as a warm-up, so that the actors start in formation.
    for step in [0] * 40 + list(range(len(times_s))):
        hoop_offsets = positions[matchups] - hoops[step]
        distance_m = np.abs(hoop_offsets) + 1e-6
        guard_positions = hoops[step] + hoop_offsets / distance_m * np.clip(
            distance_m * 0.92 - gaps_m * 0.6, 0.8, 13
        )
        goal = np.where(is_guarding[step], guard_positions, goals[step])
        play_position = positions[first_holder] if step < 10 else positions[:PLAYER_COUNT].mean()
        goal[LEAD_REFEREE:] += np.where(
            np.isinf(slack_m[step, LEAD_REFEREE:]), play_position.real * _REFEREE_FOLLOW_GAINS, 0
        )
        velocities += 0.35 * (_clamp_magnitude(0.22 * (goal - positions), max_step_m[step]) - velocities)
        separations = positions[:, None] - positions
        repulsion = np.maximum(_MIN_SEPARATION_M - np.abs(separations), 0) / (np.abs(separations) + 1e-6)
        positions = positions + velocities + 0.25 * (separations * repulsion).sum(axis=1)
        positions = anchors[step] + _clamp_magnitude(positions - anchors[step], slack_m[step])
        track[step] = positions
    return track


def _clamp_magnitude(vectors: np.ndarray, max_magnitude: np.ndarray) -> np.ndarray:
    return vectors * np.minimum(1, max_magnitude / (np.abs(vectors) + 1e-9))


def _sample_formations(
    script: SceneScript, times_s: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, per step, each actor's goal position, whether the actor is guarding, and the attacked hoop."""
    goals = np.zeros((len(times_s), ACTOR_COUNT), complex)
    is_guarding, hoops = np.zeros(goals.shape, bool), np.zeros(len(times_s), complex)
    goals[:, LEAD_REFEREE:] = _REFEREE_POSITIONS
    ends_s = [start_s for start_s, _ in script.possessions[1:]] + [np.inf]
    for index, ((start_s, team), end_s) in enumerate(zip(script.possessions, ends_s, strict=True)):
        first_step, end_step = np.searchsorted(times_s, (start_s if index else 0, end_s))
        hoop, mirror_sign = script.hoops[team], rng.choice((-1, 1))
        hoops[first_step:end_step] = hoop
        is_guarding[first_step:end_step, :PLAYER_COUNT] = np.arange(PLAYER_COUNT) // TEAM_SIZE != team
        for offset, slot_index in enumerate(rng.permutation(TEAM_SIZE)):
            step = first_step
            while step < end_step:
                # With probability 0.2, a player cuts to a random slot of the formation.
                distance_m, angle = _FORMATION[slot_index if rng.random() < 0.8 else rng.integers(TEAM_SIZE)]
                position = get_polar_position(
                    hoop, distance_m + rng.normal(0, 0.6), mirror_sign * angle + rng.normal(0, 0.15)
                )
                goals[step:end_step, [offset, offset + TEAM_SIZE]] = complex(
                    np.clip(position.real, 0.5 - HALF_LENGTH_M, HALF_LENGTH_M - 0.5),
                    np.clip(position.imag, 0.5 - HALF_WIDTH_M, HALF_WIDTH_M - 0.5),
                )
                step += rng.integers(12, 35)
    return goals, is_guarding, hoops


def _compute_anchors(script: SceneScript, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each actor's next scripted position, and the maximum distance from it at each step."""
    anchors = np.zeros((len(times_s), ACTOR_COUNT), complex)
    slack_m = np.full(anchors.shape, np.inf)
    for interval, start, end in script.paths:
        first_step, last_step = np.clip(
            np.rint(np.array(interval[1:]) / STEP_S).astype(int), 0, len(times_s) - 1
        )
        steps = slice(first_step, max(first_step, last_step) + 1)
        anchors[steps, interval.actor] = np.linspace(start, end, steps.stop - first_step)
        slack_m[steps, interval.actor] = 0
    for actor in range(ACTOR_COUNT):
        scripted_steps = np.flatnonzero(slack_m[:, actor] == 0)
        for gap_index in np.flatnonzero(np.diff(scripted_steps, prepend=-1) > 1):
            previous_step, next_step = (
                scripted_steps[gap_index - 1] if gap_index else -1,
                scripted_steps[gap_index],
            )
            required_step_m = (
                abs(anchors[next_step, actor] - anchors[previous_step, actor]) / (next_step - previous_step)
                if gap_index
                else 0
            )
            anchors[previous_step + 1 : next_step, actor] = anchors[next_step, actor]
            remaining_steps = np.arange(next_step - previous_step - 1, 0, -1)
            slack_m[previous_step + 1 : next_step, actor] = remaining_steps * max(
                _CATCH_UP_SPEED_M_S * STEP_S, required_step_m
            )
    return anchors, slack_m
