"""The updates of one epoch after the first, without validation or checkpoints, for every trainable model.

The captioners are full size with random weights and RGB input only, on FineBadminton's shots and captions
or on rendered ones. Their baseline is the naive recipe on `paper`: one seek per frame, the complete
encoder at every step with its last two blocks trained, and captions padded to 120 tokens. Its optimizer
step is not timed.

The other models train on rendered data, and the streaming stages on random features of the default width.
Their baseline is a minimal PyTorch loop over the same model and samples.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import nn

from benchmarks.baseline_captioner import BaselineCaptioner
from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload, build_cli_command
from courtside.rendering import render_badminton, render_basketball
from courtside.runtime import get_default_device
from courtside.training import Recipe, load_recipe
from courtside.training.commentary.ball_stage import create_ball_task
from courtside.training.commentary.localizer_stage import create_localizer_task
from courtside.training.commentary.observation_cache import CachedPeriod
from courtside.training.commentary.plan import derive_label_settings
from courtside.training.commentary.semantics_stage import create_semantics_task
from courtside.training.loop import TrainingLoop, create_accelerator
from courtside.training.preprocessing.feature_cache import write_entry
from courtside.training.run_directory import RunDirectory, TrainingState
from courtside.training.runs import TASKS
from courtside.training.shot_captioning.collator import ShotCollator
from courtside.training.task import Task
from courtside_core import Video
from courtside_core.heatmap_tracker import HeatmapTrackerConfig
from dataset_scripts.badminton import convert_bfmd, convert_finebadminton
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import load_periods
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.layers.feature_extractor import get_observation_width


@dataclass(frozen=True)
class TrainingJob:
    """`sample_count` samples of the dataset `data`, for the recipe `name` or one `stage` of it."""

    name: str
    data: Path
    sample_count: int
    stage: str | None = None
    overrides: tuple[str, ...] = ()

    def build_task(self) -> tuple[Task, Recipe]:
        recipe = load_recipe(self.name, ["tracker=null", *self.overrides])
        logging.disable(logging.WARNING)  # Suppresses the warning about random weights.
        torch.manual_seed(0)
        if self.stage:
            task, recipe = self._build_stage_task(), recipe.get_stage_recipe(self.stage)
        else:
            task = TASKS[recipe.task](recipe, self.data, self.data.parent)
        task.train_set = list(islice(cycle(task.train_set), self.sample_count))
        return task, recipe

    def _build_stage_task(self) -> Task:
        periods = load_periods(self.data, "train")
        if self.stage == "ball":
            tracker = HeatmapTrackerConfig(targets=["ball", "rim"], colour=True, context_frames=0)
            return create_ball_task(tracker, periods, [], frame_count=64, repeats=1)
        config = NbaStreamConfig(**derive_label_settings(periods))
        period = CachedPeriod(periods[0], self.data.with_suffix(".safetensors"), round(720 * config.rate_hz))
        if not period.entry_path.exists():
            write_entry(period.entry_path, torch.rand(period.step_count, get_observation_width(config)))
        create_task = create_localizer_task if self.stage == "localizer" else create_semantics_task
        return create_task(config, [period], [period], "")


def prepare_training_loop(job: TrainingJob) -> Workload:
    task, recipe = job.build_task()
    if isinstance(task.collate, ShotCollator):
        task.collate.prepare_samples(task.train_set)
    run, resources = RunDirectory(job.data.parent / "unwritten", recipe), ExitStack()
    loop = TrainingLoop(task, recipe, run, resources.enter_context(create_accelerator(recipe, run.path)))
    # Run the first epoch's last step before timing starts, because it allocates the optimizer's state.
    state = TrainingState(step=loop.steps_per_epoch - 1)
    list(loop.train_epoch(0, state))

    return partial(_train_epoch, loop, state, resources)


def _train_epoch(loop: TrainingLoop, state: TrainingState, _: ExitStack) -> list[float]:
    """Train one epoch. The unused stack keeps the accelerator open, as it is between the epochs of a run."""
    return list(loop.train_epoch(1, state))


def prepare_pytorch_baseline(job: TrainingJob) -> Workload:
    task, recipe = job.build_task()
    model, rng = task.model.to(get_default_device()).train(), np.random.default_rng(0)
    if recipe.lora.rank:
        from courtside.training.loop.lora import add_lora

        model = add_lora(model, task.pretrained_modules, recipe.lora)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], recipe.learning_rate)

    def train_epoch(sample_count: int = job.sample_count) -> None:
        for start_index in range(0, sample_count, recipe.batch_size):
            batch = task.collate(list(task.train_set[start_index : start_index + recipe.batch_size]), rng)
            model(**send_to_device(batch, get_default_device())).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    train_epoch(1)
    return train_epoch


def prepare_naive_baseline(job: TrainingJob) -> Workload:
    task, _ = job.build_task()
    processor, device = task.processor, get_default_device()
    baseline = BaselineCaptioner(task.model, processor).to(device).train()
    head = nn.Linear(baseline.text.d_model, baseline.text.vocab_size, device=device)
    baseline.videomae.requires_grad_(False).encoder.layer[-2:].requires_grad_(True)
    offsets_s = np.linspace(processor.window_s[0], processor.window_s[1], processor.num_frames)
    videos = {sample.video: Video(sample.video) for sample in task.train_set}

    def read_clip(sample: Any) -> np.ndarray:
        video, frames = videos[sample.video], []
        with av.open(sample.video) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            for time_s in video.times_s[video.frames_at(video.times_s[sample.frame] + offsets_s)]:
                pts = round(time_s / stream.time_base) + (stream.start_time or 0)
                container.seek(pts, stream=stream)
                frame = next(frame for frame in container.decode(stream) if (frame.pts or 0) >= pts)
                frames.append(frame.to_ndarray(width=224, height=224, format="rgb24"))
        return np.stack(frames)

    def run_step(samples: Any) -> None:
        batch = processor([read_clip(s) for s in samples], text=[s.caption for s in samples]).to(device)
        labels = nn.functional.pad(batch["labels"], (0, 120 - batch["labels"].shape[1]), value=-100)
        memory = baseline.videomae(batch["pixel_values"]).last_hidden_state
        memory = baseline.norm(memory + baseline.refiner(memory, memory, memory, need_weights=False)[0])
        token_ids = labels.roll(1, 1).clamp(min=0)
        hidden = baseline.decoder(token_ids, encoder_hidden_states=memory, use_cache=False).last_hidden_state
        nn.functional.cross_entropy(head(hidden).flatten(0, 1), labels.flatten()).backward()

    if device.type == "cuda":
        run_step(task.train_set[:1])  # Load the CUDA kernels before timing starts.
    return partial(run_step, task.train_set)


def write_datasets(inputs: SuiteInputs) -> None:
    directory = inputs.directory
    render_badminton(directory / "badminton", matches=3, rallies=2, width=320)
    convert_bfmd(directory / "badminton", directory / "shots")
    if real_paths := inputs.find_real_files("finebadminton/*.json"):
        convert_finebadminton(real_paths[0], directory / "captions")
    else:
        render_badminton(directory / "large", matches=3, rallies=3, width=1280)
        convert_bfmd(directory / "large", directory / "captions")
    videos = sorted(directory.glob("badminton/videos/*/*"))
    rows = [
        f"{video.relative_to(directory)},badminton/annotations/shuttle/{video.stem}.json,{split}"
        for video, split in zip(videos, ("train", "validation", "test"), strict=True)
    ]
    (directory / "clips.csv").write_text("\n".join(["video,labels,split", *rows]))
    render_basketball(directory / "basketball", games=3, minutes=1, width=320, fps=6, score_bug=False)
    convert_nba_streaming(directory / "basketball", directory / "games")


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, scale = inputs.directory, inputs.scale
    if not (directory / "games").exists():
        write_datasets(inputs)
    # With the CPU's input size, a GPU would finish before its data loader workers had started.
    scale *= 64 if get_default_device().type == "cuda" else 1
    source = "real 720p" if inputs.find_real_files("finebadminton/*.json") else "rendered 720p"
    random_weights = (
        "model.backbone=null",
        "model.config.inputs=[rgb]",
        f"data.cache_dir={directory / 'cache'}",
    )
    baseline_sample_count = 16 if get_default_device().type == "cuda" else 4
    naive_baseline = PythonCall(
        partial(
            prepare_naive_baseline,
            TrainingJob("bfmd-paper", directory / "captions", baseline_sample_count, None, random_weights),
        ),
        baseline_sample_count,
    )
    for preset, shot_count in (("paper", 4), ("fast", 8)):
        job = TrainingJob(f"bfmd-{preset}", directory / "captions", shot_count * scale, None, random_weights)
        interfaces = {"the loop": PythonCall(partial(prepare_training_loop, job))}
        yield BenchmarkCase(
            f"train bfmd-{preset}", job.sample_count, "shots", source, interfaces, {"naive": naive_baseline}
        )

    for job in (
        TrainingJob("bfmd-starter", directory / "shots", 128 * scale),
        TrainingJob("hit-spotter", directory / "shots", 64 * scale),
        TrainingJob("tracker-shuttle-first", directory / "clips.csv", 64 * scale),
        TrainingJob("nbastream-paper", directory / "games", 64 * scale, "ball"),
        TrainingJob("nbastream-paper", directory / "games", 16 * scale, "localizer"),
        TrainingJob("nbastream-paper", directory / "games", 64 * scale, "semantics"),
        TrainingJob("nba-expander", directory / "games", 4 * scale),
    ):
        interfaces, baselines = (
            {"the loop": PythonCall(partial(prepare_training_loop, job))},
            {"plain": PythonCall(partial(prepare_pytorch_baseline, job))},
        )
        yield BenchmarkCase(
            f"train {job.stage or job.name}", job.sample_count, "samples", "rendered", interfaces, baselines
        )

    epoch_count = 2 * inputs.scale
    options = [
        "--data",
        directory / "shots",
        "--out",
        directory / f"run-{epoch_count}",
        "--set",
        f"epochs={epoch_count}",
    ]
    command = {"CLI": build_cli_command("train", "bfmd-starter", *options)}
    yield BenchmarkCase("train, with its start and checkpoints", epoch_count, "epochs", "rendered", command)
