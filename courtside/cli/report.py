"""`courtside report`, and the options that it shares with `courtside reel`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from courtside.analysis.match import Match

Source = Annotated[
    Path,
    typer.Argument(
        help="A video, captions (.jsonl, .csv or .xlsx), a BFMD or ShuttleSet match, or a dataset."
    ),
]
MatchVideo = Annotated[Path | None, typer.Option(help="The match's video, if SOURCE is not it.")]
MatchName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The full or partial name of one match in SOURCE.")
]
Players = Annotated[
    str | None, typer.Option(metavar="FAR,NEAR", help="The far and the near player in the first rally.")
]
Points = Annotated[int, typer.Option(help="The points that win a game.")]
Games = Annotated[int | None, typer.Option(help="The maximum number of games: 3, or 5 with 11 points.")]
Corrections = Annotated[Path | None, typer.Option(help="The report's rallies.csv, with your corrections.")]
TacticsFile = Annotated[
    Path | None, typer.Option(help="A YAML file with custom categories, patterns, window or smoothing_s.")
]


def parse_player_names(players: str | None) -> list[str] | None:
    return None if players is None else [name.strip() for name in players.split(",")]


@contextmanager
def open_match(context: typer.Context, output_path: Path, **options: Any) -> "Iterator[Match]":
    """Yield the match that the shared options describe, with `output_path` locked.

    A video's captions are saved as `NAME.captions.jsonl`, and its checkpoint is kept until the block ends.
    """
    from courtside.analysis import load_match
    from courtside.checkpoints import open_checkpoint
    from courtside_core.files import lock_output

    shared_options = {
        name: context.params[name] for name in ("source", "video", "match", "points", "games", "corrections")
    }
    with lock_output(output_path), open_checkpoint([output_path]) as checkpoint:
        yield load_match(
            **shared_options,
            players=parse_player_names(context.params["players"]),
            captions_path=output_path.with_suffix(".captions.jsonl"),
            checkpoint=checkpoint,
            **options,
        )


def report(
    context: typer.Context,
    source: Source,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    video: MatchVideo = None,
    match: MatchName = None,
    players: Players = None,
    points: Points = 21,
    games: Games = None,
    court: Annotated[
        str | None,
        typer.Option(
            metavar="CORNERS",
            help="The court's four outer corners in pixels: x,y,x,y,... or a file.",
        ),
    ] = None,
    corrections: Corrections = None,
    tactics: TacticsFile = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Also write the tables to this directory.")
    ] = None,
) -> None:
    """Write a page about a badminton match. It shows the score, the tactics, the court and every rally."""
    from courtside.analysis import load_tactics
    from courtside.report.page import validate_report_outputs, write_report
    from courtside.report.tables import reserve_table_directory

    # Validate the options before the slow captioning step.
    validate_report_outputs(out, csv, [path for path in (source, video, corrections, tactics) if path])
    loaded_tactics = load_tactics(tactics)
    if csv is not None and out.parent.resolve() == csv.resolve():
        reserve_table_directory(csv)
    with open_match(context, out, court=court) as loaded_match:
        write_report(loaded_match, out, tactics=loaded_tactics, csv=csv)
    uncertain_count = sum(bool(rally.doubts) for rally in loaded_match.rallies)
    typer.echo(
        f"Wrote {out}. Rallies: {len(loaded_match.rallies)}, of which unsure: {uncertain_count}.", err=True
    )
