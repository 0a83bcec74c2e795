"""Inference of rally winners, scores, games and changes of ends from shots."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from courtside_core.errors import InputError
from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES
from courtside_core.video.reader import Video

from .clothing import compute_clothing_histograms, compute_same_ends_probabilities
from .corrections import Correction
from .decoder import ContinuousPlayDecoder, TransitionModel
from .highlights import MIN_INTERVAL_S, HighlightsDecoder, compute_highlights_log_odds
from .likelihoods import RallyLikelihoods
from .rally_groups import group_rallies
from .result import SURE, ScoredMatch, ScoredRally
from .rules import DEFAULT_RULES, Rules, add_point
from .states import StateSpace, get_state_space

MAX_RALLIES = 1000
# Nonzero, so that decoding completes and contradictory corrections can be reported.
_CONTRADICTION_WEIGHT = 1e-30
_OTHER_GAME_WEIGHT, _NO_GAME_WEIGHT = 1e-3, 0.1
_MIN_REPORTED_PROBABILITY = 0.55
_MIN_MIXTURE_WEIGHT = 1e-3
_CONCLUSIVE_ENDS_CONFIDENCE = 0.99


def infer_score(
    shots: Sequence[Shot],
    players: Sequence[str] | None = None,
    rules: Rules = DEFAULT_RULES,
    corrections: Sequence[Correction] = (),
    *,
    video: Video | None = None,
) -> ScoredMatch:
    """Group `shots` into rallies and infer the score, using the rule that a rally's winner serves next.

    Args:
        shots: Their `start_s`, `side`, `shot_type`, `rally` and `game` are used.
        players: The names of the far and the near player in the first rally.
        rules: The scoring rules.
        corrections: Known values, which constrain the inference.
        video: If the shots have `x` and `y`, clothing colors also indicate the changes of ends.
    """
    names = validate_players(players)
    rallies = group_rallies(shots)
    if len(rallies) > MAX_RALLIES:
        raise InputError(
            f"The shots form {len(rallies):,} rallies; expected one match of at most {MAX_RALLIES:,}."
        )
    corrections_by_rally = defaultdict(list)
    for correction in corrections:
        corrections_by_rally[correction.find_rally_index(rallies)].append(correction)
    included_indices = [
        index for index in range(len(rallies)) if not any(c.ignore for c in corrections_by_rally[index])
    ]
    _validate_score_order(
        [correction for index in included_indices for correction in corrections_by_rally[index]]
    )
    if not included_indices:
        ignored_rallies = (
            ScoredRally(number, tuple(shots), None, None, None, None, 0, 1.0, 0.0, 0.5, 0.0)
            for number, shots in enumerate(rallies, 1)
        )
        return ScoredMatch(tuple(ignored_rallies), names, False, ())
    numbered_rallies = [
        (index + 1, rallies[index], corrections_by_rally[index]) for index in included_indices
    ]
    match_posterior = _MatchPosterior(
        numbered_rallies, np.full(len(included_indices), 0.5), names, get_state_space(rules)
    )
    # Reading video frames is much slower than inference, and a complete broadcast rarely needs it.
    if video and len(included_indices) > 1 and not match_posterior.is_conclusive:
        known_tops = [
            match_posterior.get_rally(number, shots).identify_player(SIDES[0])
            for number, shots, _ in numbered_rallies
        ]
        same_ends_probabilities = compute_same_ends_probabilities(
            compute_clothing_histograms(video, [rallies[index] for index in included_indices]), known_tops
        )
        match_posterior = _MatchPosterior(
            numbered_rallies, same_ends_probabilities, names, get_state_space(rules)
        )
    scored_rallies = tuple(
        match_posterior.get_rally(number, shots) for number, shots in enumerate(rallies, 1)
    )
    last_scores = {rally.game: rally.score for rally in match_posterior.points.values() if rally.score}
    game_scores = tuple(_complete_game_score(score, rules) for score in last_scores.values())
    return ScoredMatch(
        scored_rallies, names, match_posterior.is_complete, game_scores, match_posterior.winner
    )


def validate_players(players: Sequence[str] | None) -> tuple[str, str] | None:
    if players is None:
        return None
    if isinstance(players, str) or len(players) != 2 or not all(players):
        raise InputError(f"players is {players!r}; expected two names, the far player first.")
    return players[0], players[1]


def _validate_score_order(corrections: Sequence[Correction]) -> None:
    """Reject a score that decreases within a game, which decoding would explain as a cut."""
    latest_scores: dict[int, tuple[int, int]] = {}
    for correction in corrections:
        if correction.game is not None and correction.score is not None:
            if np.less(correction.score, latest_scores.get(correction.game, (0, 0))).any():
                _reject_correction(correction)
            latest_scores[correction.game] = correction.score


def _reject_correction(correction: Correction) -> NoReturn:
    raise InputError(
        f"{correction.location} contradicts the other corrections and the rallies between them. Check each "
        "correction; correct_score lists the first player's points first."
    )


class _MatchPosterior:
    """The mixture of the partial-match, complete-match and highlights decoders.

    Attributes:
        points: The rallies played for a point, by rally number.
        extras: The probability that no point was played, by rally number.
    """

    def __init__(
        self,
        rallies: list[tuple[int, list[Shot], list[Correction]]],
        same_ends_probabilities: np.ndarray,
        names: Sequence[str] | None,
        states: StateSpace,
    ) -> None:
        self._states, self._same_ends = states, same_ends_probabilities
        self._numbers, self._shots, corrections = zip(*rallies, strict=True)
        self._allowed = {
            index: np.all(
                [correction.compute_state_mask(states, names) for correction in rally_corrections], axis=0
            )
            for index, rally_corrections in enumerate(corrections)
            if rally_corrections
        }
        for index, is_allowed in self._allowed.items():
            # Discard the clothing evidence if a correction contradicts it.
            if self._compute_clothing_weights(index)[is_allowed.any(0)].max(initial=0) < 1:
                self._same_ends = np.full_like(same_ends_probabilities, 0.5)
        likelihoods = RallyLikelihoods(self._shots)
        transitions = TransitionModel(states)
        partial_decoder, complete_decoder = (
            ContinuousPlayDecoder(
                transitions, likelihoods, self._compute_weights, self._allowed, is_complete=is_complete
            )
            for is_complete in (False, True)
        )
        log_odds = compute_highlights_log_odds(self._shots, likelihoods)
        highlights_decoder = HighlightsDecoder(
            states, likelihoods, self._compute_weights, self._allowed, log_odds
        )
        decoders: list[ContinuousPlayDecoder | HighlightsDecoder] = [
            partial_decoder,
            complete_decoder,
            highlights_decoder,
        ]
        weights = _compute_mixture_weights([decoder.log_likelihood for decoder in decoders])
        _, complete_probability, self._highlights_probability = weights
        self.is_complete = bool(complete_probability > 0.5)
        # `posteriors` has the shape (rallies, winners, states).
        posteriors = np.asarray(
            sum(
                weight * np.stack(list(decoder.iter_posteriors()))
                for decoder, weight in zip(decoders, weights, strict=True)
                if weight
            )
        )
        for index, is_allowed in self._allowed.items():
            if posteriors[index][is_allowed].sum() < 0.5:
                _reject_correction(corrections[index][0])
        point_probabilities = [posterior.sum() for posterior in posteriors]
        point_indices = [
            index
            for index, probability in enumerate(point_probabilities)
            if probability >= min(0.5, max(point_probabilities))
        ]
        path = (
            complete_decoder.decode_path(point_indices) if self.is_complete else [None] * len(point_indices)
        )
        self.points = {
            self._numbers[index]: self._build_point_rally(index, posteriors[index], step)
            for index, step in zip(point_indices, path, strict=True)
        }
        self.winner = (
            _infer_match_winner(posteriors[point_indices[-1]], states)
            if complete_probability >= SURE
            else None
        )
        self.extras = {
            number: _round_probability(1 - p)
            for number, p in zip(self._numbers, point_probabilities, strict=True)
        }

    @property
    def is_conclusive(self) -> bool:
        return self.is_complete and all(
            point.ends_confidence >= _CONCLUSIVE_ENDS_CONFIDENCE for point in self.points.values()
        )

    def get_rally(self, number: int, shots: list[Shot]) -> ScoredRally:
        """Return the result for rally `number`, which may be a point, an extra rally or an ignored one."""
        if number in self.points:
            return self.points[number]
        confidence = self.extras.get(number, 1.0)
        rally = _build_extra_rally(
            number, shots, self.points.values(), confidence, self._highlights_probability
        )
        # The input names define the ends of the first rally, unless corrections make the opposite certain.
        if number == self._numbers[0] and not rally.has_certain_ends:
            return replace(rally, top_player=0, ends_confidence=1.0)
        return rally

    def _compute_clothing_weights(self, index: int) -> np.ndarray:
        """Return state weights that are 1 without evidence, the same as for an extra rally."""
        return 2 * np.where(self._states.top, 1 - self._same_ends[index], self._same_ends[index])

    def _compute_weights(self, index: int) -> np.ndarray:
        weights = self._compute_clothing_weights(index)
        if game := self._shots[index][0].game:
            weights *= np.select(
                [self._states.game == game, self._states.in_play], [1, _OTHER_GAME_WEIGHT], _NO_GAME_WEIGHT
            )
        if index in self._allowed:
            weights = weights * np.where(self._allowed[index], 1, _CONTRADICTION_WEIGHT)
        return weights

    def _build_point_rally(
        self, index: int, posterior: np.ndarray, step: tuple[int, int] | None
    ) -> ScoredRally:
        """Build the result of a point from the decoded (winner, state) `step`, or else from the marginals."""
        states, point_probability = self._states, posterior.sum()
        state_probabilities = posterior.sum(0) / point_probability
        top_probabilities = np.bincount(states.top, state_probabilities)
        server_side_probabilities = np.bincount(states.server_side, state_probabilities)
        top_and_side_probabilities = np.stack(
            [posterior[:, states.top == 0].sum(1), posterior[::-1, states.top == 1].sum(1)]
        )
        winner_side_probabilities = top_and_side_probabilities.sum(0)
        top, server_side = int(top_probabilities.argmax()), int(server_side_probabilities.argmax())
        winner_side = int(top_and_side_probabilities[top].argmax())
        game, score, game_probability, score_probability = None, None, 0.0, 0.0
        if step is not None:
            winner, state = step[0], states.all[step[1]]
            top, server_side, winner_side = state.top, state.server ^ state.top, winner ^ state.top
            game, score = sum(state.games) + 1, add_point(state.score, winner)
            game_probability = state_probabilities[states.game == game].sum()
            score_probability = posterior[
                Correction(score=score, game=game).compute_state_mask(states, None)
            ].sum()
        # If the ends are uncertain, the winner may be known as a side or, from a correction, as a player.
        side_probability, player_probability = (
            winner_side_probabilities[winner_side],
            posterior[winner_side ^ top].sum(),
        )
        winner_probability = max(side_probability, player_probability)
        reports_winner = (
            step is not None or winner_probability > _MIN_REPORTED_PROBABILITY * point_probability
        )
        return ScoredRally(
            number=self._numbers[index],
            shots=tuple(self._shots[index]),
            game=game,
            score=score,
            server_side=SIDES[server_side]
            if step or server_side_probabilities.max() > _MIN_REPORTED_PROBABILITY
            else None,
            winner_side=SIDES[winner_side] if reports_winner else None,
            top_player=top,
            winner_confidence=_round_probability(winner_probability),
            score_confidence=_round_probability(score_probability),
            ends_confidence=_round_probability(top_probabilities[top]),
            game_confidence=_round_probability(game_probability),
            winner_side_confidence=_round_probability(side_probability),
            winner_player_confidence=_round_probability(player_probability),
            server_confidence=_round_probability(server_side_probabilities[server_side]),
        )


def _compute_mixture_weights(log_likelihoods: Sequence[float]) -> np.ndarray:
    """Return the posterior of each hypothesis. Negligible ones are set to 0, which skips their decoding."""
    weights = np.exp(np.array(log_likelihoods) - max(log_likelihoods))
    weights[weights < _MIN_MIXTURE_WEIGHT] = 0
    return weights / weights.sum()


def _infer_match_winner(last_posterior: np.ndarray, states: StateSpace) -> int | None:
    """Return the leader of the last game after the last point, or None below the confidence `SURE`."""
    leads = (states.score[:, 0] - states.score[:, 1] + np.array([[1], [-1]])) * states.in_play
    probabilities = np.array([last_posterior[leads > 0].sum(), last_posterior[leads < 0].sum()])
    return int(probabilities.argmax()) if probabilities.max() >= SURE * last_posterior.sum() else None


def _round_probability(probability: float) -> float:
    return round(float(np.clip(probability, 0, 1)), 4)


def _build_extra_rally(
    number: int,
    shots: list[Shot],
    points: Collection[ScoredRally],
    confidence: float,
    highlights_probability: float,
) -> ScoredRally:
    """Build a rally without a point. It inherits the previous score, and the ends if its neighbors agree."""
    previous_points = [point for point in points if point.number < number][-1:]
    next_points = [point for point in points if point.number > number][:1]
    first_neighbor, last_neighbor = (previous_points + next_points)[0], (previous_points + next_points)[-1]
    # Across a change of ends, the point that is closer in time is the better estimate.
    is_closer_to_next_point = (
        last_neighbor.shots[0].start_s - shots[-1].start_s
        < shots[0].start_s - first_neighbor.shots[-1].start_s
    )
    nearest_point = last_neighbor if is_closer_to_next_point else first_neighbor
    follows_final_interval = (
        not next_points and shots[0].start_s - last_neighbor.shots[-1].start_s > MIN_INTERVAL_S
    )
    if first_neighbor.top_player != last_neighbor.top_player or follows_final_interval:
        max_ends_confidence = 0.5
    else:
        # In highlights, the ends are certain only if points both precede and follow the rally.
        max_ends_confidence = (
            1.0 if previous_points and next_points else _round_probability(1 - highlights_probability / 2)
        )
    return replace(
        nearest_point,
        number=number,
        shots=tuple(shots),
        score=first_neighbor.score
        and (
            first_neighbor.score if previous_points and nearest_point.game == first_neighbor.game else (0, 0)
        ),
        server_side=None,
        winner_side=None,
        winner_confidence=confidence,
        winner_side_confidence=confidence,
        winner_player_confidence=confidence,
        ends_confidence=min(
            first_neighbor.ends_confidence, last_neighbor.ends_confidence, max_ends_confidence
        ),
    )


def _complete_game_score(score: tuple[int, int], rules: Rules) -> tuple[int, int]:
    """Return `score` with points added to the leader until the game is won, for missed final rallies."""
    while not rules.is_game_won(*score):
        score = add_point(score, int(score[1] > score[0]))
    return score
