"""The reader and converter for FineBadminton, which has a clip per rally and a caption per hit."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np
from PIL import Image

from courtside_core.errors import InputError
from courtside_core.files import PathLike, validate_output_directory
from courtside_core.video_writer import write_video
from dataset_scripts.card import DatasetSource
from dataset_scripts.folder import MANIFEST_FILENAME, join_safe_path, resolve_video_directory
from dataset_scripts.json_files import read_json
from dataset_scripts.report import ConversionReport
from dataset_scripts.rows import DatasetRow
from dataset_scripts.splits import DefaultSplit, SplitOptions

from .conversion import convert_matches
from .frame_clock import FrameClock
from .limits import BoundedText, Fps, FrameIndex
from .match_rows import MISSING_VIDEO_NOTE, MatchRows
from .side_names import get_unique_label, parse_side, replace_side_names

logger = logging.getLogger(__name__)

_SOURCE = DatasetSource(
    kind="finebadminton",
    title="FineBadminton",
    sport="badminton",
    license="apache-2.0",
    credit="Labels and captions are by the authors of FineBadminton (He et al., 2025; "
    "https://github.com/iLearn-Lab/MM25-FineBadminton). The mapping to BFMD's shot types and the wording "
    "of the players are Courtside's; `source_shot_type` and `source_caption` keep the originals.",
    terms="The labels are under Apache-2.0. The footage belongs to the BWF.",
)
_DEFAULT_SPLIT = DefaultSplit(test=("0014", "0025", "0028"), validation=("0012",))
_FILE_NAMES = ("annotations_en.json", "transformed_combined_rounds_output_en_evals_translated.json")

_SHOT_TYPES = {
    "serve": "serve",
    "clear": "clear",
    "kill": "smash",
    "drop shot": "drop",
    "net shot": "net_shot",
    "cross-court net shot": "net_shot",
    "block": "block",
    "net lift": "lift",
    "drive": "drive",
    "push shot": "push",
    "net kill": "net_kill",
}
_SHOT_TYPE_BY_SUBTYPE = {"high serve": "flick_serve", "flick serve": "flick_serve", "flat lift": "lift"}
_TRAJECTORIES = {
    "high serve": "high",
    "high lift": "high",
    "high block": "high",
    "flat lift": "flat",
    "flat drive": "flat",
}


class _FineBadmintonHit(msgspec.Struct):
    hit_frame: FrameIndex | BoundedText | None = None
    hitter: str | None = None
    player: str | None = None
    hit_type: str | None = None
    comment: BoundedText | None = None
    ball_area: str | None = None
    subtype: list[str] | None = None
    get_point: list[str] | None = None
    player_actions: list[str] | None = None
    strategies: list[str] | None = None
    shot_characteristics: list[str] | None = None


class _FineBadmintonPlayer(msgspec.Struct):
    name: str


class _FineBadmintonRally(msgspec.Struct):
    video: str
    fps: Fps
    start_frame: FrameIndex
    end_frame: FrameIndex
    hitting: list[_FineBadmintonHit]
    players: list[_FineBadmintonPlayer] = msgspec.field(name="playerList", default_factory=list)

    @property
    def name(self) -> str:
        return PurePosixPath(self.video).stem


def convert_finebadminton(
    source: PathLike, out: PathLike, *, videos: PathLike | None = None, splits: SplitOptions | None = None
) -> ConversionReport:
    """Convert FineBadminton's English annotation file, or the directory that contains it.

    `videos` is the clip directory, by default `videos/` next to the file. If the source has JPEG frames in
    `image/`, missing clips are encoded from them into `videos`.
    """
    path = _find_annotation_file(Path(source))
    rallies: list[_FineBadmintonRally] = read_json(path, list[_FineBadmintonRally])
    for rally in rallies:
        join_safe_path(path.parent, rally.video)
        if rally.end_frame < rally.start_frame:
            raise InputError(f"{path}: {rally.video} has an end_frame before its start_frame. Correct them.")
    frames_directory, default_root = path.parent / "image", path.parent / "videos"
    if frames_directory.is_dir() and videos is not None:
        validate_output_directory(out, MANIFEST_FILENAME)
        if (
            Path(videos).resolve().is_relative_to(Path(out).resolve())
            and not (Path(out) / MANIFEST_FILENAME).exists()
        ):
            raise InputError(
                f"--videos {videos} is inside the new dataset {out}. Choose a directory outside it."
            )
        _encode_clips(rallies, frames_directory, Path(videos))
    elif frames_directory.is_dir() and not default_root.is_dir():
        raise InputError(
            f"{path.parent} stores its rallies as JPEG frames in image/, but Courtside reads videos. "
            "Pass `--videos DIRECTORY` to encode one clip per rally into that directory."
        )
    root = resolve_video_directory(videos, default_root)
    matches: dict[str, dict[str, _FineBadmintonRally]] = defaultdict(dict)
    for rally in rallies:
        if matches[rally.name.rsplit("_", 1)[0]].setdefault(rally.name, rally) != rally:
            raise InputError(f"{path} has conflicting entries for {rally.video}. Keep one entry.")
    return convert_matches(
        out,
        _SOURCE,
        dict.fromkeys(matches, "singles"),
        lambda name, report: _read_match([rally for _, rally in sorted(matches[name].items())], root, report),
        video_root=root,
        splits=splits,
        default_split=_DEFAULT_SPLIT,
    )


def _find_annotation_file(source: Path) -> Path:
    for path in (source, *(source / name for name in _FILE_NAMES)):
        if path.is_file():
            return path
    raise InputError(
        f"Found no FineBadminton annotations at {source}. "
        f"Expected the JSON file, or a directory with {' or '.join(_FILE_NAMES)}."
    )


def _encode_clips(rallies: list[_FineBadmintonRally], frames_directory: Path, root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for rally in rallies:
        clip = join_safe_path(root, rally.video)
        if not clip.exists() and (frames_directory / f"{rally.name}_{rally.start_frame}.jpg").is_file():
            logger.info("Encoding the frames of %s", rally.name)
            write_video(clip, _iter_frames(rally, frames_directory), rally.fps)


def _iter_frames(rally: _FineBadmintonRally, frames_directory: Path) -> Iterator[np.ndarray]:
    for frame in range(rally.start_frame, rally.end_frame + 1):
        path = frames_directory / f"{rally.name}_{frame}.jpg"
        try:
            with Image.open(path) as image:
                pixels = np.asarray(image.convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(
                f"{path} is missing or corrupt, but its rally runs from frame {rally.start_frame} to "
                f"{rally.end_frame}. Download the frames again."
            ) from error
        yield pixels


def _read_match(rallies: list[_FineBadmintonRally], root: Path, report: ConversionReport) -> MatchRows:
    names = [player.name for player in rallies[0].players]
    rows = MatchRows(dict(zip(("player1", "player2"), names, strict=False)) | {"duration_s": 0.0})
    for rally_index, rally in enumerate(rallies):
        # The source's `resolution` field does not match its frames, so it is not used.
        clock = FrameClock.from_path(join_safe_path(root, rally.video), FrameClock(rally.fps))
        if not clock.video:
            report.notes[MISSING_VIDEO_NOTE].append(rally.video)
        span = clock.build_span_columns(0, rally.end_frame - rally.start_frame)
        hits = _select_valid_hits(rally, report)
        shots = [
            _build_shot(hit, rally, report)
            | {"shot_id": f"{rally.name}/{frame}", "video": rally.video}
            | clock.build_time_columns(
                clock.validate_frame(frame, f"{rally.video}, hit_frame {hit.hit_frame}")
            )
            | clock.build_size_columns()
            for frame, hit in hits.items()
        ]
        digits = rally.name.rpartition("_")[2]
        rally_number = int(digits) - 1 if digits.isdecimal() and len(digits) < 7 else rally_index
        winner = _infer_winner(rally, list(hits.values()))
        rows.add_rally({"video": rally.video, "rally": rally_number, "winner": winner, **span}, shots)
        duration_s = clock.duration_s or span["end_s"] + 1 / rally.fps
        rows.match |= clock.build_size_columns() | {
            "fps": clock.fps,
            "duration_s": rows.match["duration_s"] + duration_s,
        }
    return rows


def _select_valid_hits(rally: _FineBadmintonRally, report: ConversionReport) -> dict[int, _FineBadmintonHit]:
    """Return the valid hits, keyed and sorted by their frame index in the rally's clip."""
    hits: dict[int, _FineBadmintonHit] = {}
    for hit_number, hit in enumerate(rally.hitting, 1):
        location = f"{rally.name}, hit {hit_number}"
        frame_match = re.fullmatch(r"\s*(\d{1,9})(?:\.0*)?\s*", str(hit.hit_frame))
        frame = int(frame_match[1]) - rally.start_frame if frame_match else -1
        if not (hit.hit_type or hit.comment or hit.hitter):
            report.skipped["blank hit records"].append(location)
        elif not 0 <= frame <= rally.end_frame - rally.start_frame:
            report.skipped["hits with no frame inside their rally"].append(location)
        elif frame in hits:
            report.skipped["second records of one hit"].append(location)
        else:
            hits[frame] = hit
    return dict(sorted(hits.items()))


def _build_shot(hit: _FineBadmintonHit, rally: _FineBadmintonRally, report: ConversionReport) -> DatasetRow:
    side = parse_side(hit.hitter or "")
    caption = " ".join((hit.comment or "").split())
    subtypes = [name.strip().lower() for name in hit.subtype or []]
    refined_types = [_SHOT_TYPE_BY_SUBTYPE[name] for name in subtypes if name in _SHOT_TYPE_BY_SUBTYPE]
    shot_type = refined_types[0] if refined_types else _SHOT_TYPES.get((hit.hit_type or "").strip().lower())
    if shot_type is None:
        report.notes["hits with no known shot type"].append(f"{rally.name}: {hit.hit_type!r}")
    if side is None:
        report.notes["hits with no side, whose caption is left as it is"].append(rally.name)
    # "mid front court" is the middle of the front court: the last word before "court" is the depth.
    depths = [word for word in (hit.ball_area or "").lower().split() if word in ("front", "mid", "back")]
    return {
        "side": side,
        "player": hit.player or None,
        "shot_type": shot_type,
        "source_shot_type": ", ".join(filter(None, [hit.hit_type, *subtypes])) or None,
        "caption": (replace_side_names(caption, side) if side else caption) or None,
        "source_caption": hit.comment or None,
        # The source labels only some trajectories and intents, so an absent label means unknown.
        "trajectory": sorted({_TRAJECTORIES[name] for name in subtypes if name in _TRAJECTORIES}) or None,
        "intent": ["defence"] if "defensive" in (hit.strategies or []) else None,
        "region": depths[-1:] or None,
        "hand": get_unique_label({"forehand", "backhand"}.intersection(hit.player_actions or [])),
        "direction": get_unique_label(
            {"straight", "cross-court"}.intersection(hit.shot_characteristics or [])
        ),
    }


def _infer_winner(rally: _FineBadmintonRally, hits: list[_FineBadmintonHit]) -> str | None:
    names = {player.name for player in rally.players} or {hit.player for hit in hits if hit.player}
    for hit in reversed(hits):
        if "score the point" in (hit.get_point or []):
            return hit.player
        if "lose the point" in (hit.get_point or []) and len(opponents := names - {hit.player}) == 1:
            return opponents.pop()
    return None
