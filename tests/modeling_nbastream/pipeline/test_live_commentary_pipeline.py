import json
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict
from itertools import cycle, islice
from threading import Event

import datasets
import numpy as np
import pytest
import torch
from transformers import pipeline

from courtside.commentary.live import commentate_live
from courtside_core import read_frames
from courtside_core.errors import InputError
from modeling_nbastream import LiveCommentaryPipeline
from tests.utils.tiny_commentator import generate_block_frames


@pytest.fixture(scope="module")
def commentator(commentator_directory):
    return pipeline("live-commentary", model=commentator_directory, generate=False)


def drop_confidences(lines):
    """Return `lines` without their confidences, whose last digit depends on the batching of frames."""
    return [line | {"confidence": None} for line in lines]


def test_pipeline_video_file_matches_commentate_live(commentator, commentator_directory, video):
    assert type(commentator) is LiveCommentaryPipeline
    expected = json.loads(
        json.dumps([asdict(line) for line in commentate_live(video, commentator_directory)])
    )
    assert len(expected) > 2
    assert list(commentator(video, generate=True)) == expected


def test_pipeline_all_input_types_return_same_lines(commentator, video):
    lines, frames = drop_confidences(commentator(str(video))), read_frames(video, range(120))
    assert drop_confidences(commentator(video.read_bytes())) == lines
    assert drop_confidences(commentator(frames, fps=6)) == lines
    assert drop_confidences(commentator(iter(frames.repeat(2, 0)), fps=12)) == lines
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(drop_confidences, commentator([video, video]))) == [lines, lines]


def test_pipeline_row_roster_limits_player_names(commentator, video):
    rows = [
        {"video": str(video), "roster": [{"name": name, "team": None}]} for name in ("Bo Birch", "Ann Alder")
    ]
    names = [
        {name for line in lines for name in line["players"]}
        for lines in commentator(datasets.Dataset.from_list(rows))
    ]
    assert names == [{"Bo Birch"}, {"Ann Alder"}]


def test_pipeline_ball_option_overrides_tracker(commentator, video):
    assert drop_confidences(commentator(video, ball=np.full((120, 2), 0.1))) != drop_confidences(
        commentator(video)
    )


def test_pipeline_endless_frames_run_until_cancelled(commentator):
    reports, cancel = [], Event()
    lines = commentator(
        cycle(generate_block_frames(120)),
        fps=6,
        cancel=cancel,
        progress=lambda *report: reports.append(report),
    )
    first_line, second_line = islice(lines, 2)
    assert first_line["end_s"] < second_line["end_s"] == pytest.approx(reports[-1][0], abs=0.2)
    assert {total for _, total in reports} == {None}
    cancel.set()
    with pytest.raises(CancelledError):
        next(lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "fps=None"),
        ({"fps": 6, "roster": "roster.csv"}, "expected a list of names"),
        ({"fps": 6, "ball": np.full((9, 2), 300)}, "in fractions"),
        ({"fps": 6, "ball": np.zeros((2, 2))}, "has 2 rows"),
    ],
)
def test_pipeline_invalid_option_raises_input_error(commentator, options, message):
    with pytest.raises(InputError, match=message):
        list(commentator(generate_block_frames(9), **options))


def test_pipeline_dtype_and_device_map_load_working_model(commentator_directory, video):
    loaded_pipeline = pipeline(
        "live-commentary", model=commentator_directory, dtype="bfloat16", device_map="auto"
    )
    assert loaded_pipeline.model.dtype == torch.bfloat16
    assert next(loaded_pipeline(video))["text"]
