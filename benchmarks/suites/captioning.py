"""Captioning known hits from video file to text, with 50 tokens per shot and RGB input only.

The models are full size with random weights, which does not affect timing. The baselines in
`baseline_captioner.py` use the weights of the `paper` model. The `floor` baseline is that model's FLOPs at
the throughput of a large float32 matrix product in the same run.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
import torch
from tokenizers import AddedToken
from transformers import pipeline

from benchmarks.baseline_captioner import BaselineCaptioner
from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.footage import get_badminton_rallies, write_looped_video
from courtside.captioning import load_captioner
from courtside.runtime import get_default_device
from courtside_core import Video
from courtside_core.nn.kernels import compute_linear
from courtside_core.nn.precision import Precision
from modeling_bfmd import BfmdConfig, Hit, caption_hits, learn_tokenizer, load_tokenizer, new_captioner
from modeling_bfmd.builder import CAPTION_VOCABULARY_SIZE
from modeling_bfmd.inference.captioner import caption_inputs, get_default_batch_size

TOKEN_COUNT, SHOT_INTERVAL_S = 50, 0.9
_MATMUL_SHAPE, _MATMUL_COUNT = (1024, 4096, 1024), 200


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    on_gpu = torch.cuda.is_available()
    shot_count = (128 if on_gpu else 8) * inputs.scale
    (rally, *_), source = get_badminton_rallies(inputs)
    video = write_looped_video(
        rally,
        inputs.directory / "video.mp4",
        ceil((shot_count + 1) * SHOT_INTERVAL_S / Video(rally).duration_s),
    )
    frames = Video(video).frames_at((np.arange(shot_count) + 0.5) * SHOT_INTERVAL_S).tolist()
    (hits := inputs.directory / "hits.csv").write_text("\n".join(["frame", *map(str, frames)]))
    paper_directory, fast_directory = (
        save_full_size_captioner(preset, inputs.directory / preset) for preset in ("paper", "fast")
    )

    baseline_frames, floor_shot_count = (
        frames[:16],
        _MATMUL_COUNT * 2 * np.prod(_MATMUL_SHAPE) / count_flops_per_shot(),
    )
    baselines = {
        "naive": PythonCall(
            partial(
                prepare_baseline, BaselineCaptioner.caption_sequentially, paper_directory, video, frames[:2]
            ),
            amount=2,
        ),
        "stock": PythonCall(
            partial(
                prepare_baseline,
                BaselineCaptioner.caption_in_batches,
                paper_directory,
                video,
                baseline_frames,
            ),
            amount=len(baseline_frames),
        ),
    }

    def build_interfaces(model: Path, precision: Precision) -> Runs:
        options = ("--hits", hits, "--model", model, "--precision", precision)
        return {
            "model": PythonCall(partial(prepare_model, model, precision, video, frames)),
            "pipeline": PythonCall(partial(prepare_pipeline, model, precision, video, frames)),
            "courtside caption": build_cli_command(
                "caption", video, *options, "--out", inputs.directory / "out.srt"
            ),
        }

    floor_baselines = {"floor": PythonCall(prepare_matmuls, amount=float(floor_shot_count))}
    decoded_clip_interfaces = (
        {"from decoded clips": PythonCall(partial(prepare_decoded_clips, paper_directory, video, frames))}
        if on_gpu
        else {}
    )
    yield BenchmarkCase(
        "paper",
        shot_count,
        "shots",
        source,
        build_interfaces(paper_directory, "auto") | decoded_clip_interfaces,
        baselines | floor_baselines,
    )
    yield BenchmarkCase(
        "fast", shot_count, "shots", source, build_interfaces(fast_directory, "auto"), baselines
    )
    if not on_gpu:
        yield BenchmarkCase(
            "fast, int8", shot_count, "shots", source, build_interfaces(fast_directory, "int8"), baselines
        )


def save_full_size_captioner(preset: str, model_directory: Path) -> Path:
    """Save the model of the recipe `bfmd-paper`, or of `bfmd-fast` with its largest vocabulary."""
    if not model_directory.exists():
        torch.manual_seed(0)
        tokenizer = load_tokenizer() if preset == "paper" else learn_tokenizer([])
        tokenizer.add_tokens([AddedToken(f" w{n}") for n in range(len(tokenizer), CAPTION_VOCABULARY_SIZE)])
        model, processor = new_captioner(preset, backbone=None, tokenizer=tokenizer)
        model.generation_config.update(min_length=TOKEN_COUNT + 1, max_length=TOKEN_COUNT + 1)
        model.save_pretrained(model_directory)
        processor.save_pretrained(model_directory)
    return model_directory


def count_flops_per_shot() -> float:
    """Count the FLOPs of Courtside's matrix products, which are 3% below the unmodified model's."""
    config = BfmdConfig()
    vision, text = config.vision_config, config.text_config
    width, pixels_per_tubelet = vision.hidden_size, vision.tubelet_size * vision.patch_size**2
    tubelet_count = vision.num_frames * vision.image_size**2 // pixels_per_tubelet
    attention_cost = 4 * width + 2 * tubelet_count
    blocks_cost = vision.num_hidden_layers * (attention_cost + 2 * vision.intermediate_size)
    encoder_cost = tubelet_count * (vision.num_channels * pixels_per_tubelet + blocks_cost + attention_cost)
    decoder_layer_cost = (
        8 * width + 2 * text.decoder_ffn_dim + 2 * text.decoder_attention_heads * tubelet_count + TOKEN_COUNT
    )
    return (
        2
        * width
        * (encoder_cost + TOKEN_COUNT * (text.decoder_layers * decoder_layer_cost + text.vocab_size))
    )


def prepare_matmuls() -> Workload:
    device = get_default_device()
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    left, right = (
        torch.randn(row_count, _MATMUL_SHAPE[1], device=device, dtype=dtype)
        for row_count in _MATMUL_SHAPE[::2]
    )

    @torch.inference_mode()
    def multiply_matrices() -> None:
        for _ in range(_MATMUL_COUNT):
            compute_linear(left, right, None)

    multiply_matrices()
    return multiply_matrices


def prepare_baseline(
    method: Callable[..., object], model_directory: Path, video: Path, frames: list[int]
) -> Workload:
    model, processor = load_captioner(model_directory, "cpu")
    baseline, source = BaselineCaptioner(model, processor).to(get_default_device()), Video(video)
    offsets_s = np.linspace(processor.window_s[0], processor.window_s[1], processor.num_frames)
    clips_s = [source.times_s[source.frames_at(source.times_s[frame] + offsets_s)] for frame in frames]
    baseline.caption_in_batches(video, clips_s[:1], 2)
    return partial(method, baseline, video, clips_s, TOKEN_COUNT)


def prepare_model(model_directory: Path, precision: Precision, video: Path, frames: list[int]) -> Workload:
    captioner = load_captioner(model_directory, precision=precision)
    list(caption_hits(*captioner, Video(video), [Hit(frames[0])], min_length=0, max_length=3))
    return lambda: list(caption_hits(*captioner, Video(video), list(map(Hit, frames))))


def prepare_pipeline(model_directory: Path, precision: Precision, video: Path, frames: list[int]) -> Workload:
    captioner = pipeline("shot-captioning", model=str(model_directory), precision=precision)
    return partial(captioner, video, hits=frames)


def prepare_decoded_clips(model_directory: Path, video: Path, frames: list[int]) -> Workload:
    model, processor = load_captioner(model_directory)
    clips = [clip for _, clip in processor.cut_clips(Video(video), frames)]
    batch_size = get_default_batch_size(model.device)
    batches = [clips[start : start + batch_size] for start in range(0, len(clips), batch_size)]

    def caption_batches() -> list[object]:
        return [caption_inputs(model, processor, batch, [{}] * len(batch)) for batch in batches]

    caption_batches()
    return caption_batches
