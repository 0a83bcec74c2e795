"""Serialization of records as JSON Lines, CSV, SRT and WebVTT."""

import csv
import io
import json
import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from courtside_core.files import PathLike
from courtside_core.records import TimedRecord
from courtside_core.tables.cells import escape_formula
from courtside_core.versions import FORMAT_VERSIONS
from courtside_core.video.reader import Video

from .subtitles import SubtitleCue, SubtitleScheduler, format_srt_cue, format_vtt_cue

VERSION_FIELD = "format_version"
# JSON allows these characters in a string, but many readers treat them as line breaks.
_ESCAPED_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
LIST_SEPARATOR = "; "


class TextFormat:
    """A text file format: a header, the text of each record, and a footer."""

    def format_header(self) -> str:
        return ""

    def format_record(self, record: Any) -> str:
        raise NotImplementedError

    def format_footer(self) -> str:
        return ""


class RecordFormat(TextFormat):
    """A format for records of `record_type`. `video` is the file that they describe, if any."""

    def __init__(self, record_type: type[TimedRecord], video: PathLike | None = None) -> None:
        self._fields, self._video_path = fields(record_type), video


class JsonLinesFormat(RecordFormat):
    def format_record(self, record: TimedRecord) -> str:
        values = {
            field.name: value
            for field in self._fields
            if (value := _to_json_value(getattr(record, field.name))) is not None or field.default is not None
        }
        values[VERSION_FIELD] = FORMAT_VERSIONS["records"]
        return json.dumps(values, ensure_ascii=False).translate(_ESCAPED_LINE_BREAKS) + "\n"


class CsvFormat(RecordFormat):
    def format_header(self) -> str:
        return self._format_row([*(field.name for field in self._fields), VERSION_FIELD])

    def format_record(self, record: TimedRecord) -> str:
        values = [_to_json_value(getattr(record, field.name)) for field in self._fields]
        return self._format_row([*values, FORMAT_VERSIONS["records"]])

    @staticmethod
    def _format_row(values: Iterable[object]) -> str:
        cells = (LIST_SEPARATOR.join(value) if isinstance(value, tuple | list) else value for value in values)
        line = io.StringIO()
        csv.writer(line).writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
        return line.getvalue()


class SrtFormat(RecordFormat):
    def __init__(self, record_type: type[TimedRecord], video: PathLike | None = None) -> None:
        super().__init__(record_type, video)
        self._scheduler: SubtitleScheduler | None = None
        self._cue_count = 0

    def format_record(self, record: TimedRecord) -> str:
        # Created lazily, because the command validates and indexes the video only before the first record.
        self._scheduler = self._scheduler or SubtitleScheduler(self._get_duration_s())
        return "".join(map(self._format_cue, self._scheduler.add_record(record)))

    def format_footer(self) -> str:
        return "".join(map(self._format_cue, self._scheduler.flush_cues())) if self._scheduler else ""

    def _get_duration_s(self) -> float:
        if self._video_path is None:
            return math.inf
        with Video(self._video_path) as video:
            return video.duration_s

    def _format_cue(self, cue: SubtitleCue) -> str:
        self._cue_count += 1
        return format_srt_cue(self._cue_count, cue)


class WebVttFormat(SrtFormat):
    def format_header(self) -> str:
        return "WEBVTT\n\n"

    def _format_cue(self, cue: SubtitleCue) -> str:
        return format_vtt_cue(cue)


TEXT_FORMATS: dict[str, type[RecordFormat]] = {
    ".jsonl": JsonLinesFormat,
    ".csv": CsvFormat,
    ".srt": SrtFormat,
    ".vtt": WebVttFormat,
}


def _to_json_value(value: Any) -> object:
    """Convert a NumPy scalar to a Python value, and a non-finite float to None."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
