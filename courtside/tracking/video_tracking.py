"""Tracking of a video with the bundled models, the full cue models or the user's track files."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from courtside.checkpoints import open_checkpoint
from courtside.pretrained import load_bundled_tracker
from courtside.progress import create_progress_bar
from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.shot_labels import split_rallies
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.badminton.track_files import read_tracks_file

from .track_writer import get_visibility_mask, write_tracks

if TYPE_CHECKING:
    from courtside.cues.extraction import FullCues
    from modeling_bfmd.detection.rally_tracker import RallyTracker


def track_to_files(
    video: PathLike,
    out: PathLike | Sequence[PathLike],
    *,
    tracks: Sequence[PathLike] = (),
    cues: str = "bundled",
    detector: str | None = None,
    pose_model: str | None = None,
) -> int:
    """Track `video` into each path of `out` (`.csv` or `.mp4`), and return the number of tracked frames.

    The options are those of `find_tracks`. An interrupted call resumes from its checkpoint.
    """
    output_paths = [out] if isinstance(out, str | os.PathLike) else out
    with Video(video) as source, open_checkpoint(output_paths) as checkpoint:
        segments = find_tracks(
            source, tracks=tracks, cues=cues, detector=detector, pose_model=pose_model, checkpoint=checkpoint
        )
        return write_tracks(output_paths, segments, source, inputs=tracks, checkpoint=checkpoint)


def find_tracks(
    video: Video,
    *,
    tracks: Sequence[PathLike] = (),
    cues: str = "bundled",
    detector: str | None = None,
    pose_model: str | None = None,
    tracker: "RallyTracker | None" = None,
    needs_shuttle: bool = False,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Iterator[Tracks]:
    """Yield the tracks of each segment of court view, in order. No work is done before the first `next`.

    Args:
        tracks: Track files to read instead of running the tracker.
        cues: `full` replaces the player positions with those of a person detector, and adds poses.
        detector: With `cues="full"`, the directory or Hub name of a detector other than the default.
        pose_model: With `cues="full"`, the directory or Hub name of a pose model; `none` disables poses.
        tracker: A captioner's tracker, to use instead of the bundled one.
        needs_shuttle: Raise `InputError` if the files in `tracks` contain no shuttle position.
        checkpoint: Saves the models' detections and resumes an interrupted run.
    """
    segments = (
        _read_segments(tracks, video, needs_shuttle) if tracks else track_video(video, tracker, checkpoint)
    )
    full_cues = _load_full_cues(cues, detector, pose_model)
    for segment in segments:
        yield segment if full_cues is None else full_cues(video, segment, checkpoint)


def track_video(
    video: Video, tracker: "RallyTracker | None" = None, checkpoint: Checkpoint = NO_CHECKPOINT
) -> Iterator[Tracks]:
    """Yield the tracks of each segment of court view. Raise `NoPlayError` if none shows singles."""
    # Imported lazily, because reading track files does not require PyTorch.
    from modeling_bfmd.detection.frame_detector import FrameDetections, ScanPosition

    tracker = tracker or load_bundled_tracker()
    with create_progress_bar(f"Tracking {video.path.name}", video.frame_count, "frame") as progress:
        detections = checkpoint.resume(
            ("detections", video.path, tracker.models),
            partial(
                tracker.detect_chunks,
                video,
                on_progress=lambda frame_count: progress.update(frame_count - progress.n),
            ),
            (FrameDetections, ScanPosition),
        )
        yield from tracker.link_detections(video, detections)


@lru_cache(maxsize=1)
def _load_full_cues(cues: str, detector: str | None, pose_model: str | None) -> "FullCues | None":
    if cues not in ("bundled", "full"):
        raise InputError(f"cues is {cues!r}; expected bundled or full.")
    if cues == "bundled":
        if detector or pose_model:
            raise InputError("detector and pose_model require cues='full'. Add --cues full.")
        return None
    # Imported lazily, because importing the detector classes takes seconds.
    from courtside.cues.extraction import DEFAULT_DETECTOR, DEFAULT_POSE_MODEL, FullCues

    pose_model = None if pose_model == "none" else pose_model or DEFAULT_POSE_MODEL
    return FullCues(detector or DEFAULT_DETECTOR, pose_model)


def _read_segments(paths: Sequence[PathLike], video: Video, needs_shuttle: bool) -> list[Tracks]:
    """Read the track files at `paths`, and split the tracks at long gaps without any visible point."""
    tracks = read_tracks_file(paths, video)
    if needs_shuttle and not np.isfinite(tracks.shuttle).any():
        raise InputError(
            f"The tracks in {', '.join(map(str, paths))} have no shuttle, which hit detection requires. "
            "Add a shuttle track with another --tracks, or pass --hits."
        )
    times_s = tracks.times_s[get_visibility_mask(tracks)].tolist()
    return [
        tracks.slice_by_time(times_s[row_range.start], times_s[row_range.stop - 1])
        for row_range in split_rallies(times_s)
    ]
