"""Timing each run in a new process, so that peak memory is measured per run."""

import importlib
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from . import timed_command
from .cases import BenchmarkCase, Notes, PythonCall, ShellCommand, SuiteInputs

_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# Every `PythonCall` is forked from one process that has completed these slow imports.
_FORKSERVER = multiprocessing.get_context("forkserver")
_FORKSERVER.set_forkserver_preload(["datasets", "transformers.pipelines", "courtside.runtime"])


@dataclass(frozen=True)
class RunMeasurement:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    notes: Notes = field(default_factory=dict)


def prepare_cases(suite: str, inputs: SuiteInputs) -> list[BenchmarkCase]:
    return run_in_subprocess(_load_cases, suite, inputs)


def measure_run(run: PythonCall | ShellCommand) -> RunMeasurement:
    return run_in_subprocess(_measure_call, run) if isinstance(run, PythonCall) else _measure_command(run)


def run_in_subprocess(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, _FORKSERVER, initializer=_initialize_worker) as pool:
        return pool.submit(function, *arguments).result()


def _initialize_worker() -> None:
    from courtside.progress import silence_transformers

    silence_transformers()
    # Restore the default start method for processes that the workload starts.
    multiprocessing.set_start_method(None, force=True)


def _load_cases(suite: str, inputs: SuiteInputs) -> list[BenchmarkCase]:
    return list(importlib.import_module(f"benchmarks.suites.{suite}").build_cases(inputs))


def _measure_call(call: PythonCall) -> RunMeasurement:
    import torch

    workload = call.setup()
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    result = workload()
    notes = dict(result) if type(result) is dict else {}
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
        notes["GPU GB"] = torch.cuda.max_memory_allocated() / 1e9
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[:4]) - cpu_start
    max_rss = max(
        resource.getrusage(usage_target).ru_maxrss
        for usage_target in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return RunMeasurement(seconds, cpu_seconds, max_rss * _MAXRSS_BYTES / 1e9, notes)


def _measure_command(command: ShellCommand) -> RunMeasurement:
    arguments = [sys.executable, timed_command.__file__, *command.arguments]
    result = subprocess.run(arguments, capture_output=True, text=True)
    if result.returncode != command.exit_code:
        raise RuntimeError(f"{' '.join(command.arguments)} exited {result.returncode}:\n{result.stderr}")
    seconds, cpu_seconds, max_rss = map(float, result.stdout.split())
    return RunMeasurement(seconds, cpu_seconds, max_rss * _MAXRSS_BYTES / 1e9)


def describe_hardware() -> str:
    """Return the CPU, the GPU and the library versions. This imports PyTorch into the calling process."""
    import torch
    import transformers

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    cpu_name = torch.cpu.get_capabilities().get("cpu_name", "unknown CPU")
    cpu = f"{torch.get_num_threads()} threads of {cpu_name} with {torch.backends.cpu.get_cpu_capability()}"
    return f"{cpu}{gpu}; PyTorch {torch.__version__}, Transformers {transformers.__version__}"
