"""Decoding live packets into intact, indexed frames with continuous timestamps."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import dropwhile, islice

import av
from av.video.stream import VideoStream

from courtside_core.video.container import get_nominal_fps, get_time_base
from courtside_core.video.decoder import enable_error_detection
from courtside_core.video.index import MAX_REORDER_DEPTH

logger = logging.getLogger(__name__)

# A gap up to this long is preserved, as lost segments or a static image. A longer one is a pts discontinuity.
MAX_GAP_S = 30
# A pts decrease below this limit indicates timestamps assigned to the wrong frames, not a timestamp reset.
_MAX_DISORDER_S = 0.5
_WARNING_GAP_S, _WARNING_GAP_FRAMES = 0.5, 5
_MAX_PACKETS_IN_DECODER = 256


@dataclass(frozen=True)
class DecodedFrame:
    index: int
    time_s: float
    frame: av.VideoFrame


@dataclass(frozen=True)
class _PacketInfo:
    """Metadata of a packet sent to the decoder. `is_reordered`: it may reference a later-displayed frame."""

    pts_s: Fraction | None
    is_keyframe: bool
    is_reordered: bool


class StreamClock:
    """Converts a stream's timestamps to seconds since its first frame.

    If a timestamp is missing, repeats, wraps or jumps, the time advances by `nominal_interval_s`.
    """

    def __init__(self, nominal_interval_s: Fraction) -> None:
        self.nominal_interval_s = nominal_interval_s
        self.time_s = Fraction(0)
        self._pts_s: Fraction | None = None
        self._has_started = False

    def advance_to_frame(self, pts_s: Fraction | None) -> Fraction:
        """Advance `time_s` to the frame with timestamp `pts_s`, and return the interval."""
        interval_s = None if pts_s is None or self._pts_s is None else pts_s - self._pts_s
        if interval_s is not None and -_MAX_DISORDER_S < interval_s < 0:
            return Fraction(0)
        if interval_s is None or not 0 < interval_s <= MAX_GAP_S:
            interval_s = self.nominal_interval_s if self._has_started else Fraction(0)
        self._pts_s, self._has_started = pts_s, True
        self.time_s += interval_s
        return interval_s


class LiveDecoder:
    """Decodes from the first keyframe on. At corruption, logs a warning and resumes at the next keyframe.

    Each frame's `pts` is set to the index of its packet in arrival order.
    """

    def __init__(self, stream: VideoStream, name: str) -> None:
        self._stream, self._name = stream, name
        # Frame threading would add latency, and report corruption too late to discard the frames.
        stream.codec_context.thread_type, stream.codec_context.thread_count = "SLICE", 0
        enable_error_detection(stream)
        self._time_base = get_time_base(stream)
        self._clock = StreamClock(1 / get_nominal_fps(stream))
        self._packet_info: dict[int, _PacketInfo] = {}
        self._pending: list[av.VideoFrame] = []
        self._corrupt_packets: set[int] = set()
        self._is_skipping = False
        self._index = -1

    def decode_packets(self, packets: Iterable[av.Packet]) -> Iterator[DecodedFrame]:
        max_pts = 0
        decodable_packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
        for packet_index, (packet, follows_loss) in enumerate(
            _detect_packet_loss(decodable_packets, self._time_base)
        ):
            pts_s = None if packet.pts is None else packet.pts * self._time_base
            if packet.pts is not None:
                max_pts = packet.pts if packet.is_keyframe else max(max_pts, packet.pts)
            self._packet_info[packet_index] = _PacketInfo(
                pts_s, packet.is_keyframe, packet.pts not in (None, max_pts)
            )
            self._packet_info.pop(packet_index - _MAX_PACKETS_IN_DECODER, None)
            if follows_loss:
                self._corrupt_packets.add(packet_index)
            packet.pts = packet.dts = packet_index
            try:
                yield from self._buffer_frames(self._stream.decode(packet))
            except av.FFmpegError as error:
                if isinstance(error, BlockingIOError):
                    # After an error, the VP9 decoder rejects packets until it is flushed.
                    self._stream.codec_context.flush_buffers()
                self._corrupt_packets.add(packet_index)
        with suppress(av.FFmpegError):
            yield from self._buffer_frames(self._stream.decode(None))
        yield from self._release_frames()
        if self._corrupt_packets:
            self._start_skipping()

    def _buffer_frames(self, frames: list[av.VideoFrame]) -> Iterator[DecodedFrame]:
        """Buffer each B-frame until the later frame that it references has been decoded."""
        for frame in frames:
            if (
                frame.pts is None
                or frame.pts not in self._packet_info
                or (frame.is_corrupt and self._index < 0)
            ):
                continue
            if frame.is_corrupt:
                self._corrupt_packets.add(frame.pts)
            self._pending.append(frame)
            if not self._packet_info[frame.pts].is_reordered or len(self._pending) > MAX_REORDER_DEPTH:
                yield from self._release_frames()

    def _release_frames(self) -> Iterator[DecodedFrame]:
        clock = self._clock
        frames, self._pending = self._pending, []
        for frame in frames:
            if (info := self._packet_info.get(packet_index := frame.pts or 0)) is None:
                continue
            interval_s = clock.advance_to_frame(info.pts_s)
            interval_count = round(interval_s / clock.nominal_interval_s)
            # Lost frames keep their indices, as in a file.
            self._index += max(interval_count, 1) if self._corrupt_packets and self._index >= 0 else 1
            if (
                not self._corrupt_packets
                and interval_s > _WARNING_GAP_S
                and interval_count > _WARNING_GAP_FRAMES
            ):
                message = "%s sent no frame for %.2f s before %.2f s: repeating the last frame."
                logger.warning(message, self._name, interval_s, clock.time_s)
            if any(corrupt_index <= packet_index for corrupt_index in self._corrupt_packets):
                self._start_skipping()
            if info.is_keyframe and not frame.is_corrupt:
                self._corrupt_packets = {
                    corrupt_index for corrupt_index in self._corrupt_packets if corrupt_index > packet_index
                }
                self._is_skipping &= bool(self._corrupt_packets)
            if not self._is_skipping:
                yield DecodedFrame(self._index, float(clock.time_s), frame)

    def _start_skipping(self) -> None:
        if not self._is_skipping and self._index > 0:
            message = "%s is corrupt at %.2f s: repeating the last intact frame until the next keyframe."
            logger.warning(message, self._name, self._clock.time_s)
        self._is_skipping = True


def _detect_packet_loss(
    packets: Iterator[av.Packet], time_base: Fraction
) -> Iterator[tuple[av.Packet, bool]]:
    """Yield each packet, and whether data was lost in it or immediately before it.

    The demuxer and the parser each buffer one packet, so MPEG-TS flags one of the two packets before a
    loss. A segment boundary gets the same flag but is followed by a keyframe; there, only a timestamp gap
    indicates a loss.
    """
    lookahead: deque[av.Packet] = deque()
    corrupt_flags = deque([False] * 4, maxlen=4)
    last_dts, last_interval = None, 0
    while (packet := lookahead.popleft() if lookahead else next(packets, None)) is not None:
        interval = 0 if packet.dts is None or last_dts is None else packet.dts - last_dts
        is_gap = 0 < 1.5 * last_interval < interval <= MAX_GAP_S / time_base
        is_lost = is_gap and any(corrupt_flags)
        # Consecutive flags indicate a faulty muxer, not data loss.
        if corrupt_flags[-1] and not corrupt_flags[-2] and not packet.is_keyframe:
            lookahead.extend(islice(packets, 1))
            is_lost |= bool(lookahead) and not lookahead[0].is_keyframe
        last_dts, last_interval = packet.dts, interval
        corrupt_flags.append(packet.is_corrupt)
        yield packet, is_lost
