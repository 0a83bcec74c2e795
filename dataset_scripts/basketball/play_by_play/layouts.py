"""The providers' column names, cell accessors, and loading of a log in any provider's layout."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from courtside_core.errors import InputError
from courtside_core.tables.cells import MISSING_NUMBERS, unescape_formula
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import Table, TableRow
from dataset_scripts.basketball.game_time import parse_period

from .descriptions import PROVIDERS
from .json_tables import normalize_column_name, read_json_table

# A season with all liveData columns is about 260 MB as CSV.
MAX_CSV_BYTES = 400_000_000


def is_json_file(path: Path) -> bool:
    # A pipe can be read only once, so it is not inspected. The table reader reports unreadable files.
    if path.suffix.lower() == ".json" or path.is_fifo():
        return True
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(1000).lstrip().startswith(("{", "["))
    return False


def find_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return the columns of `table` that match one of `names`, in the order of `names`."""
    columns = {normalize_column_name(column): column for column in table.columns}
    return list(dict.fromkeys(filter(None, (columns.get(normalize_column_name(name)) for name in names))))


def find_column(table: Table, names: Sequence[str]) -> str:
    """Return the first matching column, else `names[0]`, whose cells `table` reads as blank."""
    return next(iter(find_columns(table, names)), names[0])


def normalize_text(cell: str) -> str | None:
    """Normalize the whitespace and Unicode form of `cell`; None if blank or a pandas or R missing value."""
    if not cell or cell.lower() in MISSING_NUMBERS:
        return None
    text = unescape_formula(cell) if cell[0] == "'" else cell
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text)).split())


def get_text(row: TableRow, column: str) -> str | None:
    return normalize_text(row.table.get_cell(row.cells, column))


def get_team(row: TableRow, column: str) -> str | None:
    """Return the team name in `column`, converting an abbreviation such as `okc` or `Okc.` to uppercase."""
    team = get_text(row, column)
    return team.rstrip(".").upper() if team and re.fullmatch(r"\w{1,3}\.?", team) else team


def get_id(row: TableRow, column: str) -> str | None:
    """Return the ID in `column`, normalizing floats such as `203500.0`; None if blank or 0."""
    text = (get_text(row, column) or "").removeprefix("'")
    if text.isdecimal():
        return text.lstrip("0") or None
    if not text[:1].isdigit():
        return text or None
    try:
        return str(row.integer(column) or "") or None
    except InputError:
        return text


Side = Literal["home", "away"]

# V2 and Basketball-Reference have a description column for each team.
SIDE_DESCRIPTIONS: dict[Side | None, tuple[str, ...]] = {
    "home": ("homedescription", "home_description", "home_play"),
    "away": ("visitordescription", "visitor_description", "away_description", "away_play"),
    None: ("neutraldescription", "neutral_description"),
}
# The accepted column names of each field, in order of preference.
COLUMNS = {
    "period": ("period", "quarter", "period_number", "qtr"),
    "period_type": ("period_type",),
    "clock": (
        *("clock", "pctimestring", "clock_display", "game_clock", "clock_display_value", "cl"),
        *("remaining_seconds_in_period", "sec_left", "time_remaining", "time_quarter", "time"),
    ),
    "description": ("description", "text", "de", "play"),
    "game_id": ("game_id", "url"),
    "number": ("action_number", "eventnum", "event_num", "evt", "game_play_number", "sequence_number"),
    "order": ("order_number", "action_id", "ord"),
    "type": ("action_type", "eventmsgtype", "etype", "event_type"),
    "sub_type": ("sub_type",),
    "result": ("shot_result", "scoring_play"),
    "points": ("points_attempted", "shot_value"),
    "points_scored": ("score_value",),
    "name": ("player_name_i", "player1_name", "player_name"),
    "person_id": ("person_id", "player1_id", "pid"),
    "team": ("team_tricode", "player1_team_abbreviation", "team", "relevant_team"),
    "team_id": ("team_id", "player1_team_id", "tid"),
    "location": ("location",),
    "assister_id": ("assist_person_id", "assister_id", "epid"),
    "opponent_id": ("opid",),
    "score": ("score",),
    "home_score": ("score_home", "home_score", "hs"),
    "away_score": ("score_away", "away_score", "vs"),
    "wall_time": ("time_actual",),
    **{f"athlete_{n}": (f"athlete_id_{n}", f"participants_{n - 1}_athlete_id") for n in (1, 2, 3)},
    **{
        f"player{n}_{part}": (f"player{n}_{part}",)
        for n in (2, 3)
        for part in ("name", "id", "team_abbreviation")
    },
    **{
        f"{side}_team{part}": tuple(f"{side}_team{suffix}" for suffix in suffixes)
        for side in ("home", "away")
        for part, suffixes in (
            ("", ("_abbrev", "_abbreviation", "", "_name")),
            ("_id", ("_id",)),
            ("_name", ("_name",)),
            ("_mascot", ("_mascot",)),
        )
    },
}
DESCRIPTION_COLUMNS = (*COLUMNS["description"], *(n for names in SIDE_DESCRIPTIONS.values() for n in names))

_PERIOD_MARKER = re.compile(r"(?:(Start|End) of (\d\w\w (?:quarter|overtime))|\d\w\w (?:Q|OT))", re.I)
_OPENING_SCORE = re.compile(r"0-[0-3]|[0-3]-0")
_TWO_SIDED_COLUMNS = ["period", "clock", "away_play", "score", "home_play", "away_team", "home_team"]


def read_log_table(path: Path) -> Table:
    """Read the table of plays at `path`, with column names from `COLUMNS` and `SIDE_DESCRIPTIONS`."""
    if is_json_file(path):
        columns = {*DESCRIPTION_COLUMNS, *(name for names in COLUMNS.values() for name in names)}
        table = read_json_table(path, (COLUMNS["period"], COLUMNS["clock"], DESCRIPTION_COLUMNS), columns)
        if table is None:
            raise InputError(
                f"{path} contains no play-by-play: expected a list of plays with a period, a clock and a "
                f"description, from {PROVIDERS}. Pass a box score as --roster."
            )
        return table
    # The providers' column names are passed as `aliases`, so that the missing-column error omits them.
    aliases = {alias: field for field in ("period", "clock") for alias in COLUMNS[field][1:]}
    table = read_table(path, ["clock", ("period", "score")], aliases=aliases, max_bytes=MAX_CSV_BYTES)
    if not find_columns(table, DESCRIPTION_COLUMNS):
        table = _convert_two_sided_table(table) or _convert_team_columns(table) or table
    for field, names in (("period", COLUMNS["period"]), ("description", DESCRIPTION_COLUMNS)):
        if not find_columns(table, names):
            raise InputError(
                f"{path} has no column {field}; expected the columns period, clock and description, or the "
                f"layout of {PROVIDERS}. Add or rename that column."
            )
    return table


def _convert_two_sided_table(table: Table) -> Table | None:
    """Convert Basketball-Reference's two-sided table to named columns; None for any other layout.

    Its columns are time, away play, points, score, points and home play. The header contains the team names,
    and rows such as `2nd Q` and `End of 1st quarter` separate the periods.
    """
    headings = [heading.strip() for heading in table.headings]
    names = [heading.lower() for heading in headings]
    time_index = names.index("time") if "time" in names else len(names)
    if names[time_index + 3 : time_index + 4] != ["score"] or len(names) < time_index + 6:
        return None
    periods: list[int | None] = []
    rows: list[tuple[int, list[str]]] = []
    period = None
    for row in table:
        cells = [*row.cells[time_index:], *[""] * 6]
        clock, away, score, home = (normalize_text(cells[index].strip()) or "" for index in (0, 1, 3, 5))
        marker = _PERIOD_MARKER.fullmatch(clock) or _PERIOD_MARKER.fullmatch(away)
        if marker and (marker_period := parse_period(marker[2] or marker[0])):
            is_end = (marker[1] or "").lower() == "end"
            if period is None:
                periods = [marker_period if is_end else max(marker_period - 1, 1)] * len(rows)
            period = marker_period + is_end
        elif clock.lower() != "time":
            periods.append(period)
            # pandas repeats a cell that spans both sides, such as a jump ball, in each column.
            rows.append((row.line, [clock, away, score, "" if home == away else home]))
    if period is None:
        # The `1st Q` title is above the header. Without a later marker, an opening score must confirm period
        # 1.
        scores = (cells[2] for _, cells in rows if cells[2][:1].isdigit())
        if not _OPENING_SCORE.fullmatch(next(scores, "")):
            return None
        periods = [1] * len(rows)
    teams = (headings[time_index + 1], headings[time_index + 5])
    converted_rows = [
        (line, (str(row_period), *cells, *teams))
        for row_period, (line, cells) in zip(periods, rows, strict=True)
    ]
    return Table(table.path, _TWO_SIDED_COLUMNS, ",", converted_rows, table.sheet)


def _convert_team_columns(table: Table) -> Table | None:
    """Convert a scraped table with `TEAM_ACTION` and `TEAM_SCORE` columns, away team first; else None."""
    teams = [
        heading.strip()[: -len("_action")]
        for heading in table.headings
        if heading.lower().endswith("_action")
    ]
    columns = find_columns(table, [f"{team}_{part}" for part in ("action", "score") for team in teams])
    if len(teams) != 2 or len(columns) != 4 or "period" not in table.columns:
        return None
    names = [
        "period",
        "clock",
        "away_play",
        "home_play",
        "away_score",
        "home_score",
        "away_team",
        "home_team",
    ]
    cells = zip(*map(table.cells, ("period", "clock", *columns)), strict=True)
    rows = [
        (row.line, (period, clock, away, "" if home == away else home, *scores, *teams))
        for row, (period, clock, away, home, *scores) in zip(table, cells, strict=True)
    ]
    return Table(table.path, names, ",", rows, table.sheet)
