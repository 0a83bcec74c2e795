"""Conversion of the marks on a Label Studio timeline to hits, rallies, segments and events."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from courtside_core.errors import InputError
from courtside_core.shot_labels import normalize_label, parse_shot_type
from dataset_scripts.badminton.frame_clock import FrameClock
from dataset_scripts.badminton.limits import MAX_MARKS, validate_hit_count
from dataset_scripts.badminton.side_names import get_unique_label, parse_side

from .tasks import CAPTION_FIELDS, TYPE_FIELD, FrameRange, LabelStudioTask

_EVENTS = {"bounce": "landing", "landing": "landing", "net_hit": "net_hit"}
_SEGMENTS = {"replay": "replay", "hawk_eye_challenge": "hawk_eye", "hawk_eye": "hawk_eye"}
# Two hits are at least 6 frames apart at 30 fps, so a mark this close to a hit belongs to it.
_MAX_MARK_OFFSET_FRAMES = 2


@dataclass
class TimelineHit:
    labels: set[str] = field(default_factory=set)
    sides: set[str] = field(default_factory=set)
    captions: dict[str, str] = field(default_factory=dict)

    @property
    def shot_types(self) -> set[str]:
        return {shot_type for label in self.labels if (shot_type := parse_shot_type(label))}

    @property
    def shot_type(self) -> str | None:
        return get_unique_label(self.shot_types)

    @property
    def side(self) -> str | None:
        return get_unique_label(self.sides)

    @property
    def caption(self) -> str | None:
        return next((self.captions[name] for name in CAPTION_FIELDS if name in self.captions), None)


@dataclass
class LabelTimeline:
    """The marks of a task, on 0-based video frames. Spans are inclusive; marks on one frame are one hit."""

    hits: dict[int, TimelineHit] = field(default_factory=lambda: defaultdict(TimelineHit))
    rallies: set[tuple[int, int]] = field(default_factory=set)
    segments: set[tuple[int, int, str]] = field(default_factory=set)
    events: set[tuple[int, str]] = field(default_factory=set)
    unused_labels: list[str] = field(default_factory=list)
    detached_caption_count: int = 0


# Maps (frame number in the file, location for errors) to a video frame index. A frame outside the video is
# clipped if the location is None, and raises `InputError` otherwise.
FrameConverter = Callable[[int, str | None], int]


def create_frame_converter(clock: FrameClock, label_fps: float | None, bfmd_offset: int) -> FrameConverter:
    """Create the converter from timeline frame numbers to the video frames of `clock`.

    A project numbers its frames from 1 at `label_fps`. If `label_fps` is None, the numbers are BFMD's: video
    frames, to which `bfmd_offset` is added.
    """

    def convert_bfmd_frame(frame: int, location: str | None) -> int:
        frame += bfmd_offset
        return clock.validate_frame(frame, location) if location else min(max(frame, 0), clock.last_frame)

    if label_fps is None:
        return convert_bfmd_frame

    def convert_project_frame(frame: int, location: str | None) -> int:
        time_s = (frame - 1) / label_fps
        if location is None:
            time_s = min(max(time_s, 0), clock.get_time_s(clock.last_frame))
        return clock.find_nearest_frame(
            time_s, f"{location} (frame {frame}, counted from 1 at {label_fps:g} fps)"
        )

    return convert_project_frame


def read_timeline(task: LabelStudioTask, convert_frame: FrameConverter, location: str) -> LabelTimeline:
    """Read the marks of `task`. Errors name `location`."""
    timeline = LabelTimeline()
    # A text area or choice that belongs to a region shares its id, and need not repeat its range.
    regions = {
        result.id: result.value.ranges
        for result in task.results
        if result.id is not None and result.value.ranges
    }
    mark_count = 0
    for result_number, result in enumerate(task.results, 1):
        result_location, value = f"{location}, result {result_number}", result.value
        ranges = value.ranges or regions.get(result.id or "", [])
        texts = [value.text] if isinstance(value.text, str) else value.text
        labels = [*value.timelinelabels, *value.choices, *(texts if result.from_name == TYPE_FIELD else [])]
        if (mark_count := mark_count + len(ranges) * max(1, len(labels))) > MAX_MARKS:
            raise InputError(f"{location} has more than {MAX_MARKS:,} marks, the limit. Split the video.")
        if not ranges:
            timeline.unused_labels += labels
            if result.from_name in CAPTION_FIELDS and "".join(texts).strip():
                timeline.detached_caption_count += 1
        for span in ranges:
            for label in labels:
                _add_mark(timeline, label, span, convert_frame, result_location)
            if result.from_name in CAPTION_FIELDS and (caption := " ".join(" ".join(texts[:1]).split())):
                timeline.hits[convert_frame(span.start, result_location)].captions[result.from_name] = caption
    validate_hit_count(len(timeline.hits), location)
    # A text area with a separate range may be a few frames from the mark that it describes.
    return snap_timeline_hits(timeline, sorted(frame for frame, hit in timeline.hits.items() if hit.labels))


def snap_timeline_hits(timeline: LabelTimeline, frames: Sequence[int]) -> LabelTimeline:
    """Merge each hit into the nearest of the sorted `frames` within `_MAX_MARK_OFFSET_FRAMES`."""
    hits: dict[int, TimelineHit] = defaultdict(TimelineHit)
    for frame, hit in sorted(timeline.hits.items()):
        index = bisect_left(frames, frame)
        neighbors = frames[max(index - 1, 0) : index + 1]
        offset = min((neighbor - frame for neighbor in neighbors), key=abs, default=0)
        target_hit = hits[frame + offset if abs(offset) <= _MAX_MARK_OFFSET_FRAMES else frame]
        target_hit.labels |= hit.labels
        target_hit.sides |= hit.sides
        target_hit.captions = (
            hit.captions | target_hit.captions if offset else target_hit.captions | hit.captions
        )
    return replace(timeline, hits=dict(sorted(hits.items())))


def _add_mark(
    timeline: LabelTimeline, label: str, span: FrameRange, convert_frame: FrameConverter, location: str
) -> None:
    name = normalize_label(label)
    if name == "rally":
        timeline.rallies.add(_convert_span(span, convert_frame, location))
    elif name in _SEGMENTS or name.endswith("interval"):
        timeline.segments.add(
            (*_convert_span(span, convert_frame, location), _SEGMENTS.get(name, "interval"))
        )
    elif name in _EVENTS:
        timeline.events.add((convert_frame(span.start, location), _EVENTS[name]))
    elif name in ("hit", "shot") or parse_shot_type(name):
        timeline.hits[convert_frame(span.start, location)].labels.add(name)
    elif side := parse_side(name):
        timeline.hits[convert_frame(span.start, location)].sides.add(side)
    else:
        timeline.unused_labels.append(label)


def _convert_span(span: FrameRange, convert_frame: FrameConverter, location: str) -> tuple[int, int]:
    """Convert `span` and clip it to the video. A start after the end of the video raises `InputError`."""
    start, end = sorted((span.start, span.end or span.start))
    return convert_frame(start, location if start > 0 else None), convert_frame(end, None)
