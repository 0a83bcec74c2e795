"""Recipes and the training loop that all models share. `runs.train_model` starts a run.

`loop` trains any `Task`. `shot_captioning`, `tracking`, `hit_spotting`, `expansion` and `commentary` each
build tasks from a recipe and are imported on demand. `preprocessing` holds the data preparation that they
share.
"""

from .recipe import Recipe, list_recipe_names, load_recipe

__all__ = ["Recipe", "list_recipe_names", "load_recipe"]
