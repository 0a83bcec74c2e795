"""Tests for hit lists, tracks and ball tables in spreadsheet dialects, up to `courtside caption`."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from courtside_core.errors import InputError
from courtside_core.video.reader import Video
from dataset_scripts.badminton.hit_files import read_hits
from dataset_scripts.badminton.track_files import read_tracks_file
from dataset_scripts.basketball.ball_tables import read_ball_table
from tests.utils.bfmd_package import build_mark, build_task, write_clip
from tests.utils.table_files import FORMAT_VARIANTS, write_spreadsheet_csv
from tests.utils.tiny_captioner import build_tiny_captioner

FRAME_COUNT, SIZE = 1900, (64, 36)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    with Video(write_clip(tmp_path_factory.mktemp("users") / "clip.mp4", FRAME_COUNT)) as opened_video:
        yield opened_video


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    model, processor = build_tiny_captioner()
    model.generation_config.max_length = 2
    for part in (model, processor):
        part.save_pretrained(tmp_path_factory.getbasetemp() / "tiny-captioner")
    return tmp_path_factory.getbasetemp() / "tiny-captioner"


@pytest.fixture
def caption(cli, video, model, tmp_path):
    def run_caption(*options):
        result = cli("caption", video.path, "--model", model, "--out", tmp_path / "shots.jsonl", *options)
        assert result.code == 0, result.err
        return [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]

    return run_caption


def test_caption_unsorted_duplicate_and_boundary_hits_are_normalized(caption, tmp_path):
    rows = [{"time_s": round(frame / 30, 3), "side": "top"} for frame in (1899, 2, 1888, 0, 2)]
    shots = caption("--hits", write_spreadsheet_csv(tmp_path / "hits.csv", rows))
    assert [(shot["frame"], shot["side"]) for shot in shots] == [
        (frame, "top") for frame in (0, 2, 1888, 1899)
    ]


def test_caption_hit_outside_video_raises_without_output(cli, video, model, tmp_path):
    hits, output_path = (
        write_spreadsheet_csv(tmp_path / "hits.csv", [{"frame": 5}, {"frame": FRAME_COUNT}], {"title"}),
        tmp_path / "a.srt",
    )
    result = cli("caption", video.path, "--model", model, "--hits", hits, "--out", output_path)
    assert (result.code, "hits.csv, row 5: frame 1900 is outside" in result.err, output_path.exists()) == (
        3,
        True,
        False,
    )


@pytest.mark.parametrize(("label_fps", "frames"), [(24, [0, 60, 1800]), (60, [0, 24, 720])])
def test_caption_label_studio_export_uses_label_fps(caption, video, tmp_path, label_fps, frames):
    (tmp_path / "export.json").write_text(
        json.dumps([build_task([build_mark("smash", frame) for frame in (1, 49, 1441)], video.path.name)])
    )
    assert [
        shot["frame"] for shot in caption("--hits", tmp_path / "export.json", "--label-fps", label_fps)
    ] == frames


def test_caption_spreadsheet_tracks_set_hitter_position(caption, tmp_path):
    points = {"top_x": 20.5, "top_y": 10.5, "bottom_x": 40.5, "bottom_y": 30.5}
    tracks = write_spreadsheet_csv(
        tmp_path / "tracks.csv", [{"frame": frame, **points} for frame in range(60)]
    )
    hits = write_spreadsheet_csv(
        tmp_path / "hits.csv", [{"frame": 20, "side": "top"}, {"frame": 40, "side": "near"}]
    )
    positions = [(shot["x"], shot["y"]) for shot in caption("--hits", hits, "--tracks", tracks)]
    assert_allclose(positions, [(20.5, 10.5), (40.5, 30.5)], atol=0.1)


_FRAME_LISTS = st.lists(st.integers(0, FRAME_COUNT - 1), min_size=1, max_size=4, unique=True)


@given(frames=_FRAME_LISTS, column=st.sampled_from(["frame", "time_s"]), variants=FORMAT_VARIANTS)
def test_read_hits_any_dialect_returns_same_hits(video, frames, column, variants):
    rows = [
        {column: frame if column == "frame" else round(frame / 30, 3), "side": "top", "player": "Ng; Z., Jr."}
        for frame in frames
    ]
    hits = read_hits(write_spreadsheet_csv(video.path.with_name("hits.csv"), rows, variants), video)
    assert [(hit.frame, hit.side, hit.player) for hit in hits] == [
        (frame, "top", "Ng; Z., Jr.") for frame in sorted(frames)
    ]


@given(frames=_FRAME_LISTS, decimals=st.integers(0, 5), variants=FORMAT_VARIANTS)
def test_read_tracks_file_any_dialect_returns_same_points(video, frames, decimals, variants):
    points = {frame: [round(2 + frame / 61, decimals), round(30 - frame / 71, decimals)] for frame in frames}
    rows = [
        {"frame": frame, "shuttle_x": x, "shuttle_y": y, "ball_x": x, "ball_y": y}
        for frame, (x, y) in points.items()
    ]
    path = write_spreadsheet_csv(video.path.with_name("tracks.csv"), rows, variants)
    tracks, ball = read_tracks_file(path, video), read_ball_table(path, SIZE[::-1], video)
    assert tracks.frames.tolist() == ball.frames.tolist() == sorted(frames)
    for actual in (tracks.shuttle, ball.points[:, 0]):
        assert_allclose(actual * SIZE, [points[frame] for frame in sorted(frames)], atol=1e-4)


_CELLS = st.sampled_from(["", "0", "1", "7", "0.5", "-3", "1e308", "1e12", "1.234", "nan", "x", "²", '"1,5"'])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    header=st.sampled_from(
        ["frame,x,y,ball", "frame,top_nose_x,top_nose_y,top_nose_score", "frame,x,y,format_version"]
    ),
    rows=st.lists(st.lists(_CELLS, min_size=3, max_size=4).map(",".join), max_size=3),
)
def test_read_tracks_file_random_table_returns_valid_points_or_input_error(video, header, rows):
    (path := video.path.with_name("tracks.csv")).write_text("\n".join([header, *rows]), encoding="utf-8")
    try:
        tracks = read_tracks_file(path, video)
    except InputError as error:
        assert "tracks.csv" in str(error)
    else:
        assert not (np.abs(tracks.shuttle) > 1.2).any()
