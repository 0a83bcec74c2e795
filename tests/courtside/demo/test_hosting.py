"""Tests of the Space's files and the Inference Endpoints handler."""

import base64
import json
import re
import subprocess
import sys
from dataclasses import asdict
from importlib import metadata

import pytest
from huggingface_hub import SpaceCard

from courtside.commentary.live import commentate_live
from courtside.hub import handler
from courtside.hub.hosting import build_handler_files, build_space_files
from tests.utils.playlists import build_concat_playlist, build_hls_playlist

# Like an endpoint, run in the repo directory, with Courtside not importable.
ENDPOINT = """
import json, sys
sys.modules.update(dict.fromkeys(["courtside", "courtside_core", "modeling_bfmd", "modeling_nbastream"]))
from handler import EndpointHandler
serve = EndpointHandler(".")
json.dump([serve(request) for request in json.load(sys.stdin)], sys.stdout)
"""


def encode_base64(content):
    return base64.b64encode(content).decode()


def parse_requirement_names(files):
    return set(re.findall(r"^[\w-]+", files["requirements.txt"].decode(), re.M))


def test_build_space_files_includes_source_without_requiring_courtside():
    files = build_space_files("someone/commentator")
    card = SpaceCard(files["README.md"].decode()).data
    assert (card.sdk, card.sdk_version, card.app_file) == ("gradio", metadata.version("gradio"), "app.py")
    assert b"model='someone/commentator'" in files["app.py"]
    assert b"Apache License" in files["LICENSE"]
    assert "courtside/bundled/weights/starter/model.safetensors" in files
    assert "courtside/evaluation/__init__.pyi" in files
    assert not any("__pycache__" in name for name in files)
    for names in map(parse_requirement_names, (files, build_handler_files())):
        assert {"av", "torch", "transformers"} <= names
        assert not names & {"courtside", "pytest"}


@pytest.fixture(scope="module")
def endpoint_handler(basketball):
    return handler.EndpointHandler(str(basketball.model))


def test_endpoint_handler_returns_same_lines_as_commentate(endpoint_handler, basketball):
    wrapped_base64 = base64.encodebytes(basketball.video.read_bytes()).decode()
    lines = endpoint_handler({"inputs": wrapped_base64, "parameters": {"generate": False}})
    expected = [asdict(line) for line in commentate_live(basketball.video, basketball.model)]
    assert lines and json.dumps(lines) == json.dumps(expected)


def test_endpoint_handler_path_or_url_is_rejected(endpoint_handler, basketball, other_server):
    video, path = encode_base64(basketball.video.read_bytes()), str(basketball.video)
    for request, message in [
        ({"inputs": path}, "not base64"),
        ({"inputs": other_server.url}, "not base64"),
        ({"inputs": {"video": path}}, "Expected JSON"),
        ({"inputs": ""}, "not a complete video"),
        ({"inputs": encode_base64(build_hls_playlist(other_server.url))}, "not a complete video"),
        ({"inputs": encode_base64(build_concat_playlist(path))}, "not a complete video"),
        ({"inputs": video, "parameters": {"ball": path}}, "roster and generate"),
        ({"inputs": video, "parameters": {"roster": path}}, "expected a list"),
    ]:
        with pytest.raises(ValueError, match=message):
            endpoint_handler(request)
    assert other_server.requests == []


@pytest.mark.parametrize("limit", ["MAX_VIDEO_MB", "MAX_MINUTES"])
def test_endpoint_handler_video_over_limit_raises(endpoint_handler, basketball, monkeypatch, limit):
    monkeypatch.setattr(handler, limit, 0.001)
    with pytest.raises(ValueError, match="in parts"):
        endpoint_handler({"inputs": encode_base64(basketball.video.read_bytes())})


@pytest.mark.slow
def test_endpoint_handler_bundled_repo_runs_without_courtside(tmp_path, monkeypatch):
    from courtside.bundled.repo import write_bundled_repo
    from courtside.captioning import caption_video
    from courtside.rendering import render_badminton

    (video,) = render_badminton(tmp_path / "match", matches=1, rallies=1).glob("videos/*/*.mp4")
    write_bundled_repo(repo := tmp_path / "repo")
    for name, content in build_handler_files().items():
        (repo / name).write_bytes(content)
    shots = list(caption_video(video))
    request = {"inputs": encode_base64(video.read_bytes())}
    requests = [request, request | {"parameters": {"hits": [shots[1].frame], "num_beams": 2}}]
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    process = subprocess.run(
        [sys.executable, "-c", ENDPOINT], input=json.dumps(requests), cwd=repo, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    detected_shots, requested_shots = json.loads(process.stdout)
    assert [(shot["frame"], shot["text"]) for shot in detected_shots] == [
        (shot.frame, shot.text) for shot in shots
    ]
    assert [shot["frame"] for shot in requested_shots] == [shots[1].frame]
