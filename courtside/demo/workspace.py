"""Temporary storage and expiration of the demo's uploads and results."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RETENTION_S = 3600


@dataclass(frozen=True)
class DemoJob:
    """One run's directory. Its name is random, so only the client that started the run knows its URL."""

    directory: Path

    @property
    def input_directory(self) -> Path:
        return self.directory / "inputs"

    def link_upload(self, upload: str, role: str) -> Path:
        """Hard-link `upload` into the job under `role`, so that it survives expiration until the run ends."""
        link_path = self.input_directory / role / Path(upload).name
        link_path.parent.mkdir(parents=True)
        os.link(upload, link_path)
        return link_path


class DemoWorkspace:
    def __init__(self, directory: Path) -> None:
        self.upload_directory, self.result_directory = (
            directory.resolve() / "uploads",
            directory.resolve() / "results",
        )
        self.upload_directory.mkdir()
        self.result_directory.mkdir()
        self._active_directories: set[Path] = set()

    @contextmanager
    def create_job(self) -> Iterator[DemoJob]:
        job = DemoJob(self.result_directory / secrets.token_hex(16))
        self._active_directories.add(job.directory)
        job.input_directory.mkdir(parents=True)
        try:
            yield job
        finally:
            shutil.rmtree(job.input_directory, ignore_errors=True)
            self._active_directories.discard(job.directory)

    def is_upload(self, path: str) -> bool:
        return _is_file_in_subdirectory(self.upload_directory, path)

    def is_result(self, path: str) -> bool:
        return _is_file_in_subdirectory(self.result_directory, path)

    def delete_expired_files(self) -> None:
        """Delete uploads and results unmodified for `RETENTION_S` seconds, except those of active runs."""
        for entry in [*self.upload_directory.iterdir(), *self.result_directory.iterdir()]:
            try:
                if (
                    entry not in self._active_directories
                    and time.time() - entry.stat().st_mtime > RETENTION_S
                ):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            except OSError:  # An upload was renamed concurrently, or a file is still being served.
                continue


def _is_file_in_subdirectory(parent: Path, text: str) -> bool:
    path = Path(text)
    return path.parent.parent == parent and ".." not in path.parts and os.path.isfile(path)  # noqa: PTH113
