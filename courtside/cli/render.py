"""`courtside render`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .commentate import parse_period_option


class Sport(StrEnum):
    BADMINTON = "badminton"
    BASKETBALL = "basketball"


def _build_badminton_option(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Badminton", show_default=False)


def _build_basketball_option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel="Basketball", show_default=False)


def render(
    sport: Annotated[Sport, typer.Argument(metavar="SPORT", help="What to render: badminton or basketball.")],
    out: Annotated[Path, typer.Argument(help="A new directory, or an earlier rendering to replace.")],
    seed: Annotated[int, typer.Option(help="The random seed. The output is deterministic.")] = 0,
    width: Annotated[int, typer.Option(help="Width of the 16:9 frame in pixels.")] = 640,
    fps: Annotated[int, typer.Option(help="Frames per second.")] = 30,
    matches: Annotated[
        int | None, _build_badminton_option("Number of matches, one video each. Default: 3.")
    ] = None,
    rallies: Annotated[
        int | None, _build_badminton_option("Rallies in a match, unless it is won sooner. Default: 4.")
    ] = None,
    games: Annotated[int | None, _build_basketball_option("Number of synthetic games. Default: 3.")] = None,
    periods: Annotated[
        int | None,
        _build_basketball_option("Periods in a game, one video each. Default: 1, or all of a log."),
    ] = None,
    minutes: Annotated[
        float | None,
        _build_basketball_option("Minutes of game clock in a period. Default: 0.75, or all of a log's."),
    ] = None,
    pbp: Annotated[
        Path | None, _build_basketball_option("A play-by-play log to render instead of synthetic games.")
    ] = None,
    period: Annotated[
        str | None, _build_basketball_option("Only this period of the log, such as 3, Q3 or OT.")
    ] = None,
    score_bug: Annotated[
        bool | None,
        _build_basketball_option(
            "Show the score and the clock. Default: shown.", "--score-bug/--no-score-bug"
        ),
    ] = None,
) -> None:
    """Render synthetic footage with exact labels, in the layout of BFMD or NBA_Streaming."""
    from courtside import rendering

    options: dict[Sport, dict[str, Any]] = {
        Sport.BADMINTON: {"matches": matches, "rallies": rallies},
        Sport.BASKETBALL: {
            "games": games,
            "periods": periods,
            "minutes": minutes,
            "pbp": pbp,
            "period": parse_period_option(period),
            "score_bug": score_bug,
        },
    }
    input_options = {
        name: value
        for sport_options in options.values()
        for name, value in sport_options.items()
        if value is not None
    }
    if unsupported_names := [name for name in input_options if name not in options[sport]]:
        raise typer.BadParameter(
            f"it is not an option for {sport}.", param_hint=f"--{unsupported_names[0].replace('_', '-')}"
        )
    render_sport = getattr(rendering, f"render_{sport}")
    typer.echo(render_sport(out, seed=seed, width=width, fps=fps, **input_options))
