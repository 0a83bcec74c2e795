"""Encoding H.264 in independent segments, so that an interrupted encode resumes with the same bytes."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import av
from av.container import OutputContainer

from courtside_core.checkpoint import Checkpoint, CheckpointSteps
from courtside_core.video_writer import H264Track

# x264's default keyframe interval, so that segments add few keyframes.
SEGMENT_FRAMES = 250
# With B-pyramids, x264 decodes a frame up to this many frames before it is displayed.
_REORDER_DELAY = 2

IndexedFrames = Iterable[tuple[int, int, av.VideoFrame]]
"""Each frame's index in the video, its timestamp in the track's time base, and its yuv420p image."""


@dataclass(frozen=True)
class _EncodedFrame:
    data: bytes
    pts: int
    is_keyframe: bool


def encode_in_segments(
    track: H264Track,
    create_track: Callable[[OutputContainer], H264Track],
    read_frames: Callable[[int], IndexedFrames],
    checkpoint: Checkpoint,
    key: tuple[Any, ...],
) -> Iterator[av.Packet]:
    """Yield the packets of `track`. Each segment has a separate encoder, and is saved to `checkpoint`.

    Args:
        create_track: Adds a track with the settings of `track` to a container.
        read_frames: Yields the frames from a given index on.
        key: The checkpoint key: all inputs that the frames depend on.
    """

    def encode_segments(start: int | None) -> CheckpointSteps[list[_EncodedFrame]]:
        for segment_index, frames in groupby(read_frames(start or 0), lambda item: item[0] // SEGMENT_FRAMES):
            yield [_encode_segment(create_track, frames)], (segment_index + 1) * SEGMENT_FRAMES

    # Decoding timestamps must increase across segments, so they are the delayed presentation timestamps.
    frame_duration = max(1, round(1 / (track.rate * track.time_base)))
    pending_dts = deque(range(-_REORDER_DELAY * frame_duration, 0, frame_duration))
    for segment in checkpoint.resume(("h264", *key), encode_segments, (_EncodedFrame,)):
        pending_dts += sorted(frame.pts for frame in segment)
        for frame in segment:
            packet = av.Packet(frame.data)
            packet.stream, packet.time_base = track.stream, track.time_base
            packet.pts, packet.dts, packet.duration = frame.pts, pending_dts.popleft(), frame_duration
            packet.is_keyframe = frame.is_keyframe
            yield packet


def _encode_segment(
    create_track: Callable[[OutputContainer], H264Track], frames: IndexedFrames
) -> list[_EncodedFrame]:
    # The container is never written; it makes the encoder put its parameter sets out of band, as MP4 needs.
    with av.open(io.BytesIO(), "w", format="mp4") as container:
        track = create_track(container)
        packets = [packet for _, pts, frame in frames for packet in track.encode_yuv(frame, pts)]
        packets += track.flush_encoder()
    return [_EncodedFrame(bytes(packet), packet.pts or 0, packet.is_keyframe) for packet in packets]
