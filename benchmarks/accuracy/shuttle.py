"""The shuttle's position in the rallies of `shuttle_rallies`: labels and scoring."""

import math
from collections.abc import Mapping

from courtside.bundled.rebuild.sources import get_split
from courtside_core.errors import InputError

from .clips import ClipInputs, DataDirectories, LabeledClip, read_labels
from .measures import ClipCounts, CountRatio
from .systems import Records

TOLERANCE_PX = 10
_FRAME_WIDTH, _FRAME_HEIGHT = 1280, 720

ShuttleLabels = Mapping[int, tuple[float, float] | None]
"""Maps a labeled frame index to (x, y) as fractions of the frame size; None if the shuttle is not visible."""


def load_shuttle_clips(directories: DataDirectories) -> list[LabeledClip[ShuttleLabels]]:
    directory = directories.data / "shuttle_rallies"
    if not (videos := sorted(directory.glob("*.mp4"))):
        raise InputError(f"{directory} has no .mp4 file. Expected the layout in docs/results.md.")
    clips: list[LabeledClip[ShuttleLabels]] = []
    for video in videos:
        labels = {
            int(row["frame"]): (float(row["x"]), float(row["y"])) if float(row["ball"]) else None
            for row in read_labels(video.with_suffix(".csv"), ["frame", "ball", "x", "y"])
        }
        clips.append(LabeledClip(video.stem, get_split(video.stem), ClipInputs(video), labels))
    return clips


def score_shuttle(positions: Records, labels: ShuttleLabels) -> ClipCounts:
    """Count a position as incorrect if it is over `TOLERANCE_PX` from the label, or the label is None."""
    reported_positions = [position for position in positions if position["frame"] in labels]
    correct_count = sum(
        math.hypot((position["x"] - label[0]) * _FRAME_WIDTH, (position["y"] - label[1]) * _FRAME_HEIGHT)
        <= TOLERANCE_PX
        for position in reported_positions
        if (label := labels[position["frame"]])
    )
    return {
        "shuttle_recall": CountRatio(correct_count, sum(label is not None for label in labels.values())),
        "shuttle_incorrect": CountRatio(len(reported_positions) - correct_count, len(reported_positions)),
    }
