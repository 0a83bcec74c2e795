"""Simulated excerpts, highlights, cut pauses and model errors, applied to the labels of a complete match."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from courtside_core.records import Shot
from courtside_core.shot_labels import SHOT_TYPES, SIDES

# Each name lists the edits that `apply_condition` makes.
CONDITIONS = (
    *("whole", "whole-dropped", "whole-noisy", "whole-cut", "whole-dropped-cut"),
    *("excerpt", "excerpt-noisy", "excerpt-cut", "spliced"),
    *("highlights", "highlights-cut", "highlights-cut-noisy", "highlights-replays", "longest-replays"),
)
_HIGHLIGHT_COUNT, _MAX_EXCERPT_RALLIES = 15, 40
_PAUSE_RANGES_S = {"cut": (3.0, 8.0), "replays": (8.0, 25.0)}
_DROP_RATE, _PASS_RATE = 0.03, 0.05
_WRONG_TYPE_RATE, _WRONG_SIDE_RATE, _MISSED_HIT_RATE, _MISSED_SERVE_RATE = 0.25, 0.02, 0.05, 0.2
_POSITION_NOISE_PX = 15.0


@dataclass(frozen=True)
class GroundTruthRally:
    """Each shot's `player` and the `winner` are the ground truth, which is hidden from inference."""

    shots: list[Shot]
    winner: str | None

    @property
    def winner_side(self) -> str | None:
        shot = next((shot for shot in self.shots if shot.player and shot.side), None)
        if shot is None or self.winner is None:
            return None
        return SIDES[SIDES.index(shot.side) ^ (shot.player != self.winner)]


def apply_condition(
    condition: str, rallies: list[GroundTruthRally], rng: np.random.Generator, *, positions: bool = True
) -> list[GroundTruthRally]:
    """Return the `rallies` of a simulated video. Only `cut` and `replays` change their timestamps."""
    edits = condition.split("-")
    if "dropped" in edits or "noisy" in edits:
        rallies = [rally for rally in rallies if rng.random() >= _DROP_RATE]
    rallies = [rallies[index] for index in _select_indices(edits[0], rallies, rng)]
    for edit in _PAUSE_RANGES_S.keys() & edits:
        rallies = _replace_pauses(rallies, rng.uniform(*_PAUSE_RANGES_S[edit], len(rallies) - 1))
    if "noisy" in edits:
        rallies = [
            noisy_rally
            for rally in rallies
            for noisy_rally in _add_model_errors(rally, rng)
            if noisy_rally.shots
        ]
    if positions:
        return rallies
    return [
        replace(rally, shots=[replace(shot, x=None, y=None) for shot in rally.shots]) for rally in rallies
    ]


def _select_indices(selection: str, rallies: list[GroundTruthRally], rng: np.random.Generator) -> list[int]:
    indices = list(range(len(rallies)))

    def sample_excerpt(max_count: int) -> list[int]:
        return indices[rng.integers(len(rallies) - 2) :][: rng.integers(2, max_count + 1)]

    if selection == "excerpt":
        return sample_excerpt(_MAX_EXCERPT_RALLIES)
    if selection == "spliced":
        return sorted(
            {*sample_excerpt(_MAX_EXCERPT_RALLIES // 2), *sample_excerpt(_MAX_EXCERPT_RALLIES // 2)}
        )
    if selection == "highlights":
        return sorted(rng.choice(indices, _HIGHLIGHT_COUNT, replace=False))
    if selection == "longest":
        candidates = sorted(indices, key=lambda index: len(rallies[index].shots))[-2 * _HIGHLIGHT_COUNT :]
        return sorted(rng.choice(candidates, _HIGHLIGHT_COUNT, replace=False))
    return indices


def _replace_pauses(rallies: list[GroundTruthRally], pauses_s: np.ndarray) -> list[GroundTruthRally]:
    original_pauses_s = [
        next_rally.shots[0].start_s - previous_rally.shots[-1].start_s
        for previous_rally, next_rally in pairwise(rallies)
    ]
    shifts_s = np.cumsum([0, *(pauses_s - original_pauses_s)])
    return [
        replace(rally, shots=[replace(shot, start_s=shot.start_s + shift_s) for shot in rally.shots])
        for rally, shift_s in zip(rallies, shifts_s, strict=True)
    ]


def _add_model_errors(rally: GroundTruthRally, rng: np.random.Generator) -> list[GroundTruthRally]:
    """Return `rally` with errors, and a pseudo-rally that is empty or holds a pass of the shuttle."""
    shots = []
    for shot_index, shot in enumerate(rally.shots):
        if shot_index and rng.random() < _WRONG_TYPE_RATE:
            shot = replace(shot, shot_type=str(rng.choice(SHOT_TYPES[2:])))
        if shot.side and rng.random() < _WRONG_SIDE_RATE:
            shot = replace(shot, side=SIDES[shot.side == SIDES[0]], player=None)
        if shot.x is not None:
            shot = replace(shot, x=rng.normal(shot.x, _POSITION_NOISE_PX))
        if rng.random() >= (_MISSED_HIT_RATE if shot_index else _MISSED_SERVE_RATE):
            shots.append(shot)
    last_shot, side = rally.shots[-1], str(rng.choice(SIDES))
    pass_shot = replace(last_shot, start_s=last_shot.start_s + 2.5, side=side, shot_type="serve", player=None)
    return [
        replace(rally, shots=shots),
        GroundTruthRally([pass_shot] if rng.random() < _PASS_RATE else [], None),
    ]
