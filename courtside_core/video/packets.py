"""A single pass over a video's packets, without decoding, that also detects data loss."""

import re
from array import array
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from .container import check_frame_count, read_packets

NO_PTS = np.iinfo(np.int64).min

# `hidden`: decoded but not displayed. `disposable`: no other frame references it. `after_loss`: may follow
# lost data. `corrupt`: part of its data is missing.
_FIELD_NAMES = ("pts", "position", "size", "keyframe", "hidden", "disposable", "after_loss", "corrupt")
_PACKET_FIELDS = np.dtype([(name, np.int64) for name in _FIELD_NAMES])
# Matroska has a few dozen bytes of overhead between blocks; a larger gap was skipped as unreadable.
_MAX_MATROSKA_OVERHEAD = 128
# Offset of the sync byte for each MPEG-TS packet length (standard, Blu-ray, with parity).
_TS_SYNC_OFFSETS = {188: 0, 192: 4, 204: 0}
_SYNC_BYTE = 0x47
_MAX_CHECKED_BYTES = 10_000_000
_ZERO_RUN = bytes(8)
# H.264 NAL unit headers: a non-reference slice, and the SEI and delimiter units that may precede a slice.
_NON_REFERENCE_SLICE, _PREAMBLE = b"\x01", b"\x06\x09"
_FIRST_UNIT_AFTER_PREAMBLE = re.compile(b"\0\0\1([^" + _PREAMBLE + b"])")


def get_container_format(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def get_packet_id(packet: av.Packet) -> tuple[int, int]:
    """Return (byte position, size), which are stable across seeks, unlike inferred timestamps."""
    return -1 if packet.pos is None else packet.pos, packet.size


def scan_packets(path: Path, container: InputContainer, stream: VideoStream) -> tuple[np.ndarray, bool]:
    """Return a structured array of the packets of `stream` in file order, and a truncation flag."""
    format_name = get_container_format(container)
    values = array("q")
    codec = stream.codec_context.name
    is_length_prefixed = codec in ("h264", "hevc") and format_name in ("mov", "matroska", "flv")
    data = b""
    after_loss, read_offset, end_s = False, None, 0.0
    for packet in read_packets(container):
        if format_name == "matroska" and packet.pos is not None:
            after_loss |= read_offset is not None and packet.pos - read_offset > _MAX_MATROSKA_OVERHEAD
            has_addition = packet.has_sidedata("matroska_block_additional")
            read_offset = None if has_addition else max(read_offset or 0, packet.pos) + packet.size
            end_s = max(end_s, ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream_index != stream.index:
            continue
        previous_data, data = data, bytes(packet)
        if is_length_prefixed and data.startswith(_ZERO_RUN) and previous_data.endswith(b"\0"):
            values[-1] = True  # The zero run began in the previous packet.
        is_corrupt = is_length_prefixed and _has_zero_run(data)
        # VP8 stores invisible reference frames as separate packets.
        is_hidden = packet.is_discard or (codec == "vp8" and not data[0] & 0x10)
        pts = NO_PTS if packet.pts is None else packet.pts
        is_disposable = codec == "h264" and _is_disposable_packet(data, is_length_prefixed)
        values.extend(
            (
                pts,
                *get_packet_id(packet),
                packet.is_keyframe,
                is_hidden,
                is_disposable,
                after_loss,
                is_corrupt,
            )
        )
        check_frame_count(path, len(values) // len(_FIELD_NAMES))
        after_loss = packet.is_corrupt
    packets = np.frombuffer(values, _PACKET_FIELDS)
    if len(packets):
        packets["keyframe"][0] |= not packets["keyframe"].any() or _starts_with_keyframe(stream, packets[0])

    size = container.size or 0
    if format_name == "mpegts":
        _flag_ts_packet_loss(path, packets)
        return packets, all(size % length for length in _TS_SYNC_OFFSETS)
    if format_name == "mov" and len(entries := stream.index_entries):
        last_entry = entries[len(entries) - 1]
        return packets, last_entry.pos + last_entry.size > size
    return packets, format_name == "matroska" and (container.duration or 0) / av.time_base > end_s + 0.5


def _is_disposable_packet(data: bytes, is_length_prefixed: bool) -> bool:
    """Return whether an H.264 packet can be skipped without affecting any other frame."""
    if not is_length_prefixed:
        match = _FIRST_UNIT_AFTER_PREAMBLE.search(data)
        return match is not None and match[1] == _NON_REFERENCE_SLICE
    start = 0
    while start + 4 < len(data):
        unit, start = data[start + 4 : start + 5], start + 4 + int.from_bytes(data[start : start + 4])
        if unit not in _PREAMBLE:
            return unit == _NON_REFERENCE_SLICE and start <= len(data)
    return False


def _has_zero_run(data: bytes) -> bool:
    """Return whether an H.264 or HEVC NAL unit contains a run of zeros, as an incomplete download leaves.

    Both standards allow such a run only as trailing padding, but decoders often accept it as slice data.
    """
    if _ZERO_RUN not in data:
        return False
    start, has_run = 0, False
    while start < len(data):
        stop = start + 4 + int.from_bytes(data[start : start + 4])
        has_run |= _ZERO_RUN in data[start + 4 : stop].rstrip(b"\0")
        start = stop
    return has_run and start == len(data)


def _starts_with_keyframe(stream: VideoStream, first_packet: np.void) -> bool:
    """Look up the first packet in the container's index, since a corrupt keyframe loses its flag."""
    if not len(stream.index_entries):
        return False
    entry = stream.index_entries[0]
    return entry.is_keyframe and (
        entry.pos == first_packet["position"] or entry.timestamp == first_packet["pts"]
    )


def _flag_ts_packet_loss(path: Path, packets: np.ndarray) -> None:
    """Set `after_loss` and `corrupt` in `packets` by rereading the suspect byte ranges of an MPEG-TS file.

    FFmpeg flags a loss up to two packets early, and the 4-bit continuity counter misses one loss in
    sixteen.
    """
    intervals = np.diff(np.sort(packets["pts"][packets["pts"] != NO_PTS]))
    has_gap = len(intervals) > 0 and intervals.max() > 1.5 * np.median(intervals)
    flagged_indices = np.flatnonzero(packets["after_loss"])
    # Errors throughout the file indicate a faulty muxer, not data loss.
    candidates = (
        {*(flagged_indices - 1).tolist(), *flagged_indices.tolist()}
        if len(flagged_indices) < len(packets) / 4
        else set()
    )
    with path.open("rb") as file:
        for index in range(len(packets) - 1) if has_gap else sorted(candidates - {-1, len(packets) - 1}):
            start, stop = packets["position"][index : index + 2].tolist()
            if not 0 <= start < stop:
                continue
            if (
                errors := _find_continuity_errors(file, start, min(stop, start + _MAX_CHECKED_BYTES))
            ) is None:
                packets["after_loss"][index + 1] = True
            elif index in candidates and errors.any():
                # The counter also restarts between concatenated segments, but only at a keyframe.
                is_segment_boundary = packets["keyframe"][index + 1] and not errors[:-1].any()
                packets["corrupt"][index] |= not is_segment_boundary
                packets["after_loss"][index + 1] = True


def _find_continuity_errors(file: BinaryIO, start: int, stop: int) -> np.ndarray | None:
    """Return, for each TS packet of one PID from byte `start` to `stop`, whether a counter gap follows it.

    Returns None if the bytes are not aligned TS packets.
    """
    file.seek(start)
    data = np.frombuffer(file.read(stop - start + 8), np.uint8)
    for length, offset in _TS_SYNC_OFFSETS.items():
        headers = data[np.arange(offset, len(data) - 3, length)[:, None] + np.arange(4)].astype(int)
        if len(headers) and (headers[:, 0] == _SYNC_BYTE).all():
            pids = (headers[:, 1] & 0x1F) << 8 | headers[:, 2]
            counters = headers[(pids == pids[0]) & (headers[:, 3] & 0x10 > 0), 3] & 0x0F
            return np.diff(counters) % 16 > 1
    return None
