"""Copy-paste augmentation for a small bright target.

Labeled footage rarely shows the shuttle in front of a shirt or lettering, where a tracker misses it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_RADIUS = 8
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_DISTANCE = np.hypot(_OFFSETS, _OFFSETS[:, None])
_FADE_MASK = ((_RADIUS - _DISTANCE) / 2).clip(0, 1)
_WHITE_LEVEL = 245


class FlightBank:
    """Stores sequences of `length` frames with an unoccluded target, as opacity patches and positions."""

    def __init__(self, length: int) -> None:
        self.length = length
        self._flights: list[tuple[np.ndarray, np.ndarray]] = []

    def add_clip(self, frames: np.ndarray, points: np.ndarray, background: np.ndarray) -> None:
        """Extract the flights of one clip. `points` has the shape (frames, 2), with NaN where not visible."""
        opacities = np.full((len(frames), *_FADE_MASK.shape), np.nan, np.float32)
        is_inside = ((points > _RADIUS) & (points < np.array(frames.shape[:0:-1]) - _RADIUS - 1)).all(1)
        for frame_index in np.flatnonzero(is_inside):
            x, y = points[frame_index].astype(int)
            window = np.s_[y - _RADIUS : y + _RADIUS + 1, x - _RADIUS : x + _RADIUS + 1]
            background_patch = background[window]
            difference = frames[frame_index][window] - background_patch
            is_isolated = np.abs(difference[_DISTANCE > _RADIUS]).mean() < 4
            if is_isolated and background_patch.max() < 200 and difference[_DISTANCE < 3].max() > 25:
                opacities[frame_index] = ((difference - 3) / (_WHITE_LEVEL - background_patch)).clip(
                    0, 1
                ) * _FADE_MASK
        if len(frames) >= self.length:
            is_complete = sliding_window_view(np.isfinite(opacities[:, 0, 0]), self.length).all(1)
            for start in np.flatnonzero(is_complete):
                self._flights.append(
                    (opacities[start : start + self.length], points[start : start + self.length])
                )

    def paste_flight(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a random flight into `frames`, and return its (x, y) position in the middle frame.

        `frames` is a float array of the shape (length, height, width). The result is NaN if the bank is
        empty.
        """
        if not self._flights:
            return np.full(2, np.nan)
        opacities, points = self._flights[rng.integers(len(self._flights))]
        middle_index, size = self.length // 2, np.array(frames.shape[:0:-1])
        # Choose the candidate position with the highest weighted sum of motion and edge strength.
        candidates = rng.integers(2, size - 2, size=(rng.choice([1, 8, 30]), 2))
        x, y = candidates.T
        clutter_scores = np.abs(frames[0, y, x] - frames[-1, y, x]) + 0.4 * np.abs(
            frames[0, y - 2, x] - frames[0, y + 1, x]
        )
        offsets = (points - points[middle_index]) * rng.choice([1, 1, 0.7, 0.4])
        centers = (candidates[clutter_scores.argmax()] + offsets).round().astype(int)
        # Most flights come from the dark area above the court, where the shuttle is dimmer than elsewhere.
        strength = max(1, rng.uniform(0.45, 1.1) / opacities.max())
        white_level = rng.uniform(200, 255)
        for frame, opacity, center in zip(frames, opacities, centers, strict=True):
            (left, top), (right, bottom) = (
                (center - _RADIUS).clip(0, size),
                (center + _RADIUS + 1).clip(0, size),
            )
            if left < right and top < bottom:
                column, row = (left, top) - (center - _RADIUS)
                patch = opacity[row : row + bottom - top, column : column + right - left]
                frame[top:bottom, left:right] += (patch * strength).clip(max=1) * (
                    white_level - frame[top:bottom, left:right]
                )
        return centers[middle_index] + points[middle_index] % 1
