"""Device-dependent behavior of the training loop."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch

from courtside.training import load_recipe
from courtside.training.loop import TrainingLoop
from courtside.training.loop.data_loader import get_worker_count, prefetch_batches
from courtside.training.runs import train_model
from courtside_core.errors import VideoError

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.skipif(sys.platform != "linux", reason="workers are the default on Linux only")
@pytest.mark.parametrize(("cores", "shared_gb", "expected"), [(64, 64, 8), (4, 64, 3), (64, 0.064, 0)])
def test_get_worker_count_on_gpu_is_limited_by_cores_and_shared_memory(
    monkeypatch, cores, shared_gb, expected
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=int(shared_gb * 1e9)))
    assert [get_worker_count(None, torch.device(device_type)) for device_type in ("cuda", "cpu")] == [
        expected,
        0,
    ]


def raise_video_error(job):
    raise VideoError(f"Frame {job} is corrupt.")


def test_prefetch_batches_with_worker_error_raises_original_message():
    with pytest.raises(VideoError, match=r"^Frame 7 is corrupt\.$"):
        list(prefetch_batches(raise_video_error, [7], 1, torch.device("cpu")))


@needs_cuda
@pytest.mark.parametrize("cached", [True, False])
def test_train_model_on_gpu_uses_bfloat16_and_fused_kernels(recipe, dataset, tmp_path, monkeypatch, cached):
    run_step, event_names = TrainingLoop._run_step, set()

    def run_profiled_step(loop, *arguments):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            loss = run_step(loop, *arguments)
        event_names.update(event.name for event in profile.events())
        event_names.update([loop.accelerator.device.type, loop.accelerator.mixed_precision])
        return loss

    monkeypatch.setattr(TrainingLoop, "_run_step", run_profiled_step)
    settings = load_recipe(recipe, [f"data.cache_features={cached}", "workers=2"])
    first_epoch, second_epoch = train_model(settings, tmp_path / "run", data=dataset).history
    assert second_epoch["validation_loss"] < first_epoch["validation_loss"]
    assert {"cuda", "aten::_fused_adamw_"} <= event_names
    assert "bf16" in event_names or not torch.cuda.is_bf16_supported(including_emulation=False)
    assert "aten::_scaled_dot_product_attention_math" not in event_names


@needs_cuda
def test_train_model_resumed_with_fp16_finishes(recipe, dataset, tmp_path):
    train_model(load_recipe(recipe, ["epochs=1"]), tmp_path / "run", data=dataset)
    resumed_state = train_model(load_recipe(recipe, ["mixed_precision=fp16"]), tmp_path / "run", data=dataset)
    assert len(resumed_state.history) == 2
