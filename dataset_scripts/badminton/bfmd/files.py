"""The layout, frame offsets and JSON schemas of a BFMD package, and the format of its published videos."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.limits import BoundedCount, BoundedText, FrameIndex, PixelCoordinate
from dataset_scripts.badminton.side_names import normalize_player_name
from dataset_scripts.json_files import read_json, unwrap_singleton

# The offset from a frame number in each type of annotation file to the 0-based video frame index.
FRAME_OFFSETS = {
    "caption": 0,
    "hit_inferred": 0,
    "metadata": 0,
    "shot_type": 0,
    "hits_doubles": 0,
    "pose": 0,
    "shuttle": 0,
    "court_perframe": 0,
    # The authors document 0, but a public audit against the video found these boxes one frame early.
    "player_bbox": 1,
}
# The format of the videos on which the published matches were labeled.
PUBLISHED_VIDEO = FrameClock(fps=30.0, width=1280, height=720)
_SINGLES_ANNOTATION_TYPES = ("caption", "hit_inferred", "metadata", "shot_type")


class BfmdCaptions(msgspec.Struct):
    """The reviewed captions of a shot. The unreviewed `auto` caption is never read."""

    clean: BoundedText | None = None
    refined: BoundedText | None = None


class BfmdShotAnnotation(msgspec.Struct):
    """An entry of a `caption` or `hit_inferred` file."""

    frame: FrameIndex
    game: BoundedCount | None = None
    rally: BoundedCount | None = None
    shot_type: str | None = None
    player: str | None = None
    side: str | None = None
    captions: BfmdCaptions | None = None
    rally_winner: str | None = None


class BfmdShotList(msgspec.Struct):
    shots: list[BfmdShotAnnotation] = []
    hits: list[BfmdShotAnnotation] = []
    match_name: str | None = None
    player1: str | None = None
    player2: str | None = None


class BfmdRallySpan(msgspec.Struct):
    start: FrameIndex
    end: FrameIndex


class BfmdScore(msgspec.Struct):
    player1: BoundedCount
    player2: BoundedCount


class BfmdScoreEvent(msgspec.Struct):
    score_after_rally: BfmdScore | None = None
    winner: str | None = None
    rally_start: FrameIndex | None = None


class BfmdGame(msgspec.Struct):
    rallies: list[BfmdRallySpan] = []
    score_events: list[BfmdScoreEvent] = []
    final_score: BfmdScore | None = None


class BfmdMetadata(msgspec.Struct):
    player1_name: str | None = None
    player2_name: str | None = None
    game1_top_player: str | None = None
    match_winner: str | None = None
    games: dict[str, BfmdGame] = {}

    def __post_init__(self) -> None:
        self.player1_name, self.player2_name = map(
            normalize_player_name, (self.player1_name, self.player2_name)
        )

    def resolve_player_name(self, player: str | None) -> str | None:
        """Resolve the keys `player1` and `player2` to names. Any other `player` is already a name."""
        names = {"player1": self.player1_name, "player2": self.player2_name}
        return names.get(player or "") or normalize_player_name(player)


PixelPoint = tuple[PixelCoordinate, PixelCoordinate]


class BfmdCourt(msgspec.Struct):
    court: dict[str, PixelPoint | None] = {}
    net: dict[str, PixelPoint | None] = {}


class BfmdCourtDetection(msgspec.Struct):
    frame_idx: FrameIndex
    flag: str
    corners: list[PixelPoint] | None = None


class BfmdCourtDetections(msgspec.Struct):
    frames: list[BfmdCourtDetection]


@dataclass(frozen=True)
class BfmdPackage:
    """A BFMD package. `root` is the directory that contains `annotations/`."""

    root: Path

    @classmethod
    def find_package(cls, source: PathLike) -> "BfmdPackage":
        """Find the package from `source`: its root, its `annotations/` or the parent of `BFMD_data`."""
        directory = Path(source).absolute()
        parents = [directory.parent] if directory.name == "annotations" else []
        for root in (directory, directory / "BFMD_data", *parents):
            if cls(root).find_disciplines():
                return cls(root)
        raise InputError(
            f"{source} is not a BFMD package. Expected a directory with annotations/<type>/<match>.json for "
            f"the types {', '.join(_SINGLES_ANNOTATION_TYPES)} or hits_doubles."
        )

    def find_disciplines(self) -> dict[str, str]:
        """Map each annotated match to `singles` or `doubles`."""
        discipline_by_type = {"hits_doubles": "doubles"} | dict.fromkeys(_SINGLES_ANNOTATION_TYPES, "singles")
        return {
            path.stem: discipline
            for annotation_type, discipline in discipline_by_type.items()
            for path in (self.root / "annotations" / annotation_type).glob("[!.]*.json")
        }

    def list_unrecognized_files(self) -> list[str]:
        paths = (self.root / "annotations").glob("*/[!.]*")
        return sorted(f"{path.parent.name}/{path.name}" for path in paths if path.suffix != ".json")

    def find_file(self, annotation_type: str, match: str) -> Path | None:
        # Match names contain dots, at which `with_suffix` would truncate them.
        name = f"{match}_court.json" if annotation_type == "court" else f"{match}.json"
        path = self.root / "annotations" / annotation_type / name
        return path if path.is_file() else None

    def read_annotation(self, annotation_type: str, match: str, schema: Any) -> Any:
        """Read the `annotation_type` file of `match` as `schema`, or return None if it is absent."""
        path = self.find_file(annotation_type, match)
        return None if path is None else unwrap_singleton(read_json(path, schema | list[schema]), path)


def parse_tournament(match: str) -> str | None:
    """Return the tournament, which is the prefix of `match` up to the year, or None."""
    prefix = re.match(r".+?-(?:19|20)\d\d(?=-)", match)
    return prefix[0] if prefix else None


def validate_fps(clock: FrameClock, label_fps: float) -> None:
    """Raise `InputError` if `clock` has a video whose frame rate is not `label_fps`."""
    if clock.video and not clock.has_fps(label_fps):
        raise InputError(
            f"{clock.video.path} runs at {clock.fps:.4g} fps, but its labels count frames at {label_fps:.4g} "
            "fps. Download or re-encode it at that rate. `courtside dataset` also works without the video."
        )


def is_published_match(match: str) -> bool:
    """Return whether `match` has the form of a published name: <tournament>-<A>-vs.-<B>."""
    return bool(parse_tournament(match)) and "-vs" in match


def validate_published_fps(match: str, clock: FrameClock) -> None:
    """Check the frame rate of a published singles match. Other matches may have any frame rate."""
    if is_published_match(match):
        validate_fps(clock, PUBLISHED_VIDEO.fps)
