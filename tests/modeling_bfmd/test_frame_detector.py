"""Chunking of a video's frames for detection."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.video.reader import Frame
from modeling_bfmd.detection.frame_detector import _split_into_chunks


@given(st.integers(0, 200), st.integers(1, 3))
def test_split_into_chunks_covers_each_frame_once_with_context(frame_count, margin):
    windows = []
    for chunk in _split_into_chunks(
        (Frame(n, n / 30, None) for n in range(frame_count)), margin, is_padded=True
    ):
        indices = [frame.index for frame in chunk.frames]
        windows += [indices[row - margin : row + margin + 1] for row in range(margin, len(indices) - margin)]
    assert windows == [
        np.clip(np.arange(n - margin, n + margin + 1), 0, frame_count - 1).tolist()
        for n in range(frame_count)
    ]
