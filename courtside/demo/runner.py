"""Processing of a demo upload, as a stream of updates for assets/viewer.js."""

import html
import logging
import os
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

from courtside.analysis import load_match
from courtside.captioning import Captioner, caption_video
from courtside.commentary.from_log import commentate_from_log
from courtside.commentary.live import Commentator, commentate_live
from courtside.hub.handler import validate_video_container
from courtside.report import write_report
from courtside.report.summary import format_clock_time
from courtside_core.errors import CourtsideError, InputError, VideoError
from courtside_core.records import Commentary, Shot
from courtside_core.video.container import open_video_file
from courtside_core.video.reader import Video
from courtside_core.writers.formats import TEXT_FORMATS
from courtside_core.writers.outputs import open_writers
from courtside_core.writers.subtitles import SubtitleCue, SubtitleScheduler
from courtside_core.writers.video_copy import write_video_copy
from dataset_scripts.basketball.game_time import parse_period
from dataset_scripts.basketball.rosters import read_roster

from .workspace import DemoJob, DemoWorkspace

ViewerUpdate = dict[str, Any]
UpdateStream = Generator[ViewerUpdate, None, None]

_PLAYBACK_FILE = "played.video.mp4"
_SUBTITLED_SUFFIX = ".subtitled.mp4"
_BROWSER_CODECS = {"h264", "vp9", "av1"}
_LOGGER_PREFIXES = ("courtside", "dataset_scripts", "modeling_")
_SEEK_LEAD_S = 0.5
_MAX_STEM_LENGTH = 50


@dataclass(frozen=True)
class DemoRunner:
    """Runs the models on uploads. A run ends with download links, or with an `error` update."""

    workspace: DemoWorkspace
    captioner: Captioner
    commentator: Commentator | None
    max_minutes: float

    def run_badminton(self, upload: str | None, far: str, near: str) -> UpdateStream:
        """Stream captions, then the match report. The names `far` and `near` may both be blank."""
        names = [name.strip() for name in (far, near) if name.strip()] or None

        def process_job(job: DemoJob) -> UpdateStream:
            if names and len(set(names)) < 2:
                raise InputError("Give the two players' different names, or leave both blank.")
            video = self._accept_video(job, upload)
            yield from _stream_records(job, video, Shot, caption_video(video, self.captioner, players=names))
            yield {"status": "Making the report…"}
            shots_path, subtitled_path = (
                _get_result_path(job, video, ".jsonl"),
                _get_result_path(job, video, _SUBTITLED_SUFFIX),
            )
            match = load_match(shots_path, video=subtitled_path, players=names)
            write_report(match, report_path := _get_result_path(job, video, ".html"))
            yield {
                "report": _build_file_url(report_path),
                "download": _build_download_link(report_path, "Report"),
            }

        return self._run_job(process_job)

    def run_basketball(
        self, upload: str | None, log: str | None, roster: str | None, period: str
    ) -> UpdateStream:
        """Stream commentary from the play-by-play `log` if there is one, else from the video model."""

        def process_job(job: DemoJob) -> UpdateStream:
            video = self._accept_video(job, upload)
            players = read_roster(job.link_upload(roster, "roster")) if roster else None
            if log:
                period_number = _parse_period_field(period)
                lines = commentate_from_log(
                    video, job.link_upload(log, "log"), period=period_number, roster=players
                )
            elif self.commentator:
                lines = commentate_live(video, self.commentator, roster=players)
            else:
                raise InputError("Add the game's play-by-play: this demo was started without a video model.")
            yield from _stream_records(job, video, Commentary, lines)

        return self._run_job(process_job)

    def _run_job(self, process_job: Callable[[DemoJob], UpdateStream]) -> UpdateStream:
        with self.workspace.create_job() as job, closing(process_job(job)) as updates:
            update: ViewerUpdate | None = {"run": job.directory.name, "status": "Opening the video…"}
            try:
                while update:
                    yield update
                    # Warnings are captured per step, because Gradio may run each step in a different thread.
                    with _capture_warnings() as warnings:
                        update = next(updates, None)
                    for warning in warnings:
                        yield {"note": _strip_directories(warning.getMessage(), job)}
            except CourtsideError as error:
                yield {"error": _strip_directories(str(error), job)}
            yield {"status": ""}

    def _accept_video(self, job: DemoJob, upload: str | None) -> Path:
        if not upload:
            raise InputError("Upload a video first.")
        path = job.link_upload(upload, "video")
        try:
            validate_video_container(path)
        except ValueError as error:
            raise VideoError(str(error)) from error
        with Video(path) as video:
            if video.duration_s > 60 * self.max_minutes:
                raise InputError(
                    f"{path} lasts {video.duration_s / 60:.1f} minutes; this demo takes up to "
                    f"{self.max_minutes:g}. Upload a part of it, or run Courtside on your own computer."
                )
        return path


def _parse_period_field(text: str) -> int | None:
    period_number = parse_period(text)
    if period_number is None and text.strip():
        raise InputError(f"The period is {text!r}; expected one such as 3, Q3 or OT.")
    return period_number


def _stream_records(
    job: DemoJob, video: Path, record_type: type[Shot | Commentary], records: Iterable[Shot | Commentary]
) -> UpdateStream:
    """Yield updates for the playback video, then for each of `records`, then for the output files."""
    playback_path = job.directory / _PLAYBACK_FILE
    duration_s = _write_playback_copy(playback_path, video)
    duration_text, subtitle_cues = format_clock_time(duration_s), SubtitleScheduler(duration_s)
    yield {
        "video": _build_file_url(playback_path),
        "status": "Finding shots…" if record_type is Shot else "Following the game…",
    }
    outputs = [_get_result_path(job, video, extension) for extension in (*TEXT_FORMATS, _SUBTITLED_SUFFIX)]
    with open_writers(outputs, record_type=record_type, video=playback_path) as writers:
        for record in records:
            writers.write(record)
            status = f"At {format_clock_time(record.end_s)} of {duration_text}"
            yield {
                "line": _format_line(record),
                "cues": _format_subtitle_cues(subtitle_cues.add_record(record)),
                "status": status,
            }
        yield {"cues": _format_subtitle_cues(subtitle_cues.flush_cues()), "status": "Writing the files…"}
    for path in outputs:
        yield {"download": _build_download_link(path, path.suffix[1:].upper())}


def _write_playback_copy(path: Path, source: Path) -> float:
    """Write a browser-compatible copy of `source` to `path`, and return its duration in seconds."""
    container, stream = open_video_file(source)
    with container, Video(source) as video:
        codec = stream.codec_context
        is_browser_compatible = codec.codec.canonical_name in _BROWSER_CODECS and codec.pix_fmt in (
            "yuv420p",
            "yuvj420p",
        )
        write_video_copy(path, video, reencode=not is_browser_compatible)
        return video.duration_s


def _format_line(record: Shot | Commentary) -> ViewerUpdate:
    if isinstance(record, Shot):
        group, tag = f"Rally {record.rally + 1}", record.shot_type or ""
    else:
        group, tag = f"Period {record.period}" if record.period else "", record.score or record.event_type
    display_s = record.subtitle_span_s[0]
    return {
        "group": group,
        "time": format_clock_time(display_s),
        "tag": tag.replace("_", " "),
        "text": record.text,
        "seek_s": max(0, record.start_s - _SEEK_LEAD_S),
        "display_s": display_s,
    }


def _format_subtitle_cues(subtitle_cues: list[SubtitleCue]) -> list[tuple[float, float, str]]:
    return [
        (
            subtitle_cue.start_ms / 1000,
            subtitle_cue.end_ms / 1000,
            html.escape(subtitle_cue.text, quote=False),
        )
        for subtitle_cue in subtitle_cues
    ]


def _get_result_path(job: DemoJob, video: Path, extension: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", video.stem)[:_MAX_STEM_LENGTH]
    return job.directory / f"{stem}{extension}"


def _build_file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


def _build_download_link(path: Path, label: str) -> ViewerUpdate:
    return {"label": label, "name": path.name, "url": _build_file_url(path)}


def _strip_directories(message: str, job: DemoJob) -> str:
    """Remove the server's directories from `message`, keeping only the file names."""
    directories = [*job.input_directory.iterdir(), job.directory]
    return re.sub("|".join(re.escape(f"{directory}{os.sep}") for directory in directories), "", message)


@contextmanager
def _capture_warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect the warnings that Courtside logs in this thread, such as an ambiguous player name."""
    handler = BufferingHandler(capacity=2**31)
    handler.setLevel(logging.WARNING)
    thread_id = threading.get_ident()  # Another user's canceled run may still be finishing a step.
    handler.addFilter(lambda record: record.thread == thread_id and record.name.startswith(_LOGGER_PREFIXES))
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)
