"""Frame-difference masks of the possible positions of a ball or of a player's feet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from courtside_core.video.reader import Video

_FRAME_HEIGHT = 360
# Masks have half the resolution of the frames that they are computed from.
_MASK_STRIDE = 2
_MIN_GRAY_DIFFERENCE = 20
_BALL_RADIUS_PX = 4
# The box around a player's legs, in mask pixels, and the minimum fraction of it that is foreground.
_LEGS_HALF_WIDTH_PX, _LEGS_HEIGHT_PX, _MIN_LEGS_FRACTION = 7, 14, 0.08


@dataclass(frozen=True)
class MotionTarget:
    """The detection settings for one type of point.

    Attributes:
        interval_s: The time from a frame to the two frames that it is compared with.
        min_travel: The minimum displacement in `interval_s` for a point to be detectable, in frame heights.
        tolerance: The maximum position error, in frame heights.
        compute_mask: Maps the previous, current and next gray frame to a boolean mask.
    """

    interval_s: float
    min_travel: float
    tolerance: float
    compute_mask: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def read_motion_masks(video: Video, frames: np.ndarray, target: MotionTarget) -> np.ndarray:
    """Return an N x H x W boolean array with a mask for each of `frames`; empty for a corrupt frame."""
    step = max(1, round(target.interval_s * video.fps))
    triplets = (frames[:, None] + [-step, 0, step]).clip(0, video.frame_count - 1)
    size = _FRAME_HEIGHT, max(1, round(_FRAME_HEIGHT * video.width / video.height))
    decoded_frames = video.stream(size, grey=True, indices=np.unique(triplets))
    gray_frames = {frame.index: frame.pixels.astype(np.int16) for frame in decoded_frames}
    masks = np.zeros((len(frames), *(-(-length // _MASK_STRIDE) for length in size)), bool)
    for mask, triplet in zip(masks, triplets.tolist(), strict=True):
        if gray_frames.keys() >= set(triplet):
            mask[:] = target.compute_mask(*(gray_frames[index] for index in triplet))
    return masks


def _compute_ball_mask(previous: np.ndarray, current: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Mask the pixels near an object that is only in `current`.

    Players and a panning background differ in all three frames, which excludes them.
    """
    foreground = _apply_max_filter(_compute_foreground(previous, current, following))
    background_change = _apply_max_filter(np.abs(previous - following))
    return (foreground > _MIN_GRAY_DIFFERENCE) & (foreground > 1.5 * background_change)


def _compute_feet_mask(previous: np.ndarray, current: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Mask the pixels at the bottom of a silhouette: foreground above, and much less foreground below."""
    foreground = _compute_foreground(previous, current, following)[::_MASK_STRIDE, ::_MASK_STRIDE]
    height, half_width = _LEGS_HEIGHT_PX, _LEGS_HALF_WIDTH_PX
    padded_mask = np.pad(foreground > _MIN_GRAY_DIFFERENCE, ((height, height), (half_width, half_width)))
    integral_image = padded_mask.cumsum(0).cumsum(1)
    strip_sums = integral_image[:, 2 * half_width :] - integral_image[:, : -2 * half_width]
    box_fractions = (strip_sums[height:] - strip_sums[:-height]) / (2 * half_width * height)
    fraction_above, fraction_below = box_fractions[:-height], box_fractions[height:]
    return (fraction_above > _MIN_LEGS_FRACTION) & (fraction_below < fraction_above / 2)


def compute_change_mask(previous: np.ndarray, current: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Mask the pixels near any change, which includes a large or slow ball that overlaps itself."""
    change = np.maximum(np.abs(current - previous), np.abs(current - following))
    return _apply_max_filter(change) > _MIN_GRAY_DIFFERENCE


def _compute_foreground(previous: np.ndarray, current: np.ndarray, following: np.ndarray) -> np.ndarray:
    return np.minimum(np.abs(current - previous), np.abs(current - following))


def _apply_max_filter(image: np.ndarray) -> np.ndarray:
    """Return the maximum within `_BALL_RADIUS_PX` of each pixel, at mask resolution."""
    for _ in range(2):
        padded_image = np.pad(image, ((_BALL_RADIUS_PX, _BALL_RADIUS_PX), (0, 0)))
        shifted_images = [
            padded_image[start:][: len(image) : _MASK_STRIDE] for start in range(2 * _BALL_RADIUS_PX + 1)
        ]
        image = np.maximum.reduce(shifted_images).T
    return image


BALL = MotionTarget(interval_s=0.1, min_travel=0.015, tolerance=0.025, compute_mask=_compute_ball_mask)
FEET = MotionTarget(interval_s=0.4, min_travel=0, tolerance=0.06, compute_mask=_compute_feet_mask)
