"""The `tracking` task: training the heatmap tracker on videos with labeled tracks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from courtside.progress import create_progress_bar
from courtside.training.model_settings import parse_model_settings, warn_ignored_settings
from courtside.training.preprocessing.feature_cache import compute_digest
from courtside.training.preprocessing.frame_store import store_frames
from courtside.training.recipe import PositiveInt, Recipe, RepeatCount, parse_settings
from courtside.training.task import Task
from courtside_core.errors import InputError, VideoError
from courtside_core.files import PathLike
from courtside_core.heatmap_tracker import HeatmapTracker, HeatmapTrackerConfig
from courtside_core.hf.pretrained import validate_model_type, wrap_load_errors
from courtside_core.shot_labels import SIDES
from courtside_core.tables.reader import read_table
from courtside_core.video.reader import Video
from dataset_scripts.badminton.track_files import read_tracks_file
from dataset_scripts.splits import SPLITS

from .collator import TrackerCollator, TrackingClip

_TARGETS = ("shuttle", *SIDES)
_BACKGROUND_FRAMES = 15


class TrackingModelSettings(msgspec.Struct, frozen=True):
    init_from: str | None = None
    config: dict[str, Any] = {}


class TrackingDataSettings(msgspec.Struct, frozen=True):
    """An epoch uses each labeled frame `repeats` times. Validation subsamples by `validation_stride`."""

    crop: PositiveInt | None = None
    pasted: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    repeats: RepeatCount = 1
    validation_stride: PositiveInt = 1


def create_tracking_task(recipe: Recipe, data: PathLike | None, run_directory: Path) -> Task:
    """Create the task from `data`, a table with the columns `video`, `labels` and `split`.

    Paths in the table are relative to its directory.
    """
    settings, config = parse_model_settings(recipe, TrackingModelSettings, HeatmapTrackerConfig)
    data_settings = parse_settings(recipe.data, TrackingDataSettings, "data.")
    if data is None:
        raise InputError(
            "This recipe needs --data: a table of clips with the columns video, labels and split."
        )
    if settings.init_from:
        model = load_tracker(settings.init_from, "Specify the directory of a `tracking` run.")
        warn_ignored_settings(settings.init_from, model.config, config)
    else:
        model = HeatmapTracker(HeatmapTrackerConfig(**config))
    if not set(model.config.targets) <= set(_TARGETS) or model.config.colour:
        raise InputError(
            f"The tracker's targets are {model.config.targets}; expected some of {_TARGETS}, "
            "in grayscale frames."
        )
    if (data_settings.crop or 0) > min(model.config.image_size):
        raise InputError(f"data.crop is {data_settings.crop}; expected it to fit {model.config.image_size}.")

    entries = _read_clip_table(Path(data))
    clips: dict[str, list[TrackingClip]] = {"train": [], "validation": []}
    with create_progress_bar("Reading", len(entries), "clip") as progress:
        for video, labels, split in entries:
            clips[split].append(_read_clip(video, labels, model.config))
            progress.update()
    samples = {
        split: [(clip, int(frame_index)) for clip in clips[split] for frame_index in clip.labeled_frames]
        for split in clips
    }
    for split, split_samples in samples.items():
        if not split_samples:
            raise InputError(f"{data} lists no labeled {split} frames. Add a clip to that split.")
    clip_summaries = [
        [clip.points.tolist(), int(clip.background.sum())] for split in clips for clip in clips[split]
    ]
    return Task(
        model=model,
        train_set=samples["train"] * data_settings.repeats,
        validation_set=samples["validation"][:: data_settings.validation_stride],
        collate=TrackerCollator(model.config, clips["train"], data_settings.crop, data_settings.pasted),
        data_fingerprint=compute_digest(clip_summaries),
    )


def load_tracker(name: str, error_hint: str) -> HeatmapTracker:
    """Load the heatmap tracker `name`. `error_hint` is appended to the message if that fails."""
    with wrap_load_errors(f"the tracker {name}", error_hint):
        validate_model_type(name, HeatmapTrackerConfig, "a heatmap tracker", error_hint)
        return HeatmapTracker.from_pretrained(name)


def _read_clip_table(table: Path) -> list[tuple[Path, Path, str]]:
    """Return (video path, label path, split) for each training and validation row of `table`."""
    entries = []
    splits: dict[Path, str] = {}
    for row in read_table(table, required=["video", "labels", "split"]):
        video, labels = row.text("video"), row.text("labels")
        split = (row.text("split") or "").lower()
        if split != "test" and not (video and labels and split in SPLITS):
            raise InputError(f"{row.where}: expected a video, its labels, and train, validation or test.")
        if video and (other_split := splits.setdefault((table.parent / video).resolve(), split)) != split:
            raise InputError(
                f"{row.where}: {video} is in the {split} split, but also in the {other_split} split, "
                "which would inflate its scores. Keep it in one split."
            )
        if video and labels and split in ("train", "validation"):
            entries.append((table.parent / video, table.parent / labels, split))
    return entries


def _read_clip(path: Path, labels: Path, config: HeatmapTrackerConfig) -> TrackingClip:
    height, width = config.image_size
    with Video(path) as video:
        tracks = read_tracks_file(labels, video)
        frames = store_frames(_iter_consecutive_frames(video, (height, width)))
    all_points = np.concatenate([tracks.shuttle[:, None], tracks.positions], axis=1)
    points = np.full((len(frames), len(config.targets), 2), np.nan, np.float32)
    points[tracks.frames] = all_points[:, [_TARGETS.index(name) for name in config.targets]] * (width, height)
    background = np.median(frames[:: max(1, len(frames) // _BACKGROUND_FRAMES)], axis=0).astype(np.float32)
    return TrackingClip(frames, video.fps, points, tracks.frames, background)


def _iter_consecutive_frames(video: Video, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """Yield all grayscale frames of `video` at `size`, or raise `VideoError` at the first corrupt one.

    `Video.stream` skips corrupt frames, which would misalign all later labels.
    """
    frame_count = 0
    for frame in video.stream(size, grey=True):
        if frame.index != frame_count:
            break
        yield frame.pixels
        frame_count += 1
    if frame_count < video.frame_count:
        raise VideoError(
            f"Frame {frame_count} of {video.path} cannot be decoded. Remove the clip from the table."
        )
