"""Detection of changes of ends from clothing colors, for edited videos that omit the changeover."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from courtside.frame_median import compute_median_frame
from courtside_core.errors import VideoError
from courtside_core.records import Shot
from courtside_core.shot_labels import SIDES
from courtside_core.video.reader import Video

_FRAME_HEIGHT = 360
_MAX_HITS_PER_RALLY, _BACKGROUND_FRAME_COUNT = 6, 9
# Heights of the far and the near player in a broadcast, as fractions of the frame height.
_PLAYER_HEIGHTS = (0.19, 0.28)
_BODY_BOX = np.array([(-0.35, -1), (0.35, -0.25)])  # Relative to the feet, in player heights.
_FOREGROUND_THRESHOLD, _MIN_PIXEL_COUNT = 35, 60
_BIN_CENTERS = np.linspace(0, 255, 3)
# Thresholds on the histogram distance. In real broadcasts, one outfit's distance is below 0.3 between rallies
# and below 0.35 between ends. Two outfits whose distance is only slightly larger are indistinguishable.
_MAX_SAME_DISTANCE, _MIN_DISTINCT_DISTANCE, _MAX_DISTANCE_RATIO = 0.36, 0.42, 0.75
_MATCH_ACCURACY = 0.97


def compute_clothing_histograms(video: Video, rallies: Sequence[Sequence[Shot]]) -> np.ndarray:
    """Return the square roots of the normalized color histograms (rallies, sides, bins); NaN if missing."""

    def has_visible_hitter(shot: Shot) -> bool:
        return None not in (shot.side, shot.x, shot.y) and shot.start_s <= video.duration_s

    visible_shots = [list(filter(has_visible_hitter, rally)) for rally in rallies]
    # Look up by timestamp, because `video` may have a different frame rate than the captioned copy.
    hit_frames = [video.frames_at([shot.start_s for shot in rally]).tolist() for rally in visible_shots]
    counts = np.zeros((len(rallies), len(SIDES), len(_BIN_CENTERS) ** 3))
    if not (frames := [frame for rally in hit_frames for frame in rally]):
        return counts * np.nan
    # A decoding error leaves the remaining histograms empty, and the score is inferred without them.
    with suppress(VideoError):
        size = _FRAME_HEIGHT, round(_FRAME_HEIGHT * video.width / video.height)
        background_indices = np.unique(
            np.quantile(frames, np.linspace(0, 1, _BACKGROUND_FRAME_COUNT), method="nearest")
        ).tolist()
        background = compute_median_frame(video.read(background_indices, size)).astype(np.int16)
        # Consecutive hits need only one seek per rally.
        for index, images in video.clips([rally[:_MAX_HITS_PER_RALLY] for rally in hit_frames], size):
            for shot, image in zip(visible_shots[index], images, strict=False):
                side = SIDES.index(shot.side)
                feet = np.array([shot.x, shot.y]) * _FRAME_HEIGHT / video.height
                counts[index, side] += _compute_color_histogram(
                    image, background, feet, _PLAYER_HEIGHTS[side] * _FRAME_HEIGHT
                )
    totals = counts.sum(-1, keepdims=True)
    return np.sqrt(counts / np.where(totals < _MIN_PIXEL_COUNT, np.nan, totals))


def compute_same_ends_probabilities(histograms: np.ndarray, known_tops: Sequence[int | None]) -> np.ndarray:
    """Return, per rally, the probability that the ends are those of the first rally; 0.5 without evidence.

    `known_tops` holds each rally's far player if certain without clothing. Only such a rally can be the
    reference, since any other may follow a change of ends.
    """
    references = (
        side_histograms[::-1] if top else side_histograms
        for side_histograms, top in zip(histograms, known_tops, strict=True)
        if top is not None
    )
    reference = next(
        (
            side_histograms
            for side_histograms in references
            if np.linalg.norm(side_histograms[0] - side_histograms[1]) > _MIN_DISTINCT_DISTANCE
        ),
        None,
    )
    if reference is None:
        return np.full(len(histograms), 0.5)
    same_distances, swapped_distances = (
        np.linalg.norm(histograms - side_histograms, axis=-1).mean(1)
        for side_histograms in (reference, reference[::-1])
    )
    is_confident = np.minimum(same_distances, swapped_distances) < np.minimum(
        _MAX_SAME_DISTANCE, _MAX_DISTANCE_RATIO * np.maximum(same_distances, swapped_distances)
    )
    return np.where(
        is_confident, np.where(same_distances < swapped_distances, _MATCH_ACCURACY, 1 - _MATCH_ACCURACY), 0.5
    )


def _compute_color_histogram(
    image: np.ndarray, background: np.ndarray, feet: np.ndarray, player_height: float
) -> np.ndarray:
    """Return the soft-binned RGB histogram of the player's foreground pixels above the knees."""
    (left, top), (right, bottom) = np.maximum(feet + player_height * _BODY_BOX, 0).astype(int)
    pixels = image[top:bottom, left:right]
    is_foreground = np.abs(pixels - background[top:bottom, left:right]).max(-1) > _FOREGROUND_THRESHOLD
    # Erode the mask, because boundary pixels contain the background color.
    is_interior = (
        is_foreground[1:-1, 1:-1]
        & is_foreground[:-2, 1:-1]
        & is_foreground[2:, 1:-1]
        & is_foreground[1:-1, :-2]
        & is_foreground[1:-1, 2:]
    )
    weights = np.maximum(
        1 - np.abs(pixels[1:-1, 1:-1][is_interior].T[..., None] - _BIN_CENTERS) / _BIN_CENTERS[1], 0
    )
    return np.einsum("pr,pg,pb->rgb", *weights).ravel()
