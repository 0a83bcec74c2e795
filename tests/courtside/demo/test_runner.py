"""Tests of `DemoRunner`, without the page."""

import json
import logging
import os
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import av
import pytest
from tqdm import tqdm

from courtside.captioning import load_captioner
from courtside.commentary.live import commentate_live, load_commentator
from courtside.demo.runner import DemoRunner
from courtside.demo.workspace import RETENTION_S, DemoWorkspace
from courtside_core.video.reader import Video
from tests.utils.playlists import build_concat_playlist, build_hls_playlist
from tests.utils.tiny_commentator import generate_block_frames


@pytest.fixture
def runner(tmp_path, basketball):
    return DemoRunner(
        DemoWorkspace(tmp_path), load_captioner(), load_commentator(basketball.model), max_minutes=1
    )


def write_upload(runner, name, content):
    path = runner.workspace.upload_directory / name.replace(".", "-") / name
    path.parent.mkdir()
    path.write_bytes(content)
    return str(path)


def get_update_values(updates, update_type):
    return [update[update_type] for update in updates if update_type in update]


def get_url_path(url):
    return Path(unquote(url.partition("file=")[2]))


def test_run_basketball_streams_same_lines_as_commentate(runner, basketball):
    video = write_upload(runner, "my game #1.mp4", basketball.video.read_bytes())
    updates = list(runner.run_basketball(video, None, None, ""))
    expected = [line.text for line in commentate_live(basketball.video, basketball.model)]
    assert len(expected) > 1
    assert [line["text"] for line in get_update_values(updates, "line")] == expected
    files = {
        download["label"]: get_url_path(download["url"])
        for download in get_update_values(updates, "download")
    }
    assert files.keys() == {"JSONL", "CSV", "SRT", "VTT", "MP4"}
    assert [json.loads(row)["text"] for row in files["JSONL"].read_text().splitlines()] == expected
    assert all(runner.workspace.is_result(str(path)) for path in files.values())
    assert not runner.workspace.is_result(video)


def test_run_basketball_without_events_still_updates_progress(runner, basketball, monkeypatch):
    runner.commentator.model.config.threshold, steps = 1.0, []
    monkeypatch.setattr(tqdm, "update", lambda bar, count: steps.append(count))
    video = write_upload(runner, "game.mp4", basketball.video.read_bytes())
    assert get_update_values(list(runner.run_basketball(video, None, None, "")), "line") == []
    assert len(steps) > 5


def test_run_basketball_unsupported_codec_is_transcoded(runner, tmp_path):
    with av.open(tmp_path / "old.avi", "w") as container:
        stream = container.add_stream("mpeg4", 6, width=96, height=64)
        for pixels in generate_block_frames(12):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    video = write_upload(runner, "old.avi", (tmp_path / "old.avi").read_bytes())
    (url,) = get_update_values(list(runner.run_basketball(video, None, None, "")), "video")
    with av.open(get_url_path(url)) as playback:
        assert playback.streams.video[0].codec_context.name == "h264"
    assert Video(get_url_path(url)).frame_count == 12


def test_runner_invalid_input_reports_error_without_server_paths(runner, basketball, tmp_path):
    video = write_upload(runner, "game.mp4", basketball.video.read_bytes())
    log = write_upload(runner, "log.csv", b"colour,size\nred,3\n")
    for run, message in [
        (runner.run_badminton(None, "", ""), "Upload a video first"),
        (runner.run_badminton(video, "Ann", " "), "two players' different names"),
        (runner.run_badminton(video, "", ""), "game.mp4"),
        (
            runner.run_badminton(write_upload(runner, "empty.mp4", b""), "", ""),
            "empty.mp4 is not a complete video",
        ),
        (runner.run_basketball(video, log, None, ""), "log.csv"),
        (runner.run_basketball(video, None, log, ""), "log.csv"),
        (runner.run_basketball(video, log, None, "half"), "The period is 'half'"),
        (replace(runner, commentator=None).run_basketball(video, None, None, ""), "play-by-play"),
        (replace(runner, max_minutes=0.25).run_badminton(video, "", ""), "lasts 0.3 minutes"),
    ]:
        (error,) = get_update_values(list(run), "error")
        assert message in error
        assert str(tmp_path) not in error


def test_run_basketball_playlist_is_rejected_unopened(runner, basketball, other_server):
    for name, content in [
        ("web.m3u8", build_hls_playlist(other_server.url)),
        ("local.m3u8", build_hls_playlist(basketball.video)),
        ("list.mp4", build_concat_playlist(basketball.video.name)),
    ]:
        (error,) = get_update_values(
            list(runner.run_basketball(write_upload(runner, name, content), None, None, "")), "error"
        )
        assert error.startswith(f"{name} is not a complete video file")
    assert other_server.requests == []


def test_run_basketball_concurrent_warning_is_not_reported(runner, basketball):
    video = write_upload(runner, "game.mp4", basketball.video.read_bytes())
    run = runner.run_basketball(video, None, write_upload(runner, "roster.csv", b"name\nZed Zinc\n"), "")
    next(run)
    logging.getLogger("courtside").warning("Of another run.")
    (note,) = get_update_values(list(run), "note")
    assert "none of the roster's players" in note


def test_delete_expired_files_keeps_active_runs(runner, basketball):
    workspace = runner.workspace
    video = write_upload(runner, "game.mp4", basketball.video.read_bytes())
    finished_run, active_run = (runner.run_basketball(video, None, None, "") for _ in range(2))
    list(finished_run)
    name = next(active_run)["run"]
    next(active_run)
    for entry in [*workspace.upload_directory.iterdir(), *workspace.result_directory.iterdir()]:
        os.utime(entry, (0, time.time() - RETENTION_S - 1))
    recent_upload = write_upload(runner, "fresh.mp4", b"new")
    workspace.delete_expired_files()
    assert list(workspace.upload_directory.iterdir()) == [Path(recent_upload).parent]
    assert [directory.name for directory in workspace.result_directory.iterdir()] == [name]
    assert len(get_update_values(list(active_run), "download")) == 5
