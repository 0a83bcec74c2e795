"""`courtside reel`."""

from pathlib import Path
from typing import Annotated

import typer

from courtside.analysis.match import CLIP_AFTER_S, CLIP_BEFORE_S

from .report import (
    Corrections,
    Games,
    MatchName,
    MatchVideo,
    Players,
    Points,
    Source,
    TacticsFile,
    open_match,
)

FilterValues = list[str] | None
_SHOT_HELP = "a shot type or a category, or one player's, as in 'Axelsen: lift'."


def reel(
    context: typer.Context,
    source: Source,
    out: Annotated[Path, typer.Option(help="The MP4 file to write.")] = Path("reel.mp4"),
    video: MatchVideo = None,
    won_by: Annotated[
        FilterValues, typer.Option(metavar="PLAYER", help="Rallies that this player won.")
    ] = None,
    lost_by: Annotated[
        FilterValues, typer.Option(metavar="PLAYER", help="Rallies that this player lost.")
    ] = None,
    served_by: Annotated[FilterValues, typer.Option(metavar="PLAYER", help="Who served.")] = None,
    last_shot_by: Annotated[FilterValues, typer.Option(metavar="PLAYER", help="Who hit last.")] = None,
    ends_with: Annotated[
        FilterValues, typer.Option(metavar="SHOT", help=f"The last shot: {_SHOT_HELP}")
    ] = None,
    contains: Annotated[FilterValues, typer.Option(metavar="SHOT", help=f"Any shot: {_SHOT_HELP}")] = None,
    pattern: Annotated[
        FilterValues, typer.Option(metavar="NAME", help="A tactical pattern, or one player's.")
    ] = None,
    game: Annotated[list[int] | None, typer.Option(help="The game, from 1.")] = None,
    certainty: Annotated[
        FilterValues, typer.Option(metavar="sure|unsure", help="Of the winner and score.")
    ] = None,
    min_shots: Annotated[int | None, typer.Option(help="Rallies of at least this many shots.")] = None,
    max_shots: Annotated[int | None, typer.Option(help="Rallies of at most this many shots.")] = None,
    rally: Annotated[list[int] | None, typer.Option(help="A rally's number in the report.")] = None,
    before: Annotated[float, typer.Option(min=0, help="Seconds shown before the first hit.")] = CLIP_BEFORE_S,
    after: Annotated[float, typer.Option(min=0, help="Seconds shown after the last hit.")] = CLIP_AFTER_S,
    match: MatchName = None,
    players: Players = None,
    points: Points = 21,
    games: Games = None,
    corrections: Corrections = None,
    tactics: TacticsFile = None,
) -> None:
    """Cut the rallies that pass every filter into one video. Repeat a filter to allow several values."""
    from courtside.analysis import load_tactics
    from courtside.analysis.tactics.filters import FILTERS, validate_filters
    from courtside.report.reel import cut_reel
    from courtside_core.writers.validation import validate_output_paths

    # Validate the options before the slow captioning step.
    validate_output_paths([out], (".mp4",), [path for path in (source, video) if path])
    loaded_tactics = load_tactics(tactics)
    filters = {name: context.params[name] for name in FILTERS}
    validate_filters(filters, loaded_tactics)
    with open_match(context, out, with_court=False) as loaded_match:
        rallies = cut_reel(
            loaded_match, out, tactics=loaded_tactics, before_s=before, after_s=after, **filters
        )
    typer.echo(f"Wrote {out}. Rallies: {', '.join(str(cut.number) for cut in rallies)}.", err=True)
