"""Streaming commentary on 15 s and 150 s of a 720p clip.

The model is COURTSIDE_BENCHMARK_COMMENTATOR, or an untrained one of the default size, which is the slowest
case. Either is tuned to trigger about every 30 s. The baselines only decode the same steps at the
encoder's size and encode the uncropped frames: with the unmodified Transformers encoder, and with
Courtside's at the same precision. Rates are multiples of real time, and a line's latency is measured from
its trigger.
"""

import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from transformers import AutoModel, pipeline

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.default_commentator import save_commentator
from benchmarks.footage import get_basketball_clip, write_looped_video
from courtside.commentary.live import load_commentator
from courtside_core.nn.precision import Precision
from courtside_core.video.reader import Video
from courtside_core.video.sampling import sample_file_frames
from modeling_nbastream.streaming.source_runner import commentate_source

_MIN_DURATION_S = 15
# The baselines run on an input of at most this scale.
_MAX_BASELINE_SCALE = 2


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, model = inputs.directory, inputs.directory / "model"
    clip, clip_source = get_basketball_clip(inputs)
    trained_model = os.environ.get("COURTSIDE_BENCHMARK_COMMENTATOR")
    if not model.exists():
        save_commentator(model, clip, trained_model)
    repeat_count = math.ceil(_MIN_DURATION_S / Video(clip).duration_s)
    video = write_looped_video(clip, directory / "video.mp4", repeat_count * inputs.scale)
    short_video = write_looped_video(
        clip, directory / "short.mp4", repeat_count * min(inputs.scale, _MAX_BASELINE_SCALE)
    )
    duration_s, short_duration_s = Video(video).duration_s, Video(short_video).duration_s
    source = f"{clip_source}{Video(clip).fps:.0f}, {'un' * (not trained_model)}trained model"

    unmodified_baseline = PythonCall(
        partial(_prepare_encoder_baseline, model, short_video, None), short_duration_s
    )
    precisions: list[Precision] = ["auto"] if torch.cuda.is_available() else ["auto", "int8"]
    for precision in precisions:
        interfaces: Runs = {"model": PythonCall(partial(_prepare_stream, model, video, precision))}
        if inputs.scale == 1:
            interfaces["model, a frame at a time"] = PythonCall(
                partial(_prepare_stream, model, video, precision, 1)
            )
        if precision == "auto":
            interfaces["pipeline"] = PythonCall(partial(_prepare_pipeline, model, video))
            interfaces["CLI"] = build_cli_command(
                "commentate", video, "--model", model, "--out", directory / "a.srt"
            )
        optimized_baseline = PythonCall(
            partial(_prepare_encoder_baseline, model, short_video, precision), short_duration_s
        )
        baselines = {"stock encoder": unmodified_baseline, "our encoder": optimized_baseline}
        yield BenchmarkCase(
            f"streaming, {precision}", duration_s, "s of video", source, interfaces, baselines
        )


def _prepare_stream(
    directory: Path, video: Path, precision: Precision, batch_size: int | None = None
) -> Workload:
    model, processor = load_commentator(directory, precision=precision)
    _warm_up_encoder(model.observer.encoder, model.config.frame_size)

    def commentate_video() -> object:
        start_s = perf_counter()
        with model.stream(processor) as stream:
            lines, statistics = (
                list(commentate_source(stream, video, batch_size=batch_size)),
                stream.statistics,
            )
        return {
            "frames/s": statistics.frames / (perf_counter() - start_s),
            "lines": len(lines),
            "replaced": statistics.replaced,
            "mean line s": statistics.line_seconds / len(lines) if lines else math.nan,
            "slowest line s": statistics.slowest_line_s,
        }

    return commentate_video


def _prepare_pipeline(directory: Path, video: Path) -> Workload:
    commentator = pipeline("live-commentary", model=str(directory))
    _warm_up_encoder(commentator.model.observer.encoder, commentator.model.config.frame_size)
    return lambda: list(commentator(video))


def _prepare_encoder_baseline(directory: Path, video: Path, precision: Precision | None) -> Workload:
    """Return a workload that only decodes and encodes. `precision=None` selects the unmodified encoder."""
    model, _ = load_commentator(directory, precision=precision or "float32")
    config, encoder = model.config, model.observer.encoder
    if precision is None:
        encoder = AutoModel.from_config(config.vision_config).eval().to(model.device)
    height, width = config.frame_size
    _warm_up_encoder(encoder, config.frame_size)

    @torch.inference_mode()
    def encode_frames() -> None:
        frames = sample_file_frames(video, config.rate_hz, (height, width))
        while batch := [frame.pixels for frame in islice(frames, model.observer.batch_size)]:
            pixels = torch.from_numpy(np.stack(batch)).to(encoder.device).permute(0, 3, 1, 2)
            encoder(pixels.to(encoder.dtype) / 255)

    return encode_frames


@torch.inference_mode()
def _warm_up_encoder(encoder: torch.nn.Module, size: Sequence[int]) -> None:
    """Run one forward pass, since weights and GPU kernels are loaded on first use."""
    encoder(next(encoder.parameters()).new_zeros(1, 3, *size))
