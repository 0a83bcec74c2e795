"""Cutting frame-exact clips, with their audio, from a video into one MP4 file."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.stream import VideoStream

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.video.container import open_video_file, read_packets
from courtside_core.video.decoder import FrameDecoder
from courtside_core.video.packets import get_container_format
from courtside_core.video.reader import Video
from courtside_core.video_writer import create_mp4_atomically

from .audio import AAC_SAMPLE_RATE, add_aac_stream, decode_audio, get_audio_streams, shift_audio_timestamps
from .subtitles import build_title_cues
from .video_copy import (
    VIDEO_TIME_BASE,
    add_subtitle_track,
    create_video_track,
    create_yuv_converter,
    mux_tracks,
)

# An audio decoder needs a few packets before its output is correct.
_AUDIO_PREROLL_S = 0.5
_MAX_SILENCE_SAMPLES = AAC_SAMPLE_RATE


def get_frame_range(video: Video, start_s: float, end_s: float) -> range:
    """Return the indices from the frame nearest to `start_s` to that nearest to `end_s`, inclusive."""
    first_index, last_index = video.frames_at([start_s, end_s]).tolist()
    return range(first_index, last_index + 1)


def cut_clips(path: PathLike, video: Video, clips: Sequence[range], titles: Sequence[str] = ()) -> float:
    """Concatenate `clips` of `video` into `path` as H.264 and AAC, and return the duration in seconds.

    Frame intervals are preserved. `titles`, one per clip, become a subtitle track. The file is written
    atomically.
    """
    if not clips or any(not clip or clip.step != 1 or clip[0] < 0 for clip in clips):
        raise InputError(f"clips for {path} is {clips}; expected one or more non-empty frame ranges.")
    if (last_index := max(clip[-1] for clip in clips)) >= video.frame_count:
        raise InputError(
            f"A clip for {path} needs frame {last_index}, but {video.path} ends at {video.frame_count - 1}. "
            "Check that the times belong to this video."
        )
    boundaries_s = np.append(video.times_s, video.duration_s)
    spans_s = [(float(boundaries_s[clip.start]), float(boundaries_s[clip.stop])) for clip in clips]
    offsets_s = np.cumsum([0, *(end - start for start, end in spans_s)]).tolist()
    with create_mp4_atomically(path) as output, ExitStack() as resources:
        source, source_stream = open_video_file(video.path)
        resources.enter_context(source)
        tracks: list[Iterator[av.Packet]] = [
            resources.enter_context(closing(_add_video_track(output, source_stream, video, clips, offsets_s)))
        ]
        if audio_streams := get_audio_streams(source):
            stream = add_aac_stream(output, audio_streams[0])
            tracks.append(_encode_audio_clips(stream, video, audio_streams[0].index, spans_s, offsets_s))
        if titles:
            offsets_ms = [round(offset_s * 1000) for offset_s in offsets_s]
            cues = [
                cue
                for clip in zip(titles, offsets_ms[:-1], offsets_ms[1:], strict=True)
                for cue in build_title_cues(*clip)
            ]
            tracks.append(add_subtitle_track(output, cues, offsets_ms[-1]))
        mux_tracks(output, tracks)
    return offsets_s[-1]


def _add_video_track(
    output: OutputContainer,
    source_stream: VideoStream,
    video: Video,
    clips: Sequence[range],
    offsets_s: list[float],
) -> Generator[av.Packet, None, None]:
    # On broadcast footage, these settings match the quality of x264's defaults in under a third of the time,
    # at 2.7 times the size.
    track = create_video_track(output, source_stream, video, preset="ultrafast", crf=24)
    convert = create_yuv_converter(track, source_stream, video)

    def iter_packets() -> Generator[av.Packet, None, None]:
        with closing(FrameDecoder(video.path, video.index)) as decoder:
            for clip_index, clip in enumerate(clips):
                if clip_index and clip.start < clips[clip_index - 1].stop:
                    decoder.close()  # The decoder only reads forward.
                for frame_index in clip:
                    time_s = offsets_s[clip_index] + video.times_s[frame_index] - video.times_s[clip.start]
                    yield from track.encode_yuv(
                        convert(decoder.decode(frame_index)), round(time_s / VIDEO_TIME_BASE)
                    )
        yield from track.flush_encoder()

    return iter_packets()


def _encode_audio_clips(
    stream: AudioStream,
    video: Video,
    stream_index: int,
    spans_s: list[tuple[float, float]],
    offsets_s: list[float],
) -> Iterator[av.Packet]:
    """Yield AAC packets with exactly as many samples as each clip lasts, so that audio cannot drift."""
    sample_count = 0

    def encode_samples(samples: np.ndarray) -> list[av.Packet]:
        nonlocal sample_count
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(samples), "fltp", stream.codec_context.layout.name
        )
        frame.sample_rate, frame.pts, frame.time_base = (
            AAC_SAMPLE_RATE,
            sample_count,
            Fraction(1, AAC_SAMPLE_RATE),
        )
        sample_count += frame.samples
        return stream.encode(frame)

    def pad_with_silence(position: int) -> Iterator[av.Packet]:
        while sample_count < position:
            silence_length = min(position - sample_count, _MAX_SILENCE_SAMPLES)
            yield from encode_samples(
                np.zeros((stream.codec_context.layout.nb_channels, silence_length), np.float32)
            )

    for (start_s, _), (offset_s, end_s) in zip(spans_s, pairwise(offsets_s), strict=True):
        shift, end = round((offset_s - start_s) * AAC_SAMPLE_RATE), round(end_s * AAC_SAMPLE_RATE)
        with closing(_read_audio_packets(video, stream_index, start_s - _AUDIO_PREROLL_S)) as packets:
            for frame in decode_audio(packets, stream):
                position = (frame.pts or 0) + shift
                if position >= end:
                    break
                yield from pad_with_silence(position)
                if (samples := frame.to_ndarray()[:, sample_count - position : end - position]).size:
                    yield from encode_samples(samples)
        yield from pad_with_silence(end)
    yield from stream.encode(None)


def _read_audio_packets(video: Video, stream_index: int, start_s: float) -> Generator[av.Packet, None, None]:
    source, _ = open_video_file(video.path)
    with source:
        # Timestamps in other formats may reset, so those are read from the start.
        if start_s > 0 and get_container_format(source) in ("mov", "matroska"):
            source.seek(round((video.index.origin_s + start_s) * av.time_base))
        for packet in shift_audio_timestamps(
            read_packets(source, source.streams[stream_index]), video.index.origin_s
        ):
            if ((packet.pts or 0) + (packet.duration or 0)) * packet.time_base >= start_s:
                yield packet
