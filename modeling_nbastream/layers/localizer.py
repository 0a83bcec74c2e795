"""Stage I: causal detection of event endings and localization of their starts (equations 1 and 2)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from courtside_core.nn.temporal import build_temporal_blocks
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES

from .losses import IGNORE_INDEX, compute_cross_entropy, compute_focal_loss, compute_masked_mean
from .step_encoder import NbaStreamPreTrainedModel, StepEncoder

# Few steps are positive, so the mean focal loss is much smaller than the other two losses.
_ENDING_WEIGHT = 20
_COMPLETENESS_WEIGHT = 4


@dataclass
class LocalizerOutput(ModelOutput):
    """Output of Stage I: `ending_logits` (B, T) and hidden `states` (B, T, width)."""

    loss: Tensor | None = None
    ending_logits: Tensor | None = None
    states: Tensor | None = None


@dataclass
class EndingTrigger:
    """A rising-edge detector: triggers above `threshold`, and resets at or below `threshold`."""

    threshold: float
    min_gap_steps: float
    is_armed: bool = True
    last_step: float = -torch.inf

    def detect_ending(self, step: int, probability: float) -> bool:
        if probability <= self.threshold:
            self.is_armed = True
        elif self.is_armed:
            self.is_armed = False
            if step - self.last_step >= self.min_gap_steps:
                self.last_step = step
                return True
        return False


class EventLocalizer(NbaStreamPreTrainedModel):
    """The ending detector and the completeness-aware start localizer, on one causal network."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__(config)
        width = config.width
        self.steps = StepEncoder(config)
        self.blocks = build_temporal_blocks(width, config.localizer_dilations, config.dropout, causal=True)
        self.norm = nn.LayerNorm(width)
        self.ending = nn.Linear(width, 1)
        # This auxiliary head predicts the current event's type, which provides a useful gradient much earlier
        # in training than the endings do.
        self.event_type = nn.Linear(width, len(EVENT_TYPES))
        self.lengths = nn.Embedding(len(config.candidate_lengths_s), width)
        self.completeness = nn.Sequential(nn.Linear(4 * width, width), nn.GELU(), nn.Linear(width, 1))
        self.post_init()

    def forward(
        self,
        observations: Tensor,
        endings: Tensor | None = None,
        event_types: Tensor | None = None,
        overlaps: Tensor | None = None,
    ) -> LocalizerOutput:
        """Predict endings, and compute the loss if labels are passed. Unlabeled steps are `IGNORE_INDEX`.

        Args:
            observations: (B, T, width).
            endings: (B, T); 1 where an event has just ended, else 0.
            event_types: (B, T) class indices.
            overlaps: (B, T, candidates); each candidate's temporal IoU with the event that ends at the step.
        """
        states = self.compute_states(self.steps(self.steps.normalize_observations(observations)))
        logits, loss = self.ending(states)[..., 0].float(), None
        if endings is not None and event_types is not None and overlaps is not None:
            ending_losses = compute_focal_loss(logits, endings.clamp(min=0), self.config.focal_gamma)
            losses = _ENDING_WEIGHT * compute_masked_mean(ending_losses, endings != IGNORE_INDEX)
            type_losses = compute_cross_entropy(self.event_type(states), event_types)
            losses = losses + compute_masked_mean(type_losses, event_types != IGNORE_INDEX)
            if self.config.use_completeness:
                losses = losses + _COMPLETENESS_WEIGHT * self._compute_completeness_losses(states, overlaps)
            loss = losses.mean()
        return LocalizerOutput(loss=loss, ending_logits=logits, states=states)

    def compute_states(self, steps: Tensor) -> Tensor:
        return self.norm(self.blocks(steps))

    def predict_event_lengths_s(self, states: Tensor, ends: Tensor) -> Tensor:
        """Predict the durations in seconds of events that end at indices `ends` of `states` (T, width)."""
        config = self.config
        if config.use_completeness:
            scores = self._score_candidates(states[None], torch.zeros_like(ends), ends)
            return torch.tensor(config.candidate_lengths_s)[scores.argmax(-1).cpu()]
        default_lengths_s = [
            (config.event_lengths_s or {}).get(name, config.shortest_s) for name in EVENT_TYPES
        ]
        return torch.tensor(default_lengths_s)[self.event_type(states[ends]).argmax(-1).cpu()]

    def _score_candidates(self, states: Tensor, batch_indices: Tensor, end_indices: Tensor) -> Tensor:
        """Return logits (N, candidates) from each candidate's first, mean and last state and its length."""
        lengths_s = torch.tensor(self.config.candidate_lengths_s, device=states.device)
        batch_indices, end_indices = batch_indices[:, None], end_indices[:, None]
        start_indices = (end_indices - (lengths_s * self.config.rate_hz).round().long()).clamp(min=0)
        cumulative_sums = states.float().cumsum(1)
        window_sums = _select_steps(cumulative_sums, batch_indices, end_indices) - _select_steps(
            cumulative_sums, batch_indices, start_indices
        )
        means = window_sums / (end_indices - start_indices).clamp(min=1)[..., None]
        first_states, last_states = (
            _select_steps(states, batch_indices, steps) for steps in (start_indices, end_indices)
        )
        candidate_features = [first_states, means.to(states.dtype), last_states, self.lengths.weight * 10]
        return self.completeness(torch.cat(torch.broadcast_tensors(*candidate_features), dim=-1))[
            ..., 0
        ].float()

    def _compute_completeness_losses(self, states: Tensor, overlaps: Tensor) -> Tensor:
        is_labeled = overlaps[..., 0] != IGNORE_INDEX
        losses = nn.functional.binary_cross_entropy_with_logits(
            self._score_candidates(states, *is_labeled.nonzero().T), overlaps[is_labeled], reduction="none"
        )
        return compute_masked_mean(
            overlaps.new_zeros(is_labeled.shape).masked_scatter(is_labeled, losses.mean(1)), is_labeled
        )


def _select_steps(values: Tensor, batch_indices: Tensor, steps: Tensor) -> Tensor:
    """Return `values[batch_indices, steps]` via `embedding`, whose CPU backward pass is deterministic."""
    return nn.functional.embedding(batch_indices * values.shape[1] + steps, values.flatten(0, 1))
