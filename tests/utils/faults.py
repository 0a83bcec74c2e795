"""Fault injection for commands: a kill, a full disk or a memory limit.

Each run is forked from a server process that has preloaded the slow imports.
"""

import math
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import psutil

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["datasets", "peft", "transformers.pipelines", "courtside.runtime"])


def run_with_faults(
    *arguments,
    kill_after_s=None,
    kill_when=None,
    kill_signal=signal.SIGKILL,
    max_file_bytes=None,
    spare_memory_gb=None,
    env=None,
):
    """Run `courtside ARGUMENTS...` in a child process; return `.code`, `.out`, `.err` and `.seconds`.

    `kill_signal` is sent `kill_after_s` after the start, or after `kill_when()` first returns True.
    Writes beyond a file size of `max_file_bytes` fail, which simulates a full disk.
    `spare_memory_gb` limits the memory that the command may allocate after its imports.
    """
    with tempfile.TemporaryDirectory() as directory:
        # The output streams are FIFOs, because `max_file_bytes` would truncate regular files.
        streams = [Path(directory) / name for name in ("out", "err")]
        readers = [_open_fifo(path) for path in streams]
        limits = (max_file_bytes, spare_memory_gb)
        child_arguments = (
            [str(argument) for argument in arguments],
            streams,
            limits,
            os.environ | (env or {}),
        )
        process = _PROCESSES.Process(target=_run_child_command, args=child_arguments)
        process.start()
        start_s, texts = time.monotonic(), [b"", b""]
        kill_time_s = start_s + kill_after_s if kill_after_s is not None and not kill_when else None
        while True:
            process.join(0.002)
            has_exited = process.exitcode is not None
            texts = [text + (reader.read() or b"") for text, reader in zip(texts, readers, strict=True)]
            if has_exited:
                break
            if kill_time_s is None and kill_when and kill_when():
                kill_time_s = time.monotonic() + (kill_after_s or 0)
            if kill_time_s is not None and time.monotonic() >= kill_time_s:
                _kill_process_group(process, kill_signal)
                kill_time_s = math.inf
        for reader in readers:
            reader.close()
    out, err = (text.decode(errors="replace") for text in texts)
    return SimpleNamespace(code=process.exitcode, out=out, err=err, seconds=time.monotonic() - start_s)


def _open_fifo(path):
    os.mkfifo(path)
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)


def _kill_process_group(process, kill_signal):
    try:
        os.killpg(process.pid, kill_signal)
    except ProcessLookupError:  # The process has not created its group yet, or has just exited.
        process.kill()


def _run_child_command(arguments, streams, limits, environment):
    from courtside.cli import main

    os.setpgrp()
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    for stream, path in zip((sys.stdout, sys.stderr), streams, strict=True):
        os.dup2(os.open(path, os.O_WRONLY), stream.fileno())
    max_file_bytes, spare_memory_gb = limits
    if max_file_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    if spare_memory_gb is not None:
        max_data_bytes = psutil.Process().memory_info().data + int(spare_memory_gb * 1e9)
        resource.setrlimit(resource.RLIMIT_DATA, (max_data_bytes, max_data_bytes))
    sys.argv = ["courtside", *arguments]
    main()
