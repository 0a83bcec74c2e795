"""Reading records from JSON Lines files and tables."""

import json
import math
from collections.abc import Iterator
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from courtside_core.errors import InputError
from courtside_core.files import PathLike, read_text
from courtside_core.records import TimedRecord
from courtside_core.tables.reader import MAX_TABLE_BYTES, TABLE_SUFFIXES, read_table
from courtside_core.tables.table import Table, TableRow
from courtside_core.versions import validate_format_version

from .formats import LIST_SEPARATOR, VERSION_FIELD

RecordT = TypeVar("RecordT", bound=TimedRecord)
_TYPE_DESCRIPTIONS = {int: "an integer", float: "a number", str: "text", tuple: "a list of names"}


def read_records(path: PathLike, record_type: type[RecordT]) -> list[RecordT]:
    """Read the records of `record_type` from a `.jsonl` file or a table.

    A file without `format_version` is read as version 1.
    """
    path = Path(path)
    field_types = {
        name: (tuple,) if get_origin(hint) is tuple else get_args(hint) or (hint,)
        for name, hint in get_type_hints(record_type).items()
    }
    if path.suffix.lower() == ".jsonl":
        rows = _iter_json_rows(path)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        rows = _iter_table_rows(path, record_type, field_types)
    else:
        raise InputError(f"{path} cannot be read as records; expected a .jsonl, .csv or .xlsx file.")
    return [
        record_type(
            **{
                name: _validate_value(values.get(name), field_types[name], name, location)
                for name in field_types
            }
        )
        for location, values in rows
    ]


def _iter_json_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for line_number, line in enumerate(read_text(path, MAX_TABLE_BYTES, "Save it as UTF-8.").split("\n"), 1):
        if not line.strip():
            continue
        location = f"{path}, line {line_number}"
        try:
            values = json.loads(line)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise InputError(f"{location} is not a valid JSON object. Correct or delete the line.")
        validate_format_version("records", values.get(VERSION_FIELD, 1), path)
        yield location, values


def _iter_table_rows(
    path: Path, record_type: type[TimedRecord], field_types: dict[str, tuple[type, ...]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    required = [field.name for field in fields(record_type) if field.default is MISSING]
    try:
        table = read_table(path, required, optional=list(field_types))
    except InputError as column_error:
        # A newer format may have different columns; in that case, report the version instead.
        try:
            table = read_table(path, [VERSION_FIELD])
        except InputError:
            raise column_error from None
        _check_versions(table)
        raise
    _check_versions(table)
    for row in table:
        yield row.where, {name: _parse_cell(row, name, field_types[name]) for name in field_types}


def _check_versions(table: Table) -> None:
    for version in {row.integer(VERSION_FIELD) for row in table} - {None}:
        validate_format_version("records", version, table.path)


def _parse_cell(row: TableRow, name: str, types: tuple[type, ...]) -> object:
    if int in types:
        return row.integer(name)
    if float in types:
        return row.seconds(name) if name.endswith("_s") else row.number(name)
    if tuple in types:
        return [item.strip() for item in (row.text(name) or "").split(LIST_SEPARATOR.strip()) if item.strip()]
    return row.text(name) or (None if type(None) in types else "")


def _validate_value(value: Any, types: tuple[type, ...], name: str, location: str) -> object:
    if type(value) is int and float in types and abs(value) < 2**53:
        return float(value)
    if type(value) is float and int in types and value.is_integer():
        return int(value)  # pandas stores an integer column with missing values as floats.
    if tuple in types and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    if type(value) not in types or (isinstance(value, float) and not math.isfinite(value)):
        actual = "missing" if value is None else repr(value)[:80]
        raise InputError(
            f"{location}: {name} is {actual}; expected {_TYPE_DESCRIPTIONS[types[0]]}. Correct the record."
        )
    return value
