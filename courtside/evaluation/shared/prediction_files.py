"""Reading, writing and error reporting common to the prediction files of both sports."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from courtside_core.errors import InputError
from courtside_core.files import read_text, write_file_atomically
from courtside_core.tables.header import normalize_heading
from courtside_core.tables.reader import TABLE_SUFFIXES
from courtside_core.versions import validate_format_version

# File size limit. For comparison, predictions for BFMD's 11,301 shots take about 8 MB.
MAX_JSON_BYTES = 100_000_000
EXTENSIONS = (".jsonl", ".json", *TABLE_SUFFIXES)
TEXT_FIELDS = ("text", "caption", "prediction")
_LIST_FIELDS = ("predictions", "results", "annotations")
_MAX_EXAMPLES = 5
_VALUE_START = re.compile(r"\S")


def write_json_lines(path: Path, lines: Iterable[dict[str, Any]]) -> None:
    """Write `lines` atomically as JSONL, with no header, so that any JSONL reader can open the file."""
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.Encoder().encode_lines(lines))


def is_json_file(path: Path) -> bool:
    """Return whether `path` is JSON or JSONL rather than a table. Raise `InputError` for other suffixes."""
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(f"{path} is not a predictions file: expected one of {', '.join(EXTENSIONS)}.")
    return path.suffix.lower().startswith(".json")


def find_text_field(names: Iterable[str], location: object) -> str:
    text_fields = [name for name in names if name in TEXT_FIELDS]
    # Of two text fields, one is usually the reference, and selecting it would produce perfect scores.
    if len(text_fields) != 1:
        raise InputError(
            f"{location} has {' and '.join(text_fields) or 'no text'}; expected exactly one of "
            f"{', '.join(TEXT_FIELDS)}, with the predicted caption. Rename or remove the others."
        )
    return text_fields[0]


def iter_json_items(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield (location, item) for each top-level value, flattening lists, also under `_LIST_FIELDS`."""
    for line_number, value in _iter_json_values(path):
        if isinstance(value, dict):
            value = next((value[name] for name in _LIST_FIELDS if name in value), value)
        if isinstance(value, list):
            yield from (
                (f"{path}, line {line_number}, entry {entry_number}", item)
                for entry_number, item in enumerate(value, 1)
            )
        else:
            yield f"{path}, line {line_number}", value


def normalize_entry_fields(item: Any, location: str, format_name: str, expected: str) -> dict[str, Any]:
    """Return the fields of `item` with snake_case keys, and its caption under `text`.

    Args:
        item: A decoded JSON value.
        location: The file and line, for error messages.
        format_name: The key in `FORMAT_VERSIONS` to validate a `format_version` field against.
        expected: A description of the required fields, for error messages.
    """
    if not isinstance(item, dict):
        raise InputError(f"{location} is {item!r:.60}; expected an object with {expected}.")
    fields = {normalize_heading(name): content for name, content in item.items()}
    if "format_version" in fields:
        validate_format_version(format_name, fields["format_version"], location)
    return {
        **fields,
        "text": unwrap_singleton(fields[find_text_field(fields, location)]),
        "location": location,
    }


def format_examples(names: Sequence[str]) -> str:
    """Join the first `_MAX_EXAMPLES` of `names` for an error message."""
    return "; ".join(names[:_MAX_EXAMPLES]) + ("; ..." if len(names) > _MAX_EXAMPLES else "")


def format_problems(problems: dict[str, list[str]]) -> str:
    """Format one indented line per non-empty category in `problems`, to append to an error message."""
    return "".join(
        f"\n  {category} ({len(cases)}): {format_examples(cases)}"
        for category, cases in problems.items()
        if cases
    )


def unwrap_singleton(value: Any) -> Any:
    """Unwrap a one-element list, the form in which pycocoevalcap takes each caption."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _iter_json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield (line number, value) for each top-level value. JSONL files are often named `.json` too."""

    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            repeated_key = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {repeated_key!r} more than once in one object. Keep one.")
        return members

    text = read_text(path, MAX_JSON_BYTES, "Save it as UTF-8.")
    # Python and pandas write missing values as NaN.
    decoder = json.JSONDecoder(object_pairs_hook=reject_duplicate_keys, parse_constant=lambda _: None)
    line_number, start, end = 1, 0, 0
    while match := _VALUE_START.search(text, end):
        line_number, start = line_number + text.count("\n", start, match.start()), match.start()
        try:
            value, end = decoder.raw_decode(text, start)
            msgspec.json.encode(value)  # Rejects lone surrogates, which cannot be tokenized or saved.
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON or JSONL: {error}. Write it again.") from error
        yield line_number, value
