"""Loopback servers that stream a video over HTTP, HLS, RTSP and UDP."""

import base64
import hashlib
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av

HOST = "127.0.0.1"


@contextmanager
def run_in_thread(target):
    """Run `target(stop_event)` on a thread for the duration of the block."""
    stop_event = threading.Event()
    thread = threading.Thread(target=target, args=(stop_event,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(5)


def write_playlist(video, directory, **options):
    """Remux `video` into an HLS playlist of one-second segments in `directory`."""
    directory.mkdir(exist_ok=True)
    path = directory / "game.m3u8"
    options = {"hls_time": "1", "hls_list_size": "0", **options}
    with av.open(str(video)) as source, av.open(str(path), "w", container_options=options) as playlist:
        stream = playlist.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                playlist.mux(packet)
    return path


def _compute_md5(text):
    return hashlib.md5(text.encode()).hexdigest()


class _MediaRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.server.credentials and not self._is_authorized():
            self._send_reply(401, {"WWW-Authenticate": f'{self.server.auth_scheme} realm="game", nonce="1"'})
        elif self.path.startswith("/moved/"):
            is_playlist = self.path.endswith(".m3u8")
            self._send_reply(302 if is_playlist else 404, {"Location": self.path.removeprefix("/moved")})
        elif self.path.endswith(".m3u8") and (data := self._read_file()).startswith(b"\x1f\x8b"):
            self._send_reply(200, {"Content-Encoding": "gzip"}, data)
        elif span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            self._send_reply(206, {}, self._read_file()[int(span[1]) : int(span[2]) + 1])
        else:
            super().do_GET()

    def _is_authorized(self):
        authorization, credentials = self.headers["Authorization"] or "", self.server.credentials
        if self.server.auth_scheme == "Basic":
            return authorization == f"Basic {base64.b64encode(credentials.encode()).decode()}"
        user_hash = _compute_md5(credentials.replace(":", ":game:", 1))
        expected = _compute_md5(f"{user_hash}:1:{_compute_md5(f'GET:{self.path}')}")
        return f'response="{expected}"' in authorization

    def _read_file(self):
        path = Path(self.translate_path(self.path))
        return path.read_bytes() if path.is_file() else b""

    def _send_reply(self, status, headers, data=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def copyfile(self, source, outputfile):
        with suppress(OSError):
            super().copyfile(source, outputfile)


def write_certificate(path):
    """Write a self-signed certificate for loopback, and its key, to `path`."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"]
    names = ["-subj", f"/CN={path.stem}", "-addext", f"subjectAltName=IP:{HOST}"]
    path.write_bytes(subprocess.run(["openssl", "req", "-x509", *key, *names], capture_output=True).stdout)
    return path


def _wrap_tls(listener, certificate):
    if certificate is None:
        return listener
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context.wrap_socket(listener, server_side=True)


@contextmanager
def serve_http(directory, certificate=None, credentials="", requested_paths=None, auth_scheme="Basic"):
    """Serve `directory` and yield its base URL.

    `/moved/X.m3u8` redirects to `/X.m3u8`. Each request's path is appended to `requested_paths`.
    """
    with ThreadingHTTPServer((HOST, 0), partial(_MediaRequestHandler, directory=directory)) as server:
        server.socket = _wrap_tls(server.socket, certificate)
        server.credentials, server.auth_scheme = credentials, auth_scheme
        server.requested_paths = [] if requested_paths is None else requested_paths
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def open_unresponsive_server():
    """Yield a `host:port` that accepts connections and never responds."""
    with socket.create_server((HOST, 0)) as server:
        yield f"{HOST}:{server.getsockname()[1]}"


@contextmanager
def serve_udp(data, duration_s=0.2):
    """Yield a URL to which MPEG-TS `data` is sent over `duration_s`, once a receiver is listening."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((HOST, 0))
        address = probe.getsockname()
    null_packet = b"\x47\x1f\xff\x10" + bytes(184)
    datagrams = [data[start : start + 7 * 188] for start in range(0, len(data), 7 * 188)]

    def send_datagrams(stop_event):
        with socket.socket(type=socket.SOCK_DGRAM) as sender, suppress(ConnectionError):
            sender.connect(address)
            while not stop_event.is_set():
                sender.send(null_packet)
                time.sleep(0.02)
                if not sender.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    break
            for datagram in datagrams:
                if stop_event.wait(duration_s / len(datagrams)):
                    return
                sender.send(datagram)

    with run_in_thread(send_datagrams):
        yield f"udp://{HOST}:{address[1]}"


@contextmanager
def serve_rtsp(video, certificate=None):
    """Yield a URL that streams the H.264 of the MPEG-TS file `video` to one client, as RTP over TCP."""
    description = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=game\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    description += "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
    replies = {
        "DESCRIBE": f"Content-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }

    def serve_client(_):
        with suppress(OSError), server.accept()[0] as client, client.makefile() as lines:
            method = None
            while method != "PLAY":
                request = "".join(iter(lambda: lines.readline().strip("\n") + "\n", "\n"))
                if not request:
                    return
                method, sequence_number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
                reply = f"RTSP/1.0 200 OK\r\nCSeq: {sequence_number}\r\n" + replies.get(method, "\r\n")
                client.sendall(reply.encode())
            client.sendall(b"".join(_iter_rtp_packets(video)))
            client.unwrap() if certificate else client.shutdown(socket.SHUT_WR)
            while client.recv(4096):
                pass

    with _wrap_tls(socket.create_server((HOST, 0)), certificate) as server, run_in_thread(serve_client):
        server.settimeout(5)
        yield f"{'rtsps' if certificate else 'rtsp'}://{HOST}:{server.getsockname()[1]}/game"


def _iter_rtp_packets(video):
    with av.open(str(video)) as container:
        frames = [(packet.pts, bytes(packet)) for packet in container.demux(video=0) if packet.size]
    sequence_number = 0
    for pts, data in frames:
        nal_units = [nal_unit.rstrip(b"\0") for nal_unit in data.split(b"\0\0\1")[1:]]
        for position, nal_unit in enumerate(nal_units, 1):
            sequence_number += 1
            header = struct.pack(
                ">BBHII", 0x80, 96 | (position == len(nal_units)) << 7, sequence_number, pts + 90_000, 1
            )
            yield struct.pack(">cBH", b"$", 0, len(header) + len(nal_unit)) + header + nal_unit
