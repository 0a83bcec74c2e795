"""Periods and their events, as written by the basketball converters and read by training and evaluation."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import av

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.video.container import open_video_file
from modeling_nbastream.facts import Facts, Play
from modeling_nbastream.text.roster import Roster, RosterEntry

from .game_time import format_period

if TYPE_CHECKING:
    from dataset_scripts.folder import ConvertedDataset
    from dataset_scripts.rows import DatasetRow

# The `start_s` and `end_s` of a logged event that is not aligned to a video.
UNTIMED = math.nan
# `courtside render` writes RENDERED_MARKER beside the game directories, and a file with PLAYS_SUFFIX beside
# each video.
RENDERED_MARKER, PLAYS_SUFFIX = "rendered.json", ".plays.csv"
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".m4v", ".avi", ".ts", ".flv")

# Events are labeled to the second, and a container's duration includes its audio padding.
_DURATION_TOLERANCE_S = 1.0

# A time range (start_s, end_s) of a video.
TimeSpan = tuple[float, float]


@dataclass(frozen=True)
class AnnotatedEvent:
    """A captioned event, with times in the period's video. `flags` are keys of `FLAG_DESCRIPTIONS`.

    `event_id` and `clock_s` are the `actionNumber` and the game clock of its first play.
    """

    start_s: float
    end_s: float
    caption: str
    facts: Facts
    flags: tuple[str, ...] = ()
    event_id: int | None = None
    clock_s: float | None = None

    @property
    def is_timed(self) -> bool:
        return not math.isnan(self.start_s)


@dataclass(frozen=True)
class GamePeriod:
    """One period of a game. `period` counts from 1; 5 is the first overtime. Periods may share a video.

    Attributes:
        video_name: The video's name in the dataset, set even if the file is missing.
        duration_s: The video's duration at conversion; None if it was missing.
        unlogged_spans: Spans of the video whose events are unknown. They are not negative examples.
    """

    game: str
    period: int
    video: Path | None = None
    ball: Path | None = None
    roster: Roster = field(default_factory=Roster)
    events: list[AnnotatedEvent] = field(default_factory=list)
    video_name: str | None = None
    duration_s: float | None = None
    unlogged_spans: tuple[TimeSpan, ...] = ()

    @property
    def name(self) -> str:
        """The name used by NBA_Streaming, such as `0022500001/Q1` or `0022500005/OT1`."""
        return f"{self.game}/{format_period(self.period)}"


def is_time_in_spans(time_s: float, spans: Iterable[TimeSpan]) -> bool:
    return any(start_s <= time_s <= end_s for start_s, end_s in spans)


def load_periods(
    dataset: "PathLike | ConvertedDataset",
    split: str,
    videos: PathLike | None = None,
    *,
    untimed: bool = False,
) -> list[GamePeriod]:
    """Load the periods of `split` of a converted dataset, each with its events sorted by `start_s`.

    A period's `video` and `ball` are None if the file is missing. `untimed` includes events without times.
    """
    from dataset_scripts.folder import ConvertedDataset, open_dataset  # `datasets` is slow to import.

    converted_dataset = dataset if isinstance(dataset, ConvertedDataset) else open_dataset(dataset, videos)
    if "periods" not in converted_dataset.manifest["configs"]:
        raise InputError(
            f"{converted_dataset.path} is a {converted_dataset.manifest['kind']} dataset; "
            "expected basketball. Create one with `courtside dataset nba-streaming` or "
            "`courtside dataset nba-pbp`."
        )
    periods = converted_dataset.load("periods", split).to_list()
    events = defaultdict(list)
    for row in (
        converted_dataset.load("events", split).to_list()
        if split in converted_dataset.get_splits("events")
        else ()
    ):
        if untimed or row["start_s"] is not None:
            events[row["game"], row["period"]].append(_build_event(row))
    return [
        GamePeriod(
            row["game"],
            row["period"],
            _find_video_path(converted_dataset, row["video"]),
            _find_ball_path(converted_dataset, row["ball"]),
            Roster(tuple(RosterEntry(**entry) for entry in row["roster"])),
            events[row["game"], row["period"]],
            row["video"],
            row["duration_s"],
            # Datasets of release 0.1.0 lack this column.
            tuple((span["start_s"], span["end_s"]) for span in row.get("unlogged_spans") or ()),
        )
        for row in periods
    ]


def _build_event(row: "DatasetRow") -> AnnotatedEvent:
    facts = Facts(tuple(Play(**play) for play in row["plays"]), tuple(row["unparsed"]))
    start_s, end_s = (UNTIMED, UNTIMED) if row["start_s"] is None else (row["start_s"], row["end_s"])
    return AnnotatedEvent(
        start_s, end_s, row["caption"], facts, tuple(row["flags"]), row["event_id"], row["clock_s"]
    )


def _find_video_path(converted: "ConvertedDataset", relative_path: str | None) -> Path | None:
    """Find the video at `relative_path` in either layout and with any suffix; None if it is missing.

    The stored layout and suffix may be wrong if the video was missing at conversion.
    """
    if relative_path is None or converted.video_root is None:
        return None
    base_paths = (converted.video_path(name) for name in (relative_path, relative_path.replace("/", "_")))
    candidates = (
        base_path.with_suffix(suffix)
        for base_path in base_paths
        for suffix in (base_path.suffix, *VIDEO_SUFFIXES)
    )
    return next((path for path in candidates if path.is_file()), None)


def _find_ball_path(converted: "ConvertedDataset", relative_path: str | None) -> Path | None:
    from dataset_scripts.folder import join_safe_path

    roots = (root for root in (converted.path, converted.video_root) if root and relative_path)
    return next(
        (path for root in roots if (path := join_safe_path(root, str(relative_path))).is_file()), None
    )


def group_periods_by_video(periods: list[GamePeriod]) -> list[list[GamePeriod]]:
    """Group `periods` by video, even if the file is missing. A period without a video is its own group."""
    groups = defaultdict(list)
    for period in periods:
        groups[period.game, period.video_name or period.video or period.period].append(period)
    return list(groups.values())


def merge_periods_by_video(periods: list[GamePeriod]) -> list[GamePeriod]:
    """Return one period per available video, with the events of all the periods in that video."""
    return [
        replace(
            group[0],
            events=sorted(
                (event for period in group for event in period.events), key=lambda event: event.start_s
            ),
        )
        for group in group_periods_by_video(periods)
        if group[0].video is not None
    ]


def read_container_duration(path: Path) -> float | None:
    """Return the duration in seconds from the header of the video at `path`; None if absent."""
    container, _ = open_video_file(path)
    with container:
        return container.duration / av.time_base if container.duration else None


def validate_video_duration(path: Path, expected_s: float | None, events: Sequence[AnnotatedEvent]) -> None:
    """Raise `InputError` if the times of `events` may be offset in the video at `path`.

    `expected_s` is None if the video was missing at conversion. The video must then contain every event's
    start.
    """
    if (duration_s := read_container_duration(path)) is None:
        return
    last_start_s = max((event.start_s for event in events), default=0)
    if expected_s and abs(duration_s - expected_s) > _DURATION_TOLERANCE_S:
        mismatch = f"the dataset was converted with a video of {expected_s:.2f} s"
    elif not expected_s and last_start_s > duration_s + _DURATION_TOLERANCE_S:
        mismatch = f"its last event starts at {last_start_s:.2f} s"
    else:
        return
    raise InputError(
        f"{path} lasts {duration_s:.2f} s, but {mismatch}, so the events' times may be offset. Use the "
        "labeled video or, if this copy starts on the same frame, convert the dataset again with it."
    )
