"""A small convolutional network that localizes targets, such as a ball or a player's feet, in video."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers import initialization as init
from transformers.utils import ModelOutput

from .errors import InputError
from .hf.pretrained import CourtsideModel
from .versions import FORMAT_VERSIONS, validate_format_version

CELL_SIZE = 8
"""The side length of a heatmap cell, in input pixels."""
# Approximates the fraction of cells that contain a target, so training starts from the class prior.
_PRIOR_LOGIT = -6.0


class HeatmapTrackerConfig(PreTrainedConfig):
    """Configuration of `HeatmapTracker`.

    Args:
        targets: The target names; the model predicts one heatmap for each.
        image_size: Height and width that full frames are resized to.
        rate_hz: The number of frames per second that the model processes.
        context_frames: The number of context frames on each side of a frame, at `rate_hz`.
        colour: Take one RGB frame instead of several gray frames, which suits a moving camera. Requires
            `context_frames=0`.
        widths: Channels at 1/4, 1/8, 1/16 and 1/32 of the input resolution.
        judges_view: Add a head that predicts whether the frame shows the view in which targets are tracked.
    """

    model_type = "courtside_heatmap_tracker"

    targets: list[str] | tuple[str, ...] = ("shuttle",)
    image_size: list[int] | tuple[int, int] = (360, 640)
    rate_hz: float = 30.0
    context_frames: int = 2
    colour: bool = False
    widths: list[int] | tuple[int, ...] = (32, 32, 48, 64)
    judges_view: bool = False
    format_version: int = FORMAT_VERSIONS["model"]

    def __post_init__(self, **kwargs: Any) -> None:
        validate_format_version("model", self.format_version, "The tracker's config.json")
        if len(self.widths) < 3 or len(self.image_size) != 2 or not self.targets or self.rate_hz <= 0:
            raise InputError(
                f"The tracker has targets {self.targets}, image_size {self.image_size}, widths "
                f"{self.widths} and rate_hz {self.rate_hz}; expected a target, a height and a width, "
                "at least three widths and a positive rate."
            )
        if self.colour and self.context_frames:
            raise InputError(
                f"The tracker has colour=True and context_frames {self.context_frames}; expected 0."
            )
        super().__post_init__(**kwargs)

    @property
    def planes(self) -> int:
        return 3 if self.colour else 2 * self.context_frames + 1


@dataclass
class HeatmapOutput(ModelOutput):
    """`logits` is B x targets x H/8 x W/8. `view_logits` has shape (B,)."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    view_logits: Tensor | None = None


class _ConvNormRelu(nn.Module):
    """Convolution, batch norm and ReLU. In eval mode, the norm is folded into the convolution weights."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            in_channels, out_channels, kernel, stride, (kernel - stride + 1) // 2, bias=False
        )
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, features: Tensor, mixing: Tensor | None = None) -> Tensor:
        conv, norm = self.conv, self.norm
        weight = conv.weight if mixing is None else torch.einsum("oihw,ij->ojhw", conv.weight, mixing)
        if self.training:
            return norm(nn.functional.conv2d(features, weight, None, conv.stride, conv.padding)).relu_()
        assert norm.running_var is not None and norm.running_mean is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
        return nn.functional.conv2d(features, weight, bias, conv.stride, conv.padding).relu_()


class HeatmapTracker(CourtsideModel):
    """A U-Net that spreads a target's probability over the four nearest cells; their centroid locates it."""

    config: HeatmapTrackerConfig
    config_class = HeatmapTrackerConfig
    main_input_name = "frames"

    def __init__(self, config: HeatmapTrackerConfig) -> None:
        super().__init__(config)
        widths = list(config.widths)
        self.stem = _ConvNormRelu(config.planes, widths[0], kernel=6, stride=4)
        self.down = nn.ModuleList(
            nn.Sequential(_ConvNormRelu(a, b, stride=2), _ConvNormRelu(b, b)) for a, b in pairwise(widths)
        )
        self.middle = _ConvNormRelu(widths[-1], widths[-1])
        self.view = nn.Linear(widths[-1], 1) if config.judges_view else None
        decoder_widths = widths[:0:-1]
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(decoder_widths))
        self.up = nn.ModuleList(_ConvNormRelu(width, width) for width in decoder_widths[1:])
        self.head = nn.Conv2d(widths[1], len(config.targets), 1)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Conv2d):
            init.normal_(module.weight, std=module.weight[0].numel() ** -0.5)
            if module.bias is not None:
                init.constant_(module.bias, _PRIOR_LOGIT if module is self.head else 0)
        else:
            super()._init_weights(module)

    def forward(
        self, frames: Tensor, heatmaps: Tensor | None = None, in_view: Tensor | None = None
    ) -> HeatmapOutput:
        """Predict heatmaps for `frames`, B x (a gray frame with its context, or RGB) x H x W, from 0 to 255.

        `heatmaps`, from `draw_heatmaps`, and `in_view`, of shape (B,), are the labels.
        """
        pixels = frames.to(self.dtype, copy=True, memory_format=torch.channels_last).mul_(1 / 64).sub_(2)
        features, skips = self.stem(pixels, self._build_difference_matrix()), []
        for block in self.down:
            features = block(features)
            skips.append(features)
        features = skips.pop() + self.middle(features)
        view_logits = None if self.view is None else self.view(features.mean((2, 3)))[:, 0]
        for narrow, layer, skip in zip(self.narrow, self.up, reversed(skips), strict=True):
            upsampled_features = nn.functional.interpolate(narrow(features), scale_factor=2)
            features = layer(skip + upsampled_features[..., : skip.shape[2], : skip.shape[3]])
        logits, loss = self.head(features).float(), None
        if heatmaps is not None:
            loss = nn.functional.binary_cross_entropy_with_logits(logits, heatmaps, reduction="sum") / len(
                logits
            )
            if view_logits is not None and in_view is not None:
                loss = loss + nn.functional.binary_cross_entropy_with_logits(
                    view_logits.float(), in_view.float()
                )
        return HeatmapOutput(loss=loss, logits=logits, view_logits=view_logits)

    def _build_difference_matrix(self) -> Tensor:
        """Return the matrix that maps the input planes to the middle plane and scaled differences from it.

        It is folded into the stem's weights, so it adds no cost per pixel.
        """
        plane_count, weight = self.config.planes, self.head.weight
        middle_index, mixing_matrix = (
            plane_count // 2,
            4 * torch.eye(plane_count, device=weight.device, dtype=weight.dtype),
        )
        mixing_matrix[:, middle_index] = -4
        mixing_matrix[middle_index, middle_index] = 1
        return mixing_matrix


def draw_heatmaps(points: Tensor, height: int, width: int) -> Tensor:
    """Return ... x H/8 x W/8 label heatmaps for `points` (... x K x 2, in pixels, NaN if absent)."""
    cells = (points / CELL_SIZE - 0.5).nan_to_num(-9)
    row_indices, column_indices = (
        torch.arange((side + CELL_SIZE // 2) // CELL_SIZE) for side in (height, width)
    )
    x_weights = (1 - (cells[..., :1] - column_indices).abs()).clamp(min=0)
    y_weights = (1 - (cells[..., 1:] - row_indices).abs()).clamp(min=0)
    return (y_weights.mT @ x_weights).clamp(max=1)


def find_peaks(logits: Tensor, count: int) -> Tensor:
    """Return each heatmap's `count` highest peaks, B x targets x count x (x, y, probability), in pixels."""
    heatmaps = logits.sigmoid().flatten(0, 1)
    padded_heatmaps = nn.functional.pad(heatmaps, (1, 1, 1, 1))
    left, right = padded_heatmaps[..., :-2], padded_heatmaps[..., 2:]
    row_maxima = left.maximum(right).maximum(padded_heatmaps[..., 1:-1])
    # Among equal neighbors, which are common in bfloat16, only the first is a peak.
    is_peak = (heatmaps > row_maxima[:, :-2].maximum(left[:, 1:-1])) & (
        heatmaps >= row_maxima[:, 2:].maximum(right[:, 1:-1])
    )
    peak_values, cell_indices = (heatmaps * is_peak).flatten(1).topk(count)
    offsets = torch.arange(-1, 2, device=heatmaps.device)
    row_indices, column_indices = (
        (cell_indices // heatmaps.shape[2])[..., None] + offsets,
        (cell_indices % heatmaps.shape[2])[..., None] + offsets,
    )
    map_indices = torch.arange(len(heatmaps), device=heatmaps.device)[:, None, None, None]
    neighborhoods = padded_heatmaps[map_indices, row_indices[..., None] + 1, column_indices[..., None, :] + 1]
    mass = neighborhoods.sum((2, 3)).clamp(min=1e-12)
    x, y = (
        (neighborhoods.sum(2) * column_indices).sum(2) / mass,
        (neighborhoods.sum(3) * row_indices).sum(2) / mass,
    )
    peaks = torch.stack(
        [(x + 0.5) * CELL_SIZE, (y + 0.5) * CELL_SIZE, mass.clamp(max=1) * (peak_values > 0)], dim=-1
    )
    return peaks.unflatten(0, logits.shape[:2])
