"""Fetching HLS playlists, keys and segments for FFmpeg's demuxer.

FFmpeg applies its TLS options to the first connection only. Later connections are not verified (FFmpeg 8),
or are verified without the CA certificates in SSL_CERT_FILE (FFmpeg 9).
"""

import io
import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import closing
from contextvars import ContextVar, copy_context
from itertools import chain
from urllib.parse import urljoin
from urllib.request import getproxies, proxy_bypass

import av
import httpx2

from courtside_core.video.container import open_container

MAX_PLAYLIST_BYTES = 50_000_000

# A Digest response is valid for one path, so each redirect triggers another challenge.
_MAX_AUTH_CHALLENGES = 5
_PLAYLIST_SIGNATURE = b"#EXTM3U"
_PLAYLIST_URLS = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)

# httpx2 logs each URL, whose path or query may hold a token. Only this module's requests are filtered.
_is_hls_request = ContextVar("is_hls_request", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_hls_request.get())


class _HlsTransport(httpx2.BaseTransport):
    """Opens one connection per request: reusing an idle one races with the server closing it."""

    def __init__(self) -> None:
        self._ssl_context = ssl.create_default_context()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        # As in FFmpeg, ALL_PROXY is ignored. It usually names a SOCKS proxy, which needs another package.
        proxy = None if proxy_bypass(request.url.netloc.decode()) else getproxies().get(request.url.scheme)
        response = httpx2.HTTPTransport(
            verify=self._ssl_context,
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            limits=httpx2.Limits(max_keepalive_connections=0),
        ).handle_request(request)
        if response.is_success:
            return response
        # The client would read the body of a redirect or challenge into memory, with no size limit.
        response.close()
        return httpx2.Response(response.status_code, headers=response.headers)


class _ChunkReader:
    """A read-only file object over `chunks`. PyAV passes `name` to FFmpeg as the URL."""

    def __init__(self, name: str, chunks: Iterator[bytes]) -> None:
        self.name, self._chunks, self._buffer = name, chunks, io.BytesIO()

    def read(self, size: int) -> bytes:
        if not (data := self._buffer.read(size)):
            self._buffer = io.BytesIO(next(self._chunks, b""))
        return data or self._buffer.read(size)

    def close(self) -> None:
        self._chunks = iter(())


class HlsFetcher:
    """Provides PyAV's `io_open`. A failed download reads as EOF, so that FFmpeg skips a missing segment.

    Attributes:
        failure: The reason for which the last download failed, or None if it succeeded.
        is_untrusted: Whether any server's certificate has failed verification.
    """

    def __init__(self, ffmpeg_options: dict[str, str], timeout_s: float) -> None:
        self._ffmpeg_options, self._timeout_s = ffmpeg_options, timeout_s
        self.failure: str | None = None
        self.is_untrusted = False
        self._credentials_by_host: dict[bytes, tuple[str, str]] = {}
        self._client = httpx2.Client(
            headers={"User-Agent": "Courtside", "Accept-Encoding": "identity"},
            transport=_HlsTransport(),
            timeout=timeout_s,
            follow_redirects=True,
        )

    def open_url(self, url: str, flags: int = 0, options: dict[str, str] | None = None) -> _ChunkReader:
        return _ChunkReader(url, self._iter_chunks(url, options or {}))

    def _iter_chunks(self, url: str, options: dict[str, str]) -> Iterator[bytes]:
        fetch = self._fetch_encrypted if url.startswith("crypto") else self._fetch_http
        try:
            yield from fetch(url, options)
            self.failure = None
        except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL, av.FFmpegError) as error:
            cause: BaseException = error
            while not hasattr(cause, "strerror") and cause.__context__:
                cause = cause.__context__
            self.is_untrusted |= isinstance(cause, ssl.SSLCertVerificationError)
            # `str(error)` is not used, because it may contain the URL with its credentials.
            self.failure = (
                getattr(cause, "verify_message", None) or getattr(cause, "strerror", None) or "no response"
            )

    def _send_request(self, url: httpx2.URL, headers: dict[str, str]) -> httpx2.Response:
        """Send a GET request. Credentials go only to the host whose URL contained them, when challenged."""
        _is_hls_request.set(True)
        if url.username:
            self._credentials_by_host[url.netloc] = url.username, url.password
        request = self._client.build_request("GET", url.copy_with(userinfo=b""), headers=headers)
        response = self._client.send(request, stream=True)
        for _ in range(_MAX_AUTH_CHALLENGES):
            if response.status_code != 401 or response.url.netloc not in self._credentials_by_host:
                break
            response.close()
            is_digest = "digest " in response.headers.get("WWW-Authenticate", "").lower()
            auth_class = httpx2.DigestAuth if is_digest else httpx2.BasicAuth
            auth = auth_class(*self._credentials_by_host[response.url.netloc])
            response = self._client.send(response.request, stream=True, auth=auth)
        return response

    def _fetch_http(self, url: str, options: dict[str, str]) -> Iterator[bytes]:
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}"
        with closing(copy_context().run(self._send_request, httpx2.URL(url), headers)) as response:
            if not response.is_success:
                raise OSError(0, f"HTTP {response.status_code}")
            if headers and response.status_code != 206:
                raise OSError(0, "the server does not support range requests")
            chunks, data = response.iter_bytes(), bytearray()
            for chunk in chunks:
                data += chunk
                if not _PLAYLIST_SIGNATURE.startswith(data[: len(_PLAYLIST_SIGNATURE)]):
                    yield from chain([bytes(data)], chunks)  # Keys and segments are streamed unchanged.
                    return
                if len(data) > MAX_PLAYLIST_BYTES:
                    raise OSError(0, f"the playlist is larger than the limit of {MAX_PLAYLIST_BYTES:,} bytes")
            # Relative URLs resolve against the URL after redirects, which FFmpeg does not know.
            playlist = data.decode(errors="replace")
            yield _PLAYLIST_URLS.sub(lambda match: urljoin(str(response.url), match[0]), playlist).encode()

    def _fetch_encrypted(self, url: str, options: dict[str, str]) -> Iterator[bytes]:
        """Read a segment through FFmpeg, on its own verified connection, because Python has no AES."""
        http_url = url[len("crypto+") :]
        if credentials := self._credentials_by_host.get(httpx2.URL(http_url).netloc):
            url = f"crypto+{httpx2.URL(http_url, username=credentials[0], password=credentials[1])}"
        try:
            with open_container(
                url, options | self._ffmpeg_options, format="data", timeout=self._timeout_s
            ) as container:
                yield from (bytes(packet) for packet in container.demux() if packet.size)
        except av.FFmpegError:
            # FFmpeg does not report a rejected certificate as such; the HTTP client does.
            next(self._fetch_http(http_url, {}))
            raise
