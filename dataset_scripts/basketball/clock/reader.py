"""Reading of the game clock in one pass: scheduling of frame searches, and selection among the regions."""

import logging
import math
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint, CheckpointSteps
from courtside_core.files import PathLike
from courtside_core.video.reader import Frame, Video
from dataset_scripts.scoreboard.frame_reader import FrameSampler
from dataset_scripts.scoreboard.ocr import OcrEngine

from .clock_file import ClockRow
from .recognition import MAX_SHOT_CLOCK_S, SIZE_TOLERANCE, ClockRegion, find_clock_regions
from .timeline import ClockSeries, filter_live_clock
from .tracker import PICKLED_CLASSES, ClockRegionTracker

logger = logging.getLogger(__name__)

ROW_INTERVAL_S = 0.2

_MAX_TRACKERS = 4
_RECENT_SAMPLE_COUNT = 4
# Searches cycle through these frame heights, because small and large text need different scales.
_SEARCH_HEIGHTS = (720, 540, 900)
_INITIAL_RETRY_INTERVAL_S, _MAX_RETRY_INTERVAL_S = 0.5, 30
# A visible clock is rechecked periodically: it may belong to another game, or exceed its crop.
_INITIAL_CHECK_INTERVAL_S, _MAX_CHECK_INTERVAL_S = 20, 240
# Searches consume a budget of OCR input pixels, which refills per second of decoded video.
_MAX_PIXEL_BUDGET, _PIXEL_BUDGET_PER_S = 4_000_000, 4_000
_MIN_RUNNING_S = 2
_MIN_DISAGREEMENTS = 5
_SHOT_CLOCK_TENTHS_S = 5
_PREROLL_S = 8


class ClockReader:
    """Searches the frames of `sampler` for clock regions, and tracks each region that it finds."""

    def __init__(self, sampler: FrameSampler, ocr: OcrEngine) -> None:
        self._sampler, self._ocr = sampler, ocr
        self._trackers: list[ClockRegionTracker] = []
        self._retired_trackers: list[ClockRegionTracker] = []
        self._search_count, self._last_search_s = 0, 0.0
        self._retry_interval_s, self._check_interval_s = _INITIAL_RETRY_INTERVAL_S, _INITIAL_CHECK_INTERVAL_S
        self._pixel_budget = float(_MAX_PIXEL_BUDGET)
        self._recent_range = (0, 0)

    def get_state(self) -> dict[str, Any]:
        """Return the mutable state, which is consistent whenever `scan_frames` yields."""
        return {name: value for name, value in vars(self).items() if name not in ("_sampler", "_ocr")}

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore `state`, from which `scan_frames` then resumes."""
        vars(self).update(state)
        for tracker in self._trackers:
            tracker.ocr = self._ocr

    def scan_frames(self) -> Iterator[float]:
        """Process the remaining samples, and yield the video time reached after each batch."""
        recent_samples = deque(self._sampler.iter_samples(*self._recent_range), maxlen=_RECENT_SAMPLE_COUNT)
        for batch in self._sampler.prefetch_batches(self._recent_range[1]):
            for sample_index, frame in batch:
                recent_samples.append((sample_index, frame))
                for tracker in self._trackers:
                    tracker.add_frame(sample_index, frame)
                if self._is_search_due(frame.time_s):
                    self._search_frame(sample_index, frame, recent_samples[0][1])
            self._recent_range = recent_samples[0][0], sample_index + 1
            yield frame.time_s
        for _ in _SEARCH_HEIGHTS if recent_samples else ():
            if not self._is_clock_visible(flush=True) or self._get_invalid_since_s() < np.inf:
                self._search_frame(*recent_samples[-1], recent_samples[0][1])
            if self._search_count >= len(_SEARCH_HEIGHTS):
                break
        for tracker in self._trackers:
            tracker.flush_batch()

    def merge_series(self) -> ClockSeries:
        """Merge the trackers' series, except those that contradict a more probable one, such as a ticker."""
        trackers = [tracker for tracker in self._retired_trackers + self._trackers if _is_game_clock(tracker)]
        trackers = [tracker for tracker in trackers if tracker.region.period] or trackers
        accepted_trackers = [
            candidate
            for candidate in trackers
            if not any(_overrides_tracker(other, candidate) for other in trackers)
        ]
        merged_series = ClockSeries(self._sampler.times_s)
        for series in (tracker.series for tracker in accepted_trackers):
            # Of two crops of one clock, the one that clips a digit has the smaller value.
            merged_series.clock_s = np.fmax(merged_series.clock_s, series.clock_s)
            merged_series.period = np.where(series.period > 0, series.period, merged_series.period)
        return merged_series

    def _is_clock_visible(self, flush: bool = False) -> bool:
        for tracker in self._trackers if flush else ():
            tracker.flush_batch()
        return any(tracker.is_visible and tracker.region.is_confident for tracker in self._trackers)

    def _is_search_due(self, time_s: float) -> bool:
        elapsed_s = time_s - self._last_search_s
        if self._pixel_budget + elapsed_s * _PIXEL_BUDGET_PER_S < 0:
            return False
        if self._is_clock_visible():
            self._retry_interval_s = _INITIAL_RETRY_INTERVAL_S
            return elapsed_s >= self._check_interval_s or self._get_invalid_since_s() < np.inf
        # When `_pixel_budget` is low, a search runs only if the clock has been hidden for longer than a
        # replay.
        is_budget_reserved = (
            self._pixel_budget < _MAX_PIXEL_BUDGET / 2
            and time_s - self._get_last_visible_s() < _MAX_RETRY_INTERVAL_S / 2
        )
        return (
            elapsed_s >= self._retry_interval_s
            and not is_budget_reserved
            and not self._is_clock_visible(flush=True)
        )

    def _get_last_visible_s(self) -> float:
        return max(
            (tracker.last_visible_s for tracker in self._trackers if tracker.region.is_confident),
            default=-np.inf,
        )

    def _get_invalid_since_s(self) -> float:
        return min((tracker.invalid_since_s for tracker in self._trackers), default=np.inf)

    def _search_frame(self, sample_index: int, frame: Frame, previous_frame: Frame) -> None:
        is_recheck = self._is_clock_visible()
        side = max(min(frame.pixels.shape), max(frame.pixels.shape) / 2)
        scale = _SEARCH_HEIGHTS[self._search_count % len(_SEARCH_HEIGHTS)] / side
        pixels_before = self._ocr.processed_pixels
        regions = find_clock_regions(self._ocr, frame.pixels, previous_frame.pixels, scale)
        refill = (frame.time_s - self._last_search_s) * _PIXEL_BUDGET_PER_S
        self._pixel_budget = min(self._pixel_budget + refill, _MAX_PIXEL_BUDGET) - (
            self._ocr.processed_pixels - pixels_before
        )
        # A detected region may have appeared earlier, so tracking starts at the earliest evidence of it.
        since_s = min(self._get_invalid_since_s(), self._get_last_visible_s())
        is_new_region = regions and not any(
            tracker.region.overlaps_region(regions[0]) for tracker in self._trackers
        )
        if is_recheck and is_new_region:
            since_s = min(since_s, self._last_search_s)
        for tracker in self._trackers:
            tracker.invalid_since_s = np.inf
        for region in regions[: 1 if regions and regions[0].is_confident else 2]:
            is_tracked = any(tracker.covers_region(region, frame.pixels) for tracker in self._trackers)
            if not is_tracked and (region.is_confident or not is_recheck):
                earliest_s = frame.time_s - _MAX_CHECK_INTERVAL_S if region.period else self._last_search_s
                self._start_tracker(region, max(since_s, earliest_s) - _PREROLL_S, sample_index)
        self._search_count, self._last_search_s = self._search_count + 1, frame.time_s
        if is_recheck:
            self._check_interval_s = min(3 * self._check_interval_s, _MAX_CHECK_INTERVAL_S)
        else:
            self._retry_interval_s = min(2 * self._retry_interval_s, _MAX_RETRY_INTERVAL_S)

    def _start_tracker(self, region: ClockRegion, since_s: float, sample_index: int) -> None:
        tracker = ClockRegionTracker(self._ocr, region, self._sampler.times_s)
        for index, frame in self._sampler.iter_samples(
            int(self._sampler.times_s.searchsorted(since_s)), sample_index + 1
        ):
            tracker.add_frame(index, frame)
        tracker.flush_batch()
        for existing_tracker in list(self._trackers):
            if (
                existing_tracker.region.overlaps_region(region)
                and existing_tracker.region.is_confident <= region.is_confident
            ):
                self._retire_tracker(existing_tracker)
        if len(self._trackers) == _MAX_TRACKERS:
            self._retire_tracker(
                min(self._trackers, key=lambda tracker: (_is_game_clock(tracker), tracker.last_visible_s))
            )
        self._trackers.append(tracker)

    def _retire_tracker(self, tracker: ClockRegionTracker) -> None:
        tracker.flush_batch()
        self._trackers.remove(tracker)
        if _is_game_clock(tracker):
            self._retired_trackers.append(tracker)


def _is_game_clock(tracker: ClockRegionTracker) -> bool:
    region, series = tracker.region, tracker.series
    displayed_s = np.unique(series.clock_s[series.is_read])
    if (displayed_s <= MAX_SHOT_CLOCK_S).all():
        # Only a shot clock displays whole seconds at first, and tenths in its final seconds.
        early_s = displayed_s[displayed_s > _SHOT_CLOCK_TENTHS_S]
        if not region.period or (len(early_s) > 2 and not (early_s % 1).any() and (displayed_s % 1).any()):
            return False
    return region.is_confident or series.compute_running_s() >= _MIN_RUNNING_S


def _overrides_tracker(tracker: ClockRegionTracker, other: ClockRegionTracker) -> bool:
    """Return whether the trackers disagree, and `tracker` is the more probable game clock."""
    differences_s = np.abs(tracker.series.clock_s - other.series.clock_s)
    disagreement_count = int((differences_s > 1).sum())
    if tracker.region.overlaps_region(other.region) or disagreement_count < max(
        _MIN_DISAGREEMENTS, (differences_s <= 1).sum()
    ):
        return False
    if tracker.region.is_confident != other.region.is_confident:
        return tracker.region.is_confident
    # A large caption may also contain a time, but it does not count down for long.
    running_s, other_running_s = tracker.series.compute_running_s(), other.series.compute_running_s()
    height_ratio = tracker.region.digits.height / other.region.digits.height
    if 1 / SIZE_TOLERANCE < height_ratio < SIZE_TOLERANCE or (
        min(running_s, other_running_s) < _MIN_RUNNING_S and max(running_s, other_running_s) > 60
    ):
        return running_s > other_running_s
    return height_ratio > 1


def read_clock(video_path: PathLike, *, checkpoint: Checkpoint = NO_CHECKPOINT) -> Iterator[ClockRow]:
    """Yield the game clock and the period every 0.2 s of the video, from its first frame to its last.

    A row is blank if no clock is readable, or if a replay displays an earlier clock. Rows are yielded only
    after the complete video is scanned, because later values validate earlier ones. `checkpoint` saves the
    progress and resumes an interrupted run.
    """
    with Video(video_path) as video:
        scan_video = partial(_scan_video, video, checkpoint)
        (raw_series,) = checkpoint.resume(("clock", video.path), scan_video, PICKLED_CLASSES)
    series = filter_live_clock(raw_series)
    if not series.is_read.any():
        logger.warning(
            "No game clock was found in %s. It must be legible and at a fixed position.", video_path
        )
    for time_s, period, clock_s in zip(series.times_s, series.period, series.clock_s, strict=True):
        yield ClockRow(float(time_s), int(period) or None, None if math.isnan(clock_s) else float(clock_s))


def _scan_video(
    video: Video, checkpoint: Checkpoint, state: dict[str, Any] | None
) -> CheckpointSteps[ClockSeries]:
    reader = ClockReader(FrameSampler(video, ROW_INTERVAL_S), OcrEngine())
    if state is not None:
        reader.set_state(state)
    with tqdm(total=math.ceil(video.duration_s), desc="Clock", unit="s", leave=False, disable=None) as bar:
        for time_s in map(int, reader.scan_frames()):
            bar.update(time_s - bar.n)
            if checkpoint.is_snapshot_due():
                yield [], reader.get_state()
    yield [reader.merge_series()], None
