"""Equation 1: VideoMAE, split into frozen blocks, whose output is cached in training, and fine-tuned ones."""

from collections.abc import Iterable
from copy import copy
from functools import reduce

import torch
from torch import Tensor, nn
from transformers.models.videomae.modeling_videomae import VideoMAELayer

from courtside_core.errors import InputError
from courtside_core.nn.kernels import compute_linear
from modeling_bfmd.configuration_bfmd import BfmdConfig

# The micro-batch size on a CPU, in tokens: throughput is highest while the activations fit in the cache.
MAX_CPU_TOKENS = 1600


def build_sinusoid_table(length: int, width: int) -> Tensor:
    """Return VideoMAE's fixed sinusoidal position embeddings, `length` x `width`."""
    frequencies = 10000 ** (-2 * (torch.arange(width, dtype=torch.float64) // 2) / width)
    angles = torch.arange(length, dtype=torch.float64)[:, None] * frequencies
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos()).float()


def normalize_size(size: int | Iterable[int]) -> tuple[int, int]:
    height, width = (size, size) if isinstance(size, int) else size
    return height, width


class VideoBackbone(nn.Module):
    """VideoMAE over the unmasked tubelets, of which it keeps the `keep_ratio` with the most motion.

    The position embeddings are stored with the weights, so that those of an inflated image model persist.
    """

    def __init__(self, config: BfmdConfig) -> None:
        super().__init__()
        vision_config = copy(config.vision_config)
        # The blocks are not `PreTrainedModel`s, so Transformers does not set their attention implementation.
        vision_config._attn_implementation = config._attn_implementation
        self.config = config
        self.clip_shape = (
            vision_config.num_frames,
            vision_config.num_channels,
            *normalize_size(vision_config.image_size),
        )
        self.tubelet_shape = (vision_config.tubelet_size, *normalize_size(vision_config.patch_size))
        frame_count, _, height, width = self.clip_shape
        self.grid = tuple(
            n // step for n, step in zip((frame_count, height, width), self.tubelet_shape, strict=True)
        )
        tubelet_count = self.grid[0] * self.grid[1] * self.grid[2]
        self.kept_token_count = max(1, round(tubelet_count * config.keep_ratio))

        self.projection = nn.Conv3d(
            vision_config.num_channels,
            vision_config.hidden_size,
            self.tubelet_shape,
            stride=self.tubelet_shape,
        )
        self.position_embeddings = nn.Parameter(torch.empty(tubelet_count, vision_config.hidden_size))
        self.layer = nn.ModuleList(
            VideoMAELayer(vision_config) for _ in range(vision_config.num_hidden_layers)
        )
        self.layernorm = (
            nn.Identity()
            if vision_config.use_mean_pooling
            else nn.LayerNorm(vision_config.hidden_size, vision_config.layer_norm_eps)
        )

    @property
    def frozen_block_count(self) -> int:
        return len(self.layer) - self.config.trainable_blocks

    def freeze_lower_blocks(self) -> None:
        """Disable gradients for everything except the last `trainable_blocks` blocks."""
        self.requires_grad_(False)
        self.layer[self.frozen_block_count :].requires_grad_(True)

    def get_frozen_state_dict(self) -> dict[str, Tensor]:
        """Return the weights that `encode_frozen` depends on."""
        prefixes = (
            "projection.",
            "position_embeddings",
            *(f"layer.{i}." for i in range(self.frozen_block_count)),
        )
        return {name: value for name, value in self.state_dict().items() if name.startswith(prefixes)}

    def encode_frozen(self, pixel_values: Tensor, frame_mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Run the frozen blocks on B x T x 3 x H x W clips; return tokens (B x N x D) and a mask (B x N)."""
        if tuple(pixel_values.shape[1:]) != self.clip_shape:
            raise InputError(
                f"pixel_values has shape {tuple(pixel_values.shape)}; expected (batch, "
                f"{', '.join(map(str, self.clip_shape))}). Prepare clips with the model's processor."
            )
        if frame_mask is None:
            frame_mask = pixel_values.new_ones(pixel_values.shape[:2], dtype=torch.bool)
        tokens, mask = self._embed_tubelets(pixel_values, frame_mask.bool())
        return self._run_blocks(self.layer[: self.frozen_block_count], tokens, mask), mask

    def forward(self, frozen_tokens: Tensor, token_mask: Tensor) -> Tensor:
        """Run the trainable blocks on the output of `encode_frozen`."""
        tokens = frozen_tokens.to(self.position_embeddings.dtype)
        return self.layernorm(self._run_blocks(self.layer[self.frozen_block_count :], tokens, token_mask))

    def _embed_tubelets(self, clips: Tensor, frame_mask: Tensor) -> tuple[Tensor, Tensor]:
        (step_count, row_count, column_count), (depth, patch_height, patch_width) = (
            self.grid,
            self.tubelet_shape,
        )
        clips = clips[:, : step_count * depth, :, : row_count * patch_height, : column_count * patch_width]
        frame_mask = frame_mask[:, : step_count * depth]
        if not frame_mask.all():
            clips = self._fill_missing_frames(clips, frame_mask)
        mask = (
            frame_mask.unflatten(1, (step_count, depth))
            .any(2)
            .repeat_interleave(row_count * column_count, dim=1)
        )

        # B x steps x rows x columns x (channels, depth, patch height, patch width), the projection's order.
        tubelets = clips.reshape(
            len(clips), step_count, depth, -1, row_count, patch_height, column_count, patch_width
        )
        tubelets = tubelets.permute(0, 1, 4, 6, 3, 2, 5, 7)
        positions: Tensor = self.position_embeddings
        if self.kept_token_count < mask.shape[1]:
            motion = self._compute_motion(clips, frame_mask).masked_fill(~mask, -1)
            kept_indices = (
                motion.argsort(dim=1, descending=True, stable=True)[:, : self.kept_token_count]
                .sort(dim=1)
                .values
            )
            sample_indices = torch.arange(len(clips), device=clips.device)[:, None]
            tubelets = tubelets[(sample_indices, *torch.unravel_index(kept_indices, self.grid))]
            positions, mask = positions[kept_indices], mask.gather(1, kept_indices)
        # Tubelets do not overlap, so the convolution is a matrix product, applied only to the kept tubelets.
        tubelets = tubelets.reshape(*mask.shape, -1).to(positions.dtype)
        return compute_linear(
            tubelets, self.projection.weight.flatten(1), self.projection.bias
        ) + positions, mask

    def _fill_missing_frames(self, clips: Tensor, frame_mask: Tensor) -> Tensor:
        """Replace each missing frame with the mean of the other frames of its tubelet."""
        grouped_frames = clips.unflatten(1, (self.grid[0], -1))
        has_frame = frame_mask.unflatten(1, (self.grid[0], -1))[..., None, None, None]
        mean = grouped_frames.where(has_frame, 0).sum(2, keepdim=True) / has_frame.sum(2, keepdim=True).clamp(
            min=1
        )
        return grouped_frames.where(has_frame, mean).flatten(1, 2)

    def _compute_motion(self, clips: Tensor, frame_mask: Tensor) -> Tensor:
        """Return each tubelet's squared difference from the adjacent frames, B x tubelets."""
        # Squared, so that a small bright shuttle outweighs compression noise across an entire patch.
        change = torch.stack([clip.float().diff(dim=0).square_().sum(1) for clip in clips])
        change = nn.functional.avg_pool2d(change, self.tubelet_shape[1:])
        change = change * (frame_mask[:, 1:] & frame_mask[:, :-1])[..., None, None]
        change = nn.functional.pad(change, (0, 0, 0, 0, 1, 1))
        frame_motion = change[:, 1:] + change[:, :-1]
        return frame_motion.unflatten(1, (self.grid[0], -1)).sum(2).flatten(1)

    @staticmethod
    def _run_blocks(blocks: nn.ModuleList, tokens: Tensor, mask: Tensor) -> Tensor:
        """Run `blocks` on the unmasked tokens, in groups of equal length, since they accept no mask."""
        if len(blocks) == 0:
            return tokens
        lengths = mask.sum(1)
        result = torch.zeros_like(tokens)
        for length in lengths[lengths > 0].unique().tolist():
            group_mask = mask & (lengths == length)[:, None]
            group = tokens[group_mask].unflatten(0, (-1, length))
            parts = group.split(max(1, MAX_CPU_TOKENS // length) if group.is_cpu else len(group))
            outputs = [reduce(lambda hidden, block: block(hidden), blocks, part) for part in parts]
            result[group_mask] = torch.cat(outputs).flatten(0, 1).to(result.dtype)
        return result
