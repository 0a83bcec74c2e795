"""Validation of output paths, and protection of existing files against being overwritten.

Each finished text output has a sidecar file, `.NAME.sha256`, that stores its checksum.
"""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from courtside_core.errors import OutputError
from courtside_core.files import (
    PathLike,
    get_sidecar_path,
    wrap_write_errors,
    write_file_atomically,
)

_TABLE_EXTENSIONS = (".csv", ".jsonl")


def check_replaceable(path: Path) -> None:
    """Reject a file that differs from its recorded checksum, and a table that has no recorded checksum."""
    if not path.is_file() or path.stat().st_size == 0:
        return
    sidecar = get_sidecar_path(path, "sha256")
    if sidecar.is_file():
        if compute_checksum(path).encode() not in sidecar.read_bytes().split():
            raise OutputError(
                f"{path} has been edited or replaced since Courtside wrote it, and those changes would be "
                "lost. Choose another output name, or rename or delete the file."
            )
    elif path.suffix.lower() in _TABLE_EXTENSIONS:
        raise OutputError(
            f"{path} already exists, and there is no record that Courtside wrote it ({sidecar.name} is "
            "missing). Choose another output name, or rename or delete the file."
        )


def replace_output(temporary_path: Path, path: Path) -> None:
    """Move `temporary_path` to `path` and record its checksum."""
    # The file may have been edited during the run.
    check_replaceable(path)
    checksum = compute_checksum(temporary_path)
    # Record both the new and the previous checksum during the move, in case the process is killed.
    previous_checksums = [compute_checksum(path)] if path.is_file() else []
    _write_checksums(path, [checksum, *previous_checksums])
    temporary_path.replace(path)
    if previous_checksums:
        _write_checksums(path, [checksum])


def _write_checksums(path: Path, checksums: list[str]) -> None:
    with write_file_atomically(get_sidecar_path(path, "sha256")) as temporary_path:
        temporary_path.write_text("\n".join(checksums) + "\n", "ascii", newline="")


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def validate_output_paths(
    outputs: Sequence[PathLike], extensions: Sequence[str], inputs: Sequence[PathLike]
) -> None:
    """Reject an output that lacks one of `extensions`, is one of `inputs`, or is not writable."""
    paths, input_paths = [Path(path) for path in outputs], [Path(path) for path in inputs]
    # File names are case-insensitive on Windows and macOS.
    paths_by_key = {str(resolve_output_path(path)).casefold(): path for path in paths}
    for path in paths:
        with wrap_write_errors(path):
            _validate_output_path(path, input_paths, extensions)
        other_path = paths_by_key[str(resolve_output_path(path)).casefold()]
        if resolve_output_path(other_path) != resolve_output_path(path):
            raise OutputError(
                f"{path} and {other_path} differ only in letter case. Choose another name for one."
            )
        if str(resolve_output_path(get_partial_path(path))).casefold() in paths_by_key:
            raise OutputError(f"{get_partial_path(path)} is the temporary file of {path}. Rename one.")
    for path in paths:
        with wrap_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()


def _validate_output_path(path: Path, input_paths: list[Path], extensions: Sequence[str]) -> None:
    for candidate in (path, get_partial_path(path)) if path.name else (path,):
        resolved_path = candidate if candidate.exists() else resolve_output_path(candidate)
        if resolved_path.is_dir():
            raise OutputError(
                f"{resolved_path} is a directory; expected a file name such as {resolved_path / 'out.csv'}."
            )
        if resolved_path.exists() and any(
            input_path.exists() and resolved_path.samefile(input_path) for input_path in input_paths
        ):
            raise OutputError(
                f"Writing {path} would overwrite the input {resolved_path}. Choose another name."
            )
        if resolved_path.exists() and not os.access(resolved_path, os.W_OK):
            raise OutputError(f"{resolved_path} is read-only. Choose another name, or make it writable.")
    if path.suffix.lower() not in extensions:
        raise OutputError(f"{path} has no supported extension. Use one of {', '.join(extensions)}.")


def resolve_output_path(path: Path) -> Path:
    """Resolve the parent directory of `path`, even if it does not exist: `new/../a.csv` is `a.csv`."""
    return Path(os.path.realpath(path.parent), path.name)


def get_partial_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.partial{path.suffix}")
