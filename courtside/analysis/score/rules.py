"""Badminton scoring rules, and validation of labeled scores against them."""

from collections.abc import Sequence
from dataclasses import dataclass

from courtside_core.errors import InputError

Score = tuple[int, int]

# The score that wins a game regardless of the lead, in the BWF's 3x21, 3x15 and 5x11 systems.
_DEFAULT_CAPS = {21: 30, 15: 21, 11: 15}
_MAX_POINTS, _MAX_GAMES = 50, 7


@dataclass(frozen=True)
class Rules:
    """Scoring rules: the best of `games` games, each to `points` with a lead of two, capped at `cap`.

    The default is three games, or five if `points` is 11. The default `cap` is 30, 21 or 15.
    """

    points: int = 21
    games: int | None = None
    cap: int | None = None

    def __post_init__(self) -> None:
        if not 2 <= self.points <= self.max_points <= _MAX_POINTS:
            raise InputError(
                f"points is {self.points} and cap is {self.max_points}; expected 2 <= points <= cap <= "
                f"{_MAX_POINTS}, with points such as 21, 15 or 11."
            )
        if self.max_games not in range(1, _MAX_GAMES + 1, 2):
            raise InputError(f"games is {self.games}; expected 1, 3, 5 or 7.")

    @property
    def max_games(self) -> int:
        return self.games if self.games is not None else 5 if self.points == 11 else 3

    @property
    def max_points(self) -> int:
        if self.cap is not None:
            return self.cap
        return _DEFAULT_CAPS.get(self.points, min(self.points + 9, _MAX_POINTS))

    @property
    def interval_points(self) -> int:
        """The leader's score at the interval, when the players of a deciding game also change ends."""
        return (self.points + 1) // 2

    def is_game_won(self, first_points: int, second_points: int) -> bool:
        """Return whether either player has won a game at this score."""
        high, low = max(first_points, second_points), min(first_points, second_points)
        return high == self.max_points or (high >= self.points and high - low >= 2)


DEFAULT_RULES = Rules()


def add_point(score: Score, winner: int) -> Score:
    return score[0] + 1 - winner, score[1] + winner


def find_invalid_scores(
    scores: Sequence[Score | None], winners: Sequence[int | None], rally_numbers: Sequence[int], rules: Rules
) -> set[int]:
    """Return the indices of one game's `scores` that are impossible or contradict the labeled `winners`.

    A decreasing score indicates label drift, which may have begun many rallies earlier. In such a game, every
    score that differs from the cumulative count of `winners` is also returned.
    """
    final_score = next(filter(None, reversed(scores)), None)
    invalid_indices: set[int] = set()
    miscounted_indices: set[int] = set()
    has_decrease = False
    previous_score, counted_score, previous_index = (0, 0), (0, 0), -1
    for index, score in enumerate(scores):
        winner = winners[index]
        if score is None:
            counted_score = counted_score if winner is None else add_point(counted_score, winner)
            continue
        gain = (score[0] - previous_score[0], score[1] - previous_score[1])
        has_decrease |= min(gain) < 0
        ends_game_early = score != final_score and rules.is_game_won(*score)
        follows_game_end = min(gain) >= 0 and any(gain) and rules.is_game_won(*previous_score)
        contradicts_winner = winner is not None and min(gain) >= 0 and gain[winner] == 0
        if ends_game_early or follows_game_end or contradicts_winner or not _is_reachable_score(score, rules):
            invalid_indices.add(index)

        # If the numbering skips rallies, only the score indicates who won them.
        elapsed_count = rally_numbers[index] - (rally_numbers[index - 1] if index else -1)
        fits_numbering = previous_index == index - 1 and min(gain) >= 0 and sum(gain) == elapsed_count
        if fits_numbering and (winner is None or elapsed_count > 1):
            counted_score = (counted_score[0] + gain[0], counted_score[1] + gain[1])
        elif winner is not None:
            counted_score = add_point(counted_score, winner)
        if counted_score != score:
            miscounted_indices.add(index)
        previous_score, previous_index = score, index
    return invalid_indices | miscounted_indices if has_decrease else invalid_indices


def _is_reachable_score(score: Score, rules: Rules) -> bool:
    """Return False for a negative `score`, or one that could only follow the end of the game."""
    high, low = max(score), min(score)
    is_over_before = high > low and rules.is_game_won(high - 1, low)
    return low >= 0 and high <= rules.max_points and low < rules.max_points and not is_over_before
