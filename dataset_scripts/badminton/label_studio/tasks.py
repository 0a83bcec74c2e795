"""The schema of Label Studio exports, and the selection of a task's annotation and frame rate."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import parse_qs, unquote

import msgspec

from courtside_core.errors import InputError
from dataset_scripts.badminton.limits import MAX_FPS, BoundedText, FrameIndex
from dataset_scripts.badminton.video_names import VIDEO_SUFFIX
from dataset_scripts.json_files import convert_json

# The caption text areas of the BFMD authors' project in order of precedence, and its shot type field.
CAPTION_FIELDS = ("shotDescriptionRefined", "shotDescriptionClean")
TYPE_FIELD = "shotType"
# The annotation directory that holds the timelines of each discipline in a BFMD package.
TIMELINE_TYPES = {"singles": "shot_type", "doubles": "hits_doubles"}


class LabelStudioAnnotation(msgspec.Struct):
    """An annotation or a prediction. Subclasses narrow the type of `result`."""

    result: list[Any] = []
    id: int | str | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None


AnnotationT = TypeVar("AnnotationT", bound=LabelStudioAnnotation)


def select_annotation(annotations: Sequence[AnnotationT]) -> AnnotationT | None:
    """Select the ground truth, else the latest annotation with results. Canceled annotations are skipped."""
    candidates = [
        entry for entry in annotations if not entry.was_cancelled and (entry.result or entry.ground_truth)
    ]
    # The sort is stable, so the order in the file breaks ties.
    return sorted(candidates, key=_get_priority)[-1] if candidates else None


def _get_priority(annotation: LabelStudioAnnotation) -> tuple[bool, datetime, int]:
    timestamp = annotation.updated_at or annotation.created_at or datetime.min
    sequence_number = annotation.id if isinstance(annotation.id, int) else 0
    return bool(annotation.ground_truth), timestamp.replace(tzinfo=timestamp.tzinfo or UTC), sequence_number


class FrameRange(msgspec.Struct):
    start: FrameIndex
    end: FrameIndex | None = None


class _ResultValue(msgspec.Struct):
    ranges: list[FrameRange] = []
    timelinelabels: list[BoundedText] = []
    choices: list[BoundedText] = []
    text: list[BoundedText] | BoundedText = []


class _TimelineResult(msgspec.Struct):
    value: _ResultValue = msgspec.field(default_factory=_ResultValue)
    id: str | int | None = None
    from_name: str | None = None


class _TimelineAnnotation(LabelStudioAnnotation):
    result: list[_TimelineResult] = msgspec.field(default_factory=list)


class LabelStudioTask(msgspec.Struct):
    """One video's entry in an export."""

    annotations: list[_TimelineAnnotation]
    data: dict[str, Any] | None = None
    file_upload: str | None = None

    @property
    def results(self) -> list[_TimelineResult]:
        annotation = select_annotation(self.annotations)
        return annotation.result if annotation else []

    @property
    def has_bfmd_fields(self) -> bool:
        """Whether the task has a BFMD-specific field. User projects also have `shotDescriptionClean`."""
        return any(result.from_name in (CAPTION_FIELDS[0], TYPE_FIELD) for result in self.results)

    @property
    def video_names(self) -> list[str]:
        """The candidate file names of the video: first without Label Studio's upload prefix, then with it."""
        for value in (*(self.data or {}).values(), self.file_upload):
            if isinstance(value, str):
                url_path, _, query = value.partition("?")
                # Local storage serves a file as /data/local-files/?d=path.
                name = PureWindowsPath(parse_qs(query).get("d", [unquote(url_path)])[0]).name
                name = name if VIDEO_SUFFIX.search(name) else name.partition("#")[0]
                if VIDEO_SUFFIX.search(name):
                    return [re.sub(r"^[0-9a-f]{8}-", "", name), name]
        return []


def parse_tasks(document: Any, path: Path) -> list[LabelStudioTask]:
    """Convert a decoded export, which is one task or a list of tasks, to a list of tasks."""
    entries = document if isinstance(document, list) else [document]
    if not entries or not all(isinstance(entry, dict) and "annotations" in entry for entry in entries):
        raise InputError(
            f"{path} is not a Label Studio export: expected tasks that each have `annotations`. "
            "Export the project as JSON, not JSON-MIN."
        )
    return convert_json(entries, list[LabelStudioTask], path)


def resolve_label_fps(task: LabelStudioTask, path: Path, label_fps: float | None) -> float | None:
    """Return the frame rate of the project of `task`, or None if it uses BFMD's frame numbering."""
    if label_fps is not None:
        if not 1 <= label_fps <= MAX_FPS:
            raise InputError(f"--label-fps is {label_fps}; expected a rate from 1 to {MAX_FPS}, such as 24.")
        return label_fps
    if path.absolute().parent.name in TIMELINE_TYPES.values() or task.has_bfmd_fields:
        return None
    # There is no default: an incorrect rate shifts every mark, and cannot be detected from the export or the
    # video.
    raise InputError(
        f"{path} does not declare the frame rate of its Label Studio project. Pass --label-fps: the "
        "frameRate of the project's <Video> tag, or 24 if that has none. If this is one of BFMD's timelines, "
        "put it in a directory named shot_type or hits_doubles instead."
    )
