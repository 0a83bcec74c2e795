"""Parsing and formatting of game clocks and periods, in the notations of logs, scoreboards and users."""

import re
from functools import lru_cache

from courtside_core.tables.cells import parse_clock, parse_number

MAX_CLOCK_S = 20 * 60
"""The maximum period duration, that of a college half."""
OVERTIME_S = 5 * 60
QUARTER_COUNT = 4
FIRST_OVERTIME = QUARTER_COUNT + 1
"""The period that `OT` is parsed as. Many scoreboards display `OT` in every overtime."""
MAX_PERIOD = 12
MAX_VIDEO_S = 24 * 3600

_ISO_DURATION = re.compile(r"PT(?=\d)(?:(\d{1,2})M)?(?:(\d{1,4}(?:[.,]\d{1,9})?)S)?", re.IGNORECASE)
_QUARTER = re.compile(
    r"(?:Q|QTR|QUARTER|P|PERIOD|H)?(\d\d?)(?:ST|ND|RD|TH)?(?:Q|QT|QTR|QUARTER|PERIOD|HALF)?"
)
_OVERTIME = re.compile(r"(?:(\d)(?:ST|ND|RD|TH)?)?(?:OT|OVERTIME)(\d)?")


@lru_cache(maxsize=8192)
def parse_game_clock(text: str) -> float | None:
    """Parse `8:47`, `00:51.6`, `:09.4`, `41.2` or `PT00M41.40S` as seconds; None if `text` is invalid."""
    text = text.strip()
    if duration := _ISO_DURATION.fullmatch(text):
        seconds = round(60 * int(duration[1] or 0) + float((duration[2] or "0").replace(",", ".")), 9)
        return seconds if seconds <= MAX_CLOCK_S else None
    value = parse_clock(text) if ":" in text else parse_number(text.removesuffix("s").rstrip())
    return value if value is not None and 0 <= value <= MAX_CLOCK_S else None


def parse_period(text: str) -> int | None:
    """Parse a period such as `3`, `1ST`, `Q1`, `4TH QTR`, `OT` (5), `2OT` or `OT2` (6); None if invalid."""
    text = "".join(re.sub(r"[.,]0{1,9}$", "", text.strip().upper()).replace(".", "").split())
    if overtime := _OVERTIME.fullmatch(text):
        overtime_number = int(overtime[1] or overtime[2] or 1)
        return QUARTER_COUNT + overtime_number if 1 <= overtime_number <= MAX_PERIOD - QUARTER_COUNT else None
    quarter = _QUARTER.fullmatch(text)
    return int(quarter[1]) if quarter and 1 <= int(quarter[1]) <= MAX_PERIOD else None


def format_period(period: int) -> str:
    """Format `period` as in NBA_Streaming's file names: `Q1` to `Q4`, then `OT1`."""
    return f"Q{period}" if period <= QUARTER_COUNT else f"OT{period - QUARTER_COUNT}"


def format_game_time(period: int, clock_s: float) -> str:
    """Format `period` and `clock_s` as in `Q3 8:47` or `OT1 0:41.2`."""
    minutes, seconds = divmod(round(clock_s, 1), 60)
    return f"{format_period(period)} {minutes:.0f}:{seconds:04.1f}".removesuffix(".0")
