"""Writing a report on 90 and 900 synthetic rallies, and cutting a 720p reel of 3 s and 30 s.

The report's baseline only draws the same charts with Plotly's Python figures. The reel's baseline
transcodes the same number of frames with PyAV at FFmpeg's default H.264 settings.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import av
import plotly.graph_objects as go
from av.video.frame import PictureType

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.footage import write_looped_video
from benchmarks.synthetic_shots import generate_shots, write_captions, write_labels
from courtside.analysis import load_match
from courtside.rendering import render_badminton
from courtside.report import cut_reel, write_report
from courtside_core.video.reader import Video

_RALLY_FRAMES, _CYCLE_FRAMES = 90, 240


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, rally_count = inputs.directory, 90 * inputs.scale
    shots, page = generate_shots(rally_count), directory / "report.html"
    labels = write_labels(directory / "labels", "match", shots)
    baselines = {"Plotly, charts only": PythonCall(partial(_prepare_plotly_baseline, labels, page))}
    for name, source in (("labels", labels), ("captions", write_captions(directory / "shots.jsonl", shots))):
        interfaces: Runs = {
            "write_report": PythonCall(partial(_prepare_report, source, page)),
            "CLI": build_cli_command("report", source, "--out", page),
        }
        yield BenchmarkCase(
            f"report from {name}", rally_count, "rallies", "synthetic shots", interfaces, baselines
        )
    yield _build_reel_case(inputs)


def _prepare_report(source: Path, page: Path) -> Workload:
    return lambda: len(write_report(load_match(source), page))


def _prepare_plotly_baseline(source: Path, page: Path) -> Workload:
    write_report(load_match(source), page)
    data = json.loads(re.findall(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[0])
    charts = list(data["charts"].values())
    return lambda: [go.Figure(chart).to_html(include_plotlyjs=chart is charts[0]) for chart in charts]


def _build_reel_case(inputs: SuiteInputs) -> BenchmarkCase:
    directory, real_paths = inputs.directory, inputs.find_real_files("shuttle_rallies/*.mp4")
    if not real_paths and not (directory / "rendered").exists():
        render_badminton(directory / "rendered", matches=1, rallies=1, width=1280)
    clip = real_paths[0] if real_paths else next(directory.glob("rendered/videos/*/*.mp4"))
    with Video(clip) as video_reader:
        video = write_looped_video(
            clip, directory / "match.mp4", _CYCLE_FRAMES * inputs.scale // video_reader.frame_count + 1
        )
    shot = generate_shots(1)[1]
    hits = [
        shot | {"frame": _CYCLE_FRAMES * rally + frame, "rally": rally}
        for rally in range(inputs.scale)
        for frame in (30, 30 + _RALLY_FRAMES - 1)
    ]
    source, output_path = write_captions(directory / "rallies.jsonl", hits), directory / "reel.mp4"
    interfaces: Runs = {
        "cut_reel": PythonCall(partial(_prepare_reel, source, video, output_path)),
        "CLI": build_cli_command(
            "reel", source, "--video", video, "--before", 0, "--after", 0, "--out", output_path
        ),
    }
    baselines = {
        "plain copy": PythonCall(partial(_prepare_transcode_baseline, video, output_path), _RALLY_FRAMES)
    }
    description = f"{'real' if real_paths else 'rendered'} 720p"
    return BenchmarkCase("reel", _RALLY_FRAMES * inputs.scale, "frames", description, interfaces, baselines)


def _prepare_reel(source: Path, video: Path, output_path: Path) -> Workload:
    return lambda: cut_reel(
        load_match(source, video=video, with_court=False), output_path, before_s=0, after_s=0
    )


def _prepare_transcode_baseline(video: Path, output_path: Path) -> Workload:
    def transcode_video() -> None:
        with av.open(video) as source, av.open(output_path, "w") as output:
            source.streams.video[0].codec_context.thread_type = "AUTO"
            stream = output.add_stream("libx264", 30, width=1280, height=720, thread_type="AUTO")
            for frame in islice(source.decode(video=0), _RALLY_FRAMES):
                frame.pict_type = PictureType.NONE
                output.mux(stream.encode(frame))
            output.mux(stream.encode(None))

    return transcode_video
