"""The reader for one BFMD match: its labels, court, cue windows and video path."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from dataset_scripts.json_files import read_json, unwrap_singleton
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow
from dataset_scripts.source_video import validate_aspect_ratio

from .bfmd.files import (
    FRAME_OFFSETS,
    PUBLISHED_VIDEO,
    BfmdCourt,
    BfmdCourtDetections,
    BfmdMetadata,
    BfmdPackage,
    BfmdShotList,
    is_published_match,
    parse_tournament,
    validate_fps,
)
from .bfmd.labels import (
    build_metadata_rallies,
    build_rallies_from_shots,
    enumerate_games,
    fill_winners,
    merge_timeline_labels,
    read_listed_shots,
)
from .bfmd_tracks import MatchTracks, read_match_feet, read_match_tracks
from .frame_clock import FrameClock
from .label_studio.rows import (
    add_rallies_and_shots,
    add_segments_and_events,
    build_timeline_rallies,
    find_rally,
)
from .label_studio.tasks import TIMELINE_TYPES, parse_tasks
from .label_studio.timeline import LabelTimeline, create_frame_converter, read_timeline, snap_timeline_hits
from .match_rows import MISSING_VIDEO_NOTE, MatchRows

# (start, end) in seconds from the hit. Covers the incoming flight, and the descent of a lift or a clear.
CUE_WINDOW_S = (-0.8, 1.4)
# A cue is reported as missing if it has no value within this time of the hit: three frames at 30 fps.
_NEAR_HIT_S = 0.11
_CORNERS = ("top_left", "top_right", "bottom_right", "bottom_left")
_NET_POINTS = ("left_base", "right_base", "left_top", "right_top")


def find_match_videos(root: Path) -> dict[str, str]:
    """Map each match name to the path of its video, relative to `root`."""
    patterns = ("*.mp4", "*/*.mp4", "videos_doubles/*.mp4", "videos/*/*.mp4")
    paths = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    return {path.stem: path.relative_to(root).as_posix() for path in paths}


def get_default_video_path(match: str, discipline: str) -> str:
    """Return the relative path of the video of `match` in the published layout."""
    directory = (
        "videos_doubles" if discipline == "doubles" else f"videos/{parse_tournament(match) or 'unknown'}"
    )
    return f"{directory}/{match}.mp4"


def read_bfmd_match(
    package: BfmdPackage,
    match: str,
    discipline: str,
    video: Path,
    report: ConversionReport,
    *,
    feet_only: bool = False,
) -> MatchRows:
    """Read one match. Times come from `video` if it exists. `feet_only` skips poses and the shuttle."""
    tracks = read_match_feet(package, match) if feet_only else read_match_tracks(package, match)
    clock = _open_clock(video, match, discipline, tracks, report)
    timeline = _read_match_timeline(package, match, TIMELINE_TYPES[discipline], clock)
    metadata = _read_metadata(package, match)

    listed_shots = read_listed_shots(package, match, clock, report)
    timeline = snap_timeline_hits(timeline, sorted(listed_shots))
    shots = merge_timeline_labels(listed_shots, timeline, match, report)
    rallies = (
        build_metadata_rallies(metadata, match, clock)
        or build_rallies_from_shots(shots, clock)
        or build_timeline_rallies(timeline, clock)
    )
    fill_winners(rallies, shots, metadata)
    for rally in rallies:
        if rally.get("player1_score", 0) is None:
            report.notes["rallies whose score is not known"].append(
                f"{match}/{rally['game']}/{rally['rally']}"
            )

    # Court coordinates are in pixels of the labeled video, regardless of the size of the user's copy.
    size = (tracks.width or PUBLISHED_VIDEO.width or 1, tracks.height or PUBLISHED_VIDEO.height or 1)
    rows = MatchRows(
        _build_result_columns(metadata, match)
        | _read_court_columns(package, match, size)
        | clock.build_size_columns()
        | {"fps": clock.fps, "duration_s": clock.duration_s}
    )
    add_rallies_and_shots(rows, match, rallies, shots, clock, report)
    add_segments_and_events(rows, match, timeline, clock, report)
    _add_cues(rows.shots, rows.rallies, tracks, clock, report)
    _report_differences(rows, match, timeline, clock, report)
    return rows


def _open_clock(
    video: Path, match: str, discipline: str, tracks: MatchTracks, report: ConversionReport
) -> FrameClock:
    declared_clock = FrameClock(tracks.fps, tracks.width, tracks.height) if tracks.fps else PUBLISHED_VIDEO
    clock = FrameClock.from_path(video, declared_clock)
    if not clock.video:
        report.notes[MISSING_VIDEO_NOTE].append(video.stem)
    elif tracks.fps or (discipline == "singles" and is_published_match(match)):
        validate_fps(clock, declared_clock.fps)
        if declared_clock.width and declared_clock.height:
            video_size = (clock.video.width, clock.video.height)
            validate_aspect_ratio(
                (declared_clock.width, declared_clock.height), video_size, f"The annotation of {match}"
            )
    return clock


def _read_match_timeline(
    package: BfmdPackage, match: str, annotation_type: str, clock: FrameClock
) -> LabelTimeline:
    if (path := package.find_file(annotation_type, match)) is None:
        return LabelTimeline()
    task = unwrap_singleton(parse_tasks(read_json(path), path), path)
    return read_timeline(task, create_frame_converter(clock, None, FRAME_OFFSETS[annotation_type]), str(path))


def _read_metadata(package: BfmdPackage, match: str) -> BfmdMetadata:
    if metadata := package.read_annotation("metadata", match, BfmdMetadata):
        return metadata
    captions = package.read_annotation("caption", match, BfmdShotList) or BfmdShotList()
    return BfmdMetadata(captions.player1, captions.player2)


def _build_result_columns(metadata: BfmdMetadata, match: str) -> DatasetRow:
    scores = [game.final_score for _, game in enumerate_games(metadata, match)]
    return {
        "player1": metadata.player1_name,
        "player2": metadata.player2_name,
        "game1_top_player": metadata.resolve_player_name(metadata.game1_top_player),
        "winner": metadata.resolve_player_name(metadata.match_winner),
        "game_scores": [score and [score.player1, score.player2] for score in scores] or None,
    }


def _read_court_columns(package: BfmdPackage, match: str, size: tuple[int, int]) -> DatasetRow:
    """Read the court and net columns, normalized by the frame `size` (width, height)."""
    row: DatasetRow = {}
    court = package.read_annotation("court", match, BfmdCourt) or BfmdCourt()
    for column, points, names in (("court", court.court, _CORNERS), ("net", court.net, _NET_POINTS)):
        if all(points.get(name) for name in names):
            row[column] = np.array([points[name] for name in names], np.float32) / size
    court_detections = package.read_annotation("court_perframe", match, BfmdCourtDetections)
    detections = court_detections.frames if court_detections else []
    if valid_detections := [
        item for item in detections if item.flag != "no_court" and len(item.corners or []) == 4
    ]:
        row["court_frames"] = [item.frame_idx + FRAME_OFFSETS["court_perframe"] for item in valid_detections]
        row["court_by_frame"] = np.array([item.corners for item in valid_detections], np.float32) / size
    return row


def _report_differences(
    rows: MatchRows, match: str, timeline: LabelTimeline, clock: FrameClock, report: ConversionReport
) -> None:
    for frame in sorted(timeline.hits.keys() - {shot["frame"] for shot in rows.shots}):
        report.skipped["hits only on the timeline, which are events but not shots"].append(f"{match}/{frame}")
    timeline_rallies = build_timeline_rallies(timeline, clock)
    for rally in rows.rallies:
        location = f"{match}/{rally['start_frame']}"
        if rally["starts_with_serve"] is False:
            report.notes["rallies that do not begin with a serve"].append(location)
        if timeline_rallies and not find_rally(
            timeline_rallies, (rally["start_frame"] + rally["end_frame"]) // 2
        ):
            report.notes["rallies that the timeline lacks"].append(location)


def _add_cues(
    shots: list[DatasetRow],
    rallies: list[DatasetRow],
    tracks: MatchTracks,
    clock: FrameClock,
    report: ConversionReport,
) -> None:
    """Add the cues to each shot, for each frame of its window that is in the video and in no other rally."""
    extents = _get_rally_extents(shots, rallies)
    rally_indices = {key: index for index, key in enumerate(extents)}
    start_frames, end_frames = np.array(list(extents.values()), int).reshape(-1, 2).T
    for shot in shots:
        frame, time_s = shot["frame"], shot["time_s"]
        is_other_rally = np.arange(len(start_frames)) != rally_indices.get(
            (shot.get("game"), shot.get("rally")), -1
        )
        window = clock.get_frame_range(time_s + CUE_WINDOW_S[0], time_s + CUE_WINDOW_S[1])
        start_frame = (end_frames[is_other_rally & (start_frames < frame)] + 1).max(initial=window.start)
        stop_frame = start_frames[is_other_rally & (start_frames >= frame)].min(initial=window.stop)
        frames = np.arange(min(start_frame, frame), max(stop_frame, frame + 1))
        if not (cues := tracks.get_cues(frames)):
            return
        offsets_s = (clock.get_times_s(frames) - time_s).astype(np.float32)
        shot |= {"cue_offsets_s": offsets_s, **cues}
        for name, values in cues.items():
            if np.isnan(values[np.abs(offsets_s) <= _NEAR_HIT_S]).all():
                report.notes[f"hits with no {name} nearby"].append(shot["shot_id"])


def _get_rally_extents(shots: list[DatasetRow], rallies: list[DatasetRow]) -> dict[object, tuple[int, int]]:
    """Return the first and last frame of each rally, extended to include all of its hits."""
    frames_by_rally: dict[object, list[int]] = defaultdict(list)
    for row in (*rallies, *shots):
        if row.get("rally") is not None:
            indices = [row[name] for name in ("start_frame", "end_frame", "frame") if name in row]
            frames_by_rally[row.get("game"), row["rally"]] += indices
    return {key: (min(indices), max(indices)) for key, indices in frames_by_rally.items()}
