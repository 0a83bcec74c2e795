import gc
import pickle
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from courtside_core import Video, read_frames
from courtside_core.errors import InputError, VideoError
from courtside_core.video.container import open_video_file
from courtside_core.video.decoder import FrameDecoder
from courtside_core.video.pixels import PixelConverter
from tests.utils.videos import (
    decode_all_frames,
    draw_numbered_frame,
    read_frame_number,
    read_frame_numbers,
    write_numbered_video,
)

VIDEO_VARIANTS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.ts": {},
    "h264.flv": {},
    "h264.avi": {},
    "raw.h264": {},
    "open-gop.mp4": {"options": {"x264-params": "open-gop=1:scenecut=0:b-adapt=0:bframes=4"}},
    "open-gop.ts": {"options": {"x264-params": "open-gop=1:scenecut=0:b-adapt=0:bframes=4"}},
    "gradual-refresh.mkv": {"options": {"x264-params": "intra-refresh=1:bframes=0:scenecut=0"}},
    "interlaced.ts": {"options": {"x264-params": "interlaced=1"}},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mp4": {"codec": "libx265", "gop": 14},
    "hevc.mkv": {"codec": "libx265", "gop": 14},
    "hevc.ts": {"codec": "libx265", "gop": 14},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "av1.mp4": {"codec": "libsvtav1"},
    "av1.mkv": {"codec": "libsvtav1"},
    "mpeg2.ts": {"codec": "mpeg2video"},
    "mpeg2.mpg": {"codec": "mpeg2video"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "ten-bit.mp4": {"pixel_format": "yuv420p10le"},
    "gray.mkv": {"codec": "ffv1", "pixel_format": "gray"},
    "odd-size.mp4": {"size": (63, 97), "pixel_format": "yuv444p"},
    "odd-size.webm": {"size": (63, 97), "codec": "libvpx-vp9"},
    "late-start.ts": {"start_s": 100},
    "late-start.mp4": {"start_s": 2},
    "with-audio.mkv": {"audio_codec": "libopus"},
}


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("long") / "long.mp4", 600, gop=30)


@pytest.fixture
def decoded_packets(monkeypatch):
    """Return a list that records the index of each packet passed to a decoder."""
    indices = []
    decode_packets = FrameDecoder._decode_packets

    def record_packets(self, stream, packets, keyframe):
        recorded_packets = (indices.append(index) or packet for index, packet in enumerate(packets, keyframe))
        return decode_packets(self, stream, recorded_packets, keyframe)

    monkeypatch.setattr(FrameDecoder, "_decode_packets", record_packets)
    return indices


def count_open_files():
    if not Path("/proc/self/fd").is_dir():
        pytest.skip("counting open files requires /proc")
    return len(list(Path("/proc/self/fd").iterdir()))


@pytest.mark.parametrize("name", VIDEO_VARIANTS)
def test_video_any_format_matches_sequential_decode(tmp_path, name, caplog):
    path = write_numbered_video(tmp_path / name, 75, **VIDEO_VARIANTS[name])
    expected_frames = decode_all_frames(path)
    assert read_frame_numbers(expected_frames) == list(range(75))
    with Video(path) as video:
        assert (video.frame_count, video.height, video.width) == expected_frames.shape[:3]
        assert video.times_s == pytest.approx(np.arange(75) / 25)
        assert (video.fps, video.duration_s) == (25, 3)
        for indices in [[74], [0], [11], [12], [13], [27], [35], [47], [55], [70, 2, 70, 41], [1, 73]]:
            assert np.array_equal(video.read(indices), expected_frames[indices]), indices
        frames = list(video.stream())
    assert np.array_equal([frame.pixels for frame in frames], expected_frames)
    assert [(frame.index, frame.time_s) for frame in frames] == list(enumerate(video.times_s))
    assert not caplog.records


@pytest.mark.parametrize("extension", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("fps", [25, Fraction(30000, 1001), 50, 60])
def test_frames_at_any_container_resolves_ties_to_earlier_frame(tmp_path, extension, fps):
    video = Video(write_numbered_video(tmp_path / f"a.{extension}", 30, fps=fps))
    assert video.times_s == pytest.approx(np.arange(30) / float(fps), abs=0.00051)
    assert video.fps == pytest.approx(float(fps), rel=0.002)
    assert video.frames_at(video.times_s).tolist() == list(range(30))
    for noise in (-1e-9, 0, 1e-9):
        assert video.frames_at(video.times_s + 0.5 / float(fps) + noise).tolist() == list(range(30))
    assert video.frames_at(video.times_s[:-1] + 0.7 / float(fps)).tolist() == list(range(1, 30))


@pytest.mark.parametrize("extension", ["mp4", "mkv", "ts"])
def test_video_variable_frame_rate_keeps_timestamps(tmp_path, extension):
    times_s = np.cumsum([0, *[0.02] * 20, 1.5, *[0.1] * 10, 0.033, 0.5, 0.04]).round(3)
    video = Video(write_numbered_video(tmp_path / f"a.{extension}", times_s=times_s.tolist()))
    assert video.times_s == pytest.approx(times_s)
    assert video.frames_at([1.1, 1.2]).tolist() == [20, 21]
    assert read_frame_numbers(video.read([34, 21, 20])) == [34, 21, 20]


def test_frames_at_out_of_range_times_clamps_and_keeps_shape(long_video):
    video = Video(long_video)
    assert video.frames_at([[-5, 0.04], [1e9, np.inf]]).tolist() == [[0, 1], [599, 599]]
    with pytest.raises(InputError, match="NaN"):
        video.frames_at([np.nan])


@pytest.mark.parametrize("hidden_count", [5, 12, 17])
def test_video_edit_list_hides_leading_frames(tmp_path, hidden_count):
    video = Video(write_numbered_video(tmp_path / "a.mov", 60, start_s=Fraction(-hidden_count, 25)))
    assert (video.frame_count, video.times_s[0]) == (60 - hidden_count, 0)
    assert read_frame_numbers(video.read([0, 30, 1])) == [hidden_count, hidden_count + 30, hidden_count + 1]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_video_start_between_keyframes_begins_at_decodable_frame(tmp_path, codec):
    path = write_numbered_video(tmp_path / "a.ts", 70, codec=codec, gop=14)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 4 * 188 :])
    numbers = read_frame_numbers(frame.pixels for frame in Video(path).stream())
    assert (
        numbers == list(range(numbers[0], 70)) == read_frame_numbers(decode_all_frames(path))[-len(numbers) :]
    )
    assert 14 <= numbers[0] <= 30
    assert read_frame_numbers(read_frames(path, [0, 20])) == [numbers[0], numbers[20]]


@pytest.mark.parametrize("second_start_s", [1, 2.2], ids=["pts reset", "continuous pts"])
def test_video_concatenated_sizes_scales_to_first_frame(tmp_path, second_start_s):
    first_path = write_numbered_video(tmp_path / "1.ts", 30, start_s=1)
    second_path = write_numbered_video(
        tmp_path / "2.ts", 50, size=(96, 192), first_number=30, start_s=second_start_s
    )
    (tmp_path / "a.ts").write_bytes(first_path.read_bytes() + second_path.read_bytes())
    video = Video(tmp_path / "a.ts")
    assert video.times_s == pytest.approx(np.arange(80) / 25)
    frames = video.read([79, 3, 29, 30])
    assert (frames.shape, read_frame_numbers(frames)) == ((4, 64, 96, 3), [79, 3, 29, 30])
    assert read_frame_numbers(frame.pixels for frame in video.stream()) == list(range(80))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_video_display_matrix_returns_upright_frames(tmp_path, rotation, mirrored):
    video = Video(write_numbered_video(tmp_path / "a.mp4", 8, rotation=rotation, mirrored=mirrored))
    assert (video.height, video.width) == (64, 96)
    assert np.abs(video.read([5])[0].astype(int) - draw_numbered_frame(5)).mean() < 8
    resized_pixels = list(video.stream(size=(32, 48)))[5].pixels
    assert (resized_pixels.shape, read_frame_number(resized_pixels), resized_pixels.flags.c_contiguous) == (
        (32, 48, 3),
        5,
        True,
    )


def test_read_frames_4k_returns_full_resolution(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 2, size=(2160, 3840), options={"preset": "ultrafast"})
    frames = read_frames(path, [1])
    assert (frames.shape, read_frame_numbers(frames)) == ((1, 2160, 3840, 3), [1])


def test_read_frames_non_utf8_metadata_succeeds(tmp_path):
    path = write_numbered_video(tmp_path / "final.mkv", 5)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Søn.".encode("latin-1")))
    assert read_frame_numbers(read_frames(path, [0, 4])) == [0, 4]


def test_video_single_frame_uses_nominal_fps(tmp_path):
    video = Video(write_numbered_video(tmp_path / "a.mp4", 1, first_number=9))
    assert (video.frame_count, video.fps, video.duration_s) == (1, 25, 0.04)
    assert read_frame_numbers(video.read(video.frames_at([-1, 3]))) == [9, 9]


def write_yuv_video(path, luma, blue, red, matrix=2, value_range=1):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=64, height=64)
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, value_range
        planes = [np.broadcast_to(luma, (64, 64)), np.full((16, 64), blue), np.full((16, 64), red)]
        frame = av.VideoFrame.from_ndarray(np.concatenate(planes).astype(np.uint8), "yuv420p")
        frame.colorspace, frame.color_range = matrix, value_range
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("size", [None, (16, 16)])
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "kr", "kb"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (9, 0.2627, 0.0593)]
)
def test_read_color_tags_apply_matrix_and_range(tmp_path, matrix, kr, kb, full_range, size):
    red, green, blue = 200, 40, 90
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    floor, luma_scale, chroma_scale = (0, 1, 1) if full_range else (16, 219 / 255, 224 / 255)
    path = write_yuv_video(
        tmp_path / "a.mp4",
        round(floor + luma * luma_scale),
        round(128 + (blue - luma) / (2 - 2 * kb) * chroma_scale),
        round(128 + (red - luma) / (2 - 2 * kr) * chroma_scale),
        matrix,
        1 + full_range,
    )
    assert Video(path).read([0], size)[0, 8, 8].tolist() == pytest.approx([red, green, blue], abs=3)


def test_read_downscaled_size_is_antialiased(tmp_path):
    stripes = np.where(np.arange(64) % 2, 235, 16)
    resized_pixels = Video(write_yuv_video(tmp_path / "a.mp4", stripes, 128, 128)).read([0], size=(10, 14))
    assert np.abs(resized_pixels[:, :, 1:-1].astype(int) - 127).max() < 10


def test_clips_overlapping_are_yielded_in_order_and_decoded_once(long_video, decoded_packets, monkeypatch):
    conversion_calls = []
    convert = PixelConverter.__call__
    monkeypatch.setattr(
        PixelConverter, "__call__", lambda *args: conversion_calls.append(1) or convert(*args)
    )
    index_lists = [
        [500, 501, 502],
        [0, 0, 0, 1],
        list(range(10, 26)),
        [],
        list(range(30, 14, -1)),
        [599, 599],
    ]
    clips = list(Video(long_video).clips(index_lists, size=(32, 48)))
    assert [position for position, _ in clips] == [3, 1, 2, 4, 0, 5]
    for position, frames in clips:
        assert (read_frame_numbers(frames), frames.shape[1:]) == (index_lists[position], (32, 48, 3))
    assert len(conversion_calls) == len({number for clip in index_lists for number in clip})
    assert len(set(decoded_packets)) == len(decoded_packets)
    assert not set(decoded_packets) & set(range(100, 480))


def test_read_frames_short_gaps_does_not_seek(long_video, decoded_packets):
    assert read_frame_numbers(read_frames(long_video, [25, 35, 58, 61])) == [25, 35, 58, 61]
    assert decoded_packets == list(range(len(decoded_packets)))


def test_read_frames_seek_overshoot_is_retried(long_video, monkeypatch, decoded_packets):
    class OvershootingContainer:
        def __init__(self, container):
            self.container, self.demux, self.close = container, container.demux, container.close

        def seek(self, pts, stream):
            self.container.seek(pts + int(3 / stream.time_base), stream=stream)

    def open_overshooting(path):
        container, stream = open_video_file(path)
        return OvershootingContainer(container), stream

    monkeypatch.setattr("courtside_core.video.decoder.open_video_file", open_overshooting)
    assert read_frame_numbers(read_frames(long_video, [40, 310, 599])) == [40, 310, 599]
    assert len(decoded_packets) < 150


def test_video_interleaved_or_pickled_reads_correct_frames(long_video):
    video = Video(long_video)
    assert read_frame_numbers(pickle.loads(pickle.dumps(video)).read([77])) == [77]
    for frame, (_, clip) in zip(video.stream(), video.clips([[300], [400], [500]]), strict=False):
        assert read_frame_numbers([frame.pixels, *clip, *video.read([9])]) == [
            frame.index,
            300 + 100 * frame.index,
            9,
        ]


def test_clips_many_clips_uses_bounded_memory(long_video):
    video = Video(long_video)
    clips = [range(start, start + 16) for start in range(0, 580, 8)]
    tracemalloc.start()
    clip_count = sum(1 for _ in video.clips(clips))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clip_count == len(clips)
    assert peak_bytes < 100 * 64 * 96 * 3


def test_video_closed_or_iterator_dropped_releases_files(long_video):
    gc.collect()
    initial_file_count = count_open_files()
    with Video(long_video) as video:
        next(video.stream())
        next(video.clips([[1], [500]]))
        assert count_open_files() == initial_file_count
        frame_iterator = video.stream()
        next(frame_iterator)
        assert count_open_files() == initial_file_count + 1
    assert count_open_files() == initial_file_count
    with pytest.raises(VideoError, match="is closed"):
        next(frame_iterator)


@pytest.mark.slow
def test_read_frames_thousand_calls_leak_no_memory_or_files(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 20)

    def measure_resident_bytes(open_count):
        for _ in range(open_count):
            path.touch()  # Invalidates the cached index.
            read_frames(path, [15])
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    file_count, baseline_bytes = count_open_files(), measure_resident_bytes(200)
    assert measure_resident_bytes(1000) - baseline_bytes < 20e6
    assert count_open_files() <= file_count


@pytest.mark.slow
def test_video_two_hours_uses_bounded_memory(tmp_path):
    source_path = write_numbered_video(tmp_path / "second.mp4", 30, fps=30, gop=30)
    with av.open(str(source_path)) as source, av.open(str(tmp_path / "a.mp4"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        source_packets = [(packet, packet.pts, packet.dts) for packet in source.demux() if packet.size]
        for shift in range(0, int(7200 / stream.time_base), int(1 / stream.time_base)):
            for packet, pts, dts in source_packets:
                packet.pts, packet.dts, packet.stream = pts + shift, dts + shift, stream
                output.mux(packet)
    tracemalloc.start()
    video = Video(tmp_path / "a.mp4")
    frames = video.read(video.frames_at([7199.5, 3600.1]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (video.frame_count, video.duration_s, read_frame_numbers(frames)) == (216_000, 7200, [15, 3])
    assert peak_bytes < 60e6


def test_video_replaced_file_is_reindexed(tmp_path):
    assert Video(write_numbered_video(tmp_path / "a.mp4", 20)).frame_count == 20
    stale_video = Video(tmp_path / "a.mp4")
    assert Video(write_numbered_video(tmp_path / "a.mp4", 30, first_number=500)).frame_count == 30
    with pytest.raises(VideoError, match="changed while"):
        stale_video.read([5])


@pytest.mark.parametrize("name", ["12:30.mp4", "concat:a.mp4", "pipe:0.mp4", "take %03d é.mp4"])
def test_read_frames_protocol_like_name_opens_local_file(tmp_path, monkeypatch, name):
    write_numbered_video(tmp_path / name, 5)
    monkeypatch.chdir(tmp_path)
    assert read_frame_numbers(read_frames(name, [3])) == [3]


def test_video_too_many_packets_raises_video_error(tmp_path, monkeypatch):
    monkeypatch.setattr("courtside_core.video.container.MAX_FRAMES", 19)
    with pytest.raises(VideoError, match="more than 19 frames"):
        Video(write_numbered_video(tmp_path / "a.ts", 20))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_read_frames_sparse_indices_skips_non_reference_frames(tmp_path, monkeypatch, name):
    path = write_numbered_video(tmp_path / name, 48)
    expected_frames, decode_calls, filter_frames = (
        decode_all_frames(path),
        [],
        FrameDecoder._filter_intact_frames,
    )

    def count_frames(self, frames, keyframe):
        return filter_frames(self, (decode_calls.append(1) or frame for frame in frames), keyframe)

    monkeypatch.setattr(FrameDecoder, "_filter_intact_frames", count_frames)
    assert np.array_equal(read_frames(path, range(2, 48, 5)), expected_frames[2::5])
    assert len(decode_calls) < 36


def test_video_invalid_indices_or_size_raises(long_video):
    video = Video(long_video)
    assert video.read([]).shape == (0, 64, 96, 3)
    for index in (600, -1):
        with pytest.raises(VideoError, match=f"long.mp4 has no frame {index}: .* 0 to 599"):
            video.clips([[0], [index]])
    with pytest.raises(InputError, match="list of integers"):
        video.read([1.5])
    with pytest.raises(InputError, match="height, width"):
        video.read([1], size=(0, 10))


@pytest.mark.parametrize("name", ["nbavision_sample2.mov", "dpbp_PLAY_3.mp4"])
def test_video_real_clip_matches_sequential_decode(real_data, name):
    path = real_data / "nba_clips" / name
    expected_frames = decode_all_frames(path)
    video = Video(path)
    assert (video.frame_count, video.times_s[0]) == (len(expected_frames), 0)
    indices = [len(expected_frames) - 1, 0, 40]
    assert np.array_equal(video.read(indices), expected_frames[indices])
