"""Reading of SoloShuttlePose's tracks of ShuttleSet22 matches, joined with ShuttleSet's shot labels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from courtside_core.tables.reader import read_table
from courtside_core.tracks import Tracks
from dataset_scripts.badminton import convert_shuttleset
from dataset_scripts.badminton.shuttleset import SHOT_TYPE_BY_LABEL
from dataset_scripts.folder import open_dataset
from dataset_scripts.rows import DatasetRow

from .sources import SourceDirectory

LabeledTracks = tuple[Tracks, list[DatasetRow]]

_FPS, _FRAME_SIZE = 30, np.array([1920, 1080], np.float32)
_ANKLES = slice(15, 17)
# The distance from the ankles to the bottom of a box, as a fraction of body height.
_SOLE_OFFSET = 0.07
# The minimum lateral distance of a cross-court shot, as a fraction of the court width.
_CROSS_COURT_FRACTION = 0.35
# Most matches label a hit one frame after the shuttle changes direction.
_DEFAULT_LAG_FRAMES = 1


def iter_tracked_matches(
    sources: SourceDirectory, work_directory: Path
) -> Iterator[tuple[str, list[LabeledTracks]]]:
    """Yield each tracked match's name and rallies, with ShuttleSet's labels for their hits."""
    labels = _read_shuttleset_labels(sources, work_directory)
    hits = defaultdict(list)
    for row in read_table(sources.root / "tracked_matches" / "hits.csv", required=["match", "hit_row"]):
        hits[row.text("match"), row.text("rally_name")].append(row)
    for path in sources.find_files("tracked_matches/*.npz", "train", "validation", "test"):
        track_arrays, rallies = dict(np.load(path)), []
        for name, start, stop in zip(
            track_arrays["rally_name"], track_arrays["rally_start"], track_arrays["rally_stop"], strict=True
        ):
            game, rally = map(int, re.findall(r"\d+", name))
            shots = [
                labels.get((path.stem, game, rally - 1, row.integer("frame")), {})
                | {
                    "frame": int(track_arrays["frame"][row.integer("hit_row")]),
                    "game": game,
                    "rally": rally - 1,
                }
                | {"side": row.text("side_shuttleset22")}
                | {"shot_type": SHOT_TYPE_BY_LABEL.get(row.text("type18_zh") or "")}
                for row in hits[path.stem, str(name)]
            ]
            if shots:
                rallies.append((_unpack_tracks(track_arrays, slice(start, stop)), shots))
        yield path.stem, rallies


def estimate_label_lag(rallies: list[LabeledTracks]) -> int:
    """Return the lag in frames of hit labels behind peak shuttle acceleration, minus the default lag."""
    lags, accelerations = np.arange(-1, 6), []
    for tracks, shots in rallies:
        acceleration = np.linalg.norm(np.diff(tracks.shuttle, 2, axis=0), axis=1)
        row_indices = np.searchsorted(tracks.frames, [shot["frame"] for shot in shots])
        accelerations.append(acceleration[(row_indices[:, None] - 1 - lags).clip(0, len(acceleration) - 1)])
    return int(lags[np.median(np.concatenate(accelerations), axis=0).argmax()]) - _DEFAULT_LAG_FRAMES


def _unpack_tracks(track_arrays: dict[str, np.ndarray], row_slice: slice) -> Tracks:
    joints = track_arrays["pose"][row_slice] / _FRAME_SIZE
    bottom_y, top_y = joints[..., 1].max(2), joints[..., 1].min(2)
    center_x = (joints[..., 0].min(2) + joints[..., 0].max(2) + 2 * joints[:, :, _ANKLES, 0].mean(2)) / 4
    feet = np.stack([center_x, bottom_y + _SOLE_OFFSET * (bottom_y - top_y)], axis=-1)
    poses = np.concatenate([joints, np.ones_like(joints[..., :1])], axis=-1)
    frame_indices = track_arrays["frame"][row_slice]
    return Tracks(
        frame_indices, frame_indices / _FPS, track_arrays["shuttle"][row_slice] / _FRAME_SIZE, feet, poses
    )


def _read_shuttleset_labels(
    sources: SourceDirectory, work_directory: Path
) -> dict[tuple[Any, ...], DatasetRow]:
    convert_shuttleset(sources.root / "shuttleset22", work_directory / "shuttleset")
    dataset, labels = open_dataset(work_directory / "shuttleset"), {}
    columns = [
        "match",
        "game",
        "rally",
        "frame",
        "region",
        "hand",
        "hit_x",
        "hit_y",
        "landing_x",
        "landing_y",
    ]
    for split in dataset.get_splits():
        courts = {row["match"]: row["court"] for row in dataset.load("matches", split)}
        for row in dataset.load("shots", split).select_columns(columns).to_list():
            key = (row["match"].replace(".", "_"), row["game"], row["rally"], row["frame"])
            direction = _classify_direction(row, courts[row["match"]])
            labels[key] = {"region": row["region"], "hand": row["hand"], "direction": direction}
    return labels


def _classify_direction(shot: DatasetRow, court: list[list[float]] | None) -> str | None:
    endpoints = np.array([[shot["hit_x"], shot["hit_y"]], [shot["landing_x"], shot["landing_y"]]], float)
    if court is None or np.isnan(endpoints).any():
        return None
    far_left, far_right, near_right, near_left = np.array(court)
    depth = (endpoints[:, 1] - far_left[1]) / (near_left[1] - far_left[1])
    left, right = (
        far[0] + depth * (near[0] - far[0]) for far, near in ((far_left, near_left), (far_right, near_right))
    )
    start, end = (endpoints[:, 0] - left) / (right - left)
    return "cross-court" if abs(end - start) > _CROSS_COURT_FRACTION else "straight"
