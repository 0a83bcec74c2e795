"""The training clips of the two bundled trackers, written as tables for the `tracking` task."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from courtside.cues.models import PersonDetector
from courtside.progress import create_progress_bar
from courtside.rendering import render_badminton
from courtside.rendering.title_cards import draw_title_cards
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.badminton.track_files import read_tracks_file
from modeling_bfmd.detection.rally_tracker import RallyTracker

from .player_labels import FRAME_STRIDE, detect_people, find_player_feet
from .sources import SourceDirectory, get_split

_TRAINING_SPLITS = ("train", "validation")
_NO_PLAYERS = np.full((2, 2), np.nan)
# The mean absolute difference from a rally's median frame, in gray levels, that indicates another camera.
_CLOSE_UP_THRESHOLD = 30


def write_shuttle_clips(
    sources: SourceDirectory, output_directory: Path, tracker: RallyTracker | None = None
) -> None:
    """Write `shuttle.csv`. With a `tracker`, add its FineBadminton tracks as labels, for more venues."""
    rallies = sources.find_files("shuttle_rallies/*.mp4", *_TRAINING_SPLITS)
    rows = [(video, video.with_suffix(".csv"), get_split(video.stem)) for video in rallies]
    for video in _render_videos(output_directory):
        rows.append((video, _get_annotation_path(video, "shuttle"), "train"))
    for video in sources.find_files("finebadminton/videos/*.mp4", "train") if tracker else ():
        assert tracker is not None
        with Video(video) as source:
            cells = [
                [frame, *(point * (source.width, source.height)).round(1)]
                for tracks in tracker.track_segments(source)
                for frame, point in zip(tracks.frames, tracks.shuttle, strict=True)
                if np.isfinite(point).all()
            ]
        _write_table(
            output_directory / "shuttle" / f"{video.stem}.csv", ["frame", "shuttle_x", "shuttle_y"], cells
        )
        rows.append((video, output_directory / "shuttle" / f"{video.stem}.csv", "train"))
    _write_table(output_directory / "shuttle.csv", ["video", "labels", "split"], rows)


def write_player_clips(sources: SourceDirectory, output_directory: Path) -> None:
    """Write `players.csv`, and the foot positions of each clip under `feet/`."""
    rows = []
    for video, feet in _iter_labeled_feet(sources, output_directory):
        labels = output_directory / "feet" / f"{video.stem}.csv"
        with Video(video) as source:
            pixels = {frame: (pair * (source.width, source.height)).round(1) for frame, pair in feet.items()}
        cells = (
            [frame, *("" if np.isnan(value) else value for value in pair.ravel())]
            for frame, pair in pixels.items()
        )
        _write_table(labels, ["frame", "top_x", "top_y", "bottom_x", "bottom_y"], cells)
        rows.append((video, labels, get_split(video.stem)))
    _write_table(output_directory / "players.csv", ["video", "labels", "split"], rows)


def _iter_labeled_feet(
    sources: SourceDirectory, output_directory: Path
) -> Iterator[tuple[Path, Mapping[int, np.ndarray]]]:
    """Yield each video with its foot positions by frame index. NaN means that the court is not visible."""
    detector = PersonDetector(shortest_edge=480)
    patterns = ("shuttle_rallies/*.mp4", "finebadminton/videos/*.mp4")
    rallies = [video for pattern in patterns for video in sources.find_files(pattern, *_TRAINING_SPLITS)]
    with create_progress_bar("Labeling players", len(rallies), "video") as progress:
        for video in rallies:
            feet = find_player_feet(
                detect_people(video, output_directory / "people" / f"{video.stem}.npy", detector)
            )
            yield video, feet | dict.fromkeys(find_close_ups(video), _NO_PLAYERS)
            progress.update()
    for video in _render_videos(output_directory):
        with Video(video) as source:
            tracks = read_tracks_file(_get_annotation_path(video, "player_bbox"), source)
        yield (
            video,
            dict(list(zip(tracks.frames.tolist(), tracks.positions, strict=True))[:: 2 * FRAME_STRIDE]),
        )
    write_video(
        output_directory / "break.mp4", draw_title_cards(600, (216, 384), np.random.default_rng(0)), 30
    )
    for video in [*sources.find_files("nba_clips/*.m*", *_TRAINING_SPLITS), output_directory / "break.mp4"]:
        with Video(video) as source:
            yield (
                video,
                dict.fromkeys(range(0, source.frame_count, max(1, source.frame_count // 50)), _NO_PLAYERS),
            )


def find_close_ups(path: Path) -> list[int]:
    """Return the indices of the frames of a rally video that are not from the main camera."""
    with Video(path) as video:
        frames = np.stack([frame.pixels for frame in video.stream((36, 64), grey=True)])
    return np.flatnonzero(
        np.abs(frames - np.median(frames, axis=0)).mean((1, 2)) > _CLOSE_UP_THRESHOLD
    ).tolist()


def _render_videos(output_directory: Path) -> list[Path]:
    """Render a few rallies once, so that the models also work on the output of `courtside render`."""
    if not (output_directory / "rendered").exists():
        render_badminton(output_directory / "rendered", seed=1000, matches=3, rallies=1)
    return sorted((output_directory / "rendered").glob("videos/*/*.mp4"))


def _get_annotation_path(video: Path, annotation_type: str) -> Path:
    return video.parents[2] / "annotations" / annotation_type / f"{video.stem}.json"


def _write_table(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
