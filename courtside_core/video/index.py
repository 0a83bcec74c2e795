"""The mapping from packets to displayed frames and times, built without decoding where that is exact."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from courtside_core.errors import VideoError

from .container import (
    MAX_DURATION_S,
    check_decoder_memory,
    check_frame_count,
    get_nominal_fps,
    get_time_base,
    open_video_file,
    read_packets,
    set_decoder_threads,
)
from .packets import NO_PTS, get_container_format, scan_packets
from .pixels import FrameOrientation

IntArray = NDArray[np.int64]

NO_INDEX = -1
"""The packet index of a lost frame, and the frame index of a packet that is not displayed."""

_FORMATS_WITH_PTS = {"mov", "matroska", "mpegts", "flv"}
MAX_REORDER_DEPTH = 16
_MAX_LOST_FRAMES = 100_000


@dataclass(frozen=True)
class VideoIndex:
    """Packet indices are in file order and frame indices in display order, both from 0."""

    times_s: NDArray[np.float64]
    last_frame_duration_s: float
    origin_s: Fraction
    """Container timestamp of the first displayed frame, for aligning audio."""
    height: int
    width: int
    orientation: FrameOrientation
    packets: np.ndarray
    frame_to_packet: IntArray
    packet_to_frame: IntArray
    frame_to_keyframe: IntArray
    """Index of the keyframe packet from which each frame can be decoded."""
    keyframes: IntArray
    keyframe_by_id: dict[tuple[int, int], int]
    """Keyframe packet indices by (byte position, size), for identifying the position after a seek."""
    discontinuities: frozenset[int]
    """Indices of packets that follow lost data; decoding cannot continue across them."""
    is_truncated: bool
    has_valid_pts: bool
    """False if the frame order and times had to be recovered by decoding."""


def build_index(path: Path) -> VideoIndex:
    container, stream = open_video_file(path)
    with container:
        format_name = get_container_format(container)
        packets, is_truncated = scan_packets(path, container, stream)
        time_base = get_time_base(stream)
        nominal_interval = max(1, round(1 / get_nominal_fps(stream) / time_base))
        codec = stream.codec_context
        codec_name, has_b_frames, intra_only = codec.name, codec.has_b_frames, codec.codec.intra_only

    first_frame = next(_decode_all_frames(path, is_threaded=False), None)
    if first_frame is None or first_frame.pts is None:
        raise VideoError(
            f"{path} contains no decodable frame: it is corrupt or its start is missing. "
            "Copy or download it again."
        )
    # Interlaced H.264 may store each field in its own packet.
    has_one_packet_per_frame = not (codec_name == "h264" and first_frame.interlaced_frame)
    has_valid_pts = (
        (format_name in _FORMATS_WITH_PTS or intra_only)
        and has_one_packet_per_frame
        and _is_pts_in_display_order(packets, has_b_frames)
    )
    discontinuities: frozenset[int] = frozenset()
    if has_valid_pts:
        frame_to_packet = _sort_packets_by_pts(packets, first_frame.pts)
        frame_to_packet, pts, discontinuities = _restore_lost_frames(
            path, packets, frame_to_packet, is_truncated
        )
    else:
        packets["disposable"] = False  # A packet may be one field of a frame.
        frame_to_packet = _sort_packets_by_decoding(path)
        pts = _repair_pts(packets, frame_to_packet, nominal_interval)

    packet_to_frame = np.full(len(packets), NO_INDEX)
    packet_to_frame[frame_to_packet[frame_to_packet != NO_INDEX]] = np.flatnonzero(
        frame_to_packet != NO_INDEX
    )
    times_s = (pts - pts[0]).astype(np.float64) * time_base.numerator / time_base.denominator
    if not 0 <= times_s[-1] <= MAX_DURATION_S:
        raise VideoError(
            f"The timestamps of {path} span {abs(times_s[-1]) / 3600:,.1f} hours; the limit is "
            f"{MAX_DURATION_S // 3600}. Split it or, if the timestamps are wrong, re-encode it."
        )
    times_s.flags.writeable = False
    orientation = FrameOrientation.from_frame(first_frame)
    height, width = orientation.transform_size((first_frame.height, first_frame.width))
    keyframes = np.flatnonzero(packets["keyframe"])
    return VideoIndex(
        times_s=times_s,
        last_frame_duration_s=float(
            (int(pts[-1] - pts[-2]) if len(pts) > 1 else nominal_interval) * time_base
        ),
        origin_s=int(pts[0]) * time_base,
        height=height,
        width=width,
        orientation=orientation,
        packets=packets,
        frame_to_packet=frame_to_packet,
        packet_to_frame=packet_to_frame,
        frame_to_keyframe=_map_frames_to_keyframes(packets, frame_to_packet),
        keyframes=keyframes,
        keyframe_by_id=_map_ids_to_keyframes(packets, keyframes),
        discontinuities=discontinuities,
        is_truncated=is_truncated,
        has_valid_pts=has_valid_pts,
    )


def _decode_all_frames(path: Path, is_threaded: bool) -> Iterator[av.VideoFrame]:
    """Yield every frame that a player would display, ignoring errors. `pts` is set to the packet index."""
    container, stream = open_video_file(path)
    with container:
        set_decoder_threads(stream, is_threaded)
        for packet_index, packet in enumerate(read_packets(container, stream)):
            packet.pts = packet.dts = packet_index
            for _ in range(2):
                try:
                    yield from stream.decode(packet)
                except BlockingIOError:
                    # After an error, the VP9 decoder rejects packets until it is flushed.
                    stream.codec_context.flush_buffers()
                    continue
                except av.FFmpegError:
                    check_decoder_memory(stream.codec_context.width * stream.codec_context.height)
                break
        with suppress(av.FFmpegError):
            yield from stream.decode(None)


def _is_pts_in_display_order(packets: np.ndarray, has_b_frames: bool) -> bool:
    visible_packets = packets[packets["hidden"] == 0]
    pts = visible_packets["pts"]
    if not len(pts) or (pts == NO_PTS).any() or len(np.unique(pts)) < len(pts):
        return False
    is_reordered = pts < np.maximum.accumulate(pts)
    # A timestamp reset at a keyframe indicates concatenated recordings. Monotonic timestamps in a stream with
    # B-frames were assigned in decoding order by the muxer.
    return not is_reordered[visible_packets["keyframe"] == 1].any() and (
        is_reordered.any() or not has_b_frames
    )


def _sort_packets_by_pts(packets: np.ndarray, first_decoded: int) -> IntArray:
    # A recording that starts between keyframes begins with undecodable packets.
    first_keyframe = int(packets["keyframe"].argmax())
    start_pts = packets["pts"][[first_keyframe, first_decoded]].min()
    frame_to_packet = np.flatnonzero((packets["hidden"] == 0) & (packets["pts"] >= start_pts))
    frame_to_packet = frame_to_packet[frame_to_packet >= min(first_keyframe, first_decoded)]
    return frame_to_packet[np.argsort(packets["pts"][frame_to_packet])]


def _sort_packets_by_decoding(path: Path) -> IntArray:
    packet_indices = (
        frame.pts for frame in _decode_all_frames(path, is_threaded=True) if frame.pts is not None
    )
    return np.fromiter(dict.fromkeys(packet_indices), np.int64)


def _restore_lost_frames(
    path: Path, packets: np.ndarray, frame_to_packet: IntArray, is_truncated: bool
) -> tuple[IntArray, IntArray, frozenset[int]]:
    """Assign indices to frames whose packets are lost, so that later frames keep their indices.

    A timestamp gap alone may be a variable frame rate, and an `after_loss` flag alone may be a boundary
    between complete segments. Only both together count as a loss.

    Returns:
        The extended `frame_to_packet`, the pts of each frame, and the packet indices of discontinuities.
    """
    pts = packets["pts"][frame_to_packet]
    flagged_indices = np.flatnonzero(packets["after_loss"])
    if is_truncated:
        flagged_indices = np.append(flagged_indices, len(packets))
    if not len(flagged_indices) or len(pts) < 3:
        return frame_to_packet, pts, frozenset()
    intervals = np.diff(pts)
    is_regular = np.abs(intervals / np.sort(intervals)[len(intervals) // 2] - 1) < 0.25
    mean_interval = intervals[is_regular].mean()
    discontinuities: set[int] = set()
    frame_counts = np.ones(len(pts), np.int64)
    has_constant_rate = is_regular.mean() > 0.8
    for gap_index in np.flatnonzero(intervals > 1.5 * mean_interval):
        window = frame_to_packet[gap_index + 1] + np.array([-MAX_REORDER_DEPTH, MAX_REORDER_DEPTH + 1])
        nearby_indices = flagged_indices[slice(*np.searchsorted(flagged_indices, window))]
        discontinuities.update(nearby_indices.tolist())
        if (
            len(nearby_indices)
            and has_constant_rate
            and intervals[gap_index] / mean_interval <= _MAX_LOST_FRAMES
        ):
            frame_counts[gap_index] = round(intervals[gap_index] / mean_interval)
    check_frame_count(path, int(frame_counts.sum()))
    # Each frame is expanded to itself and the lost frames after it, spaced evenly over its interval.
    preceding_frame = np.repeat(np.arange(len(pts)), frame_counts)
    offset = np.arange(len(preceding_frame)) - (np.cumsum(frame_counts) - frame_counts)[preceding_frame]
    pts = (
        pts[preceding_frame]
        + offset * np.append(intervals, 0)[preceding_frame] // frame_counts[preceding_frame]
    )
    return np.where(offset, NO_INDEX, frame_to_packet[preceding_frame]), pts, frozenset(discontinuities)


def _repair_pts(packets: np.ndarray, frame_to_packet: IntArray, nominal_interval: int) -> IntArray:
    """Return increasing pts for each frame, with the median replacing unknown or non-positive intervals."""
    pts = packets["pts"][frame_to_packet]
    is_known = pts != NO_PTS
    # Timestamps assigned in decoding order have the correct values, but belong to other frames.
    for group in np.split(np.flatnonzero(is_known), _find_pts_resets(packets, frame_to_packet[is_known])):
        pts[group] = np.sort(pts[group])
    intervals = np.diff(np.where(is_known, pts, 0))
    is_valid = is_known[1:] & is_known[:-1] & (intervals > 0)
    intervals[~is_valid] = np.median(intervals[is_valid]) if is_valid.any() else nominal_interval
    return np.cumsum(np.concatenate([[pts[0] if is_known[0] else 0], intervals]))


def _find_pts_resets(packets: np.ndarray, frame_to_packet: IntArray) -> IntArray:
    """Return the positions in `frame_to_packet` of keyframes whose pts does not exceed the previous one's."""
    keyframes = np.flatnonzero(packets["keyframe"][frame_to_packet])
    return keyframes[1:][np.diff(packets["pts"][frame_to_packet[keyframes]]) <= 0]


def _map_frames_to_keyframes(packets: np.ndarray, frame_to_packet: IntArray) -> IntArray:
    # In display order, the leading frames of an open GOP map to the previous keyframe, which they depend on.
    is_keyframe = (frame_to_packet != NO_INDEX) & (packets["keyframe"][frame_to_packet] == 1)
    leading_keyframes = np.flatnonzero(
        packets["keyframe"][: frame_to_packet[frame_to_packet != NO_INDEX].min() + 1]
    )
    # The first frames may reference the previous GOP, even if it is hidden, so decoding starts a GOP earlier.
    first_keyframe = leading_keyframes[-2:][0] if len(leading_keyframes) else 0
    return np.maximum.accumulate(np.where(is_keyframe, frame_to_packet, first_keyframe))


def _map_ids_to_keyframes(packets: np.ndarray, keyframes: IntArray) -> dict[tuple[int, int], int]:
    index_by_id: dict[tuple[int, int], int] = {}
    for index, packet_id in zip(
        keyframes.tolist(), packets[["position", "size"]][keyframes].tolist(), strict=True
    ):
        # An edit list can reference the same bytes twice, which makes the id ambiguous.
        index_by_id[packet_id] = NO_INDEX if packet_id in index_by_id else index
    return {packet_id: index for packet_id, index in index_by_id.items() if index != NO_INDEX}
