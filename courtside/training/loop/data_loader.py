"""Batch preparation in worker processes, concurrent with computation on the device."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader

from courtside_core.errors import CourtsideError

_MAX_WORKERS = 8
# Each worker passes two batches through shared memory, and a container may have only 64 MB of it.
_SHARED_MEMORY_BYTES_PER_WORKER = 500_000_000


def get_worker_count(requested_count: int | None, device: torch.device) -> int:
    """Return `requested_count`, or the default number of workers for `device` if it is None.

    The default is 0 on a CPU, where the model needs all cores, and outside Linux, where each spawned worker
    would copy the dataset.
    """
    if requested_count is not None or device.type == "cpu" or sys.platform != "linux":
        return requested_count or 0
    local_process_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    available_cores = len(os.sched_getaffinity(0)) // local_process_count - 1
    shared_memory_limit = shutil.disk_usage("/dev/shm").free // (
        local_process_count * _SHARED_MEMORY_BYTES_PER_WORKER
    )
    return max(0, min(_MAX_WORKERS, available_cores, shared_memory_limit))


def prefetch_batches(
    build_batch: Callable[[Any], Any], jobs: Sequence[Any], workers: int | None, device: torch.device
) -> Iterator[Any]:
    """Yield `build_batch(job)` for each of `jobs`, in order, with its tensors on `device`."""
    workers = min(get_worker_count(workers, device), len(jobs))
    loader: DataLoader = DataLoader(
        jobs,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=partial(_capture_error, build_batch),
        num_workers=workers,
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        pin_memory=device.type == "cuda",
    )
    for result in loader:
        if isinstance(result, CourtsideError):
            raise result
        yield send_to_device(result, device, non_blocking=True)


def _capture_error(build_batch: Callable[[Any], Any], job: Any) -> Any:
    """Return the batch, or its `CourtsideError`, whose message `DataLoader` would wrap in a traceback."""
    try:
        return build_batch(job)
    except CourtsideError as error:
        return error
