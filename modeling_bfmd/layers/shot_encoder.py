"""Equations 1-12: the encoder, from the available inputs of a shot to the tokens that the decoder reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from courtside_core.errors import InputError
from modeling_bfmd.configuration_bfmd import BfmdConfig

from .fusion import CueEncoder, MaskedAttention, TokenRefiner
from .video_backbone import VideoBackbone

MaskedTokens = tuple[Tensor, Tensor]


@dataclass
class ShotEncoderOutput(ModelOutput):
    """`last_hidden_state` is B x N x D. `attention_mask` is B x N, or None if no token is masked."""

    last_hidden_state: Tensor
    attention_mask: Tensor | None = None

    @classmethod
    def concatenate_batches(cls, parts: Sequence[Self]) -> Self:
        """Concatenate `parts` with padding, because shots without RGB have a different token count."""
        if len(parts) == 1:
            return parts[0]
        tokens: list[Tensor] = []
        masks: list[Tensor] = []
        for part in parts:
            full_mask = torch.ones_like(part.last_hidden_state[..., 0], dtype=torch.bool)
            tokens.extend(part.last_hidden_state)
            masks.extend(full_mask if part.attention_mask is None else part.attention_mask)
        hidden, mask = (nn.utils.rnn.pad_sequence(rows, batch_first=True) for rows in (tokens, masks))
        return cls(last_hidden_state=hidden, attention_mask=None if mask.all() else mask)


class ShotEncoder(nn.Module):
    main_input_name = "pixel_values"

    def __init__(self, config: BfmdConfig) -> None:
        super().__init__()
        self.config = config
        width, has_rgb = config.vision_config.hidden_size, "rgb" in config.inputs
        self.backbone = VideoBackbone(config) if has_rgb else None
        self.refiner = (
            TokenRefiner(width, config.fusion_heads) if has_rgb and config.use_token_refiner else None
        )
        self.cue_encoder = CueEncoder(config) if config.cues else None
        self.cue_attention = MaskedAttention(width, config.fusion_heads) if has_rgb and config.cues else None

    def forward(
        self,
        pixel_values: Tensor | None = None,
        frame_mask: Tensor | None = None,
        positions: Tensor | None = None,
        poses: Tensor | None = None,
        shuttle: Tensor | None = None,
        frozen_tokens: Tensor | None = None,
        token_mask: Tensor | None = None,
        **kwargs: Any,
    ) -> ShotEncoderOutput:
        """Encode the inputs of `BfmdForShotCaptioning.forward`, ignoring those not in `config.inputs`."""
        cue_inputs = {"positions": positions, "poses": poses, "shuttle": shuttle}
        cues = {name: values for name in self.config.cues if (values := cue_inputs[name]) is not None}
        # Without RGB, `generate` passes a 2D tensor of start tokens as the main input.
        if self.backbone is not None and pixel_values is not None and pixel_values.ndim != 2:
            frozen_tokens, token_mask = self.backbone.encode_frozen(pixel_values, frame_mask)
        if self.backbone is None or frozen_tokens is None:
            token_mask = None
        elif token_mask is None:
            token_mask = torch.ones_like(frozen_tokens[..., 0], dtype=torch.bool)
        token_mask, cues = self._select_inputs(token_mask, cues)

        cue_tokens = self.cue_encoder(cues) if self.cue_encoder is not None and cues else None
        parts = []
        if frozen_tokens is not None and token_mask is not None and token_mask.any():
            parts.append((self._encode_visual_tokens(frozen_tokens, token_mask, cue_tokens), token_mask))
        # The decoder attends to the cue tokens directly only for samples without RGB.
        if cue_tokens is not None and not (parts and parts[0][1].any(1).all()):
            tokens, mask = cue_tokens
            parts.append((tokens, mask & ~parts[0][1].any(1, keepdim=True) if parts else mask))
        tokens, mask = (torch.cat(part, dim=1) for part in zip(*parts, strict=True))
        return ShotEncoderOutput(last_hidden_state=tokens, attention_mask=None if mask.all() else mask)

    def _encode_visual_tokens(
        self, frozen_tokens: Tensor, mask: Tensor, cue_tokens: MaskedTokens | None
    ) -> Tensor:
        assert self.backbone is not None
        tokens = self.backbone(frozen_tokens, mask)
        if self.refiner is not None:
            tokens = self.refiner(tokens, mask)
        if self.cue_attention is not None and cue_tokens is not None:
            # Equations 11-12.
            tokens = tokens + self.config.cue_weight * self.cue_attention(tokens, *cue_tokens)
        return tokens

    def _select_inputs(
        self, token_mask: Tensor | None, cues: dict[str, Tensor]
    ) -> tuple[Tensor | None, dict[str, Tensor]]:
        """Reject samples without input. In training, apply modality dropout, keeping at least one input."""
        availability_masks = {name: _has_visible_point(values) for name, values in cues.items()}
        if token_mask is not None:
            availability_masks["rgb"] = token_mask.any(1)
        is_available = (
            torch.stack(list(availability_masks.values()), dim=1)
            if availability_masks
            else torch.zeros(1, 1, dtype=torch.bool)
        )
        if not is_available.any(1).all():
            raise InputError(
                f"Sample {int(is_available.any(1).int().argmin())} of the batch has none of this model's "
                f"inputs; expected at least one of: {', '.join(self.config.inputs)}."
            )
        if not self.training or self.config.modality_dropout == 0:
            return token_mask, cues

        is_retained = is_available & (
            torch.rand(is_available.shape, device=is_available.device) >= self.config.modality_dropout
        )
        if token_mask is not None:
            # In practice all cues are often missing together, which independent dropout would rarely produce.
            rgb_only = (
                torch.rand(len(is_available), 1, device=is_available.device) < self.config.modality_dropout
            )
            is_retained[:, :-1] &= ~(rgb_only & is_retained[:, -1:])
        keep_masks = dict(
            zip(
                availability_masks,
                is_retained.where(is_retained.any(1, keepdim=True), is_available).T,
                strict=True,
            )
        )
        cues = {
            name: values.where(keep_masks[name].view(-1, *[1] * (values.ndim - 1)), torch.nan)
            for name, values in cues.items()
        }
        return None if token_mask is None else token_mask & keep_masks["rgb"][:, None], cues


def _has_visible_point(cue: Tensor) -> Tensor:
    return cue.isfinite().all(-1).flatten(1).any(1)
