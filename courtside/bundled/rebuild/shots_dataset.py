"""Creation of the training dataset of the bundled hit spotter and starter captioner."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from courtside.rendering import render_badminton
from courtside_core.tables.reader import read_table
from courtside_core.video.reader import Video
from dataset_scripts.badminton import convert_finebadminton
from dataset_scripts.badminton.conversion import convert_matches
from dataset_scripts.badminton.hit_files import read_hits
from dataset_scripts.badminton.match_rows import MatchRows
from dataset_scripts.card import DatasetSource
from dataset_scripts.folder import open_dataset
from dataset_scripts.rows import DatasetRow
from dataset_scripts.splits import DefaultSplit
from modeling_bfmd.detection.rally_tracker import RallyTracker

from .sources import SourceDirectory, get_split
from .starter_captions import format_caption
from .tracked_matches import LabeledTracks, estimate_label_lag, iter_tracked_matches

_SOURCE = DatasetSource(
    kind="bundled",
    title="Shots for Courtside's bundled models",
    sport="badminton",
    license="other",
    credit="Labels by the authors of ShuttleSet22 and FineBadminton, and from the AI CUP 2023 competition. "
    "Tracks are model output. Captions are worded by rule.",
    terms="For rebuilding the bundled models only. Do not redistribute it.",
)
_CUE_WINDOW_S = (-1.1, 1.7)


def write_shots_dataset(sources: SourceDirectory, output_directory: Path, tracker: RallyTracker) -> None:
    """Write the dataset to `output_directory/shots`. `tracker` provides the tracks of raw videos."""
    matches = dict(iter_tracked_matches(sources, output_directory))
    for name, rallies in matches.items():
        # Test labels are never adjusted.
        lag_frames = 0 if get_split(name) == "test" else estimate_label_lag(rallies)
        for _, shots in rallies:
            for shot in shots:
                shot["frame"] -= lag_frames
    matches |= _track_finebadminton(sources, output_directory, tracker)
    matches |= _track_shuttle_rallies(sources, tracker)
    matches |= _track_rendered_matches(output_directory, tracker)
    held_out_matches = {
        split: [name for name in matches if get_split(name) == split] for split in ("test", "validation")
    }
    convert_matches(
        output_directory / "shots",
        _SOURCE,
        dict.fromkeys(matches, "singles"),
        lambda name, _: _build_match_rows(name, matches[name]),
        video_root=None,
        splits=None,
        default_split=DefaultSplit(held_out_matches["test"], held_out_matches["validation"]),
    )


def _build_match_rows(name: str, rallies: list[LabeledTracks]) -> MatchRows:
    rows = MatchRows({})
    for rally_index, (tracks, shots) in enumerate(rallies):
        for shot_index, shot in enumerate(shots):
            time_s = float(np.interp(shot["frame"], tracks.frames, tracks.times_s))
            # Consecutive windows leave no gap, so that the complete tracks can be reassembled.
            start_s = time_s + _CUE_WINDOW_S[0] if shot_index else -np.inf
            next_shots = shots[shot_index + 1 : shot_index + 2]
            next_s = (
                np.interp(next_shots[0]["frame"], tracks.frames, tracks.times_s) if next_shots else np.inf
            )
            cues = tracks.slice_by_time(start_s, max(time_s + _CUE_WINDOW_S[1], next_s)).cues(time_s)
            shot |= {name: values.astype(np.float32) for name, values in cues.items() if values is not None}
            shot |= {"shot_id": f"{name}/{rally_index}/{shot_index}", "time_s": time_s}
            if shot.get("shot_type"):
                # A shot's destination is the next shot's origin.
                regions = {
                    "origin": _get_region(shot),
                    "destination": _get_region(next_shots[0]) if next_shots else None,
                }
                shot["caption"] = format_caption(shot["shot_type"], shot | regions)
        rows.add_rally({"game": shots[0].get("game"), "rally": shots[0].get("rally", rally_index)}, shots)
    return rows


def _get_region(shot: DatasetRow) -> str | None:
    return next(iter(shot.get("region") or []), None)


def _track_finebadminton(
    sources: SourceDirectory, output_directory: Path, tracker: RallyTracker
) -> dict[str, list[LabeledTracks]]:
    convert_finebadminton(sources.root / "finebadminton", output_directory / "finebadminton")
    dataset, matches = open_dataset(output_directory / "finebadminton"), dict[str, list[LabeledTracks]]()
    columns = ["match", "video", "frame", "side", "shot_type", "region", "hand", "direction"]
    shots = [
        row for split in dataset.get_splits() for row in dataset.load("shots", split).select_columns(columns)
    ]
    for (match, video), rally in groupby(shots, lambda shot: (shot.pop("match"), shot.pop("video"))):
        if get_split(match) != "test":
            matches.setdefault(match, []).extend(
                _track_video(dataset.video_path(video), list(rally), tracker)
            )
    return matches


def _track_shuttle_rallies(sources: SourceDirectory, tracker: RallyTracker) -> dict[str, list[LabeledTracks]]:
    """Track the AI CUP rallies, which lack reliable shot types but include the time around each rally."""
    hits = list(
        read_table(sources.root / "shuttle_rallies" / "hits.csv", required=["video", "hit_frame", "side"])
    )
    matches = {}
    for video in sources.find_files("shuttle_rallies/*.mp4", "train", "validation"):
        video_hits = [row for row in hits if row.text("video") == video.name]
        shots = [{"frame": row.integer("hit_frame"), "side": row.text("side")} for row in video_hits]
        matches[video.stem] = list(_track_video(video, shots, tracker))
    return {name: rallies for name, rallies in matches.items() if rallies}


def _track_rendered_matches(output_directory: Path, tracker: RallyTracker) -> dict[str, list[LabeledTracks]]:
    """Render and track matches, without shot types, as examples of pauses between rallies."""
    matches = {}
    package = render_badminton(output_directory / "rendered-rallies", seed=2000, matches=4, rallies=6)
    for path in sorted(package.glob("videos/*/*.mp4")):
        with Video(path) as video:
            hits = read_hits(package / "annotations" / "caption" / f"{path.stem}.json", video)
        matches[path.stem] = list(
            _track_video(path, [{"frame": hit.frame, "side": hit.side} for hit in hits], tracker)
        )
    return matches


def _track_video(path: Path, shots: list[DatasetRow], tracker: RallyTracker) -> Iterator[LabeledTracks]:
    with Video(path) as video:
        for tracks in tracker.track_segments(video):
            if segment_shots := [
                shot for shot in shots if tracks.frames[0] <= shot["frame"] <= tracks.frames[-1]
            ]:
                yield tracks, segment_shots
