"""FineBadminton's rallies as labeled clips."""

import tempfile
from collections import defaultdict
from pathlib import Path

from courtside.bundled.rebuild.sources import get_split
from dataset_scripts.badminton import convert_finebadminton
from dataset_scripts.folder import open_dataset
from dataset_scripts.rows import DatasetRow

from .clips import ClipInputs, DataDirectories, LabeledClip
from .shot_metrics import HitLabel

# The rallies whose first hit is shown only in close-up.
_CLOSE_UP_SERVES = ("0014_001", "0014_002", "0014_003", "0014_004", "0022_004", "0025_002", "0025_003")


def load_finebadminton_clips(directories: DataDirectories) -> list[LabeledClip[list[HitLabel]]]:
    source_directory = directories.data / "finebadminton"
    rows_by_video = defaultdict(list)
    with tempfile.TemporaryDirectory() as dataset_directory:
        convert_finebadminton(source_directory, dataset_directory)
        dataset = open_dataset(dataset_directory)
        for split in dataset.get_splits():
            for row in dataset.load("shots", split):
                rows_by_video[source_directory / "videos" / row["video"]].append(row)
    return [
        LabeledClip(video.stem, get_split(video.stem), ClipInputs(video), _build_hit_labels(video, rows))
        for video, rows in rows_by_video.items()
    ]


def _build_hit_labels(video: Path, rows: list[DatasetRow]) -> list[HitLabel]:
    """Convert `rows`. A shot's destination is the zone of the next hit, so the last shot has none."""
    zones = [*(row["region"][0] if row["region"] else None for row in rows), None]
    return [
        HitLabel(
            frame=row["frame"],
            side=row["side"],
            shot_types=(row["shot_type"],),
            facts={
                "direction": row["direction"],
                "origin": zones[index],
                "destination": zones[index + 1],
                "hand": row["hand"],
            },
            ignored=index == 0 and video.stem in _CLOSE_UP_SERVES,
        )
        for index, row in enumerate(rows)
    ]
