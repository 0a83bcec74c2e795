"""Model-labeled foot positions for the player tracker, from the boxes of the two moving people."""

from pathlib import Path

import numpy as np
import torch

from courtside.cues.models import PersonDetector
from courtside_core.files import write_file_atomically
from courtside_core.video.reader import Video

FRAME_STRIDE = 7
_FRAME_SIZE = (540, 960)
# Broadcasts keep the court inside this crop, and cropping speeds up the detector.
_TOP, _LEFT, _RIGHT = 60, 120, 840
_BACKGROUND_FRAMES = 25


def detect_people(path: Path, cache_path: Path, detector: PersonDetector) -> np.ndarray:
    """Return rows of (frame, x1, y1, x2, y2, score, motion), with boxes as fractions of the frame size.

    `motion` is the fraction of the box that differs from the video's median background. The result is cached
    in `cache_path`, so that an interrupted job can resume.
    """
    if cache_path.exists():
        return np.load(cache_path)
    with Video(path) as video:
        frame_indices = np.arange(2, video.frame_count, FRAME_STRIDE)
        frames = video.read(frame_indices, _FRAME_SIZE)[:, _TOP:, _LEFT:_RIGHT]
    gray_frames = frames.max(-1).astype(np.int16)
    background = np.median(gray_frames[:: max(1, len(gray_frames) // _BACKGROUND_FRAMES)], axis=0)
    rows = []
    for frame_index, frame, motion_mask in zip(
        frame_indices, frames, np.abs(gray_frames - background) > 25, strict=True
    ):
        with torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)):
            (people,) = detector([frame])
        for *box, score in people:
            x1, y1, x2, y2 = np.round(box).astype(int).clip(0)
            motion = motion_mask[y1 : y2 + 1, x1 : x2 + 1].mean() if motion_mask[y1:, x1:].size else 0
            normalized_box = (np.reshape(box, (2, 2)) + np.array([_LEFT, _TOP])) / _FRAME_SIZE[::-1]
            rows.append([frame_index, *normalized_box.ravel(), score, motion])
    with write_file_atomically(cache_path) as temporary_path:
        np.save(temporary_path, np.array(rows, float).reshape(-1, 7))
    return np.load(cache_path)


def find_player_feet(people: np.ndarray) -> dict[int, np.ndarray]:
    """Return the top and bottom foot positions, of shape (2, 2), by frame index.

    `people` is the output of `detect_people`. Frames in which either player is ambiguous are omitted.
    """
    feet = {}
    for frame_index in np.unique(people[:, 0]):
        _, x1, y1, x2, y2, score, motion = people[people[:, 0] == frame_index].T
        x, height = (x1 + x2) / 2, y2 - y1
        # The court narrows with distance. Officials are outside it and have low motion.
        is_on_court = (np.abs(x - 0.5) < 0.1 + 0.3 * y2) & (score > 0.7) & (height > 0.05) & (height < 0.5)
        motion_scores = np.append(np.where(is_on_court, motion, 0), [0, 0])
        first_index, second_index, third_index = np.argsort(-motion_scores, kind="stable")[:3]
        if (
            motion_scores[second_index] > 0.08
            and motion_scores[third_index] < 0.5 * motion_scores[second_index]
            and abs(y2[first_index] - y2[second_index]) > 0.05
        ):
            player_indices = sorted((first_index, second_index), key=y2.__getitem__)
            feet[int(frame_index)] = np.stack([x[player_indices], y2[player_indices]], axis=1)
    return feet
