"""The provider-independent representation of a game's play-by-play."""

import re
from dataclasses import dataclass

from modeling_nbastream.facts import Play
from modeling_nbastream.text.roster import Roster

# The rows of one play are entered separately, so their clocks can differ by up to this many seconds.
SAME_PLAY_S = 1.0


def sanitize_game_id(name: str) -> str:
    """Return `name` as a safe directory name, restoring the two leading zeros that spreadsheets drop."""
    return (
        name.zfill(10) if re.fullmatch(r"[0-9]{8}", name) else re.sub(r"[\0-\x1f/\\:]|^\.", "_", name)[:100]
    )


def is_team_rebound(play: Play) -> bool:
    """Return whether `play` is a rebound without a player, as after the first of two free throws."""
    return play.kind == "rebound" and play.player is None


@dataclass(frozen=True, slots=True)
class LoggedPlay:
    """A play, merged with its block, steal or assist.

    Attributes:
        numbers: The `actionNumber` of each of its rows, starting with the main row.
        clock_s: The seconds remaining in `period`.
        home_score, away_score: The score after the play.
        wall_s: The Unix time of the play, which only liveData provides.
        descriptions: The original text of its rows.
        score_known: False if the log does not determine the score after the play.
        follows_unknown_row: True if an unparsed row lies between the previous play and this one.
    """

    numbers: tuple[int, ...]
    period: int
    clock_s: float
    team: str | None
    play: Play
    home_score: int
    away_score: int
    wall_s: float | None = None
    descriptions: tuple[str, ...] = ()
    timeout_follows: bool = False
    score_known: bool = True
    follows_unknown_row: bool = False


@dataclass(frozen=True)
class GameLog:
    """A game's `plays` in game order. `home` and `away` are short team names, such as OKC.

    Unless `knows_score`, the scores must not be displayed: their initial value or their team assignment is
    unknown.
    """

    game_id: str | None
    home: str | None
    away: str | None
    plays: tuple[LoggedPlay, ...]
    roster: Roster
    knows_score: bool = True
