"""The `localizer` stage: training on period segments labeled with event endings, and threshold selection."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from courtside.data.event_matching import count_close_matches
from courtside.training.task import Task
from dataset_scripts.basketball.periods import is_time_in_spans
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES
from modeling_nbastream.layers.localizer import EndingTrigger, EventLocalizer
from modeling_nbastream.layers.losses import IGNORE_INDEX

from .observation_cache import CachedPeriod, augment_observations, sample_observations

_SEGMENT_S = 64
# Seconds relative to an event's end. The trigger fires at the first step above the threshold, so the range is
# biased late.
_ENDING_RANGE_S = (-0.3, 0.7)
_TYPE_RANGE_S = (-1.0, 2.0)
_THRESHOLDS = np.arange(0.2, 0.81, 0.025).round(3)

PeriodSegment = tuple[CachedPeriod, int]


def create_localizer_task(
    config: NbaStreamConfig, train: list[CachedPeriod], validation: list[CachedPeriod], fingerprint: str
) -> Task:
    model, collator = EventLocalizer(config), SegmentCollator(config)
    model.steps.fit_normalization(sample_observations(train))
    return Task(
        model, collator.list_segments(train), collator.list_segments(validation), collator, fingerprint
    )


@dataclass(frozen=True)
class SegmentCollator:
    """Collates period segments. Unlabeled steps precede each one, to match the context during streaming."""

    config: NbaStreamConfig

    @property
    def segment_steps(self) -> int:
        return round(_SEGMENT_S * self.config.rate_hz)

    def list_segments(self, periods: list[CachedPeriod]) -> list[PeriodSegment]:
        return [
            (period, first_step)
            for period in periods
            for first_step in range(0, period.step_count, self.segment_steps)
        ]

    def __call__(self, segments: list[PeriodSegment], rng: np.random.Generator | None) -> dict[str, Tensor]:
        samples = [self._build_sample(*segment) for segment in segments]
        batch = {
            name: nn.utils.rnn.pad_sequence(
                [sample[name] for sample in samples], True, 0 if name == "observations" else IGNORE_INDEX
            )
            for name in samples[0]
        }
        if rng:
            augment_observations(batch["observations"], self.config, rng)
        return batch

    def _build_sample(self, period: CachedPeriod, first_step: int) -> dict[str, Tensor]:
        start = max(0, first_step - max(self.config.context_steps, self.config.max_window_steps))
        observations = period.read_observations(start, first_step + self.segment_steps)
        labels = build_step_labels(period, np.arange(start, start + len(observations)), self.config)
        for values in labels.values():
            values[: first_step - start] = IGNORE_INDEX
        return {"observations": observations} | labels


def build_step_labels(period: CachedPeriod, steps: np.ndarray, config: NbaStreamConfig) -> dict[str, Tensor]:
    """Return the localizer labels of `steps`. Each step is assigned to the event with the nearest end."""
    events, times_s = period.period.events, steps / config.rate_hz
    # The sentinel at infinity handles a period without events, and is otherwise never the nearest end.
    ends_s = np.array([event.end_s for event in events] + [np.inf])
    nearest_event_indices = np.abs(times_s[:, None] - np.mean(_ENDING_RANGE_S) - ends_s).argmin(1)
    time_since_end_s = times_s - ends_s[nearest_event_indices]
    is_ending = (time_since_end_s >= _ENDING_RANGE_S[0]) & (time_since_end_s < _ENDING_RANGE_S[1])

    names = [event.facts.event_type for event in events]
    types = np.array(
        [EVENT_TYPES.index(name) if name in EVENT_TYPES else IGNORE_INDEX for name in [*names, None]]
    )
    has_type = (time_since_end_s >= _TYPE_RANGE_S[0]) & (time_since_end_s < _TYPE_RANGE_S[1])

    ended_events, now_s = nearest_event_indices[is_ending], times_s[is_ending, None]
    end_s = ends_s[ended_events, None]
    # An event is clipped to the length of the longest candidate.
    start_s = np.maximum(
        np.array([event.start_s for event in events])[ended_events, None], end_s - config.longest_s
    )
    starts_s = np.maximum(now_s - config.candidate_lengths_s, 0)
    intersection_s = (np.minimum(now_s, end_s) - np.maximum(starts_s, start_s)).clip(min=0)
    union_s = np.maximum(now_s, end_s) - np.minimum(starts_s, start_s)
    overlaps = np.full((len(steps), starts_s.shape[1]), IGNORE_INDEX, np.float32)
    overlaps[is_ending] = intersection_s / union_s.clip(min=1e-6)
    is_unlogged = np.array(
        [is_time_in_spans(time_s, period.period.unlogged_spans) for time_s in times_s], bool
    )
    return {
        "endings": torch.from_numpy(np.where(is_unlogged, IGNORE_INDEX, is_ending)).float(),
        "event_types": torch.from_numpy(np.where(has_type, types[nearest_event_indices], IGNORE_INDEX)),
        "overlaps": torch.from_numpy(overlaps),
    }


@torch.inference_mode()
def select_threshold(localizer: EventLocalizer, periods: list[CachedPeriod]) -> tuple[float, float]:
    """Return the threshold with the best F1 on `periods`, and that F1.

    An event counts as matched if both its boundaries are within 2 s.
    """
    config = localizer.eval().config
    match_counts, prediction_counts = np.zeros(len(_THRESHOLDS)), np.zeros(len(_THRESHOLDS))
    for period in periods:
        output = localizer(period.read_observations()[None].to(localizer.device))
        probabilities = output.ending_logits[0].sigmoid().tolist()
        expected_windows = [(event.start_s, event.end_s) for event in period.period.events]
        for index, threshold in enumerate(_THRESHOLDS):
            trigger = EndingTrigger(threshold, config.min_gap_s * config.rate_hz)
            end_steps = torch.tensor(
                [
                    step
                    for step, probability in enumerate(probabilities)
                    if trigger.detect_ending(step, probability)
                ]
            ).long()
            ends_s = end_steps / config.rate_hz
            starts_s = (
                ends_s - localizer.predict_event_lengths_s(output.states[0], end_steps.to(localizer.device))
            ).relu()
            match_counts[index] += count_close_matches(
                list(zip(starts_s.tolist(), ends_s.tolist(), strict=True)), expected_windows
            )
            prediction_counts[index] += sum(
                not is_time_in_spans(end_s, period.period.unlogged_spans) for end_s in ends_s.tolist()
            )
    scores = (
        2
        * match_counts
        / np.maximum(prediction_counts + sum(len(period.period.events) for period in periods), 1)
    )
    # The F1 curve of a few validation games is noisy, so it is smoothed over adjacent thresholds.
    smoothed_scores = np.convolve(np.pad(scores, 1, "edge"), [1, 2, 1], "valid")
    best_index = int(np.argmax(smoothed_scores - 1e-6 * np.abs(_THRESHOLDS - 0.5)))
    return float(_THRESHOLDS[best_index]), float(scores[best_index])
