"""Reading of a log file into validated, ordered games."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from courtside_core.errors import InputError, wrap_memory_errors
from courtside_core.files import PathLike
from courtside_core.tables.table import Table
from modeling_nbastream.text.roster import Roster

from .descriptions import PROVIDERS
from .game_log import GameLog
from .layouts import read_log_table
from .participants import resolve_participants
from .plays import build_plays
from .rows import LogRow, read_log_rows
from .scoring import ParsedRow, compute_scores, is_score_anchored, parse_rows
from .teams import TeamResolver

logger = logging.getLogger(__name__)

# A game with four overtimes has about 900 rows.
MAX_GAME_ROWS = 5_000

_GAME_ID = re.compile(r"(?<!\d)\d{10}(?!\d)")
# Minimum number of rows with an anomaly for a log to be rejected. Fewer rows may be typing errors.
_MIN_EVIDENCE_ROWS = 10


def read_game_log(path: PathLike, roster: Roster | None = None) -> GameLog:
    """Read the single game in the file at `path`. `roster` supplies full names and jersey numbers."""
    with wrap_memory_errors(path):
        table = read_log_table(Path(path))
        games = _group_rows_by_game(table)
        if len(games) > 1:
            raise InputError(
                f"{path} contains {len(games)} games ({', '.join(map(str, list(games)[:3]))}, ...); "
                "expected one. Keep only the rows of the game in the video."
            )
        return _build_game_log(table, *games.popitem(), roster)


def read_game_logs(path: PathLike, roster: Roster | None = None) -> list[GameLog]:
    """Read every game in the file at `path`, such as a season archive."""
    with wrap_memory_errors(path):
        table = read_log_table(Path(path))
        return [_build_game_log(table, *game, roster) for game in _group_rows_by_game(table).items()]


def _group_rows_by_game(table: Table) -> dict[str | None, list[LogRow]]:
    rows = read_log_rows(table)
    name_match = _GAME_ID.search(table.path.name)
    game_id = next((row.game_id for row in rows if row.game_id), name_match[0] if name_match else None)
    games: dict[str | None, list[LogRow]] = defaultdict(list)
    for row in rows:
        game_id = row.game_id or game_id
        games[game_id].append(row)
    return games


def _build_game_log(table: Table, game_id: str | None, rows: list[LogRow], roster: Roster | None) -> GameLog:
    # A log that was saved during the game and again afterward contains duplicate rows.
    rows = list({(row.number, row.period, row.clock_s, row.description): row for row in rows}.values())
    _validate_single_game(table.path, rows)
    parsed_rows = parse_rows(_sort_rows(table.path, rows), game_id)
    _validate_wording(table, parsed_rows)
    teams = TeamResolver(parsed_rows)
    participants, players = resolve_participants(parsed_rows, teams)
    game_roster, listed_fraction = players.apply_roster(roster)
    if roster is not None and listed_fraction < 0.25:
        logger.warning(
            "The roster lists few of the players in %s. Check that it matches the game.", table.path
        )
    scores = compute_scores(
        table.path, parsed_rows, [row.team for row in participants], (teams.home, teams.away)
    )
    plays = build_plays(parsed_rows, participants, scores, teams, players)
    return GameLog(
        game_id, teams.home, teams.away, plays, game_roster, is_score_anchored(parsed_rows, teams.sides_known)
    )


def _validate_wording(table: Table, rows: Sequence[ParsedRow]) -> None:
    """Raise `InputError` if most of `rows` are unparsed, and log a warning if only some are."""
    unknown_rows = [parsed.row for parsed in rows if parsed.description.category == "unknown"]
    play_count = sum(parsed.play is not None for parsed in rows)
    example = (unknown_rows or [rows[0].row])[0]
    location, text = table[example.row_index].where, example.description[:80]
    if len(unknown_rows) > play_count or not play_count:
        problem = (
            f"has {len(unknown_rows)} rows that cannot be parsed, and only {play_count} plays"
            if play_count
            else "has no plays that can be read"
        )
        raise InputError(
            f"{table.path} {problem}: {location} reads {text!r}. Expected the wording of {PROVIDERS}, "
            'such as "MISS K. Durant 25\' 3PT". Download the log from one of these.'
        )
    if unknown_rows:
        logger.warning(
            "Rows skipped because their description cannot be parsed: %d. The first is %s: %r.",
            len(unknown_rows),
            location,
            text,
        )


def _validate_single_game(path: Path, rows: Sequence[LogRow]) -> None:
    """Raise `InputError` if `rows` appear to mix several games that have no game IDs."""
    counts = Counter(row.person.team for row in rows)
    if rows[0].matchup[0].name:
        counts = Counter(team.name for row in rows for team in row.matchup)
    teams = [team for team, count in counts.items() if team and count >= _MIN_EVIDENCE_ROWS]
    error_hint = "Add a game_id column, or keep only one game."
    if len(teams) > 2:
        raise InputError(
            f"{path} has plays of {', '.join(teams[:3])} in one game; expected two teams. {error_hint}"
        )
    if len(rows) > MAX_GAME_ROWS:
        raise InputError(f"{path} has more than {MAX_GAME_ROWS:,} rows in one game, the limit. {error_hint}")


def _sort_rows(path: Path, rows: list[LogRow]) -> list[LogRow]:
    """Stably sort `rows` by period and descending clock, because corrections append plays late."""
    transitions = _count_transitions(rows)
    backward_count = sum(count for transition, count in transitions.items() if transition < (0, 0))
    forward_count = sum(count for transition, count in transitions.items() if transition > (0, 0))
    if backward_count > forward_count:
        _validate_countdown(path, rows)
    if all(row.order is not None for row in rows):
        rows.sort(key=lambda row: row.order or 0)
    elif backward_count > forward_count / 4:
        # The file is sorted by another key, so ties are broken by row number. Rows without numbers use their
        # line numbers, which are reversed if the latest play is first.
        is_latest_first = backward_count > 4 * forward_count and all(
            previous.number <= current.number for previous, current in pairwise(rows)
        )
        rows.sort(key=lambda row: -row.number if is_latest_first else row.number)
    return sorted(rows, key=lambda row: (row.period, -row.clock_s))


def _validate_countdown(path: Path, rows: Sequence[LogRow]) -> None:
    transitions = _count_transitions(sorted(rows, key=lambda row: row.number))
    if (
        transitions[1, 1] > transitions[-1, -1]
        and transitions[0, -1] > _MIN_EVIDENCE_ROWS + 10 * transitions[0, 1]
    ):
        raise InputError(
            f"The clock in {path} counts up through each period; expected the time remaining. Convert that "
            "column, or sort the rows from the first play to the last."
        )


def _count_transitions(rows: Sequence[LogRow]) -> Counter[tuple[int, int]]:
    """Count the (period, clock) changes between consecutive rows: 1 is forward, 0 none, -1 backward."""
    return Counter(
        (
            (current.period > previous.period) - (current.period < previous.period),
            (current.clock_s < previous.clock_s) - (current.clock_s > previous.clock_s),
        )
        for previous, current in pairwise(rows)
    )
