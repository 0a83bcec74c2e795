"""`courtside push`."""

from pathlib import Path
from typing import Annotated

import typer


def push(
    folder: Annotated[
        str,
        typer.Argument(help="A run, an adapter or a dataset; `starter` for the bundled models; or `demo`."),
    ],
    repo_id: Annotated[str, typer.Argument(help="The repo's name on the Hub, as OWNER/NAME.")],
    public: Annotated[bool, typer.Option("--public", help="Make the repo public. Default: private.")] = False,
    dry_run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the files to DIR instead of uploading them.")
    ] = None,
    license: Annotated[
        str | None, typer.Option(help="A Hub license id. It never removes a source's restriction.")
    ] = None,
    data: Annotated[str | None, typer.Option(help="The model's dataset, by Hub name or directory.")] = None,
    scores: Annotated[
        list[Path] | None,
        typer.Option(help="A `courtside evaluate` output. Repeatable. Default: those in runs/."),
    ] = None,
    example: Annotated[
        Path | None, typer.Option(help="A video whose output the card shows. It is not uploaded.")
    ] = None,
    with_trackers: Annotated[
        bool,
        typer.Option("--with-trackers", help="Add the bundled trackers (non-commercial) to a captioner."),
    ] = False,
    base: Annotated[str | None, typer.Option(help="The Hub name of an adapter's base model.")] = None,
    commentator: Annotated[
        str | None, typer.Option(help="The Hub name of the demo's basketball model.")
    ] = None,
) -> None:
    """Publish a model, an adapter, a dataset or the demo on the Hub."""
    from courtside import hub

    result = hub.push(
        folder,
        repo_id,
        public=public,
        dry_run=dry_run,
        license=license,
        data=data,
        scores=scores or (),
        example=example,
        with_trackers=with_trackers,
        base=base,
        commentator=commentator,
    )
    summary = f"{len(result.sizes)} files, {sum(result.sizes.values()) / 1e6:.1f} MB"
    typer.echo(
        f"Sent nothing; wrote {summary} to {result.place}" if dry_run else f"{result.place} holds {summary}"
    )
