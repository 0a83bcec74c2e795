"""Format-independent hit list entries, and the merging of entries that describe the same hit."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.shot_labels import SHOT_TYPES, Hit, normalize_label
from courtside_core.tables.misspellings import find_intended_name
from dataset_scripts.badminton.limits import validate_hit_count

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HitEntry:
    """A hit at `location` in its file. `time_s` and `shot_type` distinguish duplicates from other hits."""

    location: str
    hit: Hit
    time_s: float | None = None
    shot_type: str | None = None


def merge_entries(entries: Iterable[HitEntry], path: Path) -> list[Hit]:
    """Return the hits in frame order. Entries on one frame are merged; conflicts raise `InputError`."""
    entries_by_frame: dict[int, HitEntry] = {}
    entry_count = 0
    for entry_count, entry in enumerate(entries, 1):
        validate_hit_count(entry_count, path)
        existing_entry = entries_by_frame.get(entry.hit.frame)
        entries_by_frame[entry.hit.frame] = _merge_pair(existing_entry, entry) if existing_entry else entry
    if entry_count > len(entries_by_frame):
        logger.info(
            "%s: %d entries describe %d hits; duplicates are merged.",
            path,
            entry_count,
            len(entries_by_frame),
        )
    return [entries_by_frame[frame].hit for frame in sorted(entries_by_frame)]


def _merge_pair(existing_entry: HitEntry, new_entry: HitEntry) -> HitEntry:
    values = _get_known_values(existing_entry)
    for name, value in _get_known_values(new_entry).items():
        if values.setdefault(name, value) != value:
            raise InputError(
                f"{new_entry.location}: the hit on frame {new_entry.hit.frame} has {name} {value!r}, but "
                f"{values[name]!r} in {existing_entry.location}. Two hits cannot share a frame: correct the "
                "time of one, or delete it."
            )
    time_s, shot_type = values.pop("time_s", None), values.pop("shot_type", None)
    return replace(existing_entry, hit=Hit(**values), time_s=time_s, shot_type=shot_type)


def _get_known_values(entry: HitEntry) -> dict:
    values = vars(entry.hit) | {"time_s": entry.time_s, "shot_type": entry.shot_type}
    return {name: value for name, value in values.items() if value is not None}


def report_ignored_labels(labels: Iterable[str], path: Path) -> None:
    """Log the `labels` that are not hits. A misspelled shot type raises, because its hit would be lost."""
    distinct_labels = sorted(set(labels))
    for label in distinct_labels:
        if intended_type := find_intended_name(normalize_label(label), SHOT_TYPES):
            raise InputError(
                f"{path} has marks labeled {label!r}. Is that a misspelling of {intended_type}? Correct it "
                "or, if those marks are not hits, give them a clearly different label."
            )
    if distinct_labels:
        logger.warning(
            "%s: marks labeled %s are skipped. To caption one, label it `hit` or with a shot type.",
            path,
            ", ".join(map(repr, distinct_labels[:20])),
        )
