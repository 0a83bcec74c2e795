"""Tests of the running demo: its page in a browser, and the requests that its server rejects."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from courtside.captioning import caption_video
from courtside.commentary.live import commentate_live
from courtside.hub.hosting import build_space_files
from courtside.rendering import render_badminton, render_basketball
from tests.courtside.report.test_browser import BROWSER, playwright

httpx = pytest.importorskip("httpx")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")]
expect = playwright.expect

NAMES = ("<img src=x onerror=alert(1)>", "${alert(2)} {{x}} &lt;")
TIMEOUT = {"timeout": 120_000}


@contextmanager
def run_server(directory, *arguments):
    """Run a demo server in `directory`. On exit, assert that it left no temporary files."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (directory / "tmp").mkdir()
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "TMPDIR": str(directory / "tmp")}
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, *map(str, arguments)], cwd=directory, env=environment) as server:
        try:
            while server.poll() is None:
                try:
                    httpx.get(f"{url}/config", timeout=60, trust_env=False)
                    break
                except httpx.ConnectError:
                    time.sleep(0.5)
            yield SimpleNamespace(url=url, files=next((directory / "tmp").glob("courtside-demo-*")))
        finally:
            server.terminate()
    assert server.returncode == 0
    assert not list((directory / "tmp").glob("courtside-demo-*"))


@pytest.fixture(scope="module")
def demo(tmp_path_factory, basketball):
    command = ["-m", "courtside", "demo", "--model", basketball.model, "--max-upload-mb", 8]
    with run_server(tmp_path_factory.mktemp("demo"), *command) as server_info:
        yield server_info


@pytest.fixture
def page_opener():
    """A function that opens a page, which must have no errors, dialogs or requests to other hosts."""
    violations = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page()

        def open_page(url):
            page.on(
                "request", lambda r: r.url.startswith((url, "data:", "blob:")) or violations.append(r.url)
            )
            page.on("pageerror", lambda error: violations.append(error))
            page.on("dialog", lambda dialog: violations.append(dialog.message))
            page.goto(url, **TIMEOUT)
            return page

        yield open_page
    assert violations == []


def upload_file(page, element_id, path):
    page.set_input_files(f"#{element_id} input[type=file]", path)
    page.wait_for_selector(f"#{element_id} .file-preview")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_demo_real_rally_is_captioned_played_and_downloaded(demo, page_opener, real_data):
    rally = real_data / "shuttle_rallies" / "00002.mp4"
    shots = list(caption_video(rally, players=NAMES))
    assert len(shots) >= 3
    page = page_opener(demo.url)
    upload_file(page, "badminton-video", rally)
    page.get_by_label("Far player").fill(NAMES[0])
    page.get_by_label("Near player").fill(NAMES[1])
    click_button(page, "Caption")
    expect(page.locator(".progress").first).to_contain_text("Tracking 00002.mp4", **TIMEOUT)
    expect(page.locator("#badminton .text")).to_have_text([shot.text for shot in shots], **TIMEOUT)
    assert all(any(name in shot.text for shot in shots) for name in NAMES)
    assert page.locator("#badminton img").count() == 0

    report = page.frame_locator("#badminton iframe")
    expect(report.locator("h1")).to_have_text(f"{NAMES[0]} v {NAMES[1]}", **TIMEOUT)
    expect(report.locator("#chart-tactics .main-svg").first).to_be_visible(**TIMEOUT)

    video = page.locator("#badminton video")
    page.locator("#badminton .line").last.click()
    expect(page.locator("#badminton .current .text")).to_have_text(shots[-1].text)
    assert video.evaluate("v => v.played.start(0)") == pytest.approx(shots[-1].start_s - 0.5, abs=0.1)
    cues = video.evaluate("v => [...v.textTracks[0].cues].map(cue => cue.getCueAsHTML().textContent)")
    assert " ".join(cues).replace(" / ", " ").split() == " ".join(shot.subtitle for shot in shots).split()

    with page.expect_download() as download:
        page.get_by_role("link", name="JSONL").click()
    assert download.value.suggested_filename == "00002.jsonl"
    rows = map(json.loads, download.value.path().read_text(encoding="utf-8").splitlines())
    assert [(row["frame"], row["text"]) for row in rows] == [(shot.frame, shot.text) for shot in shots]


def test_demo_basketball_uses_model_or_log(demo, page_opener, basketball, tmp_path):
    page = page_opener(demo.url)
    page.get_by_role("tab", name="Basketball").click()
    click_button(page, "Commentate")
    expect(page.locator("#basketball #error")).to_have_text("Upload a video first.", **TIMEOUT)

    upload_file(page, "basketball-video", basketball.video)
    click_button(page, "Commentate")
    lines = [line.text for line in commentate_live(basketball.video, basketball.model)]
    expect(page.locator("#basketball .text")).to_have_text(lines, **TIMEOUT)
    expect(page.locator("#basketball a")).to_have_count(5, **TIMEOUT)
    expect(page.locator("#basketball #error")).to_be_hidden()

    (game,) = render_basketball(tmp_path / "games", games=1, minutes=0.3, fps=5).glob("*/Q1.mp4")
    page.locator("#basketball-video").get_by_label("Clear").click()
    upload_file(page, "basketball-video", game)
    upload_file(page, "basketball-log", game.with_name("playbyplay.json"))
    click_button(page, "Commentate")
    expect(page.locator(".progress:visible").first).to_contain_text("Clock", **TIMEOUT)
    events = json.loads(game.with_suffix(".json").read_text(encoding="utf-8"))
    expect(page.locator("#basketball #lines")).to_contain_text(events[-1]["caption"], **TIMEOUT)


def test_demo_stop_cancels_run_and_allows_next(demo, page_opener, tmp_path):
    (video,) = render_badminton(tmp_path / "match", matches=1, rallies=3).glob("videos/*/*.mp4")
    previous_runs = set(demo.files.glob("results/*"))
    page = page_opener(demo.url)
    upload_file(page, "badminton-video", video)
    click_button(page, "Caption")
    expect(page.locator(".progress").first).to_contain_text("Tracking", **TIMEOUT)
    (run,) = set(demo.files.glob("results/*")) - previous_runs
    click_button(page, "Stop")
    expect(page.locator("#badminton #status")).to_have_text("Stopped")
    while (run / "inputs").exists():
        page.wait_for_timeout(100)
    assert not list(run.glob("*.jsonl"))
    expect(page.locator(".progress").first).not_to_contain_text("Tracking", **TIMEOUT)
    page.get_by_label("Far player").fill("Only one")
    click_button(page, "Caption")
    expect(page.locator("#badminton #error")).to_contain_text("two players", timeout=30_000)


def test_demo_client_supplied_path_or_url_is_rejected(demo, basketball, other_server):
    with httpx.Client(base_url=f"{demo.url}/gradio_api/", trust_env=False, timeout=60) as api:
        assert api.post("upload", files={"files": ("big.mp4", bytes(9 * 2**20))}).status_code == 413
        (uploaded_path,) = api.post("upload", files={"files": ("page.html", b"<b>mine</b>")}).json()
        traversal_path = f"{demo.files}/uploads/../{os.path.relpath(basketball.video, demo.files)}"
        for target in (other_server.url, str(basketball.video), traversal_path):
            file = {"path": target, "meta": {"_type": "gradio.FileData"}}
            run = {"data": [file, "", ""], "fn_index": 0, "session_hash": "test"}
            assert "Only files uploaded" in api.post("queue/join", json=run).json()["detail"]
            assert "no API" in api.post("run/predict", json=run).json()["detail"]
        for target in (other_server.url, basketball.video, uploaded_path, demo.files / "results"):
            assert "no such result" in api.get(f"/file={target}").json()["detail"]
            assert "no API" in api.get(f"/file/{target}").json()["detail"]
        assert "Shorten" in api.post("queue/join", json={"data": ["x" * 2**17]}).json()["detail"]
    assert other_server.requests == []


def test_space_runs_from_uploaded_files(tmp_path, page_opener):
    for name, content in build_space_files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.replace(b"timed text out.</p>", b"from the Space.</p>"))
    (video,) = render_badminton(tmp_path / "match", matches=1, rallies=1).glob("videos/*/*.mp4")
    with run_server(tmp_path, "app.py") as space:
        page = page_opener(space.url)
        expect(page.locator("#masthead")).to_contain_text("from the Space.", **TIMEOUT)
        upload_file(page, "badminton-video", video)
        click_button(page, "Caption")
        expect(page.locator("#badminton .text").first).to_contain_text("serve", **TIMEOUT)
        expect(page.get_by_role("link", name="Report")).to_be_visible(**TIMEOUT)
        page.close()
