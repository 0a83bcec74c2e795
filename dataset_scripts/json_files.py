"""Typed JSON decoding, with errors that name the file and the invalid field."""

import codecs
from pathlib import Path
from typing import Any

import msgspec

from courtside_core.errors import InputError
from courtside_core.files import read_bytes

# The label files of a match take a few megabytes. Track files have a separate limit.
MAX_JSON_BYTES = 200_000_000


def read_json(path: Path, schema: Any = Any, *, max_bytes: int = MAX_JSON_BYTES) -> Any:
    """Read the UTF-8 JSON file at `path` as the type `schema`."""
    return decode_json(read_bytes(path, max_bytes).removeprefix(codecs.BOM_UTF8), schema, path)


def decode_json(data: bytes | msgspec.Raw, schema: Any, location: object) -> Any:
    """Decode the JSON `data` as the type `schema`. Numbers may be quoted; errors name `location`."""
    try:
        return msgspec.json.decode(data, type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise _build_schema_error(location, error) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{location} is not valid UTF-8 JSON: {error}. Export it as UTF-8, with null instead of NaN."
        ) from error


def convert_json(value: object, schema: Any, location: object) -> Any:
    """Convert the decoded JSON `value` to the type `schema`. Errors name `location`."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise _build_schema_error(location, error) from error


def unwrap_singleton(value: Any, location: object) -> Any:
    """Return the only item of `value` if it is a list, else `value` itself."""
    if not isinstance(value, list):
        return value
    if len(value) != 1:
        raise InputError(f"{location} lists {len(value)} entries; expected one. Keep one match in each file.")
    return value[0]


def _build_schema_error(location: object, error: Exception) -> InputError:
    return InputError(f"{location} does not have the expected layout: {error}. Correct that entry.")
