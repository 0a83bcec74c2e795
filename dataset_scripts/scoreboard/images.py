"""Analysis of grayscale images without OCR: boxes, crops, text masks and static regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from courtside_core.video.pixels import Pixels

TextMask = NDArray[np.float32]

_MIN_CONTRAST = 24
# The video behind a translucent scoreboard stays below this fraction of the text's contrast.
_BACKGROUND_FRACTION = 0.3
_MIN_GRADIENT = 24
_STRIP_MARGIN = 2
_TILE_ROW_COUNT = 30
# Changing or low-contrast digits have no static edges, but lie within this many tiles of a static edge.
_MARGIN_TILES = 10


@dataclass(frozen=True)
class PixelBox:
    """The half-open pixel ranges [`top`, `bottom`) and [`left`, `right`)."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    def slice_image(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]

    def clip_to_image(self, image: np.ndarray) -> "PixelBox":
        height, width = image.shape
        return PixelBox(max(self.top, 0), min(self.bottom, height), max(self.left, 0), min(self.right, width))

    def translate_by(self, offset_y: int, offset_x: int) -> "PixelBox":
        return PixelBox(
            self.top + offset_y, self.bottom + offset_y, self.left + offset_x, self.right + offset_x
        )

    def compute_gaps(self, other: "PixelBox") -> tuple[int, int]:
        """Return the (vertical, horizontal) gaps to `other` in pixels; negative where the ranges overlap."""
        return (
            max(self.top, other.top) - min(self.bottom, other.bottom),
            max(self.left, other.left) - min(self.right, other.right),
        )


@dataclass(frozen=True)
class TextCrop:
    """The columns [`left`, `right`) of `strip`, a copy with side margins for text that grows wider."""

    strip: Pixels
    left: int
    right: int

    @classmethod
    def from_image(cls, image: Pixels, box: PixelBox) -> "TextCrop":
        margin = _STRIP_MARGIN * box.height
        strip_box = PixelBox(box.top, box.bottom, box.left - margin, box.right + margin).clip_to_image(image)
        return cls(strip_box.slice_image(image).copy(), box.left - strip_box.left, box.right - strip_box.left)

    @property
    def pixels(self) -> Pixels:
        return self.strip[:, self.left : self.right]


def find_true_runs(flags: ArrayLike) -> list[tuple[int, int]]:
    """Return the (start, stop) indices of each run of true values in `flags`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def estimate_gray_levels(crop: Pixels) -> tuple[int, int]:
    """Return the (background, text) gray levels of `crop`, which must be mostly background."""
    sorted_levels = np.sort(crop, axis=None, kind="stable")
    outlier_count = len(sorted_levels) // 50
    dark_level, median_level, light_level = (
        int(sorted_levels[outlier_count]),
        int(sorted_levels[len(sorted_levels) // 2]),
        int(sorted_levels[-1 - outlier_count]),
    )
    return (
        median_level,
        light_level if light_level - median_level >= median_level - dark_level else dark_level,
    )


def compute_text_mask(crop: Pixels, gray_levels: tuple[int, int] | None = None) -> TextMask:
    """Return a float mask of `crop`, 1 on text and 0 on background, for light or dark text."""
    background, text = gray_levels or estimate_gray_levels(crop)
    if abs(text - background) < _MIN_CONTRAST:
        return np.zeros(crop.shape, np.float32)
    floor = background + _BACKGROUND_FRACTION * (text - background)
    mask = (crop - np.float32(floor)) / np.float32(text - floor)
    return np.minimum(np.maximum(mask, 0, out=mask), 1, out=mask)


def compute_similarity(mask: TextMask, other: TextMask) -> float:
    """Return the Dice coefficient of two masks: 0 if disjoint, 1 if identical."""
    total = float(np.vdot(mask, mask) + np.vdot(other, other))
    return 2 * float(np.vdot(mask, other)) / total if total else 0


def find_static_regions(image: Pixels, previous_image: Pixels) -> list[PixelBox]:
    """Return the horizontal bands of `image` whose sharp edges are unchanged since `previous_image`."""
    step = max(1, round(min(image.shape) / 400))
    gradient, previous_gradient = (
        np.subtract(subsampled_image[:, 2:], subsampled_image[:, :-2], dtype=np.int16)
        for subsampled_image in (image[::step, ::step], previous_image[::step, ::step])
    )
    is_static = (np.abs(gradient) > _MIN_GRADIENT) & (
        4 * np.abs(gradient - previous_gradient) < np.abs(gradient)
    )
    tile_size = max(4, min(gradient.shape) // _TILE_ROW_COUNT)
    if not is_static.size:
        return []
    static_counts = np.add.reduceat(
        is_static, np.arange(0, gradient.shape[0], tile_size), axis=0, dtype=np.int32
    )
    is_textured = (
        np.add.reduceat(static_counts, np.arange(0, gradient.shape[1], tile_size), axis=1)
        > tile_size * tile_size / 8
    )
    # Text spans at least two tiles, unlike a post or a court line.
    is_textured = is_textured[:, 1:] & is_textured[:, :-1]
    tile_pixels = tile_size * step
    regions = []
    for row_start, row_stop in find_true_runs(np.convolve(is_textured.any(axis=1), [1, 1, 1])[1:-1] > 0):
        column_indices = np.flatnonzero(is_textured[row_start:row_stop].any(axis=0))
        left, right = int(column_indices[0]) - _MARGIN_TILES, int(column_indices[-1]) + 2 + _MARGIN_TILES
        regions.append(
            PixelBox(
                row_start * tile_pixels, row_stop * tile_pixels, left * tile_pixels, right * tile_pixels
            ).clip_to_image(image)
        )
    return regions
