"""Terminal output that several commands share."""

import sys
from contextlib import nullcontext
from pathlib import Path

import typer


def echo_above_progress(line: str) -> None:
    from tqdm import tqdm

    with tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext():
        typer.echo(line)


def print_written_paths(paths: list[Path]) -> None:
    if paths:
        typer.echo(f"Wrote {', '.join(map(str, paths))}.", err=True)
