"""Parsers for the numbers, times and text in spreadsheet cells."""

import math
import re

# Numbers that `float` can parse directly. Excludes digit grouping, and exactly three decimals, which may be a
# thousands group.
SIMPLE_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.(?:[0-9]{0,2}|[0-9]{4,30}))?")
_UNGROUPED_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'\u2019\s])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))(?P<decimal>[.,])\d*)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{0,6}):([0-5]?\d(?:[.,]\d+)?)")
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_OTHER_SEPARATOR = {".": ",", ",": "."}
_MAX_NUMBER_LENGTH = 400

# The missing-value markers of R, pandas, databases and spreadsheets.
MISSING_NUMBERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})


def find_ambiguous_separator(cell: str) -> str | None:
    """Return the separator in a cell such as `1,234` or `1.234` (decimal or thousands), else None."""
    match = _AMBIGUOUS_NUMBER.fullmatch(cell)
    return match[1] if match else None


def infer_decimal_separator(cell: str) -> str | None:
    """Return the decimal separator that `cell` implies, or None if `cell` is inconclusive."""
    if len(cell) > _MAX_NUMBER_LENGTH or find_ambiguous_separator(cell):
        return None
    if _UNGROUPED_NUMBER.fullmatch(cell):
        return next((separator for separator in ".," if separator in cell), None)
    grouped_match = _GROUPED_NUMBER.fullmatch(cell)
    return (
        (grouped_match["decimal"] or _OTHER_SEPARATOR.get(grouped_match["group"])) if grouped_match else None
    )


def parse_number(cell: str) -> float | None:
    """Parse a finite number, or return None. A single comma or point is the decimal separator."""
    if len(cell) > _MAX_NUMBER_LENGTH:
        return None
    if not _UNGROUPED_NUMBER.fullmatch(cell):
        grouped_match = _GROUPED_NUMBER.fullmatch(cell)
        if not grouped_match:
            return None
        cell = cell.replace(grouped_match["group"], "")
    value = float(cell.replace(",", "."))
    return value if math.isfinite(value) else None


def parse_clock(cell: str) -> float | None:
    """Parse `1:23.5`, `:09.4` or `00:01:23,500` to seconds, or return None."""
    match = _CLOCK.fullmatch(cell)
    if not match:
        return None
    hours, minutes, seconds = match.groups()
    return round(int(hours or 0) * 3600 + int(minutes or 0) * 60 + float(seconds.replace(",", ".")), 9)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to `text` if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
