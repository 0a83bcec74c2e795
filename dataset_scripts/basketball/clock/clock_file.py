"""`ClockRow`, and reading and writing of clock CSV files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.cells import SIMPLE_NUMBER
from courtside_core.tables.reader import read_table
from courtside_core.tables.table import Table, TableRow
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from courtside_core.writers.formats import TextFormat
from courtside_core.writers.outputs import TextOutput, open_outputs
from dataset_scripts.basketball.clock_columns import map_rows, read_clock_column, read_period_column
from dataset_scripts.basketball.game_time import MAX_VIDEO_S

# Each clock increase starts a segment that `filter_live_clock` scores against the others, so their number is
# limited. A game has a few hundred.
MAX_CLOCK_INCREASES = 20_000

_TIME_COLUMNS = ("time_s", "time")
_PERIOD_COLUMNS = ("period", "quarter")
_CLOCK_COLUMNS = ("clock_s", "clock")
_VERSION_COLUMN = "format_version"


@dataclass(frozen=True, slots=True)
class ClockRow:
    """The scoreboard at video time `time_s`: `clock_s` seconds remaining in `period`; None if unreadable.

    Periods count from 1, and 5 is the first overtime.
    """

    time_s: float
    period: int | None
    clock_s: float | None


class ClockCsvFormat(TextFormat):
    def format_header(self) -> str:
        return f"time_s,period,clock_s,{_VERSION_COLUMN}\n"

    def format_record(self, record: ClockRow) -> str:
        clock = "" if record.clock_s is None else f"{record.clock_s:g}"
        # `time_s` has four decimals, because a spreadsheet with a decimal comma parses three as a thousands
        # group.
        return f"{record.time_s:.4f},{record.period or ''},{clock},{FORMAT_VERSIONS['clock']}\n"


def format_clock_rows(rows: Iterable[ClockRow]) -> str:
    """Return `rows` as the text of a clock file."""
    csv_format = ClockCsvFormat()
    return csv_format.format_header() + "".join(map(csv_format.format_record, rows))


def write_clock_file(path: PathLike, rows: Iterable[ClockRow], inputs: Sequence[PathLike] = ()) -> None:
    """Write `rows` to the `.csv` file at `path`, which must not be one of `inputs`."""
    with open_outputs(
        [path], [".csv"], lambda target: TextOutput(target, ClockCsvFormat()), inputs
    ) as writers:
        for row in rows:
            writers.write(row)


def read_clock_file(path: PathLike) -> list[ClockRow]:
    """Read the generated or user-edited clock file at `path`, and return its rows sorted by `time_s`."""
    table = read_table(path, [_TIME_COLUMNS, _CLOCK_COLUMNS], optional=[_PERIOD_COLUMNS])
    if not (row_indices := range(len(table))):
        raise InputError(f"{path} has a header but no rows. Regenerate it with `courtside clock`.")
    for version in set(map_rows(table, row_indices, TableRow.integer, _VERSION_COLUMN)) - {None}:
        validate_format_version("clock", version, path)
    time_column, period_column, clock_column = (
        next((name for name in names if name in table.columns), names[0])
        for names in (_TIME_COLUMNS, _PERIOD_COLUMNS, _CLOCK_COLUMNS)
    )
    periods = read_period_column(table, period_column, row_indices, required=False)
    rows = map(
        ClockRow,
        _read_time_column(table, time_column),
        periods,
        read_clock_column(table, clock_column, row_indices, required=False),
    )
    sorted_rows = sorted(rows, key=lambda row: row.time_s)
    _validate_countdown(sorted_rows, path)
    return sorted_rows


def _read_time_column(table: Table, column: str) -> list[float]:
    times_s = []
    for row_index, cell in enumerate(table.cells(column)):
        time_s = float(cell) if SIMPLE_NUMBER.fullmatch(cell) else table[row_index].seconds(column)
        if time_s is None or not 0 <= time_s <= MAX_VIDEO_S:
            raise InputError(
                f"{table[row_index].where}: {column} is {'blank' if time_s is None else time_s}; expected "
                f"0 to {MAX_VIDEO_S:,} seconds from the first frame. Correct or delete the row."
            )
        times_s.append(time_s)
    return times_s


def _validate_countdown(rows: list[ClockRow], path: PathLike) -> None:
    clocks_s = [row.clock_s for row in rows if row.clock_s is not None]
    increases = [next_s > previous_s for previous_s, next_s in pairwise(clocks_s) if next_s != previous_s]
    if (increase_count := sum(increases)) > min(
        10 + 2 * (len(increases) - increase_count), MAX_CLOCK_INCREASES
    ):
        raise InputError(
            f"The clock in {path} increases {increase_count:,} times and decreases "
            f"{len(increases) - increase_count:,} times; "
            "expected the time remaining in the period. Check the clock column."
        )
