"""Functions that feed a file, a live source or in-memory frames to a `CommentaryStream`."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from courtside_core.errors import CourtsideError
from courtside_core.files import PathLike
from courtside_core.live_video.reader import PolledFrames, poll_frames
from courtside_core.live_video.sources import is_live_source
from courtside_core.nn.threads import prefetch_items
from courtside_core.records import Commentary
from courtside_core.video.sampling import SampledFrame, sample_file_frames

from .commentary_stream import CommentaryStream

PointLookup = Callable[[list[SampledFrame]], np.ndarray]


def commentate_source(
    stream: CommentaryStream,
    source: PathLike,
    *,
    find_points: PointLookup | None = None,
    timeout_s: float = 10.0,
    batch_size: int | None = None,
) -> Generator[Commentary, None, None]:
    """Yield each line for `source` as soon as it is generated.

    If the source fails, or on `KeyboardInterrupt`, the pending lines are yielded before the error is raised.
    """
    frames = poll_frames(source, stream.config.rate_hz, stream.processor.get_decode_size, timeout_s)
    # Batching would add latency to a live source.
    batch_size = batch_size or (1 if is_live_source(source) else stream.observer.batch_size)
    if not is_live_source(source):
        frames = _prefetch_frames(stream, frames, batch_size)
    yield from commentate_frames(stream, frames, batch_size, find_points)


def commentate_frames(
    stream: CommentaryStream, frames: PolledFrames, batch_size: int, find_points: PointLookup | None
) -> Generator[Commentary, None, None]:
    """Yield lines like `commentate_source`, for `frames` that are sampled at the model's rate."""
    with closing(frames):
        for lines, _ in _push_batches(stream, _batch_frames(frames, batch_size), find_points):
            yield from lines


def commentate_file(
    stream: CommentaryStream,
    path: PathLike,
    find_points: PointLookup | None,
    is_snapshot_due: Callable[[], bool],
    state: dict[str, Any] | None,
) -> Iterator[tuple[list[Commentary], dict[str, Any] | None]]:
    """Yield each batch's lines for `path`, with a resumable state if `is_snapshot_due()`, else None.

    Pass a yielded state as `state` to resume after its batch.
    """
    if state is not None:
        stream.restore_state(state)
    batch_size, start_step = stream.observer.batch_size, max(stream.events.step_count - 1, 0)
    frames = sample_file_frames(path, stream.config.rate_hz, stream.processor.get_decode_size, start_step)
    with closing(_prefetch_frames(stream, frames, batch_size)) as prefetched_frames:
        batches = _batch_frames(prefetched_frames, batch_size, skips_first_frame=state is not None)
        for lines, is_restart_point in _push_batches(stream, batches, find_points):
            if is_restart_point and is_snapshot_due():
                yield lines + stream.flush(), stream.events.get_state()
            else:
                yield lines, None


def _prefetch_frames(stream: CommentaryStream, frames: PolledFrames, frame_count: int) -> PolledFrames:
    # On a CPU, a decoder thread would only compete with the model for cores.
    return frames if stream.observer.device.type == "cpu" else prefetch_items(frames, frame_count)


def _push_batches(
    stream: CommentaryStream, batches: Iterable[list[SampledFrame]], find_points: PointLookup | None
) -> Iterator[tuple[list[Commentary], bool]]:
    """Yield the finished lines after each batch, and whether the stream can be resumed from that point."""
    try:
        for batch in batches:
            times_s = [frame.step / stream.config.rate_hz for frame in batch]
            points = find_points(batch) if find_points and batch else None
            yield stream.push([frame.pixels for frame in batch], times_s, points), bool(batch)
        yield stream.flush(), False
    except (CourtsideError, KeyboardInterrupt):
        yield stream.flush(), False
        raise


def _batch_frames(
    frames: PolledFrames, batch_size: int, skips_first_frame: bool = False
) -> Iterator[list[SampledFrame]]:
    """Group `frames` into batches. A None item (no frame is ready) ends the batch, even if it is empty.

    The caller can therefore collect finished lines while the source is idle.
    """
    first_frame = next(frames) if skips_first_frame else None
    batch, last_index = [], first_frame and first_frame.index
    for frame in frames:
        # Skip repeated frames: the stream reuses the previous observation for a step without a frame.
        if frame is not None and frame.index != last_index:
            last_index = frame.index
            batch.append(frame)
        if frame is None or len(batch) == batch_size:
            yield batch
            batch = []
    yield batch
