"""The run directory: the saved model, `run.json`, the latest checkpoint and the logs."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import msgspec
from accelerate import Accelerator
from accelerate.utils import SCALER_NAME
from safetensors import SafetensorError

from courtside.data.provenance import RUN_FILE
from courtside_core.errors import CourtsideError, InputError, OutputError
from courtside_core.files import PathLike, validate_output_directory, write_file_atomically
from courtside_core.versions import FORMAT_VERSIONS, validate_format_version

from .recipe import Recipe
from .recipe_defaults import migrate_stored_recipe, pin_defaults
from .recipe_parser import flatten_config

StoredT = TypeVar("StoredT")

_STAGE_CHECKPOINTS = "stages/*/checkpoints/step-*"
# Settings that may change on resume, because they control execution and not the training objective.
_MUTABLE_SETTINGS = {
    "accumulation_steps",
    "checkpoint_steps",
    "data.allow_missing_videos",
    "data.cache_dir",
    "data.cache_features",
    "data.videos",
    "mixed_precision",
    "tracker",
    "workers",
}


class _StoredRecipe(msgspec.Struct):
    recipe: Recipe


@dataclass
class TrainingState:
    """The progress of a run. `history` has each finished epoch's `train_loss` and `validation_loss`."""

    step: int = 0
    epoch_loss_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)

    def get_saved_epoch(self, recipe: Recipe) -> dict[str, float] | None:
        """Return the `history` entry of the model in the run directory, as selected by `recipe.keep`."""
        return self.history[-1] if recipe.keep == "last" and self.history else self.best

    @property
    def best(self) -> dict[str, float] | None:
        return min(self.history, key=lambda epoch: epoch["validation_loss"], default=None)


class RunDirectory:
    """Reads and writes the record and the checkpoints of one run.

    Attributes:
        recipe: The recipe to train with: the constructor's `recipe` after `pin_defaults`.
    """

    def __init__(self, path: PathLike, recipe: Recipe) -> None:
        """Open `path`. Raise `OutputError` if it contains anything other than a run of `recipe`."""
        self.path = Path(path)
        self._checkpoint_directory = self.path / "checkpoints"
        validate_output_directory(self.path, RUN_FILE)
        self._record: dict[str, Any] = {"format_version": FORMAT_VERSIONS["training run"]}
        self.is_started = (self.path / RUN_FILE).is_file()
        if self.is_started:
            self._record = _read_json(self.path / RUN_FILE, dict[str, Any])
            validate_format_version("training run", self._record.get("format_version"), self.path / RUN_FILE)
        stored_recipe = self._read_resumable_recipe()
        self.recipe = recipe = pin_defaults(recipe, stored_recipe)
        if stored_recipe and self._find_latest_checkpoint():
            self._validate_same_recipe(recipe, stored_recipe)
        elif self._record.get("history") or self._has_model_without_stage_checkpoints():
            raise OutputError(
                f"{self.path} holds a trained model whose checkpoints were deleted, so its run cannot resume "
                "and would be overwritten. Choose a new --out."
            )
        self.is_finished = len(self._record.get("history", ())) >= recipe.epochs
        self._record["recipe"] = msgspec.to_builtins(recipe)

    def validate_data_fingerprint(self, fingerprint: str, legacy_fingerprint: str | None = None) -> None:
        """Record `fingerprint`. Raise `OutputError` if an existing checkpoint has neither fingerprint."""
        stored_fingerprint = self._record.get("data_fingerprint", "")
        if self._find_latest_checkpoint() and stored_fingerprint not in (fingerprint, legacy_fingerprint):
            raise OutputError(
                f"{self.path} holds a run on other data: the dataset or the available videos have changed. "
                "Restore them to resume, or choose a new --out."
            )
        self._record["data_fingerprint"] = fingerprint

    def write_record(self, **fields: Any) -> None:
        """Add `fields` to `run.json` and rewrite it atomically."""
        self._record |= fields
        with write_file_atomically(self.path / RUN_FILE) as temporary_path:
            temporary_path.write_text(json.dumps(self._record, indent=2), encoding="utf-8")

    def load_checkpoint(self, accelerator: Accelerator) -> TrainingState:
        """Load the latest checkpoint, if there is one, into the prepared model and optimizer."""
        if (checkpoint := self._find_latest_checkpoint()) is None:
            return TrainingState()
        scaler = accelerator.scaler
        try:
            # A run that switches to fp16 has no saved loss scale, so it starts with the default.
            accelerator.scaler = scaler if (checkpoint / SCALER_NAME).exists() else None
            accelerator.load_state(str(checkpoint))
        except (OSError, RuntimeError, ValueError, EOFError, UnpicklingError, SafetensorError) as error:
            raise _build_corruption_error(checkpoint, error) from error
        finally:
            accelerator.scaler = scaler
        state = _read_json(checkpoint / "progress.json", TrainingState)
        # The process may have been killed between writing the checkpoint and updating `run.json`.
        if accelerator.is_main_process:
            self._finalize_checkpoint(checkpoint, state)
        return state

    def save_checkpoint(self, accelerator: Accelerator, state: TrainingState) -> None:
        """Save a checkpoint, then delete the previous one. All processes must call this."""
        temporary_path = self._checkpoint_directory / "partial"
        if accelerator.is_main_process:
            shutil.rmtree(temporary_path, ignore_errors=True)
        accelerator.wait_for_everyone()
        with wrap_save_errors(self.path):
            accelerator.save_state(str(temporary_path))
            accelerator.wait_for_everyone()
            if accelerator.is_main_process:
                (temporary_path / "progress.json").write_text(json.dumps(asdict(state)), encoding="utf-8")
                _sync_directory(temporary_path)
                checkpoint = temporary_path.rename(self._checkpoint_directory / f"step-{state.step:09d}")
                self._finalize_checkpoint(checkpoint, state)
        accelerator.wait_for_everyone()

    def _finalize_checkpoint(self, checkpoint: Path, state: TrainingState) -> None:
        for old_checkpoint in set(self._checkpoint_directory.glob("step-*")) - {checkpoint}:
            shutil.rmtree(old_checkpoint)
        self.write_record(history=state.history, best=state.best)

    def _find_latest_checkpoint(self) -> Path | None:
        return max(self._checkpoint_directory.glob("step-*"), default=None)

    def _has_model_without_stage_checkpoints(self) -> bool:
        """Return whether the directory holds an assembled model whose stage checkpoints were deleted.

        A run without stages has a `data_fingerprint`. It may have a model and no history if it was killed
        before its first checkpoint, and then restarts.
        """
        is_assembled = (self.path / "config.json").exists() and "data_fingerprint" not in self._record
        return is_assembled and not any(self.path.glob(_STAGE_CHECKPOINTS))

    def _read_resumable_recipe(self) -> Recipe | None:
        """Return the recipe of this run's checkpoint or of a stage's checkpoint, or None if there is none."""
        checkpoint = self._find_latest_checkpoint() or min(self.path.glob(_STAGE_CHECKPOINTS), default=None)
        if checkpoint is None:
            return None
        return migrate_stored_recipe(_read_json(checkpoint.parents[1] / RUN_FILE, _StoredRecipe).recipe)

    def _validate_same_recipe(self, recipe: Recipe, stored_recipe: Recipe) -> None:
        # A constant learning rate does not depend on `epochs`, so such a run can be extended.
        mutable_keys = _MUTABLE_SETTINGS | ({"epochs"} if recipe.schedule == "constant" else set())
        stored_values, current_values = (
            flatten_config(json.loads(msgspec.json.encode(item))) for item in (stored_recipe, recipe)
        )
        changed_keys = [
            key
            for key in sorted({*stored_values, *current_values} - mutable_keys)
            if stored_values.get(key) != current_values.get(key)
        ]
        if changed_keys:
            differences = "; ".join(
                f"{key} was {stored_values.get(key)!r}, is {current_values.get(key)!r}"
                for key in changed_keys
            )
            raise OutputError(
                f"{self.path} holds a run with other settings ({differences}). "
                "Use the same settings to resume, or choose a new --out."
                + " Only a run with schedule=constant can be extended."
                * ("epochs" in changed_keys)
            )


@contextmanager
def wrap_save_errors(path: Path) -> Iterator[None]:
    """Convert any failure to write to the run directory `path` to an `OutputError`."""
    try:
        yield
    except CourtsideError:
        raise
    except Exception as error:  # PyTorch, safetensors and tokenizers share no exception type.
        cause = str(error).strip().partition("\n")[0]
        raise OutputError(
            f"Cannot write to {path} ({cause}). If the disk is full, free some space and run the same "
            "command again: it resumes from the last checkpoint."
        ) from error


def _sync_directory(directory: Path) -> None:
    """Flush the files in `directory` to disk, so that they survive a power failure.

    This must precede the deletion of the previous checkpoint.
    """
    for path in filter(Path.is_file, directory.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _read_json(path: Path, value_type: type[StoredT]) -> StoredT:
    try:
        return msgspec.json.decode(path.read_bytes(), type=value_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _build_corruption_error(path, error) from error


def _build_corruption_error(path: Path, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"The run cannot resume from {path}, which is corrupt ({cause}). Choose a new --out.")
