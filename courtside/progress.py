"""Progress bars and log verbosity. The CLI imports this module at startup, so its imports stay light."""

import logging
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_LOG_INTERVAL_S = 30


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def create_progress_bar(description: str, total: int, unit: str, initial: int = 0) -> "tqdm":
    """Return a progress bar on the main process's stderr, which updates rarely if that is not a terminal."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        mininterval=0.2 if sys.stderr.isatty() else _LOG_INTERVAL_S,
        delay=0 if sys.stderr.isatty() else _LOG_INTERVAL_S,
        maxinterval=60,
        dynamic_ncols=True,
        leave=False,
        disable=not is_main_process(),
    )


def silence_transformers() -> None:
    """Hide Transformers' loading reports, without importing it. Call this only from entry points.

    The change is process-wide. Courtside raises an error for each problem that those reports describe.
    """
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if transformers := sys.modules.get("transformers"):
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    # Accelerate warns about a language model's tied embeddings at every checkpoint.
    logging.getLogger("accelerate.utils.other").setLevel(logging.ERROR)
