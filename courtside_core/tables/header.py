"""Detection of a table's delimiter and header row, which may be below a title."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from courtside_core.errors import InputError

from .cells import parse_clock, parse_number
from .misspellings import find_intended_name

MAX_ROWS_ABOVE_HEADER = 100

# The comma is last, so that in a single-column table it is parsed as a decimal separator.
_DELIMITERS = ("\t", ";", "|", ",")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[^\w\r\n]*[\r\n]', re.IGNORECASE)
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_MAX_HEADING_LENGTH = 80

ColumnSpecs = Sequence[str | tuple[str, ...]]


@lru_cache(maxsize=4096)
def normalize_heading(heading: str) -> str:
    """Convert `heading` to lower snake_case: `Time (s)` to `time_s`, `shotType` to `shot_type`."""
    return "_".join(word for word in _WORD_BOUNDARY.split(heading) if word).lower()


def resolve_column_names(header: list[str], aliases: Mapping[str, str]) -> list[str]:
    """Normalize the cells of `header`, and apply each of `aliases` whose column is absent."""
    names = [normalize_heading(heading) for heading in header]
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names = [name if other == alias else other for other in names]
    return names


@dataclass(frozen=True)
class HeaderCandidate:
    """A candidate header row that ends on `line`. `missing` lists the required columns that it lacks."""

    line: int
    cells: list[str]
    delimiter: str
    missing: list[tuple[str, ...]]
    inexact_count: int
    is_data_row: bool

    @property
    def rank(self) -> tuple[int, ...]:
        """The sort key; lower is better.

        A title may contain an alias such as `Time`, so exact names take precedence over aliases. A data row
        may contain an exact name, such as the note `Frame`, so rows without numbers take precedence over
        both.
        """
        return len(self.missing), self.is_data_row, self.inexact_count, self.line, -len(self.cells)


def find_header(
    rows: Iterable[tuple[int, list[str]]], delimiter: str, required: ColumnSpecs, aliases: Mapping[str, str]
) -> HeaderCandidate | None:
    """Return the best header among the first `rows` (line number, cells), or None if all are blank."""
    choices, candidates = _get_alternatives(required), []
    for line_number, cells in islice(rows, MAX_ROWS_ABOVE_HEADER + 1):
        if names := {normalize_heading(cell[:_MAX_HEADING_LENGTH]) for cell in cells} - {""}:
            inexact_columns = [choice for choice in choices if names.isdisjoint(choice)]
            aliased_names = {aliases[name] for name in names & aliases.keys()}
            missing_columns = [choice for choice in inexact_columns if aliased_names.isdisjoint(choice)]
            is_data_row = not missing_columns and any(map(_is_number_or_time, cells))
            candidates.append(
                HeaderCandidate(
                    line_number, cells, delimiter, missing_columns, len(inexact_columns), is_data_row
                )
            )
            if not inexact_columns:
                break
    return select_header(candidates)


def find_text_header(text: str, required: ColumnSpecs, aliases: Mapping[str, str]) -> HeaderCandidate | None:
    """Return the best header of the delimited `text` over all delimiters."""
    separator_match = _SEPARATOR_LINE.match(text)
    prefix = text[: csv.field_size_limit()]
    # All absent delimiters parse a line as one cell, so only the tab is tried for that case.
    delimiters = (
        separator_match[1]
        if separator_match
        else [delimiter for delimiter in _DELIMITERS if delimiter in prefix or delimiter == "\t"]
    )
    return select_header(
        find_header(
            islice(_iter_rows(prefix, delimiter), bool(separator_match), None), delimiter, required, aliases
        )
        for delimiter in delimiters
    )


def select_header(candidates: Iterable[HeaderCandidate | None]) -> HeaderCandidate | None:
    return min(filter(None, candidates), key=lambda header: header.rank, default=None)


def validate_header(path: Path, header: HeaderCandidate | None, required: ColumnSpecs) -> HeaderCandidate:
    """Return `header`, or raise `InputError` if it is None or lacks a required column."""
    expected = ", ".join(" or ".join(choice) for choice in _get_alternatives(required))
    if header is None:
        raise InputError(
            f"{path} is empty or is not a table; expected a header row with the columns {expected}."
        )
    if header.missing:
        names = [normalize_heading(cell[:_MAX_HEADING_LENGTH]) for cell in header.cells]
        hint = _describe_misspelling(names, required) or f"Add a header row with the columns {expected}."
        raise InputError(
            f"{path} has no column {', '.join(' or '.join(choice) for choice in header.missing)}: row "
            f"{header.line} reads {truncate_text(header.delimiter.join(header.cells))!r}. {hint}"
        )
    return header


def validate_spelling(path: Path, names: Sequence[str], required: ColumnSpecs, optional: ColumnSpecs) -> None:
    """Raise `InputError` if one of `names` misspells an absent `optional` column and would be ignored."""
    required_names = set(chain.from_iterable(_get_alternatives(required)))
    optional_names = set(chain.from_iterable(_get_alternatives(optional)))
    if hint := _describe_misspelling(
        [n for n in names if n not in required_names - optional_names], optional
    ):
        raise InputError(f"{path} has a column that would be ignored. {hint}")


def _describe_misspelling(names: Sequence[str], columns: ColumnSpecs) -> str | None:
    choices, present_names = _get_alternatives(columns), set(names)
    absent_names = [name for choice in choices if present_names.isdisjoint(choice) for name in choice]
    for name in sorted(present_names.difference([""], *choices)):
        if intended_name := find_intended_name(name, absent_names):
            return (
                f"Is {name} a misspelling of {intended_name}? Rename it to {intended_name} or, if it holds "
                "something else, to a clearly different name."
            )
    return None


def _is_number_or_time(cell: str) -> bool:
    return parse_number(cell) is not None or parse_clock(cell) is not None


def _get_alternatives(columns: ColumnSpecs) -> list[tuple[str, ...]]:
    return [(names,) if isinstance(names, str) else names for names in columns]


def _iter_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def truncate_text(text: str) -> str:
    """Truncate `text` to 80 characters for an error message."""
    return text if len(text) <= 80 else f"{text[:77]}..."
