"""Synthetic tracks for the time before and after a rally, which labeled data omits.

Without them the spotter would locate hits by the bounds of its input, and classify a landing as a hit.
"""

import numpy as np

from modeling_bfmd.detection.hit_spotter import RATE_HZ

# Speeds are in frame heights per time step, and drag is per time step, for typical broadcast framing.
_FALL_SPEED, _DRAG, _WALK_SPEED = 0.014, 0.07, 0.003

IdleTracks = tuple[np.ndarray, np.ndarray]
"""The shuttle, of shape (steps, 2), and the feet, of shape (steps, 2, 2), at `RATE_HZ`."""


def simulate_before_rally(
    shuttle: np.ndarray, positions: np.ndarray, length: int, rng: np.random.Generator
) -> IdleTracks:
    """Return `length` steps in which the players walk into position and the server holds the shuttle."""
    feet = positions[0] + _simulate_walk(length, rng, rest_steps=int(rng.integers(60)))[::-1]
    held_shuttle = shuttle[0] + (feet - positions[0])[:, _find_nearest_player(shuttle[0], positions[0])]
    return _drop_detections(held_shuttle, rng, from_end=True), feet


def simulate_after_rally(
    shuttle: np.ndarray, positions: np.ndarray, receiver: int, length: int, rng: np.random.Generator
) -> IdleTracks:
    """Return `length` steps in which the shuttle flies under drag and lands, and the players slow down."""
    coasting_steps = (1 - 0.85 ** np.arange(1, length + 1)) / 0.15
    feet = positions[-1] + coasting_steps[:, None, None] * np.nan_to_num(positions[-1] - positions[-2]).clip(
        -0.01, 0.01
    )
    feet = feet + _simulate_walk(length, rng, rest_steps=int(rng.integers(15)))

    velocity = np.nan_to_num(shuttle[-1] - shuttle[-3]).clip(-0.1, 0.1) / 2
    terminal_velocity = np.array([0, _FALL_SPEED * rng.uniform(0.6, 1.4)])
    velocities = (
        terminal_velocity + (velocity - terminal_velocity) * (1 - _DRAG) ** np.arange(1, length + 1)[:, None]
    )
    flight = shuttle[-1] + velocities.cumsum(0)
    floor_y = max(np.nan_to_num(positions[-1, receiver, 1], nan=0.7) + rng.normal(0, 0.05), shuttle[-1, 1])
    landed_steps = np.flatnonzero((flight[:, 1] > floor_y) & (velocities[:, 1] > 0))
    if len(landed_steps):
        steps_since_landing = np.arange(length - landed_steps[0])[:, None]
        bounce = (
            rng.uniform(0, 0.02)
            * np.sin(np.pi * (steps_since_landing / rng.uniform(5, 12)).clip(max=1))
            * (0, -1)
        )
        skid = velocities[landed_steps[0]] * (rng.uniform(0, 4), 0) * (
            1 - 0.75**steps_since_landing
        ) + rng.normal(0, 0.004, 2) * (1 - 0.8**steps_since_landing)
        flight[landed_steps[0] :] = _drop_detections(
            flight[landed_steps[0]] + bounce + skid, rng, from_end=False
        )
    flight[flight[:, 1] < 0] = np.nan
    return flight, feet


def _simulate_walk(length: int, rng: np.random.Generator, rest_steps: int) -> np.ndarray:
    """Return both players' displacements, of shape (length, 2, 2), after standing for `rest_steps`."""
    headings = rng.normal(0, _WALK_SPEED * rng.random(), (length // RATE_HZ + 1, 2, 2)) * (1, 0.6)
    steps = headings.repeat(RATE_HZ, axis=0)[:length]
    steps[:rest_steps] = 0
    return (steps + rng.normal(0, 0.0003, steps.shape)).cumsum(0)


def _find_nearest_player(shuttle: np.ndarray, feet: np.ndarray) -> int:
    return int(np.argmin(np.nan_to_num(np.abs(feet - (0, 0.12) - shuttle).sum(1), nan=9)))


def _drop_detections(points: np.ndarray, rng: np.random.Generator, from_end: bool) -> np.ndarray:
    """Set most `points` of a resting shuttle to NaN, except those adjacent to its flight.

    The flight follows `points` if `from_end` is true, and otherwise precedes them.
    """
    is_detected = np.arange(len(points)) < rng.exponential(rng.choice([3, 30]))
    is_detected |= (rng.random(len(points) // 10 + 1) < 0.1).repeat(10)[: len(points)]
    return np.where((is_detected[::-1] if from_end else is_detected)[:, None], points, np.nan)
