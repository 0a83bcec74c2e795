"""The `ball` stage: training the heatmap tracker on the periods that have ball labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from courtside.progress import create_progress_bar
from courtside.training.preprocessing.feature_cache import compute_digest
from courtside.training.preprocessing.frame_store import store_frames
from courtside.training.task import Task
from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig, draw_heatmaps
from courtside_core.video.reader import Video
from dataset_scripts.basketball.ball_tables import read_ball_table
from dataset_scripts.basketball.periods import GamePeriod

_CROP_SIZE = 160
_TARGET_CROP_PROBABILITY = 0.6
_VALIDATION_FRACTION = 0.05


@dataclass(frozen=True)
class _LabeledFrame:
    """`pixels` has the shape (height, width, 3), and `points` the shape (targets, 2), in pixels."""

    pixels: np.ndarray
    points: np.ndarray


def create_ball_task(
    config: HeatmapTrackerConfig,
    train: list[GamePeriod],
    validation: list[GamePeriod],
    frame_count: int,
    repeats: int,
) -> Task:
    """Create the task from `frame_count` labeled frames of `train`, each used `repeats` times per epoch."""
    samples = _read_labeled_frames(train, frame_count, config)
    validation_count = max(1, round(_VALIDATION_FRACTION * len(samples)))
    if validation:
        validation_samples = _read_labeled_frames(validation, validation_count, config)
    else:
        samples, validation_samples = samples[:-validation_count] or samples, samples[-validation_count:]
    return Task(
        model=HeatmapTracker(config),
        train_set=samples * repeats,
        validation_set=validation_samples,
        collate=_collate_frames,
        data_fingerprint=compute_digest([sample.points.tolist() for sample in samples + validation_samples]),
    )


def _read_labeled_frames(
    periods: list[GamePeriod], frame_count: int, config: HeatmapTrackerConfig
) -> list[_LabeledFrame]:
    height, width = config.image_size
    samples: list[_LabeledFrame] = []
    with create_progress_bar("Reading labeled frames", len(periods), "period") as progress:
        for period in periods:
            assert period.video and period.ball
            with Video(period.video) as video:
                track = read_ball_table(period.ball, (video.height, video.width), video)
                row_indices = np.unique(
                    np.linspace(0, len(track.frames) - 1, -(-frame_count // len(periods))).astype(int)
                )
                # `track.frames` is sorted, so the clips are returned in the order of `row_indices`.
                clips = video.clips(track.frames[row_indices, None], (height, width))
                pixels = store_frames(frames[0] for _, frames in clips)
            points = track.points[row_indices, : len(config.targets)] * (width, height)
            samples += map(_LabeledFrame, pixels, points)
            progress.update()
    return samples


def _collate_frames(samples: list[_LabeledFrame], rng: np.random.Generator | None) -> dict[str, Tensor]:
    samples = [_crop_frame(sample, rng) for sample in samples] if rng else samples
    frames = torch.from_numpy(np.stack([sample.pixels for sample in samples])).permute(0, 3, 1, 2)
    points = torch.from_numpy(np.stack([sample.points for sample in samples])).float()
    if rng:
        log_gain = rng.normal(0, 0.15, (len(frames), 1, 1, 1)) + rng.normal(0, 0.04, (len(frames), 3, 1, 1))
        frames = (frames * torch.from_numpy(log_gain).float().exp()).clamp_(0, 255)
    return {"frames": frames, "heatmaps": draw_heatmaps(points[:, :, None], *frames.shape[2:])}


def _crop_frame(sample: _LabeledFrame, rng: np.random.Generator) -> _LabeledFrame:
    """Return a random crop. Ball detection needs only local context, and crops train much faster."""
    size = np.array(sample.pixels.shape[1::-1])
    crop_size = min(_CROP_SIZE, *size)
    # The ball (the first target) is harder to detect than the rim, so it is sampled more often.
    center = sample.points[0 if rng.random() < 0.8 else -1]
    if rng.random() > _TARGET_CROP_PROBABILITY or np.isnan(center).any():
        center = rng.uniform(0, size)
    left, top = corner = (center - crop_size * rng.uniform(0.1, 0.9, 2)).clip(0, size - crop_size).astype(int)
    pixels, points = sample.pixels[top : top + crop_size, left : left + crop_size], sample.points - corner
    if rng.random() < 0.5:
        return _LabeledFrame(pixels[:, ::-1], points * (-1, 1) + (crop_size, 0))
    return _LabeledFrame(pixels, points)
