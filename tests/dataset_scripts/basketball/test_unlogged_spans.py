"""A video span that the log lacks yields neither negative examples nor false positives."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from courtside.evaluation.basketball.predicted_events import PredictedEvent
from courtside.evaluation.basketball.recordings import load_recordings
from courtside.evaluation.basketball.timing import match_recordings
from courtside.training.commentary.localizer_stage import build_step_labels
from courtside.training.commentary.observation_cache import CachedPeriod
from courtside_core.video_writer import write_video
from dataset_scripts.basketball.nba_pbp import convert_nba_pbp
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.folder import open_dataset
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.layers.losses import IGNORE_INDEX


@pytest.fixture(scope="module")
def dataset_path(tmp_path_factory):
    """A dataset of 90 s of play, whose log ends with a basket at 30 s. That event ends at 32 s."""
    directory = tmp_path_factory.mktemp("unlogged")
    video, clock, log = (directory / name for name in ("game.mp4", "clock.csv", "log.csv"))
    write_video(video, [np.zeros((16, 16, 3), np.uint8)] * 91, 1)
    clock.write_text(
        "time_s,period,clock_s\n" + "".join(f"{time_s},1,{720 - time_s}\n" for time_s in range(91))
    )
    log.write_text("period,clock,description\n1,11:50,Ball Layup (2 PTS)\n1,11:30,Quill Layup (2 PTS)\n")
    convert_nba_pbp(log, directory / "dataset", video=video, clock=clock)
    return directory / "dataset"


def test_build_step_labels_unlogged_span_is_ignored(dataset_path):
    (period,) = load_periods(dataset_path, "train")
    assert period.unlogged_spans == ((34, 90),)
    config = NbaStreamConfig()
    steps = np.round(np.array([12, 20, 32, 35, 80]) * config.rate_hz)
    labels = build_step_labels(CachedPeriod(period, Path(), 0), steps, config)
    assert labels["endings"].tolist() == [1, 0, 1, IGNORE_INDEX, IGNORE_INDEX]


def test_match_recordings_prediction_in_unlogged_span_is_not_counted(dataset_path):
    (recording,) = load_recordings(open_dataset(dataset_path), "train")
    predictions = [PredictedEvent(end_s - 4, end_s, "") for end_s in (12, 20, 32, 60)]
    assert match_recordings([predictions], [recording]).response_counts.sum() == 3
    assert match_recordings([predictions], [replace(recording, unlogged_spans=())]).response_counts.sum() == 4
