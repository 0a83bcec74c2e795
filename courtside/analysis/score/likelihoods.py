"""Per-rally likelihoods from the shots and the pauses between rallies.

The rates of real play were measured in ShuttleSet22 without its test matches. Arrays have one entry per
source type, because the reliability of the source is inferred jointly with the score.
"""

from collections.abc import Sequence

import numpy as np

from courtside_core.records import Shot
from courtside_core.shot_labels import SERVES, SIDES

from .states import StateSpace

# The four source types: labels or model output, each with the intervals kept or cut.
_IS_NOISY = np.array([False, False, True, True])
_KEEPS_BREAKS = np.array([True, False, True, False])

MISSED_RALLY_RATES = np.where(_IS_NOISY, 0.06, 0.01)
_EXTRA_RALLY_RATES = np.where(_IS_NOISY, 0.08, 0.01)
_BREAK_KEPT_RATES = np.where(_KEEPS_BREAKS, 0.97, 0.1)
_MISSED_TIME_KEPT_RATES = np.where(_KEEPS_BREAKS, 0.95, 0.7)

# The probability that a rally's first hitter served. A first shot of another type is usually the return.
_SERVED_IF_SERVE = np.where(_IS_NOISY, 0.97, 0.997)
_SERVED_IF_UNTYPED = np.where(_IS_NOISY, 0.85, 0.97)
_SERVED_OTHERWISE = np.where(_IS_NOISY, 0.3, 0.04)

_LAST_HITTER_WIN_RATES: dict[str | None, float] = {
    **dict.fromkeys((*SERVES, "block"), 0.1),
    **{"net_shot": 0.17, "lift": 0.2, "drive": 0.23, "clear": 0.24, "drop": 0.3, "push": 0.33},
    **{"smash": 0.6, "net_kill": 0.8},
}
_DEFAULT_LAST_HITTER_WIN_RATE = 0.35
# Maps each reliability of those rates to its prior. A source may omit the last hit of its rallies.
_LAST_SHOT_RELIABILITY_PRIOR = {0.0: 0.15, 0.5: 0.25, 1.0: 0.6}

# Likelihood ratios of 1, 2, 3 and more hits in a let or a pass, relative to a rally for a point.
_EXTRA_ODDS_BY_LENGTH = (15.0, 4.0, 1.5, 0.2)
_TYPICAL_RALLY_S, _MAX_MEDIAN_PAUSE_S, _MIN_LIVE_PAUSE_S = 9.0, 28.0, 10.0
_INTERVAL_S, _GAME_BREAK_S = 77.0, 140.0
_MIN_PAUSE_AFTER_WARM_UP_S, _WARM_UP_PRIOR, _WARM_UP_SERVE_RATIO = 40.0, 0.02, 0.3
# The probability that a pause skips an arbitrary part of the match, and the distribution of its duration.
_JUMP_PROBABILITY, _MEDIAN_JUMP_S, _JUMP_SPREAD = 0.003, 600.0, 1.0
# Spread of the log pauses. In live play, 99% of the windows of 10 pauses have a larger spread.
_MIN_LIVE_SPREAD, _MIN_PAUSE_COUNT = 0.08, 10


class RallyLikelihoods:
    """The observation likelihoods of N rallies.

    Attributes:
        top_serves: (N, source types) probability that the far player served.
        top_wins: (N,) probability that the far player won, from the last shot alone.
        extra: (N, source types) likelihood that no point was played, on the scale of `compute_link`.
        extra_odds: (N, source types) odds that no point was played, from the rally's shots alone.
        pauses_s: (N - 1,) time from each rally's last hit to the next rally's first hit.
    """

    def __init__(self, rallies: Sequence[Sequence[Shot]]) -> None:
        self._starts_s = np.array([rally[0].start_s for rally in rallies])
        self._ends_s = np.array([rally[-1].start_s for rally in rallies])
        self._has_serve = [rally[0].shot_type in SERVES for rally in rallies]
        self.pauses_s = np.maximum(self._starts_s[1:] - self._ends_s[:-1], 0.1)
        log_pauses = np.log(self.pauses_s if len(rallies) > 1 else [_MAX_MEDIAN_PAUSE_S])
        self._median_pause_s = min(float(np.exp(np.median(log_pauses))), _MAX_MEDIAN_PAUSE_S)
        spread = 1.5 * np.median(np.abs(log_pauses - np.median(log_pauses)))
        self._spread = float(np.clip(spread, 0.2, 0.5)) if len(log_pauses) >= _MIN_PAUSE_COUNT else 0.45
        self.has_uniform_pauses = len(log_pauses) >= _MIN_PAUSE_COUNT and spread < _MIN_LIVE_SPREAD
        self.is_edited = self._median_pause_s < _MIN_LIVE_PAUSE_S
        self.source_type_prior = np.where(self.is_edited == _KEEPS_BREAKS, 0.02, 0.48)
        self.top_serves = np.array([_estimate_top_serves(rally) for rally in rallies])
        self.top_wins = _estimate_top_wins(rallies, self.top_serves[:, 0])
        self.extra_odds = np.outer([_compute_extra_odds(rally) for rally in rallies], _EXTRA_RALLY_RATES)
        self.extra = self.extra_odds / (self._median_pause_s + _TYPICAL_RALLY_S)
        # `compute_link` covers the pauses between points. A long pause before the first point or after the
        # last also needs a likelihood; otherwise labeling a rally as extra would avoid the jump penalty.
        pauses_s = np.maximum([self._median_pause_s, *self.pauses_s], self._median_pause_s)
        densities = compute_log_normal_density(pauses_s, self._median_pause_s, 1.0) + _compute_jump_density(
            pauses_s
        )
        self._pause_log_ratios = np.log(densities[1:] / densities[0])

    def compute_state_weights(self, index: int, states: StateSpace) -> tuple[np.ndarray, np.ndarray]:
        """Return the server (source types, states) and winner (winners, states) weights of rally `index`."""
        top_serves, top_wins = self.top_serves[index], self.top_wins[index]
        # Doubled, because the sides in an extra rally are uniform and are omitted from its likelihood.
        server_weights = 2 * np.stack([top_serves, 1 - top_serves], 1).take(states.server_side, 1)
        first_wins = np.where(states.top, 1 - top_wins, top_wins)
        return server_weights, np.stack([first_wins, 1 - first_wins])

    def compute_highlights_pause_log_likelihood(self) -> float:
        """Return the log likelihood of highlights' pauses: an equal mixture of edited and match time."""
        if not len(self.pauses_s):
            return 0.0
        edited_densities = _compute_ordinary_pause_density(self.pauses_s, self._median_pause_s, self._spread)
        elapsed_densities = compute_log_normal_density(
            self.pauses_s, float(np.median(self.pauses_s)), _JUMP_SPREAD
        )
        return float(
            np.logaddexp(*np.log(np.stack([edited_densities, elapsed_densities]) + 1e-9).sum(1)) - np.log(2)
        )

    def compute_link(self, first: int, second: int) -> np.ndarray:
        """Return the likelihood that `first` and `second` are consecutive points with only extras between.

        Axes: the gap (no, one or several missed rallies, or a jump), the source type, and the break type.
        """
        pause_s = max(self._starts_s[second] - self._ends_s[first], 0.1)
        cycle_s = self._median_pause_s + _TYPICAL_RALLY_S
        none_missed_densities = self._compute_pause_densities(pause_s, 0.0)
        kept_rates = _MISSED_TIME_KEPT_RATES[:, None]
        one_missed_densities = (
            kept_rates * self._compute_pause_densities(pause_s, cycle_s)
            + (1 - kept_rates) * none_missed_densities
        )
        several_missed_densities = (
            kept_rates * compute_log_normal_density(pause_s, 4 * cycle_s, 0.6)
            + (1 - kept_rates) * none_missed_densities
        )
        extra_run_likelihoods = (1 - MISSED_RALLY_RATES - _EXTRA_RALLY_RATES) * self.extra[
            first + 1 : second
        ].prod(0)
        jump_densities = np.full_like(none_missed_densities, _compute_jump_density(pause_s))
        return (
            np.stack([none_missed_densities, one_missed_densities, several_missed_densities, jump_densities])
            * extra_run_likelihoods[:, None]
        )

    def compute_lead_in_log_likelihood(self, first: int) -> np.ndarray:
        """Return the log likelihood, per source type, that no point is played before rally `first`."""
        pass_log_likelihoods = np.log(self.extra[:first]).sum(0) + self._pause_log_ratios[:first].sum()
        if not first or self.pauses_s[first - 1] < _MIN_PAUSE_AFTER_WARM_UP_S:
            return pass_log_likelihoods
        warm_up_log_likelihood = np.log(
            compute_log_normal_density(self.pauses_s[:first], self._median_pause_s, 1.0)
        ).sum()
        warm_up_log_likelihood += sum(self._has_serve[:first]) * np.log(_WARM_UP_SERVE_RATIO)
        return np.logaddexp(pass_log_likelihoods, warm_up_log_likelihood + np.log(_WARM_UP_PRIOR))

    def compute_tail_log_likelihood(self, last: int) -> np.ndarray:
        """Return the log likelihood, per source type, that no point is played after rally `last`."""
        return np.log(self.extra[last + 1 :]).sum(0) + self._pause_log_ratios[last:].sum()

    def _compute_pause_densities(self, pause_s: float, missed_s: float) -> np.ndarray:
        median_s = self._median_pause_s + missed_s
        # A pause that contains a missed rally varies more than the other pauses of a uniformly cut video.
        spread = max(self._spread, 0.35) if missed_s else self._spread
        ordinary_density = _compute_ordinary_pause_density(pause_s, median_s, spread)
        breaks_s = np.array([_INTERVAL_S, _GAME_BREAK_S]) + missed_s
        break_densities = 0.85 * compute_log_normal_density(
            pause_s, breaks_s, 0.16
        ) + 0.15 * compute_log_normal_density(pause_s, breaks_s, 0.7)
        kept_rates = np.outer(_BREAK_KEPT_RATES, [0, 1, 1])
        return kept_rates * [0, *break_densities] + (1 - kept_rates) * ordinary_density + 1e-9


def _compute_jump_density(pause_s: float | np.ndarray) -> np.ndarray:
    return _JUMP_PROBABILITY * compute_log_normal_density(pause_s, _MEDIAN_JUMP_S, _JUMP_SPREAD)


def _compute_ordinary_pause_density(
    pause_s: float | np.ndarray, median_s: float, spread: float
) -> np.ndarray:
    """Return a log-normal density with heavier tails."""
    core, tails = (compute_log_normal_density(pause_s, median_s, sigma) for sigma in (spread, 1.0))
    return 0.97 * core + 0.03 * tails


def compute_log_normal_density(
    x: float | np.ndarray, median: float | np.ndarray, spread: float
) -> np.ndarray:
    return np.exp(-0.5 * (np.log(x / median) / spread) ** 2) / (x * spread * np.sqrt(2 * np.pi))


def _estimate_top_serves(rally: Sequence[Shot]) -> np.ndarray:
    first_type = rally[0].shot_type
    serve_probabilities = (
        _SERVED_IF_SERVE if first_type in SERVES else _SERVED_OTHERWISE if first_type else _SERVED_IF_UNTYPED
    )
    # Sides alternate, so each of the first three hits is a vote for the first hitter's side.
    votes = [(SIDES.index(shot.side) + index) % 2 for index, shot in enumerate(rally[:3]) if shot.side]
    if not votes:
        return np.full_like(serve_probabilities, 0.5)
    if len(votes) > 1 and votes[0] not in votes[1:]:
        serve_probabilities = 0.5 + (serve_probabilities - 0.5) / 4
    return 1 - serve_probabilities if votes[0] else serve_probabilities


def _estimate_top_wins(rallies: Sequence[Sequence[Shot]], top_serves: np.ndarray) -> np.ndarray:
    biases = np.array([_compute_last_shot_bias(rally) for rally in rallies])
    reliabilities = np.array(list(_LAST_SHOT_RELIABILITY_PRIOR))
    log_likelihoods = np.log1p(np.outer(reliabilities, 4 * biases[:-1] * (top_serves[1:] - 0.5))).sum(1)
    weights = np.exp(log_likelihoods - log_likelihoods.max()) * list(_LAST_SHOT_RELIABILITY_PRIOR.values())
    return 0.5 + biases * np.average(reliabilities, weights=weights)


def _compute_last_shot_bias(rally: Sequence[Shot]) -> float:
    """Return the probability that the far player won, given the last shot, minus 0.5."""
    last_shot = next((shot for shot in reversed(rally) if shot.shot_type), rally[-1])
    bias = _LAST_HITTER_WIN_RATES.get(last_shot.shot_type, _DEFAULT_LAST_HITTER_WIN_RATE) - 0.5
    return 0.0 if last_shot.side is None else bias if last_shot.side == SIDES[0] else -bias


def _compute_extra_odds(rally: Sequence[Shot]) -> float:
    first_type = rally[0].shot_type
    shot_type_odds = 0.4 if first_type in SERVES else 3.0 if first_type else 1.0
    return shot_type_odds * _EXTRA_ODDS_BY_LENGTH[min(len(rally), len(_EXTRA_ODDS_BY_LENGTH)) - 1]
