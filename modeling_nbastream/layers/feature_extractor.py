"""The frozen feature extractor, which encodes each frame as one observation vector for both stages."""

import inspect
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModel

from courtside_core.errors import InputError, ModelError
from courtside_core.heatmap_tracker import HeatmapTracker, find_peaks
from modeling_nbastream.configuration_nbastream import ANCHORS, NbaStreamConfig

_DETECTION_THRESHOLD = 0.3
_POINT_WIDTH = 3 * len(ANCHORS)
# The ball crop is split into horizontal bands for the ball handler's head, jersey and legs.
_COLOR_BAND_COUNT = 3
# A histogram bin saturates near this fraction of a band's pixels, so that a small region such as a headband
# has the same weight as the floor.
_COLOR_SATURATION_FRACTION = 0.01


class Observation(NamedTuple):
    """The components of observation vectors, with any leading dimensions.

    Attributes:
        image_features: (..., 2, cells, features): the full frame, then the ball crop.
        color_histograms: (..., bands * bins): color presence above, at and below the ball, from 0 to 1.
        points: (..., 2, 3): for the ball and the rim, x and y as frame fractions relative to the center, and
            a visibility flag. All three are 0 if the object is not visible.
    """

    image_features: Tensor
    color_histograms: Tensor
    points: Tensor

    @classmethod
    def from_vectors(cls, vectors: Tensor, config: NbaStreamConfig) -> "Observation":
        image_features, histograms, points = vectors.split(_get_component_widths(config), dim=-1)
        return cls(
            image_features.unflatten(-1, (2, config.pool_grid**2, -1)),
            histograms,
            points.unflatten(-1, (-1, 3)),
        )

    def to_vectors(self) -> Tensor:
        return torch.cat(
            [self.image_features.flatten(-3), self.color_histograms, self.points.flatten(-2)], dim=-1
        )


def get_color_width(config: NbaStreamConfig) -> int:
    return _COLOR_BAND_COUNT * config.colour_levels**3


def get_observation_width(config: NbaStreamConfig) -> int:
    return sum(_get_component_widths(config))


def _get_component_widths(config: NbaStreamConfig) -> list[int]:
    return [2 * config.pool_grid**2 * config.feature_width, get_color_width(config), _POINT_WIDTH]


class FrameFeatureExtractor(nn.Module):
    """Locates the ball, and encodes the full frame and a crop around the ball."""

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = AutoModel.from_config(config.vision_config)
        self.tracker = config.tracker_config and HeatmapTracker(config.tracker_config)
        supports_any_size = "interpolate_pos_encoding" in inspect.signature(self.encoder.forward).parameters
        self._encoder_options = {"interpolate_pos_encoding": True} if supports_any_size else {}
        self.requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    @property
    def batch_size(self) -> int:
        """The most efficient number of frames per forward pass on the current device."""
        return 8 if self.device.type == "cpu" else 64

    def train(self, mode: bool = True) -> "FrameFeatureExtractor":
        return super().train(False)

    @torch.no_grad()
    def forward(self, frames: Tensor, points: Tensor | None = None) -> Tensor:
        """Return observations (N, width) in float16, so that inference matches the cached training data.

        Args:
            frames: uint8, (N, H, W, 3).
            points: (N, 1 or 2, 2): the ball and optionally the rim, as frame fractions, NaN if not visible.
                Overrides the tracker.
        """
        pixels = frames.permute(0, 3, 1, 2)
        positions = self._locate_anchors(pixels, points)
        frame_features = self._encode_images(resize_images(pixels, self.config.frame_size))
        # If no ball is visible, the full-frame features replace the crop features.
        crop_features, histograms = (
            frame_features.clone(),
            frame_features.new_zeros(len(frame_features), get_color_width(self.config)),
        )
        is_visible = positions.isfinite().all(-1, keepdim=True)
        has_ball = is_visible[:, 0]
        # On a GPU, encoding a crop of every frame is faster than the synchronization in `nonzero`.
        frame_indices = (
            has_ball[:, 0].nonzero()[:, 0] if frames.is_cpu else torch.arange(len(frames), device=self.device)
        )
        if len(frame_indices) and self.config.ball_source != "none":
            crops = self._crop_frames(frames, frame_indices, positions[frame_indices, 0].nan_to_num())
            crop_encodings = self._encode_images(
                resize_images(crops, (self.config.crop_size, self.config.crop_size))
            )
            crop_features[frame_indices] = crop_encodings.where(
                has_ball[frame_indices, None], frame_features[frame_indices]
            )
            histograms[frame_indices] = (
                _compute_color_histograms(crops, self.config.colour_levels) * has_ball[frame_indices]
            )
        point_features = torch.cat([(positions - 0.5).where(is_visible, 0), is_visible], dim=-1)
        return (
            Observation(torch.stack([frame_features, crop_features], dim=1), histograms, point_features)
            .to_vectors()
            .half()
        )

    def _locate_anchors(self, pixels: Tensor, points: Tensor | None) -> Tensor:
        """Return ball and rim positions (N, 2, 2) as frame fractions, NaN if not visible."""
        config, input_count = self.config, 0 if points is None else points.shape[1]
        anchor_count = len(config.anchors)
        if config.ball_source == "none" and input_count:
            raise InputError(
                "This model was trained without the ball position (ball_source='none'). Omit --ball."
            )
        if config.ball_source == "file" and input_count < anchor_count:
            columns = ", ".join(f"{name}_x, {name}_y" for name in config.anchors)
            raise InputError(
                f"This model has no ball tracker. Pass --ball with the columns frame, {columns}."
            )
        positions = torch.full((len(pixels), len(ANCHORS), 2), torch.nan, device=pixels.device)
        if self.tracker is not None and input_count < anchor_count:
            height, width = self.tracker.config.image_size
            peaks = find_peaks(self.tracker(resize_images(pixels, (height, width))).logits, 1)[:, :, 0]
            detections = peaks[..., :2] / create_constant([width, height], peaks)
            positions[:, :anchor_count] = detections.where(peaks[..., 2:] > _DETECTION_THRESHOLD, torch.nan)
        if points is not None:
            positions[:, : min(input_count, anchor_count)] = points[:, :anchor_count].to(positions)
        return positions

    def _crop_frames(self, frames: Tensor, frame_indices: Tensor, centers: Tensor) -> Tensor:
        """Return square crops at `centers`, replicating edge pixels outside the frame."""
        height, width = frames.shape[1:3]
        side_px = max(1, round(self.config.crop_share * height))
        offsets = torch.arange(side_px, device=frames.device) - side_px // 2
        column_indices = ((centers[:, :1] * width).round().long() + offsets).clamp(0, width - 1)
        row_indices = ((centers[:, 1:] * height).round().long() + offsets).clamp(0, height - 1)
        return frames[
            frame_indices[:, None, None], row_indices[:, :, None], column_indices[:, None, :]
        ].permute(0, 3, 1, 2)

    def _encode_images(self, pixels: Tensor) -> Tensor:
        """Encode `pixels` (N, 3, H, W) as pooled features (N, cells, features)."""
        pixels, config = pixels.float(), self.config
        mean, std = (
            255 * create_constant(rgb, pixels)[:, None, None] for rgb in (config.image_mean, config.image_std)
        )
        normalized_pixels = ((pixels - mean) / std).to(self.encoder.dtype)
        features = self.encoder(pixel_values=normalized_pixels, **self._encoder_options).last_hidden_state
        if features.ndim == 3:
            features = self._reshape_to_grid(features, *pixels.shape[2:])
        return nn.functional.adaptive_avg_pool2d(features.float(), self.config.pool_grid).flatten(2).mT

    def _reshape_to_grid(self, tokens: Tensor, height: int, width: int) -> Tensor:
        """Reshape the patch tokens, which follow any class and register tokens, to (N, C, rows, columns).

        Some encoders merge patches, so the stride may be a multiple of the patch size.
        """
        for merge_factor in (1, 2, 4, 8):
            stride = self.config.vision_config.patch_size * merge_factor
            row_count, column_count = height // stride, width // stride
            if 0 < row_count * column_count <= tokens.shape[1]:
                return tokens[:, -row_count * column_count :].mT.unflatten(2, (row_count, column_count))
        raise ModelError(
            f"The encoder returns {tokens.shape[1]} tokens for {height}x{width} pixels; expected a grid of "
            "patches. Choose a ViT, DINOv2, CLIP, SigLIP or convolutional encoder."
        )


def _compute_color_histograms(crops: Tensor, levels: int) -> Tensor:
    """Compute a color histogram per band of the middle third of `crops` (N, 3, H, W).

    Pooled encoder features lose the small regions of skin, hair and gear that distinguish teammates.
    """
    margin_px = crops.shape[3] // 3
    red, green, blue = (crops[..., margin_px : crops.shape[3] - margin_px].long() * levels // 256).unbind(1)
    bands = ((red * levels + green) * levels + blue).tensor_split(_COLOR_BAND_COUNT, dim=1)
    fractions = [
        torch.zeros(len(crops), levels**3, device=crops.device).scatter_add_(
            1, band.flatten(1), torch.ones_like(band, dtype=torch.float32).flatten(1)
        )
        / max(band[0].numel(), 1)
        for band in bands
    ]
    return (torch.cat(fractions, dim=1) / _COLOR_SATURATION_FRACTION).tanh()


def create_constant(values: Sequence[float], reference: Tensor) -> Tensor:
    """Return `reference.new_tensor(values)` without synchronizing with a GPU."""
    return torch.tensor(values, dtype=reference.dtype).to(reference.device, non_blocking=True)


def resize_images(pixels: Tensor, size: list[int] | tuple[int, int]) -> Tensor:
    """Resize `pixels` (N, 3, H, W), with values from 0 to 255, to `size` (height, width)."""
    if tuple(pixels.shape[2:]) == tuple(size):
        return pixels
    # Only the CPU kernel supports uint8, and it is several times faster than with floats.
    values = pixels if pixels.is_cpu else pixels.float()
    return nn.functional.interpolate(values, tuple(size), mode="bilinear", antialias=True)
