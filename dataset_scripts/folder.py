"""Access to a converted dataset: its manifest, rows and video paths."""

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any

import datasets
import huggingface_hub
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.versions import validate_format_version

from .json_files import convert_json, read_json

MANIFEST_FILENAME = "courtside.json"
VIDEOS_ENV_VAR = "COURTSIDE_VIDEOS"
# The maximum lengths of a file name and of a path on common file systems.
_MAX_NAME_BYTES, _MAX_PATH_BYTES = 255, 1024
_PathString = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*\Z")]


class _SplitEntry(msgspec.Struct):
    rows: int
    files: list[str]


class _DatasetManifest(msgspec.Struct):
    kind: str
    # The character set is restricted, because the fingerprint is part of cache directory names.
    fingerprint: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,32}\Z")]
    video_root: _PathString | None
    video_root_from_here: _PathString | None
    configs: dict[str, dict[str, _SplitEntry]]


def join_safe_path(root: Path, relative: str) -> Path:
    """Return `root / relative`, or raise `InputError` if `relative` is invalid or escapes `root`.

    The path is not resolved, so the user's symlinks keep working.
    """
    windows_path = PureWindowsPath(relative)  # Parses both path separators, and drive letters.
    escapes_root = windows_path.anchor or any(part.rstrip(" ") == ".." for part in windows_path.parts)
    path_bytes = relative.encode(errors="replace")
    is_too_long = len(path_bytes) > _MAX_PATH_BYTES or max(map(len, path_bytes.split(b"/"))) > _MAX_NAME_BYTES
    if escapes_root or is_too_long or "\0" in relative or not windows_path.parts:
        raise InputError(
            f"The name {relative[:300]!r} is not a valid file path under {root}. "
            "Expected a relative path without '..'; correct it in the file that contains it."
        )
    return root / relative


def resolve_video_directory(videos: PathLike | None, default: Path) -> Path:
    """Return `videos`, which must be an existing directory, or `default` if it is None."""
    if videos is not None and not Path(videos).is_dir():
        raise InputError(
            f"--videos {videos} is not a directory. Pass the directory that contains the videos."
        )
    return default if videos is None else Path(videos)


@dataclass(frozen=True)
class ConvertedDataset:
    """A directory written by `courtside dataset`. `open_dataset` creates instances."""

    path: Path
    manifest: dict[str, Any]
    video_root: Path | None

    @property
    def fingerprint(self) -> str:
        """A digest of all rows and their splits."""
        return self.manifest["fingerprint"]

    def get_splits(self, config: str = "shots") -> list[str]:
        configs = self.manifest["configs"]
        if config not in configs:
            raise InputError(f"{self.path} has no config {config!r}. It has: {', '.join(configs)}.")
        return list(configs[config])

    def load(self, config: str, split: str, columns: Sequence[str] | None = None) -> datasets.Dataset:
        """Load one split into memory, with the same rows as `load_dataset` but no cache copy on disk.

        Only `columns` are read, if specified.
        """
        if split not in (splits := self.get_splits(config)):
            raise InputError(
                f"{self.path} has no {split!r} split of {config}. It has: {', '.join(splits)}. "
                "Choose one of these, or convert again with --test, --validation or --split-file."
            )
        entry = self.manifest["configs"][config][split]
        files = [join_safe_path(self.path, name) for name in entry["files"]]
        try:
            table = pa.concat_tables(pq.ParquetFile(file).read(columns) for file in files)
            if len(table) != entry["rows"]:
                raise OSError(f"its {split} split has {len(table)} {config}, not {entry['rows']}")
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path} is incomplete or corrupt ({error}). Convert it again.") from error
        columns_digest = hashlib.sha256(repr(columns).encode()).hexdigest()[:8] if columns else ""
        return datasets.Dataset(
            table,
            split=datasets.NamedSplit(split),
            fingerprint=f"{self.fingerprint}-{config}-{split}{columns_digest}",
        )

    def video_path(self, relative: str) -> Path:
        """Return the path of the video that a row names as `relative`. The file may not exist."""
        if self.video_root is None:
            raise InputError(f"{self.path} has no video directory. Pass --videos or set {VIDEOS_ENV_VAR}.")
        expected_path = join_safe_path(self.video_root, relative)
        parts = PurePosixPath(relative).parts
        if len(parts) > 2 and not expected_path.exists():
            # If the video was absent during conversion, its stored parent directory is only a default.
            candidates = list(expected_path.parent.parent.glob(f"*/{glob.escape(expected_path.name)}"))
            if len(candidates) == 1:
                return candidates[0]
        return expected_path


def open_dataset(path: PathLike, videos: PathLike | None = None) -> ConvertedDataset:
    """Open a converted directory, or a Hub dataset if `path` has the form `owner/name`.

    The video directory is `videos`, else $COURTSIDE_VIDEOS, else (for a local dataset only) the directory
    that was used during conversion.
    """
    directory = Path(path)
    if is_hub_id := not directory.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", directory.as_posix()):
        directory = _download_dataset(directory.as_posix())
    if not (directory / MANIFEST_FILENAME).is_file():
        problem = f"has no {MANIFEST_FILENAME}" if directory.exists() else "does not exist"
        raise InputError(
            f"{path} is not a Courtside dataset: it {problem}. "
            "Create one with `courtside dataset KIND SOURCE OUT` and pass OUT."
        )
    manifest = read_json(directory / MANIFEST_FILENAME, dict[str, Any])
    validate_format_version("dataset", manifest.get("format_version"), directory / MANIFEST_FILENAME)
    typed_manifest = convert_json(manifest, _DatasetManifest, directory / MANIFEST_FILENAME)
    if video_root := videos or os.environ.get(VIDEOS_ENV_VAR):
        return ConvertedDataset(directory, manifest, Path(video_root))
    # A downloaded manifest is untrusted, so it must not select which local directories are read.
    return ConvertedDataset(
        directory, manifest, None if is_hub_id else _resolve_stored_video_root(directory, typed_manifest)
    )


def _resolve_stored_video_root(directory: Path, manifest: _DatasetManifest) -> Path | None:
    original_root = Path(manifest.video_root) if manifest.video_root else None
    if manifest.video_root_from_here and not (original_root and original_root.is_dir()):
        relocated_root = (directory / manifest.video_root_from_here).resolve()
        if relocated_root.is_dir():
            return relocated_root
    return original_root


def _download_dataset(repo_id: str) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(repo_id, repo_type="dataset"))
    except Exception as error:  # The Hub client and its HTTP library have no common exception class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{repo_id} is not a local directory, and no such dataset could be downloaded from the Hub "
            f"({cause}). Check the path, or the name and your credentials."
        ) from error
