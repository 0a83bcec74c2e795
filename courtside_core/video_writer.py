"""Encoding RGB frames as a widely playable H.264 video."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from .errors import InputError, OutputError
from .files import PathLike, write_file_atomically
from .video.container import build_file_url
from .video.in_memory import validate_fps
from .video.pixels import Pixels, Size

_BT709_MATRIX = 1


class H264Track:
    """The video stream of an output file. An odd height or width is padded by repeating the edge."""

    def __init__(
        self,
        container: OutputContainer,
        size: Size,
        rate: Fraction,
        time_base: Fraction,
        preset: str = "veryfast",
        crf: int = 20,
    ) -> None:
        self.rate, self.time_base = rate, time_base
        self._padding = ((0, size[0] % 2), (0, size[1] % 2), (0, 0))
        self._reformatter = VideoReformatter()
        # Without `cpu-independent`, x264 is not deterministic on AVX-512.
        options = {"preset": preset, "crf": str(crf), "x264-params": "cpu-independent=1"}
        self.stream = container.add_stream("libx264", rate, options, time_base=time_base)
        codec = self.stream.codec_context
        codec.height, codec.width = size[0] + size[0] % 2, size[1] + size[1] % 2
        codec.thread_type = "AUTO"
        # Players differ in their defaults for untagged color.
        codec.colorspace, codec.color_range = _BT709_MATRIX, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    def encode_rgb(self, pixels: Pixels, pts: int) -> list[av.Packet]:
        """Encode `pixels` at `pts`, in units of `time_base`, and return the packets that are ready."""
        return self.encode_yuv(self.convert_to_yuv(pixels), pts)

    def convert_to_yuv(self, pixels: Pixels) -> av.VideoFrame:
        if np.any(self._padding):
            pixels = np.pad(pixels, self._padding, mode="edge")
        return self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )

    def encode_yuv(self, frame: av.VideoFrame, pts: int) -> list[av.Packet]:
        frame.pts, frame.time_base, frame.pict_type = pts, self.time_base, PictureType.NONE
        return self.stream.encode(frame)

    def flush_encoder(self) -> list[av.Packet]:
        return self.stream.encode(None)


def open_mp4(path: Path) -> OutputContainer:
    """Open an MP4 file for writing, with its index at the start for progressive playback."""
    return av.open(build_file_url(path), "w", format="mp4", container_options={"movflags": "+faststart"})


@contextmanager
def create_mp4_atomically(path: PathLike) -> Iterator[OutputContainer]:
    """Yield an MP4 container that replaces `path` only if the block succeeds."""
    with write_file_atomically(path) as temporary_path:
        try:
            with open_mp4(temporary_path) as container:
                yield container
        except av.FFmpegError as error:
            raise OutputError(
                f"{path} cannot be written ({error.strerror}). Check the free space and any encoder settings."
            ) from error


def write_video(
    path: PathLike,
    frames: Iterable[Pixels],
    fps: float | Fraction,
    *,
    preset: str = "veryfast",
    crf: int = 20,
) -> int:
    """Write `frames` (each uint8 RGB, H x W x 3) atomically as H.264 in MP4, and return the frame count.

    `preset` and `crf` are the x264 settings for speed and quality (a lower `crf` is better).
    """
    rate, remaining_frames = Fraction(validate_fps(fps)).limit_denominator(1001), iter(frames)
    first_frame = next(remaining_frames, None)
    if first_frame is None:
        raise InputError(f"frames is empty for {path}; expected at least one frame.")
    _validate_frame(first_frame, 0, first_frame, path)
    with create_mp4_atomically(path) as container:
        track = H264Track(
            container, (first_frame.shape[0], first_frame.shape[1]), rate, 1 / rate, preset, crf
        )
        for index, pixels in enumerate(chain([first_frame], remaining_frames)):
            _validate_frame(pixels, index, first_frame, path)
            container.mux(track.encode_rgb(pixels, index))
        container.mux(track.flush_encoder())
    return index + 1


def _validate_frame(pixels: Pixels, index: int, first_frame: Pixels, path: PathLike) -> None:
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or pixels.shape != first_frame.shape:
        raise InputError(
            f"Frame {index} for {path} is {pixels.dtype} of shape {pixels.shape}; "
            "expected uint8 of shape (height, width, 3), the same for every frame."
        )
