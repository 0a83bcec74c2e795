"""The paper's extraction of player positions and poses: detection, linking and pose estimation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from courtside.progress import create_progress_bar
from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint, CheckpointSteps
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from modeling_bfmd.detection.linking import fill_gaps

from .models import DEFAULT_DETECTOR, DEFAULT_POSE_MODEL, PersonDetector, PoseEstimator, require_cues_extra

Detector = Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]
PoseModel = Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]

# Slightly below 1/30 s, so that a 30 fps video with rounded timestamps keeps every frame.
_MIN_STEP_S = 0.032
_MAX_FILLED_GAP_S = 0.35
_MIN_BOX_SCORE = 0.5
_BATCH_SIZE = 2


class FullCues:
    """Loads the models once, and is then called on each segment of court view.

    Args:
        detector: The directory or Hub name of a Transformers detector, or a callable like `PersonDetector`.
        pose_model: A ViTPose directory or Hub name, a callable like `PoseEstimator`, or None for no poses.
    """

    def __init__(
        self,
        detector: str | Detector = DEFAULT_DETECTOR,
        pose_model: str | PoseModel | None = DEFAULT_POSE_MODEL,
    ) -> None:
        require_cues_extra()
        self.detector = detector if callable(detector) else PersonDetector(detector)
        self.pose_model = (
            pose_model if pose_model is None or callable(pose_model) else PoseEstimator(pose_model)
        )

    def __call__(self, video: Video, tracks: Tracks, checkpoint: Checkpoint = NO_CHECKPOINT) -> Tracks:
        """Return `tracks` with new `positions` and `poses`. The old positions only identify the players."""
        # Imported lazily, because this module imports the packages of the `cues` extra.
        from .player_selection import get_foot_positions, link_people, select_player_boxes

        if not len(tracks.frames):
            return tracks
        size = np.array([video.width, video.height])
        row_indices = _subsample_rows(tracks.times_s)
        frames, times_s = tracks.frames[row_indices], tracks.times_s[row_indices]
        people = link_people(_detect_people(self.detector, video, frames, checkpoint), times_s)
        boxes = select_player_boxes(people, tracks.positions[row_indices] * size, size)
        boxes = fill_gaps(times_s, boxes, tracks.times_s, _MAX_FILLED_GAP_S)
        poses = tracks.poses
        if self.pose_model is not None:
            sampled_poses = _estimate_poses(self.pose_model, video, frames, boxes[row_indices], checkpoint)
            poses = fill_gaps(times_s, sampled_poses, tracks.times_s, _MAX_FILLED_GAP_S)
        return replace(tracks, positions=(get_foot_positions(boxes) / size).astype(np.float32), poses=poses)


def _detect_people(
    detector: Detector, video: Video, frames: np.ndarray, checkpoint: Checkpoint
) -> Iterator[np.ndarray]:
    key = (getattr(detector, "model", None),)
    for detections in _map_frames(
        lambda images, _: detector(images), video, frames, "people", checkpoint, key
    ):
        boxes = detections[detections[:, 4] >= _MIN_BOX_SCORE, :4].clip(0, [video.width, video.height] * 2)
        yield boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _estimate_poses(
    model: PoseModel, video: Video, frames: np.ndarray, boxes: np.ndarray, checkpoint: Checkpoint
) -> np.ndarray:
    key = (getattr(model, "model", None), boxes)
    results = _map_frames(
        lambda images, row_indices: model(images, boxes[row_indices]), video, frames, "poses", checkpoint, key
    )
    poses = (np.array(list(results)) / (video.width, video.height, 1)).astype(np.float32)
    # A crop extends beyond its box and possibly beyond the frame, where no joint can be visible.
    poses[(np.abs(poses[..., :2] - 0.5) > 0.5).any(axis=-1)] = np.nan
    return poses


def _map_frames(
    function: Callable[[list[np.ndarray], slice], Iterable[np.ndarray]],
    video: Video,
    frames: np.ndarray,
    label: str,
    checkpoint: Checkpoint,
    key: tuple[object, ...],
) -> Iterator[np.ndarray]:
    """Yield one result per frame. `function` takes a batch of images and their rows in `frames`."""

    def process_batches(first_row: int | None) -> CheckpointSteps[np.ndarray]:
        first_row = first_row or 0
        batches = [
            slice(row_index, row_index + _BATCH_SIZE)
            for row_index in range(first_row, len(frames), _BATCH_SIZE)
        ]
        with create_progress_bar(f"Finding {label}", len(frames), "frame", first_row) as progress:
            for index, images in video.clips(frames[row_indices] for row_indices in batches):
                yield list(function(list(images), batches[index])), batches[index].stop
                progress.update(len(images))

    return checkpoint.resume((label, video.path, frames, *key), process_batches)


def _subsample_rows(times_s: np.ndarray) -> list[int]:
    """Return the rows to process: at most 30 per second, plus the last row before each gap."""
    precedes_gap = np.diff(times_s, append=np.inf) > _MAX_FILLED_GAP_S
    row_indices = [0]
    for row_index in range(1, len(times_s)):
        if precedes_gap[row_index] or times_s[row_index] - times_s[row_indices[-1]] >= _MIN_STEP_S:
            row_indices.append(row_index)
    return row_indices
