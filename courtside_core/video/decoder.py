"""Decoding selected frames of an indexed video, with seeking and rejection of corrupt frames."""

from collections import deque
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from courtside_core.errors import VideoError

from .container import check_decoder_memory, open_video_file, read_packets, set_decoder_threads
from .index import NO_INDEX, VideoIndex
from .packets import get_packet_id

# A seek drains the decoder's threads, which costs about as much as decoding this many frames.
MIN_FRAMES_SKIPPED_BY_SEEK = 16

# These decoders flag frames that needed error concealment. The others need `err_detect=explode`, which would
# make these fail on harmless metadata errors too.
_CODECS_THAT_FLAG_CORRUPTION = {"h264", "mpeg2video", "mpeg4"}


class CorruptFrameError(VideoError):
    """A frame is corrupt, lost, or predicted from such a frame."""


def enable_error_detection(stream: VideoStream) -> None:
    """Make the decoder of `stream` flag or reject a corrupt frame instead of concealing the error."""
    if stream.codec_context.name not in _CODECS_THAT_FLAG_CORRUPTION:
        stream.codec_context.options["err_detect"] = "crccheck+explode"


class FrameDecoder:
    """Decodes frames of one file by index. Calls to `decode` must have increasing indices.

    If `requested` is given, non-reference frames that are not in it are skipped without decoding.
    """

    def __init__(self, path: Path, index: VideoIndex, requested: Container[int] | None = None) -> None:
        self._path, self._index, self._requested = path, index, requested
        self._is_disposable = index.packets["disposable"]
        self._input: tuple[InputContainer, VideoStream] | None = None
        self._is_threaded = True
        self._frames: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._keyframe = self._last_packet = self._last_frame = NO_INDEX

    def close(self) -> None:
        self._frames = iter(())
        if self._input:
            self._input[0].close()
            self._input = None

    def decode(self, frame_index: int) -> av.VideoFrame:
        """Return the unconverted frame at `frame_index`, or raise `CorruptFrameError`."""
        keyframe = int(self._index.frame_to_keyframe[frame_index])
        if self._index.frame_to_packet[frame_index] != NO_INDEX:
            should_seek = keyframe - self._last_packet > MIN_FRAMES_SKIPPED_BY_SEEK
            if not self._input or should_seek or (not self._is_threaded and keyframe != self._keyframe):
                self._restart_decoding(keyframe, is_threaded=True)
            if (frame := self._advance_to_frame(frame_index)) is not None:
                return frame
            # Frame threads report an error several packets late; a single thread identifies the intact frames
            # exactly.
            self._restart_decoding(keyframe, is_threaded=False)
            if (frame := self._advance_to_frame(frame_index)) is not None:
                return frame
            # With gradual decoder refresh, a keyframe produces no output without the preceding packets.
            previous_keyframes = self._index.keyframes[self._index.keyframes < keyframe]
            if self._last_frame == NO_INDEX and len(previous_keyframes):
                self._restart_decoding(keyframe, is_threaded=False, preroll_start=int(previous_keyframes[-1]))
                if (frame := self._advance_to_frame(frame_index)) is not None:
                    return frame
        try:
            check_decoder_memory(self._index.height * self._index.width)
        finally:
            self.close()
        raise CorruptFrameError(
            f"{self._path}: frame {frame_index} (at {self._index.times_s[frame_index]:.2f} s) cannot be "
            "decoded, because it is corrupt, depends on a corrupt frame, or is larger than 8192x8192. "
            "Copy or download the video again, or exclude this part."
        )

    def _can_skip_packet(self, packet_index: int) -> bool:
        if self._requested is None or packet_index == NO_INDEX or not self._is_disposable[packet_index]:
            return False
        return int(self._index.packet_to_frame[packet_index]) not in self._requested

    def _advance_to_frame(self, frame_index: int) -> av.VideoFrame | None:
        for decoded_index, frame in self._frames:
            self._last_frame = decoded_index
            if decoded_index == frame_index:
                return frame
        return None

    def _restart_decoding(self, keyframe: int, is_threaded: bool, preroll_start: int | None = None) -> None:
        """Prepare to output frames from packet `keyframe` on, decoding from `preroll_start` if given."""
        if is_threaded != self._is_threaded:
            self.close()
        self._is_threaded, self._keyframe, self._last_frame = is_threaded, keyframe, NO_INDEX
        start = keyframe if preroll_start is None else preroll_start
        packets = self._seek_to_packet(start)
        assert self._input
        self._frames = self._filter_intact_frames(
            self._decode_packets(self._input[1], packets, start), keyframe
        )

    def _open_file(self) -> tuple[InputContainer, VideoStream]:
        self.close()
        self._input = _, stream = open_video_file(self._path)
        set_decoder_threads(stream, self._is_threaded)
        enable_error_detection(stream)
        return self._input

    def _seek_to_packet(self, keyframe: int) -> Iterator[av.Packet]:
        """Return the packets from index `keyframe` on. A seek that overshoots is retried further back."""
        keyframes = self._index.keyframes
        position, backoff = int(np.searchsorted(keyframes, keyframe)), 1
        while position > 0:
            container, stream = self._input or self._open_file()
            with suppress(av.FFmpegError):
                container.seek(int(self._index.packets["pts"][keyframes[position]]), stream=stream)
                packets = read_packets(container, stream)
                for packet in packets:
                    actual_index = self._index.keyframe_by_id.get(get_packet_id(packet), NO_INDEX)
                    if actual_index > keyframe:
                        break
                    if actual_index != NO_INDEX:
                        return islice(chain([packet], packets), keyframe - actual_index, None)
            position, backoff = position - backoff, backoff * 4
        return islice(read_packets(*self._open_file()), keyframe, None)

    def _decode_packets(
        self, stream: VideoStream, packets: Iterator[av.Packet], keyframe: int
    ) -> Iterator[av.VideoFrame]:
        """Yield frames with `pts` set to their packet index, until a packet fails to decode."""
        index = self._index
        sizes, is_corrupt = index.packets["size"], index.packets["corrupt"]
        for packet_index, packet in enumerate(packets, keyframe):
            if (
                packet_index >= len(sizes)
                or is_corrupt[packet_index]
                or (packet_index in index.discontinuities and packet_index > keyframe)
            ):
                break
            if packet.size != sizes[packet_index]:
                raise VideoError(f"{self._path} changed while it was being read. Open it again.")
            if self._can_skip_packet(packet_index):
                continue
            self._last_packet = packet.pts = packet.dts = packet_index
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                frame_index = index.packet_to_frame[packet_index]
                if self._is_threaded:
                    return
                if frame_index != NO_INDEX and index.frame_to_keyframe[frame_index] < keyframe:
                    continue  # A leading frame of an open GOP, whose references precede the seek point.
                with suppress(av.FFmpegError):
                    yield from (frame for frame in stream.decode(None) if (frame.pts or 0) < packet_index)
                return
        with suppress(av.FFmpegError):
            yield from stream.decode(None)

    def _filter_intact_frames(
        self, decoded_frames: Iterator[av.VideoFrame], keyframe: int
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield consecutive (index, frame) pairs, up to the first frame that corruption could affect.

        A B-frame is output before the later frame that it references, so each frame is buffered until all
        frames that precede it in decoding order have been output intact.
        """
        index = self._index
        first_index = expected_index = int(np.searchsorted(index.frame_to_keyframe, keyframe))
        pending_frames: deque[tuple[int, av.VideoFrame]] = deque()
        intact_packets: set[int] = set()
        first_unverified = keyframe
        is_in_order = True
        for frame in decoded_frames:
            frame_index = NO_INDEX if frame.pts is None else int(index.packet_to_frame[frame.pts])
            if frame_index < first_index:
                continue
            while expected_index < frame_index and self._can_skip_packet(
                index.frame_to_packet[expected_index]
            ):
                expected_index += 1
            is_in_order = is_in_order and frame_index == expected_index and not frame.is_corrupt
            if is_in_order:
                pending_frames.append((frame_index, frame))
                expected_index += 1
            if not frame.is_corrupt:
                intact_packets.add(frame.pts or 0)
            while first_unverified < len(index.packets) and (
                first_unverified in intact_packets
                or index.packet_to_frame[first_unverified] < first_index
                or self._can_skip_packet(first_unverified)
            ):
                intact_packets.discard(first_unverified)
                first_unverified += 1
            while pending_frames and index.frame_to_packet[pending_frames[0][0]] < first_unverified:
                yield pending_frames.popleft()
            if not is_in_order and (
                not pending_frames or index.packet_to_frame[first_unverified] <= frame_index
            ):
                return
