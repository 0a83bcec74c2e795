"""Badminton evaluation: collect each system's predictions, score them together and save the results."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from courtside.data.scored_shots import ScoredShots, select_shots
from courtside.evaluation.metrics.text_metrics import require_metrics_extra, tokenize_references
from courtside.evaluation.shared.leakage import validate_held_out
from courtside.evaluation.shared.results_directory import (
    describe_dataset,
    lock_results_directory,
    resolve_results_directory,
    run_systems,
    save_scores,
)
from courtside.evaluation.shared.systems import (
    CONSTANT_NAME,
    EvaluatedSystem,
    describe_constant_baseline,
    get_file_name_parts,
    get_model_name_parts,
    normalize_system_inputs,
    select_constant_caption,
)
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from dataset_scripts.folder import ConvertedDataset, open_dataset

from .prediction_files import ShotPrediction, match_predictions, read_entries, write_predictions
from .scoring import CaptionEvaluation, score_runs

if TYPE_CHECKING:
    from courtside_core.nn.precision import Precision

CaptioningSystem = EvaluatedSystem[list[ShotPrediction]]


def create_model_system(
    model: str, dataset: ConvertedDataset, scored: ScoredShots, *, shuffle: bool, **options: Any
) -> CaptioningSystem:
    """Create a system that runs `model` when `predict` is called. `options` are passed to `predict_shots`."""

    def predict() -> list[ShotPrediction]:
        from .predict import predict_shots

        captions = predict_shots(model, dataset, scored.rows, shuffle=shuffle, **options)
        return [ShotPrediction(caption.text, caption.shot_type, caption.confidence) for caption in captions]

    source = {"model": model, "shuffled_clips": shuffle, **options}
    return EvaluatedSystem(get_model_name_parts(model, shuffle), source, predict)


def create_file_system(path: Path, scored: ScoredShots) -> CaptioningSystem:
    """Create a system from a predictions file. The file is validated now, before any model runs."""
    entries = read_entries(path)
    name_parts = get_file_name_parts(path, entries[0].system)
    return EvaluatedSystem(
        name_parts, {"predictions": str(path)}, match_predictions(path, entries, scored).copy
    )


def create_constant_system(
    dataset: ConvertedDataset, scored: ScoredShots, discipline: str
) -> CaptioningSystem:
    """Create the baseline of the best constant caption and the most frequent type in the training split."""
    training_shots = select_shots(dataset, "train", discipline).shots
    top_type_counts = Counter(shot.shot_type for shot in training_shots if shot.shot_type).most_common(1)
    caption = select_constant_caption([shot.caption for shot in training_shots])
    prediction = ShotPrediction(caption, top_type_counts[0][0] if top_type_counts else None)
    return EvaluatedSystem(
        (CONSTANT_NAME,), describe_constant_baseline(caption), ([prediction] * len(scored.shots)).copy
    )


def evaluate_captions(
    dataset: PathLike,
    *,
    models: Sequence[PathLike] = (),
    predictions: Sequence[PathLike] = (),
    split: str = "test",
    out: PathLike | None = None,
    baselines: bool = False,
    inputs: Sequence[str] | None = None,
    videos: PathLike | None = None,
    precision: "Precision" = "auto",
    batch_size: int | None = None,
    num_beams: int = 1,
    meteor: bool = True,
    discipline: str = "singles",
    allow_seen: bool = False,
) -> CaptionEvaluation | None:
    """Score models and prediction files side by side on the captioned shots of a split.

    Args:
        dataset: A directory written by `courtside dataset`, or its name on the Hub.
        models: Model directories or Hub names to run.
        predictions: JSONL, JSON or CSV files with one caption for each scored shot.
        out: Output directory for scores, predictions and plots. By default, a new one under `runs/`.
        baselines: Add the best constant caption, and each model on shuffled clips.
        inputs: Restrict the models to this subset of `rgb`, `positions`, `poses` and `shuttle`.
        videos: The directory of the dataset's videos, if they have moved.
        precision: The models' precision, as in `load_captioner`.
        meteor: Whether to compute METEOR, which needs Java.
        discipline: `singles`, `doubles` or `all`.
        allow_seen: Score a model even on test matches that it was trained on, or if its training record
            cannot be fetched.

    Returns:
        The content of `scores.json`. Under `torchrun` or `accelerate launch`, all processes divide the
        captioning; the main process scores and writes, and the others return None.

    Raises:
        InputError: A setting, the dataset or a predictions file is invalid.
        OutputError: `out` contains unrelated files, or writing there would overwrite an input.
        MissingExtraError: The `metrics` extra is not installed.
        ModelError: A model, or the tokenizer that scoring uses, cannot be loaded.
    """
    model_names, files = normalize_system_inputs(models, predictions, baselines)
    options: dict[str, Any] = {"inputs": inputs, "batch_size": batch_size, "num_beams": num_beams}
    _validate_model_options(model_names, **options)
    options["precision"] = precision
    require_metrics_extra()
    source = open_dataset(dataset, videos)
    scored = select_shots(source, split, discipline)
    leakage = validate_held_out(model_names, source, split, [shot.match for shot in scored.shots], allow_seen)

    systems = [create_model_system(model, source, scored, shuffle=False, **options) for model in model_names]
    systems += [create_file_system(file, scored) for file in files]
    if baselines:
        systems += [
            create_model_system(model, source, scored, shuffle=True, **options) for model in model_names
        ]
        systems.append(create_constant_system(source, scored, discipline))

    references = tokenize_references([shot.caption for shot in scored.shots])
    output_directory = resolve_results_directory(out, dataset, split)
    with lock_results_directory(output_directory):
        if (
            runs := run_systems(systems, output_directory, files, partial(write_predictions, scored.shots))
        ) is None:
            return None
        dataset_description = {
            **describe_dataset(dataset, source, split),
            "discipline": discipline,
            **leakage,
        }
        evaluation = score_runs(
            runs, scored, references, meteor=meteor, dataset=dataset_description, directory=output_directory
        )
        save_scores(evaluation)
    return evaluation


def _validate_model_options(
    models: Sequence[PathLike], inputs: Sequence[str] | None, batch_size: int | None, num_beams: int
) -> None:
    if num_beams < 1 or (batch_size is not None and batch_size < 1):
        raise InputError(f"--batch-size is {batch_size} and --beams is {num_beams}; both must be 1 or more.")
    if inputs is None:
        return
    if not models:
        raise InputError(
            "--inputs restricts a model's inputs, but no --model was given. Add one, or omit --inputs."
        )
    from modeling_bfmd.configuration_bfmd import INPUTS

    if not inputs or not set(inputs) <= set(INPUTS):
        raise InputError(f"--inputs is {','.join(inputs)!r}; expected some of {','.join(INPUTS)}.")
