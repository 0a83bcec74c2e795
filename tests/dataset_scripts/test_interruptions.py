"""Tests that a kill, a full disk or nested directories never cause the loss of a dataset or an input."""

import os
import random
import shutil

import pytest
from huggingface_hub import metadata_load
from pyarrow import parquet

from dataset_scripts.folder import open_dataset
from tests.utils.badminton_sources import write_finebadminton_source as write_finebadminton
from tests.utils.badminton_sources import write_shuttleset_source as write_shuttleset
from tests.utils.bfmd_package import (
    DOUBLES,
    SINGLES,
    build_mark,
    build_task,
    write_annotation,
    write_bfmd_package,
)
from tests.utils.dataset_command import run_dataset_command, snapshot_directory
from tests.utils.faults import run_with_faults


def count_shots(directory):
    """Return the shot counts according to the manifest and according to the card."""
    dataset, counts = open_dataset(directory), {}
    for config in metadata_load(directory / "README.md")["configs"]:
        files = [directory / name for split in config["data_files"] for name in split["path"]]
        counts[config["config_name"]] = sum(parquet.read_metadata(file).num_rows for file in files)
    return sum(len(dataset.load("shots", split)) for split in dataset.get_splits()), counts["shots"]


def test_write_dataset_every_replacement_step_leaves_complete_dataset(tmp_path, monkeypatch):
    source, output_directory, states = (
        write_bfmd_package(tmp_path / "source", SINGLES[:1], []),
        tmp_path / "out",
        [],
    )
    run_dataset_command("bfmd", source, output_directory)
    write_annotation(source, "hits_doubles", DOUBLES[0], build_task([build_mark("hit", 20)]))
    shutil.rmtree(source / "annotations" / "caption")

    def wrap_with_snapshot(operation):
        def snapshot_and_call(*arguments, **options):
            if "dir_fd" not in options:
                states.append(shutil.copytree(output_directory, tmp_path / f"killed-{len(states)}"))
            return operation(*arguments, **options)

        return snapshot_and_call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, wrap_with_snapshot(getattr(os, name)))
        run_dataset_command("bfmd", source, output_directory)
    counts = [count_shots(state) for state in states]
    assert (counts[0], counts[-1]) == ((7, 7), (8, 8))
    assert set(counts) <= {(7, 7), (8, 7), (7, 8), (8, 8)}
    for state in dict(zip(counts, states, strict=True)).values():
        run_dataset_command("bfmd", source, state)
        assert snapshot_directory(state) == snapshot_directory(output_directory)


@pytest.mark.slow
@pytest.mark.parametrize("has_previous", [False, True])
def test_dataset_killed_at_random_times_leaves_complete_dataset(bfmd_source, tmp_path, has_previous):
    reference_directory, output_directory, rng = (
        tmp_path / "whole" / "out",
        tmp_path / "killed" / "out",
        random.Random(has_previous),
    )
    duration_s = run_with_faults("dataset", "bfmd", bfmd_source, reference_directory).seconds
    if has_previous:
        run_dataset_command("bfmd", bfmd_source, output_directory, "--seed", 1)
    exit_codes = set()
    for _ in range(6):
        exit_codes.add(
            run_with_faults(
                "dataset", "bfmd", bfmd_source, output_directory, kill_after_s=duration_s * rng.random()
            ).code
        )
        if has_previous or output_directory.exists():
            assert count_shots(output_directory) == (30, 30)
    assert -9 in exit_codes
    assert run_with_faults("dataset", "bfmd", bfmd_source, output_directory).code == 0
    assert snapshot_directory(output_directory.parent) == snapshot_directory(reference_directory.parent)


@pytest.mark.slow
@pytest.mark.parametrize("max_file_bytes", [0, 3000, 30_000])
def test_dataset_full_disk_changes_nothing(bfmd_source, tmp_path, max_file_bytes):
    run_dataset_command("bfmd", bfmd_source, tmp_path / "earlier", "--seed", 1)
    initial_snapshot = snapshot_directory(tmp_path)
    for name in ("earlier", "new"):
        result = run_with_faults(
            "dataset", "bfmd", bfmd_source, tmp_path / name, max_file_bytes=max_file_bytes
        )
        assert (result.code, "Traceback" in result.err, snapshot_directory(tmp_path) == initial_snapshot) == (
            6,
            False,
            True,
        )


def _write_export(directory):
    directory.mkdir()
    return write_annotation(
        directory, "own", "export", [build_task([build_mark("drop", 5) | {"from_name": "shotType"}])]
    ).parent


SOURCES = {
    "bfmd": lambda directory: write_bfmd_package(directory, SINGLES[:1], []),
    "finebadminton": write_finebadminton,
    "shuttleset": write_shuttleset,
    "label-studio": _write_export,
}


@pytest.mark.parametrize("source_type", SOURCES)
def test_dataset_nested_output_and_source_preserves_source(source_type, tmp_path, cli):
    source = SOURCES[source_type](tmp_path / "source")
    original_snapshot = snapshot_directory(source)
    for unmanaged_path in (source, tmp_path, next(path for path in source.rglob("*") if path.is_file())):
        assert cli("dataset", source_type, source, unmanaged_path).code == 6
    assert snapshot_directory(source) == original_snapshot

    run_dataset_command(source_type, source, source / "out")
    first_snapshot = snapshot_directory(source)
    run_dataset_command(source_type, source, source / "out")
    assert snapshot_directory(source) == first_snapshot

    output_directory = (source / "out").rename(tmp_path / "out")
    nested_source = source.rename(output_directory / "data" / "source")
    run_dataset_command(source_type, nested_source, output_directory)
    assert snapshot_directory(nested_source) == original_snapshot


def test_write_dataset_edited_card_is_backed_up(tmp_path):
    source, output_directory = write_shuttleset(tmp_path / "source"), tmp_path / "out"
    run_dataset_command("shuttleset", source, output_directory)
    run_dataset_command("shuttleset", source, output_directory, "--seed", 1)
    assert not list(output_directory.glob("README.earlier*"))
    (output_directory / "README.md").write_text("My terms")
    run_dataset_command("shuttleset", source, output_directory)
    assert [path.read_text() for path in output_directory.glob("README.earlier*")] == ["My terms"]
