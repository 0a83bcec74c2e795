"""Running one job for each of several videos: failures are isolated, and a rerun skips finished videos."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import typer

from courtside.checkpoints import open_checkpoint
from courtside_core.errors import CourtsideError, ModelError, wrap_memory_errors
from courtside_core.files import get_sidecar_path, lock_output
from courtside_core.fingerprints import compute_fingerprint


@dataclass(frozen=True)
class VideoJob:
    video: Path
    input_paths: list[Path]
    output_paths: list[Path]


def run_jobs(
    jobs: Sequence[VideoJob], run_job: Callable[[VideoJob], None], get_settings: Callable[[], object]
) -> None:
    """Run every job, and exit with the code of the first failure, if any.

    `get_settings` returns everything apart from the jobs' files that the outputs depend on.
    """
    batch_paths = sorted(jobs[0].output_paths)[:1] if len(jobs) > 1 else []
    lock = (
        lock_output(batch_paths[0], get_sidecar_path(batch_paths[0], "batch.lock"))
        if batch_paths
        else nullcontext()
    )
    exit_codes = []
    with lock, open_checkpoint(batch_paths, "batch") as checkpoint:
        is_rerun = checkpoint.exists()
        for job in jobs:
            # Inputs are hashed before the job, which may miss later edits. Outputs are hashed after the job.
            files_key = (compute_fingerprint(job.video, job.input_paths), job.output_paths)
            if is_rerun and checkpoint.is_complete((get_settings(), files_key)):
                typer.echo(f"Skipping {job.video}: an earlier run of this command finished it.", err=True)
                continue
            try:
                with wrap_memory_errors(job.video):
                    run_job(job)
            except ModelError:
                raise
            except CourtsideError as error:
                typer.echo(f"Error: {error}", err=True)
                exit_codes.append(error.exit_code)
            else:
                if batch_paths:
                    checkpoint.mark_complete((get_settings(), files_key))
        if exit_codes:
            raise typer.Exit(exit_codes[0])
