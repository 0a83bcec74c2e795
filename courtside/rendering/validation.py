"""Validation of renderer settings and output directories."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from courtside_core.errors import InputError, OutputError


def validate_settings(settings: Mapping[str, object], limits: Mapping[str, tuple[float, float]]) -> None:
    """Reject a value outside its inclusive range in `limits`. Integer limits require an integer value."""
    for name, value in settings.items():
        minimum, maximum = limits[name]
        if not isinstance(value, (int, type(minimum))) or not minimum <= value <= maximum:
            expected_type = "an integer" if isinstance(minimum, int) else "a number"
            raise InputError(f"{name} is {value!r}; expected {expected_type} from {minimum} to {maximum}.")
        if name == "width" and value % 2:
            raise InputError(f"width is {value}, but H.264 requires an even number of pixels.")


def reject_user_files(directories: Iterable[Path], file_name_pattern: str) -> None:
    """Raise `OutputError` if `directories` contain a file that does not match `file_name_pattern`.

    This protects user files, such as subtitles saved beside a video, when a rendering is replaced.
    """
    for path in (path for directory in directories for path in directory.rglob("[!.]*")):
        if not (path.is_dir() or re.fullmatch(file_name_pattern, path.name)):
            raise OutputError(
                f"{path} was not rendered, and rendering here again would delete it. "
                "Move it, or choose another output directory."
            )
