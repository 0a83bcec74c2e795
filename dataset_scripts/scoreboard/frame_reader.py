"""Sampling of grayscale video frames, and change detection on their crops."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from courtside_core.video.reader import Frame, Video

from .images import TextCrop, TextMask, compute_text_mask

_PREFETCH_PIXELS, _MAX_PREFETCH_FRAMES = 10_000_000, 32
_MIN_CHANGE = 0.33


class FrameSampler:
    """Decodes one grayscale frame of `video` per `interval_s`, including the first and the last frame.

    Attributes:
        frame_indices: The frame index of each sample, shape (N,).
        times_s: The timestamp of each sample, shape (N,).
    """

    def __init__(self, video: Video, interval_s: float) -> None:
        self._video = video
        # Samples are a subset of the frames, so a corrupt timestamp cannot create billions of samples.
        interval_indices = np.floor(video.times_s / interval_s + 0.01)
        self.frame_indices = np.union1d(
            np.flatnonzero(np.diff(interval_indices)) + 1, [0, video.frame_count - 1]
        )
        self.times_s: NDArray[np.float64] = video.times_s[self.frame_indices]

    def iter_samples(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Frame]]:
        """Yield (sample index, frame) for the decodable samples in the range [`start`, `stop`)."""
        for frame in self._video.brightness(self.frame_indices[start:stop]):
            yield int(self.frame_indices.searchsorted(frame.index)), frame

    def prefetch_batches(self, start: int) -> Iterator[list[tuple[int, Frame]]]:
        """Yield the samples from `start` in batches. A thread decodes the next batch while OCR runs."""
        samples = self.iter_samples(start)
        batch_size = min(
            1 + _PREFETCH_PIXELS // (self._video.height * self._video.width), _MAX_PREFETCH_FRAMES
        )
        with ThreadPoolExecutor(1) as decoder:
            pending_batch = decoder.submit(lambda: list(islice(samples, batch_size)))
            while batch := pending_batch.result():
                pending_batch = decoder.submit(lambda: list(islice(samples, batch_size)))
                yield batch


@dataclass
class CropState:
    """A crop's appearance, shared by consecutive samples until it changes, so that OCR runs at most once."""

    crop: TextCrop
    mask: TextMask
    values: Sequence[float] | None = None
    """The candidate values, most probable first; None before OCR."""


def update_crop_state(crop: TextCrop, previous: CropState | None) -> CropState:
    """Return `previous`, or a new state if `crop` differs from it in a patch of about one stroke width."""
    if previous and np.array_equal(crop.pixels, previous.crop.pixels):
        return previous
    mask = compute_text_mask(crop.pixels)
    if previous:
        change = mask - previous.mask
        patch_size = 1 + len(mask) // 16
        for _ in range(patch_size - 1):
            change = change[1:] + change[:-1]
            change = change[:, 1:] + change[:, :-1]
        if np.abs(change).max(initial=0) < _MIN_CHANGE * 4 ** (patch_size - 1):
            return previous
    return CropState(crop, mask)
