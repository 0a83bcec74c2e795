"""Tactical pattern detection, following the BFMD paper: categorize shots, match patterns, smooth."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from courtside.analysis.match import PLAYERS, Match, Rally, Stroke

from .config import PatternStep, Tactics

_SAMPLE_COUNT = 200
_MIN_SMOOTHING_S = 10.0
# Kernel weight at three standard deviations. Below it, a player's pattern rate is undefined.
_MIN_KERNEL_WEIGHT = float(np.exp(-4.5))


@dataclass(frozen=True)
class PatternOccurrence:
    """One occurrence of `pattern` by `player`, completed by the shot at `time_s`."""

    pattern: str
    player: int
    time_s: float


@dataclass(frozen=True)
class PatternCurves:
    """Pattern rates over time.

    Attributes:
        intensity: (players, patterns, times) occurrences per 100 of the player's shots; NaN in long pauses.
    """

    times_s: np.ndarray
    intensity: np.ndarray
    smoothing_s: float


def find_patterns(rally: Rally, tactics: Tactics) -> list[PatternOccurrence]:
    """Return one occurrence per shot that completes a pattern: three attacks are `attack, attack` twice."""
    return [
        PatternOccurrence(name, player, stroke.shot.start_s)
        for player in PLAYERS
        for name, steps in tactics.patterns.items()
        for stroke in _iter_completing_strokes(rally.strokes, player, steps, tactics.window or len(steps))
    ]


def count_patterns(rallies: Iterable[Rally], player: int, tactics: Tactics) -> Counter[str]:
    """Return how often `player` completed each pattern in `rallies`."""
    return Counter(
        o.pattern for rally in rallies for o in find_patterns(rally, tactics) if o.player == player
    )


def _iter_completing_strokes(
    strokes: Sequence[Stroke], player: int, steps: Sequence[PatternStep], window: int
) -> Iterator[Stroke]:
    def matches_step(step: PatternStep, stroke: Stroke) -> bool:
        return stroke.player == player ^ step.by_opponent and stroke.shot.shot_type in step.shot_types

    if not any(step.by_opponent for step in steps):
        strokes = [stroke for stroke in strokes if stroke.player == player]
    for last_index, last_stroke in enumerate(strokes):
        if matches_step(steps[-1], last_stroke):
            # The steps share one iterator, which enforces their order.
            earlier_strokes = iter(strokes[max(0, last_index + 1 - window) : last_index])
            if all(any(matches_step(step, stroke) for stroke in earlier_strokes) for step in steps[:-1]):
                yield last_stroke


def compute_pattern_curves(match: Match, tactics: Tactics) -> PatternCurves:
    """Return the Gaussian-smoothed occurrences divided by the player's Gaussian-smoothed shots.

    Normalizing by shots instead of time keeps intervals and the start and end of the match from appearing as
    changes of tactics.
    """
    strokes = match.strokes
    hit_times_s = np.array([stroke.shot.start_s for stroke in strokes])
    times_s = np.linspace(hit_times_s.min(), hit_times_s.max(), _SAMPLE_COUNT)
    smoothing_s = tactics.smoothing_s or max(_MIN_SMOOTHING_S, float(np.ptp(hit_times_s)) / 20)

    def sum_kernels(event_times_s: list[float]) -> np.ndarray:
        return np.exp(-0.5 * ((times_s[:, None] - np.array(event_times_s)) / smoothing_s) ** 2).sum(axis=1)

    occurrences = [occurrence for rally in match.points for occurrence in find_patterns(rally, tactics)]
    intensity = np.full((len(PLAYERS), len(tactics.patterns), _SAMPLE_COUNT), np.nan)
    for player in PLAYERS:
        shot_density = sum_kernels([stroke.shot.start_s for stroke in strokes if stroke.player == player])
        for row, name in zip(intensity[player], tactics.patterns, strict=True):
            occurrence_density = sum_kernels(
                [o.time_s for o in occurrences if (o.player, o.pattern) == (player, name)]
            )
            np.divide(
                100 * occurrence_density, shot_density, out=row, where=shot_density >= _MIN_KERNEL_WEIGHT
            )
    return PatternCurves(times_s, intensity, smoothing_s)
