"""Validation of a recipe's `model` section and of `model.config` against a Transformers config class."""

import dataclasses
import logging
from typing import Any

import msgspec
from huggingface_hub.errors import StrictDataclassError
from transformers import CONFIG_MAPPING, AutoConfig

from courtside_core.errors import InputError

from .recipe import Recipe, SettingsT, parse_settings, validate_keys
from .recipe_parser import flatten_config

logger = logging.getLogger(__name__)


def parse_model_settings(
    recipe: Recipe, settings_class: type[SettingsT], config_class: Any
) -> tuple[SettingsT, dict[str, Any]]:
    """Return `recipe.model` as a `settings_class`, and `model.config` validated against `config_class`.

    Each `model.config` value is converted to the type of its default.
    """
    nested_keys = [f"config.{name}" for name in _get_defaults(config_class)]
    settings = parse_settings(recipe.model, settings_class, "model.", nested_keys)
    return settings, _convert_config_values(recipe.model.get("config", {}), config_class, "model.config.")


def warn_ignored_settings(name: str, model_config: Any, recipe_config: dict[str, Any]) -> None:
    """Warn about `recipe_config` values that differ from `model_config`, the config of the model `name`."""
    model_values = flatten_config(model_config.to_dict())
    if ignored_keys := [
        key for key, value in flatten_config(recipe_config).items() if model_values.get(key) != value
    ]:
        logger.warning(
            f"Ignoring recipe keys {', '.join(ignored_keys)}: the config of {name} takes precedence."
        )


def validate_auto_config(values: dict[str, Any], model_type: Any, config_name: str) -> None:
    """Validate the `values` of `model.config.<config_name>` against the config class of `model_type`.

    Transformers would accept a misspelled key and silently use the default.
    """
    prefix = f"model.config.{config_name}."
    if not isinstance(model_type, str) or model_type not in CONFIG_MAPPING:
        raise InputError(
            f"The recipe's {prefix}model_type is {model_type!r}; expected a model type of Transformers, "
            "such as dinov2 or llama."
        )
    config_class = CONFIG_MAPPING[model_type]
    known_keys = {
        "model_type",
        *config_class.attribute_map,
        *(field.name for field in dataclasses.fields(config_class)),
    }
    validate_keys(values, known_keys, prefix)
    config = config_class()
    for name, value in values.items():
        try:
            setattr(config, name, value)
        except StrictDataclassError as error:
            raise InputError(f"The recipe's {prefix}{name} is {value!r}. {error.__cause__}.") from error


def _get_defaults(config_class: Any) -> dict[str, Any]:
    fields = dataclasses.fields(config_class)
    return {field.name: field.default for field in fields if field.name in config_class.__annotations__}


def _convert_config_values(values: dict[str, Any], config_class: Any, prefix: str) -> dict[str, Any]:
    defaults = _get_defaults(config_class)
    validate_keys(values, defaults, prefix)
    field_types = [(name, _infer_field_type(name, defaults[name])) for name in values]
    converted_values = msgspec.structs.asdict(
        parse_settings(values, msgspec.defstruct("Settings", field_types), prefix)
    )
    for name, sub_config_class in config_class.sub_configs.items():
        # The class behind an `AutoConfig` depends on the model; see `validate_auto_config`.
        if name in converted_values and sub_config_class is not AutoConfig:
            converted_values[name] = _convert_config_values(
                converted_values[name], sub_config_class, f"{prefix}{name}."
            )
    return converted_values


def _infer_field_type(name: str, default: Any) -> Any:
    if name.endswith("_config"):
        return dict[str, Any]
    if isinstance(default, tuple):
        return list[type(default[0])] if default else list  # type: ignore[misc]
    if name in ("image_size", "patch_size"):
        return int | list[int]
    return Any if default is None else type(default)
