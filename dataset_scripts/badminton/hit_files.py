"""The reader for a video's hit list: a table, a tagging tool's export, or BFMD's JSON."""

from collections.abc import Iterator
from pathlib import Path

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.shot_labels import Hit
from courtside_core.video.reader import Video
from dataset_scripts.json_files import convert_json, read_json

from .bfmd.files import FRAME_OFFSETS, BfmdShotList, validate_published_fps
from .frame_clock import FrameClock
from .hit_formats.dartfish import is_dartfish_table, read_dartfish_tags
from .hit_formats.entries import HitEntry, merge_entries, report_ignored_labels
from .hit_formats.sportscode import read_sportscode_tags
from .hit_formats.tables import iter_table_entries, read_hit_table, select_video_rows
from .hit_formats.tags import iter_tag_entries
from .label_studio.rows import build_timeline_rallies, find_rally
from .label_studio.tasks import TIMELINE_TYPES, LabelStudioTask, parse_tasks, resolve_label_fps
from .label_studio.timeline import create_frame_converter, read_timeline
from .side_names import normalize_player_name, parse_side
from .video_names import find_video_names, validate_video_name


def read_hits(path: PathLike, video: Video, *, label_fps: float | None = None) -> list[Hit]:
    """Read the hits in `path` as 0-based frames of `video`, sorted and deduplicated.

    A table has the column `frame` or `time_s`, and may have `side`, `player`, `game`, `rally` and `video`;
    or it is a Dartfish export. An `.xml` file is a Sportscode timeline. A `.json` file is BFMD's `caption`,
    `hit_inferred`, `shot_type` or `hits_doubles`, or a Label Studio export, whose project ran at `label_fps`.

    Raises `InputError` if the file names videos and `video` is not one of them.
    """
    path = Path(path)
    entries = _iter_entries(path, Path(video.path), FrameClock.from_video(video), label_fps)
    if not (hits := merge_entries(entries, path)):
        raise InputError(
            f"{path} holds no hits. Expected rows with a frame or a time, or marks labeled `hit` or with "
            "a shot type."
        )
    return hits


def _iter_entries(
    path: Path, video_path: Path, clock: FrameClock, label_fps: float | None
) -> Iterator[HitEntry]:
    suffix = path.suffix.lower()
    document = read_json(path) if suffix == ".json" else None
    content = document[0] if isinstance(document, list) and len(document) == 1 else document
    is_shot_list = isinstance(content, dict) and bool({"shots", "hits"} & content.keys())
    if suffix == ".json" and not is_shot_list:
        task = _select_task(parse_tasks(document, path), path, video_path)
        return _iter_timeline_entries(task, path, clock, label_fps)
    if label_fps is not None:
        raise InputError(f"--label-fps requires a Label Studio export, but {path} is not one. Omit it.")
    if is_shot_list:
        return _iter_shot_list_entries(convert_json(content, BfmdShotList, path), path, video_path, clock)
    if suffix == ".xml":
        return iter_tag_entries(read_sportscode_tags(path), path, clock)
    table = read_hit_table(path)
    rows = select_video_rows(table, video_path)
    if is_dartfish_table(table):
        return iter_tag_entries(read_dartfish_tags(table, rows), path, clock)
    return iter_table_entries(table, rows, clock)


def _get_package_match(path: Path) -> str | None:
    """Return the match name if `path` is annotations/<type>/<match>.json in a BFMD package, else None."""
    directory = path.absolute().parent
    return path.stem if directory.name in FRAME_OFFSETS and directory.parent.name == "annotations" else None


def _iter_shot_list_entries(
    shot_list: BfmdShotList, path: Path, video_path: Path, clock: FrameClock
) -> Iterator[HitEntry]:
    names = list(dict.fromkeys(filter(None, (shot_list.match_name, _get_package_match(path)))))
    validate_video_name(video_path, names, path, "match_name")
    validate_published_fps(names[0] if names else path.stem, clock)
    offset = FRAME_OFFSETS["caption" if shot_list.shots else "hit_inferred"]
    for hit_number, shot in enumerate(shot_list.shots or shot_list.hits, 1):
        location = f"{path}, hit {hit_number}"
        frame = clock.validate_frame(shot.frame + offset, location)
        side, player = parse_side(shot.side or ""), normalize_player_name(shot.player)
        yield HitEntry(location, Hit(frame, side, player, shot.game, shot.rally))


def _iter_timeline_entries(
    task: LabelStudioTask, path: Path, clock: FrameClock, label_fps: float | None
) -> Iterator[HitEntry]:
    label_fps = resolve_label_fps(task, path, label_fps)
    if label_fps is None and path.absolute().parent.name != TIMELINE_TYPES["doubles"]:
        validate_published_fps(path.stem, clock)
    timeline = read_timeline(
        task, create_frame_converter(clock, label_fps, FRAME_OFFSETS["shot_type"]), str(path)
    )
    report_ignored_labels(timeline.unused_labels, path)
    rallies = build_timeline_rallies(timeline, clock)
    for frame, hit in timeline.hits.items():
        rally = (find_rally(rallies, frame) or {}).get("rally")
        sides: list[str | None] = [*sorted(hit.sides)] or [None]
        for side in sides:
            yield HitEntry(f"{path}, a mark", Hit(frame, side, rally=rally))


def _select_task(tasks: list[LabelStudioTask], path: Path, video_path: Path) -> LabelStudioTask:
    names = list(dict.fromkeys(name for task in tasks for name in task.video_names))
    if len(tasks) == 1 and (match := _get_package_match(path)):
        names.insert(0, match)
    validate_video_name(video_path, names, path, "the task's `data`")
    matches = find_video_names(video_path, names)
    candidates = (
        tasks if len(tasks) == 1 else [task for task in tasks if matches.intersection(task.video_names)]
    )
    if len(candidates) != 1:
        raise InputError(
            f"{path} has {len(tasks)} tasks, of which {len(candidates)} are for {video_path.name}, so it is "
            "ambiguous which to use. Export one task."
        )
    return candidates[0]
