from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from courtside_core import Video
from courtside_core.errors import InputError, OutputError, VideoError
from courtside_core.records import Shot
from courtside_core.video_writer import write_video
from courtside_core.writers.outputs import open_writers
from tests.utils.videos import (
    corrupt_frame,
    decode_all_frames,
    draw_numbered_frame,
    find_beep_time_s,
    read_frame_numbers,
    write_numbered_video,
)

SMASH = Shot(10, 0.4, 0.9, 0, "top", "smash", 0.9, "", player="Jokić")
SHOTS = [SMASH, replace(SMASH, start_s=1.4, shot_type="block", player=None)]
CUES = [(0.4, 1.4, "Jokić: smash"), (1.4, 2.4, "Far player: block")]


def write_subtitled_video(source, shots=SHOTS, burn_in=False, directory=None):
    path = (directory or source.parent) / "out.MP4"
    with open_writers([path], record_type=Shot, video=source, burn_in=burn_in) as writers:
        for shot in shots:
            writers.write(shot)
    return path


def read_mp4_cues(path):
    with av.open(str(path)) as container:
        return [
            (
                float(packet.pts * packet.time_base),
                float((packet.pts + packet.duration) * packet.time_base),
                packet.decode()[0].ass.decode().split(",", 8)[-1],
            )
            for packet in container.demux(subtitles=0)
            if packet.size > 2
        ]


@pytest.mark.parametrize(
    ("name", "settings", "is_copied"),
    [
        ("a.mp4", {"audio_codec": "aac"}, True),
        ("a.mkv", {"audio_codec": "libopus"}, True),
        ("a.ts", {"audio_codec": "aac", "start_s": 50}, True),
        ("a.ts", {"audio_codec": "mp2", "codec": "libx265"}, True),
        ("a.mov", {"audio_codec": "pcm_s16le", "rotation": 90}, True),
        ("a.mov", {"audio_codec": "aac", "start_s": Fraction(-5, 25)}, True),
        ("a.webm", {"audio_codec": "libopus", "codec": "libvpx-vp9"}, True),
        ("a.mkv", {"audio_codec": "flac", "codec": "libsvtav1"}, True),
        ("a.webm", {"audio_codec": "libopus", "codec": "libvpx"}, False),
        ("a.ts", {"audio_codec": "mp2", "codec": "mpeg2video", "start_s": 9}, False),
        (
            "a.mov",
            {"audio_codec": "aac", "codec": "mjpeg", "pixel_format": "yuvj420p", "rotation": 270},
            False,
        ),
    ],
)
def test_open_writers_mp4_keeps_video_audio_and_sync(tmp_path, name, settings, is_copied):
    source = write_numbered_video(tmp_path / name, 75, **settings)
    path = write_subtitled_video(source)
    assert read_mp4_cues(path) == CUES
    assert find_beep_time_s(path) == pytest.approx(find_beep_time_s(source), abs=0.01)
    source_video, output_video = Video(source), Video(path)
    assert output_video.times_s == pytest.approx(source_video.times_s)
    all_indices = range(source_video.frame_count)
    assert read_frame_numbers(output_video.read(all_indices)) == read_frame_numbers(
        source_video.read(all_indices)
    )
    assert np.array_equal(decode_all_frames(path), decode_all_frames(source)) == is_copied


@pytest.mark.parametrize("rotation", [0, 90])
def test_open_writers_burn_in_draws_cues_at_their_times(tmp_path, rotation):
    times_s = [number * 0.04 + (number > 40) * 0.1 for number in range(70)]
    source = write_numbered_video(
        tmp_path / "a.mp4", times_s=times_s, size=(192, 144), audio_codec="aac", rotation=rotation
    )
    path = write_subtitled_video(source, burn_in=True)
    source_video, output_video = Video(source), Video(path)
    assert output_video.times_s == pytest.approx(times_s)
    difference = np.abs(output_video.read(range(70)).astype(int) - source_video.read(range(70)))[
        :, 168:183, 50:94
    ]
    assert np.abs(output_video.read([20]).astype(int) - source_video.read([20]))[:, :160].mean() < 3
    assert (difference.mean(axis=(1, 2, 3)) > 20).tolist() == [0.4 <= time_s < 2.4 for time_s in times_s]
    assert find_beep_time_s(path) == pytest.approx(1, abs=0.01)
    with av.open(str(path)) as container:
        assert not container.streams.subtitles


def test_open_writers_mp4_escapes_markup_and_clips_cues_to_duration(tmp_path):
    shots = [replace(SMASH, player=r"{\an8}<b>Li"), replace(SMASH, start_s=60)]
    [(_, end_s, text)] = read_mp4_cues(
        write_subtitled_video(write_numbered_video(tmp_path / "a.mp4", 25), shots)
    )
    assert (end_s, text) == (1, "\uff5b\\an8\uff5d<\u2060b>Li: smash")


def test_open_writers_mp4_without_records_keeps_frames(tmp_path):
    path = write_subtitled_video(write_numbered_video(tmp_path / "a.mp4", 10), [])
    assert read_frame_numbers(decode_all_frames(path)) == list(range(10))


def test_open_writers_mp4_of_concatenated_recordings_keeps_audio_sync(tmp_path):
    parts = [
        write_numbered_video(
            tmp_path / f"{n}.ts", 40, start_s=1, first_number=40 * n, audio_codec="aac", beep_s=beep_s
        )
        for n, beep_s in enumerate([99, 0.5])
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    path = write_subtitled_video(tmp_path / "a.ts")
    assert read_frame_numbers(decode_all_frames(path)) == list(range(80))
    assert find_beep_time_s(path) == pytest.approx(2.1, abs=0.05)


def test_open_writers_burn_in_corrupt_video_keeps_timestamps(tmp_path):
    path = write_subtitled_video(
        corrupt_frame(write_numbered_video(tmp_path / "a.mp4", 48), 12), [], burn_in=True
    )
    assert Video(path).times_s * 25 == pytest.approx([*range(12), *range(24, 48)])


def test_open_writers_mp4_of_truncated_video_copies_available_frames(tmp_path):
    source = write_numbered_video(tmp_path / "a.ts", 75, audio_codec="aac")
    source.write_bytes(source.read_bytes()[:-3000])
    path = write_subtitled_video(source)
    assert np.array_equal(decode_all_frames(path)[:60], decode_all_frames(source)[:60])
    assert read_mp4_cues(path) == CUES


def test_open_writers_mp4_invalid_source_raises_on_enter(tmp_path):
    source = write_numbered_video(tmp_path / "a.mp4", 5)
    with pytest.raises(OutputError, match="would overwrite the input"):
        open_writers([source], record_type=Shot, video=source).__enter__()
    with pytest.raises(VideoError, match="does not exist"):
        open_writers([source], record_type=Shot, video=tmp_path / "b.mp4").__enter__()


def test_open_writers_mp4_of_real_clip_with_edit_list_keeps_frames(real_data, tmp_path):
    source = real_data / "nba_clips" / "nbavision_sample2.mov"
    path = write_subtitled_video(source, [SMASH], directory=tmp_path)
    assert Video(path).times_s == pytest.approx(Video(source).times_s)
    assert np.array_equal(Video(path).read([0, 62]), Video(source).read([0, 62]))
    assert read_mp4_cues(path) == [(0.4, 1.4, "Jokić: smash")]


@pytest.mark.parametrize(("fps", "size"), [(25, (64, 96)), (30000 / 1001, (63, 97))])
def test_write_video_any_fps_and_size_round_trips(tmp_path, monkeypatch, fps, size):
    monkeypatch.chdir(tmp_path)
    assert write_video("12:30.mp4", (draw_numbered_frame(number, size) for number in range(20)), fps) == 20
    assert read_frame_numbers(decode_all_frames(tmp_path / "12:30.mp4")) == list(range(20))
    video = Video("12:30.mp4")
    assert (video.fps, video.height, video.width) == (pytest.approx(fps), 64, size[1] + size[1] % 2)


def test_write_video_uniform_frame_keeps_color(tmp_path):
    write_video(tmp_path / "a.mp4", [np.full((32, 32, 3), (30, 160, 90), np.uint8)], 25)
    assert decode_all_frames(tmp_path / "a.mp4")[0, 9, 9].tolist() == pytest.approx([30, 160, 90], abs=3)


@pytest.mark.parametrize(
    ("frames", "fps", "message"),
    [
        ([], 25, "frames is empty"),
        ([draw_numbered_frame(0)], 0, "fps=0"),
        ([draw_numbered_frame(0) / 255], 25, "Frame 0 .* is float64"),
        (
            [draw_numbered_frame(0)] * 70 + [draw_numbered_frame(0, (32, 32))],
            25,
            r"Frame 70 .* \(32, 32, 3\)",
        ),
    ],
)
def test_write_video_invalid_input_keeps_previous_file(tmp_path, frames, fps, message):
    (tmp_path / "a.mp4").write_bytes(b"earlier")
    with pytest.raises(InputError, match=message):
        write_video(tmp_path / "a.mp4", frames, fps)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
