"""Helpers that run `courtside dataset` and inspect its output."""

from unittest import mock

import pytest

from courtside.cli import main


def run_dataset_command(kind, source, output_directory, *options):
    """Run the command in this process, and return the `ConversionReport` that it prints."""
    with mock.patch("typer.echo") as echo, pytest.raises(SystemExit) as exit_info:
        main(["dataset", kind, *map(str, (source, output_directory, *options))])
    assert not exit_info.value.code, echo.call_args
    return echo.call_args.args[0]


def snapshot_directory(directory):
    """Map each path under `directory`, including hidden ones, to its bytes (None for a directory)."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }
