"""Rendering of the synthetic dataset of a recipe that runs without `--data`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from courtside.runtime import get_process_state
from courtside_core.errors import InputError

from .feature_cache import compute_digest


def ensure_rendered_dataset(
    run_directory: Path,
    options: dict[str, Any] | None,
    render: Callable[..., object],
    convert: Callable[..., object],
) -> Path:
    """Return the dataset in `run_directory`, calling `render` and `convert` unless it matches `options`.

    `options` is None if the recipe has no render settings, which raises `InputError`.
    """
    if options is None:
        raise InputError("This recipe needs a dataset. Set --data to the output of `courtside dataset`.")
    state, marker_path = get_process_state(), run_directory / "rendered" / f".{compute_digest(options)}"
    if state.is_main_process and not marker_path.exists():
        for old_marker in filter(Path.is_file, marker_path.parent.glob(".*")):
            old_marker.unlink()
        render(run_directory / "rendered", **options)
        convert(run_directory / "rendered", run_directory / "dataset")
        marker_path.touch()
    state.wait_for_everyone()
    return run_directory / "dataset"
