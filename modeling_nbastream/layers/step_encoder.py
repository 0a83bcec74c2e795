"""The per-step input encoder and the base class of the trainable stages."""

import math

import torch
from torch import Tensor, nn
from transformers import initialization as init

from courtside_core.hf.pretrained import CourtsideModel
from modeling_nbastream.configuration_nbastream import NbaStreamConfig

from .feature_extractor import Observation, create_constant, get_color_width

# Spatial frequencies, in cycles per frame width or height. The lowest resolves the court position, and the
# highest a bounce on the rim.
_FREQUENCIES = (1, 2, 4, 8, 16)
_FLIGHT_WIDTH = 4 * 7 + 4 * len(_FREQUENCIES) + 3
# Without this scale, a stage overfits the appearance of individual games before it learns ball trajectories.
_IMAGE_FEATURE_SCALE = 0.2


def compute_flight_features(points: Tensor) -> Tensor:
    """Encode the ball's absolute and rim-relative position and velocity: (B, T, 2, 3) to (B, T, features).

    The camera pans, so only the offset from the rim determines a shot's result and point value.
    """
    ball, rim = points.unbind(-2)
    are_both_visible = ball[..., 2:] * rim[..., 2:]
    offset = (ball - rim)[..., :2] * are_both_visible
    # Mirror x, so that both ends of the court have the same features.
    mirrored_offset = offset * torch.cat([-rim[..., :1].sign(), are_both_visible], dim=-1)
    tracks = torch.stack(
        [
            ball,
            rim,
            torch.cat([offset, are_both_visible], -1),
            torch.cat([mirrored_offset, are_both_visible], -1),
        ],
        dim=-2,
    )
    previous_tracks = nn.functional.pad(tracks, (0, 0, 0, 0, 1, 0))[:, :-1]
    velocities = (tracks - previous_tracks)[..., :2] * tracks[..., 2:] * previous_tracks[..., 2:]
    angles = 2 * math.pi * mirrored_offset[..., None] * create_constant(_FREQUENCIES, points)
    proximity = (
        torch.exp(-offset.norm(dim=-1, keepdim=True) * create_constant([10, 30, 90], points))
        * are_both_visible
    )
    feature_groups = [
        4 * tracks[..., :2],
        tracks[..., 2:],
        (12 * velocities).tanh() * 2,
        (60 * velocities).tanh(),
        angles.sin(),
        angles.cos() * are_both_visible[..., None],
        3 * proximity[..., None],
    ]
    return torch.cat([part.flatten(2) for part in feature_groups], dim=-1)


class StepEncoder(nn.Module):
    """Encodes each step from its observation and the previous one."""

    mean: Tensor
    std: Tensor
    usual_colours: Tensor

    def __init__(self, config: NbaStreamConfig) -> None:
        super().__init__()
        self.config = config
        # A frozen encoder's features share a large offset that would dominate the per-frame variation.
        self.register_buffer("mean", torch.zeros(2, 1, config.feature_width))
        self.register_buffer("std", torch.ones(2, 1, config.feature_width))
        self.register_buffer("usual_colours", torch.zeros(get_color_width(config)))
        self.cells = nn.ModuleList(nn.Linear(config.feature_width, config.cell_width) for _ in range(2))
        image_width = config.pool_grid**2 * config.cell_width
        self.pictures = nn.Linear(2 * image_width, config.width)
        self.flight = nn.Sequential(
            nn.Linear(_FLIGHT_WIDTH, config.width), nn.GELU(), nn.Linear(config.width, config.width)
        )

    def fit_normalization(self, observations: Tensor) -> None:
        """Estimate the feature mean and standard deviation from training `observations` (N, width)."""
        image_features, histograms, _ = self._split_observations(observations.float())
        self.mean.copy_(image_features.mean((0, 2))[:, None])
        self.std.copy_(image_features.std((0, 2))[:, None] + 1e-4)
        self.usual_colours.copy_(histograms.mean(0))

    @property
    def is_fitted(self) -> bool:
        """Whether `fit_normalization`, the first step of training, has run."""
        return bool((self.std != 1).any())

    def normalize_observations(self, observations: Tensor) -> Observation:
        image_features, histograms, points = self._split_observations(observations)
        image_features = image_features.to(self.mean, copy=True).sub_(self.mean).div_(self.std)
        return Observation(
            image_features, histograms.to(self.mean) - self.usual_colours, points.to(self.mean)
        )

    def _split_observations(self, observations: Tensor) -> Observation:
        image_features, histograms, points = observation = Observation.from_vectors(observations, self.config)
        if self.config.use_ball_anchoring:
            return observation
        frame_features = image_features[..., :1, :, :].expand_as(image_features)
        return Observation(frame_features, torch.zeros_like(histograms), torch.zeros_like(points))

    def forward(self, normalized: Observation) -> Tensor:
        """Encode (B, T) normalized observations as (B, T, width)."""
        image_features, _, points = normalized
        cells = [
            layer(features) for layer, features in zip(self.cells, image_features.unbind(2), strict=True)
        ]
        hidden_states = nn.functional.gelu(torch.stack(cells, dim=2))
        if self.training:
            # Dropping an image or a feature for all steps of a sample reduces overfitting to a game's
            # appearance.
            batch_size, dropout = len(hidden_states), self.config.picture_dropout
            hidden_states = hidden_states * nn.functional.dropout(
                hidden_states.new_ones(batch_size, 1, 2, 1, 1), dropout
            )
            hidden_states = hidden_states * nn.functional.dropout(
                hidden_states.new_ones(batch_size, 1, *hidden_states.shape[2:]), dropout
            )
        return _IMAGE_FEATURE_SCALE * self.pictures(hidden_states.flatten(2)) + self.flight(
            compute_flight_features(points)
        )


class NbaStreamPreTrainedModel(CourtsideModel):
    """Base class of the commentator and of its stages, which train separately on cached observations."""

    config: NbaStreamConfig
    config_class = NbaStreamConfig
    main_input_name = "observations"
    _supports_sdpa = True

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(3 * module.in_features) ** -0.5)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, StepEncoder):
            init.zeros_(module.mean)
            init.ones_(module.std)
            init.zeros_(module.usual_colours)
        else:
            super()._init_weights(module)
