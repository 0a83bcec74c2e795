"""`courtside track`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

TrackFilesOption = Annotated[
    list[Path] | None,
    typer.Option(help="Start from these tracks: our CSV, TrackNet CSV or BFMD JSON; may be repeated."),
]
DetectorOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="For full cues: a Transformers object detector.")
]
PoseModelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="For full cues: a ViTPose model, or none.")
]


def track(
    video: Annotated[Path, typer.Argument(help="The video to track.")],
    out: Annotated[
        list[Path], typer.Option(help="A .csv table, or an .mp4 with the tracks drawn on; may be repeated.")
    ],
    tracks: TrackFilesOption = None,
    cues: Annotated[
        Literal["bundled", "full"], typer.Option(help="full adds a detector, OC-SORT and poses, and is slow.")
    ] = "bundled",
    detector: DetectorOption = None,
    pose_model: PoseModelOption = None,
) -> None:
    """Find the shuttle and the players in a badminton video."""
    from courtside.tracking import track_to_files

    frame_count = track_to_files(
        video, out, tracks=tracks or (), cues=cues, detector=detector, pose_model=pose_model
    )
    typer.echo(f"Wrote tracks for {frame_count:,} frames to {', '.join(map(str, out))}.", err=True)
