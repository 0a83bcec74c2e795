"""Incremental inference of Stages I and II over observations, in bounded memory."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from modeling_nbastream.facts import Facts
from modeling_nbastream.layers.localizer import EndingTrigger, EventLocalizer
from modeling_nbastream.layers.semantics import EventSemantics, stack_windows
from modeling_nbastream.text.roster import Roster

from .event_decoder import EventDecoder


@dataclass(frozen=True)
class DetectedEvent:
    """A classified window, with the probability of its event type and the generator's `visual_tokens`."""

    start_s: float
    end_s: float
    facts: Facts
    confidence: float
    visual_tokens: Tensor


class EventStream:
    """Commits each event at its first trigger, and never revises it.

    The buffers hold the latest push, plus enough earlier steps for the longest window or Stage I's context.
    """

    def __init__(
        self, localizer: EventLocalizer, semantics: EventSemantics, roster: Roster | None = None
    ) -> None:
        self.localizer, self.semantics, self.config = localizer, semantics, localizer.config
        self.decoder = EventDecoder(self.config, roster)
        self.reset()

    def reset(self) -> None:
        self.step_count = 0
        self.trigger = EndingTrigger(self.config.threshold, self.config.min_gap_s * self.config.rate_hz)
        self._observations = self._inputs = self._states = torch.empty(0, device=self.localizer.device)

    def get_state(self) -> dict[str, Any]:
        """Return a copy of the stream's state, as built-in types and NumPy arrays."""
        # NumPy has no bfloat16 dtype, and float32 represents every bfloat16 value exactly.
        buffers = [
            (buffer.float().cpu().numpy(), str(buffer.dtype).removeprefix("torch."))
            for buffer in (self._observations, self._inputs, self._states)
        ]
        return {"steps": self.step_count, "trigger": asdict(self.trigger), "buffers": buffers}

    def set_state(self, state: dict[str, Any]) -> None:
        self.step_count, self.trigger = state["steps"], EndingTrigger(**state["trigger"])
        self._observations, self._inputs, self._states = (
            torch.from_numpy(values).to(self.localizer.device, getattr(torch, dtype))
            for values, dtype in state["buffers"]
        )

    @property
    def last_observation(self) -> Tensor:
        return self._observations[-1]

    @torch.inference_mode()
    def push(self, observations: Tensor) -> list[DetectedEvent]:
        """Process the next `observations` (N, width), and return the events that end within them."""
        config, localizer, new_step_count = self.config, self.localizer, len(observations)
        self._observations = _append_to_buffer(self._observations, observations, config.max_window_steps)
        # Include one previous step, for the velocity of the first new step.
        recent_observations = localizer.steps.normalize_observations(
            self._observations[None, -new_step_count - 1 :]
        )
        self._inputs = _append_to_buffer(
            self._inputs, localizer.steps(recent_observations)[0, -new_step_count:], config.context_steps
        )
        states = localizer.compute_states(self._inputs[None])[0, -new_step_count:]
        self._states = _append_to_buffer(self._states, states, config.max_window_steps)
        first_step, self.step_count = self.step_count, self.step_count + new_step_count

        probabilities = localizer.ending(states)[:, 0].float().sigmoid().tolist()
        end_steps = [
            step
            for step, probability in enumerate(probabilities, first_step)
            if self.trigger.detect_ending(step, probability)
        ]
        if not end_steps:
            return []
        end_indices = torch.tensor(end_steps, device=states.device) - (self.step_count - len(self._states))
        lengths_s = localizer.predict_event_lengths_s(self._states, end_indices).tolist()
        ends_s = [step / config.rate_hz for step in end_steps]
        return [
            self.classify_window(max(0, end_s - length_s), end_s)
            for end_s, length_s in zip(ends_s, lengths_s, strict=True)
        ]

    @torch.inference_mode()
    def classify_window(self, start_s: float, end_s: float) -> DetectedEvent:
        """Run Stage II on the window from `start_s` to `end_s`, which must end within the latest push."""
        steps, first_buffered_step = (
            self.config.get_window_steps(start_s, end_s, self.step_count),
            self.step_count - len(self._observations),
        )
        output = self.semantics(
            *stack_windows(
                [self._observations[steps.start - first_buffered_step : steps.stop - first_buffered_step]]
            )
        )
        return DetectedEvent(start_s, end_s, *self.decoder(output, 0), output.visual_tokens[0])


def _append_to_buffer(buffer: Tensor, values: Tensor, max_history: int) -> Tensor:
    return torch.cat([buffer[-max_history:].to(values), values])
