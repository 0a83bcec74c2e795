"""Court dimensions, and the homography between the image and the court.

Court coordinates are meters from the floor under the center of the net: x to the right, y toward the far end.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from courtside_core.errors import InputError

HALF_LENGTH_M = 6.7
DOUBLES_HALF_WIDTH_M = 3.05
SINGLES_HALF_WIDTH_M = 2.59
SHORT_SERVICE_LINE_M = 1.98
DOUBLES_SERVICE_LINE_M = 5.94

CORNERS = {
    "top_left": (-DOUBLES_HALF_WIDTH_M, HALF_LENGTH_M, 0),
    "top_right": (DOUBLES_HALF_WIDTH_M, HALF_LENGTH_M, 0),
    "bottom_right": (DOUBLES_HALF_WIDTH_M, -HALF_LENGTH_M, 0),
    "bottom_left": (-DOUBLES_HALF_WIDTH_M, -HALF_LENGTH_M, 0),
}
CORNERS_M = np.array(list(CORNERS.values()))[:, :2]


def list_court_lines() -> list[tuple[float, float, float, float]]:
    """Return each court line as (left, right, near, far) in meters."""
    half_width, half_length, short_service = DOUBLES_HALF_WIDTH_M, HALF_LENGTH_M, SHORT_SERVICE_LINE_M
    lines = [(0.0, 0.0, short_service, half_length), (0.0, 0.0, -half_length, -short_service)]
    for sign in (-1, 1):
        lines += [(sign * x, sign * x, -half_length, half_length) for x in (SINGLES_HALF_WIDTH_M, half_width)]
        lines += [
            (-half_width, half_width, sign * y, sign * y)
            for y in (short_service, DOUBLES_SERVICE_LINE_M, half_length)
        ]
    return lines


@dataclass(frozen=True, eq=False)
class Court:
    """The position of the court in a frame.

    Attributes:
        corners: (4, 2) outer (doubles) corners, clockwise from the far left, in pixels or frame fractions.
        frame_size: (width, height) of the frame that `corners` refer to, if known.
    """

    corners: np.ndarray
    frame_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "corners", np.asarray(self.corners, np.float64))
        if self.corners.shape != (4, 2) or not is_clockwise_polygon(self.corners):
            raise InputError(
                f"corners is {self.corners.tolist()}; expected the four outer corners as "
                "x and y, clockwise from the far left."
            )

    def to_metres(self, points: ArrayLike) -> np.ndarray:
        """Convert floor `points` (..., 2), in the unit of `corners`, to court meters. NaN propagates."""
        return project_points(compute_homography(self.corners, CORNERS_M), points)


def is_clockwise_polygon(corners: np.ndarray) -> bool:
    """Return whether `corners` turn clockwise at every vertex, in image coordinates (y down)."""
    edges = np.roll(corners, -1, axis=0) - corners
    next_edges = np.roll(edges, -1, axis=0)
    return bool((edges[:, 0] * next_edges[:, 1] - edges[:, 1] * next_edges[:, 0] > 0).all())


def compute_homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the (..., 3, 3) homographies that map the four points (..., 4, 2) of `source` to `target`."""
    return _compute_basis_transform(target) @ np.linalg.inv(_compute_basis_transform(source))


def project_points(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply the homography `matrix` (..., 3, 3) to `points` (..., N, 2) or to a single point."""
    homogeneous_points = np.insert(np.asarray(points, np.float64), 2, 1, axis=-1)
    projected_points = homogeneous_points @ matrix.swapaxes(-1, -2)
    return projected_points[..., :2] / projected_points[..., 2:]


def _compute_basis_transform(points: np.ndarray) -> np.ndarray:
    columns = np.concatenate([points, np.ones_like(points[..., :1])], axis=-1).swapaxes(-1, -2)
    return columns[..., :3] * np.linalg.solve(columns[..., :3], columns[..., 3:]).swapaxes(-1, -2)
