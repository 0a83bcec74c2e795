"""Rendering both sports at 640x360. The baseline only encodes frames that are already drawn."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from courtside.rendering import render_badminton, render_basketball
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video

_ENCODED_FRAMES = 100


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    sports: list[tuple[str, Callable[..., Path], dict[str, Any]]] = [
        ("badminton", render_badminton, {"matches": 1, "rallies": inputs.scale}),
        ("basketball", render_basketball, {"games": 1, "minutes": 0.4 * inputs.scale, "fps": 6}),
    ]
    for sport, render, options in sports:
        output_directory = inputs.directory / sport
        path = next(render(output_directory, **options).rglob("*.mp4"))
        with Video(path) as video:
            frame_count = video.frame_count
        interfaces: Runs = {
            render.__name__: PythonCall(partial(partial, render, output_directory, **options)),
            "CLI": build_cli_command(
                "render", sport, output_directory, *(f"--{name}={value}" for name, value in options.items())
            ),
        }
        baselines = {
            "encoding alone": PythonCall(
                partial(_prepare_encode_baseline, path, inputs.directory), _ENCODED_FRAMES
            )
        }
        yield BenchmarkCase(f"render {sport}", frame_count, "frames", "640x360", interfaces, baselines)


def _prepare_encode_baseline(path: Path, directory: Path) -> Workload:
    with Video(path) as video:
        frames = video.read(range(_ENCODED_FRAMES))
    return partial(write_video, directory / "copy.mp4", frames, 30, preset="ultrafast")
