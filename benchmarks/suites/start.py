"""Startup latency, as the median of five cold starts.

The `first caption` case runs the bundled models on about three seconds of raw video, until the command
exits.
"""

import sys
from collections.abc import Iterator
from itertools import islice

from benchmarks.cases import BenchmarkCase, ShellCommand, SuiteInputs, build_cli_command
from benchmarks.footage import get_badminton_rallies
from courtside_core import Video
from courtside_core.video_writer import write_video


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    if inputs.scale > 1:
        return
    commands = {
        "--help": build_cli_command("--help"),
        "a usage error": build_cli_command("caption", exit_code=2),
    }
    yield BenchmarkCase("start", 1, "run", "no input", commands, repeats=5)

    (rally, *_), source = get_badminton_rallies(inputs)
    with Video(rally) as video:
        frames = islice((frame.pixels for frame in video.stream()), round(3 * video.fps))
        write_video(clip := inputs.directory / "clip.mp4", frames, video.fps, crf=23)
    imports = {
        "importing torch and transformers": ShellCommand((sys.executable, "-c", "import torch, transformers"))
    }
    yield BenchmarkCase(
        "first caption",
        1,
        "clip",
        source,
        {"courtside caption": build_cli_command("caption", clip)},
        imports,
        5,
    )
