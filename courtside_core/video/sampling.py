"""Sampling files and in-memory frames at a model's fixed rate."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from courtside_core.errors import VideoError
from courtside_core.files import PathLike
from courtside_core.frame_steps import StepSampler

from .in_memory import convert_to_pixels, validate_fps
from .pixels import Pixels, Size
from .reader import Frame, SizeSpec, Video, resolve_size


@dataclass(frozen=True)
class SampledFrame(Frame):
    """The frame displayed at `step` / rate seconds. `index` and `time_s` locate it in the source.

    Steps that repeat a frame share its `pixels`. `source_size` is the (height, width) of the upright first
    frame.
    """

    step: int
    source_size: Size


def sample_file_frames(
    path: PathLike, rate_hz: float, size: SizeSpec, start_step: int = 0
) -> Generator[SampledFrame, None, None]:
    """Yield one frame per step of 1 / `rate_hz` seconds, from `start_step` on.

    At a corrupt frame, log a warning and repeat the last intact frame.
    """
    sampler = StepSampler[int](rate_hz)
    with Video(path) as video:
        source_size = video.height, video.width
        samples = (sampler.push(float(time_s), index) for index, time_s in enumerate(video.times_s))
        step_to_frame = np.fromiter((index for steps in samples for _, index in steps), np.int64)

        def repeat_frame(frame: Frame, start: int, stop: int) -> Generator[SampledFrame, None, None]:
            for step in range(start, stop):
                yield SampledFrame(frame.index, frame.time_s, frame.pixels, step, source_size)

        previous_frame, next_step = None, start_step
        for frame in video.stream(resolve_size(size, source_size), indices=step_to_frame[start_step:]):
            start, stop = np.searchsorted(step_to_frame, [frame.index, frame.index + 1]).tolist()
            # If the first frames are corrupt, the first intact frame replaces them.
            yield from repeat_frame(previous_frame or frame, next_step, start)
            yield from repeat_frame(frame, max(start, start_step), stop)
            previous_frame, next_step = frame, stop
    if previous_frame is None:
        raise VideoError(f"{video.path} contains no intact frame: it is corrupt. Copy or download it again.")
    yield from repeat_frame(previous_frame, next_step, len(step_to_frame))


def sample_array_frames(
    frames: Iterable[Any], fps: float | None, rate_hz: float
) -> Generator[SampledFrame, None, None]:
    """Yield one of `frames` per step of 1 / `rate_hz` seconds, consuming `frames` lazily."""
    fps, sampler = validate_fps(fps), StepSampler[tuple[int, Pixels]](rate_hz)
    for input_index, frame in enumerate(frames):
        # Copied, because a camera may reuse the array for its next frame.
        for step, (index, pixels) in sampler.push(
            input_index / fps, (input_index, convert_to_pixels(frame, input_index).copy())
        ):
            yield SampledFrame(index, index / fps, pixels, step, (pixels.shape[0], pixels.shape[1]))
