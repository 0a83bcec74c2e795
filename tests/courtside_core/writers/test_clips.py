import av
import numpy as np
import pytest

from courtside_core.errors import InputError, VideoError
from courtside_core.video.reader import Video
from courtside_core.writers.clips import cut_clips, get_frame_range
from tests.utils.videos import (
    corrupt_frame,
    decode_all_frames,
    find_beep_time_s,
    read_frame_numbers,
    write_numbered_video,
)

CLIPS = [range(7, 20), range(55, 81), range(50, 57), range(99, 100)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {"audio_codec": "aac"}),
        ("late.mkv", {"audio_codec": "libopus", "start_s": 3}),
        ("broadcast.ts", {"audio_codec": "mp2", "start_s": 2, "codec": "mpeg2video"}),
        ("phone.mov", {"audio_codec": "pcm_s16le", "rotation": 90}),
        ("odd.mp4", {"audio_codec": "aac", "size": (65, 97), "pixel_format": "yuv444p"}),
    ],
)
def test_cut_clips_any_format_keeps_exact_frames_and_audio(tmp_path, name, options):
    source = write_numbered_video(tmp_path / name, 100, beep_s=2.6, **options)
    duration_s = cut_clips(tmp_path / "out.mp4", Video(source), CLIPS)
    expected_numbers = [frame for clip in CLIPS for frame in clip]
    assert read_frame_numbers(decode_all_frames(tmp_path / "out.mp4")) == expected_numbers
    assert duration_s == pytest.approx(len(expected_numbers) / 25)
    source_beep_s = find_beep_time_s(source)
    assert find_beep_time_s(tmp_path / "out.mp4") == pytest.approx(
        13 / 25 + source_beep_s - 55 / 25, abs=0.005
    )


def test_cut_clips_variable_frame_rate_keeps_intervals_colors_and_titles(tmp_path):
    times_s = np.cumsum([0, *[0.02, 0.07, 0.04] * 10]).round(3)
    video = Video(write_numbered_video(tmp_path / "variable-rate.mkv", times_s=times_s.tolist()))
    clips = [get_frame_range(video, -5, times_s[3]), get_frame_range(video, times_s[20], 99)]
    assert clips == [range(4), range(20, 31)]
    cut_clips(tmp_path / "out.mp4", video, clips, ["First", "Second"])
    output_video = Video(tmp_path / "out.mp4")
    assert output_video.times_s == pytest.approx(
        [*times_s[:4], *(times_s[20:] - times_s[20] + times_s[4])], abs=1e-3
    )
    assert np.abs(output_video.read([4]).astype(int) - video.read([20])).mean() < 4
    with av.open(str(output_video.path)) as container:
        assert not container.streams.audio
        titles = [
            (bytes(p)[2:], float(p.pts * p.time_base)) for p in container.demux(subtitles=0) if p.size > 2
        ]
    assert titles == [(b"First", 0), (b"Second", pytest.approx(times_s[4]))]


def test_cut_clips_invalid_clips_raises_and_writes_nothing(tmp_path):
    video = Video(corrupt_frame(write_numbered_video(tmp_path / "corrupt.mp4"), 30))
    for clips, error, message in [
        ([], InputError, "one or more"),
        ([range(5, 5)], InputError, "empty"),
        ([range(50, 61)], InputError, "ends at 59"),
        ([range(5), range(28, 33)], VideoError, "corrupt"),
    ]:
        with pytest.raises(error, match=message):
            cut_clips(tmp_path / "out.mp4", video, clips)
    assert [path.name for path in tmp_path.iterdir()] == ["corrupt.mp4"]
