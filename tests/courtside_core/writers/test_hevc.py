"""Copies of HEVC video, checked against the MP4 boxes and samples as ISO/IEC 14496-15 defines them."""

import av
import numpy as np
import pytest

from courtside_core import Video
from courtside_core.writers.video_copy import write_video_copy
from tests.utils.videos import ENCODER_OPTIONS, decode_all_frames, read_frame_numbers, write_numbered_video

PARAMETER_SET_TYPES = {32, 33, 34}
IN_BAND_HEADERS = {"x265-params": ENCODER_OPTIONS["libx265"]["x265-params"] + ":repeat-headers=1"}


def copy_video(source_path):
    output_path = source_path.with_name("copy.mp4")
    with Video(source_path) as video:
        write_video_copy(output_path, video)
    return output_path


def read_complete_array_types(hvcc):
    """Return the NAL unit types of the non-empty arrays that have `array_completeness` set."""
    unit_types, offset = set(), 23
    for _ in range(hvcc[22]):
        header, unit_count = hvcc[offset], int.from_bytes(hvcc[offset + 1 : offset + 3])
        offset += 3
        for _ in range(unit_count):
            offset += 2 + int.from_bytes(hvcc[offset : offset + 2])
        if header & 0x80 and unit_count:
            unit_types.add(header & 0x3F)
    return unit_types


def iter_unit_types(sample):
    offset = 0
    while offset < len(sample):
        yield sample[offset + 4] >> 1
        offset += 4 + int.from_bytes(sample[offset : offset + 4])


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", None), ("a.mkv", IN_BAND_HEADERS), ("a.ts", None), ("a.mp4", IN_BAND_HEADERS)],
)
def test_write_video_copy_hevc_source_writes_valid_hvc1(tmp_path, name, options):
    source_path = write_numbered_video(tmp_path / name, 30, codec="libx265", options=options)
    output_path = copy_video(source_path)
    with av.open(str(output_path)) as container:
        codec = container.streams.video[0].codec_context
        assert codec.codec_tag == "hvc1"
        assert read_complete_array_types(codec.extradata) >= PARAMETER_SET_TYPES
        sample_types = {
            unit_type for packet in container.demux() for unit_type in iter_unit_types(bytes(packet))
        }
    assert sample_types
    assert not sample_types & PARAMETER_SET_TYPES
    assert np.array_equal(decode_all_frames(output_path), decode_all_frames(source_path))
    assert read_frame_numbers(Video(output_path).read([29, 13, 0])) == [29, 13, 0]


def test_write_video_copy_redefined_parameter_sets_reencodes_every_frame(tmp_path):
    parts = [
        write_numbered_video(
            tmp_path / f"{index}.ts", 20, codec="libx265", size=size, first_number=20 * index
        )
        for index, size in enumerate([(64, 96), (128, 192)])
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    output_path = copy_video(tmp_path / "a.ts")
    with av.open(str(output_path)) as container:
        assert container.streams.video[0].codec_context.codec_tag == "avc1"
    assert read_frame_numbers(decode_all_frames(output_path)) == list(range(40))
