"""The `semantics` stage: training on each event's window, with its facts as labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from courtside.training.task import Task
from courtside_core.errors import InputError
from dataset_scripts.basketball.periods import AnnotatedEvent
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES
from modeling_nbastream.layers.semantic_heads import encode_event_labels
from modeling_nbastream.layers.semantics import EventSemantics, stack_windows

from .observation_cache import CachedPeriod, augment_observations, sample_observations

# Window bounds are jittered because at inference they come from Stage I, so Stage II must not infer the event
# type from an exact length.
_START_JITTER_S, _END_JITTER_S = 1.0, 0.4

EventWindowSample = tuple[CachedPeriod, AnnotatedEvent]


def create_semantics_task(
    config: NbaStreamConfig, train: list[CachedPeriod], validation: list[CachedPeriod], fingerprint: str
) -> Task:
    model, collator = EventSemantics(config), WindowCollator(config)
    train_set = collator.list_windows(train, "training")
    model.steps.fit_normalization(sample_observations(train))
    model.count_classes(encode_event_labels([event.facts for _, event in train_set], config))
    return Task(model, train_set, collator.list_windows(validation, "validation"), collator, fingerprint)


@dataclass(frozen=True)
class WindowCollator:
    config: NbaStreamConfig

    def list_windows(self, periods: list[CachedPeriod], split: str) -> list[EventWindowSample]:
        """Return the events of `periods` that have a known type and lie within their video.

        An event longer than the buffer is skipped, because its caption may describe a play before the window.
        """
        windows = [
            (period, event)
            for period in periods
            for event in period.period.events
            if event.facts.event_type in EVENT_TYPES
            and event.end_s - event.start_s <= self.config.longest_s
            and event.end_s < period.step_count / self.config.rate_hz + 1
        ]
        if not windows:
            raise InputError(
                f"No {split} event has a known type, lies within its video and lasts at most "
                f"{self.config.longest_s:g} s. Check that the videos belong to the annotations."
            )
        return windows

    def __call__(self, windows: list[EventWindowSample], rng: np.random.Generator | None) -> dict[str, Any]:
        observations, mask = stack_windows([self._read_window(*window, rng) for window in windows])
        return {
            "observations": augment_observations(observations, self.config, rng) if rng else observations,
            "mask": mask,
            "labels": encode_event_labels([event.facts for _, event in windows], self.config),
        }

    def _read_window(
        self, period: CachedPeriod, event: AnnotatedEvent, rng: np.random.Generator | None
    ) -> Tensor:
        jitter_s = rng.normal(0, (_START_JITTER_S, _END_JITTER_S)) if rng else (0, 0)
        steps = self.config.get_window_steps(
            event.start_s + jitter_s[0], event.end_s + jitter_s[1], period.step_count
        )
        return period.read_observations(steps.start, steps.stop)
