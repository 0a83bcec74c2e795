"""Batch collation for the captioner, with RGB input decoded from videos or read from the feature cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from courtside.data.shot_samples import ShotSample
from courtside.progress import create_progress_bar
from courtside.runtime import get_process_state
from courtside.training.loop.accelerator import resolve_mixed_precision
from courtside.training.loop.data_loader import prefetch_batches
from courtside.training.preprocessing.feature_cache import (
    FeatureCache,
    is_entry_complete,
    read_entry,
    write_entry,
)
from courtside.training.preprocessing.track_augmentation import augment_cues
from courtside.training.recipe import Recipe
from courtside_core.video.reader import Video
from modeling_bfmd.layers.video_backbone import VideoBackbone
from modeling_bfmd.processing_bfmd import BfmdProcessor

_ENCODING_BATCH_SIZE = 16


class ShotCollator:
    """Collates samples into model inputs, decoding each clip on every call.

    `pose_phrases` are removed from the caption of a shot without poses, so that the model generates them only
    if it has poses.
    """

    def __init__(self, processor: BfmdProcessor, track_noise: bool, pose_phrases: Sequence[str]) -> None:
        self.processor, self.track_noise, self.pose_phrases = processor, track_noise, pose_phrases
        # Cached because indexing reads the entire file. An idle `Video` holds no file handle.
        self._videos: dict[Path, Video] = {}

    def prepare_samples(self, samples: Sequence[ShotSample]) -> None:
        """Index the videos of `samples` once, instead of in every worker and epoch."""
        self._videos = {path: Video(path) for path in {sample.video for sample in samples} if path}

    def __call__(self, samples: list[ShotSample], rng: np.random.Generator | None) -> dict[str, Tensor]:
        cues = [sample.cues for sample in samples]
        if self.track_noise and rng:
            offsets_s = self.processor.cue_offsets_s
            cues = [augment_cues(shot_cues, offsets_s, rng) for shot_cues in cues]
        captions = [sample.caption for sample in samples]
        for phrase in self.pose_phrases:
            captions = [
                text if "poses" in shot_cues else text.replace(phrase, "")
                for text, shot_cues in zip(captions, cues, strict=True)
            ]
        inputs = self.processor(cues=cues, text=captions)
        semantic_labels = torch.tensor([sample.semantic_labels for sample in samples])
        return {**inputs, **self._collate_rgb(samples), "semantic_labels": semantic_labels}

    def _collate_rgb(self, samples: list[ShotSample]) -> dict[str, Tensor]:
        clips: dict[int, np.ndarray] = {}
        for path in {sample.video for sample in samples if sample.video}:
            indices = [index for index, sample in enumerate(samples) if sample.video == path]
            video_clips = self.processor.cut_clips(self._videos[path], [samples[i].frame for i in indices])
            clips |= {indices[index]: clip for index, clip in video_clips}
        return dict(self.processor(videos=[clips.get(index) for index in range(len(samples))]))


class CachedShotCollator(ShotCollator):
    """Reads each clip's tokens, the output of the backbone's frozen blocks, from the feature cache."""

    def __init__(self, processor: BfmdProcessor, backbone: VideoBackbone, root: Path, recipe: Recipe) -> None:
        super().__init__(processor, track_noise=False, pose_phrases=())
        self.backbone, self.workers, self.device = backbone, recipe.workers, get_process_state().device
        vision_config = backbone.config.vision_config
        settings: dict[str, Any] = {
            "clip": [backbone.clip_shape, processor.window_s, processor.image_mean, processor.image_std],
            "blocks": [
                vision_config.num_attention_heads,
                vision_config.hidden_act,
                vision_config.layer_norm_eps,
            ],
            "kept_tokens": backbone.kept_token_count,
        }
        self.uses_bfloat16 = (
            self.device.type == "cuda" and resolve_mixed_precision(recipe, self.device) == "bf16"
        )
        if self.uses_bfloat16:
            settings["precision"] = "bf16"
        self.cache = FeatureCache(root, settings, backbone.get_frozen_state_dict())
        self.entry_paths: dict[str, Path] = {}

    def prepare_samples(self, samples: Sequence[ShotSample]) -> None:
        """Compute the missing cache entries of `samples`, sharded across processes."""
        state = get_process_state()
        self.entry_paths = {
            sample.shot_id: self.cache.get_entry_path(sample.video, sample.frame)
            for sample in samples
            if sample.video
        }
        samples_by_entry = {self.entry_paths[sample.shot_id]: sample for sample in samples if sample.video}
        uncached_samples = [
            sample for entry, sample in samples_by_entry.items() if not is_entry_complete(entry)
        ]
        if uncached_samples:
            width = self.backbone.config.vision_config.hidden_size
            entry_bytes = self.backbone.kept_token_count * width * torch.float16.itemsize
            self.cache.reserve_space(
                len(uncached_samples), entry_bytes, "samples", "data.cache_features=false"
            )
        # No process may write before all have listed the missing entries, or their shards would differ.
        state.wait_for_everyone()
        uncached_samples.sort(key=lambda sample: (sample.video, sample.frame))
        with state.split_between_processes(uncached_samples) as local_samples:
            self._encode_samples(local_samples)
        state.wait_for_everyone()

    @torch.no_grad()
    def _encode_samples(self, samples: list[ShotSample]) -> None:
        # Decode with a new collator: a spawned worker would pickle `self` with its backbone, and its
        # `_collate_rgb` reads the cache.
        decoder = ShotCollator(self.processor, track_noise=False, pose_phrases=())
        decoder.prepare_samples(samples)
        self.backbone.to(self.device).eval()
        groups = [
            samples[start : start + _ENCODING_BATCH_SIZE]
            for start in range(0, len(samples), _ENCODING_BATCH_SIZE)
        ]
        decoded_batches = prefetch_batches(decoder._collate_rgb, groups, self.workers, self.device)
        with (
            create_progress_bar("Caching", len(samples), "shot") as bar,
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.uses_bfloat16),
        ):
            for group, inputs in zip(groups, decoded_batches, strict=True):
                # On a CPU, batch size 1 makes features independent of where a build was interrupted. A GPU
                # needs larger batches for throughput.
                parts = inputs["pixel_values"].split(1 if self.device.type == "cpu" else len(group))
                tokens = (tokens for part in parts for tokens in self.backbone.encode_frozen(part)[0])
                for sample, features in zip(group, tokens, strict=True):
                    write_entry(self.entry_paths[sample.shot_id], features)
                    bar.update()

    def _collate_rgb(self, samples: list[ShotSample]) -> dict[str, Tensor]:
        has_video = torch.tensor([sample.video is not None for sample in samples])
        if not has_video.any():
            return {}
        features = torch.stack(
            [read_entry(self.entry_paths[sample.shot_id]) for sample in samples if sample.video]
        )
        tokens = features.new_zeros(len(samples), *features.shape[1:])
        tokens[has_video] = features
        return {"frozen_tokens": tokens, "token_mask": has_video[:, None].repeat(1, tokens.shape[1])}
