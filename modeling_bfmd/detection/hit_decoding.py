"""Decoding of the hit spotter's probabilities into rallies of hits."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from courtside_core.nn.threads import limit_torch_threads
from courtside_core.shot_labels import RALLY_GAP_S, SIDES, Hit, split_rallies
from courtside_core.tracks import Tracks

from .hit_spotter import RATE_HZ, HitSpotter
from .linking import compute_log_odds

# A peak above this probability has a positive reward; the alternation of sides can outweigh that reward.
_HIT_THRESHOLD = 0.3
_MIN_PEAK_PROBABILITY, _MAX_PEAK_PROBABILITY = 0.03, 0.99
# The penalty, in log odds, for two consecutive hits by one side, which implies a missed hit.
_SAME_SIDE_COST = 2.5
_MIN_HIT_INTERVAL_S = 0.2


@dataclass(frozen=True)
class HitCandidate:
    time_s: float
    side: int
    probability: float


@torch.inference_mode()
def predict_hit_probabilities(spotter: HitSpotter, tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Return T timestamps at `RATE_HZ`, and each side's hit probability at those times (T x 2)."""
    times_s = (
        tracks.times_s[0] + np.arange(round((tracks.times_s[-1] - tracks.times_s[0]) * RATE_HZ) + 1) / RATE_HZ
    )
    inputs = {name: torch.from_numpy(tracks.resample_cue(name, times_s)) for name in ("shuttle", "positions")}
    # Test-time augmentation: the court is symmetric, and the errors on the flipped tracks differ.
    batch = {
        name: torch.stack([points, _flip_points(points)]).to(spotter.device)
        for name, points in inputs.items()
    }
    with limit_torch_threads():
        return times_s, spotter(**batch).logits.sigmoid().mean(0).cpu().numpy()


def _flip_points(points: torch.Tensor) -> torch.Tensor:
    return torch.stack([1 - points[..., 0], points[..., 1]], dim=-1)


def decode_hits(times_s: np.ndarray, probabilities: np.ndarray) -> list[HitCandidate]:
    """Return the most likely sequence of peaks in `probabilities` (T x 2), given that the sides alternate."""
    padded_probabilities = np.pad(probabilities, ((1, 1), (0, 0)))
    is_peak = (
        (probabilities > padded_probabilities[:-2])
        & (probabilities >= padded_probabilities[2:])
        & (probabilities > _MIN_PEAK_PROBABILITY)
    )
    peaks = [
        HitCandidate(float(times_s[row]), int(side), float(probabilities[row, side]))
        for row, side in np.argwhere(is_peak)
    ]
    rewards = (
        compute_log_odds(probabilities[is_peak], _MAX_PEAK_PROBABILITY) - compute_log_odds(_HIT_THRESHOLD)
    ).tolist()
    # Entry i + 1 is the best sequence that ends with peak i; entry 0 is the empty sequence.
    # Peaks before `window_start` belong to an earlier rally, so only their best entry matters.
    scores, backpointers = [0.0], [0]
    window_start = best_earlier_entry = 0
    for index, peak in enumerate(peaks):
        while peak.time_s - peaks[window_start].time_s > RALLY_GAP_S:
            window_start += 1
            best_earlier_entry = max(best_earlier_entry, window_start, key=scores.__getitem__)
        predecessor_scores = {best_earlier_entry: scores[best_earlier_entry]}
        for earlier_index in range(window_start, index):
            if peak.time_s - peaks[earlier_index].time_s >= _MIN_HIT_INTERVAL_S - 1e-6:
                predecessor_scores[earlier_index + 1] = scores[earlier_index + 1] - _SAME_SIDE_COST * (
                    peaks[earlier_index].side == peak.side
                )
        backpointers.append(max(predecessor_scores, key=predecessor_scores.__getitem__))
        scores.append(predecessor_scores[backpointers[-1]] + rewards[index])
    sequence, entry = [], int(np.argmax(scores))
    while entry:
        sequence.append(peaks[entry - 1])
        entry = backpointers[entry]
    return sequence[::-1]


def find_rallies(spotter: HitSpotter, tracks: Tracks) -> list[list[Hit]]:
    """Detect the hits in `tracks`, grouped by rally. An isolated hit may be a serve or only a pass."""
    if len(tracks.frames) < 2:
        return []
    candidates = decode_hits(*predict_hit_probabilities(spotter, tracks))
    hits = [Hit(tracks.get_nearest_frame(hit.time_s), SIDES[hit.side]) for hit in candidates]
    return [hits[rows] for rows in split_rallies([hit.time_s for hit in candidates])]


def assign_hit_sides(spotter: HitSpotter, tracks: Tracks, hits: list[Hit]) -> list[Hit]:
    """Return `hits` with missing sides filled in wherever `tracks` determine them."""
    if all(hit.side for hit in hits) or len(tracks.frames) < 2:
        return hits
    times_s, probabilities = predict_hit_probabilities(spotter, tracks)

    hits_s = np.interp([hit.frame for hit in hits], tracks.frames, tracks.times_s, left=np.nan, right=np.nan)

    def infer_side(time_s: float) -> str | None:
        start, stop = np.searchsorted(
            times_s, [time_s - _MIN_HIT_INTERVAL_S + 1e-6, time_s + _MIN_HIT_INTERVAL_S - 1e-6]
        )
        side_probabilities = probabilities[start:stop].max(0, initial=0)
        return (
            SIDES[side_probabilities.argmax()]
            if side_probabilities.max() > max(_HIT_THRESHOLD, 2 * side_probabilities.min())
            else None
        )

    return [
        replace(hit, side=hit.side or infer_side(time_s)) for hit, time_s in zip(hits, hits_s, strict=True)
    ]
