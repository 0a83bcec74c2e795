"""The publishable record of a training run: recipe, losses and origins, without local paths."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from huggingface_hub import ModelCard

from courtside.data.provenance import TrainingOrigin
from courtside.pretrained import MODEL_LICENSES, STARTER
from courtside.training.origins import build_data_origin, read_recorded_origins
from courtside.training.recipe import Recipe
from courtside.training.recipe_defaults import migrate_stored_recipe
from courtside.training.run_directory import RUN_FILE, TrainingState
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version
from dataset_scripts.card import read_card_license
from dataset_scripts.json_files import convert_json, read_json

from .licenses import BUNDLED_WEIGHTS_LICENSE, DATASET_LICENSES, LicenseInfo
from .privacy import remove_local_settings
from .upload import encode_json

logger = logging.getLogger(__name__)

LOCAL_PATH_PLACEHOLDER = "LOCAL_FOLDER"
_MODEL_SETTINGS = ("init_from", "backbone", "tokenizer", "encoder", "generator", "ball", "language_model")
_NON_PATH_VALUES = {None, "auto", "captions", "file", "none", STARTER}


class _StoredRun(msgspec.Struct):
    recipe: Recipe
    history: list[dict[str, float]] = []
    rgb_fraction: float | None = None


@dataclass(frozen=True)
class RunRecord:
    """The parts of a training run that are published.

    Attributes:
        saved_epochs: The losses of the saved epoch, by stage name. A model without stages has the key `""`.
        caveat: A warning for users if the weights do not come from a completed run.
        rgb_fraction: The fraction of a captioner's training shots that had video, if recorded.
    """

    origins: list[TrainingOrigin]
    recipe: dict[str, Any] | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    saved_epochs: dict[str, dict[str, float]] = field(default_factory=dict)
    caveat: str | None = None
    rgb_fraction: float | None = None

    def list_hub_names(self, role: str) -> list[str]:
        return [
            origin.name
            for origin in self.origins
            if origin.role == role and origin.name and not origin.inherited
        ]

    def encode_run_file(self) -> bytes:
        version = {"format_version": FORMAT_VERSIONS["training run"]}
        fields = {"recipe": self.recipe, "origins": self.origins, "history": self.history}
        return encode_json(version | fields | {"rgb_fraction": self.rgb_fraction})


def read_run_record(directory: Path, data: PathLike | None) -> RunRecord:
    """Read the run in `directory`. `data`, a directory or Hub name, overrides its recorded dataset."""
    if not (directory / RUN_FILE).is_file():
        origins = _replace_data_origin(_build_unknown_origins(read_card_license(directory)), data)
        return RunRecord(origins, caveat="No training is recorded with these weights; they may be untrained.")
    if directory.parent.name == "stages" and read_recorded_origins(directory.parent.parent):
        # A stage's partial recipe cannot reproduce it, so publish the parent run's.
        directory = directory.parent.parent
    stored_run = _read_stored_run(directory)
    origins = read_recorded_origins(directory) or _build_unknown_origins(None)
    stages = {
        path.parent.name: _read_stored_run(path.parent)
        for path in sorted(directory.glob(f"stages/*/{RUN_FILE}"))
    }
    saved_epochs = {
        name: epoch
        for name, run in ({"": stored_run} | stages).items()
        if (epoch := TrainingState(history=run.history).get_saved_epoch(run.recipe))
    }
    completed_epochs, planned_epochs = len(stored_run.history), stored_run.recipe.epochs
    # A staged run has a model only after all stages have completed.
    is_incomplete = completed_epochs < planned_epochs and not stored_run.recipe.stages
    return RunRecord(
        _replace_data_origin(origins, data),
        _redact_recipe(migrate_stored_recipe(stored_run.recipe), origins),
        stored_run.history,
        saved_epochs,
        f"Training stopped after {completed_epochs} of its {planned_epochs} epochs."
        if is_incomplete
        else None,
        stored_run.rgb_fraction,
    )


def _build_unknown_origins(license: str | None) -> list[TrainingOrigin]:
    return [TrainingOrigin("data", license=license), TrainingOrigin("model", license=license)]


def get_origin_license(origin: TrainingOrigin) -> LicenseInfo:
    if origin.kind == STARTER:
        return BUNDLED_WEIGHTS_LICENSE
    if origin.role == "data" and origin.kind in DATASET_LICENSES:
        return DATASET_LICENSES[origin.kind]
    if origin.name is None:
        title = "A dataset" if origin.role == "data" else f"A {origin.role}"
        return LicenseInfo(f"{title} that is not on the Hub, or was not recorded", origin.license)
    license = origin.license or MODEL_LICENSES.get(origin.name)
    if not license and origin.role != "data":
        license = _fetch_hub_license(origin.name)
    return LicenseInfo(origin.name, license, "Its own card has the terms in full.")


def _fetch_hub_license(name: str) -> str | None:
    try:
        license = ModelCard.load(name).data.license
    except Exception:  # The Hub client and its HTTP library share no base class.
        logger.warning(f"The card of {name} could not be read, so its license is unknown.")
        return None
    return license if isinstance(license, str) and license != "unknown" else None


def _read_stored_run(directory: Path) -> _StoredRun:
    record = read_json(directory / RUN_FILE, dict[str, Any])
    validate_format_version("training run", record.get("format_version"), directory / RUN_FILE)
    return convert_json(record, _StoredRun, directory / RUN_FILE)


def _replace_data_origin(origins: list[TrainingOrigin], data: PathLike | None) -> list[TrainingOrigin]:
    if data is None:
        return origins
    data_origin, (recorded_origin, *other_origins) = build_data_origin(data), origins
    if recorded_origin.fingerprint not in (None, data_origin.fingerprint):
        raise InputError(
            f"--data {data} is not the dataset that this model was trained on: its rows or splits differ. "
            "Pass the training dataset, or omit --data."
        )
    return [data_origin, *other_origins]


def _redact_recipe(recipe: Recipe, origins: list[TrainingOrigin]) -> dict[str, Any]:
    values = msgspec.to_builtins(recipe)
    public_values = {*_NON_PATH_VALUES, *MODEL_LICENSES, *(origin.name for origin in origins)}
    for setting in _MODEL_SETTINGS:
        if values["model"].get(setting) not in public_values:
            values["model"][setting] = LOCAL_PATH_PLACEHOLDER
    values["data"] = {
        key: value for key, value in values["data"].items() if key not in ("videos", "cache_dir")
    }
    return remove_local_settings(values)
