"""Settings whose defaults differ between releases. A run stores their values, and resumes with them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from .recipe import Recipe
from .recipe_parser import flatten_config, merge_configs, nest_value

INHERIT = "inherit"
"""The `model.config.semantic_loss_type` value that selects the loss type of the `model.init_from` model."""

_LOSS_TYPE, _BETA = "model.config.semantic_loss_type", "model.config.class_balance_beta"
_ALLOW_MISSING_VIDEOS = "data.allow_missing_videos"
# Maps a task name to the values that reproduce release 0.1.0, which did not have these settings.
_LEGACY_VALUES: dict[str, dict[str, Any]] = {
    "shot-captioning": {_LOSS_TYPE: "endpoint_mean", _ALLOW_MISSING_VIDEOS: True},
    "live-commentary": {_BETA: 0.99, _ALLOW_MISSING_VIDEOS: True},
}


def migrate_stored_recipe(recipe: Recipe) -> Recipe:
    """Return the `recipe` of a `run.json`, completed with the values that its release used implicitly."""
    return _set_defaults(recipe, _get_legacy_values(recipe))


def pin_defaults(recipe: Recipe, stored_recipe: Recipe | None) -> Recipe:
    """Return `recipe` with omitted settings taken from `stored_recipe`, or from the current defaults."""
    values = {
        _LOSS_TYPE: INHERIT if recipe.model.get("init_from") else "sum",
        _BETA: "auto",
        _ALLOW_MISSING_VIDEOS: False,
    }
    if stored_recipe is not None:
        values |= flatten_config(msgspec.to_builtins(stored_recipe))
    return _set_defaults(recipe, {key: values[key] for key in _get_legacy_values(recipe)})


def _get_legacy_values(recipe: Recipe) -> dict[str, Any]:
    # Only the captioner has presets. A user's task that wraps `shot_captioning_task` has another name.
    return _LEGACY_VALUES.get("shot-captioning" if "preset" in recipe.model else recipe.task, {})


def _set_defaults(recipe: Recipe, defaults: Mapping[str, Any]) -> Recipe:
    sections = {"model": recipe.model, "data": recipe.data}
    default_configs = (nest_value(key.split("."), value) for key, value in defaults.items())
    # `sections` comes first to keep its key order, and last to take precedence.
    return msgspec.structs.replace(recipe, **merge_configs(sections, *default_configs, sections))
