"""The hit spotter: a temporal network that predicts each side's hits from the shuttle and player tracks."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers import initialization as init
from transformers.utils import ModelOutput

from courtside_core.hf.pretrained import CourtsideModel
from courtside_core.nn.temporal import build_temporal_blocks
from courtside_core.shot_labels import SIDES
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from modeling_bfmd.layers.fusion import compute_cue_features

RATE_HZ = 30
"""Tracks are resampled to this rate, regardless of the frame rate of the video."""
_FEATURE_COUNT = 3 * 5 + 2 * 2
_PRIOR_LOGIT = -3.0


class HitSpotterConfig(PreTrainedConfig):
    model_type = "courtside_hit_spotter"

    width: int = 64
    dilations: list[int] | tuple[int, ...] = (1, 2, 4, 8, 16, 24, 4, 1)
    format_version: int = FORMAT_VERSIONS["model"]

    def __post_init__(self, **kwargs: Any) -> None:
        validate_format_version("model", self.format_version, "The hit spotter's config.json")
        super().__post_init__(**kwargs)


@dataclass
class HitSpotterOutput(ModelOutput):
    """`logits` is B x T x 2: per time step, a hit by the top player and a hit by the bottom player."""

    loss: Tensor | None = None
    logits: Tensor | None = None


class HitSpotter(CourtsideModel):
    config: HitSpotterConfig
    config_class = HitSpotterConfig
    main_input_name = "shuttle"

    def __init__(self, config: HitSpotterConfig) -> None:
        super().__init__(config)
        self.embed = nn.Linear(_FEATURE_COUNT, config.width)
        self.blocks = build_temporal_blocks(config.width, config.dilations)
        self.norm = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, len(SIDES))
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(2 * module.in_features) ** -0.5)
            init.constant_(module.bias, _PRIOR_LOGIT if module is self.head else 0)
        else:
            super()._init_weights(module)

    def forward(self, shuttle: Tensor, positions: Tensor, labels: Tensor | None = None) -> HitSpotterOutput:
        """Score `shuttle` (B x T x 2) and `positions` (B x T x 2 x 2), at `RATE_HZ`, NaN where missing."""
        shuttle_offsets = ((shuttle[:, :, None] - positions) * 8).nan_to_num(0).flatten(2)
        features = [
            compute_cue_features("shuttle", shuttle)[0],
            compute_cue_features("positions", positions)[0],
            shuttle_offsets,
        ]
        logits = self.head(self.norm(self.blocks(self.embed(torch.cat(features, -1).to(self.dtype))))).float()
        loss = None if labels is None else nn.functional.binary_cross_entropy_with_logits(logits, labels)
        return HitSpotterOutput(loss=loss, logits=logits)
