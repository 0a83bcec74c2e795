"""Matching of the video names in a label file against the name of a video file."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from courtside_core.errors import InputError

VIDEO_SUFFIX = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|m?ts|m2ts|mpe?g|ogv|wmv|flv)$", re.IGNORECASE)
# The suffixes that encoders and file managers append to a copy. `(2)` is excluded because it also numbers
# different videos, and `60fps` and `trim` because they change the frames.
_COPY_SUFFIXES = re.compile(
    r"(?:[\W_]{1,3}(?:\d{3,4}p|\d{3,4}x\d{3,4}|[48]k|f?hd|[hx]\.?26[45]|hevc|av1|vp9|copy|small|proxy"
    r"|compressed|converted|resized|(?:re-?)?encoded)[)\]]?){1,4}$"
)
_MAX_NAMES_IN_MESSAGE = 3


def find_video_names(video_path: Path, names: Sequence[str]) -> set[str]:
    """Return the `names` that match `video_path`: exactly, else normalized, else as a re-encoded copy."""
    for get_key in (str, _get_normalized_key, _get_copy_key):
        video_key = get_key(video_path.name)
        if matches := {name for name in names if get_key(name) == video_key}:
            return matches
    return set()


def validate_video_name(video_path: Path, names: Sequence[str], path: Path, field: str) -> None:
    """Raise `InputError` if `field` of the label file at `path` has `names`, and none is `video_path`."""
    if names and not find_video_names(video_path, names):
        listing = ", ".join(repr(name[:200]) for name in names[:_MAX_NAMES_IN_MESSAGE])
        raise InputError(
            f"{path} has the hits of {listing}{', ...' if len(names) > _MAX_NAMES_IN_MESSAGE else ''}; "
            f"expected those of {video_path.name!r}. Pass the hits of this video. If it is a renamed copy "
            f"with the same start and frame rate, restore its original name, or write its name in {field}."
        )


def _get_stem(name: str) -> str:
    return unicodedata.normalize("NFC", VIDEO_SUFFIX.sub("", PureWindowsPath(name).name)).casefold()


def _get_normalized_key(name: str) -> str:
    """Strip separators, which Label Studio changes, and leading zeros, which spreadsheets drop."""
    tokens = re.findall(r"\d+|[^\W\d_]+", _get_stem(name))
    return "".join(f"<{token.lstrip('0')}>" if token.isdigit() else token for token in tokens)


def _get_copy_key(name: str) -> str:
    return _get_normalized_key(_COPY_SUFFIXES.sub("", _get_stem(name)))
