"""The task registry, and starting or resuming a training run."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import torch

from courtside.data.provenance import RUN_FILE, TrainingOrigin
from courtside.runtime import get_process_state
from courtside_core.errors import InputError
from courtside_core.files import PathLike, lock_output, write_directory_atomically

from .loop import TrainingLoop, create_accelerator
from .origins import collect_run_origins
from .recipe import MISSING_VALUE, Recipe, format_suggestion, validate_keys
from .recipe_parser import flatten_config
from .run_directory import RunDirectory, TrainingState, wrap_save_errors
from .task import StagedTask, Task, import_on_call

logger = logging.getLogger(__name__)

TASKS: dict[str, Callable[[Recipe, PathLike | None, Path], Task]] = {
    "shot-captioning": import_on_call("shot_captioning:shot_captioning_task"),
    "tracking": import_on_call("tracking:create_tracking_task"),
    "hit-spotting": import_on_call("hit_spotting:create_hit_spotting_task"),
    "expansion": import_on_call("expansion:create_expansion_task"),
}
# The import path of each `StagedTask` class.
STAGED_TASKS = {"live-commentary": "courtside.training.commentary.stages:CommentaryStages"}


def train_model(
    recipe: Recipe, out: PathLike, *, data: PathLike | None = None, stages: Sequence[str] = ()
) -> TrainingState:
    """Train the model of `recipe`, or resume an interrupted run of the same recipe.

    Args:
        out: The run directory. From the first epoch on it contains the model that `recipe.keep` selects. A
            staged model is written there after all its stages are trained.
        data: The dataset's directory or Hub name. None for a recipe that renders its own data.
        stages: The stages to train; all by default.

    Returns:
        The final training state; for a staged model, that of the last stage.
    """
    if data == "":
        raise InputError("--data is empty. Specify a dataset, or omit the option.")
    if missing_keys := [
        key for key, value in flatten_config(msgspec.to_builtins(recipe)).items() if value == MISSING_VALUE
    ]:
        raise InputError(
            f"This recipe needs {missing_keys[0]}. Add --set {missing_keys[0]}=VALUE, or =null to disable it."
        )
    if recipe.task in STAGED_TASKS:
        return _train_stages(resolve_name(STAGED_TASKS[recipe.task]), recipe, Path(out), data, stages)
    if recipe.task not in TASKS:
        hint = format_suggestion(recipe.task, [*TASKS, *STAGED_TASKS])
        raise InputError(f"The recipe's task, {recipe.task}, is unknown. {hint}")
    if stages or recipe.stages:
        raise InputError(f"The task {recipe.task} has no stages. Remove --stage and the recipe's stages.")
    collect_origins = partial(collect_run_origins, recipe, data, Path(out))
    return _train_task(
        recipe,
        Path(out),
        lambda pinned_recipe: TASKS[pinned_recipe.task](pinned_recipe, data, Path(out)),
        collect_origins,
    )


def _train_task(
    recipe: Recipe,
    run_directory: Path,
    create_task: Callable[[Recipe], Task],
    collect_origins: Callable[[], list[TrainingOrigin]],
) -> TrainingState:
    run = _open_run_directory(run_directory, recipe)
    recipe = run.recipe
    with create_accelerator(recipe, run.path) as accelerator, _lock_run_directory(run):
        torch.manual_seed(recipe.seed)
        task = create_task(recipe)
        run.validate_data_fingerprint(task.data_fingerprint, task.legacy_fingerprint)
        if accelerator.is_main_process:
            run.write_record(origins=msgspec.to_builtins(collect_origins()), **task.record_fields)
        task.prepare_data()
        accelerator.init_trackers("courtside")
        state = TrainingLoop(task, recipe, run, accelerator).fit()
    if saved_epoch := state.get_saved_epoch(recipe):
        logger.info(
            f"{run_directory} holds the model of epoch {saved_epoch['epoch']:g}, the {recipe.keep} one."
        )
    return state


def _train_stages(
    task_class: type[StagedTask],
    recipe: Recipe,
    run_directory: Path,
    data: PathLike | None,
    selected_stages: Sequence[str],
) -> TrainingState:
    validate_keys(recipe.stages, task_class.STAGE_NAMES, "stages.")
    run = _open_run_directory(run_directory, recipe)
    recipe = run.recipe
    recipes, stages_directory = (
        {name: recipe.get_stage_recipe(name) for name in task_class.STAGE_NAMES},
        run_directory / "stages",
    )
    # Opening the stage directories rejects changed settings before any slow work starts.
    finished_stages = {
        name
        for name in task_class.STAGE_NAMES
        if _open_run_directory(stages_directory / name, recipes[name]).is_finished
    }
    with _lock_run_directory(run):
        stages = task_class(recipe, data, run_directory, stages_directory)
        dependencies, collect_origins = (
            stages.get_dependencies(),
            partial(collect_run_origins, recipe, data, run_directory),
        )
        _validate_stage_selection(selected_stages, dependencies, finished_stages)
        for name in dependencies:
            # A finished stage is not trained again, but its data fingerprint is validated.
            if name in {*(selected_stages or dependencies), *finished_stages}:
                logger.info(f"Stage {name}.")
                state = _train_task(
                    recipes[name], stages_directory / name, partial(stages.create_task, name), collect_origins
                )
                finished_stages.add(name)
        if pending_stages := [name for name in dependencies if name not in finished_stages]:
            logger.info(
                f"{run_directory} will hold the complete model once these stages are trained: "
                f"{', '.join(pending_stages)}."
            )
        elif get_process_state().is_main_process:
            with (
                wrap_save_errors(run_directory),
                write_directory_atomically(run_directory, RUN_FILE) as staging_directory,
            ):
                for part in stages.assemble_model():
                    part.save_pretrained(staging_directory)
            run.write_record(origins=msgspec.to_builtins(collect_origins()))
            logger.info(f"{run_directory} holds the complete model.")
    return state


def _open_run_directory(path: Path, recipe: Recipe) -> RunDirectory:
    # Opening the directory completes an interrupted save, which only one process may do.
    with get_process_state().main_process_first():
        return RunDirectory(path, recipe)


def _validate_stage_selection(
    selected_stages: Sequence[str], dependencies: dict[str, list[str]], finished_stages: set[str]
) -> None:
    for name in selected_stages:
        if name not in dependencies:
            raise InputError(f"This model has no stage {name!r}; expected one of: {', '.join(dependencies)}.")
        if missing_stages := [
            stage for stage in dependencies[name] if stage not in {*finished_stages, *selected_stages}
        ]:
            raise InputError(
                f"The stage {name} needs {missing_stages[0]} first. Add --stage {missing_stages[0]}."
            )


@contextmanager
def _lock_run_directory(run: RunDirectory) -> Iterator[None]:
    """Hold the lock of `run` on the main process, creating `run.json` first for a new run."""
    state = get_process_state()
    # All processes must have validated the directory before the main process writes to it.
    state.wait_for_everyone()
    if not state.is_main_process:
        yield
        return
    if not run.is_started:
        run.write_record()
    with lock_output(run.path, run.path / ".lock"):
        yield
