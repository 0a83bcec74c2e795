"""Reading of ball and rim positions from a user's table."""

from dataclasses import dataclass

import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.video.reader import Video
from dataset_scripts.motion_masks import BALL
from dataset_scripts.point_tables import PointTable

_BALL_COLUMNS, _RIM_COLUMNS = ("ball_x", "ball_y"), ("rim_x", "rim_y")


@dataclass(frozen=True)
class BallTrack:
    """Ball positions, and optionally rim positions, at the ascending frame indices `frames`.

    `points` has shape (N, 1 or 2, 2), in fractions of the frame size, with NaN for missing points.
    """

    frames: np.ndarray
    points: np.ndarray

    def get_points(self, frame_indices: list[int]) -> np.ndarray:
        """Return the points at `frame_indices`.

        An unlisted frame uses the preceding row if that is within the median row spacing, else NaN.
        """
        row_indices = np.searchsorted(self.frames, frame_indices, side="right") - 1
        spacing = np.median(np.diff(self.frames)) if len(self.frames) > 1 else 1
        is_near = (row_indices >= 0) & (frame_indices - self.frames[row_indices] < spacing)
        return np.where(is_near[:, None, None], self.points[row_indices], np.nan)


def read_ball_table(path: PathLike, size: tuple[int, int], video: Video | None = None) -> BallTrack:
    """Read `frame, ball_x, ball_y` and optionally `rim_x, rim_y` in pixels, or TrackNet's columns.

    `size` is the source's (height, width). `video` is None for a live source; otherwise the table is
    converted to its frame indices and validated against it.
    """
    reader = PointTable(path, (*_BALL_COLUMNS, *_RIM_COLUMNS), (size[1], size[0]), video)
    column_names = set(reader.table.columns)
    if column_names.isdisjoint((*_BALL_COLUMNS, "x", "y")):
        raise InputError(
            f"{path} has no column ball_x or x; expected frame, ball_x, ball_y, or TrackNet's Frame, "
            "Visibility, X, Y. Rename the columns."
        )
    if not len(reader.table):
        raise InputError(f"{path} has no rows; expected the ball's position in each frame.")
    if column_names.isdisjoint(_BALL_COLUMNS):
        tracks = [reader.read_tracknet_points()]
    else:
        pairs = [pair for pair in (_BALL_COLUMNS, _RIM_COLUMNS) if not column_names.isdisjoint(pair)]
        tracks = [reader.read_points(np.array(pair)) for pair in pairs]
    frames, points = tracks[0][0], np.stack([values for _, values in tracks], axis=1)
    reader.validate_alignment(frames, points[:, :1], BALL)
    return BallTrack(frames, points)
