"""Aligning audio timestamps with the video, and decoding audio for an AAC track."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer

AAC_SAMPLE_RATE = 48_000
_MIN_PTS_RESET_S = 0.25


def get_audio_streams(source: InputContainer) -> list[AudioStream]:
    """Return the decodable audio streams of `source`."""
    return [s for s in source.streams.audio if s.codec_context is not None and s.codec_context.sample_rate]


def add_aac_stream(output: OutputContainer, source_stream: AudioStream) -> AudioStream:
    layout = "mono" if source_stream.codec_context.channels == 1 else "stereo"
    return output.add_stream("aac", AAC_SAMPLE_RATE, layout=layout, time_base=Fraction(1, AAC_SAMPLE_RATE))


def shift_audio_timestamps(packets: Iterable[av.Packet], origin_s: Fraction) -> Iterator[av.Packet]:
    """Yield `packets` with timestamps relative to `origin_s`, and continuous across timestamp resets."""
    shift, last_pts, end_pts = None, None, 0
    for packet in packets:
        shift = -round(origin_s / packet.time_base) if shift is None else shift
        pts = end_pts if packet.pts is None else packet.pts + shift
        if last_pts is not None and pts <= last_pts:
            if (last_pts - pts) * packet.time_base < _MIN_PTS_RESET_S:
                continue
            shift, pts = shift + end_pts - pts, end_pts
        last_pts, end_pts = pts, pts + max(packet.duration or 0, 1)
        packet.pts = packet.dts = pts
        yield packet


def decode_audio(packets: Iterable[av.Packet], stream: AudioStream) -> Iterator[av.AudioFrame]:
    """Yield audio frames in the format of the AAC `stream`, with `pts` in samples."""
    encoder, resampler, input_format, position = stream.codec_context, None, None, None
    for packet in packets:
        frames = []
        with suppress(av.FFmpegError):  # A corrupt packet leaves a gap.
            frames = packet.decode()
        for frame in frames:
            if resampler is None or input_format != (frame.format.name, frame.layout.name, frame.sample_rate):
                input_format = (frame.format.name, frame.layout.name, frame.sample_rate)
                resampler = av.AudioResampler(encoder.format, encoder.layout, AAC_SAMPLE_RATE)
            for resampled_frame in resampler.resample(frame):
                actual_position = round((resampled_frame.time or 0) * AAC_SAMPLE_RATE)
                # Counting samples avoids clicks from rounded timestamps; a gap of over 50 ms is kept, for
                # synchronization.
                position = (
                    actual_position
                    if position is None or actual_position - position > AAC_SAMPLE_RATE // 20
                    else position
                )
                resampled_frame.pts, resampled_frame.time_base = position, Fraction(1, AAC_SAMPLE_RATE)
                position += resampled_frame.samples
                yield resampled_frame
