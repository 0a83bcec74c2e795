"""Detection of thin bright lines in a grayscale image of `WORKING_HEIGHT` rows. Pixel i is centered at i."""

import numpy as np

WORKING_HEIGHT = 540

# Half the maximum line width in pixels, keyed by `is_vertical`. Horizontal lines are foreshortened.
_MAX_HALF_WIDTH = {True: 5, False: 3}
_SLOPES = {True: np.linspace(-2.0, 2.0, 321), False: np.linspace(-0.15, 0.15, 61)}
_MIN_CONTRAST, _FULL_CONTRAST = 3.0, 12.0
_LINE_BAND = 2.0
_MAX_POINTS = 20_000


class RidgeMap:
    """The contrast of each pixel against both sides of a roughly vertical or roughly horizontal line.

    Arrays are indexed [along the line, across it], so they are transposed for horizontal lines.
    """

    def __init__(self, gray: np.ndarray, *, is_vertical: bool) -> None:
        self.is_vertical = is_vertical
        gray = np.ascontiguousarray(gray if is_vertical else gray.T, np.float32)
        if not is_vertical:  # Horizontal lines are faint, so average along them.
            gray[1:-1] = (gray[:-2] + gray[1:-1] + gray[2:]) / 3
        radius = _MAX_HALF_WIDTH[is_vertical]
        self.contrast = np.zeros_like(gray)
        sides = np.maximum(gray[:, : -2 * radius], gray[:, 2 * radius :])
        self.contrast[:, radius:-radius] = np.maximum(gray[:, radius:-radius] - sides, 0)
        padded_contrast = np.pad(self.contrast, ((0, 0), (1, 1)))
        local_max = np.maximum(np.maximum(padded_contrast[:, :-2], padded_contrast[:, 2:]), self.contrast)
        self._support = np.clip((local_max - _MIN_CONTRAST) / (_FULL_CONTRAST - _MIN_CONTRAST), 0, 1)
        self._crests = np.argwhere((self.contrast == local_max) & (local_max > 2 * _MIN_CONTRAST))

    def sample_support(self, points: np.ndarray, fill_value: float) -> np.ndarray:
        """Return the line support, 0 to 1, at the (x, y) `points` (..., 2); `fill_value` out of frame."""
        along, across, is_in_frame = self._compute_indices(points)
        return np.where(is_in_frame, self._support[along, across], fill_value)

    def snap_to_centers(self, points: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `points` (N, 2) moved to a line center within `radius` pixels, and a validity mask."""
        along, across, is_in_frame = self._compute_indices(points)
        neighbors = np.clip(across[:, None] + np.arange(-radius, radius + 1), 0, self.contrast.shape[1] - 1)
        contrasts = self.contrast[along[:, None], neighbors]
        weights = np.maximum(contrasts - contrasts.max(1, keepdims=True) / 2, 0) + 1e-6
        center_points = np.stack([along, np.average(neighbors, 1, weights)], axis=1)
        return self._convert_axes(center_points), is_in_frame & (contrasts.max(1) > 2 * _MIN_CONTRAST)

    def detect_lines(self, count: int, between: np.ndarray | None = None) -> np.ndarray:
        """Return up to `count` of the longest lines (Hough transform) as (a, b, c) of ax + by + c = 0.

        `between` restricts the search to the region between two vertical lines, the left one first.
        """
        crests = self._crests
        if between is not None:
            sides = self._convert_axes(crests) @ between[:, :2].T + between[:, 2]
            crests = crests[(sides[:, 0] > 0) & (sides[:, 1] < 0)]
        along, across = crests[:: len(crests) // _MAX_POINTS + 1].T.astype(np.float32)
        slopes, middle = _SLOPES[self.is_vertical].astype(np.float32), len(self.contrast) / 2
        margin = slopes.max() * middle + 1
        bin_count = int((self.contrast.shape[1] + 2 * margin) / _LINE_BAND) + 1
        cells = ((across + margin)[:, None] - np.outer(along - middle, slopes)) / _LINE_BAND
        cells = cells.astype(np.int32) + bin_count * np.arange(len(slopes), dtype=np.int32)
        votes, is_unassigned = (
            np.bincount(cells.ravel(), minlength=bin_count * len(slopes)),
            np.ones(len(along), bool),
        )
        lines: list[tuple[float, float, float]] = []
        while len(lines) < count and votes[best_cell := votes.argmax()] > WORKING_HEIGHT / 20:
            is_on_line = is_unassigned & (cells[:, best_cell // bin_count] == best_cell)
            for _ in range(2):
                slope, offset = np.polyfit(along[is_on_line], across[is_on_line], 1)
                is_on_line = is_unassigned & (np.abs(slope * along + offset - across) < _LINE_BAND)
            lines.append((1, -slope, -offset) if self.is_vertical else (-slope, 1, -offset))
            # Remove the votes of assigned points; otherwise a strong line would be detected repeatedly.
            is_newly_assigned = is_on_line | (is_unassigned & (cells[:, best_cell // bin_count] == best_cell))
            np.subtract.at(votes, cells[is_newly_assigned].ravel(), 1)
            is_unassigned &= ~is_newly_assigned
        return np.reshape(lines, (-1, 3))

    def _convert_axes(self, points: np.ndarray) -> np.ndarray:
        return points[..., ::-1] if self.is_vertical else points

    def _compute_indices(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        along, across = np.moveaxis(self._convert_axes(points), -1, 0)
        row_count, column_count = self.contrast.shape
        is_in_frame = (along >= 0) & (along <= row_count - 1) & (across >= 0) & (across <= column_count - 1)
        along, across = (
            np.where(is_in_frame, coordinate + 0.5, 0).astype(np.intp) for coordinate in (along, across)
        )
        return along, across, is_in_frame
