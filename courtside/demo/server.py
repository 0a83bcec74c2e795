"""Startup and shutdown of the demo server."""

import logging
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from starlette.middleware import Middleware

from courtside.captioning import load_captioner
from courtside.commentary.live import load_commentator
from courtside.pretrained import STARTER
from courtside.progress import silence_transformers
from courtside_core.errors import InputError
from courtside_core.files import PathLike

from .app import build_app, build_theme_options
from .middleware import FileAccessMiddleware
from .runner import DemoRunner
from .workspace import DemoWorkspace

logger = logging.getLogger(__name__)

_CLEANUP_INTERVAL_S = 60
_MAX_QUEUED_RUNS = 20
# Gradio has no argument for its upload directory.
_UPLOAD_ENV_VAR = "GRADIO_TEMP_DIR"


class DemoServer(NamedTuple):
    url: str
    workspace: DemoWorkspace


def serve(**options: Any) -> None:
    """Run `running_demo(**options)` until Ctrl-C or SIGTERM, deleting expired files periodically.

    This is the process entry point of `courtside demo` and of a Space's `app.py`, so it may change signal
    handlers and logging.
    """
    silence_transformers()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_demo(**options) as demo:
        logger.info("The demo is at %s. Ctrl-C stops it.", demo.url)
        while True:
            time.sleep(_CLEANUP_INTERVAL_S)
            demo.workspace.delete_expired_files()


@contextmanager
def _create_workspace() -> Iterator[DemoWorkspace]:
    """Create a temporary workspace, and direct Gradio's uploads to it until the block exits."""
    previous_value = os.environ.get(_UPLOAD_ENV_VAR)
    with tempfile.TemporaryDirectory(prefix="courtside-demo-", ignore_cleanup_errors=True) as directory:
        workspace = DemoWorkspace(Path(directory))
        os.environ[_UPLOAD_ENV_VAR] = str(workspace.upload_directory)
        try:
            yield workspace
        finally:
            os.environ.pop(_UPLOAD_ENV_VAR, None)
            if previous_value is not None:
                os.environ[_UPLOAD_ENV_VAR] = previous_value


@contextmanager
def running_demo(
    *,
    model: PathLike | None = None,
    captioner: PathLike = STARTER,
    host: str = "127.0.0.1",
    port: int | None = None,
    max_upload_mb: int = 2000,
    max_minutes: float = 180,
) -> Iterator[DemoServer]:
    """Serve the demo in a background thread. All uploads and results are deleted on exit.

    Args:
        model: A basketball video model, for uploads without a play-by-play.
        port: By default, the first available port from 7860.
    """
    models = load_captioner(captioner), None if model is None else load_commentator(model)
    with _create_workspace() as workspace:
        app = build_app(DemoRunner(workspace, *models, max_minutes), max_upload_mb)
        try:
            _, url, _ = app.queue(max_size=_MAX_QUEUED_RUNS).launch(
                server_name=host,
                server_port=port,
                max_file_size=max_upload_mb * 2**20,
                allowed_paths=[str(workspace.result_directory)],
                app_kwargs={"middleware": [Middleware(FileAccessMiddleware, workspace)]},
                # Set explicitly, because environment variables or a Space would enable some of these.
                share=False,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                run_history=False,
                num_workers=0,
                prevent_thread_lock=True,
                quiet=True,
                **build_theme_options(),
            )
        except OSError as error:
            raise InputError(
                f"The demo cannot listen on {host}, port {port or '7860 or the next'}. "
                "Choose a free --port, and a --host of this machine."
            ) from error
        try:
            yield DemoServer(url, workspace)
        finally:
            app.close(verbose=False)
