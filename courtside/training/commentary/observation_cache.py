"""A disk cache of each period's per-frame observations, shared by all stages."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from courtside.progress import create_progress_bar
from courtside.runtime import get_process_state
from courtside.training.preprocessing.feature_cache import (
    FeatureCache,
    compute_digest,
    is_entry_complete,
    read_entry,
    read_entry_length,
    write_entry,
)
from courtside_core.nn.threads import prefetch_items
from courtside_core.video.reader import Video
from courtside_core.video.sampling import sample_file_frames
from dataset_scripts.basketball.ball_tables import read_ball_table
from dataset_scripts.basketball.periods import GamePeriod
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.layers.feature_extractor import (
    FrameFeatureExtractor,
    Observation,
    get_observation_width,
)
from modeling_nbastream.processing_nbastream import NbaStreamProcessor

_CACHE_KEY_SETTINGS = (
    *("rate_hz", "frame_size", "crop_share", "crop_size", "pool_grid", "colour_levels"),
    *("image_mean", "image_std", "ball_source", "anchors"),
)
_SCALE_SAMPLE_STEPS = 4000


@dataclass(frozen=True)
class CachedPeriod:
    period: GamePeriod
    entry_path: Path
    step_count: int

    @property
    def video(self) -> Path:
        assert self.period.video
        return self.period.video

    def read_observations(self, start: int = 0, stop: int | None = None) -> Tensor:
        return read_entry(
            self.entry_path, slice(start, self.step_count if stop is None else min(stop, self.step_count))
        )


class ObservationCache:
    """Stores one file per period. The missing files are sharded across processes for encoding."""

    def __init__(
        self, root: Path, feature_extractor: FrameFeatureExtractor, processor: NbaStreamProcessor
    ) -> None:
        self.feature_extractor, self.processor, self.config = (
            feature_extractor,
            processor,
            feature_extractor.config,
        )
        settings = {name: getattr(self.config, name) for name in _CACHE_KEY_SETTINGS}
        settings["picture_size"] = processor.picture_size
        encoder = self.config.vision_config.to_dict()
        settings["encoder"] = {
            key: value for key, value in encoder.items() if not key.startswith(("_", "transformers"))
        }
        settings["tracker_size"] = feature_extractor.tracker and feature_extractor.tracker.config.image_size
        self.cache = FeatureCache(root, settings, feature_extractor.state_dict())

    def cache_periods(self, periods: list[GamePeriod]) -> list[CachedPeriod]:
        entries = [self._get_entry_path(period) for period in periods]
        state = get_process_state()
        missing_entries = [
            pair for pair in zip(periods, entries, strict=True) if not is_entry_complete(pair[1])
        ]
        # All processes must have listed the missing entries before any entry is written.
        state.wait_for_everyone()
        if missing_entries:
            self._build_entries(missing_entries)
        state.wait_for_everyone()
        return [
            CachedPeriod(period, entry, read_entry_length(entry))
            for period, entry in zip(periods, entries, strict=True)
        ]

    def _get_entry_path(self, period: GamePeriod) -> Path:
        assert period.video
        ball = period.ball if self.config.ball_source == "file" else None
        return self.cache.get_entry_path(
            period.video, compute_digest(ball.read_bytes().hex()) if ball else "frames"
        )

    def _build_entries(self, missing_entries: list[tuple[GamePeriod, Path]]) -> None:
        state, rate_hz = get_process_state(), self.config.rate_hz
        # The last event's end approximates a video's duration, which avoids opening hundreds of videos.
        step_counts = [
            math.ceil(rate_hz * max((event.end_s for event in period.events), default=0))
            for period, _ in missing_entries
        ]
        self.cache.reserve_space(
            sum(step_counts), 2 * get_observation_width(self.config), "frames", "lower model.config.pool_grid"
        )
        self.feature_extractor.to(state.device)
        shard = slice(state.process_index, None, state.num_processes)
        with create_progress_bar("Encoding frames", sum(step_counts[shard]), "frame") as progress:
            for period, entry in missing_entries[shard]:
                write_entry(entry, torch.cat(list(self._iter_observations(period, progress))))
        self.feature_extractor.cpu()

    def _iter_observations(self, period: GamePeriod, progress: tqdm) -> Iterator[Tensor]:
        assert period.video
        device, track = self.feature_extractor.device, None
        if self.config.ball_source == "file" and period.ball:
            video = Video(period.video)
            track = read_ball_table(period.ball, (video.height, video.width), video)
        frames = sample_file_frames(period.video, self.config.rate_hz, self.processor.get_decode_size)
        if device.type != "cpu":
            frames = prefetch_items(frames, 2 * self.feature_extractor.batch_size)
        with closing(frames):
            while chunk := list(islice(frames, self.feature_extractor.batch_size)):
                points = None if track is None else track.get_points([frame.index for frame in chunk])
                inputs = self.processor([frame.pixels for frame in chunk], points, device=device)
                yield self.feature_extractor(**inputs).cpu()
                progress.update(len(chunk))


def sample_observations(periods: list[CachedPeriod]) -> Tensor:
    """Return observations sampled evenly from `periods`, for fitting the input normalization."""
    steps_per_period = math.ceil(_SCALE_SAMPLE_STEPS / len(periods))
    return torch.cat(
        [
            read_entry(
                period.entry_path, slice(0, period.step_count, max(1, period.step_count // steps_per_period))
            )
            for period in periods
        ]
    )


def augment_observations(observations: Tensor, config: NbaStreamConfig, rng: np.random.Generator) -> Tensor:
    """Apply camera and tracker noise in place to the points of `observations` (batch, steps, width)."""
    points = Observation.from_vectors(observations, config).points
    batch_size, step_count, target_count, _ = points.shape
    zoom = np.exp(rng.normal(0, 0.06, (batch_size, 1, 1, 1)) + rng.normal(0, 0.03, (batch_size, 1, 1, 2)))
    shift = rng.normal(0, 0.02, (batch_size, 1, 1, 2)) + rng.normal(
        0, 0.001, (batch_size, step_count, target_count, 2)
    )
    zoom[..., 0] *= rng.choice([-1, 1], (batch_size, 1, 1))
    points[..., :2] = points[..., :2] * torch.from_numpy(zoom) + torch.from_numpy(shift)
    points *= points[..., 2:] * torch.from_numpy(rng.random((batch_size, step_count, target_count, 1)) > 0.03)
    return observations
