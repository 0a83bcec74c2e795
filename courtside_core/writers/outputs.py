"""Writing records to output files without overwriting an input or losing a previous result."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TextIO

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.errors import OutputError
from courtside_core.files import PathLike, lock_output, wrap_write_errors
from courtside_core.records import TimedRecord
from courtside_core.video.reader import Video

from .formats import TEXT_FORMATS, TextFormat
from .subtitles import SubtitleCue, SubtitleScheduler
from .validation import (
    check_replaceable,
    get_partial_path,
    replace_output,
    resolve_output_path,
    validate_output_paths,
)
from .video_copy import write_video_copy

logger = logging.getLogger(__name__)

OUTPUT_EXTENSIONS = (*TEXT_FORMATS, ".mp4")


class OutputFile(Protocol):
    """An output in progress. The last call is `finish`, or `abort` if the run fails."""

    path: Path

    def write(self, record: Any) -> None: ...

    def finish(self) -> None: ...

    def abort(self) -> None: ...


class TextOutput:
    """A text output that is written to `NAME.partial.EXT`, and renamed to `path` on success.

    Formats are stateful, so provisional records use a second instance, `provisional_format`.
    """

    def __init__(
        self, path: Path, text_format: TextFormat, provisional_format: TextFormat | None = None
    ) -> None:
        check_replaceable(path)
        self.path, self._format = path, text_format
        self._partial_path = get_partial_path(path)
        self._file: TextIO | None = None
        self._has_records = False
        self._provisional_format, self._is_provisional = provisional_format or text_format, False

    def write(self, record: Any) -> None:
        self._discard_provisional_records()
        self._append_text(self._format.format_record(record))
        self._has_records = True

    def write_provisional(self, record: Any) -> None:
        self._append_text(self._provisional_format.format_record(record))
        self._has_records = self._is_provisional = True

    def finish(self) -> None:
        self._discard_provisional_records()
        with self._append_text(self._format.format_footer()) as file:
            os.fsync(file.fileno())
        replace_output(self._partial_path, self.path)
        self._file = None

    def abort(self) -> None:
        if self._file is None:
            return
        with suppress(OSError, ValueError), self._file:
            self._append_text(
                (self._provisional_format if self._is_provisional else self._format).format_footer()
            )
        if self._has_records:
            logger.warning(
                "%s was not finished. The records so far are in %s.", self.path, self._partial_path
            )
        else:
            self._partial_path.unlink(missing_ok=True)

    def _discard_provisional_records(self) -> None:
        if self._is_provisional and self._file is not None:
            self._file.close()
            self._file, self._is_provisional = None, False

    def _append_text(self, text: str) -> TextIO:
        # Opened on first use, so that a rerun that fails immediately keeps the previous partial file.
        if self._file is None:
            self._partial_path.unlink(missing_ok=True)  # The path may be a link to an unrelated file.
            self._file = self._partial_path.open("x", encoding="utf-8", errors="replace", newline="")
            text = self._format.format_header() + text
        self._file.write(text)
        self._file.flush()
        return self._file


class _VideoOutput:
    """A subtitled video output. Cues are collected, and `finish` writes the video."""

    def __init__(self, path: Path, video_path: Path, burn_in: bool, checkpoint: Checkpoint) -> None:
        self.path, self._video, self._burn_in = path, Video(video_path), burn_in
        self._scheduler = SubtitleScheduler(self._video.duration_s)
        self._cues: list[SubtitleCue] = []
        self._checkpoint = checkpoint

    def write(self, record: TimedRecord) -> None:
        self._cues += self._scheduler.add_record(record)

    def finish(self) -> None:
        with self._video:
            cues = self._cues + self._scheduler.flush_cues()
            write_video_copy(
                self.path, self._video, cues=cues, burn_in=self._burn_in, checkpoint=self._checkpoint
            )

    def abort(self) -> None:
        self._video.close()


class MultiWriter:
    """Writes each record to every output."""

    def __init__(self, outputs: Sequence[OutputFile]) -> None:
        self._outputs = outputs

    def write(self, record: Any) -> None:
        for output in self._outputs:
            with wrap_write_errors(output.path):
                output.write(record)

    def write_provisional(self, record: Any) -> None:
        """Append `record` to the partial text files only. The first `write` discards all such records."""
        for output in self._outputs:
            if isinstance(output, TextOutput):
                with wrap_write_errors(output.path):
                    output.write_provisional(record)


@contextmanager
def open_writers(
    paths: Sequence[PathLike],
    *,
    record_type: type[TimedRecord],
    video: PathLike | None,
    inputs: Sequence[PathLike] = (),
    burn_in: bool = False,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Iterator[MultiWriter]:
    """Validate `paths`, then yield a writer whose `write` accepts records in chronological order.

    If the block fails, existing files at `paths` are kept, and the records written so far remain in
    `NAME.partial.EXT`.

    Args:
        paths: Output files. The extension selects the format.
        video: The video that the records describe. An `.mp4` output is a copy with a subtitle track.
        inputs: Files that, like `video`, must not be overwritten.
        burn_in: Draw the subtitles on the frames of an `.mp4` output instead.
        checkpoint: Saves the progress of encoding an `.mp4` output.

    Raises:
        OutputError: An output is an input, is locked by another job, was edited, or is a table that
            Courtside did not write.
    """
    video_paths = [Path(path) for path in paths if _is_video_path(Path(path))]
    if burn_in and not video_paths:
        raise OutputError("burn_in (--burn-in) requires a video output. Add an output that ends in .mp4.")
    if video_paths and video is None:
        raise OutputError(
            f"{video_paths[0]} needs a video file to add subtitles to. Pass one, or write .srt."
        )

    def create_output(path: Path) -> OutputFile:
        if video is not None and _is_video_path(path):
            return _VideoOutput(path, Path(video), burn_in, checkpoint)
        format_class = TEXT_FORMATS[path.suffix.lower()]
        return TextOutput(path, format_class(record_type, video), format_class(record_type, video))

    input_paths = [source for source in (*inputs, video) if source is not None]
    with open_outputs(paths, OUTPUT_EXTENSIONS, create_output, input_paths) as writers:
        yield writers


@contextmanager
def open_outputs(
    paths: Sequence[PathLike],
    extensions: Sequence[str],
    create_output: Callable[[Path], OutputFile],
    inputs: Sequence[PathLike],
) -> Iterator[MultiWriter]:
    """Validate and lock `paths` as `open_writers` does, for the outputs that `create_output` returns."""
    unique_paths = list({resolve_output_path(Path(path)): Path(path) for path in paths}.values())
    validate_output_paths(unique_paths, extensions, inputs)
    # Videos are slow to write, so the text outputs are finished first.
    outputs = []
    with ExitStack() as locks:
        try:
            for path in sorted(unique_paths, key=_is_video_path):
                locks.enter_context(lock_output(path))
                with wrap_write_errors(path):
                    outputs.append(create_output(path))
            yield MultiWriter(outputs)
            for output in outputs:
                with wrap_write_errors(output.path):
                    output.finish()
        except BaseException:
            for output in outputs:
                with suppress(OSError):
                    output.abort()
            raise


def _is_video_path(path: Path) -> bool:
    return path.suffix.lower() == ".mp4"
