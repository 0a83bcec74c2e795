"""The state space of a match: each state before a rally, and its successor for each winner."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .rules import Rules, Score, add_point

# Values of `MatchState.phase`. A video can also show a finished match, or play that follows it.
IN_PLAY, OVER, POST_MATCH = range(3)
NO_BREAK, INTERVAL, GAME_BREAK = range(3)


class MatchState(NamedTuple):
    phase: int
    top: int
    server: int
    games: Score = (0, 0)
    score: Score = (0, 0)


class StateSpace:
    """All reachable states as parallel arrays. The scoreless states come first, four per phase."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        phases = (OVER, POST_MATCH, IN_PLAY)
        self.all = [MatchState(phase, top, server) for phase in phases for top in (0, 1) for server in (0, 1)]
        indices = {state: index for index, state in enumerate(self.all)}
        next_indices = []
        for state in self.all:  # Breadth-first search: the list grows during iteration.
            for winner in (0, 1):
                next_state = self._get_next_state(state, winner)
                if next_state not in indices:
                    indices[next_state] = len(self.all)
                    self.all.append(next_state)
                next_indices.append(indices[next_state])
        self.next = np.ascontiguousarray(np.reshape(next_indices, (-1, 2)).T)
        self.phase, self.top, self.server, games, self.score = map(np.array, zip(*self.all, strict=True))
        self.in_play = self.phase == IN_PLAY
        self.scoreless = slice(int((~self.in_play).sum()))
        self.game = np.where(self.in_play, games.sum(1) + 1, 0)
        self.server_side = self.server ^ self.top
        # The number of changes of ends so far; 0 outside a match.
        is_past_decider_interval = (self.game == rules.max_games) & (
            self.score.max(1) >= rules.interval_points
        )
        self.period = games.sum(1) + is_past_decider_interval
        self.opens_game = self.in_play & (self.score.sum(1) == 0)
        self.break_before = np.where(self.opens_game, GAME_BREAK, [self._is_at_interval(s) for s in self.all])

    def _get_next_state(self, state: MatchState, winner: int) -> MatchState:
        if state.phase != IN_PLAY:
            return MatchState(state.phase, state.top, winner)
        score = add_point(state.score, winner)
        if self.rules.is_game_won(*score):
            games = add_point(state.games, winner)
            if 2 * games[winner] > self.rules.max_games:
                return MatchState(OVER, state.top, winner)
            return MatchState(IN_PLAY, 1 - state.top, winner, games)
        next_state = MatchState(IN_PLAY, state.top, winner, state.games, score)
        if sum(state.games) + 1 == self.rules.max_games and self._is_at_interval(next_state):
            return next_state._replace(top=1 - state.top)
        return next_state

    def _is_at_interval(self, state: MatchState) -> bool:
        """Return whether the server, who won the last rally, has just reached the interval score first."""
        return state.score[state.server] == self.rules.interval_points > state.score[1 - state.server]


@cache
def get_state_space(rules: Rules) -> StateSpace:
    return StateSpace(rules)
