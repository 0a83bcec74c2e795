"""A parser for Dartfish event lists: the columns Name, Position and Duration, then one per category."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from courtside_core.errors import InputError
from courtside_core.tables.cells import find_ambiguous_separator, parse_clock, parse_number
from courtside_core.tables.header import normalize_heading, truncate_text
from courtside_core.tables.table import Table, TableRow

from .tags import TimelineTag

# Maps Dartfish's French and German headings to the English column names.
DARTFISH_ALIASES = {"nom": "name", "durée": "duration", "dauer": "duration"}

_COLUMNS = ("name", "position", "duration")
_COLON_BEFORE_MILLISECONDS = re.compile(r":(?=\d{3}$)")
# Consecutive hits are at least 0.2 s apart, so a median interval below this indicates a wrong unit.
_MIN_MEDIAN_INTERVAL_S = 0.1


def is_dartfish_table(table: Table) -> bool:
    """Return whether `table` is a Dartfish export without an added frame or time column.

    A category may be named `Time`, so Dartfish's column order takes precedence over that alias.
    """
    columns, headings = set(table.columns), set(map(normalize_heading, table.headings))
    is_time_a_category = table.columns[:3] == _COLUMNS and "time" in headings and "time_s" not in headings
    has_explicit_times = "frame" in columns or ("time_s" in columns and not is_time_a_category)
    return {"position", "duration"} <= columns and not has_explicit_times


def read_dartfish_tags(table: Table, rows: Sequence[TableRow]) -> list[TimelineTag]:
    """Read a tag from each of `rows`. Without the column Name, every row is a hit."""
    categories = [column for column in table.columns if column not in (*_COLUMNS, "video")]
    tags = []
    for row in rows:
        start_s = _read_time_s(row, "position")
        duration_s = _read_time_s(row, "duration") if row.text("duration") else 0
        labels = tuple((category, text) for category in categories if (text := row.text(category)))
        code = (row.text("name") or "") if "name" in table.columns else "hit"
        tags.append(TimelineTag(row.where, code, start_s, start_s + duration_s, labels))
    _validate_unit(table, tags)
    return tags


def _validate_unit(table: Table, tags: Sequence[TimelineTag]) -> None:
    """Reject positions in frames or integer seconds, which as milliseconds are too close to be hits."""
    intervals_s = [
        next_s - previous_s for previous_s, next_s in pairwise(sorted({tag.start_s for tag in tags}))
    ]
    if intervals_s and median(intervals_s) < _MIN_MEDIAN_INTERVAL_S:
        raise InputError(
            f"{table.path}: read as milliseconds, its positions are about {median(intervals_s) * 1000:.0f} "
            "ms apart, so they may be frames or seconds. Export the events with times in milliseconds, or "
            "rename Position to frame or time_s."
        )


def _read_time_s(row: TableRow, column: str) -> float:
    cell = (row.text(column) or "").removeprefix("'")
    if ":" in cell:
        time_s = parse_clock(_COLON_BEFORE_MILLISECONDS.sub(".", cell))
    else:
        # "1.267" means 1,267 ms whether the dot is a decimal point (in s) or a thousands separator.
        separator = find_ambiguous_separator(cell)
        milliseconds = parse_number(
            cell.replace(separator, "") if separator else cell.removesuffix("ms").strip()
        )
        time_s = milliseconds / 1000 if milliseconds is not None and milliseconds.is_integer() else None
    if time_s is None:
        raise InputError(
            f"{row.where}: {column} is {truncate_text(cell)!r}; expected integer milliseconds such as "
            "83500, or a time such as 00:01:23.500. Export the events in milliseconds, not in frames."
        )
    return time_s
