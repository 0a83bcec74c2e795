"""Conversion of a log's table to provider-independent rows."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from courtside_core.errors import InputError
from courtside_core.tables.table import Table, TableRow
from dataset_scripts.basketball.clock_columns import map_rows, read_clock_column, read_period_column
from dataset_scripts.basketball.game_time import QUARTER_COUNT
from modeling_nbastream.actions import PlayKind

from .game_log import sanitize_game_id
from .layouts import (
    COLUMNS,
    SIDE_DESCRIPTIONS,
    Side,
    find_column,
    find_columns,
    get_id,
    get_team,
    get_text,
    normalize_text,
)

MAX_DESCRIPTION_LENGTH = 500
MAX_SCORE = 999
# ESPN's player IDs overlap the NBA's, so they are prefixed.
ESPN_ID_PREFIX = "espn-"

_SIDES: dict[str, Side] = {"h": "home", "v": "away"}
_SCORE = re.compile(r"'?(\d{1,3}) ?- ?(\d{1,3})")
_BOX_SCORE_URL = re.compile(r".*/(\w+)\.html")
_OUTCOMES = {"made": True, "true": True, "missed": False, "false": False}
# The values of a type column: names in liveData and V3, codes in V2 and data.nba.com.
_PLAY_TYPES: dict[str, tuple[PlayKind, bool | None, int | None]] = {
    **dict.fromkeys(("madeshot", "1"), ("shot", True, None)),
    **dict.fromkeys(("missedshot", "2"), ("shot", False, None)),
    "2pt": ("shot", None, 2),
    "3pt": ("shot", None, 3),
    **dict.fromkeys(("freethrow", "3"), ("free_throw", None, None)),
    **dict.fromkeys(("rebound", "4"), ("rebound", None, None)),
    **dict.fromkeys(("turnover", "5"), ("turnover", None, None)),
    **dict.fromkeys(("foul", "6"), ("foul", None, None)),
    **dict.fromkeys(("violation", "7"), ("violation", None, None)),
}


class PersonReference(NamedTuple):
    """A person as identified by one row."""

    name: str | None
    person_id: str | None = None
    team: str | None = None


class PlayColumns(NamedTuple):
    """The play attributes in the columns other than the description. `points` is the value of a shot."""

    play_type: PlayKind | None
    sub_type: str | None
    made: bool | None
    points: int | None


class TeamColumns(NamedTuple):
    """The home or away team, in a layout that has columns for it. `aliases` are its alternative names."""

    name: str | None
    team_id: str | None
    aliases: tuple[str, ...]


class LogRow(NamedTuple):
    """One description of a log, with the values of its table row.

    A V2 row with two descriptions, such as a turnover and its steal, yields two instances with `is_shared`.

    `row_index` is the index in the table. `person` is the first person in the columns, and `others` are the
    rest. The reported `score` and `matchup` are (home, away).
    """

    row_index: int
    description: str
    side: Side | None
    is_shared: bool
    game_id: str | None
    number: int
    order: int | None
    period: int
    clock_s: float
    reported: PlayColumns
    person: PersonReference
    team_id: str | None
    others: tuple[PersonReference, ...]
    matchup: tuple[TeamColumns, TeamColumns]
    score: tuple[int, int] | None
    wall_s: float | None


def read_log_rows(table: Table) -> list[LogRow]:
    """Return the rows of `table` that have a description, in file order. Cells are parsed by column."""
    column = {field: find_column(table, names) for field, names in COLUMNS.items()}

    def read_values(read: Callable[..., Any], *fields: str) -> list[Any]:
        return map_rows(table, indices, read, *(column[field] for field in fields))

    if not (described_rows := _read_descriptions(table, column)):
        raise InputError(f"{table.path} has no described plays. Download it again after the game starts.")
    indices, descriptions, sides, shared_flags = zip(*described_rows, strict=True)
    action_numbers, times = _read_integers(table, column["number"], indices), table.cells(column["wall_time"])
    other_player_fields = [
        f"player{slot}_{part}" for slot in (2, 3) for part in ("name", "id", "team_abbreviation")
    ]
    matchup_fields = [
        f"{side}_team{part}" for side in ("home", "away") for part in ("", "_id", "_name", "_mascot")
    ]
    columns = (
        indices,
        descriptions,
        [
            side or location_side
            for side, location_side in zip(sides, read_values(_get_side, "location"), strict=True)
        ],
        shared_flags,
        read_values(_get_game_id, "game_id"),
        [
            table[index].line if action_number is None else action_number
            for index, action_number in zip(indices, action_numbers, strict=True)
        ],
        _read_integers(table, column["order"], indices),
        _read_periods(table, column, indices),
        read_clock_column(table, column["clock"], indices, required=True),
        read_values(_get_play_columns, "type", "sub_type", "result", "points", "points_scored"),
        read_values(_get_person, "name", "person_id", "team", "athlete_1"),
        read_values(get_id, "team_id"),
        read_values(
            _get_others, "assister_id", "opponent_id", "athlete_2", "athlete_3", *other_player_fields
        ),
        read_values(_get_matchup, *matchup_fields),
        _read_scores(table, column, indices),
        [_parse_wall_time(times[index]) if times[index] else None for index in indices],
    )
    return list(map(LogRow._make, zip(*columns, strict=True)))


def _read_descriptions(table: Table, column: dict[str, str]) -> list[tuple[int, str, Side | None, bool]]:
    """Return (row_index, description, side, is_shared) for each `LogRow`."""
    sides = {find_column(table, names): side for side, names in SIDE_DESCRIPTIONS.items()}
    if "description" in table.columns or not find_columns(table, list(sides)):
        sides = {column["description"]: None}
    texts = [
        (index, text, side)
        for name, side in sides.items()
        for index, cell in enumerate(table.cells(name))
        if cell and (text := normalize_text(cell))
    ]
    description_counts = [0] * len(table)
    for index, text, _ in texts:
        description_counts[index] += 1
        if len(text) > MAX_DESCRIPTION_LENGTH:
            raise InputError(
                f"{table[index].where}: the description has {len(text):,} characters, and the limit is "
                f"{MAX_DESCRIPTION_LENGTH}. Check for an unmatched quote, or correct the row."
            )
    # The subtype, such as `Kicked Ball`, replaces a play's blank description.
    for row_index in (index for index, count in enumerate(description_counts) if not count):
        sub_type = get_text(table[row_index], column["sub_type"])
        if sub_type and _get_play_type(table[row_index], column["type"])[0]:
            texts.append((row_index, sub_type[:MAX_DESCRIPTION_LENGTH], None))
    texts.sort(key=lambda row: row[0])
    return [(index, text, side, description_counts[index] > 1) for index, text, side in texts]


def _read_integers(table: Table, column: str, indices: Sequence[int]) -> list[int | None]:
    """Apply `TableRow.integer` at `indices`, with a fast path for cells of only digits."""
    if column not in table.columns:
        return [None] * len(indices)
    cells = table.cells(column)
    return [
        int(cell) if cell.isdecimal() and len(cell) < 10 else table[index].integer(column) if cell else None
        for index, cell in zip(indices, map(cells.__getitem__, indices), strict=True)
    ]


def _read_periods(table: Table, column: dict[str, str], indices: Sequence[int]) -> list[int | None]:
    """Return the period at `indices`. A layout with a `period_type` column numbers overtimes from 1."""
    periods = read_period_column(table, column["period"], indices, required=True)
    if column["period_type"] not in table.columns:
        return periods
    types = table.cells(column["period_type"])
    return [
        period + QUARTER_COUNT
        if period and period <= QUARTER_COUNT and types[index].upper() == "OVERTIME"
        else period
        for index, period in zip(indices, periods, strict=True)
    ]


def _read_scores(
    table: Table, column: dict[str, str], indices: Sequence[int]
) -> list[tuple[int, int] | None]:
    """Apply `_get_score` at `indices`, with a fast path for two columns of only digits and blanks."""
    columns = [column[field] for field in ("score", "home_score", "away_score")]
    if columns[0] not in table.columns:
        home, away = map(table.cells, columns[1:])
        if all(not cell or (cell.isdecimal() and len(cell) <= 3) for cell in {*home, *away}):
            return [(int(home[i]), int(away[i])) if home[i] and away[i] else None for i in indices]
    return map_rows(table, indices, _get_score, *columns)


def _get_play_type(row: TableRow, column: str) -> tuple[PlayKind | None, bool | None, int | None]:
    text = (get_text(row, column) or "").lower().removesuffix(".0")
    return _PLAY_TYPES.get(re.sub(r"[\W_]", "", text), (None, None, None))


def _get_play_columns(
    row: TableRow, type_column: str, sub_type: str, result: str, *values: str
) -> PlayColumns:
    play_type, made, points = _get_play_type(row, type_column)
    made = _OUTCOMES.get((get_text(row, result) or "").lower(), made)
    reported_points = (int(value) for column in values if (value := get_id(row, column)) in ("1", "2", "3"))
    return PlayColumns(play_type, get_text(row, sub_type), made, next(reported_points, points))


def _get_espn_id(row: TableRow, column: str) -> str | None:
    athlete_id = get_id(row, column)
    return athlete_id and ESPN_ID_PREFIX + athlete_id


def _get_person(row: TableRow, name: str, person_id: str, team: str, athlete_id: str) -> PersonReference:
    return PersonReference(
        get_text(row, name), get_id(row, person_id) or _get_espn_id(row, athlete_id), get_team(row, team)
    )


def _get_others(
    row: TableRow, assister_id: str, opponent_id: str, *columns: str
) -> tuple[PersonReference, ...]:
    others = [
        PersonReference(get_text(row, name), get_id(row, person_id), get_team(row, team))
        for name, person_id, team in (columns[2:5], columns[5:])
        if name in row.table.columns or person_id in row.table.columns
    ]
    ids = [
        get_id(row, assister_id),
        get_id(row, opponent_id),
        *(_get_espn_id(row, column) for column in columns[:2]),
    ]
    others += [PersonReference(None, person_id) for person_id in ids if person_id]
    return tuple(other for other in others if other.name or other.person_id)


def _get_matchup(row: TableRow, *columns: str) -> tuple[TeamColumns, ...]:
    return tuple(
        TeamColumns(
            get_team(row, name),
            get_id(row, team_id),
            tuple(filter(None, (get_text(row, alias) for alias in aliases))),
        )
        for name, team_id, *aliases in (columns[:4], columns[4:])
    )


def _get_side(row: TableRow, column: str) -> Side | None:
    return _SIDES.get((row.text(column) or "").lower())


def _get_game_id(row: TableRow, column: str) -> str | None:
    game_id = get_id(row, column)
    if column == "url":
        match = _BOX_SCORE_URL.fullmatch(game_id or "")
        return sanitize_game_id(match[1]) if match else None
    # NBA game IDs have ten digits, of which spreadsheets drop two leading zeros. ESPN's have nine.
    return game_id and sanitize_game_id(
        game_id.zfill(10) if game_id.isdigit() and len(game_id) < 9 else game_id
    )


def _get_score(row: TableRow, combined_column: str, *sides: str) -> tuple[int, int] | None:
    # A combined cell lists the away team first. A score that a spreadsheet converted to a date is ignored.
    if match := _SCORE.fullmatch(row.text(combined_column) or ""):
        return int(match[2]), int(match[1])
    home, away = map(row.integer, sides)
    if home is None or away is None:
        return None
    if not (0 <= home <= MAX_SCORE and 0 <= away <= MAX_SCORE):
        raise InputError(
            f"{row.where}: the score is {home} to {away}; expected points from 0 to {MAX_SCORE}. Correct it."
        )
    return home, away


def _parse_wall_time(cell: str) -> float | None:
    try:
        return datetime.fromisoformat(cell).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
