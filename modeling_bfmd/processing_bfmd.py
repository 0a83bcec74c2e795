"""Conversion of clips, tracks and captions to model inputs, and of generated tokens to text."""

import os
import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.hf.pretrained import CourtsideProcessor
from courtside_core.shot_labels import CUE_SHAPES, PLAYER_TOKEN
from courtside_core.tracks import resample_track
from courtside_core.video.reader import Video

from .modeling_bfmd import IGNORED_LABEL

# The paper's window: 3 frames before the hit and 12 after it, at 30 fps.
PAPER_WINDOW_S = (-3 / 30, 12 / 30)


class BfmdProcessor(CourtsideProcessor):
    """Prepares shots for `BfmdForShotCaptioning`.

    Windows are in seconds from the hit, so the clip is independent of the frame rate.

    Args:
        tokenizer: A tokenizer with start, end and padding tokens, and `[PLAYER]`.
        num_frames: The number of frames in a clip, evenly spaced over `window_s`.
        image_size: Height and width that full frames are resized to, without cropping.
        cue_frames: The number of time steps of each cue, evenly spaced over `cue_window_s`.
        max_length: The maximum token count of a caption, including the start and end tokens.
    """

    def __init__(
        self,
        tokenizer: Any,
        num_frames: int = 16,
        window_s: Sequence[float] = PAPER_WINDOW_S,
        image_size: Sequence[int] = (224, 224),
        image_mean: Sequence[float] = (0.485, 0.456, 0.406),
        image_std: Sequence[float] = (0.229, 0.224, 0.225),
        cue_frames: int = 16,
        cue_window_s: Sequence[float] = PAPER_WINDOW_S,
        max_length: int = 120,
        **kwargs: Any,
    ) -> None:
        for name, window in (("window_s", window_s), ("cue_window_s", cue_window_s)):
            if len(window) != 2 or not window[0] < window[1]:
                raise InputError(f"{name} is {window!r}; expected [start, end] in seconds from the hit.")
        self.num_frames, self.window_s = num_frames, list(window_s)
        self.image_size, self.image_mean, self.image_std = list(image_size), list(image_mean), list(image_std)
        self.cue_frames, self.cue_window_s = cue_frames, list(cue_window_s)
        self.max_length = max_length
        super().__init__(tokenizer)

    @property
    def cue_offsets_s(self) -> np.ndarray:
        return np.linspace(self.cue_window_s[0], self.cue_window_s[1], self.cue_frames)

    def __call__(
        self,
        videos: PathLike | Sequence[np.ndarray | None] | np.ndarray | None = None,
        hits: Sequence[int] | None = None,
        cues: Sequence[Mapping[str, Any] | None] | None = None,
        text: str | Sequence[str] | None = None,
        return_tensors: str = "pt",
        device: torch.device | str = "cpu",
    ) -> BatchFeature:
        """Convert one batch of shots to PyTorch tensors.

        Args:
            videos: A video file, with `hits`; or one clip for each shot (uint8, T x H x W x 3, RGB,
                spanning `window_s`), None where a shot has no RGB.
            hits: The 0-based frame index of each hit in the file.
            cues: For each shot, a dataset row or any mapping with `cue_offsets_s` and some of
                `positions`, `poses` and `shuttle`.
            text: Captions, which become `labels`.
            device: The output device. Clips are transferred as uint8 and normalized on it.
        """
        if isinstance(videos, str | os.PathLike):
            if hits is None:
                raise InputError(
                    f"hits is None for the file {videos}; pass hits=[...], the frame of each shot."
                )
            with Video(videos) as video:
                videos = [
                    clip
                    for _, clip in sorted(
                        self.cut_clips(video, hits), key=lambda indexed_clip: indexed_clip[0]
                    )
                ]
        elif isinstance(videos, np.ndarray) and videos.ndim == 4:
            videos = [videos]
        batch = {} if videos is None else self._prepare_clips(list(videos), torch.device(device))
        if cues is not None:
            batch |= self._prepare_cues(cues)
        if text is not None:
            batch["labels"] = self._tokenize_captions([text] if isinstance(text, str) else text)
        if len({len(values) for values in batch.values()}) > 1:
            counts = ", ".join(f"{len(values)} in {name}" for name, values in batch.items())
            raise InputError(f"The inputs differ in their number of shots ({counts}); expected equal counts.")
        return BatchFeature(
            {name: values.to(device) for name, values in batch.items()}, tensor_type=return_tensors
        )

    def cut_clips(self, video: Video, hits: Sequence[int]) -> Generator[tuple[int, np.ndarray], None, None]:
        """Yield (index in `hits`, resized clip) pairs in time order, decoding `video` once."""
        offsets_s = np.linspace(self.window_s[0], self.window_s[1], self.num_frames)
        for frame in hits:
            if not 0 <= frame < video.frame_count:
                raise InputError(
                    f"A hit is at frame {frame}, but {video.path} has frames 0 to {video.frame_count - 1}. "
                    "Check that the hits belong to this video."
                )
        index_lists = [video.frames_at(video.times_s[frame] + offsets_s) for frame in hits]
        return video.clips(index_lists, size=(self.image_size[0], self.image_size[1]))

    def resample_cues(self, cues: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Resample one shot's `cues` to `cue_offsets_s`. Cues without any visible point are omitted."""
        input_cues = {
            name: cues[name] for name in CUE_SHAPES if cues.get(name) is not None and np.size(cues[name])
        }
        if not input_cues:
            return {}
        target_offsets_s = self.cue_offsets_s
        offsets_s = cues.get("cue_offsets_s")
        offsets_s = target_offsets_s if offsets_s is None else np.asarray(offsets_s, dtype=np.float64)
        resampled_cues = {}
        for name, values in input_cues.items():
            track = np.asarray(values, dtype=np.float32)
            if track.shape != (expected := (len(offsets_s), *CUE_SHAPES[name])):
                raise InputError(f"{name} has shape {track.shape}; expected {expected}, as in cue_offsets_s.")
            samples = (
                track if offsets_s is target_offsets_s else resample_track(offsets_s, track, target_offsets_s)
            )
            if np.isfinite(samples).all(-1).any():
                resampled_cues[name] = samples
        return resampled_cues

    def batch_decode(self, sequences: Any, **kwargs: Any) -> list[str]:
        """Decode generated token sequences to sentences, keeping `[PLAYER]`."""
        texts = self.tokenizer.batch_decode(sequences, **{"skip_special_tokens": True} | kwargs)
        return [_normalize_caption(text) for text in texts]

    def decode(self, sequence: Any, **kwargs: Any) -> str:
        return self.batch_decode([sequence], **kwargs)[0]

    def _prepare_clips(self, clips: list[np.ndarray | None], device: torch.device) -> dict[str, torch.Tensor]:
        has_clip = torch.tensor([clip is not None for clip in clips], dtype=torch.bool)
        if not has_clip.any():
            return {}
        pixels = torch.zeros(len(clips), self.num_frames, 3, *self.image_size, device=device)
        mean, std = (
            torch.tensor(values, device=device)[:, None, None] * 255
            for values in (self.image_mean, self.image_std)
        )
        for target, clip in zip(pixels, clips, strict=True):
            if clip is not None:
                frames = self._resize_clip(np.asarray(clip))
                if device.type == "cuda":
                    frames = frames.pin_memory().to(device, non_blocking=True)
                target.copy_(frames).sub_(mean).div_(std)
        if has_clip.all():
            return {"pixel_values": pixels}
        return {"pixel_values": pixels, "frame_mask": has_clip[:, None].repeat(1, self.num_frames)}

    def _resize_clip(self, clip: np.ndarray) -> torch.Tensor:
        """Resample `clip` to `num_frames` and `image_size`, as T x 3 x H x W."""
        if clip.dtype != np.uint8 or clip.ndim != 4 or clip.shape[-1] != 3 or not clip.size:
            raise InputError(f"A clip is {clip.dtype} of shape {clip.shape}; expected uint8, T x H x W x 3.")
        frame_indices = np.linspace(0, len(clip) - 1, self.num_frames).round().astype(int)
        frames = torch.from_numpy(clip[frame_indices]).permute(0, 3, 1, 2)
        if list(frames.shape[2:]) == self.image_size:
            return frames
        return torch.nn.functional.interpolate(frames, self.image_size, mode="bilinear", antialias=True)

    def _prepare_cues(self, shots: Sequence[Mapping[str, Any] | None]) -> dict[str, torch.Tensor]:
        resampled_cues = [self.resample_cues(shot or {}) for shot in shots]
        batch = {}
        for name, shape in CUE_SHAPES.items():
            if any(name in shot for shot in resampled_cues):
                missing_cue = np.full((self.cue_frames, *shape), np.nan, dtype=np.float32)
                batch[name] = torch.from_numpy(
                    np.stack([shot.get(name, missing_cue) for shot in resampled_cues])
                )
        return batch

    def _tokenize_captions(self, captions: Sequence[str]) -> torch.Tensor:
        tokens = self.tokenizer(list(captions), add_special_tokens=False)["input_ids"]
        rows = [torch.tensor([*row[: self.max_length - 2], self.tokenizer.eos_token_id]) for row in tokens]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=IGNORED_LABEL)


def _normalize_caption(text: str) -> str:
    """Restore the spacing and capitalization that an uncased WordPiece tokenizer loses."""
    text = " ".join(text.replace(PLAYER_TOKEN, f" {PLAYER_TOKEN}").split())
    text = re.sub(r"(?<=[\w\]]) ?(['\u2019]) ?(s|t|re|ll|d)\b", r"\1\2", text)
    text = re.sub(r"(?<=\w) ([-/]) (?=\w)| ([.,;:!?)])|(\() ", lambda match: match[0].strip(), text)
    return re.sub(r"(^|[.!?] )[a-z]", lambda match: match[0].upper(), text)
