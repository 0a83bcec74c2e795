"""The registry of benchmarks, and the loop that predicts and scores their clips.

To add a measure, add a key to a `score_*` function. To add a system or a dataset, add it to `BENCHMARKS`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from courtside_core.errors import InputError

from . import systems
from .action_metrics import score_actions
from .aicup import load_broadcast_clips, load_gym_clips
from .bard import load_bard_clips
from .clips import SPLITS, DataDirectories, LabeledClip, sample_clips, validate_inputs
from .finebadminton import load_finebadminton_clips
from .measures import AccuracyMeasure, ClipCounts, aggregate_counts
from .predictions import PredictionStore
from .shot_metrics import score_shots
from .shuttle import load_shuttle_clips, score_shuttle


@dataclass(frozen=True)
class AccuracyBenchmark:
    """A dataset's loader, the function that scores one clip's records against its labels, and systems."""

    load_clips: Callable[[DataDirectories], Sequence[LabeledClip[Any]]]
    score_clip: Callable[[systems.Records, Any], ClipCounts]
    systems: Mapping[str, systems.PredictFunction]


BENCHMARKS = {
    "broadcast": AccuracyBenchmark(load_broadcast_clips, score_shots, {"bundled": systems.predict_shots}),
    "gym": AccuracyBenchmark(load_gym_clips, score_shots, {"bundled": systems.predict_shots}),
    "finebadminton": AccuracyBenchmark(
        load_finebadminton_clips, score_shots, {"bundled": systems.predict_shots}
    ),
    "shuttle": AccuracyBenchmark(load_shuttle_clips, score_shuttle, {"bundled": systems.predict_shuttle}),
    "bard": AccuracyBenchmark(
        load_bard_clips,
        score_actions,
        {"log": systems.predict_commentary_from_log, "constant": systems.predict_constant_actions},
    ),
}


@dataclass(frozen=True)
class ClipSample:
    """The `clips` to score, drawn from the `available_count` clips of one split that have a video."""

    dataset: str
    split: str
    clips: list[LabeledClip[Any]]
    available_count: int


@dataclass(frozen=True)
class BenchmarkResult:
    """One system's scores on one `ClipSample`. `refusals` holds the error message of each rejected clip."""

    dataset: str
    split: str
    system: str
    available_count: int
    refusals: dict[str, str]
    measures: dict[str, AccuracyMeasure]
    clips: dict[str, ClipCounts]


def select_samples(
    datasets: Sequence[str],
    splits: Sequence[str],
    directories: DataDirectories,
    limit: int | None,
    seed: int,
    venue: str | None = None,
) -> list[ClipSample]:
    """Return a `ClipSample` for each split that has clips.

    A missing input file raises `InputError` here, before any system runs.
    """
    samples = []
    for dataset in dict.fromkeys(datasets):
        clips = [clip for clip in BENCHMARKS[dataset].load_clips(directories) if venue in (None, clip.venue)]
        if not any(clip.split in splits for clip in clips):
            raise InputError(
                f"Dataset {dataset} has no video in --split {' '.join(splits)}"
                f"{f' and --venue {venue}' if venue else ''} under {directories.data}. "
                "Pass its complete video set (--aicup-videos, --bard-videos), or select other datasets."
            )
        for split in SPLITS:
            if split in splits and (available_clips := [clip for clip in clips if clip.split == split]):
                samples.append(
                    ClipSample(
                        dataset, split, sample_clips(available_clips, limit, seed), len(available_clips)
                    )
                )
                validate_inputs(samples[-1].clips)
    return samples


def score_sample(sample: ClipSample, store: PredictionStore) -> Iterator[BenchmarkResult]:
    """Yield each system's result. A rejected clip has no records, so all its labels count as misses."""
    benchmark = BENCHMARKS[sample.dataset]
    for system_name, system in benchmark.systems.items():
        key, refusals, clip_counts = f"{sample.dataset}/{system_name}", {}, {}
        for clip in tqdm(sample.clips, f"{key}, {sample.split}", unit="clip", leave=False, disable=None):
            prediction = store.get_prediction(key, clip, system)
            clip_counts[clip.name] = benchmark.score_clip(prediction.records, clip.labels)
            if prediction.refusal is not None:
                refusals[clip.name] = prediction.refusal
        measures = aggregate_counts(list(clip_counts.values()))
        yield BenchmarkResult(
            sample.dataset, sample.split, system_name, sample.available_count, refusals, measures, clip_counts
        )
