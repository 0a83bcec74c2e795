"""A pinhole camera. World coordinates are meters: x to the right, y away from the camera, z up."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PinholeCamera:
    """A camera without roll, at `position`, whose optical axis passes through `target`."""

    position: tuple[float, float, float]
    target: tuple[float, float, float]
    focal_px: float
    width: int
    height: int

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Project world `points` (..., 3) to pixels (..., 2), with the origin at the top left corner."""
        right, down, depth = np.moveaxis(self._transform_to_camera(points), -1, 0)
        center = np.array([self.width, self.height]) / 2
        return center + self.focal_px * np.stack([right / depth, down / depth], axis=-1)

    def compute_pixels_per_meter(self, points: np.ndarray) -> np.ndarray:
        """Return the image scale at each of the world `points` (..., 3)."""
        return self.focal_px / self._transform_to_camera(points)[..., 2]

    def _transform_to_camera(self, points: np.ndarray) -> np.ndarray:
        forward = normalize_vectors(np.subtract(self.target, self.position))
        right = normalize_vectors(np.cross(forward, (0, 0, 1)))
        return (points - np.array(self.position)) @ np.stack([right, np.cross(forward, right), forward]).T


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` (..., 3) scaled to unit length."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
