"""Scoring of the bundled models on one split of their data."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from courtside.captioning import caption_video, load_captioner
from courtside.data.event_matching import match_events
from courtside.evaluation.badminton.predict import predict_shots
from courtside.evaluation.metrics.statistics import DetectionCounts, Proportion
from courtside.pretrained import STARTER, load_bundled_spotter
from courtside.training.hit_spotting import read_labeled_rallies
from courtside_core.errors import NoPlayError
from courtside_core.records import Shot
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.folder import open_dataset
from modeling_bfmd.detection.hit_decoding import find_rallies

from .sources import SourceDirectory
from .starter_captions import parse_caption_facts

BundledScores = dict[str, Proportion | DetectionCounts]

_ENCODINGS = {"480p": ((480, 854), None), "1080p": ((1080, 1920), None), "60 fps": (None, 60)}


def score_from_tracks(work_directory: Path, split: str) -> BundledScores:
    """Score the hit spotter and the starter on the tracked matches (those with poses) of `split`."""
    dataset = open_dataset(work_directory / "shots")
    shots = dataset.load("shots", split)
    shots = shots.select(np.flatnonzero(shots.with_format("arrow")["poses"].is_valid()))
    hit_counts, proportions = DetectionCounts(), defaultdict[str, Proportion](Proportion)
    for rally in read_labeled_rallies(shots):
        # Single-hit rallies are excluded, because the captioner (scored separately) filters them.
        rallies = find_rallies(load_bundled_spotter(), rally.tracks)
        detected_hits = [hit for rally_hits in rallies if len(rally_hits) > 1 for hit in rally_hits]
        pairs = match_events(
            rally.tracks.times_s[[hit.frame for hit in detected_hits]].tolist(),
            rally.hits_s.tolist(),
            5.01 / 30,
        )
        hit_counts.add(len(pairs), len(detected_hits), len(rally.hits_s))
    shots = shots.select([row_index for row_index, caption in enumerate(shots["caption"]) if caption])
    for name, inputs in (("without poses", ["shuttle", "positions"]), ("with poses", None)):
        captions = predict_shots(STARTER, dataset, shots, inputs=inputs, batch_size=128)
        for caption, reference, shot_type in zip(captions, shots["caption"], shots["shot_type"], strict=True):
            proportions[f"type, {name}"].add(caption.shot_type == shot_type)
            predicted_facts, expected_facts = (
                parse_caption_facts(caption.text),
                parse_caption_facts(reference),
            )
            for fact_name in predicted_facts.keys() & expected_facts.keys():
                proportions[f"{fact_name}, {name}"].add(
                    predicted_facts[fact_name] == expected_facts[fact_name]
                )
    return {"hits within 5 frames": hit_counts, **dict(sorted(proportions.items()))}


def score_reencoding(sources: SourceDirectory, split: str) -> BundledScores:
    """Measure the fraction of shots that are unchanged after re-encoding the videos.

    A shot is unchanged if one with the same side and type is found within three frames. The `test` score
    covers the rallies of all splits, because it needs no labels.
    """
    splits = ("train", "validation", "test") if split == "test" else (split,)
    captioner, proportions = load_captioner(), {name: Proportion() for name in _ENCODINGS}
    for path in sources.find_files("finebadminton/videos/*.mp4", *splits):
        original_shots = _collect_shots(caption_video(path, captioner))
        for name, (size, fps) in _ENCODINGS.items():
            with tempfile.TemporaryDirectory() as directory:
                _reencode_video(path, Path(directory) / "copy.mp4", size, fps)
                reencoded_shots = _collect_shots(caption_video(Path(directory) / "copy.mp4", captioner))
            pairs = match_events(
                [shot.start_s for shot in original_shots],
                [shot.start_s for shot in reencoded_shots],
                3.05 / 25,
            )
            unchanged_count = sum(
                (original_shots[a].side, original_shots[a].shot_type)
                == (reencoded_shots[b].side, reencoded_shots[b].shot_type)
                for a, b in pairs
            )
            proportions[name].add(unchanged_count, len(original_shots))
    return {f"shots the same at {name}": proportion for name, proportion in proportions.items()}


def _reencode_video(path: Path, output_path: Path, size: tuple[int, int] | None, fps: int | None) -> None:
    with Video(path) as video:
        frame_indices = (
            video.frames_at(np.arange(0, video.duration_s, 1 / fps)) if fps else np.arange(video.frame_count)
        )
        repeat_counts = np.bincount(frame_indices, minlength=video.frame_count)
        frames = (frame.pixels for frame in video.stream(size) for _ in range(repeat_counts[frame.index]))
        write_video(output_path, frames, Fraction(fps or video.fps), preset="superfast", crf=23)


def _collect_shots(shots: Iterator[Shot]) -> list[Shot]:
    """Return `shots` as a list, which is empty if no play is detected."""
    try:
        return list(shots)
    except NoPlayError:
        return []


def format_scores(scores: BundledScores) -> str:
    lines = []
    for name, score in scores.items():
        if isinstance(score, DetectionCounts):
            lines.append(
                f"{name}: F1 {score.f1:.3f} ({score.matched_count} matched, "
                f"{score.predicted_count} found, {score.expected_count} true)"
            )
        else:
            low, high = score.interval
            lines.append(
                f"{name}: {score.value:.3f} ({low:.3f}-{high:.3f}; "
                f"{score.success_count} of {score.case_count})"
            )
    return "\n".join(lines)
