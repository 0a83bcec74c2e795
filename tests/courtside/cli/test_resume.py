"""An interrupted command continues where it stopped, and writes the bytes of an uninterrupted run.

Work is measured in decoded frames, so that no test depends on timing.
"""

import shutil
import signal
from itertools import chain, islice
from types import SimpleNamespace

import numpy as np
import pytest

from courtside.pretrained import load_bundled_tracker
from courtside.rendering.title_cards import draw_title_cards
from courtside_core import checkpoint
from courtside_core.records import Commentary, Shot
from courtside_core.video.decoder import FrameDecoder
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from courtside_core.writers import read_records
from tests.utils import faults
from tests.utils.scoreboard_videos import (
    build_hidden_clock,
    build_running_clock,
    build_stopped_clock,
    write_broadcast,
)
from tests.utils.tiny_captioner import build_tiny_captioner
from tests.utils.tiny_commentator import build_tiny_commentator, generate_block_frames
from tests.utils.videos import decode_all_frames, read_frame_numbers, write_gray_video, write_numbered_video


@pytest.fixture
def decoder(monkeypatch):
    """Count decoded frames in `count`, and raise `KeyboardInterrupt` when `count` reaches `limit`."""
    state, decode = SimpleNamespace(count=0, limit=None), FrameDecoder.decode

    def decode_and_count(self, index):
        state.count += 1
        if state.count == state.limit:
            raise KeyboardInterrupt
        return decode(self, index)

    monkeypatch.setattr(FrameDecoder, "decode", decode_and_count)
    monkeypatch.setattr(checkpoint, "_SNAPSHOT_INTERVAL_S", 0)
    return state


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def check_resumes(cli, decoder, tmp_path):
    """Interrupt a command at three quarters of its frames, rerun it, and return the output directory."""

    def interrupt_and_rerun(*arguments, output_names):
        directory = tmp_path / "outputs"
        command = [*arguments, *chain.from_iterable(("--out", directory / name) for name in output_names)]
        result = cli(*command)
        assert result.code == 0, result.err
        expected_files, full_count = read_files(directory), decoder.count
        shutil.rmtree(directory)

        decoder.count, decoder.limit = 0, full_count * 3 // 4
        assert cli(*command).code == 130
        decoder.count, decoder.limit = 0, None
        result = cli(*command)
        assert result.code == 0, result.err
        assert read_files(directory) == expected_files
        assert 0 < decoder.count < full_count / 2
        return directory

    return interrupt_and_rerun


@pytest.fixture(scope="module")
def captioner_job(tmp_path_factory):
    directory = tmp_path_factory.mktemp("captioner")
    for seed in (0, 1):
        model, processor = build_tiny_captioner(seed)
        model.generation_config.max_length = 4
        for part in (model, processor):
            part.save_pretrained(directory / f"model{seed}")
    for name in ("match", "large", "a", "b", "c"):
        (directory / f"{name}.csv").write_text("frame\n" + "".join(f"{n}\n" for n in range(0, 400, 20)))
    return SimpleNamespace(
        video=write_numbered_video(directory / "match.mp4", 400),
        directory=directory,
        options=["--hits", directory / "{name}.csv", "--model", directory / "model0", "--batch-size", 2],
    )


def test_caption_with_hits_interrupted_resumes(check_resumes, captioner_job):
    directory = check_resumes(
        "caption", captioner_job.video, *captioner_job.options, output_names=["a.csv", "a.srt"]
    )
    assert [shot.frame for shot in read_records(directory / "a.csv", Shot)] == list(range(0, 400, 20))


def test_caption_burn_in_interrupted_while_encoding_resumes(check_resumes, captioner_job, tmp_path):
    video = write_numbered_video(tmp_path / "match.mp4", 1300, audio_codec="aac")
    directory = check_resumes("caption", video, *captioner_job.options, "--burn-in", output_names=["a.mp4"])
    with Video(directory / "a.mp4") as output_video:
        assert output_video.times_s == pytest.approx(np.arange(1300) / 25)
    assert read_frame_numbers(decode_all_frames(directory / "a.mp4")[:1000]) == list(range(1000))


def test_track_overlay_interrupted_while_encoding_resumes(check_resumes, tmp_path):
    # The video has a variable frame rate, and its last encoded segment has only one frame.
    times_s = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.1], 1251)).round(2)
    video = write_numbered_video(tmp_path / "match.mp4", times_s=times_s.tolist())
    rows = "".join(f"{frame},1,{10 + frame % 70},{40 + frame % 20}\n" for frame in range(1251))
    (tmp_path / "shuttle.csv").write_text(f"Frame,Visibility,X,Y\n{rows}")
    directory = check_resumes("track", video, "--tracks", tmp_path / "shuttle.csv", output_names=["a.mp4"])
    with Video(directory / "a.mp4") as output_video:
        assert output_video.times_s == pytest.approx(times_s - times_s[0])


def test_caption_batch_interrupted_skips_finished_videos(check_resumes, captioner_job, tmp_path):
    videos = [shutil.copy(captioner_job.video, tmp_path / f"{name}.mp4") for name in "abc"]
    check_resumes("caption", *videos, *captioner_job.options, output_names=["{name}.jsonl"])


@pytest.mark.parametrize("changed_input", ["model", "video"])
def test_caption_input_changed_after_interruption_restarts(
    cli, decoder, captioner_job, tmp_path, changed_input
):
    video = shutil.copy(captioner_job.video, tmp_path / "match.mp4")
    model = shutil.copytree(captioner_job.directory / "model0", tmp_path / "model")
    command = ["caption", video, *captioner_job.options, "--model", model, "--out"]
    decoder.limit = 50
    assert cli(*command, tmp_path / "resumed.jsonl").code == 130
    if changed_input == "model":
        shutil.copytree(captioner_job.directory / "model1", model, dirs_exist_ok=True)
    else:
        write_numbered_video(video, 400, first_number=500)
    stale_shots = read_records(tmp_path / "resumed.partial.jsonl", Shot)
    assert cli(*command, tmp_path / "resumed.jsonl").code == cli(*command, tmp_path / "fresh.jsonl").code == 0
    fresh_shots = read_records(tmp_path / "fresh.jsonl", Shot)
    assert read_records(tmp_path / "resumed.jsonl", Shot) == fresh_shots
    assert stale_shots != fresh_shots[: len(stale_shots)]


def test_clock_interrupted_resumes(check_resumes, tmp_path):
    clock_states = (
        build_running_clock(2, 400, 12)
        + build_stopped_clock(2, 388.0, 8)
        + build_hidden_clock(4)
        + build_running_clock(2, 388, 26)
    )
    video = write_broadcast(tmp_path / "game.mp4", clock_states)
    directory = check_resumes("clock", video, output_names=["clock.csv"])
    assert (directory / "clock.csv").read_text().splitlines()[-1] == "49.8000,2,362,1"


def test_commentate_from_log_interrupted_while_reading_clock_resumes(check_resumes, tmp_path):
    video = write_broadcast(tmp_path / "game.mp4", build_running_clock(2, 400, 40))
    (tmp_path / "log.csv").write_text(
        "period,clock,team,description\n2,6:30,ELK,O. Ball 12' Jump Shot (2 PTS)\n"
        "2,6:05,OWL,K. Marsh 3' Layup (2 PTS)\n"
    )
    directory = check_resumes("commentate", video, "--pbp", tmp_path / "log.csv", output_names=["a.jsonl"])
    assert [line.clock_s for line in read_records(directory / "a.jsonl", Commentary)] == [390, 365]


@pytest.mark.parametrize("fps", [4, 25])
def test_commentate_with_model_interrupted_resumes(check_resumes, tmp_path, fps):
    for part in build_tiny_commentator(generator=fps == 4):
        part.save_pretrained(tmp_path / "model")
    write_video(tmp_path / "game.mp4", generate_block_frames(240).repeat(1 + fps // 8, 0)[: 30 * fps], fps)
    command = ["commentate", tmp_path / "game.mp4", "--model", tmp_path / "model"]
    directory = check_resumes(*command, output_names=["lines.jsonl"])
    assert len((directory / "lines.jsonl").read_text().splitlines()) >= 4


def test_detect_chunks_from_each_position_returns_remaining_detections(match, tmp_path):
    with Video(match.video) as source:
        rally = [frame.pixels for frame in islice(source.stream((180, 320)), 70)]
    title_cards = draw_title_cards(100, (180, 320), np.random.default_rng(0))
    write_video(tmp_path / "broadcast.mp4", chain(rally, title_cards, rally[:20]), 30)
    video, tracker = Video(tmp_path / "broadcast.mp4"), load_bundled_tracker()

    def collect_detections(start):
        return [
            ([item and (item.frame, item.shuttle.tolist()) for item in detections], position)
            for detections, position in tracker.detect_chunks(video, start)
        ]

    chunks = collect_detections(None)
    positions = {index: position for index, (_, position) in enumerate(chunks) if position}
    assert {position.is_after_break for position in positions.values()} == {False, True}
    for index, position in positions.items():
        assert collect_detections(position) == chunks[index + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "output_names"),
    [(["caption"], ["a.jsonl", "a.vtt"]), (["track"], ["a.csv"]), (["report"], ["a.html"])],
    ids=["caption", "track", "report"],
)
def test_raw_video_command_interrupted_resumes(check_resumes, long_match, arguments, output_names):
    directory = check_resumes(*arguments, long_match, output_names=output_names)
    assert (directory / "a.captions.jsonl").exists() == (arguments == ["report"])


@pytest.fixture(scope="module")
def long_match(match, tmp_path_factory):
    path = tmp_path_factory.mktemp("long_match") / "match.mp4"
    with Video(match.video) as source:
        frames = (frame.pixels for _ in range(2) for frame in source.stream((360, 640)))
        write_video(path, frames, source.fps, preset="ultrafast")
    return path


@pytest.mark.slow
def test_caption_with_players_killed_leaves_shots_and_resumes(long_match, tmp_path):
    command = ["caption", long_match, "--players", "Alder,Birch", "--out"]
    assert faults.run_with_faults(*command, tmp_path / "expected.jsonl").code == 0
    for kill_signal, expected_code in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        output_path = tmp_path / f"{kill_signal.name}.jsonl"
        partial_path = output_path.with_suffix(".partial.jsonl")

        def has_shots(path=partial_path):
            return path.exists() and path.stat().st_size

        result = faults.run_with_faults(*command, output_path, kill_when=has_shots, kill_signal=kill_signal)
        assert (result.code, "Traceback" in result.err) == (expected_code, False), result.err
        assert " player " in read_records(partial_path, Shot)[0].text
        result = faults.run_with_faults(*command, output_path)
        assert (result.code, "Resuming from" in result.err) == (0, True), result.err
        assert output_path.read_bytes() == (tmp_path / "expected.jsonl").read_bytes()


@pytest.mark.slow
def test_caption_batch_out_of_memory_on_one_video_continues(captioner_job, tmp_path):
    write_gray_video(tmp_path / "8k.mp4", (4320, 7680))
    (tmp_path / "8k.csv").write_text("frame\n0\n")
    (tmp_path / "match.csv").write_text("frame\n0\n")
    options = ["--hits", tmp_path / "{name}.csv", "--model", captioner_job.directory / "model0"]
    videos = [tmp_path / "8k.mp4", captioner_job.video]
    result = faults.run_with_faults(
        "caption", *videos, *options, "--out", tmp_path / "{name}.jsonl", spare_memory_gb=0.3
    )
    assert result.code in (0, 10) and "Traceback" not in result.err, result.err
    assert (tmp_path / "8k.jsonl").exists() == (result.code == 0)
    assert len(read_records(tmp_path / "match.jsonl", Shot)) == 1


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_caption_batch_allocation_failure_is_reported_and_batch_continues(
    cli, captioner_job, tmp_path, monkeypatch, error
):
    large_video, decode = shutil.copy(captioner_job.video, tmp_path / "large.mp4"), FrameDecoder.decode

    def decode_or_fail(self, index):
        if self._path.name == "large.mp4":
            raise error
        return decode(self, index)

    monkeypatch.setattr(FrameDecoder, "decode", decode_or_fail)
    videos = [large_video, captioner_job.video]
    result = cli("caption", *videos, *captioner_job.options, "--out", tmp_path / "{name}.csv")
    assert (result.code, f"Out of memory while processing {large_video}" in result.err) == (10, True)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["match.csv"]
