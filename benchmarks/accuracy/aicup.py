"""AI CUP 2023's broadcast and gym rallies as labeled clips."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from courtside.analysis.court.geometry import DOUBLES_HALF_WIDTH_M, Court
from courtside_core.tables.reader import read_table

from .clips import ClipInputs, DataDirectories, LabeledClip, read_labels
from .court_finding import parse_corners
from .shot_metrics import HitLabel

# The only training venues that have no clip in the training split of `shuttle_rallies`.
VALIDATION_VENUES = ("birmingham", "jakarta_red")

_SHOT_TYPES_BY_BALL_TYPE = {
    "1": ("serve",),
    "2": ("flick_serve",),
    "3": ("clear",),
    "4": ("drive",),
    "5": ("smash",),
    "6": ("net_shot", "block"),
    "7": ("drop",),
    "8": ("lift",),
    "9": ("push", "net_kill", "press"),
}
_POSITION_COLUMNS = ("hitter_location_x", "hitter_location_y", "landing_x", "landing_y")
# These distances from the net best separate ShuttleSet's front, mid and back areas in its non-test matches.
_FRONT_ZONE_END_M, _BACK_ZONE_START_M = 2.3, 5.6
_CROSS_COURT_MIN_M = 0.35 * 2 * DOUBLES_HALF_WIDTH_M


def load_broadcast_clips(directories: DataDirectories) -> list[LabeledClip[list[HitLabel]]]:
    return list(_iter_clips(directories, is_gym=False))


def load_gym_clips(directories: DataDirectories) -> list[LabeledClip[list[HitLabel]]]:
    return list(_iter_clips(directories, is_gym=True))


def build_hit_labels(rows: Sequence[Mapping[str, str]], court: Court | None) -> list[HitLabel]:
    """Convert one rally's rows of `hits.csv`. Without a `court`, direction and zones are not labeled.

    `Landing` is the floor position of the next contact or of the landing. A shot therefore starts at the
    previous row's `Landing`, and a rally's first shot at the hitter's feet.
    """
    points_px = [[rows[0]["hitter_location_x"], rows[0]["hitter_location_y"]]]
    points_px += [[row["landing_x"], row["landing_y"]] for row in rows]
    points_m = court.to_metres(np.array(points_px, float)) if court else None
    return [
        HitLabel(
            frame=int(row["hit_frame"]),
            side="top" if row["hitter"] == "A" else "bottom",
            shot_types=_SHOT_TYPES_BY_BALL_TYPE[row["ball_type"]],
            facts={
                "hand": "backhand" if row["backhand"] == "1" else "forehand",
                **({} if points_m is None else _compute_flight_facts(points_m[index], points_m[index + 1])),
            },
        )
        for index, row in enumerate(rows)
    ]


def _compute_flight_facts(start_m: np.ndarray, end_m: np.ndarray) -> dict[str, str]:
    return {
        "direction": "cross-court" if abs(end_m[0] - start_m[0]) > _CROSS_COURT_MIN_M else "straight",
        "origin": _get_zone(abs(start_m[1])),
        "destination": _get_zone(abs(end_m[1])),
    }


def _get_zone(net_distance_m: float) -> str:
    if net_distance_m <= _FRONT_ZONE_END_M:
        return "front"
    return "mid" if net_distance_m <= _BACK_ZONE_START_M else "back"


def _iter_clips(directories: DataDirectories, is_gym: bool) -> Iterator[LabeledClip[list[HitLabel]]]:
    """Yield the labeled clips; without `aicup_videos`, only those that have a copy under `data`."""
    label_directory = directories.data / "aicup"
    copy_directory = label_directory / "gym" if is_gym else directories.data / "shuttle_rallies"
    courts = {
        row.text("venue"): Court(parse_corners(row))
        for row in read_table(Path(__file__).with_name("aicup_courts.csv"), ["venue"])
    }
    rows_by_path = defaultdict(list)
    hit_columns = ["path", "hit_frame", "hitter", "backhand", "ball_type", *_POSITION_COLUMNS]
    for row in read_labels(label_directory / "hits.csv", hit_columns):
        rows_by_path[row["path"]].append(row)
    for row in read_labels(label_directory / "clips.csv", ["path", "venue", "split"]):
        if row["path"] not in rows_by_path or (row["venue"] == "gym") != is_gym:
            continue
        if directories.aicup_videos:
            video = directories.aicup_videos / row["path"]
        elif not (video := copy_directory / Path(row["path"]).name).is_file():
            continue
        split = "validation" if row["venue"] in VALIDATION_VENUES else row["split"]
        labels = build_hit_labels(rows_by_path[row["path"]], courts.get(row["venue"]))
        yield LabeledClip(video.stem, split, ClipInputs(video), labels, row["venue"])
