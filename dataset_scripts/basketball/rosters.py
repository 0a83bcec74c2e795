"""Reading of a game's players from a box score, a play-by-play log, or a table of names."""

import re
from pathlib import Path

from courtside_core.errors import InputError, wrap_memory_errors
from courtside_core.files import PathLike
from courtside_core.tables.header import validate_spelling
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import Table, TableRow
from modeling_nbastream.text.player_names import split_name
from modeling_nbastream.text.roster import Roster, RosterEntry

from .clock_columns import map_rows
from .play_by_play import read_game_logs
from .play_by_play.json_tables import read_json_table
from .play_by_play.layouts import (
    COLUMNS,
    DESCRIPTION_COLUMNS,
    MAX_CSV_BYTES,
    find_column,
    find_columns,
    get_id,
    get_team,
    get_text,
    is_json_file,
)

MAX_PLAYERS = 10_000
MAX_NAME_LENGTH = 100

_FULL_NAMES = ("name", "full_name", "player_name", "player", "name_i")
_FIRST_NAMES = ("first_name", "first")
_FAMILY_NAMES = ("family_name", "last_name", "surname")
_TEAMS = ("team", "team_tricode", "team_abbreviation", "team_name", "tm")
_NUMBERS = ("number", "jersey_num", "jersey", "jersey_number", "num", "no")
_IDS = ("person_id", "player_id")
_NAMES = (*_FULL_NAMES, *_FAMILY_NAMES)
_READ_COLUMNS = {
    *_NAMES,
    *_FIRST_NAMES,
    *_TEAMS,
    *_NUMBERS,
    *_IDS,
    *COLUMNS["clock"],
    *DESCRIPTION_COLUMNS,
    "assignment",
}


def read_roster(path: PathLike) -> Roster:
    """Read the players of a box score (liveData, V3 or V2), a log, or a table with a `name` column.

    A table may also have the columns `team`, `number` and `person_id`.
    """
    path = Path(path)
    with wrap_memory_errors(path):
        entries = _read_entries(path)
        if entries is None:
            entries = [entry for log in read_game_logs(path) for entry in log.roster.entries]
        entries = list(dict.fromkeys(entries))
    if not entries:
        raise InputError(
            f"{path} contains no players; expected a box score, a play-by-play, or a table with the columns "
            "name, team and number."
        )
    if len(entries) > MAX_PLAYERS:
        raise InputError(
            f"{path} lists more than {MAX_PLAYERS:,} players, the limit. Keep only the players of your games."
        )
    return Roster(tuple(entries))


def _read_entries(path: Path) -> list[RosterEntry] | None:
    """Read the entries of a box score or a table of names; None if `path` is a play-by-play log."""
    table: Table | None
    if is_json_file(path):
        table = read_json_table(path, [(*_NAMES, *DESCRIPTION_COLUMNS)], _READ_COLUMNS)
    else:
        # A log has a clock column, and may lack a name column.
        aliases = dict.fromkeys(COLUMNS["clock"][1:], "clock")
        table = read_table(path, [(*_NAMES, "clock")], aliases=aliases, max_bytes=MAX_CSV_BYTES)
    if table is None:
        return []
    has_names = find_columns(table, _NAMES)
    if find_columns(table, COLUMNS["clock"]) and (find_columns(table, DESCRIPTION_COLUMNS) or not has_names):
        return None
    validate_spelling(path, table.columns, [_NAMES, _FIRST_NAMES], [_TEAMS, _NUMBERS, _IDS])
    fields = (_FULL_NAMES, _FIRST_NAMES, _FAMILY_NAMES, _NUMBERS, ["assignment"], _TEAMS, _IDS)
    columns = [find_column(table, names) for names in fields]
    return list(filter(None, map_rows(table, range(len(table)), _parse_entry, *columns)))


def _parse_entry(row: TableRow, *columns: str) -> RosterEntry | None:
    *names, team, person_id = columns
    full_name, first_name, family_name, jersey_number, assignment = (
        get_text(row, column) for column in names
    )
    name = f"{first_name} {family_name}" if first_name and family_name else full_name or family_name
    if name and len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{row.where}: the name has {len(name):,} characters, and the limit is {MAX_NAME_LENGTH}. "
            "Put one player in each row."
        )
    # liveData's box score also lists the referees, who have an `assignment`.
    if name is None or not split_name(name).last or assignment or name.lower() in ("total", "totals"):
        return None
    family_name, comma, first_name = name.partition(",")
    if comma and split_name(name).first and not split_name(f"x {first_name}").suffix:
        name = f"{first_name.strip()} {family_name}"
    # A jersey number remains a string, because 0 and 00 are distinct.
    jersey_number = re.sub(r"^['#]|[.,]0+$", "", jersey_number or "")
    return RosterEntry(name, get_team(row, team), jersey_number or None, get_id(row, person_id))
