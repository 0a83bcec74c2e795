"""The streaming interface, which turns frames into commentary records for every source type."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from courtside_core.errors import InputError
from courtside_core.frame_steps import StepSampler
from courtside_core.nn.threads import run_in_temporary_thread
from courtside_core.records import Commentary
from modeling_nbastream.facts import UNKNOWN
from modeling_nbastream.generation.sentence_generator import SentenceGenerator
from modeling_nbastream.processing_nbastream import NbaStreamProcessor
from modeling_nbastream.text.roster import Roster

from .event_stream import DetectedEvent, EventStream

# `push` blocks while the number of pending lines exceeds this limit.
_MAX_PENDING_LINES = 4
# Every step between two frames is computed, so timestamps in a unit smaller than seconds would stall the
# stream.
MAX_GAP_S = 3600


@dataclass
class StreamStatistics:
    """Counters since the last reset.

    Attributes:
        generated: The number of sentences from the language model.
        replaced: The number of generated sentences that the template replaced.
        line_seconds, slowest_line_s: Total and maximum wall time from trigger to finished line.
    """

    frames: int = 0
    lines: int = 0
    generated: int = 0
    replaced: int = 0
    line_seconds: float = 0.0
    slowest_line_s: float = 0.0


@dataclass(eq=False)
class _BufferedFrame:
    """An input frame, which may cover several steps and is encoded only once."""

    pixels: np.ndarray
    points: np.ndarray | None
    observation: Tensor | None = None


class CommentaryStream:
    """Generates commentary for one video at a time. Create it with `NbaStreamForCommentary.stream`.

    Sentences are generated on a worker thread, so a line may be returned by a later `push` than the one that
    triggered it, or by `flush`. Lines stay in order. A stream is not thread-safe, but several streams may
    share a model.
    """

    def __init__(
        self,
        model: Any,
        processor: NbaStreamProcessor,
        roster: Roster | None,
        generate: bool,
        progress: Callable[[float], object] | None,
    ) -> None:
        self.config, self.observer, self.processor = model.config, model.observer, processor
        self._progress = progress
        self.events = EventStream(model.localizer, model.semantics, roster)
        self.generator = model.generator if generate else None
        self._sentence_generator = (
            SentenceGenerator()
            if self.generator is None
            else SentenceGenerator(
                self.generator.language_model, processor.tokenizer, check=self.config.use_fact_check
            )
        )
        self._sampler = StepSampler[_BufferedFrame](model.config.rate_hz)
        self._executor = ThreadPoolExecutor(1, "commentary")
        self._pending: list[Future[Commentary]] = []
        self._last_time_s: list[float] = []
        self.statistics = StreamStatistics()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    def reset(self) -> None:
        """Clear the state for a new video, discarding the lines that have not been returned."""
        self.flush()
        self._sampler.reset()
        self._last_time_s = []
        self.events.reset()
        self.statistics = StreamStatistics()

    def restore_state(self, event_state: dict[str, Any]) -> None:
        """Resume after the last step of `event_state`, a result of `events.get_state`."""
        self.reset()
        self.events.set_state(event_state)
        # The sampler starts at time 0 and repeats its last frame until the next frame arrives. Advance it
        # with a placeholder frame that holds the last observation.
        last_frame = _BufferedFrame(np.empty(0), None, self.events.last_observation)
        self._last_time_s = [(self.events.step_count - 1) / self.config.rate_hz]
        for time_s in (0.0, *self._last_time_s):
            self._sampler.push(time_s, last_frame)

    def push(
        self, frames: Sequence[np.ndarray] | np.ndarray, times_s: Any = None, points: Any = None
    ) -> list[Commentary]:
        """Process the next frames, and return the lines finished since the previous call.

        Args:
            frames: One uint8 RGB frame (H, W, 3), or several.
            times_s: The timestamp of each frame, at any frame rate. If None, each frame is one step.
            points: For each frame, the ball and optionally the rim, in the processor's format.
        """
        times_s, buffered_frames = self._prepare_frames(frames, times_s, points)
        steps = [
            frame
            for pair in zip(times_s, buffered_frames, strict=True)
            for _, frame in self._sampler.push(*pair)
        ]
        batch_size = self.observer.batch_size
        for start in range(0, max(len(steps), 1), batch_size):
            for event in (
                self.events.push(self._encode_steps(steps[start : start + batch_size])) if steps else ()
            ):
                self.commit_event(event)
            if self._progress:
                self._progress(self.events.step_count / self.config.rate_hz)
        if buffered_frames and buffered_frames[-1].observation is None:
            # Copy the pixels: the next step may need them, and a camera reuses its frame buffer.
            buffered_frames[-1].pixels = np.array(buffered_frames[-1].pixels)
        return self._collect_lines(_MAX_PENDING_LINES if self.generator is not None else 0)

    def commit_event(self, event: DetectedEvent) -> None:
        """Schedule the generation of a line for `event`."""
        write_line = partial(self._write_line, event, time.perf_counter())
        self._pending.append(self._executor.submit(run_in_temporary_thread, write_line))

    def flush(self) -> list[Commentary]:
        """Wait for all pending lines and return them. The stream remains usable."""
        return self._collect_lines(0)

    def _prepare_frames(
        self, frames: Any, times_s: Any, points: Any
    ) -> tuple[list[float], list[_BufferedFrame]]:
        if isinstance(frames, np.ndarray) and frames.ndim == 3:
            frames, points = [frames], None if points is None else [points]
        if times_s is None:
            times_s = (self._sampler.next_step + np.arange(len(frames))) / self.config.rate_hz
        times_s, points = np.atleast_1d(times_s).tolist(), [None] * len(frames) if points is None else points
        if not len(frames) == len(times_s) == len(points):
            raise InputError(
                f"frames, times_s and points have the lengths {len(frames)}, {len(times_s)} and "
                f"{len(points)}; expected equal lengths."
            )
        all_times_s = self._last_time_s + times_s
        if (gap_s := np.diff(all_times_s).max(initial=0)) > MAX_GAP_S:
            raise InputError(
                f"Consecutive frames are {gap_s:g} s apart; expected at most {MAX_GAP_S} s. "
                "Pass times_s in seconds, and reset the stream after a longer gap."
            )
        self._last_time_s = all_times_s[-1:]
        return times_s, list(map(_BufferedFrame, frames, points))

    def _collect_lines(self, max_pending: int) -> list[Commentary]:
        lines: list[Commentary] = []
        for future in self._pending:
            if not future.done() and len(self._pending) - len(lines) <= max_pending:
                break
            lines.append(future.result())
        # Remove the futures last, so that a `KeyboardInterrupt` during the wait loses no line.
        del self._pending[: len(lines)]
        return lines

    def _encode_steps(self, steps: list[_BufferedFrame]) -> Tensor:
        if new_frames := [frame for frame in dict.fromkeys(steps) if frame.observation is None]:
            points = None if new_frames[0].points is None else [frame.points for frame in new_frames]
            inputs = self.processor(
                [frame.pixels for frame in new_frames], points, device=self.observer.device
            )
            for frame, observation in zip(new_frames, self.observer(**inputs), strict=True):
                frame.observation = observation
            self.statistics.frames += len(new_frames)
        return torch.stack([frame.observation for frame in steps if frame.observation is not None])

    @torch.no_grad()
    def _write_line(self, event: DetectedEvent, trigger_s: float) -> Commentary:
        facts = event.facts
        visual_embeddings = (
            None
            if self.generator is None
            else self.generator.project_tokens(event.visual_tokens[None].clone())
        )
        (line,) = self._sentence_generator.write(
            [facts.rename_players(self.events.decoder.get_display_name)], visual_embeddings
        )
        statistics, latency_s = self.statistics, time.perf_counter() - trigger_s
        statistics.lines += 1
        statistics.generated += line.generated is not None
        statistics.replaced += line.replaced
        statistics.line_seconds += latency_s
        statistics.slowest_line_s = max(statistics.slowest_line_s, latency_s)
        return Commentary(
            start_s=round(event.start_s, 3),
            end_s=round(event.end_s, 3),
            emitted_s=round(event.end_s, 3),
            event_type=facts.event_type,
            action=None if facts.action == UNKNOWN else facts.action,
            players=facts.player_names,
            confidence=round(event.confidence, 3),
            text=line.text,
        )
