"""The writer of a dataset directory: Parquet shards, the card and the manifest.

Shard names contain a content hash, so the shards of two conversions can coexist. Replacing the manifest and
the card then switches from one complete dataset to the other.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from courtside_core.errors import InputError
from courtside_core.files import PathLike, write_directory_atomically, write_file_atomically
from courtside_core.versions import FORMAT_VERSIONS

from .card import CARD_FILENAME, DatasetSource, build_dataset_card
from .folder import MANIFEST_FILENAME, join_safe_path
from .report import ConversionReport
from .rows import DatasetRow, build_arrow_table, iter_content_bytes
from .splits import SPLITS

logger = logging.getLogger(__name__)

_MANAGED_FILE_PATTERNS = (f"data/*/*-{'[0-9]' * 5}-{'[0-9a-f]' * 12}.parquet", "data/ball/**/*.ball.csv")
_MAX_SHARD_BYTES = 500_000_000
# A streaming reader keeps at least one row group in memory.
_ROW_GROUP_ROWS = 500


class _ShardWriter:
    """The Parquet shards of one split of one config."""

    def __init__(self, directory: Path, split: str, schema: pa.Schema) -> None:
        self.directory, self.split, self.schema = directory, split, schema
        self.digest = hashlib.sha256()
        self.row_count = self.byte_count = 0
        self._shards: list[Path] = []
        self._parquet_writer: pq.ParquetWriter | None = None

    def add_rows(self, rows: Sequence[DatasetRow]) -> None:
        table = build_arrow_table(rows, self.schema)
        if self._parquet_writer is None or self.byte_count >= _MAX_SHARD_BYTES * len(self._shards):
            self.close()
            self.directory.mkdir(parents=True, exist_ok=True)
            self._shards.append(self.directory / f"{self.split}-{len(self._shards):05d}")
            # Dictionary encoding of numeric columns is slow and does not reduce their size.
            string_columns = [field.name for field in self.schema if pa.types.is_string(field.type)]
            self._parquet_writer = pq.ParquetWriter(
                self._shards[-1], self.schema, use_dictionary=string_columns, write_statistics=string_columns
            )
        self._parquet_writer.write_table(table, row_group_size=_ROW_GROUP_ROWS)
        self.row_count += len(rows)
        self.byte_count += table.nbytes
        for chunk in iter_content_bytes(rows, self.schema.names):
            self.digest.update(chunk)

    def close(self) -> None:
        if self._parquet_writer is not None:
            self._parquet_writer.close()

    def finalize_shards(self) -> list[Path]:
        """Append the content hash to the shard names, which invalidates caches, and return the paths."""
        self.close()
        suffix = f"-{self.digest.hexdigest()[:12]}.parquet"
        return [shard.rename(shard.with_name(shard.name + suffix)) for shard in self._shards]


class DatasetWriter:
    """Writes rows incrementally. The first key of `features` is the default config."""

    def __init__(
        self, staging_directory: Path, features: Mapping[str, datasets.Features], cleanup: ExitStack
    ) -> None:
        self._shard_writers = {
            config: {
                split: _ShardWriter(staging_directory / "data" / config, split, columns.arrow_schema)
                for split in SPLITS
            }
            for config, columns in features.items()
        }
        self._staging_directory, self._copied_files_digest = staging_directory, hashlib.sha256()
        for splits in self._shard_writers.values():
            for shard_writer in splits.values():
                cleanup.callback(shard_writer.close)

    def add_rows(self, config: str, split: str, rows: Sequence[DatasetRow]) -> None:
        if rows:
            self._shard_writers[config][split].add_rows(rows)

    def copy_file(self, file: Path, name: str) -> str:
        """Copy `file` into the dataset as `data/<name>`, and return that relative path."""
        copy_path = join_safe_path(self._staging_directory / "data", name)
        copy_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy_path)
        self._copied_files_digest.update(copy_path.read_bytes())
        return copy_path.relative_to(self._staging_directory).as_posix()

    def finalize_splits(self) -> tuple[dict[str, dict[str, Any]], str]:
        """Return the manifest entry of each non-empty split by config, and the dataset fingerprint."""
        configs: dict[str, dict[str, Any]] = {}
        digest = self._copied_files_digest.copy()
        for config, splits in self._shard_writers.items():
            for split, shard_writer in splits.items():
                if names := [
                    path.relative_to(self._staging_directory).as_posix()
                    for path in shard_writer.finalize_shards()
                ]:
                    entry = {"rows": shard_writer.row_count, "bytes": shard_writer.byte_count, "files": names}
                    configs.setdefault(config, {})[split] = entry
                    digest.update(f"{config}/{split}".encode() + shard_writer.digest.digest())
        return configs, digest.hexdigest()[:16]


@contextmanager
def write_dataset(
    output_directory: PathLike,
    source: DatasetSource,
    features: Mapping[str, datasets.Features],
    report: ConversionReport,
    video_root: Path | None,
) -> Iterator[DatasetWriter]:
    """Yield a writer whose rows replace the dataset at `output_directory` if the block succeeds.

    The card and the manifest are built from the state of `report` at the end of the block.
    """
    output_directory = Path(output_directory).resolve()
    with (
        write_directory_atomically(output_directory, MANIFEST_FILENAME) as staging_directory,
        ExitStack() as cleanup,
    ):
        writer = DatasetWriter(staging_directory, features, cleanup)
        yield writer
        configs, fingerprint = writer.finalize_splits()
        if (main_config := next(iter(features))) not in configs:
            skipped_summary = "".join(f" Skipped: {line}." for line in report.skipped.format_lines())
            raise InputError(
                f"The source has no usable {main_config}.{skipped_summary} Check SOURCE and KIND."
            )
        report.rows = {
            config: {split: entry["rows"] for split, entry in splits.items()}
            for config, splits in configs.items()
        }
        manifest = {
            "format_version": FORMAT_VERSIONS["dataset"],
            "kind": source.kind,
            "fingerprint": fingerprint,
            "split_method": report.split_method,
            "match_splits": report.match_splits,
            "rendered_video": report.rendered_video,
            "video_root": video_root and str(video_root.resolve()),
            "video_root_from_here": video_root and _get_relative_path(video_root, output_directory),
            "configs": configs,
        }
        card = build_dataset_card(source, features, configs, report).encode()
        (staging_directory / CARD_FILENAME).write_bytes(_append_checksum(card))
        (staging_directory / MANIFEST_FILENAME).write_text(
            json.dumps(manifest, indent=2) + "\n", encoding="utf-8"
        )
        if (output_directory / MANIFEST_FILENAME).exists():
            _back_up_edited_card(output_directory, card)
            _replace_dataset(output_directory, staging_directory)


def _replace_dataset(output_directory: Path, staging_directory: Path) -> None:
    """Move the staged dataset file by file. Replacing all of data/ would delete the user's files in it."""
    staged_files = _find_managed_files(staging_directory)
    for name in (*staged_files, Path(CARD_FILENAME), Path(MANIFEST_FILENAME)):
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging_directory / name).replace(output_directory / name)
    shutil.rmtree(staging_directory / "data")
    for name in _find_managed_files(output_directory) - staged_files:
        (output_directory / name).unlink()
        with suppress(OSError):  # The directory is not empty.
            (output_directory / name).parent.rmdir()


def _find_managed_files(directory: Path) -> set[Path]:
    return {
        path.relative_to(directory) for pattern in _MANAGED_FILE_PATTERNS for path in directory.glob(pattern)
    }


def _append_checksum(card: bytes) -> bytes:
    return card + f"\n<!-- {_compute_digest(card)} -->\n".encode()


def _back_up_edited_card(output_directory: Path, new_card: bytes) -> None:
    """Back up the existing card if its checksum does not match, because users add terms and notes to it."""
    path = output_directory / CARD_FILENAME
    card = path.read_bytes() if path.is_file() else new_card
    if card not in (new_card, _append_checksum(card.rpartition(b"\n<!--")[0])):
        backup_name = f"README.earlier-{_compute_digest(card)}.md"
        with write_file_atomically(output_directory / backup_name) as temporary_path:
            temporary_path.write_bytes(card)
        logger.warning(
            "%s was regenerated. The edited card is saved as %s.",
            path,
            backup_name,
        )


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _get_relative_path(target: Path, start: Path) -> str | None:
    target, start = target.resolve(), start.resolve()
    # There is no relative path between two Windows drives.
    return Path(os.path.relpath(target, start)).as_posix() if target.anchor == start.anchor else None
