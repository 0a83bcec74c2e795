"""Event detection metrics for a stream: response rates, boundary errors and delay."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from courtside.data.event_matching import are_boundaries_close, match_windows
from courtside.evaluation.metrics.statistics import MetricStatistics, build_mean_statistics
from dataset_scripts.basketball.periods import is_time_in_spans

from .predicted_events import PredictedEvent
from .recordings import Recording


@dataclass(frozen=True)
class EventMatches:
    """The result of matching, with one entry per true event of all scored recordings.

    Attributes:
        predictions: The matched prediction, or None.
        response_counts: The number of predictions attributed to the event: its match, and the unmatched
            predictions whose end is nearest to it. Attributing every prediction to a true event lets all
            systems use the same resamples. Unmatched predictions in unlogged spans are excluded.
        errors_s: (events, 3): predicted minus true start and end, and the delay. NaN where undefined.
    """

    predictions: list[PredictedEvent | None]
    response_counts: np.ndarray
    errors_s: np.ndarray

    @property
    def is_close(self) -> np.ndarray:
        """Whether each event is matched with both boundaries within 2 s."""
        return are_boundaries_close(self.errors_s[:, :2])


def match_recordings(
    streamed: Sequence[Sequence[PredictedEvent]], recordings: Sequence[Recording]
) -> EventMatches:
    matched_predictions: list[PredictedEvent | None] = []
    response_counts, errors_s = [], []
    for detected_events, recording in zip(streamed, recordings, strict=True):
        # Sort, so that ties between predictions with equal windows do not depend on the input order.
        predictions = sorted(
            detected_events, key=lambda prediction: (prediction.emitted_s or 0, repr(astuple(prediction)))
        )
        true_windows = [(event.start_s, event.end_s) for event in recording.events]
        pairs = match_windows(
            [(prediction.start_s, prediction.end_s) for prediction in predictions], true_windows
        )
        ends_s = np.array([end_s for _, end_s in true_windows])
        unmatched_indices = {
            index
            for index, prediction in enumerate(predictions)
            if not is_time_in_spans(prediction.end_s, recording.unlogged_spans)
        } - set(pairs.values())
        nearest_event_indices = [
            int(np.abs(ends_s - predictions[index].end_s).argmin()) for index in unmatched_indices
        ]
        response_counts.append(np.bincount([*pairs, *nearest_event_indices], minlength=len(true_windows)))
        for index, (start_s, end_s) in enumerate(true_windows):
            matched_predictions.append(prediction := predictions[pairs[index]] if index in pairs else None)
            times_s = (
                (prediction.start_s, prediction.end_s, prediction.emitted_s)
                if prediction
                else (None, None, None)
            )
            errors_s.append(np.array(times_s, float) - (start_s, end_s, end_s))
    return EventMatches(matched_predictions, np.concatenate(response_counts), np.array(errors_s))


def compute_timing_statistics(matches: EventMatches) -> list[MetricStatistics]:
    is_matched, is_close = (
        np.array([prediction is not None for prediction in matches.predictions]),
        matches.is_close,
    )
    start_s, end_s, delay_s = matches.errors_s.T
    errors_by_metric = {"start_dt_s": np.abs(start_s), "end_dt_s": np.abs(end_s), "delay_s": delay_s}
    return [
        *(
            build_mean_statistics(name, np.nan_to_num(values), ~np.isnan(values), scale=1)
            for name, values in errors_by_metric.items()
        ),
        build_mean_statistics("event_response", is_matched),
        build_mean_statistics("correct_response", is_matched, matches.response_counts),
        build_mean_statistics("event_response_close", is_close),
        build_mean_statistics("correct_response_close", is_close, matches.response_counts),
    ]
