"""The rule that maps frames of any rate to a model's steps, shared by files, streams and arrays."""

import math
from typing import Generic, TypeVar

from .errors import InputError

Item = TypeVar("Item")

# The tolerance covers times rounded to 0.01 s, and is shorter than one frame at 120 fps.
_STEP_TOLERANCE_S = 0.005


class StepSampler(Generic[Item]):
    """Assigns to step k the frame that is displayed k / `rate_hz` seconds after the first frame.

    A frame within 5 ms of a step is assigned to it immediately. Otherwise the step takes the previous
    frame once a later frame arrives. Sampling is therefore causal: a slower or irregular source repeats
    frames, and truncating a video changes none of the remaining steps.

    The last pushed item is retained until the next push, and must not be modified meanwhile.
    """

    def __init__(self, rate_hz: float) -> None:
        if not 0 < rate_hz < math.inf:
            raise InputError(f"rate_hz is {rate_hz}; expected a positive number of frames per second.")
        self.rate_hz = rate_hz
        self._tolerance_s = min(_STEP_TOLERANCE_S, 0.25 / rate_hz)
        self.reset()

    def reset(self) -> None:
        self.next_step = 0
        self._origin_s = 0.0
        self._last: tuple[float, Item] | None = None

    def push(self, time_s: float, item: Item) -> list[tuple[int, Item]]:
        """Add `item`, displayed from `time_s` on, and return the (step, item) pairs that it completes."""
        if self._last is None:
            self._origin_s = time_s
        previous_s, previous_item = self._last or (time_s, item)
        if not (math.isfinite(time_s) and previous_s <= time_s):
            raise InputError(
                f"time_s={time_s} follows time_s={previous_s}; expected finite, non-decreasing times. "
                "Call `reset` before starting another video."
            )
        self._last = time_s, item
        samples = []
        while (delay_s := time_s - self._origin_s - self.next_step / self.rate_hz) >= -self._tolerance_s:
            samples.append((self.next_step, item if delay_s <= self._tolerance_s else previous_item))
            self.next_step += 1
        return samples
