"""The origins of a run: its dataset and pretrained models, whose licenses the trained model inherits."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from courtside.data.provenance import RUN_FILE, TrainingOrigin, hash_seen_matches
from courtside.pretrained import STARTER
from courtside_core.files import PathLike
from dataset_scripts.card import get_license_kind, read_card_license
from dataset_scripts.folder import MANIFEST_FILENAME, open_dataset
from dataset_scripts.json_files import convert_json, read_json

from .recipe import Recipe
from .task import import_on_call

# Maps a task name to a function that takes `recipe.model` and returns pretrained model names by setting.
_PRETRAINED_NAME_GETTERS = {
    "shot-captioning": import_on_call("shot_captioning.task:get_pretrained_names"),
    "live-commentary": import_on_call("commentary.plan:get_pretrained_names"),
    "expansion": import_on_call("expansion:get_pretrained_names"),
}


def collect_run_origins(recipe: Recipe, data: PathLike | None, run_directory: Path) -> list[TrainingOrigin]:
    """Return the origins of the dataset and of each pretrained model of a run.

    If `data` is None, the dataset is the one rendered in `run_directory`, or else unknown.
    """
    data = data or run_directory / "dataset"
    # The `tracking` task takes a table of clips, not a converted dataset.
    is_dataset = (Path(data) / MANIFEST_FILENAME).is_file() or (
        data != run_directory / "dataset" and not Path(data).exists()
    )
    origins = [build_data_origin(data) if is_dataset else TrainingOrigin("data")]
    for setting, name in _get_pretrained_names(recipe).items():
        origins += collect_model_origins(name, "tokenizer" if setting == "tokenizer" else "model")
    return list(dict.fromkeys(origins))


def read_recorded_origins(run_directory: Path) -> list[TrainingOrigin] | None:
    """Return the origins in the `run.json` of `run_directory`, or None if there are none."""
    if not (run_directory / RUN_FILE).is_file():
        return None
    origins = read_json(run_directory / RUN_FILE, dict[str, Any]).get("origins")
    return convert_json(origins, list[TrainingOrigin] | None, run_directory / RUN_FILE)


def build_data_origin(name: PathLike) -> TrainingOrigin:
    """Describe the dataset `name`, a directory or a Hub name."""
    dataset = open_dataset(name)
    return TrainingOrigin(
        "data",
        kind=get_license_kind(dataset.manifest),
        name=None if Path(name).exists() else Path(name).as_posix(),
        license=read_card_license(dataset.path),
        fingerprint=dataset.fingerprint,
        seen=hash_seen_matches(dataset.manifest),
    )


def collect_model_origins(name: str, role: Literal["model", "tokenizer"] = "model") -> list[TrainingOrigin]:
    """Return the origins of the model `name`. A local run's model inherits all origins of that run."""
    if name == STARTER:
        return [TrainingOrigin(role, kind=STARTER)]
    if not Path(name).exists():
        return [TrainingOrigin(role, name=name)]
    if (recorded_origins := read_recorded_origins(Path(name))) is not None:
        return [msgspec.structs.replace(origin, inherited=True) for origin in recorded_origins]
    return [TrainingOrigin(role, license=read_card_license(Path(name)))]


def _get_pretrained_names(recipe: Recipe) -> dict[str, str]:
    """Return the names of the pretrained models that `recipe` loads, by their setting under `model`."""
    if init_from := recipe.model.get("init_from"):
        return {"init_from": init_from}
    get_names = _PRETRAINED_NAME_GETTERS.get(recipe.task)
    return {setting: name for setting, name in get_names(recipe.model).items() if name} if get_names else {}
