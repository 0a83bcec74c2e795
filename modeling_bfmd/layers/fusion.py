"""Equations 2-12: the token refiner, the cue encoders and their fusion with the visual tokens."""

import torch
from torch import Tensor, nn

from courtside_core.errors import InputError
from courtside_core.nn.temporal import build_temporal_blocks
from courtside_core.shot_labels import CUE_SHAPES
from modeling_bfmd.configuration_bfmd import BfmdConfig

_POINT_COUNTS = {"positions": 2, "poses": 34, "shuttle": 1}
# These scale frame positions, joint offsets from the body center, and velocities to about unit magnitude.
_POSITION_SCALE, _JOINT_OFFSET_SCALE, _VELOCITY_SCALE = 5.0, 25.0, 50.0


class MaskedAttention(nn.Module):
    """Multi-head attention (equations 2-4). The output is zero for a sample whose keys are all masked."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, queries: Tensor, keys: Tensor, key_mask: Tensor) -> Tensor:
        q, k, v = (
            projected.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for projected in (self.q_proj(queries), self.k_proj(keys), self.v_proj(keys))
        )
        has_keys = key_mask.any(1, keepdim=True)
        # Fused kernels require mask=None. With a mask, some kernels return NaN for a fully masked row.
        mask = None if key_mask.all() else (key_mask | ~has_keys)[:, None, None]
        attention_output = nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)
        return self.out_proj(attention_output.flatten(2)) * has_keys[..., None]


class TokenRefiner(nn.Module):
    """Equation 5: self-attention over the visual tokens, with a residual connection and layer norm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = MaskedAttention(width, heads)
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.norm(tokens + self.attention(tokens, tokens, mask))


def compute_cue_features(name: str, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the MLP input (B x T x 5 per point) and the mask of time steps with a visible point (B x T).

    A point's features are its position, its velocity and its visibility (for a joint, its score). The last
    distinguishes a missing point (NaN) from one at the origin.
    """
    points = values.float().reshape(*values.shape[:2], _POINT_COUNTS[name], -1)
    is_visible = points.isfinite().all(-1, keepdim=True)
    xy = points[..., :2].where(is_visible, torch.nan)
    velocities = xy.diff(dim=1, prepend=xy[:, :1]) * _VELOCITY_SCALE
    if name == "poses":
        bodies = xy.unflatten(2, (2, -1))
        positions = (bodies - bodies.nanmean(3, keepdim=True)).flatten(2, 3) * _JOINT_OFFSET_SCALE
        confidence = points[..., 2:].where(is_visible, 0)
    else:
        positions, confidence = (xy - 0.5) * _POSITION_SCALE, is_visible.float()
    features = torch.cat([positions, velocities.asinh(), confidence], dim=-1).nan_to_num(0)
    return features.flatten(2), is_visible.flatten(2).any(2)


class CueEncoder(nn.Module):
    """Equations 6-10: one token per cue and time step, followed by self-attention over all tokens."""

    def __init__(self, config: BfmdConfig) -> None:
        super().__init__()
        width = config.vision_config.hidden_size
        self.mlps = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.Linear(5 * _POINT_COUNTS[name], width), nn.GELU(), nn.Linear(width, width)
                )
                for name in config.cues
            }
        )
        # Position embeddings: attention is permutation invariant, and could not otherwise detect time
        # reversal.
        self.moments = nn.Parameter(torch.empty(config.cue_frames, width))
        self.mixer = build_temporal_blocks(width, config.cue_dilations, config.cue_dropout)
        self.attention = MaskedAttention(width, config.fusion_heads)

    def forward(self, cues: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Encode `cues` (NaN where missing) as tokens (B x C x D) and their mask (B x C)."""
        cue_embeddings, masks = [], []
        for name, values in cues.items():
            if tuple(values.shape[1:]) != (expected := (len(self.moments), *CUE_SHAPES[name])):
                raise InputError(
                    f"{name} has shape {tuple(values.shape)}; expected (batch, "
                    f"{', '.join(map(str, expected))}). Prepare cues with the model's processor."
                )
            features, is_visible = compute_cue_features(name, values)
            cue_embeddings.append(self.mlps[name](features.to(self.moments.dtype)))
            masks.append(is_visible)
        if self.mixer:
            is_visible = torch.stack(masks)
            tokens = self.mixer((torch.stack(cue_embeddings) * is_visible[..., None]).sum(0) + self.moments)
            mask = is_visible.any(0).any(1, keepdim=True).expand(-1, len(self.moments))
        else:
            tokens, mask = (
                torch.cat([cue + self.moments for cue in cue_embeddings], dim=1),
                torch.cat(masks, dim=1),
            )
        return tokens + self.attention(tokens, tokens, mask), mask
