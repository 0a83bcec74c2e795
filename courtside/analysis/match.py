"""The source-independent match model. A player is an index, 0 or 1, into `Match.names`."""

from dataclasses import dataclass, field
from pathlib import Path

from courtside_core.records import Shot

PLAYERS = (0, 1)
Point = tuple[float, float]

# Default clip margins: before the first hit, and after the last hit until the shuttle has landed.
CLIP_BEFORE_S, CLIP_AFTER_S = 1.5, 2.5


@dataclass(frozen=True)
class Stroke:
    """A shot and its hitter.

    Positions are meters from the center of the net in the hitter's view: x to the right and y forward, so the
    hitter's own half has negative y at either end.

    Attributes:
        from_m: Position of the hitter's feet.
        to_m: Position where the shot landed or was returned.
    """

    shot: Shot
    player: int | None
    from_m: Point | None = None
    to_m: Point | None = None


@dataclass(frozen=True)
class Rally:
    """One rally. A rally whose labels contain only the point has no strokes and affects only the score.

    Attributes:
        number: 1-based position in the match.
        score: Points of players 0 and 1 in the game after this rally.
        doubts: Which of `winner`, `score` and `players` are uncertain. An uncertain player or winner is None.
        corrections: User corrections by column. `rallies.csv` repeats them for the next revision.
        has_ending: False if the labels omit the rally's final shot.
        placeholder_s: Approximate time of a rally without strokes.
    """

    number: int
    strokes: tuple[Stroke, ...]
    game: int | None
    score: tuple[int, int] | None
    server: int | None
    winner: int | None
    doubts: tuple[str, ...] = ()
    corrections: dict[str, str] = field(default_factory=dict)
    has_ending: bool = True
    placeholder_s: float = 0.0

    @property
    def loser(self) -> int | None:
        return None if self.winner is None else 1 - self.winner

    @property
    def is_point(self) -> bool:
        """False for a known let, warm-up or ignored rally, which the statistics exclude."""
        return self.winner is not None or "winner" in self.doubts

    @property
    def start_s(self) -> float:
        return self.strokes[0].shot.start_s if self.strokes else self.placeholder_s

    @property
    def end_s(self) -> float:
        """The time of the last hit, in seconds."""
        return max((stroke.shot.start_s for stroke in self.strokes), default=self.placeholder_s)

    @property
    def last_stroke(self) -> Stroke | None:
        """The stroke that ended the rally, or None if the source omits it."""
        return self.strokes[-1] if self.strokes and self.has_ending else None


@dataclass(frozen=True)
class Match:
    """A singles match, as returned by `load_match`.

    Attributes:
        winner: The match winner, if the source covers the end of the match.
        by_side: True if the players could not be identified, so player 0 is the far-end player.
        is_labelled: True if the score comes from labels, False if it is inferred from the serves.
        notes: Caveats about the source, as sentences for the report.
        origin: The arguments of `load_match`, by name.
    """

    title: str
    names: tuple[str, str]
    rallies: tuple[Rally, ...]
    game_scores: dict[int, tuple[int, int]]
    video: Path | None
    winner: int | None = None
    by_side: bool = False
    is_labelled: bool = False
    notes: tuple[str, ...] = ()
    origin: dict[str, Path | str] = field(default_factory=dict)

    @property
    def points(self) -> list[Rally]:
        return [rally for rally in self.rallies if rally.is_point]

    @property
    def points_with_strokes(self) -> list[Rally]:
        return [rally for rally in self.points if rally.strokes]

    @property
    def strokes(self) -> list[Stroke]:
        """The strokes of the rallies in `points`."""
        return [stroke for rally in self.points for stroke in rally.strokes]

    @property
    def missing_point_count(self) -> int:
        """The number of points in `game_scores` that have no shots."""
        return max(0, sum(map(sum, self.game_scores.values())) - len(self.points_with_strokes))

    @property
    def input_paths(self) -> list[Path]:
        """The input files, which no output may overwrite."""
        return [path for path in (*self.origin.values(), self.video) if isinstance(path, Path)]

    def get_player_name(self, player: int | None) -> str | None:
        return None if player is None else self.names[player]


def format_shot_type(shot_type: str | None) -> str:
    return (shot_type or "unknown shot").replace("_", " ")
