"""A dataset's shots as captioner inputs, and validation of their videos against the labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np

from courtside_core.errors import InputError
from courtside_core.video.reader import Video
from dataset_scripts.badminton.schema import cue_arrays
from dataset_scripts.folder import ConvertedDataset
from dataset_scripts.rows import DatasetRow
from dataset_scripts.source_video import validate_aspect_ratio, validate_duration
from modeling_bfmd.processing_bfmd import BfmdProcessor
from modeling_bfmd.shot_vocabulary import ATTRIBUTES, build_semantic_targets

_TIME_TOLERANCE_S = 0.1
# Relative tolerance for times computed from a nominal frame rate, such as 30 fps instead of 29.97.
_NOMINAL_FPS_TOLERANCE = 0.02
_VALIDATION_COLUMNS = ["shot_id", "video", "frame", "time_s", "width", "height"]


@dataclass(frozen=True)
class ShotSample:
    """One shot. `video` is None if RGB is unavailable or unused. `cues` omits cues without any value."""

    shot_id: str
    video: Path | None
    frame: int
    cues: dict[str, np.ndarray]
    caption: str
    semantic_labels: list[float]


def read_shot_samples(
    dataset: ConvertedDataset, shots: datasets.Dataset, processor: BfmdProcessor, inputs: Sequence[str]
) -> list[ShotSample]:
    """Return a sample with the requested `inputs` for each row of `shots`. The videos need not exist."""
    rows = shots.select_columns(["shot_id", "video", "frame", "caption", "shot_type", *ATTRIBUTES]).to_list()
    table = shots.with_format("arrow")
    tracks = (processor.resample_cues(cue_arrays(table, row)) for row in range(len(rows)))
    video_names = {row["video"] for row in rows} if "rgb" in inputs else set()
    videos = {name: dataset.video_path(name) for name in video_names if name}
    return [
        ShotSample(
            shot_id=row["shot_id"],
            video=videos.get(row["video"]),
            frame=row["frame"],
            cues={name: cue for name, cue in cues.items() if name in inputs},
            caption=row["caption"],
            semantic_labels=build_semantic_targets(row["caption"] or "", row["shot_type"], row),
        )
        for row, cues in zip(rows, tracks, strict=True)
    ]


def iter_sample_clips(
    samples: Sequence[ShotSample], processor: BfmdProcessor
) -> Iterator[tuple[int, np.ndarray | None]]:
    """Yield (index in `samples`, clip), with None for a sample without video. Each video is decoded once."""
    indices_by_video = defaultdict(list)
    for index, sample in enumerate(samples):
        indices_by_video[sample.video].append(index)
    for path, indices in indices_by_video.items():
        if path is None:
            yield from ((index, None) for index in indices)
            continue
        with Video(path) as video:
            for clip_index, clip in processor.cut_clips(video, [samples[index].frame for index in indices]):
                yield indices[clip_index], clip


def find_missing_videos(samples: list[ShotSample]) -> set[Path]:
    return {video for video in {sample.video for sample in samples} if video and not video.is_file()}


def validate_videos(
    dataset: ConvertedDataset, splits: Sequence[datasets.Dataset], samples: Sequence[ShotSample]
) -> None:
    """Raise `InputError` if a video differs from the labeled video in frame rate or duration.

    `samples` correspond to the concatenated rows of `splits`. Missing videos are skipped. A video whose
    samples have cues must also have the labeled aspect ratio.
    """
    rows = (row for shots in splits for row in shots.select_columns(_VALIDATION_COLUMNS).to_list())
    shots_by_video = defaultdict(list)
    for row, sample in zip(rows, samples, strict=True):
        if sample.video:
            shots_by_video[sample.video].append(row)
    videos_with_cues = {sample.video for sample in samples if sample.cues}
    # `duration_s` is null for a video that was absent at conversion.
    durations_s = {
        match["video"]: match["duration_s"]
        for split in dataset.get_splits("matches")
        for match in dataset.load("matches", split, ["video", "duration_s"]).to_list()
    }
    for path, shots in shots_by_video.items():
        if not path.is_file():
            continue
        video, first_shot = Video(path), shots[0]
        if duration_s := durations_s.get(first_shot["video"]):
            validate_duration(duration_s, video, dataset.path, is_editable=False)
        for shot in shots:
            _validate_frame(shot, video, 0 if duration_s else _NOMINAL_FPS_TOLERANCE)
        if path in videos_with_cues and first_shot["width"]:
            size = first_shot["width"], first_shot["height"]
            validate_aspect_ratio(
                size, (video.width, video.height), f"{first_shot['video']} of {dataset.path}"
            )


def _validate_frame(shot: DatasetRow, video: Video, relative_tolerance: float) -> None:
    frame_index, time_s = shot["frame"], shot["time_s"]
    if frame_index is None:
        raise InputError(
            f"The shot {shot['shot_id']} has no frame index, since {video.path} was absent at conversion. "
            "Convert the dataset again with --videos."
        )
    if frame_index >= video.frame_count:
        mismatch = f"has only {video.frame_count} frames"
    elif abs(video.times_s[frame_index] - time_s) > _TIME_TOLERANCE_S + relative_tolerance * time_s:
        mismatch = f"shows that frame at {video.times_s[frame_index]:.2f} s"
    else:
        return
    raise InputError(
        f"The shot {shot['shot_id']} is at frame {frame_index} and {time_s:.2f} s, but {video.path} "
        f"({video.fps:.4g} fps) {mismatch}. Use a complete copy at the labeled frame rate or, if this is "
        "the labeled video, convert the dataset again with --videos."
    )
