"""Opening video containers and reading packets, with resource limits and typed errors."""

import os
import struct
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from courtside_core.errors import VideoError

MAX_FRAME_PIXELS = 8192 * 8192

MAX_FRAMES = 4_000_000
MAX_DURATION_S = 24 * 3600
MAX_STREAMS = 100

# FFmpeg also demuxes text and still images as video, and opens the files that a playlist references.
_TEXT_AND_IMAGE_FORMATS = {"tty", "bin", "xbin", "adf", "idf", "image2"}
_PLAYLIST_FORMATS = {"concat", "dash", "hls", "imf", "mlv", "sdp", "vobsub"}
VIDEO_FORMATS = ",".join(
    sorted(
        name
        for name in av.formats_available - _TEXT_AND_IMAGE_FORMATS - _PLAYLIST_FORMATS
        if not name.endswith("_pipe")
    )
)
_MEDIA_INFO_BOX_PATH = (b"moov", b"trak", b"mdia", b"minf")
_MAX_CONSECUTIVE_READ_ERRORS = 100
_MAX_PIXELS_IN_DECODER_THREADS, _MAX_AUTOMATIC_THREADS = 70_000_000, 16
# An upper bound for one 16-bit 4:4:4 frame and its motion vectors.
_DECODER_BYTES_PER_PIXEL = 8
# PyAV 18 rejects a file whose metadata is not UTF-8.
_METADATA_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

# Some options apply only conditionally, such as the TLS options after a redirect.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__package__)


def build_file_url(path: Path) -> str:
    """Return a `file:` URL, so that FFmpeg does not parse a name such as `12:30.mp4` as a protocol."""
    return f"file:{path.absolute()}"


def open_container(source: Any, options: dict[str, str], **kwargs: Any) -> InputContainer:
    """Call `av.open` with the resource limits, which must apply on opening, because probing decodes frames.

    Raises:
        av.ArgumentError: The format is not in `VIDEO_FORMATS`.
    """
    return av.open(
        source,
        "r",
        options={"max_pixels": str(MAX_FRAME_PIXELS)},
        container_options={"format_whitelist": VIDEO_FORMATS, "max_streams": str(MAX_STREAMS + 1)} | options,
        **_METADATA_OPTIONS | kwargs,
    )


def open_video_file(path: Path) -> tuple[InputContainer, VideoStream]:
    """Return the container at `path` and its main video stream. The caller closes the container."""
    _validate_file(path)
    try:
        container = open_container(build_file_url(path), {"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        is_excluded = isinstance(error, av.ArgumentError)
        cause = "it looks like text, a still image or a playlist" if is_excluded else error.strerror
        raise VideoError(
            f"{path} cannot be opened as a video ({cause}). Expected a complete MP4, MKV, WebM or similar "
            f"file with at most {MAX_STREAMS} streams; if it is one, copy or download it again."
        ) from error
    try:
        return container, select_video_stream(container, str(path))
    except VideoError:
        container.close()
        raise


def _validate_file(path: Path) -> None:
    try:
        if not path.exists():
            raise VideoError(f"{path} does not exist. Pass the path of a local video file.")
        if not path.is_file():
            file_type = "a directory" if path.is_dir() else "not a regular file"
            raise VideoError(f"{path} is {file_type}. Pass the path of a video file.")
        if path.stat().st_size == 0:
            raise VideoError(f"{path} is empty (0 bytes). Copy or download the video again.")
        with path.open("rb") as file:
            check_frame_count(path, _read_mp4_frame_count(file))
    except OSError as error:
        raise VideoError(f"{path} cannot be read ({error.strerror}). Check the path.") from error


def check_frame_count(path: Path, frame_count: int) -> None:
    if frame_count > MAX_FRAMES:
        raise VideoError(
            f"{path} has or declares more than {MAX_FRAMES:,} frames, the limit. Split it into parts."
        )


def _read_mp4_frame_count(file: BinaryIO) -> int:
    """Return the largest sample count that a video track declares, or 0 for another format.

    FFmpeg allocates gigabytes for a corrupt count, even in a small file.
    """
    spans = [(0, os.fstat(file.fileno()).st_size)]
    for box_type in _MEDIA_INFO_BOX_PATH:
        spans = [box for span in spans for box in _iter_boxes(file, box_type, *span)]
    counts = [0]
    for track in spans:
        if any(_iter_boxes(file, b"vmhd", *track)):
            for table in _iter_boxes(file, b"stbl", *track):
                for start, _ in _iter_boxes(file, b"stsz", *table):
                    file.seek(start + 8)
                    counts.append(int.from_bytes(file.read(4)))
    return max(counts)


def _iter_boxes(file: BinaryIO, box_type: bytes, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) offsets of the payload of each MP4 box of `box_type`, up to any fragment."""
    while start + 16 <= stop:
        file.seek(start)
        size, actual_type, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        header_size, size = (16, long_size) if size == 1 else (8, size or stop - start)
        if size < header_size or actual_type == b"moof":
            return
        if actual_type == box_type:
            yield start + header_size, min(start + size, stop)
        start += size


def select_video_stream(container: InputContainer, name: str) -> VideoStream:
    """Return the video stream that a player would display. `name` identifies the source in errors."""
    # Some demuxers silently drop excess streams; others fail to open.
    if len(container.streams) > MAX_STREAMS:
        raise VideoError(
            f"{name} has too many streams; expected at most {MAX_STREAMS} streams. Remove unused streams."
        )
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        content = "only audio" if container.streams.audio else "no audio either"
        raise VideoError(f"{name} has no video stream: it contains {content}. Pass a video file.")
    decodable_streams = [stream for stream in streams if stream.codec_context is not None]
    if not decodable_streams:
        raise VideoError(f"{name} uses a video codec that PyAV cannot decode. Convert it to H.264.")
    stream = max(
        decodable_streams, key=lambda s: (bool(s.disposition & Disposition.default), _get_pixel_count(s))
    )
    codec = stream.codec_context
    if _get_pixel_count(stream) > MAX_FRAME_PIXELS:
        raise VideoError(
            f"{name} has frames of {codec.width}x{codec.height}; the limit is {MAX_FRAME_PIXELS:,} "
            "pixels (8192x8192). Scale the video down."
        )
    codec.options["max_pixels"] = str(MAX_FRAME_PIXELS)
    return stream


def get_time_base(stream: Stream) -> Fraction:
    base = stream.time_base or Fraction(1, 1000)
    return Fraction(base.numerator, base.denominator)


def get_nominal_fps(stream: VideoStream) -> Fraction:
    rate = stream.guessed_rate or 25
    return Fraction(rate.numerator, rate.denominator)


def set_decoder_threads(stream: VideoStream, is_threaded: bool) -> None:
    """Set FFmpeg's automatic thread count (0), unless the threads' frame buffers would be too large."""
    max_threads = max(1, _MAX_PIXELS_IN_DECODER_THREADS // max(_get_pixel_count(stream), 1))
    thread_count = 0 if max_threads > min(os.cpu_count() or 1, _MAX_AUTOMATIC_THREADS) else max_threads
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = thread_count if is_threaded else 1


def check_decoder_memory(pixel_count: int) -> None:
    """Raise `MemoryError` if a frame of `pixel_count` pixels cannot be allocated.

    FFmpeg's decoders often report a failed allocation as invalid data, which looks like corruption.
    """
    np.empty(_DECODER_BYTES_PER_PIXEL * pixel_count, np.uint8)


def _get_pixel_count(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def read_packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    """Yield the non-empty packets of `streams` (default: all) from the current position, skipping errors."""
    error_count = 0
    while error_count < _MAX_CONSECUTIVE_READ_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    error_count = 0
                    yield packet
            return
        except av.FFmpegError:
            error_count += 1
        except IndexError:
            return  # PyAV can raise this at the end of a file in which a new stream appeared.
