"""Badminton scores, intervals, paired differences and plots, and the report that contains them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from courtside.data.scored_shots import ScoredShots
from courtside.evaluation.metrics.statistics import (
    SCALE,
    ClusterBootstrap,
    Estimate,
    describe_interval_method,
)
from courtside.evaluation.metrics.text_metrics import (
    TEXT_VARIANTS,
    TOKENIZATION,
    compute_text_statistics,
    tokenize_captions,
)
from courtside.evaluation.shared.reports import (
    TEXT_TITLES,
    EvaluationReport,
    ScoreTable,
    format_intervals_note,
)
from courtside.evaluation.shared.results_directory import SystemRun
from courtside_core.versions import FORMAT_VERSIONS

from .prediction_files import ShotPrediction
from .type_metrics import TYPE_VARIANTS, compute_confusion_matrix, compute_type_statistics, plot_confusion

METRIC_TITLES = {**TEXT_TITLES, "type_accuracy": "Type acc.", "type_macro_f1": "Type F1"}
_METHOD = {
    "tokenization": TOKENIZATION,
    "scale": SCALE,
    "variants": TEXT_VARIANTS | TYPE_VARIANTS,
    "intervals": describe_interval_method("rally"),
}


@dataclass(frozen=True)
class CaptionScores:
    """One system's results. `difference_to_first` is paired by resample, and None for the first system."""

    name: str
    source: dict[str, Any]
    predictions_file: str
    empty_captions: int
    scores: dict[str, Estimate]
    difference_to_first: dict[str, Estimate] | None
    confusion_plot: str | None


@dataclass(frozen=True)
class CaptionEvaluation(EvaluationReport[CaptionScores]):
    """The content of `scores.json`. Metric keys follow `METRIC_TITLES`; paths are relative to `folder`."""

    def build_tables(self) -> list[ScoreTable]:
        return [ScoreTable(None, METRIC_TITLES, {system.name: system.scores for system in self.systems})]

    def build_notes(self) -> list[str]:
        counts = self.counts
        intervals = format_intervals_note(counts["rallies"], "rally", "rallies")
        return [
            self.format_split_note(f"{counts['scored_shots']} of its {counts['shots_in_split']} shots"),
            f"Scores times 100 on BERT-tokenized text; {intervals}.",
            *(
                f"{system.name} has no caption for {system.empty_captions} shots, which count against it."
                for system in self.systems
                if system.empty_captions
            ),
            *self.format_omission_notes(METRIC_TITLES),
        ]


def score_runs(
    runs: Sequence[SystemRun[list[ShotPrediction]]],
    scored: ScoredShots,
    references: Sequence[str],
    *,
    meteor: bool,
    dataset: dict[str, Any],
    directory: Path,
) -> CaptionEvaluation:
    """Score `runs` against `scored` and save their plots. `references` are the tokenized true captions."""
    texts = [tokenize_captions([prediction.text for prediction in run.predictions]) for run in runs]
    statistics, not_computed = compute_text_statistics(texts, references, meteor=meteor)

    expected_types = [shot.shot_type for shot in scored.shots]
    if any(expected_types):
        for run, run_statistics in zip(runs, statistics, strict=True):
            predicted_types = [prediction.shot_type for prediction in run.predictions]
            run_statistics.append(compute_type_statistics(predicted_types, expected_types))
            plot_confusion(compute_confusion_matrix(predicted_types, expected_types), run.name, run.plot_path)
    else:
        not_computed |= dict.fromkeys(TYPE_VARIANTS, "no scored shot is labelled with a type")

    bootstrap = ClusterBootstrap([shot.rally_key for shot in scored.shots])
    systems = [
        CaptionScores(
            name=run.name,
            source=run.source,
            predictions_file=run.predictions_path.name,
            confusion_plot=run.plot_path.name if any(expected_types) else None,
            empty_captions=sum(not prediction.text.strip() for prediction in run.predictions),
            scores=bootstrap.compute_estimates(METRIC_TITLES, run_statistics),
            difference_to_first=None
            if run is runs[0]
            else bootstrap.compute_estimates(METRIC_TITLES, run_statistics, statistics[0]),
        )
        for run, run_statistics in zip(runs, statistics, strict=True)
    ]
    counts = {
        "shots_in_split": len(scored.shots) + len(scored.excluded_shots),
        "scored_shots": len(scored.shots),
        "shots_with_type": sum(map(bool, expected_types)),
        "rallies": bootstrap.group_count,
        "matches": len({shot.match for shot in scored.shots}),
    }
    return CaptionEvaluation(
        FORMAT_VERSIONS["scores"], str(directory), dataset, counts, _METHOD, not_computed, systems
    )
