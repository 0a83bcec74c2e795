"""End-to-end commentary with OCR, compared with the renderer's true event times."""

import json

import pytest

from courtside_core.records import Commentary
from courtside_core.writers import read_records

pytestmark = pytest.mark.slow


def compute_aligned_fraction(cli, video, log, output_path):
    assert cli("commentate", video, "--pbp", log, "--out", output_path).code == 0
    lines = read_records(output_path, Commentary)
    events = json.loads(video.with_suffix(".json").read_text(encoding="utf-8"))
    assert len(events) >= 5
    return sum(
        any(
            line.text == event["caption"]
            and max(abs(line.start_s - event["start_time"]), abs(line.end_s - event["end_time"])) <= 1
            for line in lines
        )
        for event in events
    ) / len(events)


def test_commentate_rendered_real_log_is_within_one_second(cli, real_data, tmp_path):
    log = real_data / "nba_pbp" / "v3_0022400001.json"
    options = ["--pbp", log, "--period", 2, "--minutes", 3, "--fps", 10]
    assert cli("render", "basketball", tmp_path / "out", *options).code == 0
    video = tmp_path / "out" / "0022400001" / "Q2.mp4"
    assert compute_aligned_fraction(cli, video, log, tmp_path / "lines.jsonl") >= 0.98


def test_commentate_rendered_synthetic_game_is_within_one_second(cli, tmp_path):
    assert cli("render", "basketball", tmp_path / "out", "--games", 1, "--minutes", 2, "--fps", 10).code == 0
    (video,) = (tmp_path / "out").glob("*/Q1.mp4")
    assert (
        compute_aligned_fraction(cli, video, video.with_name("playbyplay.json"), tmp_path / "lines.jsonl")
        >= 0.98
    )
