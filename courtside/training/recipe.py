"""Recipes: the settings of a training run, loaded from a built-in name or a YAML file."""

import difflib
import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from courtside_core.errors import InputError
from courtside_core.files import PathLike

from .recipe_parser import (
    MAX_RECIPE_BYTES,
    MAX_RECIPE_DEPTH,
    flatten_config,
    merge_configs,
    nest_value,
    parse_recipe,
    split_key,
)

RECIPE_DIRECTORY = Path(__file__).with_name("recipes")
# The placeholder value of a setting that the user must override with `--set`.
MISSING_VALUE = "???"

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
RepeatCount = Annotated[int, msgspec.Meta(ge=1, le=1000)]
PositiveFloat = Annotated[float, msgspec.Meta(gt=0)]
NonNegativeFloat = Annotated[float, msgspec.Meta(ge=0)]
SettingsT = TypeVar("SettingsT", bound=msgspec.Struct)


class LoraSettings(msgspec.Struct, frozen=True):
    """LoRA hyperparameters. A `rank` of 0 disables LoRA, so the pretrained layers are trained directly."""

    rank: Annotated[int, msgspec.Meta(ge=0)] = 0
    alpha: PositiveFloat = 16
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0


class Recipe(msgspec.Struct, frozen=True):
    """The settings of a run, as listed in docs/training.md.

    The defaults are the BFMD paper's. The task validates `model` and `data`.
    """

    task: str = "shot-captioning"
    model: dict[str, Any] = {}
    data: dict[str, Any] = {}
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 16
    accumulation_steps: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 1
    learning_rate: PositiveFloat = 1e-4
    schedule: Literal["constant", "cosine"] = "constant"
    warmup_steps: Annotated[int, msgspec.Meta(ge=0)] = 0
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat | None = None
    # YAML reads a bare `no` as False.
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] | bool = "auto"
    keep: Literal["best", "last"] = "best"
    lora: LoraSettings = LoraSettings()
    tracker: str | None = "tensorboard"
    checkpoint_steps: PositiveInt = 500
    workers: Annotated[int, msgspec.Meta(ge=0, le=256)] | None = None
    stages: dict[str, dict[str, Any]] = {}

    def get_stage_recipe(self, name: str) -> "Recipe":
        """Return this recipe with the loop settings under `stages.<name>` applied."""
        overrides = self.stages.get(name, {})
        loop_settings = set(self.__struct_fields__) - {"task", "model", "data", "stages"}
        validate_keys(overrides, loop_settings, f"stages.{name}.")
        values: dict[str, Any] = merge_configs(msgspec.to_builtins(self), overrides) | {"stages": {}}
        return parse_settings(values, Recipe, f"stages.{name}.")


def list_recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPE_DIRECTORY.glob("*.yaml"))


def load_recipe(name: PathLike, changes: Iterable[str] = ()) -> Recipe:
    """Load a recipe and apply overrides.

    Args:
        name: The name of a built-in recipe, or the path of a YAML file.
        changes: Overrides such as `epochs=5` or `model.config.keep_ratio=0.5`, applied in order.
    """
    values = _load_recipe_config(str(name), Path(), ())
    for change in changes:
        key, separator, text = change.partition("=")
        if not separator or not key.strip():
            raise InputError(f"The override {change!r} is incomplete; expected KEY=VALUE, such as epochs=5.")
        if len(parts := split_key(key)) > MAX_RECIPE_DEPTH:
            raise InputError(f"A --set key is nested more than {MAX_RECIPE_DEPTH} deep, the limit.")
        values = merge_configs(values, nest_value(parts, parse_recipe(text, f"--set {key}", parts)))
    return parse_settings(
        values, Recipe, nested_keys=[f"lora.{name}" for name in LoraSettings.__struct_fields__]
    )


def parse_settings(
    values: Mapping[str, Any],
    settings_class: type[SettingsT],
    prefix: str = "",
    nested_keys: Iterable[str] = (),
) -> SettingsT:
    """Validate `values` and convert them to a `settings_class`.

    Args:
        prefix: The dotted path of `values` in the recipe, for error messages.
        nested_keys: Dotted keys at deeper levels, which are suggested for an unknown key.
    """
    fields = {field.name: field.type for field in msgspec.structs.fields(settings_class)}
    present_keys = flatten_config({name: value for name, value in values.items() if name in fields})
    validate_keys(values, fields, prefix, [*nested_keys, *present_keys])
    for name, value in values.items():
        if isinstance(value, dict) and hasattr(fields[name], "__struct_fields__"):
            parse_settings(value, fields[name], f"{prefix}{name}.")
        try:
            msgspec.convert(value, fields[name], strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"The recipe's {prefix}{name} is {reprlib.repr(value)}. {error}.") from error
    return msgspec.convert(values, settings_class, strict=False)


def validate_keys(
    keys: Iterable[str], known_keys: Iterable[str], prefix: str = "", nested_keys: Iterable[str] = ()
) -> None:
    """Raise `InputError`, with a suggestion, if any of `keys` is not in `known_keys`."""
    known_keys = sorted(known_keys)
    for key in keys:
        if key not in known_keys:
            hint = format_suggestion(key, known_keys, (prefix + name for name in nested_keys))
            raise InputError(f"The recipe has an unknown key, {prefix}{key}. {hint}")


def format_suggestion(key: str, known_keys: list[str], nested_keys: Iterable[str] = ()) -> str:
    """Format the closest match for `key`, followed by the list of `known_keys`.

    The initials of a known key (`lr`) and the last part of one of the dotted `nested_keys` also match.
    """
    candidates = {name.rpartition(".")[2]: name for name in nested_keys} | {name: name for name in known_keys}
    initials = {"".join(part[:1] for part in name.split("_")): name for name in known_keys if "_" in name}
    close_matches = difflib.get_close_matches(key.lower(), candidates, n=1)
    suggestion = initials.get(key) or (close_matches and candidates[close_matches[0]])
    return (
        f"Did you mean {suggestion}? " if suggestion else ""
    ) + f"Expected one of: {', '.join(known_keys)}."


def _load_recipe_config(name: str, directory: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    """Load the recipe `name`, relative to `directory`, merged over the recipes that it extends.

    `extended_by` lists the files that extend it, for cycle detection.
    """
    # `Path.is_file` raises for a name that exceeds the file system's length limit.
    is_file = name not in list_recipe_names() and os.path.isfile(directory / name)  # noqa: PTH113
    if not is_file and name.lower() not in list_recipe_names():
        raise InputError(
            f"{name} is neither a file nor a built-in recipe. {format_suggestion(name, list_recipe_names())}"
        )
    path = (directory / name if is_file else RECIPE_DIRECTORY / f"{name.lower()}.yaml").resolve()
    if path in extended_by:
        raise InputError(f"The recipe {name} extends itself. Remove its `extends` key.")
    with path.open("rb") as file:
        values = parse_recipe(file.read(MAX_RECIPE_BYTES + 1), name)
    if not isinstance(values, dict):
        raise InputError(f"{name} contains no settings; expected YAML lines such as `epochs: 5`.")
    if base := values.pop("extends", None):
        return merge_configs(_load_recipe_config(str(base), path.parent, (*extended_by, path)), values)
    if misspelled_keys := difflib.get_close_matches("extends", values, n=1, cutoff=0.8):
        validate_keys(misspelled_keys, ["extends", *Recipe.__struct_fields__])
    return values
