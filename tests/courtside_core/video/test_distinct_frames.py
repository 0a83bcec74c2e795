"""Tests of frame deduplication and grayscale conversion, which produce the trackers' input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside_core.video.deduplication import iter_distinct_frames
from courtside_core.video.reader import Frame, Video
from courtside_core.video_writer import write_video


@pytest.mark.parametrize(
    ("capture_fps", "file_fps", "expected"),
    [(25, 25, 25), (30, 30, 30), (25, 30, 25), (25, 60, 25), (50, 50, 25), (60, 60, 30)],
)
def test_iter_distinct_frames_drops_duplicates_and_limits_rate(capture_fps, file_fps, expected):
    frames = [
        Frame(n, n / file_fps, np.full((4, 4), n * capture_fps // file_fps * 40 % 251, np.uint8))
        for n in range(file_fps)
    ]
    capture_indices = [frame.index * capture_fps // file_fps for frame in iter_distinct_frames(frames, 30)]
    assert capture_indices == list(range(0, capture_fps, capture_fps // expected))


def test_iter_distinct_frames_counts_repeats():
    frames = [
        Frame(n, n / 60, np.full((4, 4), level, np.uint8)) for n, level in enumerate([0, 0, 0, 50, 50, 99])
    ]
    assert [(frame.index, frame.repeat_count) for frame in iter_distinct_frames(frames, 30)] == [
        (0, 2),
        (3, 1),
        (5, 0),
    ]


def test_iter_distinct_frames_static_scene_yields_frames():
    frames = [Frame(n, n / 30, np.zeros((4, 4), np.uint8)) for n in range(30)]
    assert len(list(iter_distinct_frames(frames, 30))) == 15


def test_stream_grey_returns_luma(tmp_path):
    write_video(tmp_path / "green.mp4", [np.full((32, 48, 3), (0, 200, 0), np.uint8)], 30)
    with Video(tmp_path / "green.mp4") as video:
        (frame,) = video.stream((16, 24), grey=True)
    assert frame.pixels.shape == (16, 24)
    assert_allclose(frame.pixels, 0.7152 * 200, atol=3)
