"""Synthetic rallies scored by an implementation of the rules that is independent of the library's."""

from dataclasses import dataclass

import numpy as np

from courtside.analysis.score.rules import Rules
from courtside_core.records import Shot

ENDS = ("top", "bottom")
RULES_TO_15 = Rules(15)


@dataclass
class ReferenceRally:
    shots: list
    game: int
    score: tuple
    winner: int
    top: int


def build_shots(time_s, side, types):
    return [
        Shot(
            round(30 * (time_s + index)),
            time_s + index,
            time_s + index + 1,
            0,
            ENDS[(side + index) % 2],
            shot_type,
            None,
            "",
        )
        for index, shot_type in enumerate(types)
    ]


def simulate_scored_rallies(winners, points=15, cap=21, games=3, pauses_s=(20, 75, 140)):
    """Return the rallies won by `winners` until the match ends.

    `pauses_s` is the pause in seconds after a rally, at the mid-game interval and between games.
    """
    rng = np.random.default_rng(0)
    rallies, score, games_won, top_player, server, time_s = [], [0, 0], [0, 0], 0, 0, 10.0
    for winner in winners:
        lift_count = int(rng.integers(2, 8))
        last_type = "net_kill" if winner == (server + lift_count + 1) % 2 else "block"
        shots = build_shots(time_s, server ^ top_player, ["serve", *["lift"] * lift_count, last_type])
        leading_score = max(score)
        score[winner] += 1
        rallies.append(ReferenceRally(shots, sum(games_won) + 1, tuple(score), winner, top_player))
        server, pause_s = winner, pauses_s[0]
        if max(score) == cap or (max(score) >= points and abs(score[0] - score[1]) > 1):
            games_won[winner] += 1
            score, top_player, pause_s = [0, 0], 1 - top_player, pauses_s[2]
        elif leading_score < max(score) == points // 2 + 1:
            top_player, pause_s = top_player ^ (sum(games_won) == games - 1), pauses_s[1]
        if max(games_won) > games / 2:
            break
        time_s = shots[-1].start_s + pause_s * rng.uniform(0.85, 1.15)
    return rallies


def sample_winners(seed):
    return np.random.default_rng(seed).integers(0, 2, 400).tolist()


def flatten_shots(reference):
    return [shot for rally in reference for shot in rally.shots]
