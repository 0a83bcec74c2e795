"""Dilated temporal convolutions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class TemporalBlock(nn.Module):
    """A residual block in which time step t reads the steps t - `dilation`, t and t + `dilation`.

    With `causal`, it reads t - 2 * `dilation`, t - `dilation` and t.
    """

    def __init__(self, width: int, dilation: int, dropout: float, causal: bool = False) -> None:
        super().__init__()
        self.dilation = dilation
        self.padding = (2 * dilation, 0) if causal else (dilation, dilation)
        self.norm = nn.LayerNorm(width)
        # A matrix product over shifted copies is faster on a CPU than a convolution of this size.
        self.gather = nn.Linear(3 * width, width)
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(width, width)

    def forward(self, hidden: Tensor, mask: Tensor | None = None) -> Tensor:
        """Transform `hidden` (B x T x D). Steps where `mask` (B x T) is False do not affect other steps."""
        length, step = hidden.shape[1], self.dilation
        normalized_states = self.norm(hidden) if mask is None else self.norm(hidden) * mask[..., None]
        padded_states = nn.functional.pad(normalized_states, (0, 0, *self.padding))
        neighbors = torch.cat(
            [padded_states[:, start : start + length] for start in (0, step, 2 * step)], dim=-1
        )
        return hidden + self.project(self._drop_channels(nn.functional.gelu(self.gather(neighbors))))

    def _drop_channels(self, features: Tensor) -> Tensor:
        """Apply dropout per channel; adjacent steps are too correlated for per-element dropout to work."""
        return features * self.dropout(torch.ones_like(features[:, :1])) if self.training else features


def build_temporal_blocks(
    width: int, dilations: Sequence[int], dropout: float = 0, *, causal: bool = False
) -> nn.Sequential:
    """Return blocks that map B x T x `width` to the same shape.

    The receptive field extends `sum(dilations)` steps in both directions, or twice that backward if `causal`.
    """
    return nn.Sequential(*(TemporalBlock(width, dilation, dropout, causal) for dilation in dilations))
