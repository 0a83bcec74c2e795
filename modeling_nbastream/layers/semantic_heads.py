"""The heads of Stage II (the paper's M1 to M3) and their labels. Losses have one value per sample."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from modeling_nbastream.actions import SHOT_BASES, SHOT_MODIFIERS, shot_attributes
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import ATTRIBUTE_VALUES, EVENT_TYPES, ROLES, Facts

from .feature_extractor import Observation, get_color_width
from .losses import (
    IGNORE_INDEX,
    compute_class_balanced_weights,
    compute_cross_entropy,
    compute_inverse_sqrt_weights,
    compute_set_loss,
    compute_supervised_contrastive_loss,
)

# Color histograms distinguish teammates after few training samples. Encoder features require many samples,
# so they are scaled down.
_FEATURE_SCALE, _COLOR_SCALE = 0.3, 4
SUMMARY_TOKEN_COUNT = 4
Logits = tuple[Tensor, ...]


class EventLabels(NamedTuple):
    """Class indices, each (B, classifiers), `IGNORE_INDEX` if unknown. `roles` is 1 for a filled role."""

    event_type: Tensor
    attributes: Tensor
    roles: Tensor
    identities: Tensor
    action: Tensor
    shot_attributes: Tensor


def encode_event_labels(events: Sequence[Facts], config: NbaStreamConfig) -> EventLabels:
    """Encode `events` as class indices in the vocabularies of `config`."""
    player_indices = {name: index for index, name in enumerate(config.players)}
    rows = []
    for facts in events:
        # If several players have one role, such as the rebounders of a long chain, use the first.
        names_by_role = dict(reversed(facts.roles))
        attributes = zip(facts.attributes, ATTRIBUTE_VALUES.values(), strict=True)
        rows.append(
            (
                [_get_class_index(facts.event_type, EVENT_TYPES)],
                [_get_class_index(value, values) for value, values in attributes],
                [int(role in names_by_role) for role in ROLES],
                [player_indices.get(names_by_role.get(role) or "", IGNORE_INDEX) for role in ROLES],
                [_get_class_index(facts.action, config.actions)],
                encode_shot_attributes(facts.action),
            )
        )
    return EventLabels(*map(torch.tensor, zip(*rows, strict=True)))


def encode_shot_attributes(action: str) -> list[int]:
    """Return the class index of the shot base, followed by a 0 or 1 for each modifier."""
    base, modifiers = shot_attributes(action)
    if base is None and not modifiers:
        return [IGNORE_INDEX] * (1 + len(SHOT_MODIFIERS))
    return [_get_class_index(base, SHOT_BASES), *(int(name in modifiers) for name in SHOT_MODIFIERS)]


def _get_class_index(value: str | None, values: Sequence[str]) -> int:
    return values.index(value) if value in values else IGNORE_INDEX


class ClassifierGroup(nn.Module):
    """Several linear classifiers on one input, with each class's count in the training data."""

    counts: Tensor

    def __init__(self, width: int, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.layer = nn.Linear(width, sum(sizes))
        self.register_buffer("counts", torch.ones(sum(sizes)))

    def forward(self, features: Tensor) -> Logits:
        return self.layer(features).float().split(self.sizes, dim=-1)

    def count_classes(self, labels: Tensor) -> None:
        """Store the class counts of `labels` (N, classifiers)."""
        for counts, column in zip(self.counts.split(self.sizes), labels.T, strict=True):
            counts.copy_(column[column != IGNORE_INDEX].bincount(minlength=len(counts)))

    def compute_losses(
        self, logits: Logits, labels: Tensor, compute_weights: Callable[[Tensor], Tensor]
    ) -> Tensor:
        heads = zip(
            logits, labels.T, map(compute_weights, self.counts.float().split(self.sizes)), strict=True
        )
        return torch.stack([compute_cross_entropy(*head) for head in heads]).sum(0)


def _build_summary_layer(config: NbaStreamConfig) -> nn.Module:
    layer = nn.Linear(SUMMARY_TOKEN_COUNT * config.width, config.width)
    return nn.Sequential(nn.Flatten(), layer, nn.GELU(), nn.Dropout(config.dropout))


class EventHead(nn.Module):
    """M1: predicts the event type, the five attributes and the filled roles."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__()
        self.summary = _build_summary_layer(config)
        self.event_type = ClassifierGroup(config.width, [len(EVENT_TYPES)])
        self.attributes = ClassifierGroup(config.width, [len(values) for values in ATTRIBUTE_VALUES.values()])
        self.roles = nn.Linear(config.width, len(ROLES))
        self.uses_attributes = config.use_event_attributes

    def forward(self, tokens: Tensor) -> tuple[Tensor, Logits | None, Tensor]:
        summary = self.summary(tokens)
        attributes = self.attributes(summary) if self.uses_attributes else None
        return self.event_type(summary)[0], attributes, self.roles(summary).float()

    def count_classes(self, labels: EventLabels) -> None:
        self.event_type.count_classes(labels.event_type)
        self.attributes.count_classes(labels.attributes)

    def compute_losses(self, outputs: tuple[Tensor, Logits | None, Tensor], labels: EventLabels) -> Tensor:
        type_logits, attribute_logits, role_logits = outputs
        losses = self.event_type.compute_losses(
            (type_logits,), labels.event_type, compute_inverse_sqrt_weights
        )
        if attribute_logits is not None:
            losses = losses + 0.5 * self.attributes.compute_losses(
                attribute_logits, labels.attributes, compute_inverse_sqrt_weights
            )
        role_losses = nn.functional.binary_cross_entropy_with_logits(
            role_logits, labels.roles.float(), reduction="none"
        )
        return losses + 0.5 * role_losses.sum(1)


class IdentityHead(nn.Module):
    """M2: predicts the player in each role from the ball crops, without position labels."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__()
        self.config = config
        self.appearance = nn.Sequential(
            nn.Linear(config.feature_width, config.cell_width),
            nn.GELU(),
            nn.Flatten(-2),
            nn.Dropout(config.picture_dropout),
            nn.Linear(config.pool_grid**2 * config.cell_width, config.width),
        )
        self.colours = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(get_color_width(config), config.width)
        )
        self.role_queries = nn.Linear(config.width, len(ROLES))
        self.identity = nn.Linear(config.width, len(config.players))

    def forward(
        self, observation: Observation, states: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the identity logits per role, and the appearance embeddings per role and per step."""
        features, color_features = (
            self.appearance(observation.image_features[:, :, 1]),
            self.colours(observation.color_histograms),
        )
        step_embeddings = _FEATURE_SCALE * features + _COLOR_SCALE * color_features
        role_embeddings = pool_by_attention(self.role_queries(states), step_embeddings, mask)
        return self.identity(role_embeddings).float(), role_embeddings, step_embeddings

    def compute_losses(
        self, outputs: tuple[Tensor, Tensor, Tensor], mask: Tensor, identities: Tensor
    ) -> Tensor:
        logits, role_embeddings, step_embeddings = outputs
        config, labeled_count = self.config, (identities != IGNORE_INDEX).sum(1).clamp(min=1)
        return (
            config.set_loss_weight * compute_set_loss(self.identity(step_embeddings), mask, identities)
            + config.role_loss_weight * compute_cross_entropy(logits, identities).sum(1) / labeled_count
            + config.contrastive_loss_weight
            * compute_supervised_contrastive_loss(role_embeddings, identities)
        )


class ActionHead(nn.Module):
    """M3: predicts the fine-grained action, and a shot's base and modifiers."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__()
        self.config = config
        self.summary = _build_summary_layer(config)
        self.action = ClassifierGroup(config.width, [len(config.actions)])
        self.shot_attributes = ClassifierGroup(config.width, [len(SHOT_BASES), *[2] * len(SHOT_MODIFIERS)])

    def forward(self, tokens: Tensor) -> tuple[Tensor, Logits]:
        summary = self.summary(tokens)
        attributes = self.shot_attributes(summary)
        # Add each action's attribute logits, so that a rare shot, such as a driving floating bank shot,
        # shares evidence with common shots that have the same base or modifiers.
        attribute_logits = torch.cat(attributes, dim=-1) @ self._attribute_matrix.to(summary.device)
        return self.action(summary)[0] + attribute_logits.float() / 2, attributes

    @cached_property
    def _attribute_matrix(self) -> Tensor:
        """The one-hot shot attributes of each action, (attribute classes, actions)."""
        sizes = self.shot_attributes.sizes
        one_hot_rows = [
            [value == label for label, size in zip(labels, sizes, strict=True) for value in range(size)]
            for labels in map(encode_shot_attributes, self.config.actions)
        ]
        with torch.inference_mode(False):
            return torch.tensor(one_hot_rows, dtype=torch.float32).T

    def count_classes(self, labels: EventLabels) -> None:
        self.action.count_classes(labels.action)
        self.shot_attributes.count_classes(labels.shot_attributes)

    def compute_losses(self, outputs: tuple[Tensor, Logits], labels: EventLabels) -> Tensor:
        action_logits, attribute_logits = outputs
        balanced_weight = self.config.balanced_loss_weight
        beta = self.config.class_balance_beta

        def compute_class_weights(counts: Tensor) -> Tensor:
            return 1 + balanced_weight * compute_class_balanced_weights(
                counts, beta if isinstance(beta, float) else None
            )

        action_losses = self.action.compute_losses((action_logits,), labels.action, compute_class_weights)
        return action_losses + 0.3 * self.shot_attributes.compute_losses(
            attribute_logits, labels.shot_attributes, compute_class_weights
        )


def pool_by_attention(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Pool `values` (B, T, width) to (B, Q, width) with the masked softmax of `scores` (B, T, Q) over T."""
    return scores.masked_fill(~mask[..., None], -torch.inf).softmax(1).mT @ values
