"""Per-pixel median of video frames, for background estimation."""

import numpy as np


def compute_median_frame(images: np.ndarray) -> np.ndarray:
    """Return the per-pixel median of `images` along axis 0; the upper median for an even count.

    An odd-even sort of entire images is many times faster than `np.median` for a small number of images.
    """
    sorted_images = list(images)
    for sort_pass in range(len(sorted_images)):
        for index in range(sort_pass % 2, len(sorted_images) - 1, 2):
            pair = sorted_images[index : index + 2]
            sorted_images[index : index + 2] = np.minimum(*pair), np.maximum(*pair)
    return sorted_images[len(sorted_images) // 2]
