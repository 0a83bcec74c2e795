"""The highlights model, in which any number of rallies may be missing between consecutive ones.

A rally's server is then independent of the previous rally. The hidden state is the far player and the period,
which is the part of a match between two changes of ends.

The rates of continuous play were measured in ShuttleSet22 without its test matches. Those of highlights are
assumptions, because no labeled highlights exist.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from courtside_core.records import Shot
from courtside_core.shot_labels import SERVES

from .decoder import SWAPPED_NAMES_PRIOR
from .likelihoods import RallyLikelihoods, compute_log_normal_density
from .states import StateSpace

# A two-game match has one change of ends, and a three-game match has three.
_MEAN_PERIOD_CHANGES, _MAX_CHANGE_PROBABILITY = 2.0, 0.5
_MEAN_PERIOD_S = 1000.0
# If the timestamps are match time, a shorter pause cannot contain an interval.
MIN_INTERVAL_S, _CHANGE_WITHOUT_INTERVAL = 45.0, 0.005
_NEXT_PERIOD_FRACTION, _FIRST_PERIOD_FRACTION = 0.9, 0.7
# Each prior is (odds of highlights, spread of the log rally count). The edited prior applies if the pauses
# are short or uniform. Highlights with pauses as long as in live play contain replays and have a
# conventional rally count, so the unedited prior has a smaller spread.
_EDITED_PRIOR, _UNEDITED_PRIOR = (1.0, 0.8), (0.2, 0.35)
_MEDIAN_HIGHLIGHT_COUNT = 15
# Mean shots per rally in a match and in highlights, and the fraction of highlights that prefer long rallies.
_MEAN_SHOTS, _MEAN_HIGHLIGHT_SHOTS, _LONG_RALLY_FRACTION = 11.0, 22.0, 0.5
# The rate at which a player's successive serves appear to change service court: 0.96 in labels, and assumed
# lower in tracks. From a camera far off the center line, the offset has one sign in both courts.
_ALTERNATION_RATE, _RANDOM_RATE, _OFF_CENTER_RATE = 0.88, 0.5, 0.02
_ALTERNATION_RATES = np.array([_ALTERNATION_RATE, _RANDOM_RATE, _OFF_CENTER_RATE])
_CONTINUOUS_RATE_PRIOR, _HIGHLIGHTS_RATE_PRIOR = np.array([0.88, 0.02, 0.1]), np.array([0.0, 0.9, 0.1])


class HighlightsDecoder:
    """Decoder with the interface of `ContinuousPlayDecoder`. `log_likelihood` includes `log_prior`.

    Args:
        get_weights: Maps a rally index to (winners, states) weights from clothing, games and corrections.
        point_indices: The rallies that cannot be extra.
    """

    def __init__(
        self,
        states: StateSpace,
        likelihoods: RallyLikelihoods,
        get_weights: Callable[[int], np.ndarray],
        point_indices: Collection[int],
        log_prior: float,
    ) -> None:
        self._states, self._likelihoods, self._get_weights = states, likelihoods, get_weights
        period_count = states.rules.max_games + 1
        # The scoring states are grouped by (period, top). Those outside a match have no weight.
        self._groups = 2 * states.period + states.top
        self._state_prior = states.in_play / np.bincount(self._groups, states.in_play)[self._groups]
        self._emissions = np.array(
            [
                np.bincount(self._groups, self._compute_state_weights(index).sum(0))
                for index in range(len(likelihoods.extra))
            ]
        )
        extra_odds = likelihoods.extra_odds @ likelihoods.source_type_prior
        extra_odds[list(point_indices)] = 0
        self._point_probabilities = 1 / (1 + extra_odds)

        first_period = np.full(period_count, (1 - _FIRST_PERIOD_FRACTION) / period_count)
        first_period[0] += _FIRST_PERIOD_FRACTION
        start = np.outer(first_period, [1, SWAPPED_NAMES_PRIOR]).ravel()
        self._marginals, log_likelihood = _run_forward_backward(
            start,
            _build_transitions(period_count, _compute_change_probabilities(likelihoods)),
            self._emissions,
        )
        log_likelihood += np.log1p(extra_odds).sum() + likelihoods.compute_highlights_pause_log_likelihood()
        self.log_likelihood = log_prior + log_likelihood

    def iter_posteriors(self) -> Iterator[np.ndarray]:
        """Yield, per rally, the (winners, states) probability that it was a point with those values."""
        for index, scales in enumerate(self._marginals / self._emissions):
            yield self._compute_state_weights(index) * (
                scales[self._groups] * self._point_probabilities[index]
            )

    def _compute_state_weights(self, index: int) -> np.ndarray:
        server_weights, winner_weights = self._likelihoods.compute_state_weights(index, self._states)
        return (
            (self._likelihoods.source_type_prior @ server_weights)
            * self._state_prior
            * winner_weights
            * self._get_weights(index)
        )


def _compute_change_probabilities(likelihoods: RallyLikelihoods) -> np.ndarray:
    """Return, per pause, the probability that the next rally is in another period."""
    pauses_s = likelihoods.pauses_s
    uniform_probability = _MEAN_PERIOD_CHANGES / max(len(pauses_s), 1)
    probabilities = np.minimum(
        np.maximum(uniform_probability, pauses_s / _MEAN_PERIOD_S), _MAX_CHANGE_PROBABILITY
    )
    if len(pauses_s) and np.median(pauses_s) > MIN_INTERVAL_S:
        probabilities[pauses_s < MIN_INTERVAL_S] = _CHANGE_WITHOUT_INTERVAL
    return probabilities


def _build_transitions(period_count: int, change_probabilities: np.ndarray) -> np.ndarray:
    """Return (pauses, groups, groups) transition matrices. Highlights may show periods in any order."""
    periods, tops = np.divmod(np.arange(2 * period_count), 2)
    steps = (periods - periods[:, None]) % period_count
    changes = np.where(steps == 1, _NEXT_PERIOD_FRACTION, 0) + (1 - _NEXT_PERIOD_FRACTION) / (
        period_count - 1
    )
    changes *= (steps > 0) & (tops ^ tops[:, None] == steps % 2)
    probabilities = change_probabilities[:, None, None]
    return probabilities * changes + (1 - probabilities) * np.eye(2 * period_count)


def _run_forward_backward(
    start: np.ndarray, transitions: np.ndarray, emissions: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the marginals (steps, states) and the log likelihood of a hidden Markov model."""
    forward, backward, log_likelihood = np.empty_like(emissions), np.ones_like(emissions), 0.0
    for index, emission in enumerate(emissions):
        joint = (forward[index - 1] @ transitions[index - 1] if index else start) * emission
        forward[index] = joint / joint.sum()
        log_likelihood += np.log(joint.sum())
    for index in reversed(range(len(transitions))):
        message = transitions[index] @ (emissions[index + 1] * backward[index + 1])
        backward[index] = message / message.sum()
    marginals = forward * backward
    return marginals / marginals.sum(1, keepdims=True), log_likelihood


def compute_highlights_log_odds(rallies: Sequence[Sequence[Shot]], likelihoods: RallyLikelihoods) -> float:
    """Return the log odds of highlights over continuous play, from rally count, lengths and serves."""
    odds, spread = (
        _EDITED_PRIOR if likelihoods.is_edited or likelihoods.has_uniform_pauses else _UNEDITED_PRIOR
    )
    odds *= float(compute_log_normal_density(len(rallies), _MEDIAN_HIGHLIGHT_COUNT, spread))
    return float(np.log(odds)) + _compute_length_log_ratio(rallies) + _compute_service_log_ratio(rallies)


def _compute_length_log_ratio(rallies: Sequence[Sequence[Shot]]) -> float:
    """Return the log likelihood ratio of the rally lengths, modeled as exponential."""
    log_ratio = len(rallies) * np.log(_MEAN_SHOTS / _MEAN_HIGHLIGHT_SHOTS)
    log_ratio += sum(map(len, rallies)) * (1 / _MEAN_SHOTS - 1 / _MEAN_HIGHLIGHT_SHOTS)
    return float(np.logaddexp(np.log(_LONG_RALLY_FRACTION) + log_ratio, np.log(1 - _LONG_RALLY_FRACTION)))


def _compute_service_log_ratio(rallies: Sequence[Sequence[Shot]]) -> float:
    """Return the log likelihood ratio of the service courts.

    In continuous play they alternate, because a player gains exactly one point between two of their serves.
    """
    previous_courts: dict[str | None, bool | None] = {}
    log_likelihoods = np.zeros(len(_ALTERNATION_RATES))
    for rally in rallies:
        if rally[0].shot_type not in SERVES or rally[0].side is None:
            previous_courts.clear()
            continue
        court, previous_court = _get_service_court(rally), previous_courts.get(rally[0].side)
        if court is not None and previous_court is not None:
            log_likelihoods += np.log(
                _ALTERNATION_RATES if court != previous_court else 1 - _ALTERNATION_RATES
            )
        previous_courts[rally[0].side] = court
    rate_likelihoods = np.exp(log_likelihoods - log_likelihoods.max()) + np.finfo(float).tiny
    return float(
        np.log(rate_likelihoods @ _HIGHLIGHTS_RATE_PRIOR) - np.log(rate_likelihoods @ _CONTINUOUS_RATE_PRIOR)
    )


def _get_service_court(rally: Sequence[Shot]) -> bool | None:
    """Return whether the server is right of the receiver in the frame; None without both positions."""
    if len(rally) < 2 or rally[0].side == rally[1].side or rally[0].x is None or rally[1].x is None:
        return None
    return rally[0].x > rally[1].x
