"""Stage II: classification of a committed window into event type (M1), players (M2) and action (M3)."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import initialization as init
from transformers.utils import ModelOutput

from courtside_core.nn.temporal import build_temporal_blocks
from modeling_nbastream.configuration_nbastream import NbaStreamConfig

from .semantic_heads import (
    SUMMARY_TOKEN_COUNT,
    ActionHead,
    ClassifierGroup,
    EventHead,
    EventLabels,
    IdentityHead,
    pool_by_attention,
)
from .step_encoder import NbaStreamPreTrainedModel, StepEncoder

VISUAL_TOKEN_COUNT = 2 * SUMMARY_TOKEN_COUNT
_PERIODS_S = (2, 4, 8, 16, 40)


@dataclass
class SemanticsOutput(ModelOutput):
    """Logits for B windows. The logits of a disabled head are None.

    Attributes:
        attribute_logits: Five tensors, in the order of `ATTRIBUTE_VALUES`.
        role_logits: (B, roles); whether each role is filled.
        identity_logits: (B, roles, players).
        visual_tokens: (B, 8, width), for the generator: four summarize the event, and four the action.
    """

    loss: Tensor | None = None
    event_logits: Tensor | None = None
    attribute_logits: tuple[Tensor, ...] | None = None
    role_logits: Tensor | None = None
    identity_logits: Tensor | None = None
    action_logits: Tensor | None = None
    visual_tokens: Tensor | None = None


class EventSemantics(NbaStreamPreTrainedModel):
    """Encodes a window of ball-anchored observations bidirectionally, and pools it with learned queries."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__(config)
        width = config.width
        self.steps = StepEncoder(config)
        self.time_to_end = nn.Linear(2 * len(_PERIODS_S), width)
        self.blocks = build_temporal_blocks(width, config.semantic_dilations, config.dropout)
        self.norm = nn.LayerNorm(width)
        self.queries = nn.Linear(width, VISUAL_TOKEN_COUNT)
        self.event = EventHead(config)
        self.identities = IdentityHead(config) if config.use_identities and config.players else None
        self.actions = ActionHead(config) if config.use_actions and config.actions else None
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, ClassifierGroup):
            init.ones_(module.counts)
        super()._init_weights(module)

    def count_classes(self, labels: EventLabels) -> None:
        """Store the class counts of all training `labels`, from which the loss weights are derived."""
        self.event.count_classes(labels)
        if self.actions is not None:
            self.actions.count_classes(labels)

    def forward(
        self, observations: Tensor, mask: Tensor, labels: EventLabels | None = None
    ) -> SemanticsOutput:
        """Classify left-padded `observations` (B, T, width). `mask` (B, T) is False at padding."""
        normalized_observations = self.steps.normalize_observations(observations)
        states = self.steps(normalized_observations) + self.time_to_end(
            self._encode_times_to_end(observations.shape[1])
        )
        for block in self.blocks:
            states = block(states, mask)
        states = self.norm(states)
        tokens = pool_by_attention(self.queries(states), states, mask)

        event_outputs = self.event(tokens[:, :SUMMARY_TOKEN_COUNT])
        identity_outputs: Any = self.identities and self.identities(normalized_observations, states, mask)
        action_outputs: Any = self.actions and self.actions(tokens[:, SUMMARY_TOKEN_COUNT:])
        loss = None
        if labels is not None:
            losses = self.event.compute_losses(event_outputs, labels)
            if self.identities is not None:
                losses = losses + self.identities.compute_losses(identity_outputs, mask, labels.identities)
            if self.actions is not None:
                losses = losses + self.actions.compute_losses(action_outputs, labels)
            loss = losses.mean()
        return SemanticsOutput(
            loss,
            *event_outputs,
            identity_outputs and identity_outputs[0],
            action_outputs and action_outputs[0],
            tokens,
        )

    def _encode_times_to_end(self, step_count: int) -> Tensor:
        weight = self.time_to_end.weight
        times_to_end_s = torch.arange(step_count - 1, -1, -1, device=weight.device) / self.config.rate_hz
        angles = 2 * math.pi * times_to_end_s[:, None] / times_to_end_s.new_tensor(_PERIODS_S)
        return torch.cat([angles.sin(), angles.cos()], dim=-1).to(weight.dtype)


def stack_windows(windows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Left-pad `windows`, each (T, width), into a batch, and return it with its mask."""
    batch = nn.utils.rnn.pad_sequence(windows, batch_first=True, padding_side="left")
    padding_lengths = torch.tensor([batch.shape[1] - len(window) for window in windows], device=batch.device)
    return batch, torch.arange(batch.shape[1], device=batch.device) >= padding_lengths[:, None]
