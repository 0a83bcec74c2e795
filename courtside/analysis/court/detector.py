"""Court detection in video from a static camera behind the court.

Each pair of candidate sidelines and pair of cross lines defines a homography from meters to pixels. Those
that project most of the court model onto detected lines are refined, and the best one is accepted if nearly
all model lines are supported.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from courtside.frame_median import compute_median_frame
from courtside_core.video.reader import Video

from .geometry import (
    CORNERS_M,
    DOUBLES_HALF_WIDTH_M,
    HALF_LENGTH_M,
    SHORT_SERVICE_LINE_M,
    SINGLES_HALF_WIDTH_M,
    Court,
    compute_homography,
    is_clockwise_polygon,
    list_court_lines,
    project_points,
)
from .ridges import WORKING_HEIGHT, RidgeMap

_HALF_LINE_WIDTH_M = 0.02
_MAX_SIDELINES, _MAX_SIDELINE_PAIRS, _MAX_CROSS_LINES, _MAX_REFINED_CANDIDATES = 16, 3, 14, 4
_POINTS_PER_LINE = 24
_MIN_COURT_WIDTH = 0.15  # A fraction of the frame width.
_MAX_CORNER_OVERFLOW = 0.1  # A fraction of the frame width or height.
_CORNER_RADIUS_M = 1.5
# Neutral support, so that a line outside the frame neither favors nor penalizes a homography.
_OUT_OF_FRAME_SUPPORT = 0.4
# A banner or the frame edge may occlude one cross line, and a player may occlude half of the center line.
_MIN_LINE_SUPPORT, _MAX_HIDDEN_LINES, _MIN_MEAN_SUPPORT = 0.45, 2, 0.7
_SAMPLED_FRAME_COUNT = 7
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Maximum median absolute gray-level difference between frames of one view. The median ignores moving players.
_MAX_SAME_VIEW_DIFFERENCE = 6


def _shift_to_line_centers(meters: np.ndarray) -> np.ndarray:
    """Convert official dimensions (outer edges; the short service line's net-side edge) to line centers."""
    return (
        meters
        + np.sign(meters) * np.where(np.abs(meters) == SHORT_SERVICE_LINE_M, 1, -1) * _HALF_LINE_WIDTH_M
    )


_LINES_M = _shift_to_line_centers(np.array(list_court_lines()))
_IS_VERTICAL = _LINES_M[:, 0] == _LINES_M[:, 1]
_POINTS_M = np.linspace(_LINES_M[:, [0, 2]], _LINES_M[:, [1, 3]], _POINTS_PER_LINE + 2, axis=1)[:, 1:-1]
_CROSS_LINES_M = np.unique(_LINES_M[~_IS_VERTICAL, 2])
_SIDELINE_X_M = DOUBLES_HALF_WIDTH_M - _HALF_LINE_WIDTH_M
# Sidelines end at the baselines, which distinguishes a baseline from a service line or the net tape.
_BEYOND_BASELINE_M = np.array(
    [
        (x_sign * x, y_sign * (HALF_LENGTH_M + offset))
        for x, x_sign, y_sign, offset in product(
            (_SIDELINE_X_M, SINGLES_HALF_WIDTH_M - _HALF_LINE_WIDTH_M), (-1, 1), (-1, 1), (0.3, 0.5)
        )
    ]
)
_FLOOR_M = np.array(list(product((-2, -1.3, -0.6, 0.6, 1.3, 2), (-5.2, -4.4, -3.6, -2.8, 3, 4, 5))))
_MAX_FLOOR_SUPPORT = 0.4


def find_court(video: Video, frames: Sequence[int] | None = None) -> Court | None:
    """Return the court in the pixels of `video`, or None if no view shows nearly all of its lines.

    A few evenly spaced indices of `frames` are decoded, so for a long broadcast pass the hit frames. If they
    show the court from several camera positions, the most frequent one is used.
    """
    candidates = np.arange(video.frame_count) if frames is None else np.unique(frames)
    if not len(candidates):
        return None
    quantiles = (np.arange(_SAMPLED_FRAME_COUNT) + 0.5) / _SAMPLED_FRAME_COUNT
    size = WORKING_HEIGHT, round(WORKING_HEIGHT * video.width / video.height)
    images = video.read(np.unique(candidates[(quantiles * len(candidates)).astype(int)]), size)
    for background in _iter_backgrounds((images @ _LUMA).astype(np.uint8)):
        if (corners := fit_court(background)) is not None:
            return Court((corners + 0.5) * (video.width / size[1], video.height / size[0]))
    return None


def _iter_backgrounds(images: np.ndarray) -> Iterator[np.ndarray]:
    """Group grayscale `images` by camera view and yield each view's median, the most frequent first."""
    while len(images):
        thumbnails = images[:, ::12, ::12].reshape(len(images), -1).astype(np.int16)
        is_similar = np.median(np.abs(thumbnails[:, None] - thumbnails), axis=2) < _MAX_SAME_VIEW_DIFFERENCE
        is_in_view = is_similar[is_similar.sum(1).argmax()]
        yield compute_median_frame(images[is_in_view])
        images = images[~is_in_view]


def fit_court(gray: np.ndarray) -> np.ndarray | None:
    """Return the corners, clockwise from the far left, in `gray`, which has `WORKING_HEIGHT` rows."""
    vertical, horizontal = RidgeMap(gray, is_vertical=True), RidgeMap(gray, is_vertical=False)
    homographies = [_propose_homographies(sides, horizontal) for sides in _find_sideline_pairs(vertical)]
    if not sum(map(len, homographies)):
        return None
    candidates = np.concatenate(homographies)
    top_candidates = candidates[
        np.argsort(-_score_homographies(candidates, vertical, horizontal))[:_MAX_REFINED_CANDIDATES]
    ]
    refined_homographies = np.stack(
        [_refine_homography(candidate, vertical, horizontal) for candidate in top_candidates]
    )
    best_homography = refined_homographies[
        _score_homographies(refined_homographies, vertical, horizontal).argmax()
    ]
    support = _compute_line_support(best_homography, vertical, horizontal)
    if support.mean() < _MIN_MEAN_SUPPORT or (support < _MIN_LINE_SUPPORT).sum() > _MAX_HIDDEN_LINES:
        return None
    # Reject crowds and noise, which support any homography: the floor between the lines must have few ridges.
    floor_points = project_points(best_homography, _FLOOR_M)
    if (
        max(ridges.sample_support(floor_points, 0).mean() for ridges in (vertical, horizontal))
        > _MAX_FLOOR_SUPPORT
    ):
        return None
    # Lens distortion bends lines by a few pixels, so each corner is refined with the lines near it.
    corners = np.array(
        [
            project_points(_refine_homography(best_homography, vertical, horizontal, corner), corner)
            for corner in CORNERS_M
        ]
    )
    is_in_view = np.abs(corners / gray.shape[::-1] - 0.5).max() < 0.5 + _MAX_CORNER_OVERFLOW
    return corners if is_in_view and is_clockwise_polygon(corners) else None


def _find_sideline_pairs(vertical: RidgeMap) -> list[np.ndarray]:
    """Return the (left, right) line pairs with the most support for singles sidelines just inside them."""
    height, width = vertical.contrast.shape
    rows = np.arange(0, height, 4.0)
    inset = (1 - (SINGLES_HALF_WIDTH_M - _HALF_LINE_WIDTH_M) / _SIDELINE_X_M) / 2
    lines = vertical.detect_lines(_MAX_SIDELINES)
    lines = lines[np.argsort(-lines[:, 1] * height - lines[:, 2])]
    scored_pairs = []
    for pair in map(np.array, combinations(lines, 2)):
        left, right = -np.outer(pair[:, 1], rows) - pair[:, 2:]
        columns = left + np.outer([0, inset, 1 - inset, 1], right - left)
        support = vertical.sample_support(np.stack(np.broadcast_arrays(columns, rows), axis=-1), 0)
        # A row contributes only if at least three of the four lines are visible in it.
        scored_pairs.append(
            (np.sort(support, axis=0)[1][right - left > _MIN_COURT_WIDTH * width].sum(), pair)
        )
    return [
        pair
        for score, pair in sorted(scored_pairs, key=lambda entry: -entry[0])[:_MAX_SIDELINE_PAIRS]
        if score
    ]


def _propose_homographies(sides: np.ndarray, horizontal: RidgeMap) -> np.ndarray:
    """Return a homography for each assignment of two lines across `sides` to a far and a near court line."""
    endpoints = np.cross(horizontal.detect_lines(_MAX_CROSS_LINES, sides)[:, None], sides)
    endpoints = endpoints[..., :2] / endpoints[..., 2:]
    endpoints = endpoints[np.argsort(endpoints[..., 1].sum(1))]
    min_width = _MIN_COURT_WIDTH * len(horizontal.contrast)
    image_quads = [
        (*far, *near[::-1])
        for far, near in combinations(endpoints[endpoints[:, 1, 0] - endpoints[:, 0, 0] > min_width], 2)
        if (near - far)[:, 1].min() > min_width / 4
    ]
    court_quads = [
        [(-_SIDELINE_X_M, far), (_SIDELINE_X_M, far), (_SIDELINE_X_M, near), (-_SIDELINE_X_M, near)]
        for far, near in product(_CROSS_LINES_M[3:], _CROSS_LINES_M[:3])
    ]
    return compute_homography(np.array(court_quads), np.reshape(image_quads, (-1, 1, 4, 2))).reshape(-1, 3, 3)


def _compute_line_support(homographies: np.ndarray, vertical: RidgeMap, horizontal: RidgeMap) -> np.ndarray:
    """Return the fraction of each model line that `homographies` (..., 3, 3) project onto a ridge."""
    fractions = [
        ridges.sample_support(
            project_points(homographies[..., None, :, :], _POINTS_M[ridges.is_vertical == _IS_VERTICAL]),
            _OUT_OF_FRAME_SUPPORT,
        ).mean(-1)
        for ridges in (vertical, horizontal)
    ]
    return np.concatenate(fractions, axis=-1)


def _score_homographies(homographies: np.ndarray, vertical: RidgeMap, horizontal: RidgeMap) -> np.ndarray:
    support_beyond_baselines = vertical.sample_support(
        project_points(homographies, _BEYOND_BASELINE_M), 0
    ).mean(-1)
    return _compute_line_support(homographies, vertical, horizontal).sum(-1) - 2 * support_beyond_baselines


def _refine_homography(
    to_pixels: np.ndarray, vertical: RidgeMap, horizontal: RidgeMap, near: np.ndarray | None = None
) -> np.ndarray:
    """Align the model points with the nearest line centers by Gauss-Newton steps.

    If `near` is a court position in meters, points close to it have a higher weight.
    """
    to_pixels = to_pixels / to_pixels[2, 2]
    for radius in (4, 3, 3):
        jacobians, errors, matched_meters = [], [], []
        for ridges in (vertical, horizontal):
            meters = _POINTS_M[ridges.is_vertical == _IS_VERTICAL].reshape(-1, 2)
            pixels, homogeneous_points = (
                project_points(to_pixels, meters),
                np.c_[meters, np.ones(len(meters))],
            )
            normals = (
                project_points(to_pixels, meters + ((0, 0.01) if ridges.is_vertical else (0.01, 0))) - pixels
            )
            normals = normals[:, ::-1] * (1, -1) / np.linalg.norm(normals, axis=1, keepdims=True)
            centers, is_valid = ridges.snap_to_centers(pixels, radius)
            outer_products = (
                np.c_[normals, -(normals * pixels).sum(1)][:, :, None] * homogeneous_points[:, None]
            )
            jacobians.append(
                (outer_products.reshape(-1, 9)[:, :8] / (homogeneous_points @ to_pixels[2])[:, None])[
                    is_valid
                ]
            )
            errors.append((normals * (centers - pixels)).sum(1)[is_valid])
            matched_meters.append(meters[is_valid])
        error = np.concatenate(errors)
        # Robust weights reduce the influence of outliers on a player, a logo or the net.
        weights = 1 / np.hypot(1, error)
        if near is not None:
            weights /= 1 + ((np.concatenate(matched_meters) - near) ** 2).sum(1) / _CORNER_RADIUS_M**2
        step = np.linalg.lstsq(np.concatenate(jacobians) * weights[:, None], error * weights)[0]
        to_pixels = to_pixels + np.append(step, 0).reshape(3, 3)
    return to_pixels
