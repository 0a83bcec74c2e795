"""Captioning and tracking raw badminton video with the bundled models.

The `rallies` input is three real 720p rallies, concatenated and looped. In `broadcast`, each is followed
by a rendered break of twice its length. The baseline only decodes the same file with PyAV on all cores.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    ShellCommand,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.footage import get_badminton_rallies, prepare_decode_baseline, write_looped_video
from courtside.rendering.title_cards import draw_title_cards
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video

FRAME_SIZE = (720, 1280)
DURATIONS_S = {"rallies": 60, "broadcast": 120}


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    rallies, source = get_badminton_rallies(inputs)
    for name, break_ratio in (("rallies", 0), ("broadcast", 2)):
        if not (clip_path := inputs.directory / f"{name}-once.mp4").exists():
            write_video(
                clip_path, iter_frames_with_breaks(rallies, break_ratio), Video(rallies[0]).fps, crf=23
            )
        repeat_count = max(1, round(DURATIONS_S[name] / Video(clip_path).duration_s)) * inputs.scale
        video = write_looped_video(clip_path, inputs.directory / f"{name}.mp4", repeat_count)
        interfaces: Runs = {
            "courtside caption": build_cli_command(
                "caption", video, "--out", inputs.directory / "shots.jsonl"
            ),
            "pipeline": PythonCall(partial(prepare_pipeline, video)),
        }
        if not break_ratio:
            interfaces["courtside track"] = build_cli_command(
                "track", video, "--out", inputs.directory / "tracks.csv"
            )
        yield build_case(
            f"raw {name}", video, f"{source}, two thirds breaks" if break_ratio else source, interfaces
        )

    video = write_looped_video(rallies[0], inputs.directory / "rally.mp4", inputs.scale)
    overlay_command = build_cli_command("track", video, "--out", inputs.directory / "overlay.mp4")
    yield build_case("tracks drawn on a rally", video, source, {"courtside track": overlay_command})


def build_case(
    name: str, video: Path, source: str, interfaces: Mapping[str, PythonCall | ShellCommand]
) -> BenchmarkCase:
    baselines = {"decoding alone": PythonCall(partial(prepare_decode_baseline, video))}
    return BenchmarkCase(name, Video(video).frame_count, "frames", source, interfaces, baselines)


def prepare_pipeline(video: Path) -> Workload:
    from transformers import pipeline

    import modeling_bfmd  # noqa: F401
    from courtside.pretrained import STARTER, WEIGHTS_DIRECTORY

    captioner = pipeline("shot-captioning", model=str(WEIGHTS_DIRECTORY / STARTER))
    return lambda: {"shots": len(captioner(video))}


def iter_frames_with_breaks(rallies: list[Path], break_ratio: int) -> Iterator[np.ndarray]:
    """Yield the frames of each rally, followed by a break that is `break_ratio` times as long."""
    for path in rallies:
        with Video(path) as video:
            yield from (frame.pixels for frame in video.stream(FRAME_SIZE))
        yield from draw_title_cards(video.frame_count * break_ratio, FRAME_SIZE, np.random.default_rng(1))
