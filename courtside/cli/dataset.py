"""`courtside dataset`: convert source annotations to a directory that `load_dataset` opens."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .commentate import parse_period_option


class DatasetKind(StrEnum):
    BFMD = "bfmd"
    FINEBADMINTON = "finebadminton"
    SHUTTLESET = "shuttleset"
    LABEL_STUDIO = "label-studio"
    NBA_STREAMING = "nba-streaming"
    NBA_PBP = "nba-pbp"


class SplitBy(StrEnum):
    MATCH = "match"
    SHOT = "shot"


class GroupBy(StrEnum):
    NAME = "name"
    STEM = "stem"


# The options that each dataset kind accepts, in addition to the split options.
_OPTIONS_BY_KIND = {
    DatasetKind.BFMD: ("videos",),
    DatasetKind.FINEBADMINTON: ("videos",),
    DatasetKind.SHUTTLESET: (),
    DatasetKind.LABEL_STUDIO: ("videos", "label_fps"),
    DatasetKind.NBA_STREAMING: ("videos", "rosters"),
    DatasetKind.NBA_PBP: ("video", "period", "clock", "roster", "boundaries", "expander", "audit"),
}


def _create_matches_option(split: str) -> Any:
    return typer.Option(
        metavar="MATCHES",
        help=f"The {split} matches or games, with commas or repeated. A unique part of a name is enough.",
    )


def dataset(
    kind: Annotated[DatasetKind, typer.Argument(metavar="KIND", help=f"One of {', '.join(DatasetKind)}.")],
    source: Annotated[Path, typer.Argument(help="The source directory, or its annotation file or log.")],
    out: Annotated[Path, typer.Argument(help="The output directory.")],
    videos: Annotated[Path | None, typer.Option(help="The video directory, if not SOURCE.")] = None,
    split_by: Annotated[
        SplitBy, typer.Option(help="`shot` is the BFMD paper's split, which tests on training matches.")
    ] = SplitBy.MATCH,
    split_file: Annotated[
        Path | None, typer.Option(help="A table with the columns match (or game) and split.")
    ] = None,
    group_by: Annotated[
        GroupBy | None,
        typer.Option(
            help="`stem`: final_g1 and final_g2 are one match. `name`: each name is a separate match."
        ),
    ] = None,
    test: Annotated[list[str] | None, _create_matches_option("test")] = None,
    validation: Annotated[list[str] | None, _create_matches_option("validation")] = None,
    seed: Annotated[int, typer.Option(help="The seed of the split, and of the audit's sample.")] = 0,
    label_fps: Annotated[
        float | None, typer.Option(help="The Label Studio project's frame rate; 24 unless it was changed.")
    ] = None,
    rosters: Annotated[
        Path | None, typer.Option(help="nba-streaming: a directory of box scores or logs, named by game id.")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="nba-pbp: the video of the log's game.")] = None,
    period: Annotated[
        str | None, typer.Option(help="nba-pbp: the one period that the video shows: 3, Q3, OT.")
    ] = None,
    clock: Annotated[Path | None, typer.Option(help="nba-pbp: the video's `courtside clock` file.")] = None,
    roster: Annotated[Path | None, typer.Option(help="nba-pbp: a box score or a table of players.")] = None,
    boundaries: Annotated[
        Path | None, typer.Option(help="nba-pbp: a table of event_type, length_s, tail_s and lead_s.")
    ] = None,
    expander: Annotated[
        str | None, typer.Option(help="nba-pbp: a chat model that writes the captions instead of templates.")
    ] = None,
    audit: Annotated[
        int | None, typer.Option(min=1, help="nba-pbp: export this many clips for manual review.")
    ] = None,
) -> None:
    """Convert labels to a Parquet directory that `load_dataset` opens."""
    arguments: dict[str, Any] = {
        "videos": videos,
        "label_fps": label_fps,
        "rosters": rosters,
        "video": video,
        "clock": clock,
        "period": parse_period_option(period),
        "roster": roster,
        "boundaries": boundaries,
        "expander": expander,
        "audit": audit,
    }
    options = {name: value for name, value in arguments.items() if value is not None}
    for name in options:
        if name not in _OPTIONS_BY_KIND[kind]:
            supported_kinds = ", ".join(other for other in DatasetKind if name in _OPTIONS_BY_KIND[other])
            raise typer.BadParameter(
                f"it is only for {supported_kinds}, not {kind}.", param_hint=f"--{name.replace('_', '-')}"
            )

    from dataset_scripts.splits import SplitOptions

    splits = SplitOptions(
        split_by.value,
        seed,
        split_file,
        _split_names(test),
        _split_names(validation),
        group_by and group_by.value,
    )
    typer.echo(_import_converter(kind)(source, out, splits=splits, **options))


def _import_converter(kind: DatasetKind) -> Callable[..., object]:
    """Import the converter for `kind`, without the dependencies of the other sport."""
    if kind is DatasetKind.NBA_STREAMING:
        from dataset_scripts.basketball.nba_streaming import convert_nba_streaming

        return convert_nba_streaming
    if kind is DatasetKind.NBA_PBP:
        from dataset_scripts.basketball.nba_pbp import convert_nba_pbp

        return convert_nba_pbp
    from dataset_scripts import badminton

    converters: dict[DatasetKind, Callable[..., object]] = {
        DatasetKind.BFMD: badminton.convert_bfmd,
        DatasetKind.FINEBADMINTON: badminton.convert_finebadminton,
        DatasetKind.SHUTTLESET: badminton.convert_shuttleset,
        DatasetKind.LABEL_STUDIO: badminton.convert_label_studio,
    }
    return converters[kind]


def _split_names(values: list[str] | None) -> list[str]:
    """Split the comma-separated `values` of a repeated option into names."""
    return [name.strip() for value in values or [] for name in value.split(",") if name.strip()]
