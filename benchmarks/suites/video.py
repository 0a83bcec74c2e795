"""Reading frames, sampling files and streams, and writing records and subtitled videos.

The video is a looped real 720p rally (or a rendered pan), about 10 s long at scale 1. Each run opens and
indexes it again. The baselines use only PyAV, on all cores:

- `one pass` decodes up to the last requested frame, and converts only the requested frames.
- `a seek for each frame` seeks to a keyframe for every frame, and is timed on a few frames.
- `decoding alone` converts nothing.
- `remuxing` copies the packets to a new file; `transcoding` re-encodes with Courtside's x264 settings.
- `json.dumps` writes the same records without validation or flushing.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import av
import numpy as np

from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload
from benchmarks.footage import prepare_decode_baseline, write_looped_video
from courtside_core import Video, read_frames
from courtside_core.live_video.reader import sampled_frames
from courtside_core.records import Shot
from courtside_core.video_writer import write_video
from courtside_core.writers.outputs import open_writers

_RATE_HZ, _SAMPLED_SIZE = 6, (224, 398)
_SEEK_COUNT = 8


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    clip, source = _get_source_clip(inputs)
    path = write_looped_video(clip, inputs.directory / f"video-{inputs.scale}.mp4", inputs.scale)
    video, decode_baselines = (
        Video(path),
        {"decoding alone": PythonCall(partial(prepare_decode_baseline, path))},
    )
    frame_count, duration_s = video.frame_count, round(video.duration_s)

    # Returned frames stay in memory, so each pattern requests only as many as a typical call.
    patterns = {
        "in a row": np.arange(30 * inputs.scale),
        "one a second": np.arange(15, frame_count, 30),
        "at random": np.random.default_rng(0).integers(frame_count, size=8 * inputs.scale),
    }
    for name, indices in patterns.items():
        seek_indices = indices[np.linspace(0, len(indices) - 1, min(_SEEK_COUNT, len(indices))).astype(int)]
        baselines = {
            "one pass": PythonCall(partial(_prepare_sequential_baseline, path, indices)),
            "a seek for each frame": PythonCall(
                partial(_prepare_seek_baseline, path, video.times_s[seek_indices]), len(seek_indices)
            ),
        }
        interfaces = {"read_frames": PythonCall(partial(partial, read_frames, path, indices))}
        yield BenchmarkCase(f"read frames {name}", len(indices), "frames", source, interfaces, baselines)

    sources = {
        "file": PythonCall(partial(_prepare_sampling, path)),
        "HTTP": PythonCall(partial(_prepare_http_sampling, path)),
    }
    yield BenchmarkCase("sample 6 frames a second", duration_s, "s", source, sources, decode_baselines)

    shot_count, output_path = 5000 * inputs.scale, inputs.directory / "written"
    formats = {
        extension: PythonCall(partial(_prepare_writers, output_path.with_suffix(extension), shot_count))
        for extension in (".jsonl", ".csv", ".srt")
    }
    json_baselines = {"json.dumps": PythonCall(partial(_prepare_json_baseline, output_path, shot_count))}
    yield BenchmarkCase("write records", shot_count, "shots", "synthetic", formats, json_baselines)

    prepare_subtitle_writers = partial(_prepare_writers, output_path.with_suffix(".mp4"), duration_s, path)
    remux_baselines = {
        "remuxing": PythonCall(partial(_prepare_remux_baseline, path, output_path.with_suffix(".mp4")))
    }
    yield BenchmarkCase(
        "add a subtitle track",
        duration_s,
        "s",
        source,
        {".mp4": PythonCall(prepare_subtitle_writers)},
        remux_baselines,
    )
    burn_in_runs = {".mp4": PythonCall(partial(prepare_subtitle_writers, burn_in=True))}
    transcode_baselines = {
        "transcoding": PythonCall(
            partial(_prepare_transcode_baseline, clip, output_path.with_suffix(".mp4")),
            duration_s / inputs.scale,
        )
    }
    yield BenchmarkCase("burn subtitles in", duration_s, "s", source, burn_in_runs, transcode_baselines)


def _get_source_clip(inputs: SuiteInputs) -> tuple[Path, str]:
    if real_paths := inputs.find_real_files("shuttle_rallies/**/00010.mp4"):
        return real_paths[0], "real 720p"
    texture = np.random.default_rng(0).integers(0, 256, (90, 320, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    if not (path := inputs.directory / "pan.mp4").exists():
        write_video(path, (texture[:, 3 * index : 3 * index + 1280] for index in range(300)), 30)
    return path, "rendered 720p"


def _prepare_sequential_baseline(path: Path, indices: np.ndarray) -> Workload:
    def read_sequentially() -> np.ndarray:
        requested_indices, frames = set(indices.tolist()), {}
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for index, frame in zip(
                range(max(requested_indices) + 1), container.decode(video=0), strict=False
            ):
                if index in requested_indices:
                    frames[index] = frame.to_ndarray(format="rgb24")
        return np.stack([frames[index] for index in indices])

    return read_sequentially


def _prepare_seek_baseline(path: Path, times_s: np.ndarray) -> Workload:
    def read_with_seeks() -> np.ndarray:
        frames = []
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            origin_s = (container.start_time or 0) / av.time_base
            for time_s in origin_s + times_s:
                container.seek(round(time_s * av.time_base))
                frame = next(frame for frame in container.decode(video=0) if frame.time > time_s - 0.001)
                frames.append(frame.to_ndarray(format="rgb24"))
        return np.stack(frames)

    return read_with_seeks


def _prepare_sampling(source: Path | str) -> Workload:
    return lambda: sum(1 for _ in sampled_frames(source, _RATE_HZ, _SAMPLED_SIZE))


def _prepare_http_sampling(path: Path) -> Workload:
    class QuietRequestHandler(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    _prepare_remux_baseline(path, path.with_suffix(".ts"))()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietRequestHandler, directory=str(path.parent)))
    Thread(target=server.serve_forever, daemon=True).start()
    return _prepare_sampling(f"http://127.0.0.1:{server.server_port}/{path.stem}.ts")


def _build_shots(shot_count: int) -> list[Shot]:
    text = "Axelsen smashes cross-court from the back, steeply."
    return [
        Shot(30 * n, n, n + 0.5, n // 9, "top", "smash", 0.9, text, player="Axelsen")
        for n in range(shot_count)
    ]


def _prepare_writers(
    output_path: Path, shot_count: int, video: Path | None = None, burn_in: bool = False
) -> Workload:
    shots = _build_shots(shot_count)

    def write_shots() -> None:
        with open_writers([output_path], record_type=Shot, video=video, burn_in=burn_in) as writers:
            for shot in shots:
                writers.write(shot)

    return write_shots


def _prepare_json_baseline(output_path: Path, shot_count: int) -> Workload:
    shots = _build_shots(shot_count)
    return lambda: output_path.write_text("".join(json.dumps(asdict(shot)) + "\n" for shot in shots))


def _prepare_remux_baseline(path: Path, output_path: Path) -> Workload:
    def remux_video() -> None:
        with av.open(path) as input_file, av.open(output_path, "w") as output_file:
            stream = output_file.add_stream_from_template(input_file.streams.video[0])
            for packet in input_file.demux(video=0):
                if packet.size:
                    packet.stream = stream
                    output_file.mux(packet)

    return remux_video


def _prepare_transcode_baseline(path: Path, output_path: Path) -> Workload:
    def transcode_video() -> None:
        with av.open(path) as input_file, av.open(output_path, "w") as output_file:
            source = input_file.streams.video[0]
            stream = output_file.add_stream(
                "libx264", source.average_rate, {"preset": "veryfast", "crf": "20"}
            )
            decoder, encoder = source.codec_context, stream.codec_context
            encoder.width, encoder.height = decoder.width, decoder.height
            decoder.thread_type = encoder.thread_type = "AUTO"
            for frame in input_file.decode(source):
                frame.pict_type = av.video.frame.PictureType.NONE
                output_file.mux(stream.encode(frame))
            output_file.mux(stream.encode(None))

    return transcode_video
