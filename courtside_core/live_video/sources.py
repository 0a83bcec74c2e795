"""Parsing a source specification into a source type, a URL and FFmpeg options."""

import os
import re
import ssl
import stat
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from courtside_core.errors import VideoError
from courtside_core.files import PathLike

VideoSourceSpec = PathLike | int
"""A file, `-` for standard input, a named pipe, a camera index or device, or a URL."""

STDIN_NAME = "standard input"

# A single slash also matches, so that a mistyped URL is not echoed as a file name with its credentials.
_URL = re.compile(r"([a-z][a-z0-9+.-]+):/+(.*)", re.IGNORECASE | re.DOTALL)
# No whitelist includes `file`, so a remote playlist cannot reference local files.
_HTTP_OPTIONS = {"protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto,data"}
# TCP avoids packet loss and passes firewalls.
_RTSP_OPTIONS = {
    "protocol_whitelist": "rtp,udp,tcp,tls",
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
}
_UDP_OPTIONS = {"protocol_whitelist": "rtp,udp", "overrun_nonfatal": "1", "buffer_size": str(4 * 2**20)}
_OPTIONS_BY_SCHEME = {
    "http": _HTTP_OPTIONS,
    "https": _HTTP_OPTIONS,
    "rtsp": _RTSP_OPTIONS,
    "rtsps": _RTSP_OPTIONS,
    "udp": _UDP_OPTIONS,
    "rtp": _UDP_OPTIONS,
}
_NO_PROTOCOLS = {"protocol_whitelist": "none"}


@dataclass(frozen=True)
class LiveSource:
    """A live source. `name` is safe to display, whereas `url` may contain credentials.

    A `broadcast` source produces frames whether or not they are read.
    """

    source_type: Literal["pipe", "web", "broadcast"]
    name: str
    url: str = field(repr=False)
    options: dict[str, str]
    format: str | None = None


def is_live_source(source: VideoSourceSpec) -> bool:
    """Return whether `source` is a stream that can be read only once, rather than a file."""
    return parse_live_source(source) is not None


def parse_live_source(source: VideoSourceSpec) -> LiveSource | None:
    """Return the live source that `source` specifies, or None for a file.

    An existing file takes precedence over a camera index of the same name.
    """
    if isinstance(source, int):
        return _build_camera_source(str(source))
    text = os.fspath(source)
    if text in ("-", "/dev/stdin"):
        return LiveSource("pipe", STDIN_NAME, "-", _NO_PROTOCOLS)
    try:
        mode = Path(text).stat().st_mode
    except (OSError, ValueError):
        if url := _URL.fullmatch(text.strip()):
            return _parse_url(url[1].lower(), url[2])
        return _build_camera_source(text) if re.fullmatch(r"[0-9]+|/dev/video[0-9]+|video=.+", text) else None
    if stat.S_ISFIFO(mode):
        return LiveSource("pipe", text, text, _NO_PROTOCOLS)
    return _build_camera_source(text) if stat.S_ISCHR(mode) else None


def _parse_url(scheme: str, remainder: str) -> LiveSource:
    credentials, _, location = remainder.rpartition("@")
    host = re.match(r"[\w.\[\]-]*(:[0-9]{1,5}\b)?", location)
    # An @ after `/`, `?` or `#` may be part of a secret rather than the end of the credentials.
    name = f"{scheme}://{host[0] if host and not re.search('[/?#]', credentials) else '...'}"
    if scheme not in _OPTIONS_BY_SCHEME:
        raise VideoError(
            f"{name} has an unsupported URL scheme. Pass a file path, or a URL that starts with "
            f"one of {', '.join(_OPTIONS_BY_SCHEME)}; anything else can be piped to standard input (-)."
        )
    options = _OPTIONS_BY_SCHEME[scheme]
    source_type: Literal["web", "broadcast"] = "web" if options is _HTTP_OPTIONS else "broadcast"
    return LiveSource(source_type, name, f"{scheme}://{remainder}", options | _get_tls_options())


def _get_tls_options() -> dict[str, str]:
    """Return FFmpeg options that verify certificates against Python's CA bundle (see SSL_CERT_FILE)."""
    paths = ssl.get_default_verify_paths()
    # On some systems, such as Ubuntu 22.04, Python reports only a CA directory, which FFmpeg does not accept.
    ca_path = Path(paths.cafile or Path(paths.capath or paths.openssl_capath, "ca-certificates.crt"))
    return {"tls_verify": "1"} | ({"ca_file": str(ca_path)} if ca_path.is_file() else {})


def _build_camera_source(device: str) -> LiveSource:
    name = f"camera {device}"
    if sys.platform == "darwin":
        # Most cameras reject AVFoundation's default frame rate of 29.97.
        return LiveSource(
            "broadcast", name, device.removeprefix("video="), {"framerate": "30"}, "avfoundation"
        )
    if sys.platform != "win32":
        return LiveSource(
            "broadcast", name, f"/dev/video{device}" if device.isdigit() else device, {}, "v4l2"
        )
    if not device.startswith("video="):
        raise VideoError(
            f"Cannot open {name}: Windows identifies cameras by name. Pass the name from Device Manager, "
            'as in "video=Integrated Camera".'
        )
    return LiveSource("broadcast", name, device, {}, "dshow")
