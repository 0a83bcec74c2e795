"""HEVC parameter sets, which an MP4 track tagged `hvc1` stores only in its sample description."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext
from av.video.stream import VideoStream

from courtside_core.video.container import open_video_file, read_packets

_START_CODE = b"\0\0\0\1"
_VPS, _SPS, _PPS = 32, 33, 34
# An Annex B NAL unit of type 32 to 34, up to the next start code or the trailing zeros.
_PARAMETER_SET = re.compile(rb"\0\0\x01([\x40-\x45].{2,}?)(?=\0\0[\0\x01]|\0*\Z)", re.DOTALL)


def convert_to_annex_b(packets: Iterable[av.Packet], stream: VideoStream) -> Iterator[av.Packet]:
    """Yield `packets` of `stream` with start codes, and with the parameter sets before each keyframe.

    The MP4 muxer removes parameter sets from the samples of an `hvc1` track only in this format.
    """
    converter = BitStreamFilterContext("hevc_mp4toannexb", stream)
    for packet in packets:
        yield from converter.filter(packet)


def read_parameter_sets(path: Path) -> bytes | None:
    """Return all VPS, SPS and PPS units of the HEVC video at `path`, as Annex B extradata.

    Returns None if one sample description cannot describe the entire stream: a parameter set is missing
    or is redefined in mid-stream (as by a resolution change), or a packet is corrupt.
    """
    parameter_sets: dict[tuple[int, ...], bytes] = {}
    container, stream = open_video_file(path)
    with container:
        try:
            for packet in convert_to_annex_b(read_packets(container, stream), stream):
                # Within a packet, an in-band unit overrides the container's, which precedes it.
                units = {_get_unit_key(unit): unit for unit in _PARAMETER_SET.findall(bytes(packet))}
                if any(parameter_sets.setdefault(key, unit) != unit for key, unit in units.items()):
                    return None
        except av.FFmpegError:
            return None
    if {key[0] for key in parameter_sets} != {_VPS, _SPS, _PPS}:
        return None
    return b"".join(_START_CODE + parameter_sets[key] for key in sorted(parameter_sets))


def _get_unit_key(unit: bytes) -> tuple[int, ...]:
    """Return the NAL unit type, layer id and, for a PPS, its id. Assumes one VPS and SPS per layer."""
    unit_type, layer_id = unit[0] >> 1, (unit[0] & 1) << 5 | unit[1] >> 3
    if unit_type != _PPS:
        return unit_type, layer_id
    # The id is the first Exp-Golomb code of the payload: n zero bits, then n + 1 bits that hold id + 1.
    bits = "".join(f"{byte:08b}" for byte in unit[2:4])
    return unit_type, layer_id, int(bits[: 2 * bits.find("1") + 1] or "0", 2) - 1
