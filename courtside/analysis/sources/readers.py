"""Source type detection, and a reader of one match's shots and labels for each type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from courtside.name_matching import resolve_name
from courtside_core.errors import InputError
from courtside_core.records import Shot
from courtside_core.shot_labels import SHOT_TYPES, parse_shot_type
from courtside_core.tables.reader import TABLE_SUFFIXES
from courtside_core.video.reader import Video
from courtside_core.writers import read_records
from dataset_scripts.badminton.bfmd.files import BfmdPackage
from dataset_scripts.badminton.bfmd_match import find_match_videos, get_default_video_path, read_bfmd_match
from dataset_scripts.badminton.match_rows import MatchRows
from dataset_scripts.badminton.shuttleset import SET_FILE, find_match_directories, read_shuttleset_match
from dataset_scripts.badminton.side_names import parse_side
from dataset_scripts.report import ConversionReport
from dataset_scripts.source_video import validate_duration

from .labels import MatchLabels, build_match_labels

# One week in seconds. A timestamp that is mistakenly in milliseconds exceeds it after ten minutes of video.
MAX_TIME_S = 604_800
_SOURCE_TYPES = (
    "a video, captions (.jsonl, .csv or .xlsx), a BFMD package or one of its annotation files, "
    "a ShuttleSet directory, or a directory written by `courtside dataset`"
)
# Excludes the pose and shuttle columns, which are most of a dataset's size.
_SHOT_COLUMNS = (
    *("shot_id", "match", "game", "rally", "frame", "time_s", "side", "player", "shot_type", "caption"),
    *("positions", "cue_offsets_s", "landing_x", "landing_y"),
)


def read_source(
    source: Path, match: str | None, video: Path | None, read_video: Callable[[Path], list[Shot]]
) -> MatchLabels:
    """Read the labels of one match.

    Args:
        source: Any source that `load_match` accepts.
        match: Selects a match if `source` is a directory or a dataset.
        video: Overrides the video that `source` references.
        read_video: Returns the shots if `source` is a video.
    """
    if not source.exists() and match is None:
        raise InputError(f"{source} does not exist. Expected {_SOURCE_TYPES}.")
    if not source.exists() or (source / "courtside.json").is_file():
        return _read_dataset(source, match, video)
    if source.is_dir():
        if directories := find_match_directories(source):
            return _read_shuttleset(directories[_resolve_match_name(source, list(directories), match)], video)
        try:
            package = BfmdPackage.find_package(source)
        except InputError:
            raise InputError(f"{source} contains no match. Expected {_SOURCE_TYPES}.") from None
        return _read_bfmd(
            package, _resolve_match_name(source, list(package.find_disciplines()), match), video
        )
    if match is not None:
        raise InputError(f"{source} is a single match. Omit --match, or pass a directory of matches.")
    return _read_file(source, video, read_video)


def _read_file(source: Path, video: Path | None, read_video: Callable[[Path], list[Shot]]) -> MatchLabels:
    directory, suffix = source.absolute().parent, source.suffix.lower()
    if SET_FILE.fullmatch(source.name):
        return _read_shuttleset(directory, video)
    if suffix == ".json":
        if directory.parent.name == "annotations":
            return _read_bfmd(BfmdPackage(directory.parent.parent), source.stem.removesuffix("_court"), video)
        return _read_bfmd(_StandaloneCaptionPackage(directory, source), source.stem, video)
    if suffix in (".jsonl", *TABLE_SUFFIXES):
        shots = sorted(read_records(source, Shot), key=lambda shot: shot.start_s)
        return MatchLabels(source.stem, [_normalize_shot(shot, source) for shot in shots], video)
    if suffix in (".srt", ".vtt"):
        raise InputError(
            f"{source} contains subtitles, which lack sides and types. Caption to .jsonl or .csv."
        )
    return MatchLabels(source.stem, read_video(source), video or source)


def _normalize_shot(shot: Shot, source: Path) -> Shot:
    """Validate `shot` and normalize labels edited in a spreadsheet, such as `Net shot` or `far`."""
    side, shot_type = parse_side(shot.side or ""), parse_shot_type(shot.shot_type or "")
    location = f"{source}, the shot at frame {shot.frame}"
    if shot.side and not side:
        raise InputError(f"{location}: side is {shot.side!r}; expected top or bottom.")
    if shot.shot_type and not shot_type:
        raise InputError(
            f"{location}: shot_type is {shot.shot_type!r}; expected one of {', '.join(SHOT_TYPES)}."
        )
    if not 0 <= shot.start_s <= MAX_TIME_S:
        raise InputError(f"{location}: start_s is {shot.start_s}; expected seconds from 0 to {MAX_TIME_S:,}.")
    return replace(shot, side=side, shot_type=shot_type)


def _resolve_match_name(source: Path, names: Sequence[str], query: str | None) -> str:
    if query is None and len(names) > 1:
        listing = "\n  ".join(sorted(names))
        raise InputError(f"{source} contains {len(names)} matches. Select one with --match:\n  {listing}")
    return names[0] if query is None else resolve_name(query, sorted(names), "match")


def _read_shuttleset(directory: Path, video: Path | None) -> MatchLabels:
    return build_match_labels(
        directory.name, read_shuttleset_match(directory, ConversionReport(directory)), video
    )


@dataclass(frozen=True)
class _StandaloneCaptionPackage(BfmdPackage):
    """A BFMD `caption` or `hit_inferred` file outside its package."""

    path: Path

    def find_file(self, annotation_type: str, match: str) -> Path | None:
        return self.path if annotation_type == "caption" else None


def _read_bfmd(package: BfmdPackage, name: str, video: Path | None) -> MatchLabels:
    _validate_discipline(name, package.find_disciplines().get(name))
    video = video or package.root / (
        find_match_videos(package.root).get(name) or get_default_video_path(name, "singles")
    )
    rows = read_bfmd_match(package, name, "singles", video, ConversionReport(package.root), feet_only=True)
    return build_match_labels(name, rows, video if video.is_file() else None)


def _read_dataset(source: Path, query: str | None, video: Path | None) -> MatchLabels:
    import pyarrow.compute as pc

    from dataset_scripts.folder import open_dataset

    dataset = open_dataset(source)
    if not {"matches", "rallies", "shots"} <= dataset.manifest["configs"].keys():
        raise InputError(f"{source} is a {dataset.manifest['kind']} dataset; expected a badminton dataset.")

    def load_rows(config: str, name: str | None = None) -> list[dict]:
        columns = _SHOT_COLUMNS if config == "shots" else None
        tables = (dataset.load(config, split, columns).data.table for split in dataset.get_splits(config))
        return [
            row for t in tables for row in (t.filter(pc.field("match") == name) if name else t).to_pylist()
        ]

    matches = {row["match"]: row for row in load_rows("matches")}
    name = _resolve_match_name(source, list(matches), query)
    _validate_discipline(name, matches[name]["discipline"])
    if video is None and matches[name]["video"] and dataset.video_root:
        video_path = dataset.video_path(matches[name]["video"])
        video = video_path if video_path.is_file() else None
    if video is not None and matches[name]["duration_s"]:
        validate_duration(matches[name]["duration_s"], Video(video), source, is_editable=False)
    # A split by shot distributes a rally's shots over the splits, so restore their order. A `shot_id` ends
    # with the shot's frame or its index in the rally.
    shots = sorted(load_rows("shots", name), key=lambda row: int(row["shot_id"].rpartition("/")[2]))
    return build_match_labels(name, MatchRows(matches[name], shots, load_rows("rallies", name)), video)


def _validate_discipline(name: str, discipline: str | None) -> None:
    if discipline == "doubles":
        raise InputError(f"{name} is a doubles match, which has no hitter labels. Select a singles match.")
