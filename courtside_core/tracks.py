"""Shuttle and player tracks, and their resampling in time."""

from dataclasses import dataclass

import numpy as np

# A sample is held for up to half a frame at 24 fps, and interpolated across at most one frame at 10 fps.
_MAX_HOLD_S, _MAX_GAP_S = 0.021, 0.101


def resample_track(
    times_s: np.ndarray, values: np.ndarray, target_times_s: np.ndarray, max_gap_s: float = _MAX_GAP_S
) -> np.ndarray:
    """Resample `values` (NaN where missing) from the ascending `times_s` to `target_times_s`, as float32.

    Samples at most `max_gap_s` apart are interpolated linearly. Elsewhere the result is the nearest sample
    if that is within `_MAX_HOLD_S`, and otherwise NaN.
    """
    next_indices = np.searchsorted(times_s, target_times_s).clip(max=len(times_s) - 1)
    previous_indices = (next_indices - 1).clip(min=0)
    span_s = times_s[next_indices] - times_s[previous_indices]
    fraction = (target_times_s - times_s[previous_indices]) / np.maximum(span_s, 1e-9)
    nearest_indices = np.where(fraction > 0.5, next_indices, previous_indices)
    track = values.reshape(len(values), -1)
    resampled_track = track[nearest_indices].astype(np.float32)
    resampled_track[np.abs(times_s[nearest_indices] - target_times_s) > _MAX_HOLD_S] = np.nan
    fraction[(fraction < 0) | (fraction > 1) | (span_s > max_gap_s)] = np.nan
    interpolated_track = track[previous_indices] + fraction.astype(np.float32)[:, None] * (
        track[next_indices] - track[previous_indices]
    )
    np.copyto(resampled_track, interpolated_track, where=~np.isnan(interpolated_track))
    return resampled_track.reshape(len(target_times_s), *values.shape[1:])


@dataclass(frozen=True)
class Tracks:
    """One row for each of the ascending `frames`. Points are fractions of the frame, NaN where missing.

    Attributes:
        shuttle: N x 2.
        positions: N x 2 x 2: the top player's feet, then the bottom player's.
        poses: N x 2 x 17 x 3 (x, y, score), in COCO joint order, or None.
    """

    frames: np.ndarray
    times_s: np.ndarray
    shuttle: np.ndarray
    positions: np.ndarray
    poses: np.ndarray | None = None

    def slice_by_time(self, start_s: float, end_s: float) -> "Tracks":
        """Return the rows from `start_s` to `end_s`, inclusive."""
        rows = slice(np.searchsorted(self.times_s, start_s), np.searchsorted(self.times_s, end_s, "right"))
        poses = None if self.poses is None else self.poses[rows]
        return Tracks(self.frames[rows], self.times_s[rows], self.shuttle[rows], self.positions[rows], poses)

    def get_nearest_frame(self, time_s: float) -> int:
        start = max(int(np.searchsorted(self.times_s, time_s)) - 1, 0)
        return int(self.frames[start + np.abs(self.times_s[start : start + 2] - time_s).argmin()])

    def resample_cue(self, cue: str, times_s: np.ndarray) -> np.ndarray:
        """Return `cue` (`shuttle`, `positions` or `poses`) resampled at `times_s`."""
        return resample_track(self.times_s, getattr(self, cue), times_s)

    def cues(self, time_s: float) -> dict[str, np.ndarray | None]:
        """Return the tracks in the format of the processor's `cues`, for a hit at `time_s`."""
        return {
            "cue_offsets_s": self.times_s - time_s,
            "shuttle": self.shuttle,
            "positions": self.positions,
            "poses": self.poses,
        }
