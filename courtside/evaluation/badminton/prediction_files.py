"""Badminton prediction files: writing, reading in several formats, and matching entries to shots."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from courtside.data.scored_shots import LabeledShot, ScoredShots
from courtside.evaluation.shared.prediction_files import (
    TEXT_FIELDS,
    find_text_field,
    format_examples,
    format_problems,
    is_json_file,
    iter_json_items,
    normalize_entry_fields,
    unwrap_singleton,
    write_json_lines,
)
from courtside_core.errors import InputError
from courtside_core.shot_labels import SHOT_TYPES, parse_shot_type
from courtside_core.tables.header import normalize_heading
from courtside_core.tables.reader import read_table
from courtside_core.versions import FORMAT_VERSIONS
from dataset_scripts.json_files import convert_json
from modeling_bfmd.shot_vocabulary import find_shot_types

logger = logging.getLogger(__name__)

_KEY_FIELDS = ("shot_id", "frame", "image_id", "id")
# A shot id, or ("video" or "match", name, frame index).
ShotKey = str | tuple[str, str, int]


@dataclass(frozen=True)
class ShotPrediction:
    """A system's prediction for one shot."""

    text: str
    shot_type: str | None = None
    confidence: float | None = None


class ShotEntry(msgspec.Struct, kw_only=True):
    """One entry of a predictions file, before it is matched to a shot."""

    location: str
    text: str | None
    shot_type: str | None = None
    confidence: float | None = None
    shot_id: str | int | None = None
    video: str | None = None
    match: str | int | None = None
    frame: int | None = None
    image_id: str | int | None = None
    id: str | int | None = None
    system: str | None = None


def write_predictions(
    shots: Sequence[LabeledShot], path: Path, system: str, predictions: Sequence[ShotPrediction]
) -> None:
    """Write one JSONL line per shot, with the prediction and the reference."""
    lines = (
        {
            "format_version": FORMAT_VERSIONS["predictions"],
            "system": system,
            "shot_id": shot.shot_id,
            **asdict(prediction),
            "reference": shot.caption,
            "reference_type": shot.shot_type,
        }
        for shot, prediction in zip(shots, predictions, strict=True)
    )
    write_json_lines(path, lines)


def read_entries(path: Path) -> list[ShotEntry]:
    """Read the entries of a JSONL, JSON or table file, in file order."""
    entries = list(_iter_json_entries(path) if is_json_file(path) else _iter_table_entries(path))
    if not entries:
        raise InputError(f"{path} contains no predictions. Expected one for each scored shot.")
    return entries


def _iter_table_entries(path: Path) -> Iterator[ShotEntry]:
    string_columns = ("shot_type", "shot_id", "video", "match", "image_id", "id", "system")
    optional_columns = ["shot_type", "confidence", "video", "match", "system"]
    table = read_table(path, required=[TEXT_FIELDS, _KEY_FIELDS], optional=optional_columns)
    text_column = find_text_field(table.columns, path)
    for row in table:
        yield ShotEntry(
            location=row.where,
            text=row.text(text_column),
            frame=row.integer("frame"),
            confidence=row.number("confidence"),
            **{name: row.text(name) for name in string_columns},
        )


def _iter_json_entries(path: Path) -> Iterator[ShotEntry]:
    for value_location, value in iter_json_items(path):
        for location, item in _expand_id_mapping(value, value_location):
            yield convert_json(
                normalize_entry_fields(item, location, "predictions", "a shot_id and a text"),
                ShotEntry,
                location,
            )


def _expand_id_mapping(value: Any, location: str) -> list[tuple[str, Any]]:
    """Return (location, entry) for each item if `value` maps shot ids to predictions, else for `value`."""
    if not isinstance(value, dict) or any(
        normalize_heading(name) in TEXT_FIELDS + _KEY_FIELDS for name in value
    ):
        return [(location, value)]
    item_by_id = {key: unwrap_singleton(item) for key, item in value.items()}
    return [
        (f"{location}, key {key!r}", {**(item if isinstance(item, dict) else {"text": item}), "shot_id": key})
        for key, item in item_by_id.items()
    ]


def match_predictions(path: Path, entries: Sequence[ShotEntry], scored: ScoredShots) -> list[ShotPrediction]:
    """Return one prediction per scored shot, in order. Entries for the split's excluded shots are skipped.

    Raises:
        InputError: An entry is unknown, ambiguous or repeated, or a shot has none. Scores on a subset of the
            shots would not be comparable.
    """
    ids_by_key = defaultdict(list)
    for shot in scored.shots + scored.excluded_shots:
        for key in _build_shot_keys(shot):
            ids_by_key[key].append(shot.shot_id)

    entry_by_shot: dict[str, ShotEntry] = {}
    unknown_keys, repeated_ids = [], []
    for entry in entries:
        key = _build_entry_key(entry)
        ids = ids_by_key.get(key, [])
        if len(ids) > 1:
            raise InputError(
                f"{entry.location}: {_format_key(key)} matches several shots: {format_examples(ids)}. "
                "Add a shot_id."
            )
        if not ids:
            unknown_keys.append(f"{_format_key(key)} ({entry.location})")
        elif entry_by_shot.setdefault(ids[0], entry) is not entry:
            repeated_ids.append(f"{ids[0]} ({entry.location})")
    missing_ids = [shot.shot_id for shot in scored.shots if shot.shot_id not in entry_by_shot]

    problems = {
        f"Not in the {scored.split} split": unknown_keys,
        "Repeated": repeated_ids,
        "Missing": missing_ids,
    }
    if details := format_problems(problems):
        raise InputError(
            f"{path} must contain one prediction for each of the {len(scored.shots)} scored shots of the "
            f"{scored.split} split. Correct the file, or choose its --split.{details}"
        )
    if excluded_count := len(entry_by_shot) - len(scored.shots):
        logger.info(
            "%s: %d predictions are for shots with no caption or of another discipline", path, excluded_count
        )
    return [_build_prediction(entry_by_shot[shot.shot_id]) for shot in scored.shots]


def _build_shot_keys(shot: LabeledShot) -> set[ShotKey]:
    keys: set[ShotKey] = {shot.shot_id, ("match", _normalize_match_name(shot.match), shot.frame)}
    if shot.video:
        video = PureWindowsPath(shot.video)
        keys |= {("video", video.name, shot.frame), ("video", video.stem, shot.frame)}
    return keys


def _build_entry_key(entry: ShotEntry) -> ShotKey:
    if entry.shot_id is not None:
        return str(entry.shot_id).strip()
    if entry.frame is not None and entry.video:
        # Compare file names only: directories differ between systems. PureWindowsPath accepts both slashes.
        return "video", PureWindowsPath(entry.video.strip()).name, entry.frame
    if entry.frame is not None and entry.match is not None:
        return "match", _normalize_match_name(str(entry.match)), entry.frame
    # These fields have the lowest priority, because they are often row indices.
    if (other_id := entry.id if entry.image_id is None else entry.image_id) is not None:
        return str(other_id).strip()
    raise InputError(
        f"{entry.location} does not identify a shot. Add a shot_id, or a frame with its video or match."
    )


def _normalize_match_name(name: str) -> str:
    """Strip leading zeros, because spreadsheets save the match `0011` as `11`."""
    return name.strip().lstrip("0")


def _build_prediction(entry: ShotEntry) -> ShotPrediction:
    text, label = entry.text or "", (entry.shot_type or "").strip()
    if not label:
        return ShotPrediction(text, next(iter(find_shot_types(text)), None), entry.confidence)
    if (shot_type := parse_shot_type(label)) is None:
        raise InputError(
            f"{entry.location}: shot_type is {label!r}; expected one of {', '.join(SHOT_TYPES)}. "
            "Correct it, or leave it blank to take the first type that the text names."
        )
    return ShotPrediction(text, shot_type, entry.confidence)


def _format_key(key: ShotKey) -> str:
    return repr(key) if isinstance(key, str) else "{} {!r}, frame {}".format(*key)
