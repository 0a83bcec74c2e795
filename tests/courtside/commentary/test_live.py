"""`courtside commentate --model` and `commentate_live` on files and loopback streams."""

import json
import os
import subprocess
import sys
from contextlib import closing
from itertools import islice
from threading import Event, Thread

import numpy as np
import pytest
import srt
from transformers import AutoModel, AutoProcessor

from courtside.commentary import live
from courtside.commentary.labeled_period import commentate_period
from courtside.commentary.live import Commentator, commentate_live, load_commentator
from courtside.commentary.sport_validation import reject_badminton_video
from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY
from courtside.progress import create_progress_bar
from courtside.rendering import render_badminton
from courtside_core.errors import InputError, NoPlayError
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.basketball.ball_tables import read_ball_table
from modeling_nbastream.streaming.commentary_stream import CommentaryStream
from tests.utils import faults
from tests.utils.nba_fixtures import commentator as commentator
from tests.utils.nba_fixtures import saved_commentator_directory as saved_commentator_directory
from tests.utils.outputs import write_previous_output
from tests.utils.stream_servers import open_unresponsive_server, serve_http, serve_udp, write_playlist
from tests.utils.tiny_commentator import (
    build_tiny_commentator,
    generate_block_frames,
    get_comparable_fields,
    stream_frames,
)

WITHOUT_COURTSIDE = """
import json, sys
for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_nbastream"):
    sys.modules[package] = None
import numpy
from transformers import AutoModel, AutoProcessor

model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
processor = AutoProcessor.from_pretrained(sys.argv[1], trust_remote_code=True)
with model.stream(processor) as stream:
    lines = stream.push(numpy.load(sys.argv[2])) + stream.flush()
print(json.dumps([[line.end_s, line.text] for line in lines]))
"""


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("game") / "game.mp4"
    write_video(path, generate_block_frames(120).repeat(2, 0), 12)
    return path


@pytest.fixture(scope="module")
def expected_lines(video_path, saved_commentator_directory):
    with Video(video_path) as video:
        actual_lines = stream_frames(
            load_commentator(saved_commentator_directory), video.read(range(0, 240, 2))
        )
    assert len(actual_lines) >= 4
    return actual_lines


def test_commentate_command_video_file_prints_and_writes_each_line(
    cli, video_path, saved_commentator_directory, expected_lines, tmp_path
):
    run = cli(
        "commentate",
        video_path,
        "--model",
        saved_commentator_directory,
        "--out",
        tmp_path / "a.jsonl",
        "--out",
        tmp_path / "a.srt",
    )
    assert run.code == 0
    assert [printed_line.split("s  ", 1)[1] for printed_line in run.out.splitlines()] == [
        line.text for line in expected_lines
    ]
    rows = [json.loads(row) for row in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [(row["start_s"], row["end_s"], row["event_type"]) for row in rows] == [
        (line.start_s, line.end_s, line.event_type) for line in expected_lines
    ]
    first_cue = next(srt.parse((tmp_path / "a.srt").read_text()))
    assert first_cue.start.total_seconds() == pytest.approx(expected_lines[0].end_s, abs=2e-3)


def test_commentate_live_hls_stream_matches_file(
    video_path, saved_commentator_directory, expected_lines, tmp_path
):
    write_playlist(video_path, tmp_path)
    with serve_http(tmp_path) as host:
        assert get_comparable_fields(
            commentate_live(f"{host}/game.m3u8", saved_commentator_directory)
        ) == get_comparable_fields(expected_lines)


def test_commentate_command_stalled_source_times_out_and_keeps_lines(
    cli, video_path, saved_commentator_directory, expected_lines, tmp_path
):
    write_playlist(video_path, tmp_path, hls_time="100")
    with serve_udp((tmp_path / "game0.ts").read_bytes(), duration_s=3) as url:
        run = cli(
            "commentate",
            url,
            "--model",
            saved_commentator_directory,
            "--timeout",
            1,
            "--out",
            tmp_path / "a.jsonl",
        )
    assert (run.code, "No video frame" in run.err) == (4, True)
    rows = [json.loads(row) for row in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [(row["end_s"], row["text"]) for row in rows] == [
        (line.end_s, line.text) for line in expected_lines
    ]


def test_commentate_live_idle_source_yields_finished_line(
    video_path, saved_commentator_directory, expected_lines, tmp_path, monkeypatch
):
    write_playlist(video_path, tmp_path, hls_time="100")
    os.mkfifo(pipe := tmp_path / "pipe")
    commentator, write_line, progress_s = (
        load_commentator(saved_commentator_directory),
        CommentaryStream._write_line,
        [],
    )
    source_idle, lines_received = Event(), Event()
    expected = [line for line in expected_lines if line.end_s < 18]

    def write_line_slowly(stream, event, trigger_s):
        if event.end_s >= expected[-1].end_s - 0.01:
            source_idle.wait(10)
        return write_line(stream, event, trigger_s)

    def record_progress(seconds):
        progress_s.append(seconds)
        if seconds > 18 and progress_s[-3:] == [seconds] * 3:
            source_idle.set()

    def send_video():
        with pipe.open("wb") as pipe_file:
            pipe_file.write((tmp_path / "game0.ts").read_bytes())
            pipe_file.flush()
            lines_received.wait(20)
        progress_s.append(None)

    monkeypatch.setattr(CommentaryStream, "_write_line", write_line_slowly)
    (sender := Thread(target=send_video)).start()
    with closing(commentate_live(pipe, commentator, timeout_s=30, progress=record_progress)) as line_stream:
        actual_lines = list(islice(line_stream, len(expected)))
    was_open = None not in progress_s
    lines_received.set()
    sender.join()
    assert (get_comparable_fields(actual_lines), source_idle.is_set(), was_open) == (
        get_comparable_fields(expected),
        True,
        True,
    )


def test_commentate_command_source_without_data_times_out(cli, saved_commentator_directory):
    with open_unresponsive_server() as host:
        assert (
            cli(
                "commentate",
                f"http://{host}/game.m3u8",
                "--model",
                saved_commentator_directory,
                "--timeout",
                0.3,
            ).code
            == 4
        )


def test_commentate_command_keyboard_interrupt_writes_pending_lines(
    cli, video_path, saved_commentator_directory, expected_lines, tmp_path, monkeypatch
):
    commit_event, commit_results = CommentaryStream.commit_event, []

    def commit_then_interrupt(stream, event):
        commit_results.append(commit_event(stream, event))
        if len(commit_results) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(CommentaryStream, "commit_event", commit_then_interrupt)
    run = cli("commentate", video_path, "--model", saved_commentator_directory, "--out", tmp_path / "a.jsonl")
    assert (run.code, "Traceback" in run.err) == (130, False)
    rows = (tmp_path / "a.partial.jsonl").read_text().splitlines()
    assert [json.loads(row)["text"] for row in rows] == [line.text for line in expected_lines[:2]]


def test_commentate_command_badminton_model_is_rejected(cli, video_path):
    run = cli("commentate", video_path, "--model", WEIGHTS_DIRECTORY / STARTER)
    assert (run.code, "expected a streaming basketball model" in run.err) == (5, True)


@pytest.mark.parametrize("part", ["localizer", "generator"])
def test_commentate_command_single_stage_checkpoint_is_rejected(
    cli, video_path, saved_commentator_directory, tmp_path, part
):
    getattr(load_commentator(saved_commentator_directory).model, part).save_pretrained(tmp_path)
    run = cli("commentate", video_path, "--model", tmp_path)
    assert (run.code, "is one stage of a streaming model" in run.err) == (5, True)


def test_commentate_command_badminton_video_is_rejected(cli, saved_commentator_directory, tmp_path):
    (video,) = render_badminton(tmp_path / "package", seed=5, matches=1, rallies=1).glob("videos/*/*.mp4")
    run = cli("commentate", video, "--model", saved_commentator_directory, "--out", tmp_path / "a.srt")
    assert (run.code, run.out, "shows badminton; expected basketball" in run.err) == (9, "", True)
    assert not list(tmp_path.glob("*.srt"))


@pytest.mark.slow
def test_reject_badminton_video_real_clips_rejects_only_badminton(real_data):
    clips = sorted(real_data.glob("nba_clips/*.m*"))
    assert [reject_badminton_video(Video(clip)) for clip in clips] == [None] * 7
    with pytest.raises(NoPlayError):
        reject_badminton_video(Video(real_data / "shuttle_rallies/00002.mp4"))


def test_commentate_command_video_file_completes_progress_bar(
    cli, video_path, saved_commentator_directory, monkeypatch
):
    bars = []
    monkeypatch.setattr(
        live,
        "create_progress_bar",
        lambda *arguments: bars.append(create_progress_bar(*arguments)) or bars[0],
    )
    assert cli("commentate", video_path, "--model", saved_commentator_directory, "--no-generator").code == 0
    assert [(bar.n, bar.total) for bar in bars] == [(20, 20)]


@pytest.mark.slow
def test_commentate_command_kill_or_full_disk_keeps_previous_output(
    cli, video_path, saved_commentator_directory, expected_lines, tmp_path
):
    output_path, partial_path = tmp_path / "a.jsonl", tmp_path / "a.partial.jsonl"
    write_previous_output(output_path)
    command = "commentate", video_path, "--model", saved_commentator_directory, "--out", output_path
    killed_run = faults.run_with_faults(
        *command, kill_when=lambda: partial_path.exists() and partial_path.stat().st_size
    )
    assert (killed_run.code, output_path.read_text()) == (-9, "earlier")
    assert json.loads(partial_path.read_text().splitlines()[0])["text"] == expected_lines[0].text
    disk_full_run = faults.run_with_faults(*command, max_file_bytes=300)
    assert (disk_full_run.code, "Traceback" in disk_full_run.err, output_path.read_text()) == (
        6,
        False,
        "earlier",
    )
    assert cli(*command).code == 0
    assert [json.loads(row)["text"] for row in output_path.read_text().splitlines()] == [
        line.text for line in expected_lines
    ]


def test_commentate_period_true_windows_match_streamed_lines(
    video_path, saved_commentator_directory, expected_lines
):
    windows = [(line.start_s, line.end_s) for line in reversed(expected_lines)]
    result = commentate_period(
        load_commentator(saved_commentator_directory),
        video_path,
        roster=None,
        true_windows=windows,
        shuffle_seed=0,
    )
    assert (
        get_comparable_fields(result.streamed)
        == get_comparable_fields(expected_lines)
        == get_comparable_fields(reversed(result.on_true_windows))
    )
    assert (result.statistics.frames, result.statistics.generated) == (120, len(expected_lines))
    assert [(line.start_s, line.end_s) for line in result.on_shuffled_windows] == windows


def test_commentate_period_low_frame_rate_classifies_true_windows(commentator, tmp_path):
    write_video(tmp_path / "slow.mp4", generate_block_frames(24), 1)
    windows = [(end_s - 5.0, float(end_s)) for end_s in range(6, 23)]
    result = commentate_period(
        Commentator(*commentator), tmp_path / "slow.mp4", roster=None, true_windows=windows
    )
    model, processor = commentator
    with Video(tmp_path / "slow.mp4") as video, model.stream(processor) as stream:
        for frame in video.stream():
            stream.push(frame.pixels, frame.time_s)
            if (window := (frame.time_s - 5, frame.time_s)) in windows:
                expected = stream.events.classify_window(*window)
                line = result.on_true_windows[windows.index(window)]
                assert line.confidence == pytest.approx(expected.confidence, abs=2e-3)
    assert [(line.start_s, line.end_s) for line in result.on_true_windows] == windows


def test_commentate_live_ball_table_replaces_tracker(video_path, tmp_path):
    commentator = build_tiny_commentator(ball_source="file", tracker_config=None, anchors=["ball"])
    positions = np.random.default_rng(0).integers(10, 60, (240, 2))
    (tmp_path / "ball.csv").write_text(
        "Frame;Ball X;Ball Y\r\n"
        + "".join(f"{frame_index};{x},0;{y}\r\n" for frame_index, (x, y) in enumerate(positions))
    )
    model, processor = commentator
    with Video(video_path) as video, model.stream(processor) as stream:
        expected = stream.push(video.read(range(0, 240, 2)), points=positions[::2, None] / (96, 64))
    assert get_comparable_fields(
        commentate_live(video_path, Commentator(*commentator), ball=tmp_path / "ball.csv")
    ) == get_comparable_fields(expected)
    assert expected
    with pytest.raises(InputError, match="has no ball table"):
        commentate_period(Commentator(*commentator), video_path, roster=None, true_windows=[])


def test_read_ball_table_sparse_rows_expire_after_row_interval(tmp_path):
    (tmp_path / "ball.csv").write_text("frame,ball_x,ball_y\n2,10,20\n4,,\n6,30,40\n20,50,60\n")
    track = read_ball_table(tmp_path / "ball.csv", (100, 100))
    expected = [np.nan, 0.1, 0.1, np.nan, 0.3, np.nan, 0.5]
    np.testing.assert_allclose(track.get_points([1, 2, 3, 5, 7, 8, 20])[:, 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,ball_x,ball_y\n900,10,10\n", "row 2: frame 900 is outside the video"),
        ("frame,ball_x,ball_y\n1,0.5,0.5\n", "expected pixels"),
        ("frame,ball_x,ball_y\n1,500,50\n", "far outside the frame"),
        ("frame,ball_x,ball_y\n1,5,5\n1,9,9\n", "also on row 2"),
        ("frame,ball_x\n1,5\n", "only one of the columns"),
        ("frame,ball_x,ball_y\n", "has no rows"),
    ],
)
def test_read_ball_table_invalid_table_raises_input_error(video_path, tmp_path, text, message):
    (tmp_path / "ball.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_ball_table(tmp_path / "ball.csv", (64, 96), Video(video_path))


def test_auto_classes_saved_model_load_identical_model(saved_commentator_directory):
    loaded_commentator = (
        AutoModel.from_pretrained(saved_commentator_directory),
        AutoProcessor.from_pretrained(saved_commentator_directory),
    )
    original_commentator = build_tiny_commentator(generator=True)
    for model, _ in (loaded_commentator, original_commentator):
        model.config.use_fact_check = False
    assert (
        stream_frames(loaded_commentator, generate_block_frames(60))
        == stream_frames(original_commentator, generate_block_frames(60))
        != []
    )


@pytest.mark.slow
def test_saved_model_without_courtside_streams_same_lines(saved_commentator_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    np.save(tmp_path / "frames.npy", generate_block_frames(60))
    command = [sys.executable, "-c", WITHOUT_COURTSIDE, saved_commentator_directory, tmp_path / "frames.npy"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == [
        [line.end_s, line.text]
        for line in stream_frames(load_commentator(saved_commentator_directory), generate_block_frames(60))
    ]
