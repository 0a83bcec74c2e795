"""Viterbi linking of per-frame candidates into one path, which may skip outliers and missing frames."""

from dataclasses import dataclass

import numpy as np

from courtside_core.tracks import resample_track


@dataclass(frozen=True)
class MotionModel:
    """The parameters of `link_candidates` for one target. Distances are in frame heights.

    Attributes:
        speed: A typical speed per second. The cost of a step is its speed divided by this.
        neutral_probability: The probability at which a candidate scores the same as skipping its frame.
        restart_cost: The cost, in log odds, of restarting the path at an arbitrary position.
        max_skip_s: The longest time that a path can skip without restarting.
        min_probability: A less probable candidate can be part of the path, but is not reported.
        max_gap_s: The longest gap between two reported points that is interpolated.
    """

    speed: float
    neutral_probability: float
    restart_cost: float
    max_skip_s: float
    min_probability: float
    max_gap_s: float


def link_candidates(times_s: np.ndarray, candidates: np.ndarray, motion: MotionModel) -> np.ndarray:
    """Return the best path (N x 2, NaN where missing) through `candidates`, N x K x (x, y, probability)."""
    frame_count, candidate_count = candidates.shape[:2]
    points = candidates[..., 0] + 1j * candidates[..., 1]
    rewards = compute_log_odds(candidates[..., 2]) - compute_log_odds(motion.neutral_probability)
    window_starts = np.searchsorted(times_s, times_s - motion.max_skip_s - 1e-6)
    scores, backpointers = (
        np.zeros((frame_count, candidate_count)),
        np.zeros((frame_count, candidate_count), int),
    )
    best_score, best_end = 0.0, -1
    for row_index, start in enumerate(window_starts.tolist()):
        scores[row_index], backpointers[row_index] = best_score - motion.restart_cost, best_end
        if start < row_index:
            elapsed_s = (times_s[row_index] - times_s[start:row_index])[:, None, None]
            step_costs = np.abs(points[start:row_index, :, None] - points[row_index]) / (
                motion.speed * elapsed_s
            )
            path_scores = (scores[start:row_index, :, None] - step_costs).reshape(-1, candidate_count)
            is_better = path_scores.max(0) > scores[row_index]
            scores[row_index, is_better] = path_scores.max(0)[is_better]
            backpointers[row_index, is_better] = start * candidate_count + path_scores.argmax(0)[is_better]
        scores[row_index] += rewards[row_index]
        if scores[row_index].max() > best_score:
            best_score, best_end = (
                scores[row_index].max(),
                row_index * candidate_count + scores[row_index].argmax(),
            )

    path = np.full((frame_count, 2), np.nan, np.float32)
    while best_end >= 0:
        row_index, candidate_index = divmod(best_end, candidate_count)
        if candidates[row_index, candidate_index, 2] >= motion.min_probability:
            path[row_index] = candidates[row_index, candidate_index, :2]
        best_end = backpointers[row_index, candidate_index]
    return path


def fill_gaps(
    times_s: np.ndarray, paths: np.ndarray, target_times_s: np.ndarray, max_gap_s: float
) -> np.ndarray:
    """Resample each of `paths` (N x ... x coordinates), interpolating gaps of up to `max_gap_s`."""
    filled_paths = np.full((len(target_times_s), *paths.shape[1:]), np.nan, np.float32)
    for index in np.ndindex(paths.shape[1:-1]):
        path = paths[:, *index]
        if (is_visible := np.isfinite(path).all(-1)).any():
            filled_paths[:, *index] = resample_track(
                times_s[is_visible], path[is_visible], target_times_s, max_gap_s + 1e-6
            )
    return filled_paths


def compute_log_odds(probabilities: np.ndarray | float, max_probability: float = 0.97) -> np.ndarray:
    """Return clipped log odds, so that a single candidate cannot dominate the score of a path."""
    clipped_probabilities = np.clip(probabilities, 1e-4, max_probability)
    return np.log(clipped_probabilities / (1 - clipped_probabilities))
