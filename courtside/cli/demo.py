"""`courtside demo`."""

from typing import Annotated

import typer

from courtside.pretrained import STARTER


def demo(
    model: Annotated[
        str | None, typer.Option(help="A basketball video model, for games without a play-by-play.")
    ] = None,
    captioner: Annotated[str, typer.Option(help="A badminton captioner: a directory or Hub name.")] = STARTER,
    host: Annotated[
        str, typer.Option(help="The host to bind. 0.0.0.0 exposes the demo to the network.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 7860.")
    ] = None,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="Larger files are rejected.")] = 2000,
    max_minutes: Annotated[int, typer.Option(min=1, help="Longer videos are rejected.")] = 180,
) -> None:
    """Try captions and commentary in a browser."""
    from courtside.hub.hosting import get_gradio_version

    get_gradio_version()  # Raises MissingExtraError if Gradio is not installed.
    from courtside.demo.server import serve

    serve(
        model=model,
        captioner=captioner,
        host=host,
        port=port,
        max_upload_mb=max_upload_mb,
        max_minutes=max_minutes,
    )
