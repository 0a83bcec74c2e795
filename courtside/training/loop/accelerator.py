"""Accelerator setup for a run: device, mixed precision and experiment tracker."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from accelerate.state import AcceleratorState

from courtside.runtime import get_process_state
from courtside.training.recipe import Recipe
from courtside_core.errors import InputError

_SHARDED_TYPES = (DistributedType.FSDP, DistributedType.DEEPSPEED)


@contextmanager
def create_accelerator(recipe: Recipe, run_directory: Path) -> Iterator[Accelerator]:
    """Yield an `Accelerator` configured by `recipe` that logs to `run_directory/logs`."""
    state = get_process_state()
    try:
        accelerator = Accelerator(
            cpu=state.device.type == "cpu",
            mixed_precision=resolve_mixed_precision(recipe, state.device),
            log_with=recipe.tracker,
            project_dir=run_directory / "logs",
            # The layers of an input that is absent from a batch receive no gradient.
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
    except ValueError as error:
        raise InputError(f"The recipe's tracker or mixed_precision cannot be used: {error}") from error
    # The loop already weights each micro-batch loss, so the launcher's setting must not scale it again.
    accelerator.gradient_accumulation_steps = 1
    try:
        if recipe.lora.rank and accelerator.distributed_type in _SHARDED_TYPES:
            raise InputError(
                "LoRA cannot be merged into a model that FSDP or DeepSpeed has sharded. "
                "Launch with unsharded data parallelism, or set lora.rank=0."
            )
        if recipe.tracker and not accelerator.log_with:
            raise InputError(
                f"The tracker {recipe.tracker} is not installed. Install it, or set tracker=null."
            )
        yield accelerator
    finally:
        # Accelerate stores the precision per process, which would constrain later runs in this process.
        AcceleratorState._reset_state()
        for tracker in accelerator.trackers:
            tracker.finish()


def resolve_mixed_precision(recipe: Recipe, device: torch.device) -> str | None:
    """Return Accelerate's `mixed_precision` for `recipe` on `device`; None defers to `accelerate launch`."""
    if recipe.mixed_precision not in ("auto", True):
        return str(recipe.mixed_precision or "no")
    return (
        "bf16" if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False) else None
    )
