"""A parsed table and its rows, with typed access to cells."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from courtside_core.errors import InputError

from .cells import (
    MISSING_NUMBERS,
    SIMPLE_NUMBER,
    find_ambiguous_separator,
    infer_decimal_separator,
    parse_clock,
    parse_number,
    unescape_formula,
)
from .header import truncate_text

_SECONDS_UNIT = re.compile(r"(?<=\d)\s?(?:s|secs?|seconds?)$", re.IGNORECASE)
_EXACT_MINUTE = re.compile(r"(?!0+:00:)\d+:\d\d:00")
# The minus sign, and the full-width forms that East Asian input methods type.
_TO_ASCII = {ord("\N{MINUS SIGN}"): "-"} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_MAX_EXACT_INTEGER = 2**53
_DUPLICATE_COLUMN = -1


class Table:
    """The data rows of a table.

    Attributes:
        path: The source file.
        columns: The column names, in lower snake_case.
        headings: The unmodified header cells, by position.
        sheet: The worksheet name, or None if the file is not a workbook.
    """

    def __init__(
        self,
        path: Path,
        names: list[str],
        delimiter: str,
        rows: Sequence[tuple[int, Sequence[str]]],
        sheet: str | None = None,
        headings: Sequence[str] = (),
    ) -> None:
        self.path, self.sheet, self.headings = path, sheet, tuple(headings or names)
        self.columns = tuple(dict.fromkeys(name for name in names if name))
        counts = Counter(names)
        self._column_indices = {
            name: index if counts[name] == 1 else _DUPLICATE_COLUMN for index, name in enumerate(names)
        }
        self._names, self._delimiter, self._rows = names, delimiter, rows
        self._decimal_separators: dict[str, set[str]] = {}
        self._validated_time_columns: set[str] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator["TableRow"]:
        return (TableRow(self, line, cells) for line, cells in self._rows)

    def __getitem__(self, index: int) -> "TableRow":
        return TableRow(self, *self._rows[index])

    def get_cell(self, cells: Sequence[str], column: str) -> str:
        """Return the stripped text of `column` in the row `cells`, or "" if the column is absent."""
        column_index = self._column_indices.get(column)
        if column_index == _DUPLICATE_COLUMN:
            raise InputError(f"{self.path} has more than one column named {column}. Rename or delete one.")
        return "" if column_index is None or column_index >= len(cells) else cells[column_index].strip()

    def cells(self, column: str) -> list[str]:
        """Return the stripped text of `column` in every row."""
        if not self.get_cell(self._names, column):
            return [""] * len(self)
        column_index = self._column_indices[column]
        return [cells[column_index].strip() if column_index < len(cells) else "" for _, cells in self._rows]

    def numbers(self, column: str, *, whole: bool = False) -> list[float | None]:
        """Return `column` parsed as numbers, or as integers if `whole`. Blank cells are None.

        Each distinct cell value is parsed once.
        """
        cells, parse = self.cells(column), TableRow.integer if whole else TableRow.number
        values_by_cell: dict[str, float | None] = {}
        for index, cell in enumerate(cells):
            if cell not in values_by_cell:
                is_simple = SIMPLE_NUMBER.fullmatch(cell) and not (whole and "." in cell)
                values_by_cell[cell] = float(cell) if is_simple else parse(self[index], column)
        return [values_by_cell[cell] for cell in cells]

    def is_decimal_separator(self, separator: str, column: str) -> bool | None:
        """Return whether `separator` is the decimal separator of `column`, or None if that is ambiguous.

        It is inferred from the other numbers in `column`, or else from the delimiter. Other columns are
        ignored, because a note such as `11,9` is indistinguishable from a number.
        """
        if column not in self._decimal_separators:
            separators = {
                candidate for cell in set(self.cells(column)) if (candidate := infer_decimal_separator(cell))
            }
            # Numeric workbook cells are always formatted with a point, so only a comma is evidence.
            self._decimal_separators[column] = separators - {"."} if self.sheet else separators
        if len(separators := self._decimal_separators[column]) == 1:
            return separator in separators
        return True if separator == ("," if self._delimiter == ";" else ".") else None

    def validate_time_column(self, column: str) -> None:
        """Reject times that were typed as minutes:seconds and that a spreadsheet stored as hours:minutes.

        Only one unconverted time in 60 is an exact minute, so a fraction above 0.25 in `column` indicates
        conversion.
        """
        if column in self._validated_time_columns:
            return
        cells = self.cells(column)
        indices = [index for index, cell in enumerate(cells) if _EXACT_MINUTE.fullmatch(cell)]
        # In delimited text, a single value such as 0:05:00 is more likely to be intended as h:mm:ss.
        if len(indices) > max((len(cells) - cells.count("")) / 4, 0 if self.sheet else 1):
            raise InputError(
                f"{self[indices[0]].where}: the time is {cells[indices[0]]!r}, one of {len(indices)} whole "
                f"minutes in {column}. A spreadsheet takes a typed 1:23 for hours and minutes: write the "
                "times as seconds, such as 83."
            )
        self._validated_time_columns.add(column)


@dataclass(frozen=True, slots=True)
class TableRow:
    """A row of a `Table`.

    Each getter returns None for a blank cell or an absent column, and raises `InputError` for an invalid
    cell.
    """

    table: Table
    line: int
    cells: Sequence[str]

    @property
    def where(self) -> str:
        """The location for error messages, such as `hits.csv, row 7`. File lines are numbered from 1."""
        sheet = f", sheet {self.table.sheet!r}" if self.table.sheet else ""
        return f"{self.table.path}{sheet}, row {self.line}"

    def text(self, column: str) -> str | None:
        return unescape_formula(self.table.get_cell(self.cells, column)) or None

    def integer(self, column: str) -> int | None:
        if (cell := self._get_numeric_cell(column)) is None:
            return None
        value = self._parse_number(cell, column, is_integer=True)
        if value is None or not value.is_integer() or abs(value) >= _MAX_EXACT_INTEGER:
            raise self._build_cell_error(
                column, "expected an integer such as 1234. Correct or clear the cell."
            )
        return int(value)

    def number(self, column: str) -> float | None:
        if (cell := self._get_numeric_cell(column)) is None:
            return None
        if (value := self._parse_number(cell, column)) is None:
            raise self._build_cell_error(column, "expected a number such as 12.5. Correct or clear the cell.")
        return value

    def seconds(self, column: str) -> float | None:
        if (cell := self._get_numeric_cell(column)) is None:
            return None
        if self.table.sheet:
            self.table.validate_time_column(column)
        value = parse_clock(cell) if ":" in cell else self._parse_number(_SECONDS_UNIT.sub("", cell), column)
        if value is None:
            raise self._build_cell_error(
                column, "expected a time such as 83.5, 1:23.5 or 00:01:23.500. Correct or clear the cell."
            )
        return value

    def _get_numeric_cell(self, column: str) -> str | None:
        # Spreadsheets prefix an apostrophe to a number that is stored as text.
        cell = self.table.get_cell(self.cells, column).removeprefix("'")
        cell = cell if cell.isascii() else cell.translate(_TO_ASCII)
        return None if cell.lower() in MISSING_NUMBERS else cell

    def _parse_number(self, cell: str, column: str, is_integer: bool = False) -> float | None:
        if SIMPLE_NUMBER.fullmatch(cell):
            return float(cell)
        separator = find_ambiguous_separator(cell)
        is_decimal = self.table.is_decimal_separator(separator, column) if separator else True
        if not separator or is_decimal:
            return parse_number(cell)
        as_thousands = cell.replace(separator, "")
        if is_decimal is None and not (is_integer and not cell.endswith("000")):
            raise self._build_cell_error(
                column,
                f"that may mean {as_thousands} or {parse_number(cell):g}. Write {as_thousands} for the "
                f"first or {cell}0 for the second, or save the table without thousands separators.",
            )
        return float(as_thousands)

    def _build_cell_error(self, column: str, error_hint: str) -> InputError:
        value = truncate_text(self.table.get_cell(self.cells, column))
        return InputError(f"{self.where}: {column} is {value!r}; {error_hint}")
