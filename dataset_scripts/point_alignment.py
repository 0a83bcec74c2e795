"""A pixel-based check that points without a declared frame size were annotated on a given video.

Points are rejected only if few of them lie on moving objects, and most do after a change of scale, position
or timing. As a control against false positives, the same search must fail on permuted frames.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from courtside_core.errors import InputError
from courtside_core.video.reader import Video

from .motion_masks import MotionTarget, compute_change_mask, read_motion_masks

# Samples are read in runs of neighboring frames, because each run costs one seek.
_RUN_LENGTH, _RUN_QUANTILES = 10, (0.5, 0.15, 0.85, 0.3, 0.7)
_MIN_SAMPLE_COUNT = 5
# A score is the fraction of the sampled points that lie in their frame's motion mask.
_ACCEPTED_SCORE, _MIN_SCORE_GAIN, _MIN_CONTROL_MARGIN = 0.4, 0.3, 0.2
# The threshold for change masks is higher, because they cover more of a frame.
_ACCEPTED_CHANGE_SCORE = 0.8
_SCALES = np.geomspace(1 / 4, 8, 700)
_FRAME_RATES = (15, 24, 25, 30, 50, 60, 120)
_FRAME_RATE_RATIOS = np.unique([first / second for first, second in permutations(_FRAME_RATES, 2)])
_MAX_FRAME_OFFSET, _FRAME_OFFSET_TOLERANCE = 20_000, 2


@dataclass(frozen=True)
class _PointSamples:
    """`points[i]` is column `columns[i]` of the track at `frames[i]`, in fractions of the frame."""

    frames: np.ndarray
    columns: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class _PointAlignment:
    """`description` completes "they match if ...", and is None if the alignment is within tolerance."""

    score: float
    description: str | None


def validate_alignment(
    video: Video,
    frames: np.ndarray,
    points: np.ndarray,
    target: MotionTarget,
    source: object,
    error_hint: str,
) -> None:
    """Raise `InputError` if `video` shows that `points` were made on a different copy of it.

    Args:
        frames: N ascending frame indices of `video`.
        points: N x K x 2, in fractions of the frame; NaN where missing.
        target: The type of point.
        source: The file to name in the error.
        error_hint: The last sentence of the error.
    """
    points = _mask_slow_points(video, frames, points, target)
    candidates = _select_samples(video, frames, points, target)
    if len(candidates.frames) < _MIN_SAMPLE_COUNT:
        return
    indices, mask_runs = np.empty(0, int), []
    for run in _iter_runs(len(candidates.frames)):
        indices = np.append(indices, run)
        mask_runs.append(read_motion_masks(video, candidates.frames[run], target))
        masks = np.concatenate(mask_runs)
        if (score := _compute_scores(masks, candidates.points[indices])) >= _ACCEPTED_SCORE:
            return
    samples = _PointSamples(
        candidates.frames[indices], candidates.columns[indices], candidates.points[indices]
    )
    permutation = np.random.default_rng(0).permutation(len(masks))
    change_masks = read_motion_masks(video, samples.frames, replace(target, compute_mask=compute_change_mask))
    control_score = _compute_scores(change_masks[permutation], samples.points)
    if _compute_scores(change_masks, samples.points) >= max(
        _ACCEPTED_CHANGE_SCORE, control_score + _MIN_CONTROL_MARGIN
    ):
        return
    searches: tuple[Callable[[np.ndarray], _PointAlignment], ...] = (
        lambda masks: _search_scales(masks, samples.points, video, target),
        lambda masks: _search_timings(masks, samples, frames, points, video),
        lambda masks: _search_crops(masks, samples.points, target),
    )
    permuted_masks = masks[permutation]
    for search in searches:
        best_alignment = search(masks)
        if best_alignment.score < max(_ACCEPTED_SCORE, score + _MIN_SCORE_GAIN):
            continue
        if best_alignment.description is None:
            return
        if best_alignment.score - search(permuted_masks).score >= _MIN_CONTROL_MARGIN:
            raise InputError(
                f"{source} does not fit {video.path} ({video.width}x{video.height}, {video.fps:.4g} fps): "
                f"{score:.0%} of {len(masks)} sampled points lie on a moving object, but "
                f"{best_alignment.score:.0%} do if {best_alignment.description}. {error_hint}"
            )


def _mask_slow_points(
    video: Video, frames: np.ndarray, points: np.ndarray, target: MotionTarget
) -> np.ndarray:
    """Return a copy of `points` with NaN for each point that is too slow to appear in a motion mask."""
    distances = np.linalg.norm(np.diff(points, axis=0) * (video.width / video.height, 1), axis=-1)
    is_slow = distances * target.interval_s < target.min_travel * np.diff(video.times_s[frames])[:, None]
    points = points.copy()
    points[1:][is_slow] = np.nan
    return points


def _select_samples(
    video: Video, frames: np.ndarray, points: np.ndarray, target: MotionTarget
) -> _PointSamples:
    """Select at most one point per `target.interval_s`, alternating between the columns."""
    is_finite, times_s = np.isfinite(points).all(axis=-1), video.times_s[frames]
    row_indices = np.flatnonzero(is_finite.any(axis=1))
    row_indices = row_indices[np.unique(times_s[row_indices] // target.interval_s, return_index=True)[1]]
    preferred_columns = np.arange(len(row_indices)) % points.shape[1]
    column_indices = np.where(
        is_finite[row_indices, preferred_columns], preferred_columns, is_finite[row_indices].argmax(axis=1)
    )
    return _PointSamples(frames[row_indices], column_indices, points[row_indices, column_indices])


def _iter_runs(sample_count: int) -> Iterator[np.ndarray]:
    """Yield disjoint runs of sample indices that are spread over the track."""
    runs = np.array_split(np.arange(sample_count), max(1, sample_count // _RUN_LENGTH))
    return (runs[index] for index in dict.fromkeys(int(quantile * len(runs)) for quantile in _RUN_QUANTILES))


def _compute_scores(masks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Score each set of `points` (..., N, 2). Missing and out-of-frame points count as misses."""
    is_inside = np.asarray(((points >= 0) & (points < 1)).all(axis=-1))
    pixels = (np.where(is_inside[..., None], points, 0) * masks.shape[:0:-1]).astype(int)
    return (masks[np.arange(len(masks)), pixels[..., 1], pixels[..., 0]] & is_inside).mean(axis=-1)


def _exceeds_tolerance(masks: np.ndarray, displacements: np.ndarray, target: MotionTarget) -> bool:
    aspect_ratio = masks.shape[2] / masks.shape[1]
    return bool(np.median(np.linalg.norm(displacements * (aspect_ratio, 1), axis=-1)) > target.tolerance)


def _search_scales(
    masks: np.ndarray, points: np.ndarray, video: Video, target: MotionTarget
) -> _PointAlignment:
    scores = _compute_scores(masks, points * _SCALES[:, None, None])
    scale = float(np.quantile(_SCALES[scores == scores.max()], 0.5, method="nearest"))
    size = f"{video.width / scale:.0f}x{video.height / scale:.0f}"
    is_different = _exceeds_tolerance(masks, points * (scale - 1), target)
    return _PointAlignment(
        scores.max(), f"they were made on a copy of about {size}" if is_different else None
    )


def _search_timings(
    masks: np.ndarray, samples: _PointSamples, frames: np.ndarray, points: np.ndarray, video: Video
) -> _PointAlignment:
    """Search all frame index offsets, and all ratios of two common frame rates."""
    offsets = np.arange(-min(samples.frames.max(), _MAX_FRAME_OFFSET), min(frames[-1], _MAX_FRAME_OFFSET))
    offsets = offsets[np.argsort(np.abs(offsets))]
    source_frames = np.concatenate(
        [samples.frames + offsets[:, None], samples.frames * _FRAME_RATE_RATIOS[:, None]]
    )
    shifted_points = np.full((*source_frames.shape, 2), np.nan, np.float32)
    for column, axis in np.ndindex(points.shape[1:]):
        is_sampled = samples.columns == column
        shifted_points[:, is_sampled, axis] = np.interp(
            source_frames[:, is_sampled], frames, points[:, column, axis], np.nan, np.nan
        )
    # After retiming, some sampled frames have no point. The score excludes them, up to half of the samples.
    scores = _compute_scores(masks, shifted_points) / np.isfinite(shifted_points[..., 0]).mean(axis=1).clip(
        min=0.5
    )
    if (best_index := int(scores.argmax())) >= len(offsets):
        fps = video.fps * _FRAME_RATE_RATIOS[best_index - len(offsets)]
        return _PointAlignment(scores[best_index], f"their frames are counted at about {fps:.3g} fps")
    is_different = abs(offsets[best_index]) > _FRAME_OFFSET_TOLERANCE
    return _PointAlignment(
        scores[best_index], f"their frames are shifted by {-offsets[best_index]:+d}" if is_different else None
    )


def _search_crops(masks: np.ndarray, points: np.ndarray, target: MotionTarget) -> _PointAlignment:
    """Search scales of one or both axes. The best translation is the argmax of the shifted masks' sum."""
    size = np.array(masks.shape[:0:-1])
    padded_masks = np.pad(masks, ((0, 0), (size[1], size[1]), (size[0], size[0]))).view(np.uint8)
    best_count, best_points = 0, points
    for scale in _SCALES[::4]:
        for axis_scales in ((scale, scale), (scale, 1), (1, scale)):
            shifts = np.rint((points - np.median(points, axis=0)) * axis_scales * size).astype(int)
            match_counts = np.zeros(masks.shape[1:], np.uint8)
            for mask, (left, top) in zip(
                padded_masks, (size + shifts).clip(0, 2 * size).tolist(), strict=True
            ):
                match_counts += mask[top : top + size[1], left : left + size[0]]
            if (match_count := int(match_counts.max())) > best_count:
                center = np.unravel_index(match_counts.argmax(), match_counts.shape)[::-1]
                best_count, best_points = match_count, (shifts + center) / size
    is_different = _exceeds_tolerance(masks, best_points - points, target)
    description = "they were made on a copy with another crop or with borders" if is_different else None
    return _PointAlignment(best_count / len(masks), description)
