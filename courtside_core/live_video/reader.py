"""Sampling any source at a fixed rate. Live sources are decoded on a background thread."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Thread

import numpy as np

from courtside_core.errors import InputError
from courtside_core.frame_steps import StepSampler
from courtside_core.video.pixels import FrameOrientation, PixelConverter
from courtside_core.video.reader import SizeSpec, resolve_size
from courtside_core.video.sampling import SampledFrame, sample_file_frames

from .connection import LiveConnection, build_timeout_error, get_read_timeout_s
from .decoder import DecodedFrame, LiveDecoder
from .frame_queue import FrameQueue
from .sources import LiveSource, VideoSourceSpec, parse_live_source

# A blocking network read in FFmpeg cannot be interrupted, so closing waits only briefly for the thread.
_JOIN_TIMEOUT_S = 0.5
_MAX_TIMEOUT_S = 86_400
_POLL_INTERVAL_S = 0.1

PolledFrames = Generator[SampledFrame | None, None, None]
"""Frames, with None for each poll interval without a frame, such as between HLS segments."""


def sampled_frames(
    source: VideoSourceSpec, rate_hz: float, size: SizeSpec = None, *, timeout_s: float = 10.0
) -> Generator[SampledFrame, None, None]:
    """Yield one upright RGB frame per step of 1 / `rate_hz` seconds, as selected by `StepSampler`.

    Steps are dropped, with a warning, only if the caller falls behind a real-time source. Closing or
    discarding the generator closes the source.

    Args:
        source: A file, `-` for standard input, a camera index or device, or an HLS, HTTP, RTSP or UDP URL.
        size: (height, width), or a function that maps the source size to it. Defaults to the source size.
        timeout_s: Maximum time without a frame from a live source.

    Raises:
        VideoError: The source cannot be opened, disconnects or times out. Earlier frames are yielded
            first.
    """
    return _skip_empty_polls(poll_frames(source, rate_hz, size, timeout_s))


def _skip_empty_polls(frames: PolledFrames) -> Generator[SampledFrame, None, None]:
    with closing(frames):
        yield from filter(None, frames)


def poll_frames(source: VideoSourceSpec, rate_hz: float, size: SizeSpec, timeout_s: float) -> PolledFrames:
    """Sample like `sampled_frames`, but yield None while the source is idle, to unblock the caller."""
    if not 0 < timeout_s <= _MAX_TIMEOUT_S:
        raise InputError(f"timeout_s is {timeout_s}; expected above 0 and up to {_MAX_TIMEOUT_S} seconds.")
    if live_source := parse_live_source(source):
        return _poll_live_frames(live_source, StepSampler(rate_hz), size, timeout_s)
    return sample_file_frames(str(source), rate_hz, size)


def _poll_live_frames(
    source: LiveSource, sampler: StepSampler[DecodedFrame], size: SizeSpec, timeout_s: float
) -> PolledFrames:
    queue = FrameQueue(source.name, sampler.rate_hz)

    def read_source() -> None:
        try:
            with ExitStack() as resources:
                connection = LiveConnection(source, timeout_s, queue.closed, resources)
                for frame in _sample_live_frames(_decode_connection(connection, source.name), sampler, size):
                    queue.put(frame, may_drop=connection.is_real_time)
        except Exception as error:
            queue.close(error)
        finally:
            queue.close()

    # A fallback for calls that FFmpeg's built-in timeout cannot interrupt, such as reading a camera.
    watchdog_timeout_s = 2 * get_read_timeout_s(source, timeout_s) + 1 / sampler.rate_hz
    reader = Thread(target=read_source, name="courtside-live-reader", daemon=True)
    reader.start()
    try:
        idle_s = 0.0
        while source.source_type == "pipe" or idle_s < watchdog_timeout_s:
            try:
                if (frame := queue.get(_POLL_INTERVAL_S)) is None:
                    return
                idle_s = 0.0
            except TimeoutError:
                frame, idle_s = None, idle_s + _POLL_INTERVAL_S
            yield frame
        raise build_timeout_error(source, round(watchdog_timeout_s, 1))
    finally:
        queue.close()
        reader.join(_JOIN_TIMEOUT_S)


def _decode_connection(connection: LiveConnection, name: str) -> Iterator[DecodedFrame]:
    last_frame_s = None
    for decoded_frame in LiveDecoder(connection.stream, name).decode_packets(connection.iter_packets()):
        last_frame_s = decoded_frame.time_s
        yield decoded_frame
        connection.reset_timeout()
    connection.validate_end_of_stream(last_frame_s)


def _sample_live_frames(
    frames: Iterable[DecodedFrame], sampler: StepSampler[DecodedFrame], size: SizeSpec
) -> Iterator[SampledFrame]:
    convert, previous_frame = None, None
    for decoded_frame in frames:
        if convert is None:
            orientation = FrameOrientation.from_frame(decoded_frame.frame)
            source_size = orientation.transform_size((decoded_frame.frame.height, decoded_frame.frame.width))
            convert = PixelConverter(orientation, resolve_size(size, source_size))
        for step, selected_frame in sampler.push(decoded_frame.time_s, decoded_frame):
            if previous_frame is None or previous_frame.index != selected_frame.index:
                pixels = np.ascontiguousarray(convert(selected_frame.frame))
                previous_frame = SampledFrame(
                    selected_frame.index, selected_frame.time_s, pixels, step, source_size
                )
            yield replace(previous_frame, step=step)
