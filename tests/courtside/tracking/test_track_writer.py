import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

from courtside.tracking import write_tracks
from courtside.tracking.overlay import PLAYER_COLORS, SHUTTLE_COLOR
from courtside_core.errors import InputError, NoPlayError, OutputError, VideoError
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from dataset_scripts.badminton.track_files import read_tracks_file
from tests.utils.outputs import write_previous_output
from tests.utils.videos import decode_all_frames, find_beep_time_s, read_frame_numbers, write_numbered_video


def build_segment(video, start, stop, has_poses=False):
    """Return a shuttle moving right along y = 0.6. The top player's pose has one bone, a vertical thigh."""
    frames = np.arange(start, stop)
    shuttle = np.column_stack([0.3 + frames / 100, np.full(len(frames), 0.6)])
    positions = np.tile([[0.5, 0.7], [0.75, 0.9]], (len(frames), 1, 1))
    poses = np.full((len(frames), 2, 17, 3), np.nan)
    poses[:, 0, [11, 13]] = [[0.9, 0.6, 0.75], [0.9, 0.8, 0.5]]
    return Tracks(frames, video.times_s[frames], shuttle, positions, poses if has_poses else None)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_write_tracks_csv_has_every_frame_in_source_pixels(video, tmp_path, monkeypatch):
    monkeypatch.setattr("courtside.tracking.track_writer._BLOCK_FRAMES", 7)
    assert (
        write_tracks(tmp_path / "t.csv", [build_segment(video, 10, 20), build_segment(video, 30, 35)], video)
        == 15
    )
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines[0] == (
        "frame,shuttle_x,shuttle_y,top_x,top_y,bottom_x,bottom_y,"
        "time_s,frame_width,frame_height,video_duration_s,format_version"
    )
    assert lines[10:12] == [
        "9,,,,,,,0.3000,320,180,2.0000,1",
        "10,128.0,108.0,160.0,126.0,240.0,162.0,0.3333,320,180,2.0000,1",
    ]
    rows = read_rows(tmp_path / "t.csv")
    assert [int(row["frame"]) for row in rows] == list(range(60))
    assert [int(row["frame"]) for row in rows if row["top_x"]] == [*range(10, 20), *range(30, 35)]


def test_write_tracks_poses_round_trip(video, tmp_path):
    tracks = build_segment(video, 0, 60, has_poses=True)
    write_tracks(tmp_path / "t.csv", [tracks], video)
    row = read_rows(tmp_path / "t.csv")[0]
    assert [row[f"top_left_knee_{part}"] for part in ("x", "y", "score")] == ["288.0", "144.0", "0.50"]
    reloaded_tracks = read_tracks_file(tmp_path / "t.csv", video)
    for cue in ("shuttle", "positions", "poses"):
        assert_allclose(getattr(reloaded_tracks, cue), getattr(tracks, cue), atol=1e-3)


def test_write_tracks_overlay_draws_tracks_and_keeps_timestamps_and_audio(tmp_path):
    times_s = np.cumsum([0] + [0.02, 0.05] * 8).tolist()
    source = write_numbered_video(
        tmp_path / "in.mp4", times_s=times_s, size=(720, 800), audio_codec="aac", beep_s=0.3
    )
    with Video(source) as video:
        write_tracks(tmp_path / "out.mp4", [build_segment(video, 2, 15, has_poses=True)], video)
    frames = decode_all_frames(tmp_path / "out.mp4")

    def has_color(frame, x, y, color):
        patch = frames[frame, round(y) - 2 : round(y) + 3, round(x) - 2 : round(x) + 3]
        return np.abs(patch.astype(int) - color).max(axis=-1).min() < 90

    assert read_frame_numbers(frames) == list(range(17))
    assert_allclose(Video(tmp_path / "out.mp4").times_s, times_s, atol=1e-4)
    assert find_beep_time_s(tmp_path / "out.mp4") == pytest.approx(0.3, abs=0.03)
    assert has_color(14, 0.44 * 800, 0.6 * 720 - 9, SHUTTLE_COLOR), "the ring"
    assert has_color(14, 0.4 * 800, 0.6 * 720, SHUTTLE_COLOR), "the trail"
    assert not has_color(14, 0.33 * 800, 0.6 * 720, SHUTTLE_COLOR), "the trail is short"
    assert has_color(14, 0.9 * 800, 0.7 * 720, PLAYER_COLORS[0]), "the thigh"
    assert [has_color(frame, 600, 0.9 * 720 + 7, PLAYER_COLORS[1]) for frame in (1, 2, 14, 15)] == [
        0,
        1,
        1,
        0,
    ]


def test_write_tracks_failure_keeps_previous_output_and_partial_rows(video, tmp_path):
    def yield_then_fail():
        yield build_segment(video, 0, 5)
        assert len(read_rows(tmp_path / "t.partial.csv")) == 5
        raise VideoError("damaged")

    write_previous_output(tmp_path / "t.csv")
    with pytest.raises(VideoError):
        write_tracks([tmp_path / "t.csv", tmp_path / "t.mp4"], yield_then_fail(), video)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["t.csv", "t.partial.csv"]
    assert (tmp_path / "t.csv").read_text() == "earlier"
    assert len(read_rows(tmp_path / "t.partial.csv")) == 5


def test_write_tracks_validates_outputs_before_reading_tracks(video, tmp_path):
    segments = iter([build_segment(video, 0, 5)])
    for path, message in [(video.path, "overwrite the input"), (tmp_path / "t.srt", r"one of \.csv, \.mp4")]:
        with pytest.raises(OutputError, match=message):
            write_tracks(path, segments, video)
    assert len(list(segments)) == 1


def test_write_tracks_empty_or_inconsistent_segments_raise(video, tmp_path):
    with pytest.raises(NoPlayError, match="No shuttle and no player"):
        write_tracks(tmp_path / "t.csv", [build_segment(video, 0, 0)], video)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="expected ascending frames from 20"):
        write_tracks(tmp_path / "t.csv", [build_segment(video, 10, 20), build_segment(video, 19, 25)], video)
    with pytest.raises(InputError, match="Only some segments have poses"):
        write_tracks(
            tmp_path / "t.csv",
            [build_segment(video, 0, 5), build_segment(video, 5, 9, has_poses=True)],
            video,
        )


def test_track_converts_and_draws_track_file(cli, video, tmp_path):
    track_path = tmp_path / "ball.csv"
    track_path.write_text("Frame,Ball,x,y\n7,1,0.5,0.25\n")
    result = cli(
        "track", video.path, "--tracks", track_path, "--out", tmp_path / "t.csv", "--out", tmp_path / "t.mp4"
    )
    assert (result.code, result.out) == (0, "")
    assert "7,160.0,45.0,,,,,0.2333,320,180,2.0000,1" in (tmp_path / "t.csv").read_text().splitlines()
    assert len(decode_all_frames(tmp_path / "t.mp4")) == 60
    assert cli("track", video.path, "--tracks", track_path, "--out", track_path).code == OutputError.exit_code


def test_track_empty_tracks_or_detector_without_full_cues_fails(cli, video, tmp_path):
    track_path = tmp_path / "ball.csv"
    track_path.write_text("Frame,Ball,x,y\n7,0,0,0\n")
    arguments = ("track", video.path, "--tracks", track_path, "--out", tmp_path / "t.csv")
    result = cli(*arguments)
    assert result.code == 9 and "No shuttle and no player" in result.err
    result = cli(*arguments, "--detector", "some/detector")
    assert result.code == 3 and "Add --cues full" in result.err
    assert list(tmp_path.iterdir()) == [track_path]
