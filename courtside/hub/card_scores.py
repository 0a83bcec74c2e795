"""Scores from `courtside evaluate`, as the `model-index` and tables of a model card."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult

from courtside.data.provenance import TrainingOrigin
from courtside.evaluation import CaptionEvaluation, CommentaryEvaluation, Estimate, format_evaluation
from courtside.evaluation.shared.leakage import SEEN_KEY, UNVERIFIED_KEY
from courtside.evaluation.shared.results_directory import SCORES_FILE
from courtside.evaluation.shared.systems import compute_weights_digest
from courtside.training.origins import build_data_origin
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.versions import validate_format_version
from dataset_scripts.folder import MANIFEST_FILENAME
from dataset_scripts.json_files import convert_json, read_json

from .licenses import DATASET_LICENSES

logger = logging.getLogger(__name__)


_THIS_MODEL = "This model"
# Speed depends on the evaluation hardware, which the score file does not record.
_RUNTIME_SECTION = "running"


@dataclass(frozen=True)
class CardScores:
    """An `evaluation` on the dataset `data`, reduced to the published model followed by its baselines."""

    data: TrainingOrigin
    evaluation: Any

    @property
    def title(self) -> str:
        license_info = DATASET_LICENSES.get(self.data.kind or "")
        title = self.data.name or (license_info.title if license_info else "Unpublished dataset")
        if UNVERIFIED_KEY in self.evaluation.dataset:
            title += " (not verified as held out)"
        scored_video_count, split_video_count = map(self.evaluation.counts.get, ("videos", "videos_in_split"))
        return (
            title
            if scored_video_count == split_video_count
            else f"{title}, {scored_video_count} of the split's {split_video_count} videos"
        )

    def format_section(self) -> str:
        return f"### {self.title}\n\n```text\n{format_evaluation(self.evaluation)}\n```"

    def iter_eval_results(self, task: str) -> Iterator[EvalResult]:
        model_name = self.evaluation.systems[0].name
        for table in self.evaluation.build_tables():
            for metric, score in table.rows.get(model_name, {}).items():
                if metric in table.titles and isinstance(score, Estimate):
                    yield EvalResult(
                        task_type=task,
                        dataset_type=self.data.name or self.data.kind or "unknown",
                        dataset_name=self.title,
                        dataset_split=self.evaluation.dataset["split"],
                        dataset_args={"fingerprint": self.evaluation.dataset["fingerprint"]},
                        metric_type=metric,
                        metric_value=round(score.value, 2),
                        metric_name=", ".join(filter(None, [table.titles[metric], table.heading])),
                    )


def find_scores(
    score_paths: Sequence[PathLike], models: Sequence[str], saved_at: float, origins: Sequence[TrainingOrigin]
) -> list[CardScores]:
    """Return a model's scores, one per dataset split, identified by the digest of its weights.

    Args:
        score_paths: Score files or their directories. If empty, `runs/evaluation-*` is searched.
        models: The directories under which the weights may have been evaluated.
        saved_at: The modification time of the weights. Version 1 of the scores may omit the digest; such
            scores must name one of `models`, and be newer than the weights.
        origins: The model's training origins, which supply the name of a scored dataset.
    """
    paths = [Path(path) / SCORES_FILE if Path(path).is_dir() else Path(path) for path in score_paths]
    paths = paths or sorted(
        Path("runs").glob(f"evaluation-*/{SCORES_FILE}"), key=lambda path: path.stat().st_mtime
    )
    digests = set(map(compute_weights_digest, models)) if paths else set()
    scores_by_split: dict[tuple[str, str], CardScores] = {}
    for path in paths:
        evaluation = _read_evaluation(path)
        dataset_info = dict(evaluation.dataset)
        leak_counts, unverified_reasons = dataset_info.pop(SEEN_KEY, {}), dataset_info.pop(UNVERIFIED_KEY, {})
        directories = {Path(name).resolve() for name in models if path.stat().st_mtime >= saved_at}
        model_systems = [
            system
            for system in evaluation.systems
            if _matches_model(system.source, digests, directories)
            and not system.source.get("inputs")
            and system.source["model"] not in leak_counts
        ]
        if not model_systems:
            if score_paths:
                raise InputError(
                    f"{path} has no scores of {models[0]} with its current weights and all its inputs on "
                    f"held-out matches; it has {', '.join(system.name for system in evaluation.systems)}. "
                    "Evaluate this model."
                )
            continue
        if reason := unverified_reasons.get(model_systems[0].source["model"]):
            dataset_info[UNVERIFIED_KEY] = {_THIS_MODEL: reason}
        logger.info(f"Using the scores in {path}.")
        systems = _select_published_systems(model_systems, evaluation.systems)
        scores = CardScores(
            _find_dataset_origin(dataset_info, origins),
            replace(evaluation, dataset=dataset_info, systems=systems),
        )
        # A later evaluation on fewer videos does not replace one on the full split.
        key = dataset_info["fingerprint"], dataset_info["split"]
        scores_by_split[key] = max(
            scores,
            scores_by_split.get(key, scores),
            key=lambda candidate: candidate.evaluation.counts.get("videos", 0),
        )
    return list(scores_by_split.values())


def _read_evaluation(path: Path) -> Any:
    stored_fields = read_json(path, dict[str, Any])
    if "systems" not in stored_fields:
        raise InputError(
            f"{path} contains no scores. Expected the {SCORES_FILE} that `courtside evaluate` writes."
        )
    validate_format_version("scores", stored_fields.get("format_version"), path)
    return convert_json(
        stored_fields,
        CommentaryEvaluation if "events" in stored_fields.get("counts", ()) else CaptionEvaluation,
        path,
    )


def _matches_model(source: Mapping[str, Any], digests: set[str | None], directories: set[Path]) -> bool:
    if source.get("weights"):
        return source["weights"] in digests
    return "model" in source and Path(source["model"]).resolve() in directories


def _select_published_systems(model_systems: Sequence[Any], systems: Sequence[Any]) -> list[Any]:
    """Return `model_systems` and the baselines in `systems`.

    Other systems are omitted: their names are local paths, and their scores belong to their authors.
    """
    renamed_systems = {
        f"{_THIS_MODEL}{_describe_conditions(system.source)}": system for system in model_systems
    }
    baselines = {system.name: system for system in systems if "baseline" in system.source}
    return [
        replace(system, name=name, scores={k: v for k, v in system.scores.items() if k != _RUNTIME_SECTION})
        for name, system in (renamed_systems | baselines).items()
    ]


def _describe_conditions(source: Mapping[str, Any]) -> str:
    conditions = {
        f"{source.get('num_beams')} beams": source.get("num_beams", 1) > 1,
        source.get("precision"): source.get("precision") in ("int8", "bfloat16"),
        "templates only": source.get("generator") is False,
        "shuffled clips": source.get("shuffled_clips"),
    }
    return "".join(f", {condition}" for condition, applies in conditions.items() if applies)


def _find_dataset_origin(data: Mapping[str, Any], origins: Sequence[TrainingOrigin]) -> TrainingOrigin:
    for origin in origins:
        if origin.fingerprint == data["fingerprint"]:
            return origin
    if (Path(data["path"]) / MANIFEST_FILENAME).is_file():
        return build_data_origin(data["path"])
    return TrainingOrigin("data")
