"""Writing an MP4 copy of a video with its audio and subtitles. Time 0 is the first displayed frame."""

import heapq
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.video.container import open_video_file, read_packets
from courtside_core.video.index import NO_INDEX
from courtside_core.video.pixels import FrameOrientation, PixelConverter
from courtside_core.video.reader import Frame, Video
from courtside_core.video_writer import H264Track, create_mp4_atomically

from .audio import add_aac_stream, decode_audio, get_audio_streams, shift_audio_timestamps
from .hevc import convert_to_annex_b, read_parameter_sets
from .segment_encoder import IndexedFrames, encode_in_segments
from .subtitle_burner import SubtitleBurner
from .subtitles import SubtitleCue, escape_markup

# Codecs that are copied without re-encoding. MP4 allows others, but few players support them.
_COPIED_VIDEO_CODECS = {"h264", "hevc", "av1", "vp9", "mpeg4"}
_COPIED_AUDIO_CODECS = {"aac", "mp3", "ac3", "eac3", "opus"}

VIDEO_TIME_BASE = Fraction(1, 90_000)
_CUE_TIME_BASE = Fraction(1, 1000)
# FFmpeg's MP4 subtitle encoder takes its default style from an ASS header: white, centered at the bottom.
_SUBTITLE_STYLE = b"""[Script Info]
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, BackColour, Alignment
Style: Default,Arial,16,&Hffffff,&H0,2
"""


class VideoOverlay(Protocol):
    """Draws on a video's frames. `fingerprint` identifies what is drawn."""

    fingerprint: str

    def draw_frames(self, start: int) -> Iterator[Frame]:
        """Yield the finished RGB frames from index `start` on."""


def write_video_copy(
    path: Path,
    video: Video,
    *,
    overlay: VideoOverlay | None = None,
    cues: Sequence[SubtitleCue] | None = None,
    burn_in: bool = False,
    reencode: bool = False,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> None:
    """Write `video` and its audio to `path`, with `overlay` drawn on it and with `cues` as subtitles.

    Streams are copied where MP4 allows, and otherwise encoded as upright H.264 and as AAC.

    Args:
        burn_in: Draw `cues` on the frames instead of adding a subtitle track.
        reencode: Encode the video even if it could be copied.
        checkpoint: Saves the progress of encoding.
    """
    with create_mp4_atomically(path) as output, ExitStack() as resources:
        source, source_stream = open_video_file(video.path)
        resources.enter_context(source)
        is_copyable = (
            overlay is None and not (burn_in or reencode) and _can_copy_video_stream(source_stream, video)
        )
        if is_copyable and (copied_track := _copy_video_track(output, source, source_stream, video)):
            tracks = [copied_track]
        else:
            burned_cues = cues if cues and burn_in else ()
            tracks = [_encode_video_track(output, source_stream, video, overlay, burned_cues, checkpoint)]
        for audio_stream in get_audio_streams(source):
            # Each track has a separate demuxer, so that packets can be interleaved by timestamp.
            audio_source = resources.enter_context(open_video_file(video.path)[0])
            tracks.append(_add_audio_track(output, audio_source, audio_stream, video.index.origin_s))
        if cues is not None and not burn_in:
            tracks.append(add_subtitle_track(output, cues, round(video.duration_s * 1000)))
        mux_tracks(output, tracks)


def mux_tracks(output: OutputContainer, tracks: Iterable[Iterator[av.Packet]]) -> None:
    """Write the packets of all `tracks` to `output`, interleaved by decoding timestamp."""
    for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * float(packet.time_base)):
        output.mux(packet)


def create_video_track(
    output: OutputContainer, source_stream: VideoStream, video: Video, **encoder_options: Any
) -> H264Track:
    """Add an H.264 track in `VIDEO_TIME_BASE` for the upright frames of `video` to `output`."""
    rate = Fraction(video.fps).limit_denominator(1001)
    track = H264Track(output, (video.height, video.width), rate, VIDEO_TIME_BASE, **encoder_options)
    if ratio := source_stream.sample_aspect_ratio:
        track.stream.codec_context.sample_aspect_ratio = (
            1 / ratio if video.index.orientation.transpose else ratio
        )
    return track


def create_yuv_converter(
    track: H264Track, source_stream: VideoStream, video: Video
) -> Callable[[av.VideoFrame], av.VideoFrame]:
    """Return a function that converts a decoded frame of `video` for `track`, avoiding RGB if possible."""
    if not _copy_color_tags(track, source_stream, video):
        to_rgb = PixelConverter(video.index.orientation, (video.height, video.width))
        return lambda frame: track.convert_to_yuv(to_rgb(frame))
    reformatter = VideoReformatter()
    return lambda frame: reformatter.reformat(frame, video.width, video.height, "yuv420p")


def _copy_color_tags(track: H264Track, source_stream: VideoStream, video: Video) -> bool:
    """Copy the color tags of `source_stream` to `track`. Return False instead if it needs RGB conversion."""
    is_upright_and_even = (
        video.index.orientation == FrameOrientation() and video.height % 2 == video.width % 2 == 0
    )
    if not is_upright_and_even or source_stream.codec_context.pix_fmt != "yuv420p":
        return False
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(track.stream.codec_context, tag, getattr(source_stream.codec_context, tag))
    return True


# Each function below adds its stream immediately and yields its packets lazily, because the MP4 header needs
# all streams.


def _can_copy_video_stream(source_stream: VideoStream, video: Video) -> bool:
    index = video.index
    if not index.has_valid_pts:
        return False
    # A stream copy can hide leading frames, but not frames that an edit list removes later.
    pts, first_packet = index.packets["pts"], index.frame_to_packet[0]
    is_hidden_later = (index.packet_to_frame[first_packet:] == NO_INDEX) & (
        pts[first_packet:] >= pts[first_packet]
    )
    return (
        source_stream.codec_context.codec.canonical_name in _COPIED_VIDEO_CODECS and not is_hidden_later.any()
    )


def _copy_video_track(
    output: OutputContainer, source: InputContainer, source_stream: VideoStream, video: Video
) -> Iterator[av.Packet] | None:
    """Add a copy of `source_stream` to `output`, and return its packets.

    Returns None, and adds no stream, for HEVC that cannot be stored as `hvc1` without re-encoding.
    """
    source_packets, parameter_sets = read_packets(source, source_stream), None
    is_hevc = source_stream.codec_context.codec.canonical_name == "hevc"
    if is_hevc and source_stream.codec_context.codec_tag != "hvc1":
        if (parameter_sets := read_parameter_sets(video.path)) is None:
            return None
        source_packets = convert_to_annex_b(source_packets, source_stream)
    stream = output.add_stream_from_template(source_stream, opaque=True)
    if is_hevc:
        stream.codec_context.codec_tag = "hvc1"  # Apple's players reject FFmpeg's default tag, hev1.
    if parameter_sets:
        stream.codec_context.extradata = parameter_sets
    if source_stream.sample_aspect_ratio:
        stream.codec_context.sample_aspect_ratio = source_stream.sample_aspect_ratio
    index = video.index
    keyframe = int(index.frame_to_keyframe[0])
    output_pts = index.packets["pts"][keyframe:] - index.packets["pts"][index.frame_to_packet[0]]
    # Matroska stores no dts. Use the latest increasing values that never exceed the pts.
    output_dts = np.sort(output_pts)
    output_dts -= (output_dts - output_pts).max()

    def iter_packets() -> Iterator[av.Packet]:
        for position, packet in enumerate(source_packets, -keyframe):
            if position >= 0:
                packet.pts, packet.dts, packet.stream = (
                    int(output_pts[position]),
                    int(output_dts[position]),
                    stream,
                )
                yield packet

    return iter_packets()


def _encode_video_track(
    output: OutputContainer,
    source_stream: VideoStream,
    video: Video,
    overlay: VideoOverlay | None,
    burned_cues: Sequence[SubtitleCue],
    checkpoint: Checkpoint,
) -> Iterator[av.Packet]:
    def create_track(container: OutputContainer) -> H264Track:
        track = create_video_track(container, source_stream, video)
        if overlay is None:
            _copy_color_tags(track, source_stream, video)
        return track

    def read_frames(start: int) -> IndexedFrames:
        if overlay is None:
            convert = create_yuv_converter(track, source_stream, video)
            frames = ((index, convert(frame)) for index, frame in video.decoded(start=start))
        else:
            frames = (
                (frame.index, track.convert_to_yuv(frame.pixels)) for frame in overlay.draw_frames(start)
            )
        burner = SubtitleBurner(burned_cues)
        for index, frame in frames:
            time_s = float(video.times_s[index])
            burner.draw_subtitle(frame, time_s)
            yield index, round(time_s / VIDEO_TIME_BASE), frame

    track = create_track(output)
    key = (video.path, overlay and overlay.fingerprint, burned_cues)
    return encode_in_segments(track, create_track, read_frames, checkpoint, key)


def _add_audio_track(
    output: OutputContainer, source: InputContainer, audio_stream: AudioStream, origin_s: Fraction
) -> Iterator[av.Packet]:
    packets = shift_audio_timestamps(read_packets(source, source.streams[audio_stream.index]), origin_s)
    if audio_stream.codec_context.codec.canonical_name in _COPIED_AUDIO_CODECS:
        stream = output.add_stream_from_template(audio_stream)
        track = _assign_stream(packets, stream)
    else:
        stream = add_aac_stream(output, audio_stream)
        track = _encode_aac(packets, stream)
    if audio_stream.language:
        stream.metadata["language"] = audio_stream.language
    return track


def _assign_stream(packets: Iterable[av.Packet], stream: AudioStream) -> Iterator[av.Packet]:
    for packet in packets:
        packet.stream = stream
        yield packet


def _encode_aac(packets: Iterable[av.Packet], stream: AudioStream) -> Iterator[av.Packet]:
    for frame in decode_audio(packets, stream):
        yield from stream.encode(frame)
    yield from stream.encode(None)


def add_subtitle_track(
    output: OutputContainer, cues: Sequence[SubtitleCue], end_ms: int
) -> Iterator[av.Packet]:
    stream = output.add_stream("mov_text", time_base=_CUE_TIME_BASE)
    stream.codec_context.subtitle_header = _SUBTITLE_STYLE
    stream.disposition = Disposition.default

    def build_packet(cue: SubtitleCue) -> av.Packet:
        text = escape_markup(cue.text).encode(errors="replace")
        packet = av.Packet(struct.pack(">H", len(text)) + text)
        packet.stream, packet.time_base, packet.is_keyframe = stream, _CUE_TIME_BASE, True
        packet.pts = packet.dts = cue.start_ms
        packet.duration = min(cue.end_ms, end_ms) - cue.start_ms
        return packet

    return (build_packet(cue) for cue in cues if cue.start_ms < end_ms)
