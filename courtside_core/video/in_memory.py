"""In-memory frames behind the `Video` interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from av import VideoFrame

from courtside_core.errors import InputError

from .pixels import FrameOrientation, Pixels
from .reader import Video


def is_single_frame(value: Any) -> bool:
    """Return whether `value` is one frame: a 3-dimensional array or tensor, or a PIL image."""
    return getattr(value, "ndim", None) == 3 or hasattr(value, "getbands")


class InMemoryVideo(Video):
    """A `Video` of `frames` at a constant `fps`. The frames are not copied."""

    def __init__(self, frames: Sequence[Any], fps: float | None) -> None:
        if not len(frames):
            raise InputError("frames is empty; expected at least one frame.")
        self.fps, self._frames = validate_fps(fps), frames
        self.path = Path("the frames")
        self.frame_count = len(frames)
        self.times_s = np.arange(self.frame_count) / self.fps
        self.duration_s = self.frame_count / self.fps
        self.height, self.width = convert_to_pixels(frames[0], 0).shape[:2]
        self.index: Any = SimpleNamespace(
            orientation=FrameOrientation(), frame_to_keyframe=np.arange(self.frame_count), is_truncated=False
        )
        self._decoders, self._closed = set(), False

    @contextmanager
    def _open_decoder(self, requested: object) -> Iterator[Any]:
        yield SimpleNamespace(
            decode=lambda index: VideoFrame.from_ndarray(
                convert_to_pixels(self._frames[index], index), "rgb24"
            )
        )


def validate_fps(fps: float | Fraction | None) -> float:
    if fps is None or not 0.01 <= fps <= 10_000:
        raise InputError(f"Got fps={fps}; expected a frame rate from 0.01 to 10000, such as 25 or 29.97.")
    return float(fps)


def convert_to_pixels(frame: Any, index: int) -> Pixels:
    """Return `frame` as a contiguous uint8 array, H x W x 3. `index` identifies it in errors."""
    pixels = np.asarray(frame)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(
            f"Frame {index} is {pixels.dtype} of shape {pixels.shape}; expected uint8 RGB, H x W x 3."
        )
    return np.ascontiguousarray(pixels)
