"""Labeled clips, the directories that hold them, and seeded sampling."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from courtside_core.errors import InputError
from courtside_core.tables.reader import read_table

SPLITS = ("validation", "train", "test")

LabelsT = TypeVar("LabelsT")


@dataclass(frozen=True)
class DataDirectories:
    """`data` contains all labels and some videos; each `*_videos` is a complete video set or None."""

    data: Path
    aicup_videos: Path | None = None
    bard_videos: Path | None = None


@dataclass(frozen=True)
class ClipInputs:
    """The files that a system receives. They include no label."""

    video: Path
    log: Path | None = None


@dataclass(frozen=True)
class LabeledClip(Generic[LabelsT]):
    """A labeled clip. `name` is unique in its dataset."""

    name: str
    split: str
    inputs: ClipInputs
    labels: LabelsT
    venue: str | None = None


def read_labels(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """Return the `columns` of each row of the label table at `path`. A blank cell is an empty string."""
    return [{column: row.text(column) or "" for column in columns} for row in read_table(path, columns)]


def sample_clips(
    clips: Sequence[LabeledClip[LabelsT]], limit: int | None, seed: int
) -> list[LabeledClip[LabelsT]]:
    """Return at most `limit` clips, sorted by name.

    Clips are ranked by a hash of `seed` and their name, so a sample is the same on every platform and
    is contained in the sample of any larger `limit`.
    """
    ranked_clips = sorted(clips, key=lambda clip: hashlib.sha256(f"{seed}/{clip.name}".encode()).digest())
    return sorted(ranked_clips[:limit], key=lambda clip: clip.name)


def validate_inputs(clips: Sequence[LabeledClip[LabelsT]]) -> None:
    """Raise `InputError` if an input file of `clips` is missing."""
    paths = [path for clip in clips for path in (clip.inputs.video, clip.inputs.log) if path]
    if missing_paths := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"{len(missing_paths)} of {len(paths)} input files are missing, such as {missing_paths[0]}. "
            "Expected the layout in docs/results.md; check --data, --aicup-videos and --bard-videos."
        )
