"""Batch collation for the heatmap tracker, with augmentation for other venues, scales and frame rates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from courtside_core.heatmap_tracker import HeatmapTrackerConfig, draw_heatmaps

from .target_pasting import FlightBank

# The probabilities that a crop contains the target, or other motion, which causes false positives.
_TARGET_CROP_PROBABILITY, _MOTION_CROP_PROBABILITY = 0.55, 0.35
_DOUBLES_PROBABILITY, _NEGATIVE_VIEW_PROBABILITY = 0.15, 0.2


@dataclass(frozen=True)
class TrackingClip:
    """A grayscale video at the model's input size.

    `points` has the shape (frames, targets, 2), in pixels, and is NaN where a target is not visible.
    """

    frames: np.ndarray
    fps: float
    points: np.ndarray
    labeled_frames: np.ndarray
    background: np.ndarray


class TrackerCollator:
    """Collates (clip, frame index) pairs into a batch, with augmentation if it receives a random generator.

    Args:
        clips: The source of pasted flights and of overlaid backgrounds.
        crop_size: The side of square training crops, which are much faster for a target that needs no
            context. None trains on full frames.
        max_pasted_flights: The maximum number of flights of the first target to paste into a sample.
    """

    def __init__(
        self,
        config: HeatmapTrackerConfig,
        clips: list[TrackingClip],
        crop_size: int | None,
        max_pasted_flights: int = 0,
    ) -> None:
        self.config, self.clips, self.crop_size, self.max_pasted_flights = (
            config,
            clips,
            crop_size,
            max_pasted_flights,
        )
        self.flights = FlightBank(2 * config.context_frames + 1)
        for clip in clips if max_pasted_flights else ():
            self.flights.add_clip(clip.frames, clip.points[:, 0], clip.background)

    def __call__(
        self, samples: list[tuple[TrackingClip, int]], rng: np.random.Generator | None
    ) -> dict[str, Tensor]:
        pairs = [
            self._augment_sample(*sample, rng) if rng else self._load_sample(*sample) for sample in samples
        ]
        frames = torch.stack([frames for frames, _ in pairs])
        points = torch.from_numpy(np.stack([points for _, points in pairs])).float()
        return {
            "frames": self._augment_lighting(frames, rng) if rng else frames,
            "heatmaps": draw_heatmaps(points, *frames.shape[2:]),
            "in_view": points.isfinite().flatten(1).any(1),
        }

    def _get_context_indices(self, clip: TrackingClip, frame_index: int, speed: float = 1) -> np.ndarray:
        steps = np.arange(-self.config.context_frames, self.config.context_frames + 1)
        return (
            (frame_index + np.round(steps * speed * max(1, clip.fps / self.config.rate_hz)))
            .astype(int)
            .clip(0, len(clip.frames) - 1)
        )

    def _load_sample(self, clip: TrackingClip, frame_index: int) -> tuple[Tensor, np.ndarray]:
        return torch.from_numpy(clip.frames[self._get_context_indices(clip, frame_index)]), clip.points[
            frame_index
        ][:, None]

    def _augment_sample(
        self, clip: TrackingClip, frame_index: int, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        frame_indices = self._get_context_indices(clip, frame_index, rng.choice([1, 1, 1, 1.3, 1.6]))
        if rng.random() < 0.08:  # Simulates a duplicate frame from a cut or frame rate conversion.
            frame_indices[rng.integers(len(frame_indices))] = frame_index
        points = np.stack([clip.points[frame_index], np.full_like(clip.points[frame_index], np.nan)], axis=1)
        if self.crop_size:
            size = np.array([self.crop_size, self.crop_size])
            extent = size * (1 if rng.random() < 0.3 else np.exp(rng.uniform(-0.35, 0.3)))
            corner = self._sample_crop_center(clip, frame_index, frame_indices, rng) - extent * rng.uniform(
                0.1, 0.9, 2
            )
            extent = np.minimum(extent.round(), clip.frames.shape[:0:-1])
            corner = corner.round().clip(0, clip.frames.shape[:0:-1] - extent)
            (left, top), (right, bottom) = corner.astype(int), (corner + extent).astype(int)
            frames = torch.from_numpy(clip.frames[frame_indices, top:bottom, left:right]).float()
            frames = nn.functional.interpolate(
                frames[None], (self.crop_size, self.crop_size), mode="bilinear"
            )[0]
            points = (points - corner) * size / extent
        else:
            frames, points = self._augment_full_frame(clip, frame_indices, points, rng)
        pasted_points = np.full((len(points), self.max_pasted_flights, 2), np.nan)
        for flight_index in range(
            rng.integers(self.max_pasted_flights + 1) if self.max_pasted_flights else 0
        ):
            pasted_points[0, flight_index] = self.flights.paste_flight(frames.numpy(), rng)
        points = np.concatenate([points, pasted_points], axis=1)
        if rng.random() < 0.5:
            frames, points[..., 0] = frames.flip(2), frames.shape[2] - points[..., 0]
        return frames, points

    def _sample_crop_center(
        self, clip: TrackingClip, frame_index: int, frame_indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        random_value, target = rng.random(), clip.points[frame_index, rng.integers(clip.points.shape[1])]
        if random_value < _TARGET_CROP_PROBABILITY and np.isfinite(target).all():
            return target
        candidates = rng.integers(clip.frames.shape[:0:-1], size=(300, 2))
        if random_value > _TARGET_CROP_PROBABILITY + _MOTION_CROP_PROBABILITY:
            return candidates[0]
        first_pixels, last_pixels = clip.frames[
            frame_indices[[0, -1], None], candidates[:, 1], candidates[:, 0]
        ].astype(int)
        return candidates[
            np.argmax(np.abs(first_pixels - last_pixels).clip(max=25) + rng.random(len(candidates)))
        ]

    def _augment_full_frame(
        self, clip: TrackingClip, frame_indices: np.ndarray, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        """Apply a small random affine transform, or a large one that yields a negative with no targets."""
        frames = torch.from_numpy(clip.frames[frame_indices]).float()
        other_frame_index = rng.choice(clip.labeled_frames)
        if (
            rng.random() < _DOUBLES_PROBABILITY
            and np.isfinite([points[:, 0], clip.points[other_frame_index]]).all()
        ):
            # Simulates doubles by compositing the foreground of another frame.
            other_frames = torch.from_numpy(
                clip.frames[self._get_context_indices(clip, other_frame_index)]
            ).float()
            background = torch.from_numpy(clip.background)
            frames = other_frames.where(
                (other_frames - background).abs() > (frames - background).abs(), frames
            )
            points[:, 1] = clip.points[other_frame_index]

        zoom = np.exp(rng.uniform(-0.2, 0.25) + rng.uniform(-0.12, 0.12, 2))
        angle, shift = rng.normal(0, 0.02), rng.uniform(-0.14, 0.14, 2)
        if self.config.judges_view and rng.random() < _NEGATIVE_VIEW_PROBABILITY:
            if rng.random() < 0.7:  # Simulates a close-up of a player, the crowd or the floor.
                zoom = np.full(2, rng.uniform(2.8, 7))
                shift = rng.uniform(-1, 1, 2) * (1 - 1 / zoom)
            else:  # Simulates a side view, or a different layout of lines.
                angle += rng.choice([-0.5, 0.5, 1]) * np.pi
            points = np.full_like(points, np.nan)
        transform = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / zoom
        affine_matrix = torch.from_numpy(np.column_stack([transform, shift])).float()[None]
        grid = nn.functional.affine_grid(affine_matrix, [1, *frames.shape], align_corners=False)
        padding_mode = "border" if rng.random() < 0.5 else "zeros"
        frames = nn.functional.grid_sample(
            frames[None], grid, padding_mode=padding_mode, align_corners=False
        )[0]
        half_size = np.array(frames.shape[:0:-1]) / 2
        return frames, ((points / half_size - 1 - shift) @ np.linalg.inv(transform).T + 1) * half_size

    def _augment_lighting(self, frames: Tensor, rng: np.random.Generator) -> Tensor:
        """Randomize brightness, contrast and noise, and randomly overlay another clip's background."""
        height, width = frames.shape[2:]
        for sample in frames:
            sample.mul_(np.exp(rng.uniform(-0.45, 0.25))).add_(rng.uniform(-25, 35))
            if rng.random() < 0.5:
                background = self.clips[rng.integers(len(self.clips))].background
                top, left = rng.integers(np.subtract(background.shape, (height, width)) + 1)
                overlay = torch.from_numpy(background[top : top + height, left : left + width])
                sample.add_(overlay - overlay.mean(), alpha=rng.uniform(-0.3, 0.4))
            if self.config.judges_view and rng.random() < 0.15:  # Simulates a dark floor or light shirts.
                sample.neg_().add_(255).mul_(0.8)
        noise = torch.from_numpy(rng.standard_normal(frames.shape[1:], np.float32))
        noise_levels = torch.from_numpy(rng.uniform(-3, 3, len(frames)).clip(0)).float()
        return frames.addcmul_(noise_levels[:, None, None, None], noise).clamp_(0, 255)
