"""`courtside train`."""

from pathlib import Path
from typing import Annotated

import typer


def train(
    recipe: Annotated[str, typer.Argument(help="A built-in name, such as bfmd-tiny, or a YAML file.")],
    out: Annotated[Path, typer.Option(help="The run directory. An interrupted run resumes from it.")],
    data: Annotated[
        str | None, typer.Option(help="A directory from `courtside dataset`, or its Hub name.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a recipe setting; may be repeated."),
    ] = None,
    stage: Annotated[
        list[str] | None, typer.Option(help="Train only this stage of a streaming model; may be repeated.")
    ] = None,
) -> None:
    """Train a model from a recipe."""
    from courtside.training import load_recipe

    settings = load_recipe(recipe, changes or [])

    from courtside.training.runs import train_model

    try:
        train_model(settings, out, data=data, stages=stage or ())
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command to resume from the last checkpoint.", err=True)
        raise
