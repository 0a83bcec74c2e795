"""Unusual, corrupt and oversized videos, tested through the commands that read them."""

import csv
import json
import os
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import srt
import webvtt

from courtside_core import Video, read_frames
from tests.utils.faults import run_with_faults
from tests.utils.scoreboard_videos import build_running_clock, write_broadcast
from tests.utils.stream_servers import serve_http
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.tiny_commentator import build_tiny_commentator, generate_block_frames
from tests.utils.videos import (
    corrupt_frame,
    decode_all_frames,
    draw_numbered_frame,
    read_frame_numbers,
    write_audio_only_file,
    write_gray_video,
    write_numbered_video,
)

VARIABLE_TIMES_S = np.cumsum([0, *[0.02] * 20, *[0.1] * 19, *[0.04] * 20]).round(3).tolist()
VIDEO_VARIANTS = {
    "h264.mp4": {},
    "open-gop-hevc.mkv": {"codec": "libx265", "gop": 14},
    "vp8.webm": {"codec": "libvpx"},
    "odd-size-vp9.webm": {"codec": "libvpx-vp9", "size": (63, 97)},
    "av1.mp4": {"codec": "libsvtav1"},
    "late-start.ts": {"start_s": 100, "fps": Fraction(30000, 1001)},
    "edit-list.mov": {"start_s": -0.2, "frame_count": 65},
    "variable-rate.mkv": {"times_s": VARIABLE_TIMES_S},
    "rotated-90.mp4": {"rotation": 90, "fps": 50},
    "rotated-180.mov": {"rotation": 180, "fps": 60},
    "rotated-270-ten-bit.mp4": {"rotation": 270, "pixel_format": "yuv420p10le"},
    "gray.mkv": {"codec": "ffv1", "pixel_format": "gray"},
}


def save_components(parts, directory):
    for part in parts:
        part.save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    model, processor = build_tiny_captioner()
    model.generation_config.max_length = 2
    return save_components((model, processor), tmp_path_factory.mktemp("captioner"))


@pytest.fixture(scope="module")
def commentator(tmp_path_factory):
    return save_components(build_tiny_commentator(), tmp_path_factory.mktemp("commentator"))


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def caption(cli, captioner, monkeypatch):
    """Return a function that captions hits. Its result has `shots`, and frame numbers read in `clips`."""
    read_clips, clips = Video.clips, []

    def record_clips(*arguments, **options):
        for position, frames in read_clips(*arguments, **options):
            clips.append(read_frame_numbers(frames))
            yield position, frames

    def run_caption(video, frames, *options):
        Path("hits.csv").write_text("\n".join(["frame", *map(str, frames)]))
        result = cli(
            "caption", video, "--hits", "hits.csv", "--model", captioner, "--out", "a.jsonl", *options
        )
        result.shots, result.clips = result.code == 0 and read_rows("a.jsonl"), clips
        return result

    monkeypatch.setattr(Video, "clips", record_clips)
    return run_caption


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file)) if path.endswith(".csv") else [json.loads(line) for line in file]


def assert_clip_windows(result, hits, times_s, first_number=0):
    """Assert that each clip spans 0.1 s before its hit to 0.4 s after, clamped to the video."""
    times_s = np.array(times_s, float)
    assert [shot["frame"] for shot in result.shots] == hits, result.err
    for hit, clip in zip(hits, result.clips, strict=True):
        window_s = np.clip(times_s[hit] + np.array([-0.1, 0.4]), 0, times_s[-1])
        for expected_s, number in zip(window_s, (clip[0], clip[-1]), strict=True):
            assert (
                abs(times_s[number - first_number] - expected_s) <= np.abs(times_s - expected_s).min() + 0.002
            )


@pytest.mark.parametrize("name", VIDEO_VARIANTS)
def test_caption_and_track_any_format_read_correct_frames(caption, cli, tmp_path, name):
    variant = VIDEO_VARIANTS[name]
    video, hidden_count = (
        write_numbered_video(tmp_path / name, **variant),
        variant.get("frame_count", 60) - 60,
    )
    times_s = variant.get("times_s") or np.arange(60) / float(variant.get("fps", 25))
    # The hits are unsorted, contain a duplicate, and include the first and last frames.
    assert_clip_windows(caption(video, [59, 27, 0, 27, 41]), [0, 27, 41, 59], times_s, hidden_count)

    Path("ball.csv").write_text("Frame,Visibility,X,Y\n59,1,80,55\n")
    assert cli("track", video, "--tracks", "ball.csv", "--out", "a.csv", "--out", "a.mp4").code == 0
    assert [row["shuttle_x"] for row in read_rows("a.csv")] == [""] * 59 + ["80.0"]
    assert read_frame_numbers(decode_all_frames("a.mp4"))[:59] == list(range(hidden_count, hidden_count + 59))
    with av.open("a.mp4") as overlay:
        assert [frame.time for frame in overlay.decode(video=0)] == pytest.approx(times_s, abs=0.001)


def test_caption_size_change_reads_correct_frames(caption, tmp_path):
    first_part_bytes = write_numbered_video(tmp_path / "a.ts", 30, start_s=1).read_bytes()
    video = write_numbered_video(tmp_path / "a.ts", 30, size=(128, 256), first_number=30, start_s=2.2)
    video.write_bytes(first_part_bytes + video.read_bytes())
    assert_clip_windows(caption(video, [25, 45]), [25, 45], np.arange(60) / 25)


@pytest.mark.slow
def test_caption_4k_reads_correct_frames(caption, tmp_path):
    video = write_numbered_video(tmp_path / "a.mp4", 3, size=(2160, 3840), options={"preset": "ultrafast"})
    assert_clip_windows(caption(video, [1]), [1], np.arange(3) / 25)


def test_caption_hit_beyond_displayed_frames_is_rejected(caption, real_data):
    video = real_data / "nba_clips" / "nbavision_sample2.mov"
    with av.open(str(video)) as container:
        declared_count, frame_count = (
            container.streams.video[0].frames,
            sum(1 for _ in container.decode(video=0)),
        )
    result = caption(video, [0, frame_count])
    assert (declared_count > frame_count, result.code, "hits.csv, row 3" in result.err) == (True, 3, True)


@pytest.mark.parametrize(("hit", "code", "message"), [(27, 4, r"a.mp4: frame 2"), (60, 3, "hits.csv, row 3")])
def test_caption_hit_on_corrupt_or_missing_frame_reports_location(caption, tmp_path, hit, code, message):
    result = caption(corrupt_frame(write_numbered_video(tmp_path / "a.mp4"), 24), [3, hit])
    assert (result.code, message in result.err, Path("a.jsonl").exists()) == (code, True, False), result.err


def test_caption_special_names_are_escaped_in_every_format(cli, captioner, tmp_path):
    names = ["Åse O'Neil-Ng Jr.", "=Li II", "<b>a --> b"]
    Path("hits.csv").write_text(
        "frame,player\n" + "".join(f"{25 * n},{x}\n" for n, x in enumerate(names)), "utf-8"
    )
    outputs = [part for extension in ("srt", "vtt", "csv") for part in ("--out", f"a.{extension}")]
    video = write_numbered_video(tmp_path / "a.mp4", 100)
    assert cli("caption", video, "--hits", "hits.csv", "--model", captioner, *outputs).code == 0
    cues = [cue.content.split(":")[0] for cue in srt.parse(Path("a.srt").read_text("utf-8"))]
    assert cues == [*names[:2], "<\u2060b>a --\u2060> b"]
    assert [cue.raw_text.split(":")[0] for cue in webvtt.read("a.vtt")] == [*names[:2], "&lt;b&gt;a --&gt; b"]
    assert [row["player"] for row in read_rows("a.csv")] == [names[0], "'=Li II", names[2]]


def write_game(path, repeats=1, **options):
    """Write 12 s of lossless video that triggers the tiny commentator, at `repeats` times 6 fps."""
    frames, hidden_count = (
        generate_block_frames(72).repeat(repeats, 0),
        max(0, round(-options.get("start_s", 0) * 6 * repeats)),
    )
    settings = {
        "fps": 6 * repeats,
        "options": {"qp": "0"},
        "pixel_format": "yuv444p",
        "first_number": -hidden_count,
    }
    return write_numbered_video(
        path, len(frames) + hidden_count, draw=lambda n, _: frames[n], **settings | options
    )


def test_commentate_any_format_or_corruption_returns_same_lines(cli, commentator, tmp_path, caplog):
    def run_commentate(video):
        assert cli("commentate", video, "--model", commentator, "--out", "a.jsonl").code == 0
        return [(row["start_s"], row["end_s"], row["text"]) for row in read_rows("a.jsonl")]

    expected = run_commentate(baseline_path := write_game(tmp_path / "a.mp4"))
    assert len(expected) >= 2
    assert run_commentate(write_game(tmp_path / "a.ts", repeats=10, start_s=100)) == expected
    assert run_commentate(write_game(tmp_path / "a.mov", repeats=2, start_s=-1, rotation=90)) == expected
    assert not caplog.text

    lines_before_corruption = [line for line in expected if line[1] < 10]
    assert (
        run_commentate(corrupt_frame(baseline_path, 60))[: len(lines_before_corruption)]
        == lines_before_corruption
        != []
    )
    assert "a.mp4 is corrupt at 10.00 s" in caplog.text
    os.truncate(truncated_path := tmp_path / "a.ts", truncated_path.stat().st_size * 9 // 10 // 188 * 188 + 9)
    assert run_commentate(truncated_path)[: len(lines_before_corruption)] == lines_before_corruption
    assert "a.ts is truncated" in caplog.text


@pytest.mark.slow
def test_clock_rotated_offset_corrupt_video_reads_clock(cli, tmp_path, caplog):
    pytest.importorskip("rapidocr")
    clock_states = build_running_clock(2, 527.9, 8)
    frames = decode_all_frames(write_broadcast(tmp_path / "plain.mp4", clock_states))
    options = {"fps": 5, "gop": 5, "size": frames.shape[1:3], "rotation": 90, "start_s": 7}
    video = write_numbered_video(tmp_path / "a.mp4", len(frames), draw=lambda n, _: frames[n], **options)
    assert cli("clock", corrupt_frame(video, 20), "--out", "a.csv").code == 0
    readings = {
        round(float(row["time_s"]) * 5): float(row["clock_s"]) for row in read_rows("a.csv") if row["clock_s"]
    }
    assert {0, 39} <= readings.keys()
    assert all(clock_s == clock_states[frame][1] for frame, clock_s in readings.items())
    assert "is corrupt at 4.00 s" in caplog.text


def test_track_rotated_corrupt_video_matches_baseline(cli, match, tmp_path, caplog):
    frames = read_frames(match.video, range(match.shots[0]["frame"], match.shots[0]["frame"] + 60))
    options = {"fps": 30, "size": frames.shape[1:3], "draw": lambda n, _: frames[n]}
    baseline_path = write_numbered_video(tmp_path / "a.mp4", **options)
    rotated_path = corrupt_frame(write_numbered_video(tmp_path / "b.mp4", rotation=270, **options), 48)
    positions = []
    for video in (baseline_path, rotated_path):
        assert cli("track", video, "--out", "a.csv").code == 0
        positions.append([float(row["bottom_x"] or "nan") for row in read_rows("a.csv")])
    assert positions[1][5:40] == pytest.approx(positions[0][5:40], abs=8)
    assert np.isnan(positions[1][52:]).all() and len(positions[1]) == 60
    assert "b.mp4 is corrupt" in caplog.text


def write_still_image(path):
    av.VideoFrame.from_ndarray(draw_numbered_frame(0), "rgb24").to_image().save(path, "png")


def write_concat_playlist(path):
    """Write a playlist that references a FIFO, which would block forever if it were opened."""
    os.mkfifo(path.with_name("other.mp4"))
    path.write_text("ffconcat version 1.0\nfile other.mp4\n")


def write_false_frame_count(path, count=80_000_000):
    data = bytearray(write_numbered_video(path, 20, options={"x264-params": "bframes=0"}).read_bytes())
    for box, offset, values in [(b"stts", 12, [count]), (b"stsz", 8, [10, count]), (b"stsc", 16, [count])]:
        struct.pack_into(f">{len(values)}I", data, data.rindex(box) + offset, *values)
    path.write_bytes(data)


INVALID_VIDEOS = {
    "absent.mp4": (lambda path: None, "does not exist"),
    "directory.mp4": (Path.mkdir, "is a directory"),
    "empty.mp4": (Path.touch, "is empty"),
    "audio.mp4": (write_audio_only_file, "only audio"),
    "table.mp4": (lambda path: path.write_text("frame,side\n" * 99), "cannot be opened as a video"),
    "no-index.mp4": (
        lambda path: os.truncate(write_numbered_video(path), 3000),
        "cannot be opened as a video",
    ),
    "notes.txt": (lambda path: path.write_text("some notes\n" * 999), "looks like text"),
    "still.png": (write_still_image, "a still image"),
    "list.mp4": (write_concat_playlist, "a playlist"),
}
OVERSIZED_VIDEOS = {
    "wide.mp4": (lambda path: write_gray_video(path, (8200, 8200)), "8200x8200; the limit is"),
    "false-count.mp4": (write_false_frame_count, "more than 4,000,000 frames"),
    "streams.mkv": (lambda path: write_gray_video(path, (16, 16), stream_count=101), "at most 100 streams"),
    "long.mkv": (lambda path: write_numbered_video(path, times_s=[0, 1, 1e6]), "hours; the limit is 24"),
}


@pytest.mark.parametrize("name", INVALID_VIDEOS)
def test_commands_invalid_video_print_one_error_line(cli, commentator, tmp_path, name):
    write_file, cause = INVALID_VIDEOS[name]
    write_file(tmp_path / name)
    for command, *options in (["caption"], ["track"], ["clock"], ["commentate", "--model", commentator]):
        result = cli(command, name, *options, "--out", "out.csv")
        assert (result.code, result.out, result.err.count("\n")) == (4, "", 1), result.err
        assert name in result.err and cause in result.err
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("name", ["a.m3u8", "a.mp4"])
def test_caption_local_playlist_fetches_nothing(cli, tmp_path, name):
    write_numbered_video(tmp_path / "part.ts")
    with serve_http(tmp_path, requested_paths=(requested_paths := [])) as base_url:
        Path(name).write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{base_url}/part.ts\n#EXT-X-ENDLIST\n"
        )
        assert (cli("caption", name).code, requested_paths) == (4, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", OVERSIZED_VIDEOS)
def test_caption_oversized_video_is_rejected_in_bounded_memory(tmp_path, name):
    write_file, cause = OVERSIZED_VIDEOS[name]
    write_file(tmp_path / name)
    result = run_with_faults("caption", tmp_path / name, spare_memory_gb=0.15, kill_after_s=120)
    assert (result.code, cause in result.err) == (4, True), result.err


@pytest.mark.slow
def test_caption_oversized_frame_in_mid_stream_is_rejected_in_bounded_memory(captioner, tmp_path):
    small_video_bytes = write_numbered_video(tmp_path / "a.ts", 50, start_s=1).read_bytes()
    video = write_gray_video(tmp_path / "a.ts", (8200, 8200), start_s=3)
    video.write_bytes(small_video_bytes + video.read_bytes())
    (hits := tmp_path / "hits.csv").write_text("frame\n49\n")
    result = run_with_faults(
        "caption", video, "--hits", hits, "--model", captioner, spare_memory_gb=1, kill_after_s=120
    )
    assert (result.code, "frame 50" in result.err, "8192x8192" in result.err) == (4, True, True), result.err
