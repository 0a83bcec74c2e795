"""Basketball scores, intervals and paired differences, and the report that contains them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from courtside.data.event_matching import CLOSE_S
from courtside.evaluation.metrics.statistics import (
    SCALE,
    ClusterBootstrap,
    Estimate,
    MetricStatistics,
    Proportion,
    build_mean_statistics,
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
from courtside.evaluation.shared.systems import (
    deduplicate_names,
)
from courtside_core.versions import FORMAT_VERSIONS

from .predicted_events import (
    LABELS,
    CommentaryPredictions,
    PredictedEvent,
    compare_labels,
    get_true_labels,
)
from .recordings import Recording
from .timing import compute_timing_statistics, match_recordings

if TYPE_CHECKING:
    pass

# Bootstrap segment length in seconds. A segment spans several possessions, and a game has dozens of them.
SEGMENT_S = 120

TIMING_TITLES = {
    "start_dt_s": "Start dt",
    "end_dt_s": "End dt",
    "event_response": "Event resp.",
    "correct_response": "Correct resp.",
    "event_response_close": "Event 2 s",
    "correct_response_close": "Correct 2 s",
    "delay_s": "Delay",
}
CONTENT_TITLES = {
    **{metric: TEXT_TITLES[metric] for metric in ("bleu_4", "meteor", "rouge_l", "cider")},
    "event_accuracy": "Event acc.",
    "action_accuracy": "Action acc.",
    "identity_accuracy": "Identity acc.",
}
RUNTIME_TITLES = {"replaced": "Replaced", "frames_per_second": "Frames/s", "line_s": "Line time"}
# For each section: its heading, the title of its count column, and its metric titles.
SECTIONS = {
    "timing": ("Timing", "Predicted", TIMING_TITLES),
    "close_matches": ("Matches within 2 s", "Events", CONTENT_TITLES),
    "common_events": ("Common events", "Events", CONTENT_TITLES),
    "all_events": ("All events", "Events", CONTENT_TITLES),
    "true_windows": ("True windows", "Events", CONTENT_TITLES),
    "running": ("Running", "Generated", RUNTIME_TITLES),
}
_METHOD = {
    "tokenization": TOKENIZATION,
    "scale": SCALE,
    "variants": TEXT_VARIANTS,
    "matching": "one to one within a video, among overlapping windows, with the greatest total temporal IoU",
    "close_s": CLOSE_S,
    "intervals": describe_interval_method(f"stretch of {SEGMENT_S} s"),
}
_MAJORITY_BASELINES = {"majority": lambda _: None, "majority of each game": lambda recording: recording.game}

SectionScores = dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class CommentaryScores:
    """One system's results, by section and metric as in `SECTIONS`. Inapplicable entries are omitted.

    `counts` is the number of events in each section. `difference_to_first` is paired by resample.
    """

    name: str
    source: dict[str, Any]
    predictions_file: str | None
    counts: dict[str, int]
    scores: SectionScores
    difference_to_first: SectionScores | None


@dataclass(frozen=True)
class CommentaryEvaluation(EvaluationReport[CommentaryScores]):
    """The content of `scores.json`. Paths are relative to `folder`."""

    def build_tables(self) -> list[ScoreTable]:
        tables = []
        for section, (heading, count_title, titles) in SECTIONS.items():
            rows: dict[str, dict[str, Estimate | int]] = {
                system.name: {"count": system.counts[section], **system.scores[section]}
                for system in self.systems
                if section in system.scores
            }
            if rows:
                tables.append(ScoreTable(heading, {"count": count_title, **titles}, rows))
        return tables

    def build_notes(self) -> list[str]:
        counts = self.counts
        intervals = format_intervals_note(
            counts["stretches"], "stretch of play", f"stretches of {SEGMENT_S} s"
        )
        return [
            self.format_split_note(
                f"{counts['events']} events in {counts['videos']} of its {counts['videos_in_split']} videos"
            ),
            f"Times in seconds; shares and BERT-tokenized text scores times 100; {intervals}.",
            *self.format_omission_notes(CONTENT_TITLES),
        ]


def predict_majority_labels(
    scored: Sequence[Recording], get_group: Callable[[Recording], Hashable]
) -> list[PredictedEvent]:
    """Predict, for each true event, the most frequent type, action and player in its `get_group` group.

    The frequencies come from the scored events, so this is an upper bound for any constant prediction.
    """
    labels: dict[Hashable, list[tuple[str | None, ...]]] = defaultdict(list)
    for recording in scored:
        labels[get_group(recording)] += [
            get_true_labels(event.facts, recording.roster) for event in recording.events
        ]
    predictions = {}
    for group, rows in labels.items():
        counts = (Counter(filter(None, column)) for column in zip(*rows, strict=True))
        event_type, action, player = (max(count, key=count.__getitem__, default=None) for count in counts)
        predictions[group] = PredictedEvent(0, 0, "", event_type, action, (player,) if player else ())
    return [predictions[get_group(recording)] for recording in scored for _ in recording.events]


@dataclass
class _SystemStatistics:
    """One system's metric statistics and event counts, by section."""

    source: dict[str, Any]
    predictions_file: str | None = None
    runtime_statistics: dict[str, float] | None = None
    sections: dict[str, list[MetricStatistics]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def add_section(self, section: str, statistics: list[MetricStatistics], count: int) -> None:
        self.sections[section], self.counts[section] = statistics, int(count)

    def add_subset(self, section: str, row_mask: np.ndarray) -> None:
        self.add_section(
            section, [metric.select_rows(row_mask) for metric in self.sections["all_events"]], row_mask.sum()
        )


def score_runs(
    runs: Sequence[SystemRun[CommentaryPredictions]],
    scored: Sequence[Recording],
    references: Sequence[str],
    *,
    meteor: bool,
    dataset: dict[str, Any],
    videos_in_split: int,
    directory: Path,
) -> CommentaryEvaluation:
    """Score `runs` and the majority baselines against `scored`, with the tokenized captions `references`."""
    system_statistics, not_computed = _collect_statistics(runs, scored, references, meteor)
    for name, get_group in _MAJORITY_BASELINES.items():
        system_statistics.append(
            _SystemStatistics({"baseline": name, "chosen_by": "counts among the scored events"})
        )
        system_statistics[-1].add_section(
            "true_windows",
            _compute_label_statistics(predict_majority_labels(scored, get_group), scored),
            len(references),
        )

    bootstrap = ClusterBootstrap(
        [(recording.name, event.end_s // SEGMENT_S) for recording in scored for event in recording.events]
    )
    names = deduplicate_names([*(run.name for run in runs), *_MAJORITY_BASELINES], " #")
    systems = [
        _build_scores(name, system, system_statistics[0], bootstrap)
        for name, system in zip(names, system_statistics, strict=True)
    ]
    counts = {
        "games": len({recording.game for recording in scored}),
        "videos_in_split": videos_in_split,
        "videos": len(scored),
        "events": len(references),
        "stretches": bootstrap.group_count,
    }
    version = FORMAT_VERSIONS["scores"]
    return CommentaryEvaluation(version, str(directory), dataset, counts, _METHOD, not_computed, systems)


def _collect_statistics(
    runs: Sequence[SystemRun[CommentaryPredictions]],
    scored: Sequence[Recording],
    references: Sequence[str],
    meteor: bool,
) -> tuple[list[_SystemStatistics], dict[str, str]]:
    system_statistics = [
        _SystemStatistics(run.source, run.predictions_path.name, run.predictions.runtime_statistics)
        for run in runs
    ]
    section_predictions: list[tuple[_SystemStatistics, str, Sequence[PredictedEvent | None]]] = []
    close_masks: list[tuple[_SystemStatistics, np.ndarray]] = []
    for system, run in zip(system_statistics, runs, strict=True):
        if run.predictions.streamed is not None:
            matches = match_recordings(run.predictions.streamed, scored)
            system.add_section("timing", compute_timing_statistics(matches), matches.response_counts.sum())
            section_predictions.append((system, "all_events", matches.predictions))
            close_masks.append((system, matches.is_close))
        if run.predictions.on_true_windows is not None:
            section_predictions.append((system, "true_windows", run.predictions.on_true_windows))

    texts = [
        tokenize_captions([prediction.text if prediction else "" for prediction in predictions])
        for _, _, predictions in section_predictions
    ]
    statistics, not_computed = compute_text_statistics(texts, references, meteor=meteor)
    for (system, section, predictions), text_statistics in zip(section_predictions, statistics, strict=True):
        system.add_section(
            section, text_statistics + _compute_label_statistics(predictions, scored), len(references)
        )
    for system, is_close in close_masks:
        system.add_subset("close_matches", is_close)
        if len(close_masks) > 1:
            system.add_subset("common_events", np.all([mask for _, mask in close_masks], axis=0))
    return system_statistics, not_computed


def _compute_label_statistics(
    predictions: Sequence[PredictedEvent | None], scored: Sequence[Recording]
) -> list[MetricStatistics]:
    """Return the accuracy statistics of each label, over the events for which that label is known."""
    truths = [(event.facts, recording.roster) for recording in scored for event in recording.events]
    is_known = np.array([[label is not None for label in get_true_labels(*truth)] for truth in truths])
    pairs = zip(predictions, truths, strict=True)
    is_correct = is_known & [
        compare_labels(prediction, *truth) if prediction else (False,) * len(LABELS)
        for prediction, truth in pairs
    ]
    return [
        build_mean_statistics(f"{label}_accuracy", is_correct[:, index], is_known[:, index])
        for index, label in enumerate(LABELS)
    ]


def _build_scores(
    name: str, system: _SystemStatistics, first_system: _SystemStatistics, bootstrap: ClusterBootstrap
) -> CommentaryScores:
    scores: SectionScores = {}
    differences: SectionScores = {}
    for section, (_, _, metrics) in SECTIONS.items():
        if statistics := system.sections.get(section):
            scores[section] = bootstrap.compute_estimates(metrics, statistics)
            if system is not first_system and section in first_system.sections:
                differences[section] = bootstrap.compute_estimates(
                    metrics, statistics, first_system.sections[section]
                )
    counts = dict(system.counts)
    if system.runtime_statistics:
        scores["running"], counts["running"] = (
            _compute_runtime_scores(system.runtime_statistics),
            int(system.runtime_statistics["generated"]),
        )
    return CommentaryScores(
        name,
        system.source,
        system.predictions_file,
        counts,
        scores,
        None if system is first_system else differences,
    )


def _compute_runtime_scores(totals: dict[str, float]) -> dict[str, Estimate]:
    scores = {"frames_per_second": Estimate(totals["frames"] / totals["seconds"], None)}
    if totals["lines"]:
        scores["line_s"] = Estimate(totals["line_seconds"] / totals["lines"], None)
    if totals["generated"]:
        replacement_rate = Proportion(int(totals["replaced"]), int(totals["generated"]))
        low, high = replacement_rate.interval
        scores["replaced"] = Estimate(SCALE * replacement_rate.value, (SCALE * low, SCALE * high))
    return scores
