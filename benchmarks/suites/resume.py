"""Rerunning a command that was killed at three quarters of its run time. The baseline is a full run.

Both include process startup. The notes report whether the rerun wrote the same bytes as a full run.
"""

import math
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload, build_cli_command
from benchmarks.default_commentator import save_commentator
from benchmarks.footage import get_badminton_rallies, get_basketball_clip, write_looped_video
from courtside_core.video.reader import Video

_KILL_FRACTION = 0.75


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    (rally, *_), badminton_source = get_badminton_rallies(inputs)
    play, basketball_source = get_basketball_clip(inputs)
    if not (model := inputs.directory / "model").exists():
        save_commentator(model, play, None)

    jobs = [
        ("caption", rally, 300, ("--players", "Far,Near"), "shots.jsonl"),
        ("track", rally, 100, (), "overlay.mp4"),
        ("report", rally, 300, (), "report.html"),
        ("clock", play, 200, (), "clock.csv"),
        ("commentate", play, 60, ("--model", model), "lines.srt"),
    ]
    for command, clip, min_duration_s, options, output_name in jobs:
        repeat_count = math.ceil(min_duration_s / Video(clip).duration_s) * inputs.scale
        video = write_looped_video(clip, inputs.directory / f"{command}.mp4", repeat_count)
        output_path = inputs.directory / "outputs" / output_name
        full_run = build_cli_command(command, video, *options, "--out", output_path)
        source = badminton_source if clip == rally else basketball_source
        rerun = PythonCall(partial(prepare_rerun, full_run.arguments, output_path))
        duration_s = round(Video(video).duration_s)
        yield BenchmarkCase(
            f"resume {command}", duration_s, "s", source, {"rerun": rerun}, {"full run": full_run}
        )


def prepare_rerun(arguments: tuple[str, ...], output_path: Path) -> Workload:
    run_command = partial(subprocess.run, arguments, check=True, capture_output=True)
    start_s = time.perf_counter()
    run_command()
    full_run_s, expected_bytes = time.perf_counter() - start_s, output_path.read_bytes()
    shutil.rmtree(output_path.parent)
    with suppress(subprocess.TimeoutExpired):
        run_command(timeout=_KILL_FRACTION * full_run_s)

    def rerun_command() -> object:
        run_command()
        return {"same bytes": output_path.read_bytes() == expected_bytes}

    return rerun_command
