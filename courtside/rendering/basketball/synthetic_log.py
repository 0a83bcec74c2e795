"""A synthetic play-by-play log whose play frequencies and intervals approximate real games."""

import math
from dataclasses import replace

import numpy as np

from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.facts import Play
from modeling_nbastream.text.roster import Roster

from .league import LEAGUE, get_appearance
from .script import TEAM_SIZE

_USAGE_WEIGHTS = np.array([6.0, 4.5, 3.5, 3.0, 2.4, 2.2, 1.8, 1.4])
# The probability of each possession outcome, in percent.
_OUTCOME_WEIGHTS = {
    "shot": 73,
    "steal": 6.8,
    "turnover": 3.8,
    "foul": 6,
    "shooting foul": 6.5,
    "offensive foul": 1.8,
    "violation": 1.4,
    "jump ball": 0.7,
}
_THREE_POINT_WEIGHTS = {
    "jump shot": 66,
    "pullup jump shot": 18,
    "step back jump shot": 10,
    "running jump shot": 3.5,
    "running pullup jump shot": 2,
    "bank jump shot": 0.5,
}
_TWO_POINT_WEIGHTS = {
    "driving layup": 18,
    "pullup jump shot": 14,
    "driving floating jump shot": 9,
    "jump shot": 7,
    "cutting layup": 5.5,
    "driving finger roll layup": 5,
    "layup": 5,
    "turnaround fadeaway jump shot": 4,
    "fadeaway jump shot": 3,
    "step back jump shot": 3,
    "cutting dunk": 3,
    "turnaround jump shot": 2.5,
    "turnaround hook": 2.5,
    "floating jump shot": 2.5,
    "driving dunk": 2,
    "alley-oop dunk": 2,
    "driving reverse layup": 2,
    "driving floating bank jump shot": 2,
    "hook": 1.5,
    "dunk": 1.2,
    "alley-oop layup": 1,
    "driving hook": 1,
    "reverse layup": 1,
    "cutting finger roll layup": 0.8,
    "pullup bank jump shot": 0.4,
    "turnaround bank jump shot": 0.3,
}
_FAST_BREAK_WEIGHTS: dict[str, float] = {
    "running layup": 10,
    "running dunk": 5,
    "running finger roll layup": 2,
    "running pullup jump shot": 1.5,
    "running reverse layup": 1,
    "running alley-oop dunk": 1,
}
_PUTBACK_WEIGHTS = {"tip layup": 10, "putback layup": 9, "putback dunk": 1.5, "tip dunk": 1.5}
_TURNOVER_WEIGHTS: dict[str, float] = {
    "bad pass out-of-bounds": 9,
    "lost ball out-of-bounds": 5,
    "traveling": 4,
    "step out-of-bounds": 2,
    "double dribble": 0.5,
}


class _PeriodEnded(Exception):
    """Raised when the game clock reaches zero."""


def generate_game_log(game_id: str, periods: int, period_s: float, rng: np.random.Generator) -> GameLog:
    home, away = (str(team) for team in rng.choice(list(LEAGUE), 2, replace=False))
    simulator = _GameSimulator((home, away), rng)
    for period in range(1, periods + 1):
        simulator.simulate_period(period, period_s)
    entries = [
        replace(entry, number=get_appearance(entry.name).number) for entry in LEAGUE[home] + LEAGUE[away]
    ]
    return GameLog(game_id, home, away, tuple(simulator.plays), Roster(tuple(entries)))


class _GameSimulator:
    """Simulates possessions. The time to the next play depends on `possession_origin`."""

    def __init__(self, teams: tuple[str, str], rng: np.random.Generator) -> None:
        self.teams, self.rng = teams, rng
        self.plays: list[LoggedPlay] = []
        self.score = [0, 0]
        self.period, self.clock_s, self.team, self.possession_origin = 0, 0.0, 0, "inbound"
        self._sample_lineups()

    def simulate_period(self, period: int, length_s: float) -> None:
        self.period, self.clock_s, self.possession_origin = period, length_s, "inbound"
        self.team = int(self.rng.integers(2))
        self._sample_lineups()
        try:
            if period in (1, 5):
                self._simulate_jump_ball()
            while True:
                self._simulate_possession()
        except _PeriodEnded:
            return

    def _simulate_possession(self) -> None:
        outcome, defense = self._sample_weighted(_OUTCOME_WEIGHTS), 1 - self.team
        is_fast_break = self._sample_bernoulli(
            {"steal": 0.75, "rebound": 0.55}.get(self.possession_origin, 0)
        )
        if is_fast_break:
            self._advance_clock(3.0, 5.0)
        elif self.possession_origin == "second_chance":
            self._advance_clock(*((2.4, 5.0) if self._sample_bernoulli(0.7) else (6, 13)))
        else:
            self._advance_clock(*((10, 23.5) if self.possession_origin == "basket" else (8, 23)))
        if outcome == "shot":
            points = 3 if self._sample_bernoulli(0.33 if is_fast_break else 0.44) else 2
            two_point_weights = (
                _FAST_BREAK_WEIGHTS if is_fast_break and self._sample_bernoulli(0.55) else _TWO_POINT_WEIGHTS
            )
            self._simulate_shot(
                self._sample_weighted(_THREE_POINT_WEIGHTS if points == 3 else two_point_weights), points
            )
        elif outcome == "steal":
            action = self._sample_weighted({"bad pass": 6, "lost ball": 4})
            self._log_play(
                defense,
                Play("steal", self._sample_player(defense), action, opponent=self._sample_player(self.team)),
            )
            self.team, self.possession_origin = defense, "steal"
        elif outcome == "turnover":
            self._log_stoppage(
                self.team,
                Play("turnover", self._sample_player(self.team), self._sample_weighted(_TURNOVER_WEIGHTS)),
            )
        elif outcome == "offensive foul":
            action = self._sample_weighted({"offensive foul": 2, "charging foul": 1})
            self._log_stoppage(self.team, Play("foul", self._sample_player(self.team), action))
        elif outcome == "violation":
            self._log_stoppage(defense, Play("violation", self._sample_player(defense), "kicked ball"))
        elif outcome == "jump ball":
            self._simulate_jump_ball()
        elif outcome == "foul" and self._sample_bernoulli(0.85):
            self._log_stoppage(defense, Play("foul", self._sample_player(defense), "personal foul"))
        else:
            action = "personal foul" if outcome == "foul" else outcome
            self._log_play(defense, Play("foul", self._sample_player(defense), action))
            self._simulate_free_throws(self._sample_player(self.team), 2)

    def _simulate_shot(self, action: str, points: int, shooter: str | None = None) -> None:
        team, is_putback = self.team, shooter is not None
        shooter = shooter or self._sample_player(team)
        is_at_rim = "layup" in action or "dunk" in action
        is_made = self._sample_bernoulli(
            0.88 if "dunk" in action else 0.56 if is_at_rim else 0.37 if points == 3 else 0.43
        )
        requires_pass = "cutting" in action or "alley" in action
        assist_probability = (
            1 if requires_pass else 0.92 if action == "jump shot" else 0.65 if "running" in action else 0.38
        )
        passer = (
            self._sample_player(team, shooter)
            if is_made and not is_putback and self._sample_bernoulli(assist_probability)
            else None
        )
        is_blocked = not is_made and self._sample_bernoulli(
            0.28 if is_at_rim else 0.02 if points == 3 else 0.08
        )
        blocker = self._sample_player(1 - team, prefer_tall=True) if is_blocked else None
        self._log_play(
            team, Play("shot", shooter, action, points, is_made, bool(passer), is_blocked, passer, blocker)
        )
        if not is_made:
            self._simulate_rebound()
        elif self._sample_bernoulli(0.13 if points == 2 else 0.01):
            self._log_play(1 - team, Play("foul", self._sample_player(1 - team), "shooting foul"))
            self._simulate_free_throws(shooter, 1)
        else:
            self.team, self.possession_origin = 1 - team, "basket"

    def _simulate_rebound(self, *, after_free_throw: bool = False) -> None:
        is_offensive = self._sample_bernoulli(0.12 if after_free_throw else 0.28)
        team = self.team if is_offensive else 1 - self.team
        action = "offensive rebound" if is_offensive else "defensive rebound"
        is_putback = is_offensive and not after_free_throw and self._sample_bernoulli(0.42)
        self._advance_clock(*((0.9, 1.8) if is_putback else (1.1, 3.0)))
        self.team, self.possession_origin = team, "second_chance" if is_offensive else "rebound"
        if not is_putback and self._sample_bernoulli(0.16):
            self._log_play(team, Play("rebound", None, action))
            if self._sample_bernoulli(0.25):
                self._log_play(1 - team, Play("foul", self._sample_player(1 - team), "loose ball foul"))
            self.possession_origin = "inbound"
            self._sample_lineups()
            return
        rebounder = self._sample_player(team, prefer_tall=True)
        self._log_play(team, Play("rebound", rebounder, action))
        if is_putback:
            action = self._sample_weighted(_PUTBACK_WEIGHTS)
            self._advance_clock(*((0.6, 0.7) if "tip" in action else (1.4, 2.2)))
            self._simulate_shot(action, 2, rebounder)

    def _simulate_free_throws(self, shooter: str, attempt_count: int) -> None:
        for attempt_number in range(1, attempt_count + 1):
            action = "free throw" if attempt_count == 1 else f"free throw {attempt_number} of {attempt_count}"
            is_made = self._sample_bernoulli(0.76)
            self._log_play(self.team, Play("free_throw", shooter, action, 1, is_made))
        if is_made:
            self.team, self.possession_origin = 1 - self.team, "basket"
        else:
            self._simulate_rebound(after_free_throw=True)

    def _simulate_jump_ball(self) -> None:
        self._advance_clock(1.0, 2.0)
        jumpers = [self._sample_player(team, prefer_tall=True) for team in (0, 1)]
        self.team, self.possession_origin = int(self.rng.integers(2)), "inbound"
        receiver = self._sample_player(self.team, jumpers[self.team])
        self._log_play(
            self.team, Play("jump_ball", jumpers[0], "jump ball", teammate=receiver, opponent=jumpers[1])
        )

    def _log_stoppage(self, offending_team: int, play: Play) -> None:
        self._log_play(offending_team, play)
        self.possession_origin = (
            "second_chance" if offending_team != self.team and self._sample_bernoulli(0.5) else "inbound"
        )
        self.team = 1 - offending_team
        self._sample_lineups()

    def _log_play(self, team: int, play: Play) -> None:
        self.score[team] += (play.points or 0) if play.made else 0
        # Logs use two rows for a steal, a blocked shot and an offensive foul.
        first_number = self.plays[-1].numbers[-1] + 1 if self.plays else 2
        has_two_rows = (
            play.kind == "steal" or play.blocked or play.action in ("offensive foul", "charging foul")
        )
        action_numbers = (first_number, first_number + 1) if has_two_rows else (first_number,)
        clock_s = float(math.floor(self.clock_s)) if self.clock_s >= 60 else round(self.clock_s, 1)
        home_score, away_score = self.score
        self.plays.append(
            LoggedPlay(action_numbers, self.period, clock_s, self.teams[team], play, home_score, away_score)
        )

    def _advance_clock(self, min_s: float, max_s: float) -> None:
        self.clock_s -= float(self.rng.uniform(min_s, max_s))
        if self.clock_s < 0.1:
            raise _PeriodEnded

    def _sample_lineups(self) -> None:
        probabilities = _USAGE_WEIGHTS / _USAGE_WEIGHTS.sum()
        self.on_court = [
            self.rng.choice(len(_USAGE_WEIGHTS), TEAM_SIZE, False, probabilities) for _ in self.teams
        ]

    def _sample_player(self, team: int, excluded: str | None = None, *, prefer_tall: bool = False) -> str:
        usage_by_name = {
            LEAGUE[self.teams[team]][index].name: _USAGE_WEIGHTS[index] for index in self.on_court[team]
        }
        return self._sample_weighted(
            {
                name: get_appearance(name).size ** 8 if prefer_tall else usage
                for name, usage in usage_by_name.items()
                if name != excluded
            }
        )

    def _sample_weighted(self, weights: dict[str, float]) -> str:
        probabilities = np.array(list(weights.values()))
        return list(weights)[self.rng.choice(len(probabilities), p=probabilities / probabilities.sum())]

    def _sample_bernoulli(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)
