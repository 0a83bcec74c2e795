"""Conversion between frame indices and seconds, for a video that may be absent."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from courtside_core.errors import InputError
from courtside_core.video.reader import Video
from dataset_scripts.rows import DatasetRow

from .limits import MAX_FRAME

_FPS_TOLERANCE = 0.02
# Some containers round timestamps to a millisecond.
_TIMESTAMP_TOLERANCE_S = 0.002
_OUT_OF_RANGE_HINT = "Check that the labels belong to this video and that the video is complete."


@dataclass(frozen=True)
class FrameClock:
    """Converts frames to times with the timestamps of `video`, or with `fps` if `video` is None."""

    fps: float
    width: int | None = None
    height: int | None = None
    video: Video | None = None

    @classmethod
    def from_video(cls, video: Video) -> "FrameClock":
        return cls(float(video.fps), video.width, video.height, video)

    @classmethod
    def from_path(cls, path: Path | None, fallback: "FrameClock") -> "FrameClock":
        """Return the clock of the video at `path`, or `fallback` if the file does not exist."""
        if path is None or not path.is_file():
            return fallback
        with Video(path) as video:
            return cls.from_video(video)

    @property
    def duration_s(self) -> float | None:
        return self.video.duration_s if self.video else None

    @property
    def last_frame(self) -> int:
        return self.video.frame_count - 1 if self.video else MAX_FRAME

    def has_fps(self, fps: float) -> bool:
        """Return whether the frame rate equals `fps` within `_FPS_TOLERANCE`."""
        return abs(self.fps / fps - 1) <= _FPS_TOLERANCE

    def get_times_s(self, frames: np.ndarray) -> np.ndarray:
        return self.video.times_s[frames] if self.video else frames / self.fps

    def get_time_s(self, frame: int) -> float:
        return float(self.video.times_s[frame]) if self.video else frame / self.fps

    def validate_frame(self, frame: int, location: str) -> int:
        """Return `frame`, or raise `InputError` naming `location` if it is outside the video."""
        if not 0 <= frame <= self.last_frame:
            raise InputError(
                f"{location}: frame {frame} is outside the video; expected 0 to {self.last_frame}. "
                f"{_OUT_OF_RANGE_HINT}"
            )
        return frame

    def find_nearest_frame(self, time_s: float, location: str) -> int:
        """Return the frame nearest to `time_s`, or raise `InputError` if that time is outside the video."""
        end_s = self.duration_s or MAX_FRAME / self.fps
        if not 0 <= time_s <= end_s:
            raise InputError(
                f"{location}: {time_s:g} s is outside the video; expected 0 to {end_s:g} s. "
                f"{_OUT_OF_RANGE_HINT}"
            )
        return int(self.video.frames_at(time_s)) if self.video else round(time_s * self.fps)

    def get_frame_range(self, start_s: float, end_s: float) -> range:
        """Return the frames with a timestamp from `start_s` to `end_s`, inclusive."""
        start_s, end_s = start_s - _TIMESTAMP_TOLERANCE_S, end_s + _TIMESTAMP_TOLERANCE_S
        if self.video is None:
            return range(max(0, int(np.ceil(start_s * self.fps))), int(end_s * self.fps) + 1)
        return range(*np.searchsorted(self.video.times_s, [start_s, end_s]))

    def build_time_columns(self, frame: int) -> DatasetRow:
        return {"frame": frame, "time_s": self.get_time_s(frame)}

    def build_span_columns(self, start: int, end: int) -> DatasetRow:
        """Build the columns of the inclusive frame range `start` to `end`, clipped to the video."""
        start, end = (min(max(frame, 0), self.last_frame) for frame in sorted((start, end)))
        return {
            "start_frame": start,
            "end_frame": end,
            "start_s": self.get_time_s(start),
            "end_s": self.get_time_s(end),
        }

    def build_size_columns(self) -> DatasetRow:
        return {"width": self.width, "height": self.height}
