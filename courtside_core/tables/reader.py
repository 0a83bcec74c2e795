"""The reader for user-supplied tables, in the formats that spreadsheets write."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.files import PathLike, read_text

from .header import (
    MAX_ROWS_ABOVE_HEADER,
    ColumnSpecs,
    HeaderCandidate,
    find_header,
    find_text_header,
    resolve_column_names,
    select_header,
    truncate_text,
    validate_header,
    validate_spelling,
)
from .table import Table
from .workbooks import WORKBOOK_SUFFIX, iter_sheets

# Extensions by which callers identify tables. `read_table` reads any other extension as delimited text.
TABLE_SUFFIXES = (".csv", ".tsv", WORKBOOK_SUFFIX)

# Tracks for two hours at 60 fps take about 430,000 rows and 25 MB.
MAX_TABLE_BYTES = 100_000_000
MAX_TABLE_ROWS = 2_000_000
# With poses, those tracks have 47 million cells. The `csv` module limits one cell to 131,072 characters.
MAX_TABLE_CELLS = 60_000_000
MAX_COLUMNS = 16_384
_MAX_INTERNED_CELLS = 200_000
_ENCODING_HINT = "In a spreadsheet, save it as 'CSV UTF-8' or as .xlsx."


def read_table(
    path: PathLike,
    required: ColumnSpecs,
    *,
    optional: ColumnSpecs = (),
    aliases: Mapping[str, str] | None = None,
    max_bytes: int = MAX_TABLE_BYTES,
) -> Table:
    """Read an `.xlsx` workbook, or UTF-8 text delimited by commas, semicolons or tabs.

    The header is the first row that has all `required` columns. Rows above it, blank rows and repeated
    headers are skipped. In a workbook, exactly one visible sheet must have that header and data rows.

    Args:
        path: The file to read.
        required: The column names that the header must have. A tuple matches any one of its names.
        optional: The other columns that the caller reads. A misspelling of an absent one is an error.
        aliases: Maps alternative headings to column names. An alias applies only if its column is absent.
        max_bytes: The maximum file size, and the maximum decompressed size of a workbook.
    """
    path = Path(path)
    read_file = _read_workbook if path.suffix.lower() == WORKBOOK_SUFFIX else _read_delimited_text
    table = read_file(path, required, aliases or {}, max_bytes)
    validate_spelling(
        path, [name for name in table.columns if name not in (aliases or {})], required, optional
    )
    return table


def read_columns(path: PathLike, required: ColumnSpecs) -> tuple[str, ...]:
    """Return the column names of the table at `path`. The rows of delimited text are not parsed."""
    path = Path(path)
    if path.suffix.lower() == WORKBOOK_SUFFIX:
        return read_table(path, required).columns
    text = read_text(path, MAX_TABLE_BYTES, _ENCODING_HINT)
    header = validate_header(path, find_text_header(text, required, {}), required)
    return tuple(filter(None, resolve_column_names(header.cells, {})))


def _read_workbook(path: Path, required: ColumnSpecs, aliases: Mapping[str, str], max_bytes: int) -> Table:
    headers, tables = [], []
    for sheet, sheet_rows in iter_sheets(path, max_bytes):
        numbered_rows = enumerate(sheet_rows, 1)
        first_rows = list(islice(numbered_rows, MAX_ROWS_ABOVE_HEADER + 1))
        headers.append(header := find_header(first_rows, ",", required, aliases))
        if header and not header.missing:
            rows = _collect_rows(chain(first_rows[header.line :], numbered_rows), header)
            tables.append(
                Table(path, resolve_column_names(header.cells, aliases), ",", rows, sheet, header.cells)
            )
    validate_header(path, select_header(headers), required)
    populated_tables = [table for table in tables if len(table)]
    if len(populated_tables) > 1:
        raise InputError(
            f"{path} has {len(populated_tables)} sheets with the expected columns "
            f"({truncate_text(', '.join(repr(table.sheet) for table in populated_tables))}), so it is "
            "ambiguous which to read. Hide or delete the others, or save one sheet as its own file."
        )
    return (populated_tables or tables)[0]


def _read_delimited_text(
    path: Path, required: ColumnSpecs, aliases: Mapping[str, str], max_bytes: int
) -> Table:
    text = read_text(path, max_bytes, _ENCODING_HINT)
    header = validate_header(path, find_text_header(text, required, aliases), required)
    _validate_size(path, text, header.delimiter, header.cells)
    # Wrap UTF-8 bytes, because StringIO would allocate four bytes per character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    del text
    rows = _collect_rows(_parse_lines(path, islice(lines, header.line, None), header), header)
    return Table(
        path, resolve_column_names(header.cells, aliases), header.delimiter, rows, headings=header.cells
    )


def _parse_lines(
    path: Path, lines: Iterable[str], header: HeaderCandidate
) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the cells of each row in `lines`, which follow `header`."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line_number, column_count = header.line + 1, len(header.cells)
    try:
        for cells in reader:
            if len(cells) > column_count:
                if "".join(cells[column_count:]).strip():
                    raise InputError(
                        f"{path}, row {line_number} has {len(cells)} cells, but the header has "
                        f"{column_count}. Quote any cell that contains {header.delimiter!r}, or name the "
                        "extra column."
                    )
                del cells[column_count:]
            yield line_number, cells
            line_number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {line_number} cannot be split into cells ({error}). Check for an unbalanced quote."
        ) from error


def _collect_rows(
    rows: Iterable[tuple[int, list[str]]], header: HeaderCandidate
) -> list[tuple[int, Sequence[str]]]:
    """Return `rows` without blank rows and repeats of `header`."""
    data_rows: list[tuple[int, Sequence[str]]] = []
    # Cell values repeat. Without interning, their strings would use most of the memory.
    interned_cells: dict[str, str] = {}
    for line_number, cells in rows:
        if "".join(cells).strip() and cells != header.cells:
            data_rows.append((line_number, tuple(map(interned_cells.setdefault, cells, cells))))
        if len(interned_cells) > _MAX_INTERNED_CELLS:
            interned_cells.clear()
    return data_rows


def _validate_size(path: Path, text: str, delimiter: str, header: list[str]) -> None:
    """Check the table limits on the raw `text`, before memory is allocated for cells."""
    row_count = max(text.count("\n"), text.count("\r"))
    for unit, count, limit in (
        ("rows", row_count, MAX_TABLE_ROWS),
        ("columns", len(header), MAX_COLUMNS),
        ("cells", row_count + text.count(delimiter), MAX_TABLE_CELLS),
    ):
        if count > limit:
            raise InputError(f"{path} has more than {limit:,} {unit}, the limit. Split the table.")
