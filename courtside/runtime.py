"""Device selection and distributed process state."""

import os
from datetime import timedelta

import torch
from accelerate import PartialState

from courtside_core.errors import InputError

# Processes wait for each other while videos are encoded or scored, and PyTorch's default is 10 minutes.
_DISTRIBUTED_TIMEOUT = timedelta(hours=12)


def get_process_state() -> PartialState:
    """Return this process's device and rank, and initialize the process group under a launcher."""
    # Without `cpu=True`, Accelerate runs each launched CPU process independently.
    state = PartialState(cpu=get_default_device().type == "cpu", timeout=_DISTRIBUTED_TIMEOUT)
    if (world_size := int(os.environ.get("WORLD_SIZE", 1))) != state.num_processes:
        raise InputError(
            f"WORLD_SIZE is {world_size}, but {state.num_processes} process is running. "
            "Launch with torchrun or accelerate launch, or unset it."
        )
    return state


def get_default_device() -> torch.device:
    """Return the CUDA device if one is visible, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
