"""User corrections to the inferred score."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from courtside.name_matching import find_matching_names
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES
from courtside_core.tables.misspellings import find_intended_name
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import Table, TableRow
from dataset_scripts.badminton.side_names import normalize_player_name, parse_side

from .states import StateSpace

logger = logging.getLogger(__name__)

CORRECTION_COLUMNS = ("correct_winner", "correct_score", "correct_game", "correct_top", "ignore")
MAX_CORRECTION_ROWS = 5000

_SCORE_PATTERN = re.compile(r"'?(\d{1,2})\s*(?:[-\u2010-\u2015\u2212:/ ]|to)\s*(\d{1,2})", re.IGNORECASE)
_NUMBERED_PLAYER = re.compile(r"(?:player[\s_-]*)?([12])(?:[.,]0+)?")
_SIDE_SUFFIX = re.compile(r" \((?:far|near)\)$")
_TRUE_VALUES, _FALSE_VALUES = {"yes", "y", "x", "true", "1", "ignore"}, {"no", "n", "false", "0"}
# A manually entered time may be rounded or slightly precede the serve.
_TIME_TOLERANCE_S = 5.0


@dataclass(frozen=True)
class Correction:
    """Known values for the rally at `start_s` or, if that is None, for the 1-based rally number `rally`.

    Attributes:
        winner: A player name, `Player 1`, `Player 2`, or a side.
        score: The score after the rally, with the first player's points first.
        top: The player at the far end.
        ignore: True if no point was played.
        location: The file and row, for error messages.
    """

    rally: int | None = None
    start_s: float | None = None
    winner: str | None = None
    score: tuple[int, int] | None = None
    game: int | None = None
    top: str | None = None
    ignore: bool = False
    location: str = "A correction"

    @property
    def cells(self) -> dict[str, str]:
        """The non-empty cells by column, in the format that `read_corrections` parses."""
        score = self.score and f"{self.score[0]} to {self.score[1]}"
        values = (self.winner, score, self.game, self.top, self.ignore and "yes")
        return {name: str(value) for name, value in zip(CORRECTION_COLUMNS, values, strict=True) if value}

    def find_rally_index(self, rallies: Sequence[Sequence[Shot]]) -> int:
        if self.start_s is None:
            if self.rally is None or not 1 <= self.rally <= len(rallies):
                raise InputError(
                    f"{self.location}: rally is {self.rally or 'blank or 0'}; expected a number from 1 to "
                    f"{len(rallies)}, or the rally's time in start_s."
                )
            return self.rally - 1
        distances_s = [max(r[0].start_s - self.start_s, self.start_s - r[-1].start_s) for r in rallies]
        if min(distances_s, default=np.inf) > _TIME_TOLERANCE_S:
            raise InputError(
                f"{self.location}: no rally was found within {_TIME_TOLERANCE_S:g} s of {self.start_s:g} s. "
                "For a missed rally, set correct_score on the next rally."
            )
        return int(np.argmin(distances_s))

    def compute_state_mask(self, states: StateSpace, players: Sequence[str] | None) -> np.ndarray:
        """Return the (winners, states) mask of the combinations that are consistent with this correction."""
        winners = np.arange(2)[:, None]
        is_allowed = np.ones(states.next.shape, bool)
        if self.winner is not None:
            is_player_name = self.winner.casefold() in map(str.casefold, players or ())
            side = None if is_player_name else parse_side(self.winner)
            is_allowed &= winners == (
                states.top ^ SIDES.index(side) if side else self._resolve_player(self.winner, players)
            )
        if self.score is not None:
            is_allowed &= states.in_play & (states.score + np.eye(2, dtype=int)[:, None] == self.score).all(
                -1
            )
        if self.game is not None:
            is_allowed &= states.in_play & (states.game == self.game)
        if self.top is not None:
            is_allowed &= states.top == self._resolve_player(self.top, players)
        if not is_allowed.any():
            raise InputError(
                f"{self.location} is impossible in a match of up to {states.rules.max_games} games to "
                f"{states.rules.points} points. Correct the row, or set --points and --games."
            )
        return is_allowed

    def _resolve_player(self, label: str, players: Sequence[str] | None) -> int:
        names = list(players or ())
        # A report with `by_side` labels players as `Name (far)`, which users copy into their corrections.
        matches = find_matching_names(label, names) or find_matching_names(_SIDE_SUFFIX.sub("", label), names)
        if len(matches) == 1:
            return names.index(matches[0])
        if number_match := _NUMBERED_PLAYER.fullmatch(label.casefold()):
            return int(number_match[1]) - 1
        first, second = players or ("Player 1", "Player 2")
        raise InputError(f"{self.location} has unknown player {label!r}; expected {first} or {second}.")


def read_corrections(path: PathLike) -> list[Correction]:
    """Read the rows of `path` that have a value in `CORRECTION_COLUMNS`. Other columns are ignored."""
    table = read_table(
        path, required=[("start_s", "rally"), CORRECTION_COLUMNS], optional=[("start_s", "rally")]
    )
    if len(table) > MAX_CORRECTION_ROWS:
        raise InputError(f"{path} has {len(table):,} rows; expected at most {MAX_CORRECTION_ROWS:,}.")
    _validate_columns(table)
    corrections = []
    for row in table:
        winner, top = (
            normalize_player_name(row.text("correct_winner")),
            normalize_player_name(row.text("correct_top")),
        )
        score, game, ignore = _parse_score(row), row.integer("correct_game"), _parse_ignore_flag(row)
        if winner or top or score or game is not None or ignore:
            rally_key = row.integer("rally"), row.seconds("start_s")
            corrections.append(Correction(*rally_key, winner, score, game, top, ignore, row.where))
    if not corrections:
        logger.warning(f"{path} contains no corrections: only {', '.join(CORRECTION_COLUMNS)} are read.")
    return corrections


def _validate_columns(table: Table) -> None:
    """Reject a misspelled correction column, even if `table` also has the correct one (as `rallies.csv`)."""
    for name in table.columns:
        if name in CORRECTION_COLUMNS:
            continue
        intended_name = find_intended_name(name, CORRECTION_COLUMNS)
        if intended_name or name.startswith("correct_"):
            raise InputError(
                f"{table.path} has a column {name}, which would not be used; expected "
                f"{intended_name or ', '.join(CORRECTION_COLUMNS)}. Rename or delete it."
            )


def _parse_score(row: TableRow) -> tuple[int, int] | None:
    if (cell := row.text("correct_score")) is None:
        return None
    if not (match := _SCORE_PATTERN.fullmatch(cell)):
        raise InputError(
            f"{row.where}: correct_score is {cell!r}; expected a score such as 11-9. If a spreadsheet "
            "turns that into a date or a time, write 11 to 9."
        )
    return int(match[1]), int(match[2])


def _parse_ignore_flag(row: TableRow) -> bool:
    cell = (row.text("ignore") or "no").lower()
    if cell not in _TRUE_VALUES | _FALSE_VALUES:
        raise InputError(f"{row.where}: ignore is {row.text('ignore')!r}; expected yes, no or a blank.")
    return cell in _TRUE_VALUES
