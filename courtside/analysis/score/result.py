"""Results of score inference. A player is 0 or 1; player 0 is at the far end in the first rally."""

from dataclasses import dataclass

from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES

# The minimum confidence at which a winner, game or score is reported as certain.
SURE = 0.9
# Stricter than `SURE`, because one wrong change of ends swaps the player names in many rallies.
MIN_ENDS_CONFIDENCE = 0.95


@dataclass(frozen=True)
class ScoredRally:
    """One rally. Each confidence is a posterior probability under the scoring rules, given all rallies.

    Attributes:
        number: 1-based position in the match, including rallies without a point.
        game: 1-based game number. None unless the match is complete.
        score: Points of players 0 and 1 in this game after this rally. None unless the match is complete.
        winner_side: None for a let, a warm-up or an ignored rally, and if there is no evidence of a winner.
        top_player: The most probable far player. `identify_player` returns a player only if certain.
        winner_confidence: The maximum of `winner_side_confidence` and `winner_player_confidence`, which
            belong to `winner_side` and `winner`. They differ if the ends are uncertain.
    """

    number: int
    shots: tuple[Shot, ...]
    game: int | None
    score: tuple[int, int] | None
    server_side: str | None
    winner_side: str | None
    top_player: int
    winner_confidence: float = 1.0
    score_confidence: float = 1.0
    ends_confidence: float = 1.0
    game_confidence: float = 1.0
    winner_side_confidence: float = 1.0
    winner_player_confidence: float = 1.0
    server_confidence: float = 1.0

    @property
    def has_certain_ends(self) -> bool:
        return self.ends_confidence >= MIN_ENDS_CONFIDENCE

    def identify_player(self, side: str | None) -> int | None:
        """Return the player at `side`, or None if the ends are uncertain. All output names use this."""
        return self.get_player_at(side) if self.has_certain_ends else None

    def get_player_at(self, side: str | None) -> int | None:
        return None if side is None else SIDES.index(side) ^ self.top_player

    @property
    def server(self) -> int | None:
        return self.get_player_at(self.server_side)

    @property
    def winner(self) -> int | None:
        return self.get_player_at(self.winner_side)


@dataclass(frozen=True)
class ScoredMatch:
    """The result of `infer_score`.

    Attributes:
        players: None if no names were passed.
        is_whole: Whether the match is complete. Only then does it have games and scores.
        winner: The winner of a complete match, if certain.
    """

    rallies: tuple[ScoredRally, ...]
    players: tuple[str, str] | None
    is_whole: bool
    game_scores: tuple[tuple[int, int], ...]
    winner: int | None = None
