"""A disk cache of the output of a model's frozen layers."""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from courtside_core.errors import InputError, ModelError, OutputError
from courtside_core.files import PathLike, write_file_atomically
from courtside_core.versions import FORMAT_VERSIONS

logger = logging.getLogger(__name__)

RETENTION_DAYS = 30
# An active run reads its entries in every epoch, so one day of retention protects them.
FULL_DISK_RETENTION_DAYS = 1
_DIGEST_LENGTH = 24
_SAMPLED_PARTS, _SAMPLED_BYTES = 8, 16_384


def compute_digest(values: Any, weights: Mapping[str, Tensor] | None = None) -> str:
    """Hash the JSON-serializable `values` and every byte of `weights`.

    Runs and cache directories store the result, so the algorithm must not change.
    """
    hasher = hashlib.sha256(json.dumps(values, sort_keys=True).encode())
    for name, tensor in sorted((weights or {}).items()):
        hasher.update(name.encode())
        hasher.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()[:_DIGEST_LENGTH]


def compute_file_digest(path: Path) -> str:
    """Hash the size and a sample of the bytes of `path`. This is fast for any video, and equal for a copy."""
    size = path.stat().st_size
    hasher = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for part_index in range(_SAMPLED_PARTS):
            file.seek(size * part_index // _SAMPLED_PARTS)
            hasher.update(file.read(_SAMPLED_BYTES))
    return hasher.hexdigest()[:_DIGEST_LENGTH]


def get_cache_root(cache_directory: str | None, data: PathLike | None, run_directory: Path) -> Path:
    """Return `cache_directory`, or the default cache root if it is None.

    Without `data`, the footage is rendered for this run alone, so its features stay in `run_directory`.
    """
    root = cache_directory or (
        cached_assets_path("courtside", "features") if data else run_directory / "features"
    )
    return Path(root).expanduser()


class FeatureCache:
    """Stores one file per sample, at a path derived from all inputs of the computation.

    A different encoder, window or source file yields a different path, so a stale entry is never read and an
    interrupted build resumes.
    """

    def __init__(self, root: Path, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        self.directory = root / f"v{FORMAT_VERSIONS['feature cache']}-{compute_digest(settings, weights)}"

    def get_entry_path(self, source: Path, part: Any) -> Path:
        """Return the path of the features of `part` (such as a frame index) of the file `source`."""
        status = source.stat()
        version = compute_digest([str(source.resolve()), status.st_size, status.st_mtime_ns])
        return self.directory / version / f"{part}.safetensors"

    def reserve_space(self, entry_count: int, entry_bytes: int, unit: str, error_hint: str) -> None:
        """Evict unused entries, then log the size of `entry_count` new ones.

        Args:
            unit: The plural noun for the entries in messages.
            error_hint: An alternative to a larger disk, for the error message.

        Raises:
            OutputError: The entries would not fit even after eviction.
        """
        root, required_gb = self.directory.parent, entry_count * entry_bytes / 1e9
        root.mkdir(parents=True, exist_ok=True)
        evictable_directories = [
            (age_days, directory)
            for age_days, directory in _list_directories_by_age(root)
            if age_days > FULL_DISK_RETENTION_DAYS
        ]
        # Checked before eviction, so that a run that cannot fit does not delete other runs' features.
        if required_gb > (
            available_gb := sum(_get_size_gb(directory) for _, directory in evictable_directories)
            + _get_free_gb(root)
        ):
            raise OutputError(
                f"Caching {entry_count} {unit}' frozen features needs {required_gb:.1f} GB, but {root} has "
                f"{available_gb:.1f} GB available. Set data.cache_dir to a larger disk, or {error_hint}."
            )
        for age_days, directory in evictable_directories:
            if age_days > RETENTION_DAYS or required_gb > _get_free_gb(root):
                logger.info(f"Removing {directory}, cached features unused for {age_days:.0f} days.")
                shutil.rmtree(directory, ignore_errors=True)
        logger.info(
            f"Caching {entry_count} {unit}' frozen features will take {required_gb:.2f} GB of the "
            f"{_get_free_gb(root):.0f} GB free in {self.directory}."
        )


def _get_free_gb(directory: Path) -> float:
    return shutil.disk_usage(directory).free / 1e9


def _get_size_gb(directory: Path) -> float:
    size = 0
    for entry_path in directory.glob("*.safetensors"):
        with suppress(FileNotFoundError):  # Another process has just evicted it.
            size += entry_path.stat().st_size
    return size / 1e9


def _list_directories_by_age(root: Path) -> list[tuple[float, Path]]:
    """Return (days since last access, path) for each video's cache directory, oldest first.

    The pattern matches only directories that this module creates.
    """
    directories, digest_pattern = [], "[0-9a-f]" * _DIGEST_LENGTH
    for directory in root.glob(f"v[0-9]*-{digest_pattern}/{digest_pattern}"):
        with suppress(FileNotFoundError):  # Another process has just evicted it.
            directories.append(((time.time() - directory.stat().st_mtime) / 86400, directory))
    return sorted(directories, reverse=True)


def is_entry_complete(entry_path: Path) -> bool:
    """Return whether the entry is readable. A power failure can leave a truncated file."""
    try:
        return read_entry_length(entry_path) > 0
    except InputError:
        return False


def write_entry(entry_path: Path, features: Tensor) -> None:
    features = features.to("cpu", torch.float16).contiguous()
    if not features.isfinite().all():
        raise ModelError(
            "The frozen layers returned features that are NaN or too large for float16. "
            "Check the pretrained weights, or choose others."
        )
    with write_file_atomically(entry_path) as temporary_path:
        temporary_path.write_bytes(save({"features": features}))


def read_entry(entry_path: Path, rows: slice = slice(None)) -> Tensor:
    """Read only `rows` of the features in `entry_path`."""
    with _open_entry(entry_path) as features:
        return features[rows]


def read_entry_length(entry_path: Path) -> int:
    with _open_entry(entry_path) as features:
        return int(features.get_shape()[0])


@contextmanager
def _open_entry(entry_path: Path) -> Iterator[Any]:
    """Yield a lazy slice of the features, and update the access time that eviction uses."""
    with suppress(OSError):  # A cache may be read-only.
        os.utime(entry_path.parent)
    try:
        with safe_open(entry_path, "pt") as file:
            yield file.get_slice("features")
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"The cached features {entry_path} cannot be read ({error}). Run again to rebuild them."
        ) from error
