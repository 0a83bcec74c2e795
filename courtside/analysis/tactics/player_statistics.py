"""Per-player match statistics."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from courtside.analysis.match import Match, Rally

from .config import Tactics
from .patterns import count_patterns

_MAX_SHOTS_BY_LENGTH_BIN = {"up to 6 shots": 6, "7 to 14 shots": 14, "over 14 shots": math.inf}


@dataclass(frozen=True)
class WinRecord:
    """Rallies won and played by a player, counting only rallies with a known winner."""

    won: int
    played: int


@dataclass(frozen=True)
class PlayerStatistics:
    """One player's statistics. Counters are keyed by shot type.

    Attributes:
        longest_streak: The longest sequence of rallies won within a game.
        winners: The player's rally-ending shots that won the point.
        errors: The player's rally-ending shots that lost the point.
        patterns: For each pattern, its occurrence count and the record in the rallies that contain it.
    """

    points: WinRecord
    on_serve: WinRecord
    by_length: dict[str, WinRecord]
    longest_streak: list[Rally]
    shots: Counter[str | None]
    winners: Counter[str | None]
    errors: Counter[str | None]
    patterns: dict[str, tuple[int, WinRecord]]


def compute_player_statistics(match: Match, player: int, tactics: Tactics) -> PlayerStatistics:
    def compute_record(rallies: list[Rally]) -> WinRecord:
        winners = [rally.winner for rally in rallies if rally.winner is not None]
        return WinRecord(winners.count(player), len(winners))

    def count_endings(winner: int) -> Counter[str | None]:
        last_strokes = [rally.last_stroke for rally in points if rally.winner == winner]
        return Counter(stroke.shot.shot_type for stroke in last_strokes if stroke and stroke.player == player)

    points = match.points
    pattern_counts = [count_patterns([rally], player, tactics) for rally in points]
    return PlayerStatistics(
        points=compute_record(points),
        on_serve=compute_record([rally for rally in points if rally.server == player]),
        by_length={
            name: compute_record([r for r in match.points_with_strokes if _get_length_bin(r) == name])
            for name in _MAX_SHOTS_BY_LENGTH_BIN
        },
        longest_streak=_find_longest_streak(points, player),
        shots=Counter(stroke.shot.shot_type for stroke in match.strokes if stroke.player == player),
        winners=count_endings(player),
        errors=count_endings(1 - player),
        patterns={
            name: (
                sum(counts[name] for counts in pattern_counts),
                compute_record(
                    [rally for rally, counts in zip(points, pattern_counts, strict=True) if counts[name]]
                ),
            )
            for name in tactics.patterns
        },
    )


def _find_longest_streak(points: list[Rally], player: int) -> list[Rally]:
    """Return the longest winning streak of `player`. A missing rally that the opponent won ends a streak."""

    def get_streak_key(rally: Rally) -> tuple[int | None, int | None, int | None]:
        return rally.winner, rally.game, rally.score[1 - player] if rally.score else None

    streaks = (list(streak) for (winner, *_), streak in groupby(points, get_streak_key) if winner == player)
    return max(streaks, key=len, default=[])


def _get_length_bin(rally: Rally) -> str:
    return next(
        name for name, max_shots in _MAX_SHOTS_BY_LENGTH_BIN.items() if len(rally.strokes) <= max_shots
    )
