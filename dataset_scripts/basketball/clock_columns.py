"""Reading of the clock and period columns of logs and clock files, including spreadsheet conversions."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from courtside_core.errors import InputError
from courtside_core.tables.cells import MISSING_NUMBERS, parse_number
from courtside_core.tables.table import Table, TableRow

from .game_time import MAX_CLOCK_S, parse_game_clock, parse_period

_Value = TypeVar("_Value")

_PREFIX = re.compile(r"^'?(?:(?:Q|OT)\d* )?")
# A spreadsheet parses 8:47 as a time of day, and saves 08:47:00, 8:47 AM, a date at its epoch, or 0.36597.
_TIME_OF_DAY = re.compile(
    r"(?:(?:1899|19[07]\d)-\d\d-\d\d[ T])?(\d\d?):([0-5]\d)(?::00(?:[.,]0+)?Z?|(?=\s?[AP]M))(?:\s?([AP])M)?",
    re.IGNORECASE,
)
_DAY_FRACTION = re.compile(r"0[.,]\d{4,}")
_MINUTES_PER_DAY = 24 * 60


def map_rows(
    table: Table, row_indices: Sequence[int], read: Callable[..., _Value], *columns: str
) -> list[_Value]:
    """Return `read(row, *columns)` for each of `row_indices`, evaluated once per distinct cell tuple."""
    cells = [table.cells(column) for column in columns if column in table.columns]
    if not cells:
        return [read(table[index], *columns) for index in row_indices[:1]] * len(row_indices)
    contents: Sequence[object] = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
    selected_contents = list(map(contents.__getitem__, row_indices))
    first_indices = dict(zip(reversed(selected_contents), reversed(row_indices), strict=True))
    values = {
        content: read(table[first_indices[content]], *columns) for content in dict.fromkeys(selected_contents)
    }
    return list(map(values.__getitem__, selected_contents))


def read_period_column(
    table: Table, column: str, row_indices: Sequence[int], *, required: bool
) -> list[int | None]:
    """Return the period at each of `row_indices`. A blank cell is None, or an error if `required`."""

    def read_period(row: TableRow, column: str) -> int | None:
        text = (row.text(column) or "").removeprefix("'")
        period = parse_period(text)
        if period is None and (required or text.lower() not in MISSING_NUMBERS):
            raise InputError(
                f"{row.where}: {column} is {text[:80]!r}; expected a period such as 3, Q3, 3rd, OT or 2OT. "
                "Correct the cell."
            )
        return period

    return map_rows(table, row_indices, read_period, column)


def read_clock_column(
    table: Table, column: str, row_indices: Sequence[int], *, required: bool
) -> list[float | None]:
    """Return the clock in seconds at `row_indices`. A blank cell is None, or an error if `required`."""
    cells = table.cells(column)
    restored_cells = _restore_clock_cells(table, column, cells)
    clocks = {
        cell: parse_game_clock(restored_cells.get(cell) or _PREFIX.sub("", cell)) for cell in set(cells)
    }
    for index in row_indices:
        cell = cells[index]
        if clocks[cell] is None and (required or cell.lower() not in MISSING_NUMBERS):
            raise InputError(
                f"{table[index].where}: {column} is {cell[:80]!r}; expected the time remaining, "
                f"up to {MAX_CLOCK_S // 60}:00, such as 527, 8:47 or PT08M47.00S. If a spreadsheet parsed "
                "minutes as hours, format the column as text or enter seconds."
            )
    return [clocks[cells[index]] for index in row_indices]


def _restore_clock_cells(table: Table, column: str, cells: list[str]) -> dict[str, str]:
    """Map `cells` to their original clock text, if a spreadsheet converted the column to times of day."""
    distinct_cells = set(cells)
    numbers = {
        cell: parse_number(cell) or 0 for cell in distinct_cells if ":" not in cell and cell[:1].isdigit()
    }
    if any(map(_DAY_FRACTION.fullmatch, numbers)) and max(numbers.values()) < 1:
        # A fraction that is not a whole minute has unknown units. "?" makes it fail validation.
        seconds = {cell: number * _MINUTES_PER_DAY for cell, number in numbers.items()}
        return {
            cell: f"{clock_s:.0f}" if abs(clock_s - round(clock_s)) < 0.08 else "?"
            for cell, clock_s in seconds.items()
        }
    times = {cell: time for cell in distinct_cells if ":" in cell and (time := _TIME_OF_DAY.fullmatch(cell))}
    if not times or any(cell.count(":") > 1 for cell in distinct_cells - times.keys()):
        return {}
    parsed_times = {
        cell: (int(time[1]) % 12 + 12 * (time[3] in "Pp") if time[3] else int(time[1]), int(time[2]))
        for cell, time in times.items()
    }
    if (0, 1) <= max(parsed_times.values()) <= (0, MAX_CLOCK_S // 60):
        cell = max(parsed_times, key=parsed_times.__getitem__)
        raise InputError(
            f"{table[cells.index(cell)].where}: {column} is {cell!r}, which may be "
            f"{parsed_times[cell][1]} minutes, or seconds that a spreadsheet parsed as minutes. "
            "Enter the clocks as seconds."
        )
    return {cell: f"{minutes}:{seconds:02}" for cell, (minutes, seconds) in parsed_times.items()}
