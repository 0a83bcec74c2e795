"""Inference on a labeled period: commentary for detected and for ground-truth windows, in one pass."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.records import Commentary
from modeling_nbastream.streaming.commentary_stream import StreamStatistics
from modeling_nbastream.streaming.event_stream import DetectedEvent
from modeling_nbastream.streaming.source_runner import commentate_source
from modeling_nbastream.text.roster import Roster

from .live import Commentator, create_point_lookup


@dataclass(frozen=True)
class PeriodCommentary:
    """The predictions for one period. `statistics` and `seconds` (wall time) cover streaming only."""

    streamed: list[Commentary]
    on_true_windows: list[Commentary]
    on_shuffled_windows: list[Commentary]
    statistics: StreamStatistics
    seconds: float


def commentate_period(
    commentator: Commentator,
    video: PathLike,
    *,
    roster: Roster | None,
    true_windows: Sequence[tuple[float, float]],
    ball: PathLike | None = None,
    shuffle_seed: int | None = None,
    generate: bool = True,
) -> PeriodCommentary:
    """Stream `video`, and classify each of `true_windows` (start_s, end_s) when the stream reaches its end.

    `ball` is used only if the model's `ball_source` is `file`. `shuffle_seed` enables the shuffled baseline.
    """
    model, processor = commentator
    if model.config.ball_source == "file" and ball is None:
        raise InputError(
            f"The model has ball_source='file', but {video} has no ball table. Add one next to its "
            "annotations and convert again, or select other videos with --only."
        )
    find_points = create_point_lookup(ball, video) if ball and model.config.ball_source == "file" else None
    pending_windows = deque(sorted(true_windows, key=lambda window: window[1]))
    events_by_window: dict[tuple[float, float], DetectedEvent] = {}
    classification_s = 0.0

    def classify_ready_windows(processed_s: float) -> None:
        nonlocal classification_s
        start_s = time.perf_counter()
        while pending_windows and pending_windows[0][1] <= processed_s - 1 / model.config.rate_hz:
            window = pending_windows.popleft()
            events_by_window[window] = stream.events.classify_window(*window)
        classification_s += time.perf_counter() - start_s

    with model.stream(processor, roster=roster, generate=generate, progress=classify_ready_windows) as stream:
        start_s = time.perf_counter()
        streamed_lines = list(commentate_source(stream, video, find_points=find_points))
        streaming_s, statistics = time.perf_counter() - start_s - classification_s, replace(stream.statistics)
        classify_ready_windows(math.inf)
        for window in true_windows:
            stream.commit_event(events_by_window[window])
        true_window_lines = stream.flush()
    shuffled_lines = [] if shuffle_seed is None else _shuffle_lines(true_window_lines, shuffle_seed)
    return PeriodCommentary(streamed_lines, true_window_lines, shuffled_lines, statistics, streaming_s)


def _shuffle_lines(lines: list[Commentary], seed: int) -> list[Commentary]:
    """Assign each window the prediction of another window, in a permutation seeded by `seed`.

    This is equivalent to shuffling the inputs, because Stage II reads only the frames of its window.
    """
    permutation = np.random.default_rng(seed).permutation(len(lines)).tolist()
    source_indices = dict(zip(permutation, permutation[1:] + permutation[:1], strict=True))
    return [
        replace(
            lines[source_indices[index]], start_s=line.start_s, end_s=line.end_s, emitted_s=line.emitted_s
        )
        for index, line in enumerate(lines)
    ]
