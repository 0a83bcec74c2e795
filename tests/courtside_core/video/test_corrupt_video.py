import sys
from itertools import pairwise

import numpy as np
import pytest

from courtside_core import Video
from courtside_core.errors import VideoError
from courtside_core.live_video.reader import sampled_frames
from tests.utils.videos import (
    corrupt_frame,
    decode_all_frames,
    overwrite_bytes,
    read_packet_spans,
    write_numbered_video,
)


def stream_and_verify_frames(path, expected_frames):
    """Return the indices that `stream` yields, checking each frame against `expected_frames`."""
    indices = []
    for frame in Video(path).stream():
        assert np.array_equal(frame.pixels, expected_frames[frame.index]), frame.index
        assert frame.time_s == pytest.approx(frame.index / 25)
        indices.append(frame.index)
    return indices


@pytest.mark.parametrize("corrupt_index", [0, 24, 25, 28, 59], ids=["first", "key", "B", "P", "last"])
@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9", "mpeg4"])
def test_video_corrupt_frame_is_skipped_or_raises(tmp_path, caplog, codec, corrupt_index):
    path = write_numbered_video(tmp_path / "match.mp4", 60, codec=codec)
    expected_frames = decode_all_frames(path)
    corrupt_frame(path, corrupt_index)

    indices = stream_and_verify_frames(path, expected_frames)
    skipped_indices = sorted(set(range(60)) - set(indices))
    assert corrupt_index in skipped_indices
    assert corrupt_index - 4 <= skipped_indices[0]
    assert skipped_indices[-1] == corrupt_index // 12 * 12 + 11
    assert "match.mp4 is corrupt" in caplog.text

    video = Video(path)
    assert np.array_equal(video.read(indices), expected_frames[indices])
    for index in skipped_indices[:: len(skipped_indices) // 3 + 1]:
        with pytest.raises(VideoError, match=rf"match\.mp4: frame {index} .*corrupt"):
            video.read([index])


def test_stream_concealed_frame_is_skipped(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 60, size=(128, 192))
    expected_frames = decode_all_frames(path)
    position, size = read_packet_spans(path)[24]
    overwrite_bytes(path, position + size // 2, size // 2)
    assert len(decode_all_frames(path)) == 60
    assert stream_and_verify_frames(path, expected_frames) == [*range(24), *range(36, 60)]


@pytest.mark.parametrize("length", [40, 2000], ids=["within a packet", "across packets"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_stream_zero_run_in_packet_skips_frame(tmp_path, codec, length):
    path = write_numbered_video(tmp_path / "a.mp4", 72, codec=codec, size=(128, 192))
    expected_frames, original_bytes, spans = (
        decode_all_frames(path),
        path.read_bytes(),
        read_packet_spans(path),
    )
    for index in (12, 16, 20, 24):
        path.write_bytes(original_bytes)
        overwrite_bytes(path, sum(spans[index]) - 60, length)
        indices = stream_and_verify_frames(path, expected_frames)
        assert index not in indices
        assert indices[-1] == 71


def test_clips_corrupt_frame_yields_earlier_clips_first(tmp_path):
    video = Video(corrupt_frame(write_numbered_video(tmp_path / "a.mp4", 60), 24))
    clips = video.clips([[30, 31], [22, 23]])
    assert next(clips)[0] == 1
    with pytest.raises(VideoError, match="frame 30 "):
        next(clips)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_stream_lost_packets_keeps_later_indices(tmp_path, caplog, name):
    path = write_numbered_video(tmp_path / name, 96, size=(128, 192))
    expected_frames = decode_all_frames(path)
    start, stop = read_packet_spans(path)[28][0], read_packet_spans(path)[40][0]
    overwrite_bytes(path, start + 20, stop - start)
    indices = stream_and_verify_frames(path, expected_frames)
    assert set(indices) >= {*range(24), *range(72, 96)}
    assert not set(indices) & set(range(28, 48))
    assert "is corrupt" in caplog.text
    with pytest.raises(VideoError, match="frame 36 "):
        Video(path).read([36])


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_stream_lost_ts_packets_yields_only_intact_frames(tmp_path, monkeypatch, codec):
    path = write_numbered_video(tmp_path / "a.ts", 40, codec=codec, size=(96, 144))
    expected_frames, original_bytes, spans = (
        decode_all_frames(path),
        path.read_bytes(),
        read_packet_spans(path),
    )
    starts = sorted(position for position, _ in spans)
    keyframe = starts.index(spans[12][0])
    for start, stop in pairwise(starts[keyframe : keyframe + 6]):
        last_offset = max(
            offset
            for offset in range(start, stop, 188)
            if original_bytes[offset + 1] & 0x1F == 1 > original_bytes[offset + 2]
        )
        for loss_start, loss_stop in [(start, stop), (start, start + 188), (last_offset, last_offset + 188)]:
            path.write_bytes(original_bytes[:loss_start] + original_bytes[loss_stop:])
            with path.open() as stdin:
                monkeypatch.setattr(sys, "stdin", stdin)
                # A live stream cannot be reread, and the HEVC decoder does not detect a truncated keyframe.
                is_undetectable = codec == "libx265" and start == starts[keyframe]
                readers = [Video(path).stream(), *([] if is_undetectable else [sampled_frames("-", 25)])]
                for frames in readers:
                    frames_by_index = {round(frame.time_s * 25): frame.pixels for frame in frames}
                    assert all(
                        np.array_equal(pixels, expected_frames[index])
                        for index, pixels in frames_by_index.items()
                    )
                    assert {0, 39} <= frames_by_index.keys()


def test_stream_continuity_counter_reset_between_segments_keeps_all_frames(tmp_path, monkeypatch, caplog):
    parts = [
        write_numbered_video(tmp_path / "a.ts", 20, first_number=n, start_s=1 + n / 25).read_bytes()
        for n in (0, 20, 40)
    ]
    (path := tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert stream_and_verify_frames(path, decode_all_frames(path)) == list(range(60))
    with path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert [frame.index for frame in sampled_frames("-", 25)] == list(range(60))
    assert not caplog.text


@pytest.mark.parametrize("last_packet", [37, 40])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_stream_truncated_file_ends_early_with_warning(tmp_path, caplog, name, last_packet):
    options = {"movflags": "+faststart"} if name == "a.mp4" else None
    path = write_numbered_video(tmp_path / name, 96, size=(256, 384), container_options=options)
    expected_frames = decode_all_frames(path)
    position, size = read_packet_spans(path)[last_packet]
    path.write_bytes(path.read_bytes()[: position + size // 2])
    indices = stream_and_verify_frames(path, expected_frames)
    assert indices == list(range(len(indices)))
    assert 36 <= len(indices) <= last_packet
    assert "truncated" in caplog.text or "corrupt" in caplog.text
    with pytest.raises(VideoError, match="has no frame 90"):
        Video(path).read([90])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_stream_random_corruption_yields_frames_or_raises_video_error(tmp_path, name):
    original_bytes = write_numbered_video(tmp_path / name, 48).read_bytes()
    rng = np.random.default_rng(0)
    opened_count = 0
    for _ in range(60):
        data, start = bytearray(original_bytes), rng.integers(len(original_bytes))
        data[start : start + 200] = rng.bytes(200)
        (tmp_path / name).write_bytes(data)
        try:
            indices = [frame.index for frame in Video(tmp_path / name).stream()]
        except VideoError:
            continue
        opened_count += 1
        assert indices == sorted(set(indices))
    assert opened_count > 30
