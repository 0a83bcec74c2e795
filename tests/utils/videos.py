"""Small test videos whose frames encode their own index, written with PyAV only, and corruption helpers."""

import os
from fractions import Fraction

import av
import numpy as np

NUMBER_BITS = 12
BEEP_SAMPLE_RATE = 48_000

# These options produce a keyframe every `gop` frames, and B-frames if the codec supports them.
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "x264-params": "scenecut=0:b-adapt=0:bframes=3"},
    "libx265": {
        "preset": "ultrafast",
        "x265-params": "log-level=none:open-gop=1:scenecut=0:b-adapt=0:bframes=3:pools=1:frame-threads=1",
    },
    "libvpx": {"cpu-used": "8", "b": "300k"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime", "b": "300k"},
    "libsvtav1": {"preset": "12", "svtav1-params": "lp=1"},
    "mpeg2video": {"bf": "2", "b": "600k", "sc_threshold": "1000000000"},
    "mpeg4": {"bf": "2", "b": "600k", "sc_threshold": "1000000000"},
}


def draw_numbered_frame(number, size=(64, 96)):
    """Draw `number` as binary bars in the top half, above a moving texture that is red on the left."""
    height, width = size
    rows, columns = np.ogrid[:height, :width]
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[...] = (90 + 60 * np.sin((columns + 2 * number) / 3) * np.cos((rows + number) / 4))[..., None]
    pixels[:, : width // 4, 0] = 240
    pixels[: height // 2] = (255 * (number >> (columns * NUMBER_BITS // width) & 1))[..., None]
    return pixels


def read_frame_number(pixels):
    """Return the number that `draw_numbered_frame` drew, at any scale."""
    height, width = pixels.shape[:2]
    bars = pixels[height // 4, ((np.arange(NUMBER_BITS) + 0.5) * width / NUMBER_BITS).astype(int), 1]
    return sum(1 << bit for bit in np.flatnonzero(bars > 127).tolist())


def read_frame_numbers(frames):
    return [read_frame_number(pixels) for pixels in frames]


def write_numbered_video(
    path,
    frame_count=60,
    *,
    codec="libx264",
    fps=25,
    size=(64, 96),
    gop=12,
    times_s=None,
    first_number=0,
    start_s=0,
    pixel_format="yuv420p",
    rotation=0,
    mirrored=False,
    options=None,
    container_options=None,
    audio_codec=None,
    beep_s=1.0,
    draw=draw_numbered_frame,
):
    """Write `frame_count` frames, or one for each of `times_s`, with timestamps from `start_s`.

    `size` is the upright size: frames are stored so that `rotation` and `mirrored` restore them.
    `audio_codec` adds a silent track with one beep, `beep_s` seconds after the first frame.
    """
    os.environ.setdefault("SVT_LOG", "1")  # The AV1 encoder otherwise prints its settings.
    rate = Fraction(fps).limit_denominator(1001)
    time_base = 1 / rate if times_s is None else Fraction(1, 1000)
    times_s = [number / rate for number in range(frame_count)] if times_s is None else times_s
    with av.open(f"file:{path}", "w", container_options=container_options) as container:
        stream = container.add_stream(
            codec, rate, {**ENCODER_OPTIONS.get(codec, {}), **(options or {})}, time_base=time_base
        )
        encoder = stream.codec_context
        encoder.height, encoder.width = size[::-1] if rotation % 180 else size
        encoder.pix_fmt, encoder.gop_size, encoder.thread_count = pixel_format, gop, 1
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        packets = (
            _encode_beep(container, audio_codec, start_s, float(times_s[-1]), beep_s) if audio_codec else []
        )
        for number, time_s in enumerate(times_s, first_number):
            pixels = draw(number, size)[:, :: -1 if mirrored else 1]
            frame = av.VideoFrame.from_ndarray(np.rot90(pixels, -rotation // 90).copy(), "rgb24")
            frame.pts, frame.time_base = round((start_s + time_s) / time_base), time_base
            packets += stream.encode(frame)
        packets += stream.encode(None)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _encode_beep(container, codec, start_s, duration_s, beep_s):
    stream = container.add_stream(codec, BEEP_SAMPLE_RATE, layout="mono")
    times_s = np.arange(round(duration_s * BEEP_SAMPLE_RATE)) / BEEP_SAMPLE_RATE
    wave = np.sin(2 * np.pi * 880 * times_s) * ((times_s >= beep_s) & (times_s < beep_s + 0.2)) * 0.8
    packets = []
    for offset in range(0, len(wave), 960):
        frame = av.AudioFrame.from_ndarray(
            wave[None, offset : offset + 960].astype(np.float32), "flt", "mono"
        )
        frame.sample_rate, frame.time_base = BEEP_SAMPLE_RATE, Fraction(1, BEEP_SAMPLE_RATE)
        frame.pts = round(start_s * BEEP_SAMPLE_RATE) + offset
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def write_gray_video(path, size, stream_count=1, start_s=0):
    """Write one uniform frame per stream, which is fast to encode at any size."""
    frame = av.VideoFrame(size[1], size[0], "yuv420p")
    for plane in frame.planes:
        np.frombuffer(plane, np.uint8).fill(128)
    frame.pts, frame.time_base = round(25 * start_s), Fraction(1, 25)
    with av.open(str(path), "w") as container:
        settings = {
            "options": {"preset": "ultrafast"},
            "height": size[0],
            "width": size[1],
            "thread_count": 1,
        }
        for stream in [container.add_stream("libx264", 25, **settings) for _ in range(stream_count)]:
            container.mux(stream.encode(frame) + stream.encode(None))
    return path


def write_audio_only_file(path):
    with av.open(str(path), "w") as container:
        container.mux(_encode_beep(container, "aac", 0, 0.5, 0.1))
    return path


def find_beep_time_s(path):
    """Return the start of the beep, in seconds from the first displayed frame."""
    with av.open(str(path)) as container:
        origin_s = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0]
            full_scale = np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else 1
            loud_indices = np.flatnonzero(np.abs(samples) > 0.3 * full_scale)
            if len(loud_indices):
                return frame.time + loud_indices[0] / frame.sample_rate - origin_s
    return None


def decode_all_frames(path):
    """Return the RGB frames of one sequential decode, as the reference for comparisons."""
    with av.open(f"file:{path}") as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def read_packet_spans(path):
    """Return the (byte position, size) of each frame's packet, in display order."""
    with av.open(str(path)) as container:
        packets = [
            (packet.pts, packet.pos, packet.size) for packet in container.demux(video=0) if packet.size
        ]
    return [(position, size) for _, position, size in sorted(packets)]


def overwrite_bytes(path, position, size, fill_value=0):
    data = bytearray(path.read_bytes())
    data[position : position + size] = bytes([fill_value]) * size
    path.write_bytes(data)


def corrupt_frame(path, index):
    """Overwrite the entire packet of frame `index` in an MP4 file."""
    overwrite_bytes(path, *read_packet_spans(path)[index], fill_value=0xFF)
    return path
