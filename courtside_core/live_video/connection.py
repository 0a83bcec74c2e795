"""Reading packets from a live source, with timeouts and typed errors."""

import logging
import os
import select
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard

from courtside_core.errors import VideoError
from courtside_core.video.container import VIDEO_FORMATS, open_container, select_video_stream

from .hls import HlsFetcher
from .sources import STDIN_NAME, LiveSource

logger = logging.getLogger(__name__)

_POLL_INTERVAL_S = 0.05
_CHUNK_BYTES = 65_536
# By default, FFmpeg probes a stream for five seconds before it returns the first packet.
_FAST_PROBE_OPTIONS = {"analyzeduration": "1000000"}
# Persistent connections require FFmpeg's built-in HTTP protocol, which `HlsFetcher` replaces.
_HLS_OPTIONS = {"format_whitelist": f"hls,{VIDEO_FORMATS}", "http_persistent": "0", "http_multiple": "0"}
_CERTIFICATE_HINT = "Its certificate must be valid; to trust a custom one, set SSL_CERT_FILE to it."
# The video may end this long before the container's duration, because the audio is often slightly longer.
_MAX_SHORTFALL_S = 2.0


def get_read_timeout_s(source: LiveSource, timeout_s: float) -> float:
    """Return the read timeout in seconds. An HLS server is normally idle for up to 1.5 segments."""
    return 2 * timeout_s if source.source_type == "web" else timeout_s


def build_timeout_error(source: LiveSource, timeout_s: float) -> VideoError:
    return VideoError(
        f"No video frame from {source.name} within {timeout_s:g} s. Check that it is running and sends "
        "video, or increase timeout_s (--timeout)."
    )


class _PipeReader:
    """A pipe reader that returns EOF on `stop` or timeout. FFmpeg's pipe reads cannot be interrupted."""

    def __init__(self, descriptor: int, timeout_s: float, stop: Event) -> None:
        self._descriptor, self._timeout_s, self._stop = descriptor, timeout_s, stop
        self._is_timed_out = False
        self._buffer = b""

    def peek(self, size: int) -> bytes:
        while len(self._buffer) < size and (data := self._read_descriptor(size - len(self._buffer))):
            self._buffer += data
        return self._buffer

    def read(self, size: int = _CHUNK_BYTES) -> bytes:
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        return data or self._read_descriptor(size)

    def _read_descriptor(self, size: int) -> bytes:
        deadline = time.monotonic() + self._timeout_s
        while not (self._is_timed_out or self._stop.is_set()):
            # Windows has no select() for pipes, so an idle pipe blocks until it is closed.
            if sys.platform == "win32" or select.select([self._descriptor], [], [], _POLL_INTERVAL_S)[0]:
                return os.read(self._descriptor, size)
            self._is_timed_out = time.monotonic() > deadline
        return b""


class LiveConnection:
    """An open live source. Closing `resources` releases it, and setting `stop` ends `iter_packets`.

    Attributes:
        is_real_time: Whether the source advances without being read, unlike a recording.
    """

    def __init__(self, source: LiveSource, timeout_s: float, stop: Event, resources: ExitStack) -> None:
        self._source, self._timeout_s, self._stop, self._resources = source, timeout_s, stop, resources
        self._idle_since_s = time.monotonic()
        self._read_timeout_s = timeout_s
        self._fetcher: HlsFetcher | None = None
        self._container = resources.enter_context(self._open_container())
        self.stream = select_video_stream(self._container, source.name)
        for other_stream in self._container.streams:
            if other_stream.index != self.stream.index:
                other_stream.discard = Discard.all  # Otherwise HLS downloads every variant.
        self._duration_s = (self._container.duration or 0) / av.time_base
        is_recording = self._duration_s or (
            source.source_type == "web" and not self._fetcher and self._container.size
        )
        self.is_real_time = source.source_type == "broadcast" or (
            source.source_type == "web" and not is_recording
        )
        self._read_timeout_s = get_read_timeout_s(source, timeout_s)
        self._failure: VideoError | None = None

    def iter_packets(self) -> Iterator[av.Packet]:
        """Yield video packets until the source ends, fails or times out; see `validate_end_of_stream`."""
        try:
            for packet in self._container.demux():
                # An interrupted read may still return buffered data.
                self._failure = self._get_interrupt_error()
                if packet.size and packet.stream_index == self.stream.index:
                    yield packet
                if self._failure or self._stop.is_set():
                    return
        except av.FFmpegError as error:
            self._failure = self._build_error("was interrupted", error.strerror)
        except IndexError:
            pass  # PyAV can raise this at the end of a source in which a new stream appeared.

    def reset_timeout(self) -> None:
        """Restart the read timeout. Called per decoded frame, so undecodable packets do not count."""
        self._idle_since_s = time.monotonic()

    def validate_end_of_stream(self, last_frame_s: float | None) -> None:
        """Raise `VideoError` unless the source ended normally after its frame at `last_frame_s`."""
        name = self._source.name
        if self._stop.is_set():
            return
        if failure := self._failure or self._get_certificate_error():
            raise failure
        if last_frame_s is None:
            raise VideoError(f"{name} ended without a decodable frame. {self._get_error_hint()}")
        is_truncated = self._duration_s - last_frame_s > _MAX_SHORTFALL_S
        if self._fetcher and (self.is_real_time or is_truncated):
            # FFmpeg reports an unreachable server as the end of the playlist.
            self.reset_timeout()
            with self._open_container() as reopened_container:
                if not reopened_container.duration:
                    raise VideoError(
                        f"{name} was interrupted at {last_frame_s:.1f} s. {self._get_error_hint()}"
                    )
        if is_truncated:
            logger.warning("%s is truncated: only the first %.2f s were received.", name, last_frame_s)

    def _get_certificate_error(self) -> VideoError | None:
        if not (self._fetcher and self._fetcher.is_untrusted):
            return None
        return VideoError(f"{self._source.name} references a server that is not trusted. {_CERTIFICATE_HINT}")

    def _get_interrupt_error(self) -> VideoError | None:
        is_timed_out = time.monotonic() - self._idle_since_s >= self._read_timeout_s
        return (
            build_timeout_error(self._source, self._read_timeout_s)
            if is_timed_out
            else self._get_certificate_error()
        )

    def _build_error(self, problem: str, reason: str | None) -> VideoError:
        reason = (self._fetcher and self._fetcher.failure) or reason or "unsupported on this system"
        return self._get_interrupt_error() or VideoError(
            f"{self._source.name} {problem} ({reason}). {self._get_error_hint()}"
        )

    def _get_error_hint(self) -> str:
        if self._source.source_type == "pipe":
            return "Check that a complete video, such as MPEG-TS, MKV or MP4, is being piped in."
        if self._source.format:
            return "Check that it is connected, that you have access, and that no other program is using it."
        hint = "Check the URL and any credentials, and that the stream is running."
        is_encrypted = self._source.url.startswith(("https:", "rtsps:"))
        return f"{hint} {_CERTIFICATE_HINT}" if is_encrypted else hint

    def _open_container(self) -> InputContainer:
        source = self._source
        options = source.options | _FAST_PROBE_OPTIONS
        timeout = self._timeout_s, get_read_timeout_s(source, self._timeout_s)
        try:
            if self._fetcher is None:
                try:
                    target = self._open_pipe() if source.source_type == "pipe" else source.url
                    return open_container(target, options, format=source.format, timeout=timeout)
                except av.ArgumentError:  # The format is not in VIDEO_FORMATS, so it may be an HLS playlist.
                    if source.source_type != "web":
                        raise
                self._fetcher = HlsFetcher(source.options, timeout[1])
            playlist_file = self._fetcher.open_url(source.url)
            return open_container(
                playlist_file,
                options | _HLS_OPTIONS,
                format="hls",
                timeout=timeout,
                io_open=self._fetcher.open_url,
            )
        except (av.FFmpegError, OSError, ValueError) as error:
            # FFmpeg's message contains the URL with its credentials, so only the reason is reported.
            reason = getattr(error, "strerror", None)
        raise self._build_error("cannot be opened", reason)

    def _open_pipe(self) -> Any:
        if self._source.name != STDIN_NAME:
            # Without O_NONBLOCK, opening a named pipe blocks until it has a writer, ignoring the timeout.
            descriptor = os.open(self._source.url, os.O_RDONLY | os.O_NONBLOCK)
            self._resources.callback(os.close, descriptor)
        elif sys.stdin.isatty():
            raise VideoError("Standard input is a terminal; expected a video. Pipe one in, or pass its path.")
        elif sys.stdin.seekable():
            # A redirected file is seekable, which an MP4 with a trailing index needs.
            return sys.stdin.buffer
        else:
            descriptor = sys.stdin.fileno()
        pipe = _PipeReader(descriptor, self._timeout_s, self._stop)
        head = pipe.peek(256)
        if head[4:8] != b"ftyp" or b"mdat" not in head or b"moov" in head:
            return pipe
        # The MP4 index (`moov`) follows the data, so the complete file is needed before decoding.
        temporary_file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, temporary_file)
        temporary_file.seek(0)
        self.reset_timeout()
        return temporary_file
