"""Basketball evaluation: collect each system's commentary, score it together and save the results."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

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
from dataset_scripts.basketball.periods import validate_video_duration
from dataset_scripts.folder import ConvertedDataset, open_dataset

from .predicted_events import CommentaryPredictions, PredictedEvent, build_predicted_event
from .prediction_files import list_prediction_files, read_predictions, write_predictions
from .recordings import Recording, format_recording_names, load_recordings, select_recordings
from .scoring import CommentaryEvaluation, score_runs

if TYPE_CHECKING:
    from courtside_core.nn.precision import Precision

if TYPE_CHECKING:
    from courtside_core.nn.precision import Precision


def create_model_systems(
    model: str, scored: Sequence[Recording], *, generate: bool, shuffle: bool, precision: "Precision"
) -> tuple[EvaluatedSystem[CommentaryPredictions], EvaluatedSystem[CommentaryPredictions]]:
    """Create the systems for `model` on true and on shuffled clips. One lazy inference pass serves both."""
    if recordings_without_video := [recording for recording in scored if recording.video is None]:
        raise InputError(
            f"The videos of {len(recordings_without_video)} periods are absent "
            f"({format_recording_names(recordings_without_video)}). "
            "Pass their directory with --videos, or choose others with --only."
        )
    for recording in scored:
        assert recording.video
        validate_video_duration(recording.video, recording.duration_s, recording.events)

    @cache
    def run_model() -> tuple[CommentaryPredictions, CommentaryPredictions]:
        from .predict import predict_recordings

        return predict_recordings(model, scored, generate=generate, shuffle=shuffle, precision=precision)

    def create_system(shuffled: bool) -> EvaluatedSystem[CommentaryPredictions]:
        source = {"model": model, "generator": generate, "precision": precision, "shuffled_clips": shuffled}
        return EvaluatedSystem(get_model_name_parts(model, shuffled), source, lambda: run_model()[shuffled])

    return create_system(False), create_system(True)


def create_file_system(
    path: Path, split: Sequence[Recording], scored: Sequence[Recording]
) -> EvaluatedSystem[CommentaryPredictions]:
    """Create a system from a predictions file or directory, which is validated before any model runs."""
    predictions, name = read_predictions(path, split, scored)
    return EvaluatedSystem(get_file_name_parts(path, name), {"predictions": str(path)}, lambda: predictions)


def create_constant_system(
    dataset: ConvertedDataset, scored: Sequence[Recording]
) -> EvaluatedSystem[CommentaryPredictions]:
    """Create the baseline that predicts the training split's best constant caption for every true window."""
    training_recordings = select_recordings(load_recordings(dataset, "train"), (), "train")
    caption = select_constant_caption(
        [event.caption for recording in training_recordings for event in recording.events]
    )
    prediction = build_predicted_event(PredictedEvent(0, 0, caption), CONSTANT_NAME)
    predictions = CommentaryPredictions(
        on_true_windows=[prediction for recording in scored for _ in recording.events]
    )
    return EvaluatedSystem((CONSTANT_NAME,), describe_constant_baseline(caption), lambda: predictions)


def evaluate_commentary(
    dataset: PathLike,
    *,
    models: Sequence[PathLike] = (),
    predictions: Sequence[PathLike] = (),
    split: str = "test",
    out: PathLike | None = None,
    baselines: bool = False,
    videos: PathLike | None = None,
    meteor: bool = True,
    generator: bool = True,
    only: Sequence[str] = (),
    allow_seen: bool = False,
    precision: "Precision" = "auto",
) -> CommentaryEvaluation | None:
    """Stream a basketball split through models, and compare them with other systems' commentary.

    Args:
        predictions: For each system, a JSONL, JSON or CSV file of timed events, or a directory of them.
        baselines: Add each model on shuffled clips, and the best constant caption.
        generator: Whether the models' language model writes the sentences, rather than the templates.
        only: Score only these games (`0022500001`) or periods (`0022500001/Q1`).
        precision: The models' precision, as in `load_commentator`.

    The other arguments, the result on several processes and the errors are those of `evaluate_captions`.
    """
    model_names, paths = normalize_system_inputs(models, predictions, baselines)
    if not (generator or model_names):
        raise InputError(
            "--no-generator applies to models, but no --model was given. Add one, or omit --no-generator."
        )
    require_metrics_extra()
    source = open_dataset(dataset, videos)
    recordings = load_recordings(source, split)
    scored_recordings = select_recordings(recordings, [only] if isinstance(only, str) else only, split)
    leakage = validate_held_out(
        model_names, source, split, [recording.game for recording in scored_recordings], allow_seen
    )

    system_pairs = [
        create_model_systems(
            name, scored_recordings, generate=generator, shuffle=baselines, precision=precision
        )
        for name in model_names
    ]
    systems = [unshuffled for unshuffled, _ in system_pairs] + [
        create_file_system(path, recordings, scored_recordings) for path in paths
    ]
    if baselines:
        systems += [shuffled for _, shuffled in system_pairs]
        if "train" in source.get_splits("events") or not systems:
            systems.append(create_constant_system(source, scored_recordings))

    references = tokenize_references(
        [event.caption for recording in scored_recordings for event in recording.events]
    )
    output_directory, inputs = (
        resolve_results_directory(out, dataset, split),
        [file for path in paths for file in list_prediction_files(path)],
    )
    with lock_results_directory(output_directory):
        if (
            runs := run_systems(
                systems, output_directory, inputs, partial(write_predictions, scored_recordings)
            )
        ) is None:
            return None
        dataset_description = {
            **describe_dataset(dataset, source, split),
            **leakage,
            "videos": [recording.name for recording in scored_recordings],
        }
        evaluation = score_runs(
            runs,
            scored_recordings,
            references,
            meteor=meteor,
            dataset=dataset_description,
            videos_in_split=len(recordings),
            directory=output_directory,
        )
        save_scores(evaluation)
    return evaluation
