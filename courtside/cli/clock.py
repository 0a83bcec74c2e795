"""The `courtside clock` command."""

from pathlib import Path
from typing import Annotated

import typer


def clock(
    video: Annotated[Path, typer.Argument(help="A basketball broadcast with a scoreboard graphic.")],
    out: Annotated[
        Path | None, typer.Option(help="Output .csv file. The default is standard output.")
    ] = None,
) -> None:
    """Read the game clock and the period from a broadcast by OCR."""
    from courtside.checkpoints import open_checkpoint
    from dataset_scripts.basketball.clock import read_clock
    from dataset_scripts.basketball.clock.clock_file import format_clock_rows, write_clock_file

    if out is None:
        typer.echo(format_clock_rows(read_clock(video)), nl=False)
        return
    with open_checkpoint([out]) as checkpoint:
        write_clock_file(out, read_clock(video, checkpoint=checkpoint), inputs=[video])
    typer.echo(f"Wrote the clock to {out}.", err=True)
