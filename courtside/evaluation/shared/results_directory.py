"""The output directory of an evaluation: the score file, and each system's predictions and plots."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Generic

from courtside.progress import is_main_process
from courtside_core.errors import OutputError
from courtside_core.files import PathLike, lock_output, validate_output_directory, write_file_atomically
from courtside_core.versions import validate_format_version
from dataset_scripts.folder import ConvertedDataset
from dataset_scripts.json_files import read_json

from .reports import EvaluationReport, format_evaluation
from .systems import (
    EvaluatedSystem,
    PredictionsT,
    build_unique_names,
    compute_weights_digest,
    deduplicate_names,
)

logger = logging.getLogger(__name__)

# The score file cannot be the marker: it is written last, and other programs use the same name.
MARKER_FILE = ".courtside-evaluation"
SCORES_FILE = "scores.json"
# A rerun stages its files here, so that the previous run's files stay consistent with its scores.
_STAGING_DIRECTORY = "unfinished"
_MAX_STEM_LENGTH = 60


@dataclass(frozen=True)
class SystemRun(Generic[PredictionsT]):
    """A system's predictions and the paths of its output files."""

    name: str
    source: dict[str, Any]
    predictions: PredictionsT
    predictions_path: Path
    plot_path: Path


def resolve_results_directory(output_directory: PathLike | None, dataset: PathLike, split: str) -> Path:
    """Return `output_directory`, or by default `runs/evaluation-DATASET-SPLIT-N` with the first unused N."""
    if output_directory is not None:
        return Path(output_directory)
    name = f"evaluation-{_build_file_stem(Path(dataset).resolve().name)}-{split}"
    return next(path for suffix in count(1) if not (path := Path("runs", f"{name}-{suffix}")).exists())


@contextmanager
def lock_results_directory(directory: Path) -> Iterator[None]:
    """On the main process, create `directory` and lock it against other evaluations until exit."""
    if not is_main_process():
        yield
        return
    validate_output_directory(directory, MARKER_FILE)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MARKER_FILE).touch()
    with lock_output(directory, directory / ".lock"):
        yield


def run_systems(
    systems: Sequence[EvaluatedSystem[PredictionsT]],
    directory: Path,
    inputs: Sequence[Path],
    write: Callable[[Path, str, PredictionsT], None],
) -> list[SystemRun[PredictionsT]] | None:
    """Run each system and immediately `write` its predictions to `directory`, which the caller has locked.

    In a distributed run all processes predict. Only the main process writes; the others return None.
    """
    if not is_main_process():
        for system in systems:
            system.predict()
        return None
    names = build_unique_names([system.name_parts for system in systems])
    stems = deduplicate_names([_build_file_stem(name) for name in names], "-")
    files = [f"{stem}.predictions.jsonl" for stem in stems]
    staging_directory = directory / _STAGING_DIRECTORY if (directory / SCORES_FILE).exists() else directory
    _validate_outputs(
        directory,
        [parent / file for parent in (directory, staging_directory) for file in (SCORES_FILE, *files)],
        inputs,
    )
    runs = []
    for system, name, stem, file in zip(systems, names, stems, files, strict=True):
        path, source = staging_directory / file, system.source
        if "model" in source:
            source = source | {"weights": compute_weights_digest(source["model"])}
        logger.info("Writing the predictions of %s to %s", name, path)
        runs.append(
            SystemRun(name, source, system.predict(), path, staging_directory / f"{stem}.confusion.png")
        )
        # Save before any later step can fail, because inference may have taken hours.
        write(path, name, runs[-1].predictions)
    return runs


def describe_dataset(name: PathLike, dataset: ConvertedDataset, split: str) -> dict[str, Any]:
    """Return the score file's description of `dataset`."""
    return {
        "path": str(name),
        "fingerprint": dataset.fingerprint,
        "split": split,
        "split_method": dataset.manifest.get("split_method"),
    }


def save_scores(evaluation: EvaluationReport) -> None:
    """Write the score file, and move the staged files of a rerun over those of the previous run."""
    directory = Path(evaluation.folder)
    path = directory / SCORES_FILE
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(format_evaluation(evaluation, "json") + "\n", encoding="utf-8")
        if path.exists():
            # Delete the old scores first, so that a partly replaced directory does not look complete.
            path.unlink()
            stems = {str(system.predictions_file).partition(".")[0] for system in evaluation.systems}
            for staged_path in [
                staged_path
                for stem in stems
                for staged_path in (directory / _STAGING_DIRECTORY).glob(f"{stem}.*")
            ]:
                staged_path.replace(directory / staged_path.name)
    with suppress(OSError):  # It may contain other systems' predictions from a failed run.
        (directory / _STAGING_DIRECTORY).rmdir()
    logger.info("Scores are in %s", path)


def _validate_outputs(directory: Path, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output in outputs:
        if output.exists() and any(output.samefile(input_path) for input_path in inputs):
            raise OutputError(
                f"Writing to {directory} would overwrite the input {output}. Choose another --out."
            )
    if (directory / SCORES_FILE).exists():
        validate_format_version(
            "scores", read_json(directory / SCORES_FILE, dict).get("format_version"), directory / SCORES_FILE
        )


def _build_file_stem(name: str) -> str:
    # The stem is lowercase, because some file systems are case-insensitive.
    return "-".join(re.findall(r"\w+", name.lower()))[-_MAX_STEM_LENGTH:] or "system"
