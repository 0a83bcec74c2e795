"""`courtside caption` and `courtside track` with only a video and the bundled models."""

import csv
import json
from itertools import chain

import numpy as np
import pytest
import torch

from benchmarks.footage import write_looped_video
from courtside.captioning import caption_video
from courtside.data.event_matching import match_events
from courtside.pretrained import load_bundled_finder, load_bundled_tracker
from courtside.rendering.title_cards import draw_title_cards
from courtside_core import Video, read_frames
from courtside_core.errors import OutputError
from courtside_core.video_writer import write_video
from dataset_scripts.badminton.track_files import read_tracks_file
from modeling_bfmd.shot_vocabulary import find_shot_types
from tests.utils import faults
from tests.utils.outputs import write_previous_output
from tests.utils.videos import corrupt_frame


def read_all_frames(path, size=None):
    with Video(path) as video:
        return [frame.pixels for frame in video.stream(size)]


def build_break_frames(frame_count):
    return draw_title_cards(frame_count, (360, 640), np.random.default_rng(99))


@pytest.mark.slow
def test_caption_broadcast_with_breaks_captions_only_rallies(cli, match, tmp_path):
    rally = read_all_frames(match.video)
    second_rally_frame = next(label["frame"] for label in match.shots if label["rally"] == 1) - 15
    parts = [
        build_break_frames(60),
        rally[:second_rally_frame],
        build_break_frames(90),
        rally[second_rally_frame:],
        build_break_frames(30),
    ]
    write_video(tmp_path / "broadcast.mp4", chain(*parts), 30, preset="ultrafast")
    assert cli("caption", tmp_path / "broadcast.mp4", "--out", tmp_path / "shots.jsonl").code == 0
    shots = [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]
    frames = [label["frame"] + 60 + 90 * label["rally"] for label in match.shots]
    assert [shot["frame"] for shot in shots] == pytest.approx(frames, abs=3)
    assert [(shot["rally"], shot["side"]) for shot in shots] == [
        (label["rally"], label["side"]) for label in match.shots
    ]
    assert all(find_shot_types(shot["text"]) == [shot["shot_type"]] for shot in shots)


@pytest.mark.slow
def test_caption_video_serve_after_short_pause_starts_rally(match):
    assert [shot.rally for shot in caption_video(match.video)] == [label["rally"] for label in match.shots]


@pytest.mark.slow
def test_caption_cut_without_pause_starts_rally(cli, match, tmp_path):
    rallies = [[label["frame"] for label in match.shots if label["rally"] == rally] for rally in (0, 1)]
    frames, end, start = read_all_frames(match.video), rallies[0][-1] + 14, rallies[1][0] - 8
    write_video(tmp_path / "joined.mp4", frames[:end] + frames[start:], 30, preset="ultrafast")
    assert cli("caption", tmp_path / "joined.mp4", "--out", tmp_path / "shots.jsonl").code == 0
    shots = [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]
    assert [shot["rally"] for shot in shots] == [label["rally"] for label in match.shots]


@pytest.mark.slow
@pytest.mark.parametrize("names", ["0016_001 0016_002 0016_003", "0016_001 0018_002 0012_003"])
def test_caption_video_concatenated_real_rallies_stay_separate(real_data, names, tmp_path):
    rallies = [
        read_all_frames(real_data / f"finebadminton/videos/{name}.mp4", (360, 640)) for name in names.split()
    ]
    write_video(tmp_path / "joined.mp4", chain(*rallies), 25, preset="ultrafast")
    shots, ends = list(caption_video(tmp_path / "joined.mp4")), np.cumsum(list(map(len, rallies)))
    assert [shot.rally for shot in shots] == [np.searchsorted(ends, shot.frame, "right") for shot in shots]
    assert shots[-1].rally == 2


def track_shuttle(tracker, path):
    with Video(path) as video:
        track = np.full((video.frame_count, 2), np.nan)
        for tracks in tracker.track_segments(video):
            track[tracks.frames] = tracks.shuttle * (640, 360)
    return track


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tracker_windows_and_bfloat16_match_full_frames_in_float32(match, device, tmp_path, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    write_video(tmp_path / "rally.mp4", read_frames(match.video, range(130)), 30, preset="ultrafast")
    optimized_track = track_shuttle(load_bundled_finder(torch.device(device)).tracker, tmp_path / "rally.mp4")
    monkeypatch.setattr("modeling_bfmd.detection.frame_detector._FULL_SEARCH_INTERVAL_S", 0)
    monkeypatch.setattr("modeling_bfmd.detection.frame_detector._CPU_HAS_BFLOAT16", False)
    reference_track = track_shuttle(load_bundled_finder(torch.device("cpu")).tracker, tmp_path / "rally.mp4")
    errors = np.linalg.norm(optimized_track - reference_track, axis=1)[np.isfinite(reference_track[:, 0])]
    assert len(errors) > 60 and (errors < 1).mean() > 0.95


def test_track_segments_yields_soon_after_cut(match, tmp_path):
    write_video(
        tmp_path / "cut.mp4",
        chain(read_frames(match.video, range(60)), build_break_frames(300)),
        30,
        preset="ultrafast",
    )
    frame_counts = []
    with Video(tmp_path / "cut.mp4") as video:
        first_segment = next(load_bundled_tracker().track_segments(video, frame_counts.append))
    assert first_segment.frames[-1] == pytest.approx(60, abs=5)
    assert frame_counts[-1] < 200


def test_track_rendered_video_matches_labels(cli, match, tmp_path):
    assert cli("track", match.video, "--out", tmp_path / "tracks.csv").code == 0
    with Video(match.video) as video, (tmp_path / "tracks.csv").open() as file:
        expected, rows = (
            read_tracks_file([match.shuttle, match.player_bbox], video),
            list(csv.DictReader(file)),
        )
    assert len(rows) == video.frame_count
    for name, points, tolerance_px in [
        ("shuttle", expected.shuttle, 5),
        ("top", expected.positions[:, 0], 12),
        ("bottom", expected.positions[:, 1], 12),
    ]:
        actual = np.array(
            [[float(rows[frame][f"{name}_{axis}"] or "nan") for axis in "xy"] for frame in expected.frames]
        )
        errors = np.linalg.norm(actual - points * (640, 360), axis=1)[np.isfinite(points[:, 0])]
        assert (errors < tolerance_px).mean() > 0.85, name


def test_track_court_without_flight_is_rejected(cli, match, tmp_path):
    write_video(tmp_path / "still.mp4", [read_frames(match.video, [0])[0]] * 60, 30, preset="ultrafast")
    result = cli("track", tmp_path / "still.mp4", "--out", tmp_path / "tracks.csv")
    assert (result.code, "only 0 s a flying shuttle" in result.err) == (9, True)
    assert not (tmp_path / "tracks.csv").exists()


def test_track_resumes_after_corrupt_frames(cli, match, tmp_path):
    video = tmp_path / "damaged.mp4"
    write_video(tmp_path / "once.mp4", read_frames(match.video, range(50)), 30, preset="ultrafast")
    corrupt_frame(write_looped_video(tmp_path / "once.mp4", video, 2), 25)
    assert cli("track", video, "--out", tmp_path / "tracks.csv").code == 0
    rows = csv.DictReader((tmp_path / "tracks.csv").read_text().splitlines())
    missing_frames = {int(row["frame"]) for row in rows if not row["top_x"]}
    assert missing_frames >= set(range(25, 50)) and missing_frames.isdisjoint([*range(20), *range(58, 90)])


@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (4, 30), (12, 1), (12, 2), (49, 240)])
def test_caption_extreme_length_or_frame_rate_is_rejected(cli, match, tmp_path, frames, fps):
    write_video(tmp_path / "odd.mp4", read_frames(match.video, range(frames)), fps, preset="ultrafast")
    result = cli("caption", tmp_path / "odd.mp4")
    assert (result.code, result.out, "10 frames a second" in result.err) == (9, "", True)


@pytest.mark.slow
def test_track_kill_or_full_disk_keeps_previous_output_and_rerun_matches(match, tmp_path):
    # The CSV is written almost instantly; rendering the overlay leaves time to kill the process.
    csv_path, overlay_path = tmp_path / "tracks.csv", tmp_path / "drawn.mp4"
    command = ("track", match.video, "--out", csv_path, "--out", overlay_path)
    assert faults.run_with_faults(*command).code == 0
    expected_csv = csv_path.read_text()
    write_previous_output(csv_path)
    overlay_path.unlink()
    assert (
        faults.run_with_faults(*command, kill_when=lambda: len(list(tmp_path.glob("[!.]*"))) > 1).code == -9
    )
    assert csv_path.read_text() in ("earlier", expected_csv) and not overlay_path.exists()
    write_previous_output(csv_path)
    disk_full_result = faults.run_with_faults(*command, max_file_bytes=4000)
    assert (disk_full_result.code, "Traceback" in disk_full_result.err, csv_path.read_text()) == (
        OutputError.exit_code,
        False,
        "earlier",
    )
    assert faults.run_with_faults(*command).code == 0
    expected_paths = {csv_path, overlay_path, tmp_path / ".tracks.csv.sha256"}
    assert (csv_path.read_text(), set(tmp_path.iterdir())) == (expected_csv, expected_paths)


def test_caption_video_without_rally_is_rejected_with_reason(cli, match, tmp_path):
    static_frame = read_frames(match.video, [0])[0]
    videos = {
        "never shows a badminton court": build_break_frames(60),
        "is upright": [static_frame.swapaxes(0, 1)] * 5,
        "No rally was found": [static_frame] * 60,
    }
    for message, frames in videos.items():
        write_video(tmp_path / "video.mp4", frames, 30, preset="ultrafast")
        result = cli("caption", tmp_path / "video.mp4", "--out", tmp_path / "shots.srt")
        assert (result.code, message in result.err, "singles" in result.err) == (9, True, True), result.err
        assert not (tmp_path / "shots.srt").exists()


@pytest.mark.parametrize(
    ("command", "name"), [("caption", "dpbp_PLAY_5.mp4"), ("track", "nbavision_sample2.mov")]
)
def test_caption_and_track_basketball_is_rejected(cli, real_data, command, name, tmp_path):
    result = cli(command, real_data / "nba_clips" / name, "--out", tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    assert (result.code, result.out, "another sport" in result.err) == (9, "", True)


@pytest.mark.slow
def test_caption_doubles_is_rejected(cli, real_data, tmp_path):
    """Simulate doubles by overlaying two real rallies of one match; the test data has no doubles."""
    first, second = (
        np.array(read_all_frames(real_data / f"finebadminton/videos/0018_00{n}.mp4", (360, 640))[:200])
        for n in (1, 3)
    )
    static_frame = np.median(np.concatenate([first[::20], second[::20]]), axis=0).astype(np.int16)
    overlaid_frames = (
        np.where((np.abs(a - static_frame).sum(-1) > np.abs(b - static_frame).sum(-1))[..., None], a, b)
        for a, b in zip(first, second, strict=True)
    )
    write_video(tmp_path / "doubles.mp4", overlaid_frames, 25, preset="ultrafast")
    result = cli("caption", tmp_path / "doubles.mp4")
    assert (result.code, result.out, "shows doubles" in result.err) == (9, "", True)


def test_caption_video_real_rally_matches_labeled_hits(real_data):
    rallies = json.loads((real_data / "finebadminton" / "annotations_en.json").read_text())
    rally = next(rally for rally in rallies if rally["video"] == "0018_001.mp4")
    label_frames = [hit["hit_frame"] - rally["start_frame"] for hit in rally["hitting"]]
    shots = list(caption_video(real_data / "finebadminton" / "videos" / rally["video"]))
    pairs = match_events([shot.frame for shot in shots], label_frames, 3)
    assert 2 * len(pairs) / (len(shots) + len(label_frames)) >= 0.85
    assert all(
        shots[shot_index].side == rally["hitting"][label_index]["hitter"] for shot_index, label_index in pairs
    )
