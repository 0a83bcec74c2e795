"""Conversion of the records in a provider's JSON file to a table."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from courtside_core.errors import InputError
from courtside_core.tables.header import normalize_heading
from courtside_core.tables.reader import MAX_TABLE_ROWS
from courtside_core.tables.table import Table
from dataset_scripts.json_files import read_json

Record = Mapping[str, Any]

_MAX_DEPTH = 6
# Records are expanded to flat dictionaries in batches of this size, which bounds the additional memory.
_BATCH_SIZE = 5_000
# Object keys that apply to all nested records. data.nba.com uses `gid` and `p`.
_CONTEXT_KEYS = {"gameId": "gameId", "teamTricode": "teamTricode", "gid": "gameId", "p": "period"}
# An array element with one of these keys is a container of records: a table, a period or a game.
_CONTAINER_KEYS = frozenset({"headers", "pla", "game", "g", "plays", "actions", "resultSets"})


class _EspnTeam(msgspec.Struct, rename="camel"):
    id: int | str
    abbreviation: str | None = None
    location: str | None = None
    name: str | None = None


class _EspnCompetitor(msgspec.Struct, rename="camel"):
    home_away: str
    team: _EspnTeam


class _EspnCompetition(msgspec.Struct):
    id: int | str
    competitors: list[_EspnCompetitor]


class _EspnHeader(msgspec.Struct):
    competitions: list[_EspnCompetition]


@lru_cache(maxsize=1024)
def normalize_column_name(name: str) -> str:
    """Return a key that is equal for `scoreHome`, `score_home` and `SCOREHOME`."""
    return normalize_heading(name).replace("_", "")


def read_json_table(path: Path, required: Sequence[Sequence[str]], columns: Collection[str]) -> Table | None:
    """Read `columns` of the records that have a key from each group in `required`; None if none do."""
    required_keys = [set(map(normalize_column_name, names)) for names in required]
    names_by_key = {normalize_column_name(name): name for name in sorted(columns)}
    cells: dict[str, list[str]] = {}
    interned_cells: dict[str, str] = {}
    row_count = 0
    for context, records in _iter_batches(read_json(path), {}, 0):
        keys = {normalize_column_name(key): key for key in sorted(set(context).union(*records))}
        if any(choices.isdisjoint(keys) for choices in required_keys):
            continue
        if row_count + len(records) > MAX_TABLE_ROWS:
            raise InputError(f"{path} has more than {MAX_TABLE_ROWS:,} records, the limit. Split the file.")
        for normalized_key in keys.keys() & names_by_key.keys():
            key = keys[normalized_key]
            default = context.get(key)
            batch = ["" if (value := record.get(key, default)) is None else str(value) for record in records]
            if (name := names_by_key[normalized_key]) not in cells:
                cells[name] = [""] * row_count
            cells[name] += map(interned_cells.setdefault, batch, batch)
        row_count += len(records)
        for column in cells.values():
            column.extend([""] * (row_count - len(column)))
    rows = list(enumerate(zip(*cells.values(), strict=True), 1))
    return Table(path, list(cells), ",", rows) if rows else None


def _iter_batches(value: Any, context: Record, depth: int) -> Iterator[tuple[Record, list[Record]]]:
    """Yield (context, records) batches from `value`, with the game, team and period of the enclosing objects.

    The search is recursive, because each provider and client library nests the records differently.
    """
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        yield from _iter_array_batches(value, context, depth)
    elif isinstance(value, dict):
        context = {**context, **_get_context(value)}
        headers, rows = value.get("headers", value.get("columns")), value.get("rowSet", value.get("data"))
        if isinstance(headers, list) and isinstance(rows, list):
            names = [str(header) for header in headers]
            records = (dict(zip(names, row, strict=False)) for row in rows if isinstance(row, list))
            while batch := list[Record](islice(records, _BATCH_SIZE)):
                yield context, batch
        for key, child in value.items():
            if key != "rowSet":
                yield from _iter_batches(child, context, depth + 1)


def _iter_array_batches(
    array: list[Any], context: Record, depth: int
) -> Iterator[tuple[Record, list[Record]]]:
    for start in range(0, len(array), _BATCH_SIZE):
        records: list[Record] = []
        for item in array[start : start + _BATCH_SIZE]:
            if isinstance(item, dict) and not item.keys().isdisjoint(_CONTAINER_KEYS):
                yield from _iter_batches(item, context, depth + 1)
            elif isinstance(item, dict):
                records.append(dict(_flatten_record(item)) if isinstance(item.get("clock"), dict) else item)
        if records:
            yield context, records


def _flatten_record(value: Any, prefix: str = "", depth: int = 0) -> Iterable[tuple[str, Any]]:
    """Yield (path, value) for ESPN's nested fields, with paths such as `participants.0.athlete.id`."""
    if depth < _MAX_DEPTH and isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(islice(value, 3)):
            yield from _flatten_record(child, f"{prefix}.{key}" if prefix else str(key), depth + 1)
    else:
        yield prefix, value


def _get_context(value: Record) -> dict[str, Any]:
    context = {name: value[key] for key, name in _CONTEXT_KEYS.items() if key in value}
    # `gcode` is the date, the away team and the home team, as in `20161130/WASOKC`.
    if isinstance(code := value.get("gcode"), str) and len(teams := code.partition("/")[2]) == 6:
        context |= {"away_team": teams[:3], "home_team": teams[3:]}
    with suppress(msgspec.ValidationError):
        for competition in msgspec.convert(value.get("header"), _EspnHeader).competitions[:1]:
            context["gameId"] = competition.id
            for competitor in competition.competitors:
                side, team = competitor.home_away, competitor.team
                context |= {f"{side}_team_id": team.id, f"{side}_team_abbrev": team.abbreviation}
                context |= {f"{side}_team_name": team.location, f"{side}_team_mascot": team.name}
    return context
