"""Tracking of the clock in one frame region, with the minimum number of OCR calls."""

from dataclasses import dataclass

import numpy as np

from courtside_core.video.pixels import Pixels
from courtside_core.video.reader import Frame
from dataset_scripts.scoreboard.frame_reader import CropState, update_crop_state
from dataset_scripts.scoreboard.images import PixelBox, TextCrop, TextMask, compute_similarity
from dataset_scripts.scoreboard.ocr import OcrEngine

from .clock_file import ClockRow
from .recognition import ClockRegion, read_clock_crop, read_period_crop
from .timeline import DROP_TOLERANCE_S, ClockSeries

_BATCH_S = 6
_MAX_REPLAY_S = 45
_MIN_SIMILARITY = 0.6
# Minimum apparent duration of one clock second, given the sampling interval.
_MIN_TICK_S = 0.7
_TENTHS_TOLERANCE_S = 0.12


@dataclass(frozen=True)
class _ClockSample:
    index: int
    time_s: float
    clock: CropState
    period_crop: TextCrop | None


class ClockRegionTracker:
    """Consumes samples in order and fills `series`, one batch at a time.

    OCR runs on the first and last sample of a batch. If the crop changes between them are consistent with
    those two values, the other samples are interpolated. Otherwise the batch is bisected.
    """

    def __init__(self, ocr: OcrEngine, region: ClockRegion, times_s: np.ndarray) -> None:
        self.region, self.series = region, ClockSeries(times_s)
        self.last_visible_s = -np.inf
        self.is_visible = True
        self.invalid_since_s = np.inf
        """The video time from which the crops may be too small for their text; inf if they are valid."""
        self._last_read_index: int | None = None
        self.ocr = ocr
        self._batch: list[_ClockSample] = []
        self._period: CropState | None = None
        self._last_legible_mask: TextMask | None = None
        self._last_confident: tuple[float, float] | None = None

    def __getstate__(self) -> dict[str, object]:
        """Omit `ocr`, whose sessions cannot be pickled. The caller reassigns it after unpickling."""
        return {name: value for name, value in vars(self).items() if name != "ocr"}

    def add_frame(self, sample_index: int, frame: Frame) -> None:
        clock = update_crop_state(
            TextCrop.from_image(frame.pixels, self.region.clock),
            self._batch[-1].clock if self._batch else None,
        )
        period = TextCrop.from_image(frame.pixels, self.region.period) if self.region.period else None
        self._batch.append(_ClockSample(sample_index, frame.time_s, clock, period))
        if frame.time_s - self._batch[0].time_s >= _BATCH_S:
            self.flush_batch()

    def covers_region(self, region: ClockRegion, image: Pixels) -> bool:
        """Return whether the tracked crops contain `region` and yield the same values in `image`."""
        tracked_region = self.region
        if not tracked_region.overlaps_region(region) or tracked_region.is_confident < region.is_confident:
            return False
        if (
            region.digits.left < tracked_region.clock.left - 1
            or region.digits.right > tracked_region.clock.right + 1
        ):
            return False
        pairs = (
            (read_clock_crop, tracked_region.clock, region.clock),
            (read_period_crop, tracked_region.period, region.period),
        )
        for read_crop, tracked_box, detected_box in pairs:
            tracked_values, detected_values = (
                read_crop(self.ocr, TextCrop.from_image(image, box))[:1] if box else []
                for box in (tracked_box, detected_box)
            )
            if detected_values and tracked_values != detected_values:
                return False
        return True

    def flush_batch(self) -> None:
        if self._batch:
            first_row, last_row = self._read_sample(self._batch[0]), self._read_sample(self._batch[-1])
            self._bisect_samples(self._batch, first_row, last_row)
            self._resolve_ambiguous_values()
            self.is_visible = last_row.clock_s is not None
            self._check_region_fit()
            del self._batch[:-1]

    def _bisect_samples(self, samples: list[_ClockSample], first: ClockRow, last: ClockRow) -> None:
        if len(samples) <= 2:
            return
        if first.clock_s is None and last.clock_s is None:
            if not any(self._is_crop_readable(sample.clock) for sample in samples):
                return
        elif (interpolated_clock_s := _interpolate_clock(samples, first, last)) is not None:
            sample_indices = [sample.index for sample in samples]
            self.series.clock_s[sample_indices] = interpolated_clock_s
            self.series.period[sample_indices[1:-1]] = (
                (first.period or 0) if first.period == last.period else 0
            )
            return
        middle_index = len(samples) // 2
        middle_row = self._read_sample(samples[middle_index])
        self._bisect_samples(samples[: middle_index + 1], first, middle_row)
        self._bisect_samples(samples[middle_index:], middle_row, last)

    def _is_crop_readable(self, state: CropState) -> bool:
        reference = self._last_legible_mask
        return (
            state.values is None
            and reference is not None
            and compute_similarity(state.mask, reference) > _MIN_SIMILARITY
        )

    def _resolve_ambiguous_values(self) -> None:
        """For samples with several candidates, select one that is reachable from the last confident value."""
        for sample in self._batch:
            values = sample.clock.values or ()
            if len(values) > 1 and self._last_confident:
                time_s, clock_s = self._last_confident
                max_drop_s = sample.time_s - time_s + DROP_TOLERANCE_S
                values = [value for value in values if 0 <= clock_s - value <= max_drop_s]
                if values:
                    self.series.clock_s[sample.index] = values[0]
            if len(values) == 1:
                self._last_confident = sample.time_s, values[0]

    def _check_region_fit(self) -> None:
        """Set `invalid_since_s` if the clock increases or the period becomes unreadable.

        A new period starts with the widest text, and a crop sized for `9.9` reads `12:00` as `2:00`.
        """
        series = self.series
        sample_indices = [self._last_read_index, *(sample.index for sample in self._batch)]
        read_indices = [
            index for index in sample_indices if index is not None and not np.isnan(series.clock_s[index])
        ]
        if read_indices:
            first_index, last_index = read_indices[0], read_indices[-1]
            has_increased = series.clock_s[read_indices].max() - series.clock_s[first_index] > _MAX_REPLAY_S
            if has_increased or (
                series.period[first_index] and not series.period[read_indices[1:] or read_indices].any()
            ):
                self.invalid_since_s = min(self.invalid_since_s, self._batch[0].time_s)
            self._last_read_index = last_index

    def _read_sample(self, sample: _ClockSample) -> ClockRow:
        clock = sample.clock
        if clock.values is None:
            clock.values = read_clock_crop(self.ocr, clock.crop)
        if not clock.values:
            return ClockRow(sample.time_s, None, None)
        period = self._read_period(sample.period_crop)
        self._last_legible_mask, self.last_visible_s = clock.mask, max(self.last_visible_s, sample.time_s)
        self.series.clock_s[sample.index] = clock.values[0]
        self.series.period[sample.index] = period or 0
        return ClockRow(sample.time_s, period, clock.values[0])

    def _read_period(self, crop: TextCrop | None) -> int | None:
        if crop is None:
            return None
        state = self._period = update_crop_state(crop, self._period)
        if state.values is None:
            state.values = read_period_crop(self.ocr, crop)
        return int(state.values[0]) if state.values else None


PICKLED_CLASSES = (ClockRegionTracker, CropState, _ClockSample, PixelBox, TextCrop, ClockRegion, ClockSeries)


def _interpolate_clock(samples: list[_ClockSample], first: ClockRow, last: ClockRow) -> np.ndarray | None:
    """Return the clock at each sample if it was stopped or ran steadily from `first` to `last`, else None."""
    if first.clock_s is None or last.clock_s is None:
        return None
    if first.period and last.period and first.period != last.period:
        return None
    times_s = np.array([sample.time_s for sample in samples])
    change_indices = [
        index for index in range(1, len(samples)) if samples[index].clock is not samples[index - 1].clock
    ]
    endpoint_masks = samples[0].clock.mask, samples[-1].clock.mask
    if any(
        max(compute_similarity(samples[index].clock.mask, mask) for mask in endpoint_masks) < _MIN_SIMILARITY
        for index in change_indices
    ):
        return None
    drop_s, elapsed_s = first.clock_s - last.clock_s, times_s - first.time_s
    if drop_s == 0:
        return np.full(len(samples), first.clock_s)
    if (
        last.clock_s >= 60
        and drop_s == len(change_indices)
        and (np.diff(times_s[change_indices]) > _MIN_TICK_S).all()
    ):
        return first.clock_s - np.searchsorted(change_indices, np.arange(len(samples)), side="right")
    has_tenths = (
        first.clock_s < 60 and len(change_indices) > 2 * elapsed_s[-1] and (first.clock_s % 1 or drop_s % 1)
    )
    if has_tenths and abs(drop_s - elapsed_s[-1]) < _TENTHS_TOLERANCE_S:
        return np.round(first.clock_s - drop_s * elapsed_s / elapsed_s[-1], 1)
    return None
