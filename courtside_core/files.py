"""File I/O: atomic writes, which leave no partial output after SIGKILL or a full disk, and text input."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError, OutputError

PathLike = str | os.PathLike[str]

_STAGING_SUFFIX = ".partial"
# The name of a fully written staging subdirectory. Do not change: interrupted outputs of all releases use it.
_COMPLETE_NAME = "whole"


@contextmanager
def wrap_write_errors(path: PathLike) -> Iterator[None]:
    """Convert an `OSError`, such as a full disk, into an `OutputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror or error}). "
            "Check the directory's permissions and free space."
        ) from error


def get_sidecar_path(path: Path, suffix: str) -> Path:
    """Return the hidden file `.NAME.SUFFIX` beside `path`."""
    return path.parent / f".{path.name}.{suffix}"


@contextmanager
def lock_output(path: PathLike, lock_path: Path | None = None) -> Iterator[None]:
    """Hold an exclusive lock for the output `path`, or raise `OutputError` if another job holds it.

    The lock is on `lock_path`, by default `.NAME.lock`. The OS releases it if the process is killed.
    """
    lock_path = lock_path or get_sidecar_path(Path(path), "lock")
    lock = FileLock(lock_path, thread_local=False)
    with wrap_write_errors(path):
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise OutputError(
                f"Another command is writing {path}. Wait for it or stop it, or choose another --out."
            ) from error
    try:
        yield
    finally:
        # Deleting before the release is safe: filelock retries if the file that it locked has been deleted.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


@contextmanager
def write_file_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same extension, which replaces `path` if the block succeeds.

    Each process writes in `.NAME.partial/PID`, so several may write the same file. The directories of
    terminated processes are deleted.
    """
    path = Path(path)
    staging_directory = path.with_name(f".{path.name}{_STAGING_SUFFIX}")
    process_directory = staging_directory / str(os.getpid())
    with wrap_write_errors(path):
        # Retried once, because a finishing writer may remove `staging_directory` while it is empty.
        with suppress(OSError):
            process_directory.mkdir(parents=True, exist_ok=True)
        process_directory.mkdir(parents=True, exist_ok=True)
        for entry in staging_directory.iterdir():
            if entry != process_directory and not _is_process_running(entry.name):
                shutil.rmtree(entry, ignore_errors=True)
        try:
            (temporary_path := process_directory / f"temporary{path.suffix}").unlink(missing_ok=True)
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            shutil.rmtree(process_directory, ignore_errors=True)
            with suppress(OSError):
                staging_directory.rmdir()


def _is_process_running(process_id: str) -> bool:
    # Windows has no null signal, but it also does not delete files that are open for writing.
    if sys.platform == "win32":
        return False
    try:
        os.kill(int(process_id), 0)
    except (OSError, ValueError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return True


def validate_output_directory(path: PathLike, marker: str) -> None:
    """Raise `OutputError` unless `path` is absent, is empty or contains the file named `marker`.

    An interrupted `write_directory_atomically` is completed first.
    """
    path = Path(path)
    with wrap_write_errors(path):
        if (path / _STAGING_SUFFIX / _COMPLETE_NAME).is_dir():
            _commit_staged_entries(path, marker)
        is_empty = path.is_dir() and all(
            entry.name.startswith(".") and entry.name.endswith(_STAGING_SUFFIX) for entry in path.iterdir()
        )
        if path.exists() and not is_empty and not (path / marker).is_file():
            raise OutputError(
                f"{path} already exists and was not made by this command (it has no {marker}). "
                "Choose a new or empty directory."
            )


@contextmanager
def write_directory_atomically(path: PathLike, marker: str) -> Iterator[Path]:
    """Yield an empty temporary directory, whose contents replace those of `path` if the block succeeds.

    The block must write the file named `marker`, which `path` contains only while it is complete. Entries
    that the block does not rewrite are kept, because users may add files to an output directory.
    """
    path = Path(path).resolve()
    validate_output_directory(path, marker)
    sibling_directory = path.with_name(f".{path.name}{_STAGING_SUFFIX}")
    # An existing directory may be a mount point, and renames cannot cross file systems.
    staging_directory = path / _STAGING_SUFFIX if path.exists() else sibling_directory
    with (
        lock_output(path, get_sidecar_path(staging_directory, f"lock{_STAGING_SUFFIX}")),
        wrap_write_errors(path),
    ):
        shutil.rmtree(staging_directory, ignore_errors=True)
        try:
            (new_directory := staging_directory / "new").mkdir(parents=True)
            yield new_directory
            if not path.exists():
                new_directory.rename(path)
                return
            (path / _STAGING_SUFFIX).mkdir(exist_ok=True)
            new_directory.rename(path / _STAGING_SUFFIX / _COMPLETE_NAME)
            _commit_staged_entries(path, marker)
        finally:
            if not (staging_directory / _COMPLETE_NAME).exists():
                shutil.rmtree(staging_directory, ignore_errors=True)


def _commit_staged_entries(path: Path, marker: str) -> None:
    """Move the completed entries from the staging directory into `path`. Safe to interrupt and repeat."""
    staging_directory = path / _STAGING_SUFFIX
    entries = sorted((staging_directory / _COMPLETE_NAME).iterdir(), key=lambda entry: entry.name == marker)
    if (staging_directory / _COMPLETE_NAME / marker).exists():
        (path / marker).unlink(missing_ok=True)
    (staging_directory / "old").mkdir(exist_ok=True)
    for entry in entries:
        if (path / entry.name).is_dir():
            (path / entry.name).rename(staging_directory / "old" / entry.name)
        entry.replace(path / entry.name)
    shutil.rmtree(staging_directory, ignore_errors=True)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the contents of `path`, or raise `InputError` without reading if it exceeds `max_bytes`."""
    try:
        with path.open("rb") as file:
            # A pipe reports no size, so the read is bounded too.
            size_bytes = path.stat().st_size
            data = None if size_bytes > max_bytes else file.read(size_bytes or max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    if data is None or len(data) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes // 10**6} MB, the limit. Split the file.")
    return data


def read_text(path: Path, max_bytes: int, error_hint: str) -> str:
    """Decode `path` as UTF-8, without a byte-order mark. `error_hint` is appended to a decoding error."""
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (see line {line_number}). {error_hint}") from error
