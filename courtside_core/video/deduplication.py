"""Subsampling frames to a model's rate while skipping duplicates."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .reader import Frame

# Compression noise stays within this many gray levels; motion changes at least this many pixels by more.
_MAX_NOISE_LEVEL, _MIN_CHANGED_PIXELS = 24, 4


@dataclass(frozen=True)
class DistinctFrame(Frame):
    """A frame, with the number of duplicates that immediately follow it."""

    repeat_count: int = 0


def iter_distinct_frames(frames: Iterable[Frame], rate_hz: float) -> Iterator[DistinctFrame]:
    """Yield about `rate_hz` of `frames` per second (all, if the video is slower), skipping duplicates.

    A 25 fps broadcast stored at 30 or 60 fps contains duplicate frames, at which motion would appear to
    stop.
    """
    previous_frame = None
    for frame in frames:
        if previous_frame is not None:
            elapsed_steps = (frame.time_s - previous_frame.time_s) * rate_hz
            # A static scene consists of duplicates, so a frame is also accepted once enough time has elapsed.
            if elapsed_steps < 1.7 and _is_duplicate_frame(frame.pixels, previous_frame.pixels):
                previous_frame = replace(previous_frame, repeat_count=frame.index - previous_frame.index)
                continue
            if elapsed_steps < 0.8:
                continue
            yield previous_frame
        previous_frame = DistinctFrame(frame.index, frame.time_s, frame.pixels)
    if previous_frame is not None:
        yield previous_frame


def _is_duplicate_frame(pixels: np.ndarray, previous_pixels: np.ndarray) -> bool:
    difference = np.maximum(pixels, previous_pixels) - np.minimum(pixels, previous_pixels)
    return int(np.count_nonzero(difference > _MAX_NOISE_LEVEL)) < _MIN_CHANGED_PIXELS
