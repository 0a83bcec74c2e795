import http.server
import threading
from types import SimpleNamespace

import pytest

from courtside_core.video_writer import write_video
from tests.utils.tiny_commentator import build_tiny_commentator, generate_block_frames


@pytest.fixture(scope="session")
def basketball(tmp_path_factory):
    """A tiny saved commentator, and a 20 s video in which it detects events."""
    directory = tmp_path_factory.mktemp("basketball")
    for part in build_tiny_commentator():
        part.save_pretrained(directory / "model")
    write_video(directory / "game.mp4", generate_block_frames(120), 6)
    return SimpleNamespace(model=directory / "model", video=directory / "game.mp4")


@pytest.fixture
def other_server():
    """A loopback HTTP server that records requests. Tests assert that it receives none."""
    requests = []

    class RecordingHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/video.ts", requests=requests)
        server.shutdown()
