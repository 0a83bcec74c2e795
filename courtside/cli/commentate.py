"""The `courtside commentate` command."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from courtside_core.errors import VideoError

from .options import PrecisionOption
from .terminal import echo_above_progress, print_written_paths

if TYPE_CHECKING:
    from courtside_core.records import Commentary

_FACT_SOURCE_MESSAGE = """commentary needs a source of facts. Give one of:

  --pbp FILE   the game's play-by-play, which needs no model and names the right players
  --model M    a video model, for live sources. Courtside ships no basketball weights:
               train them with `courtside train`"""
_DEFAULT_TIMEOUT_S = 10.0


def commentate(
    source: Annotated[
        str, typer.Argument(help="A basketball video. With --model also -, a camera or a stream's URL.")
    ],
    out: Annotated[
        list[Path] | None, typer.Option(help="A .jsonl, .csv, .srt, .vtt or .mp4 file; may be repeated.")
    ] = None,
    pbp: Annotated[
        Path | None, typer.Option(help="The game's play-by-play: liveData, V3 or V2, as JSON or CSV.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A trained video model: a directory or a Hub repo ID.")
    ] = None,
    roster: Annotated[
        Path | None, typer.Option(help="A box score, a play-by-play, or a table of name, team and number.")
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="N", help="With --pbp: the video's period, such as 3, Q3 or OT.")
    ] = None,
    clock: Annotated[Path | None, typer.Option(help="With --pbp: a file from `courtside clock`.")] = None,
    boundaries: Annotated[
        Path | None, typer.Option(help="With --pbp: a table of event_type, length_s, tail_s and lead_s.")
    ] = None,
    expander: Annotated[
        str | None, typer.Option(metavar="MODEL", help="With --pbp: a chat model that generates the text.")
    ] = None,
    ball: Annotated[Path | None, typer.Option(help="With --model: a table of ball positions.")] = None,
    timeout: Annotated[
        float | None,
        typer.Option(help=f"With --model: read timeout in seconds.  [default: {_DEFAULT_TIMEOUT_S:g}]"),
    ] = None,
    generator: Annotated[
        bool | None,
        typer.Option(
            "--generator/--no-generator",
            help="With --model: generate text with its language model (the default) or with templates.",
        ),
    ] = None,
    precision: PrecisionOption = "auto",
    burn_in: Annotated[bool, typer.Option("--burn-in", help="Draw the subtitles into an .mp4.")] = False,
) -> None:
    """Generate basketball commentary from a play-by-play log or with a model."""
    if (pbp is None) == (model is None):
        raise typer.BadParameter(_FACT_SOURCE_MESSAGE)
    if pbp is None:
        _reject_options("--pbp", period=period, clock=clock, boundaries=boundaries, expander=expander)
    else:
        _reject_options("--model", ball=ball, timeout=timeout, generator=generator)
        _reject_options(
            "--model or --expander", precision=None if precision == "auto" or expander else precision
        )
    if timeout is not None and not 0 < timeout < float("inf"):
        raise typer.BadParameter(f"got {timeout}; expected seconds above 0.", param_hint="--timeout")

    from courtside.checkpoints import open_checkpoint
    from courtside_core.live_video.sources import is_live_source
    from courtside_core.records import Commentary
    from courtside_core.writers.outputs import open_writers
    from dataset_scripts.basketball.rosters import read_roster

    period_number = parse_period_option(period)
    video = None if is_live_source(source) else Path(source)
    if pbp is not None and video is None:
        raise typer.BadParameter(
            "--pbp needs a video file. Record the source, or use --model.", param_hint="SOURCE"
        )
    inputs = [path for path in (pbp, roster, clock, boundaries, ball) if path is not None]
    with (
        ExitStack() as exit_stack,
        open_checkpoint(out if out and video else []) as checkpoint,
        open_writers(
            out or [],
            record_type=Commentary,
            video=video,
            inputs=inputs,
            burn_in=burn_in,
            checkpoint=checkpoint,
        ) as writers,
    ):
        players = None if roster is None else read_roster(roster)
        if pbp is not None:
            from courtside.commentary.from_log import commentate_from_log

            lines = commentate_from_log(
                source,
                pbp,
                period=period_number,
                roster=players,
                clock=clock,
                boundaries=boundaries,
                expander=expander,
                precision=precision,
                checkpoint=checkpoint,
            )
        else:
            from courtside.commentary.live import commentate_live

            lines = commentate_live(
                source,
                str(model),
                roster=players,
                ball=ball,
                timeout_s=timeout or _DEFAULT_TIMEOUT_S,
                generate=generator is not False,
                checkpoint=checkpoint,
                precision=precision,
            )
        for line in lines if video else _defer_stop_error(lines, exit_stack):
            writers.write(line)
            if pbp is None or not out:
                echo_above_progress(f"{line.emitted_s:7.1f}s  {line.subtitle}")
    print_written_paths(out or [])


def _defer_stop_error(lines: "Iterable[Commentary]", exit_stack: ExitStack) -> "Iterator[Commentary]":
    """Yield `lines`; after the first, defer `VideoError` and `KeyboardInterrupt` until `exit_stack` exits.

    A live source normally ends with a timeout or Ctrl-C, so the output files are finalized first.
    """
    line = None
    try:
        for line in lines:
            yield line
    except (VideoError, KeyboardInterrupt) as error:
        if line is None:
            raise
        exit_stack.callback(_raise_error, error)


def _raise_error(error: BaseException) -> None:
    raise error


def parse_period_option(text: str | None) -> int | None:
    """Parse the value of a `--period` option, or raise `typer.BadParameter`."""
    from dataset_scripts.basketball.game_time import parse_period

    if text is None:
        return None
    if (period := parse_period(text)) is None:
        raise typer.BadParameter(
            f"got {text!r}; expected a period such as 3, Q3 or OT.", param_hint="--period"
        )
    return period


def _reject_options(required_option: str, **options: object) -> None:
    """Raise `typer.BadParameter` if any of `options`, which need `required_option`, is set."""
    for name, value in options.items():
        if value is not None:
            raise typer.BadParameter(f"it works only with {required_option}.", param_hint=f"--{name}")
