"""A reader that converts the sheets of an `.xlsx` workbook to rows of text cells, as in a CSV file."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from courtside_core.errors import InputError, MissingExtraError
from courtside_core.files import read_bytes

from .cells import find_ambiguous_separator

WORKBOOK_SUFFIX = ".xlsx"
# Calamine allocates 32 bytes for every cell of a sheet's bounding rectangle, blank or not.
MAX_SHEET_CELLS = 10_000_000

# A cell that has only a style is a self-closing element, which calamine skips.
_CELL_REFERENCE = re.compile(rb"""r=["']([A-Z]{1,7})(\d{1,10})["'][^>/]*>""")
_SHARED_STRING_END = re.compile(rb"</(?:\w+:)?si>")
_SHARED_STRING_INDEX = re.compile(rb"""t=["']s["'][^>/]*>\s*<(?:\w+:)?v>(\d{1,10})<""")
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def iter_sheets(path: Path, max_bytes: int) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the name and the rows, from row 1, of each visible worksheet that has content.

    `max_bytes` limits both the file and its decompressed content.
    """
    # Imported here, so that only workbooks require python-calamine.
    try:
        import python_calamine as calamine
    except ImportError as error:
        raise MissingExtraError(
            f"Reading {path} requires python-calamine. Run `pip install python-calamine`, or save it as CSV."
        ) from error

    file = io.BytesIO(read_bytes(path, max_bytes))
    try:
        _validate_size(path, zipfile.ZipFile(file), max_bytes)
        file.seek(0)
        workbook = calamine.load_workbook(file)
        for metadata in workbook.sheets_metadata:
            is_worksheet = metadata.typ == calamine.SheetTypeEnum.WorkSheet
            if is_worksheet and metadata.visible == calamine.SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                if sheet.start is not None:
                    rows = sheet.iter_rows(preserve_errors=True)
                    yield sheet.name, (list(map(_format_cell, row)) for row in rows)
    except InputError:
        raise
    except (calamine.CalamineError, *_ARCHIVE_ERRORS) as error:
        raise InputError(
            f"{path} is not a readable .xlsx workbook ({error}). Open it in a spreadsheet and save it as "
            ".xlsx without a password, or as 'CSV UTF-8'."
        ) from error


def _validate_size(path: Path, archive: zipfile.ZipFile, max_bytes: int) -> None:
    """Check the limits before calamine runs, because a failed allocation there aborts the process."""
    size_error = InputError(
        f"{path} is larger than {max_bytes // 10**6} MB when decompressed, the limit. Save the table as "
        "'CSV UTF-8', which is smaller, or split it."
    )
    parts = [part for part in archive.infolist() if part.filename.lower().endswith((".xml", ".rels"))]
    if sum(part.file_size for part in parts) > max_bytes:
        raise size_error
    string_sizes: list[int] = []
    string_counts: Counter[bytes] = Counter()
    for part in parts:
        with archive.open(part) as file:
            content = file.read(part.file_size + 1)
        if part.filename.lower().endswith("sharedstrings.xml"):
            string_sizes = list(map(len, _SHARED_STRING_END.split(content)))
        else:
            _validate_sheet_extent(path, content)
            string_counts.update(match[1] for match in _SHARED_STRING_INDEX.finditer(content))
    # The file stores a repeated string once, but calamine copies it into each cell.
    counts = ((int(index), count) for index, count in string_counts.items())
    if sum(string_sizes[index] * count for index, count in counts if index < len(string_sizes)) > max_bytes:
        raise size_error


def _validate_sheet_extent(path: Path, content: bytes) -> None:
    columns, rows = {b"A"}, {b"1"}
    for match in _CELL_REFERENCE.finditer(content):
        columns.add(match[1])
        rows.add(match[2])
    last_column, row_count = max(columns, key=lambda name: (len(name), name)), max(map(int, rows))
    column_count = sum(26**power * (letter - ord("@")) for power, letter in enumerate(last_column[::-1]))
    if row_count * column_count > MAX_SHEET_CELLS:
        raise InputError(
            f"{path} has a sheet that extends to column {last_column.decode()} and row {row_count:,}: more "
            f"than {MAX_SHEET_CELLS:,} cells, the limit. Delete unused cells, or save it as 'CSV UTF-8'."
        )


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # Spreadsheets keep 15 significant digits. A fourth decimal stops 1.234 from being read as 1234.
        text = f"{value:.15g}"
        return f"{text}0" if find_ambiguous_separator(text) else text
    if isinstance(value, time):
        return _format_duration(datetime.combine(datetime.min, value) - datetime.min)
    if isinstance(value, timedelta):
        return _format_duration(value)
    # The remaining types are dates and cell errors, such as #DIV/0!.
    return str(getattr(value, "value", value))


def _format_duration(duration: timedelta) -> str:
    """Format `duration` as a spreadsheet displays it: `0:01:23`, or `01:23.5` with a fraction."""
    seconds, milliseconds = divmod(round(abs(duration).total_seconds() * 1000), 1000)
    text = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    if milliseconds:
        text = f"{text}.{milliseconds:03}".rstrip("0").removeprefix("0:")
    return f"-{text}" if duration < timedelta(0) else text
