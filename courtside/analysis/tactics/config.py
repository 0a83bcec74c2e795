"""Tactics configuration: shot categories, patterns, the matching window and smoothing."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec

from courtside.name_matching import normalize_name
from courtside.yaml_files import parse_yaml
from courtside_core.errors import InputError
from courtside_core.files import PathLike, read_text
from courtside_core.shot_labels import SHOT_TYPES, parse_shot_type
from courtside_core.versions import validate_format_version
from dataset_scripts.json_files import convert_json

DEFAULT_TACTICS_PATH = Path(__file__).with_name("defaults.yaml")
MAX_TACTICS_BYTES = 1_000_000
_OPPONENT_PREFIX = "opponent "

_NameList = Annotated[list[str], msgspec.Meta(min_length=1, max_length=20)] | str
_NameLists = Annotated[dict[str, _NameList], msgspec.Meta(min_length=1, max_length=20)]


class _TacticsFile(msgspec.Struct, forbid_unknown_fields=True):
    categories: _NameLists
    patterns: _NameLists
    window: Annotated[int, msgspec.Meta(ge=1, le=200)] | None
    smoothing_s: Annotated[float, msgspec.Meta(ge=1, le=86_400)] | None


@dataclass(frozen=True)
class PatternStep:
    """One step of a pattern: any of `shot_types`, hit by the player or by the opponent."""

    name: str
    shot_types: frozenset[str]
    by_opponent: bool


@dataclass(frozen=True)
class Tactics:
    """The result of `load_tactics`. `defaults.yaml` documents the fields; `path` is the user's file."""

    categories: dict[str, tuple[str, ...]]
    patterns: dict[str, tuple[PatternStep, ...]]
    window: int | None
    smoothing_s: float | None
    path: Path | None

    @property
    def input_paths(self) -> list[Path]:
        return [self.path] if self.path else []

    def get_category(self, shot_type: str | None) -> str | None:
        return next((name for name, types in self.categories.items() if shot_type in types), None)


def load_tactics(path: PathLike | None = None) -> Tactics:
    """Load the default tactics, overridden by the top-level keys of the YAML or JSON file at `path`."""
    file = DEFAULT_TACTICS_PATH if path is None else Path(path)
    settings = convert_json(_read_settings(DEFAULT_TACTICS_PATH) | _read_settings(file), _TacticsFile, file)
    categories: dict[str, tuple[str, ...]] = {}
    for name, words in settings.categories.items():
        types = tuple(
            dict.fromkeys(
                _require_shot_type(word, f"{file}, category {name}") for word in _split_names(words)
            )
        )
        if duplicates := set(types).intersection(chain.from_iterable(categories.values())):
            raise InputError(f"{file} lists {min(duplicates)} in two categories; expected at most one.")
        categories[name] = types
    patterns = {
        name: tuple(_parse_step(word, categories, f"{file}, pattern {name}") for word in _split_names(words))
        for name, words in settings.patterns.items()
    }
    for name, steps in patterns.items():
        if settings.window and len(steps) > settings.window:
            raise InputError(
                f"{file}: the pattern {name} has {len(steps)} steps, but window is {settings.window}. "
                "Increase window, or set patterns to a list without it."
            )
    return Tactics(
        categories, patterns, settings.window, settings.smoothing_s, None if path is None else file
    )


def _read_settings(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path, MAX_TACTICS_BYTES, "Save it as UTF-8."), path)
    if not isinstance(values, dict):
        raise InputError(
            f"{path} contains no settings; expected categories, patterns, window or smoothing_s."
        )
    values = {str(key).strip().lower(): value for key, value in values.items()}
    validate_format_version("tactics", values.pop("format_version", 1), path)
    return values


def _split_names(words: list[str] | str) -> list[str]:
    return words.split(",") if isinstance(words, str) else words


def _require_shot_type(word: str, location: str) -> str:
    if (shot_type := parse_shot_type(word)) is None:
        raise InputError(f"{location}: {word!r} is not a shot type; expected one of {', '.join(SHOT_TYPES)}.")
    return shot_type


def _parse_step(word: str, categories: dict[str, tuple[str, ...]], location: str) -> PatternStep:
    name = normalize_name(word)
    shot_name = name.removeprefix(_OPPONENT_PREFIX)
    types = next(
        (types for category, types in categories.items() if normalize_name(category) == shot_name), None
    )
    if types is None and parse_shot_type(shot_name) is None:
        raise InputError(
            f"{location}: {word!r} is not a category ({', '.join(categories)}) or a shot type "
            f"({', '.join(SHOT_TYPES)}). A file that renames categories must also set patterns."
        )
    return PatternStep(
        name, frozenset(types or [_require_shot_type(shot_name, location)]), by_opponent=shot_name != name
    )
