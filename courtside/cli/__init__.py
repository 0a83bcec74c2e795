"""The `courtside` command. Each subcommand imports its dependencies when it runs, so `--help` is fast."""

import logging
import sys
from typing import Annotated

import typer

from courtside import __version__
from courtside.progress import is_main_process, silence_transformers
from courtside_core.errors import CourtsideError, OutputError, wrap_memory_errors

from . import caption, clock, commentate, dataset, demo, evaluate, push, reel, render, report, track, train
from .signals import install_forced_exit, interrupt_on_sigterm
from .startup import defer_package_init, freeze_imported_objects, retain_freed_memory

_RESUMABLE_COMMANDS = ("caption", "track", "report", "reel", "commentate", "clock")

app = typer.Typer(
    help=f"Courtside {__version__}: sports video in, timed text out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _configure_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Declare the global options, and install the SIGTERM handler."""
    # Other commands start worker processes, which would inherit the handler.
    if context.invoked_subcommand in _RESUMABLE_COMMANDS:
        context.with_resource(interrupt_on_sigterm())


app.command()(caption.caption)
app.command()(track.track)
app.command()(report.report)
app.command()(reel.reel)
app.command()(commentate.commentate)
app.command()(clock.clock)
app.command()(dataset.dataset)
app.command()(render.render)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(push.push)
app.command()(demo.demo)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and convert a `CourtsideError` into a message on stderr and its exit code.

    Without `arguments`, this is the process's entry point: it reads `sys.argv` and applies `startup`.
    """
    if arguments is None:
        defer_package_init("modeling_bfmd")
        defer_package_init("modeling_nbastream")
        freeze_imported_objects()
        install_forced_exit()
        if sys.argv[1:2] == ["train"]:
            retain_freed_memory()
    silence_transformers()
    logging.basicConfig(format="%(message)s")
    # In a distributed run, only the main process logs progress.
    level = logging.INFO if is_main_process() else logging.ERROR
    for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream"):
        logging.getLogger(package).setLevel(level)
    try:
        with wrap_memory_errors("this command's input"):
            app(arguments, prog_name="courtside")
    except (CourtsideError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(getattr(error, "exit_code", OutputError.exit_code))
