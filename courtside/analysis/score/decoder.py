"""The forward-backward algorithm over the match states, for continuous play.

A rally is either a point or extra (a let, a pass or a warm-up), and rallies may be missing between two
points. A message is a (source types, states) array, and a link is the result of
`RallyLikelihoods.compute_link`. To avoid underflow, messages are normalized and paired with the log of their
scale.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from .likelihoods import MISSED_RALLY_RATES, RallyLikelihoods
from .states import OVER, POST_MATCH, StateSpace

# Probabilities of missing two, three and four consecutive rallies, relative to missing one.
_MULTIPLE_MISSED_RATIOS = (0.1, 0.03, 0.02)
_COMPLETE_MATCH_PRIOR = 0.4
# Priors that a partial video starts or ends at a match boundary, at a game boundary, or elsewhere.
_MATCH_BOUNDARY_PRIOR, _GAME_BOUNDARY_PRIOR, _MID_GAME_PRIOR = 0.15, 0.1, 0.75
_POST_MATCH_PLAY_PROBABILITY = 0.01
# Small enough that only a correction can reverse the order of the input names.
SWAPPED_NAMES_PRIOR = 1e-6
_MAX_CONSECUTIVE_EXTRAS = 4
# Less likely runs of extra rallies are pruned, which halves the computation.
_MIN_RUN_LIKELIHOOD = 1e-7
_EPSILON = 1e-300

_ScaledMessage = tuple[np.ndarray, float]


class TransitionModel:
    """Forward and backward propagation of messages between consecutive points.

    Attributes:
        boundary_weights: The (initial, final) state weights, keyed by whether the match is complete.
    """

    def __init__(self, states: StateSpace) -> None:
        self.states = states
        self._shape = source_type_count, state_count = len(MISSED_RALLY_RATES), len(states.all)
        self._missed_rates = MISSED_RALLY_RATES[:, None]
        self._flat_next = (
            states.next[:, None] + state_count * np.arange(source_type_count)[:, None]
        ).reshape(2, -1)
        self._adjacent_breaks = np.maximum(states.break_before, states.break_before[states.next])
        self._scoreless_transitions = _build_scoreless_transitions(states)

        def distribute_mass(mask: np.ndarray, total: float) -> np.ndarray:
            return np.tile(mask * total / max(mask.sum(), 1), (source_type_count, 1))

        self._jump_targets = states.in_play / states.in_play.sum()
        opens_later_game = states.opens_game & (states.game > 1)
        match_start_weights = distribute_mass(states.opens_game & (states.game == 1), 1)
        one_missed_weights = self._apply_missed_rally(match_start_weights) * self._missed_rates
        match_start_weights += one_missed_weights + _sum_missed_runs(
            self._apply_missed_rally, one_missed_weights
        )
        initial_weights = (
            _MATCH_BOUNDARY_PRIOR * match_start_weights
            + distribute_mass(opens_later_game, _GAME_BOUNDARY_PRIOR)
            + distribute_mass(states.in_play, _MID_GAME_PRIOR)
        )

        match_end_weights = np.tile((states.phase == OVER) * 1.0, (source_type_count, 1))
        one_missed_weights = self._backpropagate_missed_rally(match_end_weights) * self._missed_rates
        match_end_weights += states.in_play * (
            one_missed_weights + _sum_missed_runs(self._backpropagate_missed_rally, one_missed_weights)
        )
        rallies_in_match = 1.4 * states.rules.points * states.rules.max_games
        final_weights = (
            _MATCH_BOUNDARY_PRIOR * match_end_weights
            + opens_later_game * _GAME_BOUNDARY_PRIOR
            + _MID_GAME_PRIOR / rallies_in_match
        )

        name_order_prior = np.where(states.top, SWAPPED_NAMES_PRIOR, 1.0)
        self.boundary_weights = {
            True: (_COMPLETE_MATCH_PRIOR * name_order_prior * match_start_weights, match_end_weights),
            False: ((1 - _COMPLETE_MATCH_PRIOR) * name_order_prior * initial_weights, final_weights),
        }

    def apply_rally(self, by_winner: Sequence[np.ndarray]) -> np.ndarray:
        """Return the message after a rally, given the message before it for each winner."""
        first, second = (
            np.bincount(indices, message.ravel(), message.size)
            for indices, message in zip(self._flat_next, by_winner, strict=True)
        )
        return (first + second).reshape(self._shape)

    def backpropagate_rally(self, after: np.ndarray) -> list[np.ndarray]:
        """Return `after` indexed by the states before the rally, for each winner."""
        return [after.take(next_states, 1) for next_states in self.states.next]

    def propagate_forward(self, linked: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return the message before a point, given a (message after, link) pair for each earlier point."""
        none_missed_message, one_missed_messages, several_missed_message = (
            np.zeros(self._shape),
            np.zeros((2, *self._shape)),
            0.0,
        )
        jump_mass = np.zeros_like(self._missed_rates)
        for message_after, link in linked:
            jump_mass += (message_after @ self.states.in_play)[:, None] * link[3, :, :1]
            none_missed_message += message_after * link[0].take(self.states.break_before, 1)
            for winner, break_types in enumerate(self._adjacent_breaks):
                one_missed_messages[winner] += message_after * (link[1] * self._missed_rates / 2).take(
                    break_types, 1
                )
            several_missed_message = several_missed_message + message_after * (
                link[2, :, :1] * self._missed_rates
            )
        message_before = (
            none_missed_message + self.apply_rally(list(one_missed_messages)) + jump_mass * self._jump_targets
        )
        if linked:
            message_before += _sum_missed_runs(
                self._apply_missed_rally, self._apply_missed_rally(np.asarray(several_missed_message))
            )
        message_before[:, self.states.scoreless] = (
            message_before[:, self.states.scoreless] @ self._scoreless_transitions
        )
        return message_before

    def prepare_backward(self, before: np.ndarray) -> list[np.ndarray]:
        """Return the link-independent terms of `propagate_backward`. Modifies `before` in place."""
        before[:, self.states.scoreless] = before[:, self.states.scoreless] @ self._scoreless_transitions.T
        first, second = (part * (self._missed_rates / 2) for part in self.backpropagate_rally(before))
        return [
            before,
            first,
            second,
            _sum_missed_runs(self._backpropagate_missed_rally, first + second),
            before @ self._jump_targets,
        ]

    def propagate_backward(self, terms: Sequence[np.ndarray], link: np.ndarray) -> np.ndarray:
        """Return the likelihood of a later point and its successors, per state after an earlier point."""
        none_missed_term, *one_missed_terms, several_missed_term, jump_term = terms
        backward_message = (
            none_missed_term * link[0].take(self.states.break_before, 1)
            + several_missed_term * link[2, :, :1]
        )
        backward_message += (jump_term[:, None] * link[3, :, :1]) * self.states.in_play
        for term, break_types in zip(one_missed_terms, self._adjacent_breaks, strict=True):
            backward_message += term * link[1].take(break_types, 1)
        return backward_message

    def _apply_missed_rally(self, message: np.ndarray) -> np.ndarray:
        return self.apply_rally([message, message]) / 2

    def _backpropagate_missed_rally(self, message: np.ndarray) -> np.ndarray:
        first, second = self.backpropagate_rally(message)
        return (first + second) / 2


def _sum_missed_runs(step: Callable[[np.ndarray], np.ndarray], message: np.ndarray) -> np.ndarray:
    """Extend `message`, which covers one missed rally, to the longer runs by repeating `step`."""
    return np.asarray(sum(ratio * (message := step(message)) for ratio in _MULTIPLE_MISSED_RATIOS))


def _build_scoreless_transitions(states: StateSpace) -> np.ndarray:
    """Return the between-rally transition matrix of the states that have no score."""
    phase, server_side = states.phase[states.scoreless], states.server_side[states.scoreless]
    continuation = np.select([phase == OVER, phase == POST_MATCH], [_POST_MATCH_PLAY_PROBABILITY, 1.0])
    return np.outer(continuation, phase == POST_MATCH) * np.equal.outer(server_side, server_side) / 2


class ContinuousPlayDecoder:
    """Decoder of the rallies in `likelihoods` as a complete match or as part of one.

    Args:
        get_weights: Maps a rally index to (winners, states) weights from clothing, games and corrections.
        point_indices: The rallies that cannot be extra.
    """

    def __init__(
        self,
        transitions: TransitionModel,
        likelihoods: RallyLikelihoods,
        get_weights: Callable[[int], np.ndarray],
        point_indices: Collection[int],
        *,
        is_complete: bool,
    ) -> None:
        self._transitions, self._likelihoods = transitions, likelihoods
        self._get_weights, self._point_indices = get_weights, point_indices
        self._rally_count = len(likelihoods.top_wins)
        start, self._end = transitions.boundary_weights[is_complete]
        self._start = start * likelihoods.source_type_prior[:, None]
        # A complete match skips no part of the play, so its jump likelihood is masked out.
        self._link_mask = np.array([1, 1, 1, not is_complete])[:, None, None]
        self._backward_messages: dict[int, _ScaledMessage] = {}
        self.log_likelihood = -np.inf
        self._run_backward_pass()

    def iter_posteriors(self) -> Iterator[np.ndarray]:
        """Yield, per rally, the (winners, states) probability that it was a point with those values."""
        recent_messages: dict[int, _ScaledMessage] = {}
        for rally in range(self._rally_count):
            lead_in, log_lead_in = self._compute_lead_in(rally)
            earlier_messages = {
                first: after
                for first, after in recent_messages.items()
                if self._can_link_rallies(first, rally)
            }
            log_scale = max([log_lead_in, *(log_after for _, log_after in earlier_messages.values())])
            before = self._start * (
                lead_in * np.exp(log_lead_in - log_scale)
            ) + self._transitions.propagate_forward(
                [
                    (after, self._compute_link(first, rally) * np.exp(log_after - log_scale))
                    for first, (after, log_after) in earlier_messages.items()
                ]
            )
            weighted_messages = self._apply_emissions(rally, [before, before])
            joint, log_joint = _normalize_message(
                self._compute_joint(rally, weighted_messages), log_scale + self._backward_messages[rally][1]
            )
            yield joint * np.exp(log_joint - self.log_likelihood)
            recent_messages[rally] = _normalize_message(
                self._transitions.apply_rally(weighted_messages), log_scale
            )
            recent_messages.pop(rally - _MAX_CONSECUTIVE_EXTRAS - 1, None)

    def decode_path(self, point_indices: list[int]) -> Iterator[tuple[int, int]]:
        """Yield a (winner, state) for each of `point_indices`: the most probable given the previous one."""
        before = self._start
        for rally, next_rally in zip_longest(point_indices, point_indices[1:]):
            weighted_messages = self._apply_emissions(rally, [before, before])
            winner, state = divmod(
                int(self._compute_joint(rally, weighted_messages).argmax()), before.shape[1]
            )
            yield winner, state
            if next_rally is not None:
                after = np.zeros_like(before)
                after[:, self._transitions.states.next[winner, state]] = _normalize_message(
                    weighted_messages[winner][:, state], 0
                )[0]
                before = self._transitions.propagate_forward(
                    [(after, _normalize_message(self._compute_link(rally, next_rally), 0)[0])]
                )

    def _run_backward_pass(self) -> None:
        """Compute `log_likelihood` and each rally's backward message: later rallies' likelihood by state."""
        recent_messages: dict[int, tuple[list[np.ndarray], float]] = {}
        for rally in reversed(range(self._rally_count)):
            tail, log_tail = self._compute_tail(rally)
            later_messages = {
                second: terms
                for second, terms in recent_messages.items()
                if self._can_link_rallies(rally, second)
            }
            log_scale = max([log_tail, *(log_terms for _, log_terms in later_messages.values())])
            backward_message = self._end * (tail * np.exp(log_tail - log_scale))
            for second, (terms, log_terms) in later_messages.items():
                link = self._compute_link(rally, second) * np.exp(log_terms - log_scale)
                backward_message += self._transitions.propagate_backward(terms, link)
            backward_message, log_scale = self._backward_messages[rally] = _normalize_message(
                backward_message, log_scale
            )
            before = np.add(
                *self._apply_emissions(rally, self._transitions.backpropagate_rally(backward_message))
            )
            lead_in, log_lead_in = self._compute_lead_in(rally)
            first_point_likelihood = np.einsum("ks,ks,k->", self._start, before, lead_in[:, 0]) + _EPSILON
            self.log_likelihood = np.logaddexp(
                self.log_likelihood, np.log(first_point_likelihood) + log_lead_in + log_scale
            )
            recent_messages[rally] = self._transitions.prepare_backward(before), log_scale
            recent_messages.pop(rally + _MAX_CONSECUTIVE_EXTRAS + 1, None)

    def _apply_emissions(self, rally: int, by_winner: list[np.ndarray]) -> list[np.ndarray]:
        """Multiply each winner's message by the server and winner likelihoods of `rally`."""
        server_weights, winner_weights = self._likelihoods.compute_state_weights(
            rally, self._transitions.states
        )
        winner_weights *= self._get_weights(rally)
        return [
            message * server_weights * factor
            for message, factor in zip(by_winner, winner_weights, strict=True)
        ]

    def _compute_joint(self, rally: int, weighted_messages: list[np.ndarray]) -> np.ndarray:
        pairs = zip(
            weighted_messages,
            self._transitions.backpropagate_rally(self._backward_messages[rally][0]),
            strict=True,
        )
        return np.stack(
            [
                np.einsum("ks,ks->s", forward_message, backward_message)
                for forward_message, backward_message in pairs
            ]
        )

    def _compute_link(self, first: int, second: int) -> np.ndarray:
        return self._likelihoods.compute_link(first, second) * self._link_mask

    def _can_link_rallies(self, first: int, second: int) -> bool:
        extra_run_likelihood = self._likelihoods.extra[first + 1 : second].prod(0).max()
        return extra_run_likelihood > _MIN_RUN_LIKELIHOOD and self._can_skip_rallies(first, second)

    def _can_skip_rallies(self, first: int, second: int) -> bool:
        return not any(first < point < second for point in self._point_indices)

    def _compute_lead_in(self, rally: int) -> _ScaledMessage:
        return self._scale_extra_run(self._likelihoods.compute_lead_in_log_likelihood(rally), -1, rally)

    def _compute_tail(self, rally: int) -> _ScaledMessage:
        return self._scale_extra_run(
            self._likelihoods.compute_tail_log_likelihood(rally), rally, self._rally_count
        )

    def _scale_extra_run(self, log_likelihoods: np.ndarray, first: int, second: int) -> _ScaledMessage:
        log_scale = log_likelihoods.max()
        weights = np.exp(log_likelihoods - log_scale)[:, None]
        return weights, log_scale if self._can_skip_rallies(first, second) else -np.inf


def _normalize_message(message: np.ndarray, log_scale: float) -> _ScaledMessage:
    total = message.sum() + _EPSILON
    return message / total, log_scale + np.log(total)
