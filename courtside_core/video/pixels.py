"""Conversion of decoded frames to upright RGB or grayscale arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Size = tuple[int, int]
"""(height, width) in pixels."""

_PLANAR_8BIT_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
# Up to this many pixels per plane, the overhead of threading exceeds its gain.
_MAX_SINGLE_THREAD_PIXELS = 1280 * 720


@dataclass(frozen=True)
class FrameOrientation:
    """The rotation and mirroring of a display matrix, as array operations applied in field order."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def from_frame(cls, frame: av.VideoFrame) -> "FrameOrientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored point (x, y) is displayed at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def transform_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transpose else size

    def transform_pixels(self, pixels: Pixels) -> Pixels:
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


class PixelConverter:
    """Converts color and resizes in one step, using each frame's color matrix and range tags."""

    def __init__(self, orientation: FrameOrientation, size: Size, gray: bool = False) -> None:
        self._orientation, self._is_gray = orientation, gray
        self._height, self._width = orientation.transform_size(size)
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        """Return an upright H x W x 3 view (H x W if grayscale), which may be non-contiguous."""
        # Grayscale is the luma plane. With the frame's color matrix, swscale would convert via RGB, which
        # takes twice as long.
        matrix = Colorspace.ITU601 if self._is_gray else None
        # swscale widens its bilinear filter when it downscales, so the result is antialiased.
        converted_frame = self._reformatter.reformat(
            frame,
            self._width,
            self._height,
            "gray" if self._is_gray else "rgb24",
            src_colorspace=matrix,
            dst_colorspace=matrix,
            interpolation=Interpolation.BILINEAR,
            threads=1 if self._is_gray and frame.width * frame.height <= _MAX_SINGLE_THREAD_PIXELS else 0,
        )
        return self._orientation.transform_pixels(converted_frame.to_ndarray().astype(np.uint8, copy=False))

    def get_luma(self, frame: av.VideoFrame) -> Pixels:
        """Return an upright view of the luma plane, or the converted frame if its format or size differs."""
        if frame.format.name not in _PLANAR_8BIT_FORMATS or (frame.height, frame.width) != (
            self._height,
            self._width,
        ):
            return self(frame)
        plane = frame.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        return self._orientation.transform_pixels(rows[: frame.height, : frame.width])


def resize_gray_images(images: Iterable[Pixels], size: Size) -> list[Pixels]:
    """Resize the H x W `images` to `size` with the filter that `Video` uses."""
    convert = PixelConverter(FrameOrientation(), size, gray=True)
    return [convert(av.VideoFrame.from_numpy_buffer(pixels, "gray")) for pixels in images]
