"""The bounded queue between the reader thread of a live source and the consumer of its frames."""

import logging
import math
import time
from collections import deque
from threading import Condition, Event

from courtside_core.video.sampling import SampledFrame

logger = logging.getLogger(__name__)

MAX_LAG_S = 4.0
_WARNING_INTERVAL_S = 10.0


class FrameQueue:
    """Buffers `MAX_LAG_S` seconds of frames. When full, `put` blocks or drops the oldest frame.

    A frame is dropped only after it has been queued for `MAX_LAG_S`. A burst, such as an HLS segment,
    therefore loses no frames if the consumer keeps up, and the reader never falls behind real time.
    """

    def __init__(self, name: str, rate_hz: float) -> None:
        self.closed = Event()
        self._name = name
        self._capacity = math.ceil(MAX_LAG_S * rate_hz) + 1
        self._frames: deque[tuple[float, SampledFrame]] = deque()
        self._condition = Condition()
        self._error: BaseException | None = None
        self._dropped_count = self._reported_count = 0
        self._last_warning_s = -math.inf

    def put(self, frame: SampledFrame, may_drop: bool) -> None:
        with self._condition:
            while len(self._frames) >= self._capacity and not self.closed.is_set():
                remaining_s = self._frames[0][0] + MAX_LAG_S - time.monotonic()
                if may_drop and remaining_s <= 0:
                    self._frames.popleft()
                    self._dropped_count += 1
                else:
                    self._condition.wait(remaining_s if may_drop else None)
            if not self.closed.is_set():
                self._frames.append((time.monotonic(), frame))
                self._condition.notify_all()

    def close(self, error: BaseException | None = None) -> None:
        """Stop accepting frames. `get` returns the remaining frames, and then raises `error`."""
        with self._condition:
            self._error = self._error or error
            self.closed.set()
            self._condition.notify_all()

    def get(self, timeout_s: float) -> SampledFrame | None:
        """Return the oldest frame, or None after the last. Raise `TimeoutError` after `timeout_s`."""
        with self._condition:
            if not self._condition.wait_for(lambda: self._frames or self.closed.is_set(), timeout_s):
                raise TimeoutError
            frame = self._frames.popleft()[1] if self._frames else None
            self._condition.notify_all()
        if frame is None or time.monotonic() - self._last_warning_s >= _WARNING_INTERVAL_S:
            self._report_drops()
        if frame is None and self._error:
            raise self._error
        return frame

    def _report_drops(self) -> None:
        if self._dropped_count > self._reported_count:
            self._reported_count, self._last_warning_s = self._dropped_count, time.monotonic()
            logger.warning(
                "Dropping frames to keep up with %s: %d so far. Use a faster model or computer, or record "
                "the stream and pass the file.",
                *(self._name, self._reported_count),
            )
