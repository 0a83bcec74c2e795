"""Removal and detection of local paths and access tokens in an upload."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from courtside_core.errors import InputError

from .upload import RepoUpload, read_content

# Transformers records each component's source, where a relative path is indistinguishable from a Hub name.
_LOCAL_KEYS = {"_name_or_path", "name_or_path", "token", "use_auth_token"}
# Require two path components, because a tokenizer may have a token such as `/think`.
_ABSOLUTE_PATH = re.compile(r"(?:~|[A-Za-z]:)[/\\]|[/\\]+[^/\\]+[/\\]")
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")
_TEXT_SUFFIXES = (".json", ".md", ".jinja", ".txt")
VOCABULARY_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "merges.txt", "added_tokens.json")


def is_absolute_path(value: object) -> bool:
    return isinstance(value, str) and _ABSOLUTE_PATH.match(value) is not None


def remove_local_settings(settings: Any) -> Any:
    """Return the decoded JSON `settings` without `_LOCAL_KEYS` and absolute paths, recursively."""
    if isinstance(settings, dict):
        return {
            key: remove_local_settings(value)
            for key, value in settings.items()
            if key not in _LOCAL_KEYS and not is_absolute_path(value)
        }
    if isinstance(settings, list):
        return [remove_local_settings(value) for value in settings if not is_absolute_path(value)]
    return settings


def validate_no_private_text(upload: RepoUpload, private_directories: Iterable[Path]) -> None:
    """Raise `InputError` if a text file in `upload` has an access token or a path in `private_directories`.

    This final check covers text that users wrote, such as an edited card.
    """
    roots = [re.escape(str(directory)) for directory in private_directories if directory.name]
    patterns = {"an access token": _TOKEN}
    if roots:
        patterns["a local path"] = re.compile(rf"(?<![\w/.-])(?:{'|'.join(roots)})(?![\w-])")
    for name, content in upload.files.items():
        if not name.endswith(_TEXT_SUFFIXES) or Path(name).name in VOCABULARY_FILES:
            continue
        text = read_content(content).decode(errors="replace")
        for description, pattern in patterns.items():
            if match := pattern.search(text):
                line_number = text.count("\n", 0, match.start()) + 1
                raise InputError(
                    f"{name} contains {description} at line {line_number}; nothing was sent. "
                    "Remove it and push again."
                )
