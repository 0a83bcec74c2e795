"""The video output that draws tracks over their source video."""

import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from courtside.progress import create_progress_bar
from courtside_core.checkpoint import Checkpoint
from courtside_core.fingerprints import compute_fingerprint
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Frame, Video
from courtside_core.writers.video_copy import write_video_copy
from dataset_scripts.badminton.track_files import JOINTS

Color = tuple[int, int, int]

# These contrast with green and red courts, and with each other under color vision deficiencies.
SHUTTLE_COLOR = (255, 240, 0)
PLAYER_COLORS = ((0, 220, 255), (255, 60, 220))

TRAIL_S = 0.3
_MIN_JOINT_SCORE = 0.3
_LIMBS = (("ear", "eye"), ("wrist", "elbow", "shoulder", "hip", "knee", "ankle"))
_JOINT_CHAINS = (
    *([f"{hand}_{joint}" for joint in limb] for limb in _LIMBS for hand in ("left", "right")),
    *([f"left_{joint}", f"right_{joint}"] for joint in ("shoulder", "hip")),
    ["left_eye", "nose", "right_eye"],
)
_BONES = np.array(
    [[JOINTS.index(joint) for joint in bone] for chain in _JOINT_CHAINS for bone in pairwise(chain)]
)


def draw_tracks(frames: Iterable[Frame], segments: Iterable[Tracks]) -> Iterator[Frame]:
    """Yield `frames` with a ring and a trail on the shuttle, an ellipse at each player's feet, and poses."""
    segment_iterator = iter(segments)
    tracks = next(segment_iterator, None)
    trail: deque[tuple[float, np.ndarray]] = deque()
    for frame in frames:
        while tracks is not None and not (len(tracks.frames) and frame.index <= tracks.frames[-1]):
            tracks = next(segment_iterator, None)
        if (
            tracks is None
            or tracks.frames[row_index := np.searchsorted(tracks.frames, frame.index)] != frame.index
        ):
            yield frame
            continue
        trail.append((frame.time_s, tracks.shuttle[row_index]))
        while trail[0][0] < frame.time_s - TRAIL_S:
            trail.popleft()
        canvas = _OverlayCanvas(frame.pixels)
        for side, color in enumerate(PLAYER_COLORS):
            canvas.draw_ellipse(tracks.positions[row_index, side], (10, 4), color)
            if tracks.poses is not None:
                for bone in tracks.poses[row_index, side][_BONES]:
                    if (bone[:, 2] >= _MIN_JOINT_SCORE).all():
                        canvas.draw_line(bone[:, :2], color)
        for endpoints in pairwise(point for _, point in trail):
            canvas.draw_line(np.array(endpoints), SHUTTLE_COLOR)
        canvas.draw_ellipse(tracks.shuttle[row_index], (5, 5), SHUTTLE_COLOR)
        yield replace(frame, pixels=np.asarray(canvas.image))


class _OverlayCanvas:
    """Draws shapes whose points are fractions of the frame, and skips shapes with NaN points."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.image = Image.fromarray(pixels)
        self._draw = ImageDraw.Draw(self.image)
        self._line_width = max(1, round(min(self.image.size) / 360))

    def draw_line(self, endpoints: np.ndarray, color: Color) -> None:
        if np.isfinite(endpoints).all():
            self._draw.line((endpoints * self.image.size).ravel().tolist(), color, self._line_width)

    def draw_ellipse(self, center: np.ndarray, radii_in_line_widths: tuple[int, int], color: Color) -> None:
        if np.isfinite(center).all():
            corners = center * self.image.size + np.outer(
                [-self._line_width, self._line_width], radii_in_line_widths
            )
            self._draw.ellipse(corners.ravel().tolist(), outline=color, width=self._line_width)


class OverlayOutput:
    """Spools the tracks to disk and draws them last, so the CSV is ready first and memory stays constant."""

    def __init__(self, path: Path, video: Video, checkpoint: Checkpoint) -> None:
        self.path, self._video, self._checkpoint = path, video, checkpoint
        self.fingerprint = ""
        self._spool = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115

    def write(self, block: Tracks) -> None:
        pickle.dump(block, self._spool)
        self.fingerprint = compute_fingerprint(self.fingerprint, block)

    def finish(self) -> None:
        with self._spool:
            write_video_copy(self.path, self._video, overlay=self, checkpoint=self._checkpoint)

    def abort(self) -> None:
        self._spool.close()

    def draw_frames(self, start: int) -> Iterator[Frame]:
        video = self._video
        if start >= video.frame_count:
            return
        # The shuttle's trail in frame `start` depends on the preceding frames.
        trail_start = int(video.times_s.searchsorted(video.times_s[start] - TRAIL_S))
        frames = video.stream(indices=range(trail_start, video.frame_count))
        with create_progress_bar("Drawing", video.frame_count, "frame", start) as progress:
            for frame in draw_tracks(frames, self._read_blocks()):
                if frame.index >= start:
                    yield frame
                    progress.update()

    def _read_blocks(self) -> Iterator[Tracks]:
        self._spool.seek(0)
        while self._spool.peek(1):
            yield pickle.load(self._spool)
